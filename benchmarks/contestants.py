"""Evenhand and its peers behind one interface: fit on some rows, decide on new ones.

The post-processors get three-fold out-of-sample scores and a learner refitted on all rows, as Evenhand does.
"""

from collections.abc import Callable
from typing import Any, Self

import joblib
import numpy as np
from fairlearn import reductions
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_predict

from benchmarks.data import Rows
from fairness import FairClassifier
from fairness.assessment.criteria import Criteria
from fairness.assessment.task import CLASSIFICATION
from fairness.constraints import CONSTRAINTS, Requirement
from fairness.data.arrays import Array
from fairness.data.cohort import Cohort
from fairness.data.groups import group_rows
from fairness.data.hashing import hash_rows, uniform
from fairness.mitigation.fairlearn_adapters import MOMENTS, difference_bound
from fairness.mitigation.frontier.classifier import make_pool, trace_curves
from fairness.model.inputs import Inputs
from fairness.training.development import Curve, Development, train_baseline
from fairness.training.learners import Classifier
from fairness.training.objectives import ErrorCost

Contestant = Callable[[Rows, Rows, str, float], Array]
MEMORY: dict[str, Any] = {}


def learner() -> Any:
    return HistGradientBoostingClassifier(random_state=0)


class Remembered(ClassifierMixin, BaseEstimator):
    """The learner, not refitted on rows that it has seen. For the benchmarks that do not measure time."""

    def fit(self, X: Array, y: Array) -> Self:
        self.key_ = joblib.hash((X, y.astype(int)))
        if self.key_ not in MEMORY:
            MEMORY[self.key_] = learner().fit(X, y)
        self.classes_ = MEMORY[self.key_].classes_
        return self

    def predict_proba(self, X: Array) -> Array:
        key = self.key_ + joblib.hash(X)
        if key not in MEMORY:
            MEMORY[key] = MEMORY[self.key_].predict_proba(X)
        return MEMORY[key]

    def predict(self, X: Array) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class GivenScores(ClassifierMixin, BaseEstimator):
    def fit(self, scores: Array, y: Array) -> Self:
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, scores: Array) -> Array:
        return np.array(scores)


def _scores(fit: Rows, new: Rows) -> tuple[Array, Array]:
    out_of_sample = cross_val_predict(Remembered(), fit.X, fit.y, cv=3, method="predict_proba")
    return out_of_sample, Remembered().fit(fit.X, fit.y).predict_proba(new.X)


def fit_evenhand(estimator: Any, level: Any, fit: Rows, constraint: str, limit: float) -> FairClassifier:
    """Identical rows count as people, as they do for the peers."""
    require = [{"constraint": constraint, "by": "group", "max_gap": limit}]
    return FairClassifier(estimator, require, level, repeats="people").fit(fit.X, fit.y, sensitive_features=fit.groups)


def inputs(rows: Rows) -> Inputs:
    return Inputs(rows.X, uniform(hash_rows(rows.X), "draw", 0))


def development_of(estimator: Any, fit: Rows) -> Development:
    return Development(
        inputs(fit),
        Cohort(fit.y, {("group",): group_rows("group", fit.groups)}),
        np.arange(len(fit.y)) % 3,
        Criteria(CLASSIFICATION, (Requirement(constraint="demographic_parity", by=("group",), max_gap=0.05),)),
        Classifier(estimator, group_estimator=learner()),
        ErrorCost(),
        "inferred",
    )


def evenhand_curves(estimator: Any, fit: Rows) -> tuple[Curve, ...]:
    """The five curves that an audit records at level "inferred", cross-fitting included."""
    development = development_of(estimator, fit)
    return trace_curves(make_pool(development, train_baseline(development)))


def threshold_optimizer(fit: Rows, new: Rows, constraint: str, limit: float) -> Array:
    """It has no tolerance for equalized odds, and aims at none."""
    scores, new_scores = _scores(fit, new)
    tolerance = None if constraint == "equalized_odds" else limit
    model = ThresholdOptimizer(estimator=GivenScores(), constraints=constraint, tol=tolerance)
    model.fit(scores, fit.y, sensitive_features=fit.groups)
    return model.predict(new_scores, sensitive_features=new.groups, random_state=0)


def error_parity(fit: Rows, new: Rows, constraint: str, limit: float) -> Array:
    from error_parity import RelaxedThresholdOptimizer

    scores, new_scores = _scores(fit, new)
    model = RelaxedThresholdOptimizer(predictor=lambda given: given[:, 1], constraint=constraint, tolerance=limit)
    model.fit(scores, fit.y, group=fit.groups)
    return model(new_scores, group=new.groups)


def oxonfair(fit: Rows, new: Rows, constraint: str, limit: float) -> Array:
    """Its named constraints average over pairs of groups, so the largest difference is asked for instead."""
    from oxonfair import FairPredictor, group_metrics

    scores, new_scores = _scores(fit, new)
    metric = {
        "demographic_parity": group_metrics.pos_pred_rate.max_diff,
        "true_positive_rate_parity": group_metrics.true_pos_rate.max_diff,
        "equalized_odds": group_metrics.equalized_odds_max,
    }[constraint]
    model = FairPredictor(GivenScores().fit(scores, fit.y), {"data": scores, "target": fit.y, "groups": fit.groups})
    model.fit(group_metrics.accuracy, metric, limit)
    return model.predict({"data": new_scores, "target": new.y, "groups": new.groups})


def fit_exponentiated_gradient(fit: Rows, constraint: str, limit: float) -> Any:
    conditions = [np.isin(2 * fit.y, rate.condition) for rate in CONSTRAINTS[constraint].rates]
    bound = difference_bound(limit, [np.bincount(fit.groups[rows]) for rows in conditions])
    model = reductions.ExponentiatedGradient(
        learner(), getattr(reductions, MOMENTS[constraint])(difference_bound=bound)
    )
    return model.fit(fit.X, fit.y, sensitive_features=fit.groups)


POST_PROCESSORS: dict[str, Contestant] = {
    "ThresholdOptimizer": threshold_optimizer,
    "error-parity": error_parity,
    "OxonFair": oxonfair,
}
