"""A threshold for each of many groups, against figures that are counted row by row."""

from string import ascii_lowercase

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from fairness import FairClassifier, InputError, audit
from fairness.mitigation.frontier.classifier import make_pool
from fairness.mitigation.frontier.columns import MOST_PRICED_GROUPS
from fairness.mitigation.frontier.margins import Margin, constraints_of
from fairness.mitigation.frontier.pool import PLAIN, RuleMixture
from fairness.mitigation.frontier.solver import derandomize, solve
from fairness.training.development import train_baseline
from tests.fairness.helpers import split


def scored(rows, groups, seed=0):
    """Calibrated scores, which are higher in the higher groups."""
    rng = np.random.default_rng(seed)
    group = rng.integers(groups, size=rows)
    score = expit(1.5 * rng.normal(size=rows) + np.linspace(-0.5, 0.5, groups)[group])
    names = np.array([f"g{code:03}" for code in range(groups)])
    return pd.DataFrame({"score": score, "group": names[group], "repaid": rng.random(rows) < score})


def settings(constraint="demographic_parity", level="prediction", data=None, **limit):
    return {
        "name": "scores",
        "data": {"path": "scores.csv", "label": "repaid", "sensitive": "group", **(data or {})},
        "model": {"score": "score", "threshold": 0.5},
        "require": [{"constraint": constraint, "by": "group", **limit}],
        "mitigation": {"methods": ["frontier"], "sensitive_use": level},
        "explain": {"drivers": False, "subgroups": False},
    }


def pool_and_rows(frame, config):
    """The pool, and the required limit with no margin."""
    development = split(frame, config).development
    pool = make_pool(development, train_baseline(development))
    limits = constraints_of(development.criteria.requirements[0], pool, Margin.for_new_rows(development))
    return pool, [each.at_most(each.form.bound) for each in limits]


def rates(pool, values, among=True):
    codes = pool.development.groupings["group",].codes
    return pd.Series(values * 1.0).groupby(np.where(among, codes, -1)).mean().loc[0:].to_numpy()


def test_a_tally_from_running_sums_is_the_one_counted_on_the_rows():
    rng = np.random.default_rng(0)
    frame = scored(4000, 5).assign(weight=rng.lognormal(size=4000), region=rng.choice(["n", "s"], 4000))
    frame = frame.assign(
        score=frame.score.round(2), group=frame.group.mask(rng.random(4000) < 0.1),
        repaid=(frame.repaid * 1.0).mask(rng.random(4000) < 0.1),
    )  # fmt: skip
    config = settings(max_gap=0.1, within="region", data={"weight": "weight"})
    pool, _ = pool_and_rows(frame, config)
    assert pool.width == 2 + 3 * 10  # everyone, the labelled, and within strata
    assert pool.add_cuts(pool.cuts.plain) == PLAIN
    for shares in (np.zeros(5), np.ones(5), *rng.random((10, 5))):
        rule = RuleMixture.single(pool.add_cuts(pool.cuts.nearest(np.arange(5), shares)))
        np.testing.assert_allclose(pool.expected(rule), pool.tally(pool.decisions(rule)), atol=1e-6)
        np.testing.assert_allclose(rates(pool, pool.decisions(rule)), shares, atol=0.1)


@pytest.mark.slow
def test_many_groups_are_drawn_into_the_limit_and_those_within_it_stay():
    pool, system = pool_and_rows(scored(60_000, 60), settings(max_gap=0.12))
    before, after = (
        rates(pool, pool.decisions(each)) for each in (RuleMixture.single(PLAIN), derandomize(pool, system))
    )
    assert np.ptp(before) > 0.25 and np.ptp(after) == pytest.approx(0.12, abs=0.005)
    # The best rule clips the rates to one band.
    np.testing.assert_allclose(after, np.clip(before, after.min(), after.max()), atol=0.006)
    inside = (before > after.min() + 0.01) & (before < after.max() - 0.01)
    assert inside.sum() > 10 and (after == before)[inside].all()


