"""Fitted decision rules. They hold estimators and small arrays, never rows, and draw by the row's hash.

Class and field names are the stored format: keep them, and give new fields defaults.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.model.inputs import Inputs, numbers, one_thread, probabilities, steady
from fairness.model.scorer import JointScorer, Table

LEAST_MARGIN = 1e-9


class Rule(ABC):
    """A fitted way to turn inputs into outputs."""

    @abstractmethod
    def predict(self, inputs: Inputs) -> Array:
        """Booleans for yes or no, codes for classes and bands, and floats for amounts."""

    def drawn(self, inputs: Inputs) -> Bools:
        """The rows whose decision depends on the draw."""
        return np.zeros(len(inputs), dtype=bool)

    @abstractmethod
    def score(self, inputs: Inputs) -> Floats:
        """Return the number that the rule starts from: a probability, a given score, or a prediction."""

    def leaning(self, inputs: Inputs) -> Floats:
        """Return a number that is higher the more the rule favours selecting a row, and about 0 at its threshold."""
        return self.score(inputs) - 0.5

    def margin(self, inputs: Inputs) -> Floats:
        """Return the leaning, made positive for just the selected rows, also where a draw or a tie decided."""
        leaning = self.leaning(inputs)
        return np.where(self.predict(inputs), np.fmax(leaning, LEAST_MARGIN), np.minimum(leaning, -LEAST_MARGIN))


class Vote(Rule):
    """A rule that gives each row a chance of a positive decision."""

    @abstractmethod
    def chance(self, inputs: Inputs) -> Floats:
        """Return each row's chance of a positive decision."""

    def predict(self, inputs: Inputs) -> Bools:
        """Select the rows whose draw is below their chance."""
        chance = steady(self.chance(inputs))
        return inputs.draws < chance if ((chance > 0) & (chance < 1)).any() else chance > 0

    def drawn(self, inputs: Inputs) -> Bools:
        """Return the rows whose chance is neither 0 nor 1."""
        chance = steady(self.chance(inputs))
        return (chance > 0) & (chance < 1)


@dataclass(frozen=True)
class Threshold(Rule):
    """One classifier, cut at one probability."""

    estimator: Any
    threshold: float = 0.5

    def predict(self, inputs: Inputs) -> Bools:
        """Select the rows whose probability is above the threshold."""
        return inputs.probabilities(self.estimator)[:, 1] > self.threshold

    def score(self, inputs: Inputs) -> Floats:
        """Return the probability."""
        return inputs.probabilities(self.estimator)[:, 1]

    def leaning(self, inputs: Inputs) -> Floats:
        """Return how far the probability is above the threshold."""
        return self.score(inputs) - self.threshold


@dataclass(frozen=True)
class CutOff(Rule):
    """A given score, which is the first column, cut on its own scale. A row with no score is not selected."""

    threshold: float
    inclusive: bool = True

    def predict(self, inputs: Inputs) -> Bools:
        """Select the rows whose score is above the threshold or, if `inclusive`, at it."""
        return self.selects(self.score(inputs))

    def selects(self, scores: Floats) -> Bools:
        """Like `predict`, for scores that are at hand."""
        # A score of 0.7 that was once a 32-bit number, or rounded to be steady, is still at a threshold of 0.7.
        at = np.isclose(scores, self.threshold, rtol=6e-8, atol=0)
        return np.where(at, self.inclusive, scores > self.threshold)

    def score(self, inputs: Inputs) -> Floats:
        """Return the given score."""
        scores: Floats = inputs.matrix[:, 0]
        return scores

    def leaning(self, inputs: Inputs) -> Floats:
        """Return how far the score is above the threshold."""
        return self.score(inputs) - self.threshold


