"""The steps of a read: open the parts, survey every column, settle its format, convert."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass, replace

import pandas as pd
import pyarrow as pa

from fairness.data.reading.cells import Cells, Words, kind_of, prepare, words_of
from fairness.data.reading.convert import Conversion
from fairness.data.reading.files import open_part
from fairness.data.reading.formats import ColumnFormat
from fairness.data.reading.frames import open_frame
from fairness.data.reading.limits import check_cells
from fairness.data.reading.names import Column, align, choose_columns
from fairness.data.reading.options import ReadOptions
from fairness.data.reading.parts import Notes, Part
from fairness.data.reading.sources import describe_source, expand_source
from fairness.data.reading.survey import Context, Survey, conventions_shown, settle
from fairness.data.values import match_column, value_key
from fairness.errors import InputError


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    formats: Mapping[str, ColumnFormat]
    repairs: tuple[str, ...]
    written_names: Mapping[str, str]  # a column's name in the file, where the frame has it tidied


def read_table(
    source: str,
    options: ReadOptions | None = None,
    *,
    needed: Sequence[str] = (),
    only_needed: bool = False,
    as_text: Sequence[str] = (),
    known: Mapping[str, ColumnFormat] | None = None,
) -> Table:
    """Read a file, folder, glob or URL, or `options.query` if that is set.

    The `needed` columns must exist, and come back under the names given. `as_text` columns stay text.
    `known` holds the formats that training saw: they force each kind and settle what the data leaves open.
    """
    with ExitStack() as stack:
        return _whole(_Reader(source, options or ReadOptions(), needed, only_needed, as_text, known or {}, stack))


def table_of(frame: object, options: ReadOptions, *, needed: Sequence[str] = (), as_text: Sequence[str] = ()) -> Table:
    """Read a pandas or Polars frame by the rules for a Parquet file with the same content.

    The frame is left as it is, and the table's rows are numbered from 0. `needed` and `as_text` are as in
    `read_table`. Of the `options`, only those about cells apply: `missing`, `decimal` and `date_order`.
    """
    with ExitStack() as stack:
        return _whole(_Reader(open_frame(frame, needed), options, needed, False, as_text, {}, stack))


def _whole(reader: "_Reader") -> Table:
    batches = list(reader.batches(held=True))
    for batch in batches:
        for name, cells in batch.columns.items():
            reader.surveys[name].add(cells)
    reader.settle()
    frames = []
    while batches:  # each raw batch is freed as soon as it is converted
        frames.append(reader.convert(batches.pop(0), categorical=False))
    frame = pd.concat(frames, ignore_index=True) if len(frames) > 1 else frames[0]
    return replace(reader.table(frame), repairs=reader.notes.sentences())


def read_batches(
    source: str,
    options: ReadOptions | None = None,
    *,
    needed: Sequence[str] = (),
    only_needed: bool = False,
    as_text: Sequence[str] = (),
    known: Mapping[str, ColumnFormat] | None = None,
) -> Iterator[Table]:
    """Like `read_table`, a batch at a time. The last batch carries the repairs of them all.

    A first pass settles the formats, so every batch has the same. With `only_needed`, Parquet's text columns
    are categoricals. A fault in a late row may be raised after earlier batches were yielded.
    """
    with ExitStack() as stack:
        reader = _Reader(source, options or ReadOptions(), needed, only_needed, as_text, known or {}, stack)
        reader.first_pass()
        held = None
        for batch in reader.batches(held=False):
            if held is not None:
                yield held
            held = reader.table(reader.convert(batch, categorical=only_needed and batch.has_schema))
        assert held is not None
        yield replace(held, repairs=reader.notes.sentences())


@dataclass(frozen=True)
class Piece:
    """One file of a source, with the formats of the whole source. It can be sent to another process."""

    reader: "_Reader"
    file: str

    def frames(self, notes: Notes) -> Iterator[pd.DataFrame]:
        with ExitStack() as stack:
            reader = self.reader.detached([self.file], notes, stack)
            for batch in reader.batches(held=False, may_be_empty=True):
                yield reader.convert(batch, categorical=batch.has_schema)


def split_source(source: str, options: ReadOptions, needed: Sequence[str]) -> tuple[list[Piece], Notes]:
    """The first pass of `read_batches`, and its repairs. The pieces then give the batches that it would give."""
    with ExitStack() as stack:
        reader = _Reader(source, options, needed, True, (), {}, stack)
        reader.first_pass()
    settled = reader.detached([], Notes(), ExitStack())
    return [Piece(settled, file) for file in reader.files], reader.notes


@dataclass(frozen=True)
class _Batch:
    columns: dict[str, Cells]
    label: str
    rows_before: int
    has_schema: bool


class _Reader:
    def __init__(
        self,
        source: str | Part,
        options: ReadOptions,
        needed: Sequence[str],
        only_needed: bool,
        as_text: Sequence[str],
        known: Mapping[str, ColumnFormat],
        stack: ExitStack,
    ) -> None:
        self.options, self.needed, self.only_needed = options, needed, only_needed
        self.notes = Notes()
        self.formats: dict[str, ColumnFormat] = {}
        self._stack = stack
        self._open: tuple[str, Part] | None = None
        self._delimiters: set[str | None] = set()
        self._elsewhere: set[str] | None = None
        self.files = [""]  # a frame or a query is one part, with no file
        if isinstance(source, Part):
            self._open = "", source
        elif not options.query:
            self.files = expand_source(source)
        first = self._part(self.files[0])
        self.label = self._first_label = first.label
        if isinstance(source, str) and len(self.files) > 1:
            self.label = describe_source(source)
        if not first.names:
            raise self._no_rows()
        self.columns = choose_columns(first, needed, only_needed, self.notes)
        names = [column.name for column in self.columns]
        self.known = {found: known[name] for name, found in _matches(known, names)}
        self.surveys = {name: Survey(self.known[name].kind if name in self.known else None) for name in names}
        self.surveys |= {found: Survey("text") for _, found in _matches(as_text, names)}
        self._missing = {
            name: tuple(dict.fromkeys([*options.missing, *getattr(self.known.get(name), "missing", ())]))
            for name in names
        }

    def _part(self, file: str) -> Part:
        """One part is open at a time; a single file is thus fetched and unpacked only once."""
        if self._open is None or self._open[0] != file:
            self._stack.close()
            if self.options.query:
                from fairness.data.reading.sql import open_query

                self._open = file, open_query(self.options)
            else:
                self._open = file, open_part(file, self.options, self.needed, self._stack)
            self._delimiters.add(self._open[1].delimiter)
        return self._open[1]

    def parts(self) -> Iterator[tuple[Part, list[Column]]]:
        for file in self.files:
            part = self._part(file)
            columns = choose_columns(part, self.needed, self.only_needed, self.notes)
            yield part, align(columns, self.columns, part.label, self._first_label)

    def first_pass(self) -> None:
        for part, columns in self.parts():
            self.survey(part, {column.position: self.surveys[column.name] for column in columns})
        self.settle()

    def detached(self, files: list[str], notes: Notes, stack: ExitStack) -> "_Reader":
        other = copy(self)
        other.files, other.notes, other._stack, other._open = files, notes, stack, None
        return other

    def _no_rows(self) -> InputError:
        return InputError(f"{self.label} has no rows of data. Check the export or query that made it.")

    def batches(self, *, held: bool, may_be_empty: bool = False) -> Iterator[_Batch]:
        """`held` says that the caller keeps them all in memory."""
        total = 0
        for part, columns in self.parts():
            positions = [place for column in columns for place in (column.position, *column.copies) if place >= 0]
            check_cells(held * (total + (part.rows or 0)) * len(positions), self.label)
            rows = 0
            for arrays in part.read(positions, self.notes):
                if size := len(arrays[0]):
                    check_cells(held * (total + rows + size) * len(positions), self.label)
                    by_position = {-1: pa.nulls(size)} | dict(zip(positions, arrays, strict=True))
                    cells = {}
                    for column in columns:
                        for twin in column.copies:
                            _check_copy(by_position[column.position], by_position[twin], column, part, rows)
                        cells[column.name] = prepare(by_position[column.position], self._missing[column.name])
                    yield _Batch(cells, part.label, rows, bool(part.types))
                    rows += size
            total += rows
            self.notes.count("Some files have no rows", not rows, "file")
        if not total and not may_be_empty:
            raise self._no_rows()

    def survey(self, part: Part, surveys: Mapping[int, Survey]) -> None:
        """Reads no more than it must: a schema settles a column, and so does one cell of plain text."""
        missing = {id(self.surveys[name]): markers for name, markers in self._missing.items()}
        pending = {}
        for position, survey in surveys.items():
            if position in part.types and kind_of(part.types[position]):
                survey.add_type(part.types[position])
            elif position >= 0 and not survey.settled:
                pending[position] = survey
        for arrays in part.read(list(pending), Notes()) if pending else ():
            for survey, array in zip(pending.values(), arrays, strict=True):
                if not survey.settled:
                    survey.add(prepare(array, missing.get(id(survey), self.options.missing)))
            if all(survey.settled for survey in pending.values()):
                return

    def _shown_elsewhere(self) -> set[str]:
        """Also from columns that were not asked for, so that `only_needed` never changes a value."""
        if self._elsewhere is None:
            others: dict[str, Survey] = {}
            for part, columns in self.parts() if self.only_needed else ():
                rest = set(range(len(part.names))) - {column.position for column in columns}
                self.survey(part, {place: others.setdefault(part.names[place], Survey()) for place in rest})
            self._elsewhere = conventions_shown([*self.surveys.values(), *others.values()])
        return self._elsewhere

    def settle(self) -> None:
        context = Context(self.label, self.options, self._delimiters, self._shown_elsewhere)
        for column in self.columns:
            name, survey = column.name, self.surveys[column.name]
            if column.unnamed and not survey.filled and not survey.forced and name not in self.needed:
                self.notes.count("Skipped empty columns that have no name", 1, "column")
                continue
            if column.unnamed:
                self.notes.add(f"Gave the name {name!r} to a column that has none")
            if survey.kinds == {"number"} and survey.mixed_units and not survey.forced:
                self.notes.add(f"Column {name!r}: kept as text, since its numbers are in different units")
            self.formats[name] = settle(name, survey, self.known.get(name), self._missing[name], context)

    def convert(self, batch: _Batch, *, categorical: bool) -> pd.DataFrame:
        values = {}
        for name, settled in self.formats.items():
            whole = not (self.surveys[name].fractions or self.surveys[name].gaps)
            conversion = Conversion(name, settled, whole, categorical, batch.label, batch.rows_before, self.notes)
            values[name] = conversion(batch.columns[name])
        return pd.DataFrame(values, copy=False)

    def table(self, frame: pd.DataFrame) -> Table:
        kept = (column for column in self.columns if column.name in self.formats)
        written = {column.name: column.written for column in kept if column.written != column.name}
        return Table(frame, self.formats, (), written)


def _matches(given: Iterable[str], names: list[str]) -> list[tuple[str, str]]:
    """Pairs of a given name and the column it means; exact ones last, so that they win."""
    pairs = [(name, found) for name in given if (found := match_column(name, names)) is not None]
    return sorted(pairs, key=lambda pair: pair[0] == pair[1])


def _check_copy(original: pa.Array, twin: pa.Array, column: Column, part: Part, rows_before: int) -> None:
    def keys(words: Words) -> pd.Series:
        distinct = pd.Series([*(value_key(value) or "" for value in words.written.to_pylist()), ""])
        return distinct.take(words.codes).reset_index(drop=True)

    if original.equals(twin):
        return
    differs = keys(words_of(original, ())) != keys(words_of(twin, ()))
    if differs.any():
        raise InputError(
            f"{part.label} has the column {column.name!r} twice, with different values in data row "
            f"{rows_before + differs.argmax() + 1:,}. Rename or remove one of them."
        )
