"""What scores show beyond the decisions: ranking (AUC), calibration, and who is above the median."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fairness.assessment.files.histogram import Histogram
from fairness.data.arrays import Array, Ints
from fairness.data.groups import Grouping
from fairness.data.labels import NO_LABEL

BANDS = 10


class Scores:
    """`labels` and the codes of a grouping are per cell of the histogram."""

    def __init__(self, histogram: Histogram, labels: Ints | None) -> None:
        low, high = histogram.ends()
        order = np.lexsort((histogram.counts, histogram.levels))
        self.exact = histogram.shift == 0
        # The end nearer to 0, so that a bin of 0 or of 1 stays within 0 to 1.
        self.values = np.where(low >= 0, low, high)[order]
        self.cells, self.counts = histogram.cells[order], histogram.counts[order]
        self.labels = np.full(len(order), NO_LABEL) if labels is None else labels[self.cells]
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
        rows = np.bincount(level, self.counts)
        bands: Ints = ((np.cumsum(rows) - rows) * BANDS // rows.sum()).astype(np.int64)[level]
        return bands

    def figures(self, grouping: Grouping) -> Iterator[dict[str, Any]]:
        codes = grouping.codes[self.cells]
        rows = np.flatnonzero((codes >= 0) & (self.labels != NO_LABEL))
        rows = rows[np.argsort(codes[rows], kind="stable")]
        for own in np.split(rows, np.searchsorted(codes[rows], np.arange(1, len(grouping.groups)))):
            yield self._of_group(own)

    def _of_group(self, entries: Ints) -> dict[str, Any]:
        if not len(entries):
            return {"auc": None, "calibration": [], "calibration_error": None}
        # Summed per distinct score first, so that the order of the entries cannot change a rounding.
        values, first, level = np.unique(self.values[entries], return_index=True, return_inverse=True)
        rows = np.bincount(level, self.counts[entries])
        positives = np.bincount(level, self.counts[entries] * self.labels[entries])
        bands = self.bands[entries][first]
        size, hits, total = (np.bincount(bands, each) for each in (rows, positives, rows * values))
        calibration = [
            {"n": int(n), "mean_score": float(score / n), "base_rate": float(hit / n)}
            for n, hit, score in zip(size, hits, total, strict=True)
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


def above_median(histogram: Histogram, cells: int) -> tuple[float, Ints]:
    """The median of all rows, and each cell's rows above it. The histogram must be exact near the median."""
    low, high = histogram.middle()
    above = histogram.ends()[0] > low  # nothing lies between the two middle scores, and their mean may round
    return low / 2 + high / 2, np.bincount(histogram.cells[above], histogram.counts[above], cells).astype(np.int64)
