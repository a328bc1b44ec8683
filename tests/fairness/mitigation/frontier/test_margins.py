"""Margins grow with what is asked, shrink with the rows, and deliver the chance that they state."""

import numpy as np
import pytest
from scipy.special import ndtri

from fairness.mitigation.frontier.margins import Margin, growth_needed
from fairness.mitigation.frontier.pool import PLAIN, RuleMixture
from fairness.mitigation.frontier.search import RuleSearch
from tests.fairness.mitigation.frontier.pools import problem

GAP, RATIO = ({"constraint": "demographic_parity", **limit} for limit in ({"max_gap": 0.15}, {"min_ratio": 0.7}))


def widest(case, margin):
    """The plain rule's widest margin."""
    [constraint], tally = case.constraints(margin), case.pool.tallies[PLAIN]
    certainty = constraint.certainty(tally, case.pool.disagreement(RuleMixture.single(PLAIN)))
    return constraint.margin(constraint.rates(tally), certainty, ndtri(margin.level)).max()


def search(case, margin):
    return RuleSearch(case.pool, case.pool.development.criteria.requirements, margin)


@pytest.mark.parametrize("require", [GAP, RATIO], ids=["gap", "ratio"])
def test_more_confidence_takes_a_wider_margin_and_costs_more(require):
    case, margins = problem([require]), [Margin(level) for level in (0.6, 0.8, 0.95, 0.99)]
    costs = [case.pool.cost(case.pool.expected(search(case, margin).lottery())) for margin in margins]
    assert (np.diff([widest(case, margin) for margin in margins]) > 0).all() and (np.diff(costs) > 0).all()


def test_fewer_held_out_rows_take_a_wider_margin_and_new_rows_the_narrowest():
    case = problem([GAP])
    margins = [*(case.held_out(rows) for rows in (200, 1000, 5000)), Margin(0.9)]
    assert (np.diff([widest(case, margin) for margin in margins]) < 0).all()


def test_four_times_the_rows_halve_the_margin():
    few, many = (widest(problem([GAP], rows=rows), Margin(0.95)) for rows in (4000, 16_000))
    assert few / many == pytest.approx(2, rel=0.1)


def test_blanks_add_an_allowance_that_rows_do_not_shrink():
    assert problem([GAP]).constraints()[0].allowance is None
    few, many = (problem([GAP], rows=rows, blank=0.05).constraints()[0].allowance.max() for rows in (4000, 64_000))
    assert few > 0.03 and many == pytest.approx(few, rel=0.2)


def test_only_sampling_error_shrinks_with_more_rows():
    growth = growth_needed(np.full(2, 0.2), np.array([0, 0.05]), np.full(2, 0.1))
    np.testing.assert_allclose(growth, [4, 16])


def test_the_chance_of_a_rule_is_how_often_it_holds_on_other_samples():
    case = problem([GAP])
    found = search(case, Margin(0.9))
    chances = case.pool.chances(mixture := found.lottery())
    rates = np.array([chances[case.groups == code].mean() for code in (0, 1)])
    sizes = np.bincount(case.groups)
    gaps = np.ptp(np.random.default_rng(0).binomial(sizes, rates, (20_000, 2)) / sizes, axis=1)
    assert 0.9 <= (gaps <= GAP["max_gap"]).mean() < 0.96
    assert found.chance(mixture) < 0.96 and found.chance(RuleMixture.single(PLAIN)) == 0
