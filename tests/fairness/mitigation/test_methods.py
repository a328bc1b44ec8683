"""Each constraint can be mitigated, limits keep their meaning, and awkward learners are handled."""

import numpy as np
import pandas as pd
import pytest

from fairness import InputError
from fairness.constraints import PARITIES
from fairness.mitigation.fairlearn_adapters import difference_bound
from fairness.mitigation.methods import METHODS
from fairness.model.store import load_model, save_model, stores_rows
from tests.fairness.helpers import audit, candidate, required, skipped
from tests.samples import loan_settings, loans, wage_settings, wages


def lopsided(rows=6000):
    """Groups that differ in base rate and in noise, so that their error rates differ too."""
    frame = loans(rows)
    male, rng = frame.sex == "male", np.random.default_rng(1)
    odds = np.where(male, 1.2 * frame.skill + 0.9, 3.5 * frame.skill - 3)
    return frame.assign(approved=np.where(odds + rng.logistic(size=rows) > 0, "yes", "no"))


@pytest.mark.parametrize("constraint", PARITIES)
@pytest.mark.parametrize("method", ["frontier", "exponentiated_gradient", "grid_search"])
@pytest.mark.slow
@pytest.mark.usefixtures("winner_only")
def test_mitigation_lowers_each_parity_on_held_out_rows(constraint, method):
    # With no pass, the rule that is shown sits on the limit, and the error rates start near 0.1.
    require = [{"constraint": constraint, "by": "sex", "max_gap": 0.07 if constraint == "error_rate_parity" else 0.1}]
    frame = loans(6000, bias=2) if constraint == "true_positive_rate_parity" else lopsided()
    unguarded = {} if method == "frontier" else {"max_volume_change": 1, "levelling_down": "allow"}
    decision = audit(
        frame, loan_settings(data={"test_share": 0.25}, require=require, mitigation={"methods": [method], **unguarded})
    )
    before, after = (required(candidate(decision, name))[0]["value"] for name in ("baseline", method))
    assert before > 0.1 and after < before - 0.03


@pytest.mark.usefixtures("winner_only")
def test_the_frontier_lowers_the_worst_groups_error_rate():
    require = [{"constraint": "bounded_group_loss", "by": "sex", "max_loss": 0.23}]
    settings = loan_settings(require=require, data={"drop": ["club"]}, mitigation={"sensitive_use": "prediction"})
    decision = audit(loans(8000, bias=1.8), settings)
    before, after = (required(candidate(decision, name))[0] for name in ("baseline", "frontier"))
    assert (before["verdict"], after["verdict"]) == ("fail", "pass")


@pytest.mark.slow
@pytest.mark.usefixtures("winner_only")
def test_the_reduction_lowers_the_worst_groups_error_rate():
    method = "exponentiated_gradient"
    # One line cannot suit both groups, and the plain model favours the larger.
    frame = wages(8000).assign(good=lambda rows: (rows.pay > 0).astype(int)).drop(columns="pay")
    frame["hint"] = 1.5 * (frame.contract == "part") + np.random.default_rng(0).normal(size=len(frame))
    settings = wage_settings(
        task="classification",
        data={"label": "good", "id": None, "sensitive": ["contract"]},
        require=[{"constraint": "bounded_group_loss", "by": "contract", "max_loss": 0.22}],
        mitigation={"methods": [method], "sensitive_use": "prediction"},
    )
    decision = audit(frame, settings)
    before, after = (required(candidate(decision, name))[0]["value"] for name in ("baseline", method))
    assert after < before - 0.03


@pytest.mark.slow
@pytest.mark.usefixtures("winner_only")
def test_a_gap_limit_means_between_groups_whatever_the_method_bounds():
    assert difference_bound(0.02, [np.array([500.0, 500])]) == pytest.approx(0.01)
    assert difference_bound(0.02, [np.array([100.0, 900])]) == pytest.approx(0.018)
    assert difference_bound(0.02, [np.array([100.0, 100, 800])]) == pytest.approx(0.01)
    methods = ["frontier", "exponentiated_gradient", "threshold_optimizer"]
    settings = loan_settings(
        require=[{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.02}],
        mitigation={"methods": methods, "sensitive_use": "prediction"},
        data={"id": None, "test_share": 0.4},
    )
    decision = audit(loans(100_000).drop(columns=["person", "job", "years"]), settings)
    new = loans(200_000, seed=5)
    for method in methods:
        assert np.ptp(pd.Series(decision.models[method].decide(new)).groupby(new.sex).mean()) <= 0.02, method


