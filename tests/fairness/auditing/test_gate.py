"""The gate on messy data: copies and luck buy no pass, and a winner is a model that someone would ship."""

import numpy as np
import pandas as pd
import pytest

from fairness import audit
from fairness.auditing.advice import advice_on
from fairness.auditing.splits import why_test_rows_may_be_seen
from tests.fairness.helpers import advice, split
from tests.samples import coarse_loans, loan_settings, loans

pytestmark = pytest.mark.usefixtures("winner_only")
NO_ID = {"id": None, "sensitive": ["sex"]}
PLAIN = {"methods": []}
TREE = {"kind": "sklearn.tree.DecisionTreeClassifier"}


def require(limit, constraint="demographic_parity", by="sex"):
    return [{"constraint": constraint, "by": by, "max_gap": limit}]


def anonymous(rows=4000, **more):
    return loans(rows, **more).drop(columns="person")


def true_gap(model, new):
    return np.ptp(pd.Series(model.decide(new)).groupby(new.sex.to_numpy()).mean())


def test_an_export_that_is_declared_to_be_there_twice_is_audited_as_one():
    data = NO_ID | {"repeats": "copies"}
    settings = loan_settings(data=data, model=TREE, mitigation=PLAIN, require=require(0.1, "error_rate_parity"))
    once, twice = (audit(pd.concat([anonymous(1000)] * times), settings) for times in (1, 2))
    assert twice.candidates == once.candidates and twice.data.test_digest == once.data.test_digest
    assert (twice.data.rows, twice.data.repeats.read_as, twice.data.repeats.copies) == (2000, "copies", 1000)
    assert any("1,000 rows are copies" in note for note in twice.notes)
    assert why_test_rows_may_be_seen(once.data.split, twice.data.split) is None


@pytest.mark.parametrize("column", [{"drop": ["row"]}, {"drop": ["row"], "repeats": "copies"}])
def test_suspected_copies_all_count_and_stay_on_one_side(column):
    frame = pd.concat([anonymous(500)] * 2).assign(row=np.arange(1000))
    splits = split(frame, loan_settings(data=NO_ID | column))
    assert (splits.summary.repeats.copies, splits.summary.repeats.suspected) == (0, 500)
    assert len(splits.test) + len(splits.developed) == 1000 and not splits.notes
    assert not set(splits.test.frame.row % 500) & set(splits.developed.frame.row % 500)
    assert pd.Series(splits.development.folds).groupby(splits.developed.frame.row % 500).nunique().max() == 1


def test_a_small_group_that_is_copied_five_times_buys_no_pass():
    frame, rng = anonymous(3000, bias=0), np.random.default_rng(0)
    frame["approved"] = np.where(frame.skill > 0, "yes", "no")
    frame.loc[:119, ["sex", "approved"]] = np.c_[["other"] * 120, rng.choice(["yes", "no"], 120)]
    frame = pd.concat([frame, *[frame[:120]] * 4])
    limit = {"model": TREE, "mitigation": PLAIN, "require": require(0.15, "error_rate_parity")}
    assert audit(frame, loan_settings(data=NO_ID | {"repeats": "people"}, **limit)).verdict == "pass"
    assert audit(frame, loan_settings(data=NO_ID, **limit)).verdict != "pass"


@pytest.mark.slow
def test_people_who_look_alike_still_pass():
    result = audit(coarse_loans(20_000), loan_settings(data=NO_ID, require=require(0.08)))
    assert result.promotable and (result.data.repeats.read_as, result.data.repeats.copies) == ("people", 0)
    assert true_gap(result.model, coarse_loans(100_000, seed=1)) < 0.08


def test_a_model_of_the_old_split_may_have_seen_the_copies():
    frame = pd.concat([anonymous(500)] * 2)
    old, new = (split(frame, loan_settings(data=NO_ID | {"repeats": how})).summary.split for how in ("people", "auto"))
    as_released = type(old).model_validate({key: value for key, value in old.to_dict().items() if key != "repeats"})
    assert "identical rows" in why_test_rows_may_be_seen(as_released, new)


