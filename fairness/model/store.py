"""A model on disk: `model.json` for the interface and rule, `estimators.skops` for the estimators. No pickle."""

import json
import sys
from collections.abc import Iterable, Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import skops.io

from fairness.errors import InputError, listing
from fairness.model import priced, reduced, rules, scorer
from fairness.model.original import NAMED_BY_USER, Original, same_model
from fairness.model.reference import Reference
from fairness.model.served import Interface, KnownGroups, Model

FORMAT = 1
_PARTS = {
    part.__name__: part
    for part in (
        rules.Threshold,
        rules.CutOff,
        rules.Bands,
        rules.Likeliest,
        rules.GivenClass,
        rules.Average,
        rules.Mixture,
        rules.GroupThresholds,
        rules.Decorrelated,
        rules.Frontier,
        reduced.Reduced,
        reduced.Held,
        scorer.JointScorer,
        scorer.GroupEffect,
        *priced.PARTS,
    )
}
# Beyond skops' own defaults. MLflow would take this list from the model itself, which protects no one.
TRUSTED_TYPES = (
    "builtins.bytearray",
    "collections.OrderedDict",
    "collections.defaultdict",
    "fairness.model.adapters.GivenChances",
    "fairness.model.adapters.GivenNumber",
    "fairness.model.adapters.GivenScore",
    "fairness.model.adapters.Oriented",
    "fairness.model.adapters.SomeClasses",
    "functools.partial",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "lightgbm.sklearn.LGBMRegressor",
    "numpy.dtype",
    "numpy.number",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.model_selection._split.KFold",
    "sklearn.model_selection._split.StratifiedKFold",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils.validation.check_array",
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
    "xgboost.sklearn.XGBRegressor",
)
_TRUSTED_PREFIXES = (
    "sklearn._loss.",
    "_loss.Cy",
    "sklearn.metrics._classification.",
    "sklearn.metrics._ranking.",
    "sklearn.metrics._regression.",
)
_ROW_ATTRIBUTES = ("_fit_X", "support_vectors_", "X_train_", "X_fit_", "X_", "component_indices_")
_UNNEEDED_ROW_ATTRIBUTES = ("_sample_weight", "oob_decision_function_", "oob_prediction_")


def save_model(model: Model, folder: Path) -> None:
    """Write the model's files into `folder`. Raise InputError if an estimator cannot be saved."""
    estimators: list[Any] = []
    state = {
        "format": FORMAT,
        "interface": model.interface.model_dump(mode="json"),
        "rule": _to_state(model.rule, estimators),
        "unmitigated": _to_state(model.unmitigated, estimators),
        "reference": model.reference and model.reference.model_dump(mode="json"),
        "inferred": [known.model_dump(mode="json") for known in model.inferred],
    }
    for owner in _objects(estimators):
        for name in _UNNEEDED_ROW_ATTRIBUTES:
            if getattr(owner, "__dict__", {}).get(name) is not None:
                setattr(owner, name, None)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.json").write_text(json.dumps(state, allow_nan=False), encoding="utf-8")
    try:
        packed = skops.io.dumps(estimators, compression=8, compresslevel=1)
    except Exception as error:  # whatever the estimator's own way of being saved raises
        raise InputError(f"The reason: {_unsavable(error)}.") from None
    (folder / "estimators.skops").write_bytes(packed)
    if model.original:
        (folder / "original.zip").write_bytes(model.original.archive)


def load_model(folder: Path, trusted: Iterable[str] = ()) -> Model:
    """Read a model that `save_model` wrote, refusing any type that is not trusted.

    `trusted` names the types that the user vouches for, beyond our own list, and the URI of a fitted model
    that this one carries. Logged models import this function.
    """
    state = _read_state(folder)
    trusted = list(trusted)
    found = skops.io.get_untrusted_types(file=folder / "estimators.skops")
    if unknown := _untrusted(found, trusted):
        raise InputError(
            f"The model holds types that are not trusted: {', '.join(map(repr, unknown))}. If you know where it "
            "came from, name them in model.trusted_types, with --trust, or in EVENHAND_TRUSTED_TYPES."
        )
    estimators = skops.io.load(folder / "estimators.skops", trusted=found)
    interface, original = Interface.model_validate(state["interface"]), None
    if carried := interface.carried:
        consent = any(name == NAMED_BY_USER or same_model(name, carried.uri) for name in trusted)
        original = Original((folder / "original.zip").read_bytes(), carried.uri, consent, carried.environment)
    rule, unmitigated = (_from_state(state.get(key), estimators) for key in ("rule", "unmitigated"))
    reference = Reference.model_validate(state["reference"]) if state.get("reference") else None
    inferred = tuple(map(KnownGroups.model_validate, state.get("inferred", ())))
    return Model(interface, rule, unmitigated, original, reference, inferred)


def load_interface(folder: Path) -> Interface:
    """Read what a saved model takes and answers. That needs no trust, since no estimator is loaded."""
    return Interface.model_validate(_read_state(folder)["interface"])


def _read_state(folder: Path) -> Any:
    try:
        state = json.loads((folder / "model.json").read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(f"{folder} holds no readable Evenhand model ({error}). Check the model's URI.") from None
    if state["format"] > FORMAT:
        raise InputError(f"The model has format {state['format']}, from a later release. Upgrade Evenhand.")
    return state


def packages_needed(folder: Path) -> list[str]:
    """Return the packages, other than scikit-learn's own, whose types a saved model holds."""
    found = {name.partition(".")[0] for name in skops.io.get_untrusted_types(file=folder / "estimators.skops")}
    return sorted(found - {"fairness", "sklearn", "numpy", "scipy", "_loss", *sys.stdlib_module_names})


def storage_problem(fitted: object, trusted: Iterable[str] = ()) -> str | None:
    """Say what would keep a fitted rule or estimator from being stored or opened again, if anything would."""
    estimators: list[Any] = []
    _to_state(fitted, estimators)
    try:
        found = skops.io.get_untrusted_types(data=skops.io.dumps(estimators))
    except Exception as error:  # whatever the estimator's own way of being saved raises
        return _unsavable(error)
    if nameless := [name for name in found if "<" in name or name.startswith("__main__.")]:
        return f"it holds {listing(nameless)}, which no other process can import. Define that in a module"
    if unknown := _untrusted(found, trusted):
        return f"it holds types that are not trusted: {', '.join(map(repr, unknown))}. Name them in model.trusted_types"
    return None


def _unsavable(error: Exception) -> str:
    return f"it cannot be saved without pickle ({type(error).__name__}), so use parts that skops can store"


def _untrusted(found: Iterable[str], trusted: Iterable[str]) -> list[str]:
    allowed = {*TRUSTED_TYPES, *trusted}
    return [name for name in found if name not in allowed and not name.startswith(_TRUSTED_PREFIXES)]


def stores_rows(fitted: object) -> bool:
    """Return whether a rule or estimator keeps training rows, as nearest neighbours and kernel methods do."""
    estimators: list[Any] = []
    _to_state(fitted, estimators)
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
    if not any(value is known for known in estimators):
        estimators.append(value)
    return {"estimator": next(at for at, known in enumerate(estimators) if known is value)}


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
