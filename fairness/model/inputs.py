"""What a rule sees of some rows, and how estimators are asked about them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from scipy.special import expit, softmax
from sklearn.utils import _safe_indexing

from fairness.data.arrays import Array, Floats, Ints
from fairness.model.threads import one_thread

T = TypeVar("T")


@dataclass(frozen=True)
class Inputs:
    """Some rows as a rule sees them: the encoded features, a draw per row, and the groups if it may read them."""

    matrix: Any
    draws: Floats  # a hash of each row, in [0, 1)
    groups: Mapping[tuple[str, ...], Ints] = field(default_factory=dict)
    _answers: dict[int, tuple[Any, Any]] = field(default_factory=dict, repr=False, compare=False)

    def take(self, rows: Array) -> "Inputs":
        """Return the rows at these positions."""
        groups = {by: codes[rows] for by, codes in self.groups.items()}
        return Inputs(_safe_indexing(self.matrix, rows), self.draws[rows], groups)

    def once(self, asker: Any, compute: Callable[[], T]) -> T:
        """Return `compute()`, remembered per `asker`, since the points of a curve share their estimators."""
        if id(asker) not in self._answers:
            self._answers[id(asker)] = asker, compute()
        answer: T = self._answers[id(asker)][1]
        return answer

    def __reduce__(self) -> tuple[Any, ...]:
        return Inputs, (self.matrix, self.draws, self.groups)  # object ids mean nothing in another process

    def probabilities(self, estimator: Any, classes: int = 2) -> Floats:
        """Return a classifier's chance of each class on these rows."""
        return self.once(estimator, lambda: probabilities(estimator, self.matrix, classes))

    def numbers(self, estimator: Any) -> Floats:
        """Return an estimator's predictions on these rows."""
        return self.once(estimator, lambda: numbers(estimator, self.matrix))


def probabilities(estimator: Any, matrix: Any, classes: int = 2) -> Floats:
    """A column per class 0..classes-1, from the best that the estimator offers."""
    with one_thread():
        if hasattr(estimator, "predict_proba"):
            known = estimator.predict_proba(matrix)
        elif hasattr(estimator, "decision_function"):
            margins = estimator.decision_function(matrix)
            known = expit(np.c_[-margins, margins]) if margins.ndim == 1 else softmax(margins, axis=1)
        else:
            known = np.asarray(estimator.predict(matrix))[:, None] == estimator.classes_
    table = np.zeros((len(known), classes))
    table[:, np.asarray(estimator.classes_, dtype=int)] = known
    return steady(table)


def numbers(estimator: Any, matrix: Any) -> Floats:
    """Return an estimator's predictions as floats."""
    with one_thread():
        return steady(np.asarray(estimator.predict(matrix), dtype=float).ravel())


def steady(values: Floats) -> Floats:
    """Round off the last bits, which vary with batch size in matrix products."""
    fraction, exponent = np.frexp(values)
    rounded: Floats = np.ldexp(np.round(fraction * 2.0**32), exponent - 32)
    return rounded
