"""Columns as Python callers pass them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fairness
from fairness.data.columns import aligned, as_pandas
from fairness.errors import InputError

FRAME = pd.DataFrame({"y": [1, 0, 1, 0], "p": [1, 1, 0, 0], "sex": ["f", "f", "m", None], "age": [1, 2, 1, 2]})
LISTS = [["a"], ["a", "b"], ["b"], []]


@pytest.mark.parametrize("columns", ["sex", ["sex", "age"]])
def test_polars_is_assessed_like_pandas(columns):
    polars = pl.from_pandas(FRAME)
    expected = fairness.assess(FRAME.y, FRAME.p, FRAME[columns])
    assert fairness.assess(polars["y"], polars["p"], polars[columns]) == expected


def test_polars_keeps_its_names_and_is_matched_by_position():
    given = aligned({"X": pl.from_pandas(FRAME), "y": FRAME.y.set_axis([3, 2, 1, 0])})
    pd.testing.assert_frame_equal(given["X"], FRAME.set_axis([3, 2, 1, 0]))
    assert given["y"].tolist() == FRAME.y.tolist()


@pytest.mark.parametrize(
    "groups", [LISTS, pd.Series(LISTS), {"race": LISTS}, pl.Series(LISTS), np.array([{"a": 1}] * 4), ["a", *LISTS[1:]]]
)
def test_groups_that_are_lists_are_refused(groups):
    with pytest.raises(InputError, match="holds lists"):
        fairness.assess(FRAME.y, FRAME.p, groups)


@pytest.mark.parametrize("wide", [pl.Int128, pl.UInt128])
def test_polars_types_that_arrow_lacks_keep_their_values(wide):
    polars = pl.from_pandas(FRAME).cast({"y": wide, "age": wide})
    expected = fairness.assess(FRAME.y, FRAME.p, FRAME[["sex", "age"]])
    assert fairness.assess(polars["y"], polars["p"], polars[["sex", "age"]]) == expected
    for cells in ([2**100, 2**100 + 1], [2**60 + 1, None]):
        assert as_pandas(pl.Series(cells, dtype=wide)).tolist() == cells
    with pytest.raises(InputError, match="holds lists"):
        fairness.assess(FRAME.y, FRAME.p, pl.Series([[1]] * 4, dtype=pl.List(wide)))
