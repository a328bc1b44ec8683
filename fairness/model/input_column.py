"""A column as a team's own model gets it: uncleaned, and with the same type in every batch."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, pandas_dtype

from fairness.constraints import Section
from fairness.data.features import Column
from fairness.data.given import PANDAS_BLANKS, typed_name, written_name
from fairness.data.reading.formats import ColumnFormat, conform
from fairness.data.values import spelling
from fairness.errors import InputError

Category = bool | int | float | str


class Categories(Section):
    """The fixed categories of a column of pandas' type `category`. Dates and intervals are stored as text."""

    values: tuple[Category, ...]
    ordered: bool = False
    # Whether other values are added after these, for a model that goes by values and not codes. If not, they are blank.
    is_open: bool = False


class InputColumn(Section):
    """One column of the frame that the model gets. Stored inside logged models: new fields need defaults."""

    name: str  # as the model knows it
    feature: int  # its position among the features
    dtype: str  # a pandas type; with `categories`, theirs
    format: ColumnFormat | None  # how cells of another type are read; None if they are of any type
    objects: str | None = None  # what a column of type `object` holds, by `infer_dtype`
    blank: str | None = None  # and its blank, "none" or "nan", if it has just one
    categories: Categories | None = None
    missing: tuple[str, ...] = ()  # `model.missing`
    words: tuple[str, ...] = ()  # those of pandas' words for a blank that are values here
    needs_text: bool = False  # it holds text such as 007, which a number cannot stand for
    needs_exact: bool = False  # the model would decide everyone otherwise if whole numbers came as floats

    def values_in(self, frame: pd.DataFrame, feature: Column) -> pd.Series:
        """Return this column of a frame: as its source gave it if the frame carries that, and else as it stands."""
        if (written := written_name(feature.name)) in frame:
            return self.typed(self.read(frame[written]))
        return self.typed(frame[typed] if (typed := typed_name(feature.name)) in frame else feature.cells_in(frame))

    def read(self, written: pd.Series) -> pd.Series:
        """Return a file's text with those cells blank that pandas reads so."""
        text = written.astype("str").fillna("")
        return text.mask(text.isin(PANDAS_BLANKS.difference(self.words)))

    def unmarked(self, values: pd.Series) -> pd.Series:
        """Return the values with those of `model.missing` blank."""
        return conform(values, ColumnFormat(kind="text", missing=self.missing)) if self.missing else values

    def typed(self, values: pd.Series) -> pd.Series:
        """Return the values with the type that they had at the audit. Those that have it are not touched."""
        if self.categories is None:
            return self.plain(values)
        codes, distinct = pd.factorize(values)
        known, cells = self._known, pd.Index(self.plain(pd.Series(distinct, name=self.name), exact=False))
        if isinstance(known, pd.IntervalIndex):
            positions = known.astype(str).get_indexer(cells.astype(str))
        else:
            if self.categories.is_open and len(others := cells[~cells.isin(known)].dropna().unique()):
                known = known.append(others)
            positions = known.get_indexer(cells)
        column = pd.Categorical.from_codes(np.append(positions, -1)[codes], known, self.categories.ordered)
        return pd.Series(column, values.index)

    def plain(self, values: pd.Series, *, exact: bool = True) -> pd.Series:
        """Like `typed`, but with categories as their values."""
        if isinstance(values.dtype, pd.CategoricalDtype):
            values = pd.Series(
                values.cat.categories.array.take(values.cat.codes.to_numpy(), allow_fill=True), values.index
            )
        values = self.unmarked(values)
        if self.dtype == "object":
            return self._objects(values)
        if values.dtype == self._dtype or self.format is None:
            return values
        values = self._conformed(values.rename(self.name), self.format)
        if self.format.kind in ("number", "boolean") and self._dtype.kind != "f":
            return self._whole(values, exact)
        if isinstance(self._dtype, pd.DatetimeTZDtype):
            values = values.dt.tz_localize("UTC")
        return values.astype(self._dtype)

    @cached_property
    def _dtype(self) -> Any:
        return pandas_dtype(self.dtype)

    @cached_property
    def _known(self) -> pd.Index:
        values: Sequence[Any] = self.categories.values if self.categories else ()
        if isinstance(self._dtype, pd.IntervalDtype):
            ends = [tuple(map(float, text[1:-1].split(","))) for text in values]
            return pd.IntervalIndex.from_tuples(ends, self._dtype.closed).astype(self._dtype)
        return pd.Index(list(values), dtype=self._dtype)

    def _conformed(self, values: pd.Series, known: ColumnFormat) -> pd.Series:
        if known.kind == "text":
            return self._text(values)
        if known.kind == "number" and (values.dtype.kind in "iu" or infer_dtype(values) == "integer"):
            return values if values.dtype.kind in "iu" else values.convert_dtypes()  # floats would lose long ones
        if known.kind == "number" and values.dtype == "str":
            if (is_percent := values.str.contains("%", regex=False)).any():
                raise self._refusal(is_percent, "a percentage, which may mean 10 or 0.1. Give the plain number")
            if values.str.fullmatch(r"\s*-?\d{1,19}").all():
                return pd.to_numeric(values.astype(object))
        values = conform(values, known)
        if known.kind == "boolean" and values.dtype.kind != "b":
            is_other = values.notna() & ~values.isin([True, False])
            raise self._refusal(is_other, "neither true nor false. Correct it, or leave it blank")
        return values

    def _text(self, values: pd.Series) -> pd.Series:
        if infer_dtype(values) in ("string", "empty"):
            return values
        cells = values.astype(object)
        is_other = cells.notna() & ~cells.map(lambda cell: isinstance(cell, str))
        if self.needs_text and is_other.any():
            raise self._refusal(
                is_other, "not text, but the model takes text there, such as 007 or 1.50. Read and send it as text"
            )
        return cells.mask(is_other, cells[is_other].map(spelling))

    def _whole(self, values: pd.Series, exact: bool) -> pd.Series:
        """Whole numbers and booleans come as floats where their own type cannot hold them all, as in pandas."""
        numbers = values.to_numpy(dtype=float, na_value=np.nan)
        holds_blanks = not isinstance(self._dtype, np.dtype)
        fits = (numbers % 1 == 0) | (np.isnan(numbers) & holds_blanks)
        if self._dtype.kind != "b":
            ends = np.iinfo(getattr(self._dtype, "numpy_dtype", self._dtype))
            fits &= ~((numbers < ends.min) | (numbers > ends.max))
        if fits.all():
            return values.astype(self._dtype)
        if self.needs_exact and exact:
            raise self._refusal(~fits, f"blank or not of type {self.dtype}, which the model needs there. Correct it")
        return pd.Series(numbers, values.index)

    def _objects(self, values: pd.Series) -> pd.Series:
        if self.format and (values.dtype != object or infer_dtype(values) != self.objects):
            values = self._conformed(values.rename(self.name), self.format)
            values = values.dt.date if self.objects == "date" else values
            values = values.convert_dtypes() if self.objects == "integer" else values
        elif values.dtype == object and self.blank is None:
            return values
        cells = values.to_numpy(dtype=object, copy=True)
        cells[pd.isna(cells)] = None if self.blank == "none" else np.nan
        return pd.Series(cells, values.index, dtype=object)

    def _refusal(self, rows: Any, problem: str) -> InputError:
        return InputError(f"Row {np.argmax(rows) + 1:,}, column {self.name!r}, is {problem}.")
