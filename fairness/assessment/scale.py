"""The range, the deviation and the round cut-offs of some amounts.

The range runs from the 0.1th to the 99.9th percentile of the baseline's out-of-sample amounts or errors; in `assess`,
of the assessed ones. Few rows do not reach so far, so the largest 2 sqrt(n) are continued as an exponential tail. No
amount is cut off: one beyond the range widens it for its group.
"""

import math
from itertools import product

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
    # Any cut-off within a fifth of a part will do, which leaves room for a round one.
    return cut_offs_near(amounts, counts, (np.arange(1, GRID_PARTS)[:, None] + [-0.2, 0.2]) / GRID_PARTS)


def cut_offs_near(amounts: Floats, counts: Ints, shares: Floats) -> tuple[float, ...]:
    """Return a round cut-off for each line of `shares`, which holds the least and the most that may lie below it."""
    known = ~np.isnan(amounts) & (counts > 0)
    values, place = np.unique(amounts[known], return_inverse=True)
    rows = np.bincount(place, counts[known], len(values))
    below, whole = np.cumsum(rows) - rows, rows.sum()
    usable = np.flatnonzero((below >= MIN_CELL) & (whole - below >= MIN_CELL))
    if not len(usable):
        return ()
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


def round_median(values: Floats, counts: Ints, mass: Floats, least_rows: int) -> float:
    """Return the weighted median; a round number beside it, if it tells a value that under `least_rows` rows have."""
    values, place = np.unique(values, return_inverse=True)
    rows, running = np.bincount(place, counts), np.cumsum(np.bincount(place, mass))
    # Just below and just above the half, so that rounding in a sum of weights cannot decide a tie.
    low, high = np.searchsorted(running, running[-1] * (0.5 + np.array([-1e-12, 1e-12])))
    if min(rows[low], rows[high]) >= least_rows or len(values) == 1:
        return float(values[low] / 2 + values[high] / 2)
    if low < high:
        return round_between(values[low], values[high], False)
    below, own, above = values[max(low - 1, 0)], values[low], values[min(low + 1, len(values) - 1)]
    near = round_between(below, above, False)
    return round_between(below, own, False) if near == own else near


def squared_deviations(cohort: Cohort, amounts: Floats, grouping: Grouping, within: tuple[str, ...]) -> Floats:
    """Return each row's squared distance from the mean of its group in its stratum, whose average is the variance.

    It is NaN for a row that has no amount, group or stratum, or that is alone there.
    """
    cells, known = grouping.codes.astype(np.intp), (grouping.codes >= 0) & ~np.isnan(amounts) & (cohort.mass > 0)
    if (strata := cohort.strata_within(within)) is not None:
        cells, known = cells * len(strata.groups) + strata.codes, known & (strata.codes >= 0)
    cells, values, mass = cells[known], amounts[known], cohort.mass[known]
    means = share(np.bincount(cells, mass * values), np.bincount(cells, mass))
    rows, squares = np.bincount(cells, cohort.row_counts[known]), np.full(len(amounts), np.nan)
    squares[known] = (values - means[cells]) ** 2 * share(rows, rows - 1)[cells]
    return squares


def deviations_of(cohort: Cohort, amounts: Floats, least_people: int) -> tuple[FixedDeviation, ...]:
    """Return the standard deviations of the amounts in the groups of each grouping: plain, and within any strata."""
    found = []
    for (by, grouping), within in product(cohort.groupings.items(), [(), *cohort.strata]):
        squares = squared_deviations(cohort, amounts, grouping, within)
        shown, judged = ~np.isnan(squares), grouping.judged
        sums, sizes = (grouping.sums(np.where(shown, each * cohort.mass, 0)) for each in (squares, 1))
        if not sizes[judged].any():
            continue
        large = np.flatnonzero(cohort.sizes(grouping, shown) >= max(least_people, 1)).tolist()
        few = cohort.few_people(grouping, least_people)
        groups = tuple((grouping.groups[at], math.sqrt(sums[at] / sizes[at])) for at in large if at not in few)
        pooled = math.sqrt(sums[judged].sum() / sizes[judged].sum())
        found.append(FixedDeviation(by=by, within=within, value=pooled, groups=groups))
    return tuple(found)
