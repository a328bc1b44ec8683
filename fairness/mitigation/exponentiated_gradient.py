"""Fairlearn's ExponentiatedGradient, run once to find the prices of a constraint.

Its own answer is a mixture that decides many rows by a draw, and costs dozens of fits per fold. So it searches on a
sample, and single models are fitted on its mean prices, as `reweighted` describes.
"""

import numpy as np
import pandas as pd

from fairness.data.arrays import Floats, Ints
from fairness.mitigation.reweighted import ModelLine, Prices
from fairness.mitigation.translation import Target, choose_target, make_moment
from fairness.model.inputs import one_thread
from fairness.training.candidates import Baseline, Proposal
from fairness.training.development import Development

SEARCH_ROWS = 6000
ROWS_PER_GROUP = 500
SEARCH_ROUNDS = 8


def fit(development: Development, baseline: Baseline) -> Proposal:
    """Offer a line of models for the requirement that the baseline misses by most."""
    development.learner.weight_name()
    target = choose_target(development, baseline)
    rows = target.rows(np.arange(len(development.labels)))
    # The development rows are in the order of their hashes, so the first are a fair sample.
    multipliers = _search(target, development, rows[: max(SEARCH_ROWS, ROWS_PER_GROUP * len(target.grouping.judged))])
    prices = _prices(target, development, rows, multipliers)
    return Proposal(ModelLine("exponentiated_gradient", prices, development, baseline).candidates(), target.reasons)


def _search(target: Target, development: Development, rows: Ints) -> pd.Series:
    """The multipliers of the reduction's predictors, averaged with their weights."""
    from fairlearn.reductions import ErrorRate, ExponentiatedGradient

    learner, labels = development.learner, development.labels
    # Its step size and stopping rule assume losses of order 1.
    scale, tolerance = 1.0, None
    if target.limit.loss_cap is not None:
        scale, tolerance = target.bound, 0.005 * target.bound
    objective = None
    if target.limit.measure != "loss":
        false_positive, false_negative = _relative_costs(development)
        objective = ErrorRate(costs={"fp": false_positive, "fn": false_negative})
    search = ExponentiatedGradient(
        learner.estimator,
        make_moment(target, labels),
        objective=objective,
        max_iter=SEARCH_ROUNDS,
        eta0=2.0 / scale,
        nu=tolerance,
        sample_weight_name=learner.weight_name(),
    )
    with one_thread():
        search.fit(development.inputs.take(rows).matrix, labels[rows], sensitive_features=target.grouping.codes[rows])
    return search.lambda_vecs_ @ search.weights_[search.lambda_vecs_.columns]


def _prices(target: Target, development: Development, rows: Ints, multipliers: pd.Series) -> Prices:
    labels, moment = development.labels, make_moment(target, development.labels)
    moment.load_data(np.zeros((len(rows), 1)), labels[rows], sensitive_features=target.grouping.codes[rows])
    penalty: Floats = np.zeros(len(labels))
    penalty[rows] = moment.signed_weights(multipliers.reindex(moment.index, fill_value=0.0))
    if development.threshold is None:
        return Prices(np.ones(len(labels)), penalty)
    if target.limit.measure == "loss":  # weights on errors, which become savings from selecting
        return Prices(2.0 * labels - 1, penalty * (2.0 * labels - 1))
    false_positive, false_negative = _relative_costs(development)
    return Prices(np.where(labels == 1, false_negative, -false_positive), penalty)


def _relative_costs(development: Development) -> tuple[float, float]:
    false_positive, false_negative = development.error_costs
    largest = max(false_positive, false_negative)
    return false_positive / largest, false_negative / largest
