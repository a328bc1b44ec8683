"""Keep text that only one person has, in a label or sensitive column, out of all that an audit stores."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from fairness.config.schema import DataConfig
from fairness.data.arrays import Ints
from fairness.data.hashing import hash_frame, hash_ids
from fairness.data.reading import Table
from fairness.data.roles import group_rule
from fairness.data.values import Factor, as_number, factorize, value_key

STAND_IN = "rare value"
MOST_ROWS_OF_ONE_PERSON = 50
MOST_ROWS_POINTED_TO = 5


def without_stray_text(table: Table, data: DataConfig) -> Table:
    """Return the table with a stand-in for each such text, and a repair that says in which rows to look.

    Each text gets a stand-in of its own, so the groups and their sizes stay as they are. Values that the config
    names are kept.
    """
    named: dict[str, Iterable[object]] = {data.label: data.positive or ()}
    for name in data.sensitive:
        merge = group_rule(name, data).merge
        named[name] = [*merge, *(value for values in merge.values() for value in values)]
    columns, repairs = {}, []
    for name, values in named.items():
        if table.formats[name].kind != "text":
            continue
        factor = factorize(table.frame[name])
        stray = _of_one_person(factor, table.frame, data.id, set(map(value_key, values)))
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
