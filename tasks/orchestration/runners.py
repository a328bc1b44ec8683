"""Where training and mitigation run: in threads of this process, or on Dask."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from joblib import cpu_count
from prefect import Task
from prefect.futures import PrefectFuture, as_completed
from prefect.utilities.annotations import opaque
from prefect.utilities.engine import collect_task_run_inputs_sync, link_state_to_task_run_result

from fairness.errors import InputError
from tasks.orchestration.cache import code_version
from tasks.system.faults import ServiceError, retry_delays
from tasks.system.progress import progress, working_on

T = TypeVar("T")
LEAST_CONNECT_SECONDS = 5


class Runner:
    """Runs tasks on the flow's own task runner, which by default uses threads."""

    def submit(self, task: Task[..., T], **arguments: object) -> PrefectFuture[T]:
        """Start a task with these arguments."""
        return task.submit(**arguments)

    def results(self, futures: Sequence[PrefectFuture[T]]) -> Iterator[T]:
        """Yield the tasks' results in the order in which they finish."""
        for future in as_completed(list(futures)):
            yield future.result()


class _DaskRunner(Runner):
    """Sends each large argument to the workers once.

    Prefect follows results by identity, which a worker's copy has lost, so the links of its graph are made here.
    """

    def __init__(self, runner: Any) -> None:
        self._runner = runner
        self._scattered: dict[int, tuple[object, object]] = {}  # holds each value, so that its id stays its own

    def submit(self, task: Task[..., T], **arguments: object) -> PrefectFuture[T]:
        parameters = {
            name: value if isinstance(value, str) else self._scatter(value) for name, value in arguments.items()
        }
        upstream = {name: collect_task_run_inputs_sync(opaque(value)) for name, value in arguments.items()}
        future: PrefectFuture[T] = self._runner.submit(task, parameters, dependencies=upstream)
        return future

    def results(self, futures: Sequence[PrefectFuture[T]]) -> Iterator[T]:
        for future in as_completed(list(futures)):
            result = future.result()
            link_state_to_task_run_result(future.state, result)
            yield result

    def _scatter(self, value: object) -> object:
        if id(value) not in self._scattered:
            [remote] = self._runner.client.scatter([value], broadcast=True, hash=False)
            self._scattered[id(value)] = value, remote
        return self._scattered[id(value)][1]


@contextmanager
def training_runner(dask: str | None, tasks_at_once: int) -> Iterator[Runner]:
    """Yield the runner that `operations.dask` asks for. A local cluster lasts as long as the block."""
    if dask is None:
        yield Runner()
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
        stack.enter_context(working_on("Training on Dask"))
        stack.enter_context(runner)
        try:
            client: Any = runner.client
            client.wait_for_workers(1, timeout=patience)
        except OSError:  # also a time-out
            raise ServiceError(
                f"Dask at {dask} does not answer or has no workers. Start them, or remove operations.dask."
            ) from None
        _check_workers(client, dask)
        yield _DaskRunner(runner)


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
    progress("Training on 1 Dask worker" if len(found) == 1 else f"Training on {len(found)} Dask workers")
