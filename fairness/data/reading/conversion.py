"""Convert one batch of one column to values of its inferred format."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairness.data.reading.formats import (
    BOOLEANS,
    DATES,
    LOOSE_BOOLEANS,
    ColumnFormat,
    Reading,
    numeric_markers,
    read_date,
    read_number,
)
from fairness.data.reading.inference import (
    COMMAED,
    INTEGER,
    POINTED,
    TWO_WAYS,
    Cells,
    TextCells,
    flags,
    iso_dates,
    kind_of,
    matching,
    text_cells,
)
from fairness.data.reading.options import MAX_CELL_BYTES, check_text, setting
from fairness.data.reading.raw import Notes
from fairness.errors import InputError, listing


@dataclass(frozen=True)
class Conversion:
    """Called with a batch of a column's cells, returns their values, and counts the repairs in `notes`."""

    name: str
    format: ColumnFormat
    whole: bool  # no fraction or gap is known anywhere in the column
    categorical: bool
    label: str
    rows_before: int
    notes: Notes

    def __call__(self, cells: Cells) -> Any:
        kind = self.format.kind
        if not isinstance(cells, TextCells) and (
            kind_of(cells.type) != kind or (self.format.missing and kind == "date")
        ):
            if (kind_of(cells.type), kind) == ("boolean", "number"):
                cells = cells.cast(pa.int8())
            else:
                cells = text_cells(cells, self.format.missing)
        if not isinstance(cells, TextCells):
            return self._stored(cells)
        self._check_lengths(cells)
        marked = cells.absent & ~cells.among([""]) & flags(cells.written.is_valid())
        self._note(
            "read ? and the `missing` values as missing" if cells.missing else "read ? as missing",
            cells.count(marked),
        )
        if kind == "text":
            return self._text(cells)
        self._note("read words such as NA or null as missing", cells.count(cells.no_value))
        present = (cells.counts > 0) & ~cells.absent & ~cells.no_value
        if kind == "boolean":
            return self._booleans(cells, present)
        return self._numbers(cells, present) if kind == "number" else self._dates(cells, present)

    def _note(self, what: str, count: int) -> None:
        self.notes.count(f"Column {self.name!r}: {what}", count)

    def _error(self, row: int, problem: str, cell: str = "") -> InputError:
        return InputError(
            f"{self.label}, data row {self.rows_before + row + 1:,}, column {self.name!r}: {problem}", cell
        )

    def _refuse(self, words: TextCells, bad: Any, expected: str) -> None:
        if bad.any():
            row = words.first_row(bad)
            cell = listing([words.trimmed[int(words.codes[row])].as_py()])
            remedy = f"Correct it, or list it under {setting('missing')}."
            raise self._error(row, f"{cell} is not {expected}, as the column was in training. {remedy}", cell)

    def _check_lengths(self, words: TextCells) -> None:
        if words.written.nbytes > MAX_CELL_BYTES:
            long = flags(pc.greater(pc.binary_length(words.written), MAX_CELL_BYTES))
            if words.count(long):
                problem = f"the cell is longer than the limit of {MAX_CELL_BYTES:,} bytes. Shorten it."
                raise self._error(words.first_row(long), problem)

    def _stored(self, array: pa.Array) -> Any:
        if self.format.kind == "boolean":
            values = flags(array)
            return pd.arrays.BooleanArray(values, flags(array.is_null())) if array.null_count else values
        if self.format.kind == "date":
            zone = getattr(array.type, "tz", None)
            self._note("converted times with a zone to UTC", len(array) - array.null_count if zone else 0)
            return array.cast(pa.timestamp("us", zone), safe=False).to_numpy(zero_copy_only=False)
        whole = self.whole and pa.types.is_integer(array.type) and not array.null_count
        values = array.to_numpy(zero_copy_only=False)
        return self._checked(values.astype(np.int64 if whole else np.float64, copy=not self.categorical))

    def _checked(self, values: Any) -> Any:
        if self.format.missing:
            marked = np.isin(values, numeric_markers(self.format.missing))
            self._note("read ? and the `missing` values as missing", marked.sum())
            values = np.where(marked, np.nan, values) if marked.any() else values
        if values.dtype.kind == "f" and (infinite := np.isinf(values)).any():
            raise self._error(int(infinite.argmax()), "the value is infinite. Correct it, or leave the cell empty.")
        return values

    def _text(self, words: TextCells) -> Any:
        padded = flags(pc.not_equal(words.written, words.trimmed)) & ~words.absent
        self.notes.count("Trimmed spaces around text", words.count(padded))
        if kept := words.count(words.no_value):
            self._note(
                f"kept words such as NA or None as values, since {setting('missing')} lacks them",
                kept,
            )
        values, codes = words.trimmed, words.codes
        if self.categorical:
            distinct = pc.if_else(words.absent, None, values).dictionary_encode()
            if len(distinct.dictionary) < len(values):
                codes = np.append(distinct.indices.fill_null(-1).to_numpy(), -1)[codes]
            categories = pd.Index(pd.array(distinct.dictionary, dtype="str"))
            return pd.Categorical.from_codes(codes, categories, validate=False)
        lengths = pc.binary_length(values).fill_null(0).to_numpy()
        check_text(int(lengths @ words.counts), f"{self.label}, column {self.name!r},")
        taken = pc.if_else(words.absent, None, values).cast(pa.large_string()).take(pa.array(codes, mask=codes < 0))
        return pd.array(taken, dtype="str")

    def _booleans(self, words: TextCells, present: Any) -> Any:
        self._refuse(words, present & ~words.among(LOOSE_BOOLEANS), "true or false")
        true = words.among(word for word, value in LOOSE_BOOLEANS.items() if value)
        values, gaps = np.append(true, False)[words.codes], np.append(~present, True)[words.codes]
        return pd.arrays.BooleanArray(values, gaps) if gaps.any() or not self.whole else values

    def _numbers(self, words: TextCells, present: Any) -> Any:
        plain = pc.if_else(present, words.trimmed, None)
        unusual = present & ~matching(plain, INTEGER)
        whole = self.whole
        if unusual.any():
            pointed, commaed = matching(plain, POINTED), matching(plain, COMMAED)
            two_ways = matching(plain, TWO_WAYS) if commaed.any() or self.format.decimal == "," else pointed & False
            # What is left reads the same with a decimal point once its comma is replaced.
            grouped = two_ways & (pointed if self.format.decimal == "," else commaed)
            commaed &= ~grouped
            self._note("read decimal commas", words.count(commaed))
            plain = pc.replace_substring(plain, ",", ".") if commaed.any() else plain
            plain = self._respell(words, plain, unusual & (grouped | ~(pointed | commaed)))
            whole = whole and matching(plain.drop_null(), r"-?\d{1,19}").all()
        if whole and words.count(present) == len(words):
            try:
                return self._checked(plain.cast(pa.int64()).fill_null(0).to_numpy()[words.codes])
            except pa.ArrowInvalid:
                pass  # too long for integers, in a column that training saw as numbers
        values = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
        return self._checked(np.append(values, np.nan)[words.codes])

    def _dates(self, words: TextCells, present: Any) -> Any:
        plain = pc.if_else(present, words.trimmed, None)
        plain = self._respell(words, plain, present & ~iso_dates(plain))
        values = plain.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
        return np.append(values, np.array("NaT", dtype=DATES))[words.codes]

    def _respell(self, words: TextCells, plain: pa.Array, chosen: Any) -> pa.Array:
        """Replaces the chosen values with the plain spelling of what they mean."""
        if not chosen.any():
            return plain
        number = self.format.kind == "number"
        convention = self.format.decimal if number else self.format.date_order
        read = _read_number if number else read_date
        texts = words.trimmed.filter(chosen).to_pylist()
        readings = list(map(read, texts))
        bad = np.zeros_like(chosen)
        bad[chosen] = [reading is None for reading in readings]
        self._refuse(words, bad, "a number" if number else "a date")
        respelled, counts = [], dict[str, int]()
        for text, reading, count in zip(texts, filter(None, readings), words.counts[chosen].tolist(), strict=True):
            respelled.append(reading.under(convention))
            if repair := _repair(text, reading, convention):
                counts[repair] = counts.get(repair, 0) + count
        for repair in sorted(counts):
            self._note(repair, counts[repair])
        return pc.replace_with_mask(plain, pa.array(chosen), pa.array(respelled, pa.string()))


def _read_number(text: str) -> Reading | None:
    if text.lower() in BOOLEANS:
        text = str(int(BOOLEANS[text.lower()]))
    return read_number(text)


def _repair(text: str, reading: Reading, convention: str | None) -> str | None:
    second = reading.under(convention) != reading.first
    if reading.kind == "date":
        if reading.unit:
            return "converted times with a zone to UTC"
        if reading.first == reading.second:
            return None
        return f"read dates with the {'month' if second else 'day'} first"
    if reading.unit:
        return "read percentages as fractions of 1" if reading.unit == "%" else "dropped currency signs"
    if not text.strip("0123456789+-eE.") and not second and not text.endswith("-"):
        return None
    return f"read formatted numbers, with a decimal {'comma' if second else 'point'}"
