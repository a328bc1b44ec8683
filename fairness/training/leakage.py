"""Detect data leakage: a fitted model, or a fitted part of a learner, that was trained on the rows to be judged.

A model fits its training rows better than any model can fit new ones. So it is set against Evenhand's own learners,
out of sample, on the same features. Slight overfitting goes unnoticed.
"""

import inspect
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_auc_score
from sklearn.utils import get_tags

from fairness.data.arrays import Array, Floats
from fairness.model.inputs import Inputs, class_chances, one_thread
from fairness.training.learners import Learner, reference_learners

MOST_ROWS, LEAST_ROWS = 12_000, 200
# Its share of misranked pairs, or its squared error, must be under this much of the reference's, and by LEAST_LEAD.
SUSPICIOUS_SHARE = 0.7
LEAST_LEAD = 0.04


def seems_trained_on(scores: Floats, inputs: Inputs, labels: Array, references: list[Any]) -> bool:
    """Return whether `scores` fit the labels far better than the best of the unfitted `references` can out of sample.

    The rows must be in no meaningful order. The references are classifiers, or regressors if the labels are numbers.
    """
    references = references or reference_learners(inputs.matrix, classify=False)
    rows, classify = np.flatnonzero(~np.isnan(scores))[:MOST_ROWS], is_classifier(references[0])
    learn, check = rows[len(rows) // 3 :], rows[: len(rows) // 3]
    if len(rows) < LEAST_ROWS or (classify and min(np.bincount(labels[check], minlength=2)) < 10):
        return False

    def error(predicted: Floats) -> float:
        if classify:
            return 1 - float(roc_auc_score(labels[check], predicted))
        return float(np.square(predicted - labels[check]).mean() / max(labels[check].var(), 1e-300))

    own, best = error(scores[check]), np.inf
    for reference in references:
        with one_thread():
            fitted = clone(reference).fit(inputs.take(learn).matrix, labels[learn])
        held_out = inputs.take(check)
        best = min(best, error(held_out.probabilities(fitted)[:, 1] if classify else held_out.numbers(fitted)))
        noise = 1.5 * np.sqrt(best * (1 - min(best, 0.5)) / len(check))
        if own > min(SUSPICIOUS_SHARE * best, best - LEAST_LEAD - noise) and not own < 1e-4 < best - noise:
            return False
    return True


def has_seen_rows(learner: Learner, inputs: Inputs, labels: Array) -> bool:
    """Return whether the learner holds a fitted part that seems to have been trained on these rows.

    Cross-fitting does not refit such a part, so its scores are not out of sample. Each part is checked by itself on the
    columns that it reads, since other parts can dilute it. Then so is the whole, for parts that read derived features.
    """
    if not (parts := fitted_parts(learner.estimator)):
        return False
    rows, classify = (
        np.random.default_rng(0).permutation(len(labels))[:MOST_ROWS],
        learner.estimator_type == "classifier",
    )
    inputs, labels = inputs.take(rows), labels[rows]

    def leaks(scores: Floats, features: Inputs) -> bool:
        target = labels
        if classify:  # a part has its own order of classes, so take the one that its scores rise with
            members = [labels == code for code in np.unique(labels)]
            target = max(members, key=lambda own: np.cov(scores, own)[0, 1]).astype(int)
        return seems_trained_on(scores, features, target, reference_learners(features.matrix, classify=classify))

    for part in parts:
        features = _columns_read_by(part, inputs)
        if (scores := _scores_of(part, features.matrix)) is not None and leaks(scores, features):
            return True
    try:  # on the rows that `seems_trained_on` does not check
        learn = np.arange(len(labels) // 3, len(labels))
        scores = learner.scores(learner.fit(inputs.take(learn).matrix, labels[learn]), inputs)
    except (ValueError, TypeError):  # training the baseline reports it
        return False
    return leaks(scores if scores.ndim == 1 else scores[:, np.bincount(labels).argmax()], inputs)


def fitted_parts(estimator: Any) -> list[Any]:
    """Return the estimators within this one that stay fitted when it is cloned, however deep they sit."""
    return list(_fitted_parts(clone(estimator), {}))


def _fitted_parts(holder: Any, visited: dict[int, Any]) -> Iterator[Any]:
    """`get_params` would miss the parts in a search's grid or behind a function."""
    if id(holder) in visited or isinstance(holder, type):
        return
    visited[id(holder)] = holder
    is_estimator, inner = hasattr(holder, "fit") and hasattr(holder, "__dict__"), list[Any]()
    if isinstance(holder, FrozenEstimator):
        yield holder.estimator
    elif is_estimator and any(name.endswith("_") and not name.startswith("_") for name in vars(holder)):
        yield holder
    elif is_estimator:
        inner = list(vars(holder).values())
    elif isinstance(holder, Mapping | list | tuple):
        inner = list(holder.values() if isinstance(holder, Mapping) else holder)
    elif isinstance(holder, MethodType):
        inner = [holder.__self__]
    elif isinstance(holder, partial):
        inner = [holder.func, holder.args, holder.keywords]
    elif isinstance(holder, FunctionType):
        with suppress(ValueError):  # a variable of its closure is unbound
            names = inspect.getclosurevars(holder)
            inner = [each for each in (*names.nonlocals.values(), *names.globals.values()) if hasattr(each, "fit")]
    for each in inner:
        yield from _fitted_parts(each, visited)


def _columns_read_by(part: Any, inputs: Inputs) -> Inputs:
    names = list(getattr(part, "feature_names_in_", ()))
    if names and isinstance(inputs.matrix, pd.DataFrame) and set(names) <= set(inputs.matrix.columns):
        return Inputs(inputs.matrix[names], inputs.draws)
    return inputs


def _scores_of(part: Any, matrix: Any) -> Floats | None:
    """A supervised part's own output as one number per row; None if it has none, or reads other features."""
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        if is_classifier(part):
            return class_chances(part, matrix)[:, -1]
        if is_regressor(part):
            return np.asarray(part.predict(matrix), dtype=float).reshape(matrix.shape[0])
        if get_tags(part).target_tags.required:  # such as a target encoder
            encoded: Floats = np.asarray(part.transform(matrix), dtype=float).mean(axis=1)
            return encoded
    return None
