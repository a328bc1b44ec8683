"""Progress: lines for the terminal and the flow run's log, and the steps that are under way."""

import logging
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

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
def collected_warnings(category: type[Warning]) -> Iterator[list[str]]:
    """Yield a list that gathers each distinct warning of one kind, which would else be lost in the log file."""
    messages: list[str] = []
    with warnings.catch_warnings():
        warnings.simplefilter("always", category)
        show_others = warnings.showwarning

        def gather(message: Warning | str, *details: Any, **more: Any) -> None:
            if not isinstance(message, category):
                show_others(message, *details, **more)
            elif str(message) not in messages:
                messages.append(str(message))

        warnings.showwarning = gather
        yield messages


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
