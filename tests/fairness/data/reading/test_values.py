"""What cells mean, in a file and in a served model's input."""

import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from fairness.data.reading import ColumnFormat, conform
from fairness.errors import InputError
from tests.fairness.data.reading.helpers import values

NUMBER, DATE = ColumnFormat(kind="number"), ColumnFormat(kind="date")


def column_file(cells, delimiter=";"):
    return f"g{delimiter}x\n" + "".join(f'a{delimiter}"{cell}"\n' for cell in cells)


COLUMNS = [
    (["1", "-2", "+3"], [1, -2, 3], "int64"),
    (["1", "", "?", "NA", "null", "None", "#DIV/0!"], [1, *[None] * 6], "float64"),
    (["1,5", "1.234", "1.234.567,25"], [1.5, 1234, 1234567.25], "float64"),
    (["1.5", "1,234", "12,34,567"], [1.5, 1234, 1234567], "float64"),
    (["1,234", "0,5"], [1.234, 0.5], "float64"),
    (["1.234e-05", "2"], [1.234e-05, 2], "float64"),
    (["1\xa0234", "1'000", "\uff11\uff12"], [1234, 1000, 12], "int64"),
    (["(3.5)", "\u22122", "4-", "-$1", "$-1"], [-3.5, -2, -4, -1, -1], "float64"),
    (["1.234,5 €", "7 €"], [1234.5, 7], "float64"),
    (["7%", "12.3 %", "0"], [0.07, 0.123, 0], "float64"),
    (["9007199254740993", "1"], [9007199254740993, 1], "int64"),
    (["TRUE", "false"], [True, False], "bool"),
    (["True", "NA"], [True, None], "boolean"),
    (["", "?"], [None, None], "float64"),
    ([" a ", "None", "NA", "?"], ["a", "None", "NA", None], "str"),
    (["9007199254740993", ""], ["9007199254740993", None], "str"),
    (["31/01/2024", "01/02/2024"], [datetime(2024, 1, 31), datetime(2024, 2, 1)], "datetime64[us]"),
    (["1/31/24", "1/2/2024 1:05 PM"], [datetime(2024, 1, 31), datetime(2024, 1, 2, 13, 5)], "datetime64[us]"),
    (["01.02.2024", "1 Feb 2024", "February 1st, 2024"], [datetime(2024, 2, 1)] * 3, "datetime64[us]"),
    (["2024-02-01T02:00:00+02:00", "NaT"], [datetime(2024, 2, 1), None], "datetime64[us]"),
]
TEXTS = [
    ["007", "12"],
    ["1", "about 2"],
    ["5%", "5"],
    ["$5", "5 €"],
    ["0x1F", "1_000"],
    ["<30", ">30"],
    ["18-25", "65+"],
    ["10²", "1"],
    ["1,2,3", "4"],
    ["2024-02-30", "2024-02-01"],
    ["99999999999999999999", "1"],
]


@pytest.mark.parametrize(("cells", "expected", "dtype"), COLUMNS + [(text, text, "str") for text in TEXTS])
def test_columns(read, cells, expected, dtype):
    for step in (1, -1):
        table = read(column_file(cells[::step]))
        assert values(table)["x"] == expected[::step]
        assert str(table.frame["x"].dtype) == dtype


@pytest.mark.parametrize(("cells", "expected", "dtype"), [case for case in COLUMNS if case[2] != "str"])
def test_a_served_model_reads_each_cell_as_training_did(read, cells, expected, dtype):
    known = ColumnFormat.model_validate_json(read(column_file(cells)).formats["x"].model_dump_json())
    for cell, value in zip(cells, expected, strict=True):
        value = float(value) if type(value) is int else value
        assert values(conform(pd.Series([cell]), known).to_frame("x"))["x"] == [value]


@pytest.mark.parametrize(
    ("cells", "delimiter", "key", "choice", "first"),
    [
        (["1.234", "5"], ";", "decimal", ",", 1234),
        (["1,234", "5"], ";", "decimal", ",", 1.234),
        (["1,234", "5"], "\t", "decimal", ".", 1234),
        (["1,234", "1,5", "1.5"], ",", "decimal", ".", 1234),
        (["01/02/2024"], ",", "date_order", "day_first", datetime(2024, 2, 1)),
        (["01/02/2024"], ",", "date_order", "month_first", datetime(2024, 1, 2)),
    ],
)
def test_ambiguity_names_the_setting_that_settles_it(read, cells, delimiter, key, choice, first):
    text = column_file(cells, delimiter)
    with pytest.raises(InputError, match=f"column 'x'.*`{key}`"):
        read(text)
    assert values(read(text, **{key: choice}))["x"][0] == first


