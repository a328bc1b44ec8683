"""A team's own fitted MLflow model, carried inside a repaired one. Loading it runs its code, so that needs consent."""

import re
import tempfile
import zipfile
from collections.abc import Mapping
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from fairness.data.arrays import Array
from fairness.errors import InputError, ModelCallError, ModelProcessError
from fairness.model.inputs import one_thread
from fairness.model.model_facts import ModelFacts
from fairness.model.running.environments import python_for
from fairness.model.running.loaded import LoadedModel
from fairness.model.running.process import ModelProcess, RemoteError, process_for
from fairness.model.running.recorded import Recorded
from fairness.model.running.worker import first_line

Environment = Literal["shared", "own"]
# Among the trusted types, this says that the user named the very model that is being opened.
NAMED_BY_USER = "the model inside"


class Original:
    """An MLflow model's files, zipped, and the model once it is loaded from them.

    It runs in a process of its own if it has its own environment, or brings code that another version's could replace.

    Parameters
    ----------
    archive
        The model's folder as a zip.
    uri
        Where it came from.
    consent
        Whether the user named it. Without that its files can be read and copied, but it is never loaded.
    environment
        Whether it runs with the packages that are installed here, or with those that it was logged with.
    """

    def __init__(self, archive: bytes, uri: str, consent: bool, environment: Environment = "shared") -> None:
        self.archive, self.uri, self.consent, self.environment = archive, uri, consent, environment

    def __reduce__(self) -> tuple[Any, ...]:
        return Original, (self.archive, self.uri, self.consent, self.environment)

    @property
    def requirements(self) -> list[str]:
        """The packages that the model was logged with."""
        return Recorded(self.archive).requirements

    @cached_property
    def _loaded(self) -> LoadedModel | ModelProcess:
        if not self.consent:
            raise InputError(
                f"This model carries {self.uri}, whose code would run if it were loaded. If you trust it, name it "
                f"as model.uri in the config, or with --trust {self.uri}."
            )
        python = python_for(self.archive, self.uri) if self.environment == "own" else None
        try:
            if python or Recorded(self.archive).brings_code:
                process = process_for(self.archive, self.uri, python)
                process.load()
                return process
            self._folder = tempfile.TemporaryDirectory(prefix="evenhand-original-")  # it may read its files later
            with zipfile.ZipFile(BytesIO(self.archive)) as archive:
                archive.extractall(self._folder.name)
            return LoadedModel(self._folder.name)
        except ModelProcessError as error:
            raise ModelProcessError(f"{error} It was being loaded. {self._remedy()}") from None
        except InputError:
            raise
        except Exception as error:  # whatever its own code and libraries raise
            raise InputError(f"The model {self.uri} cannot be loaded: {_said(error)}. {self._remedy()}") from None

    def _remedy(self) -> str:
        if self.environment == "own":
            return (
                "That is in the environment that it was logged with. Log it again with all its requirements and code."
            )
        remedy = "To run it with the packages that it was logged with, audit it with `model.environment: own`."
        other = self.other_versions
        return f"{remedy} It was logged with {versions_in_words(other)}." if other else remedy

    def load(self) -> None:
        """Load the model now, not on first use. Raise InputError if it may not be, or cannot be."""
        _ = self._loaded

    @cached_property
    def facts(self) -> ModelFacts:
        """What the model says of itself."""
        return ModelFacts.model_validate(self._loaded.describe())

    @property
    def other_versions(self) -> dict[str, tuple[str, str | None]]:
        """For each package that it was logged with in another version than it runs with: those two versions."""
        return {} if self.environment == "own" else Recorded(self.archive).other_versions()

    def call(self, method: str, frame: pd.DataFrame) -> dict[str, Array]:
        """Return each column of a method's answer for these rows.

        Raise ModelCallError if the model raises, and ModelProcessError if its process dies or hangs.
        """
        loaded = self._loaded
        try:
            with one_thread():
                return loaded.call(method, frame)
        except Exception as error:  # whatever the model's own code raises
            if isinstance(error, InputError) and isinstance(loaded, ModelProcess):
                raise
            raise ModelCallError.of(_said(error)) from None


def _said(error: Exception) -> str:
    return str(error) if isinstance(error, RemoteError) else first_line(error)


def versions_in_words(versions: Mapping[str, tuple[str, str | None]]) -> str:
    """Word `other_versions`, or the first few of them."""
    each = [f"{name} {logged} (here {here or 'not installed'})" for name, (logged, here) in versions.items()]
    return ", ".join(each[:8]) + (f" and {len(each) - 8} more" if len(each) > 8 else "")


def zipped(folder: Path) -> bytes:
    """Return a folder as a zip whose bytes depend on the files' names and content alone."""
    packed = BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path in sorted(path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts):
            archive.writestr(
                zipfile.ZipInfo(path.relative_to(folder).as_posix()), path.read_bytes(), zipfile.ZIP_DEFLATED
            )
    return packed.getvalue()


def same_model(uri: str, other: str) -> bool:
    """Return whether two URIs name one model, or versions and aliases of one registered model."""
    first, second = (re.sub(r"^(models:/[^/@]+)[/@].*", r"\1", each) for each in (uri, other))
    return first == second
