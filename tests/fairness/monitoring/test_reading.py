"""Decisions without features: the endpoint's log, the output of `predict`, and groups that are joined by id."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fairness
from fairness.config.schema import Config
from fairness.errors import InputError
from fairness.monitoring import reading
from fairness.promotion.champion import Champion
from tasks.system.decision_log import DecisionLog, ids_as_text
from tests.fairness.monitoring.test_sequential_test import Monitor
from tests.projects import biased_loans, fair_loans, parity
from tests.samples import wage_settings, wages

PEOPLE = ["person", "sex", "region"]


def logged(rows, predictions, version=1, day=1):
    times = pd.Timestamp(2026, 3, day, tz="UTC") + pd.to_timedelta(rows.index, "ms")
    columns = {"time": [each.isoformat() for each in times], "model_version": version, "prediction": predictions}
    return rows[["person"]].assign(**columns, score=0.5)


@pytest.fixture
def watch(champion, tmp_path):
    """Makes a monitor that reads its files as the flow does."""

    def make(decision="prediction", version="1", data=None, **changes):
        data = {"path": str(tmp_path / "batch.csv"), **(data or {})}
        monitor = Monitor(
            replace(champion, version=version), operations={"monitor_decision": decision}, data=data, **changes
        )

        def run(batch, people=None, labels=None):
            config, outcomes = monitor.config, None
            batch.to_csv(config.data.path, index=False)
            loaded = not decision or reading.needs_model(
                reading.batch_columns(config.data, decision), decision, champion.audit
            )
            model = champion.model if loaded else None
            if people is not None:
                people.to_csv(tmp_path / "people.csv", index=False)
                people = reading.read_people(str(tmp_path / "people.csv"), config, model)
            if labels is not None:
                labels[["person", "approved"]].to_csv(tmp_path / "labels.csv", index=False)
                outcomes = reading.read_outcomes(str(tmp_path / "labels.csv"), config.data)
            return monitor.on(reading.read_batch(config.data, model, decision, None, version, people), outcomes, model)

        return run

    return make


@pytest.fixture(scope="module")
def rows(champion):
    rows = biased_loans(1200, slip=0.6)
    return rows.assign(prediction=champion.model.predict(rows))


@pytest.mark.parametrize(
    "data", [{}, {"time": "applied"}, {"time": "time"}, {"delimiter": ";", "decimal": ","}, {"drop": ["prediction"]}]
)
@pytest.mark.slow
def test_a_log_gives_what_the_whole_rows_give(champion, watch, rows, data):
    whole, run = Monitor(champion), watch(data=data)
    for end in (400, 1200):
        expected, found = whole(rows[:end]), run(logged(rows, rows.prediction)[:end], rows[PEOPLE][::-1], rows[:end])
    assert found.assessment.groups == expected.assessment.groups and found.scores == expected.scores
    assert found.evidence.value == pytest.approx(expected.evidence.value) and found.evidence.new_rows == 800
    assert found.evidence.accuracy == expected.evidence.accuracy
    assert found.decisions is None and found.trained_share is None and not found.warnings


def test_only_the_champions_own_decisions_speak_of_its_accuracy(watch, rows):
    wrong = rows[PEOPLE].assign(prediction=np.where(rows.approved == "yes", "no", "yes"))
    assert watch(data={"drop": ["prediction"]})(wrong, labels=rows).accuracy_dropped
    final = watch("final")(wrong.rename(columns={"prediction": "final"}), labels=rows)
    assert final.evidence.accuracy is None and not final.scores.scores
    assert any("Accuracy is not watched" in note for note in final.notes)


def test_groups_are_joined_to_features_too(champion, watch, rows):
    found = watch(None)(rows.drop(columns=["sex", "region"]), rows[PEOPLE])
    assert found.assessment.groups == Monitor(champion)(rows).assessment.groups
    lacking = watch()(rows.drop(columns="skill"))
    assert lacking.decisions is None and "'skill'" in lacking.warnings[0]


@pytest.mark.parametrize("version", ["1", "3"])  # after a rollback, and after a promotion
def test_another_versions_decisions_do_not_count(watch, version):
    rows, run = fair_loans(2000, seed=2), watch(version=version)
    unfair = logged(rows, np.where(rows.sex == "male", "yes", "no"), version=2)
    none = run(unfair, rows[PEOPLE])
    assert (none.verdict, none.breach, none.data.other_versions) == ("inconclusive", False, 2000)
    both = run(pd.concat([unfair, logged(rows, rows.approved, version, day=2)]), rows[PEOPLE])
    assert (both.verdict, both.breach, both.data.rows, both.evidence.returning_rows) == ("pass", False, 2000, 0)
    assert any(note.startswith("2,000 rows were decided by another version") for note in both.notes)
    with pytest.raises(InputError, match="version numbers"):
        run(unfair.assign(model_version="v2"), rows[PEOPLE])


def test_decisions_of_no_known_version_are_warned_of_after_a_promotion(watch, rows):
    assert "'model_version'" in watch(version="2")(rows[[*PEOPLE, "prediction"]]).warnings[0]


def test_a_retry_adds_no_evidence(watch, rows):
    run, log = watch(), logged(rows, rows.prediction)[:300]
    first = run(log, rows[PEOPLE])
    again = run(pd.concat([log, logged(rows, rows.prediction, day=2)[:300]]), rows[PEOPLE])
    assert again.evidence.returning_rows == 300 and again.evidence.value == first.evidence.value
    at_once = watch()(pd.concat([log, logged(rows, rows.prediction, day=2)[:300]]), rows[PEOPLE])
    assert at_once.evidence.value == pytest.approx(first.evidence.value, rel=0.2)


@pytest.mark.slow
def test_unmatched_rows_bar_a_pass_and_count_once_they_are_matched(watch):
    rows = fair_loans(4000, seed=2)
    hidden = (rows.sex == "female") & (rows.index % 2 == 0)
    run, log = watch(), logged(rows, rows.approved.mask(hidden, "no"))
    early = run(log, rows[PEOPLE][~hidden], rows)
    assert (early.verdict, early.breach, early.join.unmatched) == ("inconclusive", False, hidden.sum())
    assert any("would be missed" in warning for warning in early.warnings)
    assert not run(log, rows[PEOPLE][~hidden], rows).evidence.has_news
    late = run(log, rows[PEOPLE], rows)
    assert late.breach and (late.evidence.new_rows, late.evidence.returning_rows) == (hidden.sum(), 0)
    assert late.evidence.accuracy.latest is not None
    assert not run(log, rows[PEOPLE], rows).evidence.has_news
    assert not run(log, rows[PEOPLE][2000:], rows).evidence.has_news  # the file keeps recent people only


def test_groups_that_always_come_a_day_late_add_up_and_their_labels_count_once(watch, rows):
    prompt, late, log = watch(), watch(), logged(rows, rows.prediction)
    late(log[:600], rows[PEOPLE][:300], rows)
    found = late(log[:600], rows[PEOPLE], rows)
    expected = [prompt(log[:end], rows[PEOPLE], rows) for end in (300, 600)][-1]
    assert found.evidence.value == pytest.approx(expected.evidence.value)
    assert found.evidence.accuracy.evidence == watch()(log[:600], rows[PEOPLE], rows).evidence.accuracy.evidence


def test_corrected_groups_are_judged_again(watch, rows):
    run, log = watch(), logged(rows, np.where(rows.sex == "male", "yes", "no"))
    assert not run(log, rows[PEOPLE].assign(sex=np.where(rows.index % 2, "male", "female"))).breach
    corrected = run(log, rows[PEOPLE])
    assert corrected.breach and corrected.evidence.new_rows == 0 and corrected.evidence.changed_groups > 500


def test_ids_are_joined_only_where_that_is_certain(watch, rows):
    log, people = logged(rows, rows.prediction), rows[PEOPLE]
    assert watch()(log, pd.concat([people, people.assign(person=" " + people.person.str.lower())])).join.unmatched == 0
    numbered, padded = log.assign(person=rows.index + 1), people.assign(person=[f"{at + 1:04d}" for at in rows.index])
    some = watch()(numbered, padded)
    assert (some.join.unmatched, some.join.miswritten, some.verdict != "pass") == (999, 999, True)
    with pytest.raises(InputError, match=r"No id .* leading zeros"):
        watch()(numbered[:900], padded)
    with pytest.raises(InputError, match=r"'sex' for 1 of the ids .* rows 1 and 1,201") as refusal:
        watch()(log, pd.concat([people, people[:1].assign(sex="other")]))
    assert people.person[0] not in str(refusal.value)
    with pytest.raises(InputError, match="--join"):
        watch()(log)
    with pytest.raises(InputError, match="none of the columns"):
        watch()(log, rows[["person", "skill"]])


def test_strata_and_weights_are_joined(champion, watch, rows):
    settings = {"data": {"weight": "stands_for"}, "require": [{**parity(0.15)[0], "within": "job"}]}
    rows = rows.assign(stands_for=1 + rows.index % 3)
    log, people = logged(rows, rows.prediction), rows[[*PEOPLE, "job", "stands_for"]]
    assert watch(**settings)(log, people).assessment.required == Monitor(champion, **settings)(rows).assessment.required
    with pytest.raises(InputError, match="without its weight"):
        watch(**settings)(log, people[1:])


def test_a_file_of_outcomes_may_have_none_yet(watch, rows):
    assert watch()(logged(rows, rows.prediction), rows[PEOPLE], rows[:0]).labels.joined == 0


def test_the_endpoints_own_log_of_a_regressor_is_read_from_its_first_moment(tmp_path):
    data = {"label": "pay", "id": "person", "sensitive": ["contract"], "path": str(tmp_path / "log")}
    settings = wage_settings(data=data, mitigation={"methods": []}, operations={"monitor_decision": "prediction"})
    rows = wages().assign(person=lambda each: [f"-{at}" for at in each.index])  # like a formula, so the log guards them
    audit = fairness.audit(rows, settings)
    monitor, config = Monitor(Champion("1", "", audit.model, audit), **settings), Config.model_validate(settings)
    rows.to_csv(tmp_path / "people.csv", index=False)
    people, outcomes = (
        reading.read_people(str(tmp_path / "people.csv"), config),
        reading.read_outcomes(str(tmp_path / "people.csv"), config.data),
    )

    def run():
        return monitor.on(reading.read_batch(config.data, None, "prediction", None, "1", people), outcomes, None)

    log = DecisionLog(tmp_path / "log", "wages", "person", print)
    with log.writing():
        assert run().evidence.batches == 0
        log.add(ids_as_text("person", rows.person), "1", (rows.pay + 3).tolist(), np.full(len(rows), np.nan))
    found = run()
    assert found.breach and found.accuracy_dropped and found.join.joined == found.evidence.new_labels == len(rows)
