"""Fairlearn's ExponentiatedGradient. Only its predictors and weights are kept: the object holds every row."""

import numpy as np

from fairness.data.arrays import Ints
from fairness.mitigation.translation import choose_target, make_moment
from fairness.model.rules import Rule
from fairness.model.threads import one_thread
from fairness.training.candidates import Baseline, Candidate
from fairness.training.development import Development


def fit(development: Development, baseline: Baseline) -> list[Candidate]:
    """Run the reduction on the requirement that the baseline misses by most."""
    from fairlearn.reductions import ErrorRate, ExponentiatedGradient

    inputs, labels, learner = development.inputs, development.labels, development.learner
    weight_name, target = learner.weight_name(), choose_target(development, baseline)
    # Its step size and stopping rule assume losses of order 1.
    scale, tolerance = 1.0, None
    if target.check.loss_cap is not None:
        scale, tolerance = target.limit, 0.005 * target.limit
    costs = None
    if target.check.measure != "loss":
        false_positive, false_negative = development.error_costs
        largest = max(false_positive, false_negative)
        costs = {"fp": false_positive / largest, "fn": false_negative / largest}

    def fit_rows(rows: Ints) -> Rule:
        rows = target.rows(rows)
        search = ExponentiatedGradient(
            learner.estimator,
            make_moment(target, development, labels),
            objective=None if costs is None else ErrorRate(costs=costs),
            eta0=2.0 / scale,
            nu=tolerance,
            sample_weight_name=weight_name,
        )
        with one_thread():
            search.fit(inputs.take(rows).matrix, labels[rows], sensitive_features=target.grouping.codes[rows])
        weights = search.weights_[search.weights_ > 1e-6]
        return learner.ensemble(
            tuple(search.predictors_[weights.index]), np.asarray(weights / weights.sum(), dtype=float)
        )

    rule, outputs = development.cross_fit(fit_rows, lambda rule, rows: rule.predict(inputs.take(rows)))
    return [Candidate("exponentiated_gradient", "training", rule, outputs, target.notes)]
