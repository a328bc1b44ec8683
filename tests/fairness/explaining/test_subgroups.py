"""Planted subgroups are found, noise is not confirmed, and no condition points to a person."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from fairness import audit
from fairness.assessment.criteria import Criteria
from fairness.assessment.task import CLASSIFICATION
from fairness.data.cohort import Cohort
from fairness.explaining import subgroups
from fairness.explaining.shapley import one_row_each, round_quantiles
from fairness.explaining.subgroups import column_attribute, find_subgroups
from fairness.report.explanation import describe_condition, describe_subgroup
from tests.samples import loan_settings, loans, wage_settings, wages


def applicants(rows, rng):
    return pd.DataFrame(
        {
            "age": rng.integers(18, 70, rows),
            "income": rng.lognormal(10, 1, rows).round(2),
            "job": rng.choice(["clerk", "nurse", "driver", "cook", None], rows),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1000, size=rows), "D"),
            "member": rng.random(rows) < 0.5,
        }
    )


def found_in(frame, wrong, people=None, weights=None, scores=None):
    confirming = (np.arange(len(frame)) if people is None else people) % 4 == 0
    defining = np.intersect1d(one_row_each(people, len(frame)), np.flatnonzero(~confirming))
    attributes = [column_attribute(frame[name], False, defining) for name in frame]
    cohort, outputs = Cohort(np.asarray(wrong).astype(int), people=people, weights=weights), np.zeros(len(frame), bool)
    scores = np.zeros(len(frame)) if scores is None else np.asarray(scores)
    return find_subgroups(attributes, cohort, outputs, scores, confirming, Criteria(CLASSIFICATION, ()), "zero_one")


def members(frame, subgroup):
    inside = pd.Series(True, frame.index)
    for each in subgroup.where:
        column = frame[each.column]
        if each.values is not None:
            inside &= column.astype(str).isin(each.values) | (column.isna() & (None in each.values))
        if each.low is not None:
            inside &= column >= each.low
        if each.high is not None:
            inside &= column < each.high
    return inside


@pytest.mark.parametrize(
    "planted",
    [
        "job == 'clerk' and age >= 50",
        "job.isna() and member",
        "job in ('cook', 'nurse') and 30 <= age < 50 and not member",
        "joined < '2020-06-01' and income >= 20000",
    ],
)
def test_a_planted_subgroup_is_found_and_its_conditions_give_its_rows(planted):
    rng = np.random.default_rng(0)
    frame = applicants(10_000, rng)
    truth = frame.eval(planted, engine="python")
    wrong = rng.random(len(frame)) < np.where(truth, 0.45, 0.1)
    [found] = [each for each in found_in(frame, wrong) if each.confirmed]
    inside = members(frame, found)
    assert (inside & truth).sum() / (inside | truth).sum() > 0.85
    assert (found.n, found.value) == (inside[::4].sum(), pytest.approx(wrong[::4][inside[::4]].mean()))
    assert found.unfavourable_share == 1 and all(each.column in describe_condition(each) for each in found.where)


def test_a_small_subgroup_is_found_beside_a_large_one():
    rng = np.random.default_rng(1)
    frame = applicants(12_000, rng)
    small = frame.eval("job == 'cook' and age < 35")
    wrong = rng.random(len(frame)) < 0.05 + 0.25 * (frame.income > 15_000) + 0.4 * small
    overlaps = [(members(frame, each) == small).mean() for each in found_in(frame, wrong) if each.confirmed]
    assert len(overlaps) == 2 and max(overlaps) > 0.99


@pytest.mark.parametrize("mess", ["none", "people", "weights"])
@pytest.mark.slow
def test_noise_is_seldom_confirmed_even_if_the_search_offers_it(mess, monkeypatch):
    # The search's own price would hide a faulty confirmation.
    offered = [{0: tuple(range(2 + at, 5 + at))} for at in range(5)]
    monkeypatch.setattr(subgroups, "search", lambda *_: iter(offered))
    monkeypatch.setattr(subgroups, "MUCH_WORSE", 0)
    confirmed = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        people = np.arange(1200).repeat(6 if mess == "people" else 1)
        weights = rng.lognormal(0, 1.2, len(people)) if mess == "weights" else None
        frame, wrong = pd.DataFrame({"x": rng.normal(size=1200)[people]}), (rng.random(1200) < 0.25)[people]
        found = found_in(frame, wrong, people, weights)
        assert len(found) == 5
        confirmed += any(each.confirmed for each in found)
    assert confirmed <= 9  # a true rate of 5% gives more once in 35 runs


@pytest.mark.parametrize("mess", ["none", "people", "weights"])
@pytest.mark.slow
def test_close_cases_are_seldom_confirmed_even_if_the_search_offers_them(mess, monkeypatch):
    offered = [{0: tuple(range(2, 3 + at))} for at in range(5)]
    monkeypatch.setattr(subgroups, "search", lambda *_: iter(offered))
    monkeypatch.setattr(subgroups, "MUCH_WORSE", 0)
    worse = confirmed = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        people = np.arange(2400).repeat(4 if mess == "people" else 1)
        weights = rng.lognormal(0, 1, len(people)) if mess == "weights" else None
        x = rng.normal(size=2400)
        margin = 3 * np.exp(x + rng.normal(size=2400))  # those with a low x are the close cases
        wrong = rng.random(2400) < expit(-margin)
        found = found_in(pd.DataFrame({"x": x[people]}), wrong[people], people, weights, -margin[people])
        worse += any(each.least_excess > 0 for each in found)
        confirmed += any(each.confirmed for each in found)
    assert worse > 45 and confirmed <= 6  # a true rate of 5% gives more once in 35 runs


def scored_applicants(blind):
    """The score knows the true odds, except that it is the wrong way round for the `blind`."""
    frame = applicants(12_000, rng := np.random.default_rng(0)).assign(sex=rng.choice(["f", "m"], 12_000))
    frame["odds"] = (frame.age - 44) / 6 + 0.5 * rng.normal(size=len(frame))
    frame["approved"] = rng.random(len(frame)) < expit(frame.odds.mask(frame.eval(blind), -frame.odds))
    return frame


@pytest.mark.parametrize("scale", [expit, lambda odds: expit(4 * odds), lambda odds: 600 + 20 * odds])
@pytest.mark.parametrize("blind", ["age < 0", "job == 'cook' and member"])
@pytest.mark.slow
def test_only_a_blind_spot_is_named_however_the_score_is_scaled(scale, blind):
    frame = scored_applicants(blind)
    settings = loan_settings(data={"id": None, "sensitive": ["sex"]}, mitigation={"methods": []})
    given = {"model": {"score": "odds", "threshold": float(scale(0))}}
    found = [each for each in audit(frame.assign(odds=scale(frame.odds)), settings | given).subgroups if each.confirmed]
    truth = frame.eval(blind)
    assert bool(found) == truth.any()
    for each in found:
        assert truth[members(frame, each)].mean() > 0.95 and each.value > 2 * each.expected
        assert f"{each.expected:.3f} expected from their scores" in describe_subgroup(each)


def test_a_subgroup_that_has_the_surest_scores_to_itself_does_not_set_its_own_standard():
    frame = applicants(10_000, rng := np.random.default_rng(0))
    sure, odds = frame.eval("job == 'cook' and member"), -rng.uniform(0, 5, len(frame))
    wrong = rng.random(len(frame)) < np.where(sure, 0.5, expit(odds))
    [found] = [each for each in found_in(frame, wrong, scores=odds - 10 * sure) if each.confirmed]
    assert (members(frame, found) == sure).all() and found.expected < 0.2


def test_a_trained_model_that_is_right_about_the_odds_has_no_subgroup():
    frame = scored_applicants("age < 0")
    settings = loan_settings(data={"id": None, "sensitive": ["sex"]}, mitigation={"methods": []})
    result = audit(frame, settings)
    assert result.unexplained.subgroups is None and not any(each.confirmed for each in result.subgroups)


@pytest.mark.parametrize("model", [{"kind": "linear"}, {"score": "odds", "threshold": 0}])
@pytest.mark.slow
def test_each_row_is_searched_with_its_own_score_where_some_have_no_label(model, monkeypatch):
    calls = []
    monkeypatch.setattr("fairness.auditing.explanation.find_subgroups", lambda *given: calls.append(given))
    frame = scored_applicants("age < 0")[:3000]
    frame["approved"] = frame.approved.astype(float).mask(frame.index % 3 == 0)
    audit(frame, loan_settings(data={"id": None, "sensitive": ["sex"], "blanks": "at_random"}) | {"model": model})
    [(_, cohort, _, scores, confirming, *_)] = calls
    for side in (confirming, ~confirming):
        assert np.corrcoef(scores[side], cohort.labels[side])[0, 1] > 0.5


def test_a_regressor_may_err_more_on_large_amounts():
    frame, rng = wages(8000), np.random.default_rng(1)
    frame["pay"] = 5 + frame.years + np.exp(0.5 * frame.years) * rng.normal(size=len(frame))
    result = audit(frame, wage_settings(mitigation={"methods": []}))
    assert result.unexplained.subgroups is None and not any(each.confirmed for each in result.subgroups)


def test_the_search_does_not_take_a_person_s_repeated_error_for_a_pattern():
    rng, people = np.random.default_rng(0), np.arange(1500).repeat(5)
    assert found_in(applicants(1500, rng).iloc[people], (rng.random(1500) < 0.5)[people], people) == []


def test_a_few_people_with_many_rows_are_no_subgroup():
    rng = np.random.default_rng(0)
    people = np.concatenate([np.arange(3000), np.arange(3000, 3008).repeat(100)])
    frame, few = applicants(3008, rng).iloc[people].reset_index(drop=True), people >= 3000
    frame.loc[few, ["job", "income"]] = "astronaut", 7_654_321.0
    wrong = few | (rng.random(len(people)) < 0.1)
    for each in found_in(frame, wrong, people):
        assert len(set(people[members(frame, each) & (people % 4 == 0)])) >= 30
        assert "astronaut" not in str(each) and "76543" not in str(each)


def test_an_edge_is_round_or_shared_by_many():
    incomes = np.random.default_rng(0).lognormal(10, 1, 500).round(2)
    edges = round_quantiles(incomes, np.linspace(0, 1, 30))
    assert not (edges % 1000).any() and (incomes > edges.max()).sum() >= 5
    assert set(round_quantiles(np.repeat([0.125, 7.375], 50), np.array([0.2, 0.8]))) == {0.125, 7.375}
    assert len(round_quantiles(incomes[:20], np.array([0.5]))) == 0


def test_an_audit_finds_whom_a_forest_fails_although_it_remembers_its_rows():
    frame = loans(5000, bias=0)
    hidden = (frame.region == "north") & (frame.job == "nurse")
    frame["approved"] = np.where((frame.skill > 0) != hidden & (np.arange(5000) % 5 < 2), "yes", "no")
    model = {"kind": "random_forest", "params": {"n_estimators": 10, "min_samples_leaf": 1}}
    result = audit(frame, loan_settings(model=model, mitigation={"methods": []}))
    first = result.to_dict()["subgroups"][0]
    assert result.verdict == "pass" and first["confirmed"] and first["rate"] == "error_rate"
    assert sorted(first["where"], key=str) == [
        {"column": "job", "values": ["nurse"]},
        {"column": "region", "values": ["north"]},
    ]


def test_where_every_row_is_a_test_row_some_are_kept_back_to_confirm():
    frame = loans(3000, bias=0).assign(points=lambda rows: rows.skill.where(rows.years < 22, -rows.skill))
    result = audit(frame, loan_settings(mitigation={"methods": []}) | {"model": {"score": "points", "threshold": 0}})
    first = result.subgroups[0]
    assert first.confirmed and {"column": "years", "low": 22, "high": None} in first.to_dict()["where"]
    assert first.n < 0.4 * members(frame, first).sum()


def test_a_regressor_s_subgroup_is_by_its_loss():
    first = audit(wages(), wage_settings(mitigation={"methods": []})).subgroups[0]
    assert first.confirmed and first.rate == "squared_loss" and first.value > 2 * first.rest
    assert {"column": "contract", "values": ["part"]} in first.to_dict()["where"]


def test_too_few_rows_are_not_searched():
    result = audit(loans(200), loan_settings(mitigation={"methods": []}))
    assert result.subgroups == [] and "too few rows" in result.unexplained.subgroups
