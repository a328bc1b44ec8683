"""The servers that `evenhand serve` starts, on loopback."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx

from fairness.errors import InputError
from tasks.local_servers.processes import child, free_port
from tasks.system.environment import home, tracking_uri
from tasks.system.faults import ServiceError

START_SECONDS = 300
MOST_LOG_BYTES = 10_000_000


class Servers(ExitStack):
    """Stops them on the way out, the last started first."""

    def __init__(self) -> None:
        super().__init__()
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, module_and_arguments: Sequence[str], environment: Mapping[str, str]) -> None:
        log_of(name).parent.mkdir(exist_ok=True)
        command = [sys.executable, "-m", *module_and_arguments]
        self._processes[name] = self.enter_context(child(command, log_of(name), environment))

    def start_prefect(self, port: int) -> str:
        url = f"http://127.0.0.1:{port}/api"
        arguments = ["prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port)]
        self.start("prefect", arguments, {"PREFECT_API_URL": url})
        return url

    def start_mlflow(self, port: int) -> str:
        environment = {
            "MLFLOW_BACKEND_STORE_URI": tracking_uri(),  # not an argument, which every user of the machine can see
            "MLFLOW_ARTIFACTS_DESTINATION": (home() / "artifacts").as_uri(),
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # several more processes, for features we do not use
        }
        self.start("mlflow", ["mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "-w", "1"], environment)
        return f"http://127.0.0.1:{port}"

    def check(self) -> None:
        """Raises if one has stopped. Also keeps their logs from filling the disk."""
        for name, process in self._processes.items():
            log = log_of(name)
            if process.poll() is not None:
                raise ServiceError(f"The {name} process stopped, so serving has ended. The cause is in {log}.")
            with suppress(OSError):
                if log.stat().st_size > MOST_LOG_BYTES:
                    log.with_suffix(".log.1").write_bytes(log.read_bytes())
                    os.truncate(log, 0)

    def wait_until(self, ready: Callable[[], object], name: str) -> None:
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            self.check()
            with suppress(httpx.TransportError):
                if ready():
                    return
            time.sleep(0.25)
        raise ServiceError(f"The {name} process was not ready after {START_SECONDS} s. See {log_of(name)}.")

    def wait_for_health(self, url: str, name: str) -> None:
        self.wait_until(lambda: httpx.get(f"{url}/health", trust_env=False).is_success, name)


def log_of(name: str) -> Path:
    return home() / "logs" / f"{name}.log"


def choose_port(asked: int | None, usual: int, flag: str) -> int:
    port = free_port(usual) or free_port(0) if asked is None else free_port(asked)
    if port is None:
        raise InputError(f"Port {asked} is in use or not allowed. Give another with {flag}, or 0 for any.")
    return port
