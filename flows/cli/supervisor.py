"""`evenhand serve`: start the servers, deploy, report what happens, and stop everything again."""

import os
import signal
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from types import FrameType

from filelock import FileLock

from fairness.config.loading import load_config
from fairness.config.schema import Config
from fairness.errors import InputError, printable
from flows.cli.console import quiet_libraries
from tasks.local_servers.finding import only_server, publish_addresses
from tasks.local_servers.launching import Servers, choose_port
from tasks.local_servers.temporary import named_server
from tasks.system.environment import configure_prefect, home, tracking_uri
from tasks.system.faults import check_disk, shown_url

WATCH_SECONDS = 2
_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")


def serve(paths: Sequence[str], prefect_port: int | None, mlflow_port: int | None) -> None:
    """Serve the configs at `paths` until a signal comes. A port of None means the usual one, or any free one."""
    if os.name != "posix":
        raise InputError("`evenhand serve` needs Linux or macOS. On Windows, use WSL or `prefect deploy`.")
    configs = _load(paths)
    with only_server(), _stopped_by_signals(), Servers() as servers:
        _say("Starting")
        with quiet_libraries():
            addresses = _start_servers(servers, prefect_port, mlflow_port)
            _deploy(servers, configs)
        from tasks.local_servers.watching import Watcher

        watcher = Watcher([config.name for config in configs.values()])
        publish_addresses(addresses)
        _say(f"Prefect: {shown_url(addresses['PREFECT_API_URL']).removesuffix('/api')}")
        _say(f"MLflow:  {shown_url(addresses['EVENHAND_MLFLOW_UI'])}")
        for config in configs.values():
            audits, monitors = config.operations.audit_schedule, config.operations.monitor_schedule
            _say(f"{config.name}: audit schedule {audits or 'none'}; monitor schedule {monitors or 'none'}")
        _say("Ready. Send new data with `evenhand trigger NAME DATA`. Ctrl-C stops everything.")
        while True:
            servers.check()
            for line in watcher.news():
                _say(line)
            time.sleep(WATCH_SECONDS)
    _say("Stopped")


def _load(paths: Sequence[str]) -> dict[str, Config]:
    configs = {str(Path(path).expanduser().absolute()): load_config(path) for path in paths}
    names = [config.name for config in configs.values()]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two configs have the name {twice[0]!r}. Give each model its own.")
    return configs


def _start_servers(servers: Servers, prefect_port: int | None, mlflow_port: int | None) -> dict[str, str]:
    """Returns their addresses, by the environment variables that now hold them."""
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
    named_server()
    if ui_port:
        servers.wait_for_health(os.environ["EVENHAND_MLFLOW_UI"], "mlflow")
    return {name: os.environ[name] for name in ("PREFECT_API_URL", "EVENHAND_MLFLOW_UI")}


def _deploy(servers: Servers, configs: Mapping[str, Config]) -> None:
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
    numbers = [getattr(signal, name) for name in _STOP_SIGNALS]
    # SIGINT is taken even if a shell ignores it for a background job; SIGHUP stays ignored under nohup.
    numbers = [each for each in numbers if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN]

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
    with suppress(OSError):  # a closed terminal is no reason to stop auditing
        print(printable(line), flush=True)
