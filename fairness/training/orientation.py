"""Keep a classifier's own settings meaning what they do when it is fitted alone.

Evenhand calls the positive class 1, whatever the user calls it. A learner's class weights and monotonic constraints
speak of the user's classes, in their sorted order.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from fairness.data.arrays import Array
from fairness.data.labels import meaning
from fairness.data.values import value_key
from fairness.errors import InputError, listing
from fairness.model.adapters import Oriented
from fairness.training.learners import Learner
from fairness.training.objectives import ErrorCost

_MONOTONIC = ("monotonic_cst", "monotone_constraints")


def oriented(learner: Learner, answers: Sequence[Any], labels: Array) -> Learner:
    """Return the learner with its settings put in terms of 0 and 1. `answers` are the negative and positive class."""
    settings = _settings(learner.estimator, ("class_weight", "scale_pos_weight", *_MONOTONIC))
    if not settings:
        return learner
    flipped = type(answers[0]) is type(answers[1]) and bool(answers[1] < answers[0])
    classes, order = (answers[::-1], slice(None, None, -1)) if flipped else (answers, slice(None))
    weights = np.ones(2)  # in the order of `classes`
    for name, setting in settings.items():
        if name.endswith("scale_pos_weight"):
            weights[1] *= setting
        elif name.endswith("class_weight") and isinstance(setting, Mapping):
            weights *= _by_position(setting, classes)
        elif name.endswith("class_weight"):  # "balanced"
            weights *= (len(labels) / 2 / np.maximum(np.bincount(labels, minlength=2), 1))[order]

    def translated(estimator: Any) -> Any:
        named = _settings(estimator, ("class_weight",)).items()
        by_position = {
            key: dict(enumerate(_by_position(own, classes))) for key, own in named if isinstance(own, Mapping)
        }
        estimator = clone(estimator).set_params(**by_position)
        return Oriented(estimator, flipped=True) if flipped else estimator

    dense = None if learner.dense_estimator is None else translated(learner.dense_estimator)
    negative, positive = weights[order].tolist()
    return replace(
        learner, estimator=translated(learner.estimator), dense_estimator=dense, class_weights=(negative, positive)
    )


def with_class_weights(learner: Learner, objective: ErrorCost) -> tuple[Learner, ErrorCost]:
    """Make a learner's class weights the costs of its errors, unless the user set another objective than accuracy.

    Otherwise mitigation, in search of accuracy, would undo them.
    """
    negative, positive = learner.class_weights
    if negative == positive or objective.metric != "accuracy":
        return learner, objective
    costs = replace(objective, metric="cost", false_positive=negative, false_negative=positive)
    if "balanced" in map(str, _settings(learner.estimator, ("class_weight",)).values()):
        costs = replace(objective, metric="balanced_accuracy")
    return replace(learner, plain_threshold=learner.plain_threshold or 0.5), costs


def is_monotonic(learner: Learner) -> bool:
    """Return whether the learner has monotonic constraints."""
    return bool(_settings(_unfrozen(learner.estimator), _MONOTONIC))


def _unfrozen(estimator: Any) -> Any:
    """A FrozenEstimator does not list the settings of what it holds."""
    while isinstance(estimator, Oriented | FrozenEstimator):
        estimator = estimator.estimator
    return estimator


def _settings(estimator: Any, endings: tuple[str, ...]) -> dict[str, Any]:
    return {name: own for name, own in estimator.get_params().items() if name.endswith(endings) and own is not None}


def _by_position(weights: Mapping[Any, float], classes: Sequence[Any]) -> list[float]:
    given = {meaning(value_key(key)): float(weight) for key, weight in weights.items()}
    keys = [meaning(value_key(name)) for name in classes]
    if set(given) <= set(keys):
        return [given.get(key, 1.0) for key in keys]
    if set(given) <= {False, True}:  # 0 and 1, as the learner would need them for labels that are text
        return [given.get(key, 1.0) for key in (False, True)]
    raise InputError(
        f"class_weight names {listing(weights)}, but the label's classes are {listing(classes)}. Use those."
    )
