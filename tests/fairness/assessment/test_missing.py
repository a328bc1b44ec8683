"""Blanks and left-out groups may cost a pass, but never buy one."""

import numpy as np
import pytest

from fairness import assess
from fairness.assessment.criteria import Criteria
from fairness.assessment.judge import judge
from fairness.assessment.task import CLASSIFICATION
from fairness.constraints import Requirement
from fairness.data.cohort import build_cohort
from fairness.data.groups import group_rows
from fairness.report.pages import report_page
from fairness.report.terminal import assessment_text
from fairness.results.verdict_wording import describe_verdict

PARITY, TPR = "demographic_parity", "true_positive_rate_parity"


def people(gap=0.0, share=0.15, rows=20_000, seed=0, rates=(0.3, 0.7)):
    """Labels, decisions and groups; `rates` are the FPR and TPR, which are `gap` lower for the minority."""
    rng = np.random.default_rng(seed)
    minority, labels = rng.random(rows) < share, rng.random(rows) < 0.5
    decisions = rng.random(rows) < np.where(labels, rates[1], rates[0]) - gap * minority
    return labels, decisions, np.where(minority, "minority", "majority")


def blanked(values, chance, seed=1):
    lost = np.random.default_rng([seed, 99]).random(len(values)) < chance
    return np.where(lost, None if values.dtype.kind == "U" else np.nan, values)


def its_refusals(decisions, groups):
    return ~decisions & (groups == "minority")


@pytest.mark.parametrize("blanks", ["worst_case", "at_random"])
@pytest.mark.parametrize(("gap", "lost"), [(0.3, 0.72), (0.11, 0.3)])
def test_labels_missing_for_one_groups_refusals_give_no_pass(gap, lost, blanks):
    labels, decisions, groups = people(gap, rows=60_000)
    labels = blanked(labels, lost * its_refusals(decisions, groups))
    [found] = assess(labels, decisions, groups, None, TPR, blanks=blanks).required
    assert found.value < 0.05 and found.high > gap
    assert found.verdict == "inconclusive"
    assert (found.cause.data["kind"], found.cause.data["group"]) == ("label", ["minority"])


def test_labels_missing_for_one_groups_misses_give_no_pass():
    labels, decisions, groups = people(0.11, rows=60_000)
    lost = 0.3 * (its_refusals(decisions, groups) & labels)
    [found] = assess(blanked(labels, lost), decisions, groups, None, TPR).required
    assert found.value < 0.05 and found.verdict == "inconclusive"


@pytest.mark.parametrize("blanks", ["worst_case", "at_random", "sampled"])
def test_where_only_approvals_have_labels_the_rates_that_need_the_others_are_null(blanks):
    labels, decisions, groups = people(rates=(0.85, 0.98))
    result = assess(blanked(labels, ~decisions), decisions, groups, None, TPR, blanks=blanks)
    [found] = result.required
    assert (found.value, found.verdict, found.cause.code) == (None, "inconclusive", "unlabelled_decision")
    for figures in (*result.groups, result.overall):
        assert (figures.tpr, figures.fpr, figures.error_rate, figures.base_rate) == (None,) * 4
        assert figures.precision == pytest.approx(0.535, abs=0.02)


def test_unlabelled_errors_buy_no_pass():
    rng = np.random.default_rng(0)
    groups, labels = rng.choice(["a", "b"], 40_000), rng.random(40_000) < 0.5
    wrong = rng.random(40_000) < np.where(groups == "b", 0.25, 0.1)
    labels, decisions = blanked(labels, 0.4 * (wrong & (groups == "b"))), labels ^ wrong
    [found] = assess(labels, decisions, groups, None, "error_rate_parity").required
    assert found.value < 0.08 and found.high > 0.15 and found.verdict == "inconclusive"


