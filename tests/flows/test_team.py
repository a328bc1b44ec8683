"""The team set-up: deployments in a work pool, MLflow on PostgreSQL, data from a query, and Dask."""

import json
import os
import shutil
import signal
import subprocess
import threading
from contextlib import ExitStack

import psutil
import pytest
import sqlalchemy

from tests.data_files import ROOT
from tests.flows.postgres import postgres_server
from tests.projects import SECRET, Project, biased_loans, fair_loans, files_with, prefect_post, task_graph
from tests.samples import loans
from tests.servers import BIN, HTTP, free_port, running, wait_for

pytestmark = pytest.mark.usefixtures("without_plots")
ADMIN, PASSWORD = ("admin", "for-this-test-only"), SECRET * 2


class MlflowServer(ExitStack):
    def __init__(self, database, folder):
        super().__init__()
        self.database, self.folder, self.port = database, folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        settings = {
            "default_permission": "EDIT",
            "database_uri": f"sqlite:///{folder}/users.db",
            "admin_username": "admin",
            "admin_password": ADMIN[1],
            "auth_cache_ttl_seconds": 600,
        }
        (folder / "auth.ini").write_text(
            "[mlflow]\n" + "".join(f"{key} = {value}\n" for key, value in settings.items())
        )

    def let_team_edit(self, name):
        """Whoever makes a thing may manage it, so the administrator makes them."""
        for path, body in (
            ("users/create", {"username": "team", "password": PASSWORD}),
            ("experiments/create", {"name": name}),
            ("registered-models/create", {"name": name}),
        ):
            HTTP.post(f"{self.url}/api/2.0/mlflow/{path}", json=body, auth=ADMIN).raise_for_status()

    def start(self):
        command = [BIN / "mlflow", "server", "-h", "127.0.0.1", "-p", self.port, "-w", 1, "--app-name", "basic-auth"]
        environment = {
            "MLFLOW_BACKEND_STORE_URI": self.database,
            "MLFLOW_ARTIFACTS_DESTINATION": str(self.folder / "artifacts"),
            "MLFLOW_AUTH_CONFIG_PATH": str(self.folder / "auth.ini"),
            "MLFLOW_FLASK_SERVER_SECRET_KEY": "for-this-test",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        self.process = self.enter_context(running(command, self.folder / "log", environment, f"{self.url}/health"))

    def kill(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def test_postgres_as_source_and_store_with_the_edit_right_through_an_outage(
    project, evenhand, home, tmp_path_factory, monkeypatch
):
    with postgres_server() as database, MlflowServer(database, tmp_path_factory.mktemp("mlflow")) as server:
        server.start()
        server.let_team_edit(project.name)
        engine = sqlalchemy.create_engine(database, poolclass=sqlalchemy.NullPool)
        fair_loans().to_sql("loans", engine, index=False)
        biased_loans().to_sql("recent", engine, index=False)
        monkeypatch.setenv("WAREHOUSE", database)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url.replace("//", f"//team:{PASSWORD}@"))
        source = {"path": "", "query": "select * from loans", "url_env": "WAREHOUSE"}
        config = project.config(data=source, operations={"monitor_query": "select * from recent"})
        outcomes = [evenhand("audit", config, "--promote"), evenhand("monitor", config, "--check")]
        assert [outcome.code for outcome in outcomes] == [0, 3], outcomes
        champion = project.champion()

        def outage(message):
            if message.startswith("Chose"):
                server.kill()

        with monkeypatch.context() as patch:
            patch.setenv("EVENHAND_RETRY_SECONDS", "0.2")
            patch.setattr("tasks.system.progress.listeners", [outage])
            for arguments in (["audit", config, "--promote"], ["rollback", project.name]):
                outcomes.append(evenhand(*arguments))
                assert outcomes[-1].code == 1 and f"error: MLflow at {server.url} is unavailable" in outcomes[-1].err

        monkeypatch.setenv("EVENHAND_RETRY_SECONDS", "300")
        restart = threading.Thread(target=server.start)
        restart.start()
        outcomes.append(evenhand("audit", config))
        restart.join()
        assert outcomes[-1].code == 0 and "trying again" in outcomes[-1].err and "Reused" in outcomes[-1].err
        assert [run.info.status for run in project.runs("audit")] == ["FINISHED", "KILLED", "FINISHED"]
        assert list(project.versions()) == [1] and project.champion() == champion
        assert evenhand("promote", project.name).code == 0 and evenhand("rollback", project.name).code == 0
        assert project.champion() == champion
        assert project.versions()[1].tags["evenhand.pending"] == ""  # emptied, since deleting it was refused

        logged = [run.to_dictionary() for kind in ("audit", "monitor") for run in project.runs(kind)]
        shown = [prefect_post(f"/{kind}/filter", {}) for kind in ("artifacts", "flow_runs", "logs")]
        assert SECRET not in str([logged, shown, outcomes])
        assert not files_with(SECRET, home, server.folder / "artifacts")


def findings(result):
    candidates = [
        {key: value for key, value in entry.items() if key not in ("run_id", "model_uri")}
        for entry in result["candidates"]
    ]
    return json.dumps([result["selected"], candidates, result["curves"], result["training_key"]])


def test_dask_gives_the_same_results(project, evenhand, tmp_path, monkeypatch):
    pytest.importorskip("prefect_dask", reason="the dask extra is not installed")
    from distributed import Client, LocalCluster, get_task_stream

    frame, mitigation = loans(2000), {"methods": ["frontier", "reweighing"]}
    plain = findings(project.audit(frame, mitigation=mitigation))
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, **loopback) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        with get_task_stream(client) as stream:
            remote = project.audit(frame, mitigation=mitigation, operations={"dask": cluster.scheduler_address})
        ran = [(task["key"].partition("-")[0], task["worker"]) for task in stream.data]
    assert findings(remote) == plain
    graph = task_graph(project.runs("audit")[-1].data.tags["prefect.flow_run_id"], "announce_audit")
    assert graph["mitigate-frontier"] == {"split_data", "train_baseline"}
    assert "mitigate-frontier" in graph["choose_winner"]
    assert sorted(name for name, _ in ran) == ["mitigate", "mitigate", "train_baseline"]

    monkeypatch.setenv("EVENHAND_RETRY_SECONDS", "0")
    gone = evenhand("audit", project.config(operations={"dask": f"tcp://127.0.0.1:{free_port()}"}))
    assert gone.code == 1 and "does not answer or has no workers" in gone.err


