import os

import pytest

from tests.flows.operations.helpers import SECRET, Project, web_server


@pytest.fixture(autouse=True)
def restored_environment():
    """Commands that run in this process set variables for the libraries."""
    before = dict(os.environ)
    yield
    for name in os.environ.keys() - before.keys() - {"PYTEST_CURRENT_TEST"}:
        del os.environ[name]


@pytest.fixture
def webhook(monkeypatch):
    with web_server() as server:
        monkeypatch.setenv("ROLLOUT", f"{server.url}/hooks/{SECRET}")
        yield server


@pytest.fixture
def project(home, webhook, tmp_path):
    return Project(tmp_path, operations={"webhook_env": "ROLLOUT"})
