"""Public data sets read as they are published."""

import pytest

from fairness.data.reading import ReadOptions, read_table
from tests.data_files import public_file

ADULT_COLUMNS = (
    "age workclass fnlwgt education education-num marital-status occupation relationship race sex "
    "capital-gain capital-loss hours-per-week native-country income"
)


@pytest.mark.parametrize(
    ("name", "rows", "column", "dtype"),
    [
        ("cps1988_wages.csv", 28_155, "wage", "float64"),
        ("compas.csv", 7_214, "age_cat", "str"),
        ("acs_income.parquet", 332_900, "PINCP", "int64"),
        ("bank-full.csv", 45_211, "age", "int64"),
        ("student-por.csv", 649, "G1", "int64"),
        ("student-dropout.csv", 4_424, "Daytime/evening attendance", "int64"),
        ("default of credit card clients.xlsx", 30_000, "default payment next month", "int64"),
        ("resume_callbacks.csv", 4_870, "received_callback", "int64"),
    ],
)
@pytest.mark.slow
def test_rows_and_types(name, rows, column, dtype):
    frame = read_table(str(public_file(name))).frame
    assert (len(frame), str(frame[column].dtype)) == (rows, dtype)


def test_adult_as_a_glob():
    source = str(public_file("adult.data").with_name("adult.*"))
    frame = read_table(source, ReadOptions(columns=ADULT_COLUMNS.split())).frame
    assert (len(frame), frame["age"].dtype) == (48_842, "int64")
    assert set(frame["income"]) == {"<=50K", ">50K", "<=50K.", ">50K."}


def test_diabetes_has_question_marks_for_missing_and_none_as_a_value():
    frame = read_table(str(public_file("diabetic_data.csv.gz"))).frame
    assert (len(frame), frame["race"].isna().sum()) == (101_766, 2_273)
    assert "None" in set(frame["A1Cresult"])
