"""A limit: a statistic, a contrast between groups, and a bound. It owns every sign.

The gate, its forecast, the monitor and the mitigation methods share it, so they cannot disagree about a sign.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from scipy.special import ndtri

from fairness.assessment.bounds import (
    band_reach,
    drop_of,
    mean_ceiling,
    mean_floor,
    ratio_floor,
    rise_of,
    wilson_reach,
)
from fairness.assessment.contenders import MANY_GROUPS, contenders
from fairness.assessment.contrasts import Contrast
from fairness.assessment.inequalities import Inequalities
from fairness.assessment.samples import Range, Sample
from fairness.constraints import CONSTRAINTS, PRECISION, Against, Constraint, LossName, Measure
from fairness.data.arrays import Floats, Ints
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

    def contrast(self, sample: Sample, sizes: Floats | None = None) -> Contrast:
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

    def inequalities(self, sample: Sample) -> Inequalities:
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

    def values(self, pairs: Contrast, higher: Floats, lower: Floats, deviation: Floats) -> Floats:
        """Return each pair's signed gap or ratio, given the mean that would break the limit by being high, and low."""
        if self.measure != "ratio":
            return (1 - pairs.own_share) * (higher - lower) / deviation
        with np.errstate(divide="ignore", invalid="ignore"):
            return -pairs.ratio(lower / higher)

    def bounds(self, ends: Range, tests: int = 1, pairs: Contrast | None = None) -> Bounds:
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
            drop, sure_drop = drop_of(low, low_size, z, pairs.spread(ends.low))
            rise, sure_rise = rise_of(high, high_size, z, pairs.spread(ends.high))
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
            rise, drop = (reach(sample.mean, sample.effective, each, sample.spread) for reach in (rise_of, drop_of))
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
