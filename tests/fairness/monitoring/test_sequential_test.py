"""Evidence over batches: what adds up, what is not counted twice, and what raises no alarm."""

import numpy as np
import pandas as pd
import pytest

import fairness
from benchmarks.monitor import AT_THE_LIMIT, PAST_THE_LIMIT
from fairness.config.schema import Config
from fairness.data.reading import Table, format_of
from fairness.errors import InputError
from fairness.monitoring.monitor import assess_batch, monitor_result, weigh_batch
from fairness.monitoring.sequential_test import Ledger
from fairness.promotion.champion import Champion
from fairness.report.charts import evidence_charts
from fairness.report.pages import report_page
from fairness.results.monitor_wording import with_evidence
from fairness.results.validation import Validation
from tests.projects import biased_loans, fair_loans, parity
from tests.samples import loan_settings, loans, scorecard

ODDS = {"constraint": "equalized_odds", "by": "sex", "max_gap": 0.15}


def table(frame):
    return Table(frame.reset_index(drop=True), {name: format_of(frame[name]) for name in frame}, (), {})


class Monitor:
    """Its ledger goes through JSON between batches, as it does in MLflow."""

    def __init__(self, champion, **changes):
        self.champion, self.config, self.stored = champion, Config.model_validate(loan_settings(**changes)), None

    def __call__(self, frame, labels=None):
        return self.on(table(frame), None if labels is None else table(labels), self.champion.model)

    def on(self, batch, outcomes, model):
        champion = self.champion
        findings = assess_batch(batch, self.config, model, champion.audit, outcomes)
        ledger = weigh_batch(self.stored and Ledger.model_validate_json(self.stored), findings, self.config, champion)
        self.stored = ledger.model_dump_json()
        return monitor_result(findings, ledger, Validation.of([]), champion, self.config, "0" * 32)


@pytest.mark.parametrize(("name", "days"), [("gap 0.15", 14), ("gap 0.4", 3)])
@pytest.mark.slow
def test_a_gap_is_found_in_time(name, days):
    assert np.median([PAST_THE_LIMIT[name].first_alarm(seed, 30) for seed in range(21)]) <= days


@pytest.mark.parametrize("name", AT_THE_LIMIT)
@pytest.mark.slow
def test_a_model_at_its_limit_raises_no_alarm(name):
    assert AT_THE_LIMIT[name].first_alarm(seed=0, days=60) == np.inf  # benchmarks/monitor runs for years


@pytest.mark.slow
def test_a_steady_gap_that_no_batch_shows_is_a_breach_and_fades_once_mended(champion):
    monitor, rows = Monitor(champion), biased_loans(6000, slip=0.65)
    results = (monitor(rows[start : start + 100]) for start in range(0, 6000, 100))
    breach = next(each for each in results if each.breach and each.verdict == "inconclusive")
    assert (
        breach.summary[0].startswith("BREACH") and "of male is more than 0.15 above that of female" in breach.summary[1]
    )
    assert [chart.title for chart in evidence_charts(breach.evidence)] == [
        "Evidence of a breach",
        "Demographic parity by sex",
    ]
    assert not [monitor(fair_loans(1000, seed, seed * 1000)) for seed in (3, 4, 5)][-1].breach


@pytest.mark.parametrize("dropped", [[], ["person"]])
def test_no_row_counts_twice(champion, dropped):
    rows = biased_loans(900, slip=0.5).drop(columns=dropped)
    apart, overlapping = Monitor(champion), Monitor(champion, data={"repeats": "copies"})
    expected = [apart(rows[start : start + 300]).evidence.value for start in (0, 300, 600)]
    windows = [
        pd.concat([rows[:300]] * (1 + len(dropped))),
        rows[:300][::-1],
        rows[:600],
        rows[450:].sample(frac=1, random_state=0),
    ]
    found = [overlapping(window).evidence for window in windows]
    assert [each.new_rows for each in found] == [300, 0, 300, 300]
    assert [each.value for each in found] == pytest.approx([expected[0], *expected])


