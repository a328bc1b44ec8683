"""Kills, a full disk, and a flaky source."""

import json
import multiprocessing
import os
import shutil
import signal
import subprocess
from unittest import mock

import mlflow
import pytest

from tests.data_files import ROOT
from tests.flows import victim
from tests.projects import SECRET, fair_loans, files_with, prefect_post, web_server
from tests.servers import HTTP

pytestmark = pytest.mark.usefixtures("without_plots")
MITIGATED = {"methods": ["reweighing"]}
PRELOADED = [
    *("flows.audit", "flows.monitor", "flows.promote", "tasks.expectations", "prefect.flow_engine", victim.__name__),
    *("fairness.report.figures", "fairness.report.pages", "mlflow.pyfunc"),
    *("mlflow.store.tracking.sqlalchemy_store", "mlflow.store.model_registry.sqlalchemy_store"),
]


def killed_at(moment, *arguments):
    """Runs the command in a process that gets SIGKILL at that moment. A fork server saves each one the imports."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    process = context.Process(target=victim.run, args=(moment, list(map(str, arguments)), dict(os.environ)))
    # The fork server starts with a path of its own, on which another package's `tests` may come first.
    with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join([str(ROOT), os.environ["PYTHONPATH"]])):
        process.start()
    process.join(400)
    process.kill()
    assert process.exitcode == -signal.SIGKILL


def champion_answers(project):
    return list(mlflow.pyfunc.load_model(f"models:/{project.name}@champion").predict(fair_loans(40)))


def test_an_audit_killed_at_any_step_harms_nothing(project, champion, evenhand, home):
    answers, config = champion_answers(project), project.config(mitigation=MITIGATED)
    for moment in (
        "Read ",
        "Trained the baseline",
        "Mitigated with",
        "mlflow.MlflowClient.finalize_logged_model",
        "Logged ",
    ):
        killed_at(moment, "audit", config, "--promote")
        assert project.champion() == champion["run_id"] and champion_answers(project) == answers
        assert [run.info.status for run in project.runs("audit")].count("RUNNING") == 1
    assert "has not finished" in evenhand("promote", project.name, "--run", project.runs("audit")[-1].info.run_id).err

    outcome = evenhand("audit", config)
    assert outcome.code == 0 and "Reused from an unfinished audit: baseline, reweighing" in outcome.err
    assert "Trained" not in outcome.err
    audits = project.runs("audit")
    assert [run.info.status for run in audits] == ["FINISHED", *["KILLED"] * 5, "FINISHED"]
    assert "RUNNING" not in {run.info.status for run in project.runs("candidate")}
    assert "PENDING" not in {
        model.status for model in project.client.search_logged_models([audits[0].info.experiment_id])
    }
    flow_run = HTTP.get(f"{os.environ['PREFECT_API_URL']}/flow_runs/{audits[1].data.tags['prefect.flow_run_id']}")
    assert flow_run.json()["state_type"] == "CRASHED"
    assert not list((home / "cache").rglob("*.pickle"))
    assert project.audit(mitigation=MITIGATED) and project.runs("audit")[-1].data.metrics == audits[-1].data.metrics


def test_training_is_not_reused_for_other_data_or_another_config(project, evenhand, home):
    killed_at("Trained the baseline", "audit", project.config())
    left = shutil.copytree(home / "cache", project.folder / "left")
    assert list(left.rglob("*.pickle")) and not files_with("P0000001", left)
    for config in (project.config(fair_loans(3001)), project.config(model={"params": {"C": 0.5}})):
        shutil.copytree(left, home / "cache", dirs_exist_ok=True)
        assert "Trained the baseline" in evenhand("audit", config).err


def test_a_killed_promotion_or_rollback_is_completed_once(project, champion, evenhand, webhook):
    old, new = champion, project.audit(seed=1)
    for moment, serving in [
        ("mlflow.MlflowClient.create_model_version", old),
        ("mlflow.MlflowClient.set_registered_model_alias", old),
        ("tasks.promote.announce", new),
    ]:
        killed_at(moment, "promote", project.name)
        assert project.champion() == serving["run_id"] and champion_answers(project)
    assert evenhand("promote", project.name).code == 0
    assert [version.tags["evenhand.decision"] for version in project.versions().values()] == ["promoted"] * 2

    killed_at("tasks.promote.announce", "rollback", project.name)
    assert evenhand("rollback", project.name).code == 0 and project.champion() == old["run_id"]
    told = [(post["decision"], post["version"]) for post in webhook.posts]
    assert told == [("promoted", "2"), ("restored", "1")]


def test_a_source_is_retried_but_bad_data_is_not(project, evenhand, home, monkeypatch):
    monkeypatch.setenv("EVENHAND_RETRY_SECONDS", "0.2")
    config = project.config()
    with web_server(fair_loans().to_csv(index=False).encode()) as source:
        url = f"{source.url}/data.csv?signature={SECRET}"
        outcomes = []
        for failures, code, requests in [([503], 0, 2), ([404], 2, 1), ([503, 503], 1, 2)]:
            source.failures, source.requests = failures, 0
            outcomes.append(evenhand("audit", config, "--data", url))
            assert (outcomes[-1].code, source.requests) == (code, requests)
    assert "could not be fetched (HTTP 503)" in outcomes[-1].err and "unexpected" not in outcomes[-1].err
    flow_runs = [run.data.tags["prefect.flow_run_id"] for run in project.runs("audit")]
    stored = prefect_post("/flow_runs/filter", {"flow_runs": {"id": {"any_": flow_runs}}})
    assert len(stored) == 3 and SECRET not in json.dumps(stored) + str(outcomes)
    assert not files_with(SECRET, home)


@pytest.fixture
def small_home(home, tmp_path, monkeypatch):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=20m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("filling a disk needs the right to mount a small one")
    shutil.copy(home / "mlflow.db", disk)
    monkeypatch.setenv("EVENHAND_HOME", str(disk))
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_gives_a_clear_error_and_no_new_version(project, small_home, evenhand, monkeypatch):
    champion, config, filler = project.promoted(), project.config(), small_home / "filler"

    def fill(message):
        if message.startswith("Chose"):
            filler.write_bytes(bytes(shutil.disk_usage(small_home).free))

    with monkeypatch.context() as patch:
        patch.setattr("tasks.system.progress.listeners", [fill])
        outcomes = [evenhand("audit", config, "--promote"), evenhand("promote", project.name)]
    for outcome in outcomes:
        assert outcome.code == 1 and outcome.err.splitlines()[-1].startswith("evenhand: error: The disk is full")
    filler.unlink()
    assert list(project.versions()) == [1] and project.champion() == champion["run_id"] and champion_answers(project)
    assert evenhand("audit", config, "--promote").code == 0
    assert "RUNNING" not in {run.info.status for run in project.runs("audit")}


def test_a_killed_monitor_loses_no_evidence_and_counts_no_row_twice(project, champion, evenhand, tmp_path):
    config, batch, rows = project.config(), tmp_path / "batch.csv", fair_loans(600, seed=1, start=9000)
    rows[:200].to_csv(batch, index=False)
    assert evenhand("monitor", config, batch).code == 0
    rows.to_csv(batch, index=False)
    killed_at("tasks.monitor.save_ledger", "monitor", config, batch)
    assert evenhand("monitor", config, batch, "--out", tmp_path / "out").code == 0
    evidence = json.loads((tmp_path / "out/result.json").read_text())["evidence"]
    assert (evidence["batches"], evidence["new_rows"]) == (2, 400)
