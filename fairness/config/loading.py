"""Load a config from a file or a mapping, make its paths absolute, and check it.

YAML values are kept as they were written, and a mistake is worded in one sentence that quotes no value.
"""

import io
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path, PureWindowsPath
from typing import Any, get_args

import yaml
from markdown_it import MarkdownIt
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from yaml.composer import Composer

from fairness.config.schema import Config
from fairness.data.reading.files import find_encoding, text_blocks
from fairness.data.reading.sources import is_url
from fairness.errors import InputError, did_you_mean, listing

MAX_BYTES = 256_000
MAX_VALUES = 50_000  # with aliases expanded
MAX_DEPTH = 30
_TOO_DEEP = f": it is nested more than {MAX_DEPTH} deep, which is the limit."

_INTEGER = re.compile(r"0|-?[1-9]\d{0,30}", re.ASCII)
_FLOAT = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_SWITCHES = {"true": True, "false": False, "yes": True, "no": False, "on": True, "off": False}
_NULLS = ("", "~", "null", "Null", "NULL")
_QUOTED_PATH = re.compile(r'\b((?:path|suite) *: +)"([^"\n]*\\[^"\n]*)"')
_ESCAPED_PATH = re.compile(r"(?:[^\\]|\\\\|\\x[0-9A-F]{2}|\\u[0-9A-Fa-f]{4}|\\U[0-9A-F]{8})*")
Where = tuple[str | int, ...]  # the keys and list positions that lead to a setting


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


class _NodeReader(Composer, yaml.CBaseLoader):
    """LibYAML's parser, which takes tabs after a value. The composer is Python's, since deep nesting crashes C's."""

    def __init__(self, text: str) -> None:
        yaml.CBaseLoader.__init__(self, text)
        Composer.__init__(self)


def _outside_markdown(text: str) -> str:
    """A config that was copied with its code fence is the fence's content, on the same line numbers."""
    blocks = MarkdownIt("zero").enable("fence").parse(text)
    if len(blocks) == 1 and blocks[0].type == "fence" and blocks[0].map:
        return "\n" * (blocks[0].map[0] + 1) + blocks[0].content
    return text


def _literal_path(found: re.Match[str]) -> str:
    r"""In a path, "data\new.csv" has a backslash and no line break, unless a YAML writer has escaped it."""
    if _ESCAPED_PATH.fullmatch(found[2]):
        return found[0]
    return found[1] + json.dumps(found[2], ensure_ascii=False)


def parse_settings(text: str, path: Path) -> dict[Any, Any]:
    """Return the settings in a YAML text, not yet checked. `path` names the file in errors."""
    text = _QUOTED_PATH.sub(_literal_path, _outside_markdown(text.replace("\N{NO-BREAK SPACE}", " ")))
    try:
        # Nodes only: BaseLoader guesses no types, and builds nothing that a tag asks for.
        root = _NodeReader(text).get_single_node()
    except yaml.MarkedYAMLError as error:
        problem = _syntax_problem(error, text.split("\n"))
    except yaml.YAMLError:
        problem = ": it holds control characters, so it is not a YAML config."
    except RecursionError:
        problem = _TOO_DEEP
    else:
        if isinstance(root, yaml.MappingNode):
            return _Builder(path).mapping(root, ())
        state = "is empty" if root is None else "is not a list of `key: value` settings"
        problem = f" {state}. `evenhand init` writes a config to start from."
    raise InputError(f"{path}{problem}")


def _syntax_problem(error: yaml.MarkedYAMLError, lines: list[str]) -> str:
    """Never quotes the line, which may hold a credential."""
    mark = error.problem_mark or error.context_mark
    number = min(mark.line, len(lines) - 1) if mark else 0
    if "nesting depth" in (error.problem or ""):
        return _TOO_DEEP
    if "\t" in lines[number]:
        hint = "Use spaces, not tabs."
    elif re.search(r"[:\[,-] *[>|*&%@`?]", lines[number]):
        hint = 'Put quotes around a value that starts with a symbol, as in ">50K".'
    else:
        hint = "Check the indentation, colons, brackets and quotes there and on the line before."
    what = re.sub(r"(?<=alias) .*", "", error.problem or "")  # an unquoted password may start with *
    return f", line {number + 1}: not valid YAML ({what}). {hint}"


