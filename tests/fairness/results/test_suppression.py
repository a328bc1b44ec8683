"""What is written has no figures of a few people, directly or by subtraction. What is in memory is whole."""

import csv
import json
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairness import assess, audit
from fairness.report.pages import report_page
from fairness.results.assessment import Assessment
from fairness.results.audit import AuditResult
from fairness.results.metric_keys import assessment_metrics
from fairness.results.suppression import suppressed
from tests.proxies import COLUMNS, FLAGS, applicants
from tests.samples import loan_settings, loans, wages


def with_lone_person(rows, selected, label=1, column="sex"):
    """The first row is a group of its own."""
    rows = rows.assign(decided=(rows.skill > 0).astype(int), good=(rows.approved == "yes").astype(int))
    rows.loc[0, [column, "decided", "good"]] = "x", selected, label
    return rows


def written(assessment):
    return Assessment.model_validate(json.loads(json.dumps(suppressed(assessment).to_dict())))


ROWS = loans(2000)


@pytest.mark.parametrize("columns", [["sex"], ["job"], ["job", "region"]])
@pytest.mark.parametrize("more", [{}, {"strata": ROWS[["years"]] > 15}, {"sample_weight": 1 + ROWS.years / 30}])
@pytest.mark.slow
def test_a_lone_persons_decision_and_label_leave_no_trace(columns, more):
    stored = []
    for selected, label in product((0, 1), repeat=2):
        rows = with_lone_person(ROWS, selected, label, columns[0])
        whole = assess(rows.good, rows.decided, rows[columns], **more)
        lone = next(group for group in whole.groups if group.group == ["x"])
        assert lone.selection_rate == selected and written(whole).verdict == whole.verdict
        own = [group for group in written(whole).groups if group.by == columns[:1]]
        findings = [each for each in written(whole).constraints if each.by == columns[:1]]
        stored.append((own, [each.but(verdict=None, clearest=None) for each in findings]))
        assert "withheld" in report_page(written(whole))
        assert not any("/x/" in key for key in assessment_metrics(written(whole)))
    assert all(each == stored[0] for each in stored)


KINDS = {
    "plain": "--prediction approved --previous repaid",
    "strata": "--prediction approved --within region",
    "amounts": "--prediction score --amounts",
    "few": "--prediction approved",
}


def with_lone_answer(rows, approved):
    """The first row alone says that it is of a group that is too small to be judged."""
    frame = applicants(rows, asked=(0.4, 0.2), handicap=0.5)
    frame = frame.assign(race=frame.race.mask(frame.race == "Other"), repaid=(frame.earlier > 0) * 1)
    frame = frame.assign(p_white=frame.p_white + 0.99 * frame.p_other, p_other=0.01 * frame.p_other)
    frame.loc[0, ["race", "approved", "score"]] = "Other", approved, approved - 0.5
    return frame


def exact_figures(record, path=""):
    """Every number that is not round, by its place."""
    if isinstance(record, dict | list):
        parts = record.items() if isinstance(record, dict) else enumerate(record)
        return {at: number for key, own in parts for at, number in exact_figures(own, f"{path}/{key}").items()}
    return {path: record} if isinstance(record, float) and record != round(record, 4) else {}


def assert_no_exact_figure_differs(results):
    first, second = (exact_figures(each.to_dict()) for each in results)
    assert first and [at for at in first.keys() & second.keys() if abs(first[at] - second[at]) > 1e-10] == []


@pytest.mark.parametrize(
    ("blanks", "proxied", "kind"),
    [
        *(("sampled", True, kind) for kind in KINDS),
        ("sampled", False, "plain"),
        ("at_random", False, "few"),
        ("worst_case", True, "plain"),
    ],
)
@pytest.mark.slow
def test_reweighted_figures_do_not_give_a_lone_answer_away(blanks, proxied, kind, evenhand, tmp_path):
    stored = []
    for approved in (0, 1):
        frame = with_lone_answer(400 if kind == "few" else 2000, approved)
        frame.to_csv(tmp_path / "rows.csv", index=False)
        flags = f"--sensitive race --blanks {blanks} --min-share 0.02 --json {FLAGS * proxied} {KINDS[kind]}"
        whole = Assessment.model_validate_json(evenhand("assess", tmp_path / "rows.csv", *flags.split()).out)
        stored.append(written(whole))
        exact, rounded = whole.required[0], stored[-1].required[0]
        assert rounded.verdict == exact.verdict and rounded.withheld == (kind == "few" and blanks == "sampled")
        assert rounded.withheld or rounded.low <= exact.low <= exact.high <= rounded.high
        assert rounded.withheld or rounded.low <= rounded.value <= rounded.high
        assert "rounded outwards" in report_page(stored[-1])
    assert_no_exact_figure_differs(each.but(scale=None) for each in stored)


