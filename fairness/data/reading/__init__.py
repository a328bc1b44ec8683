"""The one reader, for every command."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from fairness.data.reading.formats import ColumnFormat, format_of
from fairness.data.reading.options import ReadOptions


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
    if source.endswith(".parquet"):
        frame = pd.read_parquet(source)
    else:
        names = options.columns if options else None
        frame = pd.read_csv(source, names=names, na_values=["?"], dtype=dict.fromkeys(as_text, str))
    return Table(frame, {name: format_of(frame[name]) for name in frame}, (), {})


def read_batches(
    source: str,
    options: ReadOptions | None = None,
    *,
    needed: Sequence[str] = (),
    only_needed: bool = False,
    as_text: Sequence[str] = (),
    known: Mapping[str, ColumnFormat] | None = None,
) -> Iterator[Table]:
    yield read_table(source, options, needed=needed, only_needed=only_needed, as_text=as_text, known=known)
