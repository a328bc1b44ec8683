"""Repeated rows. The figures count them all, but a pass must also hold if some of them are copies."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairness.assessment.evidence import Evidence
from fairness.assessment.limits import Limit
from fairness.assessment.samples import Range, share
from fairness.data.arrays import Array
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping
from fairness.results.assessment import Reason
from fairness.results.reasons import reason


class Recount(NamedTuple):
    """Another way to count the rows, and the cause to give if a pass does not hold that way."""

    cause: Reason
    cohort: Cohort
    outputs: Array


def recounts_of(cohort: Cohort, outputs: Array) -> Iterator[Recount]:
    """Yield the rows with suspected copies counted once, and with every id weighing the same, where those differ."""
    cohort = cohort.without_frame()
    if (repeated := cohort.suspected).any():
        yield Recount(reason("copies", rows=int(repeated.sum())), cohort.take(~repeated), outputs[~repeated])
    if cohort.people is not None and cohort.repeats != "people":
        own_rows = np.bincount(cohort.people)[cohort.people]
        if np.ptp(own_rows):  # copying some rows alone leaves the ids with uneven numbers of them
            yield Recount(reason("repeated_ids"), cohort.reweighted(1 / own_rows), outputs)


def without_repeats(evidence: Evidence, limit: Limit, grouping: Grouping) -> list[Range]:
    """Return how low and how high each statistic is if the rows that repeat an id and a value are copies.

    Among a person's several decisions, a copy looks like one more. Each person keeps their weight, so only those with
    mixed outcomes are in doubt: their high values, or their low ones, count once.
    """
    assert evidence.cohort.people is not None
    people = pd.factorize(evidence.cohort.people * (len(grouping.groups) + 1) + grouping.codes)[0]
    statistics, ranges = zip(evidence.samples(limit, grouping), evidence.row_values(limit, grouping), strict=True), []
    for sample, (values, coefficients) in statistics:
        repeated = pd.DataFrame({"person": people, "value": values, "counts": coefficients > 0}).duplicated().to_numpy()
        above, ends = values > np.append(sample.mean, 0)[grouping.codes], []
        for side in (above, ~above):
            kept = coefficients * ~(repeated & side)
            change = (
                kept * share(np.bincount(people, coefficients), np.bincount(people, kept), 0.0)[people] - coefficients
            )
            mean, square = (
                sample.mean + grouping.sums(change * values),
                sample.square + grouping.sums(change * values**2),
            )
            ends.append(replace(sample, mean=mean, square=square))
        ranges.append(Range(*ends))
    return ranges
