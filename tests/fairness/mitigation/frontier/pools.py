"""Small pools whose scores are exact, so that the best rule can be worked out by other means."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fairness.assessment.criteria import Criteria
from fairness.assessment.task import CLASSIFICATION
from fairness.constraints import Requirement
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping
from fairness.mitigation.frontier.margins import Margin, constraints_of
from fairness.mitigation.frontier.pool import Pool
from fairness.mitigation.frontier.scores import Scores
from fairness.model.inputs import Inputs
from fairness.model.scorer import KnownGroupsTable
from fairness.training.development import Development, GateSizes
from fairness.training.guards import Guards
from fairness.training.learners import Classifier
from fairness.training.objectives import ErrorCost

BY = ("group",)


class Problem(NamedTuple):
    """Rows in a few cells, which are all that a rule can tell apart."""

    pool: Pool
    cells: np.ndarray
    groups: np.ndarray
    labels: np.ndarray

    def constraints(self, margin=None):
        margin = margin or Margin.for_new_rows(self.pool.development)
        requirements = self.pool.development.criteria.requirements
        return [each for item in requirements for each in constraints_of(item, self.pool, margin)]

    def system(self):
        """The limits with no margin."""
        return [each.at_most(each.form.bound) for each in self.constraints()]

    def held_out(self, rows_per_group, level=0.9):
        sizes = {BY: np.full(self.groups.max() + 1, rows_per_group)}
        return Margin.for_held_out_rows(replace(self.pool.development, gate=GateSizes(sizes, sizes)), level)


def problem(
    require, *, seed=0, rows=4000, cells=10, groups=2, adverse=False, objective=None, drawn=1.0, blank=0.0, read=False
):
    """Higher cells hold more of the higher groups, and more positive labels. Rules may `read` the group too."""
    rng = np.random.default_rng(seed)
    group = rng.integers(groups, size=rows)
    cell = rng.binomial(cells - 1, 0.35 + 0.3 * group / (groups - 1))
    labels = (rng.random(rows) < np.linspace(0.02, 0.98, cells)[cell]).astype(np.int8)
    joint = np.zeros((cells, 2 * groups))
    np.add.at(joint, (cell, 2 * group + labels), 1)
    joint /= np.maximum(joint.sum(axis=1, keepdims=True), 1)
    table = np.c_[joint[:, ::2].sum(axis=1), joint[:, 1::2].sum(axis=1), joint][cell].T
    known = np.where(rng.random(rows) < blank, -1, group)
    if read:
        cell = np.unique(cell + cells * (known + 1), return_inverse=True)[1]
        table = KnownGroupsTable((np.bincount(cell, labels) / np.bincount(cell))[cell], [known], [groups])
    development = Development(
        Inputs(cell[:, None], rng.random(rows)),
        Cohort(labels, {BY: Grouping(BY, known, tuple((str(code),) for code in range(groups)))}),
        np.arange(rows) % 3,
        Criteria(CLASSIFICATION, tuple(Requirement(by=BY, **item) for item in require), adverse=adverse),
        Classifier(None),
        objective or ErrorCost(),
        "prediction" if read else "inferred",
        Guards(drawn),
    )
    return Problem(Pool(development, Scores(None, table, table, np.ones(rows, dtype=int))), cell, group, labels)
