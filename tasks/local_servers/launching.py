"""The servers that Evenhand starts, on loopback."""

import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
from tenacity import RetryError, Retrying, retry_if_exception_type, retry_if_result, stop_after_delay, wait_fixed

from fairness.errors import InputError
from tasks.local_servers.processes import child, free_port
from tasks.system.environment import home, tracking_uri
from tasks.system.faults import ServiceError

START_SECONDS = 300
MOST_LOG_BYTES = 10_000_000
# Without the UI and the scheduler, which would start the runs that `evenhand serve` has left on this home.
_TEMPORARY_PREFECT = """
import sys, uvicorn
from prefect.server.api.server import create_app
uvicorn.run(create_app(ephemeral=True, final=True), host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
"""


class Servers(ExitStack):
    """Child processes that are stopped when the block ends, the last started first."""

    def __init__(self) -> None:
        super().__init__()
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, arguments: Sequence[str], environment: Mapping[str, str]) -> None:
        """Start Python with `arguments` and these extra environment variables. Its output goes to `log_of(name)`."""
        log_of(name).parent.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, *arguments]
        self._processes[name] = self.enter_context(child(command, log_of(name), environment))

    def start_prefect(self, port: int) -> str:
        """Start a whole Prefect server, and return the URL of its API."""
        url = f"http://127.0.0.1:{port}/api"
        arguments = ["-m", "prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port)]
        self.start("prefect", arguments, {"PREFECT_API_URL": url})
        return url

    def start_temporary_prefect(self) -> str:
        """Start a Prefect API for one command, on any free port, and return its URL."""
        port = free_port(0)
        self.start("temporary-prefect", ["-c", _TEMPORARY_PREFECT, str(port)], {})
        return f"http://127.0.0.1:{port}/api"

    def start_mlflow(self, port: int) -> str:
        """Start an MLflow server on the home's store, and return its URL."""
        environment = {
            "MLFLOW_BACKEND_STORE_URI": tracking_uri(),  # not an argument, which every user of the machine can see
            "MLFLOW_ARTIFACTS_DESTINATION": (home() / "artifacts").as_uri(),
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # several more processes, for features we do not use
        }
        arguments = ["-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "-w", "1"]
        self.start("mlflow", arguments, environment)
        return f"http://127.0.0.1:{port}"

    def check(self) -> None:
        """Raise `ServiceError` if a process has stopped, and keep their logs from filling the disk."""
        for name, process in self._processes.items():
            log = log_of(name)
            if process.poll() is not None:
                raise ServiceError(f"The {name} process stopped. The cause is in {log}.")
            with suppress(OSError):
                if log.stat().st_size > MOST_LOG_BYTES:
                    log.with_suffix(".log.1").write_bytes(log.read_bytes())
                    os.truncate(log, 0)

    def wait_until(self, ready: Callable[[], object], name: str) -> None:
        """Wait until `ready` returns something true. `name` is the process to blame if it never does."""
        patience = Retrying(
            retry=retry_if_exception_type(httpx.TransportError) | retry_if_result(lambda answer: not answer),
            before=lambda _: self.check(),
            wait=wait_fixed(0.1),
            stop=stop_after_delay(START_SECONDS),
        )
        try:
            patience(ready)
        except RetryError:
            raise ServiceError(
                f"The {name} process was not ready after {START_SECONDS} s. See {log_of(name)}."
            ) from None

    def wait_for_health(self, url: str, name: str) -> None:
        """Wait until the server at `url` answers its health check."""
        with httpx.Client(trust_env=False) as client:
            self.wait_until(lambda: client.get(f"{url}/health").is_success, name)


def log_of(name: str) -> Path:
    """Return the log file of the child process `name`."""
    return home() / "logs" / f"{name}.log"


def choose_port(asked: int | None, usual: int, flag: str) -> int:
    """Return the port that was `asked` for with `flag`, or else the `usual` one, or any if that is in use."""
    port = (free_port(usual) or free_port(0)) if asked is None else free_port(asked)
    if port is None:
        raise InputError(f"Port {asked} is in use or not allowed. Give another with {flag}, or 0 for any.")
    return port
