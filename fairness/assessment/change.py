"""How much a limit's value changed from one model to another on the same rows, with a paired interval.

A value is the worst of several contrasts, and each model may have another worst.

The interval is normal, with the variance of the difference per row, or per id, so that what the models share cancels.
Each end takes the widest of one model's contrasts against the other's worst, with a Bonferroni correction for that
one's rivals. Rows that lack either output are left out, and a loss is capped as in the bounds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from fairness.assessment.criteria import Criteria
from fairness.assessment.evidence import Evidence, RowValues
from fairness.assessment.limits import Limit, Part
from fairness.assessment.missing import as_measured
from fairness.assessment.samples import Range, share
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.results.assessment import EarlierModel, GapChange

# Few rows may be decided differently, and none of them may be in the sample. Each mean is given this many more.
UNSEEN_ROWS = 3.0
# A contrast within this many standard errors of the worst may truly be the worst.
RIVAL_ERRORS = 3.0
_STEP = 1e-6


class _Linear(NamedTuple):
    """One signed value, and how each independent unit of the rows moves it."""

    value: float
    influence: Floats
    unseen: float  # the variance that stands for unseen rows


@dataclass(frozen=True)
class _Contrasts:
    """The signed values of one statistic's contrasts, each linear in the groups' means."""

    values: Floats
    higher: Ints
    lower: Ints
    slopes: Floats  # by the higher sample's mean, and by the lower's
    to_samples: Floats  # groups by samples; the identity, unless groups are compared with everyone
    influence: sparse.csr_array  # units by groups
    unseen: Floats  # per sample

    def linear(self, at: int) -> _Linear:
        """Return one of the contrasts."""
        ends = [self.higher[at], self.lower[at]]
        influence = self.influence @ (self.to_samples[:, ends] @ self.slopes[:, at])
        return _Linear(float(self.values[at]), influence, float(self.unseen[ends] @ self.slopes[:, at] ** 2))

    @cached_property
    def variances(self) -> Floats:
        """The variance of each contrast."""
        (up, down), high, low = self.slopes, self.higher, self.lower
        own = self.to_samples.T @ (self.influence.T @ self.influence).toarray() @ self.to_samples
        variances: Floats = up**2 * own[high, high] + down**2 * own[low, low] + 2 * up * down * own[high, low]
        return variances

    def errors_from(self, other: _Linear) -> Floats:
        """Return the standard error of each contrast less another value."""
        (up, down), high, low = self.slopes, self.higher, self.lower
        shared = self.to_samples.T @ (self.influence.T @ other.influence)
        variance = self.variances + (other.influence @ other.influence - 2 * (up * shared[high] + down * shared[low]))
        unseen = (up**2 * self.unseen[high] + down**2 * self.unseen[low] + other.unseen) / 2
        errors: Floats = np.sqrt(np.maximum(variance, 0) + unseen)
        return errors


def paired_changes(
    cohort: Cohort, outputs: Array, previous: Array, criteria: Criteria, limits: Sequence[Limit], since: EarlierModel
) -> list[GapChange | None]:
    """Return each limit's change, on the rows that have both outputs. None where either value is undefined."""
    both = criteria.task.has_output(outputs) & criteria.task.has_output(previous)
    if not both.any():
        return [None] * len(limits)
    cohort = cohort.without_frame() if both.all() else cohort.without_frame().take(both)
    models = [criteria.task.evidence(cohort, each[both]) for each in (outputs, previous)]
    return [_change(limit, models, criteria, since) for limit in limits]


def _change(limit: Limit, models: Sequence[Evidence], criteria: Criteria, since: EarlierModel) -> GapChange | None:
    if limit.definition.needs_labels and not models[0].cohort.has_labels:
        return None
    grouping = models[0].cohort.groupings[limit.by]
    # Known rows that were sampled by today's decisions stand for the same others under both models.
    if (measured := as_measured(models[0], limit, grouping)) is not models[0]:
        models = [measured, criteria.task.evidence(measured.cohort, models[1].outputs)]
    now, before = (_contrasts(limit, evidence) for evidence in models)
    if not now or not before:
        return None
    value, earlier = (limit.floored(_worst(each).value) for each in (now, before))
    alpha = (1 - criteria.confidence) / 2
    least, most = -_most_above(before, now, limit, alpha), _most_above(now, before, limit, alpha)
    if limit.measure != "loss" and not limit.definition.mean:
        least, most = max(least, -1.0), min(most, 1.0)
    reading: Literal["fairer", "less_fair", "unclear"] = "fairer" if most < 0 else "unclear"
    sizes, few = measured.sizes(grouping), measured.cohort.few_people(grouping, criteria.min_cell)
    low, high = sorted((limit.sign * least + 0.0, limit.sign * most + 0.0))
    return GapChange(
        value=abs(value) - abs(earlier), low=low, high=high, since=since, previous=abs(earlier), rows=models[0].rows,
        fewest_people=min(few.get(code, int(sizes[code])) for code in grouping.judged.tolist()),
        reading="less_fair" if least > 0 else reading,
    )  # fmt: skip


