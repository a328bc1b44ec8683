"""The commands that run services or talk to them: endpoint, trigger and serve."""

import os
import signal
import socket
import sys
import threading
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any

import click

from fairness.credentials import shown_url
from fairness.errors import InputError, printable
from flows.cli.console import DONE, quiet_libraries
from tasks.system.environment import configure_prefect, home, tracking_uri
from tasks.system.faults import ServiceError, check_disk

if TYPE_CHECKING:
    from fairness.config.schema import Config
    from tasks.system.servers import Servers

POLL_SECONDS = 2
GRACE_SECONDS = 5  # for open requests, once the endpoint is told to stop
_POSITIVE = click.FloatRange(0, min_open=True)
_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")


@click.command("endpoint")
@click.argument("name")
@click.option("--host", default="127.0.0.1", show_default=True, help="It has no login: keep it behind a proxy.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", default=5001, show_default=True, help="0 for any.")
@click.option("--max-mb", type=_POSITIVE, metavar="MB", default=10, show_default=True, help="The largest request.")
@click.option(
    "--poll", type=_POSITIVE, metavar="SECONDS", default=2, show_default=True, help="Between looks at the alias."
)
@click.option("--trust", metavar="TYPE", multiple=True, help="A type that the models may hold.")
@click.option("--log", "folder", metavar="DIR", help="Record each decision there, for the monitor. Needs --id.")
@click.option("--id", "id_name", metavar="COL", help="The column of a request that identifies each row in the log.")
def endpoint_command(
    name: str,
    host: str,
    port: int,
    max_mb: float,
    poll: float,
    trust: tuple[str, ...],
    folder: str | None,
    id_name: str | None,
) -> int:
    """Serve the champion over HTTP, and follow promotions and rollbacks, until Ctrl-C."""
    import uvicorn

    from tasks.endpoint import ChampionFollower, scoring_app
    from tasks.system.decision_log import DecisionLog
    from tasks.system.imports import collect_garbage_as_usual
    from tasks.system.progress import listeners

    if bool(folder) != bool(id_name):
        raise InputError("--log and --id go together: a decision is joined to its outcome by the id. Give both.")
    log = DecisionLog(Path(folder).expanduser(), name, id_name, _say) if folder and id_name else None
    listeners.append(_say)
    follower, stop = ChampionFollower(name, trust, _say), threading.Event()
    if log and (clash := log.clash(follower.serving.model.interface.columns)):
        raise InputError(clash)
    listener = listen(host, port)
    collect_garbage_as_usual()
    threading.Thread(target=follower.follow, args=(poll, stop), daemon=True).start()
    address = f"http://{host}:{listener.getsockname()[1]}/invocations"
    app = scoring_app(follower, int(max_mb * 1e6), log)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=GRACE_SECONDS))
    # uvicorn raises its signal again once it has stopped, which by default would end the process before the last flush.
    with listener, _stopped_by_signals(), warnings.catch_warnings(), log.writing() if log else nullcontext():
        warnings.showwarning = _say_warning
        _say(f"Serving version {follower.serving.version} of {name} at {address}; a request may hold {max_mb:g} MB")
        server.run([listener])
    stop.set()
    # Python would wait for ever for a request that hangs inside a model.
    deadline = threading.Timer(GRACE_SECONDS, os._exit, [DONE])
    deadline.daemon = True
    deadline.start()
    return DONE


