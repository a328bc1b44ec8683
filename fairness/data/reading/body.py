"""Tell the data rows of a text file or sheet from empty rows, repeated headers, totals and footnotes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairness.data.reading.layout import Layout
from fairness.data.reading.parts import Notes
from fairness.data.reading.spellings import PADDING, SPACES, read_number
from fairness.errors import InputError

FOOTER_ROWS = 12
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totale|totaal):?", re.IGNORECASE)


def data_rows(columns: Sequence[pa.Array], layout: Layout, label: str, notes: Notes, *, last: bool) -> Any:
    """A mask of the rows to keep. `last` says that the file ends with these."""
    empty = _rows_equal(columns, [""] * len(columns), SPACES)
    keep = ~empty
    notes.count("Skipped empty rows", empty.sum(), "row")
    if layout.header and len(layout.header) > 1:
        again = _repeated_headers(columns, layout.header, label) & keep
        keep &= ~again
        notes.count("Skipped repeats of the header", again.sum(), "row")
    if last:
        _drop_footer(columns, keep, empty, notes)
    for extra in columns[len(layout.names) :]:
        if not _rows_equal([extra.filter(keep)], [""], SPACES).all():
            raise InputError(
                f"{label} has values to the right of its last column. Give that column a name, or put "
                "quotes around cells that hold the separator."
            )
    return keep


def _rows_equal(columns: Sequence[pa.Array], cells: Sequence[str], padding: str) -> Any:
    same = np.ones(len(columns[0]), dtype=bool)
    for column, cell in zip(columns, cells, strict=False):
        same &= pc.equal(pc.utf8_trim(column, padding), cell).to_numpy(zero_copy_only=False)
        if not same.any():
            break
    return same


def _repeated_headers(columns: Sequence[pa.Array], header: Sequence[str], label: str) -> Any:
    """Files that were pasted together keep their headers. One in another order would swap columns."""
    names = [name.lower() for name in header]
    found = np.ones(len(columns[0]), dtype=bool)
    for column in columns[: len(names)]:
        folded = pc.utf8_lower(pc.utf8_trim(column, PADDING))
        found &= pc.is_in(folded, pa.array(names)).to_numpy(zero_copy_only=False)
        if not found.any():
            return found
    for index in np.flatnonzero(found).tolist():
        row = [column[index].as_py().strip(PADDING).lower() for column in columns[: len(names)]]
        found[index] = row == names
        if row != names and sorted(row) == sorted(names):
            raise InputError(
                f"{label} repeats its header further down, with the columns in another order. "
                "Save each table as its own file, and give their folder."
            )
    return found


def _drop_footer(columns: Sequence[pa.Array], keep: Any, empty: Any, notes: Notes) -> None:
    def filled(index: int) -> list[tuple[int, str]]:
        cells = (column[index].as_py().strip(PADDING) for column in columns)
        return [(place, cell) for place, cell in enumerate(cells) if cell]

    def is_remark(index: int) -> bool:
        cells = filled(index)
        return len(cells) == 1 and " " in cells[0][1] and read_number(cells[0][1]) is None

    def summary_word(index: int) -> str | None:
        cells = filled(index)
        if len(cells) < 2 or not all(read_number(cell) for _, cell in cells[1:]):
            return None
        place, word = cells[0]
        if not _TOTAL.fullmatch(word) and word.lower() not in ("average", "mean", "median", "count"):
            return None
        is_a_value = _rows_equal([columns[place]], [word], PADDING).sum() > 1
        return None if is_a_value else word

    tail = np.flatnonzero(keep)[-FOOTER_ROWS:].tolist()
    remarks: list[int] = []
    while len(columns) > 2 and len(tail) > 1 and is_remark(tail[-1]):
        remarks.append(tail.pop())
    # Without a gap above it, a lone cell may be a person about whom nothing else is known.
    if remarks and empty[remarks[-1] - 1]:
        keep[remarks] = False
        notes.count("Skipped remarks below the table", len(remarks), "row")
    elif remarks:
        return
    summaries: dict[int, str] = {}
    while len(tail) > 1 and (word := summary_word(tail[-1])):
        summaries[tail.pop()] = word
    # "Average" alone is as likely to be a rating.
    if any(map(_TOTAL.fullmatch, summaries.values())):
        keep[list(summaries)] = False
        notes.count("Skipped totals below the table", len(summaries), "row")
