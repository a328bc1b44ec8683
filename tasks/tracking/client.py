"""Connect to MLflow, read and write runs, and keep a home's store pointing at its artifacts after a move."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast
from urllib.parse import unquote
from uuid import uuid4

import mlflow
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Run, RunTag, ViewType
from mlflow.exceptions import MlflowException
from mlflow.store.entities import PagedList

from fairness.auditing.artifacts import read_file
from fairness.credentials import guard_mlflow_logins, split_login
from fairness.errors import InputError
from tasks.system.environment import home, tracking_uri
from tasks.system.faults import best_effort, retrying

T = TypeVar("T")
KIND_TAG = "evenhand.kind"  # audit, candidate, monitor or monitor-series
FLOW_RUN_TAG = "prefect.flow_run_id"
_BATCH = 1000
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",  # its own seven take four minutes a call, and leave out SQL stores
    "MLFLOW_HTTP_REQUEST_BACKOFF_JITTER": "0",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # Else each model gets a copy of the working folder's pyproject.toml and uv.lock, with any tokens in them.
    "MLFLOW_LOG_UV_FILES": "false",
    "MLFLOW_UV_AUTO_DETECT": "false",
}
_LOCATIONS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}
_DEFAULT_EXPERIMENT = 0


class _RetryingClient:
    def __init__(self, client: MlflowClient) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._client, name)
        return (lambda *args, **kwargs: retrying(partial(found, *args, **kwargs))) if callable(found) else found


def connect(create: bool = True) -> MlflowClient:
    """Return an MLflow client that retries.

    With `create` off, a home that has no store is an error instead of a new, empty store.
    """
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    uri = _without_login(tracking_uri())
    file = Path(uri.removeprefix("sqlite:///")) if uri.startswith("sqlite:///") and "?" not in uri else None
    if file and not create and not file.exists():
        raise InputError(f"There is no MLflow store at {uri}. Run an audit first, or set EVENHAND_HOME.")
    named = os.environ.get("MLFLOW_TRACKING_URI")
    mlflow.set_tracking_uri(uri)
    if named:
        os.environ["MLFLOW_TRACKING_URI"] = uri  # MLflow sets it only when the URI is new to it
    else:  # MLflow has just set it, which would tie this process to its first home
        os.environ.pop("MLFLOW_TRACKING_URI", None)
    guard_mlflow_logins()
    home().mkdir(parents=True, exist_ok=True)
    with FileLock(home() / "mlflow.lock"):  # two processes migrating one new store crash
        if file and not file.exists():
            _create_store(file)
        client = retrying(partial(MlflowClient, uri))
        if file and file.resolve() == home() / "mlflow.db":
            retrying(partial(_relocate_artifacts, file, home() / "artifacts"))
    return cast(MlflowClient, _RetryingClient(client))


def _without_login(uri: str) -> str:
    """MLflow quotes a server's URL in errors and logs, so the login moves to the variables that it has for one."""
    login, place = split_login(uri)
    if not login or not uri.lower().startswith(("http://", "https://")):
        return uri
    user, _, password = login.partition(":")
    os.environ.update(MLFLOW_TRACKING_USERNAME=unquote(user), MLFLOW_TRACKING_PASSWORD=unquote(password))
    return place.partition("?")[0]


