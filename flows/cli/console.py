"""Keep the terminal for progress and results; everything else that libraries print goes to a log file."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fairness.errors import InputError, printable
from tasks.system.environment import home
from tasks.system.faults import ServiceError, check_disk, without_secrets
from tasks.system.progress import listeners

MAX_LOG_BYTES = 10_000_000


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Redirects the file descriptors, so that child processes and C code are covered too."""
    path = home() / "evenhand.log"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and path.stat().st_size > MAX_LOG_BYTES:
            path.replace(path.with_suffix(".log.1"))
        log = path.open("a", encoding="utf-8")
    except OSError as error:
        check_disk()
        raise InputError(
            f"Cannot write to {path.parent}: {error.strerror}. Set EVENHAND_HOME to a writable folder."
        ) from None
    _flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with log, os.fdopen(os.dup(2), "w", errors="backslashreplace") as terminal:
        listeners.append(lambda message: print(printable(message), file=terminal, flush=True))
        for descriptor in saved:
            os.dup2(log.fileno(), descriptor)
        try:
            yield
        except Exception as error:
            if not isinstance(error, InputError | ServiceError):
                with suppress(OSError):
                    print(without_secrets(traceback.format_exc()), file=sys.stderr)
                error.add_note(f"Details are in {path}.")
            raise
        finally:
            _flush()
            for descriptor, copy in saved.items():
                os.dup2(copy, descriptor)
                os.close(copy)
            listeners.pop()


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):  # a full disk must not hide the error that it caused
            stream.flush()
