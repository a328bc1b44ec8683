"""The monitor, on batches for real champions."""

import json
import shutil
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

from tests.fairness.monitoring.test_reading import logged
from tests.projects import biased_loans, fair_loans, files_with, parity, prefect_artifacts, task_graph
from tests.samples import wage_settings, wages

pytestmark = pytest.mark.usefixtures("without_plots")
ODDS = {"constraint": "equalized_odds", "by": "sex", "max_gap": 0.25}


@pytest.fixture
def monitor(evenhand, tmp_path):
    def run(config, frame, *flags):
        frame.to_csv(tmp_path / "batch.csv", index=False)
        outcome = evenhand("monitor", config, tmp_path / "batch.csv", "--out", tmp_path / "out", "--check", *flags)
        assert outcome.code != 1, outcome.err
        outcome.result = json.loads((tmp_path / "out/result.json").read_text()) if outcome.code != 2 else None
        return outcome

    return run


def required(result):
    return {each["constraint"]: each["verdict"] for each in result["assessment"]["constraints"] if each["required"]}


def test_batches_with_and_without_labels_make_a_series(project, monitor, webhook):
    config = project.config(require=[*parity(0.15), ODDS])
    assert "has no champion" in monitor(config, fair_loans()).err
    project.promoted(require=[*parity(0.15), ODDS])
    batch = fair_loans(seed=3, start=50_000)

    labelled = monitor(config, batch)
    assert labelled.code == 0 and required(labelled.result) == {"demographic_parity": "pass", "equalized_odds": "pass"}
    assert all(check["success"] for check in labelled.result["validation"]["checks"])
    assert not any(shift["shifted"] for shift in labelled.result["shifts"])

    renamed = monitor(config, batch.rename(columns={"person": "applicant"}))
    assert renamed.code == 2 and "Earlier batches had ids" in renamed.err

    unlabelled = monitor(config, batch.drop(columns="approved"))
    assert unlabelled.code == 4 and unlabelled.result["validation"]["success"]
    assert required(unlabelled.result) == {"demographic_parity": "pass", "equalized_odds": "inconclusive"}

    breach = monitor(config, biased_loans().assign(approved=None))
    assert breach.code == 3 and breach.result["breach"]
    assert [post["event"] for post in webhook.posts] == ["evenhand.model.promoted", "evenhand.monitor.breached"]
    assert (webhook.posts[1]["run_id"], webhook.posts[1]["audit_requested"]) == (breach.result["run_id"], False)
    assert "| fail |" in prefect_artifacts(project.runs("monitor")[-1].data.tags["prefect.flow_run_id"])

    graph = task_graph(project.runs("monitor")[-1].data.tags["prefect.flow_run_id"], "save_result")
    assert graph["assess_batch"] == graph["validate_batch"] == {"open_champion", "read_batch"}
    assert graph["summarise_batch"] == {"open_champion", "assess_batch", "weigh_batch", "validate_batch"}
    assert graph["raise_alarm"] == {"summarise_batch"} and graph["record_batch"] == {"summarise_batch", "weigh_batch"}

    (series,) = project.runs("monitor-series")
    history = project.client.get_metric_history(series.info.run_id, "demographic_parity/sex/gap")
    gaps = [each.result["assessment"]["constraints"][0]["value"] for each in (labelled, unlabelled, breach)]
    assert sorted((point.step, point.value) for point in history) == list(enumerate(gaps))


def test_shifts_and_misfits_are_reported_but_are_no_breach(project, monitor, tmp_path):
    between = {"type": "expect_column_values_to_be_between", "kwargs": {"column": "years", "max_value": 40}}
    (tmp_path / "suite.json").write_text(json.dumps({"name": "mine", "expectations": [between]}))
    project.promoted(validation={"suite": str(tmp_path / "suite.json")})
    config, batch = project.config(), fair_loans(seed=4)
    batch = batch[(batch["region"] == "north") | (batch.index % 4 == 0)].assign(job="pilot")
    batch["years"] += 30
    result = monitor(config, batch).result
    assert not result["breach"]
    assert {shift["group"][0] for shift in result["shifts"] if shift["shifted"]} == {"north", "south"}
    failed = {(check["suite"], check["column"]) for check in result["validation"]["checks"] if not check["success"]}
    assert failed == {("user", "years"), ("profile", "years"), ("profile", "job")}

    lacking = monitor(config, batch.drop(columns="skill"))
    assert lacking.code == 2 and "skill" in lacking.err
    assert project.runs("monitor")[-1].info.status == "FAILED"


