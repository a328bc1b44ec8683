"""The evidence in amounts: their means, their errors, their shares at each cut-off, and their losses."""

import math
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from fairness.assessment.bounds import added_row_reach
from fairness.assessment.cut_offs import Steps
from fairness.assessment.evidence import Blank, Evidence, Fields, RowValues, Statistic, per_group
from fairness.assessment.limits import Limit
from fairness.assessment.losses import GROUP_ERRORS, POOLED_ERRORS, Predictions, heavy_from, tail_index
from fairness.assessment.means import GroupMeans, Window
from fairness.assessment.samples import Deviation, Range, Sample, Spread, share
from fairness.assessment.scale import squared_deviations, value_range
from fairness.assessment.worst_cut_offs import AmountCutOffs
from fairness.constraints import CONSTRAINTS, MEAN_AMOUNT, MEAN_ERROR, OF_AMOUNTS
from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.counts import band_starts, quantiles
from fairness.data.groups import Grouping
from fairness.data.labels import NO_LABEL
from fairness.errors import InputError
from fairness.results.assessment import AmountBand, Reason
from fairness.results.reasons import reason

BANDS = 5  # of each group's own predictions, for calibration
MOST_TAIL_INDEX = 0.9  # from 1 on, a tail has no mean
RATIO_AT_EVERY_CUT_OFF = (
    "demographic_parity on amounts takes min_ratio only at named cut-offs, since some cut-off always has next to "
    "nobody beyond it. Name them (model.threshold, --threshold or threshold=), or give max_gap."
)


