"""A model that a team already has: a score, a fitted MLflow model, or its own pipeline."""

import mlflow
import numpy as np
import pandas as pd
import pytest
from lightgbm import Dataset, LGBMClassifier, train
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from xgboost import XGBClassifier

from fairness import InputError, audit
from fairness.mitigation.methods import run_method
from fairness.model.original import NAMED_BY_USER
from fairness.model.store import load_model, save_model, storage_problem
from fairness.training.development import train_baseline
from tests.fairness.auditing import test_probabilities as probabilities
from tests.fairness.helpers import advice, split
from tests.fairness.mitigation.learners import named_columns
from tests.samples import loan_settings, loans, wage_settings, wages

NUMBERS = ["skill", "club", "years"]
EARLIER, NEW = loans(5000, seed=7), loans(30_000, seed=8)
AT_PREDICTION = {"sensitive_use": "prediction"}


def settings(model, **changes):
    return loan_settings(**changes) | {"model": model}


def scored(frame):
    return frame.assign(points=(600 + 40 * (2 * frame.skill + 0.6 * frame.club)).round())


def gap(model, rows):
    return np.ptp(pd.Series(model.decide(rows)).groupby(rows.sex).mean())


@pytest.fixture
def saved(tmp_path):
    """Saves a model as MLflow does, and gives its URI."""

    def save(flavor, model, **more):
        if flavor is mlflow.sklearn:
            more["serialization_format"] = "cloudpickle"
        flavor.save_model(model, tmp_path / "theirs", pip_requirements=["their-library==1"], **more)
        return str(tmp_path / "theirs")

    return save


@pytest.mark.parametrize("level", ["inferred", "prediction"])
@pytest.mark.slow
def test_a_score_on_any_scale_is_repaired(level):
    mitigation = {"methods": ["frontier", "reweighing"], "sensitive_use": level}
    result = audit(scored(loans()), settings({"score": "points", "threshold": 630}, mitigation=mitigation))
    new = scored(NEW)
    assert result.promotable and result.selected == "frontier" and gap(result.model, new) < 0.15
    assert "retraining" in result.skipped[0].reason
    assert (result.models["baseline"].decide(new[["points"]]) == (new.points >= 630)).all()
    table = result.model.scores(new if level == "inferred" else new[["points", "sex"]])
    assert (table.score == new.points).all() and ((table.margin > 0) == (table.prediction == "yes")).all()


def test_a_given_scores_rules_are_planned_as_they_will_be_served():
    frame = loans().assign(points=lambda rows: 2 * rows.skill + 0.6 * rows.club)
    development = split(frame, settings({"score": "points", "threshold": 1}, mitigation=AT_PREDICTION)).development
    for candidate in run_method("frontier", development, train_baseline(development)).candidates:
        assert (candidate.fitted(development).predict(development.inputs) == candidate.out_of_sample).all()


def test_with_nothing_to_choose_every_row_is_a_test_row():
    result = audit(scored(loans()), settings({"score": "points", "threshold": 630}, mitigation={"methods": []}))
    assert (result.data.test_rows, result.data.development_rows, result.verdict) == (4000, 0, "fail")


def test_a_capacity_that_tied_scores_cannot_meet_is_said():
    limit = settings({"score": "points"}, mitigation={"methods": [], "select_share": 0.3})
    frame = scored(loans())
    assert "off_capacity" not in advice(audit(frame, limit))
    graded = frame.assign(points=np.digitize(frame.points, frame.points.quantile([0.1, 0.5])))
    assert advice(audit(graded, limit))["off_capacity"]["wanted"] == 0.3


@pytest.mark.usefixtures("winner_only")
def test_rows_with_no_score_buy_no_pass():
    frame = scored(loans(bias=0).assign(club=0))
    limit = settings({"score": "points", "threshold": 600}, mitigation={"methods": []})
    limit["require"][0]["max_gap"] = 0.1
    assert audit(frame, limit).verdict == "pass"
    hidden = frame.points.mask((frame.sex == "female") & (frame.points < 540))
    assert audit(frame.assign(points=hidden), limit).verdict != "pass"


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        ({"score": "points"}, {}, "today's cut-off as model.threshold"),
        ({"score": "points", "threshold": -600}, {"points": lambda rows: -rows.points}, "negate the score"),
        ({"score": "job"}, {}, "must hold numbers"),
        ({"score": "point"}, {}, "Did you mean 'points'"),
        ({"score": "points", "kind": "linear"}, {}, "one of uri, score"),
        ({"uri": "no/such/folder"}, {}, "cannot fetch"),
    ],
)
def test_a_given_model_that_makes_no_sense_is_refused(model, change, message):
    with pytest.raises(InputError, match=message):
        audit(scored(loans(1000)).assign(**change), settings(model))


