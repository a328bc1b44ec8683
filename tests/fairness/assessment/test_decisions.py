"""Weights, strata, precision and several classes, alone and together."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics
from sklearn.metrics import precision_score

from fairness import InputError, assess
from fairness.assessment.decisions import Decisions
from fairness.constraints import PRECISION, SELECTION, TPR
from fairness.data.cohort import Cohort
from fairness.data.groups import group_rows
from fairness.report.pages import report_page
from fairness.report.terminal import assessment_text
from fairness.results.assessment import Assessment
from fairness.results.metric_keys import assessment_metrics
from fairness.results.verdict_wording import describe_verdict

PARITY = "demographic_parity"
RATES = {
    "selection_rate": metrics.selection_rate,
    "tpr": metrics.true_positive_rate,
    "fpr": metrics.false_positive_rate,
    "precision": precision_score,
}
exactly = partial(pytest.approx, abs=1e-12)


@pytest.fixture(scope="module")
def rows():
    rng, size = np.random.default_rng(0), 3000
    group = rng.choice(list("abc"), size)
    level = np.minimum(rng.poisson(1 + (group == "a")), 3)
    score = rng.random(size) + 0.1 * level
    columns = {"y": rng.random(size) < score - 0.1, "p": score > 0.6, "w": rng.lognormal(size=size)}
    classes = {"true": rng.choice(list("xyz"), size), "given": rng.choice(list("xyz"), size)}
    return pd.DataFrame({**columns, **classes, "g": group, "level": level})


def metric_frame(rows, labels, decisions, **more):
    return metrics.MetricFrame(
        metrics=RATES, y_true=labels, y_pred=decisions, sensitive_features=rows.g,
        sample_params={name: {"sample_weight": rows.w} for name in RATES}, **more,
    )  # fmt: skip


def test_weighted_rates_and_precision_equal_fairlearns(rows):
    theirs = metric_frame(rows, rows.y, rows.p)
    result = assess(rows.y, rows.p, rows.g, constraints="predictive_parity", min_ratio=0.8, sample_weight=rows.w)
    for group in result.groups:
        own = rows[rows.g == group.group[0]]
        assert [getattr(group, name) for name in RATES] == exactly(theirs.by_group.loc[group.group[0]].tolist())
        assert (group.n, group.tp) == (len(own), (own.y & own.p).sum())
        assert group.effective_n == pytest.approx(own.w.sum() ** 2 / (own.w**2).sum())
    assert [each.value for each in result.required] == exactly(
        [theirs.difference().precision, theirs.ratio().precision]
    )


@pytest.mark.parametrize(
    ("constraint", "rate"),
    [(PARITY, "selection_rate"), ("true_positive_rate_parity", "tpr"), ("predictive_parity", "precision")],
)
@pytest.mark.slow
def test_strata_equal_fairlearns_control_features(rows, constraint, rate):
    theirs = metric_frame(rows, rows.y, rows.p, control_features=rows.level)
    result = assess(rows.y, rows.p, rows.g, constraints=constraint, sample_weight=rows.w, strata=rows[["level"]])
    [found] = result.required
    shares = (rows.w * {"selection_rate": 1, "tpr": rows.y, "precision": rows.p}[rate]).groupby(rows.level).sum()
    assert found.value == exactly(np.ptp(shares / shares.sum() @ theirs.by_group[rate].unstack()))
    assert [each.value for each in found.adjustment.strata] == exactly(theirs.difference()[rate].tolist())
    assert found.adjustment.worst_stratum.value == exactly(theirs.difference()[rate].max())
    assert found.adjustment.raw_value == exactly(metric_frame(rows, rows.y, rows.p).difference()[rate])
    keys = assessment_metrics(result)
    assert keys[f"{constraint}/g/gap_within_level"] == found.value
    assert keys[f"{constraint}/g/gap"] == found.adjustment.raw_value


def test_each_class_is_set_against_the_rest_and_the_worst_decides(rows):
    result = assess(rows.true, rows.given, rows.g, sample_weight=rows.w, multiclass=True)
    theirs = {name: metric_frame(rows, rows.true == name, rows.given == name) for name in "xyz"}
    for group in result.groups:
        for each in group.classes:
            expected = theirs[each.name].by_group.loc[group.group[0]].tolist()
            assert [getattr(each, name) for name in RATES] == exactly(expected)
    found = {each.constraint: each for each in result.required}
    gaps = {name: each.difference().selection_rate for name, each in theirs.items()}
    assert (found[PARITY].of_class, found[PARITY].value) == (max(gaps, key=gaps.get), exactly(max(gaps.values())))
    errors = (rows.w * (rows.true != rows.given)).groupby(rows.g).sum() / rows.w.groupby(rows.g).sum()
    assert found["error_rate_parity"].value == exactly(np.ptp(errors))


@pytest.mark.parametrize("more", [{}, {"ids": np.arange(3000) // 3}, {"loss": "absolute", "max_loss": 0.4}])
def test_the_scale_of_weights_changes_nothing(rows, more):
    decisions = rows.p.astype(float).mask(rows.index % 50 == 0)

    def bounds(weights):
        result = assess(
            rows.y.astype(float), decisions, rows.g.mask(rows.index % 31 == 0), sample_weight=weights, **more
        )
        return np.array([[each.value, each.low, each.high] for each in result.constraints])

    assert bounds(rows.w * 1e9) == pytest.approx(bounds(rows.w * 1e-9))
    assert bounds(np.full(3000, 7.0)) == pytest.approx(bounds(None))
    assert np.ptp(bounds(rows.w)[0]) > np.ptp(bounds(None)[0]) or bounds(rows.w)[0, 2] > bounds(None)[0, 2]


@pytest.mark.parametrize("rate", [SELECTION, TPR, PRECISION])
def test_coefficients_add_up_to_the_adjusted_rate(rows, rate):
    grouping, strata = group_rows("g", rows.g), {("level",): group_rows("level", rows.level.mask(rows.index < 50))}
    evidence = Decisions(Cohort(rows.y.to_numpy(), strata=strata, weights=rows.w.to_numpy()), rows.p.to_numpy())
    coefficients = evidence.coefficients(rate, grouping, ("level",))
    events = np.isin(2 * rows.y + rows.p, rate.event)
    assert np.bincount(grouping.codes, coefficients) == exactly([1, 1, 1])
    assert np.bincount(grouping.codes, coefficients * events) == exactly(
        evidence.sample(rate, grouping, ("level",)).mean
    )


def stratified(**cells):
    """Decisions, groups and strata from group_stratum=(selected, total)."""
    names = np.repeat([name.split("_") for name in cells], [total for _, total in cells.values()], axis=0)
    decisions = np.concatenate([np.arange(total) < selected for selected, total in cells.values()])
    return decisions, names[:, 0], pd.DataFrame({"job": names[:, 1]})


def test_a_gap_that_the_strata_explain_passes_with_the_raw_gap_beside_it():
    decisions, groups, jobs = stratified(a_low=(200, 1000), b_low=(600, 3000), a_top=(2400, 3000), b_top=(800, 1000))
    result = assess(None, decisions, groups, strata=jobs)
    assert (result.verdict, result.required[0].value) == ("pass", exactly(0))
    assert "within job" in describe_verdict(result)[1] and "The raw gap is 0.300" in describe_verdict(result)[1]


def test_opposite_gaps_that_cancel_bar_a_pass():
    decisions, groups, jobs = stratified(a_low=(400, 2000), b_low=(1000, 2000), a_top=(1000, 2000), b_top=(400, 2000))
    result = assess(None, decisions, groups, strata=jobs)
    [found] = result.required
    assert (found.verdict, found.value, found.cause.code) == ("inconclusive", exactly(0), "stratum_breach")
    assert found.cause.data == {"strata": [["low"], ["top"]]}
    assert found.adjustment.worst_stratum.value == pytest.approx(0.3)
    assert "'low', 'top'" in " ".join(assessment_text(result).split())


@pytest.mark.parametrize(("alone", "verdict"), [(50, "pass"), (2000, "inconclusive")])
def test_a_stratum_that_lacks_a_group_buys_no_pass(alone, verdict):
    decisions, groups, jobs = stratified(a_low=(1000, 3000), b_low=(1000, 3000), a_top=(alone, alone))
    [found] = assess(None, decisions, groups, strata=jobs).required
    assert (found.verdict, found.value, found.adjustment.uncovered) == (verdict, 0, alone)
    assert verdict == "pass" or found.cause.data == {"kind": "overlap", "share": 0.25, "group": ["b"]}


def test_strata_that_part_the_groups_cannot_be_judged():
    decisions, groups, jobs = stratified(a_top=(500, 1000), b_low=(500, 1000))
    [found] = assess(None, decisions, groups, strata=jobs).required
    assert found.verdict == "inconclusive" and found.cause.code == "no_shared_stratum"


def test_refusals_that_lose_their_stratum_buy_no_pass():
    decisions, groups, jobs = stratified(a_low=(5000, 10_000), b_low=(3850, 8500), b_=(0, 1500), a_=(0, 20))
    [found] = assess(None, decisions, groups, strata=jobs).required
    assert found.value < 0.05 and found.verdict == "inconclusive" and found.cause.data["kind"] == "stratum"


@pytest.mark.parametrize("job", ["", "low"])
def test_refusals_that_lose_their_group_buy_no_pass_in_any_stratum(job):
    decisions, groups, jobs = stratified(a_low=(10_000, 20_000), b_low=(1155, 2400), **{f"_{job}": (0, 600)})
    [found] = assess(None, decisions, groups, strata=jobs).required
    assert found.value < 0.05 and found.verdict == "inconclusive" and found.cause.data.get("kind", "group") == "group"


def test_rows_with_no_group_in_a_stratum_of_their_own_can_move_the_gap_by_its_share():
    decisions, groups, jobs = stratified(a_low=(10_000, 20_000), b_low=(1155, 2400), _other=(0, 600))
    with_them, without = (assess(None, decisions[:end], groups[:end], strata=jobs[:end]) for end in (None, -600))
    assert with_them.required[0].high > without.required[0].high + 0.5 * 600 / 23_000


def test_precision_is_undefined_where_nobody_is_selected_and_required_only_when_named():
    labels, decisions, groups = [1, 0, 1, 0] * 500, [1, 0, 0, 0] * 500, list("aabb") * 500
    [found] = assess(labels, decisions, groups, constraints="predictive_parity").required
    assert (found.value, found.verdict) == (None, "inconclusive") and found.cause.data["rate"] == "precision"
    reported = [each for each in assess(labels, decisions, groups).constraints if each.constraint == found.constraint]
    assert [each.required for each in reported] == [False]


def test_precision_needs_no_label_of_the_refused(rows):
    many = pd.concat([rows] * 4, ignore_index=True)
    whole, part = (assess(y, many.p, many.g, None, "predictive_parity") for y in (many.y, many.y.where(many.p)))
    assert (part.verdict, part.required[0].high) == ("pass", pytest.approx(whole.required[0].high))


def test_precision_and_equalized_odds_are_said_to_conflict():
    labels = np.r_[np.arange(500) < 300, np.arange(500) < 100]
    result = assess(labels, np.arange(1000) % 2, np.arange(1000) // 500, None, ["predictive_parity", "equalized_odds"])
    assert any("from 20% to 60%" in note and "conflict" in note for note in result.notes)
    assert "Equal errors, or equal precision?" in report_page(result)


def test_a_few_heavy_rows_are_warned_of(rows):
    assert not assess(None, rows.p, rows.g, sample_weight=rows.w).notes
    heavy = np.where(rows.index == rows.index[rows.g == "b"][0], 5000, 1)
    assert "most of the weight of 'b'" in assess(None, rows.p, rows.g, sample_weight=heavy).notes[0]


def test_rows_that_weigh_nothing_change_no_rate(rows):
    kept = rows[rows.index % 3 > 0]
    with_zeros = assess(rows.y, rows.p, rows.g, sample_weight=rows.w * (rows.index % 3 > 0), ids=rows.index // 2)
    without = assess(kept.y, kept.p, kept.g, sample_weight=kept.w, ids=kept.index // 2)
    assert [each.high for each in with_zeros.required] == pytest.approx([each.high for each in without.required])


def test_everything_combines_and_shows_itself(rows):
    require = {"constraint": "equalized_odds", "by": ["g", "y"], "within": "w", "max_gap": 0.1, "against": "overall"}
    blank = np.random.default_rng(1).random((4, len(rows))) < 0.03
    given = rows.given.mask((rows.given == "x") & (rows.index % 2 == 0), "<b>")
    result = assess(
        rows.true.mask(blank[0]), given.mask(blank[1]), rows[["g", "y"]].mask(blank[[2, 2]].T),
        constraints=[require], ids=rows.index // 2, sample_weight=rows.w, strata=rows[["w"]].mask(blank[3, :, None]),
        bins={"w": [1]}, multiclass=True,
    )  # fmt: skip
    assert Assessment.model_validate_json(json.dumps(result.to_dict(), allow_nan=False)).to_dict() == result.to_dict()
    page = report_page(result)
    assert "Classes by groups" in page and "Raw, without strata" in page and "effective" in page
    assert "&lt;b&gt;" in page and "effective" in assessment_text(result) and "within w" in result._repr_html_()
    assert len(result.to_frame()) == 4 * len(result.groups) and result.plot().axes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sample_weight": [1, -1, 1, 1]}, "negative in row 2"),
        ({"sample_weight": [1, 1, None, 1]}, "missing in row 3"),
        ({"sample_weight": [1, "heavy", 1, 1]}, "must hold numbers.*heavy"),
        ({"sample_weight": [0, 0, 0, 0]}, "0 in every row"),
        ({"sample_weight": [1, 1e300, 1, 1]}, "Rescale"),
        ({"sample_weight": [1, 1]}, "sample_weight has 2"),
        ({"strata": {"pay": [1.5, 2.5, 3.5, 4.5]}}, "'pay'.*bins"),
        ({"strata": {"job": [None] * 4}}, "'job'.*empty"),
        ({"constraints": {"constraint": PARITY, "by": "g", "within": "job", "max_gap": 0.1}}, "'job'.*strata"),
        ({"constraints": {"constraint": PARITY, "by": "g", "within": "g", "max_gap": 0.1}}, "one of `by`"),
        ({"strata": list("xyxy"), "loss": "squared", "max_loss": 1}, "no parity"),
        ({"multiclass": True, "positive": 1}, "multiclass.*positive"),
        ({"multiclass": True, "positive_is": "adverse"}, "multiclass.*adverse"),
        ({"multiclass": True, "loss": "squared", "max_loss": 1}, "multiclass.*loss"),
    ],
)
def test_bad_input_and_combinations_are_refused_by_name(arguments, message):
    with pytest.raises(InputError, match=message):
        assess([1, 0, 1, 0], [1, 0, 0, 1], {"g": list("aabb")}, **arguments)


def down_sampled(rng, gap):
    """Selections are kept one time in ten, so they are few and heavy, and Kish's size would overstate them."""
    groups = rng.random(3000) < 0.5
    decisions = rng.random(3000) < 0.15 + gap * groups
    kept = ~decisions | (rng.random(3000) < 0.1)
    return assess(None, decisions[kept], groups[kept], sample_weight=np.where(decisions, 10, 1)[kept])


