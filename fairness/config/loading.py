"""Load a config from a file or a mapping, make its paths absolute, and check it."""

import io
import os
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import ValidationError

from fairness.config.messages import explain
from fairness.config.schema import Config
from fairness.config.yaml_text import parse_settings
from fairness.data.reading.files import find_encoding, text_blocks
from fairness.data.reading.sources import is_url
from fairness.errors import InputError

MAX_BYTES = 256_000


def load_config(path: str | Path, data_path: str | None = None) -> Config:
    """The checked config of a file, with absolute paths. `data_path` replaces `data.path` and any query."""
    path = _config_path(path)
    return parse_config(_read_text(path), path, data_path)


def parse_config(text: str, path: Path, data_path: str | None = None) -> Config:
    """Like `load_config`, for a text that is to be saved at the absolute `path`."""
    return _checked(_with_absolute_paths(parse_settings(text, path), path.parent, data_path), str(path))


def config_from_mapping(
    settings: Mapping[str, object], *, base: Path | None = None, data_path: str | None = None
) -> Config:
    """The checked config that a mapping describes, with absolute paths.

    Parameters
    ----------
    settings
        The keys of a config file. The mapping is left as it is.
    base
        Where relative paths start; by default the working folder.
    data_path
        Replaces `data.path` and any query. It starts at the working folder.
    """
    if not isinstance(settings, Mapping):
        raise InputError(f"The config must be a mapping of settings, not a {type(settings).__name__}.")
    return _checked(_with_absolute_paths(settings, base or Path.cwd(), data_path), "The config")


def read_settings(path: str | Path) -> dict[str, Any]:
    """The settings of a config file, not yet checked, with its paths made absolute."""
    path = _config_path(path)
    return _with_absolute_paths(parse_settings(_read_text(path), path), path.parent, None)


def _config_path(path: str | Path) -> Path:
    # Not resolved: the paths in a linked config start at the link's folder.
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100


def _with_absolute_paths(settings: Mapping[str, Any], base: Path, data_path: str | None) -> dict[str, Any]:
    copy = dict(settings)
    for section, key in (("data", "path"), ("data", "test_path"), ("validation", "suite")):
        if isinstance(copy.get(section), Mapping):
            copy[section] = dict(copy[section])
            given = copy[section].get(key)
            if isinstance(given, str | Path) and given:
                copy[section][key] = _absolute(str(given), base)
    model = copy.get("model")
    # Anything with a scheme, such as models:/ or runs:/, is MLflow's to resolve.
    if isinstance(model, Mapping) and (uri := model.get("uri")) and isinstance(uri, str | Path) and ":" not in str(uri):
        copy["model"] = {**model, "uri": _absolute(str(uri), base)}
    if data_path and isinstance(data := copy.get("data"), dict):
        data.pop("query", None)
        data.pop("url_env", None)
        data["path"] = _absolute(data_path, Path.cwd())
    return copy


def _checked(settings: Mapping[str, object], origin: str) -> Config:
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        problem = explain(error.errors())
    # Not chained: pydantic's own text quotes the settings, which may hold a URL with a password.
    raise InputError(f"{origin}: {problem}")


def _absolute(given: str, start: Path) -> str:
    if is_url(given):
        return given
    if "\\" in given and not os.path.lexists(start / given):
        given = given.replace("\\", "/")
    if PureWindowsPath(given).is_absolute() and os.name != "nt":
        return given  # another machine's path: keep it recognisable in the error
    return os.path.realpath(start / os.path.expanduser(given))  # noqa: PTH111


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the config {path}: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES:,} bytes, the limit for a config. Is it the data?")
    stream, remedy = io.BytesIO(content), "Save the config as UTF-8."
    return "".join(text_blocks(stream, str(path), find_encoding(stream, str(path), remedy), remedy=remedy))
