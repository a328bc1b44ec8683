"""What a model should be good at, as a cost per row, and whether one model is measurably better than another."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
from scipy.special import ndtri

from fairness.assessment.losses import LOSSES
from fairness.assessment.samples import share
from fairness.config.schema import Costs, ObjectiveSetting
from fairness.constraints import LossName
from fairness.data.arrays import Array, Floats, Ints
from fairness.results.audit import Metric, Scores

# A model that keeps less of the baseline's gain over a constant is near-constant, however many rows show it.
LEAST_GAIN_KEPT = 0.1


@dataclass(frozen=True)
class Objective(ABC):
    """A cost per row, whose mean a model should keep low. Users see it under the name `metric`."""

    metric: Metric
    weights: Floats | None = field(default=None, kw_only=True, compare=False)  # of the rows, with a mean of 1

    def on(self, weights: Floats | None) -> Self:
        """Return the objective for rows with these weights, or with none."""
        return replace(self, weights=None if weights is None else weights / (weights.mean() or 1.0))

    def _weighted(self, costs: Array) -> Floats:
        return costs if self.weights is None else costs * self.weights

    @abstractmethod
    def costs(self, labels: Array, outputs: Array) -> Floats:
        """Return each row's cost."""

    @abstractmethod
    def best_constant(self, labels: Array) -> float:
        """Return the single answer for everyone that costs least."""

    @abstractmethod
    def scores(self, labels: Array, outputs: Array) -> Scores:
        """Return the objective, and any other score that is always reported."""

    def is_flat(self, labels: Array, baseline: Array, outputs: Array) -> bool:
        """Return whether the outputs vary so little that they would meet any parity for that reason alone.

        Costs need not show it: they are measured against the `baseline`, which may be as flat.
        """
        return False

    @property
    def higher_is_better(self) -> bool:
        """Whether the score is an accuracy, not a cost."""
        return self.metric.endswith("accuracy")

    def score(self, labels: Array, outputs: Array) -> float:
        """Return the figure that users see under `metric`."""
        cost = float(self.costs(labels, outputs).mean())
        return 1 - cost if self.higher_is_better else cost


@dataclass(frozen=True)
class ErrorCost(Objective):
    """A classifier's objective: accuracy, balanced accuracy, or the costs of its two errors."""

    metric: Metric = "accuracy"
    false_positive: float = 1.0
    false_negative: float = 1.0
    select_share: float | None = None  # a fixed capacity
    source: Literal["config", "cut_off", "class_weights"] = "config"  # of the costs

    @classmethod
    def of(cls, setting: ObjectiveSetting, select_share: float | None = None) -> Self:
        """Return the objective that `mitigation.objective` names."""
        if isinstance(setting, Costs):
            return cls("cost", setting.false_positive, setting.false_negative, select_share)
        return cls(setting, select_share=select_share)

    def implied_by(self, chance: float) -> Self:
        """Return the objective for which it is best to select the rows whose chance of the label is above `chance`.

        The two costs add up to 2, so that the mean cost is on the scale of an error rate.
        """
        if chance == 0.5:
            return replace(self, metric="accuracy", false_positive=1.0, false_negative=1.0)
        return replace(self, metric="cost", false_positive=2 * chance, false_negative=2 - 2 * chance, source="cut_off")

    def error_costs(self, labels: Array) -> tuple[float, float]:
        """Return the cost of a false positive and of a false negative."""
        if self.metric != "balanced_accuracy":
            return self.false_positive, self.false_negative
        base_rate = float(np.clip(self._weighted(labels).mean(), 1e-9, 1 - 1e-9))
        return 0.5 / (1 - base_rate), 0.5 / base_rate

    def threshold(self, labels: Array) -> float:
        """Return the probability above which a positive decision costs less."""
        false_positive, false_negative = self.error_costs(labels)
        return false_positive / (false_positive + false_negative)

    def costs(self, labels: Array, outputs: Array) -> Floats:
        """Return each row's cost. `labels` and `outputs` may also be chances of a positive one."""
        false_positive, false_negative = self.error_costs(labels)
        if labels.dtype.kind != "f" and outputs.dtype.kind == "b":  # four cases, which are quicker to look up
            return self._weighted(np.array([0.0, false_positive, false_negative, 0.0]).take(2 * labels + outputs))
        return self._weighted(false_negative * labels * (1.0 - outputs) + false_positive * (1.0 - labels) * outputs)

    def best_constant(self, labels: Array) -> float:
        """Return 1 if selecting everybody costs less than selecting nobody, else 0; with a capacity, that chance."""
        return self.select_share or float(self._weighted(labels).mean() > self.threshold(labels) + 1e-9)

    def scores(self, labels: Array, outputs: Array) -> Scores:
        """Return plain and balanced accuracy, and the cost if that is the objective."""
        # Each follows from the shares of the two errors, so the rows are counted once.
        positive = labels == 1
        cells = map(self._weighted, (~positive, positive, ~positive * outputs, positive * outputs))
        sums = (np.count_nonzero(each) if each.dtype == bool else each.sum() for each in cells)
        negatives, positives, wrongly, rightly = (each / len(labels) for each in sums)
        sizes, errors = np.array([negatives, positives]), np.array([wrongly, positives - rightly])
        scores = {"accuracy": 1 - errors.sum(), "balanced_accuracy": 1 - (errors / np.maximum(sizes, 1e-9)).mean()}
        if self.metric == "cost":
            scores["cost"] = errors @ (self.false_positive, self.false_negative)
        return Scores.model_validate(scores)


