"""Probabilities of groups, as users really write them."""

import numpy as np
import pandas as pd
import pytest

from fairness.data.groups import GroupRule, group_rows, intersect
from fairness.data.probabilities import unanswered, with_probabilities
from fairness.errors import InputError

CLEAN = {"White": [0.7, 0.1, 0.25], "Black": [0.2, 0.8, 0.25], "Other": [0.1, 0.1, 0.5]}


def read(columns, answers=None, **rule):
    rows, rule = len(next(iter(columns.values()))), GroupRule(**rule)
    known = unanswered("race", rows) if answers is None else group_rows("race", pd.Series(answers), rule)
    return with_probabilities(known, columns, rule)


def table(grouping):
    return pd.DataFrame(grouping.probabilities, columns=[name for (name,) in grouping.groups])


@pytest.mark.parametrize("written", [lambda p: 100 * p, lambda p: f"{100 * p:g}%", lambda p: f"{100 * p:g} %", str])
def test_percentages_and_text_read_as_fractions(written):
    given = read({name: list(map(written, values)) for name, values in CLEAN.items()})
    pd.testing.assert_frame_equal(table(given), pd.DataFrame(CLEAN), check_like=True)


@pytest.mark.parametrize("row", [[0.33, 0.33, 0.33], [0.3, 0.3, 0.3], [33, 34, 34]])
def test_rounded_rows_are_scaled_to_one(row):
    assert read(dict(zip(CLEAN, zip(row), strict=True))).probabilities.sum() == pytest.approx(1)


def test_rows_may_have_no_probabilities():
    given = read({"a": [0.5, None, 0, 0.5, 1], "b": [0.5, None, 0, None, None]})
    assert given.is_unknown.tolist() == [False, True, True, True, False]
    assert given.probabilities[-1].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": [0.5, -0.2, 0.5], "b": [0.5, 1.2, 0.5]}, "'a' has -0.2 in row 2"),
        ({"a": [0.5, 45, 0.5], "b": [0.5, 55, 0.5]}, "'a' has 45 in row 2.*0 to 1\\."),
        ({"a": [50, 0.45, 50], "b": [50, 0.55, 50]}, "add up to 1 in row 2, not to 100"),
        ({"a": [0.51, 0.52], "b": [0.49, 0.38]}, "add up to 0.9 in row 2"),
        ({"a": [0.1] * 20 + [7]}, "has 7 in row 21"),
        ({"a": [0.5, "high"], "b": [0.5, 0.5]}, "must hold numbers"),
        ({"a": [0.5], "A": [0.5]}, "each named for another group"),
    ],
)
def test_what_is_no_probability_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        read(columns)


def test_one_column_leaves_the_rest_to_the_other_group():
    assert table(read({"Black": [20, 90]})).round(6).to_dict("list") == {"Black": [0.2, 0.9], "not Black": [0.8, 0.1]}
    assert read({"Black": [0.2, 0.9]}, ["White", None]).groups == (("Black",), ("White",))


def test_answers_are_matched_by_any_spelling_and_must_have_probabilities():
    given = read(CLEAN, [" white", "Prefer not to say", "OTHER"])
    assert given.groups == (("Black",), ("OTHER",), ("white",))
    assert given.codes.tolist() == [2, -1, 1]
    with pytest.raises(InputError, match="holds 'Asian', but its probabilities are of"):
        read(CLEAN, ["Asian", None, None])


def test_merged_groups_add_their_probabilities():
    given = read(CLEAN, ["Other", "White", None], merge={"Minority": ("Black", "Other")})
    assert table(given).Minority.tolist() == pytest.approx([0.3, 0.9, 0.75])


def test_a_group_is_small_by_its_expected_rows_and_not_by_its_answers():
    given = read({"a": [0.6] * 100, "b": [0.39] * 100, "c": [0.01] * 100}, ["a"] * 5 + [None] * 95)
    assert given.without_small(30).left_out == {2}
    underrated = read({"a": [0.99] * 100, "b": [0.01] * 100}, ["a", "b"] * 5 + [None] * 90)
    assert not underrated.without_small(30).left_out


def test_an_intersection_has_the_combinations_that_nobody_answered():
    race = read({"a": [0.6, 0.2, 0.5], "b": [0.4, 0.8, 0.5]}, ["a", None, None])
    both = intersect([race, group_rows("sex", pd.Series(["f", "m", None]))])
    assert both.groups == (("a", "f"), ("b", "m"))
    np.testing.assert_allclose(both.probabilities, [[0.6, 0], [0, 0.8], [np.nan, np.nan]])