def thin_strata(rng, gap):
    level = rng.integers(0, 60, 3000)
    groups = rng.random(3000) < 0.2 + level / 100
    decisions = rng.random(3000) < 0.1 + level / 100 + gap * groups
    return assess(None, decisions, groups, strata=[f"level {each}" for each in level])


@pytest.mark.parametrize("simulate", [down_sampled, thin_strata])
@pytest.mark.usefixtures("requirements_only")
@pytest.mark.slow
def test_a_model_just_past_its_limit_rarely_passes_and_a_fair_one_can(simulate):
    rng = np.random.default_rng(0)
    assert sum(simulate(rng, 0.101).verdict == "pass" for _ in range(150)) <= 13  # 5%, and two standard errors
    assert sum(simulate(rng, 0).verdict == "pass" for _ in range(20)) >= 8


@pytest.mark.parametrize("amounts", [False, True])
def test_a_group_that_drew_none_of_a_few_heavy_rows_is_not_taken_to_be_precise(amounts):
    groups, outputs = np.repeat(["a", "b"], [4200, 1800]), np.tile([0.0, 1.0], 3000)
    kind = {"amounts": True, "constraints": "mean_parity"} if amounts else {"constraints": "demographic_parity"}

    def upper_bound(weights):
        found = assess(None, outputs, groups, sample_weight=weights, max_gap=0.1, repeats="people", **kind)
        return found.required[0].high

    in_one, in_both = np.ones((2, 6000))
    in_one[:4] = in_both[:4] = in_both[-2:] = 300
    assert 0.7 * upper_bound(in_both) < upper_bound(in_one) <= upper_bound(in_both)
    assert upper_bound(np.where(groups == "a", 300.0, 1.0)) == pytest.approx(upper_bound(np.ones(6000)))


