"""The split, the choice of the winner, and what the result says beside the verdict."""

import numpy as np
import pandas as pd
import pytest

from fairness.auditing.splits import why_test_rows_may_be_seen
from fairness.constraints import PARITIES
from fairness.data.hashing import hash_frame, hash_rows, uniform
from fairness.training.selection import pareto_front
from tests.data_files import ADULT, public_file
from tests.fairness.helpers import audit, candidate, required, split
from tests.samples import loan_settings, loans, wage_settings, wages

NO_ID = {"id": None, "drop": ["person"]}


def parity(constraint="demographic_parity", by="sex", **limit):
    return {"constraint": constraint, "by": by, **limit}


@pytest.mark.parametrize("data", [{}, NO_ID])
@pytest.mark.slow
def test_the_order_of_rows_and_columns_changes_nothing(data):
    frame = pd.concat([loans(1500), loans(1500)[:300]], ignore_index=True)
    methods = {"methods": ["frontier", "reweighing"]}
    settings = loan_settings(
        data=data, mitigation=methods, model={"kind": "random_forest", "params": {"n_estimators": 8}}
    )
    shuffled = frame.sample(frac=1, random_state=0).reset_index(drop=True)[frame.columns[::-1]]
    assert audit(frame, settings).result == audit(shuffled, settings).result


@pytest.mark.parametrize("data", [{}, NO_ID])
def test_rows_keep_their_side_as_data_grows(data):
    early, late = (split(loans(2000)[:rows], loan_settings(data=data, seed=rows)) for rows in (1000, 2000))
    assert set(early.test.frame.person) == {person for person in late.test.frame.person if person < "P0001000"}
    assert why_test_rows_may_be_seen(early.summary.split, late.summary.split) is None
    resalted = split(loans(2000), loan_settings(data=data | {"split_seed": 1}))
    assert "recipe" in why_test_rows_may_be_seen(late.summary.split, resalted.summary.split)


def test_rewritten_rows_are_noticed():
    before, after = (split(loans(2000).round(digits), loan_settings(data=NO_ID)) for digits in (4, 2))
    assert "rewritten" in why_test_rows_may_be_seen(before.summary.split, after.summary.split)


def test_a_person_stays_on_one_side_and_in_one_fold():
    splits = split(pd.concat([loans(500, seed) for seed in range(3)], ignore_index=True), loan_settings())
    assert not set(splits.development.people) & set(splits.test.people)
    assert pd.Series(splits.development.folds).groupby(splits.development.people).nunique().max() == 1


def test_hashes_never_change():
    """Stored splits and models depend on these very numbers."""
    frame = pd.DataFrame({"n": [1.5, None], "t": ["Ab", "7"]})
    assert uniform(hash_frame(frame), "test", 0).round(6).tolist() == [0.421538, 0.541528]
    assert uniform(hash_rows(np.array([[1.0, 0], [np.nan, 2]])), "draw", 0).round(6).tolist() == [0.79761, 0.085427]


def test_a_fair_baseline_is_not_replaced_by_luck():
    result = audit(loans(bias=0), loan_settings()).result
    assert (result["selected"], result["verdict"], result["promotable"]) == ("baseline", "pass", True)


@pytest.mark.slow
def test_the_number_of_cores_changes_nothing(monkeypatch):
    """The other tests fit on one."""
    frame, settings = loans(1500), loan_settings(mitigation={"methods": ["frontier", "reweighing"]})
    on_one = audit(frame, settings).result
    monkeypatch.setattr("fairness.auditing.preparation.cpu_count", lambda: 3)
    assert split(frame, settings).development.n_jobs == 3
    assert audit(frame, settings).result == on_one


@pytest.mark.slow
def test_a_group_with_no_test_rows_bars_a_pass():
    frame = loans(bias=0)
    in_development = ~frame.person.isin(split(frame, loan_settings()).test.frame.person)
    frame.loc[frame.index[in_development][:3], "sex"] = "other"
    result = audit(frame, loan_settings()).result
    assert result["verdict"] == "inconclusive"
    assert required(result["candidates"][0])[0]["cause"]["data"]["groups"] == [["other"]]
    left_out = audit(frame, loan_settings(data={"min_group_size": 10}))
    assert left_out.result["verdict"] == "pass"
    groups = candidate(left_out, "baseline")["assessment"]["groups"]
    assert [group["group"] for group in groups if group["left_out"]] == [
        ["other"],
        ["other", "north"],
        ["other", "south"],
    ]


