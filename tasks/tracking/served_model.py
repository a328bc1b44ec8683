"""The code of a logged model. MLflow copies this file into the model and runs it to load it."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel


class EvenhandModel(PythonModel):
    def load_context(self, context: Any) -> None:
        folder = Path(context.artifacts["model"])
        if find_spec("fairness") is None:  # served where Evenhand is not installed
            sys.path.append(str(folder / "library.zip"))
        from fairness.model.store import load_model

        trusted = os.environ.get("EVENHAND_TRUSTED_TYPES", "").replace(",", " ").split()
        self.model = load_model(folder, trusted)

    # No type hints on the input: MLflow would check rows against them.
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        return self.model.predict(model_input)


set_model(EvenhandModel())
