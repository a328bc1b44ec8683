"""Decisions that are redone from the JSON of a rule, as docs/explaining.md says, are those of the model."""

import json
import re
from dataclasses import replace

import mlflow
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from fairness import InputError, audit
from fairness.data.reading.options import ReadOptions
from fairness.explaining.cut_offs import describe_ranges
from fairness.explaining.rule import describe_rule
from fairness.model.rules import Average, CutOff, Frontier, Mixture, Threshold
from fairness.model.store import load_model, save_model
from fairness.report.pages import report_page
from fairness.report.rule import rule_text
from fairness.results.audit import AuditResult
from fairness.results.rule import ScoreRange
from tasks.system.outputs import as_json
from tasks.system.predictions import write_predictions
from tests.data_files import ADULT
from tests.samples import loan_settings, loans, wage_settings, wages

QUICK = {"explain": {"drivers": False, "subgroups": False}}
POINTS = {"model": {"score": "points", "threshold": 620}}
SEVERAL = [
    {"constraint": "equalized_odds", "by": "sex", "max_gap": 0.2},
    {"constraint": "demographic_parity", "by": ["sex", "region"], "max_gap": 0.25},
]


def scored(rows, seed=0):
    """Points come in tens, so many people are tied. A few have no score or no group."""
    frame = loans(rows, seed)
    frame["points"] = (600 + 60 * frame.skill + 20 * frame.club).round(-1).mask(frame.index % 400 == 7)
    return frame.assign(sex=frame.sex.mask(frame.index % 300 == 5), region=frame.region.mask(frame.index % 250 == 5))


def audited(level, methods=("frontier",), given=True, **changes):
    mitigation = {"methods": list(methods), "sensitive_use": level, "objective": "accuracy"}
    settings = loan_settings(mitigation=mitigation, data={"blanks": "at_random"}, **QUICK, **changes)
    return audit(scored(3000), settings | POINTS if given else settings)


def described(model):
    rows = loans(200)
    people = {known.by: rows.groupby(list(known.by)).ngroup().to_numpy() for known in model.inferred}
    return json.loads(as_json(describe_rule(model, people, adverse=False)))


def by_formula(formula, rows):
    p = rows.rule_score.to_numpy()
    if formula["calibration"]:
        p = np.nan_to_num(np.interp(p, *zip(*formula["calibration"], strict=True)))
    z, groups = logit(0.001 + 0.998 * p)[:, None], pd.DataFrame(formula["groups"])
    own = groups.intercept.to_numpy() + groups.slope.to_numpy() * z
    if formula["infers_groups"]:
        m, by = rows[groups.input].to_numpy(), groups.by.map(str).to_numpy()
        q_group = expit(own + (m * groups.membership_slope.to_numpy()) @ (by[:, None] == by))
        q = (m * q_group).sum(axis=1) / len(set(by))
    else:
        m = np.column_stack([rows[each["input"]] == " / ".join(each["group"]) for each in formula["groups"]])
        q = expit(formula["intercept"] + formula["slope"] * z[:, 0] + (m * own).sum(axis=1))
        q_group = q[:, None]

    def value(linear):
        of_groups = m * (linear["group_constants"] + linear["group_slopes"] * q_group)
        return linear["constant"] + linear["slope"] * q + of_groups.sum(axis=1)

    def share(step):
        margin = value(step["margin"])
        return (margin / np.maximum(value(step["width"]), 1e-12)).clip(0, 1) if step["width"] else margin > 0

    return sum(step["weight"] * share(step) for step in formula["steps"])


def by_ranges(entry, scores):
    chances = np.where(np.isnan(scores), entry["blank_chance"] or 0, 0.0)
    for each in entry["ranges"]:
        low, high = -np.inf if each["low"] is None else each["low"], np.inf if each["high"] is None else each["high"]
        chances[(scores >= low) & (scores < high)] = np.nan if each["chance"] is None else each["chance"]
    return chances


def by_table(rule, rows):
    chances = np.full(len(rows), -1.0)
    for entry in rule["cut_offs"]:
        own = np.all([rows[name].fillna("") == (group or "") for name, group in entry["inputs"].items()], axis=0)
        chances[own] = by_ranges(entry, rows.rule_score[own].to_numpy())
    assert chances.min() != -1
    return np.where(np.isnan(chances), by_formula(rule["formula"], rows), chances) if rule["formula"] else chances


