"""A mean and a sample size per group, and how weights and clusters shrink that size.

A weighted rate has its own effective size (`weighted_size`). With shared ids that is divided by the group's design
effect (`cluster_effect`), whose estimate starts from "an id's rows are identical", so that a few people cannot make it
look small. Where ids span groups, it grows to cover their contrast (`rivalry_effect`).
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from fairness.data.arrays import Array, Bools, Floats, Ints

# The estimate of how alike a person's rows are starts from "identical", with the weight of this many people.
PRIOR_PEOPLE = 2.0
# The typical weight of an event starts from that of all rows, with the weight of this many heavy rows.
PRIOR_ROWS = 6.0
# Where heavier rows have the other label, a sample may lack this many of them that have this one.
UNSEEN_ROWS = 2.0
# A group's weights may be this many times as even as those of all groups before it is taken to lack its heavy rows.
USUAL_EVENNESS = 1.5


class Spread(NamedTuple):
    """Per group, how amounts lie about their mean: their variance, and the range in which an unseen one may lie."""

    variance: Floats
    floor: Floats
    ceiling: Floats

    @property
    def width(self) -> float:
        """The distance from the lowest floor to the highest ceiling."""
        return float(self.ceiling.max() - self.floor.min())


class Deviation(NamedTuple):
    """For each pair, the standard deviation that divides its gap, with the bounds that decide a pass and a fail."""

    value: Floats
    low: Floats
    high: Floats


class Variances(NamedTuple):
    """Per group, the variance of its amounts, from which a standardized difference pools each pair's deviation."""

    size: Floats  # of the rows that show it
    own: Floats
    drop: Floats  # how far below it its lower bound lies
    rise: Floats
    least: Floats  # above 0, so that a gap can be divided by it
    fixed: Floats  # what it was beforehand; NaN where that is not known

    def pooled(self, members: Ints | None = None) -> "Variances":
        """Return the variance within the groups of each column of `members` (Cohen's); by default, within all."""
        members = np.arange(len(self.size))[:, None] if members is None else members
        size, own, drop, rise, least, fixed = (each[members] for each in self)
        whole = size.sum(axis=0)
        shares = share(size, whole, 1 / len(members))
        own, least, fixed = ((shares * each).sum(axis=0) for each in (own, least, fixed))
        drop, rise = (np.linalg.norm(shares * each, axis=0) for each in (drop, rise))
        return Variances(whole, own, np.where(whole > 0, drop, own), rise, least, fixed)

    @property
    def deviation(self) -> Deviation:
        """The amounts' own, so that shrinking them gains nothing; at most the fixed one, so that noise does not."""
        ends = self.own, self.own - self.drop, self.own + self.rise
        return Deviation(*(np.sqrt(np.maximum(np.fmin(end, self.fixed), self.least)) for end in ends))


