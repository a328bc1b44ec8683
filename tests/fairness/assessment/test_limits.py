"""Seeded simulations: how often the gate is wrong."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import lognorm

from fairness.assessment.criteria import Criteria
from fairness.assessment.judge import measure_limits
from fairness.assessment.task import CLASSIFICATION, REGRESSION
from fairness.constraints import Requirement
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping

TRIALS = 1000
AT_MOST = 0.05 + 2 * np.sqrt(0.05 * 0.95 / TRIALS)  # 5%, and two standard errors of the simulation


def verdicts(simulate, sizes, repeats=1, trials=TRIALS, **requirement):
    """`simulate(rng, codes, people)` gives the outputs; `sizes` counts people."""
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(sum(sizes)), repeats)
    codes = np.repeat(np.arange(len(sizes)), sizes)[people]
    grouping = Grouping(("g",), codes, tuple((str(code),) for code in range(len(sizes))))
    criteria = Criteria(REGRESSION if "loss" in requirement else CLASSIFICATION, (Requirement(by="g", **requirement),))
    seen = Counter()
    for _ in range(trials):
        ids = people if np.any(np.array(repeats) > 1) else None
        cohort = Cohort(np.zeros(len(codes)), {("g",): grouping}, people=ids)
        [found] = measure_limits(cohort, simulate(rng, codes, ids), criteria)
        seen[found.verdict] += 1 / trials
    return seen


def per_person(rng, draw, people, rows, alike):
    """Each row repeats its person's value with chance `alike`."""
    own = draw(rows)
    return own if people is None else np.where(rng.random(rows) < alike, draw(people.max() + 1)[people], own)


def decisions(rates, alike=1.0):
    def simulate(rng, codes, people):
        return per_person(rng, rng.random, people, len(codes), alike) < np.take(rates, codes)

    return simulate


def skewed_losses(means, sigma):
    def simulate(rng, codes, people):
        unit = per_person(rng, lambda n: rng.lognormal(-(sigma**2) / 2, sigma, n), people, len(codes), 1.0)
        return unit * np.take(means, codes)

    return simulate


def capped_losses(capped_mean, sigma, cap):
    """No bound holds for the whole of so heavy a tail, so here it is the capped mean that is past the limit."""

    def shortfall(mean):
        return lognorm(sigma, scale=mean * np.exp(-(sigma**2) / 2)).expect(lambda x: np.maximum(cap - x, 0), ub=cap)

    @cache  # when first drawn, not when the tests are collected
    def simulation():
        return skewed_losses([brentq(lambda mean: cap - shortfall(mean) - capped_mean, 0.5, 10), 0.5], sigma)

    return lambda *arguments: simulation()(*arguments)


UNEVEN = np.random.default_rng(1).geometric(0.3, 600)
GAP = {"constraint": "demographic_parity", "max_gap": 0.1}
RATIO = {"constraint": "demographic_parity", "min_ratio": 0.8}
LOSS = {"constraint": "bounded_group_loss", "loss": "absolute", "max_loss": 1.0}


