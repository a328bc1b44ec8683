"""One audit, one promotion and one monitor of a model at a time, on all machines that share an MLflow store.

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
from itertools import count
from uuid import uuid4

from filelock import FileLock, Timeout
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from tasks.system.environment import home, slug
from tasks.system.faults import ServiceError, best_effort
from tasks.system.progress import progress

HEARTBEAT_SECONDS = 10.0
SILENCE_SECONDS = 120.0  # a holder with no heartbeat for this long, on the waiter's own clock, is dead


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
        """Each ticket, with its latest heartbeat. Earlier releases beat on the ticket itself."""
        tags = self._tags()
        return {key: tags.get(_heartbeat_of(key), tags[key]) for key in tags if key.startswith(self._prefix)}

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
