"""How a column's cells were turned into values, so that a served model can do the same."""

from typing import Literal

import pandas as pd

from fairness.constraints import Section


class ColumnFormat(Section):
    """Stored inside logged models: new fields need defaults."""

    kind: Literal["number", "boolean", "date", "text"]


def format_of(column: pd.Series) -> ColumnFormat:
    """The format of a column that is already typed."""
    if pd.api.types.is_bool_dtype(column):
        return ColumnFormat(kind="boolean")
    if pd.api.types.is_numeric_dtype(column):
        return ColumnFormat(kind="number")
    return ColumnFormat(kind="date" if pd.api.types.is_datetime64_any_dtype(column) else "text")


def conform(column: pd.Series, known: ColumnFormat) -> pd.Series:
    """Give a column of any dtype the type that it had in training, cell by cell."""
    if known.kind == "number":
        return pd.to_numeric(column.astype(object).where(column.notna() & (column != "?"))).astype(float)
    return pd.to_datetime(column) if known.kind == "date" else column
