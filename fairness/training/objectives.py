"""What a model should be good at, as a cost per row, and whether one model is measurably better than another."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from fairness.assessment.evidence import LOSSES
from fairness.config.schema import Costs, ObjectiveSetting
from fairness.data.arrays import Array, Floats, Ints

# A model that keeps less of the plain model's gain over a constant is near-constant, however many rows show it.
LEAST_GAIN_KEPT = 0.1


@dataclass(frozen=True)
class Objective:
    name: str  # accuracy, balanced_accuracy, cost, squared or absolute
    false_positive: float = 1.0
    false_negative: float = 1.0

    @classmethod
    def of(cls, setting: ObjectiveSetting) -> Self:
        if isinstance(setting, Costs):
            return cls("cost", setting.false_positive, setting.false_negative)
        return cls(setting)

    @property
    def metric(self) -> str:
        return "loss" if self.name in LOSSES else self.name

    def error_costs(self, labels: Array) -> tuple[float, float]:
        """The cost of a false positive and of a false negative."""
        if self.name != "balanced_accuracy":
            return self.false_positive, self.false_negative
        base_rate = float(np.clip(labels.mean(), 1e-9, 1 - 1e-9))
        return 0.5 / (1 - base_rate), 0.5 / base_rate

    def threshold(self, labels: Array) -> float:
        false_positive, false_negative = self.error_costs(labels)
        return false_positive / (false_positive + false_negative)

    def costs(self, labels: Array, outputs: Array) -> Floats:
        """For a classifier, `outputs` may also be chances of a positive decision."""
        if self.name in LOSSES:
            return LOSSES[self.name](outputs - labels)
        false_positive, false_negative = self.error_costs(labels)
        return np.where(labels == 1, false_negative * (1.0 - outputs), false_positive * outputs)

    def score(self, labels: Array, outputs: Array) -> float:
        """The figure that users see under `metric`."""
        cost = float(self.costs(labels, outputs).mean())
        return 1 - cost if self.name.endswith("accuracy") else cost

    def scores(self, labels: Array, outputs: Array) -> dict[str, float]:
        """The objective, and for a classifier always plain and balanced accuracy too."""
        also = () if self.name in LOSSES else (Objective("accuracy"), Objective("balanced_accuracy"))
        return {each.metric: each.score(labels, outputs) for each in (*also, self)}

    def best_constant(self, labels: Array) -> float:
        if self.name in LOSSES:
            return float(np.mean(labels) if self.name == "squared" else np.median(labels))
        return float(labels.mean() > self.threshold(labels) + 1e-9)


def measurably_lower(costs: Floats, others: Floats, people: Ints | None, confidence: float) -> bool:
    """A one-sided paired test on the same rows, with a person's rows counted together."""
    saved = others - costs
    residuals = saved - saved.mean()
    if people is not None:
        residuals = np.bincount(people, residuals)
    return bool(saved.sum() > ndtri(confidence) * np.sqrt(np.square(residuals).sum()))


@dataclass(frozen=True)
class Yardstick:
    """Places a model between the best constant (0) and the plain model (1)."""

    constant: Floats
    plain: Floats
    people: Ints | None
    confidence: float

    @classmethod
    def of(cls, objective: Objective, labels: Array, plain: Array, people: Ints | None, confidence: float) -> Self:
        constant = np.full(len(labels), objective.best_constant(labels))
        return cls(objective.costs(labels, constant), objective.costs(labels, plain), people, confidence)

    def gain_kept(self, costs: Floats) -> float:
        gain = self.constant.mean() - self.plain.mean()
        return float((self.constant.mean() - costs.mean()) / gain) if gain > 0 else 1.0

    def is_useful(self, costs: Floats) -> bool:
        better = measurably_lower(costs, self.constant, self.people, self.confidence)
        return better and self.gain_kept(costs) >= LEAST_GAIN_KEPT
