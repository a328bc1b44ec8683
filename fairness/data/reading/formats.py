"""Parse numbers, dates and booleans as people write them. The reader and served models share these rules.

A `ColumnFormat` records how a column was parsed in training, and `conform` parses served rows the same way.
"""

import decimal
import numbers
import re
import unicodedata
from datetime import UTC, date, datetime, time
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from fairness.constraints import Section
from fairness.data.reading.options import DateOrder, Decimal
from fairness.data.values import NO_VALUE, spelling
from fairness.errors import InputError, listing

SPACES = " \t\n\r\v\f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200C)))
PADDING = SPACES + "\0\ufeff"
BLANKS = ("", "?")
BOOLEANS = {"true": True, "false": False}
# Taken as booleans only in a column that is known to hold them.
LOOSE_BOOLEANS = BOOLEANS | {"1": True, "0": False, "1.0": True, "0.0": False, "yes": True, "no": False}

Kind = Literal["number", "boolean", "date", "text"]
DATES = "datetime64[us]"


class Reading(NamedTuple):
    """A cell in plain spelling under each of two conventions; None where that one cannot read it.

    The first convention is a decimal point, or the day first; the second a decimal comma, or the month first.
    """

    kind: Literal["number", "date"]
    first: str | None
    second: str | None
    unit: str = ""  # a percent or currency sign; for a date, "zone" if it had one

    @property
    def ambiguous(self) -> bool:
        """Whether both conventions can read the cell, and disagree."""
        return None not in (self.first, self.second) and self.first != self.second

    def under(self, convention: str | None) -> str:
        """Return the plain spelling. The convention counts only where the cell itself leaves a choice."""
        chosen = self.second if convention in (",", "month_first") else self.first
        return chosen or self.first or self.second or ""


# Not NFKC, which would turn a superscript into a digit.
_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | dict.fromkeys(map(ord, SPACES), 32)
_ASCII |= {0x2212: ord("-"), 0x2013: ord("-"), 0x2019: ord("'")}
_UNIT = r"(?:US|R|A|C)\$|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY|SEK|NOK|DKK|PLN|BRL|[^\w\s.,+()-]"
_NUMBER = re.compile(
    rf"(?P<sign>[+-]?) ?(?P<before>{_UNIT})? ?(?P<inner>[+-]?)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)"
    rf"(?:[eE](?P<power>[+-]?\d{{1,4}}))? ?(?P<after>{_UNIT})?(?P<last>-?)",
    re.ASCII,
)
_DIGITS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}([{group}' ])\d{{3}}(?:\2\d{{3}})*{lakhs})(?:[{mark}](\d*))?", re.ASCII)
    for mark, group, lakhs in ((".", ",", r"|[1-9]\d?(?:,\d\d)+,\d{3}"), (",", ".", ""))
}
_INFINITY = re.compile(r"([+-]?)(?:inf|infinity|∞)", re.IGNORECASE)
_CODE = re.compile(r"[+-]?0\d")


def is_code(text: str) -> bool:
    """Whether reading the text as a number would lose a leading zero."""
    return _CODE.match(text) is not None


def read_number(text: str) -> Reading | None:
    """Return the readings of a number as people write it, or None if the text is not one."""
    if len(text) > 400:
        return None
    if not text.isascii():
        text = text.translate(_ASCII)
    if infinity := _INFINITY.fullmatch(text):
        return Reading("number", infinity[1] + "inf", infinity[1] + "inf")
    bracketed = text.startswith("(") and text.endswith(")")
    found = _NUMBER.fullmatch(text[1:-1].strip() if bracketed else text)
    if not found:
        return None
    signs = found["sign"] + found["inner"] + found["last"]
    if bracketed:  # as accountants write a negative number
        signs += "-"
    unit = found["before"] or found["after"] or ""
    if len(signs) > 1 or (found["before"] and found["after"]):
        return None
    if len(unit) == 1 and unit != "%" and unicodedata.category(unit) != "Sc":
        return None
    # A percentage moves the exponent: dividing would round a second time.
    power = int(found["power"] or 0)
    if unit == "%":
        power -= 2
    exponent = f"e{power}" if power or found["power"] else ""
    sign = "-" if signs == "-" else ""
    digits = found["digits"].removesuffix(".")
    point, comma = (_plain(digits, mark) for mark in ".,")
    if found["power"] and point and comma:  # nobody groups thousands before an exponent
        if "," in digits:
            point = None
        elif "." in digits:
            comma = None
    if not point and not comma:
        return None
    return Reading("number", point and sign + point + exponent, comma and sign + comma + exponent, unit)


def _plain(digits: str, mark: str) -> str | None:
    found = _DIGITS[mark].fullmatch(digits)
    if not found:
        return None
    whole = found[1] if found[1].isdigit() else re.sub(r"\D", "", found[1]) or "0"
    return f"{whole}.{found[3]}" if found[3] else whole


_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {"sept": 9} | {
    spelled: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for spelled in (name, name[:3])
}
_CLOCK = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt|[+-]\d\d(?::?\d\d)?)?)?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_FIXED_DATES = [
    re.compile(pattern + _CLOCK, re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?|[a-z]{3})(?P=mark)(?P<day>\d\d?)",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
        rf"{_DAY}\.?[ /-]?(?P<month>[a-z]{{3,9}})\.?,?[ /-]?{_YEAR}",
        rf"(?P<month>[a-z]{{3,9}})\.? {_DAY},? (?P<year>\d{{4}})",
    )
]
# Two-digit years only with slashes: 10-11-12 and 10.11.12 are as often codes.
_OPEN_DATE = re.compile(
    rf"(?P<day>\d\d?)(?P<mark>/|-(?=\d\d?-\d{{4}}))(?P<month>\d\d?)(?P=mark){_YEAR}{_CLOCK}", re.ASCII
)


