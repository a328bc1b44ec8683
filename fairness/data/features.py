"""Raw columns to a matrix of numbers and category codes, the same way in training and in serving."""

import operator
import re
import warnings
from collections.abc import Sequence
from typing import cast

import numpy as np
import pandas as pd
from pydantic import Field

from fairness.constraints import Section
from fairness.data.arrays import Bools, Floats, Ints
from fairness.data.reading.formats import ColumnFormat, conform, conform_codes
from fairness.data.values import NO_VALUE, Factor, as_number, factorize, match_column, value_key
from fairness.errors import InputError, did_you_mean, listing

# A value that fewer people have is pooled, so that no model stores a name or an id.
MIN_CATEGORY_PEOPLE = 10
MAX_CATEGORIES = 250
LEAST_ROWS_TO_WARN = FEW_ROWS = 10
_LEADING_ZEROS = re.compile(r"^0+(?=\d+$)")


class UnknownValuesWarning(UserWarning):
    """A column seems to be coded or read otherwise than in training, which may change decisions."""


class Column(Section):
    """An input of a model. Stored inside logged models: new fields need defaults."""

    name: str
    format: ColumnFormat
    written_name: str | None = None

    @property
    def takes_any_value(self) -> bool:
        """Whether a value that training never saw is pooled, not refused."""
        return False

    def values_in(self, frame: pd.DataFrame) -> pd.Series:
        """Return this column of the frame, with the type that it had in training."""
        return (conform_codes if self.takes_any_value else conform)(self.cells_in(frame), self.format)

    def cells_in(self, frame: pd.DataFrame) -> pd.Series:
        """Return this column of the frame as it stands, under either of its names."""
        for name in filter(None, (self.name, self.written_name)):
            if (found := match_column(name, frame.columns)) is not None:
                return frame[found]
        hint = did_you_mean(self.name, map(str, frame.columns)) or " Add it to the data."
        raise InputError(f"The model needs the column {self.name!r}.{hint}")


class Feature(Column):
    """An input of a model, and how it becomes a column of numbers."""

    categories: tuple[str, ...] | None = None  # keys; rare and unseen values share the code after the last
    # Many values were pooled in training, so many unknown ones are no news. Stored only where true.
    many_rare: bool = Field(default=False, exclude_if=operator.not_)

    @property
    def takes_any_value(self) -> bool:
        """Whether a value that training never saw is pooled, not refused."""
        return self.categories is not None

    def encode(self, values: pd.Series) -> Floats:
        """Return the values as numbers, category codes or days since 1970, with NaN for missing."""
        if self.categories is not None:
            factor = factorize(values)
            codes = _category_codes(factor.keys, self.categories)
            self._warn_of_misreading(factor, np.array(codes, dtype=int) == len(self.categories))
            coded: Floats = np.array([*codes, np.nan])[factor.codes]
            return coded
        if self.format.kind == "date":
            values = (values.astype("datetime64[us]") - pd.Timestamp(0)) / pd.Timedelta(days=1)
        numbers: Floats = values.to_numpy(dtype=float, na_value=np.nan)
        if np.isinf(numbers).any():
            raise InputError(f"Column {self.name!r} holds an infinity. Correct the value or leave it blank.")
        return numbers

    def plain_code(self, cell: object) -> float | None:
        """Return what `encode` makes of an ordinary number or a known category, and None for any other cell."""
        if self.format.missing:
            return None
        if self.categories is None:
            is_plain = self.format.kind == "number" and isinstance(cell, int | float) and abs(cell) < 1e300
            return float(cast(float, cell)) if is_plain else None
        if self.format.kind == "text" and type(cell) is str and (key := value_key(cell)) in self.categories:
            return self.categories.index(key)
        return None

    def _warn_of_misreading(self, factor: Factor, unknown: Bools) -> None:
        categories, filled = self.categories or (), factor.counts.sum()
        expected = self.many_rare or not categories
        if not expected and filled >= LEAST_ROWS_TO_WARN and factor.counts[unknown].sum() > filled / 2:
            warnings.warn(
                f"Most values of column {self.name!r} are unknown to the model, which treats them all alike. "
                f"Check that the column is coded as in training, where it had {listing(categories, 5)}.",
                UnknownValuesWarning,
                stacklevel=2,
            )
        if filled < len(factor.codes) and (lost := NO_VALUE.intersection(categories).difference(factor.keys)):
            warnings.warn(
                f"Column {self.name!r} has missing values, and none spelled {listing(sorted(lost))}, which was a "
                "category in training. If pandas read the file, it took that for missing, and decisions may "
                'change: read it with keep_default_na=False and na_values=[""].',
                UnknownValuesWarning,
                stacklevel=2,
            )


def _category_codes(keys: Sequence[str], categories: Sequence[str]) -> list[int]:
    # A caller's own read of the file may have turned the code 007 into 7.
    known = {_LEADING_ZEROS.sub("", key): code for code, key in enumerate(categories)}
    known |= {key: code for code, key in enumerate(categories)}
    if all(key in known for key in keys):
        return [known[key] for key in keys]
    # It may also have turned 1.1 into the float32 nearest to it, in training or now.
    fractions = {number: code for code, key in enumerate(categories) if (number := _fraction(key))}
    rounded = {_as_float32(number): code for number, code in fractions.items()}

    def code_of(key: str) -> int:
        if key in known:
            return known[key]
        if fractions and (number := _fraction(key)):
            return rounded.get(number, fractions.get(_as_float32(number), len(categories)))
        return len(categories)

    return list(map(code_of, keys))


def _fraction(key: str) -> float | None:
    """Whole numbers are left out: float32 holds the short ones exactly, and merges long ones that differ."""
    number = as_number(key)
    return number if number and number % 1 else None


def _as_float32(number: float) -> float:
    return float(np.float32(number))


def learn_feature(column: Column, values: pd.Series, people: Ints | None, categorical: bool) -> Feature:
    """Return how to encode a column. `people` has a code per person; `categorical` says that numbers are codes."""
    if column.format.kind in ("number", "date") and not categorical:
        return Feature(**dict(column))
    factor = factorize(values)
    counts = factor.counts
    if people is not None:
        distinct = pd.DataFrame({"code": factor.codes, "person": people}).drop_duplicates()["code"]
        counts = np.bincount(distinct + 1, minlength=len(counts) + 1)[1:]
    commonest = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
    kept = commonest[counts[commonest] >= MIN_CATEGORY_PEOPLE]
    many_rare = bool(factor.counts[kept].sum() < 0.75 * factor.counts.sum())
    return Feature(**dict(column), categories=tuple(factor.keys[code] for code in kept), many_rare=many_rare)


def encode(frame: pd.DataFrame, features: Sequence[Feature]) -> Floats:
    """Return the frame as a matrix with a column per feature."""
    matrix = np.empty((len(frame), len(features)))
    # For a few rows, as in serving, taking a column from pandas costs more than the model does.
    cells = dict(zip(frame.columns, frame.to_numpy(object).T.tolist(), strict=True)) if len(frame) < FEW_ROWS else {}
    for position, feature in enumerate(features):
        codes = [feature.plain_code(cell) for cell in cells.get(feature.name, [None])]
        matrix[:, position] = feature.encode(feature.values_in(frame)) if None in codes else codes
    return matrix
