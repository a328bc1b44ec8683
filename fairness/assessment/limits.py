"""A limit: a statistic, a contrast between groups, and a bound. All arithmetic on limits is here.

The gate, its forecast, the monitor and the mitigation methods share it, so they cannot disagree about a sign.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, NamedTuple, Self, TypeVar

import numpy as np
from scipy.special import ndtri

from fairness.assessment.bounds import added_row_reach, band_reach, mean_ceiling, mean_floor, ratio_floor, wilson_reach
from fairness.assessment.contenders import MANY_GROUPS, contenders
from fairness.assessment.samples import Deviation, Range, Sample, Spread
from fairness.constraints import CONSTRAINTS, PRECISION, Against, Constraint, LossName, Measure
from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.data.groups import Grouping
from fairness.results.amounts import AmountScale
from fairness.results.base import Verdict

Measured = TypeVar("Measured", Sample, Range)


class Part(NamedTuple):
    """One statistic of a limit, oriented, over the judged `groups` that have rows for it."""

    position: int  # among the limit's statistics
    sample: Sample
    groups: Ints


class Bounds(NamedTuple):
    """For each pair of a contrast, its value and its two confidence bounds. They are signed so that more is worse."""

    value: Floats
    best: Floats
    worst: Floats
    higher: Ints  # the sample of the pair whose mean would break the limit by being high
    lower: Ints  # -1 where nothing is compared


@dataclass(frozen=True)
class Limit:
    """A requirement as it is judged, or a constraint that is only reported.

    Attributes
    ----------
    constraint, loss, loss_cap, within
        The statistic: one or more means in each group.
    by, measure, against, reference
        The contrast: which groups' means are compared, and how.
    bound
        The worst value that is allowed. None where a value is only measured.
    confidence
        Of the bound that decides a pass.
    fail_alpha
        The allowed chance of a wrong fail.
    adverse
        Whether a positive decision is bad for the person.
    cap_declared
        Whether the user set `loss_cap`, and so asks about the capped loss.
    scale
        For amounts, what was fixed before these rows were seen. Without it, the rows give their own.
    on_scores
        Whether it is about a classifier's scores, which no rule for its decisions changes.
    """

    constraint: str
    by: tuple[str, ...]
    measure: Measure
    bound: float | None = None
    required: bool = False
    against: Against = "groups"
    within: tuple[str, ...] = ()
    loss: LossName | None = None
    loss_cap: float | None = None
    cap_declared: bool = False
    adverse: bool = False
    confidence: float = 0.95
    fail_alpha: float = 0.05
    reference: tuple[str, ...] = ()
    scale: AmountScale | None = None
    on_scores: bool = False

    @property
    def definition(self) -> Constraint:
        """The constraint that is limited."""
        return CONSTRAINTS[self.constraint]

    @property
    def sign(self) -> int:
        """The factor by which a value is signed so that more is worse: a ratio is negated."""
        return -1 if self.measure == "ratio" else 1

    @property
    def compares_all_pairs(self) -> bool:
        """Whether each group is compared with each other, both ways."""
        return self.against == "groups" and not self.reference

    @property
    def is_unbounded(self) -> bool:
        """Whether the range of its values comes from the known rows, and so does not bound an unknown one."""
        if self.definition.mean:
            return not self.on_scores
        return self.loss_cap is not None and not self.cap_declared

    def flips(self, counts_selections: bool) -> bool:
        """Say whether a rate is compared by its complement: a ratio is of the outcome that is good for the person."""
        return self.adverse and self.measure == "ratio" and counts_selections

    def oriented(self, measured: Measured, grouping: Grouping) -> Measured:
        """Return a sample or a range, of all the groups of `grouping`, as this limit compares it."""
        if self.reference:
            measured = measured.with_reference(grouping.code_of(self.reference))
        return measured.favourable(self.flips(True))

    def worse_end(self, sample: Sample) -> Literal["higher", "lower"] | None:
        """Return which of two oriented means is bad for the person, where that is plain."""
        if sample.of_class is not None or sample.band is not None:
            return None
        if sample.spread:
            return "higher" if self.adverse else "lower"
        if sample.name == PRECISION.name:  # among favourable decisions, a higher one may mean a higher bar
            return "lower" if self.adverse else None
        return "lower" if sample.counts_selections and (self.flips(True) or not self.adverse) else "higher"

    def contrast(self, sample: Sample, sizes: Floats | None = None) -> "Contrast":
        """Return the pairs that the limit compares in an oriented sample. `sizes` replaces the sample's own."""
        sizes = sample.size if sizes is None else sizes
        if sample.band is not None:
            return Contrast.with_zero(sizes)
        if not self.reference:
            return Contrast.of(sizes, self.against)
        assert sample.is_reference is not None
        others = np.flatnonzero(~sample.is_reference)
        [reference], worse = np.flatnonzero(sample.is_reference), self.worse_end(sample)
        higher, lower = others, np.full(len(others), reference)
        if worse is None:  # either way may be the worse one
            higher, lower = np.append(higher, lower), np.append(lower, higher)
        elif worse == "lower":
            higher, lower = lower, higher
        return Contrast.between(sizes, *((lower, higher) if self.measure == "ratio" else (higher, lower)))

    def parts(self, samples: Sequence[Sample], grouping: Grouping, least_groups: int | None = None) -> list[Part]:
        """Return each sample over the judged groups that have rows for it, if they are enough to compare."""
        parts, least = [], least_groups or (2 if self.definition.is_parity else 1)
        for position, sample in enumerate(samples):
            groups = grouping.judged[sample.size[grouping.judged] > 0]
            own = self.oriented(sample, grouping)
            own = own if len(groups) == len(sample.size) else own.take(groups)
            if len(groups) >= least and not own.lacks_reference:
                parts.append(Part(position, own, groups))
        return parts

    def inequalities(self, sample: Sample) -> "Inequalities":
        """Return the limit as linear inequalities over the means of an oriented sample."""
        assert self.bound is not None
        pairs = self.contrast(sample)
        spread = pairs.spread(sample)
        if self.measure in ("gap", "smd"):
            weights = 1 - pairs.own_share
            bound = self.bound * pairs.deviation(sample).low if sample.variances else self.bound
            return Inequalities(pairs, pairs.first, pairs.second, weights, weights, bound, spread)
        if self.measure == "ratio":
            ones = np.ones(len(pairs.first))
            return Inequalities(pairs, pairs.second, pairs.first, pairs.pair_ratio(self.bound), ones, 0, spread)
        each = np.arange(len(sample.size))
        return Inequalities(pairs, each, each, np.ones(len(each)), np.zeros(len(each)), self.bound / sample.unit)

    def values(self, pairs: "Contrast", higher: Floats, lower: Floats, deviation: Floats) -> Floats:
        """Return each pair's signed gap or ratio, given the mean that would break the limit by being high, and low."""
        if self.measure != "ratio":
            return (1 - pairs.own_share) * (higher - lower) / deviation
        with np.errstate(divide="ignore", invalid="ignore"):
            return -pairs.ratio(lower / higher)

    def bounds(self, ends: Range, tests: int = 1, pairs: "Contrast | None" = None) -> Bounds:
        """Return bounds that hold wherever in its oriented range each group's mean lies.

        A pass needs every pair, so `worst` is not corrected. `best` shares `fail_alpha` among the pairs, and among
        this many `tests`. By default the `pairs` are those that the limit compares; among many groups, only those that
        may have the worst value or bound are returned.
        """
        alpha = self.fail_alpha / tests
        if self.measure == "loss":
            each, floor_confidence = np.arange(len(ends.low.size)), 1 - alpha / len(ends.low.size)
            mean, floor, ceiling = loss_bounds(ends.high, self.confidence, floor_confidence)
            if ends.low is not ends.high:
                floor = loss_bounds(ends.low, self.confidence, floor_confidence)[1]
            return Bounds(mean, floor, ceiling, each, np.full(len(each), -1))
        narrows = pairs is None and self._has_many_pairs(ends.low)
        if pairs is None:
            pairs = self.contrast(ends.low, np.maximum(ends.low.size, ends.high.size))
        low, high = (pairs.rates(end.mean) for end in ends)
        low_size, high_size = (pairs.effective(end.effective) for end in ends)
        z = ndtri(np.array([[self.confidence], [1 - alpha / len(pairs)]]))
        is_rate = ends.low.spread is None
        if is_rate or self.measure == "ratio":
            low, high = (np.minimum(np.maximum(each, 0.0), 1.0 if is_rate else np.inf) for each in (low, high))
        if is_rate:  # one call costs less than two
            (drop, rise), (sure_drop, sure_rise) = wilson_reach(
                np.array([1 - low, high]), np.array([low_size, high_size]), z[..., None]
            )
        else:
            drop, sure_drop = _drop(low, low_size, z, pairs.spread(ends.low))
            rise, sure_rise = _rise(high, high_size, z, pairs.spread(ends.high))
        if ends.low.scanned:  # a band holds at all cut-offs at once, however many are looked at
            sure_drop, sure_rise = (band_reach(size, self.fail_alpha / len(pairs)) for size in (low_size, high_size))
        if narrows:
            kept = contenders(
                (high, high + rise), (-low, drop - low), (low, low - sure_drop), (-high, -high - sure_rise)
            )
            # Every ratio of a rate of 0 is as bad as any other, and the first of them is named.
            pairs = pairs.among(np.union1d(kept, (high > 0).argmax()))
        first, second, deviation = pairs.first, pairs.second, pairs.deviation(ends.low)
        if self.measure != "ratio":
            scale, gaps = 1 - pairs.own_share, high[first] - low[second]
            best = scale * (low[first] - high[second] - np.hypot(sure_drop[first], sure_rise[second]))
            worst = scale * (gaps + np.hypot(rise[first], drop[second]))
            values = self.values(pairs, high[first], low[second], deviation.value)
            worst = np.minimum(worst, 1.0) if is_rate else worst / deviation.low
            return Bounds(values, np.maximum(best, 0.0) / deviation.high, worst, first, second)
        with np.errstate(divide="ignore", invalid="ignore"):
            ceilings = pairs.ratio(1 / ratio_floor(low[second], sure_drop[second], high[first], sure_rise[first]))
        floors = pairs.ratio(ratio_floor(low[first], drop[first], high[second], rise[second]))
        values = self.values(pairs, high[second], low[first], deviation.value)
        return Bounds(values, -np.minimum(ceilings, 1.0), -floors, second, first)

    def deciding_groups(self, sample: Sample, *z: float) -> Ints:
        """Return groups among which are the pairs with the least and the most margin for their room, at each `z`."""
        if not self._has_many_pairs(sample) or sample.scanned:
            return np.arange(len(sample.size))
        figures = []
        for each in z:
            rise, drop = (reach(sample.mean, sample.effective, each, sample.spread) for reach in (_rise, _drop))
            figures += [(rise, sample.mean), (drop, -sample.mean), (-drop, sample.mean), (-rise, -sample.mean)]
        return contenders(*figures)

    def _has_many_pairs(self, sample: Sample) -> bool:
        """Whether it compares all pairs of many groups, each by figures that do not depend on the other."""
        is_plain = self.compares_all_pairs and sample.band is None and sample.variances is None
        return is_plain and len(sample.size) > MANY_GROUPS

    def span(self, samples: Sequence[Sample], ranges: Sequence[Range], grouping: Grouping) -> tuple[float, float]:
        """Return the signed best and worst bound over all `ranges`, among the groups that the `samples` measure."""
        parts = self.parts(samples, grouping)
        compared = (self.oriented(ranges[part.position], grouping).take(part.groups) for part in parts)
        bounds = [self.bounds(ends, len(parts)) for ends in compared]
        best, worst = (np.concatenate([getattr(each, end) for each in bounds]) for end in ("best", "worst"))
        # A range may have no rows of a group, whose mean could then be anything.
        best, worst = (
            np.where(np.isnan(best), self.floored(-np.inf), best),
            np.where(np.isnan(worst), self.unseen(samples[0]), worst),
        )
        return float(best.max()), self.floored(float(worst.max()))

    def unseen(self, sample: Sample) -> float:
        """Return the worst signed value that a statistic like this one could have."""
        return 0.0 if self.measure == "ratio" else sample.widest

    def floored(self, signed: float) -> float:
        """Return a signed value or bound as no better than parity: doing better than a reference is no gap."""
        return max(signed, -1.0 if self.measure == "ratio" else 0.0)

    def verdict(self, best: float, worst: float) -> Verdict:
        """Return what two signed bounds show."""
        if self.bound is None:
            return "inconclusive"
        if best > self.sign * self.bound:
            return "fail"
        return "pass" if worst <= self.sign * self.bound else "inconclusive"


