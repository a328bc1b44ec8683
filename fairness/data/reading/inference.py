"""Infer a column's format from all of its cells, so that neither row order nor batch size matters."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairness.data.reading.formats import (
    BLANKS,
    BOOLEANS,
    PADDING,
    ColumnFormat,
    Kind,
    Reading,
    is_code,
    read_cell,
)
from fairness.data.reading.options import ReadOptions, setting
from fairness.data.reading.raw import text_of
from fairness.data.values import NO_VALUE, spelling
from fairness.errors import InputError

EXACT_INTEGERS = 2**53  # a float holds every whole number up to this

# The usual spellings, which Arrow checks in bulk; `spellings` takes the rest one by one.
INTEGER = r"0|-?[1-9]\d{0,14}"
POINTED = r"-?(0|[1-9]\d*)\.\d+([eE][+-]?\d{1,3})?"
COMMAED = r"-?(0|[1-9]\d*),\d+"
TWO_WAYS = r"-?[1-9]\d{0,2}[.,]\d{3}"
_ISO_DATE = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d{1,6})?)?"
_CONVENTIONS = {"number": (".", ","), "date": ("day_first", "month_first")}


def flags(condition: pa.Array) -> Any:
    """An Arrow condition as a NumPy mask, with null as false."""
    return condition.fill_null(False).to_numpy(zero_copy_only=False)


def matching(values: pa.Array, pattern: str) -> Any:
    """Return which values match the pattern as a whole."""
    return flags(pc.match_substring_regex(values, f"^(?:{pattern})$"))


def kind_of(stored: pa.DataType) -> Kind | None:
    """The kind that a stored type settles, or None where the cells have to be looked at."""
    if pa.types.is_boolean(stored):
        return "boolean"
    if pa.types.is_integer(stored) or pa.types.is_floating(stored):
        return "number"
    return "date" if pa.types.is_timestamp(stored) or pa.types.is_date(stored) else None


@dataclass(frozen=True)
class TextCells:
    """A column of text, as codes into its distinct values."""

    written: pa.Array
    codes: Any  # -1 where the file has a null
    missing: tuple[str, ...]

    @cached_property
    def trimmed(self) -> pa.Array:
        """The distinct values without the spaces around them."""
        return pc.utf8_trim(self.written, PADDING)

    @cached_property
    def folded(self) -> pa.Array:
        """The distinct values, trimmed and in lower case."""
        return pc.utf8_lower(self.trimmed)

    @cached_property
    def absent(self) -> Any:
        """Which values are missing in a column of any kind."""
        return self.among([*BLANKS, *(marker.lower() for marker in self.missing)]) | flags(self.written.is_null())

    @cached_property
    def no_value(self) -> Any:
        """Which other values are missing unless the column is text."""
        return self.among(NO_VALUE) & ~self.absent

    @cached_property
    def counts(self) -> Any:
        """How many rows hold each distinct value."""
        return np.bincount(self.codes + 1, minlength=len(self.written) + 1)[1:]

    def among(self, folded: Any) -> Any:
        """Return which distinct values are among these lower-case words."""
        return flags(pc.is_in(self.folded, pa.array(list(folded), pa.string())))

    def count(self, chosen: Any) -> int:
        """How many rows hold the chosen values."""
        return int(self.counts[chosen].sum()) if chosen.any() else 0

    def first_row(self, chosen: Any) -> int:
        """Return the index of the first row that holds one of the chosen values."""
        return int(np.append(chosen, False)[self.codes].argmax())

    def __len__(self) -> int:
        return len(self.codes)


Cells = Any  # TextCells, or an Arrow array of numbers, booleans or dates


def prepare(array: pa.Array, missing: tuple[str, ...]) -> Cells:
    """Return an array of numbers, booleans or dates as it is, and any other as `TextCells`."""
    if pa.types.is_dictionary(array.type) and kind_of(array.type.value_type):
        array = array.dictionary_decode()
    if not kind_of(array.type):
        return text_cells(array, missing)
    if array.type == pa.uint64() and largest_integer(array) >= 2**63:
        return text_cells(array, missing)
    return array


def largest_integer(array: pa.Array) -> int:
    """Return the largest absolute value in an array of integers, and 0 for any other array."""
    if not pa.types.is_integer(array.type):
        return 0
    ends = pc.min_max(array).as_py()
    return int(max(ends["max"] or 0, -(ends["min"] or 0)))


def text_cells(array: pa.Array, missing: tuple[str, ...]) -> TextCells:
    """Return an array of any type as text, with these markers for missing values."""
    if not pa.types.is_dictionary(array.type):
        if not kind_of(array.type):
            array = _as_text(array)
        elif pa.types.is_floating(array.type):
            array = array.cast(pa.float64())
        array = array.dictionary_encode()
    codes = array.indices.cast(pa.int32())
    codes = codes.fill_null(-1) if codes.null_count else codes
    return TextCells(_as_text(array.dictionary), codes.to_numpy(), missing)


def _as_text(array: pa.Array) -> pa.Array:
    stored = array.type
    if pa.types.is_floating(stored):
        return pa.array([None if x is None or x != x else spelling(x) for x in array.to_pylist()], pa.string())
    texts = (pa.string(), pa.large_string(), pa.string_view(), pa.null())
    if stored in texts or pa.types.is_integer(stored):
        return array.cast(pa.string())
    return pa.array([None if cell is None else text_of(cell) for cell in array.to_pylist()], pa.string())


def iso_dates(values: pa.Array) -> Any:
    """Which values Arrow can cast to dates as they stand."""
    found = matching(values, _ISO_DATE)
    try:
        values.filter(found).cast(pa.timestamp("us"))
    except pa.ArrowInvalid:
        found = found & False
    return found


@dataclass
class ColumnProfile:
    """What the cells seen so far allow. Evidence only ever adds up."""

    forced: Kind | None = None
    kinds: set[Kind] = field(default_factory=set)
    shown: set[str] = field(default_factory=set)  # conventions that some cell leaves no doubt about
    doubts: dict[str, str] = field(default_factory=dict)  # a cell with two readings, by its mark
    units: set[str] = field(default_factory=set)
    filled: bool = False
    gaps: bool = False
    fractions: bool = False
    largest: int = 0

    @property
    def settled(self) -> bool:
        """Whether no further cell could change the format."""
        return self.forced in ("text", "boolean") or (self.forced is None and "text" in self.kinds)

    @property
    def mixed_units(self) -> bool:
        """Whether the numbers are in several currencies, or only some are percentages."""
        return len(self.units - {""}) > 1 or self.units == {"", "%"}

    @property
    def kind(self) -> Kind:
        """The kind that fits every cell so far."""
        if self.forced:
            return self.forced
        if len(self.kinds) > 1 or self.mixed_units:
            return "text"
        if not self.fractions and self.largest > (EXACT_INTEGERS if self.gaps else 2**63 - 1):
            return "text"  # long ids, which floats would merge
        return next(iter(self.kinds), "text" if self.filled else "number")

    def add_type(self, stored: pa.DataType) -> None:
        """Take in the type that a file's schema gives the column."""
        self.kinds.add(kind_of(stored) or "text")
        self.filled = True
        self.fractions |= pa.types.is_floating(stored)

    def add(self, cells: Cells) -> None:
        """Take in a batch of the column's cells."""
        if self.settled:
            return
        if not isinstance(cells, TextCells):
            self.add_type(cells.type)
            self.gaps |= cells.null_count > 0
            self.largest = max(self.largest, largest_integer(cells))
            return
        present = (cells.counts > 0) & ~cells.absent
        self.filled |= bool(present.any())
        present &= ~cells.no_value
        self.gaps |= cells.count(present) < len(cells)
        values = cells.trimmed.filter(present)
        # One look spares a column of plain text all the patterns.
        for text in values[:1].to_pylist():
            self._add_cell(text)
        if not self.settled:
            for text in self._add_usual(values).to_pylist():
                self._add_cell(text)
                if self.settled:
                    return

    def _add_usual(self, values: pa.Array) -> pa.Array:
        """Returns the values that are spelled in some other way."""
        for pattern, mark in ((INTEGER, ""), (POINTED, "."), (COMMAED, ",")):
            found = matching(values, pattern)
            if found.any():
                numbers, values = values.filter(found), values.filter(~found)
                self.kinds.add("number")
                if mark or flags(pc.not_equal(numbers, "0")).any():
                    self.units.add("")
                if mark:
                    doubtful = matching(numbers, TWO_WAYS)
                    if doubtful.any():
                        self.doubts.setdefault(mark, numbers[int(doubtful.argmax())].as_py())
                    if not doubtful.all():
                        self.shown.add(mark)
                    self.fractions |= not doubtful.all()
            if not len(values):
                return values
        found = iso_dates(values)
        if found.any():
            self.kinds.add("date")
        return values.filter(~found)

    def _add_cell(self, text: str) -> None:
        reading = read_cell(text)
        if reading is None or (reading.kind == "number" and is_code(text) and not self.forced):
            self.kinds.add("boolean" if text.lower() in BOOLEANS else "text")
            return
        self.kinds.add(reading.kind)
        if reading.ambiguous:
            mark = "," if "," in text else "."
            self.doubts.setdefault("/" if reading.kind == "date" else mark, text)
        elif reading.first != reading.second:
            self.shown.add(_CONVENTIONS[reading.kind][reading.first is None])
        if reading.kind == "number":
            self._add_number(reading)

    def _add_number(self, reading: Reading) -> None:
        plain = reading.under(None)
        if reading.unit or float(plain):
            self.units.add(reading.unit)
        if plain.lstrip("-").isdigit():
            self.largest = max(self.largest, abs(int(plain)))
        elif not reading.ambiguous:
            self.fractions = True


