"""What an audit says of far moves, of a model in the wrong units, and of commas in a threshold."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairness import InputError, audit
from fairness.assessment.criteria import Criteria
from fairness.assessment.task import TASKS
from fairness.auditing.movement import measure_movement
from fairness.config.loading import parse_settings
from fairness.data.cohort import build_cohort
from fairness.data.groups import group_frame
from fairness.results.movement import describe_steps


@pytest.mark.parametrize(
    ("after", "ordered", "sentences"),
    [
        ([3, 1, 0, 2], True, ["The largest move is 3 steps, and 2 rows move by more than one."]),
        ([1, 1, 2, 2], True, ["The largest move is one step."]),
        ([3, 1, 0, 2], False, []),
    ],
)
def test_the_largest_move_is_said_among_ordered_classes(after, ordered, sentences):
    before, groups = np.arange(4), group_frame(pd.DataFrame({"sex": list("ffmm")}), {}, None, None)
    rows = build_cohort(before, groups, (), classes=tuple("ABCD"), ordered=ordered)
    assert (
        describe_steps(measure_movement(rows, before, np.array(after), Criteria(TASKS["multiclass"], ()))) == sentences
    )


def test_a_regressor_in_the_wrong_units_is_no_better_than_a_constant():
    rng = np.random.default_rng(0)
    score = rng.normal(size=2000)
    frame = pd.DataFrame({"score": score, "pay": rng.normal(1000 + 100 * score, 30), "sex": ["f", "m"] * 1000})
    settings = {
        "name": "pay",
        "task": "regression",
        "data": {"path": "pay.csv", "label": "pay", "sensitive": ["sex"]},
        "model": {"score": "score"},
        "require": [{"constraint": "mean_parity", "by": "sex", "max_gap": 90}],
        "explain": {"drivers": False, "subgroups": False},
    }
    result = audit(frame, settings)
    summary = " ".join(result.summary)
    assert not result.promotable and "is no better than a constant" in summary and "near-constant" not in summary


def test_a_comma_inside_a_threshold_is_named():
    def threshold(text):
        return parse_settings(f"model:\n  threshold: {text}\n", Path("config.yaml"))["model"]["threshold"]

    for text in ("[1,000, 2,000]", "[1,500, 2,500]", "[1,000]"):
        with pytest.raises(InputError, match=r"line 2: model\.threshold has a comma inside a number"):
            threshold(text)
    assert threshold("[580,660,740]") == threshold("[580, 660, 740]") == ["580", "660", "740"]
