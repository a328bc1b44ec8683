"""`evenhand serve` as an operator meets it: one process for the whole file, on servers of its own."""

import os
import re
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import groupby
from types import SimpleNamespace
from uuid import uuid4

import httpx
import psutil
import pytest

from tasks.tracking.client import connect
from tests.flows.victim import is_alive
from tests.projects import (
    SECRET,
    Project,
    biased_loans,
    fair_loans,
    files_with,
    mlflow_server_for,
    prefect_post,
    web_server,
)
from tests.servers import BIN, HTTP, PREFECT_IN_BATCHES, free_port, running, wait_for

PATIENCE = 600
HOUR = (datetime.now(UTC).hour + 12) % 24  # of the schedules, whose runs start only when a test brings them forward
DRIFTING = biased_loans(4000, slip=0.8)


@pytest.fixture(scope="module")
def served(tmp_path_factory, new_home):
    folder, home = tmp_path_factory.mktemp("served"), new_home()
    (folder / "tasks.py").write_text("raise SystemExit('the wrong tasks module')")
    daily = f"0 {HOUR} * * *"
    schedules = {"audit_schedule": daily, "monitor_schedule": daily, "monitor_data": "../batch.csv"}
    mitigation = {"methods": ["frontier"], "sensitive_use": "inferred"}  # so that no challenger needs a new column
    project = Project(folder, operations={"webhook_env": "ROLLOUT", **schedules}, mitigation=mitigation)
    config, log = project.config(), folder / "serve.log"
    DRIFTING[:3000].to_csv(folder / "batch.csv", index=False)
    with pytest.MonkeyPatch.context() as patch, web_server() as webhook:
        patch.setenv("EVENHAND_HOME", str(home))
        patch.setenv("ROLLOUT", f"{webhook.url}/{SECRET}")
        for name in ("PREFECT_API_URL", "PREFECT_HOME", "MLFLOW_TRACKING_URI"):
            patch.delenv(name, raising=False)
        command = [BIN / "evenhand", "serve", config, "--prefect-port", 0, "--mlflow-port", 0]
        quick = PREFECT_IN_BATCHES | {"PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "10"}
        with running(command, log, quick, cwd=folder) as process:

            def printed(pattern):
                def found():
                    assert process.poll() is None, log.read_text()
                    return re.search(pattern, log.read_text())

                return wait_for(found, pattern, PATIENCE)

            printed("Ready")
            api, ui = printed(r"Prefect: (\S+)")[1] + "/api", printed(r"MLflow: +(\S+)")[1]
            yield SimpleNamespace(
                project=project, config=config, folder=folder, home=home, log=log, process=process, webhook=webhook,
                printed=printed, api=api, ui=ui,
            )  # fmt: skip


def command(served, *arguments):
    """In a process of its own, which has to find the server through the home."""
    arguments = [BIN / "evenhand", *arguments]
    return subprocess.run(arguments, cwd=served.folder, capture_output=True, text=True, timeout=PATIENCE)


def send(served, resource, payload, kind="evenhand.data.arrived"):
    now = datetime.now(UTC).isoformat()
    event = {"id": str(uuid4()), "event": kind, "occurred": now, "payload": payload}
    prefect_post("/events", [event | {"resource": {"prefect.resource.id": resource}}], served.api)


def bring_forward(served, flow):
    """Start the next run that the scheduler has made for a flow, without waiting for its hour."""
    deployment = HTTP.get(f"{served.api}/deployments/name/evenhand-{flow}/{served.project.name}").json()
    wanted = {"deployments": {"id": {"any_": [deployment["id"]]}}, "sort": "EXPECTED_START_TIME_ASC", "limit": 1}
    (run,) = wait_for(lambda: prefect_post("/flow_runs/filter", wanted, served.api), "the scheduler", PATIENCE)
    assert run["auto_scheduled"] and datetime.fromisoformat(run["expected_start_time"]).hour == HOUR
    due = {"type": "SCHEDULED", "state_details": {"scheduled_time": datetime.now(UTC).isoformat()}}
    address = f"{served.api}/flow_runs/{run['id']}/set_state"
    # Prefect answers 503 while its SQLite file is busy.
    wait_for(lambda: HTTP.post(address, json={"state": due, "force": True}).is_success, "the run to be due")


def was_scheduled(served, flow_run_id):
    return HTTP.get(f"{served.api}/flow_runs/{flow_run_id}").json()["auto_scheduled"]


@pytest.fixture(scope="module")
def first_audit(served):
    bring_forward(served, "audit")
    served.printed("evenhand.model.promoted, version 1")
    return served.project.runs("audit")[0]


def test_a_schedule_leads_to_a_champion_that_answers_over_http(served, first_audit, monkeypatch):
    project, audit = served.project, first_audit
    assert project.versions()[1].run_id == audit.info.run_id
    assert was_scheduled(served, audit.data.tags["prefect.flow_run_id"])
    assert audit.data.params["planned_audits"] == "12"
    assert "promoted automatically" in project.versions()[1].description
    assert wait_for(lambda: served.webhook.posts, "the webhook")[0]["event"] == "evenhand.model.promoted"
    links = prefect_post("/artifacts/filter", {}, served.api)
    assert any(f"{served.ui}/#/experiments/1/runs/{audit.info.run_id}" in artifact["data"] for artifact in links)
    assert HTTP.get(f"{served.ui}/api/2.0/mlflow/runs/get", params={"run_id": audit.info.run_id}).is_success

    rows = fair_loans(2).drop(columns=["person", "approved"]).assign(skill=[3.0, -3.0])
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", served.ui)
        connect()
        server = mlflow_server_for(f"models:/{project.name}@champion")
    connect()
    answer = server.post("/invocations", json={"dataframe_records": rows.to_dict("records")})
    assert answer.json() == {"predictions": ["yes", "no"]}


def test_events_that_cannot_be_acted_on_are_shown(served):
    send(served, f"evenhand.model.{served.project.name}", {"data": "new.csv", "config": "other.yaml"})
    send(served, "evenhand.model.lonas", {"data": "new.csv"})
    served.printed("'evenhand.model.lonas', which is not a model served here")
    served.printed("evenhand-audit failed: .*an event can name data only, and this one also has 'config'")
    unknown = command(served, "trigger", "lonas", "batch.csv")
    assert unknown.returncode == 1 and "Nothing is listening for 'lonas'" in unknown.stderr


@contextmanager
def client_of_endpoint(served):
    """Yields the answers that a client gets, which asks without a break."""
    port, answers, done = free_port(), [], threading.Event()
    address, request = f"http://127.0.0.1:{port}", {"dataframe_records": DRIFTING[:5].to_dict("records")}

    def ask():
        while not done.wait(0.5):
            try:
                answers.append(HTTP.post(f"{address}/invocations", json=request).json())
            except httpx.HTTPError as error:
                answers.append({"error": error})

    start = [BIN / "evenhand", "endpoint", served.project.name, "--port", port, "--poll", 1]
    with running(start, served.folder / "endpoint.log", health=f"{address}/ping"), ThreadPoolExecutor(1) as pool:
        pool.submit(ask)
        try:
            wait_for(lambda: answers, "the first answer")
            yield answers
        finally:
            done.set()


def test_drift_leads_to_one_breach_an_audit_and_a_new_version_under_a_running_client(served, first_audit):
    project = served.project
    with client_of_endpoint(served) as answers:
        DRIFTING.to_csv(served.config.with_name("data.csv"), index=False)
        bring_forward(served, "monitor")
        served.printed("evenhand.audit.requested")
        wait_for(lambda: answers[-1].get("model_version") == "2", "the new version", PATIENCE)
    assert [version for version, _ in groupby(each.get("model_version") for each in answers)] == ["1", "2"]

    (breach,) = project.events("evenhand.monitor.breached", 1, served.api)
    assert was_scheduled(served, breach["related"][0]["prefect.resource.id"].removeprefix("prefect.flow-run."))
    assert len(project.events("evenhand.audit.requested", 1, served.api)) == 1
    assert project.champion() == project.runs("audit")[1].info.run_id

    send(served, f"evenhand.model.{project.name}", {}, "evenhand.audit.requested")
    biased_loans(1000, seed=2, slip=3).to_csv(served.folder / "worse.csv", index=False)
    by_hand = command(served, "monitor", served.config, "worse.csv", "--check")
    assert by_hand.returncode == 3 and "cool-down" in by_hand.stderr and "after batch 1:" in by_hand.stdout
    served.printed("evenhand.audit.unchanged")
    assert len(project.runs("audit")) == 2


def test_ctrl_c_stops_all_that_was_started(served):
    second = command(served, "serve", served.config)
    assert second.returncode == 2 and "already running" in second.stderr
    started = psutil.Process(served.process.pid).children(recursive=True)
    listening = [each.laddr.ip for child in started if is_alive(child) for each in child.net_connections()]
    assert listening and set(listening) == {"127.0.0.1"}
    os.killpg(served.process.pid, signal.SIGINT)
    assert served.process.wait(PATIENCE) == 0
    wait_for(lambda: not any(map(is_alive, started)), "its processes to end")
    after = command(served, "trigger", served.project.name, "batch.csv")
    assert after.returncode == 1 and "Nothing is listening" in after.stderr
    assert not files_with(SECRET, served.home) and SECRET not in served.log.read_text()
