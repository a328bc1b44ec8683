"""Ids with several rows: copies under them buy no pass, and honest ones still pass."""

import numpy as np
import pytest

from fairness import assess


def passes(simulate, trials):
    rng = np.random.default_rng(0)
    return sum(simulate(rng).verdict == "pass" for _ in range(trials))


def several_decisions(rng, rates, each, copied=(0, 0), people=2000, **declared):
    """`copied` are the shares of group a's refusals and of group b's approvals that a join repeats."""
    ids = np.repeat(np.arange(people), rng.integers(*each, people))
    in_b = ids % 2 == 1
    approved = rng.random(len(ids)) < np.take(rates, in_b)
    again = (approved == in_b) & (rng.random(len(ids)) < np.take(copied, in_b))
    rows = np.r_[np.arange(len(ids)), np.flatnonzero(again)]
    return assess(None, approved[rows], in_b[rows], ids=ids[rows], **declared)


@pytest.mark.parametrize("each", [(3, 4), (1, 6)])
@pytest.mark.parametrize(
    ("rates", "copied"), [((0.501, 0.4), (0, 0.3)), ((0.701, 0.6), (0.3, 0)), ((0.55, 0.4), (0.3, 0.3))]
)
@pytest.mark.usefixtures("requirements_only")
@pytest.mark.slow
def test_copies_among_a_persons_several_decisions_rarely_buy_a_pass(rates, copied, each):
    assert passes(lambda rng: several_decisions(rng, rates, each, copied), 60) <= 3


@pytest.mark.parametrize(("each", "repeats"), [((3, 4), "auto"), ((1, 3), "auto"), ((1, 6), "people")])
@pytest.mark.usefixtures("requirements_only")
@pytest.mark.slow
def test_people_with_several_decisions_still_pass(each, repeats):
    assert passes(lambda rng: several_decisions(rng, (0.42, 0.4), each, repeats=repeats), 40) >= 32


def test_where_copies_could_hide_among_mixed_decisions_it_asks():
    [found] = several_decisions(np.random.default_rng(0), (0.4, 0.4), (1, 6)).required
    assert (found.verdict, found.cause.code) == ("inconclusive", "repeated_ids")


def test_a_weight_does_not_make_copies_of_a_persons_decisions():
    ids = np.repeat(np.arange(4000), 12)
    decisions = np.random.default_rng(0).random(len(ids)) < 0.03 + 0.06 * (ids % 2)
    assert assess(None, decisions, ids % 2, ids=ids, sample_weight=np.ones(len(ids))).verdict == "pass"


def rivals(rng, gap, vacancies=1000):
    first_is_hired = rng.random(vacancies) < 0.5 + gap / 2
    hired, groups = np.r_[first_is_hired, ~first_is_hired], np.repeat(["a", "b"], vacancies)
    return assess(None, hired, groups, ids=np.tile(np.arange(vacancies), 2))


@pytest.mark.usefixtures("requirements_only")
@pytest.mark.slow
def test_rivals_for_one_place_rarely_pass_wrongly_and_can_pass():
    assert passes(lambda rng: rivals(rng, 0.101), 400) <= 28  # 5%, and two standard errors
    assert passes(lambda rng: rivals(rng, 0), 40) >= 32
