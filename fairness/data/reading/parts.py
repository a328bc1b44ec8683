"""What every file format hands over: names, and batches of Arrow columns that are not yet interpreted."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any

import pyarrow as pa

from fairness.data.reading.spellings import read_number


class Notes:
    """The repairs made, with their counts added up over batches and files."""

    def __init__(self) -> None:
        self._counts: dict[tuple[str, str], int] = {}

    def add(self, sentence: str) -> None:
        """Note a repair that has no count; once, however often it is added."""
        self._counts[sentence, ""] = 0

    def count(self, sentence: str, count: int, noun: str = "cell") -> None:
        """Add `count` cells, or whatever `noun` names, to a repair."""
        if count:
            self._counts[sentence, noun] = self._counts.get((sentence, noun), 0) + int(count)

    def merge(self, other: "Notes") -> None:
        """Add the repairs and counts of `other`."""
        for key, count in other._counts.items():
            self._counts[key] = self._counts.get(key, 0) + count

    def sentences(self) -> tuple[str, ...]:
        """Return each repair as a sentence, in the order in which they were first made."""
        sentences = []
        for (sentence, noun), count in self._counts.items():
            if not noun:
                sentences.append(f"{sentence}.")
            elif count == 1:
                sentences.append(f"{sentence} (1 {noun}).")
            else:
                sentences.append(f"{sentence} ({count:,} {noun}s).")
        return tuple(sentences)


@dataclass(frozen=True)
class Part:
    """One file, sheet or query result."""

    label: str  # for messages; holds no credential
    names: Sequence[str]  # as written; empty where a column has none
    read: Callable[[Sequence[int], Notes], Iterator[list[pa.Array]]]  # the columns at these positions
    delimiter: str | None = None
    types: Mapping[int, pa.DataType] = field(default_factory=dict)  # where a schema settles them
    rows: int | None = None  # where known without reading


def part_in_memory(
    label: str, names: Sequence[str], batches: Sequence[Sequence[pa.Array]], repairs: Notes | None = None
) -> Part:
    """Return a part over batches that are already read, each with an array per name."""

    def read(positions: Sequence[int], notes: Notes) -> Iterator[list[pa.Array]]:
        if repairs:
            notes.merge(repairs)
        for batch in batches:
            yield [batch[position] for position in positions]

    return Part(label, names, read)


def array_of(cells: Sequence[Any]) -> pa.Array:
    """Python values as a typed array if they are all of one type, else as text."""
    types = set(map(type, cells)) - {type(None)}
    if types in ({int}, {float}, {int, float}, {bool}, {str}, set()):
        try:
            return pa.array(cells)
        except (pa.ArrowException, OverflowError, UnicodeError):
            pass
    return pa.array([None if cell is None else text_of(cell) for cell in cells], pa.string())


def text_of(cell: Any) -> str:
    """Text that reads back as the same value, whatever the decimal mark of the cells around it."""
    if isinstance(cell, float | Decimal):
        text = str(cell)
        reading = read_number(text) if text[-4:-3] == "." else None
        return text + "0" if reading and reading.ambiguous else text
    if isinstance(cell, date):
        return cell.isoformat().removesuffix("T00:00:00")
    if isinstance(cell, list | dict):
        return json.dumps(cell, sort_keys=True, default=str)
    if isinstance(cell, bytes | memoryview):
        return bytes(cell).decode(errors="backslashreplace")
    text = str(cell)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
