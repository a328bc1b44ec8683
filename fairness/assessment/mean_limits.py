"""What limits on mean amounts and mean errors are measured on, and the heavy tails that bar their pass.

Each mean has the bound of a loss, with the added row at either end of the range, and two are combined by MOVER. In
strata, the variance is that about each stratum's mean.

A standardized difference is over each pair's own pooled deviation (Cohen's), so a wide third group hides nothing. With
strata it is the deviation within them. It is estimated from the judged rows, so a pass uses its lower bound, and a fail
its upper one. In an audit, a group of under `min_cell` development rows is held to the baseline's deviation of all.

A heavy tail is found as for a loss, in the distances from each group's median. With a Hill index of x, a pass must also
hold with the range 1 / (1 - x) times as wide, up to ten times.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from fairness.assessment.bounds import added_row_reach
from fairness.assessment.evidence import Blank, RowValues, Statistic
from fairness.assessment.limits import Limit
from fairness.assessment.losses import GROUP_ERRORS, POOLED_ERRORS, Predictions, heavy_from, tail_index
from fairness.assessment.means import GroupMeans
from fairness.assessment.samples import Range, Sample, Spread, Variances
from fairness.assessment.scale import squared_deviations, value_range
from fairness.constraints import MEAN_AMOUNT, MEAN_ERROR
from fairness.data.arrays import Bools, Floats, Ints
from fairness.data.counts import quantiles
from fairness.data.groups import Grouping
from fairness.results.assessment import Reason
from fairness.results.reasons import reason

MOST_TAIL_INDEX = 0.9  # from 1 on, a tail has no mean


class Means(Statistic):
    """Each group's mean amount, or mean error."""

    def __init__(self, predictions: Predictions) -> None:
        self.predictions, self.cohort = predictions, predictions.cohort
        self._measured: dict[object, GroupMeans] = {}

    def samples(self, limit: Limit, grouping: Grouping) -> list[Sample]:
        """Return the mean per group."""
        return [replace(self._means(limit, grouping).sample, variances=self._variances(limit, grouping))]

    def row_values(self, limit: Limit, grouping: Grouping) -> list[RowValues]:
        """Return each row's amount or error, and its coefficient."""
        return [RowValues(np.nan_to_num(self._values(limit)), self._means(limit, grouping).coefficients)]

    def by_stratum(self, limit: Limit, grouping: Grouping) -> list[tuple[int, list[Sample]]]:
        """Return, for each stratum of the limit, its rows and the groups' means within it."""
        counted = (grouping.codes >= 0) & ~np.isnan(self.predictions.outputs)
        rows = self.cohort.sizes(self.cohort.strata[limit.within], counted)
        samples = self._means(limit, grouping).by_stratum()
        if limit.measure == "smd":  # each has its own deviation, or a wide stratum would hide a narrow one's gap
            squares = self._squares(limit, grouping).by_stratum()
            samples = [
                replace(each, variances=self._bounded(limit, own)) for each, own in zip(samples, squares, strict=True)
            ]
        return [(int(count), [each]) for count, each in zip(rows, samples, strict=True)]

    def obstacle(self, limit: Limit, grouping: Grouping) -> Reason | None:
        """Say so if a ratio has negative amounts, a pair no deviation, or a pass no room for a heavy tail."""
        values = np.where(np.isin(grouping.codes, grouping.judged), self._values(limit), np.nan)
        if limit.measure == "ratio" and (values < 0).any():
            return reason("negative_amounts")
        samples = self.samples(limit, grouping)
        parts = limit.parts(samples, grouping)
        if any((own := part.sample.variances) and np.count_nonzero(own.size == 0) > 1 for part in parts):
            return reason("no_deviation")
        if not parts or not _passes(limit, samples, 0.0, grouping):
            return None
        if _passes(limit, samples, MOST_TAIL_INDEX, grouping):  # spares the sorting
            return None
        index = _heavy_tail(values, self.cohort.row_counts * (self.cohort.mass > 0), grouping)
        if not _passes(limit, samples, index, grouping):
            return reason("heavy_amounts", values="errors" if limit.definition.needs_labels else "amounts", index=index)
        return None

    def blanks(self, limit: Limit, grouping: Grouping) -> dict[Blank, Floats]:
        """Return the kinds of blank that bear on the limit, each with the share of every group that it concerns."""
        of_strata = self._means(limit, grouping).stratum_blanks() if limit.within else {}
        return self.predictions.blanks(limit, grouping) | of_strata

    def ranges(self, limit: Limit, grouping: Grouping, blanks: Collection[Blank]) -> list[Range]:
        """Return how low and how high the mean may be. A doubtful row's value is at an end of the range."""
        means, variances = self._means(limit, grouping), self._variances(limit, grouping)
        ends = means.range(blanks, self._doubtful(blanks), *means.span)
        return [Range(*(replace(end, variances=variances) for end in ends))]

    def _values(self, limit: Limit) -> Floats:
        return self.predictions.errors if limit.definition.needs_labels else self.predictions.outputs

    def _doubtful(self, blanks: Collection[Blank]) -> Bools:
        unpredicted = np.isnan(self.predictions.outputs)
        return np.where(unpredicted, "prediction" in blanks, np.isnan(self.predictions.labels) & ("label" in blanks))

    def _span(self, limit: Limit) -> tuple[float, float]:
        fixed = limit.scale and (limit.scale.errors if limit.definition.needs_labels else limit.scale.amounts)
        own = fixed or value_range(self._values(limit), self.cohort.row_counts)
        return (own.low, own.high) if own else (0.0, 0.0)

    def _means(self, limit: Limit, grouping: Grouping) -> GroupMeans:
        name = MEAN_ERROR if limit.definition.needs_labels else MEAN_AMOUNT
        if (key := (name, grouping.by, limit.within, limit.scale)) not in self._measured:
            values, span = self._values(limit), self._span(limit)
            self._measured[key] = GroupMeans(name, self.cohort, grouping, values, span, limit.within)
        return self._measured[key]

    def _variances(self, limit: Limit, grouping: Grouping) -> Variances | None:
        if limit.measure != "smd":
            return None
        squares, compared = self._squares(limit, grouping), self._means(limit, grouping).coefficients > 0
        squares = replace(squares, values=np.where(compared, squares.values, np.nan), within=())
        own = self._bounded(limit, squares.sample)
        fixed = limit.scale and limit.scale.deviation(limit.by, limit.within)
        return own._replace(fixed=np.square(fixed.of(grouping.groups))) if fixed else own

    def _squares(self, limit: Limit, grouping: Grouping) -> GroupMeans:
        outputs, (low, high) = self.predictions.outputs, self._span(limit)
        squares = squared_deviations(self.cohort, outputs, grouping, limit.within)
        centre = low if np.isnan(outputs).all() else np.nanmean(outputs)
        span = 0.0, float(max(high - centre, centre - low) ** 2)
        return GroupMeans("variance", self.cohort, grouping, squares, span, limit.within)

    def _bounded(self, limit: Limit, squares: Sample) -> Variances:
        """From each group's mean squared deviation. Where no two rows show it, it may be as wide as the range."""
        assert squares.spread is not None
        shown, (low, high) = squares.size > 0, self._span(limit)
        own = np.where(shown, squares.mean, (high - low) ** 2 / 4)
        above, noise = squares.spread.ceiling - own, (squares.spread.variance, np.where(shown, squares.effective, 1))
        drop = added_row_reach(above, own, *noise, ndtri(limit.confidence))
        rise = added_row_reach(own, above, *noise, ndtri(1 - limit.fail_alpha))
        least = np.full(len(own), (1e-9 * (high - low) or 1e-100) ** 2)
        return Variances(squares.size, own, drop, rise, least, np.full(len(own), np.nan))


