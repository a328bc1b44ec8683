"""Leaks, stand-ins and stray words are named, and honest features are not."""

import numpy as np
import pandas as pd
import pytest

from fairness.auditing.screening import feature_profile, screen, stray_word_notes
from fairness.data.features import Feature
from fairness.data.groups import group_rows
from fairness.data.reading import ColumnFormat
from fairness.results.data import LEAK_AUC
from fairness.results.screening_wording import screening_notes

ROWS = 3000
RACES = ["white", "black", "asian", "native", "other"]


def screened(features, labels, **sensitive):
    frame = pd.DataFrame(features).astype(float)
    columns = [group_rows(name, pd.Series(values)) for name, values in sensitive.items()]
    return screen(frame.to_numpy(), list(frame), [False] * frame.shape[1], labels, columns, False)


def races(rng):
    return pd.get_dummies(rng.choice(RACES, ROWS, p=[0.6, 0.15, 0.15, 0.01, 0.09]), dtype=int)


@pytest.mark.parametrize("blank", [np.nan, 0])
@pytest.mark.parametrize("denied_share", [0.15, 0.5])
def test_a_reason_for_denial_is_a_leak(blank, denied_share):
    rng = np.random.default_rng(0)
    denied = rng.random(ROWS) < denied_share
    filled = rng.random(ROWS) < np.where(denied, 0.078 / denied_share, 0.003)
    features = {"reason": np.where(filled, rng.integers(1, 9, ROWS), blank), "income": rng.normal(size=ROWS)}
    (leak,), _ = screened(features, (~denied).astype(int))
    assert leak.feature == "reason" and leak.strength < LEAK_AUC
    assert "'reason' is filled in" in screening_notes([leak], [])[0]


@pytest.mark.parametrize("base", [-4, -1, 0, 2])
def test_sparse_and_binary_features_with_an_honest_effect_are_not_named(base):
    rng = np.random.default_rng(1)
    flags = rng.random((ROWS, 40)) < rng.uniform(0.003, 0.4, 40)
    labels = (base + 0.8 * flags[:, 0] - 0.8 * flags[:, 1] + rng.logistic(size=ROWS) > 0).astype(int)
    features = {f"has_{at}": np.where(flags[:, at], 1, np.nan if at % 2 else 0) for at in range(40)}
    jobs = races(rng).add_prefix("job_").to_dict("series")
    assert screened(features | jobs, labels, has_disability=rng.random(ROWS) < 0.1) == ([], [])


@pytest.mark.parametrize("named", [["black"], ["white"], ["native"], ["black", "asian"]])
def test_the_rest_of_a_one_hot_race_is_named(named):
    rng = np.random.default_rng(2)
    race = races(rng)
    features = race.drop(columns=named).assign(owner=rng.random(ROWS) < 0.3)
    _, stand_ins = screened(features, rng.integers(0, 2, ROWS), **{name: race[name] for name in named})
    assert {each.feature for each in stand_ins} == set(RACES) - set(named)


def test_dummies_with_one_left_out_or_beside_their_source_are_named():
    rng = np.random.default_rng(3)
    race, labels = races(rng).add_prefix("race_"), rng.integers(0, 2, ROWS)
    rest = race.drop(columns=["race_white", "race_black"])
    for sensitive in ({"race_black": race.race_black}, {"origin": race.idxmax(axis=1)}):
        assert {each.feature for each in screened(rest, labels, **sensitive)[1]} == set(rest)


def test_one_word_among_numbers_is_placed_but_not_quoted():
    frame = pd.DataFrame(
        {
            "income": [f"{number},5" for number in range(300)],
            "rooms": list("123") * 100,
            "size": ["1", "2", "more"] * 100,
            "zip": [f"{number:05}" for number in range(300)],
            "job": "clerk",
        }
    )
    frame.loc[3, "income"] = "NA"
    frame.loc[41, ["income", "rooms"]] = "ask Ann"
    notes = stray_word_notes(frame, list(frame))
    assert [note.split()[1] for note in notes] == ["'income'", "'rooms'"]
    assert all("data row 42," in note and "Ann" not in note for note in notes)


def test_the_profile_holds_nobodys_value():
    salaries = np.r_[np.random.default_rng(0).uniform(20_000, 90_000, 500), 1_234_567.0]
    (entry,) = feature_profile(salaries[:, None], [Feature(name="salary", format=ColumnFormat(kind="number"))])
    assert entry.high <= 90_000 and entry.low % 1000 == entry.high % 1000 == 0 and entry.within > 0.95
