"""The raw table that every format is read into: column names, and batches of Arrow arrays not yet parsed."""

import json
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from typing import Any

import pandas as pd
import pyarrow as pa

from fairness.data.reading.formats import PADDING, read_date, read_number
from fairness.data.reading.options import check_columns, setting
from fairness.data.values import match_column, spelling, value_key
from fairness.errors import InputError, did_you_mean, listing

_FRAME = "The data frame"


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
class RawTable:
    """One file, sheet or query result."""

    label: str  # for messages; holds no credential
    names: Sequence[str]  # as written; empty where a column has none
    read: Callable[[Sequence[int], Notes], Iterator[list[pa.Array]]]  # the columns at these positions
    delimiter: str | None = None
    types: Mapping[int, pa.DataType] = field(default_factory=dict)  # where a schema settles them
    rows: int | None = None  # where known without reading
    is_written: bool = False  # its text is a text file's or a sheet's, which pandas would read types from
    originals: Sequence[pd.Series] = ()  # a caller's own columns, by position


def table_in_memory(
    label: str, names: Sequence[str], batches: Sequence[Sequence[pa.Array]], repairs: Notes | None = None
) -> RawTable:
    """Return a raw table over batches that are already read, each with an array per name."""

    def read(positions: Sequence[int], notes: Notes) -> Iterator[list[pa.Array]]:
        if repairs:
            notes.merge(repairs)
        for batch in batches:
            yield [batch[position] for position in positions]

    return RawTable(label, names, read)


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


def open_frame(frame: Any, needed: Sequence[str], label: str = _FRAME, repairs: Notes | None = None) -> RawTable:
    """The frame's columns as Arrow arrays. A level of a pandas index is a column only if it is `needed`."""
    originals: list[pd.Series] = []
    if isinstance(frame, pd.DataFrame):
        named = _pandas_columns(frame, needed)
        columns, originals = [(name, _from_pandas(column)) for name, column in named], [column for _, column in named]
    elif hasattr(frame, "get_columns"):  # Polars, which need not be installed
        columns = [(column.name, _from_polars(column)) for column in frame.get_columns()]
    else:
        raise InputError(
            f"The data must be a pandas or Polars DataFrame, not a {type(frame).__name__}. Load or collect it first."
        )
    check_columns(len(columns), label)
    for name, array in columns:
        if pa.types.is_nested(array.type) and match_column(name, needed) is not None:
            raise InputError(f"Column {name!r} holds lists or records; give one value a cell.")
    table = table_in_memory(label, [name for name, _ in columns], [[array for _, array in columns]], repairs)
    return replace(table, originals=originals)


def _pandas_columns(frame: pd.DataFrame, needed: Sequence[str]) -> list[tuple[str, pd.Series]]:
    columns = [(_name(name), column) for name, column in frame.items()]
    absent = [name for name in needed if match_column(name, dict(columns)) is None]
    for level, name in enumerate(frame.index.names):
        if name is not None and match_column(_name(name), absent) is not None:
            columns.append((_name(name), pd.Series(frame.index.get_level_values(level))))
    return columns


def _name(name: object) -> str:
    if isinstance(name, str):
        return name
    if isinstance(name, tuple):
        return " ".join(map(_name, name)).strip()
    return spelling(name)


