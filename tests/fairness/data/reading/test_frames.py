"""Frames in memory follow the rules of files."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fairness.data.reading import ReadOptions, read_table, table_of
from fairness.errors import InputError
from tests.fairness.data.reading.helpers import values


def test_a_frame_reads_as_its_parquet_file(tmp_path):
    frame = pd.DataFrame(
        {
            " Sex ": pd.Categorical(["f", "m ", None], categories=["m ", "f", "unused"]),
            "id": [7, 8, 9],
            "long": [2**62, 2**62 + 1, 3],
            "income": ["1,234.5", "?", "NA"],
            "age": [30, -999, 41],
            "share": np.array([0.1, np.nan, 2], dtype="float32"),
            "owner": pd.array([True, None, False]),
            "count": pd.array([1, None, 3]),
            "code": pd.Categorical([3, 1, 3]),
            "day": pd.date_range("2024-01-01", periods=3, tz="CET"),
        },
        index=[5, 5, 2],
    )
    frame.to_parquet(tmp_path / "data.parquet")
    before, options, roles = frame.copy(), ReadOptions(missing=["-999"]), {"needed": ["sex"], "as_text": ["id"]}
    expected = read_table(str(tmp_path / "data.parquet"), options, **roles)
    for given in (frame, pl.from_pandas(frame)):
        table = table_of(given, options, **roles)
        pd.testing.assert_frame_equal(table.frame, expected.frame)
        assert (table.formats, table.repairs) == (expected.formats, expected.repairs)
        table.frame.loc[0, "long"] = 0
    pd.testing.assert_frame_equal(frame, before)


def test_what_parquet_could_not_store():
    frame = pd.DataFrame(
        {
            0: [1, "2.5", np.nan],
            1: ["a", 2, pd.NA],
            "band": pd.cut([20, 50, np.nan], [0, 40, 99]),
            "mixed": pd.Categorical([1, "x", None]),
            "sparse": pd.arrays.SparseArray([0, 0, 1]),
        }
    )
    assert values(table_of(frame, ReadOptions(), needed=["0"])) == {
        "0": [1, 2.5, None],
        "1": ["a", "2", None],
        "band": ["(0, 40]", "(40, 99]", None],
        "mixed": ["1", "x", None],
        "sparse": [0, 0, 1],
    }


def test_an_index_is_a_column_only_where_it_is_needed():
    frame = pd.DataFrame({"id": ["a", "b"], "row": [4, 2], "x": [1, 2]}).set_index(["id", "row"])
    assert values(table_of(frame, ReadOptions(), needed=["id"])) == {"x": [1, 2], "id": ["a", "b"]}


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"sex": []}), "no rows"),
        (pd.DataFrame({"sez": [1]}), "no column 'sex'. Did you mean 'sez'"),
        (pd.DataFrame({"sex": [["f"], ["m"]]}), "holds lists"),
        (pl.LazyFrame({"sex": [1]}), "not a LazyFrame"),
        ("data.csv", "not a str"),
    ],
)
def test_refusals(frame, message):
    with pytest.raises(InputError, match=message):
        table_of(frame, ReadOptions(), needed=["sex"])


@pytest.mark.parametrize("wide", [pl.Int128, pl.UInt128])
def test_polars_types_that_arrow_lacks(wide):
    cells = {"count": [1, None], "id": [2**100, 2**100 + 1], "tags": [[1], []]}
    frame = pl.DataFrame(cells, {"count": wide, "id": wide, "tags": pl.List(wide)})
    read = values(table_of(frame, ReadOptions()))
    assert (read["count"], read["id"]) == ([1, None], [str(number) for number in cells["id"]])
    with pytest.raises(InputError, match="'tags' holds lists"):
        table_of(frame, ReadOptions(), needed=["tags"])
