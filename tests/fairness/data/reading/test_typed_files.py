"""Workbooks, Parquet and JSON, and reading in batches."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fairness.data.reading import ReadOptions, options, read_batches, read_table
from fairness.errors import InputError
from tests.fairness.data.reading.helpers import joined, values

TABLE = [["g", "y"], ["a", 1], ["b", 0]]


@pytest.fixture
def workbook(tmp_path):
    def save(edit=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        if edit:
            edit(book.worksheets[0])
        book.save(tmp_path / "book.xlsx")
        return str(tmp_path / "book.xlsx")

    return save


@pytest.fixture
def parquet(tmp_path):
    def save(table):
        pq.write_table(pa.table(table), tmp_path / "data.parquet", row_group_size=1024)
        return str(tmp_path / "data.parquet")

    return save


def test_the_one_sheet_with_a_table_is_found(workbook):
    rows = [["Title"], [], *([None, *row] for row in TABLE)]
    assert values(read_table(workbook(About=[["Read me"]], Data=rows))) == {"g": ["a", "b"], "y": [1, 0]}


def test_two_tables_need_a_choice(workbook):
    path = workbook(Old=TABLE, New=TABLE[:2])
    with pytest.raises(InputError, match=r"'Old', 'New'.*`sheet`"):
        read_table(path, needed=["y"])
    with pytest.raises(InputError, match="Did you mean 'New'"):
        read_table(path, ReadOptions(sheet="Neww"))
    assert len(read_table(path, ReadOptions(sheet="new")).frame) == 1


def test_a_number_format_keeps_leading_zeros(workbook):
    def pad(sheet):
        sheet["A2"].number_format = "00000"

    assert values(read_table(workbook(pad, S=[["zip", "y"], [501, 1], [10001, 0]])))["zip"] == [
        "00501",
        "10001",
    ]


def test_a_stored_number_is_not_reread_with_a_decimal_comma(workbook):
    path = workbook(S=[["g", "x"], ["a", 1.234], ["b", "2,5"]])
    assert values(read_table(path))["x"] == [1.234, 2.5]


def test_bad_workbooks(workbook, write):
    with pytest.raises(InputError, match="never calculated"):
        read_table(workbook(S=[*TABLE, ["c", "=1+0"]]))
    with pytest.raises(InputError, match="limit"):
        read_table(workbook(lambda sheet: sheet.cell(10_000, 5_000, "x"), S=TABLE))
    with pytest.raises(InputError, match="is empty"):
        read_table(workbook(S=[]))
    with pytest.raises(InputError, match="truncated"):
        read_table(write(Path(workbook(S=TABLE)).read_bytes()[:-100]))


def test_parquet_types(parquet):
    table = {
        "money": [Decimal("1.234"), None],
        "small": pa.array([1, 2], pa.uint8()),
        "group": pa.DictionaryArray.from_arrays([0, 1], ["1", "2", "unused"]),
        "when": pa.array([0, None], pa.timestamp("ns", "Europe/Paris")),
        "tags": [[1], None],
        "__index_level_0__": [5, 3],
    }
    assert values(read_table(parquet(table))) == {
        "money": [1.234, None],
        "small": [1, 2],
        "group": [1, 2],
        "when": [pd.Timestamp(0), None],
        "tags": ["[1]", None],
    }


def test_bad_parquet(parquet, write, monkeypatch):
    with pytest.raises(InputError, match="truncated"):
        read_table(write(Path(parquet({"x": [1]})).read_bytes()[:-5]))
    with pytest.raises(InputError, match="no rows"):
        read_table(parquet({"x": pa.array([], pa.int8())}))
    with pytest.raises(InputError, match="twice"):
        read_table(parquet(pa.table([[1], [2]], names=["x", "x"])), needed=["x"])
    monkeypatch.setattr(options, "MAX_TABLE_CELLS", 5)
    with pytest.raises(InputError, match="held in memory"):
        read_table(parquet({"x": range(6)}))
    assert len(list(read_batches(parquet({"x": range(6)})))) == 1


def test_a_repeated_long_text_is_refused_before_it_is_expanded(tmp_path):
    repeated = pa.DictionaryArray.from_arrays(np.zeros(100_000, dtype=np.int32), ["x" * 900_000])
    pq.write_table(pa.table({"x": repeated}), tmp_path / "t.parquet")
    with pytest.raises(InputError, match="bytes of text"):
        read_table(str(tmp_path / "t.parquet"))


def test_json_with_mixed_types_and_absent_keys(read):
    expected = {"a": [1, 2], "b": [None, "x"]}
    assert values(read('// export\n{"a": 1}\n\n{"b": "x", "a": "2"}')) == expected
    assert values(read('[\n {"a": 1},\n {"a": 2, "b": "x"}\n]')) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1}\n{"a": ', "line 2: not valid JSON"),
        ('{"a": 1}\n[1]', "line 2: expected a record"),
        ('{"a": 1, "a": 2}', "'a' appears twice"),
        ('{"a": Infinity}', "infinite"),
        ('{"a": ' + "[" * 100_000, "not valid JSON"),
        ("[]", "no rows"),
    ],
    ids=range(6),
)
def test_bad_json(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("early", "late", "first"),
    [("1", "007", "1"), ("1.50", "x", "1.50"), ("1.234", "0,5", 1234), ("NA", "a", "NA"), ("NA", "1", None)],
)
def test_a_late_cell_decides_for_earlier_batches(write, parquet, small_batches, early, late, first):
    text = write("g;x\n" + f"a;{early}\n" * 200 + f"a;{late}\n")
    for path in (text, parquet({"g": ["a"] * 2001, "x": [early] * 2000 + [late]})):
        batches = list(read_batches(path, needed=["x"], only_needed=True))
        whole = read_table(path, needed=["x"], only_needed=True)
        assert len(batches) > 1
        assert joined(batches) == values(whole)
        assert joined(batches)["x"][0] == first
        assert [repair for batch in batches for repair in batch.repairs] == list(whole.repairs)


def test_long_ids_are_never_rounded(parquet, small_batches):
    path = parquet({"id": [2**60 + 1] * 1500 + [None]})
    assert joined(read_batches(path))["id"][-2:] == values(read_table(path))["id"][-2:] == [str(2**60 + 1), None]


def test_parquet_text_comes_as_cleaned_categories(parquet):
    path = parquet({"g": ["a", " a", "?", None, "b"]})
    (batch,) = read_batches(path, needed=["g"], only_needed=True)
    assert batch.frame["g"].cat.categories.tolist() == ["a", "b"]
    assert values(batch)["g"] == ["a", "a", None, None, "b"]


def test_the_categories_of_ids_do_not_pile_up(tmp_path, small_batches):
    pq.write_table(pa.table({"id": [f"p{row}" for row in range(20_000)]}), tmp_path / "t.parquet")
    batches = read_batches(str(tmp_path / "t.parquet"), needed=["id"], only_needed=True)
    assert max(len(batch.frame["id"].cat.categories) for batch in batches) == 1024


def test_rows_are_numbered_across_batches(parquet, small_batches):
    with pytest.raises(InputError, match="row 2,001, column 'x'"):
        list(read_batches(parquet({"x": [0.5] * 2000 + [np.inf]})))
