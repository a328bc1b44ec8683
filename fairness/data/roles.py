"""Read the config's data and give each column its role."""

import re
from collections.abc import Sequence

import pandas as pd

from fairness.config.schema import Config, DataConfig
from fairness.data.groups import Grouping, GroupRule, group_rows, with_intersections
from fairness.data.reading import Table, read_table
from fairness.data.values import find_column, match_column, value_key
from fairness.errors import InputError

_REPEAT = re.compile(r" \([2-9]\)$")  # how the reader names a column that appears again


def role_columns(config: DataConfig) -> list[str]:
    return [config.label, *config.sensitive, *([config.id] if config.id else [])]


def read_data(config: DataConfig) -> Table:
    return read_table(config.path, config, needed=role_columns(config), as_text=[config.id] if config.id else [])


def feature_columns(columns: Sequence[str], config: DataConfig) -> list[str]:
    """Sorted, so that the order of a file's columns changes no model."""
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
    return match_column(column, config.categorical) is not None


def group_rule(column: str, config: DataConfig) -> GroupRule:
    return GroupRule.for_column(column, config.bins, config.merge, config.categorical)


def make_groupings(frame: pd.DataFrame, config: Config) -> dict[tuple[str, ...], Grouping]:
    """Each sensitive column, and each intersection that `require` names."""
    data = config.data
    columns = [group_rows(name, frame[name], group_rule(name, data)) for name in data.sensitive]
    groupings = with_intersections(columns, [requirement.by for requirement in config.requirements])
    return {by: grouping.without_small(data.min_group_size) for by, grouping in groupings.items()}
