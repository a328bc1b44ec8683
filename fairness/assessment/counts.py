"""Reduce rows to a mean and a sample size per group."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from fairness.constraints import CELLS, Rate
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.groups import Grouping

# The estimate of how alike a person's rows are starts from "identical", with the weight of this many people.
PRIOR_PEOPLE = 2.0


@dataclass(frozen=True)
class Sample:
    """Per group, the mean of values in [0, 1]; NaN where the group has no rows."""

    name: str
    size: Floats
    effective: Floats  # independent rows that would tell as much
    mean: Floats
    square: Floats
    counts_selections: bool = False
    unit: float = 1.0  # a loss is divided by its cap to lie in [0, 1]
    excess: Floats | None = None  # mean loss beyond the cap, in the loss's own unit

    def take(self, groups: Array) -> Self:
        """Return the sample of these groups alone."""
        return replace(
            self,
            size=self.size[groups],
            effective=self.effective[groups],
            mean=self.mean[groups],
            square=self.square[groups],
            excess=None if self.excess is None else self.excess[groups],
        )

    def favourable(self, adverse: bool) -> Self:
        """The same rate counted on the outcome that is good for the person."""
        if adverse and self.counts_selections:
            return replace(self, mean=1 - self.mean, square=1 - self.mean)
        return self


def share(part: Array, whole: Array) -> Floats:
    """part / whole, NaN for 0/0."""
    result: Floats = np.divide(part, whole, out=np.full(np.shape(part), np.nan), where=whole > 0)
    return result


def cell_counts(grouping: Grouping, cells: Ints, counts: Ints | None) -> Ints:
    """A row per group, a column per cell. Counts of separate batches add up."""
    slots = np.multiply(grouping.codes, CELLS, dtype=np.intp)
    slots += cells + CELLS
    table = np.bincount(slots, counts, (len(grouping.groups) + 1) * CELLS)
    return table.astype(np.int64).reshape(-1, CELLS)[1:]


@cache
def _among(cells: tuple[int, ...]) -> Floats:
    return np.isin(range(CELLS), cells).astype(float)


def rate_sample(rate: Rate, counts: Ints, grouping: Grouping, cells: Ints, people: Ints | None) -> Sample:
    """Return one rate per group, from `cell_counts`; with `people`, its size allows for their clusters."""
    size: Floats = counts @ _among(rate.condition)
    mean = share(counts @ _among(rate.event), size)
    effective = size
    if people is not None:
        rows = np.isin(cells, rate.condition) & (grouping.codes >= 0)
        events = np.isin(cells[rows], rate.event).astype(float)
        effective = effective_sizes(grouping.codes[rows], people[rows], events, len(size))
    return Sample(rate.name, size, effective, mean, mean, rate.counts_selections)


def loss_sample(name: str, losses: Floats, cap: float, grouping: Grouping, people: Ints | None) -> Sample:
    """Return each group's mean loss, cut off at `cap` and scaled to [0, 1], and the mean excess over the cap."""
    rows = (grouping.codes >= 0) & ~np.isnan(losses)
    codes, losses, groups = grouping.codes[rows], losses[rows], len(grouping.groups)
    scaled = np.minimum(losses, cap) / cap
    size = np.bincount(codes, minlength=groups).astype(float)
    mean, square, excess = (
        share(np.bincount(codes, values, groups), size) for values in (scaled, scaled**2, np.maximum(losses - cap, 0.0))
    )
    effective = size if people is None else effective_sizes(codes, people[rows], scaled, groups)
    return Sample(name, size, effective, mean, square, unit=cap, excess=excess)


def effective_sizes(codes: Ints, people: Ints, values: Floats, groups: int) -> Floats:
    """Rows divided by the design effect: the variance between people over that between rows."""
    pairs, member = np.unique(people.astype(np.int64) * groups + codes, return_inverse=True)
    group = pairs % groups
    rows, sums = np.bincount(member).astype(float), np.bincount(member, values)
    size = np.bincount(group, rows, groups)
    whole = np.maximum(size, 1.0)
    mean = np.bincount(group, sums, groups) / whole
    # A person with many rows pulls the mean towards themselves, which hides their own residual.
    unseen = np.maximum(1 - rows / whole[group], 1e-9)
    between = np.bincount(group, (sums - rows * mean[group]) ** 2 / unseen, groups)
    heads = np.maximum(np.bincount(group, minlength=groups), 2)
    within = np.bincount(codes, (values - mean[codes]) ** 2, groups) / (1 - 1 / heads)
    if_identical = np.maximum(np.bincount(group, rows**2, groups) / whole, 1.0)
    prior = PRIOR_PEOPLE * if_identical
    effect = np.where(if_identical > 1, (between + prior * if_identical) / (within + prior), 1.0)
    effective: Floats = size / np.maximum(effect, 1.0)
    return effective