def read_date(text: str) -> Reading | None:
    """Return the readings of a date, with or without a time, or None if the text is not one."""
    if not 6 <= len(text) <= 60:
        return None
    text = text.translate(_ASCII).lower()
    if found := _OPEN_DATE.fullmatch(text):
        first = _moment(found, found["day"], found["month"])
        second = _moment(found, found["month"], found["day"])
    elif found := next(filter(None, (pattern.fullmatch(text) for pattern in _FIXED_DATES)), None):
        first = second = _moment(found, found["day"], found["month"])
    else:
        return None
    if not first and not second:
        return None
    return Reading("date", first, second, "zone" if found["zone"] else "")


def _moment(found: re.Match[str], day: str, month: str) -> str | None:
    year, hour = int(found["year"]), int(found["hour"] or 0)
    if len(found["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # POSIX's rule, which does not move with today's date
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "pm")
    zone = "Z" if (found["zone"] or "").isalpha() else found["zone"] or ""
    try:
        clock = time.fromisoformat(f"{hour:02}{found['rest'] or ':00'}{zone}")
        moment = datetime.combine(datetime(year, _MONTHS.get(month) or int(month), int(day)), clock)
        return (moment.astimezone(UTC).replace(tzinfo=None) if zone else moment).isoformat()
    except (ValueError, OverflowError):
        return None


def read_cell(text: str) -> Reading | None:
    """Return the readings of a number or a date, or None for other text."""
    return read_number(text) or read_date(text)


def numeric_markers(missing: tuple[str, ...]) -> list[float]:
    """The missing markers that are numbers, such as -999, which a typed column holds as numbers."""
    readings = filter(None, map(read_number, missing))
    numbers = [float(reading.under(".")) for reading in readings]
    # In a column of float32, 999999.4 is 999999.375.
    return numbers + [float(np.float32(number)) for number in numbers if number % 1 > 0]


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
    marked = [spelling(cell).strip(PADDING).lower() in markers for cell in cells]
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
    return values.mask(values.isin(numeric_markers(known.missing)))


def _distinct(column: pd.Series) -> tuple[Any, list[Any]]:
    try:
        codes, cells = pd.factorize(column)
    except TypeError:
        raise InputError(f"Column {column.name!r} holds lists or records; give one value a cell.") from None
    return codes, list(cells)


def _is_missing(text: str, known: ColumnFormat) -> bool:
    folded = text.lower()
    if folded in BLANKS or folded in NO_VALUE:
        return True
    return any(folded == marker.lower() for marker in known.missing)


def _refusal(column: pd.Series, cell: Any, problem: str) -> InputError:
    row, shown = int(column.isin([cell]).to_numpy().argmax()) + 1, listing([cell])
    return InputError(f"Column {column.name!r} holds {shown}, which {problem}; see row {row:,}.", shown)


def _numbers(column: pd.Series, known: ColumnFormat) -> pd.Series:
    if column.dtype.kind in "iufb":
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        codes, cells = _distinct(column)
        values = np.array([*(_number(cell, column, known) for cell in cells), np.nan])[codes]
    if known.missing:
        values = np.where(np.isin(values, numeric_markers(known.missing)), np.nan, values)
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
    text = str(cell).strip(PADDING)
    if _is_missing(text, known):
        return np.nan
    if text.lower() in BOOLEANS:
        return float(BOOLEANS[text.lower()])
    reading = read_number(text)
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
    for marker in filter(None, map(read_date, known.missing)):
        gone = values == np.datetime64(marker.under(known.date_order))
        values = np.where(gone, np.datetime64("NaT", "us"), values)
    return pd.Series(values, index=column.index, name=column.name)


def _date(cell: Any, column: pd.Series, known: ColumnFormat) -> str:
    text = cell.isoformat() if isinstance(cell, date) else spelling(cell).strip(PADDING)
    if _is_missing(text, known):
        return "NaT"
    reading = read_date(text)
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
        text = spelling(cell).strip(PADDING)
        if not _is_missing(text, known):
            values[position] = LOOSE_BOOLEANS.get(text.lower(), cell)
    plain = all(value is None or isinstance(value, bool) for value in values)
    return pd.Series(values[codes], index=column.index, name=column.name, dtype="boolean" if plain else object)
