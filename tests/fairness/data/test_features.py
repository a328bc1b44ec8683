"""A served column is encoded as it was in training, or the caller is warned."""

import io

import numpy as np
import pandas as pd
import pytest

from fairness.data.features import Column, UnknownValuesWarning, encode, learn_feature
from fairness.data.reading import ColumnFormat, format_of

pytestmark = pytest.mark.filterwarnings("error")


def learned(values):
    values = pd.Series(values)
    return learn_feature(Column(name="x", format=format_of(values)), values, None, True)


def encoded(feature, values):
    return encode(pd.DataFrame({"x": values}), [feature])[:, 0].tolist()


@pytest.mark.parametrize("trained", ["float32", "float64", "str"])
@pytest.mark.parametrize("served", ["float32", "float64", "str"])
def test_codes_match_in_any_precision(trained, served):
    feature = learned(pd.Series([1.1, 2.2, 3.3] * 10).astype(trained))
    assert encoded(feature, pd.Series([3.3, 1.1, 2.2, 4.4]).astype(served)) == [2, 0, 1, 3]


def test_close_codes_stay_apart():
    assert encoded(learned([2**24 + 1, 1.1] * 10), [2**24, 1.10000001]) == [2, 2]


def test_a_missing_marker_matches_in_float32():
    column = Column(name="x", format=ColumnFormat(kind="number", missing=("999999.4",)))
    values = column.values_in(pd.DataFrame({"x": [999999.4, 2]}, dtype="float32"))
    assert values.isna().tolist() == [True, False]


def test_a_mostly_unknown_column_is_warned_of_unless_training_was_like_that():
    strangers = [f"name {number}" for number in range(30)]
    with pytest.warns(UnknownValuesWarning, match="Most values of column 'x'"):
        assert encoded(learned(["a", "b"] * 10), ["a", *strangers]) == [0] + [2] * 30
    assert encoded(learned(["a"] * 10 + strangers), strangers) == [1] * 30


def test_a_category_that_pandas_took_for_missing_is_warned_of():
    feature, text = learned(["EU", "NA"] * 10), "x,y\nEU,1\nNA,1\n,1\n"
    with pytest.warns(UnknownValuesWarning, match="keep_default_na=False"):
        encoded(feature, pd.read_csv(io.StringIO(text)).x)
    careful = pd.read_csv(io.StringIO(text), keep_default_na=False, na_values=[""])
    np.testing.assert_array_equal(encoded(feature, careful.x), [0, 1, np.nan])
