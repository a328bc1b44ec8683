"""Exclusive runs: one audit, promotion and monitor of a model at a time, on all machines that share an MLflow store.

Within a home a file lock decides, which the system frees when its holder dies. Between homes, a contender writes a
ticket as a tag of the experiment, then reads all tickets, and goes on only if its own is alone: of two that write at
once, at least one sees the other. Prefect's concurrency limits would not cover runs on temporary servers.

A holder's heartbeat is a tag of its own. Written to the ticket, a late one would restore a ticket that was taken away.
"""

import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from uuid import UUID, uuid4

from filelock import FileLock, Timeout
from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException
from prefect import get_client
from prefect.runtime import flow_run
from prefect.states import Crashed

from tasks.orchestration.flow_runs import publish_link, run_url
from tasks.system.environment import home, slug
from tasks.system.faults import ServiceError, best_effort, plain_faults
from tasks.system.progress import progress
from tasks.tracking.client import FLOW_RUN_TAG, KIND_TAG, connect, experiment_id, find_runs, tracked_run

_CHILDREN = {"audit": ["candidate"]}
HEARTBEAT_SECONDS = 10.0
SILENCE_SECONDS = 120.0  # a holder with no heartbeat for this long, on the waiter's own clock, is dead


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


@contextmanager
def model_lock(client: MlflowClient, experiment: str, name: str, activity: str) -> Iterator[Callable[[], None]]:
    """Wait until nobody else does `activity` on the model `name`, and keep it so for the block.

    It yields a check, to call before a step that must not happen if the lock was lost.
    """
    folder = home() / "locks"
    folder.mkdir(parents=True, exist_ok=True)
    lock, note = FileLock(folder / f"{slug(name)}.{activity}.lock"), folder / f"{slug(name)}.{activity}.ticket"
    waiting = f"Waiting for another {activity} of {name} to end"
    try:
        lock.acquire(timeout=0)
    except Timeout:
        progress(waiting)
        lock.acquire()
    try:
        ticket = _Ticket(client, experiment, activity)
        if note.exists():  # its writer held this file lock, so it is gone
            ticket.remove(note.read_text())
        note.write_text(ticket.key)
        with ticket.held(waiting):
            yield ticket.confirm
    finally:
        lock.release()


class _Ticket:
    """A lease on an activity, as a tag of the experiment."""

    def __init__(self, client: MlflowClient, experiment: str, activity: str) -> None:
        self._client, self._experiment, self._activity = client, experiment, activity
        self._prefix = f"evenhand.lock.{activity}."
        self.key = self._prefix + uuid4().hex

    @contextmanager
    def held(self, waiting: str) -> Iterator[None]:
        done = threading.Event()
        heart = threading.Thread(target=self._beat, args=(done,), daemon=True)
        try:
            self._take(waiting)
            heart.start()
            yield
        finally:
            done.set()
            if heart.is_alive():
                heart.join(HEARTBEAT_SECONDS)
            with best_effort():
                self.remove(self.key)

    def confirm(self) -> None:
        if self.key not in self._all():
            raise ServiceError(
                f"This {self._activity} was silent for so long that another took its place. Run it again."
            )

    def remove(self, key: str) -> None:
        tags = self._tags()
        for tag in (key, _heartbeat_of(key)):
            try:
                if tag in tags:
                    self._client.delete_experiment_tag(self._experiment, tag)
            except MlflowException as error:
                if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                    raise

    def _tags(self) -> dict[str, str]:
        return dict(self._client.get_experiment(self._experiment).tags)

    def _all(self) -> dict[str, str]:
        """Each ticket, with its latest heartbeat."""
        tags = self._tags()
        return {key: tags.get(_heartbeat_of(key), "0") for key in tags if key.startswith(self._prefix)}

    def _take(self, waiting: str) -> None:
        first_seen: dict[tuple[str, str], float] = {}
        for attempt in count():
            if not (tickets := self._all()):
                self._client.set_experiment_tag(self._experiment, self.key, "0")
                if list(self._all()) == [self.key]:
                    return
                self.remove(self.key)
            for key, beat in tickets.items():
                if time.monotonic() - first_seen.setdefault((key, beat), time.monotonic()) > SILENCE_SECONDS:
                    self.remove(key)
            if attempt == 0:
                progress(waiting)
            time.sleep(random.uniform(0.2, 2))

    def _beat(self, done: threading.Event) -> None:
        for beat in count(1):
            if done.wait(HEARTBEAT_SECONDS):
                return
            with best_effort():
                self._client.set_experiment_tag(self._experiment, _heartbeat_of(self.key), str(beat))


def _heartbeat_of(ticket: str) -> str:
    return ticket.replace("evenhand.lock.", "evenhand.heartbeat.")
