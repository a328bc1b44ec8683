"""Read a source or a frame into a typed table, whole or in batches: open, profile, infer formats, convert."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass, field, replace

import pandas as pd
import pyarrow as pa

from fairness.data.given import GivenCells, Part
from fairness.data.reading.conversion import Conversion
from fairness.data.reading.delta import open_delta
from fairness.data.reading.exclusion import without_excluded
from fairness.data.reading.files import open_content
from fairness.data.reading.formats import ColumnFormat
from fairness.data.reading.inference import (
    Cells,
    ColumnProfile,
    SourceHints,
    TextCells,
    conventions_shown,
    infer_format,
    kind_of,
    prepare,
    text_cells,
)
from fairness.data.reading.options import ReadOptions, check_cells, setting
from fairness.data.reading.raw import Column, Notes, RawTable, align, choose_columns, open_frame
from fairness.data.reading.sources import (
    DELTA_LOG,
    NoRowsError,
    copied_files,
    describe_source,
    expand_source,
    is_delta_log,
)
from fairness.data.reading.statistical import open_statistical
from fairness.data.reading.text import RecordReader, open_delimited, open_json
from fairness.data.values import match_column, value_key
from fairness.errors import InputError


@dataclass(frozen=True)
class Batch:
    """Some rows of one raw table, not yet converted, and where they lie in it."""

    columns: dict[str, Cells]
    label: str
    rows_before: int
    has_schema: bool
    given: dict[str, Part]


class Reader:
    """One read of one source, with the arguments of `read_table`. `stack` closes the raw table that is open."""

    def __init__(
        self,
        source: str | RawTable,
        options: ReadOptions,
        needed: Sequence[str],
        only_needed: bool,
        as_text: Sequence[str],
        known: Mapping[str, ColumnFormat],
        stack: ExitStack,
        keeps_given: bool = False,
        records: RecordReader | None = None,
    ) -> None:
        self.options, self.needed, self.only_needed, self._keeps_given = options, needed, only_needed, keeps_given
        self.notes, self._records = Notes(), records
        self.formats: dict[str, ColumnFormat] = {}
        self._stack = stack
        self._open: tuple[str, RawTable] | None = None
        self._delimiters: set[str | None] = set()
        self._elsewhere: set[str] | None = None
        self.files = [""]  # a frame or a query is one raw table, with no file
        if isinstance(source, RawTable):
            self._open = "", without_excluded(source, options.exclude)
        elif not options.query:
            self.files = expand_source(source)
            if options.skips_copied_files:
                self._skip_copied_files()
        first = self._raw_table(self.files[0])
        self.label = self._first_label = first.label
        if isinstance(source, str) and len(self.files) > 1:
            self.label = describe_source(source)
        if not first.names:
            raise self._no_rows()
        self.columns = choose_columns(first, needed, only_needed, self.notes)
        names = [column.name for column in self.columns]
        self.known = {found: known[name] for name, found in _matches(known, names)}
        self.profiles = {name: ColumnProfile(self.known[name].kind if name in self.known else None) for name in names}
        self.profiles |= {found: ColumnProfile("text") for _, found in _matches(as_text, names)}
        self._missing = {
            name: tuple(dict.fromkeys([*options.missing, *getattr(self.known.get(name), "missing", ())]))
            for name in names
        }

    def _skip_copied_files(self) -> None:
        if not (copies := copied_files(self.files)):
            return
        self.files, pair = [file for file in self.files if file not in copies], next(iter(copies.items()))
        copy, original = (os.path.relpath(file, os.path.commonpath(pair)) for file in pair)
        more = f", and {len(copies) - 1:,} more files are copies too" if len(copies) > 1 else ""
        self.notes.add(
            f"The file {copy!r} is a copy of {original!r}{more}. Each is read once, unless repeats is people"
        )

    def _raw_table(self, file: str) -> RawTable:
        """One raw table is open at a time; a single file is thus fetched and unpacked only once."""
        if self._open is None or self._open[0] != file:
            self._stack.close()
            if self.options.query:
                from fairness.data.reading.sql import open_query

                raw = open_query(self.options)
            else:
                raw = self._open_file(file)
            self._open = file, without_excluded(raw, self.options.exclude)
            self._delimiters.add(self._open[1].delimiter)
        return self._open[1]

    def _open_file(self, file: str) -> RawTable:
        # openpyxl and pyarrow.parquet are slow to load, so each waits for a file of its kind.
        if is_delta_log(file):
            return open_delta(file.removesuffix(DELTA_LOG)[:-1])
        label = describe_source(file)
        stream, kind, encoding = open_content(file, self.options.encoding, self._stack)
        if kind == "parquet":
            from fairness.data.reading.parquet import open_parquet

            return open_parquet(stream, label)
        if kind == "xlsx":
            from fairness.data.reading.workbook import open_workbook

            return open_workbook(stream, label, self.options, self.needed)
        if kind not in ("json", "delimited"):
            return open_statistical(stream, label, kind, self.options.encoding)
        if not encoding.lower().startswith(("utf", "ascii")):
            self.notes.add(f"Read the text as {'Windows-1252' if encoding == 'cp1252' else encoding}")
        if kind == "json":
            return open_json(stream, label, encoding, self._records)
        return open_delimited(stream, label, encoding, self.options, self.needed)

    def raw_tables(self) -> Iterator[tuple[RawTable, list[Column]]]:
        """Open each raw table in turn, and yield it with its columns in the order of the first."""
        for file in self.files:
            raw = self._raw_table(file)
            columns = choose_columns(raw, self.needed, self.only_needed, self.notes)
            yield raw, align(columns, self.columns, raw.label, self._first_label)

    def first_pass(self) -> None:
        """Settle the formats without keeping any rows."""
        for raw, columns in self.raw_tables():
            self.profile(raw, {column.position: self.profiles[column.name] for column in columns})
        self.infer_formats()

    def detached(self, files: list[str], notes: Notes, stack: ExitStack) -> "Reader":
        """Return a copy for these files that has none open, so that it can be pickled."""
        other = copy(self)
        other.files, other.notes, other._stack, other._open = files, notes, stack, None
        return other

    def _no_rows(self) -> InputError:
        if self.options.exclude:
            return NoRowsError(f"{self.label} has no rows, beside any that {setting('exclude')} names. Check both.")
        return NoRowsError(f"{self.label} has no rows of data. Check the export or query that made it.")

    def batches(self, *, held: bool, may_be_empty: bool = False) -> Iterator[Batch]:
        """Yield the cells of every raw table. `held` says that the caller keeps them all in memory."""
        total = 0
        for raw, columns in self.raw_tables():
            positions = [place for column in columns for place in (column.position, *column.copies) if place >= 0]
            if held:
                check_cells((total + (raw.rows or 0)) * len(positions), self.label)
            rows = 0
            for arrays in raw.read(positions, self.notes):
                if size := len(arrays[0]):
                    if held:
                        check_cells((total + rows + size) * len(positions), self.label)
                    by_position = {-1: pa.nulls(size)} | dict(zip(positions, arrays, strict=True))
                    cells = {}
                    for column in columns:
                        for twin in column.copies:
                            _check_copy(by_position[column.position], by_position[twin], column, raw, rows)
                        cells[column.name] = prepare(by_position[column.position], self._missing[column.name])
                    given = {
                        column.name: _given(raw, column.position, by_position[column.position], cells[column.name])
                        for column in (columns if self._keeps_given else ())
                    }
                    yield Batch(cells, raw.label, rows, bool(raw.types), given)
                    rows += size
            total += rows
            self.notes.count("Some files have no rows", not rows, "file")
        if not total and not may_be_empty:
            raise self._no_rows()

    def profile(self, raw: RawTable, profiles: Mapping[int, ColumnProfile]) -> None:
        """Profile the columns at these positions, reading no more than it takes to settle them."""
        missing = {id(self.profiles[name]): markers for name, markers in self._missing.items()}
        pending = {}
        for position, profile in profiles.items():
            if position in raw.types and kind_of(raw.types[position]):
                profile.add_type(raw.types[position])
            elif position >= 0 and not profile.settled:
                pending[position] = profile
        for arrays in raw.read(list(pending), Notes()) if pending else ():
            for profile, array in zip(pending.values(), arrays, strict=True):
                if not profile.settled:
                    profile.add(prepare(array, missing.get(id(profile), self.options.missing)))
            if all(profile.settled for profile in pending.values()):
                return

    def _shown_elsewhere(self) -> set[str]:
        """Also from columns that were not asked for, so that `only_needed` never changes a value."""
        if self._elsewhere is None:
            others: dict[str, ColumnProfile] = {}
            for raw, columns in self.raw_tables() if self.only_needed else ():
                rest = set(range(len(raw.names))) - {column.position for column in columns}
                self.profile(raw, {place: others.setdefault(raw.names[place], ColumnProfile()) for place in rest})
            self._elsewhere = conventions_shown([*self.profiles.values(), *others.values()])
        return self._elsewhere

    def infer_formats(self) -> None:
        """Fill in `formats` from the profiles."""
        context = SourceHints(self.label, self.options, self._delimiters, self._shown_elsewhere)
        for column in self.columns:
            name, profile = column.name, self.profiles[column.name]
            if column.unnamed and not profile.filled and not profile.forced and name not in self.needed:
                self.notes.count("Skipped empty columns that have no name", 1, "column")
                continue
            if column.unnamed:
                self.notes.add(f"Gave the name {name!r} to a column that has none")
            if profile.kinds == {"number"} and profile.mixed_units and not profile.forced:
                self.notes.add(f"Column {name!r}: kept as text, since its numbers are in different units")
            self.formats[name] = infer_format(name, profile, self.known.get(name), self._missing[name], context)

    def convert(self, batch: Batch, *, categorical: bool) -> pd.DataFrame:
        """Return a batch as typed columns; text as categoricals if `categorical`."""
        values = {}
        for name, settled in self.formats.items():
            whole = not (self.profiles[name].fractions or self.profiles[name].gaps)
            conversion = Conversion(name, settled, whole, categorical, batch.label, batch.rows_before, self.notes)
            values[name] = conversion(batch.columns[name])
        return pd.DataFrame(values, copy=False)

    def written_names(self) -> dict[str, str]:
        """Return the name in the file of each column that the table names otherwise."""
        kept = (column for column in self.columns if column.name in self.formats)
        return {column.name: column.written for column in kept if column.written != column.name}


def _given(raw: RawTable, position: int, array: pa.Array, cells: Cells) -> Part:
    if raw.originals:
        return Part(raw.originals[position], of_frame=True)
    if raw.is_written and isinstance(cells, TextCells):
        codes = pa.array(cells.codes, mask=cells.codes < 0)
        return Part(pa.DictionaryArray.from_arrays(codes, cells.written, safe=False), written=True)
    # Parquet's plain text is read as a dictionary too, which would make categories of it.
    is_plain = pa.types.is_dictionary(array.type) and not pa.types.is_dictionary(raw.types.get(position, array.type))
    return Part(array.dictionary_decode() if is_plain else array)


def _matches(given: Iterable[str], names: list[str]) -> list[tuple[str, str]]:
    """Pairs of a given name and the column it means; exact ones last, so that they win."""
    pairs = [(name, found) for name in given if (found := match_column(name, names)) is not None]
    return sorted(pairs, key=lambda pair: pair[0] == pair[1])


def _check_copy(original: pa.Array, twin: pa.Array, column: Column, raw: RawTable, rows_before: int) -> None:
    def keys(words: TextCells) -> pd.Series:
        distinct = pd.Series([*(value_key(value) or "" for value in words.written.to_pylist()), ""])
        return distinct.take(words.codes).reset_index(drop=True)

    if original.equals(twin):
        return
    differs = keys(text_cells(original, ())) != keys(text_cells(twin, ()))
    if differs.any():
        raise InputError(
            f"{raw.label} has the column {column.name!r} twice, with different values in data row "
            f"{rows_before + differs.argmax() + 1:,}. Rename or remove one of them."
        )


@dataclass(frozen=True)
class Table:
    """Typed columns, the format that each was read with, and a sentence for each repair."""

    frame: pd.DataFrame
    formats: Mapping[str, ColumnFormat]
    repairs: tuple[str, ...]
    written_names: Mapping[str, str]  # a column's name in the file, where the frame has it tidied
    given: GivenCells = field(default_factory=GivenCells)  # the cells before cleaning, if they were asked for


def read_table(
    source: str,
    options: ReadOptions | None = None,
    *,
    needed: Sequence[str] = (),
    only_needed: bool = False,
    as_text: Sequence[str] = (),
    known: Mapping[str, ColumnFormat] | None = None,
    keep_given: bool = False,
) -> Table:
    """Read a file, folder, glob or URL, or `options.query` if that is set.

    The `needed` columns must exist, and come back under the names given. `as_text` columns stay text.
    `known` holds the formats that training saw: they force each kind and settle what the data leaves open.
    `keep_given` also keeps the cells as they were, for a team's own model.
    """
    with ExitStack() as stack:
        options = options or ReadOptions()
        return _whole(Reader(source, options, needed, only_needed, as_text, known or {}, stack, keep_given))


def column_names(source: str, options: ReadOptions, needed: Sequence[str] = ()) -> list[str]:
    """Return the names of the columns that `read_table` would give, from the header alone."""
    with ExitStack() as stack:
        return [column.name for column in Reader(source, options, needed, False, (), {}, stack).columns]


def table_of(frame: object, options: ReadOptions, *, needed: Sequence[str] = (), as_text: Sequence[str] = ()) -> Table:
    """Read a pandas or Polars frame by the rules for a Parquet file with the same content.

    The frame is left as it is, and the table's rows are numbered from 0. `needed` and `as_text` are as in
    `read_table`. Of the `options`, only `missing`, `decimal`, `date_order` and `exclude` apply.
    """
    with ExitStack() as stack:
        return _whole(Reader(open_frame(frame, needed), options, needed, False, as_text, {}, stack, keeps_given=True))


def _whole(reader: Reader) -> Table:
    batches = list(reader.batches(held=True))
    for batch in batches:
        for name, cells in batch.columns.items():
            reader.profiles[name].add(cells)
    reader.infer_formats()
    frames, given = [], GivenCells({name: [batch.given[name] for batch in batches] for name in batches[0].given})
    while batches:  # each raw batch is freed as soon as it is converted
        frames.append(reader.convert(batches.pop(0), categorical=False))
    frame = pd.concat(frames, ignore_index=True) if len(frames) > 1 else frames[0]
    return Table(frame, reader.formats, reader.notes.sentences(), reader.written_names(), given)


def read_batches(
    source: str,
    options: ReadOptions | None = None,
    *,
    needed: Sequence[str] = (),
    only_needed: bool = False,
    as_text: Sequence[str] = (),
    known: Mapping[str, ColumnFormat] | None = None,
    keep_given: bool = False,
    records: RecordReader | None = None,
) -> Iterator[Table]:
    """Like `read_table`, a batch at a time. The last batch carries the repairs of them all.

    A first pass settles the formats, so every batch has the same. With `only_needed`, Parquet's text columns
    are categoricals. A fault in a late row may be raised after earlier batches were yielded.
    `records` makes the columns of JSON files, and may refuse a record that lacks a key.
    """
    with ExitStack() as stack:
        reader = Reader(
            source, options or ReadOptions(), needed, only_needed, as_text, known or {}, stack, keep_given, records
        )
        reader.first_pass()
        held = None
        for batch in reader.batches(held=False):
            if held is not None:
                yield held
            frame = reader.convert(batch, categorical=only_needed and batch.has_schema)
            given = GivenCells({name: [part] for name, part in batch.given.items()})
            held = Table(frame, reader.formats, (), reader.written_names(), given)
        assert held is not None
        yield replace(held, repairs=reader.notes.sentences())


@dataclass(frozen=True)
class Piece:
    """One file of a source, with the formats of the whole source. It can be sent to another process."""

    reader: Reader
    file: str

    def frames(self, notes: Notes) -> Iterator[pd.DataFrame]:
        """Yield the file's rows in batches, and add its repairs to `notes`."""
        with ExitStack() as stack:
            reader = self.reader.detached([self.file], notes, stack)
            for batch in reader.batches(held=False, may_be_empty=True):
                yield reader.convert(batch, categorical=batch.has_schema)


def split_source(source: str, options: ReadOptions, needed: Sequence[str]) -> tuple[list[Piece], Notes]:
    """The first pass of `read_batches`, and its repairs. The pieces then give the batches that it would give."""
    with ExitStack() as stack:
        reader = Reader(source, options, needed, True, (), {}, stack)
        reader.first_pass()
    settled = reader.detached([], Notes(), ExitStack())
    return [Piece(settled, file) for file in reader.files], reader.notes
