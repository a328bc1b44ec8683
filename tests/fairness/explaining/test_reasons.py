"""Reasons name what counted against a person under the served rule, whatever the batch."""

import json
import pickle
from dataclasses import replace

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from fairness import InputError, audit
from fairness.explaining.reasons import DRAWN, NAMES_ONLY, NO_FEATURE, NO_SCORE, give_reasons, notes_on_reasons
from fairness.explaining.statements import Statement, ranked_reasons
from fairness.model.reference import Reference
from fairness.model.rules import CutOff
from fairness.model.store import load_model, save_model
from tests.data_files import public_file
from tests.samples import loan_settings, loans, wage_settings, wages

PLAIN = {"methods": []}
NEW = loans(300, seed=1)


@pytest.fixture(scope="module")
def models():
    methods = ["frontier", "threshold_optimizer", "correlation_remover", "feature_search"]
    return audit(loans(), loan_settings(mitigation={"methods": methods, "sensitive_use": "prediction"})).models


def applicant(**values):
    return pd.DataFrame([{"skill": 0.0, "club": 1.5, "years": 15, "job": "clerk", "sex": "male"} | values])


def features_in(reasons):
    return reasons.map(lambda reason: reason.partition(" is ")[0])


def test_the_feature_that_is_poor_is_the_first_reason(models):
    rows = pd.concat([applicant(skill=-2, club=3), applicant(skill=0.8, club=-5), applicant(skill=3)])
    assert give_reasons(models["baseline"], rows, 2).reason_1.tolist() == [
        "skill is -2, lower than usual among those with a favourable decision",
        "club is -5, lower than usual among those with a favourable decision",
        "",
    ]
    assert "club" not in features_in(give_reasons(models["baseline"], rows, 4)).iloc[0].tolist()
    assert "club" not in features_in(give_reasons(models["feature_search"], NEW.drop(columns="club"), 4)).to_numpy()


def test_where_a_positive_decision_is_adverse_it_is_the_one_with_reasons():
    model = audit(loans(1000), loan_settings(data={"positive_is": "adverse"}, mitigation=PLAIN)).model
    assert give_reasons(model, pd.concat([applicant(skill=3), applicant(skill=-3)]), 1).reason_1.tolist() == [
        "skill is 3, higher than usual among those with a favourable decision",
        "",
    ]


@pytest.mark.parametrize(
    "name", ["baseline", "frontier", "threshold_optimizer", "correlation_remover", "feature_search"]
)
@pytest.mark.slow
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
    settings = loan_settings(
        mitigation={"methods": ["threshold_optimizer"], "sensitive_use": "prediction", "objective": "accuracy"}
    )
    settings["require"][0]["max_gap"] = 0.3  # a full repair would just cancel the model's own use of the group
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


@pytest.mark.slow
def test_a_repaired_score_has_the_reasons_of_the_repair():
    def scored(rows):
        return rows.assign(points=2 * rows.skill + 0.6 * rows.club)

    result = audit(scored(loans()), loan_settings() | {"model": {"score": "points", "threshold": 0.8}})
    rows = scored(NEW)
    plain, repaired = (features_in(give_reasons(result.models[name], rows, 2)) for name in ("baseline", "frontier"))
    assert set(plain.stack()) == {"", "points"} and "club" in set(repaired[plain.reason_1 == ""].stack())
    assert "estimates people's groups" in notes_on_reasons(result.models["frontier"])[0]
    assert give_reasons(result.models["baseline"], pd.DataFrame({"points": [np.nan]}), 1).reason_1[0] == NO_SCORE


def test_a_pipeline_on_named_columns_gets_reasons():
    model = {"kind": "tests.fairness.mitigation.learners:named_columns", "inputs": "raw"}
    fitted = audit(loans(1000), loan_settings(mitigation=PLAIN) | {"model": model}).model
    assert give_reasons(fitted, applicant(skill=-2, job="vet"), 1).reason_1[0].startswith("skill is -2, lower")


