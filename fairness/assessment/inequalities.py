"""A limit as linear inequalities over the means of groups, with their margins of error. `Limit` makes them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fairness.assessment.bounds import drop_of, rise_of, wilson_reach
from fairness.assessment.contrasts import Contrast
from fairness.assessment.samples import Range, Spread
from fairness.data.arrays import Array, Bools, Floats, Ints


@dataclass(frozen=True)
class Inequalities:
    """A limit as rows of `up_weight * rate[up] - down_weight * rate[down] <= bound`."""

    contrast: Contrast
    up: Ints
    down: Ints
    up_weight: Floats
    down_weight: Floats
    bound: float | Floats  # for a standardized difference, one for each row
    spread: Spread | None = None  # of each of the contrast's samples, where the "rates" are mean amounts

    def only(self, rows: Array) -> Self:
        """Return these rows alone."""
        kept = {name: getattr(self, name)[rows] for name in ("up", "down", "up_weight", "down_weight")}
        return replace(self, bound=self.bound[rows] if isinstance(self.bound, np.ndarray) else self.bound, **kept)

    def side(self, rates: Floats, rows: Array | slice = slice(None)) -> Floats:
        """The left-hand sides; `rates` may have leading axes."""
        rates = self.contrast.rates(rates)
        up, down = rates.take(self.up[rows], axis=-1), rates.take(self.down[rows], axis=-1)
        return self.up_weight[rows] * up - self.down_weight[rows] * down

    def may_hold(self, rates: Floats) -> Bools:
        """Whether the rates themselves meet the limit, with no margin."""
        groups = len(self.contrast.sizes)
        if self.contrast.overall or self.contrast.zero or np.ndim(self.bound) or len(self.up) < groups * (groups - 1):
            worst = (self.side(rates) - self.bound).max(axis=-1)
        else:  # the extremes decide, and there may be very many pairs
            worst = self.up_weight[0] * rates.max(axis=-1) - self.down_weight[0] * rates.min(axis=-1) - self.bound
        met: Bools = worst <= 1e-9
        return met

    def reaches(
        self, rates: Floats, effective: Floats, z: float | Floats, nudge: tuple[float, float] = (0.0, 0.0)
    ) -> tuple[Floats, Floats]:
        """Each row's two contributions to its margin; `nudge` shifts the two rates, for slopes."""
        rates, effective = self.contrast.rates(rates), self.contrast.effective(effective)
        if self.spread:
            rise = rise_of(rates + nudge[0], effective, z, self.spread)[..., self.up]
            drop = drop_of(rates + nudge[1], effective, z, self.spread)[..., self.down]
            return self.up_weight * rise, self.down_weight * drop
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

    def fail_margin(self, rates: Floats, effective: Floats, z: float) -> Floats:
        """What the bound that decides a fail takes from each left-hand side."""
        swapped = replace(self, up=self.down, down=self.up, up_weight=self.down_weight, down_weight=self.up_weight)
        return swapped.margin(rates, effective, z)

    def upper_bound(self, ends: Range, z: float) -> Floats:
        """Return the confidence bound on each left-hand side, wherever in its oriented range each rate lies."""
        least, most = (self.spread.floor.min(), self.spread.ceiling.max()) if self.spread else (0, 1)
        low, high = np.nan_to_num(ends.low.mean, nan=least), np.nan_to_num(ends.high.mean, nan=most)
        if not self.spread:
            low, high = low.clip(0, 1), high.clip(0, 1)
        of_low, of_high = (replace(self, spread=self.contrast.spread(end)) for end in ends)
        rise = of_high.reaches(high, np.maximum(ends.high.effective, 1), z)[0]
        drop = of_low.reaches(low, np.maximum(ends.low.effective, 1), z)[1]
        up, down = self.contrast.rates(high)[..., self.up], self.contrast.rates(low)[..., self.down]
        upper: Floats = self.up_weight * up - self.down_weight * down + np.hypot(rise, drop)
        return upper

    def standard_error(self, rates: Floats, effective: Floats) -> Floats:
        """Return the standard error of each left-hand side."""
        variance = _variance(self.contrast.rates(rates), self.contrast.effective(effective), self.spread)
        error: Floats = np.sqrt(self.up_weight**2 * variance[self.up] + self.down_weight**2 * variance[self.down])
        return error

    def noise(self, rates: Floats, effective: Floats, normals: Floats, rows: Array | slice = slice(None)) -> Floats:
        """Return the sampling error of the left-hand sides, for each line of standard `normals` per group."""
        own = self.spread and Spread(*(each[: len(rates)] for each in self.spread))
        return self.side(normals * np.sqrt(_variance(rates, effective, own)), rows)

    def worst_overshoot(self, rates: Floats, effective: Floats, slack: Floats, normals: Floats) -> Floats:
        """Per simulated sample, by how many standard errors the worst row exceeds its slack."""
        error = np.maximum(self.standard_error(rates, effective), 1e-12)
        rows = np.argsort(slack / error)[:500]
        noise = self.noise(rates, effective, normals, rows)
        worst: Floats = ((noise - slack[rows]) / error[rows]).max(axis=1)
        return worst


def _variance(rates: Floats, effective: Floats, spread: Spread | None) -> Floats:
    """Of each mean. It is never 0 merely because a few rows agree."""
    if spread:
        return (spread.variance + ((spread.ceiling - spread.floor) / (effective + 2)) ** 2) / effective
    smoothed = (np.clip(rates, 0, 1) * effective + 1) / (effective + 2)
    return smoothed * (1 - smoothed) / effective
