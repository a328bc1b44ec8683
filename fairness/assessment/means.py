"""Each group's mean of some numbers: weighted, standardised to one mix of strata, and as blanks could move it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fairness.assessment.contingency import stratum_shares
from fairness.assessment.evidence import Blank, blank_shares
from fairness.assessment.post_strata import two_phase_effects
from fairness.assessment.samples import Range, Sample, Spread, cluster_effect, heavy_rows_effect, rivalry_effect, share
from fairness.data.arrays import Bools, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping

KNOTS = 33  # at which the gain from a row with no stratum is worked out


class Window(NamedTuple):
    """A row with no group can join one only if its key lies between that group's `low` and `high`."""

    keys: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class _Estimate:
    """The groups' means of one column of values. Tables are by group and stratum."""

    sample: Sample
    coefficients: Floats  # per row
    effect: Floats  # the design effect of shared ids, and of a proxy
    weights: Floats
    means: Floats
    shares: Floats  # of the strata


@dataclass(frozen=True)
class GroupMeans:
    """The means of `values`, which are NaN where they are unknown. An unseen one is taken to lie within `span`."""

    name: str
    cohort: Cohort
    grouping: Grouping
    values: Floats
    span: tuple[float, float]
    within: tuple[str, ...] = ()
    window: Window | None = None

    @property
    def sample(self) -> Sample:
        """Each group's mean over its known rows, in the strata that have every judged group."""
        return self._known.sample

    @property
    def coefficients(self) -> Floats:
        """Each row's coefficient in its group's mean."""
        return self._known.coefficients

    def stratum_blanks(self) -> dict[Blank, Floats]:
        """Return the share of each group that has no stratum, and that of the strata in which it has no rows."""
        sums, weights = self.grouping.with_ungrouped.sums, self._known.weights
        found: dict[Blank, Floats] = {
            "stratum": blank_shares(*(np.roll(sums(self.cohort.mass * rows), 1) for rows in (self._strata < 0, 1))),
            "overlap": (weights == 0) @ self._shares(weights, shared_only=False),
        }
        return {kind: shares for kind, shares in found.items() if self.within and shares.any()}

    def by_stratum(self) -> list[Sample]:
        """Return the groups' plain means in each stratum, whose own values give the range of an unseen one."""
        rows, known = self._usable(self.values), self._known
        cells, values, weights = self._cells[rows], self.values[rows], self._weights[rows]
        residuals = values - known.means.ravel()[cells]
        variance, effective = _precision(cells, residuals, weights, self._squares[rows], known.weights.size)
        variance, effective = (each.reshape(known.weights.shape).T for each in (variance, effective))
        floor, ceiling = np.full(self._layers, self.span[1]), np.full(self._layers, self.span[0])
        np.minimum.at(floor, self._strata[rows], values)
        np.maximum.at(ceiling, self._strata[rows], values)
        ones = np.ones(len(self.grouping.groups))
        return [
            self._sample(size, own / known.effect, mean, Spread(spread, low * ones, high * ones))
            for size, own, mean, spread, low, high in zip(
                known.weights.T, effective, known.means.T, variance, floor, ceiling, strict=True
            )
        ]

    def range(self, blanks: Collection[Blank], doubtful: Bools, least: Floats | float, most: Floats | float) -> Range:
        """Return how low and how high each mean may be, if each `doubtful` row's value is from `least` to `most`."""
        if not blanks:
            return Range.exactly(self.sample)
        ends = []
        for sign, filling, unseen in ((-1, least, self.span[0]), (1, most, self.span[1])):
            values = np.where(doubtful, filling, self.values)
            estimate = self._estimate(values, unseen if "overlap" in blanks else None)
            ends.append(self._with_loose_rows(estimate, values, sign, blanks))
        return Range(*ends)

    @cached_property
    def _known(self) -> _Estimate:
        return self._estimate(self.values, None)

    @cached_property
    def _strata(self) -> Ints:
        strata = self.cohort.strata_within(self.within)
        return np.zeros(len(self.values), dtype=np.intp) if strata is None else strata.codes

    @property
    def _layers(self) -> int:
        return len(self.cohort.strata[self.within].groups) if self.within else 1

    @cached_property
    def _cells(self) -> Ints:
        return self.grouping.codes.astype(np.intp) * self._layers + self._strata

    @cached_property
    def _unit(self) -> float:
        return float(self.cohort.mass.sum()) / max(self.cohort.rows, 1) or 1.0

    @cached_property
    def _weights(self) -> Floats:
        return self.cohort.mass / self._unit

    @cached_property
    def _squares(self) -> Floats:
        return self.cohort.squares / self._unit**2

    def _usable(self, values: Floats) -> Ints:
        return np.flatnonzero(
            (self.grouping.codes >= 0) & (self._strata >= 0) & ~np.isnan(values) & (self._weights > 0)
        )

    def _shares(self, weights: Floats, shared_only: bool) -> Floats:
        return stratum_shares(np.pad(weights, ((1, 0), (0, 0))), self.grouping.judged, shared_only)

    def _sample(self, size: Floats, effective: Floats, mean: Floats, spread: Spread) -> Sample:
        return Sample(self.name, size, effective, mean, spread.variance + mean**2, spread=spread)

    def _estimate(self, values: Floats, unseen: float | None) -> _Estimate:
        """A judged group's mean in a stratum that lacks it is `unseen`; if that is None, the stratum does not count."""
        rows, groups, filled = self._usable(values), len(self.grouping.groups), values
        codes, strata, cells, values = self.grouping.codes[rows], self._strata[rows], self._cells[rows], values[rows]
        weights, squares = self._weights[rows], self._squares[rows]
        table, sums = (
            np.bincount(cells, each, groups * self._layers).astype(float).reshape(groups, self._layers)
            for each in (weights, weights * values)
        )
        shares, pooled = self._shares(table, unseen is None), share(sums.sum(axis=0), table.sum(axis=0), 0.0)
        means, stand_in = share(sums, table), np.tile(pooled, (groups, 1))
        if unseen is not None:
            stand_in[self.grouping.judged] = unseen
        size = (table * (shares > 0)).sum(axis=1)
        mean = np.where(size > 0, np.where(table > 0, means, stand_in) @ shares, np.nan)

        scale = share(shares, table, 0.0).ravel()[cells]
        own, coefficients = scale * weights, np.zeros(len(self.values))
        coefficients[rows] = own
        # What the strata explain is no noise in a gap. How the gap differs between them is, and stays in.
        residuals = values - pooled[strata]
        residuals -= share(np.bincount(codes, own * residuals, groups), np.bincount(codes, own, groups), 0.0)[codes]
        if self.within:  # a row pulls its stratum's mean towards itself
            residuals /= np.sqrt(np.maximum(1 - squares / weights / table.sum(axis=0)[strata], 1e-3))
        variance, effective = _precision(codes, residuals, own, scale**2 * squares, groups)
        effect: Floats = np.ones(groups)
        if self.cohort.weights is not None:
            powers = self.cohort.row_counts, self.cohort.weights, *self.cohort.powers.T
            effect = heavy_rows_effect(np.array([np.bincount(codes, each[rows], groups) for each in powers], float))
        if self.cohort.people is not None and self.cohort.shares_ids and (counted := own > 0).any():
            scaled = residuals[counted] / (np.ptp(residuals[counted]) or 1.0)
            clusters = codes[counted], self.cohort.people[rows][counted], scaled, own[counted], groups
            effect = effect * cluster_effect(*clusters) * rivalry_effect(*clusters)
        if self.cohort.is_post_stratified(self.grouping):
            effect = effect * two_phase_effects(self.cohort, self.grouping, self.within, filled, coefficients).compared

        # No value is cut off. One beyond the span shows that its group's range is wider.
        floor, ceiling = np.full(groups, float(self.span[0])), np.full(groups, float(self.span[1]))
        np.minimum.at(floor, codes, values)
        np.maximum.at(ceiling, codes, values)
        sample = self._sample(size, effective / effect, mean, Spread(variance, floor, ceiling))
        return _Estimate(sample, coefficients, effect, table, means, shares)

    def _with_loose_rows(self, estimate: _Estimate, values: Floats, sign: int, blanks: Collection[Blank]) -> Sample:
        """Each group's mean if the rows with no group, or no stratum, lay where they raise `sign` times it most."""
        sample, codes, known = estimate.sample, self.grouping.codes, ~np.isnan(values) & (self._weights > 0)
        assert sample.spread is not None
        ungrouped = np.flatnonzero(known & (codes < 0) & ("group" in blanks))
        unplaced = np.flatnonzero(known & (codes >= 0) & (self._strata < 0) & ("stratum" in blanks))
        if not len(ungrouped) and not len(unplaced):
            return sample
        values, mean = sign * values, sample.mean.copy()
        variance, floor, ceiling = (each.copy() for each in sample.spread)
        for code in np.flatnonzero(sample.size > 0):
            rows = ungrouped
            if window := self.window:
                rows = rows[~(window.keys[rows] < window.low[code]) & ~(window.keys[rows] > window.high[code])]
            placed, rest = (
                rows[self._strata[rows] >= 0],
                np.append(rows[self._strata[rows] < 0], unplaced[codes[unplaced] == code]),
            )
            weights, means = estimate.weights[code], np.nan_to_num(sign * estimate.means[code])
            raised, taken = _raised(weights, means, self._strata[placed], values[placed], self._weights[placed])
            gain = (raised - means) @ estimate.shares
            gain += _most_gain(share(estimate.shares, weights, 0.0), raised, values[rest], self._weights[rest])
            added = np.append(placed[taken], rest)
            floor[code] = (sign * values[added]).min(initial=floor[code])
            ceiling[code] = (sign * values[added]).max(initial=ceiling[code])
            mean[code] = np.clip(mean[code] + sign * gain, floor[code], ceiling[code])
            far = self._weights[added] @ (sign * values[added] - sample.mean[code]) ** 2
            whole = sample.size[code] + self._weights[added].sum()
            variance[code] = max(variance[code], (sample.size[code] * variance[code] + far) / whole)
        return replace(sample, mean=mean, spread=Spread(variance, floor, ceiling))


