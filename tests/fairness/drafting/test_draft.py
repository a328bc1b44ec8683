"""The guesses in a drafted config."""

import numpy as np
import pandas as pd
import pytest

from fairness.config.loading import parse_config
from fairness.data.reading import ReadOptions
from fairness.drafting.columns import guess_missing, sounds_adverse
from fairness.drafting.draft import DraftRequest, draft_config
from tests.samples import loans


def test_a_mortgage_file_with_its_usual_traps(tmp_path):
    rng, frame = np.random.default_rng(0), loans(1500)
    deny = frame.pop("approved") == "no"
    race = rng.choice(["white", "black", "asian", "native", "other"], 1500, p=[0.6, 0.2, 0.1, 0.02, 0.08])
    frame = frame.join(pd.get_dummies(race, prefix="race", dtype=int)).assign(
        deny=deny.astype(int),
        reason=np.where(rng.random(1500) < np.where(deny, 0.16, 0.002), rng.choice(["debt", "history"], 1500), None),
        ratio=np.where(rng.random(1500) < 0.01, 999999.4, rng.random(1500).round(2)),
        years=frame.years.astype(object).mask(frame.index == 76, "seven"),
    )
    path = tmp_path / "data.csv"
    frame.to_csv(path, index=False)
    lines = draft_config(DraftRequest(str(path), path.name, "loans", "deny", ["race_black"], [], None, ReadOptions()))
    data = parse_config(lines.text(), tmp_path / "config.yaml").data
    assert set(data.drop) == {"reason", "race_white", "race_asian", "race_native", "race_other"}
    assert (data.missing, data.positive_is, data.categorical) == (("999999.4",), "adverse", ())
    assert any("'years'" in check and "data row 77" in check for check in lines.checks)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([*range(18, 90), 999], ["999"]),
        ([*range(0, 5000, 50), -999], ["-999"]),
        ([1, 2, 3, 4, 5, 98, 99], ["98", "99"]),
        ([*range(50), *[888888] * 3], ["888888"]),
        ([*range(100)], []),
        ([*range(0, 40_000, 500), 99999], []),  # a cap, not a gap
        ([*range(50), 123456], []),
    ],
)
def test_numbers_that_stand_for_missing(values, expected):
    assert guess_missing(pd.DataFrame({"x": values}), []).values == expected


def test_a_code_that_another_column_uses_is_left_to_the_user():
    guess = guess_missing(pd.DataFrame({"rating": [1, 2, 3, 99], "age": [20, 50, 80, 99]}), [])
    assert (guess.values, guess.doubtful) == ([], {"rating": ["99"]})


@pytest.mark.parametrize(
    ("label", "positive", "adverse"),
    [
        ("deny", "yes", True),
        ("LoanDenial", "1", True),
        ("deny", "no", False),
        ("approved", "0", True),
        ("no_default", "1", False),
        ("good_bad", "good", False),
        ("status", "refused", True),
        ("denver", "1", False),
    ],
)
def test_which_side_is_adverse(label, positive, adverse):
    assert sounds_adverse(label, [positive]) is adverse
