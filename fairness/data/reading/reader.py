"""The steps of a read: open the parts, survey every column, settle its format, convert."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from fairness.data.reading.cells import Cells, Words, kind_of, prepare, words_of
from fairness.data.reading.convert import Conversion
from fairness.data.reading.files import open_part
from fairness.data.reading.formats import ColumnFormat
from fairness.data.reading.limits import check_cells
from fairness.data.reading.names import Column, align, choose_columns
from fairness.data.reading.options import ReadOptions
from fairness.data.reading.parts import Notes, Part
from fairness.data.reading.sources import describe_source, expand_source
from fairness.data.reading.survey import Context, Survey, conventions_shown, settle
from fairness.data.values import match_column, value_key
from fairness.errors import InputError


@dataclass(frozen=True)
class Batch:
    """Some rows of one part, not yet converted, and where they lie in it."""

    columns: dict[str, Cells]
    label: str
    rows_before: int
    has_schema: bool


class Reader:
    """One read of one source, with the arguments of `read_table`. `stack` closes the part that is open."""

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
        """Open each part in turn, and yield it with its columns in the order of the first."""
        for file in self.files:
            part = self._part(file)
            columns = choose_columns(part, self.needed, self.only_needed, self.notes)
            yield part, align(columns, self.columns, part.label, self._first_label)

    def first_pass(self) -> None:
        """Settle the formats without keeping any rows."""
        for part, columns in self.parts():
            self.survey(part, {column.position: self.surveys[column.name] for column in columns})
        self.settle()

    def detached(self, files: list[str], notes: Notes, stack: ExitStack) -> "Reader":
        """Return a copy for these files that has none open, so that it can be pickled."""
        other = copy(self)
        other.files, other.notes, other._stack, other._open = files, notes, stack, None
        return other

    def _no_rows(self) -> InputError:
        return InputError(f"{self.label} has no rows of data. Check the export or query that made it.")

    def batches(self, *, held: bool, may_be_empty: bool = False) -> Iterator[Batch]:
        """Yield the cells of every part. `held` says that the caller keeps them all in memory."""
        total = 0
        for part, columns in self.parts():
            positions = [place for column in columns for place in (column.position, *column.copies) if place >= 0]
            if held:
                check_cells((total + (part.rows or 0)) * len(positions), self.label)
            rows = 0
            for arrays in part.read(positions, self.notes):
                if size := len(arrays[0]):
                    if held:
                        check_cells((total + rows + size) * len(positions), self.label)
                    by_position = {-1: pa.nulls(size)} | dict(zip(positions, arrays, strict=True))
                    cells = {}
                    for column in columns:
                        for twin in column.copies:
                            _check_copy(by_position[column.position], by_position[twin], column, part, rows)
                        cells[column.name] = prepare(by_position[column.position], self._missing[column.name])
                    yield Batch(cells, part.label, rows, bool(part.types))
                    rows += size
            total += rows
            self.notes.count("Some files have no rows", not rows, "file")
        if not total and not may_be_empty:
            raise self._no_rows()

    def survey(self, part: Part, surveys: Mapping[int, Survey]) -> None:
        """Survey the columns at these positions, reading no more than it takes to settle them."""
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
        """Fill in `formats` from the surveys."""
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

    def convert(self, batch: Batch, *, categorical: bool) -> pd.DataFrame:
        """Return a batch as typed columns; text as categoricals if `categorical`."""
        values = {}
        for name, settled in self.formats.items():
            whole = not (self.surveys[name].fractions or self.surveys[name].gaps)
            conversion = Conversion(name, settled, whole, categorical, batch.label, batch.rows_before, self.notes)
            values[name] = conversion(batch.columns[name])
        return pd.DataFrame(values, copy=False)

    def written_names(self) -> dict[str, str]:
        """Return the name in the file of each column that the table names otherwise."""
        kept = (column for column in self.columns if column.name in self.formats)
        return {column.name: column.written for column in kept if column.written != column.name}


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