@pytest.mark.slow
def test_intersections_bins_and_merges():
    settings = loan_settings(
        data={
            "sensitive": ["sex", "years", "job"],
            "bins": {"years": [15]},
            "merge": {"job": {"office": ["Clerk", "nurse"]}},
        },
        require=[parity(by=["sex", "years"], min_ratio=0.6), parity(by="job", max_gap=0.15)],
        mitigation={"sensitive_use": "prediction"},
    )
    decision = audit(loans(8000), settings)
    groups = {tuple(group["group"]) for group in candidate(decision, "frontier")["assessment"]["groups"]}
    assert {("female", "<15"), ("male", ">=15"), ("office",), ("driver",)} <= groups
    assert (decision.result["selected"], decision.result["verdict"]) == ("frontier", "pass")


@pytest.mark.slow
def test_every_parity_gets_a_curve():
    curves = audit(loans(), loan_settings()).result["curves"]
    assert [curve["constraint"] for curve in curves] == list(PARITIES)
    assert all(len(curve["points"]) >= 10 for curve in curves)
    loosest, *_, tightest = curves[0]["points"]
    assert tightest["value"] < loosest["value"] / 3 and tightest["accuracy"] < loosest["accuracy"]


@pytest.mark.slow
def test_regression_gets_its_curve_and_a_model_that_needs_no_group():
    decision = audit(wages(), wage_settings())
    assert (decision.result["selected"], decision.result["verdict"]) == ("frontier", "pass")
    [curve] = decision.result["curves"]
    values, losses = ([point["development"][key] for point in curve["points"]] for key in ("value", "loss"))
    assert len(values) >= 10 and values == sorted(values, reverse=True) and losses == sorted(losses)
    assert len(decision.models["frontier"].predict(wages(5)[["skill", "years"]])) == 5
    assert "cap" in " ".join(decision.result["summary"])


@pytest.mark.slow
def test_a_loss_limit_below_the_noise_is_out_of_reach():
    require = [{"constraint": "bounded_group_loss", "by": "contract", "max_loss": 0.05}]
    decision = audit(wages(), wage_settings(require=require))
    assert decision.result["verdict"] == "fail"
    assert "Out of reach" in " ".join(decision.result["summary"])
    [attainable] = candidate(decision, "frontier")["details"]["attainable"]
    assert audit(wages(), wage_settings(require=[attainable])).result["verdict"] == "pass"


@pytest.mark.usefixtures("winner_only")
@pytest.mark.slow
def test_limits_that_only_a_near_constant_model_meets_are_named_and_not_promoted():
    require = [parity(max_gap=0.03), parity("equalized_odds", max_gap=0.03), parity(by="region", max_gap=0.2)]
    decision = audit(loans(20_000, bias=3), loan_settings(require=require))
    summary = " ".join(decision.result["summary"])
    assert (decision.result["selected"], decision.result["promotable"]) == ("baseline", False)
    assert "near-constant" in summary and "best constant" in summary and "conflict" in summary
    details = candidate(decision, "frontier")["details"]
    assert [item["by"] for item in details["out_of_reach"]] == [["sex"], ["sex"]]
    assert all(item["max_gap"] > 0.03 for item in details["attainable"])


def test_a_model_no_better_than_a_constant_is_not_promotable():
    frame = loans().assign(approved=np.random.default_rng(3).random(4000) < 0.08)
    result = audit(frame, loan_settings()).result
    assert (result["selected"], result["verdict"], result["promotable"]) == ("baseline", "inconclusive", False)
    assert required(result["candidates"][0])[0]["cause"]["code"] == "constant"
    assert result["advice"][-1]["code"] == "lopsided_labels"


@pytest.mark.slow
def test_small_data_says_how_many_rows_it_would_take():
    decision = audit(loans(600), loan_settings(require=[parity(max_gap=0.05)]))
    need = candidate(decision, "frontier")["details"]["rows_needed"]
    assert decision.result["verdict"] != "pass"
    assert need["group_rows"] > 5 * need["group_rows_now"]
    assert f"{need['group_rows']:,} of them from {need['group'][0]}" in " ".join(decision.result["summary"])


