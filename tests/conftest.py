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
SLOWEST_FIRST = ["test_serve", "test_team", "test_faults", "test_promotion", "test_methods", "test_offline"]


def pytest_collection_modifyitems(items):
    """So that the workers finish together."""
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
        from tasks.local_servers.temporary import send_what_is_queued

        send_what_is_queued()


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


@pytest.fixture
def home(new_home, prefect_api, monkeypatch):
    folder = new_home()
    monkeypatch.setenv("EVENHAND_HOME", str(folder))
    return folder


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