@pytest.mark.usefixtures("winner_only")
@pytest.mark.slow
def test_a_tree_that_memorises_is_judged_out_of_sample():
    require = [{"constraint": "error_rate_parity", "by": "sex", "max_gap": 0.05}]
    settings = loan_settings(require=require, model={"kind": "sklearn.tree.DecisionTreeClassifier"})
    baseline = candidate(audit(lopsided(), settings), "baseline")
    assert baseline["development"]["accuracy"] == pytest.approx(baseline["accuracy"], abs=0.03)
    assert baseline["development"]["pass_chance"] < 0.01
    assert baseline["assessment"]["verdict"] == "fail"


@pytest.mark.parametrize(
    "kind", ["gradient_boosting", "random_forest", "tests.fairness.mitigation.learners.scaled_logistic"]
)
@pytest.mark.slow
def test_learners_take_raw_columns_and_weights(kind, tmp_path):
    frame = loans(1500).assign(joined=pd.date_range("2020-01-01", periods=1500), member=lambda rows: rows.years > 9)
    frame.loc[::7, ["skill", "job"]] = None
    params = {"gradient_boosting": {"max_iter": 20}, "random_forest": {"n_estimators": 10}}.get(kind, {})
    settings = loan_settings(model={"kind": kind, "params": params}, mitigation={"methods": ["reweighing", "frontier"]})
    decision = audit(frame, settings)
    plain, weighted = (required(candidate(decision, name))[0]["value"] for name in ("baseline", "reweighing"))
    assert weighted < plain
    for name, model in decision.models.items():
        save_model(model, tmp_path / name)
        np.testing.assert_array_equal(load_model(tmp_path / name).predict(frame), model.predict(frame))
        assert not stores_rows(model.rule)
    forest = decision.models["reweighing"].rule.estimator
    assert getattr(forest, "_sample_weight", None) is None


@pytest.mark.slow
def test_a_learner_with_no_weights_skips_the_methods_that_need_them():
    methods = ["frontier", "reweighing", "exponentiated_gradient", "grid_search"]
    settings = loan_settings(model={"kind": "sklearn.neighbors.KNeighborsClassifier"}, mitigation={"methods": methods})
    decision = audit(loans(1500), settings)
    assert list(skipped(decision)) == methods[1:]
    assert set(skipped(decision).values()) == {"no_sample_weight"}
    assert stores_rows(decision.models["frontier"].rule)


def test_a_method_that_breaks_is_reported_and_its_type_is_not_trusted(tmp_path):
    kind = "tests.fairness.mitigation.learners.BreaksOnWeights"
    decision = audit(loans(), loan_settings(model={"kind": kind}, mitigation={"methods": ["reweighing", "frontier"]}))
    cause = {"code": "crashed", "data": {"error": "RuntimeError", "message": "weights are broken"}}
    assert decision.result["skipped"] == [
        {"method": "reweighing", "status": "failed", "reason": "RuntimeError: weights are broken", "cause": cause}
    ]
    assert decision.result["selected"] == "frontier"
    save_model(decision.models["baseline"], tmp_path)
    with pytest.raises(InputError, match="BreaksOnWeights"):
        load_model(tmp_path)
    assert len(load_model(tmp_path, [kind]).predict(loans(5))) == 5


def test_methods_above_the_cap_are_skipped():
    decision = audit(loans(500), loan_settings(mitigation={"methods": list(METHODS), "sensitive_use": "none"}))
    assert skipped(decision).keys() == METHODS.keys()
    assert set(skipped(decision).values()) == {"sensitive_use"}


def test_methods_say_what_they_do_not_cover():
    mitigation = {"methods": ["threshold_optimizer"], "sensitive_use": "prediction"}
    require = [{"constraint": "error_rate_parity", "by": "sex", "max_gap": 0.1}]
    decision = audit(loans(500), loan_settings(require=require, mitigation=mitigation))
    assert skipped(decision) == {"threshold_optimizer": "unsupported_limits"}
    assert skipped(audit(wages(500), wage_settings(mitigation=mitigation))) == {"threshold_optimizer": "wrong_task"}


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"kind": "sklearn.tree.Nothing"}, "import path"),
        ({"kind": "sklearn.linear_model.Ridge"}, "not a classifier"),
        ({"kind": "random_forest", "params": {"n_estimator": 5}}, "Did you mean 'n_estimators'"),
    ],
)
def test_a_wrong_model_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        audit(loans(200), loan_settings(model=model))
