"""One Prefect server for all tests of a process, and a home of its own for each test that asks."""

import gc
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import certifi
import pytest

from tasks.system.imports import FIRST, collect_garbage_rarely, preload  # `tasks` turns telemetry off
from tests.servers import BIN, PREFECT_IN_BATCHES, free_port, running

# Prefect reads these once, on import, so they are set before any test module loads.
PREFECT_HOME = Path(tempfile.mkdtemp(prefix="evenhand-prefect-"))
PREFECT_PORT = free_port()
os.environ |= {"PREFECT_HOME": str(PREFECT_HOME), "PREFECT_API_URL": f"http://127.0.0.1:{PREFECT_PORT}/api"}
for name in ("MLFLOW_TRACKING_URI", "EVENHAND_HOME"):
    os.environ.pop(name, None)
# Each Prefect client, and a flow makes several, parses every certificate that it trusts. These servers speak HTTP.
END = "-----END CERTIFICATE-----\n"
(PREFECT_HOME / "one.pem").write_text(certifi.contents().partition(END)[0] + END)
os.environ["PREFECT_API_SSL_CERT_FILE"] = str(PREFECT_HOME / "one.pem")
# A core for each worker: for fits side by side, and for LightGBM models that tests fit, which ignore OMP_NUM_THREADS.
os.environ["LOKY_MAX_CPU_COUNT"] = "1"
collect_garbage_rarely()
preload(FIRST)
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")])
)
# They poll for what only long-running deployments need; test_serve.py has a server with them all.
UNUSED_SERVICES = (
    "CANCELLATION_CLEANUP", "CLEANUP_RECONCILER", "FOREMAN", "PAUSE_EXPIRATIONS", "REPOSSESSOR",
)  # fmt: skip
SLOWEST_FIRST = [
    "test_serve",
    "test_team",
    "test_own_environment",
    "test_promote",
    "test_faults",
    "test_first_run",
    "test_own_model",
    "test_process",
    "test_methods",
]
SERVER_FIXTURES = {"prefect_api", "served", "browser"}


def pytest_configure(config):
    config.addinivalue_line("markers", "server: starts a server or a browser; set for you if a fixture does that")
    config.addinivalue_line("markers", "slow: takes about a second or more, so `make quick` leaves it out")


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if SERVER_FIXTURES & set(getattr(item, "fixturenames", ())):
            item.add_marker("server")
    # The shared server polls even when idle, so its files come last; the slowest first, so that workers end together.
    on_server = {item.path for item in items if "prefect_api" in getattr(item, "fixturenames", ())}
    place = {name: number for number, name in enumerate(SLOWEST_FIRST)}
    items.sort(key=lambda item: (item.path in on_server, place.get(item.path.stem, len(place))))


def pytest_collection_finish():
    gc.freeze()  # a full collection would scan all that was imported, for over a second


def pytest_unconfigure():
    shutil.rmtree(PREFECT_HOME, ignore_errors=True)


@pytest.fixture(scope="session")
def prefect_api():
    url = os.environ["PREFECT_API_URL"]
    command = [BIN / "prefect", "server", "start", "--host", "127.0.0.1", "--port", PREFECT_PORT]
    command += ["--no-ui", "--no-scheduler", "--no-late-runs"]
    settings = PREFECT_IN_BATCHES | {f"PREFECT_SERVER_SERVICES_{name}_ENABLED": "false" for name in UNUSED_SERVICES}
    with running(command, PREFECT_HOME / "server.log", settings, f"{url}/health"):
        yield url
        from tasks.system.servers import flush_prefect_queues

        flush_prefect_queues()


@pytest.fixture(scope="session")
def new_home(tmp_path_factory):
    """Makes homes with an empty MLflow store, copied from one, since its migrations take seconds."""
    from mlflow import MlflowClient

    template = tmp_path_factory.mktemp("store") / "mlflow.db"
    MlflowClient(f"sqlite:///{template}")

    def make():
        folder = tmp_path_factory.mktemp("home")
        with (
            closing(sqlite3.connect(template)) as source,
            closing(sqlite3.connect(folder / "mlflow.db")) as copy,
        ):
            source.backup(copy)
        return folder

    return make


@pytest.fixture(autouse=True)
def restored_environment():
    """Commands that run in this process set variables for the libraries."""
    before = dict(os.environ)
    yield
    for name in os.environ.keys() - before.keys() - {"PYTEST_CURRENT_TEST"}:
        del os.environ[name]


@pytest.fixture
def empty_store(new_home, monkeypatch):
    """A home for tests that need MLflow but no Prefect."""
    folder = new_home()
    monkeypatch.setenv("EVENHAND_HOME", str(folder))
    return folder


@pytest.fixture
def home(empty_store, prefect_api):
    return empty_store


@pytest.fixture
def webhook(monkeypatch):
    from tests.projects import SECRET, web_server

    with web_server() as server:
        monkeypatch.setenv("ROLLOUT", f"{server.url}/hooks/{SECRET}")
        yield server


@pytest.fixture
def project(home, webhook, tmp_path):
    from tests.projects import Project

    return Project(tmp_path, operations={"webhook_env": "ROLLOUT"})


@pytest.fixture(scope="session")
def first_promotion(new_home, prefect_api, tmp_path_factory):
    """A home in which the default project was audited and promoted. Tests take a copy, through `champion`."""
    from tests.projects import Project, leave_out_plots, web_server

    home, project = new_home(), Project(tmp_path_factory.mktemp("champion"), operations={"webhook_env": "ROLLOUT"})
    with pytest.MonkeyPatch.context() as patch, web_server() as webhook:
        patch.setenv("EVENHAND_HOME", str(home))
        patch.setenv("ROLLOUT", webhook.url)
        leave_out_plots(patch)
        return SimpleNamespace(home=home, name=project.name, result=project.promoted())


@pytest.fixture
def champion(first_promotion, project, home):
    """Leaves `project` as `project.promoted()` would, but for the webhook's first post, and gives that result."""
    from tasks.tracking.client import connect
    from tests.projects import forget_artifact_folders

    shutil.copytree(first_promotion.home, home, dirs_exist_ok=True)
    forget_artifact_folders()
    connect()
    project.name = first_promotion.name
    return first_promotion.result


@pytest.fixture
def without_plots(monkeypatch):
    from tests.projects import leave_out_plots

    leave_out_plots(monkeypatch)


@pytest.fixture
def requirements_only(monkeypatch):
    """Leave out the constraints that are only reported: they take most of a judgement's time, and decide nothing."""
    monkeypatch.setattr("fairness.assessment.criteria.Criteria.reported_limits", lambda *_: [])


@pytest.fixture
def winner_only(requirements_only, monkeypatch):
    """Leave out an audit's curves and explanations too, which have no say in its winner or its verdict."""
    monkeypatch.setattr("fairness.mitigation.frontier.classifier.trace_curves", lambda pool: ())
    monkeypatch.setattr("fairness.auditing.result.with_explanations", lambda result, *_: result)


@pytest.fixture
def evenhand(capfd):
    """Runs the command in this process, which saves the seconds that imports take."""
    from flows.cli import main

    def run(*arguments):
        capfd.readouterr()
        code = main([str(argument) for argument in arguments])
        captured = capfd.readouterr()
        return SimpleNamespace(code=code, out=captured.out, err=captured.err)

    return run