def test_the_reference_holds_no_person_s_value(tmp_path):
    frame = loans(1000).assign(name=lambda rows: "Name " + rows.person, pay=lambda rows: rows.skill * 1234.56 + 9000)
    frame["since"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(frame.club * 400, "D")
    model = audit(frame, loan_settings(mitigation=PLAIN)).model
    save_model(model, tmp_path)
    stored = (tmp_path / "model.json").read_text()
    cells, norms = (json.loads(stored)["reference"][key] for key in ("cells", "norms"))
    assert "Name P" not in stored and norms["pay"]["low"] % 100 == norms["pay"]["high"] % 100 == 0
    assert "name" not in cells and all(pay % 100 == 0 for pay in cells["pay"]) and len(cells["since"][0]) == 10
    assert ((give_reasons(model, frame[:50], 1).reason_1 != "") == ~model.decide(frame[:50])).all()


def test_a_regressor_is_refused():
    with pytest.raises(InputError, match="predicts numbers"):
        give_reasons(audit(wages(300), wage_settings(mitigation=PLAIN)).model, wages(5), 1)


def borrowers(rows, seed):
    """Months late are 0 or less where none is late, and -1 is a little worse than 0, as in real credit files."""
    rng = np.random.default_rng(seed)
    late = rng.choice([-2, -1, 0, 1, 2], (rows, 2), p=[0.1, 0.15, 0.55, 0.1, 0.1])
    frame = pd.DataFrame(
        {
            "may": late[:, 0],
            "june": late[:, 1],
            "income": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(40_000, 9000, rows).round()),
            "age": rng.integers(18, 80, rows),
            "home": rng.choice(["owns", "rents", "hostel"], rows, p=[0.6, 0.25, 0.15]),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1000, size=rows), "D"),
            "sex": rng.choice(["f", "m"], rows),
        }
    )
    risk = (1.5 * late.clip(0) + 0.6 * (late == -1)).sum(axis=1) + ((frame.age - 48) / 20) ** 2
    risk += (40_000 - frame.income.fillna(20_000)) / 10_000 + 2 * (frame.home == "hostel")
    risk += (frame.joined - frame.joined.min()).dt.days / 400
    return frame.assign(defaulted=risk + rng.logistic(size=rows) / 2 > 4)


def borrower_settings(**changes):
    outcomes = {"favourable": "approved", "unfavourable": "declined"}
    data = {"label": "defaulted", "id": None, "sensitive": ["sex"], "positive_is": "adverse", "outcomes": outcomes}
    return loan_settings(data=data, model={"kind": "gradient_boosting"}, mitigation=PLAIN, **changes)


@pytest.fixture(scope="module")
def lender():
    wordings = {"Late payments": ["MAY", "june"], "Low income": "income", "Unstable housing": "home"}
    return audit(borrowers(6000, 0), borrower_settings(reasons=wordings, explain={"subgroups": False})).model


def with_reference(model, **changes):
    return replace(model, reference=model.reference.model_copy(update=changes))


def test_a_wording_is_given_only_where_it_is_true_and_is_stored(lender, tmp_path):
    save_model(lender, tmp_path)
    rows = borrowers(1500, 1)
    found, declined = give_reasons(load_model(tmp_path), rows, 6), lender.decide(rows)
    late, low, housing = (found.eq(each).sum(axis=1) for each in ("Late payments", "Low income", "Unstable housing"))
    assert late.max() == 1 and not late[rows[["may", "june"]].max(axis=1) <= 0].any()
    assert late[declined & (rows.may == 2)].all() and not features_in(found).isin(["may", "june"]).any(axis=None)
    assert low.sum() > 50 and (rows.income[low > 0] < rows.income[~declined].median()).all()
    assert set(rows.home[housing > 0]) == {"hostel"}
    assert found.eq("income is blank").any(axis=1)[declined & rows.income.isna()].mean() > 0.9
    assert "only where may is higher than 0, or june is higher than 0" in notes_on_reasons(lender)[0]
    # The contributions alone do hold a month that was not late against people.
    named = give_reasons(with_reference(lender, norms=None), rows, 6)
    assert named.eq("may").any(axis=1)[rows.may <= 0].sum() > 20


def test_a_plain_reason_has_the_person_s_value_and_a_true_direction(lender):
    rows = borrowers(1500, 1)
    found, approved = give_reasons(with_reference(lender, wordings={}), rows, 6), rows[~lender.decide(rows)]
    parts = found.stack().str.extract(r"^(\w+) is (\S+), (\w+) than usual among those approved$").dropna()
    for (row, _), (name, value, direction) in parts.iterrows():
        own = rows[name][row]
        assert own == (pd.Timestamp(value) if name == "joined" else float(value.replace(",", "")))
        assert (approved[name].dropna() > own if direction == "lower" else approved[name].dropna() < own).mean() > 0.5
    assert set(parts[0] + " " + parts[2]) == {
        "may higher", "june higher", "income lower", "joined later", "age lower", "age higher",
    }  # fmt: skip
    assert found.eq("home is hostel").any(axis=None) and not found.eq("home is owns").any(axis=None)


def test_the_features_of_a_wording_count_together():
    against = {"may": 0.2, "june": 0.2, "income": 0.3, "age": 0.01}
    said = {name: Statement(f"{name} is poor", fits_wording=True) for name in against}
    late = {"Late": ("may", "june")}
    assert ranked_reasons(against, said, {}) == ["income is poor", "may is poor", "june is poor"]
    assert ranked_reasons(against, said, late) == ["Late", "income is poor"]
    assert ranked_reasons(against | {"june": -0.2}, said, late) == ["income is poor"]
    blank = said | {"may": None, "june": Statement("june is blank")}
    assert ranked_reasons(against, blank, late) == ["june is blank", "income is poor"]


