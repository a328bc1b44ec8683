"""The command's exit codes and its terminal, which shows progress and results. Libraries print to a log file."""

import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TYPE_CHECKING, TextIO

from fairness.errors import InputError, printable
from tasks.system.environment import home
from tasks.system.faults import ServiceError, check_disk, without_secrets
from tasks.system.progress import listeners, steps_under_way

if TYPE_CHECKING:
    from fairness.results.assessment import Assessment

DONE, FAULT, BAD_INPUT, FAIL, INCONCLUSIVE, NOT_ACCURATE = range(6)
INTERRUPTED = 130
MAX_LOG_BYTES = 10_000_000


def check_code(assessment: "Assessment", accurate: bool = True) -> int:
    """Return the exit code that `--check` gives. `accurate` says that the model beats a constant."""
    if assessment.verdict == "fail":
        return FAIL
    if not assessment.meets_limits:
        return INCONCLUSIVE
    return DONE if accurate and assessment.verdict == "pass" else NOT_ACCURATE


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Show progress on standard error, and send all other output to the home's log file.

    It redirects the file descriptors, so that child processes and C code are covered too.
    """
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
    with log, os.fdopen(os.dup(2), "w", errors="backslashreplace") as terminal, progress_display(terminal) as say:
        listeners.append(say)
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


@contextmanager
def progress_display(stream: TextIO) -> Iterator[Callable[[str], None]]:
    """Yield a function that prints a progress line.

    On a terminal, the steps that are under way and the time spent show below the lines. A log gets the lines alone.
    """
    if not stream.isatty():
        yield lambda message: print(printable(message), file=stream, flush=True)
        return
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.table import Table
    from rich.text import Text

    console, started = Console(file=stream), time.monotonic()
    spinner = Spinner("line")

    def table() -> Table:
        grid = Table.grid(padding=(0, 1))
        for step, seconds in steps_under_way():
            grid.add_row(spinner, Text(printable(step)), _clock(seconds))
        grid.add_row("", "In all", _clock(time.monotonic() - started), style="dim")
        return grid

    with Live(console=console, get_renderable=table, transient=True, redirect_stdout=False, redirect_stderr=False):
        console.show_cursor()  # a kill must not leave the terminal without one
        yield lambda message: console.print(Text(printable(message)), soft_wrap=True)


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=int(seconds)))


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):  # a full disk must not hide the error that it caused
            stream.flush()
