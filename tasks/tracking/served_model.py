"""The code of a logged model. MLflow copies this file into the model and runs it to load it."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.protos.databricks_pb2 import BAD_REQUEST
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


def _frame(rows: Any, interface: Any) -> Any:
    """MLflow's server gives `inputs` and `instances` as records or columns, with each value in a NumPy array."""
    if isinstance(rows, dict):
        columns = {name: cells if isinstance(cells, list) else np.atleast_1d(cells) for name, cells in rows.items()}
        if len(set(map(len, columns.values()))) > 1:
            raise RowsError("The columns differ in length. Give each one value for each row.")
        rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    if isinstance(rows, list) and all(isinstance(row, dict) for row in rows):
        return interface.frame_from([{name: _plain(cell) for name, cell in row.items()} for row in rows])
    if not hasattr(rows, "columns"):
        raise RowsError("The rows have no column names. Give a data frame, or records.")
    return rows


def _plain(cell: Any) -> Any:
    return cell.tolist() if isinstance(cell, np.ndarray | np.number | np.bool_ | np.str_) else cell


def _refuse_ambiguous_codes(rows: Any, ambiguous: Mapping[str, list[float]]) -> None:
    """MLflow's server reads a CSV with pandas, so the code 007 comes as 7. That will not do beside a code 07."""
    for name, numbers in ambiguous.items():
        for sent in (np.asarray(rows[each]) for each in rows.columns if _folded(each) == _folded(name)):
            if sent.dtype.kind in "iuf" and (found := np.intersect1d(sent, numbers)).size:
                raise RowsError(
                    f"Column {name!r} came as numbers, and {found[0]:g} does not say which of its codes is meant. Send "
                    "them as text. MLflow's server keeps text in JSON and Parquet, and `evenhand endpoint` in CSV too."
                )


def _folded(name: object) -> str:
    return "".join(str(name).casefold().split())


class RowsError(MlflowException, ValueError):
    """Rows that the model refuses. MLflow's server passes on the message of its own kind of error only."""

    def __init__(self, message: str) -> None:
        super().__init__(message, BAD_REQUEST)


class EvenhandModel(PythonModel):
    """Serves one model, with the installed Evenhand or else with the copy of the library that the model carries."""

    def load_context(self, context: Any) -> None:
        """Load the model from its artifacts."""
        folder = Path(context.artifacts["model"])
        trusted = os.environ.get("EVENHAND_TRUSTED_TYPES", "").replace(",", " ").split()
        with _library(folder / "library.zip"):
            from fairness.errors import InputError
            from fairness.model.original import NAMED_BY_USER
            from fairness.model.store import load_model

            # Whoever loads a model through MLflow has named it, and is running its code already.
            self.model = load_model(folder, [*trusted, NAMED_BY_USER])
        self.ambiguous = context.model_config["ambiguous_codes"]
        # Callers in Python catch InputError, which can be imported only now.
        self.input_error, self.refusal = InputError, type("RowsError", (RowsError, InputError), {})
        if self.model.original:
            self.model.original.load()

    # No type hints on the input: MLflow would check rows against them.
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        """Return a prediction for each row of raw columns; with the parameter `scores`, its score and margin too."""
        try:
            rows = _frame(model_input, self.model.interface)
            _refuse_ambiguous_codes(rows, self.ambiguous)
            return self.model.scores(rows) if params and params.get("scores") else self.model.predict(rows)
        except self.input_error as error:
            raise self.refusal(str(error)) from None


set_model(EvenhandModel())
