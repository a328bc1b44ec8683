"""The Prefect server for one command: the one named, that of `evenhand serve`, or else a temporary one."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

from filelock import FileLock

from tasks.local_servers.finding import join_server
from tasks.local_servers.processes import tethered
from tasks.system.environment import configure_prefect, home
from tasks.system.faults import ServiceError, check_disk, shown_url


def named_server() -> str | None:
    """The API's URL, if there is a server to use. Call it before Prefect is imported, which reads settings once."""
    join_server()
    configure_prefect()
    from prefect import get_client
    from prefect.settings import get_current_settings

    if not (url := get_current_settings().api.url):
        return None
    with get_client(sync_client=True) as client:
        if client.api_healthcheck() is not None:
            raise ServiceError(
                f"Prefect at {shown_url(url)} does not answer. Start it, or unset PREFECT_API_URL to run without."
            )
    return url


@contextmanager
def prefect_server(*preload: str) -> Iterator[None]:
    """A temporary server is started early, so that it comes up while the modules in `preload` load."""
    check_disk()  # Prefect restarts a server that cannot write its database, for ever
    if named_server():
        yield
        return
    from prefect.server.api.server import SubprocessASGIServer
    from prefect.settings import PREFECT_API_URL, temporary_settings

    server: Any = SubprocessASGIServer()
    with ExitStack() as stack:
        stack.callback(server.stop)
        launch = server._run_uvicorn_command

        def launch_tethered() -> Any:
            """Left alone, the server would run for ever after a kill -9 of this process."""
            process = launch()
            stack.enter_context(tethered(process.pid))
            return process

        def start() -> None:
            with FileLock(home() / "prefect.lock"):  # two servers migrating one new database crash
                server.start()

        server._run_uvicorn_command = launch_tethered
        with ThreadPoolExecutor(1) as pool:
            starting = pool.submit(start)
            for name in preload:
                import_module(name)
            starting.result()
        # Settings travel with a task, so Dask workers use this server instead of each starting their own.
        stack.enter_context(temporary_settings({PREFECT_API_URL: server.api_url}))
        stack.callback(send_what_is_queued)
        yield


def send_what_is_queued() -> None:
    """Otherwise Prefect retries at exit, for over a minute, against a server that is gone."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=10)
    EventsWorker.drain_all(timeout=10)