def test_suspected_copies_count_towards_the_alarm_and_hide_no_later_row(champion):
    rows, monitor = biased_loans(600, slip=0.5).drop(columns="person"), Monitor(champion)
    assert [monitor(batch).evidence.new_rows for batch in (pd.concat([rows[:300]] * 2), rows)] == [600, 300]


def test_people_who_share_a_score_raise_the_alarm_as_if_declared_people():
    rows, _ = scorecard(30_000, seed=1)
    settings = {
        "data": {"label": "repaid", "id": None, "sensitive": ["group"]},
        "model": {"kind": "gradient_boosting", "score": "score", "threshold": 0},
    }
    settings |= {
        "require": [{"constraint": "demographic_parity", "by": "group", "max_gap": 0.1}],
        "mitigation": {"methods": []},
    }
    audit = fairness.audit(scorecard(2000)[0], loan_settings(**settings))
    auto, people = (
        Monitor(Champion("1", "", audit.model, audit), **settings | {"data": settings["data"] | {"repeats": each}})(
            rows
        )
        for each in ("auto", "people")
    )
    assert auto.breach and auto.evidence.value == people.evidence.value
    assert auto.assessment.groups == people.assessment.groups and auto.assessment.rows == len(rows)


@pytest.mark.parametrize(("gap", "breach"), [(0.06, False), (0.3, True)])
def test_groups_that_are_sampled_by_decision_are_reweighted(champion, gap, breach):
    rows, rng = fair_loans(20_000, seed=1), np.random.default_rng(0)
    selected = champion.model.decide(rows)
    sex = np.where(rng.random(len(rows)) < 0.5 + np.where(selected, gap, -gap) / 2, "male", "female")
    known = rng.random(len(rows)) < np.where(selected, 0.9, 0.05)
    monitor = Monitor(champion, data={"blanks": "sampled"})
    assert monitor(rows.assign(sex=np.where(known, sex, None))).breach == breach


def test_late_labels_add_to_the_limits_that_need_them_and_to_no_other(champion):
    monitor, rows = Monitor(champion, require=[*parity(0.6), ODDS]), biased_loans(2000)
    batch, labels = rows.drop(columns="approved"), rows[["person", "approved"]]
    before, half, after = monitor(batch), monitor(batch, labels[:1000]), monitor(batch, labels.sample(frac=1))
    assert not before.breach and half.verdict != "pass" and after.breach
    assert [(each.evidence.new_rows, each.evidence.new_labels) for each in (half, after)] == [(0, 1000), (0, 1000)]
    assert [reading is None for reading in after.evidence.history[-1].readings] == [True, False]
    joined = {each.group[0]: each.joined for each in half.labels.groups if each.by == ["sex"]}
    assert joined == rows[:1000]["sex"].value_counts().to_dict()
    with pytest.raises(InputError, match="more than one outcome"):
        monitor(batch, pd.concat([labels, labels.assign(approved="no")]))


@pytest.mark.parametrize(
    ("limit", "claim"),
    [
        ({"max_gap": 0.15}, "share declined for male is more than 0.15 above that for female"),
        ({"min_ratio": 0.8}, "share cleared for male is less than 0.8 times that for female"),
    ],
)
@pytest.mark.slow
def test_a_breach_and_overrides_are_in_the_users_words(limit, claim):
    data = {"positive_is": "adverse", "outcomes": {"favourable": "cleared", "unfavourable": "declined"}}
    settings = {"data": data, "require": [{"constraint": "demographic_parity", "by": "sex", **limit}]}
    audit = fairness.audit(fair_loans(), loan_settings(mitigation={"methods": []}, **settings))
    monitor = Monitor(
        Champion("1", "models:/loans/1", audit.model, audit), operations={"monitor_decision": "final"}, **settings
    )
    rows = fair_loans(2000, seed=5)
    rows["final"] = audit.model.predict(rows)
    cleared = (rows["sex"] == "female") & (rows["final"] == "yes")
    result = monitor(rows.assign(final=rows["final"].mask(cleared, "no")))
    [overrides] = [note for note in result.notes if f"{cleared.sum()} changed to cleared" in note]
    assert overrides not in result.warnings and "<th>Changed to declined</th>" in report_page(result)
    # A batch that is inconclusive alone leaves it to the evidence to name the limit.
    assert claim in with_evidence(["."], result.assessment.but(verdict="inconclusive"), result.evidence, "it")[1]