@pytest.mark.parametrize(
    ("simulate", "sizes", "repeats", "requirement"),
    [
        (decisions([0.501, 0.4]), [2000, 2000], 1, GAP),
        (decisions([0.121, 0.02]), [50, 2000], 1, GAP),
        (decisions([0.05, 0.151]), [50, 2000], 1, GAP),
        (decisions([0.3, 0.35, 0.35, 0.401]), [900, 2000, 2000, 900], 1, GAP),
        (decisions([0.501, 0.4]), [500, 500], 3, GAP),
        (decisions([0.201, 0.1], alike=0.7), [300, 300], UNEVEN, GAP),
        (decisions([0.151, 0.05]), [40, 200], 8, GAP),
        (decisions([0.4335, 0.3]), [500, 1500], 1, GAP | {"against": "overall"}),
        (decisions([0.399, 0.5]), [2000, 2000], 1, RATIO),
        (decisions([0.0799, 0.1]), [100, 2000], 1, RATIO),
        (decisions([0.639, 0.8]), [2000, 40], 1, RATIO),
        (decisions([0.399, 0.5]), [500, 500], 3, RATIO),
        (decisions([0.374, 0.5]), [500, 1500], 1, RATIO | {"against": "overall"}),
        (decisions([0.501, 0.4, 0.7]), [2000, 2000, 500], 1, GAP | {"reference": "0"}),
        (decisions([0.151, 0.05, 0.15]), [2000, 50, 2000], 1, GAP | {"reference": "0"}),
        (decisions([0.5, 0.399, 0.6]), [2000, 2000, 2000], 1, RATIO | {"reference": "0"}),
        (decisions([0.8, 0.639, 0.9]), [40, 2000, 200], 1, RATIO | {"reference": "0"}),
        (decisions([0.5, 0.399, 0.5]), [500, 500, 500], 3, RATIO | {"reference": "0"}),
        (skewed_losses([1.001, 0.5], 1.0), [2000, 2000], 1, LOSS),
        (capped_losses(1.001, 1.5, 30), [2000, 2000], 1, LOSS | {"loss_cap": 30}),
        (capped_losses(1.001, 2.0, 30), [300, 2000], 1, LOSS | {"loss_cap": 30}),
        (skewed_losses([1.001, 0.5], 1.5), [50, 2000], 1, LOSS),
        (skewed_losses([1.001, 0.5], 1.0), [400, 400], 3, LOSS),
    ],
)
@pytest.mark.slow
def test_a_model_just_past_its_limit_rarely_passes(simulate, sizes, repeats, requirement):
    assert verdicts(simulate, sizes, repeats, **requirement)["pass"] <= AT_MOST


def test_the_simulation_notices_ids_that_are_ignored():
    def in_threes(rng, codes, people):
        return rng.random(1000).repeat(3) < np.take([0.501, 0.4], codes)

    assert verdicts(in_threes, [1500, 1500], 1, 300, **GAP)["pass"] > 2 * 0.05


@pytest.mark.parametrize(
    ("simulate", "sizes", "requirement"),
    [
        (decisions([0.499, 0.4]), [2000, 2000], GAP),
        (decisions([0.399, 0.399, 0.3, 0.3]), [100, 1000, 100, 1000], GAP),
        (decisions([0.401, 0.5, 0.5]), [60, 1000, 300], RATIO),
        (skewed_losses([0.999, 0.999], 1.0), [100, 2000], LOSS),
    ],
)
@pytest.mark.slow
def test_a_model_just_within_its_limit_rarely_fails(simulate, sizes, requirement):
    assert verdicts(simulate, sizes, **requirement)["fail"] <= AT_MOST


@pytest.mark.parametrize(
    ("simulate", "sizes", "repeats", "requirement"),
    [
        (decisions([0.42, 0.4]), [2000, 2000], 1, GAP),
        (decisions([0.4, 0.4, 0.7]), [2000, 2000, 100], 1, RATIO | {"reference": "0"}),
        (decisions([0.03, 0.03]), [150, 2000], 1, GAP),
        (decisions([0.4, 0.4]), [700, 700], 3, GAP),
        (decisions([0.4, 0.4], alike=0), [100, 100], 10, GAP),
        (decisions([0.48, 0.5]), [2000, 2000], 1, RATIO),
        (skewed_losses([0.7, 0.5], 1.0), [1000, 1000], 1, LOSS),
        (skewed_losses([0.4, 0.5], 1.0), [100, 1000], 3, LOSS),
    ],
)
@pytest.mark.slow
def test_a_clearly_fair_model_passes(simulate, sizes, repeats, requirement):
    assert verdicts(simulate, sizes, repeats, 200, **requirement)["pass"] >= 0.9
