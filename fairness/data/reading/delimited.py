"""CSV and its relatives. Arrow parses regular text; the csv module takes over where the text is not."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from fairness.data.reading.body import FOOTER_ROWS, data_rows
from fairness.data.reading.dialect import declared_delimiter, find_delimiter, records, sample_rows
from fairness.data.reading.encoding import text_blocks
from fairness.data.reading.layout import SAMPLE_ROWS, find_layout
from fairness.data.reading.limits import MAX_CELL_BYTES
from fairness.data.reading.options import ReadOptions, setting
from fairness.data.reading.parts import Notes, Part
from fairness.data.reading.spellings import SPACES
from fairness.errors import InputError

_CELLS_A_BATCH = 500_000
_NO_DELIMITER = "\x1f"


def open_delimited(stream: IO[bytes], label: str, encoding: str, options: ReadOptions, needed: Sequence[str]) -> Part:
    """Find the separator and the header of a text file, guided by the `needed` names, and return it as a part."""
    wanted = SAMPLE_ROWS + (options.header_row or 0)
    head = ""
    for block in text_blocks(stream, label, encoding, 1 << 16):
        head += block
        if head.count("\n") > wanted or len(head) > 1 << 22:
            break
    declared, offset = declared_delimiter(head) or (None, 0)
    head = "\n" * head.count("\n", 0, offset) + head[offset:]
    below = head.split("\n", (options.header_row or 1) - 1)[-1]
    found = options.delimiter or declared or find_delimiter(below, needed)
    delimiter = found or _NO_DELIMITER
    sample = sample_rows(head, delimiter, wanted)
    if not sample and head.strip():
        raise _bad_quotes(label, 1, csv.Error("field limit"))
    ends = [line for line, _ in sample]
    header = None if options.header_row is None else sum(line < options.header_row for line in ends)
    layout = find_layout(_as_written(sample, head, delimiter), label, options, needed, header)
    skip = ends[layout.start - 1] if layout.start else 0
    if found is None and options.columns is None and len(layout.names) == 1 and len(set(needed)) > 1:
        raise InputError(
            f"{label} has a single column. If its cells are separated by something other than a comma, "
            f"semicolon, tab, bar or space, set {setting('delimiter')}."
        )

    def read(positions: Sequence[int], notes: Notes) -> Iterator[list[pa.Array]]:
        if not encoding.lower().startswith(("utf", "ascii")):
            notes.add(f"Read the text as {'Windows-1252' if encoding == 'cp1252' else encoding}")
        for sentence in layout.notes:
            notes.add(sentence)
        blocks = _after_lines(text_blocks(stream, label, encoding), skip)
        for columns, last in _with_last(_parse(blocks, skip, label, delimiter, layout.width)):
            keep = data_rows(columns, layout, label, notes, last=last)
            chosen = [columns[position] for position in positions]
            yield chosen if keep.all() else [column.filter(keep) for column in chosen]

    return Part(label, layout.names, read, delimiter=found)


def _as_written(sample: list[tuple[int, list[str]]], head: str, delimiter: str) -> list[list[str]]:
    """Gives unquoted cells their leading spaces back, so that names can be reported as the file has them."""
    lines = head.split("\n")
    return [
        row if delimiter == " " or '"' in lines[end - 1] or "\n" in "".join(row) else lines[end - 1].split(delimiter)
        for end, row in sample
    ]


def _after_lines(blocks: Iterator[str], count: int) -> Iterator[str]:
    for block in blocks:
        start = 0
        while count and start < len(block):
            start = block.find("\n", start) + 1 or len(block)
            count -= 1
        if start < len(block):
            yield block[start:]


def _with_last(batches: Iterator[list[pa.Array]]) -> Iterator[tuple[list[pa.Array], bool]]:
    """Marks the last batch, and joins a short one to the one before so that a footer is seen whole."""
    held = next(batches, None)
    if held is None:
        return
    for batch in batches:
        if len(batch[0]) <= FOOTER_ROWS:
            held = [pa.concat_arrays(pair) for pair in zip(held, batch, strict=True)]
        else:
            yield held, False
            held = batch
    yield held, True


def _parse(blocks: Iterator[str], line: int, label: str, delimiter: str, width: int) -> Iterator[list[pa.Array]]:
    for block in blocks:
        data = block.encode(errors="replace")
        if delimiter == " " or not _quotes_are_plain(data, delimiter):
            # A quoted cell may run on into the next block, so the rest of the file goes the same way.
            yield from _parse_carefully(chain([block], blocks), line, label, delimiter, width)
            return
        columns = _parse_quickly(data, delimiter, width)
        yield from [columns] if columns else _parse_carefully([block], line, label, delimiter, width)
        line += data.count(b"\n")


def _quotes_are_plain(data: bytes, delimiter: str) -> bool:
    """Whether quotes only wrap whole cells, within a line. Arrow lets an unclosed one swallow rows."""
    if b'"' not in data:
        return True
    text = np.frombuffer(b"\n" + data + b"\n", dtype=np.uint8)
    quotes = np.flatnonzero(text == ord('"'))
    if (np.searchsorted(quotes, np.flatnonzero(text == ord("\n"))) % 2).any():
        return False
    border = np.zeros(256, dtype=bool)
    border[[ord(delimiter), ord("\n"), ord('"')]] = True
    return bool(border[text[quotes[0::2] - 1]].all() and border[text[quotes[1::2] + 1]].all())


def _parse_quickly(data: bytes, delimiter: str, width: int) -> list[pa.Array] | None:
    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in table.columns]


def _parse_carefully(
    blocks: Iterable[str], before: int, label: str, delimiter: str, width: int
) -> Iterator[list[pa.Array]]:
    lines = chain.from_iterable(map(io.StringIO, blocks))
    cells: list[str] = []
    line = before + 1
    try:
        for end, row in records(lines, delimiter, strict=True):
            if before + end > line and any(_holds_rows(cell, delimiter, width) for cell in row):
                raise InputError(
                    f"{label}, lines {line:,} to {before + end:,}: two quotation marks make one cell of what looks "
                    "like rows of the table. Remove them; if the cell is meant so, save the table as Parquet or xlsx."
                )
            if len(row) == width:
                cells += row
            elif "".join(row).strip(SPACES) not in ("", "```"):
                raise _ragged(label, line, len(row), width)
            line = before + end + 1
            if len(cells) >= _CELLS_A_BATCH:
                yield [pa.array(cells[place::width], pa.string()) for place in range(width)]
                cells = []
    except csv.Error as error:
        raise _bad_quotes(label, line, error) from None
    if cells:
        yield [pa.array(cells[place::width], pa.string()) for place in range(width)]


def _holds_rows(cell: str, delimiter: str, width: int) -> bool:
    """Two stray quotation marks, such as ditto marks, make valid CSV of everything between them."""
    lines = cell.split("\n")
    if len(lines) < 2 or width < 2 or delimiter == " " or cell.count(delimiter) < (width - 1) * (len(lines) - 1):
        return False
    lone_marks = {cell[0], cell[-1]} <= {delimiter, "\n"}
    return lone_marks or (len(lines) > 3 and all(each.count(delimiter) == width - 1 for each in lines[1:-1]))


def _ragged(label: str, line: int, found: int, width: int) -> InputError:
    cause = (
        "Put quotes around cells that hold the separator"
        if found > width
        else "The file may be cut short: complete or remove that line"
    )
    return InputError(
        f"{label}, line {line:,}: {found} {'cell' if found == 1 else 'cells'} where the table has {width}. "
        f"{cause}. If the separator or header was mistaken, set {setting('delimiter')} or `header_row`."
    )


def _bad_quotes(label: str, line: int, error: csv.Error) -> InputError:
    if "field limit" in str(error) or "field larger" in str(error):
        return InputError(
            f"{label}, line {line:,}: a cell is longer than the limit of {MAX_CELL_BYTES:,} bytes. "
            "Shorten it, or close its quotation mark."
        )
    return InputError(
        f"{label}, line {line:,}: a quotation mark is not closed where its cell ends, or the file is cut "
        'short. Close it, and write a quotation mark inside a quoted cell twice ("").'
    )
