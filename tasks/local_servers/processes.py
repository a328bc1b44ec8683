"""Child processes that do not outlive us, even if we are killed with SIGKILL."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

STOP_SECONDS = 20
# Its standard input closes when its parent dies, however that happens.
_WATCHER = "import os, signal, sys; sys.stdin.read(); os.kill(int(sys.argv[1]), signal.SIGTERM)"


@contextmanager
def tethered(target: int) -> Iterator[None]:
    """Ends the process `target`, or with a negative number that group, if this process dies inside the block."""
    command = [sys.executable, "-I", "-S", "-c", _WATCHER, str(target)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as watcher:
        try:
            yield
        finally:
            watcher.kill()


@contextmanager
def child(command: Sequence[str], log: Path, environment: Mapping[str, str]) -> Iterator["subprocess.Popen[bytes]"]:
    """Run `command` for the length of the block.

    It gets a process group of its own: Ctrl-C reaches us alone, and we stop the children in the right order.
    """
    with log.open("ab") as output:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={**os.environ, **environment},
            start_new_session=True,
        )
    has_groups = os.name == "posix"
    with tethered(-process.pid if has_groups else process.pid):
        try:
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(STOP_SECONDS)
            with suppress(ProcessLookupError, PermissionError):
                if has_groups:
                    os.killpg(process.pid, signal.SIGKILL)
                process.kill()
            process.wait()


def free_port(wanted: int) -> int | None:
    """Return `wanted` if it is free on loopback, or else None. 0 stands for any port."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", wanted))
        except (OSError, OverflowError):
            return None
        return int(probe.getsockname()[1])
