"""Copies are told from people who look alike."""

import numpy as np
import pandas as pd
import pytest

from fairness.data.copies import cell_hashes, find_copies, may_be_people
from fairness.data.hashing import hash_frame
from tests.data_files import ADULT
from tests.samples import coarse_loans, loans


def surplus(frame, repeats="auto", by="sex"):
    return find_copies(cell_hashes(frame), hash_frame(frame[[by]]), repeats)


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


@pytest.mark.parametrize(
    ("counts", "doubtful"),
    [([3] * 400, 0), ([1] * 300 + [2] * 100, 0), ([1] * 390 + [2] * 10, 10), ([2] * 300 + [4] * 90 + [6] * 10, 110)],
)
def test_only_repeats_that_chance_could_give_stay_in_doubt(counts, doubtful):
    rows = np.repeat(np.arange(len(counts), dtype=np.uint64), counts)
    assert may_be_people(rows, np.zeros(len(rows)), pd.Index(rows).duplicated()).sum() == doubtful


def test_the_user_has_the_last_word():
    alike, copied = coarse_loans(2000), pd.concat([loans(100)] * 2)
    assert surplus(alike, "copies").sum() == alike.duplicated().sum() and not surplus(copied, "people").any()
