"""A pandas or Polars frame in memory, handed to the reader as a Parquet file would be."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from fairness.data.reading.limits import check_columns
from fairness.data.reading.parts import Part, array_of, part_in_memory
from fairness.data.values import match_column, spelling
from fairness.errors import InputError

LABEL = "The data frame"


def open_frame(frame: Any, needed: Sequence[str]) -> Part:
    """The frame's columns as Arrow arrays. A level of a pandas index is a column only if it is `needed`."""
    if isinstance(frame, pd.DataFrame):
        columns = _pandas_columns(frame, needed)
    elif hasattr(frame, "get_columns"):  # Polars, which need not be installed
        columns = [(column.name, _from_polars(column)) for column in frame.get_columns()]
    else:
        raise InputError(
            f"The data must be a pandas or Polars DataFrame, not a {type(frame).__name__}. Load or collect it first."
        )
    check_columns(len(columns), LABEL)
    for name, array in columns:
        if pa.types.is_nested(array.type) and match_column(name, needed) is not None:
            raise InputError(f"Column {name!r} holds lists or records; give one value a cell.")
    return part_in_memory(LABEL, [name for name, _ in columns], [[array for _, array in columns]])


def _pandas_columns(frame: pd.DataFrame, needed: Sequence[str]) -> list[tuple[str, pa.Array]]:
    columns = [(_name(name), _from_pandas(column)) for name, column in frame.items()]
    absent = [name for name in needed if match_column(name, dict(columns)) is None]
    for level, name in enumerate(frame.index.names):
        if name is not None and match_column(_name(name), absent) is not None:
            columns.append((_name(name), _from_pandas(pd.Series(frame.index.get_level_values(level)))))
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
    return column.rechunk().to_arrow()
