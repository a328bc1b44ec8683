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
from mlflow.types.schema import AnyType, Schema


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


def _let_the_server_read_csv() -> None:
    """MLflow's server asks the signature for pandas types before it reads a CSV, which raises for inputs of any type.

    They are read as text, since the model gives each column the type that it had in training.
    """
    own = Schema.pandas_types
    if own.__name__ == "text_for_any_type":
        return

    def text_for_any_type(schema: Schema) -> list[Any]:
        if all(isinstance(spec.type, AnyType) for spec in schema.inputs):
            return [object] * len(schema.inputs)
        return own(schema)

    Schema.pandas_types = text_for_any_type  # type: ignore[assignment]


class EvenhandModel(PythonModel):
    """Serves one model, with the installed Evenhand or else with the copy of the library that the model carries."""

    def load_context(self, context: Any) -> None:
        """Load the model from its artifacts."""
        folder = Path(context.artifacts["model"])
        trusted = os.environ.get("EVENHAND_TRUSTED_TYPES", "").replace(",", " ").split()
        with _library(folder / "library.zip"):
            from fairness.model.original import NAMED_BY_USER
            from fairness.model.store import load_model

            # Whoever loads a model through MLflow has named it, and is running its code already.
            self.model = load_model(folder, [*trusted, NAMED_BY_USER])
        if self.model.original:
            self.model.original.load()
        if "mlflow.pyfunc.scoring_server" in sys.modules:
            _let_the_server_read_csv()

    # No type hints on the input: MLflow would check rows against them.
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        """Return a prediction for each row of raw columns; with the parameter `scores`, its score and margin too."""
        if params and params.get("scores"):
            return self.model.scores(model_input)
        return self.model.predict(model_input)


set_model(EvenhandModel())
