"""Calibration: the mean error in each band of each group's own predictions.

No label has a say in the bands, and every group has rows in each.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from fairness.assessment.evidence import Blank, RowValues
from fairness.assessment.limits import Limit
from fairness.assessment.losses import Predictions
from fairness.assessment.mean_limits import Means
from fairness.assessment.means import GroupMeans, Window
from fairness.assessment.samples import Range, Sample, share
from fairness.assessment.stretches import Stretch, stretches_of
from fairness.constraints import MEAN_ERROR
from fairness.data.arrays import Bools, Floats, Ints
from fairness.data.counts import band_starts
from fairness.data.groups import Grouping
from fairness.results.assessment import AmountBand, Reason
from fairness.results.reasons import reason

BANDS = 5  # of each group's own predictions, for calibration


class Calibration(Means):
    """Each group's mean error in each band of its own predictions, which no label has a say in."""

    def __init__(self, predictions: Predictions) -> None:
        super().__init__(predictions)
        self._of_rows: dict[tuple[str, ...], Ints] = {}
        self._banded: dict[object, list[tuple[Ints, GroupMeans]]] = {}

    def samples(self, limit: Limit, grouping: Grouping) -> list[Sample]:
        """Return the mean error per group, in each band."""
        return [replace(means.sample, band=band) for band, (_, means) in enumerate(self._bands(limit, grouping))]

    def row_values(self, limit: Limit, grouping: Grouping) -> list[RowValues]:
        """Return each row's error, and its coefficient in each band."""
        errors = np.nan_to_num(self.predictions.errors)
        return [
            RowValues(errors, np.bincount(rows, means.coefficients, len(errors)).astype(float))
            for rows, means in self._bands(limit, grouping)
        ]

    def ranges(self, limit: Limit, grouping: Grouping, blanks: Collection[Blank]) -> list[Range]:
        """Return how low and how high each band's mean error may be. A row with no prediction may be in any band."""
        doubtful, ranges = self._doubtful(blanks), []
        for band, (rows, means) in enumerate(self._bands(limit, grouping)):
            least, most = (np.full(len(rows), end) for end in means.span)
            if limit.on_scores:
                scores = self.predictions.outputs[rows]
                least, most = np.fmax(least, scores - 1), np.fmin(most, scores)
            ends = means.range(blanks, doubtful[rows], least, most)
            ranges.append(Range(*(replace(end, band=band) for end in ends)))
        return ranges

    def obstacle(self, limit: Limit, grouping: Grouping) -> Reason | None:
        """Say so if some of the amounts are far off, or if their errors have a heavy tail."""
        return self.breach(limit, grouping, self.cohort.cut_offs) or super().obstacle(limit, grouping)

    def breach(self, limit: Limit, grouping: Grouping, named: Sequence[float]) -> Reason | None:
        """Name a stretch of a group's predictions that is measurably beyond the limit, if there is one.

        It may be too small to be shown within the limit, but it can still be shown outside it.
        """
        if limit.bound is None:
            return None
        outputs, errors, cohort = self.predictions.outputs, self.predictions.errors, self.cohort
        of_groups = rows_by_value(outputs, grouping, ~np.isnan(errors) & (cohort.mass > 0))
        judged = [of_groups[code] for code in grouping.judged if len(of_groups[code])]
        counts, mass, squares = cohort.row_counts, cohort.mass, cohort.squares
        stretches = [each for rows in judged for each in stretches_of(rows, outputs, counts, named)]
        if not stretches:
            return None
        # The plain standard error understates the bound, so it rules out most stretches at little cost.
        sums = np.zeros((5, len(outputs)))
        terms = np.array([mass, mass * errors, squares, squares * errors, squares * errors**2])
        for rows in judged:
            sums[:, rows] = np.cumsum(terms[:, rows], axis=1)
        first, last = np.array([each.rows[[0, -1]] for each in stretches]).T
        size, total, *of_squares = sums[:, last] - sums[:, first] + terms[:, first]
        mean = share(total, size, 0.0)
        noise = np.sqrt(np.maximum(of_squares[2] - 2 * mean * of_squares[1] + mean**2 * of_squares[0], 0))
        beyond = np.abs(mean) - limit.bound + ndtri(limit.fail_alpha / 2 / len(stretches)) * share(noise, size, 0.0)
        suspects = (stretches[at] for at in np.argsort(-beyond)[: np.count_nonzero(beyond > 0)])
        return next(filter(None, (self._shown(limit, grouping, each, len(stretches)) for each in suspects)), None)

    def _shown(self, limit: Limit, grouping: Grouping, stretch: Stretch, tests: int) -> Reason | None:
        rows, everyone = stretch.rows, Grouping.everyone(len(stretch.rows))
        own, errors = self.cohort.take(rows), self.predictions.errors[rows]
        sample = replace(GroupMeans(MEAN_ERROR, own, everyone, errors, self._span_of(limit, rows)).sample, band=0)
        if limit.verdict(limit.bounds(Range.exactly(sample), tests).best.max(), np.inf) != "fail":
            return None
        return reason(
            "stretch_breach", group=grouping.groups[grouping.codes[rows[0]]], stretch=(stretch.low, stretch.high),
            side="above" if sample.mean[0] > 0 else "below",
            people=own.rows if own.people is None else len(np.unique(own.people)),
        )  # fmt: skip

    def _span_of(self, limit: Limit, rows: Ints) -> tuple[float, float]:
        """Where the error of a row like these may lie."""
        if not limit.on_scores:
            return self._span(limit)
        scores = self.predictions.outputs[rows]  # a label is 0 or 1
        return float(np.fmin.reduce(scores, initial=1)) - 1, float(np.fmax.reduce(scores, initial=0))

    def points(self, grouping: Grouping, least_rows: int) -> list[list[AmountBand]]:
        """Return each group's mean prediction and label in each band. One of too few rows is joined to a neighbour."""
        cohort, predictions = self.cohort, self.predictions
        bands, groups = self._own_bands(grouping), len(grouping.groups)
        rows = np.flatnonzero((bands >= 0) & ~np.isnan(predictions.errors) & (cohort.mass > 0))
        cells, mass = grouping.codes[rows].astype(np.intp) * BANDS + bands[rows], cohort.mass[rows]
        columns = cohort.row_counts[rows], mass, mass * predictions.outputs[rows], mass * predictions.labels[rows]
        tables = np.array([np.bincount(cells, each, groups * BANDS).reshape(groups, BANDS) for each in columns])
        least = max(least_rows, 1)
        return [
            [
                AmountBand(n=int(n), mean_prediction=predicted / size, mean_label=labels / size)
                for n, size, predicted, labels in np.add.reduceat(own, band_starts(own[0], least), axis=1).T
                if n >= least
            ]
            for own in tables.swapaxes(0, 1)
        ]

    def _own_bands(self, grouping: Grouping) -> Ints:
        if grouping.by not in self._of_rows:
            self._of_rows[grouping.by] = own_bands(self.predictions.outputs, self.cohort.mass, grouping)
        return self._of_rows[grouping.by]

    def _bands(self, limit: Limit, grouping: Grouping) -> list[tuple[Ints, GroupMeans]]:
        """For each band, the rows that are or may be in it, and their means."""
        if (key := (grouping.by, limit.scale)) not in self._banded:
            outputs, codes = self.predictions.outputs, grouping.codes
            bands = self._own_bands(grouping)
            weighing = np.where(self.cohort.mass > 0, bands, -1)
            banded: list[tuple[Ints, GroupMeans]] = []
            for own, low, high in zip(*_band_ends(outputs, weighing, grouping), strict=True):
                rows = np.flatnonzero((bands == np.append(own, -1)[codes]) | (codes < 0) | np.isnan(outputs))
                span = self._span_of(limit, rows)
                errors, window = self.predictions.errors[rows], Window(outputs[rows], low, high)
                means = GroupMeans(MEAN_ERROR, self.cohort.take(rows), grouping.take(rows), errors, span, (), window)
                banded.append((rows, means))
            self._banded[key] = banded
        return self._banded[key]


