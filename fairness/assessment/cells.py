"""Decisions counted by group, stratum, label and decision, and the cells that make up a rate."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from fairness.assessment.counts import share
from fairness.assessment.observations import Observations
from fairness.constraints import ERROR, Rate
from fairness.data.arrays import Bools, Floats, Ints
from fairness.data.groups import Grouping
from fairness.errors import InputError, listing

ROWS, WEIGHT, SQUARE = range(3)
MOST_CELLS = 3_000_000
# An excess of unlabelled rows starts to count at the first of these standard errors, and counts in full at the second.
UNUSUAL_ERRORS = (1.0, 2.0)


class Sums(NamedTuple):
    """The rows of a rate's condition, as events and others. Axes: ROWS, WEIGHT or SQUARE; group; stratum."""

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

    @property
    def events(self) -> Bools:
        """The cells that are events, whatever their blanks hide."""
        return self.surely_counts & ~self.may_be_other

    @property
    def others(self) -> Bools:
        """The cells that are in the condition and no events, whatever their blanks hide."""
        return self.surely_counts & ~self.may_be_event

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
    summed: Floats = table.reshape(*table.shape[:-2], -1) @ mask.ravel()
    return summed


def cell_codes(observations: Observations, classes: int) -> Ints:
    """Return each entry's cell: its label times (classes + 1), plus its decision. A blank counts as `classes`."""
    kind = np.int8 if classes < 10 else np.int16

    def coded(column: Ints) -> Ints:
        column = column.astype(kind)
        column[column < 0] = classes
        return column

    cells = coded(observations.outputs)
    cells += (classes + 1) * (classes if observations.labels is None else coded(observations.labels))
    return cells


def count_cells(
    observations: Observations, cells: Ints, classes: int, grouping: Grouping, strata: Grouping | None
) -> Floats:
    """Count the rows, their weights and their squared weights in each cell. Weights are scaled to a mean of 1.

    The axes are: ROWS, WEIGHT or SQUARE; group, with rows of no group first; stratum, with rows of no stratum first,
    or a single one without `strata`; label; decision.
    """
    layers = 1 if strata is None else len(strata.groups) + 1
    shape = (len(grouping.groups) + 1, layers, classes + 1, classes + 1)
    length = int(np.prod(shape))
    if length > MOST_CELLS:
        raise InputError(
            f"The groups of {listing(grouping.by)}, the strata and the classes make {length:,} combinations; the "
            f"limit is {MOST_CELLS:,}. Join some values, or use wider bins."
        )
    slots = np.add(grouping.codes, 1, dtype=np.intp)
    if strata is not None:
        slots *= layers
        slots += strata.codes + 1
    slots *= (classes + 1) ** 2
    slots += cells
    rows = np.bincount(slots, observations.counts, length).astype(float)
    weights, squares = observations.weights, observations.squared_weights
    if weights is None:
        return np.broadcast_to(rows.reshape(shape), (3, *shape))
    unit = weights.sum() / rows.sum()
    if squares is None:
        squares = weights**2
    sums = np.bincount(slots, weights, length) / unit, np.bincount(slots, squares, length) / unit**2
    return np.stack([rows, *sums]).reshape(3, *shape)


def with_labels_spread(table: Floats) -> Floats:
    """Let the labelled rows of each group, stratum and decision stand for the unlabelled ones too.

    Two kinds of row stay unlabelled, to be counted the worst way: those with no labelled row to stand for them, and
    those by which one decision of one group lacks labels unusually often.
    """
    labelled, unlabelled = table[WEIGHT, :, :, :-1, :-1].sum(axis=2), table[WEIGHT, :, :, -1, :-1]
    kept = np.where(labelled > 0, _unusual_part(table)[:, None], 1.0)
    growth = (1 + share(unlabelled * (1 - kept), labelled, 0.0))[:, :, None]
    spread = table.copy()
    spread[WEIGHT, :, :, :-1, :-1] *= growth
    spread[SQUARE, :, :, :-1, :-1] *= growth**2
    spread[:, :, :, -1, :-1] *= kept
    return spread


def _unusual_part(table: Floats) -> Floats:
    """Per group and decision, the part of its unlabelled rows that neither the group nor the decision explains."""
    decided = table[..., :-1].sum(axis=2)
    _, whole, square = decided.sum(axis=2)
    missing = decided[WEIGHT, :, -1]
    own = share(missing, whole, 0.0)
    in_other_groups, in_other_decisions = (
        share(missing.sum(axis, keepdims=True) - missing, whole.sum(axis, keepdims=True) - whole, 0.0)
        for axis in (0, 1)
    )
    excess = own - np.maximum(in_other_groups, in_other_decisions)
    error = np.sqrt(np.maximum(own * (1 - own), 1e-12) * share(square, whole**2, 0.0))
    return share(excess * np.interp(share(excess, error, 0.0), UNUSUAL_ERRORS, (0, 1)), own, 0.0)
