"""Read the config's data, give each column its role, and mask text in those roles that only one person has."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from fairness.config.schema import Config, DataConfig
from fairness.data.arrays import Ints
from fairness.data.count_tables import one_row_a_person
from fairness.data.groups import GroupRule
from fairness.data.hashing import hash_frame, hash_ids
from fairness.data.reading import Table, read_table, table_of
from fairness.data.reading.formats import ColumnFormat
from fairness.data.unstated import is_unstated
from fairness.data.values import Factor, as_number, factorize, find_column, match_column, value_key
from fairness.errors import InputError

OWN_TEST_ROW = "(from data.test_path)"  # a column that marks the rows of the user's own test set
_LISTS = ("drop", "categorical")
_REPEAT = re.compile(r" \([2-9]\)$")  # how the reader names a column that appears again
STAND_IN = "rare value"
MOST_ROWS_OF_ONE_PERSON = 50
MOST_ROWS_POINTED_TO = 5


def read_data(config: DataConfig) -> Table:
    """Read the file, folder, URL or query that the config names, and any test set of the user's own."""
    read = partial(read_table, config.path, config, as_text=_ids(config), keep_given=True)
    return _with_test_set(_with_answers(read, config.named_columns, config), config)


def frame_as_data(frame: object, config: DataConfig) -> Table:
    """Type a caller's DataFrame as `read_data` would type a file with the same content."""
    read = partial(table_of, frame, config, as_text=_ids(config))
    return _with_test_set(_with_answers(read, config.named_columns, config), config)


def _with_answers(read: Callable[..., Table], named: Sequence[str], config: DataConfig) -> Table:
    """The table with the `named` columns. One of true answers is all blank if the data lacks it."""
    needed = [name for name in named if name not in config.answer_columns]
    table = read(needed=needed)
    present = [name for name in config.answer_columns if match_column(name, table.frame.columns)]
    if not set(present) <= set(table.frame.columns):  # only a needed column gets the config's spelling
        table = read(needed=[*needed, *present])
    empty = [name for name in config.answer_columns if name not in present or table.frame[name].isna().all()]
    if not empty:
        return table
    return replace(
        table,
        frame=table.frame.assign(**dict.fromkeys(empty, pd.Series(index=table.frame.index, dtype="str"))),
        formats={**table.formats, **dict.fromkeys(empty, ColumnFormat(kind="text"))},
    )


def _ids(config: DataConfig) -> list[str]:
    return [config.id] if config.id else []


def _with_test_set(table: Table, config: DataConfig) -> Table:
    """One table, so that both sets are validated, grouped and searched for copies together."""
    table = one_row_a_person(table, config.count)
    if not config.test_path:
        return table
    needed = [*config.named_columns, *feature_columns(list(table.frame.columns), config)]
    options = config.model_copy(update={"query": None})
    read = partial(read_table, config.test_path, options, as_text=_ids(config), known=table.formats, keep_given=True)
    test = one_row_a_person(_with_answers(read, needed, config), config.count)
    parts = table.frame, test.frame.reindex(columns=table.frame.columns)
    frame = pd.concat([part.assign(**{OWN_TEST_ROW: part is parts[1]}) for part in parts], ignore_index=True)
    repairs = table.repairs + tuple(f"Test set: {each}" for each in test.repairs)
    return replace(table, frame=frame, repairs=repairs, given=table.given.followed_by(test.given))


def feature_columns(columns: Sequence[str], config: DataConfig, *, lenient: bool = False) -> list[str]:
    """Return the features, sorted so that the order of a file's columns changes no model.

    Unless `lenient`, as for a later batch, every column that the config names must be there.
    """
    if lenient:
        present = {key: tuple(name for name in getattr(config, key) if match_column(name, columns)) for key in _LISTS}
        config = config.model_copy(update=present)
    dropped = [find_column(name, columns, "data.drop") for name in config.drop if name != config.count]
    named = {value_key(name) for name in dropped}
    dropped += [name for name in columns if value_key(_REPEAT.sub("", name)) in named]
    for name in config.categorical:
        find_column(name, columns, "data.categorical")
    features = sorted(set(columns) - {*dropped, *config.role_columns, OWN_TEST_ROW}, key=str.casefold)
    if not features and not lenient:
        raise InputError("No feature columns are left beside label, sensitive and id. Drop fewer, or add some.")
    return features


