"""Drafts for classes, bands and amounts."""

import numpy as np
import pytest

from fairness import audit
from fairness.config.loading import load_config
from fairness.drafting.order import guess_order
from tests.samples import GRADES, graded

ROWS = graded(3000)
BANDS = ["--score", "points", "--threshold", 680, "--threshold", 620]


@pytest.mark.parametrize(
    ("label", "classes", "expected"),
    [
        ("grade", ["C", "A", "B"], ["A", "B", "C"]),
        ("rating", ["A", "AAA", "BB", "BBB"], ["AAA", "A", "BBB", "BB"]),
        ("risk", ["High", "Low", "Medium"], ["Low", "Medium", "High"]),
        ("income", ["high", "low", "very_high"], ["very_high", "high", "low"]),
        ("triage", ["mild", "none", "severe"], ["none", "mild", "severe"]),
        ("stars", ["1", "2", "10"], ["10", "2", "1"]),
        ("marital", ["1", "2", "3"], None),
        ("grade", ["A", "A+", "B"], None),
        ("Target", ["Dropout", "Enrolled", "Graduate"], None),
    ],
)
def test_an_order_is_guessed_only_where_it_is_plain(label, classes, expected):
    assert guess_order(label, classes) == expected


@pytest.fixture
def init(evenhand, tmp_path):
    def run(rows, *flags):
        rows.to_csv(tmp_path / "data.csv", index=False)
        return evenhand("init", tmp_path / "data.csv", "--sensitive", "sex", *flags, "--out", tmp_path / "draft.yaml")

    return run


@pytest.mark.parametrize(
    ("columns", "flags", "kind", "order", "parity"),
    [
        (["grade"], [], "classes", None, "demographic_parity"),
        (["grade"], ["--order", "top, middle,bottom"], "classes", tuple(GRADES), "demographic_parity"),
        (["repaid", "points"], BANDS, "bands", None, "demographic_parity"),
        (["limit"], [], "amounts", None, "mean_parity"),
        (["limit", "quote"], ["--score", "quote", "--threshold", 1050], "amounts", None, "demographic_parity"),
    ],
)
@pytest.mark.slow
def test_each_kind_gets_a_draft_that_repairs(init, tmp_path, columns, flags, kind, order, parity):
    rows = ROWS.assign(quote=1000 + 100 * ROWS.skill)[["skill", "club", "sex", *columns]]
    done = init(rows, "--label", columns[0], *flags)
    assert done.code == 0, done.err
    config = load_config(tmp_path / "draft.yaml")
    assert (config.answer_kind, config.data.order, config.require[-1].constraint) == (kind, order, parity)
    result = audit(rows, tmp_path / "draft.yaml")
    assert "frontier" in result.models and not result.skipped and result.verdict != "fail"


def test_a_guessed_order_is_marked_and_a_leak_of_one_class_dropped(init, tmp_path):
    rows = ROWS[["skill", "club", "sex"]].assign(
        risk=ROWS.grade.map({"top": "low", "middle": "medium", "bottom": "high"}),
        review=np.where(ROWS.grade == "bottom", ROWS.club, np.nan),
    )
    assert "order: [low, medium, high]: a guess" in init(rows, "--label", "risk").out
    assert load_config(tmp_path / "draft.yaml").data.drop == ("review",)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--order", "top,bottom"], "--order"),
        (["--order", "top,top"], "--order"),
        (["--multiclass", "--positive", "top"], "--positive"),
        (["--positive-is", "adverse"], "--positive-is"),
        (["--multiclass", "--threshold", 0.5], "--threshold"),
        (["--threshold", 0.5], "--positive"),
    ],
)
def test_flags_that_do_not_fit_classes_are_refused(init, flags, named):
    done = init(ROWS[["skill", "sex", "grade"]], "--label", "grade", *flags)
    assert done.code == 2 and named in done.err
