"""The range, the deviation and the round cut-offs of some amounts. docs/statistics.md gives the reasons."""

import math

import numpy as np

from fairness.assessment.losses import tail_rows
from fairness.assessment.samples import share
from fairness.constraints import MIN_CELL
from fairness.data.arrays import Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.counts import quantiles
from fairness.data.groups import Grouping
from fairness.results.amounts import AmountScale, FixedDeviation, ValueRange

BEYOND_RANGE = 0.001  # the share of the values that may lie beyond each end
GRID_PARTS = 20


def scale_of(cohort: Cohort, amounts: Floats) -> AmountScale:
    """Return the range of a regression's outputs and of their errors, and cut-offs that part the outputs evenly."""
    counts = cohort.row_counts * (cohort.mass > 0)
    errors = value_range(amounts - cohort.labels, counts, about=0.0) if cohort.has_labels else None
    own = value_range(amounts, counts) or ValueRange(low=0, high=0, typical=0)
    return AmountScale(amounts=own, errors=errors, cut_offs=even_cut_offs(amounts, counts))


def value_range(values: Floats, counts: Ints, about: float | None = None) -> ValueRange | None:
    """Return where all but a thousandth of such values lie, each way. None if all are missing."""
    known = ~np.isnan(values) & (counts > 0)
    if not known.any():
        return None
    order = np.argsort(values[known])
    values, counts = values[known][order], counts[known][order]
    low, high = -_upper_end(-values[::-1], counts[::-1]), _upper_end(values, counts)
    low, high = max(low, 0.0) if values[0] >= 0 else low, min(high, 0.0) if values[-1] <= 0 else high
    if high > low:  # so that an end is nobody's own value
        step = 10.0 ** (math.floor(math.log10(high - low)) - 1)
        low, high = (float(f"{end * step:.15g}") for end in (math.floor(low / step), math.ceil(high / step)))
    centre = np.average(values, weights=counts) if about is None else about
    typical = math.sqrt(np.average((values - centre) ** 2, weights=counts)) if high > low else 0.0
    return ValueRange(low=low, high=high, typical=float(f"{typical:.2g}"))


def _upper_end(values: Floats, counts: Ints) -> float:
    """Of rising values. Few rows do not reach so far out, so their tail is continued as an exponential one.

    Its scale is taken a standard error above the estimate.
    """
    rows = int(counts.sum())
    tail = max(tail_rows(rows) / rows, 2 * BEYOND_RANGE)
    start, seen = quantiles(values, counts, [1 - tail, 1 - BEYOND_RANGE]).tolist()
    if not (beyond := int(counts[values > start].sum())):  # ties can make them fewer than the tail's share
        return float(seen)
    mean_excess = float(counts @ np.maximum(values - start, 0)) / beyond * (1 + 1 / math.sqrt(beyond))
    return float(max(seen, start + mean_excess * math.log(beyond / rows / BEYOND_RANGE)))


def even_cut_offs(amounts: Floats, counts: Ints) -> tuple[float, ...]:
    """Return round cut-offs near every twentieth of the amounts, each with several rows on either side."""
    known = ~np.isnan(amounts) & (counts > 0)
    values, place = np.unique(amounts[known], return_inverse=True)
    rows = np.bincount(place, counts[known], len(values))
    below, whole = np.cumsum(rows) - rows, rows.sum()
    usable = np.flatnonzero((below >= MIN_CELL) & (whole - below >= MIN_CELL))
    if not len(usable):
        return ()
    # Any cut-off within a fifth of a part will do, which leaves room for a round one.
    shares = (np.arange(1, GRID_PARTS)[:, None] + [-0.2, 0.2]) / GRID_PARTS
    ends = np.searchsorted(below, shares * whole).clip(usable[0], usable[-1]).tolist()
    return tuple(sorted({round_between(values[a - 1], values[b], rows[b] >= MIN_CELL) for a, b in ends}))


def round_between(low: float, high: float, may_be_high: bool) -> float:
    """Return a number of few digits above `low` and below `high`, or at it if many people share that value."""
    if high <= low:
        return float(high)
    for digits in range(-math.ceil(math.log10(max(abs(low), abs(high)))) - 1, 330):
        for near in (round(float(low / 2 + high / 2), digits), round(float(high), digits)):
            if low < near < high or (may_be_high and near == high):
                return near + 0.0
    return float(high)


def squared_deviations(cohort: Cohort, amounts: Floats, grouping: Grouping) -> Floats:
    """Return each row's squared distance from its group's mean, whose average is the pooled variance (Cohen's).

    It is NaN for a row with no amount, or in no judged group.
    """
    rows = np.isin(grouping.codes, grouping.judged) & ~np.isnan(amounts) & (cohort.mass > 0)
    mass = cohort.mass * rows
    sizes = grouping.sums(mass)
    means = share(grouping.sums(np.where(rows, amounts, 0) * mass), sizes)
    people = cohort.rows_in(rows)
    squares = (amounts - np.append(means, np.nan)[grouping.codes]) ** 2
    return np.where(rows, squares * (people / max(people - int(np.count_nonzero(sizes)), 1)), np.nan)


def deviations_of(cohort: Cohort, amounts: Floats) -> tuple[FixedDeviation, ...]:
    """Return the standard deviation of the amounts within the groups of each grouping."""
    found = []
    for by, grouping in cohort.groupings.items():
        squares = squared_deviations(cohort, amounts, grouping)
        if (rows := ~np.isnan(squares)).any():
            found.append(FixedDeviation(by=by, value=math.sqrt(np.average(squares[rows], weights=cohort.mass[rows]))))
    return tuple(found)
