"""Contingency tables of group, stratum, label and decision, and the rates in them, standardised to one mix of strata.

Without `within` there is one stratum, and standardising changes nothing.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from math import prod
from typing import NamedTuple

import numpy as np

from fairness.assessment.samples import Sample, share, weighted_size
from fairness.constraints import ERROR, Rate
from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping
from fairness.errors import InputError, listing

ROWS, WEIGHT, SQUARE, CUBE = range(4)
MOST_CELLS = 3_000_000


class Sums(NamedTuple):
    """The rows of a rate's condition, as events and others. Axes: ROWS, WEIGHT, SQUARE or CUBE; group; stratum."""

    events: Floats
    others: Floats

    @property
    def weight(self) -> Floats:
        """The weight of the condition in each group and stratum."""
        weight: Floats = self.events[WEIGHT] + self.others[WEIGHT]
        return weight


@dataclass(frozen=True)
class RateCells:
    """A rate as masks over label and decision. On both axes the last entry stands for a blank."""

    rate: Rate
    of_class: str | None
    may_be_event: Bools
    may_be_other: Bools
    surely_counts: Bools  # the row is in the rate's condition, whatever its blanks hide

    @cached_property
    def events(self) -> Bools:
        """The cells that are events, whatever their blanks hide."""
        return self.surely_counts & ~self.may_be_other

    @cached_property
    def others(self) -> Bools:
        """The cells that are in the condition and no events, whatever their blanks hide."""
        return self.surely_counts & ~self.may_be_event

    @property
    def need_label(self) -> Bools:
        """The decisions for which a missing label leaves the rate in doubt."""
        doubtful: Bools = (self.may_be_event | self.may_be_other) & ~(self.events | self.others)
        return doubtful[-1, :-1]

    def known(self, table: Floats) -> Sums:
        """Return the sums over the rows that no blank leaves in doubt."""
        return Sums(total(table, self.events), total(table, self.others))

    def extremes(self, table: Floats, doubtful: Bools) -> tuple[Sums, Sums]:
        """Return the sums with the `doubtful` cells counted so that the rate is lowest, and so that it is highest."""
        low = Sums(total(table, self.events), total(table, self.others | (doubtful & self.may_be_other)))
        high = Sums(total(table, self.events | (doubtful & self.may_be_event)), total(table, self.others))
        return low, high


@cache
def rate_cells(rate: Rate, classes: int = 2, positive: int = 1, of_class: str | None = None) -> RateCells:
    """Return a rate's cells, with the class `positive` against the rest. An error is any wrong class."""
    chosen = (np.arange(classes) == positive).astype(int)
    cells = 2 * chosen[:, None] + chosen
    event, condition = np.isin(cells, rate.event), np.isin(cells, rate.condition)
    if rate == ERROR:
        event = ~np.eye(classes, dtype=bool)
    return RateCells(rate, of_class, _if_any(event), _if_any(condition & ~event), ~_if_any(~condition))


def _if_any(mask: Bools) -> Bools:
    """Extend a mask to blank labels and decisions, which are in it if any value would put them there."""
    mask = np.vstack([mask, mask.any(axis=0)])
    return np.column_stack([mask, mask.any(axis=1)])


def total(table: Floats, mask: Bools) -> Floats:
    """Return the sum over the cells in `mask`, which covers the table's last two axes."""
    summed: Floats = table.reshape(*table.shape[:-2], mask.size) @ mask.ravel()
    return summed


def coded(column: Array, classes: int) -> Ints:
    """Return labels or decisions in a type that holds their cells' numbers. A blank counts as `classes`."""
    codes: Ints = column.astype(np.int8 if classes < 10 else np.int16)
    codes[codes < 0] = classes
    return codes


