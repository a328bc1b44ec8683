"""A rule's inputs, and reproducible calls of estimators on them: hashed draws, one thread, stable rounding."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from scipy.special import expit, softmax
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import ThreadpoolController

from fairness.data.arrays import Array, Floats, Ints
from fairness.data.hashing import hash_rows, uniform

T = TypeVar("T")

STEPS_PER_SPREAD = 16
# No round number should lie on the edge of a step, since people's amounts often are round.
_OFFSET = 0.381966


class Inputs:
    """Some rows as a rule sees them.

    Parameters
    ----------
    matrix
        What the label's estimator takes.
    draws
        A number in [0, 1) per row, or a function that makes them if a rule turns out to need them.
    groups
        Each row's group, for a rule that may read it.
    encoded
        The features as plain numbers, where `matrix` is something else, such as a frame of named columns.
    """

    def __init__(
        self,
        matrix: Any,
        draws: Floats | Callable[[], Floats],
        groups: Mapping[tuple[str, ...], Ints] | None = None,
        encoded: Floats | None = None,
    ) -> None:
        self.matrix, self._draws, self.groups, self._encoded = matrix, draws, groups or {}, encoded
        self._answers: dict[int, tuple[Any, Any]] = {}
        self._predictions: dict[int, tuple[Any, Floats]] = {}  # those answers that have a line per row

    def __len__(self) -> int:
        return int(self.matrix.shape[0]) if hasattr(self.matrix, "shape") else len(self.matrix)

    @cached_property
    def draws(self) -> Floats:
        """Each row's draw."""
        return self._draws() if callable(self._draws) else self._draws

    @cached_property
    def encoded(self) -> "Inputs":
        """The same rows as Evenhand's own learners take them."""
        return self if self._encoded is None else Inputs(self._encoded, lambda: self.draws, self.groups)

    def take(self, rows: Array) -> "Inputs":
        """Return the rows at these positions."""
        groups = {by: codes[rows] for by, codes in self.groups.items()}
        encoded = None if self._encoded is None else self._encoded[rows]
        return Inputs(_safe_indexing(self.matrix, rows), lambda: self.draws[rows], groups, encoded)

    def head(self, rows: int) -> "Inputs":
        """Return the first rows, with what the estimators have already said of them."""
        head = self.take(np.arange(rows))
        for part, whole in ((head, self), (head.encoded, self.encoded)):
            part._predictions = {key: (estimator, said[:rows]) for key, (estimator, said) in whole._predictions.items()}
        return head

    def once(self, asker: Any, compute: Callable[[], T]) -> T:
        """Return `compute()`, remembered per `asker`, since the points of a curve share their estimators."""
        answer: T = _remembered(self._answers, asker, compute)
        return answer

    def __reduce__(self) -> tuple[Any, ...]:
        return Inputs, (self.matrix, self.draws, self.groups, self._encoded)  # object ids mean nothing elsewhere

    def probabilities(self, estimator: Any, classes: int = 2) -> Floats:
        """Return a classifier's chance of each class on these rows."""
        return _remembered(self._predictions, estimator, lambda: probabilities(estimator, self.matrix, classes))

    def numbers(self, estimator: Any) -> Floats:
        """Return an estimator's predictions on these rows."""
        return _remembered(self._predictions, estimator, lambda: numbers(estimator, self.matrix))


def _remembered(answers: dict[int, tuple[Any, T]], asker: Any, compute: Callable[[], T]) -> T:
    if id(asker) not in answers:
        answers[id(asker)] = asker, compute()  # holding the asker keeps its id from being reused
    return answers[id(asker)][1]


def class_chances(estimator: Any, matrix: Any) -> Floats:
    """Return a column for each of the estimator's own classes, from the best that it offers."""
    matrix = _own_copy(matrix)
    with one_thread():
        if hasattr(estimator, "predict_proba"):
            return np.asarray(estimator.predict_proba(matrix), dtype=float)
        if hasattr(estimator, "decision_function"):
            margins = estimator.decision_function(matrix)
            return np.asarray(expit(np.c_[-margins, margins]) if margins.ndim == 1 else softmax(margins, axis=1))
        return np.asarray(np.asarray(estimator.predict(matrix))[:, None] == estimator.classes_, dtype=float)


