"""The guesses in a drafted config."""

import numpy as np
import pandas as pd
import pytest

from fairness.config.loading import parse_config
from fairness.data.reading import ReadOptions
from fairness.drafting.columns import guess_missing, sounds_adverse
from fairness.drafting.draft import DraftRequest, draft_config
from tests.data_files import public_file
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
        ([1, 2, 1111], ["1111"]),
        (["<25", "25-34", "35-64", ">64", "8888"], ["8888"]),
        (["1-9", "10-99", "100-9999"], []),
        ([*map(str, range(20)), *["Exempt"] * 80], ["exempt"]),
        (["clerk", "nurse", "unknown"], []),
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


def drafted(data, tmp_path, label="approved", sensitive=("sex",), positive=(), **more):
    if isinstance(data, pd.DataFrame):
        data.to_csv(tmp_path / "data.csv", index=False)
        data = tmp_path / "data.csv"
    lines = draft_config(DraftRequest(str(data), "d.csv", "d", label, sensitive, positive, None, ReadOptions(), **more))
    return parse_config(lines.text(), tmp_path / "config.yaml").data, lines.text()


def reason_for(name, text):
    return next(line for line in text.splitlines() if f"- {name} " in line).rpartition("  # ")[2]


@pytest.mark.slow
def test_the_public_mortgage_file(tmp_path):
    file, sensitive = public_file("hmda_2024.csv"), ["derived_race", "derived_sex"]
    data, text = drafted(file, tmp_path, "action_taken", sensitive, ["1", "2", "8"])
    kept = set(pd.read_csv(file, nrows=0)) - {*data.drop, *sensitive}
    barred = ("race", "ethnicity", "_sex", "applicant_age", "minority", "denial", "interest_rate", "purchaser", "hoepa")
    assert [name for name in kept if any(word in name for word in (*barred, "spread", "credits", "points"))] == []
    assert kept >= {"income", "loan_amount", "loan_to_value_ratio", "debt_to_income_ratio", "loan_purpose"}
    assert data.exclude == {"action_taken": ("4", "5")} and data.min_group_size < 70
    assert "reference: White" in text and "'Joint'" in reason_for("co-applicant_age", text)


def test_recodings_are_dropped_whatever_their_names(tmp_path):
    rng, frame = np.random.default_rng(0), loans(1500)
    first = np.where(frame.sex == "male", 1, 2)
    frame = frame.assign(sex=frame.sex.mask(rng.random(1500) < 0.3, "Joint"), q7=first)
    frame["q8"] = np.where((frame.sex == "female") & (rng.random(1500) < 0.4), rng.integers(1, 4, 1500), np.nan)
    data, text = drafted(frame.assign(age=rng.integers(18, 80, 1500), gender_at_birth=frame.job), tmp_path)
    assert set(data.drop) == {"q7", "q8", "gender_at_birth"}
    assert "proxy for 'sex'" in reason_for("club", text) and "some law protects" in reason_for("age", text)


def test_a_column_with_no_blank_is_not_said_to_be_filled_in(tmp_path):
    frame = loans(1500)
    frame["fee"] = ((frame.approved == "yes") & (frame.years < 10)).astype(int)
    reason = reason_for("fee", drafted(frame, tmp_path)[1])
    assert f"100.0% are positive where it is not '0' ({frame.fee.sum()} rows)" in reason and "filled" not in reason


def test_padded_numbers_are_the_id(tmp_path):
    frame = loans(600).drop(columns="person").assign(account=[f"{number:07}" for number in range(600)])
    assert drafted(frame, tmp_path)[0].id == "account"


@pytest.mark.parametrize(("negative", "excluded"), [("Denied", {"approved": ("Withdrawn",)}), ("Failed", {})])
def test_withdrawn_is_no_decision_only_beside_a_refusal(tmp_path, negative, excluded):
    frame = loans(600).replace({"no": negative})
    frame.loc[:49, "approved"] = "Withdrawn"
    data, text = drafted(frame, tmp_path, positive=["yes"])
    assert data.exclude == excluded and ("'Withdrawn (50)' all count as negative" in text) != bool(excluded)


def test_refusals_are_not_excluded_for_lacking_the_terms_of_a_loan(tmp_path):
    frame = loans(900)
    action = np.where(frame.approved == "no", 3, np.where(frame.years < 5, 2, 1))
    frame = frame.assign(approved=action, rate=frame.skill.where(action < 3), spread=frame.club.where(action < 3))
    assert drafted(frame, tmp_path, positive=["1"])[0].exclude == {}


def test_ages_with_a_word_among_them_get_bins(tmp_path):
    frame = loans(900).assign(age=[*["Not stated"] * 100, *np.random.default_rng(0).integers(18, 80, 800)])
    data, text = drafted(frame, tmp_path, sensitive=["age"], keep_groups=["not stated"])
    assert (data.bins, data.keep_groups) == ({"age": (25, 40, 60)}, ("not stated",)) and "as not stated" not in text
