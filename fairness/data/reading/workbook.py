"""xlsx workbooks, streamed by openpyxl."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress, islice
from typing import IO, Any

import openpyxl
import pyarrow as pa

from fairness.data.reading.layout import SAMPLE_ROWS, data_rows, find_layout
from fairness.data.reading.options import (
    MAX_SHEET_CELLS,
    MAX_WORKBOOK_BYTES,
    ReadOptions,
    check_columns,
    check_expansion,
    check_text,
    setting,
)
from fairness.data.reading.raw import Notes, RawTable, array_of, table_in_memory, text_of
from fairness.data.values import match_column, value_key
from fairness.errors import InputError, did_you_mean, listing

_MAX_ROWS = 1 << 20  # Excel's own limit
_NO_RESULT = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def open_workbook(stream: IO[bytes], label: str, options: ReadOptions, needed: Sequence[str]) -> RawTable:
    """Read the sheet that `options` names, or else the one with the `needed` columns, into a raw table."""
    notes = Notes()
    try:
        archive = zipfile.ZipFile(stream)
        _check_size(archive, label)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which do not matter here
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
            sheet = _choose(book.worksheets, label, options.sheet, needed)
            if len(book.worksheets) > 1:
                notes.add(f"Read the sheet {sheet.title!r}")
                label = f"{label}, sheet {sheet.title!r}"
            _check_markup(archive, sheet, label, notes)
            rows = list(_rows(sheet, label))
    except (InputError, MemoryError):
        raise
    except Exception:  # openpyxl raises whatever its parsers do
        raise InputError(f"{label} is damaged, or is not an xlsx workbook. Save it again from Excel.") from None
    while rows and not rows[-1]:
        rows.pop()
    width = max(map(len, rows), default=0)
    _check_cells(width * len(rows), label)
    for row in rows:
        row.extend([None] * (width - len(row)))
    # Leading empty rows do not count against the sample.
    first = next((index for index, row in enumerate(rows) if any(cell is not None for cell in row)), 0)
    top = [_texts(row) for row in rows[: first + SAMPLE_ROWS + (options.header_row or 0)]]
    layout = find_layout(top, label, options, needed, options.header_row and options.header_row - 1)
    for sentence in layout.notes:
        notes.add(sentence)
    columns = list(zip(*rows[layout.start :], strict=True))
    if not columns:
        return table_in_memory(label, layout.names, [], notes)
    texts = [pa.array(_texts(column), pa.string()) for column in columns]
    keep = data_rows(texts, layout, label, notes, last=True).tolist()
    batch = [array_of(list(compress(column, keep))) for column in columns]
    return replace(table_in_memory(label, layout.names, [batch], notes), is_written=True)


def _texts(cells: Sequence[Any]) -> list[str]:
    return ["" if cell is None else text_of(cell) for cell in cells]


def _check_size(archive: zipfile.ZipFile, label: str) -> None:
    # zipfile stops at the declared size, so a false one gains nothing.
    unpacked = sum(entry.file_size for entry in archive.infolist())
    check_expansion(sum(entry.compress_size for entry in archive.infolist()), unpacked, label)
    if unpacked > MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{label} expands to more than the limit of {MAX_WORKBOOK_BYTES:,} bytes. Save the sheet as CSV."
        )


def _check_cells(count: int, label: str) -> None:
    if count > MAX_SHEET_CELLS:
        raise InputError(
            f"{label} spans more than the limit of {MAX_SHEET_CELLS:,} cells. Delete stray cells outside the "
            "table, or save the sheet as CSV."
        )


def _check_markup(archive: zipfile.ZipFile, sheet: Any, label: str, notes: Notes) -> None:
    """Looks for two things that openpyxl hands over as plain empty cells."""
    with archive.open(sheet._worksheet_path) as markup:
        while chunk := markup.read(1 << 22):
            if b"</f>" in chunk and _NO_RESULT.search(chunk):
                raise InputError(f"{label} has formulas that were never calculated. Open it in Excel and save it.")
            if b"<mergeCell " in chunk:
                notes.add("The sheet has merged cells; only the first cell of each holds the value")


def _rows(sheet: Any, label: str) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # some programs declare a wrong size, which would cut rows off
    cells = text = 0
    for number, row in enumerate(sheet.iter_rows()):
        cells += len(row)
        _check_cells(cells if number < _MAX_ROWS else MAX_SHEET_CELLS + 1, label)
        values = list(map(_value, row))
        while values and values[-1] is None:
            values.pop()
        check_columns(len(values), label)
        text += sum(len(value) for value in values if type(value) is str)
        check_text(text, label)
        yield values


def _value(cell: Any) -> Any:
    value = cell.value
    if type(value) is int and cell.has_style:
        # A format such as 00000 is how a sheet keeps a code's leading zeros.
        shown = cell.number_format
        if len(shown) > len(str(value)) and value >= 0 and not shown.strip("0"):
            return str(value).zfill(len(shown))
    return value


def _choose(sheets: list[Any], label: str, wanted: str | None, needed: Sequence[str]) -> Any:
    by_name = {sheet.title: sheet for sheet in sheets}
    if wanted is not None:
        name = match_column(wanted, by_name)
        if name is None:
            hint = did_you_mean(wanted, by_name) or f" Its sheets are {listing(by_name)}."
            raise InputError(f"{label} has no sheet {wanted!r}.{hint}")
        return by_name[name]
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    if len(visible) == 1:
        return visible[0]
    tops = {sheet.title: list(islice(_rows(sheet, label), SAMPLE_ROWS)) for sheet in visible}
    keys = {value_key(name) for name in needed}
    named = [name for name, top in tops.items() if keys and any(keys <= set(map(value_key, row)) for row in top)]
    tables = [name for name, top in tops.items() if sum(len(row) - row.count(None) > 1 for row in top) > 1]
    candidates = named or tables or [name for name, top in tops.items() if any(top)] or [visible[0].title]
    if len(candidates) > 1:
        raise InputError(f"{label} has tables on the sheets {listing(candidates)}. Choose one with {setting('sheet')}.")
    return by_name[candidates[0]]
