"""The estimators with `group_probabilities`."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fairness import FairClassifier, FairRegressor, InputError, LimitWarning
from tests.fairness.auditing.test_probabilities import NEW, PARITY, SERVED, applicants, true_gap

ROWS = applicants(5000, answered=0.3)
X, CHANCES = ROWS[["skill", "wealth"]], pd.DataFrame({"White": ROWS.p_white, "Black": ROWS.p_black})


def classifier(limit=0.12, **more):
    return FairClassifier(LogisticRegression(), PARITY | {"max_gap": limit}, blanks="sampled", **more)


def codes(model):
    return [each["code"] for each in model.report_["reasons"]]


@pytest.mark.slow
def test_a_fit_on_probabilities_and_answers_holds_on_the_true_groups():
    model = classifier().fit(X, ROWS.repaid, ROWS.race, group_probabilities={"race": CHANCES.sample(frac=1)})
    assert model.report_["assured"]
    # The new rows are a sample too, with a standard error of 0.004.
    assert true_gap(model.predict(SERVED)) < 0.12 + 0.008 < true_gap(model.estimator_.predict(SERVED))


def test_with_no_answers_a_fit_is_never_assured():
    with pytest.warns(LimitWarning, match="no row has a true answer for race"):
        model = classifier().fit(X, ROWS.repaid, group_probabilities=CHANCES)
    assert not model.report_["assured"] and true_gap(model.predict(SERVED)) < 0.15


def test_a_copy_of_the_probabilities_in_x_bars_the_assurance():
    with pytest.warns(LimitWarning, match="'odds'"):
        model = classifier(0.6).fit(X.assign(odds=ROWS.p_black**2), ROWS.repaid, ROWS.race, group_probabilities=CHANCES)
    assert codes(model) == ["reads_probabilities"] and not model.report_["assured"]


def test_a_model_may_not_read_the_groups_to_predict():
    with pytest.raises(InputError, match="sensitive_use='prediction'"):
        classifier(sensitive_use="prediction").fit(X, ROWS.repaid, ROWS.race, group_probabilities=CHANCES)


@pytest.mark.slow
def test_a_search_cuts_a_frame_into_folds_and_a_mapping_is_refused():
    def search(given):
        pipeline = make_pipeline(StandardScaler(), classifier(0.6))
        with config_context(enable_metadata_routing=True):
            grid = GridSearchCV(pipeline, {"fairclassifier__confidence": [0.9]}, cv=2, error_score="raise")
            return grid.fit(X, ROWS.repaid, sensitive_features=ROWS.race, group_probabilities=given)

    assert search(pd.concat({"race": CHANCES}, axis=1)).best_estimator_[-1].report_["assured"]
    with pytest.raises(InputError, match=r"pd\.concat"):
        search({"race": CHANCES})


def test_a_regressor_bounds_the_loss_of_a_group_that_is_known_as_probabilities():
    def amounts(rows):
        return np.where(rows.truth == "Black", 0, rows.skill) + 0.3 * np.random.default_rng(0).normal(size=len(rows))

    def worst_loss(model):
        return pd.Series((model.predict(SERVED) - amounts(NEW)) ** 2).groupby(NEW.truth).mean().max()

    require = {"constraint": "bounded_group_loss", "by": "race", "max_loss": 0.48}
    model = FairRegressor(LinearRegression(), require, blanks="sampled")
    model.fit(X, amounts(ROWS), ROWS.race, group_probabilities=CHANCES)
    assert model.report_["assured"] and worst_loss(model) < 0.48 < worst_loss(model.estimator_)
