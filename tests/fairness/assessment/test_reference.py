"""A limit with a reference group bars only doing worse than that group."""

import numpy as np
import pandas as pd
import pytest

import fairness
from fairness import InputError
from fairness.results.metric_keys import assessment_metrics
from fairness.results.verdict_wording import describe_verdict


def rows(size=4000, **rates):
    groups = np.repeat(list(rates), size)
    return np.concatenate([np.arange(size) < round(rate * size) for rate in rates.values()]).astype(int), {"g": groups}


def judged(decisions, groups, labels=None, constraint="demographic_parity", positive_is="favourable", **limit):
    limit = {"constraint": constraint, "by": "g", "reference": "ref"} | (limit or {"max_gap": 0.1})
    return fairness.assess(labels, decisions, groups, constraints=[limit], positive_is=positive_is)


@pytest.mark.parametrize(("limit", "value"), [({"max_gap": 0.1}, 0.04), ({"min_ratio": 0.8}, 0.92)])
@pytest.mark.parametrize("positive_is", ["favourable", "adverse"])
def test_a_group_that_does_better_breaks_no_limit(limit, value, positive_is):
    decisions, groups = rows(ref=0.5, worse=0.46, better=0.9)
    result = judged(decisions ^ (positive_is == "adverse"), groups, positive_is=positive_is, **limit)
    [found] = result.required
    assert (found.verdict, found.value, found.worse_off) == ("pass", pytest.approx(value), ["worse"])
    assert found.low < found.value < found.high and found.reference == ["ref"]


@pytest.mark.parametrize("limit", [{"max_gap": 0.1}, {"min_ratio": 0.8}])
@pytest.mark.parametrize("positive_is", ["favourable", "adverse"])
def test_a_group_that_does_worse_fails(limit, positive_is):
    decisions, groups = rows(ref=0.5, worse=0.3, better=0.9)
    [found] = judged(decisions ^ (positive_is == "adverse"), groups, positive_is=positive_is, **limit).required
    assert (found.verdict, found.worse_off) == ("fail", ["worse"])
    assert {*found.highest, *found.lowest} == {"ref", "worse"}


@pytest.mark.parametrize(("limit", "parity"), [({"max_gap": 0.1}, 0), ({"min_ratio": 0.8}, 1)])
def test_where_all_do_better_the_value_is_that_of_parity(limit, parity):
    result = judged(*rows(ref=0.3, a=0.5, b=0.9), **limit)
    [found] = result.required
    assert (found.verdict, found.low, found.value, found.high, found.worse_off) == ("pass", *[parity] * 3, None)
    assert "no group does worse than ref" in describe_verdict(result)[1]


@pytest.mark.parametrize("limit", [{"max_gap": 0.1}, {"min_ratio": 0.5}])
@pytest.mark.parametrize("positive_is", ["favourable", "adverse"])
def test_more_errors_are_worse_whatever_the_positive_means(limit, positive_is):
    def verdict(**error_rates):
        wrong, groups = rows(**error_rates)
        labels = np.arange(len(wrong)) % 2
        return judged(labels ^ wrong, groups, labels, "error_rate_parity", positive_is, **limit).verdict

    assert (verdict(ref=0.1, other=0.3), verdict(ref=0.3, other=0.1)) == ("fail", "pass")


@pytest.mark.parametrize("rates", [(0.2, 0.6), (0.6, 0.2)])
def test_where_neither_way_is_plainly_worse_both_are_barred(rates):
    events, groups = rows(ref=rates[0], other=rates[1])
    selected = np.arange(len(events)) % 2
    assert judged(selected, groups, events, "predictive_parity").verdict == "fail"
    classes = np.where(events, "x", np.where(selected, "y", "z"))
    assert fairness.assess(None, classes, groups, multiclass=True, reference="ref").verdict == "fail"


def test_blanks_count_the_way_that_is_worse_than_the_reference():
    decisions, groups = rows(ref=0.5, other=0.38)
    [found] = judged(np.where(np.arange(8000) < 7300, decisions, np.nan), groups).required  # 700 refusals are blank
    assert found.value < 0.05 and found.high > 0.12 and found.verdict == "inconclusive"


@pytest.mark.parametrize(("rate", "cause"), [(0.0, "ungrouped_breach"), (1.0, None)])
def test_rows_with_no_group_are_held_to_the_reference_alone(rate, cause):
    decisions, groups = rows(ref=0.4, other=0.8, blank=rate)
    frame = pd.DataFrame(groups).assign(p=decisions).replace("blank", None)[:8600]
    [found] = judged(frame.p, frame[["g"]], max_gap=0.2).required
    assert (found.cause and found.cause.code, found.verdict == "pass") == (cause, cause is None)


def test_strata_and_intersections_take_a_reference():
    decisions, groups = rows(ref=0.5, other=0.8)
    frame = pd.DataFrame(groups).assign(h=np.tile(["x", "y"], 4000))
    within = {"constraint": "demographic_parity", "by": "g", "within": "h", "max_gap": 0.1}
    joint = {"constraint": "demographic_parity", "by": ["g", "h"], "max_gap": 0.1}
    for name, verdict in (("ref", "pass"), ("other", "fail")):
        result = fairness.assess(None, decisions, frame, constraints=[within, joint], reference={"g": name, "h": "x"})
        assert [(each.reference, each.verdict) for each in result.required] == [
            ([name], verdict),
            ([name, "x"], verdict),
        ]


@pytest.mark.parametrize(("values", "named"), [(["White ", "Black"], "white"), ([0.0, 1.0], 0), ([True, False], True)])
def test_the_reference_may_be_spelled_as_any_value_may(values, named):
    decisions, groups = np.tile([1, 0], 50), np.tile(values, 50)
    limit = {"constraint": "demographic_parity", "by": "g", "max_gap": 0.1}
    for arguments in ({"reference": named}, {"constraints": [limit | {"reference": named}]}):
        assert fairness.assess(None, decisions, {"g": groups}, **arguments).required[0].value == 1


def test_it_is_logged_apart_from_the_gap_between_all_groups():
    metrics = assessment_metrics(judged(*rows(ref=0.5, worse=0.46, better=0.9)))
    gaps = metrics["demographic_parity/g/gap_to_ref"], metrics["demographic_parity/g/gap"]
    assert gaps == pytest.approx((0.04, 0.44))


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ({"max_gap": 0.1, "reference": "rev"}, "'rev' is not a group of 'g'.*'ref'"),
        ({"max_gap": 0.1, "reference": ["ref", "other"]}, "one value for each column"),
        ({"max_gap": 0.1, "against": "overall"}, "keep one"),
        ({"max_loss": 0.1, "constraint": "bounded_group_loss"}, "is for the parities"),
    ],
)
def test_a_reference_that_means_nothing_is_refused(limit, message):
    decisions, groups = rows(ref=0.5, other=0.5)
    with pytest.raises(InputError, match=message):
        judged(decisions, groups, decisions, **limit)
