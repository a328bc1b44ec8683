"""A winner that the team would ship: its costs, its volume and its passing model stay."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from fairness import audit
from fairness.auditing.preparation import splits_of
from fairness.auditing.roles import frame_as_data
from fairness.promotion.champion import Champion, champion_verdict, compare_models
from fairness.promotion.rules import weigh
from tests.fairness.helpers import advice, split
from tests.samples import loan_settings, loans

pytestmark = pytest.mark.usefixtures("winner_only")


def risks(rows, seed=0, shift=0.6, men=0.5):
    """A calibrated chance of default, which is higher for men by `shift` in log odds. `club` gives sex away."""
    rng = np.random.default_rng(seed)
    male = rng.random(rows) < men
    risk = expit(rng.normal(size=rows) - 1.8 + shift * (male - 0.5))
    columns = {"risk": risk, "club": 2.5 * male + rng.normal(size=rows), "defaulted": rng.random(rows) < risk}
    return pd.DataFrame({"sex": np.where(male, "male", "female"), **columns})


def risk_settings(limit=0.08, threshold=0.25, data=None, **mitigation):
    return {
        "data": {"label": "defaulted", "positive_is": "adverse", "sensitive": "sex", **(data or {})},
        "model": {"score": "risk", "threshold": threshold},
        "require": [{"constraint": "demographic_parity", "by": "sex", "max_gap": limit}],
        "mitigation": {"sensitive_use": "prediction", **mitigation},
    }


def declined(model, rows):
    return pd.Series(model.decide(rows)).groupby(rows.sex.to_numpy()).mean()


NEW = risks(100_000, seed=99)


@pytest.mark.parametrize("level", ["prediction", "inferred"])
def test_a_repair_keeps_the_risk_appetite(level):
    result = audit(risks(6000), risk_settings(sensitive_use=level))
    assert (result.promotable, result.selected, result.objective) == (True, "frontier", "cost")
    assert (result.costs.false_positive, result.costs.false_negative, result.costs.source) == (0.5, 1.5, "cut_off")
    assert advice(result)["implied_costs"]["ratio"] == 3
    before, after = (each.decide(NEW) for each in (result.models["baseline"], result.model))
    assert after.mean() == pytest.approx(before.mean(), abs=0.04)
    assert NEW.defaulted[~after].mean() == pytest.approx(NEW.defaulted[~before].mean(), abs=0.005)
    assert np.ptp(declined(result.model, NEW)) < 0.08


def test_the_costs_are_read_off_a_score_on_any_scale():
    points = risks(20_000).assign(risk=lambda rows: (600 + 40 * logit(rows.risk)).round())
    result = audit(points, risk_settings(threshold=round(600 + 40 * logit(0.25)), methods=[]))
    assert result.costs.false_positive / 2 == pytest.approx(0.25, abs=0.025)


def test_a_named_objective_is_used_and_the_volume_still_binds():
    result = audit(risks(6000), risk_settings(threshold=0.4, limit=0.04, objective="balanced_accuracy"))
    assert result.objective == "balanced_accuracy" and result.costs is None and "implied_costs" not in advice(result)
    assert result.model.decide(NEW).mean() == pytest.approx((NEW.risk >= 0.4).mean(), abs=0.05)


@pytest.mark.slow
def test_the_cut_off_of_a_trained_model_states_its_costs_too():
    settings = risk_settings() | {"model": {"kind": "linear", "threshold": 0.25}}
    result = audit(risks(6000), settings)
    assert result.promotable and result.costs.false_negative == 1.5
    assert result.model.decide(NEW).mean() == pytest.approx(result.models["baseline"].decide(NEW).mean(), abs=0.03)


def test_near_constant_is_judged_on_the_cut_offs_costs():
    rows = risks(6000, shift=0)
    assert audit(rows, risk_settings(methods=[])).promotable
    assert not audit(rows, risk_settings(methods=[], objective="accuracy")).promotable
    noise = rows.assign(risk=rows.risk.to_numpy()[::-1])
    assert not audit(noise, risk_settings(methods=[])).promotable


def test_a_score_is_of_use_although_those_it_refused_have_no_label(monkeypatch):
    monkeypatch.undo()  # the curves must bear such rows too

    def as_booked(rows):
        return rows.assign(defaulted=rows.defaulted.astype(float).mask(rows.risk >= 0.25))

    result = audit(as_booked(risks(8000)), risk_settings())
    assert result.promotable and np.ptp(declined(result.model, NEW)) < 0.08
    assert result.model.decide(NEW).mean() == pytest.approx((NEW.risk >= 0.25).mean(), abs=0.02)
    noise = risks(8000, shift=0).assign(risk=lambda rows: rows.risk.to_numpy()[::-1])
    assert not audit(as_booked(noise), risk_settings(methods=[])).promotable


@pytest.mark.parametrize("method", ["frontier", "exponentiated_gradient"])
@pytest.mark.slow
def test_parity_is_fitted_on_the_rows_with_no_label_too(method):
    def applicants(rows, seed):
        frame = loans(rows, seed, bias=0)
        skill = frame.skill - 0.5 * (frame.sex == "female")
        return frame.assign(
            skill=skill, approved=(skill + np.random.default_rng(seed + 9).logistic(0, 0.3, rows) > 0) * 1.0
        )

    frame, new = applicants(8000, 0), applicants(50_000, 1)
    unknown = (frame.sex == "female") & (frame.skill < -0.5) & (frame.index % 4 > 0)
    require = [{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.1}]
    settings = loan_settings(require=require, mitigation={"methods": [method]})
    result = audit(frame.assign(approved=frame.approved.mask(unknown)), settings)
    assert np.ptp(declined(result.models["baseline"], new)) > 0.15
    assert result.promotable and np.ptp(declined(result.model, new)) < 0.1


@pytest.mark.slow
def test_a_baseline_that_passes_wins():
    outcomes = []
    for seed in range(12):
        result = audit(risks(3000, seed, shift=0.1), risk_settings())
        outcomes.append((result.baseline.assessment.required[0].high <= 0.075, result.selected, result.verdict))
        assert result.line[-1].method == "baseline"
        assert (result.baseline.assessment.verdict == "pass") == (result.promotable and result.selected == "baseline")
    within = [each[1:] for each in outcomes if each[0]]
    assert len(within) >= 6 and set(within) == {("baseline", "pass")}


@pytest.mark.slow
def test_few_rows_pass_near_the_best_thresholds_and_nobody_is_levelled_down():
    plain = (NEW.risk >= 0.25).groupby(NEW.sex).mean()
    results = [audit(risks(3000, seed), risk_settings()) for seed in range(10)]
    assert all(each.promotable and each.data.split.test_share == 0.8 for each in results)
    rates = pd.DataFrame([declined(each.model, NEW) for each in results])
    assert (rates.male < plain.male - 0.02).all() and (rates.male - rates.female).between(0, 0.09).all()
    assert (rates.male - rates.female).mean() > 0.035


@pytest.mark.slow
def test_wrong_passes_are_rare_where_the_baseline_is_just_past_the_limit():
    new = risks(400_000, seed=98, shift=0.3)
    limit = float(np.ptp((new.risk >= 0.25).groupby(new.sex).mean())) - 0.001
    results = [audit(risks(3000, seed, shift=0.3), risk_settings(limit)) for seed in range(20)]
    gaps = [np.ptp(declined(each.model, new)) for each in results if each.verdict == "pass"]
    # More has a chance of 8% at a true rate of 5%. The benchmark `winners` makes 600 such audits.
    assert len(gaps) > 15 and sum(gap > limit for gap in gaps) <= 2


@pytest.mark.slow
def test_where_nothing_passes_the_rule_on_the_limit_is_shown_with_the_rows_that_would_do():
    settings = risk_settings(limit=0.05)
    result = audit(risks(2400, men=0.14), settings)
    assert (result.verdict, result.selected) == ("inconclusive", "frontier") and "on_the_limit" in advice(result)
    [shown] = [each for each in result.alternatives if each.not_chosen is None]
    assert 0.03 < shown.values[0] <= 0.05
    new = risks(50_000, seed=99, men=0.14)
    assert result.model.decide(new).mean() == pytest.approx((new.risk >= 0.25).mean(), abs=0.05)
    need = result.winner.assessment.required[0].rows_needed
    assert (
        need.group == ["male"] and need.rows > 5000 and result.winner.details.rows_needed.group_rows == need.group_rows
    )
    assert sum(audit(risks(need.rows, seed, men=0.14), settings).promotable for seed in range(3)) == 3


def test_one_cut_off_for_everyone_is_the_repair_at_level_training():
    rng = np.random.default_rng(0)
    rows = risks(20_000, shift=0)
    just_over = (rows.sex == "male") & (rng.random(len(rows)) < 0.07)
    rows["risk"] = rows.risk.mask(just_over, rng.uniform(0.25, 0.252, len(rows)))
    result = audit(rows, risk_settings(limit=0.04, sensitive_use="training", max_volume_change=0.08))
    assert (result.promotable, result.selected, result.winner.sensitive_use) == (True, "cut_off", "training")
    assert 0.25 < result.model.rule.threshold < 0.3
    assert (result.model.decide(rows[["risk"]]) == (rows.risk >= result.model.rule.threshold)).all()


@pytest.mark.parametrize("level", ["training", "inferred", "prediction"])
def test_what_one_cut_off_would_take_is_listed_at_every_level(level):
    result = audit(risks(6000), risk_settings(sensitive_use=level))
    [meeting] = [each for each in result.alternatives if each.method == "cut_off" and each.values[0] <= 0.08]
    assert "max_volume_change" in meeting.not_chosen and result.selected != "cut_off"


@pytest.mark.slow
def test_the_volume_binds_every_method():
    methods = ["frontier", "reweighing", "exponentiated_gradient", "feature_search", "correlation_remover"]
    mitigation = {"methods": methods, "sensitive_use": "prediction", "max_volume_change": 0.02}
    result = audit(loans(6000), loan_settings(mitigation=mitigation))
    today = result.baseline.assessment.overall.selection_rate
    assert result.promotable and len(result.candidates) == 6
    for each in result.candidates:
        moved = abs(each.assessment.overall.selection_rate - today) > 0.02
        assert not moved or "max_volume_change" in [guard.guard for guard in each.broken_guards]
    assert not result.winner.broken_guards


@pytest.mark.parametrize("level", ["training", "prediction"])
@pytest.mark.slow
def test_a_rare_decision_is_not_emptied_to_close_its_gap(level):
    for seed in range(3):
        result = audit(risks(5000, seed), risk_settings(limit=0.02, threshold=0.55, sensitive_use=level))
        assert result.model.decide(NEW).mean() == pytest.approx((NEW.risk >= 0.55).mean(), rel=0.3)


def test_tied_scores_are_not_blamed_on_too_few_rows():
    result = audit(risks(8000).assign(risk=lambda rows: (rows.risk * 4).round()), risk_settings(0.03, threshold=2))
    codes = {each.code for each in result.candidate("frontier").reasons}
    assert not result.promotable and codes & {"tied_scores", "guards_in_the_way"} and "too_few_rows" not in codes


def test_levelling_down_is_refused_for_the_parities_of_selection():
    """Few women score near the cut-off, so the cheapest parity only takes approvals from men."""
    rng, male = np.random.default_rng(0), np.arange(12_000) % 2 == 0
    chance = np.where(male, rng.uniform(0.3, 0.62, 12_000), rng.choice([0.05, 0.95], 12_000, p=[0.8, 0.2]))
    chance += rng.normal(0, 0.005, 12_000)
    rows = pd.DataFrame(
        {"sex": np.where(male, "male", "female"), "risk": chance, "defaulted": rng.random(12_000) < chance}
    )
    favourable = {"threshold": 0.5, "data": {"positive_is": "favourable"}, "max_volume_change": 0.1}
    allowed, refused = (audit(rows, risk_settings(**favourable, levelling_down=how)) for how in ("allow", "auto"))
    assert allowed.promotable and allowed.winner.impact.levelling_down
    assert refused.promotable and not refused.winner.impact.levelling_down
    assert declined(refused.model, rows).female > declined(allowed.model, rows).female + 0.01


@pytest.mark.parametrize("kind", ["linear", "random_forest"])
@pytest.mark.slow
def test_a_capacity_is_met_by_the_model_that_is_served(kind):
    mitigation, new = {"select_share": 0.3, "sensitive_use": "training"}, loans(40_000, seed=9)
    model = {"kind": kind, "params": {"n_estimators": 20} if kind == "random_forest" else {}}
    for seed in range(3):
        result = audit(loans(4000, seed), loan_settings(model=model, mitigation=mitigation))
        assert result.models["frontier"].decide(new).mean() == pytest.approx(0.3, abs=0.025)


def test_the_test_share_follows_from_the_groups_and_the_limits_and_from_no_outcome():
    def share(rows, **changes):
        return split(rows, {"name": "a", **risk_settings(data={"path": "x"}, **changes)}).summary.split.test_share

    rows = risks(30_000)
    assert share(rows, limit=0.2) == 0.25 < share(rows, limit=0.1) < share(rows, limit=0.05) == 0.8
    assert share(risks(30_000, men=0.02), limit=0.2) > 0.25
    assert share(rows.assign(defaulted=rows.risk > 0.6, risk=rows.risk**2), limit=0.1) == share(rows, limit=0.1)
    assert split(loans(3000), loan_settings()).summary.split.test_share <= 0.5
    assert split(loans(3000), loan_settings(data={"test_share": 0.1})).summary.split.test_share == 0.1


@pytest.mark.parametrize("data", [{}, {"time": "day"}], ids=["random", "latest"])
@pytest.mark.slow
def test_a_champion_of_a_smaller_test_share_is_compared_on_the_rows_that_neither_saw(data):
    rows = loans(6000, bias=0).assign(day=lambda frame: frame.index // 20)
    tree, plain = {"kind": "sklearn.tree.DecisionTreeClassifier"}, {"mitigation": {"methods": []}}
    old = audit(rows, loan_settings(data=data | {"test_share": 0.25}, model=tree, **plain))
    new = audit(rows, loan_settings(data=data | {"test_share": 0.5}, **plain))
    splits = splits_of(new, frame_as_data(rows, new.settings.data))
    comparison = compare_models(splits, new.model, new, Champion("1", "", old.model, old))
    assert (comparison.rows, comparison.may_have_seen_rows) == (old.data.test_rows, None)
    assert comparison.champion_score == pytest.approx(old.winner.accuracy) and not comparison.champion_is_better


def test_a_champion_does_not_lapse_for_having_fewer_rows_than_its_challenger():
    rows = risks(6000, shift=0).assign(person=range(6000))
    old = audit(rows, risk_settings(0.2, data={"id": "person", "test_share": 0.02}))
    new = audit(rows, risk_settings(data={"id": "person"}))
    splits, champion = (
        splits_of(new, frame_as_data(rows, new.settings.data)),
        Champion("1", "", old.models["baseline"], old),
    )
    assert champion_verdict(splits.unseen_by(old.data.split), new, champion) == "inconclusive"
    comparison = compare_models(splits, new.model, new, champion)
    assert (comparison.champion_verdict, comparison.gained, comparison.lost) == ("pass", 0, 0)
    assert "against_champion" in weigh(new, comparison, uncompared=False).codes
