"""The rules found so far, each measured on the true out-of-fold labels and groups."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairness.data.arrays import Array, Floats, Ints
from fairness.mitigation.frontier.scores import Scores
from fairness.model.inputs import steady
from fairness.model.rules import Frontier, selects
from fairness.training.development import Development

# Every pool starts with these. The three before PLAIN are blind: they ignore the row.
NOBODY, EVERYBODY, COIN, PLAIN = range(4)
# Most learners' squared error on their own rows is at least this share of that on new rows.
USUAL_FIT = 0.7
LEAST_NOT_BY_HEART = 0.25


@dataclass(frozen=True)
class Blend:
    """A mixture of the pool's rules."""

    members: Ints
    weights: Floats

    @classmethod
    def single(cls, member: int) -> "Blend":
        return cls(np.array([member]), np.ones(1))

    @property
    def informative_share(self) -> float:
        return float(self.weights[self.members >= PLAIN].sum())

    def informative(self) -> "Blend":
        """The part that looks at the row."""
        kept = self.members >= PLAIN
        return (
            Blend(self.members[kept], self.weights[kept] / self.informative_share)
            if kept.any()
            else Blend.single(PLAIN)
        )


class Pool:
    """A rule's tally sums its chance of selecting over the rows, laid out like the scorer's table: by label,
    then by group and label. Cost and every rate are affine in the tally."""

    def __init__(self, development: Development, scores: Scores) -> None:
        self.development, self.scores = development, scores
        labels = development.labels.astype(np.intp)
        self.width = len(scores.out_of_sample)
        self.starts: dict[tuple[str, ...], int] = {}
        self._slots = []
        start = 2
        for grouping in development.required_groupings:
            self.starts[grouping.by] = start
            # Rows with no group go to the two slots past the end.
            self._slots.append(np.where(grouping.codes < 0, self.width, start + 2 * grouping.codes) + labels)
            start += 2 * len(grouping.groups)
        self.sizes = self.tally(np.ones(len(labels)))

        false_positive, false_negative = development.error_costs
        self.cost_unit = (false_positive + false_negative) / 2
        self.objective = np.zeros(self.width)
        self.objective[:2] = np.array([false_positive, -false_negative]) / self.cost_unit

        self.sharp = np.zeros(self.width)
        self.costs, self.softness = np.zeros((0, self.width)), np.zeros((0, self.width))
        self.tallies, self.squares = np.zeros((0, self.width)), np.zeros((0, self.width))
        self._known: dict[bytes, int] = {}
        one = np.r_[1.0, 1.0, self.sharp[2:]]
        for costs, softness in ((one, self.sharp), (-one, self.sharp), (-one / 2, one), (self.objective, self.sharp)):
            self._known.clear()  # so that each gets its place even if it decides like another
            self.add(costs, softness)

    def tally(self, chances: Array) -> Floats:
        weights = chances.astype(float, copy=False)
        counts = [np.bincount(slots, weights, self.width + 2) for slots in self._slots]
        tally: Floats = np.sum(counts, axis=0)[: self.width]
        tally[:2] = counts[0].reshape(-1, 2).sum(axis=0)
        return tally

    def add(self, costs: Floats, softness: Floats) -> None:
        """A rule that selects the same counts as an earlier one adds nothing."""
        chances = selects(costs, softness, self.scores.out_of_sample)
        tally = self.tally(chances)
        if self._known.setdefault(tally.round(3).tobytes(), len(self.costs)) == len(self.costs):
            self.costs, self.softness = np.vstack([self.costs, costs]), np.vstack([self.softness, softness])
            self.tallies = np.vstack([self.tallies, tally])
            self.squares = np.vstack([self.squares, self.tally(chances**2) if softness.any() else tally])

    def cost(self, tallies: Floats) -> Floats:
        """Mean cost, less that of selecting nobody, in `cost_unit`."""
        return tallies @ self.objective / len(self.development.labels)

    def expected(self, blend: Blend) -> Floats:
        return blend.weights @ self.tallies[blend.members]

    def rule(self, blend: Blend) -> Frontier:
        return Frontier(self.scores.scorer, self.costs[blend.members], self.softness[blend.members], blend.weights)

    def chances(self, blend: Blend) -> Floats:
        return steady(self.rule(blend).chance_at(self.scores.out_of_sample))

    def decisions(self, blend: Blend) -> Array:
        """As realised by the rows' own draws."""
        return self.development.inputs.draws < self.chances(blend)

    def disagreement(self, blend: Blend) -> Floats:
        """Tallies of how far the served fit's chances are from the fold fits': the distance, and its square."""
        rule = self.rule(blend)
        distance = np.abs(rule.chance_at(self.scores.served) - rule.chance_at(self.scores.out_of_sample))
        return np.array([self.not_by_heart * self.tally(distance), self.tally(distance**2)])

    @cached_property
    def not_by_heart(self) -> float:
        """A fit that knows its rows by heart, as a deep forest does, differs less on new rows than on these."""
        labels = self.development.labels
        served, by_fold = (
            np.square(each[1] - labels).mean() for each in (self.scores.served, self.scores.out_of_sample)
        )
        return float(np.clip(served / max(USUAL_FIT * by_fold, 1e-12), LEAST_NOT_BY_HEART, 1.0))

    @cached_property
    def twins(self) -> Ints:
        """For each row, how many others are identical to it and so share its draw."""
        _, member, counts = np.unique(self.development.inputs.draws, return_inverse=True, return_counts=True)
        return counts[member] - 1
