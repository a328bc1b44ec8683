"""Audits of classes, bands and amounts, trained or given."""

import mlflow
import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from xgboost import XGBClassifier

from fairness import InputError, audit
from fairness.auditing.preparation import splits_of
from fairness.auditing.roles import frame_as_data
from fairness.config.schema import Config
from fairness.model.original import NAMED_BY_USER
from fairness.model.store import load_model, save_model
from fairness.promotion.rules import unmet_limits
from fairness.results.audit import AuditResult
from fairness.results.suppression import suppressed
from fairness.training.development import train_baseline
from fairness.training.learners import MulticlassClassifier
from fairness.training.objectives import BandCost, ClassError
from tests.fairness.helpers import split
from tests.samples import GRADES, graded, graded_settings

FEATURES = ["skill", "club"]
ROWS, EARLIER, NEW = graded(), graded(3000, seed=7), graded(20_000, seed=8)
PLAIN = {"mitigation": {"methods": []}, "explain": {"drivers": False, "subgroups": False}}


class SecondLikeliest(LogisticRegression):
    def predict(self, rows):
        return self.classes_[self.predict_proba(rows).argsort(axis=1)[:, -2]]


class Chances(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        top = 1 / (1 + np.exp(-2 * model_input["skill"]))
        return pd.DataFrame({"p_middle": 0.4, "p_top": 0.6 * top, "p_bottom": 0.6 * (1 - top)})


@pytest.fixture
def given(tmp_path):
    """Fits a model as a team would, and gives it with its `model` section."""

    def save(estimator, label):
        estimator.fit(EARLIER[FEATURES], EARLIER[label])
        mlflow.sklearn.save_model(
            estimator, tmp_path / "theirs", pip_requirements=["theirs==1"], serialization_format="cloudpickle"
        )
        return estimator, {"uri": str(tmp_path / "theirs")}

    return save


def stored(model, folder):
    save_model(model, folder / "stored")
    return load_model(folder / "stored", [NAMED_BY_USER])


def widest_gap(answers):
    return np.ptp(pd.crosstab(NEW.sex, answers, normalize="index").to_numpy(), axis=0).max()


@pytest.mark.parametrize("kind", ["classes", "ordered", "bands", "amounts"])
@pytest.mark.slow
def test_a_repair_says_how_the_answers_move_on_the_very_rows(kind, tmp_path):
    settings = graded_settings(kind)
    result, rows = audit(ROWS, settings), split(ROWS, settings).gate.frame
    assert (result.verdict, result.selected, result.promotable) == ("pass", "frontier", True)
    before, after = (pd.Series(each.predict(rows)) for each in (result.models["baseline"], result.model))
    rank = {name: -place for place, name in enumerate(GRADES)}
    rise = after.map(rank) - before.map(rank) if result.data.classes else after - before
    female = next(each for each in result.movement.groups if each.group == ["female"])
    hers = rows.sex == "female"
    assert (female.n, female.changed) == (hers.sum(), (rise[hers] != 0).sum())
    if kind == "classes":
        assert female.gained is None
    else:
        assert (female.gained, female.lost) == ((rise[hers] > 0).sum(), (rise[hers] < 0).sum())
        assert female.gained > female.lost
    if kind == "amounts":
        assert (female.mean.before, female.mean.after) == pytest.approx((before[hers].mean(), after[hers].mean()))
    else:
        shares = [(after[hers] == name).mean() for name in result.data.classes or range(3)]
        assert [each.after for each in female.shares] == pytest.approx(shares)
    assert AuditResult.model_validate(result.to_dict()).movement == result.movement
    result.save_report(tmp_path / "report.html")
    assert "baseline → winner" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("classes", {}),
        ("ordered", {}),
        ("bands", {"model": {"kind": "linear", "threshold": [0.3, 0.7]}}),
        ("amounts", {}),
        ("amounts", {"require": [{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.1}]}),
        ("classes", {"require": [{"constraint": "error_rate_parity", "by": "sex", "max_gap": 0.1}]}),
    ],
)
def test_drivers_split_the_gap_that_the_finding_names(kind, changes):
    result = audit(ROWS, graded_settings(kind, mitigation={"methods": []}, **changes))
    [finding], [gap] = result.winner.assessment.required, result.winner.drivers
    assert (gap.cut_off, gap.of_class) == (finding.cut_off, finding.of_class)
    assert gap.gap == pytest.approx(finding.highest_rate - finding.lowest_rate)
    assert sum(each.contribution for each in gap.features) == pytest.approx(gap.gap)
    assert finding.rate == "error_rate" or gap.features[0].feature == "skill"