@dataclass(frozen=True)
class SourceHints:
    """What the rest of the source says about a column whose own cells leave a doubt."""

    label: str
    options: ReadOptions
    delimiters: set[str | None]
    shown_elsewhere: Callable[[], set[str]]  # may cost a pass over the columns that were not asked for


def conventions_shown(profiles: Iterable[ColumnProfile]) -> set[str]:
    """Return the decimal marks and date orders that some cell of these columns leaves no doubt about."""
    return {shown for profile in profiles if profile.kind != "text" for shown in profile.shown}


def infer_format(
    name: str, profile: ColumnProfile, known: ColumnFormat | None, missing: tuple[str, ...], context: SourceHints
) -> ColumnFormat:
    """Return a column's format, or refuse cells with two readings. `known` is its format in training, if any."""
    kind = profile.kind
    if kind not in _CONVENTIONS:
        return ColumnFormat(kind=kind, missing=missing)
    key = "decimal" if kind == "number" else "date_order"
    both = set(_CONVENTIONS[kind])
    given, trained = getattr(context.options, key), getattr(known, key, None)
    own = profile.shown & both
    doubts = {mark: cell for mark, cell in profile.doubts.items() if (mark == "/") == (kind == "date")}
    if not doubts:
        chosen = next(iter(own)) if len(own) == 1 else given or trained
        return ColumnFormat.model_validate({"kind": kind, "missing": missing, key: chosen})
    cell = repr(next(iter(doubts.values())))
    where = f"{context.label}, column {name!r}: {cell}"
    if given and own and given not in own:
        raise InputError(
            f"{where} would be read with {key} {given!r}, but other cells there are written the other "
            f"way. Correct or remove {setting(key)}.",
            cell,
        )
    shown = {given} if given else own or context.shown_elsewhere() & both
    if not given and _clashes(shown, bool(own), doubts, context):
        shown = both
    chosen = None
    if len(shown) == 1:
        (chosen,) = shown
    elif not own:
        chosen = trained
    if chosen is None and not shown and kind == "number":
        chosen = _customary(doubts, context)
    if chosen is None:
        choices = "'.' or ','" if kind == "number" else "day_first or month_first"
        raise InputError(
            f"{where} can be read in two ways, and the rest of the data does not settle which. "
            f"Set {setting(key)} to {choices}.",
            cell,
        )
    return ColumnFormat.model_validate({"kind": kind, "missing": missing, key: chosen})


def _clashes(shown: set[str], own: bool, doubts: dict[str, str], context: SourceHints) -> bool:
    """Decimal commas in another column or file do not turn 1.234 in a comma-separated file into 1234."""
    borrowed = not own or len(context.delimiters) > 1
    return shown == {","} and "." in doubts and "," in context.delimiters and borrowed


def _customary(doubts: dict[str, str], context: SourceHints) -> str | None:
    """Where commas are decimal marks, files are separated by semicolons."""
    if "," in doubts:
        return "." if context.delimiters == {","} else None
    return None if ";" in context.delimiters else "."
