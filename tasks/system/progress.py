"""Progress: lines for the terminal and the flow run's log, and the steps that are under way."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

listeners: list[Callable[[str], None]] = []  # each is called with every progress line
_under_way: list[tuple[str, float]] = []


def show(message: str) -> None:
    """Tell the listeners, without loading Prefect."""
    for listener in listeners:
        listener(message)


def progress(message: str, level: int = logging.INFO) -> None:
    """Tell the listeners, and write to the flow run's log if there is one."""
    from prefect import get_run_logger
    from prefect.exceptions import MissingContextError

    show(message)
    with suppress(MissingContextError):
        get_run_logger().log(level, message)


def warn(message: str) -> None:
    """Report a problem that does not stop the run."""
    progress(f"Warning: {message}", logging.WARNING)


@contextmanager
def working_on(step: str) -> Iterator[None]:
    """Count `step` as under way for the length of a block, or of each call to a function that it decorates."""
    entry = (step, time.monotonic())
    _under_way.append(entry)
    try:
        yield
    finally:
        _under_way.remove(entry)


def steps_under_way() -> list[tuple[str, float]]:
    """Return each step that is under way in this process, oldest first, with the seconds spent on it."""
    return [(step, time.monotonic() - started) for step, started in _under_way.copy()]
