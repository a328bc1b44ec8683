"""Prefect's temporary server, started early so that it comes up while the other libraries load."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module

from filelock import FileLock

from tasks.environment import configure_prefect, home


@contextmanager
def prefect_server(*preload: str) -> Iterator[None]:
    """Does nothing but import `preload` if a server is named in the environment."""
    configure_prefect()
    from prefect.settings import get_current_settings

    if get_current_settings().api.url:
        yield
        return
    from prefect.server.api.server import SubprocessASGIServer

    server = SubprocessASGIServer()

    def start() -> None:
        with FileLock(home() / "prefect.lock"):  # two servers migrating one new database crash
            server.start()

    try:
        with ThreadPoolExecutor(1) as pool:
            starting = pool.submit(start)
            for name in preload:
                import_module(name)
            starting.result()
        yield
    finally:
        send_what_is_queued()
        server.stop()


def send_what_is_queued() -> None:
    """Otherwise Prefect retries at exit, for over a minute, against a server that is gone."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=10)
    EventsWorker.drain_all(timeout=10)
