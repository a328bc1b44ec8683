"""Where training and mitigation run: in threads of this process, or on Dask."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from joblib import cpu_count
from prefect import Task
from prefect.futures import PrefectFuture

from fairness.errors import InputError
from tasks.orchestration.cache import code_version
from tasks.system.faults import ServiceError, retry_delays
from tasks.system.progress import progress

T = TypeVar("T")
LEAST_CONNECT_SECONDS = 5


class Parcel(Generic[T]):
    """Opaque to Prefect and Dask, which would walk through a dataclass, array by array, and rebuild it."""

    def __init__(self, content: T) -> None:
        self.content = content


@dataclass(frozen=True)
class Runner:
    submit: Callable[[Task[Any, Any], dict[str, Any]], PrefectFuture[Any]]
    share: Callable[[Any], Any]  # makes a value ready to be the argument of several tasks, which get a Parcel


@contextmanager
def training_runner(dask: str | None, tasks_at_once: int) -> Iterator[Runner]:
    if dask is None:
        yield Runner(lambda task, parameters: task.submit(**parameters), Parcel)
        return
    try:
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise InputError("operations.dask needs prefect-dask. Install Evenhand with its dask extra.") from None
    patience = max(sum(retry_delays()), LEAST_CONNECT_SECONDS)
    if dask == "local":
        workers = max(min(cpu_count(), tasks_at_once), 1)
        on_loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        cluster = {"n_workers": workers, "threads_per_worker": 1, "scheduler_kwargs": {"dashboard": False}}
        runner = DaskTaskRunner(cluster_kwargs=cluster | on_loopback)
    else:
        runner = DaskTaskRunner(address=dask, client_kwargs={"timeout": patience})
    with ExitStack() as stack:
        stack.enter_context(runner)
        try:
            client: Any = runner.client
            client.wait_for_workers(1, timeout=patience)
        except OSError:  # also a time-out
            raise ServiceError(
                f"Dask at {dask} does not answer or has no workers. Start them, or remove operations.dask."
            ) from None
        _check_workers(client, dask)
        yield Runner(runner.submit, lambda value: client.scatter(Parcel(value), broadcast=True, hash=False))


def _check_workers(client: Any, dask: str) -> None:
    """Other code on a worker would give other models, silently."""
    from prefect.settings import get_current_settings

    api = get_current_settings().api.url

    def inspect() -> tuple[str | None, bool]:  # nested, so that it travels by value and can meet a bare worker
        try:
            import httpx

            from tasks.orchestration.cache import code_version
        except ImportError:
            return None, False
        try:
            httpx.get(f"{api}/health", timeout=30)
        except httpx.ConnectError as error:
            return code_version(), "CERTIFICATE" in str(error)  # Prefect has its own settings for those
        return code_version(), True

    found = list(client.run(inspect).values())
    if any(code != code_version() for code, _ in found):
        raise InputError(
            f"A Dask worker at {dask} lacks Evenhand, or has other versions of it or its libraries. Install the "
            "same as here, and start the workers in a folder with no tasks.py."
        )
    if not all(reaches for _, reaches in found):
        raise InputError(f"A Dask worker at {dask} cannot reach Prefect. Set PREFECT_API_URL to a shared server.")
    progress(f"Training on {len(found)} Dask worker{'s' * (len(found) > 1)}")