@pytest.mark.slow
def test_an_audits_reweighted_figures_do_not_either():
    data = {"label": "repaid", "sensitive": ["race"], "id": "person", "blanks": "sampled", "min_group_size": 50}
    config = {
        "name": "proxy",
        "data": data | {"group_probabilities": {"race": COLUMNS}},
        "model": {"score": "score", "threshold": 0},
        "require": [{"constraint": "demographic_parity", "by": "race", "max_gap": 0.1}],
        "explain": {"subgroups": False},
    }
    frame = with_lone_answer(4000, 1)[["person", "race", "score", "repaid", *COLUMNS.values()]]
    frame.loc[:5, "race"] = "Other"
    whole = audit(frame, config)
    stored = suppressed(whole)
    assert whole.shipping.groups and not stored.shipping.groups and stored.winner.assessment.required[0].value
    for each in stored.candidates:
        assert not each.impact.groups and not each.drivers and all(own.withheld for own in each.assessment.comparisons)
        assert not exact_figures([own.but(proxy=None, cause=None).to_dict() for own in each.assessment.constraints])
    gaps = [
        [point.value for each in stored.curves for point in each.points],
        [each.values for each in stored.alternatives],
    ]
    assert not exact_figures(gaps) and "rounded outwards" in report_page(stored)


def test_one_table_keeps_its_groups_and_rounds_its_total():
    rows = with_lone_person(ROWS, 1)
    whole = assess(rows.good, rows.decided, rows[["sex"]])
    stored = written(whole)
    assert [each.selected for each in stored.groups] == [*(each.selected for each in whole.groups[:2]), None]
    assert stored.overall.selected is stored.overall.tp is stored.overall.tpr is None
    assert stored.overall.selection_rate == pytest.approx(whole.overall.selection_rate, abs=0.0025)
    assert stored.overall.selection_rate * 200 % 1 == pytest.approx(0, abs=1e-6)  # steps of ten people
    assert max(each.impact_ratio or 0 for each in stored.groups) == 1 and suppressed(stored) is stored


@given(st.lists(st.sampled_from([0, 1, 2, 4, 5, 6, 30, 300]), min_size=8, max_size=8).filter(lambda sizes: sum(sizes)))
@settings(max_examples=60, deadline=None, derandomize=True)
def test_no_sum_of_what_is_shown_leaves_a_few_people(sizes):
    cells = pd.DataFrame(list(product("abcd", "xy")), columns=["race", "sex"])
    rows = cells.loc[cells.index.repeat(sizes)].reset_index(drop=True)
    stored = written(assess(None, np.arange(len(rows)) % 2, rows, positive=1))
    tables = {
        by: [each for each in stored.groups if tuple(each.by) == by] for by in [("race",), ("sex",), ("race", "sex")]
    }
    sums = [(stored.overall, parts) for parts in tables.values()]
    for place, by in enumerate([("race",), ("sex",)]):
        sums += [
            (whole, [cell for cell in tables["race", "sex"] if cell.group[place] == whole.group[0]])
            for whole in tables[by]
        ]
    for whole, parts in sums:
        assert all(part.n >= 5 for part in [whole, *parts] if part.selected is not None and part.n)
        if whole.selected is not None:
            assert not 0 < whole.n - sum(part.n for part in parts if part.selected is not None) < 5


def sparse_rows(shape, rng):
    """About 1,000 people in columns of that many groups, of which the last may be rare."""
    cells = np.array(list(product(*map(range, shape))))
    shares = [rng.dirichlet([2] * size) for size in shape]
    for own in shares:
        own[-1] = rng.choice([0.001, 0.003, 0.01, own[-1]]) if len(own) > 2 else own[-1]
    sizes = rng.poisson(1000 * np.prod([own[codes] for own, codes in zip(shares, cells.T, strict=True)], axis=0))
    return pd.DataFrame(cells.repeat(sizes, axis=0).astype(str)).radd("group ").add_prefix("column ")


@pytest.mark.parametrize("shape", [(3, 2), (3, 4), (4, 5), (3, 3, 2)])
def test_all_tables_together_cannot_be_solved_for_a_few_people(shape):
    rng, tried = np.random.default_rng(0), 0
    for _ in range(12):
        rows = sparse_rows(shape, rng)
        require = {"constraint": "demographic_parity", "by": list(rows)[:2], "max_gap": 0.1}
        required = {"constraints": [require]} if len(shape) > 2 else {}
        stored = suppressed(assess(None, rng.random(len(rows)) < 0.5, rows, positive=True, **required))
        kinds = rows.drop_duplicates()
        members = [(each, (kinds[each.by] == each.group).all(axis=1).to_numpy()) for each in stored.groups if each.n]
        known = [own for each, own in members if each.selected is not None]
        known.append(np.full(len(kinds), stored.overall.selected is not None))
        small = [(each.n, own) for each, own in members if each.n < 5]
        few = [own for _, own in small] + [one | other for (n, one), (m, other) in combinations(small, 2) if n + m < 5]
        rank, tried = np.linalg.matrix_rank(np.array(known) * 1), tried + len(few)
        assert all(np.linalg.matrix_rank(np.array([*known, own]) * 1) > rank for own in few)
    assert tried


