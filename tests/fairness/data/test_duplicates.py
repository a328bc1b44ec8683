"""Copies are told from people who look alike."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from fairness.data.duplicates import Cells, find_duplicates
from fairness.data.hashing import hash_frame
from tests.data_files import ADULT
from tests.samples import coarse_loans, loans


def duplicates(frame, ids=None, are_copies=False):
    return find_duplicates(Cells.of(frame), [pd.factorize(frame.sex)[0]], ids, are_copies)


def surplus(frame, ids=None):
    """The rows that are suspected to be copies of an earlier one."""
    twins = duplicates(frame, ids).twins
    return np.zeros(len(frame), dtype=bool) if twins is None else twins != np.arange(len(frame))


@pytest.mark.parametrize("copied", [1, 40, 1000])
def test_copies_of_rows_with_amounts_are_all_found(copied):
    rows = loans(1000).drop(columns="person")
    assert np.flatnonzero(surplus(pd.concat([rows, rows[:copied]]))).tolist() == list(range(1000, 1000 + copied))


@pytest.mark.parametrize("rows", [200, 2000, 20_000])
@pytest.mark.parametrize("seed", range(3))
def test_people_with_a_few_categories_are_not_copies(rows, seed):
    assert not surplus(coarse_loans(rows, seed)).any()


@pytest.mark.parametrize("times", [2, 3])
def test_an_export_of_look_alikes_that_lies_there_several_times_counts_once(times):
    rows = coarse_loans(5000)
    everything = pd.concat([rows] * times)
    assert sorted(hash_frame(everything[~surplus(everything)])) == sorted(hash_frame(rows))


def test_one_groups_copies_are_found_among_look_alikes():
    rows = coarse_loans(5000)
    assert surplus(pd.concat([rows, rows[rows.sex == "female"]])).sum() == (rows.sex == "female").sum()


def test_one_decision_of_one_group_that_is_doubled_among_look_alikes_is_found():
    rows = pd.read_csv(ADULT)[["sex", "income", "education-num", "relationship"]]
    doubled = rows[(rows.sex == "Female") & (rows.income == ">50K")]
    assert surplus(pd.concat([rows, doubled, rows[:30]])).sum() > 0.8 * len(doubled)


def test_columns_that_depend_on_each_other_do_not_make_copies():
    adult = pd.read_csv(ADULT).drop(columns="fnlwgt")
    assert adult.duplicated().mean() > 0.1 and surplus(adult).mean() < 0.002


def test_a_score_does_not_make_copies_of_people_who_look_alike():
    adult = pd.read_csv(ADULT).drop(columns="fnlwgt")
    scored = adult.assign(score=hash_frame(adult.drop(columns=["income", "sex"])) / 2.0**64)
    assert surplus(scored).mean() < 0.002 and surplus(scored.assign(hired=scored.score > 0.8)).mean() < 0.002
    assert surplus(pd.concat([scored, scored[:20_000]])).sum() >= 20_000


def test_copies_are_found_where_a_key_of_two_columns_determines_the_score():
    rows = loans(5000)[["sex", "skill"]].assign(day=np.arange(5000) // 50, ticket=np.arange(5000) % 50)
    assert surplus(pd.concat([rows, rows[:1000]])).sum() == 1000
    assert surplus(pd.concat([rows, rows[:100], rows[:100]])).sum() == 200


def test_a_ratio_to_three_decimals_makes_no_copies():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        ratio, smaller = rng.normal(0.33, 0.1, 2400).round(3), rng.random(2400) < 0.14
        denied = rng.random(2400) < 0.1 + 0.15 * smaller + 0.3 * (ratio > 0.45)
        assert not surplus(pd.DataFrame({"sex": smaller, "ratio": ratio, "denied": denied})).any()


@pytest.fixture(scope="module")
def boosted():
    adult = pd.read_csv(ADULT)
    features = pd.get_dummies(adult[["age", "education-num", "relationship", "capital-gain", "hours-per-week"]])
    score = HistGradientBoostingClassifier(random_state=0).fit(features, adult.income).predict_proba(features)[:, 1]
    return adult[["sex", "income", "age"]].assign(score=score)


@pytest.mark.parametrize("dropped", [["age"], []])
def test_people_who_share_a_boosted_score_are_not_copies(boosted, dropped):
    rows = boosted.drop(columns=dropped)
    assert rows.duplicated().mean() > 0.3 and not surplus(rows).any()
    assert surplus(pd.concat([rows, rows])).sum() == len(rows)
    assert surplus(pd.concat([rows, rows[:30_000]])).sum() > 5000


def test_distinct_ids_are_distinct_people():
    twice = pd.concat([loans(500).drop(columns="person")] * 2)
    assert duplicates(twice, np.arange(1000), are_copies=True) == (None, None)
    assert surplus(twice, np.arange(1000) % 500).sum() == 500
    assert surplus(twice, np.r_[np.arange(500), np.full(500, -1)]).sum() == 500


def test_only_a_declaration_removes_rows():
    alike, copied = coarse_loans(2000), pd.concat([loans(100)] * 2)
    assert duplicates(alike, are_copies=True).is_copy.sum() == alike.duplicated().sum()
    assert duplicates(copied).is_copy is None
