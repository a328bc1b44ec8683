"""Read a source or a frame into a typed table, whole or in batches."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import pandas as pd

from fairness.data.reading.formats import ColumnFormat
from fairness.data.reading.frames import open_frame
from fairness.data.reading.options import ReadOptions
from fairness.data.reading.parts import Notes
from fairness.data.reading.reader import Reader


@dataclass(frozen=True)
class Table:
    """Typed columns, the format that each was read with, and a sentence for each repair."""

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
        return _whole(Reader(source, options or ReadOptions(), needed, only_needed, as_text, known or {}, stack))


def table_of(frame: object, options: ReadOptions, *, needed: Sequence[str] = (), as_text: Sequence[str] = ()) -> Table:
    """Read a pandas or Polars frame by the rules for a Parquet file with the same content.

    The frame is left as it is, and the table's rows are numbered from 0. `needed` and `as_text` are as in
    `read_table`. Of the `options`, only those about cells apply: `missing`, `decimal` and `date_order`.
    """
    with ExitStack() as stack:
        return _whole(Reader(open_frame(frame, needed), options, needed, False, as_text, {}, stack))


def _whole(reader: Reader) -> Table:
    batches = list(reader.batches(held=True))
    for batch in batches:
        for name, cells in batch.columns.items():
            reader.surveys[name].add(cells)
    reader.settle()
    frames = []
    while batches:  # each raw batch is freed as soon as it is converted
        frames.append(reader.convert(batches.pop(0), categorical=False))
    frame = pd.concat(frames, ignore_index=True) if len(frames) > 1 else frames[0]
    return Table(frame, reader.formats, reader.notes.sentences(), reader.written_names())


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
        reader = Reader(source, options or ReadOptions(), needed, only_needed, as_text, known or {}, stack)
        reader.first_pass()
        held = None
        for batch in reader.batches(held=False):
            if held is not None:
                yield held
            frame = reader.convert(batch, categorical=only_needed and batch.has_schema)
            held = Table(frame, reader.formats, (), reader.written_names())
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
