"""Reweighing (Kamiran and Calders, 2012): weights under which label and group are independent."""

import numpy as np

from fairness.data.arrays import Ints
from fairness.training.candidates import Baseline, Candidate, Proposal
from fairness.training.development import Development


def fit(development: Development, baseline: Baseline) -> Proposal:
    """Train the learner with a weight for each combination of label and required groups."""
    development.learner.weight_name()
    inputs, labels = development.inputs, development.labels
    codes = np.column_stack([grouping.codes for grouping in development.required_groupings])
    joint = np.unique(codes, axis=0, return_inverse=True)[1].ravel()

    def fit_rows(rows: Ints) -> object:
        group, label = joint[rows], labels[rows]
        expected = np.bincount(group)[group] * np.bincount(label)[label] / len(rows)
        weights = expected / np.bincount(2 * group + label)[2 * group + label]
        return development.learner.fit(inputs.take(rows).matrix, label, weights)

    estimator, scores = development.cross_fit(
        fit_rows, lambda fitted, rows: development.learner.scores(fitted, inputs.take(rows))
    )
    rule, decisions = development.plain_rule(estimator, scores)
    return Proposal([Candidate("reweighing", "training", rule, decisions)])
