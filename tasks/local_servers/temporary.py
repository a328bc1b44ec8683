"""The Prefect server for one command: the one named, that of `evenhand serve`, or else a temporary one."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from filelock import FileLock

from tasks.local_servers.finding import join_server
from tasks.local_servers.launching import Servers
from tasks.system.environment import configure_prefect, home
from tasks.system.faults import ServiceError, check_disk, shown_url
from tasks.system.progress import working_on


def named_server() -> str | None:
    """Return the URL of the Prefect API to use, if there is one.

    Call it before Prefect is imported, which reads its settings once.
    """
    join_server()
    configure_prefect()
    import httpx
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
def prefect_server(*preload: str) -> Iterator[None]:
    """Make sure that flows have a Prefect server inside the block.

    If none is named, a temporary one runs as our child, and comes up while the modules in `preload` are imported.
    Prefect's own temporary server would run for ever after a kill -9 of this process.
    """
    check_disk()
    if named_server():
        yield
        return
    from prefect.settings import PREFECT_API_URL, temporary_settings

    with Servers() as servers:
        # The lock is there because two servers that migrate one new database crash.
        with working_on("Starting Prefect"), FileLock(home() / "prefect.lock"):
            url = servers.start_temporary_prefect()
            for name in preload:
                import_module(name)
            servers.wait_for_health(url, "temporary-prefect")
        # Settings travel with a task, so Dask workers use this server instead of each starting their own.
        with temporary_settings({PREFECT_API_URL: url}):
            try:
                yield
            finally:
                send_what_is_queued()


def send_what_is_queued() -> None:
    """Send Prefect's queued logs and events now, or it retries at exit for over a minute against a stopped server."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=10)
    EventsWorker.drain_all(timeout=10)
