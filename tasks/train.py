"""The train stage: split the rows, train the baseline, and mitigate it, in threads or on Dask."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import numpy as np
from joblib import cpu_count
from prefect import Task
from prefect.futures import PrefectFuture, as_completed
from prefect.utilities.annotations import opaque
from prefect.utilities.engine import collect_task_run_inputs_sync, link_state_to_task_run_result
from threadpoolctl import threadpool_limits

from fairness.auditing import pipeline
from fairness.auditing.preparation import Splits, prepare
from fairness.config.schema import BUILT_IN_KINDS, Config, ModelConfig
from fairness.data.reading import Table
from fairness.errors import InputError
from fairness.mitigation.methods import run_method
from fairness.results.audit import Skipped
from fairness.training.development import Baseline, Development, Proposal
from tasks.orchestration.cache import TrainingCache, code_version
from tasks.stage import stage
from tasks.system.faults import ServiceError, retry_delays
from tasks.system.progress import progress, warn, working_on
from tasks.tracking.model_logging import storage_warning

TRIAL_ROWS = 300
T = TypeVar("T")
MIN_CONNECT_SECONDS = 5


@stage("Splitting the rows")
def split_data(table: Table, config: Config) -> Splits:
    """Split a validated table into development and test rows, encode its features, and screen them for leaks."""
    splits = prepare(table, config)
    progress(f"Split into {len(splits.development.labels):,} development and {len(splits.test.labels):,} test rows")
    return splits


@stage("Checking that the model can be stored")
def check_storage(development: Development, model: ModelConfig) -> str | None:
    """Fit the user's own estimator on a few rows, and warn of anything that would keep it from being stored."""
    if model.kind in BUILT_IN_KINDS:
        return None
    try:
        fitted = development.fit(np.flatnonzero(development.labelled)[:TRIAL_ROWS])
    except Exception:  # it may need more rows; training says so if that is not the cause
        fitted = development.learner.estimator
    if problem := storage_warning(fitted, model):
        warn(problem)
    return problem


@stage("Training the baseline")
def train_baseline(development: Development) -> Baseline:
    """Train the model with no mitigation on `splits.development`."""
    _one_blas_thread()
    return pipeline.train(development)


@stage("Mitigating with {method}", run_name="mitigate-{method}")
def mitigate(method: str, development: Development, baseline: Baseline) -> Proposal | Skipped:
    """Run one of the methods of `mitigation.methods`. One that does not apply, or fails, gives the reason instead."""
    _one_blas_thread()
    return run_method(method, development, baseline)


def train_candidates(
    development: Development, methods: Sequence[str], cache: TrainingCache, dask: str | None = None
) -> tuple[Baseline, list[Proposal | Skipped]]:
    """Run `train_baseline`, then `mitigate` for all methods at once, but for what the cache holds. Call it in a flow.

    Parameters
    ----------
    development
        The development rows of `split_data`.
    methods
        The names of the mitigation methods. Their outcomes are returned in this order, after the baseline.
    cache
        It is read and written here, not in the tasks: a Dask worker need not share our home.
    dask
        As `operations.dask`. By default the flow's own task runner is used.
    """
    _one_blas_thread()
    methods = list(dict.fromkeys(methods))
    done = {step: found for step in ("baseline", *methods) if (found := cache.load(step)) is not None}
    if done:
        progress(f"Reused from an unfinished audit: {', '.join(done)}")
    if len(done) <= len(methods):
        with training_runner(dask, len(methods)) as runner:
            if "baseline" not in done:
                [done["baseline"]] = runner.results([runner.submit(train_baseline, development=development)])
                cache.save("baseline", done["baseline"])
                progress("Trained the baseline")
            futures = [
                runner.submit(mitigate, method=method, development=development, baseline=done["baseline"])
                for method in methods
                if method not in done
            ]
            for outcome in runner.results(futures):
                done[outcome.method] = outcome
                if isinstance(outcome, Skipped):
                    progress(f"{outcome.status.capitalize()}: {outcome.method}")
                else:
                    cache.save(outcome.method, outcome)
                    progress(f"Mitigated with {outcome.method}")
    return done["baseline"], [done[method] for method in methods]


def _one_blas_thread() -> None:
    """For the whole process and for good, since tasks overlap: sums then add up alike on any machine."""
    threadpool_limits(1, user_api="blas")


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
    patience = max(sum(retry_delays()), MIN_CONNECT_SECONDS)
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
