"""A `Table` of counts: its counts beside it, or its people as rows. `counts` reads the column itself."""

from dataclasses import replace

import numpy as np

from fairness.data.arrays import Ints
from fairness.data.counts import read_counts
from fairness.data.reading import Table
from fairness.errors import InputError

# Of a table that is expanded to one row a person. An audit holds several copies of it in memory.
MOST_EXPANDED_PEOPLE, MOST_EXPANDED_CELLS = 5_000_000, 75_000_000


def without_count(table: Table, name: str) -> tuple[Table, Ints]:
    """Return the rows of a table that count somebody, without the column `name`; and their counts."""
    counts = read_counts(table.frame[name], name)
    formats = {column: format for column, format in table.formats.items() if column != name}
    table = replace(table, frame=table.frame.drop(columns=name), formats=formats)
    return table if counts.all() else _rows(table, np.flatnonzero(counts)), counts[counts > 0]


def one_row_a_person(table: Table, name: str | None) -> Table:
    """Return a table with each row as often as its column `name` says, if there is one, and without that column."""
    if name is None:
        return table
    table, counts = without_count(table, name)
    people, most = int(counts.sum()), min(MOST_EXPANDED_PEOPLE, MOST_EXPANDED_CELLS // table.frame.shape[1])
    if people > most:
        raise InputError(
            f"data.count: the table counts {people:,} people. An audit splits and trains on one row a person, and with "
            f"these columns takes {most:,} at most. Audit a random sample of the people, or judge them all with "
            "`evenhand assess --count`."
        )
    table = _rows(table, np.repeat(np.arange(len(counts)), counts))
    repair = f"Column {name!r}: read as {people:,} people, who are the rows that every figure and message counts."
    return replace(table, repairs=(*table.repairs, repair))


def _rows(table: Table, rows: Ints) -> Table:
    return replace(table, frame=table.frame.iloc[rows].reset_index(drop=True), given=table.given.take(rows))