@dataclass(frozen=True)
class Bands(Rule):
    """A score, cut at several rising cut-offs on its own scale. A row with no score is in band 0."""

    cut_offs: tuple[float, ...]
    estimator: Any = None  # whose probability is the score; None for a given score, which is the first column

    def predict(self, inputs: Inputs) -> Ints:
        """Return how many of the cut-offs each score reaches."""
        return self.bands_of(self.score(inputs))

    def bands_of(self, scores: Floats) -> Ints:
        """Like `predict`, for scores that are at hand."""
        bands: Ints = np.sum([CutOff(each).selects(scores) for each in self.cut_offs], axis=0)
        return bands

    def score(self, inputs: Inputs) -> Floats:
        """Return the given score, or the probability."""
        scores: Floats = inputs.matrix[:, 0] if self.estimator is None else inputs.probabilities(self.estimator)[:, 1]
        return scores


@dataclass(frozen=True)
class Likeliest(Rule):
    """One classifier of several classes. The answer is the class whose chance, times its weight, is highest."""

    estimator: Any
    weights: Floats

    def predict(self, inputs: Inputs) -> Ints:
        """Return the code of each row's class."""
        return self.classes_of(self.chances(inputs))

    def classes_of(self, chances: Floats) -> Ints:
        """Like `predict`, for chances that are at hand."""
        classes: Ints = (chances * self.weights).argmax(axis=1)
        return classes

    def chances(self, inputs: Inputs) -> Floats:
        """Return a column per class."""
        return inputs.probabilities(self.estimator, len(self.weights))

    def score(self, inputs: Inputs) -> Floats:
        """Return the chance of the class that it answers."""
        return self.chances(inputs)[np.arange(len(inputs)), self.predict(inputs)]


@dataclass(frozen=True)
class GivenClass(Rule):
    """The class that a given model answers, whose code is the first column."""

    def predict(self, inputs: Inputs) -> Ints:
        """Return the code of each row's class, or -1 where it has none."""
        codes: Ints = np.nan_to_num(inputs.matrix[:, 0], nan=-1).astype(np.intp)
        return codes

    def score(self, inputs: Inputs) -> Floats:
        """Return NaN: the model gives no chances."""
        return np.full(len(inputs), np.nan)


@dataclass(frozen=True)
class Average(Rule):
    """The weighted mean of regressors, which never has a higher convex loss than drawing one of them."""

    estimators: tuple[Any, ...]
    weights: Floats

    def predict(self, inputs: Inputs) -> Floats:
        """Return the weighted mean of the predictions."""
        return _weighted_sum(self.weights, [inputs.numbers(estimator) for estimator in self.estimators])

    def score(self, inputs: Inputs) -> Floats:
        """Return the prediction."""
        return self.predict(inputs)


@dataclass(frozen=True)
class Mixture(Vote):
    """Several classifiers, of which one is drawn for each row."""

    estimators: tuple[Any, ...]
    weights: Floats

    def chance(self, inputs: Inputs) -> Floats:
        """Return the weight of the classifiers that select the row."""
        return _weighted_sum(self.weights, [inputs.numbers(estimator) for estimator in self.estimators])

    def score(self, inputs: Inputs) -> Floats:
        """Return the classifiers' mean probability."""
        return _weighted_sum(self.weights, [probabilities(each, inputs.matrix)[:, 1] for each in self.estimators])


@dataclass(frozen=True)
class GroupThresholds(Vote):
    """Per group, a constant chance plus weighted steps `sign * score > sign * threshold`.

    The tables' last row is for people with no group.
    """

    estimator: Any
    by: tuple[str, ...]
    constants: Floats
    weights: Floats
    signs: Floats
    thresholds: Floats

    def chance(self, inputs: Inputs) -> Floats:
        """Return the chance that the row's score and group give."""
        return self.chance_at(inputs.probabilities(self.estimator)[:, 1], inputs.groups[self.by])

    def score(self, inputs: Inputs) -> Floats:
        """Return the probability."""
        return inputs.probabilities(self.estimator)[:, 1]

    def leaning(self, inputs: Inputs) -> Floats:
        """Return how far the probability is above the mean threshold of the row's group."""
        middle = (self.weights * self.thresholds).sum(axis=1) / np.maximum(self.weights.sum(axis=1), 1e-12)
        leaning: Floats = self.score(inputs) - middle[inputs.groups[self.by]]
        return leaning

    def chance_at(self, scores: Floats, groups: Array) -> Floats:
        """Like `chance`, for scores that are at hand."""
        signs = self.signs[groups]
        steps = signs * scores[:, None] > signs * self.thresholds[groups]
        chance: Floats = self.constants[groups] + (self.weights[groups] * steps).sum(axis=1)
        return chance