def test_lucky_test_rows_buy_no_pass():
    frame, settings = loans(6000, bias=0.8), loan_settings(mitigation=PLAIN, require=require(0.1))
    on_test = frame.person.isin(split(frame, settings).test.frame.person)
    lucky = frame.assign(club=frame.club.mask(on_test, 1.3))  # the test rows alone show no gap
    result = audit(lucky, settings)
    [finding] = result.winner.assessment.required
    assert finding.high < 0.1 and result.verdict == "inconclusive" and finding.cause.code == "contradicted"


def test_planned_audits_widen_the_bound_that_decides_a_pass():
    same_rows = {"data": {"test_share": 0.25}, "mitigation": PLAIN}
    one, twelve = (audit(loans(bias=0), loan_settings(**same_rows, planned_audits=count)) for count in (1, 12))
    first, second = (result.winner.assessment.required[0] for result in (one, twelve))
    assert (second.high - second.value) / (first.high - first.value) == pytest.approx(2.638 / 1.645, rel=0.03)
    assert second.low == first.low and advice(twelve)["planned_audits"] == {"audits": 12}


@pytest.fixture(scope="module")
def lined_up():
    return audit(loans(), loan_settings())


def test_rules_are_tested_in_order_and_the_last_that_passes_is_shipped(lined_up):
    verdicts = [rule.verdict for rule in lined_up.line]
    passes = verdicts.count("pass")
    assert passes > 1 and set(verdicts[:passes]) == {"pass"} and not any(verdicts[passes + 1 :])
    assert [rule.shipped for rule in lined_up.line].index(True) == passes - 1
    accuracies = [rule.development.accuracy for rule in lined_up.line]
    assert lined_up.line[-1].method == "baseline" and max(accuracies) == accuracies[-1]
    assert np.diff(accuracies).min() > -0.002 and lined_up.winner.development.accuracy == accuracies[passes - 1]
    assert lined_up.winner.not_chosen is None and lined_up.baseline.not_chosen_cause.code == "breaks_limit"


@pytest.mark.slow
def test_few_test_rows_cost_a_little_accuracy_and_never_most_of_it():
    for seed in range(4):
        result = audit(loans(3000, seed, bias=0.6), loan_settings(require=require(0.07)))
        kept = (result.winner.accuracy - result.constant.accuracy) / (
            result.baseline.accuracy - result.constant.accuracy
        )
        assert result.promotable and kept > 0.85 and "stopped_early" not in advice(result)


def test_a_winner_far_short_of_the_rule_on_the_limit_is_pointed_out(lined_up):
    development, last = split(loans(), loan_settings()).development, lined_up.line[-2]
    far_better = last.but(shipped=False, development=last.development.but(accuracy=0.9))
    stopped = lined_up.but(line=[*lined_up.line[:-2], far_better, lined_up.line[-1]])
    assert [each.code for each in advice_on(stopped, development)] == ["stopped_early"]
    assert "stopped_early" not in advice(lined_up)


def test_the_test_rows_cannot_change_the_line(lined_up):
    frame = loans()
    on_test = frame.person.isin(split(frame, loan_settings()).test.frame.person)
    spoiled = frame.assign(approved=frame.approved.mask(on_test, "no"), skill=frame.skill.mask(on_test, 9.0))
    other = audit(spoiled, loan_settings())
    assert [rule.development for rule in other.line] == [rule.development for rule in lined_up.line]


@pytest.mark.slow
def test_the_gate_is_planned_for_test_rows_with_no_label_too():
    frame = loans(3000)
    on_test = frame.person.isin(split(frame, loan_settings()).test.frame.person)
    hidden = frame.assign(approved=frame.approved.mask(on_test & (frame.index % 2 == 0)))
    whole, half = (audit(rows, loan_settings()) for rows in (frame, hidden))
    assert half.line == whole.line and half.verdict == "pass"


