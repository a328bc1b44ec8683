"""Reasons name what counted against a person under the served rule, whatever the batch."""

import json

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from fairness import InputError, audit
from fairness.explaining.reasons import DRAWN, NO_SCORE, give_reasons, notes_on_reasons
from fairness.model.store import load_model, save_model
from tests.samples import loan_settings, loans, wage_settings, wages

PLAIN = {"methods": []}
NEW = loans(300, seed=1)


@pytest.fixture(scope="module")
def models():
    methods = ["frontier", "threshold_optimizer", "correlation_remover", "feature_search"]
    return audit(loans(), loan_settings(mitigation={"methods": methods, "sensitive_use": "prediction"})).models


def applicant(**values):
    return pd.DataFrame([{"skill": 0.0, "club": 1.5, "years": 15, "job": "clerk", "sex": "male"} | values])


def test_the_feature_that_is_poor_is_the_first_reason(models):
    rows = pd.concat([applicant(skill=-2, club=3), applicant(skill=0.8, club=-5), applicant(skill=3)])
    assert give_reasons(models["baseline"], rows, 2).reason_1.tolist() == ["skill", "club", ""]
    assert "club" not in give_reasons(models["baseline"], rows, 4).iloc[0].tolist()
    assert "club" not in give_reasons(models["feature_search"], NEW.drop(columns="club"), 4).to_numpy()


def test_where_a_positive_decision_is_adverse_it_is_the_one_with_reasons():
    model = audit(loans(1000), loan_settings(data={"positive_is": "adverse"}, mitigation=PLAIN)).model
    assert give_reasons(model, pd.concat([applicant(skill=3), applicant(skill=-3)]), 1).reason_1.tolist() == [
        "skill",
        "",
    ]


@pytest.mark.parametrize(
    "name", ["baseline", "frontier", "threshold_optimizer", "correlation_remover", "feature_search"]
)
def test_just_the_refused_get_reasons_and_the_same_in_any_batch(models, name, tmp_path):
    model, rows = (
        models[name],
        NEW.assign(skill=NEW.skill.mask(NEW.index == 2), job=NEW.job.mask(NEW.index == 3, "vet")),
    )
    whole = give_reasons(model, rows, 3)
    assert ((whole.reason_1 != "") == (model.predict(rows) == "no")).all()
    save_model(model, tmp_path)
    pd.testing.assert_frame_equal(give_reasons(load_model(tmp_path), rows[::-1].astype(object), 3)[::-1], whole)
    pd.testing.assert_frame_equal(pd.concat(give_reasons(model, rows[at : at + 1], 3) for at in range(8)), whole[:8])
    assert give_reasons(model, rows[:0], 3).shape == (0, 3)


@pytest.mark.parametrize("name", ["correlation_remover", "threshold_optimizer"])
def test_the_group_and_the_draw_are_named_just_where_they_decided(models, name):
    model, rows = models[name], loans(3000, seed=2)
    refused, found = ~model.decide(rows), give_reasons(model, rows, 2)
    as_other = model.decide(rows.assign(sex=rows.sex.map({"male": "female", "female": "male"})))
    by_group = (found.reason_1 + found.reason_2).str.contains("the group decided.* another sex")
    assert by_group.any() and (by_group == (refused & as_other)).all()
    assert ((found.reason_1 == DRAWN) == (refused & model.rule.drawn(model.inputs(rows)))).all()
    assert name == "correlation_remover" or (found.reason_1 == DRAWN).any()


def test_where_a_fitted_model_reads_the_group_too_both_uses_of_it_change_together(tmp_path):
    def coded(rows):
        return rows.assign(sex=(rows.sex == "male").astype(int))

    earlier, rows = coded(loans(2000, seed=5)), coded(loans(1000, seed=2))
    theirs = LogisticRegression().fit(earlier[["skill", "sex"]], earlier.approved)
    mlflow.sklearn.save_model(theirs, tmp_path / "theirs", pip_requirements=[], serialization_format="cloudpickle")
    settings = loan_settings(mitigation={"methods": ["threshold_optimizer"], "sensitive_use": "prediction"})
    result = audit(coded(loans(2000)), settings | {"model": {"uri": str(tmp_path / "theirs"), "unseen_rows": True}})
    for model in result.models.values():
        by_group = give_reasons(model, rows, 2).sum(axis=1).str.contains("the group decided")
        assert (
            by_group.any() and (by_group == (~model.decide(rows) & model.decide(rows.assign(sex=1 - rows.sex)))).all()
        )
    assert {each.feature: each.kind for each in result.baseline.drivers[0].features} == {
        "sex": "group",
        "skill": "feature",
    }


def test_a_repaired_score_has_the_reasons_of_the_repair():
    def scored(rows):
        return rows.assign(points=2 * rows.skill + 0.6 * rows.club)

    result = audit(scored(loans()), loan_settings() | {"model": {"score": "points", "threshold": 0.8}})
    rows = scored(NEW)
    plain, repaired = (give_reasons(result.models[name], rows, 1).reason_1 for name in ("baseline", "frontier"))
    assert set(plain) == {"", "points"} and "club" in set(repaired[plain == ""])
    assert "estimates people's groups" in notes_on_reasons(result.model)[0]
    assert give_reasons(result.models["baseline"], pd.DataFrame({"points": [np.nan]}), 1).reason_1[0] == NO_SCORE


def test_a_pipeline_on_named_columns_gets_reasons():
    model = {"kind": "tests.fairness.mitigation.learners:named_columns", "inputs": "raw"}
    fitted = audit(loans(1000), loan_settings(mitigation=PLAIN) | {"model": model}).model
    assert give_reasons(fitted, applicant(skill=-2, job="vet"), 1).reason_1[0] == "skill"


def test_the_reference_holds_no_person_s_value(tmp_path):
    frame = loans(1000).assign(name=lambda rows: "Name " + rows.person, pay=lambda rows: rows.skill * 1234.56 + 9000)
    frame["since"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(frame.club * 400, "D")
    model = audit(frame, loan_settings(mitigation=PLAIN)).model
    save_model(model, tmp_path)
    cells = json.loads((tmp_path / "model.json").read_text())["reference"]["cells"]
    assert "name" not in cells and all(pay % 100 == 0 for pay in cells["pay"]) and len(cells["since"][0]) == 10
    assert ((give_reasons(model, frame[:50], 1).reason_1 != "") == ~model.decide(frame[:50])).all()


def test_a_regressor_is_refused():
    with pytest.raises(InputError, match="predicts numbers"):
        give_reasons(audit(wages(300), wage_settings(mitigation=PLAIN)).model, wages(5), 1)