def test_a_batch_with_nothing_new_is_a_warning(champion):
    monitor, rows = Monitor(champion), fair_loans(1000, seed=5)
    first, again = monitor(rows), monitor(rows)
    [warning] = set(again.warnings) - set(first.warnings)
    assert "new rows are arriving" in warning and any("not counted again" in note for note in again.notes)


def test_overrides_are_judged_and_counted_per_group(champion):
    rows = fair_loans(2000, seed=5)
    rows["final"] = champion.model.predict(rows)
    lowered = (rows["sex"] == "female") & (rows["final"] == "yes") & (rows.index % 4 > 0)
    rows.loc[lowered, "final"] = "no"
    result = Monitor(champion, operations={"monitor_decision": "final"})(rows)
    assert result.breach and not result.accuracy_dropped and not Monitor(champion)(rows).breach
    changes = {each.group[0]: (each.raised, each.lowered) for each in result.decisions.groups if each.by == ["sex"]}
    assert changes == {"female": (0, lowered.sum()), "male": (0, 0)}


def test_a_drop_in_accuracy_is_no_breach(champion):
    monitor, rows = Monitor(champion), fair_loans(4000, seed=6)
    assert not monitor(rows[:2000]).accuracy_dropped
    result = monitor(rows[2000:].assign(approved=lambda each: each["approved"].mask(each.index % 3 == 0, "no")))
    assert result.accuracy_dropped and not result.breach and "Accuracy has measurably dropped" in result.summary[-1]


@pytest.mark.parametrize("horizon", [1, 365])
def test_a_left_out_group_is_watched(champion, horizon):
    rows = fair_loans(3000, seed=7)
    rows.loc[:99, ["sex", "skill", "interview"]] = "other", -3.0, -3.0
    result = Monitor(champion, data={"min_group_size": 200}, operations={"alarm_horizon": horizon})(rows)
    assert result.breach and result.verdict == "inconclusive" and result.summary[0].startswith("BREACH")


def test_planned_audits_do_not_widen_the_bounds_of_a_batch(champion):
    rows = fair_loans(500, seed=8)
    assert Monitor(champion, planned_audits=50)(rows).assessment == Monitor(champion)(rows).assessment


def test_stray_text_is_in_no_result(champion):
    monitor, rows = Monitor(champion), fair_loans(500, seed=9)
    rows.loc[0, "sex"], rows.loc[1, "approved"] = "call 555 0100", "see note 555 0100"
    result = monitor(rows)
    assert "555 0100" not in result.model_dump_json() + monitor.stored
    assert result.assessment.rows == sum(each.n for each in result.assessment.groups if each.by == ["sex"])


def test_weights_and_strata_count_as_in_an_audit(champion):
    rows = fair_loans(4000, seed=10)
    selected, female = champion.model.decide(rows), rows["sex"] == "female"
    weighted = rows.assign(stands_for=np.where(female & ~selected, 5, 1))
    assert Monitor(champion, data={"weight": "stands_for"})(weighted).breach and not Monitor(champion)(weighted).breach

    rows = rows.assign(level=np.where(rows["skill"] > 0, "senior", "junior"))
    rows = rows[~(female & (rows["skill"] > 0) & (rows.index % 5 > 0))]
    like_with_like = Monitor(champion, require=[{**parity(0.15)[0], "within": "level"}])
    assert Monitor(champion)(rows).breach and not like_with_like(rows).breach