@pytest.mark.slow
def test_a_lottery_cannot_win():
    mitigation = {"methods": ["threshold_optimizer"], "sensitive_use": "prediction", "max_volume_change": 1}
    frame, limit = loans(8000, bias=0), require(0.15, "equalized_odds")
    frame["skill"] += np.where(frame.sex == "male", 0, 3 * np.random.default_rng(1).normal(size=8000))
    refused = audit(frame, loan_settings(mitigation=mitigation, require=limit))
    lottery = refused.candidate("threshold_optimizer")
    assert lottery.assessment.verdict == "pass" and lottery.drawn_share > 0.2
    assert (refused.selected, refused.promotable) == ("baseline", False)
    assert [guard.guard for guard in lottery.broken_guards] == ["max_drawn_share"]
    assert advice(refused)["cannot_win"]["model"] == "threshold_optimizer"
    allowed = audit(frame, loan_settings(mitigation=mitigation | {"max_drawn_share": 1}, require=limit))
    assert allowed.selected == "threshold_optimizer" and "draws" in advice(allowed)

    nudged = [allowed.model.decide(frame.assign(skill=frame.skill + 1e-4 * cent)) for cent in range(11)]
    drawn_refusals = allowed.model.rule.drawn(allowed.model.interface.inputs(frame)) & ~nudged[0]
    assert np.any(nudged, axis=0)[drawn_refusals].mean() < 0.02


def test_a_small_group_gets_no_lottery_and_is_told_what_would_do():
    frame = loans(2400, bias=0.6)
    frame = pd.concat([frame[frame.sex == "male"], frame[frame.sex == "female"][:220]])
    result = audit(frame, loan_settings(require=require(0.2, "equalized_odds")))
    details = result.candidate("frontier").details
    assert result.winner.drawn_share <= 0.05
    assert details.rows_needed.group == ["female"] and details.attainable[0].max_gap > 0.2


@pytest.mark.slow
def test_max_drop_caps_the_loss(lined_up):
    drop = lined_up.baseline.accuracy - lined_up.winner.accuracy
    capped = audit(loans(), loan_settings(mitigation={"max_drop": drop / 4}))
    assert (capped.selected, capped.promotable) == ("baseline", False)
    assert capped.candidate("frontier").broken_guards[0].guard == "max_drop"
    assert audit(loans(), loan_settings(mitigation={"max_drop": 3 * drop})).selected == "frontier"


@pytest.mark.slow
def test_parity_that_helps_no_one_can_be_refused():
    frame = loans(12_000, bias=0)
    noisy = (frame.sex == "male") & (np.random.default_rng(0).random(len(frame)) < 0.25)
    frame["approved"] = frame.approved.mask(noisy, frame.approved[::-1].to_numpy())
    mitigation = {"sensitive_use": "prediction", "levelling_down": "refuse", "max_volume_change": 1}
    result = audit(frame, loan_settings(require=require(0.06, "error_rate_parity"), mitigation=mitigation))
    assert (result.selected, result.promotable) == ("baseline", False)
    in_the_way = next(each for each in result.candidate("frontier").reasons if each.code == "guards_in_the_way")
    assert in_the_way.data["guards"] == ["levelling_down"]
    mitigation["levelling_down"] = "allow"
    allowed = audit(frame, loan_settings(require=require(0.06, "error_rate_parity"), mitigation=mitigation))
    assert allowed.candidate("frontier").impact.levelling_down and not allowed.candidate("frontier").broken_guards


def test_a_candidate_that_is_worse_on_both_counts_cannot_win():
    limit = [{"constraint": "bounded_group_loss", "by": "sex", "max_loss": 0.05}]
    result = audit(loans(), loan_settings(require=limit, mitigation={"methods": ["reweighing"]}))
    plain, other = result.candidates
    assert other.accuracy < plain.accuracy and other.assessment.required[0].value > plain.assessment.required[0].value
    assert result.selected == "baseline"
