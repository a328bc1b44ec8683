"""The change in a gap from an earlier model, and its paired interval."""

import numpy as np
import pytest

import fairness
from fairness import InputError
from fairness.results.suppression import suppressed

GAP = {"constraint": "demographic_parity", "by": "g", "max_gap": 0.1}
RATIO = {"constraint": "demographic_parity", "by": "g", "min_ratio": 0.8}


def change(limit, rng, before, after, size=500, repeats=1, weighted=False, **arguments):
    """Both models cut one score, at rates that differ by group."""
    codes = np.arange(len(before)).repeat(size * repeats)
    score = rng.random(size * len(before)).repeat(repeats)
    if repeats > 1:
        arguments["ids"] = np.arange(len(codes)) // repeats
    if weighted:
        arguments["sample_weight"] = rng.lognormal(0, 0.7, len(codes))
    now, previous = (score < np.take(rates, codes) for rates in (after, before))
    return fairness.assess(None, now, {"g": codes}, constraints=[limit], previous=previous, **arguments).required[0]


@pytest.mark.parametrize(
    ("limit", "before", "after", "truth", "design"),
    [
        (GAP, [0.5, 0.3], [0.48, 0.34], -0.06, {}),
        (GAP, [0.5, 0.3], [0.4, 0.4], -0.2, {}),
        (GAP, [0.4] * 5, [0.5, 0.3, 0.4, 0.4, 0.4], 0.2, {"size": 200}),
        (GAP, [0.5, 0.3], [0.5, 0.32], -0.02, {"size": 60}),
        (GAP, [0.5, 0.3], [0.4, 0.35], -0.15, {"size": 150, "repeats": 4}),
        (GAP | {"reference": "0"}, [0.5, 0.4, 0.7], [0.45, 0.5, 0.7], -0.1, {}),
        (GAP | {"against": "overall"}, [0.5, 0.3], [0.44, 0.36], -0.06, {"weighted": True}),
        (RATIO, [0.5, 0.3], [0.5, 0.4], 0.2, {}),
        (RATIO, [0.5, 0.7], [0.5, 0.6], 0.2, {"positive_is": "adverse"}),
    ],
)
@pytest.mark.usefixtures("requirements_only")
@pytest.mark.slow
def test_the_interval_covers_the_true_change(limit, before, after, truth, design):
    rng = np.random.default_rng(0)
    changes = [change(limit, rng, before, after, **design).change for _ in range(100)]  # benchmarks/references: 2,000
    assert np.mean([each.low <= truth <= each.high for each in changes]) >= 0.92
    assert all(each.low <= each.value <= each.high for each in changes)


def test_pairing_shows_a_change_that_the_two_bounds_would_hide():
    found = change(GAP, np.random.default_rng(0), [0.5, 0.3], [0.5, 0.32], size=2000)
    assert (found.change.reading, found.change.since) == ("fairer", "previous")
    assert found.low < found.change.previous < found.high
    assert found.change.previous + found.change.value == pytest.approx(found.value)


@pytest.mark.parametrize(("limit", "sign"), [(GAP, 1), (RATIO, -1)])
def test_a_wider_gap_is_less_fair_and_the_same_decisions_are_no_change(limit, sign):
    rng = np.random.default_rng(0)
    wider, same = (change(limit, rng, [0.5, 0.4], after).change for after in ([0.5, 0.3], [0.5, 0.4]))
    assert (wider.reading, np.sign(wider.value), same.reading, same.value) == ("less_fair", sign, "unclear", 0)


@pytest.mark.parametrize("task", ["binary", "classes", "numbers"])
def test_every_finding_changes_by_the_difference_of_two_assessments(task):
    rng = np.random.default_rng(0)
    groups, strata, truth = rng.choice(list("abc"), 3000), {"s": rng.integers(0, 3, 3000)}, rng.normal(size=3000)
    columns = [truth, truth + rng.normal(size=3000), truth + rng.normal(size=3000) + (groups == "a")]
    arguments = {"loss": "squared", "max_loss": 2}
    if task != "numbers":
        columns = [np.digitize(each, [0] if task == "binary" else [-0.5, 0.5]) for each in columns]
        arguments = {"multiclass": task == "classes", "strata": strata, "min_ratio": 0.8}
    labels, now, previous = columns
    result, earlier = (
        fairness.assess(labels, now, groups, previous=previous, **arguments),
        fairness.assess(labels, previous, groups, **arguments),
    )
    for finding, before in zip(result.constraints, earlier.constraints, strict=True):
        assert finding.change.value == pytest.approx(finding.value - before.value)
    assert result.required[0].change.reading == "fairer"


def test_only_rows_that_both_decided_are_compared_and_too_few_are_not_written():
    groups, now = np.repeat(["a", "b"], 100), np.tile([0.0, 1.0], 100)
    result = fairness.assess(None, now, groups, previous=np.where(np.arange(200) < 102, 1 - now, np.nan))
    assert (result.required[0].change.rows, suppressed(result).required[0].change) == (102, None)
    with pytest.raises(InputError, match="No row has both"):
        fairness.assess(None, np.where(now, now, np.nan), groups, previous=np.where(now, np.nan, now))


def test_many_rows_of_one_person_are_too_few_to_be_written():
    groups, now, rows = np.repeat(["a", "b"], 100), np.tile([0.0, 1.0], 100), np.arange(200)
    result = fairness.assess(None, now, groups, previous=np.where(rows < 110, 1 - now, np.nan), ids=rows // 10)
    assert (result.required[0].change.fewest_people, suppressed(result).required[0].change) == (1, None)
