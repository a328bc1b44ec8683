"""A reference group in audits, the estimators, promotion and the monitor; and what an audit says has changed."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import fairness
from benchmarks.references import applicants
from fairness.auditing.preparation import prepare
from fairness.auditing.roles import frame_as_data
from fairness.config.schema import Config
from fairness.promotion.champion import Champion, compare_models
from fairness.promotion.history import History, StoredRun, compare_runs
from fairness.promotion.rules import unmet_limits
from fairness.report.pages import comparison_page
from fairness.report.terminal import comparison_text
from tests.fairness.monitoring.test_sequential_test import Monitor
from tests.projects import biased_loans, fair_loans, parity
from tests.samples import loan_settings

LIMIT = {"constraint": "demographic_parity", "by": "g", "reference": "reference", "min_ratio": 0.8}
NEW = applicants(50_000, 99, 0.5)


def settings(limit=LIMIT, positive_is="favourable", **mitigation):
    return {
        "name": "loans",
        "data": {"path": "data.csv", "label": "repaid", "sensitive": ["g"], "positive_is": positive_is},
        "model": {"score": "score", "threshold": 0},
        "require": [limit],
        "mitigation": {"methods": ["frontier"], **mitigation},
        "explain": {"drivers": False, "subgroups": False},
    }


def assert_only_the_worse_group_is_raised(favoured):
    rates = NEW.assign(favoured=favoured).groupby("g").favoured.mean()
    assert 0.8 <= rates["worse"] / rates["reference"] < 0.97
    assert rates["better"] > 0.7  # it was 0.79, and a limit between all groups would bring it under 0.6


@pytest.fixture(scope="module")
def repaired():
    return fairness.audit(applicants(8000, 0, 0.5), settings())


def test_a_repair_leaves_a_group_that_does_better_alone(repaired):
    assert (repaired.baseline.assessment.verdict, repaired.verdict, repaired.promotable) == ("fail", "pass", True)
    assert_only_the_worse_group_is_raised(repaired.model.decide(NEW))
    assert {each.reference_is for each in repaired.winner.assessment.comparisons} == {"named"}


@pytest.mark.slow
def test_a_gap_in_an_adverse_decision_is_repaired_the_right_way_round():
    def flipped(rows):
        return rows.assign(score=-rows.score, repaid=1 - rows.repaid)

    limit = {**LIMIT, "min_ratio": None, "max_gap": 0.1}
    result = fairness.audit(flipped(applicants(8000, 0, 0.5)), settings(limit, "adverse"))
    assert (result.baseline.assessment.verdict, result.verdict) == ("fail", "pass")
    assert_only_the_worse_group_is_raised(1 - result.model.decide(flipped(NEW)))


def test_the_estimator_takes_a_reference():
    rows, features = applicants(8000, 0, 0.5), ["score", "club"]
    model = fairness.FairClassifier(LogisticRegression(), LIMIT).fit(rows[features], rows.repaid, rows.g)
    assert model.report_["assured"]
    assert_only_the_worse_group_is_raised(model.predict(NEW[features]))


def test_an_unknown_reference_stops_an_audit_and_a_fit():
    rows, limit = applicants(500, 0, 0.5), LIMIT | {"reference": "White"}
    with pytest.raises(fairness.InputError, match="'White' is not a group"):
        fairness.audit(rows, settings(limit))
    with pytest.raises(fairness.InputError, match="'White' is not a group"):
        fairness.FairClassifier(LogisticRegression(), limit).fit(rows[["score"]], rows.repaid, rows.g)


@pytest.mark.parametrize(("reference", "met"), [("Reference", True), ("better", False), ([], False)])
def test_a_pass_against_one_reference_answers_for_no_other_limit(repaired, reference, met):
    assert (not unmet_limits(repaired, Config.model_validate(settings(LIMIT | {"reference": reference})))) == met


def test_an_audit_gives_the_change_from_the_baseline_and_the_champion_and_compare_shows_both(repaired):
    [before], [after] = (each.assessment.required for each in (repaired.baseline, repaired.winner))
    assert (before.change, after.change.since, after.change.reading) == (None, "baseline", "fairer")
    assert after.change.value == pytest.approx(after.value - before.value) and "the baseline's" in repaired.summary[1]

    rows, config = applicants(8000, 0, 0.5), repaired.settings
    plain = Champion("1", "", repaired.models["baseline"], repaired)
    comparison = compare_models(prepare(frame_as_data(rows, config.data), config), repaired.model, repaired, plain)
    assert [each.change for each in comparison.changes] == [after.change.but(since="champion")]

    run = StoredRun("a" * 32, repaired.created, "finished", repaired.but(champion=comparison))
    runs = compare_runs(History("loans", [run], None, None, 0))
    for text in (comparison_text(runs), comparison_page(runs)):
        assert text.count(f"+{after.change.value:.3f}") == 2 and "champion" in text


@pytest.mark.parametrize(("reference", "breach"), [("male", True), ("female", False)])
@pytest.mark.slow
def test_the_monitor_alarms_only_if_a_group_does_worse_than_the_reference(reference, breach):
    require = [parity(0.15)[0] | {"reference": reference}]
    audit = fairness.audit(fair_loans(), loan_settings(require=require, mitigation={"methods": []}))
    monitor, rows = Monitor(Champion("1", "", audit.model, audit), require=require), biased_loans(2400)
    alone = monitor(rows[:400][rows[:400].sex != reference])
    assert (alone.verdict, alone.breach, alone.assessment.required[0].value) == ("inconclusive", False, None)
    last = [monitor(rows[start : start + 200]) for start in range(400, 2400, 200)][-1]
    assert last.breach == breach and np.greater(last.evidence.value, last.evidence.alarm_line) == breach
    assert last.evidence.limits[0].reference == [reference]