class _Builder:
    """Turns YAML nodes into plain values. Scalars stay as written wherever a type would change them."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._values = 0

    def _refusal(self, node: yaml.Node, problem: str) -> InputError:
        return InputError(f"{self._path}, line {node.start_mark.line + 1}: {problem}")

    def value(self, node: yaml.Node, where: Where) -> Any:
        self._values += 1
        if self._values > MAX_VALUES or len(where) > MAX_DEPTH:
            raise self._refusal(
                node,
                f"with its aliases expanded, the config passes the limit of {MAX_VALUES:,} values or "
                f"{MAX_DEPTH} levels. Use fewer aliases.",
            )
        if not re.fullmatch(r"tag:yaml\.org,2002:(str|seq|map|int|float|bool)", node.tag):
            raise self._refusal(node, "YAML tags are not allowed. Put quotes around a value that starts with !.")
        if isinstance(node, yaml.MappingNode):
            return self.mapping(node, where)
        if isinstance(node, yaml.SequenceNode):
            if where == ("model", "threshold") and _has_thousands(node):
                problem = "model.threshold has a comma inside a number, which YAML reads as two. Write 1000, not 1,000."
                raise self._refusal(node, problem)
            return [self.value(item, (*where, index)) for index, item in enumerate(node.value)]
        return node.value if getattr(node, "style", None) else _scalar(node.value, where)

    def mapping(self, node: yaml.MappingNode, where: Where) -> dict[Any, Any]:
        own: dict[Any, Any] = {}
        merged: dict[Any, Any] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise self._refusal(key_node, "a key must be a name, not a list or section.")
            name = key_node.value
            if name == "<<" and not key_node.style:
                # One level deeper, so that a section merged into itself meets the limit.
                bases = self.value(value_node, (*where, name))
                for base in bases if isinstance(bases, list) else [bases]:
                    if not isinstance(base, dict):
                        raise self._refusal(key_node, "<< takes the alias of a section.")
                    merged = base | merged
                continue
            # An estimator's keys may be numbers, as in class_weight: {0: 1, 1: 5}.
            key = self.value(key_node, (*where, name)) if _in_params(where) and len(where) > 2 else name
            if key in own:
                raise self._refusal(key_node, f"{dotted((*where, name))} is given twice. Keep one.")
            own[key] = self.value(value_node, (*where, name))
        return merged | own


def _has_thousands(node: yaml.SequenceNode) -> bool:
    """Whether three digits follow a comma directly, and start with 0 or are in a list that has spaces elsewhere."""
    items = [(b.start_mark.index - a.end_mark.index == 1, str(b.value)) for a, b in pairwise(node.value)]
    groups = [text for is_tight, text in items if is_tight and re.fullmatch(r"\d{3}(\.\d*)?", text)]
    is_spaced = not all(is_tight for is_tight, _ in items)
    return any(is_spaced or text.startswith("0") for text in groups)


def _in_params(where: Where) -> bool:
    return tuple(step for step in where if step != "<<")[:2] == ("model", "params")


def _scalar(text: str, where: Where) -> Any:
    """pydantic converts text where the schema wants a number or a switch, so few places need a type."""
    if _in_params(where):
        # These go to an estimator unchecked, where the text "no" would count as true.
        if text in (*_NULLS, "None"):
            return None
        if _INTEGER.fullmatch(text):
            return int(text)
        return float(text) if _FLOAT.fullmatch(text) else _SWITCHES.get(text.lower(), text)
    in_list = bool(where) and isinstance(where[-1], int)
    if text == "" or (text in _NULLS and not in_list and where != ("data", "missing")):
        return None
    if where[:2] in (("data", "positive"), ("data", "merge")):
        if text.lower() in ("true", "false"):
            return text.lower() == "true"
        if _INTEGER.fullmatch(text):
            return int(text)
        if _FLOAT.fullmatch(text) and repr(float(text)) == text:
            return float(text)
    return text


def dotted(where: Sequence[str | int]) -> str:
    """Return a setting's place as messages name it, such as `require[1].max_gap`."""
    steps = (f"[{step + 1}]" if isinstance(step, int) else f".{repr(step[:60])[1:-1]}" for step in where)
    return "".join(steps).removeprefix(".")


