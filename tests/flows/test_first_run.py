"""The first commands on a new home, each in a process of its own with its temporary server, as a newcomer runs them."""

import ipaddress
import os
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest

from tests.data_files import ROOT
from tests.flows.victim import is_alive
from tests.projects import Project
from tests.servers import BIN, wait_for

pytestmark = pytest.mark.server
# Loaded by the command and by every Python process that it starts. It records, and lets nothing out.
WATCH = """
import os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host
    with open(os.environ["CONNECTIONS"], "a") as log:
        print("host", host, file=log)
    if host not in (None, "localhost", "127.0.0.1", "::1"):
        raise OSError("beyond loopback")

sys.addaudithook(watch)
with open(os.environ["CONNECTIONS"], "a") as log:
    print("process", os.getpid(), file=log)
"""
# Some libraries keep quiet under CI or pytest.
OURS = ("EVENHAND", "PREFECT", "MLFLOW", "GX_", "DO_NOT_TRACK", "CI", "PYTEST", "LOKY")


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """Two audits that started at once, and have ended."""
    folder, watch = tmp_path_factory.mktemp("first"), tmp_path_factory.mktemp("watch")
    (watch / "sitecustomize.py").write_text((ROOT / "tests/startup/sitecustomize.py").read_text() + WATCH)
    (folder / "tasks.py").write_text("raise SystemExit('the working directory shadowed the package')")
    project = Project(folder, mitigation={"methods": ["frontier"]})
    config = project.config()
    env = {
        name: value for name, value in os.environ.items() if not name.startswith(OURS) and "proxy" not in name.lower()
    }
    env |= {"PYTHONPATH": os.pathsep.join([str(watch), str(ROOT)]), "CONNECTIONS": str(watch / "connections")}

    def start():
        command, pipe = [BIN / "evenhand", "audit", config, "--promote"], subprocess.PIPE
        process = stack.enter_context(
            subprocess.Popen(command, env=env, cwd=folder, stdout=pipe, stderr=pipe, text=True)
        )
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        processes = [start(), start()]
        printed = [process.communicate(timeout=600) for process in processes]
        codes = sorted(process.returncode for process in processes)
        # The earlier audit's promotion may come second, and is then refused.
        assert codes in ([0, 0], [0, 2]), printed
        seen = [line.split() for line in (watch / "connections").read_text().splitlines()]
        yield SimpleNamespace(folder=folder, project=project, printed=printed, seen=seen, start=start)


def test_no_connection_leaves_the_machine(first):
    hosts = {value for kind, value in first.seen if kind == "host"} - {"None", "localhost"}
    assert len({value for kind, value in first.seen if kind == "process"}) >= 4  # the servers were watched too
    assert hosts and all(ipaddress.ip_address(host).is_loopback for host in hosts), hosts


def test_little_is_printed_and_only_the_home_is_made(first):
    assert min(len(err.splitlines()) for _, err in first.printed) < 15 and "INFO" not in str(first.printed)
    assert {path.name for path in first.folder.iterdir() if path.is_dir()} == {"1", ".evenhand"}  # 1 has the config


def test_two_runs_take_turns(first, monkeypatch):
    monkeypatch.setenv("EVENHAND_HOME", str(first.folder / ".evenhand"))
    earlier, later = first.project.runs("audit")
    assert earlier.info.status == later.info.status == "FINISHED" and earlier.info.end_time <= later.info.start_time
    assert first.project.champion() == later.info.run_id


def test_a_killed_run_leaves_no_server(first):
    process = first.start()
    children = wait_for(lambda: len(found := psutil.Process(process.pid).children()) > 1 and found, "its server")
    process.kill()
    wait_for(lambda: not any(map(is_alive, children)), "the server to end")
