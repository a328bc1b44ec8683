"""What scores show beyond the decisions: ranking (AUC), calibration, and who is above the median."""

from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from fairness.assessment.streaming.histogram import Histogram
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.groups import Grouping, Groupings
from fairness.data.labels import NO_LABEL
from fairness.results.assessment import Assessment, CalibrationBand, Figures, ScoreSummary

BANDS = 10
F = TypeVar("F", bound=Figures)


class Median(NamedTuple):
    """The median score; and per cell, the rows above it and what they weigh."""

    score: float
    rows_above: Ints
    mass_above: Floats


class Scores:
    """AUC and calibration from a histogram. `labels` and a grouping's codes are per cell of the histogram."""

    def __init__(self, histogram: Histogram, labels: Ints) -> None:
        low, high = histogram.ends()
        order = np.lexsort((histogram.counts, histogram.levels))
        self.exact = histogram.shift == 0
        # The end nearer to 0, so that a bin of 0 or of 1 stays within 0 to 1.
        self.values = np.where(low >= 0, low, high)[order]
        self.cells, self.counts = histogram.cells[order], histogram.counts[order]
        self.mass = histogram.mass[order]
        self.labels = labels[self.cells]
        self.are_chances = bool(self.values[0] >= 0 and self.values[-1] <= 1)
        self.bands = self._bands()
        self.auc_error = 0.0

    def _bands(self) -> Ints:
        """Tenths of 0 to 1 for chances; else each distinct score if they are few, else tenths of the rows."""
        if self.are_chances:
            return np.asarray(np.minimum(self.values * BANDS + 1e-6, BANDS - 1), dtype=np.int64)
        distinct, level = np.unique(self.values, return_inverse=True)
        if len(distinct) <= 2 * BANDS:
            return level
        rows = np.bincount(level, self.mass)
        bands: Ints = ((np.cumsum(rows) - rows) * BANDS // rows.sum()).astype(np.int64)[level]
        return np.minimum(bands, BANDS - 1)

    def figures(self, grouping: Grouping) -> Iterator[dict[str, object]]:
        """Yield each group's `auc`, `calibration` and `calibration_error`."""
        codes = grouping.codes[self.cells]
        rows = np.flatnonzero((codes >= 0) & (self.labels != NO_LABEL) & (self.mass > 0))
        rows = rows[np.argsort(codes[rows], kind="stable")]
        for own in np.split(rows, np.searchsorted(codes[rows], np.arange(1, len(grouping.groups)))):
            yield self._of_group(own)

    def _of_group(self, entries: Ints) -> dict[str, object]:
        if not len(entries):
            return {"auc": None, "calibration": [], "calibration_error": None}
        # Summed per distinct score first, so that the order of the entries cannot change a rounding.
        values, first, level = np.unique(self.values[entries], return_index=True, return_inverse=True)
        rows = np.bincount(level, self.mass[entries])
        positives = np.bincount(level, self.mass[entries] * self.labels[entries])
        bands = self.bands[entries][first]
        size, hits, total = (np.bincount(bands, each) for each in (rows, positives, rows * values))
        counts = np.bincount(self.bands[entries], self.counts[entries])
        calibration = [
            CalibrationBand(n=int(n), mean_score=score / mass, base_rate=hit / mass)
            for n, mass, hit, score in zip(counts, size, hits, total, strict=True)
            if n
        ]
        error = float(np.abs(hits - total).sum() / size.sum()) if self.are_chances else None
        return {"auc": self._auc(positives, rows - positives), "calibration": calibration, "calibration_error": error}

    def _auc(self, positives: Array, negatives: Array) -> float | None:
        pairs = positives.sum() * negatives.sum()
        if not pairs:
            return None
        ties = (positives * negatives).sum() / 2
        if not self.exact:
            self.auc_error = max(self.auc_error, float(ties / pairs))
        return float(((positives * np.cumsum(negatives)).sum() - ties) / pairs)


def above_median(histogram: Histogram, cells: int) -> Median:
    """The median of all rows, and each cell's rows above it. The histogram must be exact near the median."""
    low, high = histogram.middle()
    above = histogram.ends()[0] > low  # nothing lies between the two middle scores, and their mean may round
    rows, mass = (
        np.bincount(histogram.cells[above], each[above], cells) for each in (histogram.counts, histogram.mass)
    )
    return Median(low / 2 + high / 2, rows.astype(np.int64), mass.astype(float))


def with_scores(
    assessment: Assessment, scores: Scores, median: Median, groupings: Groupings, threshold: float
) -> Assessment:
    """Return the assessment with AUC, calibration and scoring rates added. `median` is from `above_median`."""
    adverse = assessment.positive_is == "adverse"
    everyone = Grouping.everyone(len(median.rows_above))
    [overall] = _scored([assessment.overall], everyone, scores, median, adverse)
    groups = []
    for by, grouping in groupings.items():
        own = [group for group in assessment.groups if tuple(group.by) == by]
        groups += _scored(own, grouping, scores, median, adverse)
    notes = list(assessment.notes)
    if not scores.exact and overall.tp is not None:
        notes.append(
            f"AUC and calibration come from a histogram of the scores with {len(scores.cells):,} bins in all, which "
            f"moves no AUC by more than {scores.auc_error:.1g}. The decisions and the median are exact."
        )
    if overall.auc is not None and overall.auc < 0.45:
        notes.append(
            f"Higher scores go with the negative label (AUC {overall.auc:.2f}). Check --positive and the score's "
            "direction."
        )
    summary = ScoreSummary(threshold=threshold, median=median.score, exact=scores.exact)
    return assessment.but(overall=overall, groups=groups, notes=notes, scores=summary)


def _scored(groups: list[F], grouping: Grouping, scores: Scores, median: Median, adverse: bool) -> list[F]:
    """The scoring ratio is like `impact_ratio`, on the side of the median that is good for the person."""
    high, slots, length = grouping.sizes(median.rows_above).tolist(), grouping.codes + 1, len(groups) + 1
    above = np.bincount(slots, median.mass_above, length)[1:].tolist()
    whole = np.bincount(slots[scores.cells], scores.mass, length)[1:].tolist()
    rates = [part / mass if mass else None for part, mass in zip(above, whole, strict=True)]
    favourable = {
        code: 1 - rate if adverse else rate
        for code, rate in enumerate(rates)
        if rate is not None and code not in grouping.left_out
    }
    highest = max(favourable.values(), default=0)
    ratios = {code: rate / highest for code, rate in favourable.items() if highest}
    return [
        group.but(**figures, above_median=high[code], scoring_rate=rates[code], scoring_impact_ratio=ratios.get(code))
        for code, (group, figures) in enumerate(zip(groups, scores.figures(grouping), strict=True))
    ]
