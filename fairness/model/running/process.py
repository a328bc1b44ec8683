"""Call a model that runs in a process of its own."""

import json
import math
import os
import pickle
import re
import threading
import weakref
from hashlib import sha256
from pathlib import Path
from typing import Any

import pandas as pd

from fairness.errors import InputError, ModelProcessError
from fairness.model.running import wire
from fairness.model.running.child import Child, isolated_variables

SECONDS, ROWS = 60, 10_000  # a call has so long for each so many rows
LEAST_SECONDS_TO_LOAD = 300


class RemoteError(Exception):
    """The model raised an error in its process. The message is that error's type and first line."""


class ModelProcess:
    """Stands for a `LoadedModel` in another process, which is started on first use, and again after it has died.

    Calls from several threads take turns. The process ends when this object is dropped.

    Parameters
    ----------
    archive
        The model's folder as a zip.
    uri
        Its name in messages.
    python
        The interpreter of its own environment; None for this one, with the packages that are here.
    """

    def __init__(self, archive: bytes, uri: str, python: Path | None) -> None:
        self._archive, self._uri, self._python = archive, uri, python
        self._child: Child | None = None
        self._turn = threading.Lock()

    def load(self) -> None:
        """Start the process and load the model, unless that is done."""
        self._ask(("load",))

    def describe(self) -> dict[str, Any]:
        """Return what the model says of itself."""
        return dict(json.loads(self._ask(("describe",))))

    def call(self, method: str, frame: pd.DataFrame) -> dict[str, Any]:
        """Return each column of the method's answer."""
        return dict(self._ask(("call", method, wire.pack_frame(frame)), len(frame)))

    def _ask(self, request: tuple[Any, ...], rows: int = 0) -> Any:
        data, seconds = wire.dumps(request), _seconds()
        with self._turn:
            if not (self._child and self._child.stop.alive):
                self._child = self._start(seconds and max(seconds, LEAST_SECONDS_TO_LOAD))
            return self._exchange(self._child, data, seconds * max(1, math.ceil(rows / ROWS)))

    def _start(self, seconds: float) -> Child:
        variables = isolated_variables() if self._python else dict(os.environ)
        if self._python:
            variables["PATH"] = os.pathsep.join([str(self._python.parent), *os.get_exec_path()])
        child = Child(self._archive)
        try:
            # What the model prints goes to standard error, since standard output may hold a command's result.
            child.start("worker", self._python, variables | {"OMP_NUM_THREADS": "1"}, stdout=2)
            self._exchange(child, wire.dumps(("load",)), seconds)
        except BaseException as error:
            child.stop()
            if self._child and isinstance(error, RemoteError | OSError):  # it has run, and no row is at fault
                raise ModelProcessError(
                    f"The process of the model {self._uri} cannot be started again: {error}. Start Evenhand anew."
                ) from None
            raise
        return child

    def _exchange(self, child: Child, data: bytes, seconds: float) -> Any:
        try:
            child.channel.settimeout(seconds or None)
            wire.send(child.channel, data)
            reply = wire.receive(child.channel)
        except TimeoutError:
            child.stop()
            raise ModelProcessError(
                f"The model {self._uri} did not answer within {seconds:g} seconds, so its process was ended. If it "
                "needs longer, raise EVENHAND_MODEL_SECONDS."
            ) from None
        except (EOFError, OSError):
            raise ModelProcessError(
                f"The process of the model {self._uri} died ({child.ending()}). What it printed is in the log, or on "
                "standard error. The next call starts it again."
            ) from None
        except BaseException:  # after an interrupt, the next call would get this one's answer
            child.stop()
            raise
        went_well, value = pickle.loads(reply)
        if not went_well:
            raise RemoteError(value)
        return value


_running: weakref.WeakValueDictionary[tuple[Any, ...], ModelProcess] = weakref.WeakValueDictionary()


def process_for(archive: bytes, uri: str, python: Path | None) -> ModelProcess:
    """Return the process of this very model. Copies of it, such as pickling makes, share one."""
    return _running.setdefault((sha256(archive).digest(), uri, python), ModelProcess(archive, uri, python))


def _seconds() -> float:
    given = os.environ.get("EVENHAND_MODEL_SECONDS", "").strip() or str(SECONDS)
    if not re.fullmatch(r"\d{1,6}(\.\d+)?", given):
        raise InputError(f"EVENHAND_MODEL_SECONDS is {given[:40]!r}. Give seconds, such as 60, or 0 for no limit.")
    return float(given)


def _after_fork() -> None:
    for process in _running.values():
        process._turn = threading.Lock()  # the thread that held it does not exist here


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
