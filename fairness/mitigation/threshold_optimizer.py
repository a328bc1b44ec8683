"""Fairlearn's ThresholdOptimizer, on the plain model's out-of-sample scores. Only its thresholds are kept."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from fairness.data.arrays import Array, Floats, Ints
from fairness.mitigation.translation import choose_target
from fairness.model.inputs import steady
from fairness.model.rules import GroupThresholds
from fairness.results.method_notes import MethodNotApplicableError, note
from fairness.training.candidates import Baseline, Candidate, Proposal
from fairness.training.development import Development

SUPPORTED = (
    "demographic_parity",
    "true_positive_rate_parity",
    "false_positive_rate_parity",
    "equalized_odds",
)


class _Scores(BaseEstimator):  # type: ignore[misc]
    """Hands the optimizer scores that already exist."""

    def fit(self, scores: Floats, labels: Array) -> "_Scores":
        self.fitted_ = True
        return self

    def predict(self, scores: Floats) -> Floats:
        return scores[:, 0]


def fit(development: Development, baseline: Baseline) -> Proposal:
    """Find a pair of thresholds for each group, for the requirement that the baseline misses by most."""
    from fairlearn.postprocessing import ThresholdOptimizer

    if development.objective.metric == "cost":
        raise MethodNotApplicableError(note("error_costs"))
    if development.select_share:
        raise MethodNotApplicableError(note("select_share"))
    target = choose_target(development, baseline, SUPPORTED)
    labels, codes, scores = development.labels, target.grouping.codes, baseline.scores
    constraint = target.limit.constraint

    def fit_rows(rows: Ints) -> GroupThresholds:
        rows = target.rows(rows)
        for code in np.unique(codes[rows]):
            if np.ptp(labels[rows[codes[rows] == code]]) == 0:
                raise MethodNotApplicableError(note("one_label", groups=[target.grouping.groups[code]]))
        optimizer = ThresholdOptimizer(
            estimator=_Scores(),
            constraints=constraint,
            objective=f"{development.objective.metric}_score",
            predict_method="predict",
            tol=None if constraint == "equalized_odds" else target.as_gap(),
        ).fit(scores[rows, None], labels[rows], sensitive_features=codes[rows])
        found = optimizer.interpolated_thresholder_.interpolation_dict
        plain = (0.0, [1.0, 0.0], [1.0, 1.0], [development.threshold or 0.5] * 2)
        table = [_steps(found[code]) if code in found else plain for code in range(len(target.grouping.groups) + 1)]
        return GroupThresholds(baseline.estimator, target.grouping.by, *map(np.array, zip(*table, strict=True)))

    def ask(rule: GroupThresholds, rows: Ints) -> Array:
        return development.inputs.draws[rows] < steady(rule.chance_at(scores[rows], codes[rows]))

    rule, decisions = development.cross_fit(fit_rows, ask)
    return Proposal([Candidate("threshold_optimizer", "prediction", rule, decisions)], target.reasons)


def _steps(found: Any) -> tuple[float, list[float], list[float], list[float]]:
    ignore = found.get("p_ignore", 0.0)
    operations = found.operation0, found.operation1
    return (
        float(ignore * found.get("prediction_constant", 0.0)),
        [float((1 - ignore) * chance) for chance in (found.p0, found.p1)],
        [1.0 if operation.operator == ">" else -1.0 for operation in operations],
        [float(np.clip(operation.threshold, -1.0, 2.0)) for operation in operations],  # JSON has no infinity
    )
