"""Small inputs with known answers."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from fairness import InputError, assess
from fairness.results.assessment import Assessment
from fairness.results.metric_keys import assessment_metrics, key_part
from fairness.results.verdict_wording import describe_verdict
from tests.data_files import public_file


def finding(result, constraint, measure=None):
    return next(
        item
        for item in result["constraints"]
        if item["constraint"] == constraint and measure in (None, item["measure"])
    )


def group(result, *name):
    return next(item for item in result["groups"] if item["group"] == list(name))


def selections(**counts):
    """Decisions and groups from name=(selected, total)."""
    decisions = np.concatenate([np.arange(total) < selected for selected, total in counts.values()])
    return decisions, np.repeat(list(counts), [total for _, total in counts.values()])


def test_rates_gap_and_ratio():
    result = assess(None, *selections(women=(2, 10), men=(25, 50)), min_ratio=0.8).to_dict()
    assert [group(result, name)["selection_rate"] for name in ("women", "men")] == [0.2, 0.5]
    assert finding(result, "demographic_parity", "gap")["value"] == pytest.approx(0.3)
    assert finding(result, "demographic_parity", "ratio")["value"] == pytest.approx(0.4)
    assert {item["constraint"] for item in result["constraints"]} == {"demographic_parity"}


def test_propublica_table():
    compas = pd.read_csv(public_file("compas.csv"))
    result = assess(compas.two_year_recid, compas.decile_score >= 5, compas.race).to_dict()
    cells = ("tn", "fp", "fn", "tp")
    assert [group(result, "African-American")[cell] for cell in cells] == [990, 805, 532, 1369]
    assert [group(result, "Caucasian")[cell] for cell in cells] == [1139, 349, 461, 505]
    assert result["verdict"] == "fail"


def test_impact_ratios():
    result = assess(None, *selections(men=(667, 1390), women=(555, 1181))).to_dict()
    assert [round(group(result, name)["impact_ratio"], 3) for name in ("men", "women")] == [1.0, 0.979]


def test_the_ratio_is_on_the_favourable_outcome():
    result = assess(None, *selections(a=(10, 100), b=(40, 100)), min_ratio=0.8, positive_is="adverse").to_dict()
    assert finding(result, "demographic_parity", "ratio")["value"] == pytest.approx(0.6 / 0.9)
    assert group(result, "a")["impact_ratio"] == 1


def test_the_worst_group_loss_fails_and_is_named():
    errors = np.random.default_rng(0).normal(size=(2, 20_000))
    errors *= np.sqrt(np.array([[0.04], [0.07]]) / (errors**2).mean(axis=1, keepdims=True))
    groups = np.repeat(["a", "b"], 20_000)
    result = assess(np.zeros(40_000), errors.ravel(), groups, loss="squared", max_loss=0.05).to_dict()
    loss = finding(result, "bounded_group_loss")
    assert (loss["value"], loss["verdict"], loss["highest"]) == (pytest.approx(0.07), "fail", ["b"])
    assert loss["capped_value"] <= loss["value"] <= loss["high"]


def test_a_loss_beyond_the_cap_bars_a_pass():
    errors = np.full(4000, 0.1)
    errors[0] = 1000
    result = assess(np.zeros(4000), errors, ["a", "b"] * 2000, loss="absolute", max_loss=0.2).to_dict()
    assert finding(result, "bounded_group_loss")["capped_value"] < 0.11
    assert result["verdict"] != "pass"


def test_words_as_decisions():
    result = assess(None, ["yes", "yes", "no", "no"], list("aabb")).to_dict()
    assert finding(result, "demographic_parity")["value"] == 1.0


@pytest.mark.parametrize(
    ("labels", "predictions", "groups", "message"),
    [
        ([1, 2, 1, 2], [1, 2, 2, 1], "aabb", "'1', '2'.*which is positive"),
        ([1, 0, 1, 0], [0.9, 0.8, 0.2, 0.1], "aabb", "threshold"),
        (list("xyzx"), list("xyzx"), "aabb", "'x', 'y', 'z'"),
        ([1, 0, 1, 0], [1, 0, 1, 0], [21.5, 33.1, 47.2, 60.9], "bins.*lower edge"),
        ([1, 0, 1, 0], ["yes", "no", "no", "no"], "aabb", "same values"),
        ([1, 1, 1, 1], [1, 0, 1, 0], "aabb", "only '1'"),
        ([1, 0, 1], [1, 0, 1, 0], "aabb", "numbers of rows"),
        ([], [], "", "no rows"),
    ],
)
def test_unclear_input_is_refused(labels, predictions, groups, message):
    with pytest.raises(InputError, match=message):
        assess(labels, predictions, list(groups))


def test_named_labels_stand_against_the_rest():
    result = assess(list("xyzx"), list("xzzy"), list("aabb"), positive=["x", "y"]).to_dict()
    assert [group(result, "a")[cell] for cell in ("tp", "fn")] == [1, 1]
    assert [group(result, "b")[cell] for cell in ("tp", "tn")] == [1, 1]


def test_a_mistyped_positive_value_is_refused():
    with pytest.raises(InputError, match="'hird'"):
        assess(None, ["hired", "no"], list("ab"), positive="hird")


def test_an_undefined_rate_is_null_and_never_passes():
    result = assess([1, 0, 0, 0] * 500, [1, 0, 0, 0] * 500, list("aabb") * 500).to_dict()
    assert group(result, "b")["tpr"] is None
    odds = finding(result, "equalized_odds")
    assert (odds["verdict"], odds["value"]) == ("inconclusive", None)
    assert odds["cause"] == {"code": "no_rows", "data": {"groups": [["b"]], "rate": "tpr"}}
    json.dumps(result, allow_nan=False)


def test_one_group_never_passes():
    result = assess([0, 1] * 5000, [0, 1] * 5000, ["a"] * 10_000, max_loss=0.2).to_dict()
    assert {item["verdict"] for item in result["constraints"]} == {"inconclusive"}


def test_nobody_selected():
    result = assess(None, *selections(a=(0, 500), b=(0, 500)), min_ratio=0.8).to_dict()
    assert finding(result, "demographic_parity", "gap")["value"] == 0
    assert finding(result, "demographic_parity", "ratio")["value"] is None
    assert group(result, "a")["impact_ratio"] is None
    assert result["verdict"] == "inconclusive"
    assert any("constant" in note for note in result["notes"])


def test_rows_with_no_group_are_counted_apart():
    result = assess([1, 0, 1, 0], [1, 0, 1, 1], {"g": ["a", "a", "b", None]}).to_dict()
    assert (result["rows"], result["unknown"]) == (4, {"g": 1})
    assert sum(item["n"] for item in result["groups"]) == 3


@pytest.mark.parametrize(("unknown", "verdict"), [(1000, "pass"), (3000, "inconclusive")])
def test_many_rows_with_no_group_bar_a_pass(unknown, verdict):
    groups = ["a"] * 4000 + ["b"] * 4000 + [None] * unknown
    assert assess(None, np.arange(len(groups)) % 2, groups, blanks="at_random").verdict == verdict


def test_rows_with_no_label_count_only_where_none_is_needed():
    result = assess([1, 0, None, 1, 0, None], [1, 0, 1, 1, 0, 0], list("aaabbb")).to_dict()
    assert result["unlabelled"] == 2
    assert (group(result, "a")["selection_rate"], group(result, "a")["error_rate"]) == (pytest.approx(2 / 3), 0)


def test_bins_say_which_edge_they_include():
    result = assess(None, [1, 0, 1, 0], {"age": [21.5, 25, 44.9, 45]}, bins={"age": [25, 45]}).to_dict()
    assert [(item["group"], item["n"]) for item in result["groups"]] == [
        (["<25"], 1),
        (["25 to <45"], 2),
        ([">=45"], 1),
    ]


def test_series_are_matched_by_index():
    decisions = pd.Series([1, 1, 0, 0], index=[0, 1, 2, 3])
    groups = pd.Series(list("abab"), index=[0, 2, 1, 3])
    for sensitive in (groups, groups.to_frame("g"), {"g": groups}):
        assert finding(assess(None, decisions, sensitive).to_dict(), "demographic_parity")["value"] == 1.0
    with pytest.raises(InputError, match="indexes"):
        assess(None, decisions, groups.set_axis([4, 5, 6, 7]))
    with pytest.raises(InputError, match="indexes"):
        assess([1, 0, 1, 0], decisions, groups)


def test_one_row_tells_next_to_nothing():
    result = assess(None, *selections(a=(1, 1), b=(5, 10))).to_dict()
    assert group(result, "a")["intervals"]["selection_rate"] == pytest.approx([0.025, 1])


def test_repeating_every_person_does_not_narrow_the_interval():
    decisions, groups = selections(a=(40, 100), b=(75, 150))
    once = finding(assess(None, decisions, groups).to_dict(), "demographic_parity")
    repeated = assess(None, np.tile(decisions, 3), np.tile(groups, 3), ids=np.tile(np.arange(250), 3))
    thrice = finding(repeated.to_dict(), "demographic_parity")
    assert (thrice["low"], thrice["high"]) == pytest.approx((once["low"], once["high"]))


def test_equal_groups_have_an_interval_from_zero():
    gap = finding(assess(None, *selections(**dict.fromkeys("abcd", (50, 100)))).to_dict(), "demographic_parity")
    assert gap["low"] == 0 < gap["high"]


def test_opposite_gaps_do_not_cancel():
    assert finding(assess([1, 0, 1, 0], [1, 0, 0, 1], list("aabb")).to_dict(), "equalized_odds")["value"] == 1.0


def test_spellings_of_one_group_are_joined_and_listed():
    result = assess(None, [1, 0, 1, 0], ["Male", "male ", "Male", "Female."]).to_dict()
    assert [item["n"] for item in result["groups"]] == [1, 3]
    assert any("'male '" in note for note in result["notes"])


def test_the_rows_named_as_needed_settle_the_verdict():
    decisions, groups = selections(a=(50, 100), b=(138, 300))
    need = finding(assess(None, decisions, groups).to_dict(), "demographic_parity")["rows_needed"]
    assert (need["group"], need["to"]) == (["a"], "pass")
    times = -(-need["rows"] // 400)
    assert assess(None, np.tile(decisions, times), np.tile(groups, times)).verdict == "pass"
    assert assess(None, np.tile(decisions, times // 2), np.tile(groups, times // 2)).verdict == "inconclusive"


def test_odd_names_get_distinct_valid_metric_keys():
    from mlflow.utils.validation import _validate_metric_name

    names = ["<25", ">25", "65+", "Müller", "=1+1", "</script>", "..", "a/b", "x" * 300]
    result = assess(None, [0, 1] * len(names), {"age <": names * 2}).to_dict()
    keys = assessment_metrics(Assessment.model_validate(result))
    assert len([key for key in keys if re.match("group/.*/selection_rate", key)]) == len(names)
    for key in keys:
        _validate_metric_name(key)
    assert key_part(["a", "b"]) != key_part(["a_x_b"])


def test_too_many_groups_are_refused():
    with pytest.raises(InputError, match="limit is 1,000"):
        assess(None, [0, 1] * 600, [f"g{number}" for number in range(1200)])


def test_every_limit_that_is_given_gates_or_is_refused():
    y, p, g = np.tile([[0, 0, 1, 1], [0, 1, 0, 1], [0, 1, 1, 0]], 500)
    assert assess(y, p, g, constraints="demographic_parity").verdict == "pass"
    assert assess(y, p, g, constraints="demographic_parity", max_loss=0.05).verdict == "fail"
    with pytest.raises(InputError, match="min_ratio applies"):
        assess(
            y, p, g, constraints={"constraint": "demographic_parity", "by": "sensitive", "max_gap": 0.1}, min_ratio=0.8
        )
    with pytest.raises(InputError, match="rising edges"):
        assess(y, p, g, bins={"sensitive": [0.7, 0.3]})


@pytest.mark.parametrize("limit", [{"max_gap": 0.1}, {"min_ratio": 0.8}])
def test_a_fail_names_the_groups_that_show_it_not_only_a_tiny_extreme(limit):
    groups = np.repeat(["high", "low", "tiny"], [2000, 2000, 3])
    selected = np.r_[np.arange(2000) < 1200, np.arange(2000) < 600, [True] * 3]
    result = assess(
        None, selected, groups, constraints={"constraint": "demographic_parity", "by": "sensitive", **limit}
    )
    [found] = result.required
    assert (found.verdict, found.highest, found.clearest) == ("fail", ["tiny"], [["high"], ["low"]])
    assert "clearest for high against low" in describe_verdict(result)[1]


def test_classes_in_two_codings_are_refused():
    labels, groups = np.tile([1, 2, 3], 200), np.repeat(["a", "b"], 300)
    with pytest.raises(InputError, match="each has a class that the other lacks"):
        assess(labels, labels - 1, groups, multiclass=True)
    assert assess(labels, np.minimum(labels, 2), groups, multiclass=True).rows == 600