def test_a_faint_trend_is_stated_but_not_worded_and_the_audit_says_so():
    frame, rng = loans(9000, bias=0), np.random.default_rng(1)
    frame["approved"] = 4 * frame.skill + 0.035 * (frame.years - 15) + rng.logistic(size=len(frame)) / 4 > 0
    result = audit(frame, loan_settings(mitigation=PLAIN, reasons={"Many years": "years", "Low skill": "skill"}))
    found = give_reasons(result.model, applicant(skill=-0.1, years=0), 2).iloc[0].tolist()
    assert found == ["Low skill", "years is 0, lower than usual among those with a favourable decision"]
    never, only = result.warnings[-2:]
    assert "'Many years' is never given" in never and "'Low skill' is given only where skill is lower than" in only


@pytest.mark.slow
def test_a_value_counts_where_most_who_are_favoured_have_none():
    frame = loans(2000).assign(arrears=lambda rows: rows.years.where(rows.skill < -0.5)).drop(columns="skill")
    model = audit(frame, loan_settings(model={"kind": "gradient_boosting"}, mitigation=PLAIN)).model
    found = give_reasons(model, applicant(arrears=14), 1).reason_1[0]
    assert found == "arrears is 14, and is usually blank among those with a favourable decision"
    assert not give_reasons(model, frame, 4).eq("arrears is blank").any(axis=None)


def test_where_hardly_anyone_is_favoured_no_reason_speaks_of_the_favoured():
    frame = loans(600).assign(points=lambda rows: rows.skill)
    model = audit(frame, loan_settings(mitigation=PLAIN) | {"model": {"score": "points", "threshold": 2}}).model
    assert give_reasons(model, pd.DataFrame({"points": [-1.5]}), 1).reason_1[0] == "points is -1.5, lower than usual"


def test_a_refusal_with_only_usual_values_is_put_down_to_the_repair_if_that_decided():
    frame, rows = loans(1000).assign(points=lambda rows: rows.skill), pd.DataFrame({"points": [1.5]})
    model = audit(frame, loan_settings(mitigation=PLAIN) | {"model": {"score": "points", "threshold": 0}}).model
    stricter = replace(model, rule=CutOff(2.0))
    assert give_reasons(stricter, rows, 1).reason_1[0].startswith("the repair for fairness decided")
    assert give_reasons(replace(stricter, unmitigated=CutOff(2.0)), rows, 1).reason_1[0] == NO_FEATURE


@pytest.mark.slow
def test_no_month_that_was_not_late_is_a_reason_in_real_credit_data():
    frame = pd.read_excel(public_file("default of credit card clients.xlsx"), header=1, nrows=9000).drop(columns="ID")
    frame = frame.rename(columns={"default payment next month": "defaulted", "SEX": "sex"})
    months = ["PAY_0", "PAY_2", "PAY_3"]
    model = audit(frame[:7000], borrower_settings(reasons={"Late": months}, explain={"subgroups": False})).model
    rows = frame[7000:]
    late = give_reasons(model, rows, 4).eq("Late").any(axis=1)
    assert late.sum() > 100 and (rows[months][late].max(axis=1) > 0).all()
    plain = give_reasons(with_reference(model, wordings={}), rows, 4).stack()
    assert plain.str.match(r"PAY_\d is").sum() > 100 and not plain.str.match(r"PAY_\d is [-0]").any()


@pytest.mark.parametrize(
    ("column", "cause"), [("skil", "no column 'skil'.*'skill'"), ("sex", "another role"), ("Club", "data.drop")]
)
def test_a_worded_column_that_is_no_feature_is_refused_before_training(column, cause, monkeypatch):
    monkeypatch.setattr("fairness.auditing.pipeline.train", pytest.fail)
    with pytest.raises(InputError, match=cause):
        audit(loans(300), loan_settings(data={"drop": ["club"]}, reasons={"Poor": ["years", column]}))


def test_a_model_that_was_pickled_without_norms_gives_names_and_says_so(models):
    earlier = Reference(cells=models["baseline"].reference.cells, adverse=False)
    for name in earlier.__dict__.keys() - {"cells", "adverse", "members"}:
        del earlier.__dict__[name]
    model = replace(models["baseline"], reference=pickle.loads(pickle.dumps(earlier)))
    assert give_reasons(model, applicant(skill=-2), 1).reason_1[0] == "skill"
    assert notes_on_reasons(model) == [NAMES_ONLY]
