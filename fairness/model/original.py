"""A team's own fitted MLflow model, carried inside a repaired one. Loading it runs its code, so that needs consent."""

import re
import tempfile
import zipfile
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from fairness.data.arrays import Array, Floats
from fairness.data.labels import meaning
from fairness.data.values import value_key
from fairness.errors import InputError
from fairness.model.inputs import one_thread

Output = Literal["probability", "margin", "number", "decision"]
# Among the trusted types, this says that the user named the very model that is being opened.
NAMED_BY_USER = "the model inside"


class Original:
    """An MLflow model's files, zipped, and the model once it is loaded from them.

    Parameters
    ----------
    archive
        The model's folder as a zip.
    uri
        Where it came from.
    consent
        Whether the user named it. Without that its files can be read and copied, but it is never loaded.
    """

    def __init__(self, archive: bytes, uri: str, consent: bool) -> None:
        self.archive, self.uri, self.consent = archive, uri, consent

    def __reduce__(self) -> tuple[Any, ...]:
        return Original, (self.archive, self.uri, self.consent)

    @property
    def requirements(self) -> list[str]:
        """The packages that the model was logged with."""
        with zipfile.ZipFile(BytesIO(self.archive)) as archive:
            text = archive.read("requirements.txt").decode() if "requirements.txt" in archive.namelist() else ""
        return [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("#")]

    @cached_property
    def pyfunc(self) -> Any:
        """The model as MLflow loads it."""
        if not self.consent:
            raise InputError(
                f"This model carries {self.uri}, whose code would run if it were loaded. If you trust it, name it "
                f"as model.uri in the config, or with --trust {self.uri}."
            )
        import mlflow.pyfunc

        self._folder = tempfile.TemporaryDirectory(prefix="evenhand-original-")  # its code may read its files later
        with zipfile.ZipFile(BytesIO(self.archive)) as archive:
            archive.extractall(self._folder.name)
        try:
            return mlflow.pyfunc.load_model(self._folder.name, suppress_warnings=True)
        except Exception as error:  # whatever its own code and libraries raise
            said = str(error).partition("\n")[0][:300]
            raise InputError(
                f"The model {self.uri} cannot be loaded: {type(error).__name__}: {said}. Install its requirements "
                f"({', '.join(self.requirements[:12])})."
            ) from None

    def load(self) -> None:
        """Load the model now, not on first use. Raise InputError if it may not be, or cannot be."""
        _ = self.pyfunc

    @cached_property
    def native(self) -> Any:
        """The scikit-learn, LightGBM or XGBoost object inside, which gives scores where `pyfunc` gives classes."""
        if {"sklearn", "lightgbm", "xgboost"} & set(self.pyfunc.metadata.flavors):
            return self.pyfunc.get_raw_model()
        return None

    def answers(self, frame: pd.DataFrame, output: Output) -> Array:
        """Return what the model says of these rows: one column, or one for each class."""
        native = self.native
        with one_thread():
            if native is None:
                return np.asarray(self.pyfunc.predict(frame))
            if output == "probability" and hasattr(native, "predict_proba"):
                return np.asarray(native.predict_proba(frame))
            if output == "margin":
                return np.asarray(native.decision_function(frame))
            if type(native).__module__ == "xgboost.core":
                return np.asarray(native.inplace_predict(frame))
            return np.asarray(native.predict(frame))

    def scores(self, frame: pd.DataFrame, output: Output, positive: tuple[int, ...] | tuple[str, ...]) -> Floats:
        """Return a number per row that is higher the more positive the model finds it.

        `positive` holds the positions of the positive classes; for a model that gives decisions only, their keys.
        """
        answers = self.answers(frame, output).reshape(len(frame), -1)
        scores: Floats
        if output == "decision":
            codes, values = pd.factorize(answers[:, 0])
            wanted = {meaning(str(key)) for key in positive}
            scores = np.array([*(float(meaning(value_key(value)) in wanted) for value in values), np.nan])[codes]
        elif answers.shape[1] > 1:
            scores = answers[:, np.array(positive)].astype(float).sum(axis=1)
        else:
            scores = answers[:, 0].astype(float)
            if positive == (0,):  # one column speaks of the second class
                scores = 1 - scores if output == "probability" else -scores
        return scores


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
