"""JSON Lines, or one JSON array of records. Arrow's reader refuses a column of mixed types, so not that."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any

import pyarrow as pa

from fairness.data.reading.encoding import text_blocks
from fairness.data.reading.limits import check_cells, check_columns
from fairness.data.reading.parts import Part, array_of, part_in_memory, text_of
from fairness.errors import InputError

BATCH_ROWS = 20_000


def open_json(stream: IO[bytes], label: str, encoding: str) -> Part:
    """Read all records into a part, with a column for every key that occurs."""
    records = _records(text_blocks(stream, label, encoding), label)
    names: dict[str, None] = {}
    batches: list[tuple[int, dict[str, pa.Array]]] = []
    rows = 0
    while chunk := list(islice(records, BATCH_ROWS)):
        present = dict.fromkeys(chain.from_iterable(chunk))
        names |= present
        rows += len(chunk)
        check_columns(len(names), label)
        check_cells(len(names) * rows, label)
        columns = {name: array_of([record.get(name) for record in chunk]) for name in present}
        batches.append((len(chunk), columns))
    filled = [[columns.get(name, pa.nulls(size)) for name in names] for size, columns in batches]
    return part_in_memory(label, list(map(text_of, names)), filled)


def _record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        for name, value in pairs:
            if record[name] is not value and record[name] != value:
                raise KeyError(name)
    return record


def _records(blocks: Iterator[str], label: str) -> Iterator[dict[str, Any]]:
    decode = json.JSONDecoder(object_pairs_hook=_record, strict=False).decode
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
