"""`evenhand assess` with copies, weights, strata and several classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fairness
from fairness.assessment.streaming import files
from fairness.data.reading.tables import Table
from tests.flows.cli.helpers import PLAIN, SCORED, decisions, group, selected


def bounds(result):
    return np.array([[each["value"], each["low"], each["high"]] for each in result["constraints"]])


@pytest.mark.parametrize("flags", [PLAIN, SCORED, "--label y --prediction s --sensitive g --loss squared --max-loss 1"])
def test_a_file_that_is_there_twice_counts_once(assessed, tmp_path, flags):
    rows, folder = decisions(), tmp_path / "exports"
    folder.mkdir()
    for name in ("march.csv", "march (1).csv"):
        rows.to_csv(folder / name, index=False)
    once, twice = assessed(rows, flags), assessed(folder, flags)
    declared = assessed(pd.concat([rows, rows[::-1]]), flags, "--repeats", "copies")
    for result in (twice, declared):
        assert result["rows"] == 600 and bounds(result) == pytest.approx(bounds(once))
        assert result["groups"] == once["groups"]
    assert "'march.csv' is a copy of 'march (1).csv'" in twice["repairs"][0] and declared["copies"] == 600
    assert not once["notes"] and assessed(folder, flags, "--repeats", "people")["rows"] == 1200


@pytest.mark.parametrize("again", [slice(None), slice(150, None)])
def test_rows_that_are_there_twice_all_count_and_buy_no_pass(assessed, again):
    rows, flags = decisions(groups=("a", "b")), "--prediction p --sensitive g --max-gap 0.082"
    twice = pd.concat([rows, rows[again]])
    result, as_people = assessed(twice, flags), assessed(twice, flags, "--repeats", "people")
    assert (assessed(rows, flags)["verdict"], as_people["verdict"]) == ("inconclusive", "pass")
    assert (result["verdict"], result["groups"], result["notes"]) == ("inconclusive", as_people["groups"], [])
    assert result["constraints"][0]["cause"] == {"code": "copies", "data": {"rows": len(rows[again])}}


@pytest.mark.parametrize("columns", [["y", "p", "g"], ["y", "p", "g", "h", "age"]])
def test_people_who_look_alike_all_count(assessed, columns):
    rows = decisions(6000)[columns]
    result = assessed(rows, PLAIN)
    assert (result["rows"], result["verdict"], result["notes"]) == (6000, "pass", [])
    assert assessed(rows, PLAIN, "--repeats", "copies")["rows"] == len(rows.drop_duplicates())


@pytest.mark.parametrize("columns", [["p", "g", "person"], ["p", "g", "person", "s"]])
def test_approvals_that_a_join_copied_buy_no_pass(assessed, columns):
    rows, flags = selected(a=(1500, 3000), b=(1000, 3000)), "--prediction p --sensitive g --id person"
    rows = rows.assign(person=rows.index, s=np.random.default_rng(0).random(len(rows)))[columns]
    joined = pd.concat([rows, rows[(rows.g == "b") & (rows.p == 1)]])
    result = assessed(joined, flags)
    assert result["verdict"] == "inconclusive" and result["constraints"][0]["cause"]["code"] in (
        "copies",
        "repeated_ids",
    )
    assert assessed(joined, flags, "--repeats", "people")["verdict"] == "pass"


def test_copies_of_rows_with_no_id_buy_no_pass(assessed):
    rows = selected(a=(1500, 3000), b=(1000, 3000))
    rows = rows.assign(person=rows.index.where(rows.index % 3 == 0), s=np.random.default_rng(0).random(len(rows)))
    joined = pd.concat([rows, rows[(rows.g == "b") & (rows.p == 1) & rows.person.isna()]])
    result = assessed(joined, "--prediction p --sensitive g --id person")
    assert (result["rows"], result["constraints"][0]["cause"]["code"]) == (len(joined), "copies")


def test_people_with_an_empty_file_all_count(assessed):
    rows, flags = decisions(6000, groups=("a", "b")), "--prediction p --sensitive g"
    empty_files = pd.DataFrame([{"y": 0, "p": 0, "s": 0.0, "g": "b", "h": "north", "age": 0}] * 1500)
    result = assessed(pd.concat([rows, empty_files]), flags)
    assert (result["verdict"], result["rows"]) == ("fail", 7500)
    assert assessed(pd.concat([rows, empty_files]), flags, "--repeats", "copies")["verdict"] == "pass"


def test_a_large_source_is_searched_on_a_sample(assessed, monkeypatch):
    monkeypatch.setattr(files, "MOST_ROWS", 20_000)
    rows, flags = selected(a=(7500, 15_000), b=(5000, 15_000)), "--prediction p --sensitive g"
    rows["income"] = np.random.default_rng(0).random(len(rows))
    joined = pd.concat([rows, rows[(rows.g == "b") & (rows.p == 1)]])
    assert assessed(joined, flags)["constraints"][0]["cause"]["code"] == "copies"
    honest = assessed(decisions(30_000), flags)
    assert (honest["verdict"], honest["notes"]) == ("pass", [])


def test_twins_are_sampled_together_whether_or_not_their_batch_has_a_blank():
    incomes = np.repeat(np.random.default_rng(0).permutation(500), 2).reshape(-1, 2).T.ravel()
    whole, with_blank = pd.DataFrame({"income": incomes}), pd.DataFrame({"income": [*incomes, np.nan]})
    sample = files._sample([Table(frame, {}, (), {}) for frame in (whole, with_blank)], one_in=4)
    assert set(sample.income.value_counts()) == {4}


def test_a_source_that_cannot_be_searched_must_pass_as_if_it_were_there_twice(assessed, monkeypatch):
    monkeypatch.setattr(files, "MOST_ROWS", 100)
    rows, flags = decisions(groups=("a", "b"))[["p", "g", "h"]], "--prediction p --sensitive g --max-gap 0.082"
    assert assessed(pd.concat([rows, rows]), flags)["constraints"][0]["cause"]["code"] == "unsearched"


@pytest.mark.parametrize("added", [np.arange(1200), np.repeat(["2026-01-01", "2026-02-01"], 600)])
def test_a_row_number_or_a_date_of_loading_hides_no_copies(assessed, added):
    twice = pd.concat([decisions(groups=("a", "b"))] * 2).assign(added=added)
    assert (
        assessed(twice, "--prediction p --sensitive g --max-gap 0.082")["constraints"][0]["cause"]["code"] == "copies"
    )


def test_identical_files_of_different_partitions_all_count(assessed, tmp_path):
    for name in "ab":
        (tmp_path / "table" / f"g={name}").mkdir(parents=True)
        decisions()[["p", "s"]].to_parquet(tmp_path / "table" / f"g={name}" / "part.parquet")
    assert assessed(tmp_path / "table", "--prediction p --sensitive g")["rows"] == 1200


@pytest.mark.parametrize(("chosen", "code"), [(0, 5), (2000, 5), (1000, 0)])
def test_constant_decisions_do_not_pass_a_check(assess, chosen, code):
    assert assess(selected(a=(chosen, 2000), b=(chosen, 2000)), "--prediction p --sensitive g --check").code == code


@pytest.mark.parametrize("with_ids", [False, True])
@pytest.mark.parametrize("multiclass", [False, True])
@pytest.mark.slow
def test_batches_give_what_python_gives(assessed, tmp_path, multiclass, with_ids):
    rows = decisions(3000).assign(w=np.random.default_rng(1).lognormal(size=3000), person=np.arange(3000) // 2)
    rows = rows.mask((np.random.default_rng(2).random(rows.shape) < 0.02) & rows.columns.isin(["y", "p", "g", "age"]))
    flags = f"{PLAIN} --weight w --within age --within h --bins age=40"
    if multiclass:
        rows, flags = rows.assign(y=rows.y + (rows.s > 0.8), p=rows.p + (rows.s > 0.7)), f"{flags} --multiclass"
    for part in range(3):
        rows[part::3].to_csv(tmp_path / f"{part}.csv", index=False)
    expected = fairness.assess(
        rows.y, rows.p, rows[["g"]], sample_weight=rows.w, strata=rows[["age", "h"]], bins={"age": [40]},
        multiclass=multiclass, ids=rows.person if with_ids else None,
    )  # fmt: skip
    result = assessed(tmp_path, flags, *(["--id", "person"] if with_ids else []))
    assert bounds(result) == pytest.approx(bounds(expected.to_dict()), abs=1e-9)
    assert result["constraints"][0]["within"] == ["age", "h"]


def test_scores_are_weighted_too(assessed):
    rows = decisions().assign(w=np.random.default_rng(1).integers(0, 5, 600))
    result, own = assessed(rows, SCORED, "--weight", "w"), rows[rows.g == "a"]
    median, found = rows.s.repeat(rows.w).median(), group(result, "a")
    assert found["auc"] == pytest.approx(roc_auc_score(own.y, own.s, sample_weight=own.w))
    assert result["scores"]["median"] == pytest.approx(median)
    assert found["scoring_rate"] == pytest.approx(np.average(own.s > median, weights=own.w))
    assert sum(band["n"] for band in found["calibration"]) == (own.w > 0).sum()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (f"{PLAIN} --weight h", "must hold numbers"),
        (f"{PLAIN} --weight zero", "0 in every row"),
        (f"{PLAIN} --within age", "--bins age="),
        (f"{PLAIN} --within g", "named twice"),
        (f"{SCORED} --multiclass", "--multiclass"),
        (f"{PLAIN} --within h --loss squared --max-loss 1", "--within"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(assess, flags, message):
    done = assess(decisions().assign(zero=0), flags)
    assert done.code == 2 and message in done.err