def _worst(statistics: Sequence[_Contrasts]) -> _Linear:
    top = max(statistics, key=lambda each: each.values.max())
    return top.linear(int(top.values.argmax()))


def _most_above(ours: Sequence[_Contrasts], theirs: Sequence[_Contrasts], limit: Limit, alpha: float) -> float:
    """An upper bound on the worst of `ours` less the worst of `theirs`.

    Our truly worst contrast is a fixed one, so the largest bound needs no correction. Theirs is picked for looking
    worst, so the bound is corrected for its rivals.
    """
    worst, parity = _worst(theirs), limit.floored(-np.inf)
    rivals = sum(int((each.values + RIVAL_ERRORS * each.errors_from(worst) >= worst.value).sum()) for each in theirs)
    z, own_error = ndtri(1 - alpha / rivals), math.sqrt(worst.influence @ worst.influence + worst.unseen / 2)
    if worst.value < parity:  # nobody did worse than the reference, and no value is better than that
        worst, own_error = _Linear(parity, 0 * worst.influence, 0.0), 0.0
    most = max(float((each.values + z * each.errors_from(worst)).max()) for each in ours)
    if limit.reference:
        most = max(most, min(parity + z * own_error, worst.value))
    return most - worst.value


def _contrasts(limit: Limit, evidence: Evidence) -> list[_Contrasts]:
    """Those of each statistic; none if some judged group has no rows for one, or no ratio is defined."""
    grouping = evidence.cohort.groupings[limit.by]
    samples = evidence.samples(limit, grouping)
    parts = limit.parts(samples, grouping)
    if len(parts) < len(samples) or any(len(part.groups) < len(grouping.judged) for part in parts):
        return []
    rows = evidence.row_values(limit, grouping)
    found = [_of_part(limit, part, _influence(evidence.cohort, limit, part, rows[part.position])) for part in parts]
    return [each for each in found if np.isfinite(each.values).any()]


def _of_part(limit: Limit, part: Part, influence: sparse.csr_array) -> _Contrasts:
    sample, each = part.sample, np.arange(len(part.groups))
    if limit.measure == "loss":
        values, slopes = limit.bounds(Range.exactly(sample)).value, np.outer([sample.unit, 0], np.ones(len(each)))
        return _Contrasts(values, each, each, slopes, np.eye(len(each)), influence, UNSEEN_ROWS / sample.effective**2)
    pairs = limit.contrast(sample)
    higher, lower = (pairs.second, pairs.first) if limit.measure == "ratio" else (pairs.first, pairs.second)
    means = pairs.rates(sample.mean)
    # How far an unseen row may move: from one decision to the other, or across half the range of the amounts.
    move = (sample.spread.width / 2 or 1.0) if sample.spread else 1.0
    values, *moved = (
        limit.values(pairs, means[higher] + up, means[lower] + down, pairs.deviation(sample).value)
        for up, down in _STEP * move * np.eye(3, 2, -1)
    )
    defined = np.isfinite(values)
    slopes = (np.where(defined, moved, 0.0) - np.where(defined, values, 0.0)) / (_STEP * move)
    unseen = UNSEEN_ROWS * (move / pairs.effective(sample.effective)) ** 2
    to_samples = pairs.rates(np.eye(len(each)))
    return _Contrasts(np.where(defined, values, -np.inf), higher, lower, slopes, to_samples, influence, unseen)


def _influence(cohort: Cohort, limit: Limit, part: Part, row_values: RowValues) -> sparse.csr_array:
    """What each independent unit adds to each group's oriented mean, less its expected share."""
    grouping, (events, coefficients) = cohort.groupings[limit.by], row_values
    values = np.subtract(1, events) if limit.flips(part.sample.counts_selections) else events
    places = np.full(len(grouping.groups) + 1, -1)
    places[part.groups] = np.arange(len(part.groups))
    rows = np.flatnonzero((places[grouping.codes] >= 0) & (coefficients > 0))
    groups = places[grouping.codes[rows]]
    residuals = coefficients[rows] * (values[rows] - part.sample.mean[groups])
    if cohort.counts is not None:  # an entry is several rows, each of them independent
        residuals *= share(np.sqrt(cohort.squares), cohort.mass, 0.0)[rows]
    units = rows if cohort.clusters is None else cohort.clusters[rows]
    width = len(cohort) if cohort.clusters is None else int(cohort.clusters.max()) + 1
    return sparse.csr_array((residuals, (units, groups)), (width, len(part.groups)))