def fitted_models():
    columns, truth = [*NUMBERS, "job"], EARLIER.approved
    typed, coded = EARLIER[columns].astype({"job": "category"}), (truth == "yes").astype(int)
    small = {"n_estimators": 30, "max_depth": 3}
    return {
        "pipeline": lambda: (mlflow.sklearn, named_columns().fit(EARLIER[columns], truth)),
        "margins": lambda: (mlflow.sklearn, RidgeClassifier().fit(EARLIER[NUMBERS], truth)),
        "lightgbm": lambda: (mlflow.sklearn, LGBMClassifier(verbose=-1, **small).fit(typed, truth)),
        "booster": lambda: (mlflow.lightgbm, train({"objective": "binary", "verbose": -1}, Dataset(typed, coded), 20)),
        "xgboost": lambda: (mlflow.xgboost, XGBClassifier(enable_categorical=True, **small).fit(typed, coded)),
    }


@pytest.mark.parametrize("kind", fitted_models())
@pytest.mark.slow
def test_a_fitted_model_is_repaired_and_carried(kind, saved, tmp_path):
    flavor, theirs = fitted_models()[kind]()
    result = audit(loans(), settings({"uri": saved(flavor, theirs)}, mitigation=AT_PREDICTION))
    assert result.promotable and result.selected == "frontier" and gap(result.model, NEW) < 0.15
    rows = NEW[:500]
    own = theirs.predict(rows[NUMBERS] if kind == "margins" else rows[[*NUMBERS, "job"]].astype({"job": "category"}))
    own = own == "yes" if own.dtype.kind in "OU" else own > 0.5
    assert (result.models["baseline"].decide(rows) == own).all()

    save_model(result.model, tmp_path / "ours")
    with pytest.raises(InputError, match="code would run"):
        load_model(tmp_path / "ours").predict(rows)
    again = load_model(tmp_path / "ours", [NAMED_BY_USER])
    assert [again.predict(rows[row : row + 1])[0] for row in range(20)] == list(result.model.predict(rows)[:20])
    assert "their-library==1" in again.original.requirements


class Vendor(mlflow.pyfunc.PythonModel):
    def __init__(self, decides):
        self.decides = decides

    def predict(self, context, model_input, params=None):
        points = scored(model_input).points
        return np.where(points >= 630, "yes", "no") if self.decides else points


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("decides", [False, True])
@pytest.mark.slow
def test_a_pyfunc_is_repaired_if_it_gives_scores_and_else_only_assessed(decides, tmp_path):
    mlflow.pyfunc.save_model(tmp_path / "theirs", python_model=Vendor(decides), pip_requirements=[])
    model = {"uri": str(tmp_path / "theirs"), "threshold": None if decides else 630}
    result = audit(loans(), settings(model, mitigation=AT_PREDICTION))
    if decides:
        assert (result.verdict, result.data.test_rows) == ("fail", 4000) and "decisions only" in result.skipped[
            0
        ].reason
    else:
        assert (result.verdict, result.selected) == ("pass", "frontier")


@pytest.mark.usefixtures("winner_only")
@pytest.mark.slow
def test_a_model_that_has_seen_the_rows_cannot_pass(saved):
    rows = loans(bias=0)
    uri = saved(mlflow.sklearn, RandomForestClassifier(20, random_state=0).fit(rows[NUMBERS], rows.approved))
    result = audit(rows, settings({"uri": uri}, mitigation={"methods": []}))
    assert result.verdict == "inconclusive" and result.winner.details.assured is False
    assert any("seems to have been trained on" in note for note in result.notes)
    assert audit(loans(bias=0, seed=1), settings({"uri": uri}, mitigation={"methods": []})).verdict == "pass"


