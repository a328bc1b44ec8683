"""The MLflow run of an audit or a monitor: alone of its kind, after the orphans of killed runs are closed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import UUID

from mlflow import MlflowClient
from mlflow.entities import Run
from prefect import get_client
from prefect.runtime import flow_run
from prefect.states import Crashed

from tasks.orchestration.artifacts import publish_link, run_url
from tasks.system.faults import best_effort, plain_faults
from tasks.system.progress import progress
from tasks.tracking.client import FLOW_RUN_TAG, KIND_TAG, connect, experiment_id, find_runs, tracked_run
from tasks.tracking.locks import model_lock

_CHILDREN = {"audit": ["candidate"]}


@dataclass(frozen=True)
class OpenRun:
    """The MLflow run that an audit or a monitor writes to, with the client to write with."""

    client: MlflowClient
    experiment: str
    run_id: str

    @property
    def url(self) -> str:
        """The run's page in MLflow's UI."""
        return run_url(self.experiment, self.run_id)


@contextmanager
def exclusive_run(name: str, kind: str) -> Iterator[OpenRun]:
    """Wait until no other run of this `kind` is alive for the model `name`, and keep one open for the block."""
    with plain_faults():
        client = connect()
        experiment = experiment_id(client, name)
        with model_lock(client, experiment, name, kind) as confirm:
            # Under the lock, no run of this kind can be alive.
            for each in (*_CHILDREN.get(kind, ()), kind):
                for orphan in find_runs(client, experiment, each, "RUNNING"):
                    _close(client, orphan)
            title = f"{kind} {datetime.now(UTC):%Y-%m-%d %H:%M:%S}"
            with tracked_run(client, experiment, title, {KIND_TAG: kind, FLOW_RUN_TAG: str(flow_run.id)}) as run:
                publish_link(experiment, run.info.run_id)
                yield OpenRun(client, experiment, run.info.run_id)
                confirm()


def _close(client: MlflowClient, orphan: Run) -> None:
    run_id = orphan.info.run_id
    for model in client.search_logged_models([orphan.info.experiment_id], f"source_run_id = '{run_id}'"):
        if model.status == "PENDING":
            client.finalize_logged_model(model.model_id, "FAILED")
    client.set_terminated(run_id, "KILLED")
    if (flow_run_id := orphan.data.tags.get(FLOW_RUN_TAG)) is None:
        return
    progress(f"Closed the MLflow run {run_id}, which an interrupted run had left open")
    # It may be on another Prefect server, or be this very flow run, retried.
    with best_effort(), get_client(sync_client=True) as prefect:
        state = prefect.read_flow_run(UUID(flow_run_id)).state
        if flow_run_id != str(flow_run.id) and state and state.is_running():
            prefect.set_flow_run_state(flow_run_id, Crashed(message="Its process was killed."), force=True)
