"""Stata, SPSS and SAS files, and the extras that they and Delta tables need."""

import gzip
import sys
from datetime import date

import pandas as pd
import pyreadstat
import pytest

from fairness.data.reading import read_table
from fairness.errors import InputError
from tests.fairness.data.reading.helpers import values

PLAIN = {"sex": ["F", "M", "Mädchen", None], "hired": [0, 1, 0, 1], "pay": [1.5, None, 0.0, 2.0]}
WRITERS = {
    "stata": pyreadstat.write_dta,
    "stata 8": lambda frame, path: pyreadstat.write_dta(frame, path, version=8),
    "spss": pyreadstat.write_sav,
    "zsav": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "xpt 8": pyreadstat.write_xport,
    "xpt 5": lambda frame, path: pyreadstat.write_xport(frame, path, file_format_version=5),
}


@pytest.mark.parametrize("form", WRITERS)
def test_a_file_gives_what_was_saved(tmp_path, form):
    saved = PLAIN | {"sex": ["F", "M", "X", None]} if form == "stata 8" else PLAIN
    WRITERS[form](pd.DataFrame(saved).assign(day=date(2024, 1, 31)), tmp_path / "t")
    (tmp_path / "packed").write_bytes(gzip.compress((tmp_path / "t").read_bytes()))
    for name in ("t", "packed"):
        table = read_table(str(tmp_path / name))
        assert {name: values(table)[name] for name in saved} == saved
        assert table.frame.hired.dtype == "int64" and (table.frame.day == "2024-01-31").all()


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_codes_get_their_labels_and_a_quantity_stays_one(tmp_path, write):
    frame = pd.DataFrame({"sex": [1, 2, 9, 3, 1], "age": [20, 89, 999, 40, 50]})
    labels = {"sex": {1: "Male", 2: "Female", 9: "Refused"}, "age": {89: "89 or older", 999: "Don't know"}}
    write(frame, tmp_path / "t", variable_value_labels=labels)
    table = read_table(str(tmp_path / "t"))
    assert values(table) == {"sex": ["Male", "Female", "Refused", "3", "Male"], "age": [20, 89, None, 40, 50]}
    assert len(table.repairs) == 2


def test_the_formats_own_missing_values_are_blanks(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"x": [1.0, 98.0, 2.0]}), tmp_path / "spss", missing_ranges={"x": [98.0]})
    pyreadstat.write_dta(pd.DataFrame({"x": [1.0, "a", 2.0]}), tmp_path / "stata", missing_user_values={"x": ["a"]})
    assert [values(read_table(str(tmp_path / name))) for name in ("spss", "stata")] == [{"x": [1, None, 2]}] * 2


@pytest.mark.parametrize("form", ["stata", "spss", "zsav", "xpt 5", "xpt 8"])
def test_a_truncated_file_is_refused(tmp_path, form):
    WRITERS[form](pd.concat([pd.DataFrame(PLAIN)] * 200), tmp_path / "t")
    whole = (tmp_path / "t").read_bytes()
    (tmp_path / "t").write_bytes(whole[: len(whole) * 3 // 4 + 1])
    with pytest.raises(InputError, match="truncated"):
        read_table(str(tmp_path / "t"))


def test_an_absent_extra_is_named(tmp_path, monkeypatch):
    pyreadstat.write_sav(pd.DataFrame(PLAIN), tmp_path / "t")
    (tmp_path / "table" / "_delta_log").mkdir(parents=True)
    for package, source, extra in (("pyreadstat", "t", "readstat"), ("deltalake", "table", "delta")):
        monkeypatch.setitem(sys.modules, package, None)
        with pytest.raises(InputError, match=rf"evenhand\[{extra}\]"):
            read_table(str(tmp_path / source))
