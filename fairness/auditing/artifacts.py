"""Download from MLflow, telling what is absent from what is unavailable.

MLflow reports a failed download as a missing file, whatever the cause. So a thing is absent only if the registry says
so, or a listing succeeds without it. Any other failure is a `ServiceError`.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from operator import call
from pathlib import Path
from typing import Any

import mlflow
from mlflow.exceptions import MlflowException

from fairness.credentials import without_secrets
from fairness.data.reading import describe_source
from fairness.errors import InputError, ServiceError

Attempt = Callable[[Callable[[], Any]], Any]  # makes a call, perhaps with retries


class AbsentError(InputError):
    """MLflow answered, and has no such model, run or folder."""


def read_file(folder: str, path: str, attempt: Attempt = call) -> bytes | None:
    """Return the content of the file at `path` under the artifact URI `folder`, or None if there is no such file."""
    uri = f"{folder.rstrip('/')}/{path}"
    parent, _, name = uri.rpartition("/")
    listed = _ask(partial(mlflow.artifacts.list_artifacts, parent), uri, attempt)
    if all(file.path.rpartition("/")[2] != name for file in listed):
        return None
    with tempfile.TemporaryDirectory() as scratch:
        return _download(uri, scratch, attempt).read_bytes()


def download_folder(uri: str, scratch: str, attempt: Attempt = call) -> Path:
    """Return the folder at a URI, such as a model's, downloaded into `scratch` unless it is a local path."""
    if Path(uri).is_dir():
        return Path(uri)
    if not look_up(partial(mlflow.artifacts.list_artifacts, uri), uri, attempt):
        raise AbsentError("there is no such folder, or it is empty")
    return _download(uri, scratch, attempt)


def look_up(request: Callable[[], Any], uri: str, attempt: Attempt = call) -> Any:
    """Return the answer to a request about `uri`. Raise `AbsentError` if MLflow says that it names nothing."""
    return _ask(request, uri, attempt, may_be_absent=True)


def _download(uri: str, scratch: str, attempt: Attempt) -> Path:
    return Path(_ask(partial(mlflow.artifacts.download_artifacts, uri, dst_path=scratch), uri, attempt))


def _ask(request: Callable[[], Any], uri: str, attempt: Attempt, may_be_absent: bool = False) -> Any:
    try:
        return attempt(request)
    except (InputError, ServiceError):
        raise
    except Exception as error:  # each kind of store has errors of its own
        absent, lines = may_be_absent and _names_nothing(error), without_secrets(str(error), uri).splitlines()
        # A failed download lists the files, each with its cause.
        said = "".join(lines[2:3] if "#####" in "".join(lines[1:2]) else lines[:1])[:300].rstrip(".")
    # Outside the handler, so that the error has no context: MLflow's own quotes the login in its URL.
    if absent:
        raise AbsentError(said)
    raise ServiceError(
        f"MLflow could not deliver {describe_source(uri)} ({said}). Check that MLflow and the store of its artifacts "
        "are running, and their addresses and credentials; then try again."
    )


def _names_nothing(error: Exception) -> bool:
    code = error.error_code if isinstance(error, MlflowException) else None
    # MLflow refuses a malformed URI before it asks anyone, with no code of its own.
    malformed = type(error) is ValueError or (type(error) is MlflowException and code == "INTERNAL_ERROR")
    return code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE") or (malformed and not error.__context__)