def test_a_lone_person_costs_a_small_group_of_another_table_rather_than_a_gap():
    rows = with_lone_person(ROWS, 1).assign(region=np.repeat(["north", "south", "west", "isles"], [800, 600, 500, 100]))
    rows["decided"] |= rows.region.eq("north") | (rows.region.eq("isles") & rows.years.gt(20))
    whole = assess(None, rows.decided, rows[["sex", "region"]])
    stored = written(whole)
    assert [each.group for each in stored.groups if each.withheld and len(each.by) == 1] == [["x"], ["isles"]]
    assert [each.value for each in stored.required] == [None, whole.required[1].value]
    exact, rounded = whole.required[1], stored.required[1]  # the isles' rate could be found by trying it in the bounds
    assert rounded.low <= exact.low < exact.high <= rounded.high and not exact_figures([rounded.low, rounded.high])


def test_a_few_blanks_cost_only_the_exact_total():
    rows = ROWS[["sex", "region"]].copy()
    rows.loc[:1, "sex"] = None
    stored = written(assess(None, ROWS.skill > 0, rows))
    assert stored.overall.selected is None and not any(each.withheld for each in stored.groups if len(each.by) == 1)


def test_a_gap_to_everyone_does_not_undo_a_rounded_total():
    rows = with_lone_person(ROWS, 1)
    require = {"constraint": "demographic_parity", "by": "region", "against": "overall", "max_gap": 0.1}
    stored = written(assess(None, rows.decided, rows[["sex", "region"]], constraints=[require]))
    assert stored.required[0].value and sum(each.withheld for each in stored.groups if each.by == ["sex"]) == 2


def test_a_gap_to_everyone_who_is_judged_needs_a_rounded_total():
    sex = ROWS.sex.mask(ROWS.index == 0)
    require = {"constraint": "demographic_parity", "by": "sex", "against": "overall", "max_gap": 0.1}
    stored = written(assess(None, ROWS.skill > 0, sex, constraints=[require]))
    assert stored.required[0].value and stored.overall.selected is None
    assert not any(each.withheld for each in stored.groups)


def test_a_cell_that_is_the_whole_of_a_gaps_end_is_not_hidden_for_being_cheap():
    sizes = {("a", "m"): 5, ("b", "m"): 2, ("b", "f"): 40, ("c", "m"): 200, ("c", "f"): 200}
    rows = pd.DataFrame([cell for cell, size in sizes.items() for _ in range(size)], columns=["race", "sex"])
    stored = written(assess(None, rows.race.ne("a") & (np.arange(len(rows)) % 2 == 0), rows))
    assert not any(each.withheld for each in stored.groups if len(each.by) == 1)


def test_people_are_counted_by_their_ids():
    rows = with_lone_person(ROWS, 1)
    rows.loc[:19, ["sex", "person"]] = "x", "P"
    for ids, hidden in [(rows.person, True), (None, False)]:
        assert written(assess(None, rows.decided, rows[["sex"]], ids=ids)).groups[-1].withheld == hidden


def test_a_few_rows_have_no_figures_at_all():
    stored = written(assess([1, 1, 0], [1, 1, 1], ["f", "m", "m"]))
    assert stored.overall.selection_rate is None and not stored.constant
    assert "everybody" not in json.dumps(stored.to_dict()).lower() and "withheld" in report_page(stored)


def test_nothing_changes_without_a_small_group_or_with_min_cell_0():
    rows = with_lone_person(ROWS, 1)
    for whole in (assess(rows.good, rows.decided, rows[["job"]]), assess(None, rows.decided, rows.sex, min_cell=0)):
        assert suppressed(whole) is whole


def test_a_stratum_with_one_person_of_a_group_has_no_gap():
    rows = ROWS.assign(desk=np.where((ROWS.sex == "male") & (ROWS.years < 5), "rare", "usual"))
    rows.loc[rows.sex.eq("female").idxmax(), "desk"] = "rare"
    whole = assess(None, rows.skill > 0, rows[["sex"]], strata=rows[["desk"]])
    assert [each.value is None for each in written(whole).required[0].adjustment.strata] == [True, False]
    assert written(whole).required[0].value == whole.required[0].value


