"""Both estimators keep scikit-learn's conventions."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from fairness import FairClassifier, FairRegressor
from tests.fairness.estimators.helpers import parity


class WithGroups:
    """The checks call fit(X, y); this makes up groups so that they reach the constrained path too."""

    def fit(self, X, y):
        rows = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
        return super().fit(X, y, sensitive_features=np.arange(rows) % 2)


class GroupedClassifier(WithGroups, FairClassifier):
    pass


class GroupedRegressor(WithGroups, FairRegressor):
    pass


def checks_that_do_not_apply(estimator):
    if type(estimator) is not FairClassifier:
        return {}
    why = "scaling all weights changes nothing, so a weight of 2 is not a repeated row for a penalised learner"
    return {f"check_sample_weight_equivalence_on_{kind}_data": why for kind in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore::fairness.LimitWarning")
@parametrize_with_checks(
    [
        FairClassifier(LogisticRegression()),
        FairRegressor(LinearRegression()),
        GroupedClassifier(LogisticRegression(), [parity(max_gap=0.9)]),
        GroupedRegressor(LinearRegression(), [parity("bounded_group_loss", max_loss=1e5)]),
    ],
    expected_failed_checks=checks_that_do_not_apply,
)
@pytest.mark.slow
def test_scikit_learns_checks(estimator, check):
    check(estimator)