def test_a_local_dask_cluster_stays_on_loopback_and_is_stopped(project, monkeypatch):
    pytest.importorskip("prefect_dask", reason="the dask extra is not installed")
    me, addresses, workers = psutil.Process(), set(), []
    before = set(me.children())

    def look(message):
        if message == "Training on 1 Dask worker":
            workers.extend(child for child in set(me.children()) - before if child.net_connections())
            addresses.update(each.laddr.ip for process in (me, *workers) for each in process.net_connections())

    monkeypatch.setattr("tasks.system.progress.listeners", [look])
    assert findings(project.audit(operations={"dask": "local"})) == findings(project.audit())
    assert workers and addresses == {"127.0.0.1"} and not any(worker.is_running() for worker in workers)


def test_prefect_yaml_deploys_what_serve_does_and_a_worker_runs_it(home, evenhand, tmp_path):
    from flows.deployments import deployments

    project, api = Project(tmp_path, operations={"audit_schedule": "0 3 1 1 *"}), os.environ["PREFECT_API_URL"]
    config = project.config()
    shutil.copy(ROOT / "prefect.yaml", tmp_path)
    (tmp_path / "tasks.py").write_text("raise SystemExit('the wrong tasks module')")
    data = config.with_name("data.csv")
    assert "Nothing is listening" in evenhand("trigger", project.name, data).err
    start = [BIN / "prefect", "worker", "start", "--pool", "evenhand", "--type", "process"]
    worker = {"PREFECT_WORKER_QUERY_SECONDS": "1", "EVENHAND_HOME": ""}
    with running(start, tmp_path / "worker.log", worker, cwd=tmp_path):
        wait_for(lambda: HTTP.get(f"{api}/work_pools/evenhand").is_success, "the work pool")
        environment = {**os.environ, "EVENHAND_CONFIG": str(config)}
        done = subprocess.run([BIN / "prefect", "deploy", "--all"], cwd=tmp_path, env=environment, capture_output=True)
        assert done.returncode == 0, done
        for flow, expected in deployments(str(config)).items():
            found = HTTP.get(f"{api}/deployments/name/evenhand-{flow}/{project.name}").json()
            assert found["parameters"] == expected["parameters"]
            crons = [each["schedule"]["cron"] for each in found["schedules"] if each["active"]]
            assert crons == list(filter(None, [expected.get("cron")]))
            automations = HTTP.get(f"{api}/automations/related-to/prefect.deployment.{found['id']}").json()
            assert {
                each["name"]: (each["trigger"]["expect"], each["trigger"]["match"], each["actions"][0]["parameters"])
                for each in automations
            } == {
                each.name: (list(each.expect), each.match.model_dump(), each.parameters)
                for each in expected.get("triggers", ())
            }
        signed = evenhand("trigger", project.name, f"http://127.0.0.1:1/data.csv?signature={SECRET}")
        assert signed.code == 2 and SECRET not in signed.err
        assert evenhand("trigger", project.name, data).code == 0
        assert wait_for(project.champion, "a champion", 300) == project.runs("audit")[0].info.run_id
