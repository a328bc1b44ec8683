"""Find the table in a text file or sheet: its header, and its data rows among titles, totals and footnotes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairness.data.reading.formats import BLANKS, BOOLEANS, PADDING, SPACES, read_cell, read_number
from fairness.data.reading.options import ReadOptions, check_columns, setting
from fairness.data.reading.raw import Notes
from fairness.data.values import NO_VALUE, value_key
from fairness.errors import InputError

SAMPLE_ROWS = 150
_CODE_NAME = re.compile(r"[A-Za-z]{1,8}[ _]?\d+|[A-Z]{1,2}")
_UNIT = re.compile(r"\(\D*\)|\[\D*\]|[^\w\s]{1,3}|k?g|[ckm]?m|h|min|s|years?|months?|days?|hours?|USD|EUR|GBP")

FOOTER_ROWS = 12
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totale|totaal):?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """Where the table lies in a text file or sheet, and notes on the rows that were skipped."""

    names: list[str]  # as written; empty where a column has none
    width: int  # cells in a row; those beyond `names` must be empty
    start: int  # index of the first data row
    header: list[str] | None  # to recognise it further down
    notes: list[str]


class _Sample:
    """The first rows, and which of their columns hold numbers, dates or booleans."""

    def __init__(self, rows: Sequence[Sequence[str]], missing: Sequence[str]) -> None:
        self.rows = [[cell.strip(PADDING) for cell in row] for row in rows]
        self.filled = [index for index, row in enumerate(self.rows) if any(row)]
        self._empty = NO_VALUE | {*BLANKS, *(marker.lower() for marker in missing)}
        # The later rows are surely data, unless they are a footnote.
        several = [index for index in self.filled if sum(map(bool, self.rows[index])) > 1] or self.filled
        body = [self.rows[index] for index in several[len(several) // 2 :][-30:]]
        widths = Counter(map(len, body))
        self.width = max(widths, key=lambda width: (widths[width], width), default=0)
        self.body = [row for row in body if len(row) == self.width]
        self.used = [place for place in range(self.width) if any(row[place] for row in self.body)]
        self.typed = [place for place in self.used if self._mostly_typed([row[place] for row in self.body])]

    def _mostly_typed(self, cells: list[str]) -> bool:
        cells = [cell for cell in cells if cell.lower() not in self._empty]
        return 2 * sum(cell.lower() in BOOLEANS or read_cell(cell) is not None for cell in cells) > len(cells)

    def cells(self, index: int, places: Sequence[int]) -> list[str]:
        row = self.rows[index]
        return [row[place] for place in places if place < len(row) and row[place].lower() not in self._empty]

    def is_wide(self, index: int) -> bool:
        row = self.rows[index]
        return not row[0].startswith("# ") and 2 * sum(map(bool, row)) > len(self.used)

    def is_data(self, index: int) -> bool:
        row = self.rows[index]
        if len(row) < self.width or any(cell.endswith(":") for cell in row[:1]):
            return False
        return self.is_wide(index) and self._mostly_typed(self.cells(index, self.typed))

    def is_heading(self, index: int) -> bool:
        """Words where every column of numbers should have a number, and no value that comes again."""
        words = self.cells(index, self.typed)
        if not words or any(cell.lower() in BOOLEANS or read_cell(cell) for cell in words):
            return False
        row, later = self.rows[index], self.rows[index + 1 :]
        return not any(cell and cell == other for below in later for cell, other in zip(row, below, strict=False))

    def named(self, index: int, names: Sequence[str]) -> int:
        return len({value_key(name) for name in names} & set(map(value_key, self.rows[index])))


def find_layout(
    rows: Sequence[Sequence[str]], label: str, options: ReadOptions, needed: Sequence[str], header: int | None
) -> Layout:
    """Return where the table lies in these first rows. `header` is the index of the row that `header_row` names."""
    check_columns(max(map(len, rows), default=0), label)
    sample = _Sample(rows, options.missing)
    if not sample.filled:
        raise InputError(f"{label} is empty. Export the data again.")
    if header is not None and header not in sample.filled:
        raise InputError(f"{label} has no column names in row {options.header_row}. Correct {setting('header_row')}.")
    if options.columns:
        if header is not None:
            return _headless(sample, label, options.columns, header)
        # A newer file may well have the header that the config's first file lacked.
        own = (i for i in sample.filled[:30] if 2 * sample.named(i, options.columns) > max(len(sample.used), 1))
        header = next(own, None)
        if header is None or sample.is_data(header):
            return _headless(sample, label, options.columns, None)
    if header is None:
        header = _find_header(sample, label, needed)
    notes = _skipped(sample, header)
    start = header + 1
    if start in sample.filled[:-1] and _is_subheading(sample, start):
        notes.append("Skipped a row of units or descriptions below the header")
        start += 1
    names = list(rows[header])
    width = sample.width if sample.filled[-1] >= start else len(names)
    if any(sample.rows[header][width:]) or (width > len(names) and sample.used[-1] >= len(names)):
        width = len(names)  # the rows are ragged, which the full read reports with a line number
    return Layout(names[:width], width, start, sample.rows[header][:width], notes)


def _skipped(sample: _Sample, before: int) -> list[str]:
    count = sum(index < before for index in sample.filled)
    if not count:
        return []
    return [f"Skipped {count} {'row' if count == 1 else 'rows'} above the table"]


def _find_header(sample: _Sample, label: str, needed: Sequence[str]) -> int:
    top = sample.filled[:100]
    data = next((index for index in top if sample.is_data(index)), None)
    above = [index for index in top if data is None or index < data]
    guess = _likeliest(sample, [index for index in above if sample.is_wide(index)], typed=data is not None)
    if needed:
        wanted = len({value_key(name) for name in needed})
        for index in top if guess is None else [guess, *top]:
            # Among the data, one cell that equals a name proves nothing.
            near_top = index <= (top[0] if guess is None else guess)
            if sample.named(index, needed) == wanted and (wanted > 1 or near_top):
                return index
        best = max(above, key=lambda index: sample.named(index, needed), default=None)
        if (
            best is not None
            and wanted > 1
            and sample.named(best, needed) > (0 if guess is None else sample.named(guess, needed))
        ):
            return best
    if guess is None and data is None:
        return top[0]
    if guess is None:
        raise InputError(
            f"{label} seems to have no header: its first row looks like data. Name its columns "
            f"with {setting('columns')}, or point at the header with {setting('header_row')}."
        )
    return guess


def _likeliest(sample: _Sample, candidates: list[int], *, typed: bool) -> int | None:
    if not candidates or not typed:
        return next(iter(candidates), None)

    def rank(index: int) -> tuple[bool, int, bool]:
        row = sample.rows[index]
        # A first column without a name is the index that pandas and R write.
        names = [row[place] for place in sample.used[1:] or sample.used if place < len(row) and row[place]]
        return index == candidates[0] or sample.is_heading(index), len(set(names)), not _are_codes(names)

    best = max(candidates, key=rank)
    # One column of numbers is too little to tell a second header from a row with a word in it.
    return candidates[0] if len(sample.typed) < 2 and rank(best)[1] == rank(candidates[0])[1] else best


def _is_subheading(sample: _Sample, index: int) -> bool:
    if not sample.is_heading(index):
        return False
    cells = sample.cells(index, range(sample.width))
    units = all(_UNIT.fullmatch(cell) for cell in cells)
    words = sample.cells(index, sample.typed)
    # Single words, such as "unknown" and "refused", may be a person's answers unless the header is codes.
    describes = all(" " in word for word in words) or _are_codes(sample.rows[index - 1])
    return units or (describes and len(set(words)) == len(sample.typed) > 1)


def _are_codes(names: Sequence[str]) -> bool:
    names = [name for name in names if name]
    return sum(_CODE_NAME.fullmatch(name) is not None for name in names) >= 0.8 * len(names)


def _headless(sample: _Sample, label: str, columns: Sequence[str], header: int | None) -> Layout:
    def is_title(index: int) -> bool:
        row = sample.rows[index]
        alone = sum(map(bool, row)) == 1 and read_cell("".join(row)) is None
        apart = len(row) < sample.width or index + 1 not in sample.filled
        return len(columns) > 1 and (row[0].startswith("# ") or (alone and apart))

    if header is None:
        start = next((index for index in sample.filled if not is_title(index)), sample.filled[0])
        if sample.is_heading(start) and len(sample.cells(start, sample.typed)) == len(sample.typed):
            raise InputError(
                f"{label} seems to have a header, but {setting('columns')} is set. Remove that, or also set "
                f"{setting('header_row')} to replace the file's names."
            )
    else:
        start = header + 1
    first = 0 if len(columns) == sample.width else sample.used[0]
    if len(columns) != sample.width and len(columns) != sample.used[-1] + 1 - first:
        raise InputError(
            f"{label} has {sample.used[-1] + 1 - first} columns, but {setting('columns')} names "
            f"{len(columns)}. Give one name for each column."
        )
    names = [""] * first + list(columns)
    return Layout(names, sample.width, start, None, _skipped(sample, start))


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
