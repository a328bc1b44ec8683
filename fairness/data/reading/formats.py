"""How a column's cells were turned into values, so that a served model can do the same."""

import decimal
import numbers
from datetime import date
from typing import Any, Literal

import numpy as np
import pandas as pd

from fairness.constraints import Section
from fairness.data.reading import spellings
from fairness.data.reading.options import DateOrder, Decimal
from fairness.data.values import spelling
from fairness.errors import InputError, listing

Kind = Literal["number", "boolean", "date", "text"]
DATES = "datetime64[us]"


class ColumnFormat(Section):
    """Stored inside logged models: new fields need defaults."""

    kind: Kind
    decimal: Decimal | None = None
    date_order: DateOrder | None = None
    missing: tuple[str, ...] = ()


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
        return _numbers(column, known)
    if known.kind == "date":
        return _dates(column, known)
    if known.kind == "boolean":
        return _booleans(column, known)
    if not known.missing:
        return column
    codes, cells = _distinct(column)
    markers = {marker.lower() for marker in known.missing}
    marked = [spelling(cell).strip(spellings.PADDING).lower() in markers for cell in cells]
    gone = np.array([*marked, False])[codes]
    # Through object, since whole numbers would turn into floats and long codes lose digits.
    return column.astype(object).mask(gone) if gone.any() else column


def conform_codes(column: pd.Series, known: ColumnFormat) -> pd.Series:
    """Like `conform`, for categories: a word among codes that were numbers is just a new category."""
    if known.kind != "number" or column.dtype.kind in "iufb":
        return conform(column, known)

    def value(cell: Any) -> Any:
        try:
            return _number(cell, column, known)
        except InputError:
            return cell

    codes, cells = _distinct(column)
    values = pd.Series(np.array([*map(value, cells), None], dtype=object)[codes], column.index, name=column.name)
    return values.mask(values.isin(spellings.numeric_markers(known.missing)))


def _distinct(column: pd.Series) -> tuple[Any, list[Any]]:
    try:
        codes, cells = pd.factorize(column)
    except TypeError:
        raise InputError(f"Column {column.name!r} holds lists or records; give one value a cell.") from None
    return codes, list(cells)


def _is_missing(text: str, known: ColumnFormat) -> bool:
    folded = text.lower()
    if folded in spellings.BLANKS or folded in spellings.NO_VALUE:
        return True
    return any(folded == marker.lower() for marker in known.missing)


def _refusal(column: pd.Series, cell: Any, problem: str) -> InputError:
    return InputError(f"Column {column.name!r} holds {listing([cell])}, which {problem}.")


def _numbers(column: pd.Series, known: ColumnFormat) -> pd.Series:
    if column.dtype.kind in "iufb":
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        codes, cells = _distinct(column)
        values = np.array([*(_number(cell, column, known) for cell in cells), np.nan])[codes]
    if known.missing:
        values = np.where(np.isin(values, spellings.numeric_markers(known.missing)), np.nan, values)
    if (infinite := np.isinf(values)).any():
        raise InputError(
            f"Column {column.name!r} holds an infinity in row {infinite.argmax() + 1:,}. "
            "Give a finite number, or leave the cell empty."
        )
    return pd.Series(values, index=column.index, name=column.name)


def _number(cell: Any, column: pd.Series, known: ColumnFormat) -> float:
    if isinstance(cell, numbers.Real | decimal.Decimal | np.bool_) and not isinstance(cell, np.timedelta64):
        try:
            return float(cell)
        except OverflowError:
            return np.inf
    text = str(cell).strip(spellings.PADDING)
    if _is_missing(text, known):
        return np.nan
    if text.lower() in spellings.BOOLEANS:
        return float(spellings.BOOLEANS[text.lower()])
    reading = spellings.read_number(text)
    if reading is None:
        raise _refusal(column, cell, "is not a number; the model was trained on numbers there")
    if reading.ambiguous and known.decimal is None and "," in text:
        raise _refusal(column, cell, "can be read in two ways; write it without the comma")
    return float(reading.under(known.decimal))


def _dates(column: pd.Series, known: ColumnFormat) -> pd.Series:
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_convert(None)
    if pd.api.types.is_datetime64_dtype(column):
        values = column.to_numpy(dtype=DATES)
    else:
        codes, cells = _distinct(column)
        values = np.array([*(_date(cell, column, known) for cell in cells), "NaT"], dtype=DATES)[codes]
    for marker in filter(None, map(spellings.read_date, known.missing)):
        gone = values == np.datetime64(marker.under(known.date_order))
        values = np.where(gone, np.datetime64("NaT", "us"), values)
    return pd.Series(values, index=column.index, name=column.name)


def _date(cell: Any, column: pd.Series, known: ColumnFormat) -> str:
    text = cell.isoformat() if isinstance(cell, date) else spelling(cell).strip(spellings.PADDING)
    if _is_missing(text, known):
        return "NaT"
    reading = spellings.read_date(text)
    if reading is None:
        raise _refusal(column, cell, "is not a date; the model was trained on dates there")
    if reading.ambiguous and known.date_order is None:
        raise _refusal(column, cell, "can be read in two ways; write it as year-month-day")
    return reading.under(known.date_order)


def _booleans(column: pd.Series, known: ColumnFormat) -> pd.Series:
    """1 and yes become True, as in a file; a cell that is neither true nor false passes through."""
    if column.dtype.kind == "b":
        return column
    codes, cells = _distinct(column)
    values = np.full(len(cells) + 1, None, dtype=object)
    for position, cell in enumerate(cells):
        text = spelling(cell).strip(spellings.PADDING)
        if not _is_missing(text, known):
            values[position] = spellings.LOOSE_BOOLEANS.get(text.lower(), cell)
    plain = all(value is None or isinstance(value, bool) for value in values)
    return pd.Series(values[codes], index=column.index, name=column.name, dtype="boolean" if plain else object)
