"""The monitor, on batches for real champions."""

import json

import pytest

from tests.projects import biased_loans, fair_loans, parity, prefect_artifacts, task_graph
from tests.samples import wage_settings, wages

ODDS = {"constraint": "equalized_odds", "by": "sex", "max_gap": 0.25}


@pytest.fixture
def monitor(evenhand, tmp_path):
    def run(config, frame):
        frame.to_csv(tmp_path / "batch.csv", index=False)
        outcome = evenhand("monitor", config, tmp_path / "batch.csv", "--out", tmp_path / "out", "--check")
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

    unlabelled = monitor(config, batch.drop(columns=["approved", "person"]))
    assert unlabelled.code == 4 and unlabelled.result["validation"]["success"]
    assert required(unlabelled.result) == {"demographic_parity": "pass", "equalized_odds": "inconclusive"}

    breach = monitor(config, biased_loans().assign(approved=None))
    assert breach.code == 3 and breach.result["breach"]
    assert [post["event"] for post in webhook.posts] == ["evenhand.model.promoted", "evenhand.monitor.breached"]
    assert (webhook.posts[1]["run_id"], webhook.posts[1]["audit_requested"]) == (breach.result["run_id"], False)
    assert "| fail |" in prefect_artifacts(project.runs("monitor")[-1].data.tags["prefect.flow_run_id"])

    graph = task_graph(project.runs("monitor")[-1].data.tags["prefect.flow_run_id"], "save_result")
    assert graph["assess_batch"] == graph["validate_batch"] == {"open_champion", "read_batch"}
    assert graph["summarise_batch"] == {"open_champion", "assess_batch", "validate_batch"}
    assert graph["raise_alarm"] == graph["record_batch"] == {"summarise_batch"}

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
    assert monitor(config, batch.drop(columns="pay")).code == 4