def _own_copy(matrix: Any) -> Any:
    """A pipeline's step may change a frame in place, and other estimators get the same one."""
    return matrix.copy(deep=False) if isinstance(matrix, pd.DataFrame) else matrix


def probabilities(estimator: Any, matrix: Any, classes: int = 2) -> Floats:
    """Return a column per class 0..classes-1, also for classes that the estimator never saw."""
    known = class_chances(estimator, matrix)
    table = np.zeros((len(known), classes))
    table[:, np.asarray(estimator.classes_, dtype=int)] = known
    return steady(table)


def weight_keyword(estimator: Any) -> str | None:
    """Return the keyword of `fit` that carries sample weights to the estimator's last step, if that takes them."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return (keyword := weight_keyword(last)) and f"{name}__{keyword}"
    if hasattr(estimator, "flipped"):  # our own wrapper, which passes them on
        return weight_keyword(estimator.estimator) and "sample_weight"
    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    is_search = hasattr(estimator, "estimator") and hasattr(estimator, "refit")  # it hands its keywords on
    return weight_keyword(estimator.estimator) if is_search else None


def numbers(estimator: Any, matrix: Any) -> Floats:
    """Return an estimator's predictions as floats."""
    with one_thread():
        return steady(np.asarray(estimator.predict(_own_copy(matrix)), dtype=float).ravel())


def steady(values: Floats) -> Floats:
    """Round off the last bits, which vary with batch size in matrix products."""
    fraction, exponent = np.frexp(values)
    rounded: Floats = np.ldexp(np.round(fraction * 2.0**32), exponent - 32)
    return rounded


def draw_steps(rows: Any) -> tuple[float, ...]:
    """Return each column's step: a round share of its spread, or 0 for one that is left as it is."""
    steps = []
    for column in _columns(rows):
        values = column.dropna().to_numpy(dtype=float) if column.dtype.kind in "iuf" else np.zeros(0)
        distinct = np.unique(values[np.isfinite(values)])
        spread = np.ptp(np.quantile(distinct, [0.25, 0.75])) if len(distinct) else 0.0
        steps.append(float(f"{spread / STEPS_PER_SPREAD:.1g}"))
    return tuple(steps)


def draws(rows: Any, steps: Sequence[float], key: int) -> Floats:
    """Return a number in [0, 1) for each row of whatever an estimator takes. It follows from the row alone.

    Numbers are cut into `steps` first, or a refused applicant could draw again by adding a cent to their income.
    With no `steps`, every digit counts.
    """
    if any(steps):
        columns = [
            np.floor(pd.to_numeric(column, errors="coerce").astype(float) / step + _OFFSET) if step else column
            for column, step in zip(_columns(rows), steps, strict=True)
        ]
        rows = pd.DataFrame({position: column.array for position, column in enumerate(columns)})
    return uniform(hash_rows(rows), "draw", key)


def _columns(rows: Any) -> list[pd.Series]:
    """None for sparse matrices and texts, which hold counts and words more than amounts."""
    if isinstance(rows, np.ndarray) and rows.ndim == 2:
        rows = pd.DataFrame(rows, copy=False)
    return [column for _, column in rows.items()] if isinstance(rows, pd.DataFrame) else []


@cache
def _controller() -> Any:
    import sklearn  # noqa: F401  (loads the OpenMP runtime that the controller has to find)

    return ThreadpoolController().select(user_api="openmp")


def one_thread() -> Any:
    """Return a context in which OpenMP uses one thread. Its limit belongs to the calling thread.

    Sums then add up in the same order on every machine, and OpenMP does not spin on cores that are busy.
    """
    return _controller().limit(limits=1)


def run_all(jobs: Iterable[Callable[[], T]], n_jobs: int | None) -> list[T]:
    """Run the jobs on `n_jobs` threads, and return their results in order."""
    workers = effective_n_jobs(n_jobs)
    if workers == 1:
        return [job() for job in jobs]
    # scikit-learn swaps the process's warning filters during a fit, and fits side by side can leave them emptied.
    with warnings.catch_warnings(), ThreadPoolExecutor(workers) as pool:
        return list(pool.map(lambda job: job(), jobs))