@dataclass(frozen=True)
class BandCost(Objective):
    """The objective of a score in bands: the mean, over the cut-offs, of the costs of errors that each implies."""

    metric: Metric = field(default="cost", kw_only=True)
    chances: tuple[float, ...]  # of the label at each cut-off; they never fall

    def costs(self, labels: Array, outputs: Array) -> Floats:
        """Return each row's cost. `labels` may also be chances of a positive one."""
        each = (ErrorCost().implied_by(chance).costs(labels, outputs > at) for at, chance in enumerate(self.chances))
        return self._weighted(np.mean(list(each), axis=0))

    def best_constant(self, labels: Array) -> float:
        """Return the band of the label's rate."""
        return float(np.searchsorted(self.chances, self._weighted(labels).mean()))

    def scores(self, labels: Array, outputs: Array) -> Scores:
        """Return the mean cost."""
        return Scores(cost=self.score(labels, outputs))


@dataclass(frozen=True)
class ClassError(Objective):
    """The objective of a classifier of so many `classes`: accuracy, or the mean of its recall of each class."""

    classes: int

    def class_weights(self, labels: Array) -> Floats:
        """Return what it costs to miss a row of each class, so the best answer has the highest weight times chance."""
        if self.metric == "accuracy":
            return np.ones(self.classes)
        shares = self._shares(labels)
        return share(np.ones(self.classes), shares * np.count_nonzero(shares), 0.0)

    def costs(self, labels: Array, outputs: Array) -> Floats:
        """Return each row's cost."""
        return self._weighted(self.class_weights(labels)[labels] * (outputs != labels))

    def best_constant(self, labels: Array) -> float:
        """Return the commonest class. For balanced accuracy any is as good."""
        return float(self._shares(labels).argmax())

    def scores(self, labels: Array, outputs: Array) -> Scores:
        """Return plain and balanced accuracy."""
        return Scores.model_validate({
            name: replace(self, metric=name).score(labels, outputs) for name in ("accuracy", "balanced_accuracy")
        })  # fmt: skip

    def is_flat(self, labels: Array, baseline: Array, outputs: Array) -> bool:
        """Compare the chance that two rows get different answers with the chance that they have different labels."""
        own, true = (1 - np.square(self._shares(each)).sum() for each in (outputs, labels))
        return bool(own < LEAST_GAIN_KEPT * true)

    def _shares(self, codes: Array) -> Floats:
        sizes = np.bincount(codes + 1, self.weights, self.classes + 1)[1:]
        shares: Floats = sizes / (sizes.sum() or 1.0)
        return shares


@dataclass(frozen=True)
class MeanLoss(Objective):
    """A regressor's objective: its mean squared or absolute error."""

    metric: Metric = field(default="loss", kw_only=True)
    loss: LossName = "squared"

    def costs(self, labels: Array, outputs: Array) -> Floats:
        """Return each row's loss."""
        return self._weighted(LOSSES[self.loss](outputs - labels))

    def best_constant(self, labels: Array) -> float:
        """Return the mean for the squared loss, and the median for the absolute."""
        if self.loss == "squared":
            return float(self._weighted(labels).mean())
        if self.weights is None:
            return float(np.median(labels))
        return float(np.quantile(labels, 0.5, weights=self.weights, method="inverted_cdf"))

    def scores(self, labels: Array, outputs: Array) -> Scores:
        """Return the mean loss."""
        return Scores(loss=self.score(labels, outputs))

    def is_flat(self, labels: Array, baseline: Array, outputs: Array) -> bool:
        """Compare the outputs' variance with the part of the labels' that the baseline, on any scale, explains.

        For an unbiased regressor the two are equal, and are its gain over the mean.
        """
        spreads = np.cov([labels, baseline, outputs], aweights=self.weights, ddof=0)
        return bool(spreads[2, 2] * spreads[1, 1] <= LEAST_GAIN_KEPT * spreads[0, 1] ** 2)


def measurably_lower(costs: Floats, others: Floats, people: Ints | None, confidence: float) -> bool:
    """Return whether `costs` are lower than `others` by a one-sided paired test, with people as clusters."""
    saved = others - costs
    residuals = saved - saved.mean()
    if people is not None:
        residuals = np.bincount(people, residuals)
    return bool(saved.sum() > ndtri(confidence) * np.sqrt(np.square(residuals).sum()))


@dataclass(frozen=True)
class SkillScore:
    """Places a model's costs between those of the best constant (0) and of the baseline (1)."""

    answer: float  # the best constant
    constant: Floats
    baseline: Floats
    people: Ints | None
    confidence: float

    @classmethod
    def of(cls, objective: Objective, labels: Array, baseline: Array, people: Ints | None, confidence: float) -> Self:
        """Return the scale that the baseline's outputs on these labels set."""
        answer = objective.best_constant(labels)
        return cls(
            answer,
            objective.costs(labels, np.full(len(labels), answer)),
            objective.costs(labels, baseline),
            people,
            confidence,
        )

    def gain_kept(self, costs: Floats) -> float:
        """Return the share of the baseline's gain over the constant that a model with these costs keeps."""
        constant = self.constant.mean()
        gain = constant - self.baseline.mean()
        return float((constant - costs.mean()) / gain) if gain > 0 else 1.0

    def is_useful(self, costs: Floats) -> bool:
        """Return whether a model with these costs is measurably, and not just barely, better than the constant."""
        better = measurably_lower(costs, self.constant, self.people, self.confidence)
        return better and self.gain_kept(costs) >= LEAST_GAIN_KEPT
