"""Prefect and MLflow servers on loopback, as child processes that do not outlive this one, even after SIGKILL.

A command uses the Prefect server that is configured, or that of an `evenhand serve` on its home, or a temporary one.
"""

import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
from filelock import FileLock, Timeout
from tenacity import RetryError, Retrying, retry_if_exception_type, retry_if_result, stop_after_delay, wait_fixed

from fairness.credentials import shown_url
from fairness.errors import InputError
from tasks.system.environment import configure_prefect, home, tracking_uri
from tasks.system.faults import ServiceError, check_disk
from tasks.system.imports import FIRST, preload
from tasks.system.progress import working_on

START_SECONDS = 300
MAX_LOG_BYTES = 10_000_000
# Without the UI and the scheduler, which would start the runs that `evenhand serve` has left on this home.
_TEMPORARY_PREFECT = """
import gc, sys, uvicorn
gc.set_threshold(200_000, 30, 100)  # as the command does
from prefect.server.api.server import create_app
uvicorn.run(create_app(ephemeral=True, final=True), host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
"""
STOP_SECONDS = 20
# Its standard input closes when its parent dies, however that happens.
_WATCHDOG = "import os, signal, sys; sys.stdin.read(); os.kill(int(sys.argv[1]), signal.SIGTERM)"


def configured_prefect_url() -> str | None:
    """Return the URL of the Prefect API to use, if there is one.

    Call it before Prefect is imported, which reads its settings once.
    """
    join_server()
    configure_prefect()
    preload("prefect.main")
    from prefect import get_client
    from prefect.settings import get_current_settings

    if not (url := get_current_settings().api.url):
        return None
    with get_client(sync_client=True) as client:
        try:
            client.hello()  # unlike the health check, it needs the login
        except httpx.HTTPError as error:
            if isinstance(error, httpx.HTTPStatusError) and error.response.status_code in (401, 403):
                raise ServiceError(
                    f"Prefect at {shown_url(url)} refuses the login. Set PREFECT_API_AUTH_STRING or PREFECT_API_KEY."
                ) from None
            if client.api_healthcheck() is not None:
                raise ServiceError(
                    f"Prefect at {shown_url(url)} does not answer. Start it, or unset PREFECT_API_URL, in the "
                    "environment and in your Prefect profile, to run without."
                ) from None
    return url


@contextmanager
def prefect_server(*modules: str) -> Iterator[None]:
    """Make sure that flows have a Prefect server inside the block.

    If none is named, a temporary one runs as our child, and comes up while the `modules` are imported.
    Prefect's own temporary server would run for ever after a kill -9 of this process.
    """
    check_disk()
    preload(FIRST)
    if configured_prefect_url():
        preload(*modules)
        yield
        return
    from prefect.settings import PREFECT_API_URL, temporary_settings

    with Servers() as servers:
        # The lock is there because two servers that migrate one new database crash.
        with working_on("Starting Prefect"), FileLock(home() / "prefect.lock"):
            url = servers.start_temporary_prefect()
            preload(*modules)
            servers.wait_for_health(url, "temporary-prefect")
        # Settings travel with a task, so Dask workers use this server instead of each starting their own.
        with temporary_settings({PREFECT_API_URL: url}):
            try:
                yield
            finally:
                flush_prefect_queues()


def flush_prefect_queues() -> None:
    """Send Prefect's queued logs and events now, or it retries at exit for over a minute against a stopped server."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=10)
    EventsWorker.drain_all(timeout=10)


@contextmanager
def serve_lock() -> Iterator[None]:
    """Hold the home's lock for `evenhand serve`, or refuse if another has it.

    The lock shows that the published addresses are of a live process, which a file alone could not.
    """
    home().mkdir(parents=True, exist_ok=True)
    lock = FileLock(home() / "serve.lock")
    try:
        lock.acquire(timeout=2)
    except Timeout:
        raise InputError(
            f"`evenhand serve` is already running on {home()}. Stop it, and give one command all the configs."
        ) from None
    try:
        (home() / "serve.json").unlink(missing_ok=True)
        yield
    finally:
        (home() / "serve.json").unlink(missing_ok=True)
        lock.release()


def publish_addresses(addresses: Mapping[str, str]) -> None:
    """Tell other commands on this home where the servers are, as values of environment variables."""
    draft = home() / "serve.json.part"
    draft.touch(mode=0o600)
    draft.write_text(json.dumps(addresses))
    draft.replace(home() / "serve.json")


def join_server() -> None:
    """Use the servers of an `evenhand serve` on this home, unless the environment names others."""
    try:
        addresses = json.loads((home() / "serve.json").read_text())
        with FileLock(home() / "serve.lock", timeout=0):
            return
    except Timeout:
        os.environ.update({name: value for name, value in addresses.items() if not os.environ.get(name)})
    except OSError:
        return


class Servers(ExitStack):
    """Child processes that are stopped when the block ends, the last started first."""

    def __init__(self) -> None:
        super().__init__()
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, arguments: Sequence[str], environment: Mapping[str, str]) -> None:
        """Start Python with `arguments` and these extra environment variables. Its output goes to `log_of(name)`."""
        log_of(name).parent.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, *arguments]
        self._processes[name] = self.enter_context(child_process(command, log_of(name), environment))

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
                if log.stat().st_size > MAX_LOG_BYTES:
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


@contextmanager
def terminated_with_parent(target: int) -> Iterator[None]:
    """Ends the process `target`, or with a negative number that group, if this process dies inside the block."""
    command = [sys.executable, "-I", "-S", "-c", _WATCHDOG, str(target)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as watchdog:
        try:
            yield
        finally:
            watchdog.kill()


@contextmanager
def child_process(
    command: Sequence[str], log: Path, environment: Mapping[str, str]
) -> Iterator["subprocess.Popen[bytes]"]:
    """Run `command` for the length of the block.

    It gets a process group of its own: Ctrl-C reaches us alone, and we stop the children in the right order.
    """
    with log.open("ab") as output:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={**os.environ, **environment},
            start_new_session=True,
        )
    has_groups = os.name == "posix"
    with terminated_with_parent(-process.pid if has_groups else process.pid):
        try:
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(STOP_SECONDS)
            with suppress(ProcessLookupError, PermissionError):
                if has_groups:
                    os.killpg(process.pid, signal.SIGKILL)
                process.kill()
            process.wait()


def free_port(wanted: int) -> int | None:
    """Return `wanted` if it is free on loopback, or else None. 0 stands for any port."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", wanted))
        except (OSError, OverflowError):
            return None
        return int(probe.getsockname()[1])