def _from_pandas(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    stored = column.cat.categories.dtype if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype
    # Arrow would store the bins of `pd.cut` as records, and months as their ordinal numbers.
    if not isinstance(stored, pd.IntervalDtype | pd.PeriodDtype):
        try:
            array = pa.array(column, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
            pass  # cells of several types
        else:
            return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return array_of(column.astype(object).where(column.notna(), None).tolist())


def _from_polars(column: Any) -> pa.Array:
    if column.dtype.is_object():
        return array_of(column.to_list())
    try:
        return column.rechunk().to_arrow()
    except pa.ArrowInvalid:  # a type that Arrow lacks, such as Int128
        array = array_of(column.to_list())
        return pa.FixedSizeListArray.from_arrays(array, 1) if column.dtype.is_nested() else array


@dataclass
class Column:
    """A column to read: its name in the table, its position in the raw table, and its name as written there."""

    name: str
    position: int
    written: str
    copies: list[int] = field(default_factory=list)  # other columns of this name, which must agree

    @property
    def unnamed(self) -> bool:
        """Whether the file gives it no name."""
        return not tidy(self.written)


def tidy(name: str) -> str:
    """Return a name with single spaces, none around it, and its accents composed."""
    return " ".join(unicodedata.normalize("NFC", name).strip(PADDING).split())


def choose_columns(raw: RawTable, needed: Sequence[str], only_needed: bool, notes: Notes) -> list[Column]:
    """Return the columns to read, in the file's order, with the needed ones under the names that the caller gave."""
    names = [tidy(name) or f"column {place + 1}" for place, name in enumerate(raw.names)]
    owners: dict[int, Column] = {}
    for wanted in dict.fromkeys(needed):
        places = _places(wanted, names, raw.label)
        if not only_needed:  # or `Sex` would be a feature beside the sensitive `sex`
            key = value_key(wanted)
            twins = [at for at, name in enumerate(names) if key and value_key(name) == key and name not in needed]
            places = list(dict.fromkeys([*places, *twins]))
        if places[0] in owners:
            raise InputError(
                f"{owners[places[0]].name!r} and {wanted!r} both mean the column {names[places[0]]!r} of "
                f"{raw.label}. Spell it one way, or name another column."
            )
        column = Column(wanted, places[0], raw.names[places[0]], places[1:])
        owners |= dict.fromkeys(places, column)
        if column.copies:
            notes.add(f"Column {wanted!r} appears {len(places)} times with the same values; kept one")
        if names[places[0]] != wanted:
            notes.add(f"Took the column {names[places[0]]!r} for {wanted!r}")
    columns: list[Column] = []
    taken, reserved = set(needed), set(names)
    for place, name in enumerate(names):
        if place in owners:
            columns += [owners[place]] if owners[place].position == place else []
        elif not (only_needed and needed):
            unique, count = name, 1
            while unique in taken or (count > 1 and unique in reserved):
                count += 1
                unique = f"{name} ({count})"
            if count > 1:
                notes.add(f"Column {name!r} appears more than once; named a repeat {unique!r}")
            taken.add(unique)
            columns.append(Column(unique, place, raw.names[place]))
    for column in columns:
        if not column.unnamed and column.written not in (tidy(column.written), column.name):
            notes.add("Tidied the spaces or accents in column names")
    return columns


def _places(wanted: str, names: Sequence[str], label: str) -> list[int]:
    found = match_column(tidy(wanted), dict.fromkeys(names))
    if found is not None:
        return [place for place, name in enumerate(names) if name == found]
    key = value_key(wanted)
    if places := [place for place, name in enumerate(names) if key and value_key(name) == key]:
        return places
    hint = did_you_mean(wanted, names) or f" Its columns are {listing(names, 20)}."
    if any(read_number(name) or read_date(name) for name in names):  # then they may be a person's row
        hint = did_you_mean(wanted, names) or f" Check the name; if the file has no header, set {setting('columns')}."
    # In a file with no header the names are cells.
    raise InputError(f"{label} has no column {wanted!r}.{hint}", listing(names, 20))


def align(columns: list[Column], first: list[Column], label: str, first_label: str) -> list[Column]:
    """The columns of a later file, in the order and under the names of the first file's."""
    left = {column.name: column for column in columns}
    exact = {model.name: left.pop(model.name) for model in first if model.name in left}
    aligned, absent = [], []
    for model in first:
        column = exact.get(model.name) or left.pop(match_column(model.name, left) or "", None)
        if column is not None:
            aligned.append(Column(model.name, column.position, column.written, column.copies))
        elif model.unnamed:
            aligned.append(Column(model.name, -1, ""))
        else:
            absent.append(model.name)
    extra = [name for name, column in left.items() if not column.unnamed]
    if absent or extra:
        differences = [f"{verb} {listing(names)}" for verb, names in (("lacks", absent), ("adds", extra)) if names]
        raise InputError(
            f"{label} has other columns than {first_label}: it {' and '.join(differences)}. "
            "Give files with the same columns."
        )
    return aligned
