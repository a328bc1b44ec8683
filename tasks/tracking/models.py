"""Log a model to MLflow, and open one from there."""

import logging
import os
import re
import tempfile
import zipfile
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from io import BytesIO
from pathlib import Path

import mlflow
from mlflow.entities import Run
from sklearn.exceptions import InconsistentVersionWarning

import fairness
from fairness.auditing.artifacts import AbsentError, download_folder
from fairness.config.schema import BUILT_IN_KINDS, ModelConfig
from fairness.data.reading import describe_source
from fairness.errors import InputError
from fairness.model.original import Original, versions_in_words
from fairness.model.running import environments
from fairness.model.running.recorded import distributions, named, pinned_as_here, unmet
from fairness.model.served import Model
from fairness.model.store import load_model, packages_needed, save_model, storage_problem, stores_rows
from tasks.system.faults import retrying
from tasks.system.progress import collected_warnings, listeners, show, warn
from tasks.tracking.client import connect
from tasks.tracking.signature import inputs_of, signature_of

_NEEDED_TO_SERVE = ("mlflow", "numpy", "pandas", "pydantic", "scikit-learn", "scipy", "skops")
_NEEDED_TO_BUILD = ("filelock", "uv")  # a carried model's own environment
# The packages of `fairness` that a model does not carry in its library.zip, since predicting never imports them.
_NOT_SERVED = ("assessment", "auditing", "drafting", "explaining", "mitigation", "monitoring", "promotion", "report")


def _shown(record: logging.LogRecord) -> bool:
    show(record.getMessage())
    return not listeners


# A command sends the library's log to a file, and whoever waits for an environment to be built should be told.
environments.logger.addFilter(_shown)


def trusted_types(config: ModelConfig | None = None, named: Iterable[str] = ()) -> list[str]:
    """Return what a model may hold beyond the built-in types: the environment's, `named`, and the config's.

    Each is a type, or the URI of a fitted model that a repaired one carries.
    """
    trusted = [*os.environ.get("EVENHAND_TRUSTED_TYPES", "").replace(",", " ").split(), *named]
    if config:
        trusted += [*config.trusted_types, describe_source(config.uri) if config.uri else config.kind]
    return trusted


def refuse_stored_rows(fitted: object, config: ModelConfig) -> None:
    """Raise InputError if a fitted rule or estimator holds training rows, and the config does not allow that."""
    if not config.allow_stored_rows and stores_rows(fitted):
        raise InputError("Its estimator stores training rows. Choose another, or set model.allow_stored_rows: true.")


def storage_warning(fitted: object, config: ModelConfig) -> str | None:
    """Say what would keep a fitted rule or estimator of the user's own kind from being stored and opened again."""
    if config.kind in BUILT_IN_KINDS:
        return None
    try:
        refuse_stored_rows(fitted, config)
    except InputError as error:
        return f"The model will be judged, but not logged. {error}"
    problem = storage_problem(fitted, trusted_types(config))
    return problem and f"The model cannot be promoted or served as it is: {problem}."


def log_model(model: Model, name: str, run: Run) -> str:
    """Log a model to a run, and return its URI. Raise InputError if it cannot be saved.

    Call it before logging the run's metrics, which MLflow would copy.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "model"
        save_model(model, folder)
        (folder / "library.zip").write_bytes(_library())
        # Not through the active run or experiment, which may be the caller's own.
        logged = mlflow.MlflowClient().create_logged_model(run.info.experiment_id, name, run.info.run_id)
        info = mlflow.models.Model.log(
            artifact_path=None,
            flavor=mlflow.pyfunc,
            name=name,
            run_id=run.info.run_id,
            model_id=logged.model_id,
            python_model=str(Path(__file__).with_name("served_model.py")),
            artifacts={"model": str(folder)},
            signature=signature_of(model.interface),
            model_config=inputs_of(model.interface),
            pip_requirements=_requirements(model, folder),  # inferring them takes seconds
        )
    return str(info.model_uri)


def open_model(uri: str, trusted: Iterable[str] = ()) -> Model:
    """Load a logged model with this release's code.

    No code of the model's is run, unless it carries a fitted model that is among the `trusted`.
    """
    if not Path(uri).exists():
        connect(create=False)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            root = download_folder(uri, scratch, retrying)
        except AbsentError as error:
            raise InputError(
                f"Cannot open the model {describe_source(uri)!r}: {error}. Check the URI, and EVENHAND_HOME or "
                "MLFLOW_TRACKING_URI."
            ) from None
        with collected_warnings(InconsistentVersionWarning) as mismatches:
            model = load_model(root / "artifacts" / "model", trusted)
        if model.original and model.original.consent:
            _load_carried(model.original, uri, root / "requirements.txt")
    if mismatches:
        saved_with = "".join(re.findall(r"from version (\S+)", mismatches[0])[:1]) or "another version"
        warn(
            f"{uri} was saved with scikit-learn {saved_with}, but this is {version('scikit-learn')}, so its decisions "
            "may differ from those that were audited. Install that version, or audit again."
        )
    return model


def _load_carried(original: Original, uri: str, requirements: Path) -> None:
    """Load it now, so that one that cannot be loaded is never promoted or served, and warn of other versions."""
    changed = {}
    if original.environment == "shared" and requirements.exists():
        theirs = named(original.requirements)
        changed = {name: pair for name, pair in unmet(requirements.read_text().splitlines()).items() if name in theirs}
    restore = f"{uri} records {versions_in_words(changed)} for the model that it carries"
    try:
        with collected_warnings(InconsistentVersionWarning):  # its advice, to install that version, may be impossible
            original.load()
    except InputError as error:
        raise type(error)(
            f"{error} Or install the versions of its audit: {restore}." if changed else str(error)
        ) from None
    if changed:
        warn(f"{restore}, so its decisions may differ from those that were audited. Install those, or audit again.")
    elif versions := original.other_versions.get("scikit-learn"):
        warn(
            f"{uri} carries {original.uri}, which was logged with {versions_in_words({'scikit-learn': versions})}. "
            "To run it with the packages that it was logged with, audit it again with `model.environment: own`."
        )


def _requirements(model: Model, folder: Path) -> list[str]:
    """The versions that were audited. Evenhand is not listed: the model carries the library, and no index holds it."""
    lines = list(_NEEDED_TO_SERVE)
    for package in packages_needed(folder):
        lines += distributions().get(package, [])
    if model.original:
        lines += _NEEDED_TO_BUILD if model.original.environment == "own" else model.original.requirements
    return [line for line in pinned_as_here(lines) if not line.startswith("evenhand==")]


@cache
def _library() -> bytes:
    root, packed = Path(fairness.__file__).parent, BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(root.rglob("*.py")):
            if path.relative_to(root).parts[0] not in _NOT_SERVED:
                archive.write(path, path.relative_to(root.parent))
    return packed.getvalue()
