"""Which data is older, and whether a batch was trained on."""

import pandas as pd
import pytest

from fairness.config.schema import Config
from fairness.promotion.provenance import DataAge, provenance_of, why_older
from tests.projects import fair_loans
from tests.samples import loan_settings

DATA, ROWS = Config.model_validate(loan_settings()).data, fair_loans(1500)


def age(rows, modified=None, first_audited=0):
    return DataAge(str(rows), "data.csv", first_audited, provenance_of(ROWS[rows], ["skill", "club"], DATA, modified))


@pytest.mark.parametrize(
    ("challenger", "champion", "reason"),
    [
        (age(slice(1000), modified=9), age(slice(1500), modified=1), "the same rows and more"),
        (age(slice(1500), modified=1), age(slice(1000), modified=9), None),
        (age(slice(1000), modified=1), age(slice(1000), modified=9), None),
        (age(slice(1000), modified=1), age(slice(500, 1500), modified=9), "last changed before"),
        (age(slice(500, 1500), modified=9), age(slice(1000), modified=1), None),
        (age(slice(1000), first_audited=1), age(slice(500, 1500), first_audited=2), "audited before"),
    ],
)
def test_the_surest_sign_says_which_data_is_older(challenger, champion, reason):
    found = why_older(challenger, champion)
    assert found is None if reason is None else reason in found


def test_the_time_column_says_it_before_the_files_do():
    def ending(day, modified):
        rows = ROWS.assign(applied=pd.date_range(end=day, periods=len(ROWS), freq="h"))
        return DataAge(
            day, "data.csv", 0, provenance_of(rows, ["skill"], DATA.model_copy(update={"time": "applied"}), modified)
        )

    may, june = ending("2025-05-01", modified=9), ending("2025-06-01", modified=1)
    assert "data.time" in why_older(may, june) and why_older(june, may) is None