class Amounts(Evidence):
    """Predicted numbers, with NaN for missing. Each kind of limit on them has its own `Statistic`."""

    def __init__(self, cohort: Cohort, outputs: Array) -> None:
        super().__init__(cohort, outputs)
        self.predictions = Predictions(cohort.without_frame(), outputs)
        self.rows, self.unlabelled = self.predictions.rows, self.predictions.unlabelled
        self.parities = tuple(name for name in OF_AMOUNTS if cohort.has_labels or not CONSTRAINTS[name].needs_labels)
        self.means, self.calibration = Means(self.predictions), Calibration(self.predictions)
        self.cut_offs = AmountCutOffs(self.predictions.cohort, outputs)
        self._worst: dict[object, Steps] = {}

    @cached_property
    def at_named_cut_offs(self) -> Steps:
        """The decisions that the cohort's cut-offs make."""
        return Steps([self.cut_offs.step(each) for each in self.cohort.cut_offs])

    def statistic(self, limit: Limit, grouping: Grouping) -> Statistic:
        """Return what measures a limit."""
        if limit.definition.is_loss:
            return self.predictions
        if limit.definition.mean:
            return self.means if limit.definition.is_parity else self.calibration
        if self.cohort.cut_offs:
            return self.at_named_cut_offs
        if limit.measure == "ratio":
            raise InputError(RATIO_AT_EVERY_CUT_OFF)
        if (key := (limit, grouping.by)) not in self._worst:
            self._worst[key] = self.cut_offs.worst(limit, grouping)
        return self._worst[key]

    def levels(self) -> tuple[Ints, Ints]:
        """Return 0 for each label, and each prediction's band; -1 for missing."""
        return self.predictions.levels()

    def is_constant_in(self, grouping: Grouping) -> bool:
        """Say whether all rows of the judged groups get the same prediction."""
        return self.predictions.is_constant_in(grouping)

    def sizes(self, grouping: Grouping) -> Ints:
        """Return the rows in each group."""
        return self.predictions.sizes(grouping)

    def samples(self, limit: Limit, grouping: Grouping) -> list[Sample]:
        """Return the limit's mean or loss per group, or one for each band or cut-off."""
        return self.statistic(limit, grouping).samples(limit, grouping)

    def row_values(self, limit: Limit, grouping: Grouping) -> list[RowValues]:
        """Return each of `samples` as a sum over rows."""
        return self.statistic(limit, grouping).row_values(limit, grouping)

    def by_stratum(self, limit: Limit, grouping: Grouping) -> list[tuple[int, list[Sample]]]:
        """Return, for each stratum of the limit, its rows and the unadjusted `samples` within it."""
        return self.statistic(limit, grouping).by_stratum(limit, grouping)

    def obstacle(self, limit: Limit, grouping: Grouping) -> Reason | None:
        """Return why the bounds cannot be trusted, or that a named cut-off parts nobody."""
        statistic = self.statistic(limit, grouping)
        if statistic is self.at_named_cut_offs and not self.is_constant_in(grouping):
            return self.at_named_cut_offs.idle_cut_off(grouping)
        return statistic.obstacle(limit, grouping)

    def blanks(self, limit: Limit, grouping: Grouping) -> dict[Blank, Floats]:
        """Return the kinds of blank that bear on the limit, each with the share of every group that it concerns."""
        return (self.means if limit.definition.is_parity else self.predictions).blanks(limit, grouping)

    def ranges(self, limit: Limit, grouping: Grouping, blanks: Collection[Blank]) -> list[Range]:
        """Return, for each of `samples`, how low and how high these kinds of blank allow it to be."""
        return self.statistic(limit, grouping).ranges(limit, grouping, blanks)

    def figures(self, grouping: Grouping, confidence: float, adverse: bool) -> list[Fields]:
        """Return each group's mean losses and error, and its mean and median label and prediction."""
        figures, predictions = self.predictions.figures(grouping, confidence, adverse), self.predictions
        labels = np.where(np.isnan(self.outputs), np.nan, predictions.labels)
        medians = per_group(
            {"median_label": self.medians(grouping, labels), "median_prediction": self.medians(grouping)}
        )
        return [own | more for own, more in zip(figures, medians, strict=True)]

    def medians(self, grouping: Grouping, values: Floats | None = None) -> Floats:
        """Return each group's weighted median amount, or that of other `values`."""
        values, mass = self.outputs if values is None else values, self.cohort.mass
        rows = _by_group_and_value(values, grouping, mass > 0)
        if not len(rows):
            return np.full(len(grouping.groups), np.nan)
        running, sizes = np.cumsum(mass[rows]), np.bincount(grouping.codes[rows], mass[rows], len(grouping.groups))
        # Just below and just above the half, so that rounding in a sum of weights cannot decide a tie.
        halves = np.cumsum(sizes) - sizes / 2 + np.array([[-1e-12], [1e-12]]) * running[-1]
        middle = values[rows[np.searchsorted(running, halves).clip(max=len(rows) - 1)]]
        return np.where(sizes > 0, middle.mean(axis=0), np.nan)


class Scores(Amounts):
    """A classifier's chances of a positive label, as amounts that predict a label of 0 or 1."""

    def __init__(self, cohort: Cohort, outputs: Array) -> None:
        super().__init__(replace(cohort, labels=np.where(cohort.labels == NO_LABEL, np.nan, cohort.labels)), outputs)


def evidence_for(limit: Limit, evidence: Evidence) -> Evidence:
    """Return the evidence that a limit is about: a classifier's scores for its calibration, if the cohort has them."""
    scores = evidence.cohort.scores
    return Scores(evidence.cohort, scores) if limit.on_scores and scores is not None else evidence