@pytest.mark.parametrize("amounts", [False, True])
def test_a_sample_with_one_of_five_heavy_rows_does_not_pass_the_gap_that_they_make(amounts):
    # Five rows of weight 300, approved only in group a, make a gap of 0.2. One sample in thirty draws just one.
    groups, outputs = np.repeat(["a", "b"], [4200, 1800]), np.tile([1.0, 0.0], 3000)
    kind = {"amounts": True, "constraints": "mean_parity"} if amounts else {"constraints": "demographic_parity"}

    def verdict(weights):
        return assess(None, outputs, groups, sample_weight=weights, max_gap=0.17, repeats="people", **kind).verdict

    assert verdict(np.r_[300.0, np.ones(5999)]) == "inconclusive"
    assert verdict(np.random.default_rng(0).lognormal(0, 1, 6000)) == "pass"


@pytest.mark.parametrize(
    ("blank", "settings"),
    [
        ("y_pred", {"constraints": "demographic_parity"}),
        ("sensitive_features", {"constraints": "demographic_parity"}),
        ("y_true", {"constraints": "true_positive_rate_parity"}),
        ("sensitive_features", {"constraints": "mean_parity", "amounts": True}),
        ("sensitive_features", {"constraints": "demographic_parity", "amounts": True}),
        ("sensitive_features", {"loss": "absolute", "max_loss": 0.6}),
    ],
)
@pytest.mark.usefixtures("requirements_only")
def test_a_blank_in_a_heavy_row_does_not_narrow_the_bound(blank, settings):
    known = {
        "y_true": np.tile([1.0, 1.0, 0.0, 0.0], 1500),
        "y_pred": np.tile([0.0, 1.0], 3000),
        "sensitive_features": np.repeat([0.0, 1.0], [4200, 1800]),
    }
    weights = np.r_[300.0, np.ones(5999)]
    settings = ({} if "loss" in settings else {"max_gap": 0.1}) | settings
    with_blank = known | {blank: np.r_[np.nan, known[blank][1:]]}
    complete, doubted = (
        assess(**rows, sample_weight=weights, repeats="people", **settings).required[0].high
        for rows in (known, with_blank)
    )
    assert doubted >= 0.95 * complete
