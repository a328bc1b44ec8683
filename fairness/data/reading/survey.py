"""Settle a column's format from all of its cells, so that neither row order nor batch size matters."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fairness.data.reading.cells import (
    EXACT_INTEGERS,
    Cells,
    Words,
    flags,
    kind_of,
    largest_integer,
    matching,
)
from fairness.data.reading.formats import ColumnFormat, Kind
from fairness.data.reading.options import ReadOptions, setting
from fairness.data.reading.spellings import BOOLEANS, Reading, is_code, read_cell
from fairness.errors import InputError

# The usual spellings, which Arrow checks in bulk; `spellings` takes the rest one by one.
INTEGER = r"0|-?[1-9]\d{0,14}"
POINTED = r"-?(0|[1-9]\d*)\.\d+([eE][+-]?\d{1,3})?"
COMMAED = r"-?(0|[1-9]\d*),\d+"
TWO_WAYS = r"-?[1-9]\d{0,2}[.,]\d{3}"
_ISO_DATE = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d{1,6})?)?"
_CONVENTIONS = {"number": (".", ","), "date": ("day_first", "month_first")}


def iso_dates(values: pa.Array) -> Any:
    """Which values Arrow can cast to dates as they stand."""
    found = matching(values, _ISO_DATE)
    try:
        values.filter(found).cast(pa.timestamp("us"))
    except pa.ArrowInvalid:
        found = found & False
    return found


@dataclass
class Survey:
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
        if not isinstance(cells, Words):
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
class Context:
    """What the rest of the source says about a column whose own cells leave a doubt."""

    label: str
    options: ReadOptions
    delimiters: set[str | None]
    shown_elsewhere: Callable[[], set[str]]  # may cost a pass over the columns that were not asked for


def conventions_shown(surveys: Iterable[Survey]) -> set[str]:
    """Return the decimal marks and date orders that some cell of these columns leaves no doubt about."""
    return {shown for survey in surveys if survey.kind != "text" for shown in survey.shown}


def settle(
    name: str, survey: Survey, known: ColumnFormat | None, missing: tuple[str, ...], context: Context
) -> ColumnFormat:
    """Return a column's format, or refuse cells with two readings. `known` is its format in training, if any."""
    kind = survey.kind
    if kind not in _CONVENTIONS:
        return ColumnFormat(kind=kind, missing=missing)
    key = "decimal" if kind == "number" else "date_order"
    both = set(_CONVENTIONS[kind])
    given, trained = getattr(context.options, key), getattr(known, key, None)
    own = survey.shown & both
    doubts = {mark: cell for mark, cell in survey.doubts.items() if (mark == "/") == (kind == "date")}
    if not doubts:
        chosen = next(iter(own)) if len(own) == 1 else given or trained
        return ColumnFormat.model_validate({"kind": kind, "missing": missing, key: chosen})
    where = f"{context.label}, column {name!r}: {next(iter(doubts.values()))!r}"
    if given and own and given not in own:
        raise InputError(
            f"{where} would be read with {key} {given!r}, but other cells there are written the other "
            f"way. Correct or remove {setting(key)}."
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
            f"Set {setting(key)} to {choices}."
        )
    return ColumnFormat.model_validate({"kind": kind, "missing": missing, key: chosen})


def _clashes(shown: set[str], own: bool, doubts: dict[str, str], context: Context) -> bool:
    """Decimal commas in another column or file do not turn 1.234 in a comma-separated file into 1234."""
    borrowed = not own or len(context.delimiters) > 1
    return shown == {","} and "." in doubts and "," in context.delimiters and borrowed


def _customary(doubts: dict[str, str], context: Context) -> str | None:
    """Where commas are decimal marks, files are separated by semicolons."""
    if "," in doubts:
        return "." if context.delimiters == {","} else None
    return None if ";" in context.delimiters else "."
