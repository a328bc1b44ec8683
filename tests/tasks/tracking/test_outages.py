"""The frozen home on a real MLflow server, behind a proxy that asks for a login and fails on demand."""

import logging
import re
import sqlite3
import threading
import traceback
from base64 import b64encode
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import StringIO
from urllib.parse import quote, unquote
from zipfile import ZipFile

import httpx
import mlflow
import pytest

import fairness
from fairness.auditing.artifacts import read_file
from fairness.auditing.fetching import fetch_model
from fairness.credentials import guard_mlflow_logins
from fairness.errors import InputError, ServiceError
from tasks.system.faults import plain_faults
from tasks.tracking.audits import load_provenance
from tasks.tracking.client import _LOCATIONS, connect, read_artifact
from tasks.tracking.models import open_model
from tasks.tracking.registry import Registry
from tests.frozen.test_stores import NAME, unpack
from tests.projects import SECRET
from tests.samples import loan_settings, loans
from tests.servers import BIN, free_port, running

pytestmark = pytest.mark.server
PASSWORD = f"{SECRET} /@#?:{SECRET}"
LOGIN = f"team:{quote(PASSWORD, safe='')}"


class Proxy(BaseHTTPRequestHandler):
    """Requests that match the server's `failing` get its `status`, as many `times` as it says."""

    def do_GET(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers["Authorization"] != "Basic " + b64encode(f"team:{PASSWORD}".encode()).decode():
            answer = httpx.Response(401, text="Who is there?")
        elif self.command == "GET" and server.times and re.search(server.failing, unquote(self.path)):
            server.times -= 1
            answer = httpx.Response(server.status, text="Not now")
        else:
            headers = {"Content-Type": self.headers.get("Content-Type", "")}
            answer = server.mlflow.request(self.command, self.path, content=body, headers=headers)
        self.send_response(answer.status_code)
        self.send_header("Content-Length", str(len(answer.content)))
        self.end_headers()
        self.wfile.write(answer.content)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("remote"), free_port()
    unpack(folder, made_in=folder)
    store, artifacts, url = folder / "home/mlflow.db", folder / "home/artifacts", f"http://127.0.0.1:{port}"
    with closing(sqlite3.connect(store)) as database, database:
        for table, column in _LOCATIONS.items():
            update = f"UPDATE {table} SET {column} = replace({column}, ?, 'mlflow-artifacts:')"
            database.execute(update, [artifacts.as_uri()])
    command = [BIN / "mlflow", "server", "-h", "127.0.0.1", "-p", port, "-w", 1, "--artifacts-destination", artifacts]
    env = {"MLFLOW_BACKEND_STORE_URI": f"sqlite:///{store}", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with (
        running(command, folder / "log", env, f"{url}/health", folder),
        ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server,
        httpx.Client(base_url=url, timeout=60) as server.mlflow,
    ):
        server.folder, server.place = folder, f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def fail(proxy, monkeypatch, tmp_path):
    """Points MLflow at the proxy, and gives a function that makes requests fail."""

    def start(failing, status=503, times=10**6):
        proxy.failing, proxy.status, proxy.times = failing, status, times

    start("", times=0)
    monkeypatch.setenv("EVENHAND_HOME", str(tmp_path))
    monkeypatch.setenv("EVENHAND_RETRY_SECONDS", "0")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    before = mlflow.get_tracking_uri()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{LOGIN}@{proxy.place}")
    mlflow.set_tracking_uri(f"http://{LOGIN}@{proxy.place}")
    yield start
    mlflow.set_tracking_uri(before)


@pytest.fixture
def registry(fail):
    return Registry(connect(), NAME)


@pytest.mark.parametrize("status", [503, 500, 403, 404])
@pytest.mark.parametrize("failing", ["artifacts/artifacts/", r"artifacts/artifacts\?"], ids=["download", "listing"])
def test_a_failure_is_never_taken_for_absence(registry, fail, failing, status):
    champion = registry.champion()
    audit = registry.audit_of(champion)
    registry.client.log_text(audit.run_id, "{}", "provenance.json")
    fail(failing, status)
    for read in (
        lambda: registry.audit_of(champion),
        lambda: load_provenance(registry.client, audit),
        lambda: open_model(registry.uri(champion)),
    ):
        with pytest.raises(ServiceError, match="store of its artifacts"):
            read()


def test_what_is_absent_is_known_to_be(registry):
    run_id = registry.champion().run_id
    assert [read_artifact(registry.client, run_id, path) for path in ("none.json", "no/result.json")] == [None, None]
    for uri in (f"models:/{NAME}/9", f"models:/{NAME}@none", "models:/", f"runs:/{run_id}/none", "runs:/", "no/folder"):
        with pytest.raises(InputError, match="Check the URI"):
            open_model(uri)


@pytest.mark.parametrize("as_uri", [True, False])
def test_a_local_store_is_read_whatever_its_path_holds(tmp_path, as_uri):
    folder = tmp_path / "a b@c#d"
    (folder / "evidence").mkdir(parents=True)
    (folder / "evidence/a.json").write_text("1")
    root = folder.as_uri() if as_uri else str(folder)
    assert [read_file(root, path) for path in ("evidence/a.json", "evidence/b.json", "no/a.json")] == [b"1", None, None]


def test_one_failed_download_is_tried_again(registry, fail, proxy, monkeypatch):
    monkeypatch.setenv("EVENHAND_RETRY_SECONDS", "0.5")
    fail("artifacts/artifacts/", times=1)
    assert registry.audit_of(registry.champion()).result.name == NAME and proxy.times == 0


def test_the_monitors_evidence_outlasts_an_outage(fail, proxy, prefect_api, evenhand):
    def monitor(seed):
        loans(300, seed, start=seed * 10**5).to_csv(proxy.folder / "next.csv", index=False)
        return evenhand("monitor", proxy.folder / "config.yaml", proxy.folder / "next.csv")

    assert monitor(1).code == 0
    fail("artifacts/artifacts/.*evidence/")
    assert monitor(2).code == 1
    fail("", times=0)
    after = monitor(2)
    assert after.code == 0 and "after batch 2:" in after.out and "lost" not in after.err


def test_promotion_does_not_go_on_without_the_champions_audit(registry, fail, prefect_api, evenhand):
    champion = registry.champion()
    fail(f"artifacts/artifacts/.*{champion.run_id}.*result.json")
    done = evenhand("promote", NAME, "--force")
    assert done.code == 1 and "unavailable" in done.err and registry.champion().version == champion.version


def test_an_export_is_whole_or_not_written(fail, evenhand, tmp_path):
    fail("artifacts/artifacts/.*report.html")
    assert evenhand("export", NAME, "--out", tmp_path / "a.zip").code == 1 and not (tmp_path / "a.zip").exists()
    fail("artifacts/artifacts/.*result.json")
    assert evenhand("compare", NAME).code == 1
    fail("", times=0)
    assert evenhand("export", NAME, "--out", tmp_path / "a.zip").code == 0
    with ZipFile(tmp_path / "a.zip") as archive:
        assert "report.html" in archive.namelist()


@pytest.mark.filterwarnings("ignore:.*transition_model_version_stage")
@pytest.mark.parametrize(
    ("named", "version"),
    [
        ("@champion", 2),
        ("@champion/", 2),
        ("/Production", 1),
        ("/production", 1),
        ("/LATEST", 3),
        ("/None", 3),
        ("/02", 2),
    ],
)
def test_the_version_that_a_uri_means_is_recorded(fail, named, version):
    mlflow.MlflowClient().transition_model_version_stage(NAME, "1", "Production")
    assert fetch_model(f"models:/{NAME}{named}").uri == f"models:/{NAME}/{version}"


def test_a_stage_that_has_no_version_is_named(fail):
    with pytest.raises(InputError, match=r"no version of .* is 'Staging'"):
        fetch_model(f"models:/{NAME}/Staging")


@pytest.fixture
def refusal():
    """Gives the error of an audit of a model, once its whole chain and MLflow's log are seen to hold no secret."""
    logger, log = logging.getLogger("mlflow"), logging.StreamHandler(StringIO())
    level = logger.level
    logger.addHandler(log)
    logger.setLevel(logging.DEBUG)

    def audit(uri):
        settings = loan_settings() | {"model": {"uri": uri}}
        del settings["data"]["path"]
        with pytest.raises(InputError) as caught:
            fairness.audit(loans(400), settings)
        error, said = caught.value, log.stream.getvalue()
        while error:
            said, error = said + "".join(traceback.format_exception(error)), error.__cause__ or error.__context__
        assert SECRET not in said
        return str(caught.value)

    yield audit
    logger.removeHandler(log)
    logger.setLevel(level)


@pytest.mark.parametrize(
    ("failing", "status"), [("", 503), ("artifacts/artifacts/", 503), ("artifacts/artifacts", 403)]
)
def test_an_outage_is_told_without_the_password(fail, refusal, failing, status):
    run = mlflow.MlflowClient().get_model_version(NAME, "2")
    candidate = mlflow.get_logged_model(run.source.removeprefix("models:/"))
    fail(failing, status)
    for uri in (f"models:/{NAME}@champion", f"runs:/{candidate.source_run_id}/{candidate.name}"):
        assert "could not deliver" in refusal(uri)


@pytest.mark.parametrize("variable", ["MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"])
@pytest.mark.parametrize("mark", ["", "@", " ", "/", "?", "#", "[", "\\", "%", "é", "\u2100", "'"])
def test_no_character_of_a_password_gives_it_away(fail, proxy, refusal, monkeypatch, variable, mark):
    uri = f"http://team:{SECRET}{mark}{SECRET}@{proxy.place}"
    monkeypatch.setenv(variable, uri)
    if variable == "MLFLOW_TRACKING_URI":
        mlflow.set_tracking_uri(uri)
    assert re.search("could not deliver|Percent-encode|cannot fetch", refusal(f"models:/{NAME}/1"))


def test_other_secrets_stay_out_of_errors_too(fail, proxy, refusal, monkeypatch):
    fail("")
    assert "could not deliver" in refusal(f"http://{LOGIN}@{proxy.place}/api/2.0/mlflow-artifacts/artifacts/model")
    mlflow.set_tracking_uri(f"http://{proxy.place}?key={SECRET}")
    assert "MLflow" in refusal(f"models:/{NAME}/1")
    mlflow.set_tracking_uri(f"http://{proxy.place}")
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", f"{SECRET}\n")  # as read from a file
    assert "could not deliver" in refusal(f"models:/{NAME}/1")


def test_a_database_password_that_would_be_taken_for_the_host_is_refused(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "postgresql://me@team:a/b#c@127.0.0.1/mlflow?application_name=a@b")
    guard_mlflow_logins()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "postgresql://team:a@b@127.0.0.1/mlflow")
    with pytest.raises(InputError, match=r"MLFLOW_TRACKING_URI .* Percent-encode"):
        guard_mlflow_logins()


def test_the_command_takes_any_password_and_calls_an_outage_a_fault(fail, proxy, evenhand, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://team:{PASSWORD}@{proxy.place}")
    assert evenhand("compare", NAME).code == 0
    fail("artifacts/artifacts/")
    with pytest.raises(ServiceError, match="could not deliver"), plain_faults():
        fetch_model(f"models:/{NAME}/1")
