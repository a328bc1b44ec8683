"""Measure groups that are known as probabilities: on the true answers, weighed up to stand for all rows."""

from dataclasses import dataclass, field, replace
from typing import TypeVar, cast

import numpy as np

from fairness.assessment.criteria import Criteria
from fairness.assessment.evidence import Evidence
from fairness.assessment.limits import Limit
from fairness.assessment.missing import as_measured
from fairness.assessment.post_strata import corrected_memberships, post_stratify
from fairness.data.arrays import Array, Floats, Ints, joint_codes
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping

E = TypeVar("E", bound=Evidence)


def corrected(evidence: E, limit: Limit) -> E:
    """Return the evidence that gives a limit's value, if its groups have probabilities; or else as it is."""
    grouping = evidence.cohort.groupings[limit.by]
    return evidence if grouping.probabilities is None else cast(E, as_measured(evidence, limit, grouping))


def drawn_by(rows: Cohort, in_production: Array, criteria: Criteria) -> Cohort:
    """Return the rows with the outputs of the team's own model, by which they may have drawn a sample of them."""
    return replace(rows, drawn_by=criteria.task.evidence(rows, in_production).levels()[1])


def weighed_up(rows: Cohort, grouping: Grouping, before: Array, after: Array, criteria: Criteria) -> Cohort:
    """Return the rows with one set of weights for two models, so that a change between them is not one of weights."""
    if grouping.probabilities is None:
        return rows
    return rows.reweighted(post_stratify(rows, grouping, _levels(rows, before, after, criteria)).factors)


@dataclass(frozen=True)
class _Estimated(Grouping):
    """Groups whose sums and sizes are estimates for all rows."""

    corrected: Floats = field(kw_only=True)

    def sums(self, values: Array) -> Floats:
        sums: Floats = values @ self.corrected
        return np.maximum(sums, 0.0) if (values >= 0).all() else sums

    def sizes(self, counts: Ints | None = None) -> Ints:
        return self.sums(np.ones(len(self.codes)) if counts is None else counts).round().astype(np.int64)


def groups_moved(rows: Cohort, grouping: Grouping, before: Array, after: Array, criteria: Criteria) -> Grouping:
    """Return the groups by which to add up what changes between two models; none if no row has a true answer."""
    if grouping.probabilities is None:
        return grouping
    if not grouping.sizes().any():
        return Grouping(grouping.by, grouping.codes, ())
    table = corrected_memberships(rows, grouping, _levels(rows, before, after, criteria))
    return _Estimated(grouping.by, grouping.codes, grouping.groups, grouping.left_out, corrected=table)


def _levels(rows: Cohort, before: Array, after: Array, criteria: Criteria) -> Ints:
    """Each row's earlier output, which way it changes, and all by which the answers may have been drawn."""
    labels, outputs = criteria.task.evidence(rows, before).levels()
    change = np.zeros(len(rows)) if before.dtype.kind == "f" else np.sign(np.subtract(after, before, dtype=int))
    sampled_by = [*([] if rows.classes else [labels]), *([] if rows.drawn_by is None else [rows.drawn_by])]
    return joint_codes(outputs, change, *sampled_by)