@dataclass(frozen=True)
class Decorrelated(Rule):
    """An estimator on features from which each group's mean shift has been taken."""

    encoder: Any
    groupings: tuple[tuple[str, ...], ...]
    shifts: tuple[Floats, ...]  # per grouping, a row per group and a last one for no group
    estimator: Any
    threshold: float | None  # None for regression

    def predict(self, inputs: Inputs) -> Array:
        """Take the row's group shifts from its features, and ask the estimator."""
        return self.score(inputs) if self.threshold is None else self.score(inputs) > self.threshold

    def leaning(self, inputs: Inputs) -> Floats:
        """Return how far the probability is above the threshold."""
        return self.score(inputs) - (self.threshold or 0.0)

    def score(self, inputs: Inputs) -> Floats:
        """Return the estimator's probability, or its prediction, for the shifted features."""
        with one_thread():
            matrix = self.encoder.transform(inputs.matrix)
        for by, shift in zip(self.groupings, self.shifts, strict=True):
            matrix = matrix - shift[inputs.groups[by]]
        if self.threshold is None:
            return numbers(self.estimator, matrix)
        return probabilities(self.estimator, matrix)[:, 1]


@dataclass(frozen=True)
class Frontier(Vote):
    """Threshold rules on the estimated probabilities of each group and label, usually just one."""

    scorer: JointScorer
    costs: Floats  # a row per threshold rule
    softness: Floats  # likewise; all zero for a sharp threshold
    weights: Floats

    def chance(self, inputs: Inputs) -> Floats:
        """Return the weight of the threshold rules that select the row."""
        return self.chance_at(self._table(inputs))

    @property
    def is_sharp(self) -> bool:
        """Whether it is one threshold, and so draws nothing."""
        return len(self.weights) == 1 and not self.softness.any()

    def predict(self, inputs: Inputs) -> Bools:
        """Select the rows with a saving; or, unless the rule is sharp, those whose draw is below their chance."""
        return savings(self.costs[0], self._table(inputs)) > 0 if self.is_sharp else super().predict(inputs)

    def drawn(self, inputs: Inputs) -> Bools:
        """Return the rows whose chance is neither 0 nor 1."""
        return np.zeros(len(inputs), dtype=bool) if self.is_sharp else super().drawn(inputs)

    def score(self, inputs: Inputs) -> Floats:
        """Return the unmitigated classifier's probability."""
        return inputs.probabilities(self.scorer.estimator)[:, 1]

    def leaning(self, inputs: Inputs) -> Floats:
        """Return the expected saving from selecting the row, with the limits priced in."""
        return steady(-(self.weights @ self.costs) @ self._table(inputs))

    def _table(self, inputs: Inputs) -> Table:
        return inputs.once(self.scorer, lambda: self.scorer.table(inputs))

    def chance_at(self, table: Table) -> Floats:
        """Like `chance`, for a scorer's table that is at hand."""
        rules = zip(self.costs, self.softness, strict=True)
        return _weighted_sum(self.weights, [selects(costs, softness, table) for costs, softness in rules])


def savings(costs: Floats, table: Table) -> Floats:
    """Return what selecting each row is expected to save."""
    saving: Floats = -costs @ table - 1e-9  # costs that cancel leave rounding noise
    return saving


def selects(costs: Floats, softness: Floats, table: Table) -> Array:
    """Select where the expected cost is negative; with softness, the step becomes a ramp."""
    saving = savings(costs, table)
    if not softness.any():
        return saving > 0
    return np.clip(saving / np.maximum(softness @ table, 1e-12), 0.0, 1.0)


def _weighted_sum(weights: Floats, columns: list[Any]) -> Floats:
    total = np.zeros(len(columns[0]))
    for weight, column in zip(weights, columns, strict=True):
        total += weight * column
    return total
