"""Start a module of this package in another process, which never outlives its owner."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import weakref
import zipfile
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from importlib.resources import files
from io import BytesIO
from pathlib import Path
from typing import Any

# The child gets a copy under a name of its own: Evenhand may be absent there, and the model may have a `fairness`.
_PACKAGE = "_evenhand_running"
_SOURCES = {file.name: file.read_bytes() for file in files(__package__).iterdir() if file.name.endswith(".py")}
_START = (
    "import gc; gc.disable(); "  # until the libraries are loaded, which it would scan again and again
    "import importlib, json, sys; _, path, folder, module, *rest = sys.argv; del sys.argv[1:]; "
    "sys.path[:] = [*(json.loads(path) or sys.path), folder]; importlib.import_module(module).main(*rest)"
)
_NO_TELEMETRY = {"DO_NOT_TRACK": "true", "MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_children: "weakref.WeakSet[Child]" = weakref.WeakSet()


class Child:
    """A temporary folder with a model's files, and a process group that works on them.

    Both go when it is stopped or dropped, at exit, and if this process is killed.
    """

    process: "subprocess.Popen[bytes]"

    def __init__(self, archive: bytes) -> None:
        self._undo = ExitStack()
        self.stop = weakref.finalize(self, self._undo.close)
        self.folder = Path(tempfile.mkdtemp(prefix="evenhand-model-"))
        self.model = self.folder / "model"
        watched = self._undo.enter_context(ExitStack())  # so that the guard goes last
        self._undo.callback(shutil.rmtree, self.folder, ignore_errors=True)
        self._guard = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _SOURCES["guard.py"], self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        watched.enter_context(self._guard)
        watched.callback(self._guard.kill)
        self.channel, self._far_end = (self._undo.enter_context(end) for end in socket.socketpair())
        _children.add(self)
        for name in ("tmp", f"code/{_PACKAGE}"):
            (self.folder / name).mkdir(parents=True)
        for name, source in _SOURCES.items():
            (self.folder / "code" / _PACKAGE / name).write_bytes(source)
        with zipfile.ZipFile(BytesIO(archive)) as zipped:
            zipped.extractall(self.model)

    def start(self, module: str, python: Path | None, variables: Mapping[str, str], **options: Any) -> None:
        """Run `module.main` with the channel's descriptor and the model's folder. `options` are those of `Popen`.

        With no `python` it has this interpreter and this `sys.path`. With one it has only what is installed there.
        """
        path = [] if python else [str(Path(entry).absolute()) for entry in sys.path]
        interpreter = [python, "-I"] if python else [sys.executable, "-P"]  # neither looks in the working directory
        descriptor = self._far_end.fileno()
        arguments = [json.dumps(path), self.folder / "code", f"{_PACKAGE}.{module}", descriptor, self.model]
        self.process = subprocess.Popen(
            [*map(str, interpreter), "-u", "-c", _START, *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            pass_fds=[descriptor],
            env={**_NO_TELEMETRY, **variables, "TMPDIR": str(self.folder / "tmp")},
            start_new_session=True,
            **options,
        )
        self._undo.callback(_kill, self.process)
        self._far_end.close()
        assert self._guard.stdin
        self._guard.stdin.write(str(self.process.pid).encode())

    def ending(self) -> str:
        """Stop it, and say how the process had ended."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(5)  # its socket closes a moment before it has ended
        self.stop()
        if (code := self.process.returncode) >= 0:
            return f"exit code {code}"
        name = next((each.name for each in signal.Signals if each == -code), f"signal {-code}")
        return f"{name}, as when memory runs out" if name == "SIGKILL" else name

    def _disown(self) -> None:
        """In a fork, leave the processes to the parent, and do not hold open what tells them that it has gone."""
        self.stop.detach()
        for end in (self.channel, self._far_end, self._guard.stdin):
            if end:
                end.close()


def isolated_variables() -> dict[str, str]:
    """Return this process's environment variables, less those that lead another Python to our packages."""
    return {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}


def _kill(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError, PermissionError):  # the group has ended
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _after_fork() -> None:
    for child in _children:
        child._disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
