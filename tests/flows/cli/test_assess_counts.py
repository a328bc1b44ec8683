"""A table of counts gives the result of one row a person, in `assess` and in the command."""

import json

import numpy as np
import pandas as pd
import pytest

import fairness
from fairness.data.counts import quantiles
from fairness.errors import InputError
from tests.flows.cli.helpers import PLAIN, SCORED, assert_alike, group

FOUR = {"g": ["a", "a", "b", "b"], "p": [1, 0, 1, 0], "n": [1000, 9000, 5000, 5000]}
COUNTED = "--prediction p --sensitive g --count n"


@pytest.fixture
def table():
    """With blanks, a group of three people, and rows of nobody whose cells would be refused."""
    rng, rows = np.random.default_rng(0), 300
    score = rng.integers(0, 21, rows) / 20
    frame = pd.DataFrame({
        "y": rng.random(rows) < score, "p": score > 0.4, "old": score > 0.6, "s": score, "n": rng.integers(1, 40, rows),
        "g": rng.choice(["a", "b", "c"], rows), "h": rng.choice(["x", "y"], rows), "w": rng.lognormal(0, 0.5, rows),
        "k": rng.integers(0, 3, rows), "kp": rng.integers(0, 3, rows), "amount": score + rng.standard_t(2.5, rows),
    }).astype({"y": float, "p": float, "old": float})  # fmt: skip
    frame.loc[5, ["g", "n"]] = "tiny", 3
    frame.loc[[10, 11], "y"] = frame.loc[12, ["p", "s"]] = frame.loc[13, "g"] = frame.loc[14, "amount"] = np.nan
    frame.loc[[0, 20, 21], ["n", "g", "y", "k", "w", "s"]] = 0, "nobody", 7, 9, np.nan, 55
    return frame


def people(table):
    return table.loc[table.index.repeat(table.n)].drop(columns="n")


@pytest.mark.parametrize(
    "flags",
    [
        f"{PLAIN} --sensitive h --previous old",
        f"{PLAIN} --within h --min-share 0.01 --reference g=a --min-ratio 0.8",
        f"{SCORED} --blanks at_random --min-share 0.01",
        f"{SCORED} --threshold 0.3 --weight w --within h",
        "--label k --prediction kp --sensitive g --multiclass",
        "--label amount --prediction s --sensitive g --loss squared --max-loss 4 --min-share 0.01",
        "--label amount --prediction s --sensitive h --loss absolute --max-loss 2 --weight w --blanks sampled",
    ],
)
@pytest.mark.slow
def test_the_command_prints_and_writes_what_one_row_a_person_gives(assessed, table, tmp_path, flags):
    counted = assessed(table, flags, "--count", "n", "--out", tmp_path / "counted")
    expanded = assessed(people(table), flags, "--repeats", "people", "--out", tmp_path / "expanded")
    assert_alike(counted, expanded | {"repeats": "auto"})
    counted, expanded = (json.loads((tmp_path / each / "result.json").read_text()) for each in ("counted", "expanded"))
    assert_alike(counted, expanded | {"repeats": "auto"})
    assert "--sensitive g" not in flags or (group(counted, "tiny")["withheld"] and group(counted, "tiny")["n"] == 3)


@pytest.mark.parametrize(
    "arguments",
    [
        lambda rows: {"y_true": rows.y, "y_pred": rows.p, "strata": rows[["h"]], "previous": rows.old},
        lambda rows: {"y_true": rows.y, "y_pred": rows.p, "sample_weight": rows.w},
        lambda rows: {"y_true": rows.y, "y_pred": rows.s, "threshold": [0.3, 0.5], "sample_weight": rows.w},
        lambda rows: {"y_true": rows.amount, "y_pred": rows.s, "loss": "squared", "max_loss": 4, "previous": rows.old},
    ],
)
def test_python_gives_what_one_row_a_person_gives(table, arguments):
    counted, expanded = (
        fairness.assess(sensitive_features=rows.g, counts=rows.get("n"), repeats="people", **arguments(rows))
        for rows in (table, people(table))
    )
    assert_alike(counted.to_dict(), expanded.to_dict())


def test_quantiles_are_those_of_the_repeated_values():
    values, counts, levels = np.array([3.0, np.nan, 1, 8, 5]), np.array([2, 4, 3, 1, 0]), np.linspace(0, 1, 14)
    assert quantiles(values, counts, levels) == pytest.approx(np.nanquantile(np.repeat(values, counts), levels))


@pytest.mark.parametrize("flags", [SCORED, "--label amount --prediction s --sensitive g --loss absolute --max-loss 9"])
def test_billions_of_people_keep_the_figures_and_narrow_the_bounds(assessed, table, flags):
    table = table.dropna().query("g != 'tiny'")
    few, many = (assessed(table.assign(n=table.n * times), flags, "--count", "n") for times in (1, 10**7))
    assert many["rows"] == few["rows"] * 10**7 > 5 * 10**10
    for small, large in zip(few["constraints"], many["constraints"], strict=True):
        assert large["value"] == pytest.approx(small["value"])
    assert many["constraints"][0]["high"] - many["constraints"][0]["low"] < 0.01
    assert group(many, "a")["n"] == group(few, "a")["n"] * 10**7


def test_counts_fail_what_whole_weights_leave_open_and_point_to(assessed):
    counted, weighted = assessed(FOUR, COUNTED), assessed(FOUR, COUNTED.replace("count", "weight"))
    assert (counted["verdict"], group(counted, "a")["n"], counted["warnings"]) == ("fail", 10_000, [])
    assert weighted["verdict"] == "inconclusive" and "--count" in weighted["warnings"][-1]
    assert "as counts" in fairness.assess(None, FOUR["p"], FOUR["g"], sample_weight=FOUR["n"]).warnings[-1]
    assert "--count" not in str(assessed(FOUR | {"n": [1.5, 9, 5, 5]}, COUNTED.replace("count", "weight"))["notes"])


def test_rows_of_a_table_that_look_like_copies_are_people(assessed):
    months = pd.concat([pd.DataFrame(FOUR | {"n": [50, 50, 50, 50], "note": list("wxyz")})] * 4)
    assert assessed(months, COUNTED)["verdict"] == "pass"


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        ([1, -2, 3, 4], "negative in row 2"),
        ([1, 2, 3.5, 4], "not a whole number in row 3"),
        ([1, 2, 3, None], "missing in row 4"),
        ([1, "<5", 3, 4], "must hold numbers"),
        ([0, 0, 0, 0], "0 in every row"),
        ([1, 2, 3, 1e30], "add up to over"),
    ],
)
def test_what_is_no_count_is_refused(assess, counts, words):
    done = assess(FOUR | {"n": counts}, COUNTED)
    assert done.code == 2 and words in done.err
    with pytest.raises(InputError, match=words):
        fairness.assess(None, FOUR["p"], FOUR["g"], counts=counts)


def test_ids_and_copies_are_refused_by_name(assess):
    assert "--count or --id" in assess(FOUR, f"{COUNTED} --id person").err
    assert "--repeats copies" in assess(FOUR, f"{COUNTED} --repeats copies").err
    with pytest.raises(InputError, match="counts or ids"):
        fairness.assess(None, FOUR["p"], FOUR["g"], counts=FOUR["n"], ids=range(4))
