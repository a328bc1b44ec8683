"""Read text files: CSV and its relatives, JSON Lines, and a JSON array of records.

Arrow parses regular delimited text; the csv module takes over where the text is not.
"""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, tee
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from fairness.data.reading.files import text_blocks
from fairness.data.reading.formats import SPACES
from fairness.data.reading.layout import FOOTER_ROWS, SAMPLE_ROWS, data_rows, find_layout
from fairness.data.reading.options import MAX_CELL_BYTES, ReadOptions, check_cells, check_columns, setting
from fairness.data.reading.raw import Notes, RawTable, array_of, table_in_memory, text_of
from fairness.data.values import value_key
from fairness.errors import InputError

_CELLS_A_BATCH = 500_000
_NO_DELIMITER = "\x1f"

# In order of preference: commas and spaces are the likeliest to occur inside cells.
_DELIMITERS = ("\t", ";", "|", ",", " ")
_SEP_LINE = re.compile(r'\s*"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)

_RECORDS_A_BATCH = 20_000


def open_delimited(
    stream: IO[bytes], label: str, encoding: str, options: ReadOptions, needed: Sequence[str]
) -> RawTable:
    """Find the separator and the header of a text file, guided by the `needed` names, and return it as a raw table."""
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
        for sentence in layout.notes:
            notes.add(sentence)
        blocks = _after_lines(text_blocks(stream, label, encoding), skip)
        for columns, last in _with_last(_parse(blocks, skip, label, delimiter, layout.width)):
            keep = data_rows(columns, layout, label, notes, last=last)
            chosen = [columns[position] for position in positions]
            yield chosen if keep.all() else [column.filter(keep) for column in chosen]

    return RawTable(label, layout.names, read, delimiter=found, is_written=True)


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


def records(lines: Iterable[str], delimiter: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of its last line."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_BYTES))
    if delimiter == " ":
        lines = (line.strip(" \n") + "\n" for line in lines)
    elif strict:
        # Strict parsing would refuse spaces after a closing quote, which are harmless.
        padded = re.compile(rf'(?<=[^"{re.escape(delimiter)}]") +(?={re.escape(delimiter)}|$)')
        lines = (_unpadded(line, padded) if '" ' in line else line for line in lines)
    lines, again = tee(lines)
    reader, done = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 0
    for row in reader:
        own, done = list(islice(again, reader.line_num - done)), reader.line_num
        if strict and delimiter != " " and any(line[:1] == " " or delimiter + " " in line for line in own):
            row = _with_leading_spaces(row, own, delimiter)
        yield done, row


def _with_leading_spaces(row: list[str], lines: list[str], delimiter: str) -> list[str]:
    """Spaces were skipped to find a quotation mark behind them. A cell without one keeps them, as in other lines."""
    spaced = next(csv.reader(lines, delimiter=delimiter), [])
    if len(spaced) != len(row):
        return row
    return [whole if whole.lstrip(" ") == cell else cell for whole, cell in zip(spaced, row, strict=True)]


def _unpadded(line: str, padded: re.Pattern[str]) -> str:
    return padded.sub(lambda spaces: spaces[0] if line.count('"', 0, spaces.start()) % 2 else "", line)


def sample_rows(text: str, delimiter: str, most: int) -> list[tuple[int, list[str]]]:
    """Return up to `most` rows, each with the number of its last line, stopping at one that cannot be parsed."""
    rows: list[tuple[int, list[str]]] = []
    try:
        for row in islice(records(io.StringIO(text), delimiter, strict=False), most):
            rows.append(row)
    except csv.Error:
        pass  # the full read reports it, with its line
    return rows


def declared_delimiter(text: str) -> tuple[str, int] | None:
    """The delimiter of Excel's `sep=` line, and where that line ends."""
    found = _SEP_LINE.match(text)
    return (found[1], found.end()) if found and found[1].isascii() and found[1] != '"' else None


def find_delimiter(text: str, needed: Sequence[str]) -> str | None:
    """The one that shows the needed names and gives the most rows one width; None for a single column."""
    keys = {value_key(name) for name in needed}
    best, best_score = None, (0, 0)
    for delimiter in _DELIMITERS:
        if delimiter not in text:
            continue
        rows = [row for _, row in sample_rows(text, delimiter, 200) if "".join(row).strip(SPACES)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            continue
        width, agreeing = widths.most_common(1)[0]
        named = max(len(keys & set(map(value_key, row[:2000]))) for row in rows[:12]) if keys else 0
        if delimiter == " ":
            separated = any(len(row) > 1 and all(cell[-1:] in ",;|" for cell in row[:-1]) for row in rows[-3:])
            if separated or (width == 2 and agreeing < len(rows) and named < 2):
                continue
        if len(rows[0]) == 1 and named < 2 and (agreeing < len(rows) / 2 or value_key(rows[0][0]) in keys):
            continue  # one column, in which some cells hold this character
        score = (named if named > 1 else 0, agreeing)
        if score > best_score:
            best, best_score = delimiter, score
    return best


# Gives the cells of some records by column; it is also told how many rows came before them.
RecordReader = Callable[[list[dict[str, Any]], int], dict[str, list[Any]]]


def open_json(stream: IO[bytes], label: str, encoding: str, reader: RecordReader | None = None) -> RawTable:
    """Read all records into a raw table, with a column for every key that occurs, or those that `reader` makes.

    Arrow's own JSON reader refuses a column of mixed types.
    """
    records = _json_records(text_blocks(stream, label, encoding), label)
    names: dict[str, None] = {}
    batches: list[tuple[int, dict[str, pa.Array]]] = []
    rows = 0
    while chunk := list(islice(records, _RECORDS_A_BATCH)):
        try:
            own = reader(chunk, rows) if reader else {}
        except InputError as error:
            raise InputError(f"{label}: {error}", error.cells) from None
        present = dict.fromkeys(own or chain.from_iterable(chunk))
        names |= present
        rows += len(chunk)
        check_columns(len(names), label)
        check_cells(len(names) * rows, label)
        columns = {name: array_of(own.get(name) or [record.get(name) for record in chunk]) for name in present}
        batches.append((len(chunk), columns))
    filled = [[columns.get(name, pa.nulls(size)) for name in names] for size, columns in batches]
    return table_in_memory(label, list(map(text_of, names)), filled)


def record_of(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Return a JSON object's pairs as a record. Raise KeyError for a key that comes twice with different values."""
    record = dict(pairs)
    if len(record) < len(pairs):
        for name, value in pairs:
            if record[name] is not value and record[name] != value:
                raise KeyError(name)
    return record


def _json_records(blocks: Iterator[str], label: str) -> Iterator[dict[str, Any]]:
    decode = json.JSONDecoder(object_pairs_hook=record_of, strict=False).decode
    # Not splitlines, which also cuts at separators that JSON allows inside strings.
    lines = chain.from_iterable(block.removesuffix("\n").split("\n") for block in blocks)
    started = False
    for number, line in enumerate(lines, 1):
        text = line.strip().lstrip("\ufeff")
        if not text or text.startswith(("```", "//", "#")):
            continue
        is_array = not started and text.startswith("[")
        started = True
        try:
            found = decode("\n".join([text, *lines])) if is_array else [decode(text)]
        except KeyError as error:
            raise InputError(
                f"{label}, line {number:,}: {error.args[0]!r} appears twice with different values. Keep one."
            ) from None
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{label}, line {number + getattr(error, 'lineno', 1) - 1:,}: not valid JSON. "
                'The file may be cut short; it needs one whole record, such as {"age": 30}, on each line.'
            ) from None
        for record in found:
            if not isinstance(record, dict):
                raise InputError(f'{label}, line {number:,}: expected a record, such as {{"age": 30}}.')
            yield record