def own_bands(predictions: Floats, weights: Floats, grouping: Grouping) -> Ints:
    """Return the fifth of its group's predictions in which each row's lies, or -1. Equal ones share their middle's."""
    bands, rows = np.full(len(predictions), -1, dtype=np.int8), by_group_and_value(predictions, grouping, True)
    if not len(rows):
        return bands
    codes = grouping.codes[rows]
    is_new = np.append(True, (np.diff(predictions[rows]) != 0) | (np.diff(codes) != 0))
    ties, codes = np.cumsum(is_new) - 1, codes[is_new]
    mass = np.bincount(ties, weights[rows])
    sizes = np.bincount(codes, mass)
    ranks = share(np.cumsum(mass) - mass / 2 - (np.cumsum(sizes) - sizes)[codes], sizes[codes], 0.0)
    bands[rows] = (BANDS * ranks + 1e-9).astype(int).clip(0, BANDS - 1)[ties]
    return bands


def _band_ends(predictions: Floats, bands: Ints, grouping: Grouping) -> tuple[Ints, Floats, Floats]:
    """By band and group: the band whose rows stand for it, since ties leave some empty, and its neighbours' edges."""
    rows, shape = bands >= 0, (BANDS, len(grouping.groups))
    lowest, highest = np.full(shape, np.inf), np.full(shape, -np.inf)
    np.minimum.at(lowest, (bands[rows], grouping.codes[rows]), predictions[rows])
    np.maximum.at(highest, (bands[rows], grouping.codes[rows]), predictions[rows])
    each = np.arange(BANDS)
    distances = np.where(np.isfinite(lowest), np.abs(each[:, None] - each)[:, :, None], BANDS)
    own = distances.argmin(axis=1)
    below = np.where(each[:, None, None] < own, highest[:, None], -np.inf).max(axis=0)
    above = np.where(each[:, None, None] > own, lowest[:, None], np.inf).min(axis=0)
    return own, below, above


def rows_by_value(values: Floats, grouping: Grouping, chosen: Bools) -> list[Ints]:
    """Return each group's chosen rows that have a value, in order of it."""
    rows = by_group_and_value(values, grouping, chosen)
    return np.split(rows, np.searchsorted(grouping.codes[rows], np.arange(len(grouping.groups))))[1:]


def by_group_and_value(values: Floats, grouping: Grouping, chosen: Bools | bool) -> Ints:
    """Return the chosen rows that have a group and a value, in that order."""
    rows = np.flatnonzero((grouping.codes >= 0) & ~np.isnan(values) & chosen)
    rows = rows[np.argsort(values[rows])]
    return rows[np.argsort(grouping.codes[rows].astype(np.int16), kind="stable")]  # by radix, for so short a type
