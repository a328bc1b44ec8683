"""Weights, strata, precision and ordinary models, from the config to a model whose limits hold on new rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression

from fairness import FairClassifier, FairRegressor, InputError, assess, audit
from tests.samples import loan_settings, loans, wage_settings, wages

FEATURES = ["skill", "club", "years"]
NEW = loans(100_000, seed=999)
pytestmark = pytest.mark.filterwarnings("ignore::fairness.LimitWarning")


def parity(constraint="demographic_parity", **more):
    return {"constraint": constraint, "by": "sex", "max_gap": 0.1, **more}


def down_sampled(rows, seed=0):
    """Three quarters of the refused women are left out, and the others weigh four times as much."""
    frame = loans(rows, seed)
    thinned = (frame.sex == "female") & (frame.skill < 0)
    return frame.assign(weight=np.where(thinned, 4.0, 1.0))[~thinned | (frame.index % 4 == 0)]


def levelled(frame):
    return frame.assign(level=np.where(frame.skill + 0.3 * (frame.sex == "female") > 0.3, "senior", "junior"))


def value(decisions, rows, require):
    strata = rows[["level"]] if "within" in require[0] else None
    return max(
        each.value
        for each in assess(rows.approved, decisions, rows[["sex"]], constraints=require, strata=strata).required
    )


@pytest.mark.slow
def test_weights_bring_the_audit_back_to_the_population():
    frame, methods = down_sampled(12_000), {"methods": ["frontier", "reweighing", "exponentiated_gradient"]}
    settings = loan_settings(data={"weight": "weight"}, require=[parity()], mitigation=methods)
    result, scaled = audit(frame, settings), audit(frame.assign(weight=frame.weight * 1024), settings)
    assert result.verdict == "pass" and value(result.model.predict(NEW), NEW, [parity()]) < 0.1
    assert result.winner.accuracy == pytest.approx((result.model.predict(NEW) == NEW.approved).mean(), abs=0.02)
    for own, other in zip(result.line, scaled.line, strict=True):  # the rows are summed in another order
        assert own.verdict == other.verdict and own.development.to_dict() == pytest.approx(other.development.to_dict())
    assert "weight" not in result.data.features
    assert [(each.method, each.reason) for each in result.skipped] == [
        ("exponentiated_gradient", "it cannot take row weights")
    ]
    unweighted = audit(frame.drop(columns="weight"), loan_settings(require=[parity()]))
    assert value(unweighted.model.predict(NEW), NEW, [parity()]) > 0.15


def test_weights_are_never_dropped_in_silence():
    frame = down_sampled(1000)
    with pytest.raises(InputError, match="takes no sample_weight"):
        audit(frame, loan_settings(data={"weight": "weight"}, model={"kind": "sklearn.neighbors.KNeighborsClassifier"}))
    with pytest.raises(InputError, match="negative"):
        audit(frame.assign(weight=-frame.weight), loan_settings(data={"weight": "weight"}))


@pytest.mark.slow
def test_a_regression_honours_weights():
    frame, new = wages(12_000), wages(50_000, seed=9)
    thinned = frame.skill.abs() > 1
    frame = frame.assign(weight=np.where(thinned, 3.0, 1.0))[~thinned | (frame.index % 3 == 0)]
    result = audit(
        frame, wage_settings(data={"label": "pay", "id": None, "sensitive": ["contract"], "weight": "weight"})
    )
    fair = FairRegressor(LinearRegression(), wage_settings()["require"])
    fair.fit(frame[["skill", "years"]], frame.pay, frame.contract, sample_weight=frame.weight)
    for predicted in (result.model.predict(new), fair.predict(new[["skill", "years"]])):
        assert 0.6 < ((predicted - new.pay) ** 2).groupby(new.contract).mean().max() < 0.8


@pytest.mark.slow
def test_an_audit_within_strata_meets_the_adjusted_limit():
    require, methods = [parity(within="level")], {"methods": ["frontier", "exponentiated_gradient"]}
    result = audit(levelled(loans(8000)), loan_settings(data={"drop": ["level"]}, require=require, mitigation=methods))
    [finding] = result.winner.assessment.required
    assert result.verdict == "pass" and finding.adjustment.raw_value != finding.value
    assert 0.02 < value(result.model.predict(NEW), levelled(NEW), require) < 0.1
    assert "within strata" in result.skipped[0].reason


def test_numeric_strata_take_bins():
    settings = loan_settings(
        data={"bins": {"skill": [-1, 0, 1]}}, require=[parity(within="skill")], mitigation={"methods": []}
    )
    assert len(audit(loans(), settings).winner.assessment.required[0].adjustment.strata) == 4


@pytest.mark.parametrize("level", ["inferred", "prediction"])
@pytest.mark.slow
def test_the_frontier_meets_predictive_parity(level):
    require = [parity("predictive_parity", max_gap=0.08)]
    result = audit(loans(16_000), loan_settings(require=require, mitigation={"sensitive_use": level}))
    assert result.baseline.assessment.required[0].value > 0.1 and (result.verdict, result.selected) == (
        "pass",
        "frontier",
    )
    assert value(result.model.predict(NEW), NEW, require) < 0.08 and result.winner.accuracy > 0.76


def test_precision_and_odds_are_said_to_conflict():
    require = [parity("predictive_parity"), parity("equalized_odds")]
    assert "equalized odds conflict" in " ".join(
        audit(loans(), loan_settings(require=require, mitigation={"methods": []})).notes
    )


@pytest.mark.parametrize("question", ["weights", "within", "precision", "training"])
@pytest.mark.usefixtures("requirements_only")
@pytest.mark.slow
def test_the_classifiers_limits_hold_for_each_question(question):
    require = [{"within": parity(within="level"), "precision": parity("predictive_parity")}.get(question, parity())]
    held, new = [], levelled(NEW[:40_000])
    for seed in range(6):
        rows = down_sampled(6000, seed) if question == "weights" else levelled(loans(5000, seed))
        model = FairClassifier(LogisticRegression(), require, "training" if question == "training" else "inferred")
        strata = rows[["level"]] if question == "within" else None
        model.fit(rows[FEATURES], rows.approved, rows.sex, sample_weight=rows.get("weight"), strata=strata)
        as_promised = model.report_["assured"] == (question != "precision")  # precision is never assured
        held.append(as_promised and 0.02 < value(model.predict(new[FEATURES]), new, require) < 0.1)
    assert sum(held) >= 5


@pytest.mark.slow
def test_at_level_training_the_frontier_gives_one_ordinary_model():
    require = [parity(), parity(by="region"), parity("true_positive_rate_parity", max_gap=0.3)]
    result = audit(loans(8000), loan_settings(require=require, mitigation={"sensitive_use": "training"}))
    assert (result.verdict, result.selected, result.winner.sensitive_use) == ("pass", "frontier", "training")
    assert type(result.model.rule).__name__ == "Threshold" and result.winner.drawn_share == 0
    assert result.winner.accuracy > 0.74


@pytest.mark.slow
def test_the_ordinary_model_keeps_monotonic_constraints():
    rows, rising = loans(4000), HistGradientBoostingClassifier(max_iter=25, monotonic_cst=[1, 1, 0])
    model = FairClassifier(rising, [parity(max_gap=0.2)], "training").fit(rows[FEATURES], rows.approved, rows.sex)
    new = NEW[FEATURES][:5000]
    before, after = (pd.Series(model.predict(each) == "yes") for each in (new, new.assign(club=new.club + 1)))
    assert not (before & ~after).any() and value(model.predict(NEW[FEATURES]), NEW, [parity()]) < 0.2


@pytest.mark.usefixtures("winner_only")
def test_the_ordinary_model_is_preferred_where_it_is_as_good():
    assert audit(loans(8000), loan_settings()).winner.sensitive_use == "training"