def test_a_mixture_for_many_groups_takes_few_rules_and_nearly_equalizes_both_rates():
    pool, system = pool_and_rows(scored(60_000, 30), settings("equalized_odds", max_gap=0.02))
    mixture = solve(pool, system).mixture
    assert 1 < len(mixture.members) <= 8
    for label in (0, 1):
        among = pool.development.labels == label
        assert np.ptp(rates(pool, pool.decisions(RuleMixture.single(PLAIN)), among)) > 0.2
        assert np.ptp(rates(pool, pool.chances(mixture), among)) < 0.05


@pytest.mark.slow
def test_an_audit_of_many_groups_passes_and_holds_on_new_rows():
    result, new = audit(scored(100_000, 25), settings(max_gap=0.18)), scored(500_000, 25, seed=1)
    before, after = (
        np.ptp(pd.Series(each.decide(new)).groupby(new.group).mean())
        for each in (result.models["baseline"], result.model)
    )
    assert result.promotable and after < 0.18 < before and result.winner.drawn_share == 0
    assert max(each.pass_chance for each in result.alternatives) > 0.99  # although any of 600 pairs may be unlucky
    assert [len(curve.points) for curve in result.curves] == [11] * 5


def test_curves_on_a_part_of_many_test_rows_are_those_of_that_part_read_anew(monkeypatch):
    frame, config = scored(3000, 2), settings(max_gap=0.15, level="inferred")
    frame["clue"] = pd.factorize(frame.group)[0] + np.random.default_rng(0).normal(size=len(frame))
    monkeypatch.setattr("fairness.auditing.gate.MOST_ROWS", 500)
    curves = audit(frame, config).curves
    monkeypatch.setattr("fairness.model.inputs.Inputs.head", lambda inputs, rows: inputs.take(np.arange(rows)))
    assert curves and curves == audit(frame, config).curves


def test_too_many_groups_to_estimate_are_refused_with_the_remedy():
    frame = scored(6000, MOST_PRICED_GROUPS + 1)
    [skipped] = audit(frame, settings(max_gap=0.1, level="inferred")).skipped
    assert skipped.cause.code == "too_many_to_price" and "sensitive_use: prediction" in skipped.reason
    model = FairClassifier(LogisticRegression(), settings(max_gap=0.1)["require"], "inferred")
    with pytest.raises(InputError, match=r"sensitive_use: prediction, which takes any number\.$"):
        model.fit(frame[["score"]], frame.repaid, sensitive_features=frame.group)


@pytest.mark.slow
def test_groups_that_are_left_out_keep_their_threshold_though_they_weigh_nothing_or_have_no_development_row():
    frame = scored(12_000, 3).assign(weight=1.0)
    frame.loc[:199, ["group", "weight"]] = "weightless", 0.0
    frame.loc[200:279, "group"] = list(ascii_lowercase[:16]) * 5
    config = settings(max_gap=0.1, data={"weight": "weight", "min_group_size": 400})
    assert split(frame, config).development.unseen_groups(left_out=True)
    result = audit(frame, config)
    assert (result.promotable, result.selected, result.winner.sensitive_use) == (True, "frontier", "prediction")
    assert (result.model.decide(frame[:200]) == (frame.score[:200] >= 0.5)).mean() > 0.97
    for group in ascii_lowercase[:16]:
        assert result.model.decide(pd.DataFrame({"score": [0.4, 0.6], "group": group})).tolist() == [False, True]


@pytest.mark.parametrize("limit", [{"max_gap": 0.1}, {"min_ratio": 0.8}], ids=str)
@pytest.mark.slow
def test_two_groups_that_do_worse_than_a_reference_are_repaired(limit):
    result, new = audit(scored(6000, 3), settings(reference="g002", **limit)), scored(100_000, 3, seed=1)
    selected = pd.Series(result.model.decide(new)).groupby(new.group).mean()
    assert not result.skipped and (result.promotable, result.selected) == (True, "frontier")
    assert selected["g002"] - selected.min() < 0.1
