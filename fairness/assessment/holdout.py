"""How many rows to hold out. It follows from the sizes of the groups and the limits, and from no group's outcome.

The margin is that between the two smallest groups. For a limit in an amount's units, the mean and the spread of all
labels together are read too. The share is the least for a loss, and with `data.time`, where more test rows would be
older ones.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from fairness.assessment.calibration import BANDS
from fairness.assessment.criteria import Criteria
from fairness.assessment.limits import Limit
from fairness.data.arrays import Ints
from fairness.data.cohort import Cohort
from fairness.results.plan import RowUse

# Few steps, so that the share seldom changes as the data grows.
SHARES = (0.25, 0.4, 0.5, 0.6, 0.7, 0.8)
USUAL_RATE = 0.4  # at which a ratio is taken as a gap


@dataclass(frozen=True)
class _Needs:
    """What the development rows are for."""

    most_share: float
    least_rows: int  # labelled, for development
    margin_share: float  # the share of a limit that the test's margin should take at most


# A learner gains from every row, while thresholds on a given score need few.
_NEEDS: dict[RowUse, _Needs] = {
    "training": _Needs(0.5, 500, 0.33),
    "inferring_groups": _Needs(0.7, 400, 0.15),
    "thresholds": _Needs(0.8, 200, 0.15),
}


def automatic_share(criteria: Criteria, everyone: Cohort, use: RowUse) -> float:
    """Return the least share of test rows whose margins leave most of each limit to the model."""
    needs = _NEEDS[use]
    rows = everyone.kept * everyone.row_counts
    labelled = rows * criteria.task.has_label(everyone.labels) if everyone.has_labels else rows
    widest = max(
        _margin_share(limit, everyone, labelled if limit.definition.needs_labels else rows) for limit in criteria.limits
    )
    wanted = (widest / needs.margin_share) ** 2
    affordable = [
        share for share in SHARES if share <= min(needs.most_share, 1 - needs.least_rows / max(labelled.sum(), 1))
    ]
    return next((share for share in affordable if share >= wanted), max(affordable, default=SHARES[0]))


def _margin_share(limit: Limit, everyone: Cohort, rows: Ints) -> float:
    """The share of a parity's limit that the margin would take if all rows were tested, at the least steady rates."""
    grouping = everyone.groupings[limit.by]
    if limit.bound is None or limit.measure == "loss" or len(grouping.judged) < 2:
        return 0.0
    rates = limit.definition.rates
    sizes = grouping.sums(rows)[grouping.judged]
    if not limit.definition.is_parity:  # each band of one group is held against zero
        sizes = np.sort(sizes)[:1] / BANDS
    if any(len(rate.condition) == 2 for rate in rates):  # it is measured on one label, or on one decision
        sizes = sizes * USUAL_RATE
    mean, deviation = _usual_values(limit, everyone)
    error = deviation * np.sqrt((1 / np.maximum(np.sort(sizes)[:2], 1)).sum())
    room = (1 - limit.bound) * mean if limit.measure == "ratio" else limit.bound
    return float(ndtri(limit.confidence) * error / room) if room > 0 else 0.0


def _usual_values(limit: Limit, everyone: Cohort) -> tuple[float, float]:
    """The mean and the deviation of what a limit averages. For amounts, all rows' labels together give the units."""
    if not limit.is_unbounded:
        return USUAL_RATE, 0.5
    if limit.measure == "smd":
        return 0.0, 1.0
    labels = everyone.labels[~np.isnan(everyone.labels)] if everyone.has_labels else np.zeros(0)
    return (float(labels.mean()), float(labels.std())) if len(labels) else (0.0, 0.0)
