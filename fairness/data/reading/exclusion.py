"""The `exclude` setting: leave out the rows that the user declares to be no decisions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from fairness.data.arrays import Bools
from fairness.data.reading.inference import text_cells
from fairness.data.reading.raw import Notes, RawTable, choose_columns
from fairness.data.values import spelling, value_key
from fairness.errors import listing


def without_excluded(raw: RawTable, exclude: Mapping[str, Sequence[object]]) -> RawTable:
    """Return a raw table without the rows that have one of the given values in one of the given columns."""
    if not exclude or not raw.names:
        return raw
    places = {column.name: column.position for column in choose_columns(raw, list(exclude), True, Notes())}

    def kept(arrays: Mapping[int, pa.Array], notes: Notes) -> Bools:
        rows = np.ones(len(next(iter(arrays.values()))), dtype=bool)
        for name, values in exclude.items():
            cells = text_cells(arrays[places[name]], ())
            keys = np.array([*(value_key(cell) or "" for cell in cells.written.to_pylist()), ""], dtype=object)
            for value in values:
                found = rows & (keys == (value_key(value) or ""))[cells.codes]
                notes.count(_repair(name, value), int(found.sum()), "table row")
                rows &= ~found
        return rows

    def batches(positions: Sequence[int], notes: Notes) -> Iterator[tuple[dict[int, pa.Array], Bools]]:
        wanted = list(dict.fromkeys([*positions, *places.values()]))
        for batch in raw.read(wanted, notes):
            arrays = dict(zip(wanted, batch, strict=True))
            yield arrays, kept(arrays, notes)

    def read(positions: Sequence[int], notes: Notes) -> Iterator[list[pa.Array]]:
        for arrays, rows in batches(positions, notes):
            yield [arrays[position].filter(rows) for position in positions]

    originals = raw.originals
    if originals:
        rows = np.concatenate([rows for _, rows in batches((), Notes())])
        originals = [column[rows] for column in originals]
    return replace(raw, read=read, originals=originals)


def exclusion_warnings(exclude: Mapping[str, Sequence[object]], repairs: Sequence[str]) -> list[str]:
    """Return a warning for each column with values that the `repairs` of a whole read show to have excluded no row."""
    warnings = []
    for name, values in exclude.items():
        if idle := [value for value in values if not any(each.startswith(_repair(name, value)) for each in repairs)]:
            warnings.append(
                f"No row was excluded for {listing(idle)} in {name!r}. If some should be, check the spelling."
            )
    return warnings


def _repair(name: str, value: object) -> str:
    return f"Column {name!r}: excluded {listing([spelling(value)])}"
