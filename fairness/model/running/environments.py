"""Build the environment that a model was logged with, once, and keep it beside MLflow's own."""

import logging
import os
import re
import shutil
import subprocess
from pathlib import Path

from fairness.credentials import without_secrets
from fairness.errors import InputError
from fairness.model.running.child import Child, isolated_variables
from fairness.model.running.recorded import Recorded

logger = logging.getLogger(__name__)

MANAGERS = ("uv", "virtualenv", "conda")
# They would have the installer change another environment than the new one, or MLflow call its server.
_NOT_FOR_A_BUILD = re.compile(
    r"UV_(SYSTEM_PYTHON|PYTHON|PROJECT_ENVIRONMENT)|PIP_(TARGET|PREFIX|USER|PYTHON)|MLFLOW_(TRACKING|EXPERIMENT)_.*"
)
_PLAIN_OUTPUT = {"NO_COLOR": "1", "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false"}


def python_for(archive: bytes, uri: str) -> Path:
    """Return the interpreter of a model's own environment. The first call installs packages, which runs their code."""
    from filelock import FileLock  # a model that is served in the shared environment does without it

    recorded = Recorded(archive)
    manager = os.environ.get("EVENHAND_ENV_MANAGER") or ("conda" if recorded.needs_conda else "uv")
    if manager not in MANAGERS:
        raise InputError(f"EVENHAND_ENV_MANAGER is {manager[:40]!r}. Set it to one of {', '.join(MANAGERS)}.")
    root = Path(os.environ.get("MLFLOW_ENV_ROOT") or "~/.mlflow/envs").expanduser().absolute()
    folder = root / f"evenhand-{manager}-{recorded.environment_key}"
    try:
        if python := _finished(folder):
            return python
        logger.warning("Building the environment of %s in %s. That is done once, and can take minutes.", uri, folder)
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            return _finished(folder) or _build(archive, uri, manager, folder)
    except OSError as error:
        raise InputError(
            f"The environment of {uri} cannot be built in {root}: {error.strerror}. Set MLFLOW_ENV_ROOT to a folder "
            "that is writable and has room."
        ) from None


def _finished(folder: Path) -> Path | None:
    """MLflow takes any folder for a finished environment, so a build's last step is a link to its interpreter."""
    link = folder / "finished"
    return link.readlink() if link.exists() else None


def _build(archive: bytes, uri: str, manager: str, folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    variables = {name: value for name, value in isolated_variables().items() if not _NOT_FOR_A_BUILD.fullmatch(name)}
    variables |= {"MLFLOW_ENV_ROOT": str(folder), "EVENHAND_ENV_MANAGER": manager, **_PLAIN_OUTPUT}
    child = Child(archive)
    try:
        with (child.folder / "log").open("w+", errors="replace") as log:
            child.start("builder", None, variables, stdout=log, stderr=subprocess.STDOUT, cwd=child.folder)
            if child.process.wait():
                log.seek(0)
                shutil.rmtree(folder, ignore_errors=True)
                raise InputError(
                    f"The environment of {uri} cannot be built with {manager}: {_cause(log.read()) or child.ending()}. "
                    f"Give {manager} access to that Python and those packages, choose another EVENHAND_ENV_MANAGER, or "
                    "log the model again with requirements that install."
                )
        python = Path((child.folder / "python").read_text().splitlines()[-1])
    finally:
        child.stop()
    (folder / "finished").symlink_to(python)
    return python


def _cause(log: str) -> str:
    """The installer's last words, from its first error on, with no URL's login or query."""
    log = without_secrets(re.sub(r"(?<=\S)\?\S+", "", log))
    error = re.search(r"(?im)^\s*(error\b|\u00d7|\w+Error\b)", log)
    said = " ".join(re.sub(r"[\u00d7\u2500-\u25ff]", " ", log[error.start() if error else 0 :]).split())
    return (said if len(said) <= 600 else f"{said[:300]} ... {said[-300:]}").rstrip(".")
