"""Fairlearn's GridSearch. Each grid point is judged out of sample; its own in-sample choice is not used."""

import numpy as np

from fairness.data.arrays import Array, Ints
from fairness.mitigation.translation import choose_target, make_moment
from fairness.model.inputs import one_thread
from fairness.model.rules import Rule
from fairness.results.method_notes import MethodNotApplicableError, note
from fairness.training.candidates import Baseline, Candidate, Proposal
from fairness.training.development import Development

GRID_SIZE = 15
MAX_GROUPS = 8


def fit(development: Development, baseline: Baseline) -> Proposal:
    """Return a candidate for each point of a grid of multipliers."""
    from fairlearn.reductions import GridSearch

    inputs, labels, learner = development.inputs, development.labels, development.learner
    weight_name, target = learner.weight_name(), choose_target(development, baseline)
    codes = target.grouping.codes
    if development.select_share:
        raise MethodNotApplicableError(note("select_share"))
    if len(target.grouping.judged) > MAX_GROUPS:
        raise MethodNotApplicableError(note("too_many_groups", allowed=MAX_GROUPS))
    # A multiplier beyond a group's share of the rows turns all of its labels one way.
    reach = 1.0 if target.limit.measure == "loss" else min(s.size.min() for s in target.samples) / len(labels) * 2

    def fit_rows(rows: Ints) -> list[Rule]:
        rows = target.rows(rows)
        rows = rows[np.lexsort((labels[rows], codes[rows]))]  # its grid follows the order in which groups appear
        moment = make_moment(target, labels)
        fitted = GridSearch(
            learner.estimator, moment, grid_size=GRID_SIZE, grid_limit=reach, sample_weight_name=weight_name
        )
        with one_thread():
            fitted.fit(inputs.take(rows).matrix, labels[rows], sensitive_features=codes[rows])
        return [learner.ensemble((predictor,), np.ones(1)) for predictor in fitted.predictors_]

    def ask(rules: list[Rule], rows: Ints) -> Array:
        held_out = inputs.take(rows)
        return np.column_stack([rule.predict(held_out) for rule in rules])

    rules, outputs = development.cross_fit(fit_rows, ask)
    candidates = [Candidate("grid_search", "training", rule, outputs[:, at]) for at, rule in enumerate(rules)]
    return Proposal(candidates, target.reasons)
