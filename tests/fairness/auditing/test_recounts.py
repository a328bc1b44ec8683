"""Where it is in doubt which rows count, a pass must hold both ways; and it must be of a model that still works."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from fairness import FairClassifier, audit
from fairness.errors import LimitWarning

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


def assert_barred(result, cause):
    [finding] = result.winner.assessment.required
    assert finding.high < 0.1 and result.verdict == "inconclusive" and cause in finding.reason


def with_empty_files(share):
    frame = scored(0)
    frame.loc[(frame.group == "b") & (share > LOTS), ["score", "income", "repaid"]] = [-3, 0, 0]
    return frame


def test_refusals_with_no_time_buy_no_pass():
    frame = scored(0.45)
    undated = (frame.group == "b") & (frame.score < 0) & (LOTS < 0.45)
    assert_barred(audited(frame.assign(day=np.where(undated, np.nan, DAYS)), time="day"), "no 'day'")
    assert audited(scored(0).assign(day=np.where(LOTS < 0.2, np.nan, DAYS)), time="day").promotable


def test_approvals_that_are_copied_with_their_id_buy_no_pass():
    unfair, fair = (scored(handicap).assign(person=np.arange(ROWS)) for handicap in (0.45, 0))
    joined = pd.concat([unfair, unfair[(unfair.group == "b") & (unfair.score > 0)]])
    assert_barred(audited(joined, id="person"), "count once")
    assert audited(pd.concat([fair, fair[:2000]]), id="person").promotable


def test_people_with_an_empty_file_are_not_just_set_aside():
    assert_barred(audited(with_empty_files(0.4)), "different people")
    assert audited(with_empty_files(0.4), repeats="copies").promotable
    assert audited(with_empty_files(0.02)).promotable


def test_an_estimator_is_not_assured_if_the_copies_may_be_people():
    frame = with_empty_files(0.4)[:3000]
    with pytest.warns(LimitWarning, match="may be different people"):
        model = FairClassifier(LogisticRegression(), REQUIRE).fit(frame[["score", "income"]], frame.repaid, frame.group)
    assert not model.report_["assured"]


def test_a_model_that_is_near_constant_on_the_latest_rows_is_not_promotable():
    frame = scored(0).assign(day=DAYS)
    assert audited(frame, {"kind": "linear"}, time="day").promotable
    unfilled = frame.assign(score=frame.score.mask((frame.day >= 75) & (LOTS < 0.97)))
    result = audited(unfilled, {"kind": "linear"}, time="day")
    assert result.verdict == "pass" and not result.promotable and "near-constant" in " ".join(result.summary)
