"""Binning ahead of a weighted fit changes its time, and not what the model does with a row."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from fairness.training.binning import binned_for
from fairness.training.learners import Classifier

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "skill": RNG.normal(size=2000),
        "debt": np.where(RNG.random(2000) < 0.1, np.nan, RNG.lognormal(size=2000)),
        "years": RNG.integers(20, size=2000),
        "code": RNG.integers(400, size=2000),
    }
)
LABELS = (FRAME.skill + RNG.logistic(0, 0.3, 2000) > 0).to_numpy() * 1


@pytest.mark.parametrize("matrix", [FRAME, FRAME.to_numpy()], ids=["frame", "array"])
def test_the_model_treats_a_row_as_it_did_the_binned_one(matrix):
    learner, before = HistGradientBoostingClassifier(max_iter=10), matrix.copy()
    binned = binned_for(learner, matrix)
    assert type(binned) is type(matrix) and pd.DataFrame(binned).nunique().between(20, 255).all()
    np.testing.assert_array_equal(np.isnan(binned), np.isnan(matrix))
    np.testing.assert_array_equal(matrix, before)
    fitted = Classifier(learner).fit(matrix, LABELS, np.linspace(0.5, 1.5, 2000))
    np.testing.assert_array_equal(fitted.predict_proba(matrix), fitted.predict_proba(binned))
    assert (fitted.predict(matrix) == LABELS).mean() > 0.8


def test_a_common_value_stays_apart_from_the_rare_ones_beside_it():
    gains = np.append(np.zeros(200_000), np.geomspace(0.01, 1000, 300))[:, None]
    np.testing.assert_array_equal(binned_for(HistGradientBoostingClassifier(), gains) > 0, gains > 0)


@pytest.mark.parametrize("declared", [[3], ["code"], [False, False, False, True]], ids=str)
def test_categories_and_other_learners_are_left_alone(declared):
    binned = binned_for(HistGradientBoostingClassifier(categorical_features=declared), FRAME)
    assert binned.code.equals(FRAME.code) and binned.skill.nunique() == 255
    assert binned_for(LogisticRegression(), FRAME) is FRAME
