"""Raw columns to a matrix of numbers and category codes, the same way in training and in serving."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairness.constraints import Section
from fairness.data.arrays import Floats, Ints
from fairness.data.reading.formats import ColumnFormat, conform, conform_codes
from fairness.data.values import factorize, match_column
from fairness.errors import InputError, did_you_mean

# A value that fewer people have is pooled, so that no model stores a name or an id.
MIN_CATEGORY_PEOPLE = 10
MAX_CATEGORIES = 250
_LEADING_ZEROS = re.compile(r"^0+(?=\d+$)")


class Column(Section):
    """An input of a model. Stored inside logged models: new fields need defaults."""

    name: str
    format: ColumnFormat
    written_name: str | None = None

    @property
    def takes_any_value(self) -> bool:
        return False

    def values_in(self, frame: pd.DataFrame) -> pd.Series:
        for name in filter(None, (self.name, self.written_name)):
            if (found := match_column(name, frame.columns)) is not None:
                return (conform_codes if self.takes_any_value else conform)(frame[found], self.format)
        hint = did_you_mean(self.name, map(str, frame.columns)) or " Add it to the data."
        raise InputError(f"The model needs the column {self.name!r}.{hint}")


class Feature(Column):
    categories: tuple[str, ...] | None = None  # keys; rare and unseen values share the code after the last

    @property
    def takes_any_value(self) -> bool:
        return self.categories is not None

    def encode(self, values: pd.Series) -> Floats:
        numbers: Floats
        if self.categories is not None:
            factor = factorize(values)
            # A caller's own read of the file may have turned the code 007 into 7.
            known = {_LEADING_ZEROS.sub("", key): code for code, key in enumerate(self.categories)}
            known |= {key: code for code, key in enumerate(self.categories)}
            codes = [known.get(key, len(self.categories)) for key in factor.keys]
            return np.array([*codes, np.nan])[factor.codes]
        if self.format.kind == "date":
            values = (values.astype("datetime64[us]") - pd.Timestamp(0)) / pd.Timedelta(days=1)
        numbers = values.to_numpy(dtype=float, na_value=np.nan)
        if np.isinf(numbers).any():
            raise InputError(f"Column {self.name!r} holds an infinity. Correct the value or leave it blank.")
        return numbers


def learn_feature(column: Column, values: pd.Series, people: Ints | None, categorical: bool) -> Feature:
    if column.format.kind in ("number", "date") and not categorical:
        return Feature(**dict(column))
    factor = factorize(values)
    counts = factor.counts
    if people is not None:
        distinct = pd.DataFrame({"code": factor.codes, "person": people}).drop_duplicates()["code"]
        counts = np.bincount(distinct + 1, minlength=len(counts) + 1)[1:]
    commonest = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
    kept = tuple(factor.keys[code] for code in commonest if counts[code] >= MIN_CATEGORY_PEOPLE)
    return Feature(**dict(column), categories=kept)


def encode(frame: pd.DataFrame, features: Sequence[Feature]) -> Floats:
    matrix = np.empty((len(frame), len(features)))
    for position, feature in enumerate(features):
        matrix[:, position] = feature.encode(feature.values_in(frame))
    return matrix