def check_reasons(columns: Sequence[str], config: Config) -> None:
    """Raise InputError if the config's `reasons` words a column that is no feature."""
    features = feature_columns(columns, config.data)
    for wording, names in config.reasons.items():
        for name in names:
            if (column := find_column(name, columns, f"reasons: {wording!r}")) not in features:
                cause = "has another role in data" if column in config.data.role_columns else "is in data.drop"
                raise InputError(
                    f"reasons: {wording!r} names the column {name!r}, which is no feature, since it {cause}. "
                    "Take it out of reasons."
                )


def is_categorical(column: str, config: DataConfig) -> bool:
    """Return whether the config says that this column's numbers are codes."""
    return match_column(column, config.categorical) is not None


def group_rule(column: str, config: DataConfig) -> GroupRule:
    """Return how a sensitive column becomes groups, or another one strata."""
    kept = config.keep_groups if match_column(column, config.sensitive) else None
    return GroupRule.for_column(column, config.bins, config.merge, config.categorical, kept)


def without_stray_text(table: Table, data: DataConfig) -> Table:
    """Return the table with a stand-in for each such text, and a repair that says in which rows to look.

    Each text gets a stand-in of its own, so the groups and their sizes stay as they are. Values that the config
    names are kept, and so are words for "not stated".
    """
    named: dict[str, Iterable[object]] = {data.label: data.positive or ()}
    for name in data.sensitive:
        merge = group_rule(name, data).merge
        named[name] = [*data.probabilities_of(name), *merge, *(value for values in merge.values() for value in values)]
    columns, repairs = {}, []
    for name, values in named.items():
        if table.formats[name].kind != "text":
            continue
        factor = factorize(table.frame[name])
        stray = _of_one_person(factor, table.frame, data.id, set(map(value_key, values)))
        if name != data.label:
            stray = stray[[not is_unstated(str(factor.values[code]), name) for code in stray]]
        if not len(stray):
            continue
        rows = np.flatnonzero(np.isin(factor.codes, stray))
        cells = table.frame[name].to_numpy(dtype=object, copy=True)
        cells[rows] = [f"({STAND_IN} {number + 1})" for number in np.searchsorted(stray, factor.codes[rows])]
        columns[name] = pd.Categorical(cells)
        where = ", ".join(f"{row + 1:,}" for row in rows[:MOST_ROWS_POINTED_TO])
        repairs.append(
            f"Column {name!r}: text that only one person has is shown as a rare value; see data row {where}."
        )
    if not columns:
        return table
    return replace(table, frame=table.frame.assign(**columns), repairs=(*table.repairs, *repairs))


def _of_one_person(factor: Factor, frame: pd.DataFrame, id_column: str | None, kept: set[str | None]) -> Ints:
    """The codes of the texts whose rows all have one id, or else are copies of each other."""
    rare = [
        code
        for code in np.flatnonzero(factor.counts <= MOST_ROWS_OF_ONE_PERSON)
        if factor.keys[code] not in kept and as_number(factor.keys[code]) is None
    ]
    rows = np.isin(factor.codes, rare)
    if not rows.any():
        return np.zeros(0, dtype=np.intp)
    people = hash_frame(frame[rows])
    if id_column:
        ids, has_id = hash_ids(frame[id_column][rows])
        people = np.where(has_id, ids, people)
    counts = pd.Series(people).groupby(factor.codes[rows]).nunique()
    return np.array(counts.index[counts == 1], dtype=np.intp)