def test_classes_and_amounts_are_withheld_too():
    rows = with_lone_person(ROWS, 1)
    classes = written(assess(rows.job, rows.job.shift(fill_value="clerk"), rows.sex, multiclass=True))
    assert {each.selected for figures in (classes.groups[-1], classes.overall) for each in figures.classes} == {None}
    paid = wages(2000)
    paid.loc[0, ["contract", "pay"]] = "x", 12.345
    amounts = written(assess(paid.pay, paid.years, paid.contract, loss="absolute", max_loss=2))
    assert amounts.groups[-1].mean_label is amounts.overall.mean_label is amounts.required[0].value is None
    assert all("withheld" in report_page(each) for each in (classes, amounts))


def test_the_files_of_assess_have_none_and_the_terminal_has_all(evenhand, tmp_path):
    rows = with_lone_person(ROWS, 1).assign(score=lambda rows: 1 / (1 + np.exp(-rows.skill)))
    rows.to_csv(tmp_path / "rows.csv", index=False)
    for more, hidden in [((), True), (("--min-cell", 0), False)]:
        flags = ["--label", "good", "--score", "score", "--threshold", 0.5, "--sensitive", "sex", "--json", *more]
        run = evenhand("assess", tmp_path / "rows.csv", *flags, "--out", tmp_path)
        assert json.loads(run.out)["groups"][-1]["base_rate"] == 1
        lone = json.loads((tmp_path / "result.json").read_text())["groups"][-1]
        assert (lone["base_rate"] is lone["above_median"] is None and not lone["calibration"]) == hidden
        table = list(csv.DictReader((tmp_path / "local-law-144.csv").read_text("utf-8-sig").splitlines()))
        assert [(row["people"], not row["count"]) for row in table if row["category"] == "x"] == [("1", hidden)] * 2
        assert all(row["count"] for row in table if row["category"] == "female")


@pytest.mark.parametrize("least", [0, 50])
@pytest.mark.slow
def test_an_audit_says_nothing_of_a_few_people_in_any_table_or_sentence(least, tmp_path):
    rows = loans(4000)
    rows.loc[rows.skill.abs().nsmallest(6).index, "sex"] = "other"
    config = loan_settings(data={"min_group_size": least, "test_share": 0.5, "min_cell": 7})
    whole = audit(rows, config)
    stored = AuditResult.model_validate(json.loads(json.dumps(suppressed(whole).to_dict())))
    assert (stored.verdict, stored.selected) == (whole.verdict, whole.selected)
    assert any(each.group == ["other"] for each in whole.shipping.groups)
    for candidate in stored.candidates:
        assert all(each.withheld for each in candidate.assessment.groups if "other" in each.group and each.n)
        assert all("other" not in each.group for each in [*candidate.impact.groups, *stored.shipping.groups])
        assert all(["other"] not in (each.highest, each.lowest) for each in candidate.assessment.constraints)
        assert (candidate.assessment.required[0].value is None) == (least == 0)
    assert "other:" not in " ".join(stored.summary) and "of other" not in " ".join(stored.summary)
    assert "withheld" in whole.save_report(tmp_path / "report.html").read_text()


def test_an_audits_accuracies_are_rounded_with_its_total():
    stored = []
    for selected, label in product((0, 1), repeat=2):
        rows = with_lone_person(ROWS, selected, label)
        rows = rows.assign(points=rows.decided + rows.years / 100, approved=rows.good)[
            ["person", "sex", "approved", "points"]
        ]
        config = loan_settings(data={"sensitive": ["sex"], "min_group_size": 30}, mitigation={"methods": []})
        result = suppressed(audit(rows, config | {"model": {"score": "points", "threshold": 0.5}}))
        stored += [*result.winner.scores.values(), *result.constant.scores.values(), result.winner.development.accuracy]
    assert np.allclose(np.array(stored) * 200, np.round(np.array(stored) * 200))  # steps of ten people


def test_a_subgroup_and_the_rest_do_not_add_up_to_a_rounded_total():
    rows = with_lone_person(ROWS, 1)
    wrong = rows.job.eq("clerk") & (np.arange(len(rows)) % 2 == 0)
    rows = rows.assign(points=rows.good ^ wrong, approved=rows.good)[["person", "sex", "job", "approved", "points"]]
    config = loan_settings(data={"sensitive": ["sex"], "min_group_size": 30}, mitigation={"methods": ["frontier"]})
    whole = audit(rows, config | {"model": {"score": "points", "threshold": 0.5}})
    stored = suppressed(whole)
    assert stored.winner.assessment.overall.withheld and stored.subgroups
    assert not exact_figures([[each.rest, each.least_excess] for each in stored.subgroups])
    assert stored.subgroups[0].least_excess <= whole.subgroups[0].least_excess