class Means(Statistic):
    """Each group's mean amount, or mean error."""

    def __init__(self, predictions: Predictions) -> None:
        self.predictions, self.cohort = predictions, predictions.cohort
        self._measured: dict[object, GroupMeans] = {}

    def samples(self, limit: Limit, grouping: Grouping) -> list[Sample]:
        """Return the mean per group."""
        return [replace(self._means(limit, grouping).sample, deviation=self._deviation(limit, grouping))]

    def row_values(self, limit: Limit, grouping: Grouping) -> list[RowValues]:
        """Return each row's amount or error, and its coefficient."""
        return [RowValues(np.nan_to_num(self._values(limit)), self._means(limit, grouping).coefficients)]

    def by_stratum(self, limit: Limit, grouping: Grouping) -> list[tuple[int, list[Sample]]]:
        """Return, for each stratum of the limit, its rows and the groups' means within it."""
        counted = (grouping.codes >= 0) & ~np.isnan(self.predictions.outputs)
        rows, deviation = self.cohort.sizes(self.cohort.strata[limit.within], counted), self._deviation(limit, grouping)
        samples = self._means(limit, grouping).by_stratum()
        return [(int(count), [replace(each, deviation=deviation)]) for count, each in zip(rows, samples, strict=True)]

    def obstacle(self, limit: Limit, grouping: Grouping) -> Reason | None:
        """Say so if a ratio has negative amounts, or if a pass would not hold against a heavy tail."""
        values = np.where(np.isin(grouping.codes, grouping.judged), self._values(limit), np.nan)
        if limit.measure == "ratio" and (values < 0).any():
            return reason("negative_amounts")
        samples = self.samples(limit, grouping)
        if not limit.parts(samples, grouping) or not _passes(limit, samples, 0.0, grouping):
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
        means, deviation = self._means(limit, grouping), self._deviation(limit, grouping)
        ends = means.range(blanks, self._doubtful(blanks), *means.span)
        return [Range(*(replace(end, deviation=deviation) for end in ends))]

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

    def _deviation(self, limit: Limit, grouping: Grouping) -> Deviation:
        """These amounts' own, so that shrinking them gains nothing; at most the fixed one, so that noise does not."""
        if limit.measure != "smd":
            return Deviation()
        squares, (low, high) = squared_deviations(self.cohort, self.predictions.outputs, grouping), self._span(limit)
        if np.isnan(squares).all():
            return Deviation()
        centre = np.nanmean(self.predictions.outputs)
        span = 0.0, float(max(high - centre, centre - low) ** 2)
        own = GroupMeans("variance", self.cohort, Grouping.everyone(len(squares)), squares, span).sample
        assert own.spread is not None
        below, above, noise = own.mean, own.spread.ceiling - own.mean, (own.spread.variance, own.effective)
        drop = added_row_reach(above, below, *noise, ndtri(limit.confidence))
        rise = added_row_reach(below, above, *noise, ndtri(1 - limit.fail_alpha))
        fixed = limit.scale.deviation(limit.by) if limit.scale else None
        least = 1e-9 * (high - low) or 1e-100
        ends = (math.sqrt(each.item()) for each in (own.mean, own.mean - drop, own.mean + rise))
        return Deviation(*(max(min(end, np.inf if fixed is None else fixed), least) for end in ends))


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

    def obstacle(self, limit: Limit, grouping: Grouping) -> Reason | None:
        """Say so if scores are no probabilities, or if a pass on amounts would not hold against a heavy tail."""
        if not limit.on_scores:
            return super().obstacle(limit, grouping)
        return None if are_chances(self.predictions.outputs) else reason("not_chances")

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


def are_chances(scores: Floats) -> bool:
    """Say whether scores could be probabilities."""
    return not ((scores < 0) | (scores > 1)).any()


def own_bands(predictions: Floats, weights: Floats, grouping: Grouping) -> Ints:
    """Return the fifth of its group's predictions in which each row's lies, or -1. Equal ones share their middle's."""
    bands, rows = np.full(len(predictions), -1, dtype=np.int8), _by_group_and_value(predictions, grouping, True)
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


def _by_group_and_value(values: Floats, grouping: Grouping, chosen: Bools | bool) -> Ints:
    """The chosen rows that have a group and a value, in that order."""
    rows = np.flatnonzero((grouping.codes >= 0) & ~np.isnan(values) & chosen)
    rows = rows[np.argsort(values[rows])]
    return rows[np.argsort(grouping.codes[rows].astype(np.int16), kind="stable")]  # by radix, for so short a type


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
