"""Where it is in doubt which rows count, a pass must hold both ways; and it must be of a model that still works."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder

from fairness import FairClassifier, assess, audit
from fairness.errors import InputError
from fairness.promotion.champion import Champion, compare_models
from tests.fairness.helpers import advice, split
from tests.fairness.monitoring.test_monitor import assessed as monitored
from tests.samples import scorecard

ROWS = 6000
REQUIRE = [{"constraint": "demographic_parity", "by": "group", "max_gap": 0.1}]
SCORE = {"score": "score", "threshold": 0}
LOTS = np.random.default_rng(1).random(ROWS)
DAYS = np.arange(ROWS) % 100.0


def scored(handicap):
    """A handicap of 0.45 gives a gap of 0.17."""
    rng = np.random.default_rng(0)
    group = rng.choice(["a", "b"], ROWS)
    score = rng.normal(size=ROWS) - handicap * (group == "b")
    repaid = (score + 0.5 * rng.normal(size=ROWS) > 0) * 1
    return pd.DataFrame({"group": group, "score": score, "income": rng.normal(size=ROWS), "repaid": repaid})


def audited(frame, model=SCORE, **data):
    settings = {"data": {"label": "repaid", "sensitive": ["group"], **data}, "model": model, "require": REQUIRE}
    return audit(frame, settings | {"mitigation": {"methods": []}, "explain": {"drivers": False, "subgroups": False}})


def assert_barred(assessment, cause):
    [finding] = assessment.required
    assert finding.high < 0.1 and assessment.verdict == "inconclusive" and finding.cause.code == cause


def with_copied_approvals():
    unfair = scored(0.45).assign(person=np.arange(ROWS))
    return pd.concat([unfair, unfair[(unfair.group == "b") & (unfair.score > 0)]], ignore_index=True)


def with_harmless_copies():
    fair = scored(0).assign(person=np.arange(ROWS))
    return pd.concat([fair, fair[:2000]], ignore_index=True)


def with_empty_files(share):
    frame = scored(0)
    frame.loc[(frame.group == "b") & (share > LOTS), ["score", "income", "repaid"]] = [-3, 0, 0]
    return frame


def test_refusals_with_no_time_buy_no_pass():
    frame = scored(0.45)
    undated = (frame.group == "b") & (frame.score < 0) & (LOTS < 0.45)
    assert_barred(audited(frame.assign(day=np.where(undated, np.nan, DAYS)), time="day").winner.assessment, "undated")
    assert audited(scored(0).assign(day=np.where(LOTS < 0.2, np.nan, DAYS)), time="day").promotable


def test_approvals_that_are_copied_with_their_id_buy_no_pass():
    assert_barred(audited(with_copied_approvals(), id="person").winner.assessment, "copies")
    assert audited(with_harmless_copies(), id="person").promotable


def test_a_join_that_also_changes_a_feature_buys_no_pass():
    frame = with_copied_approvals()
    frame.loc[ROWS:, "income"] += 1
    assert_barred(audited(frame, id="person").winner.assessment, "repeated_ids")


def test_a_model_that_copies_keep_from_passing_does_not_pass_as_the_champion():
    frame = with_copied_approvals().drop(columns="person")
    result = audited(frame)
    assert_barred(result.winner.assessment, "copies")
    splits = split(frame, result.settings.model_dump())
    comparison = compare_models(splits, result.model, result, Champion("1", "", result.model, result))
    assert comparison.champion_verdict == "inconclusive"


def test_assess_counts_each_person_once_too():
    def judged(frame, **options):
        return assess(None, frame.score > 0, frame.group, ids=frame.person, **options)

    assert_barred(judged(with_copied_approvals()), "repeated_ids")
    assert judged(with_copied_approvals(), repeats="people").verdict == "pass"
    assert judged(with_harmless_copies()).verdict == "pass"
    assert judged(with_copied_approvals(), repeats="copies").verdict == "fail"
    with pytest.raises(InputError, match="needs ids"):
        assess(None, [0, 1], ["a", "b"], repeats="copies")


def test_the_monitor_counts_doubtful_repeats_both_ways():
    champion = audited(with_harmless_copies(), id="person")
    assert_barred(monitored(with_copied_approvals(), champion).assessment, "copies")
    assert monitored(with_harmless_copies(), champion).assessment.verdict == "pass"
    champion = audited(scored(0))
    assert monitored(with_empty_files(0.4), champion).assessment.verdict == "fail"
    assert monitored(with_empty_files(0.02), champion).assessment.verdict == "pass"


@pytest.mark.filterwarnings("ignore::fairness.LimitWarning")
@pytest.mark.slow
def test_an_estimator_that_is_assured_holds_without_a_persons_copies():
    def assured_and_gap(frame, **options):
        model = FairClassifier(LogisticRegression(), REQUIRE, "prediction", **options)
        model.fit(frame[["score"]], frame.repaid, frame.group, ids=frame.person)
        once = frame.drop_duplicates()
        rates = pd.Series(model.predict(once[["score"]], once.group)).groupby(once.group.to_numpy()).mean()
        return model.report_["assured"], np.ptp(rates)

    assured, gap = assured_and_gap(with_copied_approvals())
    assert not assured or gap < 0.1
    assured, gap = assured_and_gap(with_copied_approvals(), repeats="people")
    assert assured and gap > 0.1
    assert assured_and_gap(with_harmless_copies())[0]


def test_people_with_an_empty_file_are_not_just_set_aside():
    assert audited(with_empty_files(0.4)).verdict == "fail"
    assert audited(with_empty_files(0.4), repeats="copies").promotable
    assert audited(with_empty_files(0.02)).promotable


@pytest.mark.filterwarnings("ignore::fairness.LimitWarning")
@pytest.mark.slow
def test_an_estimator_counts_people_with_an_empty_file():
    frame, features = with_empty_files(0.4)[:3000], ["score", "income"]
    model = FairClassifier(LogisticRegression(), REQUIRE).fit(frame[features], frame.repaid, frame.group)
    gap = np.ptp(pd.Series(model.predict(frame[features])).groupby(frame.group).mean())
    assert model.report_["copies"] == 0 and (gap < 0.1 or not model.report_["assured"])


def test_people_who_share_a_score_buy_no_pass_by_being_taken_for_copies():
    frame, _ = scorecard(30_000, seed=1)
    [finding] = audited(frame).winner.assessment.required
    assert finding.value == pytest.approx(np.ptp((frame.score >= 0).groupby(frame.group).mean()))
    assert finding.verdict == "fail"


def test_sparse_features_do_not_make_copies_of_people_who_look_alike():
    frame, answers = scorecard(6000)
    model = FairClassifier(LogisticRegression(), REQUIRE, "prediction")
    model.fit(OneHotEncoder().fit_transform(answers[:, :5]), frame.repaid, frame.group)
    assert model.report_["assured"] and model.report_["copies"] == 0


@pytest.mark.filterwarnings("ignore::fairness.LimitWarning")
@pytest.mark.parametrize("repeats", ["auto", "copies"])
def test_an_estimator_allows_for_copies_behind_blank_ids(repeats):
    frame = with_copied_approvals()
    model = FairClassifier(LogisticRegression(), REQUIRE, "prediction", repeats=repeats)
    model.fit(frame[["score"]], frame.repaid, frame.group, ids=frame.person.where(frame.group == "a"))
    once = frame[:ROWS]
    gap = np.ptp(pd.Series(model.predict(once[["score"]], once.group)).groupby(once.group).mean())
    assert gap < 0.1 or (repeats == "auto" and not model.report_["assured"])
    assert model.report_["copies"] == (len(frame) - ROWS if repeats == "copies" else 0)


def test_a_model_that_is_near_constant_on_the_latest_rows_is_not_promotable():
    frame = scored(0).assign(day=DAYS)
    assert audited(frame, {"kind": "linear"}, time="day").promotable
    unfilled = frame.assign(score=frame.score.mask((frame.day >= 75) & (LOTS < 0.97)))
    result = audited(unfilled, {"kind": "linear"}, time="day")
    assert result.verdict == "pass" and not result.promotable and "weak_model" in advice(result)
