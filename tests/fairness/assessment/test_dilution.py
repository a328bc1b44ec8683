"""Other rows must not dilute a breach, and a median must not be anybody's own amount."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fairness import InputError, assess
from fairness.assessment.criteria import Criteria
from fairness.assessment.judge import judge
from fairness.assessment.power import slacks
from fairness.assessment.scale import round_median
from fairness.assessment.task import REGRESSION
from fairness.constraints import Requirement
from fairness.data.cohort import build_cohort
from fairness.data.groups import group_frame
from fairness.monitoring.evalues import bet, log_wealth
from fairness.results.suppression import suppressed


def three_groups(gap, rows=30_000, seed=0):
    """a is `gap` above b, whose deviation is 100; c lies between them, and is fifteen times as wide."""
    rng = np.random.default_rng(seed)
    group = rng.choice(list("abc"), rows)
    amounts = rng.normal(1000, np.where(group == "c", 1500, 100)) + gap * ((group == "a") + (group == "c") / 2)
    return amounts, pd.DataFrame({"group": group})


@pytest.mark.parametrize("reference", [None, "a"])
def test_a_wide_third_group_hides_no_standardized_difference(reference):
    result = assess(None, *three_groups(100), max_smd=0.3, reference=reference)
    [finding] = result.required
    assert (finding.verdict, finding.highest, finding.lowest) == ("fail", ["a"], ["b"])
    assert (finding.value, finding.deviation) == pytest.approx((1, 100), rel=0.04)
    assert finding.value == pytest.approx(max(abs(each.smd) for each in result.comparisons), rel=1e-4)
    assert assess(None, *three_groups(10), max_smd=0.3, reference=reference).verdict == "pass"


def test_the_fixed_deviation_the_forecast_the_change_and_the_monitor_are_by_pair_too():
    (amounts, groups), fair = three_groups(100), three_groups(0)[0]
    criteria = Criteria(REGRESSION, (Requirement(constraint="mean_parity", by="group", max_smd=0.3),))
    cohort = build_cohort(None, group_frame(groups, {}, None, None), criteria.requirements, amounts=True)
    criteria, grouping = criteria.with_caps_from(cohort, amounts), cohort.groupings["group",]
    noisy = amounts + np.random.default_rng(1).normal(0, 500, len(amounts))
    assert judge(cohort, noisy, criteria).required[0].deviation == pytest.approx(100, rel=0.04)
    assert judge(cohort, amounts, criteria, previous=fair).required[0].change.value == pytest.approx(1, abs=0.08)
    [limit] = criteria.limits
    for outputs, is_fair in ((amounts, False), (fair, True)):
        evidence = REGRESSION.evidence(cohort, outputs)
        assert (slacks(evidence, [limit], 1).min() > 0) == is_fair
        accounts = bet({}, limit, evidence.ranges(limit, grouping, ()), grouping, 1.0, grouping.sizes())
        assert (log_wealth(accounts) < np.log(100)) == is_fair
    kept = replace(criteria, min_cell=20_000).with_caps_from(cohort, amounts).scale.deviations
    assert [each.groups for each in kept] == [()]


def test_a_standardized_difference_in_strata_is_over_the_deviation_within_them():
    rng = np.random.default_rng(0)
    is_man, level, noise = rng.random(9000) < 0.5, rng.integers(0, 3, 9000), rng.normal(0, 100, 9000)

    def finding(pay):
        return assess(None, 10_000 + 5000 * level + pay, is_man, max_smd=0.3, strata={"level": level}).required[0]

    unfair = finding(noise + 200 * is_man)
    assert unfair.verdict == "fail" and unfair.value == pytest.approx(2, rel=0.04)
    assert finding(noise).verdict == "pass"
    assert finding(np.where(level == 2, 30 * noise, noise + 200 * is_man)).cause.code == "stratum_breach"
    pairs = {"pair": [f"p{row // 2}" for row in range(100)]}
    assert assess(None, noise[:100], [0, 1] * 50, max_smd=0.3, strata=pairs).required[0].cause.code == "no_deviation"


def rare_scores(seed, rows=50_000):
    rng = np.random.default_rng(seed)
    scores = np.where(rng.random(rows) < 0.008, 0.9, rng.uniform(0, 0.02, rows))
    return scores, rng.random(rows), rng.choice(["female", "male"], rows)


def test_rare_high_scores_that_are_far_off_bar_a_calibration_pass():
    scores, luck, sex = rare_scores(0)
    arguments = {"constraints": "calibration", "max_gap": 0.05, "threshold": 0.5}
    labels = (luck < scores) & ~((scores > 0.5) & (sex == "female"))
    result = assess(labels, scores, sex, **arguments)
    [finding] = result.required
    assert (finding.verdict, finding.cause.code) == ("inconclusive", "stretch_breach")
    assert "female, the predictions at or above 0.5 lie above the outcomes" in finding.reason
    assert suppressed(result).required[0].cause == finding.cause
    assert suppressed(assess(labels, scores, sex, min_cell=500, **arguments)).required[0].cause.code == "withheld"
    for scores, luck, sex in map(rare_scores, range(5)):
        assert assess(luck < scores, scores, sex, **arguments).verdict == "pass"


def test_the_highest_amounts_that_are_far_off_bar_a_calibration_pass():
    rng = np.random.default_rng(0)
    predicted, is_man = rng.normal(1000, 100, 20_000), rng.random(20_000) < 0.5
    labels = predicted + rng.normal(0, 50, 20_000)
    arguments = {"constraints": "calibration", "max_gap": 20}
    assert assess(labels, predicted, is_man, amounts=True, **arguments).verdict == "pass"
    [finding] = assess(
        labels + 150 * is_man * (predicted > 1240), predicted, is_man, amounts=True, **arguments
    ).required
    assert (finding.verdict, finding.cause.code, finding.cause.data["side"]) == (
        "inconclusive",
        "stretch_breach",
        "below",
    )
    with pytest.raises(InputError, match="--amounts or amounts=True"):
        assess(labels, predicted, is_man, **arguments)


def test_a_median_is_nobodys_own_amount_unless_many_share_it():
    pay = np.exp(np.random.default_rng(0).normal(11, 0.4, 402)).round(2)
    result = assess(pay, pay + 0.01, np.arange(402) < 201, amounts=True)
    [row] = result.comparisons
    for figures, own in zip(result.groups, (pay[201:], pay[:201]), strict=True):
        below, middle, above = np.sort(own)[99:102]
        assert below < figures.median_label < above and figures.median_label != middle
    assert not np.isin([row.median, row.reference_median], pay + 0.01).any()
    values = np.array([10.25, 20.25, 30.25])
    for rows, median in ((10, 20.25), (9, 20)):
        counts = np.array([1, rows, 1])
        assert round_median(values, counts, counts * 1.0, 10) == median