def test_commas_between_cells_imply_a_decimal_point(read):
    assert values(read('a,b\n1.234,"52,000"\n')) == {"a": [1.234], "b": [52000]}


def test_other_columns_settle_a_doubt_even_if_not_asked_for(read):
    assert values(read("a;b\n1.234;0,5\n", needed=["a"], only_needed=True)) == {"a": [1234]}


def test_a_setting_that_the_column_contradicts_is_refused(read):
    with pytest.raises(InputError, match="Correct or remove `decimal`"):
        read(column_file(["1.234", "2.5"]), decimal=",")


def test_known_formats_settle_doubts_but_yield_to_evidence(read):
    known = {"X": ColumnFormat(kind="number", decimal=",")}
    assert values(read(column_file(["1.234"]), known=known))["x"] == [1234]
    assert values(read(column_file(["1.234", "2.5"]), known=known))["x"] == [1.234, 2.5]


def test_known_formats_force_the_kind(read):
    kinds = {"a": "text", "b": "number", "c": "boolean", "d": "date"}
    table = read("a,b,c,d\n1.50,007,1,\n", known={name: ColumnFormat(kind=kinds[name]) for name in kinds})
    assert values(table) == {"a": ["1.50"], "b": [7], "c": [True], "d": [None]}
    assert table.frame["d"].dtype.kind == "M"
    with pytest.raises(InputError, match="row 2, column 'x': 'few' is not a number"):
        read(column_file(["1", "few"]), known={"x": NUMBER})


def test_ids_stay_as_written(read):
    assert values(read("ID,y\n1.10,1\n12E3,0\n", as_text=["id", "absent"]))["ID"] == ["1.10", "12E3"]


def test_extra_missing_markers(read):
    text = "g,x\nNone,-999.0\nb,2\n"
    assert "`missing`" in read(text).repairs[0]
    table = read(text, missing=["None", "-999"])
    assert values(table) == {"g": [None, "b"], "x": [None, 2]}
    assert conform(pd.Series(["None", "b"], dtype="category"), table.formats["g"]).isna().tolist() == [1, 0]
    assert conform(pd.Series([-999, 2]), table.formats["x"]).isna().tolist() == [1, 0]


@pytest.mark.parametrize(
    ("column", "known", "expected"),
    [
        (pd.Series([1, None], dtype="Int64"), NUMBER, [1, None]),
        (pd.Series([Decimal("1.5"), "2", 3, None, True]), NUMBER, [1.5, 2, 3, None, 1]),
        (pd.Series(["1", "?"], dtype="category"), NUMBER, [1, None]),
        (pd.Series([1.234, "1.234"]), ColumnFormat(kind="number", decimal=","), [1.234, 1234]),
        (pd.Series([None]), NUMBER, [None]),
        (pd.Series([], dtype=object), NUMBER, []),
        (pd.Series([np.nan]), DATE, [None]),
        (pd.Series([date(2024, 1, 2), "2024-01-02"]), DATE, [datetime(2024, 1, 2)] * 2),
        (pd.Series(pd.to_datetime(["2024-01-02 01:00+01:00"])), DATE, [datetime(2024, 1, 2)]),
    ],
)
def test_conform_takes_any_dtype(column, known, expected):
    column.index += 5
    result = conform(column, known)
    assert values(result.to_frame("x"))["x"] == expected
    assert result.index.equals(column.index)
    assert str(result.dtype) == ("float64" if known.kind == "number" else "datetime64[us]")


@pytest.mark.parametrize(
    ("cell", "known"),
    [("few", NUMBER), (np.inf, NUMBER), ("1,234", NUMBER), ([1], NUMBER), (45000, DATE), ("1/2/2024", DATE)],
)
def test_conform_refuses_by_column(cell, known):
    with pytest.raises(InputError, match="Column 'pay'"):
        conform(pd.Series([cell], name="pay"), known)


@pytest.mark.slow
def test_conform_loads_no_file_reader():
    code = (
        "import sys, fairness.data.reading.formats\n"
        "assert not {'fairness.data.reading.tables', 'fsspec', 'openpyxl', 'sqlalchemy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