def test_a_regression_loss_keeps_its_training_time_cap(project, monitor):
    limit = [{"constraint": "bounded_group_loss", "by": "contract", "max_loss": 1.5}]
    settings = wage_settings(name=project.name, require=limit, mitigation={"methods": []})
    cap = project.promoted(wages(), **settings)["candidates"][0]["assessment"]["constraints"][0]["loss_cap"]
    config, batch = project.config(wages(), **settings), wages(seed=1)
    worse = monitor(config, batch.assign(pay=batch["pay"] * 3))
    assert worse.code == 3 and worse.result["assessment"]["constraints"][0]["loss_cap"] == cap
    unlabelled = monitor(config, batch.drop(columns="pay")).result
    assert unlabelled["verdict"] == "inconclusive" and unlabelled["breach"]  # nothing new speaks against it


def test_evidence_adds_up_in_mlflow_and_starts_anew_with_other_limits(
    project, champion, monitor, evenhand, webhook, home, tmp_path
):
    operations = {"webhook_env": "ROLLOUT", "webhook_also": ["monitor.accuracy-dropped"]}
    config, drifting = project.config(operations=operations), biased_loans(2400, slip=0.8)
    first = monitor(config, drifting[:300].drop(columns="approved"))
    assert first.result["verdict"] == "fail" and not first.result["breach"] and first.code == 4

    drifting.assign(approved=drifting["approved"].sample(frac=1, random_state=0).to_numpy())[
        ["person", "approved"]
    ].to_csv(tmp_path / "labels.csv", index=False)
    for _ in range(2):  # the file has grown, and then comes again
        grown = monitor(config, drifting.drop(columns="approved"), "--labels", tmp_path / "labels.csv")
        assert grown.code == 3 and grown.result["evidence"]["batches"] == 2 and grown.result["accuracy_dropped"]
    assert grown.result["evidence"]["new_rows"] == 0 and grown.result["labels"]["joined"] == 2400
    events = [post["event"].removeprefix("evenhand.") for post in webhook.posts]
    assert events == ["monitor.accuracy-dropped", "monitor.breached"]
    assert not files_with(drifting["person"][7], home)

    made = monitor(project.config(require=parity(0.2)), fair_loans().assign(final="yes"), "--decision", "final")
    assert made.result["evidence"]["batches"] == 1 and not made.result["breach"]
    assert made.result["trained_share"] == 1 and "was trained on" in made.out
    assert made.result["decisions"]["differing"] > 1000

    assert evenhand("export", project.name, "--out", tmp_path / "review.zip").code == 0
    batches = json.loads(ZipFile(tmp_path / "review.zip").read("monitoring/batches.json"))
    assert [batch["breach"] for batch in batches] == [False, True, True, False]


def test_evidence_that_cannot_be_fetched_stops_the_run_and_evidence_that_is_gone_starts_anew(
    project, champion, monitor, evenhand, home, tmp_path
):
    config = project.config()
    monitor(config, fair_loans(300, seed=3, start=50_000))
    (stored,) = home.glob("artifacts/*/artifacts/evidence/*.json")
    away = stored.rename(tmp_path / "away.json")
    stored.symlink_to(tmp_path / "unmounted")
    assert evenhand("monitor", config, tmp_path / "batch.csv").code == 1

    away.replace(stored)
    assert monitor(config, fair_loans(300, seed=4, start=60_000)).result["evidence"]["batches"] == 2
    shutil.rmtree(stored.parent)
    assert monitor(config, fair_loans(300, seed=5, start=70_000)).result["evidence"]["batches"] == 1


