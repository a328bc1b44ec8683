"""One Prefect server for all tests of a process, and a home of its own for each test that asks."""

import gc
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

import tasks  # noqa: F401  (turns telemetry off)
from tests.servers import BIN, free_port, running

# Prefect reads these once, on import, so they are set before any test module loads.
PREFECT_HOME = Path(tempfile.mkdtemp(prefix="evenhand-prefect-"))
PREFECT_PORT = free_port()
os.environ |= {"PREFECT_HOME": str(PREFECT_HOME), "PREFECT_API_URL": f"http://127.0.0.1:{PREFECT_PORT}/api"}
for name in ("MLFLOW_TRACKING_URI", "EVENHAND_HOME"):
    os.environ.pop(name, None)
gc.set_threshold(200_000, 30, 100)  # as the command does
SLOWEST_FIRST = [
    "test_own_environment",
    "test_process",
    "test_serve",
    "test_loop",
    "test_team",
    "test_faults",
    "test_promote",
    "test_methods",
    "test_offline",
]
SERVER_FIXTURES = {"prefect_api", "served", "browser"}
# Tests that need no server but take several seconds each, by how their names start. `make quick` leaves them out.
SLOW = (
    "test_mitigation_lowers_each_parity",
    "test_the_reduction_lowers_the_worst",
    "test_a_gap_limit_means_between_groups",
    "test_learners_take_raw_columns",
    "test_a_row_gets_one_decision",
    "test_refused_within_a_gigabyte",
    "test_a_model_just_past_its_limit",
    "test_the_order_of_rows_and_columns",
    "test_limits_hold_",
    "test_many_groups",
    "test_rows_and_types",
    "test_a_fresh_kernel",
    "test_dask_processes_give",
)


def pytest_configure(config):
    config.addinivalue_line("markers", "server: starts a server or a browser; set for you if a fixture does that")
    config.addinivalue_line("markers", "slow: takes several seconds, so `make quick` leaves it out")


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if SERVER_FIXTURES & set(getattr(item, "fixturenames", ())):
            item.add_marker("server")
        if item.name.startswith(SLOW):
            item.add_marker("slow")
    # So that the workers finish together.
    place = {name: number for number, name in enumerate(SLOWEST_FIRST)}
    items.sort(key=lambda item: place.get(item.path.stem, len(place)))


def pytest_unconfigure():
    shutil.rmtree(PREFECT_HOME, ignore_errors=True)


@pytest.fixture(scope="session")
def prefect_api():
    url = os.environ["PREFECT_API_URL"]
    command = [BIN / "prefect", "server", "start", "--host", "127.0.0.1", "--port", PREFECT_PORT, "--no-ui"]
    with running(command, PREFECT_HOME / "server.log", health=f"{url}/health"):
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
