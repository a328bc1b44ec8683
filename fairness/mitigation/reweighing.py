"""Reweighing (Kamiran and Calders, 2012): weights under which label and group are independent."""

import numpy as np

from fairness.assessment.samples import share
from fairness.data.arrays import Floats, Ints
from fairness.training.candidates import Baseline, Candidate, Proposal
from fairness.training.development import Development


def fit(development: Development, baseline: Baseline) -> Proposal:
    """Train the learner with a weight for each combination of label and required groups."""
    development.learner.weight_name()
    labels = development.labels
    codes = np.column_stack([grouping.codes for grouping in development.required_groupings])
    joint = np.unique(codes, axis=0, return_inverse=True)[1].ravel()

    def factors(rows: Ints) -> Floats:
        def size(cells: Ints) -> Floats:
            return np.bincount(cells, development.weights_of(rows)).astype(float)[cells]

        group, label = joint[rows], labels[rows]
        return share(size(group) * size(label), size(2 * group + label), 0.0)

    rule, decisions = development.plain_rule(*development.cross_fit_scores(factors))
    return Proposal([Candidate("reweighing", "training", rule, decisions)])