def test_a_given_classifier_keeps_its_own_classes_also_in_a_tie(given, tmp_path):
    theirs, model = given(RandomForestClassifier(4, min_samples_leaf=1, random_state=0), "grade")
    chances = np.sort(theirs.predict_proba(NEW[FEATURES]))
    assert (chances[:, -1] == chances[:, -2]).mean() > 0.05
    result = audit(ROWS, graded_settings("ordered", model=model, **PLAIN))
    assert result.model_checks.decisions == "own_likeliest"
    served = stored(result.model, tmp_path).scores(NEW)
    assert served.prediction.tolist() == theirs.predict(NEW[FEATURES]).tolist()
    own = served[[f"score({name})" for name in theirs.classes_]]
    assert np.allclose(own, theirs.predict_proba(NEW[FEATURES]), atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "estimator", "label", "more"),
    [
        ("classes", LogisticRegression(), "grade", {}),
        ("bands", LogisticRegression(), "repaid", {"threshold": [0.3, 0.7]}),
        ("amounts", LinearRegression(), "limit", {}),
    ],
)
@pytest.mark.slow
def test_a_given_model_is_repaired_and_stored(given, tmp_path, kind, estimator, label, more):
    theirs, model = given(estimator, label)
    result = audit(ROWS, graded_settings(kind, model=model | more, explain=PLAIN["explain"]))
    assert (result.verdict, result.selected, result.promotable) == ("pass", "frontier", True)
    before, after = result.models["baseline"].predict(NEW), stored(result.model, tmp_path).predict(NEW)
    assert (after == result.model.predict(NEW)).all()
    own = np.digitize(theirs.predict_proba(NEW[FEATURES])[:, 1], [0.3, 0.7]) if more else theirs.predict(NEW[FEATURES])
    if kind == "amounts":
        assert np.allclose(before, own)
        assert np.ptp(pd.Series(after).groupby(NEW.sex).mean()) < 0.2 * after.std()
    else:
        assert (before == own).all() and widest_gap(after) < 0.1 < widest_gap(before)


@pytest.mark.parametrize(
    ("estimator", "cause"), [(RidgeClassifier(), "decisions_only"), (SecondLikeliest(), "not_likeliest")]
)
def test_classes_that_are_not_the_likeliest_are_judged_as_they_are(given, estimator, cause):
    theirs, model = given(estimator, "grade")
    result = audit(ROWS, graded_settings("classes", model=model, explain=PLAIN["explain"]))
    assert [each.cause.code for each in result.skipped] == [cause] and result.data.test_rows == len(ROWS)
    assert result.model.predict(NEW).tolist() == theirs.predict(NEW[FEATURES]).tolist()


def test_a_pyfunc_names_the_class_of_each_chance(tmp_path):
    mlflow.pyfunc.save_model(tmp_path / "theirs", python_model=Chances(), pip_requirements=["theirs==1"])
    result = audit(ROWS, graded_settings("ordered", model={"uri": str(tmp_path / "theirs")}, **PLAIN))
    rows = pd.DataFrame({"skill": [-2, 0, 2], "club": 0})
    assert result.model.predict(rows).tolist() == ["bottom", "middle", "top"]


def test_a_model_that_has_seen_the_classes_cannot_pass(given):
    _, model = given(RandomForestClassifier(20, random_state=0), "grade")
    wide = [{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.5}]
    result = audit(EARLIER, graded_settings("classes", model=model, require=wide, **PLAIN))
    assert result.given_model.seems_trained_on_these_rows and result.verdict == "inconclusive"


