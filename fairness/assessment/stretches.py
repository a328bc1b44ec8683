"""The stretches of one group's predictions in which calibration looks for errors that a fifth would dilute.

The predictions are cut at the named thresholds, at round equal steps, at every twentieth, and ever further out in both
tails. If either side of a cut, or a stretch between two, is measurably beyond the limit, corrected for their number,
there is no pass.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fairness.assessment.scale import cut_offs_near, even_cut_offs
from fairness.data.arrays import Floats, Ints

WIDEST_TAIL = 0.025  # half of an even cut-off's step; each further tail is half of the one before


class Stretch(NamedTuple):
    """The rows whose predictions are at least `low` and below `high`. None is an open end."""

    rows: Ints
    low: float | None
    high: float | None


def stretches_of(rows: Ints, predictions: Floats, counts: Ints, named: Sequence[float]) -> list[Stretch]:
    """Return each side of each edge, and what lies between neighbouring edges. `rows` are in order of prediction."""
    values = predictions[rows]
    # Of edges that part the rows alike, the first is kept.
    edges: dict[int, float] = {}
    for edge in (*named, *_even_steps(values), *_by_rank(values, counts[rows])):
        if 0 < (start := int(np.searchsorted(values, edge))) < len(rows):
            edges.setdefault(start, edge)
    starts, end = sorted(edges), len(rows)
    spans = [*((0, at) for at in starts), *((at, end) for at in starts), *pairwise(starts)]
    return [Stretch(rows[first:last], edges.get(first), edges.get(last)) for first, last in spans]


def _even_steps(values: Floats) -> list[float]:
    """From 3 to 30 round edges at equal distances: for probabilities, usually the tenths."""
    if (width := values[-1] - values[0]) <= 0:
        return []
    digits = -math.floor(math.log10(width / 3))
    first, last = (math.floor(each * 10.0**digits) for each in (values[0], values[-1]))
    return [round(step / 10.0**digits, digits) for step in range(first + 1, last + 1)]


def _by_rank(values: Floats, counts: Ints) -> tuple[float, ...]:
    """Round edges at every twentieth of the rows, and ever further out in both tails."""
    halvings = np.arange(max(math.log2(WIDEST_TAIL * counts.sum()), 1))
    tails = WIDEST_TAIL / 2 ** halvings[:, None] * [0.8, 1.2]
    return even_cut_offs(values, counts) + cut_offs_near(values, counts, np.vstack([tails, 1 - tails[:, ::-1]]))