def redone(rule, rows):
    if rule["kind"] == "cut_off":
        return rows.rule_score >= rule["threshold"] if rule["inclusive"] else rows.rule_score > rule["threshold"]
    if rule["kind"] in ("vote", "average"):
        total = rows.filter(like="member_") @ rule["weights"] if rule["weights"] else rows.rule_score
        return total if rule["kind"] == "average" else rows.draw < total
    return rows.draw < (by_formula(rule["formula"], rows) if rule["kind"] == "formula" else by_table(rule, rows))


def assert_redone(model, frame, rule=None):
    rule, decisions = rule or described(model), model.decide(frame)
    np.testing.assert_allclose(redone(rule, model.rule_inputs(frame)) * 1.0, decisions * 1.0, atol=1e-9)
    assert len(set(decisions)) > 1
    if model.rule.drawn(model.inputs(frame)).any():
        assert "if draw is below that chance" in " ".join(rule["instructions"])
    return rule


def by_instructions(rule, row):
    """The written steps, worked out for one row."""
    known = {"p": np.nan_to_num(np.interp(row.rule_score, *zip(*rule["formula"]["calibration"], strict=True)))}
    known |= {"z": logit(0.001 + 0.998 * known["p"]), "expit": expit}
    for at, term in enumerate(rule["formula"]["groups"], 1):
        cell = row[term["input"]]
        known[f"m{at}"] = cell if rule["formula"]["infers_groups"] else cell == " / ".join(term["group"])
    for line in rule["instructions"]:
        if step := re.fullmatch(r"(q\d*|margin\d+) = (.*)", line):
            known[step[1]] = eval(re.sub(r"(?<=\d) (?=[a-z])", " * ", step[2]), known)
    return [known[name] for name in known if name.startswith("margin")]


@pytest.fixture(scope="module")
def repairs():
    return {level: audited(level, require=SEVERAL).models["frontier"] for level in ("inferred", "prediction")}


def with_draws(model):
    """The same rule as two steps, of which the second is a ramp."""
    rule = model.rule
    costs, softness = np.tile(rule.weights @ rule.costs, (2, 1)), np.zeros((2, rule.costs.shape[1]))
    costs[0, :2] += 0.2
    softness[1, :2] = 0.1, 0.15
    return replace(model, rule=Frontier(rule.scorer, costs, softness, np.array([0.25, 0.75])))


@pytest.mark.parametrize("level", ["inferred", "prediction"])
@pytest.mark.slow
def test_the_winner_s_decisions_on_real_rows_follow_from_the_json(level):
    frame = pd.read_csv(ADULT, nrows=9000).drop(columns="fnlwgt")
    merit = 30 * frame["education-num"] + 3 * frame.age + 150 * frame["marital-status"].str.contains("Married-civ")
    frame["points"] = merit
    settings = {
        "data": {"label": "income", "positive": ">50K", "sensitive": ["sex", "race"]},
        "require": [{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.12}],
        "mitigation": {"methods": ["frontier"], "sensitive_use": level},
    }
    result = audit(frame[:6000], settings | POINTS | QUICK)
    rule = json.loads(as_json(result))["rule"]
    assert rule["score_column"] == "points"
    assert ((result.model.predict(frame) == ">50K") == redone(rule, result.model.rule_inputs(frame))).all()
    assert_redone(result.models["frontier"], frame)


@pytest.mark.parametrize("level", ["inferred", "prediction"])
@pytest.mark.parametrize("draws", [False, True])
@pytest.mark.slow
def test_a_repaired_score_with_several_groupings_blanks_and_draws(repairs, level, draws):
    model, frame = with_draws(repairs[level]) if draws else repairs[level], scored(3000, seed=1)
    rule, rows = assert_redone(model, frame), model.rule_inputs(frame)
    assert rule["kind"] == {"inferred": "formula", "prediction": "group_cut_offs"}[level]
    np.testing.assert_allclose(by_formula(rule["formula"], rows), model.rule.chance(model.inputs(frame)), atol=1e-6)
    margins = np.array([-costs @ model.rule.scorer.table(model.inputs(frame[:10])) for costs in model.rule.costs])
    np.testing.assert_allclose([by_instructions(rule, rows.loc[at]) for at in range(10)], margins.T, atol=1e-5)
    if draws:
        assert {each["chance"] for each in rule["cut_offs"][0]["ranges"]} == {None, 0.75, 1}
        assert "by a draw" in rule["cut_offs"][0]["words"] and model.rule.drawn(model.inputs(frame)).mean() > 0.02