def test_opposite_outcomes_that_lose_their_group_buy_no_pass():
    _, decisions, groups = people(0.15, share=0.5)
    lost = 0.17 * (decisions == (groups == "majority"))
    [found] = assess(None, decisions, blanked(groups, lost)).required
    assert found.value < 0.07 and found.high > 0.15 and found.verdict == "inconclusive"


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("constraint", [PARITY, "equalized_odds", "error_rate_parity", "predictive_parity"])
@pytest.mark.slow
def test_the_worst_case_bound_covers_the_value_of_the_whole_rows(constraint, seed):
    """Blanks of every kind are aimed at the cells that hide most of the gap."""
    rng = np.random.default_rng(seed)
    labels, decisions, groups = people(0.1, share=0.4, rows=60_000, seed=seed)
    jobs = rng.choice(["clerk", "nurse", "pilot"], len(groups), p=[0.7, 0.25, 0.05])
    whole = assess(labels, decisions, groups, None, constraint, strata=jobs).required[0].value
    cell = 4 * (groups == "minority") + 2 * labels + decisions
    columns = [
        blanked(column, (rng.random(8) < 0.4)[cell] * rng.choice([0, 0.3]), seed + 10 * at)
        for at, column in enumerate((labels, decisions, groups, jobs))
    ]
    [found] = assess(*columns[:3], None, constraint, strata=columns[3]).required
    assert found.high >= whole


def test_missing_labels_cause_no_fail_either():
    labels, decisions, groups = people()
    [found] = assess(blanked(labels, 0.7 * its_refusals(decisions, groups)), decisions, groups, None, TPR).required
    assert found.value > 0.15 and found.verdict == "inconclusive"


@pytest.mark.parametrize("limit", [{"max_gap": 0.1}, {"max_gap": 0.1, "against": "overall"}, {"min_ratio": 0.8}])
@pytest.mark.parametrize("positive_is", ["favourable", "adverse"])
@pytest.mark.parametrize(("column", "cause"), [(1, "prediction"), (2, "group")])
def test_refusals_that_lose_their_prediction_or_group_give_no_pass(column, cause, positive_is, limit):
    columns = list(people(0.125, rows=60_000))
    lost = 0.29 * its_refusals(*columns[1:])  # 18% of the group
    if positive_is == "adverse":
        columns[1] = ~columns[1]
    columns[column] = blanked(columns[column], lost)
    require = {"constraint": PARITY, "by": "sensitive", **limit}
    [found] = assess(*columns, constraints=require, positive_is=positive_is).required
    assert found.value > 0.88 if "min_ratio" in limit else found.value < 0.06
    assert found.verdict == "inconclusive" and found.cause.data["kind"] == cause


@pytest.mark.parametrize("followed_up", [20, 100, 200])
@pytest.mark.usefixtures("requirements_only")
@pytest.mark.slow
def test_a_few_sampled_refusals_do_not_show_that_none_was_a_miss(followed_up):
    """True positive rates are 0.86 and 0.75, and the labelled refusals often hold no positive."""
    rng, passed = np.random.default_rng(0), 0
    groups, approved = np.repeat([0, 1], 10_000), np.tile(np.arange(10_000) < 500, 2)
    labelled = np.tile(np.arange(10_000) < 500 + followed_up, 2)
    for _ in range(60):
        labels = rng.random(20_000) < np.where(approved, 0.9, np.take([0.0075, 0.0156], groups))
        passed += (
            assess(np.where(labelled, labels, np.nan), approved, groups, None, TPR, blanks="sampled").verdict == "pass"
        )
    assert passed <= 3


def test_groups_that_are_sampled_by_decision_pass():
    _, decisions, groups = people(share=0.5, rows=60_000)
    assert assess(None, decisions, blanked(groups, np.where(decisions, 0.5, 0.95)), blanks="sampled").verdict == "pass"


def test_an_unknown_loss_has_no_worst_case_unless_it_is_capped():
    errors, groups = np.random.default_rng(0).normal(size=6000), np.arange(6000) % 2
    limit = {"constraint": "bounded_group_loss", "by": "sensitive", "loss": "squared", "max_loss": 2}
    labels = blanked(np.zeros(6000), 0.01)
    [found] = assess(labels, errors, groups, constraints=limit).required
    assert (found.verdict, found.cause.code) == ("inconclusive", "blanks_undeclared")
    assert assess(labels, errors, groups, constraints=limit | {"loss_cap": 20}).verdict == "pass"


