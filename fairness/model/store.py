"""A model on disk: `model.json` for the interface and rule, `estimators.skops` for the estimators. No pickle."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import skops.io

from fairness.errors import InputError, listing
from fairness.model import rules, scorer
from fairness.model.served import Interface, Model

FORMAT = 1
_PARTS = {
    part.__name__: part
    for part in (
        rules.Threshold,
        rules.Average,
        rules.Mixture,
        rules.GroupThresholds,
        rules.Decorrelated,
        rules.Frontier,
        scorer.JointScorer,
        scorer.GroupEffect,
    )
}
# Beyond skops' own defaults. MLflow would take this list from the model itself, which protects no one.
TRUSTED_TYPES = (
    "functools.partial",
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils.validation.check_array",
)
_TRUSTED_PREFIXES = ("sklearn._loss.", "_loss.Cy")
_ROW_ATTRIBUTES = ("_fit_X", "support_vectors_", "X_train_", "X_fit_", "X_", "component_indices_")
_UNNEEDED_ROW_ATTRIBUTES = ("_sample_weight", "oob_decision_function_", "oob_prediction_")


def save_model(model: Model, folder: Path) -> None:
    """Write the model's two files into `folder`."""
    estimators: list[Any] = []
    state = {
        "format": FORMAT,
        "interface": model.interface.model_dump(mode="json"),
        "rule": _to_state(model.rule, estimators),
    }
    for owner in _objects(estimators):
        for name in _UNNEEDED_ROW_ATTRIBUTES:
            if getattr(owner, "__dict__", {}).get(name) is not None:
                setattr(owner, name, None)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.json").write_text(json.dumps(state, allow_nan=False), encoding="utf-8")
    skops.io.dump(estimators, folder / "estimators.skops", compression=8, compresslevel=1)


def load_model(folder: Path, trusted: Iterable[str] = ()) -> Model:
    """Read a model that `save_model` wrote, refusing any type that is not trusted.

    `trusted` names the types that the user vouches for, beyond our own list. Logged models import this function.
    """
    try:
        state = json.loads((folder / "model.json").read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(f"{folder} holds no readable Evenhand model ({error}). Check the model's URI.") from None
    if state["format"] > FORMAT:
        raise InputError(f"The model has format {state['format']}, from a later release. Upgrade Evenhand.")
    allowed = {*TRUSTED_TYPES, *trusted}
    found = skops.io.get_untrusted_types(file=folder / "estimators.skops")
    if unknown := [name for name in found if name not in allowed and not name.startswith(_TRUSTED_PREFIXES)]:
        raise InputError(
            f"The model holds types that are not trusted: {', '.join(map(repr, unknown))}. If you know where it "
            "came from, name them in model.trusted_types, with --trust, or in EVENHAND_TRUSTED_TYPES."
        )
    estimators = skops.io.load(folder / "estimators.skops", trusted=found)
    return Model(Interface.model_validate(state["interface"]), _from_state(state["rule"], estimators))


def stores_rows(rule: rules.Rule) -> bool:
    """Whether an estimator keeps training rows, as nearest neighbours and kernel methods do."""
    estimators: list[Any] = []
    _to_state(rule, estimators)
    return any(name in getattr(owner, "__dict__", {}) for owner in _objects(estimators) for name in _ROW_ATTRIBUTES)


def _objects(root: Any) -> Iterator[Any]:
    """Everything reachable through attributes and containers."""
    seen, waiting = set(), [root]
    while waiting:
        item = waiting.pop()
        if id(item) in seen or isinstance(item, type):
            continue
        seen.add(id(item))
        yield item
        if isinstance(item, dict):
            waiting += item.values()
        elif isinstance(item, list | tuple):
            waiting += item
        elif not callable(item):
            waiting += getattr(item, "__dict__", {}).values()


def _to_state(value: Any, estimators: list[Any]) -> Any:
    if type(value) in _PARTS.values():
        parts = {field.name: _to_state(getattr(value, field.name), estimators) for field in fields(value)}
        return {"part": type(value).__name__, "fields": parts}
    if isinstance(value, np.ndarray):
        return {"array": value.tolist()}
    if isinstance(value, tuple):
        return [_to_state(item, estimators) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    estimators.append(value)
    return {"estimator": len(estimators) - 1}


def _from_state(state: Any, estimators: list[Any]) -> Any:
    if isinstance(state, list):
        return tuple(_from_state(item, estimators) for item in state)
    if not isinstance(state, dict):
        return state
    if "array" in state:
        return np.array(state["array"], dtype=float)
    if "estimator" in state:
        return estimators[state["estimator"]]
    if state["part"] not in _PARTS:
        raise InputError(f"The model has the unknown part {listing([state['part']])}. Upgrade Evenhand.")
    return _PARTS[state["part"]](**{name: _from_state(item, estimators) for name, item in state["fields"].items()})
