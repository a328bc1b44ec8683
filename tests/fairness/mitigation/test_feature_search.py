"""Refitting without the drivers finds the model that needs no stand-in, within its budget."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from fairness import audit
from fairness.model.store import load_model, save_model
from fairness.report.pages import report_page
from tests.samples import loan_settings, loans

SEARCH = {"methods": ["feature_search"]}


def with_two_stand_ins(rows, seed=0):
    frame = loans(rows, seed)
    male = (frame.sex == "male") != (np.random.default_rng(seed + 100).random(rows) < 0.1)
    return frame.assign(job=np.where(male, "Driver", "Nurse"))


class Counting(LogisticRegression):
    fits = []

    def fit(self, X, y):
        self.fits.append(len(y))
        return super().fit(X, y)


def raw(booster):
    return {"kind": "tests.fairness.mitigation.learners:named_columns", "inputs": "raw", "params": {"booster": booster}}


@pytest.mark.parametrize(
    "model", [{"kind": "linear"}, raw("linear"), raw("xgboost")], ids=["encoded", "raw", "booster"]
)
@pytest.mark.slow
def test_the_winner_does_without_both_stand_ins_and_does_not_ask_for_them(model, tmp_path):
    mitigation = SEARCH | {"max_volume_change": 0.1}  # the small booster's scores tie in large blocks
    result = audit(with_two_stand_ins(4000), loan_settings(mitigation=mitigation) | {"model": model})
    assert (result.verdict, result.selected, set(result.winner.without)) == ("pass", "feature_search", {"club", "job"})
    alone = [each for each in result.alternatives if each.without in (["club"], ["job"])]
    assert len(alone) == 2 and all(each.values[0] > 0.15 and each.turn is None for each in alone)
    assert [each.column for each in result.feature_profile] == ["skill", "years"]
    assert {each.feature for each in result.winner.drivers[0].features} == {"skill", "years"}

    save_model(result.model, tmp_path)
    new = with_two_stand_ins(5000, seed=1)
    table = load_model(tmp_path).scores(new[["skill", "years"]])
    assert (table.prediction == result.model.predict(new)).all() and ((table.margin > 0) == (table.score > 0.5)).all()
    assert np.ptp(pd.Series(table.margin > 0).groupby(new.sex).mean()) < 0.05


@pytest.mark.parametrize("budget", [4, 11])
@pytest.mark.slow
def test_it_keeps_its_budget_and_fits_on_development_rows_alone(budget):
    Counting.fits.clear()
    model, mitigation = {"kind": f"{__name__}:Counting"}, SEARCH | {"feature_search_fits": budget}
    result = audit(with_two_stand_ins(1500), loan_settings(model=model, mitigation=mitigation))
    assert len(Counting.fits) == 4 + budget // 4 * 4 and max(Counting.fits) == result.data.development_rows
    assert f"made {budget // 4 * 4} of the {budget} fits" in report_page(result)


def test_it_is_skipped_where_nothing_can_be_dropped_or_refitted():
    frame = loans(600)
    alone = audit(frame, loan_settings(data={"drop": ["skill", "years", "job"]}, mitigation=SEARCH))
    given = audit(frame, loan_settings(mitigation=SEARCH) | {"model": {"score": "skill", "threshold": 0}})
    assert [each.skipped[0].cause.code for each in (alone, given)] == ["one_feature", "needs_retraining"]
