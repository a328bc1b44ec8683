"""Calibration: the mean error in each band of each group's own predictions."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from fairness.assessment.evidence import Blank, RowValues
from fairness.assessment.limits import Limit
from fairness.assessment.losses import Predictions
from fairness.assessment.mean_limits import Means
from fairness.assessment.means import GroupMeans, Window
from fairness.assessment.samples import Range, Sample, share
from fairness.constraints import MEAN_ERROR
from fairness.data.arrays import Bools, Floats, Ints
from fairness.data.counts import band_starts
from fairness.data.groups import Grouping
from fairness.results.assessment import AmountBand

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
                span = self._span(limit)
                if limit.on_scores:  # a label is 0 or 1
                    span = (
                        float(np.fmin.reduce(outputs[rows], initial=1)) - 1,
                        float(np.fmax.reduce(outputs[rows], initial=0)),
                    )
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


def by_group_and_value(values: Floats, grouping: Grouping, chosen: Bools | bool) -> Ints:
    """Return the chosen rows that have a group and a value, in that order."""
    rows = np.flatnonzero((grouping.codes >= 0) & ~np.isnan(values) & chosen)
    rows = rows[np.argsort(values[rows])]
    return rows[np.argsort(grouping.codes[rows].astype(np.int16), kind="stable")]  # by radix, for so short a type
