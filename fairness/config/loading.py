"""Read a config file."""

from pathlib import Path

import yaml
from pydantic import ValidationError

from fairness.config.schema import Config
from fairness.errors import InputError


def load_config(path: str | Path, data_path: str | None = None) -> Config:
    """The checked config, with absolute paths. `data_path` replaces `data.path`."""
    path = Path(path).resolve()
    try:
        config = Config.model_validate(yaml.safe_load(path.read_text()))
    except (OSError, yaml.YAMLError, ValidationError) as error:
        raise InputError(f"{path}: {error}") from error
    source = Path(data_path).resolve() if data_path else path.parent / config.data.path
    suite = config.validation.suite and str(path.parent / config.validation.suite)
    return config.model_copy(
        update={
            "data": config.data.model_copy(update={"path": str(source)}),
            "validation": config.validation.model_copy(update={"suite": suite}),
        }
    )
