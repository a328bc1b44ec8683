"""Repeated rows. The figures count them all, but a pass must also hold if some of them are copies."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairness.assessment.evidence import Evidence
from fairness.assessment.limits import Limit
from fairness.assessment.samples import Range, Sample, share
from fairness.data.arrays import Array, Floats, Ints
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
    if (own_rows := _uneven_rows(cohort)) is not None:
        yield Recount(reason("repeated_ids"), cohort.reweighted(1 / own_rows), outputs)


def without_surplus(evidence: Evidence, limit: Limit, grouping: Grouping) -> list[Range] | None:
    """Return how low and high each statistic is without the rows that a join may have copied; None if there are none.

    Among a person's several decisions, a copy looks like one more. What it leaves is a group with more rows per id
    than another. So that surplus is taken out of the rows that repeat an id and a value, from the side that hurts.
    """
    cohort = evidence.cohort
    if (own_rows := _uneven_rows(cohort)) is None or len(grouping.judged) < 2:
        return None
    surplus, ranges = _surplus_rows(own_rows, grouping), []
    statistics = zip(evidence.samples(limit, grouping), evidence.row_values(limit, grouping), strict=True)
    for sample, (values, coefficients) in statistics:
        keys = {"id": cohort.people, "group": grouping.codes, "value": values, "counts": coefficients > 0}
        repeated = coefficients * pd.DataFrame(keys).duplicated().to_numpy()
        most = share(surplus, grouping.sums(coefficients > 0), 0.0)
        above = values > np.append(sample.mean, 0)[grouping.codes]
        ends = (_without(sample, values, repeated * side, most, grouping) for side in (above, ~above))
        ranges.append(Range(*ends))
    return ranges


def _uneven_rows(cohort: Cohort) -> Ints | None:
    """The number of rows of each row's id, if those differ and the user has not declared every row a decision."""
    if cohort.people is None or cohort.repeats == "people":
        return None
    own_rows = np.bincount(cohort.people)[cohort.people]
    return own_rows if np.ptp(own_rows) else None


def _surplus_rows(own_rows: Ints, grouping: Grouping) -> Floats:
    """Each group's rows beyond what the rows per id of another group would give it, plus a standard error."""
    people = grouping.sums(1 / own_rows)
    judged = grouping.judged[people[grouping.judged] > 0]
    per_person = grouping.sizes()[judged] / people[judged]
    spread = np.average((own_rows - 1 / np.mean(1 / own_rows)) ** 2, weights=1 / own_rows)
    variance = spread / people[judged]
    excess = per_person[:, None] - per_person + np.sqrt(variance[:, None] + variance)
    np.fill_diagonal(excess, 0)
    surplus = np.zeros(len(people))
    surplus[judged] = excess.max(axis=1, initial=0) * people[judged]
    return surplus


def _without(sample: Sample, values: Floats, removable: Floats, most: Floats, grouping: Grouping) -> Sample:
    """The sample less these coefficients, scaled down where a group's add up to more than `most`."""
    whole = grouping.sums(removable)
    scale = np.minimum(share(most, whole, 0.0), 1.0)
    left = 1 - scale * whole
    return replace(
        sample,
        mean=share(sample.mean - scale * grouping.sums(removable * values), left),
        square=share(sample.square - scale * grouping.sums(removable * values**2), left),
    )