def listen(host: str, port: int) -> socket.socket:
    """Return the socket on which the endpoint takes connections."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error.strerror}. Give another --host or --port.") from None
    # asyncio sets this only on sockets of its own making. Without it, each answer on a kept connection waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _say_warning(
    message: Warning | str, category: type[Warning], filename: str, lineno: int, *_: Any, **__: Any
) -> None:
    """Only Evenhand's own are given in full: a model's may quote a cell."""
    from fairness.data.features import UnknownValuesWarning

    words = message if category is UnknownValuesWarning else f"{category.__name__} at {filename}:{lineno}"
    with suppress(OSError):
        print(printable(f"Warning: {words}"), file=sys.stderr, flush=True)


@click.command("trigger")
@click.argument("name")
@click.argument("data")
def trigger_command(name: str, data: str) -> int:
    """Tell `evenhand serve`, or a deployment, that new data has arrived.

    DATA is a file, folder, glob or URL that the audit can read.
    """
    from tasks.system.servers import configured_prefect_url

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Failed to create the Prefect home")  # this command makes no home
        server = configured_prefect_url()
    if not server:
        raise ServiceError(
            f"Nothing is listening: no `evenhand serve` runs on {home()}. Start one, or set EVENHAND_HOME or "
            "PREFECT_API_URL."
        )
    from tasks.orchestration.events import announce_data

    source = announce_data(name, data)
    print(printable(f"An audit of {name} will run on {source}"))
    return DONE


@click.command("serve")
@click.argument("paths", metavar="CONFIG...", nargs=-1, required=True)
@click.option("--prefect-port", metavar="N", type=int, help="By default 4200, or any if that is in use.")
@click.option("--mlflow-port", metavar="N", type=int, help="By default 5000, or any if that is in use.")
def serve_command(paths: tuple[str, ...], prefect_port: int | None, mlflow_port: int | None) -> int:
    """Run the schedules and triggers of some configs, until Ctrl-C."""
    from tasks.system.servers import Servers, publish_addresses, serve_lock

    if os.name != "posix":
        raise InputError("`evenhand serve` needs Linux or macOS. On Windows, use WSL or `prefect deploy`.")
    configs = _load(paths)
    with serve_lock(), _stopped_by_signals(), Servers() as servers:
        _say("Starting")
        with quiet_libraries():
            addresses = _start_servers(servers, prefect_port, mlflow_port)
            _deploy(servers, configs)
        from tasks.orchestration.events import EventPoller

        poller = EventPoller([config.name for config in configs.values()])
        publish_addresses(addresses)
        _say(f"Prefect: {shown_url(addresses['PREFECT_API_URL']).removesuffix('/api')}")
        _say(f"MLflow:  {shown_url(addresses['EVENHAND_MLFLOW_UI'])}")
        for config in configs.values():
            audits, monitors = config.operations.audit_schedule, config.operations.monitor_schedule
            _say(f"{config.name}: audit schedule {audits or 'none'}; monitor schedule {monitors or 'none'}")
        _say("Ready. Send new data with `evenhand trigger NAME DATA`. Ctrl-C stops everything.")
        while True:
            servers.check()
            for line in poller.poll():
                _say(line)
            time.sleep(POLL_SECONDS)
    _say("Stopped")
    return DONE


def _load(paths: Sequence[str]) -> dict[str, "Config"]:
    from fairness.config.loading import load_config

    configs = {str(Path(path).expanduser().absolute()): load_config(path) for path in paths}
    names = [config.name for config in configs.values()]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two configs have the name {twice[0]!r}. Give each model its own.")
    return configs


def _start_servers(servers: "Servers", prefect_port: int | None, mlflow_port: int | None) -> dict[str, str]:
    """Return their addresses, by the environment variables that now hold them. A port of None is the usual, or any."""
    from filelock import FileLock

    from tasks.system.servers import choose_port, configured_prefect_url

    check_disk()
    configure_prefect()
    os.environ["EVENHAND_HOME"] = str(home())
    own_prefect = not os.environ.get("PREFECT_API_URL")
    ui = os.environ.get("EVENHAND_MLFLOW_UI") or (tracking_uri() if tracking_uri().startswith("http") else None)
    ui_port = None if ui else choose_port(mlflow_port, 5000, "--mlflow-port")
    with FileLock(home() / "prefect.lock"):  # two servers migrating one new database crash
        if own_prefect:
            os.environ["PREFECT_API_URL"] = servers.start_prefect(choose_port(prefect_port, 4200, "--prefect-port"))
        from tasks.tracking.client import connect

        connect().search_experiments(max_results=1)  # makes a new store, or shows that the server answers
        os.environ["EVENHAND_MLFLOW_UI"] = servers.start_mlflow(ui_port) if ui_port else shown_url(ui or "")
        if own_prefect:
            servers.wait_for_health(os.environ["PREFECT_API_URL"], "prefect")
    configured_prefect_url()
    if ui_port:
        servers.wait_for_health(os.environ["EVENHAND_MLFLOW_UI"], "mlflow")
    return {name: os.environ[name] for name in ("PREFECT_API_URL", "EVENHAND_MLFLOW_UI")}


def _deploy(servers: "Servers", configs: Mapping[str, "Config"]) -> None:
    from tasks.orchestration.events import audit_deployment

    started = datetime.now(UTC)
    servers.start("flows", ["-m", "flows.deployments", *configs], {})

    def polled(name: str) -> bool:
        found = audit_deployment(name)
        return bool(found and found.status == "READY" and found.last_polled and found.last_polled > started)

    servers.wait_until(lambda: all(polled(config.name) for config in configs.values()), "flows")


@contextmanager
def _stopped_by_signals() -> Iterator[None]:
    """The first signal ends the block; later ones must not cut the stopping short."""
    numbers = [getattr(signal, name) for name in _STOP_SIGNALS if hasattr(signal, name)]
    # SIGINT is taken even if a shell ignores it for a background job; SIGHUP stays ignored under nohup.
    numbers = [each for each in numbers if each.name != "SIGHUP" or signal.getsignal(each) != signal.SIG_IGN]

    def stop(_number: int, _frame: FrameType | None) -> None:
        for number in numbers:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _say(line: str) -> None:
    with suppress(OSError):  # a closed terminal is no reason to stop a service
        print(printable(line), flush=True)