def test_a_fail_that_only_blanks_prevent_names_the_setting():
    _, decisions, groups = people(0.24)
    assert assess(None, blanked(decisions, 0.15), groups).required[0].cause.code == "blanks_hide_fail"


def test_missing_predictions_count_the_best_way_for_a_fail():
    _, decisions, groups = people(rows=60_000)
    lost = 0.5 * (decisions & (groups == "minority"))
    [found] = assess(None, blanked(decisions, lost), groups).required
    assert found.value > 0.15 and (found.verdict, found.low) == ("inconclusive", 0)
    assert assess(None, blanked(people(0.3)[1], 0.05), people(0.3)[2]).verdict == "fail"


@pytest.mark.parametrize("rates", [(0.3, 0.7), (0.1, 0.2)])
def test_many_rows_with_no_group_and_none_selected_are_shown_and_bar_a_pass(rates):
    _, decisions, groups = people(share=0.5, rates=rates)
    groups = blanked(groups, 0.19)
    result = assess(None, decisions & np.not_equal(groups, None), groups)
    assert result.verdict == "inconclusive" and result.required[0].cause.code == "ungrouped_breach"
    [rows] = result.to_dict()["ungrouped"]
    assert (rows["by"], rows["n"], rows["selection_rate"]) == (["sensitive"], result.unknown["sensitive"], 0)
    assert f"(unknown)  {rows['n']:,}   0.000" in assessment_text(result)
    assert "0.0%" in report_page(result).split("Unknown, in no group")[1].split("</tr>")[0]


def test_a_few_odd_rows_with_no_group_cannot_break_the_limit():
    _, decisions, groups = people(share=0.5)
    groups = blanked(groups, 0.01)
    result = assess(None, decisions & np.not_equal(groups, None), groups)
    assert result.verdict == "pass"
    assert f"leaving out {result.unknown['sensitive']} rows with no sensitive" in describe_verdict(result)[0]


@pytest.mark.parametrize("seed", range(5))
def test_blanks_at_random_pass_once_declared_and_the_result_says_so(seed):
    labels, decisions, groups = people(share=0.3, seed=seed)
    columns = blanked(labels, 0.15, 10), blanked(decisions, 0.005, 11), blanked(groups, 0.1, 12)
    undeclared, declared = assess(*columns), assess(*columns, blanks="at_random")
    assert {each.cause.code for each in undeclared.required} == {"blanks_undeclared"}
    assert (undeclared.blanks, undeclared.verdict, declared.verdict) == ("worst_case", "inconclusive", "pass")
    assert declared.groups == undeclared.groups and declared.rows + declared.unpredicted == 20_000
    assert "blanks: at_random" in describe_verdict(undeclared)[1] and "blanks: at_random" in report_page(declared)


def test_at_random_is_not_advised_where_it_would_not_pass():
    labels, decisions, groups = people(0.11, rows=60_000)
    labels = blanked(labels, 0.3 * its_refusals(decisions, groups))
    assert assess(labels, decisions, groups, None, TPR).required[0].cause.code == "blanks"


@pytest.mark.parametrize("blanks", ["at_random", "sampled"])
@pytest.mark.parametrize(("column", "constraint"), [(0, TPR), (2, PARITY)])
@pytest.mark.usefixtures("requirements_only")
@pytest.mark.slow
def test_blanks_that_are_as_declared_rarely_pass_wrongly(column, constraint, blanks):
    passed = 0
    for seed in range(150):
        columns = list(people(0.101, rows=8000, seed=seed))
        columns[2] = columns[2] == "minority"
        by_decision = ~columns[1] & (columns[2] | (column == 2))
        columns[column] = blanked(columns[column], 0.08 + 0.12 * by_decision, seed)
        passed += assess(*columns, constraints=constraint, blanks=blanks).verdict == "pass"
    assert passed <= 13  # 5%, and two standard errors