@dataclass(frozen=True)
class Sample:
    """Per group, a mean; NaN where the group has no rows.

    It is of values in [0, 1], unless it has a `spread`. Then it is of amounts or errors, in their own units.
    """

    name: str
    size: Floats  # rows; with weights, their sum, on the scale at which the mean weight is 1
    effective: Floats  # independent rows that would tell as much
    mean: Floats
    square: Floats
    counts_selections: bool = False
    unit: float = 1.0  # a loss is divided by its cap to lie in [0, 1]
    excess: Floats | None = None  # mean loss beyond the cap, in the loss's own unit
    of_class: str | None = None  # among several classes, the one that counts as positive
    cut_off: float | str | None = None  # among several, the one at which the decisions are made; of classes, in words
    is_reference: Bools | None = None  # marks the group that a limit compares the others with
    boundary: int | None = None  # among ordered classes, the code of the last that counts as positive
    scanned: bool = False  # its cut-off was picked from all that there are, for looking worst
    band: int | None = None  # for calibration, which of each group's bands of predictions, from 0
    spread: Spread | None = None
    variances: Variances | None = None  # where gaps are counted in standard deviations

    @property
    def widest(self) -> float:
        """The largest gap or loss that such a mean could have."""
        if self.spread is None:
            return self.unit
        return self.spread.width / (self.variances.pooled().deviation.low.item() if self.variances else 1.0)

    @property
    def lacks_reference(self) -> bool:
        """Whether its groups are to be compared with one that is not among them."""
        return self.is_reference is not None and not self.is_reference.any()

    def take(self, groups: Array) -> Self:
        """Return the sample of these groups alone."""
        return replace(
            self,
            size=self.size[groups],
            effective=self.effective[groups],
            mean=self.mean[groups],
            square=self.square[groups],
            excess=None if self.excess is None else self.excess[groups],
            is_reference=None if self.is_reference is None else self.is_reference[groups],
            spread=self.spread and Spread(*(each[groups] for each in self.spread)),
            variances=self.variances and Variances(*(each[groups] for each in self.variances)),
        )

    def favourable(self, adverse: bool) -> Self:
        """The same rate counted on the outcome that is good for the person."""
        if adverse and self.counts_selections:
            return replace(self, mean=1 - self.mean, square=1 - self.mean)
        return self

    def joined(self, other: Self) -> Self:
        """Return the sample of these groups, followed by the other's."""
        per_group = "size", "effective", "mean", "square", "excess", "is_reference"
        arrays = [name for name in per_group if getattr(self, name) is not None]
        both: dict[str, Any] = {name: np.append(getattr(self, name), getattr(other, name)) for name in arrays}
        if self.spread and other.spread:
            both["spread"] = Spread(*map(np.append, self.spread, other.spread))
        if self.variances and other.variances:
            both["variances"] = Variances(*map(np.append, self.variances, other.variances))
        return replace(self, **both)

    def pooled(self) -> Self:
        """Return the sample of all these groups as one. Each must have rows."""
        shares = self.size[None] / self.size.sum()
        effective, mean = 1 / (shares**2 @ (1 / self.effective)), shares @ self.mean
        if spread := self.spread:
            variance = effective * (shares**2 @ (spread.variance / self.effective)) + shares @ (self.mean - mean) ** 2
            spread = Spread(variance, spread.floor.min(keepdims=True), spread.ceiling.max(keepdims=True))
        return replace(
            self,
            size=self.size.sum(keepdims=True),
            effective=effective,
            mean=mean,
            spread=spread,
            variances=self.variances and self.variances.pooled(),
            square=shares @ self.square,
            excess=None if self.excess is None else shares @ self.excess,
            is_reference=None if self.is_reference is None else np.zeros(1, dtype=bool),
        )

    def with_reference(self, code: int | None) -> Self:
        """Return the sample with the group of this code marked as the reference."""
        return replace(self, is_reference=np.arange(len(self.size)) == code)


class Range(NamedTuple):
    """Each group's mean as low, and as high, as the blanks in its rows allow."""

    low: Sample
    high: Sample

    @classmethod
    def exactly(cls, sample: Sample) -> "Range":
        """Return the range of a sample that nothing leaves in doubt."""
        return cls(sample, sample)

    def joined(self, other: "Range") -> "Range":
        """Return the range of these groups, followed by the other's."""
        return Range(self.low.joined(other.low), self.high.joined(other.high))

    def pooled(self) -> "Range":
        """Return the range of all these groups as one."""
        return Range(self.low.pooled(), self.high.pooled())

    def with_reference(self, code: int | None) -> "Range":
        """Return the range with the group of this code marked as the reference."""
        low = self.low.with_reference(code)
        return Range(low, low if self.high is self.low else self.high.with_reference(code))

    def take(self, groups: Array) -> "Range":
        """Return the range of these groups alone."""
        return Range(self.low.take(groups), self.high.take(groups))

    def favourable(self, adverse: bool) -> "Range":
        """The same range counted on the outcome that is good for the person."""
        if adverse and self.low.counts_selections:
            return Range(self.high.favourable(adverse), self.low.favourable(adverse))
        return self


def share(part: Array, whole: Array, if_empty: float = np.nan) -> Floats:
    """Return part / whole, or `if_empty` where the whole is 0."""
    result = np.empty(np.broadcast(part, whole).shape)
    result.fill(if_empty)
    np.divide(part, whole, out=result, where=whole > 0)
    return result


def weighted_size(events: Floats, others: Floats, outside: Floats | float = 0.0) -> Floats:
    """Return the effective size of a weighted rate: the rows that would give it the same variance, unweighted.

    `events` and `others` each start with rows, the sum of their weights and that of the squares, along the first axis.
    Kish's size would overstate the evidence where the rarer outcome has the heavier rows, as after down-sampling,
    so the two outcomes are taken apart, as by Korn and Graubard. With few events this falls back on Kish's size.
    `outside` is the typical weight of the rows that only their label keeps out of the rate.
    """
    rows, weight, square = (events + others)[:3]
    heavy, rate = share(square, weight, 1.0), share(events[1], weight, 0.0)
    prior_weight = PRIOR_ROWS * heavy + UNSEEN_ROWS * np.maximum(outside - heavy, 0)
    prior_square = PRIOR_ROWS * heavy**2 + UNSEEN_ROWS * np.maximum(outside**2 - heavy**2, 0)
    of_events, of_others = ((each[2] + prior_square) / (each[1] + prior_weight) for each in (events, others))
    size: Floats = np.minimum(weight / ((1 - rate) * of_events + rate * of_others), rows)
    return size


