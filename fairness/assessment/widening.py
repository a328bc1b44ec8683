"""A paired test of whether one model's gaps are wider than another's on the same rows."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from fairness.assessment.decisions import Decisions
from fairness.assessment.samples import spans_groups
from fairness.constraints import ALL_PARITIES, CONSTRAINTS, Constraint, Rate
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping
from fairness.results.shipping import WidenedGap

LEAST_GROWTH = 0.01  # on very many rows, any change at all is measurable


class _Units:
    """Each person's rows in each group."""

    def __init__(self, grouping: Grouping, people: Ints) -> None:
        self.judged, self.width = grouping.judged, len(grouping.groups) + 1
        self.are_shared = spans_groups(grouping.codes, people)
        keys = people.astype(np.int64) * self.width + grouping.codes + 1
        distinct, self.of_row = np.unique(keys, return_inverse=True)
        self.people, self.slots = np.divmod(distinct, self.width)  # the first slot is of the rows with no group

    def covariance(self, influence: Floats) -> Floats:
        """Return that of the judged groups' means, given how far each unit moves its own."""
        if not self.are_shared:
            return np.diag(np.bincount(self.slots, influence**2, self.width)[self.judged + 1])
        shape = (self.people[-1] + 1, self.width)
        by_person = sparse.csr_array((influence, (self.people, self.slots)), shape)
        covariance: Floats = (by_person.T @ by_person).toarray()[np.ix_(self.judged + 1, self.judged + 1)]
        return covariance


class _GroupRates(NamedTuple):
    """One model's rate in each judged group; NaN in one that has no rows for it."""

    mean: Floats
    effective: Floats
    units: _Units
    influence: Floats  # how far each unit moves its group's mean

    @property
    def gaps(self) -> Floats:
        """Each group's rate less each other's."""
        return np.subtract.outer(self.mean, self.mean)


def widened_gaps(cohort: Cohort, before: Array, after: Array, confidence: float) -> list[WidenedGap]:
    """Return the parities, on any grouping, whose gap is wider under the decisions `after` than under those `before`.

    Two groups must be measurably further apart than they were, and further than any two were shown to be. The chance
    of any wrong finding, 1 - `confidence`, is shared among the gaps, and within each among its rates and pairs.
    """
    groupings = [grouping for grouping in cohort.groupings.values() if len(grouping.judged) > 1]
    if not groupings or np.array_equal(before, after):
        return []
    evidence = Decisions(cohort, before), Decisions(cohort, after)
    parities = [CONSTRAINTS[name] for name in ALL_PARITIES if name in evidence[0].parities]
    rates = dict.fromkeys(rate for parity in parities for rate in parity.rates)
    people = np.arange(len(cohort)) if cohort.clusters is None else cohort.clusters
    alpha, found = (1 - confidence) / (len(parities) * len(groupings)), []
    for grouping in groupings:
        units = _Units(grouping, people)
        old, new = ({rate: _group_rates(each, rate, grouping, units) for rate in rates} for each in evidence)
        for parity in parities:
            sides = ([own[rate] for rate in parity.rates] for own in (old, new))
            if gap := _widened(parity, grouping, *sides, alpha=alpha):
                found.append(gap)
    return sorted(found, key=lambda gap: (len(gap.by), gap.before - gap.after, -len(CONSTRAINTS[gap.constraint].rates)))


def _group_rates(decisions: Decisions, rate: Rate, grouping: Grouping, units: _Units) -> _GroupRates:
    sample, (events, coefficients) = decisions.sample(rate, grouping), decisions.rate_values(rate, grouping)
    residuals = coefficients * (events - np.nan_to_num(sample.mean)[grouping.codes])
    judged, influence = grouping.judged, np.bincount(units.of_row, residuals).astype(float, copy=False)
    return _GroupRates(sample.mean[judged], sample.effective[judged], units, influence)


def _widened(
    parity: Constraint, grouping: Grouping, old: Sequence[_GroupRates], new: Sequence[_GroupRates], *, alpha: float
) -> WidenedGap | None:
    groups = len(grouping.judged)
    z = float(ndtri(1 - alpha / (len(new) * groups * (groups - 1))))
    # A pair's gap must exceed its old one in every rate and either direction, which takes no further correction.
    floors = np.array(
        [np.min([_growth_floor(own, each, sign, z) for each, sign in product(old, (1, -1))], axis=0) for own in new]
    )
    before, after = (np.abs([each.gaps for each in side]).max(axis=0) for side in (old, new))
    # By its bound and not its value, or the noise in one tiny group would hide what happens between the large ones.
    widest = max(np.nan_to_num(_growth_floor(each, each, 0, z)).max() for each in old)
    floors = np.where(after >= np.maximum(before, widest) + LEAST_GROWTH, np.nan_to_num(floors), 0.0)
    at, high, low = np.unravel_index(floors.argmax(), floors.shape)
    if floors[at, high, low] <= 0:
        return None
    highest, lowest = (list(grouping.groups[grouping.judged[end]]) for end in (high, low))
    return WidenedGap(
        constraint=parity.name, by=list(grouping.by), before=before[high, low], after=after[high, low],
        rate=parity.rates[at].name, highest=highest, lowest=lowest, least_growth=float(floors[at, high, low]),
    )  # fmt: skip


def _growth_floor(new: _GroupRates, old: _GroupRates, sign: int, z: float) -> Floats:
    """For each pair of groups, a lower bound on the new gap less `sign` times the old, with people as clusters."""
    covariance = new.units.covariance(new.influence - sign * old.influence)
    # A few rows that all agree show no variance. This term gives them the reach of Wilson's bound.
    own = covariance.diagonal() + (z / np.maximum(np.minimum(new.effective, old.effective), 1)) ** 2
    floor: Floats = new.gaps - sign * old.gaps - z * np.sqrt(np.maximum(np.add.outer(own, own) - 2 * covariance, 0))
    return floor