def test_a_column_of_classes_is_judged_and_served_as_it_is():
    rows = ROWS.assign(points=np.array(GRADES)[np.digitize(-ROWS.skill, [-0.5, 0.5])])
    result = audit(rows, graded_settings("classes", model={"score": "points"}))
    assert result.verdict == "fail" and result.model.predict(rows).tolist() == rows.points.tolist()
    with pytest.raises(InputError, match="Row 2 has none of the classes"):
        result.model.predict(pd.DataFrame({"points": ["top", "other"]}))
    with pytest.raises(InputError, match="must hold the predicted class"):
        audit(ROWS, graded_settings("classes", model={"score": "points"}))


@pytest.mark.parametrize(("factor", "promotable"), [(1, True), (0.6, True), (0.2, False), (0.01, False)])
def test_shrinking_amounts_to_meet_a_limit_is_not_promotable(factor, promotable):
    require = [{"constraint": "mean_parity", "by": "sex", "max_gap": 60}]
    rows = ROWS.assign(points=1000 + 100 * factor * ROWS.skill)
    result = audit(rows, graded_settings("amounts", model={"score": "points"}, require=require, **PLAIN))
    assert (result.verdict, result.promotable) == ("pass", promotable)


def test_giving_nearly_everyone_one_class_is_not_promotable():
    rows = NEW.assign(points=np.where(NEW.skill > 2.2, "top", "bottom"), grade=NEW.grade.replace("middle", "bottom"))
    rows.loc[:300, "grade"] = "middle"
    result = audit(rows, graded_settings("classes", model={"score": "points"}, **PLAIN))
    assert result.winner.accuracy > result.constant.accuracy + 0.01
    assert (result.verdict, result.promotable) == ("pass", False)


@pytest.mark.parametrize("kind", ["classes", "bands", "amounts"])
@pytest.mark.slow
def test_unlabelled_rows_and_weights_go_through(kind):
    rng, label = np.random.default_rng(0), graded_settings(kind)["data"]["label"]
    rows = ROWS.assign(**{label: ROWS[label].mask(rng.random(len(ROWS)) < 0.2)}, w=rng.uniform(0.5, 1.5, len(ROWS)))
    result = audit(rows, graded_settings(kind, data={"weight": "w"}))
    assert result.promotable and result.movement.n > result.data.test_rows
    assert "failed" not in str(result.unexplained)


@pytest.mark.parametrize("kind", ["ordered", "bands", "amounts"])
def test_a_recorded_audit_is_split_and_scored_again_without_its_model(kind):
    result = audit(ROWS, graded_settings(kind, **PLAIN))
    splits = splits_of(result, frame_as_data(ROWS, result.settings.data))
    scores = splits.test_objective.scores(splits.test.labels, result.model.decide(splits.test.frame))
    assert scores.scores == pytest.approx(result.winner.scores)


def test_amounts_that_passed_at_named_cut_offs_stand_for_those_alone():
    def settings(**model):
        require = [{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.3}]
        return graded_settings("amounts", model={"kind": "linear", **model}, require=require, **PLAIN)

    result = audit(ROWS, settings(threshold=[950, 1050]))
    for model, is_shown in (({"threshold": 950}, True), ({"threshold": [950, 1000]}, False), ({}, False)):
        assert bool(unmet_limits(result, Config.model_validate(settings(**model)))) != is_shown


def test_calibration_is_judged_on_the_served_score():
    def verdict(slope):
        rows = NEW.assign(points=ndtr(slope * NEW.skill / 0.7))
        require = [{"constraint": "calibration", "by": "sex", "max_gap": 0.06}]
        return audit(rows, graded_settings("bands", model={"score": "points"}, require=require, **PLAIN)).verdict

    assert (verdict(1), verdict(0.4)) == ("pass", "fail")


def test_a_small_group_has_no_movement_in_what_is_written():
    rows = ROWS.assign(sex=ROWS.sex.mask(ROWS.index < 6, "other"))
    result = audit(rows, graded_settings("ordered", data={"min_group_size": 50, "min_cell": 10}))
    assert ["other"] in [each.group for each in result.movement.groups]
    assert ["other"] not in [each.group for each in suppressed(result).movement.groups]
    assert "other:" not in " ".join(suppressed(result).summary)