@pytest.mark.slow
def test_gains_and_losses_and_levelling_down():
    lifted = candidate(audit(loans(), loan_settings()), "frontier")["impact"]
    by_name = {group["group"][0]: group for group in lifted["groups"]}
    assert by_name["female"]["favourable_change"] > 0 > by_name["male"]["favourable_change"]
    assert by_name["female"]["gained"] > by_name["female"]["lost"] and not lifted["levelling_down"]

    frame = loans(12_000, bias=0)
    noisy = (frame.sex == "male") & (np.random.default_rng(0).random(len(frame)) < 0.25)
    frame["approved"] = frame.approved.mask(noisy, frame.approved[::-1].to_numpy())
    settings = loan_settings(
        require=[parity("error_rate_parity", max_gap=0.06)],
        mitigation={"sensitive_use": "prediction", "max_volume_change": 1},
    )
    decision = audit(frame, settings)
    [flag] = candidate(decision, "frontier")["impact"]["levelling_down"]
    assert ["female"] in flag["groups"] and flag["note"] in decision.result["summary"]
    assert decision.result["promotable"]  # by default it is refused only for the parities of selection


def test_the_pareto_front():
    assert pareto_front([[1.0, 3.0], [2.0, 2.0], [2.0, 3.0], [1.0, 3.0]]) == [True, True, False, True]


def test_stand_ins_are_named_and_adult_has_no_leak():
    data = {"label": "income", "positive": ">50K", "id": None, "sensitive": ["sex"]}
    record = split(pd.read_csv(ADULT), loan_settings(data=data)).summary
    assert record.stand_ins[0].feature == "relationship" and not record.leaks


def test_a_leak_is_named():
    data = {"label": "two_year_recid", "id": None, "sensitive": ["sex", "race"]}
    result = audit(pd.read_csv(public_file("compas.csv")), loan_settings(data=data, mitigation={"methods": []})).result
    assert [leak["feature"] for leak in result["data"]["leaks"]] == ["is_recid"]
    assert any("'is_recid'" in note for note in result["notes"])


def test_labels_come_back_as_written():
    frame = loans(1000)
    for labels in ([0, 1], [False, True], ["No", "YES"]):
        written = frame.assign(approved=np.take(labels, (frame.approved == "yes").astype(int)))
        decision = audit(written, loan_settings(mitigation={"methods": []}))
        answers = decision.models["baseline"].predict(frame).tolist()
        assert {(type(answer), answer) for answer in answers} == {(type(label), label) for label in labels}
        assert required(candidate(decision, "baseline"))[0]["value"] > 0.1


@pytest.mark.slow
def test_rows_with_no_label_cannot_hide_a_gap():
    frame = loans(6000, bias=0)
    turned_down = (frame.sex == "female") & (frame.index % 3 > 0)
    frame = frame.assign(skill=frame.skill.mask(turned_down, -3), approved=frame.approved.mask(turned_down))
    plain = {"methods": []}
    assert audit(frame.dropna(), loan_settings(mitigation=plain)).result["verdict"] == "pass"
    assert audit(frame, loan_settings(mitigation=plain)).result["verdict"] == "fail"
    errors = loan_settings(mitigation=plain, require=[parity("error_rate_parity", max_gap=0.3)])
    assert "have no label" in required(candidate(audit(frame, errors), "baseline"))[0]["reason"]


def test_a_repeat_of_a_dropped_column_is_dropped_and_a_numeric_id_is_named():
    frame = loans(500).assign(**{"Club (2)": 1, "club (2019)": 2, "ssn": np.arange(500) * 7919})
    splits = split(frame, loan_settings(data={"drop": ["club"]}))
    assert splits.summary.features == ["club (2019)", "job", "skill", "ssn", "years"]
    assert [note[:5] for note in splits.notes] == ["'ssn'"]


def test_dates_as_labels_come_back_as_text():
    frame = loans(500).assign(approved=lambda rows: pd.to_datetime(rows.approved.map({"yes": "2021", "no": "2020"})))
    decision = audit(frame, loan_settings(data={"positive": "2021-01-01 00:00:00"}, mitigation={"methods": []}))
    assert set(decision.models["baseline"].predict(frame)) == {"2020-01-01 00:00:00", "2021-01-01 00:00:00"}