def test_the_report_shows_the_evidence_the_labels_and_the_overrides(champion):
    require = [{**parity(0.15)[0], "within": "job"}]
    monitor, rows = Monitor(champion, require=require, operations={"monitor_decision": "final"}), biased_loans(600)
    rows["final"] = champion.model.predict(rows)
    monitor(rows[:300])
    page = report_page(monitor(rows[300:].drop(columns="approved"), rows[["person", "approved"]]))
    section = page.partition('<section id="evidence">')[2].partition("</section>")[0]
    for shown in ("2 batches", "alarm line, 7,300", "by sex within job", "limit, 0.15", "Labels joined", "Lowered"):
        assert shown in section
    assert section.count("<svg") == 2


def test_the_report_of_an_inconclusive_batch_says_that_there_is_no_breach(champion):
    result = Monitor(champion)(fair_loans(60, seed=10))
    assert result.verdict == "inconclusive" and "no breach so far" in report_page(result)
    alone = Monitor(champion, operations={"alarm_horizon": 1})(fair_loans(60, seed=10))
    assert "will add up" not in report_page(alone)


def test_tiny_groups_do_not_hide_a_gap_within_strata():
    world = PAST_THE_LIMIT["gap 0.15 within 10 strata, two groups of 4 rows a day"]
    assert np.median([world.first_alarm(seed, 30) for seed in range(5)]) <= 25


def test_decisions_that_are_filled_in_later_are_judged(champion):
    monitor, rows = Monitor(champion, operations={"monitor_decision": "final"}), fair_loans(2000, seed=11)
    final, reviewed = pd.Series(champion.model.predict(rows)), (rows["sex"] == "female") & (rows.index % 4 > 0)
    assert not monitor(rows.assign(final=final.mask(reviewed))).breach
    after = monitor(rows.assign(final=final.mask(reviewed, "no")))
    assert after.breach and (after.evidence.new_rows, after.evidence.changed_decisions) == (0, reviewed.sum())
    assert not monitor(rows.assign(final=final.mask(reviewed, "no"))).evidence.has_news


def test_labels_that_come_one_decision_at_a_time_show_a_breach_together(champion):
    monitor, rows = Monitor(champion, require=[ODDS]), biased_loans(2000)
    batch, labels = rows.drop(columns="approved"), rows[["person", "approved"]]
    assert not monitor(batch, labels[champion.model.decide(rows)]).breach
    assert monitor(batch, labels).breach


def test_labels_of_one_outcome_alone_raise_no_false_alarm(champion):
    """Fewer women are qualified, but the qualified are treated alike. Only they have a label so far."""
    rows = fair_loans(8000, seed=12)
    rows = rows[(rows["sex"] == "male") | (rows["approved"] == "no") | (rows.index % 4 == 0)]
    monitor = Monitor(champion, require=[{**ODDS, "constraint": "true_positive_rate_parity", "max_gap": 0.05}])
    assert not monitor(rows.assign(approved=rows["approved"].where(rows["approved"] == "yes"))).breach


@pytest.mark.slow
def test_a_new_group_does_not_stop_the_watch_on_a_model_that_reads_groups():
    reading = {"model": {"kind": "sklearn.neighbors.KNeighborsClassifier", "params": {"n_neighbors": 40}}}  # no refits
    audit = fairness.audit(loans(2000), loan_settings(mitigation={"sensitive_use": "prediction"}, **reading))
    rows = loans(500, seed=1, start=9000)
    rows.loc[0, "sex"] = "call 555 0100"
    result = Monitor(Champion("1", "", audit.model, audit))(rows)
    assert audit.winner.sensitive_use == "prediction" and result.assessment.unpredicted == 1
    assert "never saw" in result.notes[0] and "555 0100" not in result.model_dump_json()
