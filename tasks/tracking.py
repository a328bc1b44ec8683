"""Connect to MLflow, and open and close runs."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import mlflow
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Run

from fairness.errors import InputError
from tasks.environment import home, tracking_uri

KIND_TAG = "evenhand.kind"  # audit, candidate or monitor
_BATCH = 1000


def connect(create: bool = True) -> MlflowClient:
    """With `create` off, a home that has no store is an error instead of a new, empty store."""
    uri = tracking_uri()
    if not create and uri.startswith("sqlite:///") and not Path(uri.removeprefix("sqlite:///")).exists():
        raise InputError(f"There is no MLflow store at {uri}. Run an audit first, or set EVENHAND_HOME.")
    mlflow.set_tracking_uri(uri)
    home().mkdir(parents=True, exist_ok=True)
    with FileLock(home() / "mlflow.lock"):  # two processes migrating one new store crash
        return MlflowClient(uri)


def experiment_id(client: MlflowClient, name: str) -> str:
    with FileLock(home() / "mlflow.lock"):
        experiment = client.get_experiment_by_name(name)
        if experiment is None:
            # With no server to hold them, MLflow would put artifacts under the working directory.
            direct = tracking_uri().partition(":")[0].partition("+")[0] in (
                "sqlite",
                "postgresql",
                "mysql",
                "mssql",
            )
            return str(client.create_experiment(name, (home() / "artifacts").as_uri() if direct else None))
    if experiment.lifecycle_stage != "active":
        raise InputError(f"The MLflow experiment {name!r} was deleted. Restore it, or choose another name.")
    return str(experiment.experiment_id)


@contextmanager
def tracked_run(client: MlflowClient, experiment: str, name: str | None, tags: Mapping[str, str]) -> Iterator[Run]:
    run = client.create_run(experiment, tags=dict(tags), run_name=name)
    try:
        yield run
    except BaseException as error:
        with suppress(Exception):  # the first error is the one to report
            client.set_terminated(run.info.run_id, "FAILED" if isinstance(error, Exception) else "KILLED")
        raise
    client.set_terminated(run.info.run_id)


def log_series(client: MlflowClient, run_id: str, series: Mapping[str, Sequence[float | None]]) -> None:
    """Each value is logged at its position as step; None is skipped."""
    now = int(time.time() * 1000)
    metrics = [
        Metric(key, value, now, step)
        for key, values in series.items()
        for step, value in enumerate(values)
        if value is not None
    ]
    for start in range(0, len(metrics), _BATCH):
        client.log_batch(run_id, metrics=metrics[start : start + _BATCH])