def _sections_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _sections_in(inner)


def _locate(location: Where) -> tuple[Where, type[BaseModel]]:
    """The location without pydantic's names for the branches of a union, and the section that holds it."""
    section: type[BaseModel] = Config
    holder, where = section, list[str | int]()
    for step in location:
        branch = isinstance(step, str) and (step in (section.__name__, "bool", "int", "float", "str") or "[" in step)
        if branch:
            continue
        where.append(step)
        holder = section
        if step in section.model_fields:
            section = next(_sections_in(section.model_fields[str(step)].annotation), section)
    return tuple(where), holder


def _homes(key: str, section: type[BaseModel] = Config, where: Where = ()) -> Iterator[str]:
    for name, field in section.model_fields.items():
        if name == key:
            yield f"under {dotted(where)}" if where else "at the top level"
        for inner in _sections_in(field.annotation):
            yield from _homes(key, inner, (*where, name))


def explain(errors: Sequence[ErrorDetails]) -> str:
    """Return the one of pydantic's errors that helps most, as a sentence that quotes no value."""
    # A misspelt key also leaves the right one missing; of a union's branches, the deepest fits best.
    first = next((error for error in errors if error["type"] == "extra_forbidden"), errors[0])
    start = _locate(first["loc"])[0]
    related = [error for error in errors if _locate(error["loc"])[0][: len(start)] == start]
    error = max(related, key=lambda error: len(_locate(error["loc"])[0]))
    where, section = _locate(error["loc"])
    key, kind, given = dotted(where), error["type"], error["input"]
    if kind == "extra_forbidden":
        name, keys = str(error["loc"][-1]), list(section.model_fields)
        home = next(_homes(name), None)
        hint = f" It belongs {home}." if home else did_you_mean(name, keys)
        key = dotted((*_locate(error["loc"][:-1])[0], name))
        return f"{key} is not a setting.{hint or f' The settings there are {listing(keys, 30)}.'}"
    if kind == "missing":
        return f"{key} is missing. Add it."
    if kind == "value_error":
        problem = error["msg"].removeprefix("Value error, ")
        return f"{key}: {problem}" if key else problem
    if given is None:
        return f"{key} has no value. Give one, or remove the key."
    if kind == "literal_error":
        expected = error["ctx"]["expected"]
        hint = did_you_mean(given, re.findall(r"'([^']*)'", expected)) if isinstance(given, str) else ""
        return f"{key} must be {expected}.{hint}"
    return f"{key} {_EXPECTED.get(kind) or error['msg'].removeprefix('Input ')}."


_EXPECTED = {
    "model_type": "should be a section of `key: value` settings",
    "dict_type": "should be a section of `key: value` settings",
    "tuple_type": "should be a list, such as [a, b], or lines that start with a dash",
    "string_type": "should be a single name or value",
    "bool_type": "should be a single value",
    "bool_parsing": "should be true or false",
    "int_parsing": "should be a whole number",
    "float_parsing": "should be a number, written like 0.05",
    "too_short": "needs at least one entry",
    "string_pattern_mismatch": "takes up to 100 letters, digits, spaces and _ . -, a letter or digit first",
}