def _precision(codes: Ints, residuals: Floats, weights: Floats, squares: Floats, groups: int) -> tuple[Floats, Floats]:
    """Each group's variance, and its effective size: Kish's, or less where the heavy rows are far from the mean."""
    size, spread = np.bincount(codes, weights, groups), np.bincount(codes, weights * residuals**2, groups)
    heavy = share(np.bincount(codes, squares, groups), size, 1.0)
    far = share(np.bincount(codes, squares * residuals**2, groups), spread, 0.0)
    return share(spread, size, 0.0), size / np.maximum(heavy, far)


def _raised(sizes: Floats, means: Floats, strata: Ints, values: Floats, weights: Floats) -> tuple[Floats, Bools]:
    """The highest mean of each stratum with any of these rows added to it, and the rows that give it (Dinkelbach)."""
    taken = (values > means[strata]) & (sizes[strata] > 0)
    while True:
        added, gain = (np.bincount(strata, weights * taken * each, len(sizes)) for each in (1, values - means[strata]))
        raised = means + share(gain, sizes + added, 0.0)
        if not (dropped := taken & (values < raised[strata])).any():
            return raised, taken
        taken = taken & ~dropped


def _most_gain(slopes: Floats, means: Floats, values: Floats, weights: Floats) -> float:
    """At most what these rows add to a mean, each in the stratum that it raises most. That is convex in its value."""
    if not len(values):
        return 0.0
    knots = np.linspace(values.min(), values.max(), KNOTS)
    return float(weights @ np.interp(values, knots, (slopes * (knots[:, None] - means)).max(axis=1, initial=0.0)))