def test_a_drawn_sample_of_labels_stands_for_all_rows():
    """Few refusals of one group are followed up, which the labelled rows alone would show as a gap."""
    labels, decisions, groups = people(share=0.5, rows=60_000)
    labels = blanked(labels, np.where(its_refusals(decisions, groups), 0.9, 0.5))
    sampled, at_random = (
        assess(labels, decisions, groups, None, TPR, blanks=each) for each in ("sampled", "at_random")
    )
    assert sampled.verdict == "pass" and sampled.required[0].value < 0.03
    assert at_random.verdict == "inconclusive" and at_random.required[0].value > 0.2


@pytest.mark.parametrize(("column", "cause"), [(1, "prediction"), (2, "group")])
def test_large_losses_cannot_hide_in_blanks(column, cause):
    _, _, groups = people()
    errors = np.random.default_rng(2).normal(size=len(groups)) * np.where(groups == "minority", 1.1, 0.9)
    columns = [np.zeros(len(groups)), errors, groups]
    harmless = [columns[0], blanked(errors * 0.8, 0.005), blanked(groups, 0.1, 3)]
    assert assess(*harmless, loss="squared", max_loss=1.1, blanks="at_random").verdict == "pass"
    columns[column] = blanked(columns[column], (groups == "minority") & (np.abs(errors) > 2))
    [found] = assess(*columns, loss="squared", max_loss=1.1).required
    assert found.value < 1 and found.verdict == "inconclusive" and found.cause.data["kind"] == cause


def with_small_groups(small, lost=0, **limit):
    """Two groups of 5,000 selected at 51%, and left-out ones from name=(selected, total)."""
    counts = {"one": (2550, 5000), "two": (2550, 5000), **small}
    decisions = np.concatenate([np.arange(total) < selected for selected, total in counts.values()]).astype(int)
    decisions[len(decisions) - lost :] = -1
    grouping = group_rows("g", np.repeat(list(counts), [total for _, total in counts.values()])).without_small(1000)
    criteria = Criteria(CLASSIFICATION, (Requirement(constraint=PARITY, by="g", **limit or {"max_gap": 0.1}),))
    return judge(build_cohort(None, [grouping], criteria.requirements), decisions, criteria)


@pytest.mark.parametrize("limit", [{"max_gap": 0.1}, {"max_gap": 0.1, "against": "overall"}, {"min_ratio": 0.8}])
def test_a_left_out_group_that_is_outside_the_limit_bars_a_pass(limit):
    [found] = with_small_groups({"few": (0, 876), "rare": (9, 20)}, **limit).required
    [breach] = found.left_out_breaches
    assert (found.verdict, breach.groups, breach.n) == ("inconclusive", [["few"]], 876)
    assert breach.value == pytest.approx(0 if "min_ratio" in limit else 0.51)
    assert (found.cause.code, found.cause.data["groups"]) == ("left_out_breach", [["few"]])


def test_tiny_left_out_groups_are_also_tested_together():
    [found] = with_small_groups({f"tiny {number}": (0, 4) for number in range(50)}).required
    assert (found.verdict, [breach.n for breach in found.left_out_breaches]) == ("inconclusive", [200])


def test_a_left_out_group_cannot_hide_its_refusals_as_missing_predictions():
    [found] = with_small_groups({"few": (100, 800)}, lost=600).required
    assert (found.verdict, found.cause.code) == ("inconclusive", "left_out_blanks") and not found.left_out_breaches


def test_a_pass_names_who_was_left_out():
    result = with_small_groups({"few": (11, 30)})
    assert describe_verdict(result)[0].endswith("meets every limit, leaving out 'few' (30 rows, too few to judge).")


def test_noise_between_identical_groups_forecasts_no_fail():
    rng, groups = np.random.default_rng(0), np.repeat(list("abcde"), 200)
    results = [assess(*(rng.random((2, 1000)) < 0.5), groups) for _ in range(40)]
    needs = [finding.rows_needed for result in results for finding in result.required if finding.rows_needed]
    assert sum(need.to == "fail" for need in needs) <= 1
    rows = max(need.rows for need in needs if need.if_equal)
    again = [assess(*(rng.random((2, rows)) < 0.5), np.arange(rows) % 5).verdict for _ in range(20)]
    assert again.count("pass") >= 14


