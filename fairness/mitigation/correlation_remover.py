"""Fairlearn's CorrelationRemover. It needs the group to transform a row, so its level is "prediction"."""

from dataclasses import replace

import numpy as np
from sklearn.base import clone

from fairness.data.arrays import Ints
from fairness.model.rules import Decorrelated
from fairness.model.scorer import one_hot
from fairness.results.method_notes import MethodNotApplicableError, note
from fairness.training.candidates import Baseline, Candidate, Proposal
from fairness.training.development import Development


def fit(development: Development, baseline: Baseline) -> Proposal:
    """Train the learner on features from which each group's mean shift has been taken."""
    from fairlearn.preprocessing import CorrelationRemover

    inputs, labels, learner = development.inputs, development.labels, development.learner
    if learner.dense_encoder is None:
        raise MethodNotApplicableError(note("needs_encoded_features", cause=learner.fixed or note("raw_columns")))
    groupings = development.required_groupings
    widths = [len(grouping.groups) for grouping in groupings]
    threshold = development.threshold

    def fit_rows(rows: Ints) -> Decorrelated:
        encoder = clone(learner.dense_encoder)
        matrix = encoder.fit_transform(inputs.take(rows).matrix)
        members = np.hstack([one_hot(g.codes[rows], width) for g, width in zip(groupings, widths, strict=True)])
        remover = CorrelationRemover(sensitive_feature_ids=list(range(sum(widths)))).fit(np.hstack([members, matrix]))
        # Its projection, as a table of shifts: looking one up gives the same bits in any batch.
        cuts = np.cumsum(widths)[:-1]
        shifts = tuple(
            (np.eye(len(mean) + 1, len(mean)) - mean) @ beta
            for mean, beta in zip(np.split(remover.sensitive_mean_, cuts), np.split(remover.beta_, cuts), strict=True)
        )
        for grouping, shift in zip(groupings, shifts, strict=True):
            matrix = matrix - shift[grouping.codes[rows]]
        estimator = replace(learner, estimator=learner.dense_estimator).fit(matrix, labels[rows])
        return Decorrelated(encoder, tuple(grouping.by for grouping in groupings), shifts, estimator, threshold)

    rule, scores = development.cross_fit(fit_rows, lambda rule, rows: rule.score(inputs.take(rows)))
    rule = replace(rule, threshold=development.threshold_on(scores))
    outputs = scores if rule.threshold is None else scores > rule.threshold
    return Proposal([Candidate("correlation_remover", "prediction", rule, outputs)])
