"""Faults of the surroundings: which are worth a retry, and how to word them without a credential."""

import errno
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

from fairness.errors import InputError
from tasks.system.environment import home, number_from_environment, tracking_uri
from tasks.system.progress import progress

T = TypeVar("T")

LEAST_FREE_BYTES = 2_000_000
_FULL = re.compile(r"disk is full|No space left|Disk quota exceeded|could not extend file", re.IGNORECASE)
_PASSING = re.compile(
    r"API request to .* failed with (exception|timeout|error code (408|429|5\d\d))|database is locked|"
    r"TEMPORARILY_UNAVAILABLE|OperationalError|AdminShutdown|Max retries exceeded|"
    r"Connection (aborted|refused|reset|broken)",
    re.DOTALL,
)
_REFUSED = re.compile(
    r"authentication failed|error code 40[13]|UNAUTHENTICATED|PERMISSION_DENIED|does not exist|"
    r"readonly database|unable to open database|no such table"
)
_giving_up: ContextVar[bool] = ContextVar("giving_up", default=False)


class ServiceError(Exception):
    """A server or the disk let us down. The message names it and the remedy; the command exits with 1."""


def without_secrets(text: str) -> str:
    text = re.sub(r"(?<=://)[^\s/]*@", "", text)
    return re.sub(r"(?i)\b(password|passwd|pwd|token)=[^\s&]+", r"\1=***", text)


def shown_url(url: str) -> str:
    scheme, mark, rest = url.partition("://")
    return scheme + mark + rest.rpartition("@")[2].partition("?")[0] if mark else url


def retry_delays() -> list[float]:
    """Doubling waits that add up to EVENHAND_RETRY_SECONDS."""
    left, delays = number_from_environment("EVENHAND_RETRY_SECONDS", 60), list[float]()
    while left > 0 and len(delays) < 50:  # Prefect takes no more
        delays.append(min(2.0 ** len(delays), 60, left))
        left -= delays[-1]
    return delays


def retrying(call: Callable[[], T]) -> T:
    """Make a call to MLflow, again and again while it fails in a way that may pass."""
    delays = [] if _giving_up.get() else retry_delays()
    deadline = time.monotonic() + sum(delays)
    while True:
        try:
            return call()
        except (InputError, ServiceError):
            raise
        except Exception as error:
            said = f"{type(error).__name__}: {error}"
            if _is_full(error) or not _PASSING.search(said) or _REFUSED.search(said):
                raise
        if not delays or time.monotonic() > deadline:
            raise ServiceError(
                f"MLflow at {shown_url(tracking_uri())} is unavailable. Check that it is running and that "
                "MLFLOW_TRACKING_URI is right, then run the command again."
            )
        progress(f"MLflow does not answer; trying again in {delays[0]:g} s")
        time.sleep(delays.pop(0))


@contextmanager
def best_effort() -> Iterator[None]:
    """For tidying up: one try, and its failure does not hide the error that led here."""
    token = _giving_up.set(True)
    try:
        with suppress(Exception):
            yield
    finally:
        _giving_up.reset(token)


@contextmanager
def plain_faults() -> Iterator[None]:
    """Turns what libraries raise for a full disk or a refusal by MLflow into one clear error."""
    try:
        yield
    except (InputError, ServiceError):
        raise
    except Exception as error:
        if _is_full(error) or _full_folder():
            raise _disk_full() from None
        if type(error).__module__.startswith(("mlflow", "sqlalchemy")):
            said = without_secrets(str(error).partition("\n")[0])[:300]
            raise ServiceError(
                f"MLflow at {shown_url(tracking_uri())} refused a request ({said}). Check MLFLOW_TRACKING_URI, "
                "the credentials and the server's log."
            ) from None
        raise


def check_disk() -> None:
    if _full_folder():
        raise _disk_full()


def _is_full(error: Exception) -> bool:
    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or bool(_FULL.search(str(error)))


def _full_folder() -> Path | None:
    folders = home(), Path(tempfile.tempdir or os.environ.get("TMPDIR") or "/tmp")
    return next((each for each in folders if each.exists() and shutil.disk_usage(each).free < LEAST_FREE_BYTES), None)


def _disk_full() -> ServiceError:
    where = _full_folder() or f"{home()}, the temporary folder, the output or MLflow's store"
    return ServiceError(f"The disk is full under {where}. Free some space, then run the command again.")
