"""Dates saved as numbers either sort by time, or are refused."""

import numpy as np
import pandas as pd
import pytest

from fairness.data.number_dates import has_year_last
from fairness.errors import InputError
from tests.fairness.helpers import split
from tests.samples import loan_settings, loans

DAYS = pd.date_range("2019-03-01", "2021-02-01")


def written(form, days=DAYS):
    return days.strftime(form).astype(float).to_numpy()


@pytest.mark.parametrize("form", ["%m%d%Y", "%d%m%Y", "%m%Y", "%m.%Y", "%m%d%y", "%d%m%y", "%m.%y", "%m%y"])
def test_the_year_last(form):
    assert has_year_last(np.unique(written(form)))


def test_days_before_months_within_one_year():
    assert has_year_last(written("%d%m%Y", DAYS[:200])) and not has_year_last(np.unique(written("%m.%Y", DAYS[:200])))


@pytest.mark.parametrize("form", ["%Y%m%d", "%Y%m", "%Y.%m", "%Y", "%y%m%d", "%y%m", "%Y%j", "%Y%m%d%H%M", "%m"])
@pytest.mark.parametrize("start", ["2010-03-01", "2019-03-01"])
def test_the_year_first(form, start):
    assert not has_year_last(np.unique(written(form, pd.date_range(start, periods=700))))


def test_counters_and_clocks():
    clocks = [np.arange(1.0, 5000), np.arange(100.0, 1200), np.arange(43_000.0, 45_000), 1.6e9 + np.arange(99) * 86400]
    assert not any(map(has_year_last, [*clocks, np.linspace(2019, 2021, 25), np.arange(1, 12, 0.25)]))


def test_an_audit_refuses_to_split_by_them():
    frame = loans(len(DAYS)).assign(day=written("%m%d%Y").astype(int))
    with pytest.raises(InputError, match=r"'day' seems to hold dates .* 2022-01-31"):
        split(frame, loan_settings(data={"time": "day"}))