def test_a_score_tested_on_later_rows_is_watched_on_one_days_scores(project, monitor):
    rows, day = fair_loans(), biased_loans(1000)
    dates = (pd.Timestamp("2025-01-01") + pd.to_timedelta(rows.index // 10, "D")).strftime("%d/%m/%Y")
    settings = {"data": {"time": "applied"}, "model": {"kind": "gradient_boosting", "score": "skill", "threshold": 0}}
    project.promoted(rows.assign(applied=dates), **settings)
    batch = day[["person", "skill", "sex", "region"]].assign(applied="04/03/2026")  # which could be in March or April
    result = monitor(project.config(**settings), batch).result
    assert result["breach"] and result["validation"]["success"]


def test_a_growing_log_is_joined_and_judged_without_the_model(
    project, champion, evenhand, webhook, home, tmp_path, monkeypatch
):
    monkeypatch.setattr("tasks.monitor.open_model", lambda *_: pytest.fail("The model was loaded."))
    rows, folder, out = fair_loans(1500, seed=3, start=50_000), tmp_path / "log", tmp_path / "out"
    rows[["person", "sex", "region"]].to_csv(tmp_path / "people.csv", index=False)
    rows[["person", "approved"]].to_csv(tmp_path / "labels.csv", index=False)
    sources = {
        "monitor_data": str(folder),
        "monitor_join": str(tmp_path / "people.csv"),
        "monitor_decision": "prediction",
    }
    config = project.config(operations={"webhook_env": "ROLLOUT", **sources})
    folder.mkdir()

    def run(*flags):
        outcome = evenhand("monitor", config, *flags, "--out", out, "--check")
        assert outcome.code in (0, 3, 4), outcome.err
        assert 'id="evidence"' in (out / "report.html").read_text()
        return json.loads((out / "result.json").read_text())

    assert "nothing new" in run()["summary"][0]
    logged(rows[:500], np.where(rows["sex"] == "male", "yes", "no")[:500], version=7).to_csv(
        folder / "a.csv", index=False
    )
    other = run()
    assert (other["data"]["other_versions"], other["breach"], other["evidence"]["batches"]) == (500, False, 0)

    logged(rows[500:], np.where(rows["sex"] == "male", "yes", "no")[500:]).to_csv(folder / "b.csv", index=False)
    flags = folder, "--decision", "prediction", "--join", tmp_path / "people.csv", "--labels", tmp_path / "labels.csv"
    first, again = run(*flags), run()  # as a schedule runs it
    assert first["breach"] and first["accuracy_dropped"] and first["validation"]["success"]
    assert (first["evidence"]["new_rows"], first["join"]["joined"], first["labels"]["joined"]) == (1000, 1000, 1000)
    assert again["breach"] and (again["evidence"]["new_rows"], again["evidence"]["batches"]) == (0, 1)
    assert [post["event"] for post in webhook.posts].count("evenhand.monitor.breached") == 1
    assert not files_with(rows["person"][700], home)


def test_a_header_alone_is_nothing_new_and_usual_blanks_are_no_news(project, monitor):
    def blanked(frame):
        return frame.assign(
            years=frame["years"].where(frame.index % 5 == 0), club=frame["club"].where(frame.index % 50 == 49)
        )

    project.promoted(blanked(fair_loans()))
    config, batch = project.config(), blanked(biased_loans(1000))
    for rows in (batch[:40], batch):
        checked = monitor(config, rows).result["validation"]
        assert checked["success"] and not [each for each in checked["warnings"] if "missing" in each or "null" in each]
    empty = monitor(config, batch[:0])
    assert empty.code == 3 and empty.result["verdict"] == "inconclusive" and "nothing new" in empty.out
    assert (empty.result["evidence"]["new_rows"], empty.result["evidence"]["batches"]) == (0, 2)


def test_no_store_has_a_figure_of_a_batch_of_one(project, champion, monitor, home):
    config, row = project.config(), fair_loans(1, seed=3, start=50_000)
    result = monitor(config, row).result
    assert result["scores"] == {} and result["assessment"]["overall"]["selected"] is None
    (run,) = project.runs("monitor")
    assert run.data.metrics["rows"] == 1 and not [
        key for key in run.data.metrics if "accuracy" in key.split("/") or "rate" in key
    ]
    (stored,) = home.glob("artifacts/*/artifacts/evidence/*.json")
    ledger = json.loads(stored.read_text())
    assert ledger["evidence"]["accuracy"]["latest"] is None and not any(ledger["accuracy"])