def _passes(limit: Limit, samples: list[Sample], tail: float, grouping: Grouping) -> bool:
    """Under a Pareto `tail` of this index, a value beyond the range is 1 / (1 - index) times as far out, on average."""
    ranges = [Range.exactly(_stretched(sample, 1 / (1 - min(tail, MOST_TAIL_INDEX)))) for sample in samples]
    return limit.verdict(*limit.span(samples, ranges, grouping)) == "pass"


def _stretched(sample: Sample, factor: float) -> Sample:
    """The sample with its range reaching further out. Amounts that are never negative stay so."""
    assert sample.spread is not None
    variance, floor, ceiling = sample.spread
    low, high = (sample.mean + factor * (end - sample.mean) for end in (floor, ceiling))
    return replace(sample, spread=Spread(variance, np.where(floor < 0, low, np.maximum(low, 0)), high))


def _heavy_tail(values: Floats, counts: Ints, grouping: Grouping) -> float:
    """The tail index of the distances from each group's median, if it is heavy among all rows or in a group; else 0."""
    rows = np.flatnonzero(~np.isnan(values) & (counts > 0))
    rows = rows[np.argsort(grouping.codes[rows], kind="stable")]
    groups = np.split(rows, np.flatnonzero(np.diff(grouping.codes[rows])) + 1)
    distances = np.zeros(len(values))
    for own in groups:
        distances[own] = np.abs(values[own] - quantiles(values[own], counts[own], 0.5))
        distances[own] /= np.average(distances[own], weights=counts[own]) or 1.0  # or unlike groups would make a tail
    for own, errors in [(rows, POOLED_ERRORS), *((each, GROUP_ERRORS) for each in groups)]:
        if (index := tail_index(distances[own], counts[own])) >= heavy_from("absolute", counts[own].sum(), errors):
            return index
    return 0.0
