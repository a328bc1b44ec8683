"""Read the config's data and give each column its role."""

import re
from collections.abc import Sequence

from fairness.config.schema import DataConfig
from fairness.data.groups import GroupRule
from fairness.data.reading import Table, read_table, table_of
from fairness.data.values import find_column, match_column, value_key
from fairness.errors import InputError

_LISTS = ("drop", "categorical")
_REPEAT = re.compile(r" \([2-9]\)$")  # how the reader names a column that appears again


def role_columns(config: DataConfig) -> list[str]:
    """Return the columns that the config gives a role other than feature."""
    return [config.label, *config.sensitive, *([config.id] if config.id else [])]


def read_data(config: DataConfig) -> Table:
    """Read the file, folder, URL or query that the config names."""
    return read_table(config.path, config, needed=role_columns(config), as_text=[config.id] if config.id else [])


def frame_as_data(frame: object, config: DataConfig) -> Table:
    """Type a caller's DataFrame as `read_data` would type a file with the same content."""
    return table_of(frame, config, needed=role_columns(config), as_text=[config.id] if config.id else [])


def feature_columns(columns: Sequence[str], config: DataConfig, *, lenient: bool = False) -> list[str]:
    """Return the features, sorted so that the order of a file's columns changes no model.

    Unless `lenient`, as for a later batch, every column that the config names must be there.
    """
    if lenient:
        present = {key: tuple(name for name in getattr(config, key) if match_column(name, columns)) for key in _LISTS}
        config = config.model_copy(update=present)
    dropped = [find_column(name, columns, "data.drop") for name in config.drop]
    named = {value_key(name) for name in dropped}
    dropped += [name for name in columns if value_key(_REPEAT.sub("", name)) in named]
    for name in config.categorical:
        find_column(name, columns, "data.categorical")
    features = sorted(set(columns) - {*dropped, *role_columns(config)}, key=str.casefold)
    if not features:
        raise InputError("No feature columns are left beside label, sensitive and id. Drop fewer, or add some.")
    return features


def is_categorical(column: str, config: DataConfig) -> bool:
    """Return whether the config says that this column's numbers are codes."""
    return match_column(column, config.categorical) is not None


def group_rule(column: str, config: DataConfig) -> GroupRule:
    """Return how a sensitive column becomes groups."""
    return GroupRule.for_column(column, config.bins, config.merge, config.categorical)