@pytest.mark.slow
def test_a_blank_group_gets_a_cut_off_among_those_of_the_groups_that_it_could_be(repairs):
    edges = {each["who"]: each["ranges"][0]["low"] for each in described(repairs["prediction"])["cut_offs"]}
    known = {who: edge for who, edge in edges.items() if "blank" not in who}
    assert (len(known), len(edges)) == (4, 7)
    for who in edges.keys() - known.keys():
        sex = who.split(",")[0]
        others = [edge for name, edge in known.items() if name.startswith(sex) or "blank" in sex]
        assert min(others) - 5 < edges[who] < max(others) + 5  # the groups' calibrations differ a little too


@pytest.mark.slow
def test_a_group_s_cut_off_is_exact_on_the_user_s_own_scale():
    model = audited("prediction").models["frontier"]
    rows = described(model)["cut_offs"]
    assert [each["who"] for each in rows] == ["sex is female", "sex is male", "sex is blank"]
    text = rule_text(describe_rule(model, {}, adverse=False), None)
    assert f"sex is male: {rows[1]['words']}" in text and "Calibration table" in text and "margin1 = " in text
    edges = [each["ranges"][0]["low"] for each in rows]
    assert 500 < edges[0] < edges[1] < 750
    for sex, edge in zip(("female", "male", None), edges, strict=True):
        around = pd.DataFrame({"points": [np.nextafter(edge, 0), edge], "sex": sex})
        assert (model.rule.chance(model.inputs(around)) > 0).tolist() == [False, True]


@pytest.mark.slow
def test_the_examples_of_an_inferred_rule_agree_with_its_formula(repairs):
    rule, scores = described(repairs["inferred"]), np.arange(400.0, 800.0)
    assert len(rule["cut_offs"]) == 5 + 4 * 2 and len({each["words"] for each in rule["cut_offs"]}) > 5
    by_edge = sorted(
        rule["cut_offs"], key=lambda each: (each["ranges"][0]["low"] or -np.inf) if each["ranges"] else np.inf
    )
    assert [each["who"] in rule["sentences"][1] for each in (by_edge[0], by_edge[6], by_edge[-1])] == [1, 0, 1]
    for entry in rule["cut_offs"]:
        assert sum(entry["inputs"].values()) == pytest.approx(2)
        women = [chance for name, chance in entry["inputs"].items() if "female" in name]
        assert women[0] == pytest.approx(sum(women[1:]))
        chances, rows = by_ranges(entry, scores), pd.DataFrame({"rule_score": scores} | entry["inputs"])
        flat = ~np.isnan(chances)
        np.testing.assert_allclose(chances[flat], by_formula(rule["formula"], rows)[flat], atol=1e-9)


@pytest.mark.slow
def test_every_method_of_a_trained_model():
    methods = ["frontier", "threshold_optimizer", "correlation_remover", "feature_search", "exponentiated_gradient"]
    models, frame = dict(audited("prediction", methods, given=False).models), scored(2000, seed=1)
    members = models["baseline"].rule.estimator, models["feature_search"].rule.rule.estimator
    models["two"] = replace(models["baseline"], rule=Mixture(members, np.array([0.3, 0.7])))
    rules = {name: assert_redone(model, frame) for name, model in models.items()}
    assert rules.keys() == {"baseline", "two", *methods} and rules["two"]["weights"] == [0.3, 0.7]
    assert rules["threshold_optimizer"]["kind"] == "group_cut_offs" and rules["feature_search"]["kind"] == "cut_off"
    assert "reads sex" in rules["correlation_remover"]["sentences"][1]


