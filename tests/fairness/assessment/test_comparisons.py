"""The examiner's table, against published figures and known truths."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency, fisher_exact

import fairness
from fairness.assessment.criteria import Criteria
from fairness.assessment.judge import judge
from fairness.assessment.significance import fisher_p, stratified_test
from fairness.assessment.task import CLASSIFICATION
from fairness.constraints import Requirement
from fairness.data.cohort import build_cohort
from fairness.data.groups import group_rows
from fairness.results.suppression import suppressed

# Bickel, Hammel and O'Connell (1975): admitted and rejected men, then women.
BERKELEY = {
    "A": (512, 313, 89, 19), "B": (353, 207, 17, 8), "C": (120, 205, 202, 391),
    "D": (138, 279, 131, 244), "E": (53, 138, 94, 299), "F": (22, 351, 24, 317),
}  # fmt: skip


def people(**counts):
    rows = [(name, int(row < chosen)) for name, (chosen, total) in counts.items() for row in range(total)]
    return pd.DataFrame(rows, columns=["g", "p"])


def table(frame, **arguments):
    return fairness.assess(None, frame.p, frame[["g"]], **arguments).comparisons


def applicants(departments=BERKELEY):
    cells = [("men", 1), ("men", 0), ("women", 1), ("women", 0)]
    rows = [
        (*cell, name) for name, own in departments.items() for cell, n in zip(cells, own, strict=True) for _ in range(n)
    ]
    return pd.DataFrame(rows, columns=["g", "p", "department"])


def test_fisher_s_test_is_scipy_s():
    rng = np.random.default_rng(0)
    sizes = (10 ** rng.uniform(0, 6, (150, 2))).astype(int)
    favoured = rng.binomial(sizes, rng.random((150, 1)) ** 3 * rng.uniform(0.8, 1, (150, 2)))
    ties = [(3, 7, 7, 3), (5, 5, 5, 5), (0, 4, 0, 9), (4, 0, 9, 0), (0, 600, 600, 0), (49_800, 50_200, 50_200, 49_800)]
    huge = [(25_000_000, 25_000_000, 24_990_000, 25_010_000), (40, 60, 1000, 90_000_000)]
    for cells in [*np.stack([favoured, sizes - favoured], axis=2).reshape(-1, 4).tolist(), *ties, *huge]:
        expected = fisher_exact([cells[:2], cells[2:]]).pvalue
        assert fisher_p(*cells) == pytest.approx(expected, rel=1e-6, abs=1e-290), cells


@pytest.mark.parametrize("adverse", [False, True])
def test_solasai_worked_example_on_race(adverse):
    frame = people(Black=(141, 340), White=(1854, 3623))
    [row] = table(frame.assign(p=frame.p ^ adverse), positive_is="adverse" if adverse else "favourable")
    assert (row.group, row.reference, row.n, row.favourable) == (["Black"], ["White"], 340, 141)
    assert (round(row.ratio, 6), round(row.p_value, 3), round(row.shortfall, 1)) == (0.810399, 0.001, 33.0)
    assert (round(row.difference, 3), round(row.z, 2), row.test) == (-0.097, -3.42, "fisher_exact")
    assert row.shortfall_at_pooled_rate == pytest.approx(340 * 1995 / 3963 - 141)


def test_solasai_worked_example_on_sex():
    [row] = table(people(women=(414, 1034), men=(808, 1622)), reference="men")
    assert (round(row.ratio, 6), round(row.shortfall, 1), row.reference_is) == (0.803747, 101.1, "named")


def test_berkeley_admissions():
    frame = applicants()
    [row] = table(frame, strata=frame[["department"]], reference="women")
    test = row.stratified
    assert (round(test.odds_ratio, 4), round(test.statistic, 4), round(test.p_value, 4)) == (0.9047, 1.4269, 0.2323)
    assert (round(test.homogeneity_statistic, 2), round(test.homogeneity_p_value, 4)) == (18.83, 0.0021)
    assert (round(test.odds_ratio_low, 3), round(test.odds_ratio_high, 3), test.strata) == (0.772, 1.060, 6)
    assert row.ratio > 1.4 and row.shortfall < 0


@pytest.mark.parametrize("size", [25, 100, 175, 1000, 2900])
@pytest.mark.parametrize("adverse", [False, True])
def test_exactly_four_fifths_is_not_adverse(size, adverse):
    frame = people(a=(size * 48 // 100, size), b=(60, 100), c=(47, 100))
    result = fairness.assess(None, frame.p ^ adverse, frame[["g"]], positive_is="adverse" if adverse else "favourable")
    assert [(row.ratio == 0.8, row.below_four_fifths) for row in result.comparisons] == [(True, False), (False, True)]
    assert result.groups[0].impact_ratio == 0.8


def test_a_handful_of_people_is_not_the_default_reference():
    rows = table(people(few=(2, 2), best=(60, 100), other=(30, 100)))
    assert [(row.group, row.reference) for row in rows] == [(["few"], ["best"]), (["other"], ["best"])]


def test_opposite_strata_that_cancel_exactly_are_shown_to_differ():
    tables = np.array([[[70, 30], [30, 70]], [[30, 70], [70, 30]]], dtype=float).transpose(1, 2, 0)
    test = stratified_test(tables, ("s",), 0.95)
    assert (test.odds_ratio, test.p_value) == (1, 1)
    assert test.homogeneity_statistic == pytest.approx(2 * chi2_contingency(tables[..., 0], correction=False).statistic)


def test_strata_that_tell_nothing_are_not_counted():
    frame = applicants(BERKELEY | {"G": (5, 5, 0, 0), "H": (4, 0, 3, 0), "I": (1, 0, 0, 0)})
    [row] = table(frame, strata=frame[["department"]], reference="women")
    assert (row.stratified.strata, round(row.stratified.homogeneity_p_value, 4)) == (6, 0.0021)


@pytest.mark.parametrize("counts", [{"a": (0, 9), "b": (0, 9)}, {"a": (9, 9), "b": (0, 9)}, {"a": (0, 9), "b": (9, 9)}])
def test_undefined_figures_are_null(counts):
    frame = people(**counts)
    [row] = table(frame, strata=np.arange(18) % 2, reference="b")
    assert (row.ratio is None) == (counts["b"][0] == 0) and row.stratified.homogeneity_p_value is None
    assert not any(word in row.model_dump_json() + str(row) for word in ("nan", "inf"))


def test_distinct_ids_and_equal_weights_change_nothing():
    frame = applicants()
    plain, dressed = (
        table(frame, strata=frame[["department"]], **more)[0]
        for more in ({}, {"ids": frame.index.to_numpy(), "sample_weight": np.full(len(frame), 0.3)})
    )
    assert (dressed.test, dressed.p_value, dressed.stratified) == ("fisher_exact", plain.p_value, plain.stratified)


@pytest.mark.parametrize("design", ["plain", "ids", "weights"])
@pytest.mark.usefixtures("requirements_only")
@pytest.mark.slow
def test_with_equal_groups_p_is_rarely_small_and_the_ratio_is_covered(design):
    rng, groups, rows = np.random.default_rng(0), np.repeat(["a", "b"], 600), []
    for _ in range(300):
        decisions = rng.random(300).repeat(4) < 0.4 if design == "ids" else rng.random(1200) < 0.4
        more = {"ids": {"ids": np.arange(1200) // 4}, "weights": {"sample_weight": rng.lognormal(0, 1, 1200)}}
        rows += fairness.assess(None, decisions, groups, reference="a", **more.get(design, {})).comparisons
    assert {row.test for row in rows} == {"fisher_exact" if design == "plain" else "z"}
    assert 0.01 < np.mean([row.p_value < 0.05 for row in rows]) < 0.075
    assert np.mean([row.ratio_low <= 1 <= row.ratio_high for row in rows]) > 0.925


def test_weights_leave_the_odds_ratio_and_no_stratified_test():
    frame = applicants()
    [row] = table(frame, strata=frame[["department"]], sample_weight=1 + frame.index.to_numpy() % 2, reference="women")
    assert row.stratified.odds_ratio == pytest.approx(0.9047, abs=0.01)
    assert (row.test, row.stratified.p_value, row.stratified.homogeneity_p_value) == ("z", None, None)


@pytest.mark.parametrize(("reference", "withheld"), [("big", {"few"}), ("few", {"big", "large", "other"})])
def test_no_figure_of_a_few_people_is_written(reference, withheld):
    frame = people(few=(1, 2), big=(600, 1000), large=(500, 1000), other=(300, 900))
    rows = suppressed(fairness.assess(None, frame.p, frame[["g"]], reference=reference)).comparisons
    assert {row.group[0] for row in rows if row.withheld} == withheld
    for row in (row for row in rows if row.withheld):
        numbers = {key for key, value in row if isinstance(value, int | float) and not isinstance(value, bool)}
        assert numbers == {"n", "reference_n"} and row.below_four_fifths is None


def test_groups_that_were_sampled_by_decision_stand_for_the_rest():
    frame = people(worse=(1300, 3000), ref=(1800, 3000))
    frame = frame.assign(before=np.where(frame.g == "ref", frame.p, frame.index < 1700), s=frame.index % 2)
    sample = frame.assign(g=frame.g.where((frame.p == 1) | (frame.index // 2 % 10 == 0)))
    whole, sampled = (
        fairness.assess(None, rows.p, rows[["g"]], strata=rows[["s"]], previous=rows.before, blanks="sampled")
        for rows in (frame, sample)
    )
    [truth], [row] = whole.comparisons, sampled.comparisons
    assert (row.ratio, row.stratified.odds_ratio) == pytest.approx((truth.ratio, truth.stratified.odds_ratio))
    assert (row.test, row.stratified.p_value) == ("z", None) and row.ratio_low < truth.ratio_low
    assert sampled.required[0].change.value == pytest.approx(whole.required[0].change.value)


def test_a_gap_does_not_give_away_a_group_that_is_withheld_to_protect_another():
    frame = people(few=(1, 3), best=(140, 200), low=(600, 1400), mid=(500, 1000), ref=(1000, 2000))
    groupings = [group_rows(name, values) for name, values in (("g", frame.g), ("s", frame.index % 2))]
    limit = Requirement(constraint="demographic_parity", by="g", reference="ref", max_gap=0.1)
    cohort = build_cohort(None, groupings, [limit], min_group_size=50, report_intersection=False)
    written = suppressed(judge(cohort, frame.p.to_numpy(), Criteria(CLASSIFICATION, (limit,))))
    assert [each.group for each in written.groups if each.withheld] == [["best"], ["few"]]
    required, between_all = (each for each in written.constraints if each.by == ["g"])
    assert (required.withheld, between_all.withheld, between_all.value, between_all.high) == (False, True, None, None)


def test_a_few_people_in_the_only_shared_stratum_are_not_written():
    frame = people(ref=(100, 200), other=(100, 200))
    strata = np.where((frame.g == "ref") | frame.index.isin([200, 398, 399]), "shared", "apart")
    result = fairness.assess(None, frame.p, frame[["g"]], strata=strata, reference="ref")
    assert (result.comparisons[0].stratified.odds_ratio, result.required[0].lowest_rate) == pytest.approx((0.5, 1 / 3))
    [row], [finding] = suppressed(result).comparisons, suppressed(result).required
    assert (row.ratio, row.stratified.odds_ratio, finding.value, finding.lowest_rate) == (1, None, None, None)
