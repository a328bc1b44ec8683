"""The comparisons behind a constraint. The gate, its forecast and the frontier method all use these."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from fairness.assessment.intervals import wilson_reach
from fairness.constraints import Measure
from fairness.data.arrays import Array, Bools, Floats, Ints


@lru_cache(maxsize=16)
def _ordered_pairs(groups: int) -> tuple[Ints, ...]:
    return np.nonzero(~np.eye(groups, dtype=bool))


class Contrasts:
    """Ordered pairs of independent samples: group against group, or group against the rest.

    A group overlaps the whole, so `against: overall` is rewritten as a comparison with the rest, whose
    samples are appended after the groups' own.
    """

    def __init__(self, sizes: Floats, against: str) -> None:
        self.sizes = sizes
        self.groups = len(sizes)
        self.overall = against == "overall"
        self.first: Ints
        self.second: Ints
        if self.overall:
            self.first = np.arange(2 * self.groups)
            self.second = np.roll(self.first, self.groups)
            self.own_share = np.tile(sizes / sizes.sum(), 2)
        else:
            self.first, self.second = _ordered_pairs(self.groups)
            self.own_share = np.zeros(len(self.first))

    def rates(self, of_groups: Floats) -> Floats:
        """Return the rate of each sample, given the groups' along the last axis. It is linear in them."""
        if not self.overall:
            return of_groups
        totals = of_groups * self.sizes
        rest = (totals.sum(axis=-1, keepdims=True) - totals) / (self.sizes.sum() - self.sizes)
        paired: Floats = np.concatenate([of_groups, rest], axis=-1)
        return paired

    def effective(self, of_groups: Floats) -> Floats:
        """Return the effective size of each sample, given the groups'."""
        if not self.overall:
            return of_groups
        spread = self.sizes**2 / of_groups
        rest = (self.sizes.sum() - self.sizes) ** 2 / np.maximum(spread.sum(axis=-1, keepdims=True) - spread, 1e-12)
        return np.concatenate([of_groups, rest], axis=-1)

    def ratio(self, of_pair: Floats) -> Floats:
        """The reported ratio, given first / second."""
        own = self.own_share
        with np.errstate(divide="ignore", invalid="ignore"):
            reported: Floats = np.where(
                self.first < self.groups, 1 / (own + (1 - own) / of_pair), own + (1 - own) * of_pair
            )
        return reported

    def pair_ratio(self, reported: float) -> Floats:
        """The inverse of `ratio`."""
        own = self.own_share
        group_first = (1 - own) / (1 / reported - own)
        of_pair: Floats = np.where(self.first < self.groups, group_first, np.maximum(reported - own, 0) / (1 - own))
        return of_pair


@dataclass(frozen=True)
class Inequalities:
    """A limit as rows of `up_weight * rate[up] - down_weight * rate[down] <= bound`."""

    contrasts: Contrasts
    up: Ints
    down: Ints
    up_weight: Floats
    down_weight: Floats
    bound: float

    @classmethod
    def of(cls, sizes: Floats, measure: Measure, limit: float, against: str) -> Self:
        """Return the rows that express `limit` for groups of these sizes."""
        pairs = Contrasts(sizes, against)
        if measure == "gap":
            return cls(pairs, pairs.first, pairs.second, 1 - pairs.own_share, 1 - pairs.own_share, limit)
        if measure == "ratio":
            return cls(pairs, pairs.second, pairs.first, pairs.pair_ratio(limit), np.ones(len(pairs.first)), 0)
        each = np.arange(len(sizes))
        return cls(pairs, each, each, np.ones(len(sizes)), np.zeros(len(sizes)), limit)

    def only(self, rows: Array) -> Self:
        """Return these rows alone."""
        kept = {name: getattr(self, name)[rows] for name in ("up", "down", "up_weight", "down_weight")}
        return replace(self, **kept)

    def side(self, rates: Floats, rows: Array | slice = slice(None)) -> Floats:
        """The left-hand sides; `rates` may have leading axes."""
        rates = self.contrasts.rates(rates)
        up, down = rates[..., self.up[rows]], rates[..., self.down[rows]]
        return self.up_weight[rows] * up - self.down_weight[rows] * down

    def may_hold(self, rates: Floats) -> Bools:
        """Whether the rates themselves meet the limit, with no margin."""
        if self.contrasts.overall:
            worst = self.side(rates).max(axis=-1)
        else:  # the extremes decide, and there may be very many pairs
            worst = self.up_weight[0] * rates.max(axis=-1) - self.down_weight[0] * rates.min(axis=-1)
        met: Bools = worst <= self.bound + 1e-9
        return met

    def reaches(
        self, rates: Floats, effective: Floats, z: float | Floats, nudge: tuple[float, float] = (0.0, 0.0)
    ) -> tuple[Floats, Floats]:
        """Each row's two contributions to its margin; `nudge` shifts the two rates, for slopes."""
        rates, effective = self.contrasts.rates(rates), self.contrasts.effective(effective)
        both = np.concatenate([rates + nudge[0], 1 - nudge[1] - rates], axis=-1)  # one call costs less than two
        reach = wilson_reach(both, np.concatenate([effective, effective], axis=-1), z)
        rise, drop = reach.take(self.up, axis=-1), reach.take(self.down + rates.shape[-1], axis=-1)
        return self.up_weight * rise, self.down_weight * drop

    def margin(
        self, rates: Floats, effective: Floats, z: float | Floats, nudge: tuple[float, float] = (0, 0)
    ) -> Floats:
        """What Newcombe's bound adds to each left-hand side."""
        margin: Floats = np.hypot(*self.reaches(rates, effective, z, nudge))
        return margin

    def standard_error(self, rates: Floats, effective: Floats) -> Floats:
        """Return the standard error of each left-hand side."""
        variance = _variance(self.contrasts.rates(rates), self.contrasts.effective(effective))
        error: Floats = np.sqrt(self.up_weight**2 * variance[self.up] + self.down_weight**2 * variance[self.down])
        return error

    def worst_overshoot(self, rates: Floats, effective: Floats, slack: Floats, normals: Floats) -> Floats:
        """Per simulated sample, by how many standard errors the worst row exceeds its slack."""
        error = np.maximum(self.standard_error(rates, effective), 1e-12)
        rows = np.argsort(slack / error)[:500]
        noise = self.side(normals * np.sqrt(_variance(rates, effective)), rows)
        worst: Floats = ((noise - slack[rows]) / error[rows]).max(axis=1)
        return worst


def _variance(rates: Floats, effective: Floats) -> Floats:
    smoothed = (np.clip(rates, 0, 1) * effective + 1) / (effective + 2)
    return smoothed * (1 - smoothed) / effective