def test_one_cut_off_or_steps_by_group_on_a_given_score():
    models, frame = audited("prediction", ["threshold_optimizer"]).models, scored(2000, seed=1)
    steps = models["threshold_optimizer"]
    assert all(400 < each["ranges"][-1]["low"] < 800 for each in assert_redone(steps, frame)["cut_offs"])
    assert assert_redone(models["baseline"], frame)["sentences"] == [
        "A person gets the favourable decision (yes) if points is at least 620. The cut-off is the same for everyone."
    ]
    moved = assert_redone(replace(models["baseline"], rule=CutOff(590, inclusive=False)), frame)
    assert "above 590" in moved["sentences"][0] and moved["sentences"][1] == "The baseline's cut-off is 620."
    calibrated = replace(models["baseline"], rule=Threshold(steps.rule.estimator, 0.6))
    assert 550 < assert_redone(calibrated, frame)["threshold"] < 700


@pytest.mark.slow
def test_a_repaired_fitted_model_is_described_on_its_own_score(tmp_path):
    earlier, frame = loans(1000, seed=5), loans(1000, seed=1)
    theirs = LogisticRegression().fit(earlier[["skill", "club"]], earlier.approved)
    mlflow.sklearn.save_model(theirs, tmp_path / "theirs", pip_requirements=[], serialization_format="cloudpickle")
    given = {"model": {"uri": str(tmp_path / "theirs"), "unseen_rows": True}}
    model = audit(loans(2000), loan_settings(**QUICK) | given).models["frontier"]
    assert assert_redone(model, frame)["score_column"] is None
    np.testing.assert_allclose(
        model.rule_inputs(frame).rule_score, theirs.predict_proba(frame[["skill", "club"]])[:, 1]
    )


def test_regressors():
    mitigation = {"methods": ["frontier", "correlation_remover"], "sensitive_use": "prediction"}
    models = dict(audit(wages(1500), wage_settings(mitigation=mitigation, **QUICK)).models)
    members = models["baseline"].rule.estimators[0], models["frontier"].rule.estimators[-1]
    models["two"] = replace(models["baseline"], rule=Average(members, np.array([0.3, 0.7])))
    assert len(models) == 4 and {assert_redone(each, wages(200, 1))["kind"] for each in models.values()} == {"average"}


@pytest.mark.parametrize(
    ("low", "high", "chance", "words"),
    [
        (620.0, None, 1, "at least 620"),
        (620.0000001, None, 1, "above 620"),
        (619.9999999, 620.0000001, 0.25, "exactly 620 (by a draw, with a chance of 0.25)"),
        (None, 1_234_567.2, 1, "below 1,234,567.2"),
        (None, None, 1, "any value"),
    ],
)
def test_a_rounded_edge_keeps_a_round_score_on_its_side(low, high, chance, words):
    assert describe_ranges([ScoreRange(low=low, high=high, chance=chance)]) == words


@pytest.mark.slow
def test_a_stored_model_writes_the_inputs_and_an_earlier_one_says_what_to_do(repairs, tmp_path):
    model, frame = repairs["inferred"], scored(500, seed=1)
    save_model(model, tmp_path)
    frame.to_csv(tmp_path / "new.csv", index=False)
    arguments = str(tmp_path / "new.csv"), ReadOptions(), tmp_path / "out.csv"
    write_predictions(load_model(tmp_path), *arguments, rule_inputs=True)
    rows = pd.read_csv(tmp_path / "out.csv")
    assert (redone(described(model), rows) == (rows.prediction == "yes")).all() and "chance(sex = male)" in rows
    with pytest.raises(InputError, match="audit again"):
        write_predictions(replace(model, inferred=()), *arguments, rule_inputs=True)


def test_the_report_and_the_export_state_it_in_the_user_s_words():
    data = {"positive_is": "adverse", "outcomes": {"favourable": "cleared", "unfavourable": "<flagged>"}}
    settings = loan_settings(data=data, mitigation={"methods": []}, **QUICK)
    result = AuditResult.model_validate_json(as_json(audit(scored(600), settings | POINTS)))
    assert "A person is <flagged> if points is at least 620." in rule_text(result.rule, None)
    assert "A person is &lt;flagged&gt; if points is at least 620." in report_page(result)


def test_a_failure_to_describe_leaves_the_audit_whole(monkeypatch):
    monkeypatch.setattr("fairness.auditing.explanation.describe_rule", lambda *_: 1 / 0)
    result = audit(loans(600), loan_settings(mitigation={"methods": []}, **QUICK))
    assert result.rule is None and "not described, since the computation failed with Zero" in report_page(result)
