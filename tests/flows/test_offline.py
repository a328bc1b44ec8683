"""A first audit, on the temporary server, talks to nothing beyond loopback."""

import ipaddress
import os
import subprocess

import pytest

from tests.data_files import ROOT
from tests.samples import loan_settings, loans, write_project
from tests.servers import BIN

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
OURS = ("PREFECT", "MLFLOW", "GX_", "DO_NOT_TRACK", "CI", "PYTEST")  # some libraries keep quiet under CI or pytest


@pytest.mark.server
def test_no_connection_leaves_the_machine(tmp_path):
    (tmp_path / "watch").mkdir()
    (tmp_path / "watch" / "sitecustomize.py").write_text(WATCH)
    (tmp_path / "tasks.py").write_text("raise SystemExit('the working directory shadowed the package')")
    config = write_project(tmp_path, loans(), loan_settings())
    env = {
        name: value for name, value in os.environ.items() if not name.startswith(OURS) and "proxy" not in name.lower()
    }
    env |= {
        "PYTHONPATH": os.pathsep.join([str(tmp_path / "watch"), str(ROOT)]),
        "CONNECTIONS": str(tmp_path / "connections"),
    }
    run = subprocess.run([BIN / "evenhand", "audit", config], env=env, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert len(run.stderr.splitlines()) < 15 and "INFO" not in run.stderr + run.stdout

    seen = [line.split() for line in (tmp_path / "connections").read_text().splitlines()]
    hosts = {value for kind, value in seen if kind == "host"} - {"None", "localhost"}
    assert len({value for kind, value in seen if kind == "process"}) > 1  # the server was watched too
    assert hosts and all(ipaddress.ip_address(host).is_loopback for host in hosts), hosts
    assert {path.name for path in tmp_path.iterdir() if path.is_dir()} == {"watch", ".evenhand"}
