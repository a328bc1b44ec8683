"""A small project to operate, and ways to look at what happened."""

import json
import os
import re
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

import numpy as np
from mlflow import MlflowClient
from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

from tasks.system.environment import tracking_uri
from tests.samples import loan_settings, loans, write_project
from tests.servers import HTTP, wait_for

SECRET = "s3cr3t-Xy9"
ROUGH = {"drop": ["skill"]}  # leaves a model that passes, but is clearly less accurate


def fair_loans(rows=3000, seed=0, start=0):
    """The plain model passes on these, so an audit needs no mitigation. `interview` is a noisy copy of `skill`."""
    frame = loans(rows, seed, bias=0, start=start)
    return frame.assign(interview=(frame["skill"] + np.random.default_rng(seed + 99).normal(size=rows)).round(4))


def biased_loans(rows=3000, seed=1, slip=1.5):
    """Women's scores have slipped, so a model that was fair now turns more of them down."""
    frame = fair_loans(rows, seed, start=100_000)
    slip = slip * (frame["sex"] == "female")
    return frame.assign(skill=frame["skill"] - slip, interview=frame["interview"] - slip)


def parity(max_gap):
    return [{"constraint": "demographic_parity", "by": "sex", "max_gap": max_gap}]


class Project:
    """The tests of a process share a Prefect server, so it has a name of its own, and sees no earlier event."""

    def __init__(self, folder, **settings):
        self.folder, self.name, self.settings, self._count = folder, f"loans {uuid4().hex[:8]}", settings, 0
        self._since = datetime.now(UTC).isoformat()

    def config(self, frame=None, **changes):
        """Each call gets a folder, and so a data file, of its own."""
        self._count += 1
        settings = loan_settings(**{"name": self.name, "mitigation": {"methods": []}, **self.settings, **changes})
        return write_project(self.folder / str(self._count), fair_loans() if frame is None else frame, settings)

    def audit(self, frame=None, **changes):
        from flows.audit import audit

        return audit(str(self.config(frame, **changes)))

    def promoted(self, frame=None, **changes):
        from flows.promote import promote

        result = self.audit(frame, **changes)
        assert promote(self.name, result["run_id"])["decision"] == "promoted"
        return result

    @property
    def client(self):
        return MlflowClient(tracking_uri())

    def versions(self):
        found = self.client.search_model_versions(f"name = '{self.name}'")
        return {int(version.version): version for version in found}

    def champion(self):
        """The run id of the champion's audit."""
        found = self.client.search_registered_models(f"name = '{self.name}'")
        number = found and self.client.get_registered_model(self.name).aliases.get("champion")
        return self.client.get_model_version(self.name, number).run_id if number else None

    def runs(self, kind):
        """The oldest first."""
        experiment = self.client.get_experiment_by_name(self.name)
        wanted = f"tags.`evenhand.kind` = '{kind}'"
        return self.client.search_runs([experiment.experiment_id], wanted)[::-1] if experiment else []

    def events(self, kind, at_least=1, api=None):
        wanted = {"event": {"name": [kind]}, "resource": {"id": [f"evenhand.model.{self.name}"]}}
        wanted["occurred"] = {"since": self._since}

        def found():
            events = prefect_post("/events/filter", {"filter": wanted}, api)["events"]
            return len(events) >= at_least and events[::-1]

        return wait_for(found, kind)


def leave_out_plots(patch):
    """For tests of what follows an audit. Its PNG files are a quarter of its time, and each kind has its own test."""
    patch.setattr("fairness.report.figures.save_plots", lambda result, folder: None)


def forget_artifact_folders():
    """Copies of a home have the same run ids, by which MLflow's client remembers where to write."""
    _artifact_repos_cache.clear()


def mlflow_server_for(uri):
    """A client of the application that `mlflow models serve` runs. test_scoring_protocol.py runs the command."""
    import mlflow.pyfunc.scoring_server
    from starlette.testclient import TestClient

    return TestClient(mlflow.pyfunc.scoring_server.init(mlflow.pyfunc.load_model(uri)))


def prefect_post(path, body, api=None):
    answer = HTTP.post((api or os.environ["PREFECT_API_URL"]) + path, json=body).raise_for_status()
    return answer.json() if answer.content else None


def prefect_artifacts(flow_run_id):
    found = prefect_post("/artifacts/filter", {"artifacts": {"flow_run_id": {"any_": [flow_run_id]}}})
    return "\n".join(artifact["data"] for artifact in found)


def task_graph(flow_run_id, last):
    """Each task of a flow run with the tasks that Prefect knows it to follow, once the task `last` is stored."""

    def stored():
        runs = prefect_post("/task_runs/filter", {"flow_runs": {"id": {"any_": [str(flow_run_id)]}}})
        names = {run["id"]: re.sub(r"-[0-9a-f]{3}$", "", run["name"]) for run in runs}
        graph = {
            names[run["id"]]: {names.get(each["id"]) for inputs in run["task_inputs"].values() for each in inputs}
            for run in runs
        }
        settled = all(run["state_type"] == "COMPLETED" for run in runs)
        return last in graph and settled and not any(None in upstream for upstream in graph.values()) and graph

    return wait_for(stored, "the task runs")


def files_with(text, *folders):
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [path for path in files if text.encode() in path.read_bytes()]


@contextmanager
def web_server(content=b""):
    """Serves `content` and keeps what is posted. It answers with the statuses in `failures` first."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            status = server.failures.pop(0) if server.failures else 200
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if body and status == 200:
                server.posts.append(json.loads(body))
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.failures, server.requests = [], [], 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
