import pickle

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression

from fairness import FairClassifier, FairRegressor, InputError, LimitWarning, assess
from tests.samples import GRADES, graded

ROWS, NEW, FEATURES = graded(8000), graded(60_000, seed=1), ["skill", "club"]
PARITY = [{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.06}]


def fitted(model, label, rows=ROWS):
    return model.fit(rows[FEATURES], rows[label], sensitive_features=rows.sex)


def gap(model, require=PARITY, **options):
    answers = model.predict(NEW[FEATURES], sensitive_features=NEW.sex)
    return assess(None, answers, NEW[["sex"]], constraints=require, **options).required[0].value


@pytest.mark.parametrize("use", ["training", "inferred", "prediction"])
@pytest.mark.parametrize("order", [None, GRADES])
@pytest.mark.slow
def test_a_classifier_of_several_classes_holds_its_limit_on_new_rows(use, order):
    model = pickle.loads(pickle.dumps(fitted(FairClassifier(LogisticRegression(), PARITY, use, order=order), "grade")))
    assert model.report_["assured"] and model.classes_.tolist() == sorted(GRADES)
    assert gap(model, **({"order": order} if order else {"multiclass": True})) <= 0.06
    assert model.score(NEW[FEATURES], NEW.grade, sensitive_features=NEW.sex) > 0.6


@pytest.mark.slow
def test_a_frozen_classifier_keeps_its_classes_whatever_their_order():
    earlier = graded(3000, seed=2)
    plain = LogisticRegression().fit(earlier[FEATURES], earlier.grade)
    model = fitted(FairClassifier(FrozenEstimator(plain), PARITY, order=GRADES[::-1]), "grade")
    assert model.report_["assured"] and gap(model, order=GRADES) <= 0.06
    assert 0.85 < (model.predict(NEW[FEATURES]) == plain.predict(NEW[FEATURES])).mean() < 1


@pytest.mark.parametrize("use", ["training", "inferred", "prediction"])
@pytest.mark.slow
def test_a_regressor_holds_parity_at_every_cut_off_on_new_rows(use):
    model = fitted(FairRegressor(LinearRegression(), PARITY, use), "limit", graded(20_000))
    assert model.report_["assured"] and gap(model, amounts=True) <= 0.06
    assert model.score(NEW[FEATURES], NEW.limit, sensitive_features=NEW.sex) > 0.6


def test_a_named_cut_off_moves_only_the_amounts_near_it():
    model = fitted(FairRegressor(LinearRegression(), PARITY, "prediction", threshold=1000), "limit")
    before, after = model.estimator_.predict(NEW[FEATURES]), model.predict(NEW[FEATURES], NEW.sex)
    assert gap(model, amounts=True, threshold=1000) <= 0.06
    assert np.abs(after - before)[np.abs(before - 1000) > 50].max() < 3


def test_a_model_within_its_limits_is_left_as_it_is():
    loose = [{"constraint": "mean_parity", "by": "sex", "max_gap": 80}]
    model = fitted(FairRegressor(LinearRegression(), loose, "inferred"), "limit")
    assert np.allclose(model.predict(NEW[FEATURES]), model.estimator_.predict(NEW[FEATURES]))


def test_too_few_rows_are_not_assured_and_it_says_how_many_would_do():
    with pytest.warns(LimitWarning, match="too small"):
        model = fitted(FairClassifier(LogisticRegression(), PARITY), "grade", ROWS[:400])
    assert not model.report_["assured"] and model.report_["rows_needed"]["group_rows"] > 400


@pytest.mark.parametrize(
    ("settings", "label", "message"),
    [
        ({"order": GRADES[:2]}, "grade", "Name each class once"),
        ({"order": ["yes", "no"]}, "repaid", "three classes or more"),
        ({"positive": GRADES[0]}, "grade", "for two classes"),
        ({"require": [{"constraint": "calibration", "by": "sex", "max_gap": 0.1}]}, "repaid", "about a score"),
    ],
)
def test_settings_of_another_kind_are_refused(settings, label, message):
    with pytest.raises(InputError, match=message):
        fitted(FairClassifier(LogisticRegression(), **{"require": PARITY} | settings), label)