def test_a_real_gap_still_forecasts_a_fail():
    decisions = np.r_[np.arange(1000) < 500, np.arange(1000) < 385]
    assert assess(None, decisions, np.repeat(["a", "b"], 1000)).required[0].rows_needed.to == "fail"


def test_a_small_table_gets_one_estimate_of_the_rows_needed():
    result = assess(*people(rows=300, share=0.4))
    figures = {f"about {finding.rows_needed.rows:,} rows" for finding in result.required if finding.rows_needed}
    assert len(figures) > 1
    shown = assessment_text(result).replace("\n", " ") + report_page(result) + result._repr_html_()
    assert sum(figure in shown for figure in figures) == 1


@pytest.mark.parametrize(("positive_is", "of", "worse_off"), [("adverse", "for", "yes"), ("favourable", "of", "no")])
def test_groups_called_yes_and_no_are_named_with_their_column(positive_is, of, worse_off):
    decisions = np.r_[np.arange(500) < 300, np.arange(500) < 100]
    result = assess(None, decisions, {"smoker": np.repeat(["yes", "no"], 500)}, positive_is=positive_is)
    sentence = describe_verdict(result)[1]
    assert f"{of} smoker = yes is above that {of} smoker = no" in sentence
    assert f"smoker = {worse_off} is worse off" in sentence


def test_rows_that_lack_both_label_and_group_count_the_worst_way():
    labels, decisions, groups = people(0.3, share=0.1, rates=(0.3, 0.95))
    hidden = (groups == "minority") & labels & ~decisions & (np.arange(len(labels)) % 10 > 0)
    result = assess(np.where(hidden, np.nan, labels), decisions, np.where(hidden, None, groups), constraints=TPR)
    assert result.required[0].value < 0.05
    assert result.verdict == "inconclusive"


def test_complete_rows_stand_for_those_that_lack_both_label_and_group():
    labels, decisions, groups = people(0.2, share=0.3, rows=40_000, rates=(0.3, 0.9))
    unasked = np.where(decisions, 0.6, 0.92)
    [finding] = assess(
        blanked(labels, unasked), decisions, blanked(groups, unasked), constraints=TPR, blanks="sampled"
    ).required
    assert finding.verdict == "fail"
    assert finding.value == pytest.approx(0.2, abs=0.04)


def test_amounts_that_lack_both_label_and_group_bar_a_pass():
    rng = np.random.default_rng(0)
    amounts, groups = rng.normal(size=5000), rng.choice(["a", "b"], 5000)
    limit = {"amounts": True, "constraints": "mean_error_parity", "max_gap": 0.5}
    labels = amounts + rng.normal(size=5000)
    assert assess(labels, amounts, blanked(groups, 0.01), **limit).verdict == "pass"
    assert assess(blanked(labels, 0.01), amounts, blanked(groups, 0.01), **limit).verdict == "inconclusive"


@pytest.mark.parametrize("blanks", ["sampled", "at_random"])
@pytest.mark.parametrize("limit", [{"constraints": PARITY}, {"constraints": "mean_parity", "amounts": True}])
def test_heavy_rows_that_all_lack_a_group_widen_the_bounds(blanks, limit):
    _, decisions, groups = people(share=0.3, rows=6000)
    is_heavy = np.arange(6000) < 4
    outputs = decisions + np.linspace(0, 0.1, 6000) if "amounts" in limit else decisions
    groups = np.where(is_heavy, None, groups)

    def verdict(weight):
        weights = np.where(is_heavy, weight, 1.0)
        settings = {"max_gap": 0.08, "blanks": blanks, "repeats": "people", **limit}
        return assess(None, outputs, groups, sample_weight=weights, **settings).verdict

    assert (verdict(2), verdict(250)) == ("pass", "inconclusive")
