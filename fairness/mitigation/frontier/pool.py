"""The threshold rules found so far, each measured on the true out-of-fold labels and groups."""

from dataclasses import dataclass

import numpy as np

from fairness.arrays import Array, Floats, Ints
from fairness.mitigation.frontier.scores import Scores
from fairness.model.inputs import steady
from fairness.model.rules import Frontier, selects
from fairness.training import Development

NOBODY, EVERYBODY, PLAIN = range(3)


@dataclass(frozen=True)
class Blend:
    """A mixture of the pool's rules."""

    members: Ints
    weights: Floats

    @classmethod
    def single(cls, member: int) -> "Blend":
        return cls(np.array([member]), np.ones(1))

    def towards(self, other: "Blend", share: float) -> "Blend":
        weights = np.concatenate([self.weights * (1 - share), other.weights * share])
        return Blend(np.concatenate([self.members, other.members])[weights > 0], weights[weights > 0])


class Pool:
    """A rule's tally counts the rows that it selects, laid out like the scorer's table: by label, then by
    group and label. Cost and every rate are affine in the tally."""

    def __init__(self, development: Development, scores: Scores) -> None:
        self.development, self.scores = development, scores
        labels = development.labels.astype(np.intp)
        self.width = len(scores.out_of_sample)
        self.starts: dict[tuple[str, ...], int] = {}
        self._slots = []
        start = 2
        for grouping in development.required_groupings:
            self.starts[grouping.by] = start
            self._slots.append(np.where(grouping.codes < 0, self.width, start + 2 * grouping.codes + labels))
            start += 2 * len(grouping.groups)
        self._slots.append(labels)
        self.sizes = self.tally(np.ones(len(labels)))

        false_positive, false_negative = development.objective.error_costs(labels)
        self.cost_unit = (false_positive + false_negative) / 2
        self.objective = np.zeros(self.width)
        self.objective[:2] = np.array([false_positive, -false_negative]) / self.cost_unit

        self.costs: list[Floats] = []
        self.tallies = np.zeros((0, self.width))
        self._known: dict[bytes, int] = {}
        constant = np.r_[1.0, 1.0, np.zeros(self.width - 2)]
        for costs in (constant, -constant, self.objective):
            self._append(costs, self.tally(selects(costs, scores.out_of_sample)))

    def tally(self, selected: Array) -> Floats:
        """`selected` may be chances."""
        weights = selected.astype(float, copy=False)
        counts: Floats = np.sum([np.bincount(slots, weights, self.width + 1) for slots in self._slots], axis=0)
        return counts[: self.width]

    def add(self, costs: Floats) -> int:
        """The rule's place in the pool; one that selects the same counts as an earlier rule is that rule."""
        tally = self.tally(selects(costs, self.scores.out_of_sample))
        known = self._known.get(tally.tobytes())
        return self._append(costs, tally) if known is None else known

    def _append(self, costs: Floats, tally: Floats) -> int:
        self._known.setdefault(tally.tobytes(), len(self.costs))
        self.costs.append(costs)
        self.tallies = np.vstack([self.tallies, tally])
        return len(self.costs) - 1

    def cost(self, tallies: Floats) -> Floats:
        """Mean cost, less that of selecting nobody, in `cost_unit`."""
        return tallies @ self.objective / len(self.development.labels)

    def expected(self, blend: Blend) -> Floats:
        return blend.weights @ self.tallies[blend.members]

    def rule(self, blend: Blend) -> Frontier:
        return Frontier(self.scores.scorer, np.array([self.costs[member] for member in blend.members]), blend.weights)

    def chances(self, blend: Blend) -> Floats:
        return steady(self.rule(blend).chance_at(self.scores.out_of_sample))

    def decisions(self, blend: Blend) -> Array:
        """As realised by the rows' own draws."""
        return self.development.inputs.draws < self.chances(blend)

    def disagreement(self, blend: Blend) -> Floats:
        """A tally of the rows on which the served fit and the fold fits decide differently."""
        return self.tally(np.abs(self.rule(blend).chance_at(self.scores.served) - self.chances(blend)))
