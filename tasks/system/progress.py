"""Progress lines, for the terminal and for the flow run's log."""

import logging
from collections.abc import Callable
from contextlib import suppress

listeners: list[Callable[[str], None]] = []


def show(message: str) -> None:
    for listener in listeners:
        listener(message)


def progress(message: str, level: int = logging.INFO) -> None:
    from prefect import get_run_logger
    from prefect.exceptions import MissingContextError

    show(message)
    with suppress(MissingContextError):
        get_run_logger().log(level, message)


def warn(message: str) -> None:
    progress(f"Warning: {message}", logging.WARNING)
