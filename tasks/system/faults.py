"""Faults of the surroundings: which are worth a retry, and how to word them without a credential."""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NoReturn, TypeVar

from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception,
    stop_after_attempt,
    stop_after_delay,
    wait_chain,
    wait_fixed,
)

from fairness.credentials import shown_url
from fairness.credentials import without_secrets as without_secrets
from fairness.errors import InputError, without_cells
from fairness.errors import ServiceError as ServiceError
from tasks.system.environment import home, number_from_environment, tracking_uri
from tasks.system.progress import progress

T = TypeVar("T")

MIN_FREE_BYTES = 2_000_000
_FULL = re.compile(r"disk is full|No space left|Disk quota exceeded|could not extend file", re.IGNORECASE)
_TRANSIENT = re.compile(
    r"API request to .* failed with (exception|timeout|error code (408|429|5\d\d))|database is locked|"
    r"TEMPORARILY_UNAVAILABLE|OperationalError|AdminShutdown|Max retries exceeded|"
    r"Connection (aborted|refused|reset|broken)|"
    r"(Connect|Read) timeout on endpoint URL|Could not connect to the endpoint URL|Connection was closed|"  # boto
    r"reached max retries|SlowDown|reduce your request rate|Service ?Unavailable|\b50[0234] Server Error",
    re.DOTALL,
)
_REFUSED = re.compile(
    r"authentication failed|error code 40[13]|UNAUTHENTICATED|PERMISSION_DENIED|does not exist|"
    r"readonly database|unable to open database|no such table"
)
_WHOLE = "whole_message"
_giving_up: ContextVar[bool] = ContextVar("giving_up", default=False)


def retry_delays() -> list[float]:
    """Return doubling waits, in seconds, that add up to EVENHAND_RETRY_SECONDS."""
    left, delays = number_from_environment("EVENHAND_RETRY_SECONDS", 60), list[float]()
    while left > 0 and len(delays) < 50:  # Prefect takes no more
        delays.append(min(2.0 ** len(delays), 60, left))
        left -= delays[-1]
    return delays


def retry_policy(delays: Sequence[float]) -> Retrying:
    """Return a policy that tries again after each of the `delays`, in seconds, and then raises the last error."""
    waits = [wait_fixed(delay) for delay in (*delays, 0)]
    return Retrying(wait=wait_chain(*waits), stop=stop_after_attempt(len(waits)), reraise=True)


def retrying(call: Callable[[], T]) -> T:
    """Make a call to MLflow, again and again while it fails in a way that may pass."""
    delays = [] if _giving_up.get() else retry_delays()
    return retry_policy(delays).copy(
        retry=retry_if_exception(_is_transient),
        stop=stop_after_attempt(len(delays) + 1) | stop_after_delay(sum(delays)),  # a slow call uses up the time too
        before_sleep=lambda state: progress(f"MLflow does not answer; trying again in {state.upcoming_sleep:g} s"),
        retry_error_callback=_give_up,
    )(call)


def _is_transient(error: BaseException) -> bool:
    if not isinstance(error, Exception) or isinstance(error, InputError | ServiceError) or _is_full(error):
        return False
    said = f"{type(error).__name__}: {error}"
    return bool(_TRANSIENT.search(said)) and not _REFUSED.search(said)


def _give_up(_state: RetryCallState) -> NoReturn:
    raise ServiceError(
        f"MLflow at {shown_url(tracking_uri())} is unavailable. Check that it and the store of its artifacts are "
        "running and that MLFLOW_TRACKING_URI is right, then run the command again."
    ) from None


@contextmanager
def best_effort() -> Iterator[None]:
    """Try a block once and ignore its failure, so that tidying up does not hide the error that led to it."""
    token = _giving_up.set(True)
    try:
        with suppress(Exception):
            yield
    finally:
        _giving_up.reset(token)


@contextmanager
def plain_faults() -> Iterator[None]:
    """Turn what libraries raise for a full disk or a refusal by MLflow into one clear `ServiceError`."""
    try:
        yield
    except (InputError, ServiceError) as error:
        if isinstance(error.__cause__, ServiceError):  # an outage, though the library's callers get an InputError
            raise ServiceError(str(error)) from None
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


@contextmanager
def cells_removed() -> Iterator[None]:
    """Take what may be a cell of the data out of any error of the block, before Prefect stores it and logs its causes.

    The whole message stays with the error, for `said_on_terminal`.
    """
    try:
        yield
    except Exception as error:
        link: BaseException | None = error
        while link:
            if isinstance(link, ValueError | TypeError | LookupError) and without_cells(link) != str(link):
                vars(link)[_WHOLE], link.args = said_on_terminal(link), (without_cells(link),)
            link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
        raise


def said_on_terminal(error: BaseException) -> str:
    """Return an error's message with the cells that it quoted."""
    return str(vars(error).get(_WHOLE, error))


def check_disk() -> None:
    """Raise `ServiceError` if the disk of the home or of the temporary folder is full."""
    if _full_folder():
        raise _disk_full()


def _is_full(error: Exception) -> bool:
    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or bool(_FULL.search(str(error)))


def _full_folder() -> Path | None:
    folders = home(), Path(tempfile.tempdir or os.environ.get("TMPDIR") or "/tmp")
    return next((each for each in folders if each.exists() and shutil.disk_usage(each).free < MIN_FREE_BYTES), None)


def _disk_full() -> ServiceError:
    where = _full_folder() or f"{home()}, the temporary folder, the output or MLflow's store"
    return ServiceError(f"The disk is full under {where}. Free some space, then run the command again.")