@pytest.mark.usefixtures("winner_only")
def test_a_model_that_has_seen_only_the_later_rows_cannot_pass(saved):
    rows = loans(bias=0).assign(month=np.repeat([1, 2], 2000))
    later = rows[rows.month == 2]
    uri = saved(mlflow.sklearn, RandomForestClassifier(20, random_state=0).fit(later[NUMBERS], later.approved))
    result = audit(rows, settings({"uri": uri}, data={"time": "month", "test_from": "2"}, mitigation=AT_PREDICTION))
    assert result.given_model.seems_trained_on_these_rows and result.verdict == "inconclusive"


def test_a_model_that_reads_a_sensitive_column_needs_level_prediction(saved):
    def coded(rows):
        return rows.assign(sex=(rows.sex == "male").astype(int))

    uri = saved(mlflow.sklearn, LogisticRegression().fit(coded(EARLIER)[["skill", "sex"]], EARLIER.approved))
    with pytest.raises(InputError, match="reads the sensitive column 'sex'"):
        audit(coded(loans()), settings({"uri": uri}))
    with pytest.raises(InputError, match="reads 'skill', which the config drops"):
        audit(coded(loans()), settings({"uri": uri}, data={"drop": ["skill"]}, mitigation=AT_PREDICTION))
    result = audit(coded(loans()), settings({"uri": uri}, mitigation=AT_PREDICTION))
    assert result.verdict == "pass" and {each.sensitive_use for each in result.candidates} == {"prediction"}


def test_a_fitted_model_may_not_read_the_probabilities_of_groups_under_any_name(saved):
    rows = probabilities.applicants(3000, answered=0.5).eval("geo_index = p_black")
    uri = saved(mlflow.sklearn, LogisticRegression().fit(rows[["skill", "geo_index"]], rows.repaid))
    given = {"model": {"uri": uri}, "require": [probabilities.PARITY | {"max_gap": 0.6}], "mitigation": {"methods": []}}
    with pytest.raises(InputError, match="may read neither the answers nor the probabilities"):
        audit(rows, probabilities.settings({"group_probabilities": {"race": {"Black": "geo_index"}}}, **given))
    result = audit(rows, probabilities.settings(**given))
    assert (result.verdict, result.winner.sensitive_use, result.promotable) == ("pass", "prediction", False)


def test_a_fitted_regressor_is_assessed(saved):
    earlier = wages(seed=3)
    theirs = LinearRegression().fit(earlier[["skill", "years"]], earlier.pay)
    result = audit(wages(), wage_settings() | {"model": {"uri": saved(mlflow.sklearn, theirs)}})
    assert (result.verdict, result.data.test_rows, len(result.skipped)) == ("fail", 4000, 1)
    np.testing.assert_allclose(result.model.predict(earlier), theirs.predict(earlier[["skill", "years"]]), atol=1e-8)


@pytest.mark.parametrize("booster", ["linear", "lightgbm", "xgboost"])
@pytest.mark.slow
def test_a_pipeline_gets_named_columns_and_weights_and_needs_no_trust(booster, tmp_path):
    kind = "tests.fairness.mitigation.learners:named_columns"
    model = {"kind": kind, "inputs": "raw", "params": {"booster": booster}}
    mitigation = {"methods": ["frontier", "reweighing", "correlation_remover"], **AT_PREDICTION}
    result = audit(loans(), settings(model, mitigation=mitigation))
    plain, weighted = (result.candidate(name).assessment.required[0].value for name in ("baseline", "reweighing"))
    assert result.verdict == "pass" and weighted < plain and "raw columns" in result.skipped[0].reason
    save_model(result.model, tmp_path)
    rows = NEW[:50].assign(job=["astronaut", " nurse"] * 25)
    expected = result.model.predict(rows)
    assert [load_model(tmp_path).predict(rows[at : at + 1].astype(object))[0] for at in range(4)] == list(expected[:4])


def test_what_would_keep_a_model_from_being_stored_is_named():
    from sklearn.model_selection import GridSearchCV
    from sklearn.preprocessing import FunctionTransformer

    search = GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=2).fit(EARLIER[NUMBERS], EARLIER.approved)
    assert storage_problem(search) is None
    assert "Define that in a module" in storage_problem(FunctionTransformer(lambda rows: rows))
