"""Limits on amounts, scores and ordered classes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.amounts_gate import JUST_PAST, JUST_WITHIN, LOG_NORMAL, WIDE, Case
from fairness import InputError, assess
from fairness.assessment.judge import judge
from fairness.assessment.power import forecast, slacks
from fairness.results.assessment import Assessment
from fairness.results.metric_keys import assessment_metrics
from fairness.results.suppression import suppressed
from fairness.results.verdict_wording import describe_verdict

MEANS = {"constraints": "mean_parity", "max_gap": 40}


def prices(rows=2000, markup=0.0, seed=0):
    """Women pay `markup` more than they cost, and men as much less."""
    rng = np.random.default_rng(seed)
    sex, cost = rng.choice(["female", "male"], rows), rng.normal(1000, 200, rows)
    price = cost + rng.normal(0, 50, rows) + np.where(sex == "female", markup, -markup)
    return pd.DataFrame({"sex": sex, "cost": cost, "price": price, "level": rng.choice(list("abc"), rows)})


def judged(rows, **arguments):
    return assess(rows.get("cost"), rows["price"], rows[["sex"]], **arguments)


def test_errors_that_fall_one_way_fail_and_are_said_beside_a_passing_loss():
    rows = prices(markup=101)
    [finding] = judged(rows, constraints="mean_error_parity", max_gap=40, positive_is="adverse").required
    assert (finding.verdict, finding.worse_off) == ("fail", ["female"]) and finding.low < 202 < finding.high
    result = judged(rows, loss="absolute", max_loss=150)
    assert result.verdict == "pass" and any("require mean_error_parity" in each for each in describe_verdict(result))
    fair = judged(prices(), constraints="mean_error_parity", max_gap=40)
    assert fair.verdict == "pass" and not fair.notes
    rows = prices()
    steeper = rows["price"] + 0.5 * (rows["price"] - 1000) * (rows["sex"] == "female")
    assert "require calibration" in judged(rows.assign(price=steeper), loss="absolute", max_loss=150).notes[0]


def test_ten_grades_fail_at_the_middle_only_with_their_order():
    grades = np.repeat([*range(1, 11)] * 2, [400] * 5 + [600] * 10 + [400] * 5)
    sex = np.repeat(["female", "male"], 5000)
    assert assess(None, grades, sex, multiclass=True).verdict == "pass"
    [finding] = (result := assess(None, grades, sex, order=range(1, 11))).required
    assert (finding.verdict, finding.cut_off, finding.worse_off) == ("fail", "5 or better", ["female"])
    assert finding.value == pytest.approx(0.2) and result.distributions[0].worst == "5 or better"
    assert assess(None, grades, sex, order=range(1, 11), reference="female").verdict == "pass"
    assert assess(None, grades, sex, order=range(10, 0, -1), reference="female").verdict == "fail"


def test_a_parity_at_a_boundary_is_that_of_the_decisions_there():
    rng = np.random.default_rng(0)
    truth, sex = rng.integers(0, 3, 900), rng.integers(0, 2, 900)
    given = np.where(rng.random(900) < 0.2 + 0.3 * sex, 2, truth)
    ordered = assess(truth, given, sex, constraints="equalized_odds", order=[0, 1, 2], max_loss=0.5).required
    apart = [assess(truth <= at, given <= at, sex, constraints="equalized_odds").required[0] for at in (0, 1)]
    assert ordered[0].high == pytest.approx(max(each.high for each in apart))
    assert ordered[1].value == pytest.approx((truth != given)[sex == 1].mean())


@pytest.mark.parametrize("digits", [-2, 0, 6])
def test_every_cut_off_is_the_exact_largest_gap(digits):
    rows = prices(5000, markup=5, seed=digits + 2).round(digits)
    rows["sex"] = rows["sex"].mask(rows["level"] == "a", "other")
    [finding] = judged(rows, amounts=True).required
    own = [each.to_numpy() for _, each in rows.groupby("sex")["price"]]
    assert finding.value == pytest.approx(max(stats.ks_2samp(a, b).statistic for a in own for b in own))
    shares = (rows["price"] >= finding.cut_off).groupby(rows["sex"]).mean()
    assert finding.every_cut_off and finding.value == pytest.approx(np.ptp(shares))


@pytest.mark.parametrize("blank", [None, "price", "sex"])
def test_no_cut_off_has_a_worse_bound_than_all_together(blank):
    rows = prices(150, seed=3).drop(columns="cost")
    if blank:
        rows.loc[:7, blank] = None
    cut_offs = np.array_split(np.sort(rows["price"].dropna())[1:], 2)
    each = [judged(rows, amounts=True, threshold=some).required[0].high for some in cut_offs]
    assert judged(rows, amounts=True).required[0].high == pytest.approx(max(each))


def test_means_medians_and_the_examiners_figures_are_the_textbook_ones():
    rows = prices(markup=20)
    result, (women, men) = judged(rows, max_smd=0.5, min_ratio=0.9), (own for _, own in rows.groupby("sex")["price"])
    pooled = np.sqrt((women.var() * (len(women) - 1) + men.var() * (len(men) - 1)) / (len(rows) - 2))
    gap, [row] = women.mean() - men.mean(), result.comparisons
    values = {finding.measure: finding.value for finding in result.required}
    assert result.verdict == "pass" and values == pytest.approx(
        {"smd": gap / pooled, "ratio": men.mean() / women.mean()}
    )
    exact = judged(rows, max_smd=0.5, min_cell=0).groups
    assert [each.median_prediction for each in exact] == pytest.approx([women.median(), men.median()])
    assert (row.difference, row.smd) == pytest.approx((-gap, -gap / pooled))
    assert row.p_value == pytest.approx(stats.ttest_ind(women, men, equal_var=False).pvalue)
    assert assessment_metrics(result)["mean_parity/sex/smd"] == values["smd"]


def test_pay_is_compared_like_for_like_without_a_label():
    rng = np.random.default_rng(0)
    is_man = rng.random(3000) < 0.5
    level = rng.binomial(4, np.where(is_man, 0.6, 0.4))
    pay = 40_000 + 15_000 * level + rng.normal(0, 3000, 3000)
    arguments = {"constraints": "mean_parity", "max_gap": 1000, "strata": {"level": level}}
    [finding] = assess(None, pay, is_man, **arguments).required
    assert finding.verdict == "pass" and finding.adjustment.raw_value > 10_000
    assert assess(None, pay + 2000 * is_man, is_man, **arguments).verdict == "fail"
    opposite = pay + 4000 * is_man * np.sign(level - 2)
    assert assess(None, opposite, is_man, **arguments).required[0].cause.code == "stratum_breach"


def test_neither_shrinking_nor_noise_mends_a_standardized_difference():
    cohort, amounts, criteria = Case("mean, smd", "normal", markup=0.05).sample(np.random.default_rng(0), 2)
    criteria = criteria.with_caps_from(cohort, amounts)
    noisy = amounts + np.random.default_rng(1).normal(0, 2, len(amounts))
    before, shrunk, spread = (judge(cohort, each, criteria).required[0] for each in (amounts, 6 + amounts / 10, noisy))
    assert before.verdict == spread.verdict == "fail" and shrunk.verdict != "pass"
    assert shrunk.value == pytest.approx(before.value)
    assert judge(cohort, amounts - 0.6 * (cohort.groupings["group",].codes == 0), criteria).verdict == "pass"


def test_an_amount_beyond_the_fixed_range_counts_in_full():
    cohort, amounts, criteria = Case("mean, gap", "normal", markup=0.1).sample(np.random.default_rng(0), 0)
    criteria = criteria.with_caps_from(cohort, amounts)
    assert judge(cohort, amounts, criteria).verdict == "pass"
    amounts[:5] = 1000
    [finding] = judge(cohort, amounts, criteria).required
    assert finding.verdict != "pass" and finding.value == pytest.approx(amounts[:1000].mean() - amounts[1000:].mean())


def test_calibration_sees_opposite_errors_that_the_mean_hides():
    rng = np.random.default_rng(0)
    score, sex = rng.uniform(0.2, 0.8, 20_000), rng.choice(["female", "male"], 20_000)
    arguments = {"constraints": "calibration", "max_gap": 0.05, "threshold": 0.5}
    assert assess(rng.random(20_000) < score, score, sex, **arguments).verdict == "pass"
    overconfident = rng.random(20_000) < np.where(sex == "female", 0.25 + score / 2, score)
    [finding] = assess(overconfident, score, sex, **arguments).required
    assert (finding.verdict, finding.highest) == ("fail", ["female"]) and finding.band in (1, 5)
    tied = np.where(score > 0.7, 0.9, 0.1)
    assert assess(rng.random(20_000) < tied, tied, sex, **arguments).verdict == "pass"


@pytest.mark.parametrize("constraint", ["mean_parity", "mean_error_parity", "calibration", "demographic_parity"])
def test_counts_give_what_their_rows_give(constraint):
    rows = prices(400, markup=10).round(-1).assign(people=np.arange(400) % 4)
    arguments = {"constraints": constraint, "max_gap": 0.2 if constraint[0] == "d" else 60, "amounts": True}
    counted = judged(rows, counts=rows["people"], **arguments)
    listed = judged(rows.loc[rows.index.repeat(rows["people"])].reset_index(), repeats="people", **arguments)
    for name in ("value", "low", "high"):
        assert getattr(counted.required[0], name) == pytest.approx(getattr(listed.required[0], name))
    assert counted.overall.median_prediction == listed.overall.median_prediction


@pytest.mark.parametrize("column", ["price", "sex", "level"])
def test_blanks_cannot_hide_a_gap_in_the_means(column):
    rows = prices(6000, markup=25).drop(columns="cost")
    rows.loc[(rows["sex"] == "female") & (rows["price"] > 1250), column] = None
    within = {"strata": rows[["level"]]}
    assert judged(rows.dropna(), strata=rows.dropna()[["level"]], **MEANS).verdict == "pass"
    [finding] = judged(rows, **within, **MEANS).required
    assert finding.verdict == "inconclusive" and finding.high > 50


def test_an_unknown_amount_could_be_anything_unless_declared():
    rows = prices(6000)
    rows.loc[0, "price"] = np.nan
    assert judged(rows, **MEANS).required[0].cause.code == "blanks_undeclared"
    assert judged(rows, blanks="at_random", **MEANS).verdict == "pass"


def test_a_reference_everyone_and_a_previous_model():
    rows = prices(markup=101)
    assert judged(rows, reference="male", **MEANS).verdict == "pass"
    assert judged(rows, reference="male", positive_is="adverse", **MEANS).verdict == "fail"
    overall = [{"constraint": "mean_parity", "by": "sex", "max_gap": 40, "against": "overall"}]
    away = (rows.groupby("sex")["price"].mean() - rows["price"].mean()).abs().max()
    assert judged(rows, constraints=overall).required[0].value == pytest.approx(away)
    change = judged(prices(), previous=rows["price"], **MEANS).required[0].change
    assert change.reading == "fairer" and change.low < -190 < change.high + 30


def test_limits_that_no_model_can_meet_are_said_to_conflict():
    rows = prices()
    both = {"constraints": ["mean_parity", "mean_error_parity"], "max_gap": 40}
    assert not judged(rows, **both).warnings
    assert "conflict" in judged(rows.assign(cost=rows["cost"] + 120 * (rows["sex"] == "male")), **both).warnings[0]


def test_what_is_written_tells_of_no_small_group_and_no_one_amount():
    rows = prices(300, markup=101)
    rows.loc[:2, "sex"], rows.loc[3:14, "sex"] = "few", "dozen"
    written = suppressed(judged(rows, amounts=True))
    shares = {each.group[0]: each.shares for each in written.distributions[0].groups}
    assert set(shares["few"]) == {None} and written.distributions[0].worst is None
    steps = -12 * np.diff([1, *(share for share in shares["dozen"] if share is not None), 0])
    assert len(steps) > 2 and all(step < 1e-9 or step > 4.99 for step in steps)
    bands = {each.group[0]: [band.n for band in each.amount_calibration] for each in written.groups}
    assert bands["few"] == [] and min(bands["dozen"]) >= 5
    assert not {written.scale.amounts.low, written.scale.amounts.high, *written.scale.cut_offs} & {*rows["price"]}
    dozen = suppressed(judged(rows[3:], amounts=True))
    assert [each.constraint for each in dozen.constraints if each.withheld] == ["calibration"]  # of two people a band
    assert Assessment.model_validate_json(written.model_dump_json()).distributions == written.distributions


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"constraints": "mean_parity"}, "needs a limit"),
        ({"amounts": True, "max_gap": 40}, "name mean_parity"),
        ({"constraints": ["mean_parity", "demographic_parity"], "max_gap": 0.1}, "assess the two apart"),
        ({"constraints": "mean_error_parity", "max_gap": 4, "max_smd": 0.3}, "max_smd applies"),
        ({"constraints": "equalized_odds", "amounts": True}, "is for classifiers"),
        (
            {"constraints": [{"constraint": "demographic_parity", "by": "sex", "min_ratio": 0.8}], "amounts": True},
            "named",
        ),
        ({"constraints": [{"constraint": "calibration", "by": "sex", "max_gap": 1, "reference": "male"}]}, "parities"),
        ({"constraints": "calibration", "threshold": 0, "y_true": [0, 1] * 25}, "probability"),
        ({"amounts": True, "min_ratio": 0.8}, "negative"),
        ({"amounts": True, "order": [1, 2]}, "Remove one"),
        ({"order": ["A", "B"]}, "which the order"),
        ({"order": "A,B"}, "Give a list"),
    ],
)
def test_refusals(arguments, words):
    rows = prices(50)
    given = {"y_true": rows["cost"], "y_pred": rows["price"] - 1000, "sensitive_features": rows[["sex"]]}
    with pytest.raises(InputError, match=words):
        assess(**given | arguments)


@pytest.mark.parametrize(
    "case",
    [
        Case("mean, gap", people=(30, 30), markup=1.5),
        Case("mean, gap", WIDE, (100, 100), markup=8),
        Case("mean, gap", people=(100, 100), markup=1.5, weights=True, rows_each=2, strata=True),
        Case("mean, ratio", people=(30, 30), markup=1.5),
        Case("mean, smd", people=(100, 100), markup=1.5),
        Case("calibration of scores", "0 or 1", (100, 100), 0.4),
        Case("every cut-off, a narrow gap", "uniform", (100, 100), 0.3),
    ],
    ids=lambda case: f"{case.question}, {case}",
)
@pytest.mark.usefixtures("requirements_only")
@pytest.mark.slow
def test_wrong_verdicts_are_rare_and_equal_groups_pass(case):
    assert case.rate("pass", JUST_PAST, 100) <= 0.08  # 5%, and the noise of so few draws
    assert case.rate("fail", JUST_WITHIN, 30) <= 0.07
    assert case.rate("pass", 0, 20) >= 0.6


@pytest.mark.slow
def test_the_forecast_takes_neighbouring_cut_offs_together():
    case, rng = Case("every cut-off", LOG_NORMAL, (300, 300), 0.125), np.random.default_rng(0)
    cohort, amounts, criteria = replace(case, people=(30_000, 30_000)).sample(rng, 0)
    evidence = criteria.task.evidence(cohort, amounts)
    chance = forecast(evidence, criteria.limits, lambda _: np.array(case.people)).chance
    assert chance == pytest.approx(case.rate("pass", 0, 100), abs=0.2) and 0.2 < chance < 0.8


@pytest.mark.parametrize(
    "question", ["mean, gap", "mean, ratio", "mean, smd", "calibration of amounts", "every cut-off"]
)
@pytest.mark.slow
def test_slacks_agree_with_the_verdict(question):
    case, rng, passes = Case(question, "normal", (300, 300), markup=0.1), np.random.default_rng(0), set()
    for share in np.linspace(0, 1.2, 12):
        cohort, amounts, criteria = case.sample(rng, share)
        has_room = (slacks(criteria.task.evidence(cohort, amounts), criteria.limits, 1.0) >= 0).all()
        assert has_room == (judge(cohort, amounts, criteria).verdict == "pass")
        passes.add(has_room)
    assert len(passes) == 2
