"""How decisions are really made: a fixed capacity, later rows, a hold-out of one's own, and scores out."""

import numpy as np
import pandas as pd
import pytest

from fairness import InputError, audit
from fairness.auditing.splits import why_test_rows_may_be_seen
from tests.fairness.helpers import split
from tests.samples import loan_settings, loans

NEW = loans(30_000, seed=8)


def dated(rows=2000):
    return loans(rows).assign(applied=pd.Timestamp("2025-01-01") + pd.to_timedelta(np.arange(rows) // 10, "D"))


@pytest.mark.usefixtures("winner_only")
@pytest.mark.slow
def test_a_capacity_binds_every_candidate_and_no_batch():
    methods = ["frontier", "reweighing", "exponentiated_gradient", "grid_search"]
    limit = [{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.08}]
    result = audit(loans(8000), loan_settings(require=limit, mitigation={"methods": methods, "select_share": 0.2}))
    assert result.promotable and result.selected != "baseline" and "select_share" in result.skipped[0].reason
    for model in result.models.values():
        assert model.decide(NEW).mean() == pytest.approx(0.2, abs=0.02)
    assert result.model.decide(NEW.nlargest(100, "skill")).all()


@pytest.mark.slow
def test_the_score_is_the_unmitigated_models_and_the_margin_follows_the_decision():
    result = audit(loans(), loan_settings(mitigation={"methods": ["frontier", "reweighing"]}))
    plain = result.models["baseline"].scores(NEW)
    assert ((plain.score > 0.5) == (plain.prediction == "yes")).all()
    for model in result.models.values():
        table = model.scores(NEW)
        assert table.score.equals(plain.score) and ((table.margin > 0) == model.decide(NEW)).all()
        assert table.margin.corr(NEW.skill) > 0.7 and len(model.scores(NEW[:0])) == 0


def test_the_latest_rows_are_the_test_rows():
    by_share = split(dated(), loan_settings(data={"time": "applied"}))
    assert (
        len(by_share.test.frame) == 500 and by_share.developed.frame.applied.max() < by_share.test.frame.applied.min()
    )
    assert "applied" not in by_share.summary.features
    by_date = split(dated(), loan_settings(data={"time": "applied", "test_from": "2025-07-01"}))
    assert by_date.test.frame.applied.min() == pd.Timestamp("2025-07-01")
    assert why_test_rows_may_be_seen(by_share.summary.split, by_date.summary.split) is None
    assert "earlier time" in why_test_rows_may_be_seen(by_date.summary.split, by_share.summary.split)


def test_months_and_years_order_the_rows_too():
    months = dated().assign(applied=lambda rows: rows.applied.dt.strftime("%Y-%m"))
    splits = split(months, loan_settings(data={"time": "applied", "test_from": "2025-06"}))
    assert set(splits.test.frame.applied) == {"2025-06", "2025-07"}
    years = loans(900).assign(year=np.arange(900) % 3 + 2020)
    assert set(split(years, loan_settings(data={"time": "year", "test_from": 2022})).test.frame.year) == {2022}


def test_a_person_on_both_sides_is_not_trained_on():
    frame = dated()
    frame.loc[1900:, "person"] = frame.person[:100].to_numpy()
    splits = split(frame, loan_settings(data={"time": "applied"}))
    assert not set(splits.developed.frame.person) & set(splits.test.frame.person) and len(splits.test.frame) == 500
    assert any("100 people have rows on both sides" in note for note in splits.notes)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"time": "applied", "test_from": "2030-01-01"}, "no test rows"),
        ({"time": "applied", "test_from": "2020-01-01"}, "no development rows"),
        ({"time": "applied", "test_from": "soon"}, "must be a date"),
        ({"time": "job"}, "dates or numbers"),
        ({"test_from": "2025-02-01"}, "needs time"),
    ],
)
def test_a_split_by_time_that_cannot_be_made_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        audit(dated(), loan_settings(data=data))


@pytest.mark.slow
def test_a_hold_out_of_ones_own_is_the_test_set(tmp_path):
    frame, holdout = loans(2000).drop(columns="person"), loans(1500, seed=3).drop(columns="person")
    pd.concat([holdout, frame[:50]])[holdout.columns[::-1]].to_csv(tmp_path / "holdout.csv", index=False)
    result = audit(frame, loan_settings(data={"id": None, "test_path": str(tmp_path / "holdout.csv")}))
    data = result.data
    assert (data.repeats.suspected, data.development_rows, data.test_rows) == (50, 1950, 1550)
    assert data.features == ["club", "job", "skill", "years"] and result.verdict == "pass"