def loss_bounds(sample: Sample, confidence: float, floor_confidence: float) -> tuple[Floats, Floats, Floats]:
    """Per group: the uncapped mean, a lower bound, and the capped loss's upper bound plus the loss over the cap."""
    moments = sample.mean, sample.square, sample.effective
    excess = 0.0 if sample.excess is None else sample.excess
    return (
        sample.mean * sample.unit + excess,
        mean_floor(*moments, floor_confidence) * sample.unit,
        mean_ceiling(*moments, confidence) * sample.unit + excess,
    )


def _rise(means: Floats, sizes: Floats, z: float | Floats, spread: Spread | None) -> Floats:
    """How far above each mean its confidence bound lies: Wilson's for a rate, and the added-row bound for amounts."""
    if spread is None:
        return wilson_reach(means, sizes, z)
    return added_row_reach(means - spread.floor, spread.ceiling - means, spread.variance, sizes, z)


def _drop(means: Floats, sizes: Floats, z: float | Floats, spread: Spread | None) -> Floats:
    """How far below."""
    if spread is None:
        return wilson_reach(1 - means, sizes, z)
    return added_row_reach(spread.ceiling - means, means - spread.floor, spread.variance, sizes, z)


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
            rise = _rise(rates + nudge[0], effective, z, self.spread)[..., self.up]
            drop = _drop(rates + nudge[1], effective, z, self.spread)[..., self.down]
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
