"""What bars an assurance, for both estimators."""

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import (
    RandomForestClassifier,
    RandomForestRegressor,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder

from fairness import FairClassifier, FairRegressor, LimitWarning
from tests.fairness.estimators.helpers import FEATURES, NEW, codes, fitted, met, parity
from tests.samples import loans, wages

pytestmark = pytest.mark.filterwarnings("ignore::fairness.LimitWarning")
WAGE_FEATURES = ["skill", "years"]


def fitted_regressor(estimator, rows, max_loss=0.8, **settings):
    model = FairRegressor(estimator, [parity("bounded_group_loss", "contract", max_loss=max_loss)], **settings)
    return model.fit(rows[WAGE_FEATURES], rows.pay, rows.contract)


@pytest.mark.parametrize("level", ["training", "inferred", "prediction"])
def test_a_constant_classifier_is_not_assured(level):
    model = fitted([parity()], loans(3000), DummyClassifier(), sensitive_use=level)
    assert not model.report_["assured"] and {"constant", "near_constant"} & set(codes(model))


@pytest.mark.parametrize("seed", [1, 7, 8, 14])
@pytest.mark.slow
def test_a_classifier_of_noise_is_not_assured(seed):
    rows = loans(3000).assign(approved=np.random.default_rng(seed).choice(["yes", "no"], 3000))
    model = fitted([parity(max_gap=0.3)], rows)
    assert not model.report_["assured"] and "near_constant" in codes(model)


@pytest.mark.parametrize("estimator", [DummyRegressor(), LinearRegression()], ids=["constant", "noise"])
def test_a_regressor_no_better_than_a_constant_is_not_assured(estimator):
    rows = wages(2000).assign(pay=np.random.default_rng(1).normal(size=2000))
    model = fitted_regressor(estimator, rows, max_loss=5)
    assert not model.report_["assured"] and codes(model) == ["near_constant"]


def test_a_limit_on_precision_is_aimed_at_but_not_assured():
    with pytest.warns(LimitWarning):
        model = fitted([parity("predictive_parity", max_gap=0.15), parity(max_gap=0.4)])
    assert met(model) and not model.report_["assured"] and codes(model) == ["precision_unassured"]


HOLDERS = {
    "alone": lambda frozen: frozen,
    "calibrator": CalibratedClassifierCV,
    "pipeline": lambda frozen: make_pipeline(FunctionTransformer(), CalibratedClassifierCV(frozen)),
    "outvoted": lambda frozen: VotingClassifier(
        [("forest", frozen), ("linear", LogisticRegression())], voting="soft", weights=[1, 9]
    ),
    "stacking": lambda frozen: StackingClassifier([("forest", frozen), ("linear", LogisticRegression())], cv=2),
    "grid": lambda frozen: GridSearchCV(
        Pipeline([("model", LogisticRegression())]), {"model": [CalibratedClassifierCV(frozen)]}, cv=2
    ),
    "function": lambda frozen: make_pipeline(
        FunctionTransformer(lambda rows: frozen.predict_proba(rows)), LogisticRegression()
    ),
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("seen", [True, False], ids=["seen", "unseen"])
@pytest.mark.slow
def test_a_fitted_part_bars_an_assurance_only_on_its_own_rows(holder, seen):
    rows = loans(3000)
    earlier = rows if seen else loans(3000, seed=5)
    forest = RandomForestClassifier(15, random_state=0).fit(earlier[FEATURES], earlier.approved)
    model = fitted([parity(max_gap=0.15)], rows, HOLDERS[holder](FrozenEstimator(forest)))
    assert ("seen_rows" in codes(model), model.report_["assured"]) == (seen, not seen)


@pytest.mark.parametrize("positive", ["yes", "no"])
@pytest.mark.parametrize("holder", [CalibratedClassifierCV, make_pipeline])
@pytest.mark.slow
def test_a_fitted_part_keeps_its_own_labels(holder, positive):
    earlier = loans(3000, seed=5)
    frozen = FrozenEstimator(LogisticRegression().fit(earlier[FEATURES], earlier.approved))
    report = fitted([parity()], loans(3000), holder(frozen), positive=positive).report_
    assert report["assured"] and report["baseline"]["accuracy"] > report["accuracy"] > 0.74


@pytest.mark.slow
def test_a_fitted_part_is_found_behind_derived_features():
    rows = loans(3000)
    derive = FunctionTransformer(lambda frame: np.c_[frame, frame.skill * frame.club])
    forest = RandomForestClassifier(15, random_state=0).fit(derive.transform(rows[FEATURES]), rows.approved)
    assert "seen_rows" in codes(fitted([parity()], rows, make_pipeline(derive, FrozenEstimator(forest))))


@pytest.mark.parametrize("seen", [True, False], ids=["seen", "unseen"])
@pytest.mark.slow
def test_a_frozen_target_encoder_is_a_fitted_part(seen):
    def with_streets(seed):
        return loans(3000, seed).assign(street=np.random.default_rng(seed + 1).integers(500, size=3000).astype(str))

    rows, earlier = with_streets(0), with_streets(0 if seen else 5)
    encoder = FrozenEstimator(TargetEncoder().fit(earlier[["street"]], earlier.approved))
    scaler = FrozenEstimator(StandardScaler().fit(rows[FEATURES]))  # it has seen no label
    learner = make_pipeline(make_column_transformer((encoder, ["street"]), (scaler, FEATURES)), LogisticRegression())
    model = FairClassifier(learner, [parity(max_gap=0.15)]).fit(rows[[*FEATURES, "street"]], rows.approved, rows.sex)
    assert ("seen_rows" in codes(model), model.report_["assured"]) == (seen, not seen)


@pytest.mark.parametrize("seen", [True, False], ids=["seen", "unseen"])
def test_a_regressor_with_a_fitted_part(seen):
    rows, earlier = wages(3000), wages(3000, seed=0 if seen else 5)
    forest = RandomForestRegressor(15, random_state=0).fit(earlier[WAGE_FEATURES], earlier.pay)
    learner = make_pipeline(FunctionTransformer(lambda rows: forest.predict(rows)[:, None]), LinearRegression())
    model = fitted_regressor(learner, rows, max_loss=2)
    assert ("seen_rows" in codes(model), model.report_["assured"]) == (seen, not seen)


def with_blanks(rows, column, share):
    return rows.assign(**{column: rows[column].mask(np.random.default_rng(1).random(len(rows)) < share)})


@pytest.mark.parametrize("level", ["training", "inferred"])
@pytest.mark.parametrize("share", [0.1, 0.19])
@pytest.mark.slow
def test_blanks_that_leave_no_room_are_named_and_do_not_spoil_the_model(level, share):
    rows = with_blanks(loans(6000), "sex", share)
    model, declared = (
        fitted([parity()], rows, sensitive_use=level, blanks=each) for each in ("worst_case", "at_random")
    )
    assert declared.report_["assured"] and not model.report_["assured"]
    assert codes(model) == ["margin_for_blanks", "blanks_undeclared"] and "rows_needed" not in model.report_
    np.testing.assert_array_equal(model.predict(NEW[FEATURES]), declared.predict(NEW[FEATURES]))


def test_blanks_that_leave_a_regressor_no_room_are_named():
    rows = with_blanks(wages(4000), "contract", 0.19)
    model, declared = (
        fitted_regressor(LinearRegression(), rows, 0.7, blanks=each) for each in ("worst_case", "at_random")
    )
    assert declared.report_["assured"] and not model.report_["assured"]
    assert codes(model) == ["margin_for_blanks", "blanks_undeclared"]


def test_a_few_blanks_are_not_blamed_for_a_lack_of_rows():
    model = fitted([parity(max_gap=0.05)], with_blanks(loans(300), "sex", 0.004))
    assert "too_few_rows" in codes(model) and "margin_for_blanks" not in codes(model)


@pytest.mark.slow
def test_doubtful_repeats_that_leave_no_room_are_named():
    model = fitted([parity(max_gap=0.06)], pd.concat([loans(500)] * 12, ignore_index=True))
    assert not model.report_["assured"] and "margin_for_repeats" in codes(model)


@pytest.mark.slow
def test_an_assurance_that_blanks_make_costly_names_them():
    rows = with_blanks(loans(8000), "sex", 0.1)
    model, declared = (fitted([parity(max_gap=0.15)], rows, blanks=each) for each in ("worst_case", "at_random"))
    assert model.report_["assured"] and met(model) and model.report_["accuracy"] < declared.report_["accuracy"]
    assert "margin_for_blanks" in codes(model) and "costly_margin" not in codes(model) and not codes(declared)
