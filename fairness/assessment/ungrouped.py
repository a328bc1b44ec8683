"""What rows with no group could hide: the excess of their outcomes is counted against each group in turn."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fairness.assessment.counts import Sample, share
from fairness.data.arrays import Floats

# Chance in the rows with no group may double a group's variance, but no more: beyond that, harmless blanks would
# keep every table with a small group from passing.
MOST_ADDED_VARIANCE = 1.0


class Ungrouped(NamedTuple):
    """The rows with no group, as seen from each group: on the scale at which that group's own rows weigh 1."""

    weight: Floats
    surplus: Floats  # the sum of their values, less what rows with a group would give
    noise: Floats  # the variance of `surplus`, over that of the group's own mean
    usual: float  # the mean of the rows with a group


def with_ungrouped(sample: Sample, rows: Ungrouped, upward: bool) -> Sample:
    """Return each group's mean if it owned the fewest ungrouped rows that explain their surplus, or shortfall.

    Those rows all have the value 1 if `upward`, and else 0. The rest are taken to be like anyone else.
    """
    extreme = float(upward)
    distance = extreme - rows.usual
    added = np.zeros(len(sample.mean))
    if abs(distance) > 1e-12:
        added = np.clip(rows.surplus / distance, 0.0, rows.weight)
    noise = np.minimum(rows.noise * (1 - share(added, rows.weight, 0.0)), MOST_ADDED_VARIANCE)
    return replace(
        sample,
        mean=(sample.mean + added * extreme) / (1 + added),
        square=(sample.square + added * extreme) / (1 + added),
        effective=sample.effective / (1 + noise),
    )