def _create_store(file: Path) -> None:
    """Under another name first: a store whose migrations were cut short can never be opened."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft, copy = (file.with_name(f".{file.name}.{uuid4().hex}.part") for _ in range(2))
    try:
        MlflowClient(f"sqlite:///{draft.as_posix()}")
        # MLflow keeps the draft open for good.
        with closing(sqlite3.connect(draft)) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
        if not file.exists():  # another home may share the store
            copy.replace(file)
    finally:
        for leftover in (draft, copy):
            with suppress(OSError):
                leftover.unlink()


def experiment_id(client: MlflowClient, name: str) -> str:
    """Return the id of the experiment of `name`, which is made if there is none."""
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        # With no server to hold them, MLflow would put artifacts under the working directory.
        direct = tracking_uri().partition(":")[0].partition("+")[0] in ("sqlite", "postgresql", "mysql", "mssql")
        try:
            return str(client.create_experiment(name, (home() / "artifacts").as_uri() if direct else None))
        except MlflowException:
            if (experiment := client.get_experiment_by_name(name)) is None:  # else another run was quicker
                raise
    if experiment.lifecycle_stage != "active":
        raise InputError(f"The MLflow experiment {name!r} was deleted. Restore it, or choose another name.")
    return str(experiment.experiment_id)


@contextmanager
def tracked_run(client: MlflowClient, experiment: str, name: str | None, tags: Mapping[str, str]) -> Iterator[Run]:
    """Keep a new run open for the block, and end it as finished, failed or killed."""
    run = client.create_run(experiment, tags=dict(tags), run_name=name)
    try:
        yield run
    except BaseException as error:
        with best_effort():
            client.set_terminated(run.info.run_id, "FAILED" if isinstance(error, Exception) else "KILLED")
        raise
    client.set_terminated(run.info.run_id)


def find_runs(client: MlflowClient, experiment: str, kind: str, status: str, limit: int = 1000) -> list[Run]:
    """Return the runs of one kind and status, newest first."""
    wanted = f"tags.`{KIND_TAG}` = '{kind}' and attributes.status = '{status}'"
    return list(client.search_runs([experiment], wanted, ViewType.ACTIVE_ONLY, limit, ["attributes.start_time DESC"]))


def all_pages(search: Callable[..., PagedList[T]]) -> list[T]:
    """Call one of MLflow's searches until it has given every page."""
    page = search(page_token=None)
    found = list(page)
    while page.token:
        page = search(page_token=page.token)
        found += page
    return found


def read_artifact(client: MlflowClient, run_id: str, path: str) -> bytes | None:
    """Return the content of a run's artifact, or None if the run has no such file. An outage is an error."""
    return read_file(client.get_run(run_id).info.artifact_uri, path, retrying)


def set_tags(client: MlflowClient, run_id: str, tags: Mapping[str, str]) -> None:
    """Set several tags of a run in one request."""
    client.log_batch(run_id, tags=[RunTag(key, value) for key, value in tags.items()])


def log_series(
    client: MlflowClient, run_id: str, series: Mapping[str, Sequence[float | None]], first_step: int = 0
) -> None:
    """Log each key's values at successive steps. None is skipped."""
    now = int(time.time() * 1000)
    metrics = [
        Metric(key, value, now, step)
        for key, values in series.items()
        for step, value in enumerate(values, first_step)
        if value is not None
    ]
    for start in range(0, len(metrics), _BATCH):
        client.log_batch(run_id, metrics=metrics[start : start + _BATCH])


def _relocate_artifacts(store: Path, artifacts: Path) -> None:
    """Point the SQLite file `store` at the folder `artifacts`, in one transaction, if its runs' files are now there.

    MLflow stores absolute locations and has no call to change them.
    """
    here = artifacts.as_uri()
    with closing(sqlite3.connect(store, timeout=60)) as database, database:
        elsewhere = database.execute(
            "SELECT experiment_id, artifact_location FROM experiments WHERE artifact_location != ?", [here]
        ).fetchall()
        for experiment, location in elsewhere:
            if location.startswith("file:") and _has_runs_in(artifacts, database, experiment):
                _replace_location(database, location, here)
            elif experiment == _DEFAULT_EXPERIMENT:  # MLflow made it, under the working directory of that moment
                database.execute(
                    "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?", [here, experiment]
                )


def _has_runs_in(artifacts: Path, database: sqlite3.Connection, experiment: int) -> bool:
    runs = database.execute("SELECT run_uuid FROM runs WHERE experiment_id = ?", [experiment]).fetchall()
    return any((artifacts / run_id).is_dir() for (run_id,) in runs)


def _replace_location(database: sqlite3.Connection, old: str, new: str) -> None:
    for table, column in _LOCATIONS.items():
        database.execute(
            f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
            f"WHERE instr({column} || '/', :old || '/') = 1",
            {"old": old, "new": new},
        )
