"""Read the config's data and give each column its role."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from fairness.config.schema import DataConfig
from fairness.data.groups import GroupRule
from fairness.data.reading import Table, read_table, table_of
from fairness.data.values import find_column, match_column, value_key
from fairness.errors import InputError

OWN_TEST_ROW = "(from data.test_path)"  # a column that marks the rows of the user's own test set
_LISTS = ("drop", "categorical")
_REPEAT = re.compile(r" \([2-9]\)$")  # how the reader names a column that appears again


def read_data(config: DataConfig) -> Table:
    """Read the file, folder, URL or query that the config names, and any test set of the user's own."""
    return _with_test_set(read_table(config.path, config, needed=config.role_columns, as_text=_ids(config)), config)


def frame_as_data(frame: object, config: DataConfig) -> Table:
    """Type a caller's DataFrame as `read_data` would type a file with the same content."""
    return _with_test_set(table_of(frame, config, needed=config.role_columns, as_text=_ids(config)), config)


def _ids(config: DataConfig) -> list[str]:
    return [config.id] if config.id else []


def _with_test_set(table: Table, config: DataConfig) -> Table:
    """One table, so that both sets are validated, grouped and searched for copies together."""
    if not config.test_path:
        return table
    needed = [*config.role_columns, *feature_columns(list(table.frame.columns), config)]
    options = config.model_copy(update={"query": None})
    test = read_table(config.test_path, options, needed=needed, as_text=_ids(config), known=table.formats)
    parts = table.frame, test.frame.reindex(columns=table.frame.columns)
    frame = pd.concat([part.assign(**{OWN_TEST_ROW: part is parts[1]}) for part in parts], ignore_index=True)
    return replace(table, frame=frame, repairs=table.repairs + tuple(f"Test set: {each}" for each in test.repairs))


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
    features = sorted(set(columns) - {*dropped, *config.role_columns, OWN_TEST_ROW}, key=str.casefold)
    if not features:
        raise InputError("No feature columns are left beside label, sensitive and id. Drop fewer, or add some.")
    return features


def is_categorical(column: str, config: DataConfig) -> bool:
    """Return whether the config says that this column's numbers are codes."""
    return match_column(column, config.categorical) is not None


def group_rule(column: str, config: DataConfig) -> GroupRule:
    """Return how a sensitive column becomes groups."""
    return GroupRule.for_column(column, config.bins, config.merge, config.categorical)
