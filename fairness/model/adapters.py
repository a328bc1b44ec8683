"""Small estimators that make a given score, or a learner with its own order of classes, look like any other.

They are stored inside models: keep their names and attributes.
"""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.isotonic import isotonic_regression

from fairness.data.arrays import Array, Floats
from fairness.model.inputs import class_chances, weight_keyword

KNOTS = 40
ROWS_PER_KNOT = 200


class GivenScore(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Turns the first column, a score on any scale, into the chance of a positive label. It keeps the score's order."""

    def fit(self, matrix: Floats, labels: Array, sample_weight: Floats | None = None) -> Self:
        """Measure the label's rate in bands of the score. A row with no score counts as the lowest."""
        known = ~np.isnan(matrix[:, 0])
        scores, labels = matrix[known, 0], labels[known]
        weights = np.ones(len(scores)) if sample_weight is None else sample_weight[known]
        bands = int(np.clip(len(scores) // ROWS_PER_KNOT, 4, KNOTS))
        edges = np.unique(np.quantile(scores[:100_000], np.linspace(0, 1, bands + 1)[1:-1]))
        band = np.searchsorted(edges, scores, side="right")
        sizes, sums, hits = (np.bincount(band, weights * each) for each in (1, scores, labels))
        used = sizes > 0
        knots, rates = (
            sums[used] / sizes[used],
            isotonic_regression(hits[used] / sizes[used], sample_weight=sizes[used]),
        )
        # Scores beyond the outer bands, and within a level stretch, still rank: nobody is tied who was not.
        reach = 3 * (np.ptp(knots) or 1.0)
        self.knots_ = np.r_[knots[0] - reach, knots, knots[-1] + reach]
        self.chances_ = 0.98 * np.r_[0.0, rates, 1.0] + 0.02 * np.linspace(0, 1, len(self.knots_))
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, matrix: Floats) -> Floats:
        """Return the chances of a negative and of a positive label."""
        chances = np.nan_to_num(np.interp(matrix[:, 0], self.knots_, self.chances_))
        return np.column_stack([1 - chances, chances])


class GivenNumber(BaseEstimator):  # type: ignore[misc]
    """A regressor whose prediction is the first column."""

    def fit(self, matrix: Floats, labels: Array, sample_weight: Floats | None = None) -> Self:
        """Learn nothing."""
        return self

    def predict(self, matrix: Floats) -> Floats:
        """Return the first column."""
        return matrix[:, 0]


class GivenChances(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier whose chances are the first columns, one for each of so many `classes`."""

    def __init__(self, classes: int) -> None:
        self.classes = classes

    @property
    def classes_(self) -> Array:
        """The codes of the classes."""
        return np.arange(self.classes)

    def fit(self, matrix: Floats, labels: Array, sample_weight: Floats | None = None) -> Self:
        """Learn nothing."""
        return self

    def predict_proba(self, matrix: Floats) -> Floats:
        """Return the first columns."""
        return matrix[:, : self.classes]


class SomeClasses(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that gets the classes of its rows numbered without a gap, as some libraries demand."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, matrix: Any, labels: Array, sample_weight: Floats | None = None) -> Self:
        """Fit a clone of the estimator."""
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self.estimator_ = _fitted_clone(self.estimator, matrix, codes, sample_weight)
        return self

    def predict_proba(self, matrix: Any) -> Floats:
        """Return the chance of each of `classes_`."""
        return class_chances(self.estimator_, matrix)


class Oriented(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that keeps its own order of classes, where Evenhand calls the positive one 1.

    With `flipped`, the positive class is the estimator's first, so its class weights and monotonic constraints mean
    what they would mean if it were fitted alone.
    """

    def __init__(self, estimator: Any, flipped: bool) -> None:
        self.estimator, self.flipped = estimator, flipped

    def fit(self, matrix: Any, labels: Array, sample_weight: Floats | None = None) -> Self:
        """Fit a clone of the estimator. A `FrozenEstimator` stays as it is."""
        labels = np.asarray(labels)
        self.estimator_ = _fitted_clone(self.estimator, matrix, 1 - labels if self.flipped else labels, sample_weight)
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, matrix: Any) -> Floats:
        """Return the chances of a negative and of a positive label."""
        chances = class_chances(self.estimator_, matrix)
        return chances[:, ::-1] if self.flipped else chances

    def predict(self, matrix: Any) -> Array:
        """Return 1 where the positive class is the likelier."""
        return (self.predict_proba(matrix)[:, 1] > 0.5).astype(int)


def _fitted_clone(estimator: Any, matrix: Any, labels: Array, weights: Floats | None) -> Any:
    keyword = weight_keyword(estimator)
    return clone(estimator).fit(matrix, labels, **({} if weights is None or keyword is None else {keyword: weights}))