@pytest.mark.parametrize(
    "estimator", [XGBClassifier(n_estimators=3), LogisticRegression(class_weight={0: 1, 1: 5, 2: 1, 3: 1})]
)
def test_a_class_with_one_row_is_never_answered(estimator):
    labels = np.append(np.repeat([0, 2, 3], 40), 1)
    fitted = MulticlassClassifier(estimator, classes=4).fit(labels[:, None] * 1.0, labels)
    assert fitted.classes_[fitted.predict_proba(np.array([[0.0], [2.0], [3.0]])).argmax(axis=1)].tolist() == [0, 2, 3]


def test_class_weights_name_the_users_classes_and_balance_lifts_a_rare_one():
    def share_of_middle(rows, **changes):
        return (train_baseline(split(rows, graded_settings("ordered", **changes)).development).outputs == 1).mean()

    weighted = {"kind": "linear", "params": {"class_weight": {"middle": 3}}}
    assert share_of_middle(ROWS, model=weighted) > share_of_middle(ROWS) + 0.2
    rare = ROWS[(ROWS.grade != "middle") | (ROWS.index % 10 == 0)]
    assert share_of_middle(rare) < 0.01 < 0.15 < share_of_middle(rare, mitigation={"objective": "balanced_accuracy"})


def test_the_objectives_agree_with_their_definitions():
    scores = ClassError("accuracy", 4).scores(np.array([0, 0, 0, 1, 3]), np.array([0, 0, 1, 1, 0]))
    assert (scores.accuracy, scores.balanced_accuracy) == pytest.approx((3 / 5, (2 / 3 + 1 + 0) / 3))
    chances, cost = np.linspace(0.01, 0.99, 50), BandCost((0.2, 0.5, 0.7))
    cheapest = np.argmin([cost.costs(chances, np.full(50, band)) for band in range(4)], axis=0)
    assert cheapest.tolist() == np.digitize(chances, cost.chances).tolist()


def test_a_feature_that_gives_one_class_away_is_named():
    rows = ROWS.assign(left_on=np.where(ROWS.grade == "bottom", ROWS.index, np.nan))
    assert [each.feature for each in split(rows, graded_settings("classes")).summary.leaks] == ["left_on"]


@pytest.mark.parametrize(
    ("kind", "changes", "named"),
    [
        ("classes", {"mitigation": {"select_share": 0.2}}, "mitigation.select_share"),
        ("classes", {"model": {"threshold": 0.3}}, "model.threshold"),
        ("classes", {"data": {"positive_is": "adverse"}}, "data.positive_is"),
        ("classes", {"data": {"order": ["top", "bottom"]}}, "data.order"),
        ("classes", {"data": {"order": ["top", "Top", "bottom"]}}, "twice"),
        ("classes", {"data": {"label": "limit", "drop": []}}, "task: regression"),
        ("classes", {"model": {"kind": "linear", "params": {"class_weight": {"A": 2}}}}, "class_weight"),
        ("bands", {"reasons": {"Low skill": "skill"}}, "reasons"),
        ("bands", {"data": {"order": ["yes", "no"]}}, "data.order"),
        ("bands", {"mitigation": {"objective": "accuracy"}}, "mitigation.objective"),
        ("bands", {"model": {"score": "points", "threshold": [620, 5000]}}, "5000"),
        ("bands", {"model": {"threshold": [0.3, 620]}}, "probability"),
        ("bands", {"model": {"threshold": []}}, "threshold"),
        ("bands", {"require": [{"constraint": "calibration", "by": "sex", "max_gap": 0.1}]}, "chances"),
        ("amounts", {"model": {"threshold": 1000}}, "demographic_parity"),
        ("amounts", {"require": [{"constraint": "demographic_parity", "by": "sex", "min_ratio": 0.8}]}, "cut-offs"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(kind, changes, named):
    with pytest.raises(InputError, match=named):
        audit(ROWS, graded_settings(kind, **changes))
