"""The pairs of groups that a limit compares."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from fairness.assessment.samples import Deviation, Sample, Spread
from fairness.constraints import Against
from fairness.data.arrays import Floats, Ints


@lru_cache(maxsize=16)
def _ordered_pairs(groups: int) -> tuple[Ints, ...]:
    return np.nonzero(~np.eye(groups, dtype=bool))


@dataclass(frozen=True)
class Contrast:
    """Ordered pairs of independent samples: group against group, against the rest, or against zero.

    A group overlaps the whole, so `against: overall` is rewritten as a comparison with the rest, whose
    samples are appended after the groups' own. So is zero, as a sample that is known exactly.
    """

    sizes: Floats
    first: Ints
    second: Ints
    own_share: Floats  # per pair, the group's share of the whole; 0 between groups
    overall: bool = False
    zero: bool = False

    @classmethod
    def of(cls, sizes: Floats, against: Against) -> Self:
        """Return the pairs that `against` names, among groups of these sizes."""
        if against == "groups":
            return cls.between(sizes, *_ordered_pairs(len(sizes)))
        first = np.arange(2 * len(sizes))
        return cls(sizes, first, np.roll(first, len(sizes)), np.tile(sizes / sizes.sum(), 2), overall=True)

    @classmethod
    def between(cls, sizes: Floats, first: Ints, second: Ints) -> Self:
        """Return these pairs of groups."""
        return cls(sizes, first, second, np.zeros(len(first)))

    @classmethod
    def with_zero(cls, sizes: Floats) -> Self:
        """Return each group against zero, both ways."""
        each, zero = np.arange(len(sizes)), np.full(len(sizes), len(sizes))
        return replace(cls.between(sizes, np.append(each, zero), np.append(zero, each)), zero=True)

    def __len__(self) -> int:
        return len(self.first)

    def among(self, groups: Ints) -> Self:
        """Return all pairs of these groups alone."""
        first, second = _ordered_pairs(len(groups))
        return self.between(self.sizes, groups[first], groups[second])

    def rates(self, of_groups: Floats) -> Floats:
        """Return the rate of each sample, given the groups' along the last axis. It is linear in them."""
        if self.zero:
            return np.concatenate([of_groups, np.zeros_like(of_groups[..., :1])], axis=-1)
        if not self.overall:
            return of_groups
        totals = of_groups * self.sizes
        rest = (totals.sum(axis=-1, keepdims=True) - totals) / (self.sizes.sum() - self.sizes)
        paired: Floats = np.concatenate([of_groups, rest], axis=-1)
        return paired

    def effective(self, of_groups: Floats) -> Floats:
        """Return the effective size of each sample, given the groups'."""
        if self.zero:
            return np.concatenate([of_groups, np.full_like(of_groups[..., :1], np.inf)], axis=-1)
        if not self.overall:
            return of_groups
        spread = self.sizes**2 / of_groups
        rest = (self.sizes.sum() - self.sizes) ** 2 / np.maximum(spread.sum(axis=-1, keepdims=True) - spread, 1e-12)
        return np.concatenate([of_groups, rest], axis=-1)

    def spread(self, sample: Sample) -> Spread | None:
        """Return the spread of each sample, given the groups'; None for rates."""
        if sample.spread is None or not self.overall:
            return sample.spread and Spread(*map(self.rates, sample.spread))
        variance, floor, ceiling = sample.spread
        centred, errors = sample.mean - sample.mean.mean(), self.sizes**2 * variance / sample.effective
        rest, others = slice(len(variance), None), self.sizes.sum() - self.sizes
        within = (errors.sum() - errors) / others**2 * self.effective(sample.effective)[rest]
        between = (self.rates(centred**2) - self.rates(centred) ** 2)[rest]
        ends = np.full_like(floor, floor.min()), np.full_like(ceiling, ceiling.max())
        return Spread(*map(np.append, sample.spread, (np.maximum(within + between, 0.0), *ends)))

    def deviation(self, sample: Sample) -> Deviation:
        """Return each pair's own pooled deviation, or 1 for a plain gap. A group and the rest are all the groups."""
        if sample.variances is None:
            ones = np.ones(len(self))
            return Deviation(ones, ones, ones)
        pooled = sample.variances.pooled(None if self.overall else np.array([self.first, self.second]))
        return Deviation(*(np.broadcast_to(each, len(self.first)) for each in pooled.deviation))

    def ratio(self, of_pair: Floats) -> Floats:
        """The reported ratio, given first / second."""
        own = self.own_share
        with np.errstate(divide="ignore", invalid="ignore"):
            reported: Floats = np.where(
                self.first < len(self.sizes), 1 / (own + (1 - own) / of_pair), own + (1 - own) * of_pair
            )
        return reported

    def pair_ratio(self, reported: float) -> Floats:
        """The inverse of `ratio`."""
        own = self.own_share
        group_first = (1 - own) / (1 / reported - own)
        of_pair: Floats = np.where(self.first < len(self.sizes), group_first, np.maximum(reported - own, 0) / (1 - own))
        return of_pair