def heavy_rows_effect(*outcomes: Floats) -> Floats:
    """Return the factor on each group's variance for heavy rows that its sample may have missed.

    Each argument holds, by group, the rows and the sums of their weights, squares and cubes: of all rows, or of each
    outcome of a rate. A sample that drew too few heavy rows looks precise and is off the mark. So a group's error grows
    by about one more of its own, and a group that drew none gets nearly the design effect that groups have on average.
    Weights that differ only between groups have no effect.
    """
    sums = np.stack(outcomes, axis=1)
    rows = sums[0].sum(axis=0)
    scaled = share(sums[1:], share(sums[1].sum(axis=0), rows, 1.0) ** np.arange(1, 4)[:, None, None], 0.0)
    usual = scaled[1].sum() / max(rows.sum(), 1) * _added_row_effect(*scaled.sum(axis=2))
    own = share(scaled[1].sum(axis=0), rows, 1.0)
    effect: Floats = np.maximum(_added_row_effect(*scaled), share(usual, USUAL_EVENNESS * own, 1.0))
    return effect


def _added_row_effect(weight: Floats, square: Floats, cube: Floats) -> Floats:
    """The factor on a variance whose root grows by one of the rows that make most of it, as in Fay and Feuer's bound.

    Such a row weighs cube / square. The bounds themselves allow for one of square / weight, in each outcome along the
    first axis.
    """
    beyond = np.maximum(cube - share(square**2, weight, 0.0), 0.0).sum(axis=0)
    effect: Floats = (1 + share(beyond, square.sum(axis=0) ** 1.5, 0.0)) ** 2
    return effect


def cluster_effect(codes: Ints, people: Ints, values: Floats, weights: Floats, groups: int) -> Floats:
    """Return each group's design effect: the variance between people over that between rows, and at least 1."""
    pairs, member = np.unique(people.astype(np.int64) * groups + codes, return_inverse=True)
    group = pairs % groups
    own, sums = np.bincount(member, weights), np.bincount(member, weights * values)
    whole, squares = np.bincount(group, own, groups), np.bincount(codes, weights**2, groups)
    mean = share(np.bincount(group, sums, groups), whole, 0.0)
    # A person with many rows pulls the mean towards themselves, which hides their own residual.
    unseen = np.maximum(1 - share(own, whole[group], 0.0), 1e-9)
    between = np.bincount(group, (sums - own * mean[group]) ** 2 / unseen, groups)
    heads = np.maximum(np.bincount(group, minlength=groups), 2)
    within = np.bincount(codes, (weights * (values - mean[codes])) ** 2, groups) / (1 - 1 / heads)
    if_identical = share(np.bincount(group, own**2, groups), squares, 1.0)
    prior = PRIOR_PEOPLE * if_identical * share(squares, whole, 1.0) ** 2
    effect = np.where(if_identical > 1 + 1e-9, (between + prior * if_identical) / (within + prior), 1.0)
    return np.maximum(effect, 1.0)


def spans_groups(codes: Ints, people: Ints) -> bool:
    """Say whether anybody has rows in several groups."""
    last_group = np.empty(people.max(initial=0) + 1, dtype=codes.dtype)
    last_group[people] = codes
    return bool((last_group[people] != codes).any())


def rivalry_effect(codes: Ints, people: Ints, values: Floats, weights: Floats, groups: int) -> Floats:
    """Return the factor on each group's variance that covers any contrast with another group, and at least 1.

    Where one id has rows in several groups, as rivals for one place do, their means are correlated. With a
    correlation of -r, the variance of a contrast is at most 1 + r times that of independent means.
    """
    if not spans_groups(codes, people):
        return np.ones(groups)
    mean = share(np.bincount(codes, weights * values, groups), np.bincount(codes, weights, groups), 0.0)
    shape = (people.max(initial=0) + 1, groups)
    influence = sparse.csr_array((weights * (values - mean[codes]), (people, codes)), shape)
    covariance = (influence.T @ influence).toarray()
    errors = np.sqrt(covariance.diagonal())
    effect: Floats = 1 - share(covariance, np.outer(errors, errors), 0.0).min(axis=1, initial=0.0)
    return effect
