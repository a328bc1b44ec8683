"""Open a logged model. MLflow takes seconds to import, so that is done only where it has to find the model."""

import logging
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from sklearn.exceptions import InconsistentVersionWarning

from fairness.data.reading import describe_source
from fairness.errors import InputError
from fairness.model.original import Original, versions_in_words
from fairness.model.running import environments
from fairness.model.running.recorded import named, unmet
from fairness.model.served import Model
from fairness.model.store import load_model
from tasks.system.faults import retrying
from tasks.system.progress import collected_warnings, listeners, show, warn
from tasks.tracking.local_models import local_folder

if TYPE_CHECKING:
    from fairness.config.schema import ModelConfig


def _shown(record: logging.LogRecord) -> bool:
    show(record.getMessage())
    return not listeners


# A command sends the library's log to a file, and whoever waits for an environment to be built should be told.
environments.logger.addFilter(_shown)


def trusted_types(config: "ModelConfig | None" = None, named: Iterable[str] = ()) -> list[str]:
    """Return what a model may hold beyond the built-in types: the environment's, `named`, and the config's.

    Each is a type, or the URI of a fitted model that a repaired one carries.
    """
    trusted = [*os.environ.get("EVENHAND_TRUSTED_TYPES", "").replace(",", " ").split(), *named]
    if config:
        trusted += [*config.trusted_types, describe_source(config.uri) if config.uri else config.kind]
    return trusted


def open_model(uri: str, trusted: Iterable[str] = ()) -> Model:
    """Load a logged model with this release's code.

    No code of the model's is run, unless it carries a fitted model that is among the `trusted`.
    """
    with model_folder(uri) as root:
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


@contextmanager
def model_folder(uri: str) -> Iterator[Path]:
    """Yield the folder of a logged model, to read. Raise InputError if there is no such model."""
    if folder := local_folder(uri):
        yield folder
        return
    from fairness.auditing.artifacts import AbsentError, download_folder
    from tasks.tracking.client import connect

    if not Path(uri).exists():
        connect(create=False)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            folder = download_folder(uri, scratch, retrying)
        except AbsentError as error:
            raise InputError(
                f"Cannot open the model {describe_source(uri)!r}: {error}. Check the URI, and EVENHAND_HOME or "
                "MLFLOW_TRACKING_URI."
            ) from None
        yield folder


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
