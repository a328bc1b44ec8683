"""Scores counted per cell: exactly while they are few, else in the finest bins that fit a fixed size.

A bin is a score with its last `shift` bits cut off. The shift is the least at which all rows fit, so the result
depends neither on the order of the rows nor on how they were divided among batches and workers.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fairness.data.arrays import Array, Floats, Ints

MOST_ENTRIES = 1_000_000
_MAGNITUDE = np.int64(2**63 - 1)


def _ordered(bits: Ints) -> Ints:
    """Makes the bits of floats sort as the floats do. It is its own inverse."""
    return bits ^ ((bits >> 63) & _MAGNITUDE)


@dataclass(frozen=True)
class Histogram:
    """Entries of a cell, a level of the score, and the rows that have both."""

    cells: Ints
    levels: Ints
    counts: Ints
    shift: int = 0
    weights: Floats | None = None  # the sum of those rows' weights, if they have any

    @property
    def mass(self) -> Array:
        """What each entry weighs: its rows' weights, or else their number."""
        return self.counts if self.weights is None else self.weights

    @classmethod
    def of(cls, cells: Ints, scores: Floats, weights: Floats | None = None) -> Self:
        """An entry per row that has a score."""
        known = ~np.isnan(scores)
        levels = _ordered((scores[known] + 0.0).view(np.int64))  # adding 0 turns -0 into 0
        counts = np.ones(len(levels), dtype=np.int64)
        return cls(cells[known].astype(np.int64), levels, counts, 0, None if weights is None else weights[known])

    def joined(self, other: Self, other_cells: Ints) -> "Histogram":
        """`other_cells` gives this histogram's number for each of the other's cells."""
        shift = max(self.shift, other.shift)
        cells = np.concatenate([self.cells, other_cells[other.cells]])
        levels = np.concatenate([each.levels >> (shift - each.shift) for each in (self, other)])
        counts = np.concatenate([self.counts, other.counts])
        if not len(cells):
            return self
        order = _sorting(cells, levels)
        cells, levels, counts = cells[order], levels[order], counts[order]
        new_cell, change = cells[1:] != cells[:-1], (levels[1:] ^ levels[:-1]).view(np.uint64)
        for more in range(64 - shift):
            starts = np.flatnonzero(np.r_[True, new_cell | (change >= np.uint64(1 << more))])
            if len(starts) <= MOST_ENTRIES:
                break
        joined = replace(self, shift=shift + more, counts=np.add.reduceat(counts, starts))
        if self.weights is not None:
            joined = replace(joined, weights=np.add.reduceat(np.concatenate([self.mass, other.mass])[order], starts))
        return replace(joined, cells=cells[starts], levels=levels[starts] >> more)

    def ends(self) -> tuple[Floats, Floats]:
        """The lowest and highest score that each entry may stand for."""
        lowest = self.levels << self.shift
        low, high = (_ordered(bits).view(np.float64) for bits in (lowest, lowest + ((1 << self.shift) - 1)))
        return low, high

    def middle(self) -> tuple[float, float]:
        """A range that holds the middle one or two scores; with no shift, those scores themselves."""
        order = np.argsort(self.levels)
        running = np.cumsum(self.mass[order])
        # Just below and just above the half, so that rounding in a sum of weights cannot decide a tie.
        first, second = order[np.searchsorted(running, running[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))]
        low, high = self.ends()
        return float(low[first]), float(high[second])


def _sorting(cells: Ints, levels: Ints) -> Ints:
    lowest = int(levels.min())
    width = int(levels.max()) - lowest + 1
    if width * (int(cells.max()) + 1) < 2**63:  # one key sorts several times faster than two
        return np.argsort(cells * width + (levels - lowest))
    return np.lexsort((levels, cells))