def count_cells(cohort: Cohort, cells: Ints, classes: int, grouping: Grouping, strata: Grouping | None) -> Floats:
    """Count the rows in each cell, and sum their weights, squares and cubes. Weights are scaled to a mean of 1.

    An entry's cell is its `coded` label times (classes + 1), plus its decision. The axes are: ROWS, WEIGHT, SQUARE or
    CUBE; group, with rows of no group first; stratum, with rows of no stratum first, or a single one without `strata`;
    label; decision.
    """
    layers = 1 if strata is None else len(strata.groups) + 1
    shape = (len(grouping.groups) + 1, layers, classes + 1, classes + 1)
    length = prod(shape)
    if length > MOST_CELLS:
        raise InputError(
            f"The groups of {listing(grouping.by)}, the strata and the classes make {length:,} combinations; the "
            f"limit is {MOST_CELLS:,}. Join some values, or use wider bins."
        )
    slots: Ints = grouping.slots.astype(np.int16 if length < 2**15 else np.intp)  # narrow numbers add faster
    if strata is not None:
        slots *= layers
        slots += strata.codes + 1
    slots *= (classes + 1) ** 2
    slots = np.add(slots, cells, dtype=np.intp)
    rows = np.bincount(slots, cohort.counts, length).astype(float)
    if (weights := cohort.weights) is None:
        return np.broadcast_to(rows.reshape(shape), (4, *shape))
    unit = weights.sum() / rows.sum() or 1.0
    sums = [np.bincount(slots, each, length) / unit**power for power, each in enumerate([weights, *cohort.powers.T], 1)]
    return np.stack([rows, *sums]).reshape(4, *shape)


def stratified(sums: Sums) -> Sums:
    """Return the sums without the rows that have no stratum. Those with no group stay, as the first group."""
    if sums.events.shape[-1] == 1:
        return sums
    return Sums(sums.events[..., 1:], sums.others[..., 1:])


def stratum_shares(weight: Floats, judged: Ints, shared_only: bool) -> Floats:
    """Return each stratum's share of the judged groups' `weight`. `shared_only` drops strata that lack one."""
    if weight.shape[1] == 1:
        return np.ones(1)
    own = weight[1:][judged]
    pooled = own.sum(axis=0)
    if shared_only:
        pooled = pooled * (own[own.any(axis=1)] > 0).all(axis=0)
    return share(pooled, pooled.sum(), 0.0)


def adjusted_rate(cells: RateCells, sums: Sums, shares: Floats, judged: Ints, unseen: float | None = None) -> Sample:
    """Return each group's rate, averaged over the strata by their `shares`.

    A judged group's rate in a stratum that lacks it is taken as `unseen`. Where that is None, and for a group that is
    left out, it is taken as everyone's rate there.
    """
    weight = sums.weight[1:]
    scale = share(shares, weight, 0.0)
    scales = np.stack([scale > 0, scale, scale**2])
    events, others = ((each[:CUBE, 1:] * scales).sum(axis=2) for each in sums)
    stand_in = np.tile(_pooled_rates(sums), (len(weight), 1))
    if unseen is not None:
        stand_in[judged] = unseen
    size = (weight * (shares > 0)).sum(axis=1)
    mean = np.where(size > 0, np.minimum(events[WEIGHT] + (stand_in * (weight == 0)) @ shares, 1.0), np.nan)
    return rate_sample(cells, size, weighted_size(events, others), mean)


def rate_sample(cells: RateCells, size: Floats, effective: Floats, mean: Floats) -> Sample:
    """Return the sample of a rate, whose values are 0 or 1."""
    return Sample(cells.rate.name, size, effective, mean, mean, cells.rate.counts_selections, of_class=cells.of_class)


def _pooled_rates(sums: Sums) -> Floats:
    return share(sums.events[WEIGHT, 1:].sum(axis=0), sums.weight[1:].sum(axis=0), 0.0)


def with_ungrouped(sums: Floats) -> Floats:
    """Return the events, or the others, of `Sums` as if each group in turn held all the rows with no group."""
    joined = sums.copy()
    joined[:, 1:] += sums[:, :1]
    return joined


def with_unstratified(own: Floats, opposite: Floats, shares: Floats) -> Floats:
    """Return the events, or the others, with those of no stratum put where they move the adjusted rate most.

    Adding x to a stratum of weight n gains in proportion to share * opposite / (n + x)^2. So the strata are filled
    until those gains are level, as in water-filling.
    """
    spare, weight = own[WEIGHT, :, 0], (own + opposite)[WEIGHT, :, 1:]
    pull = np.sqrt(shares * opposite[WEIGHT, :, 1:])
    order = np.argsort(share(weight, pull, np.inf), axis=1)
    filled, pulled = (np.take_along_axis(each, order, axis=1).cumsum(axis=1) for each in (weight, pull))
    level = share(spare[:, None] + filled, pulled, np.inf).min(axis=1, keepdims=True)
    added = np.maximum(np.where(np.isfinite(level), level, 0.0) * pull - weight, 0.0)
    placed = own.copy()
    placed[:, :, 1:] += own[:, :, :1] * share(added, spare[:, None], 0.0)
    return placed
