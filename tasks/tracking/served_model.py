"""The code of a logged model. MLflow copies this file into the model and runs it to load it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel


def _is_evenhand(folders: list[str]) -> bool:
    return any(PathFinder.find_spec("store", [str(Path(folder) / "model")]) for folder in folders)


@contextmanager
def _library(archive: Path) -> Iterator[None]:
    """Make the name `fairness` mean Evenhand's package inside the block."""
    found = find_spec("fairness")
    if found is None:  # served where Evenhand is not installed
        sys.path.append(str(archive))
    if found is None or _is_evenhand(found.submodule_search_locations or []):
        yield
        return
    # The name may be that of the user's own module, which gets it back afterwards.
    theirs = sys.modules.pop("fairness", None)
    sys.path.insert(0, str(archive))
    try:
        yield
    finally:
        sys.path.remove(str(archive))
        sys.modules.pop("fairness", None)
        if theirs:
            sys.modules["fairness"] = theirs


class EvenhandModel(PythonModel):
    """Serves one model, with the installed Evenhand or else with the copy of the library that the model carries."""

    def load_context(self, context: Any) -> None:
        """Load the model from its artifacts."""
        folder = Path(context.artifacts["model"])
        trusted = os.environ.get("EVENHAND_TRUSTED_TYPES", "").replace(",", " ").split()
        with _library(folder / "library.zip"):
            from fairness.model.store import load_model

            self.model = load_model(folder, trusted)

    # No type hints on the input: MLflow would check rows against them.
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        """Return a prediction for each row of a frame of raw columns."""
        return self.model.predict(model_input)


set_model(EvenhandModel())
