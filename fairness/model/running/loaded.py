"""An MLflow model, loaded into this process and called as its team would call it."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from .facts import facts_of

# Their own objects give scores, where their pyfunc wrappers give only classes.
NATIVE_FLAVORS = ("sklearn", "lightgbm", "xgboost", "catboost")


class LoadedModel:
    """The model in a folder. Making one runs the model's code."""

    def __init__(self, folder: str) -> None:
        self._metadata = import_module("mlflow.models").Model.load(folder)
        self._flavor = next((name for name in NATIVE_FLAVORS if name in self._metadata.flavors), "pyfunc")
        module = import_module(f"mlflow.{self._flavor}")
        # The caller reports other versions of packages, in its own words.
        self._model = module.load_model(folder, **({"suppress_warnings": True} if self._flavor == "pyfunc" else {}))

    def describe(self) -> dict[str, Any]:
        """Return what the model says of itself, as plain values that JSON can hold."""
        return facts_of(None if self._flavor == "pyfunc" else self._model, self._metadata.get_input_schema())

    def call(self, method: str, frame: pd.DataFrame) -> dict[str, Any]:
        """Return each column of the method's answer as an array, by its name or else by its position."""
        frame = frame.copy(deep=False)  # the model may change it in place
        if type(self._model).__module__ == "xgboost.core":
            answer = self._model.predict(import_module("xgboost").DMatrix(frame, enable_categorical=True))
        else:
            answer = getattr(self._model, method)(frame)
        if isinstance(answer, dict) or (isinstance(answer, list) and answer and isinstance(answer[0], dict)):
            answer = pd.DataFrame(answer)
        if isinstance(answer, pd.DataFrame):
            columns = {str(name): column.to_numpy() for name, column in answer.items()}
        else:
            table = np.atleast_1d(np.asarray(answer))
            columns = {str(position): column for position, column in enumerate(table.reshape(len(table), -1).T)}
        if not columns or any(len(column) != len(frame) for column in columns.values()):
            raise ValueError("it does not give one answer for each row")
        return columns
