"""Fitted decision rules. They hold estimators and small arrays, never rows, and draw by the row's hash.

Class and field names are the stored format: keep them, and give new fields defaults.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairness.data.arrays import Array, Bools, Floats
from fairness.model.inputs import Inputs, numbers, probabilities, steady
from fairness.model.scorer import JointScorer
from fairness.model.threads import one_thread


class Rule(ABC):
    """A fitted way to turn inputs into outputs."""

    @abstractmethod
    def predict(self, inputs: Inputs) -> Array:
        """Booleans from a classifier, floats from a regressor."""

    def drawn(self, inputs: Inputs) -> Bools:
        """The rows whose decision depends on the draw."""
        return np.zeros(len(inputs.draws), dtype=bool)


class Vote(Rule):
    """A rule that gives each row a chance of a positive decision."""

    @abstractmethod
    def chance(self, inputs: Inputs) -> Floats:
        """Return each row's chance of a positive decision."""

    def predict(self, inputs: Inputs) -> Bools:
        """Select the rows whose draw is below their chance."""
        return inputs.draws < steady(self.chance(inputs))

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


@dataclass(frozen=True)
class Average(Rule):
    """The weighted mean of regressors, which never has a higher convex loss than drawing one of them."""

    estimators: tuple[Any, ...]
    weights: Floats

    def predict(self, inputs: Inputs) -> Floats:
        """Return the weighted mean of the predictions."""
        return _weighted_sum(self.weights, [inputs.numbers(estimator) for estimator in self.estimators])


@dataclass(frozen=True)
class Mixture(Vote):
    """Several classifiers, of which one is drawn for each row."""

    estimators: tuple[Any, ...]
    weights: Floats

    def chance(self, inputs: Inputs) -> Floats:
        """Return the weight of the classifiers that select the row."""
        return _weighted_sum(self.weights, [inputs.numbers(estimator) for estimator in self.estimators])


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
        with one_thread():
            matrix = self.encoder.transform(inputs.matrix)
        for by, shift in zip(self.groupings, self.shifts, strict=True):
            matrix = matrix - shift[inputs.groups[by]]
        if self.threshold is None:
            return numbers(self.estimator, matrix)
        return probabilities(self.estimator, matrix)[:, 1] > self.threshold


@dataclass(frozen=True)
class Frontier(Vote):
    """Threshold rules on the estimated probabilities of each group and label, usually just one."""

    scorer: JointScorer
    costs: Floats  # a row per threshold rule
    softness: Floats  # likewise; all zero for a sharp threshold
    weights: Floats

    def chance(self, inputs: Inputs) -> Floats:
        """Return the weight of the threshold rules that select the row."""
        return self.chance_at(inputs.once(self.scorer, lambda: self.scorer.table(inputs)))

    def chance_at(self, table: Floats) -> Floats:
        """Like `chance`, for a scorer's table that is at hand."""
        rules = zip(self.costs, self.softness, strict=True)
        return _weighted_sum(self.weights, [selects(costs, softness, table) for costs, softness in rules])


def selects(costs: Floats, softness: Floats, table: Floats) -> Array:
    """Select where the expected cost is negative; with softness, the step becomes a ramp."""
    saving: Floats = -costs @ table - 1e-9  # costs that cancel leave rounding noise
    if not softness.any():
        return saving > 0
    return np.clip(saving / np.maximum(softness @ table, 1e-12), 0.0, 1.0)


def _weighted_sum(weights: Floats, columns: list[Any]) -> Floats:
    total = np.zeros(len(columns[0]))
    for weight, column in zip(weights, columns, strict=True):
        total += weight * column
    return total
