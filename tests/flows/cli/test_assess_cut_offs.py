"""Scores, at one cut-off or several: in the command, in `assess`, and in an audit."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fairness
from fairness.errors import InputError
from fairness.results.suppression import suppressed
from tests.flows.cli.helpers import SCORED, assert_alike, decisions, group, sheet
from tests.projects import fair_loans
from tests.samples import loan_settings

CUT_OFFS = [580, 660, 740]
BANDED = "--score s --sensitive g --threshold 660 --threshold 580 --threshold 740"


def banded(rows, rng, a=(0.25, 0.25, 0.25, 0.25), b=(0.25, 0.25, 0.25, 0.25)):
    """Scores on the lower edge of each band, with these shares in each group."""
    scores = np.concatenate([rng.choice([500, *CUT_OFFS], rows, p=shares) for shares in (a, b)])
    labels = (rng.random(2 * rows) < scores / 1000).astype(int)
    return pd.DataFrame({"s": scores, "y": labels, "g": np.repeat(["a", "b"], rows), "h": rng.integers(0, 2, 2 * rows)})


@pytest.fixture
def rows():
    """The groups differ at the middle cut-off alone."""
    return banded(2000, np.random.default_rng(0), b=(0.25, 0.45, 0.05, 0.25))


def test_the_worst_cut_off_decides_and_is_named(assess, assessed, rows):
    result = assessed(rows, BANDED)
    finding = result["constraints"][0]
    assert (result["verdict"], finding["cut_off"], finding["worse_off"]) == ("fail", 660, ["b"])
    assert finding["value"] == pytest.approx(np.ptp((rows.s >= 660).groupby(rows.g).mean()))
    assert "at the cut-off 660, which is the worst" in " ".join(assess(rows, BANDED).out.split())
    assert assessed(rows, "--score s --sensitive g --threshold 580 --threshold 740")["verdict"] == "pass"


@pytest.mark.parametrize("more", [{}, {"min_ratio": 0.8, "positive_is": "adverse"}, {"reference": "b"}, "messy"])
def test_several_cut_offs_give_the_worst_of_each_alone(rows, more):
    if more == "messy":
        rows = rows.assign(s=rows.s.mask(rows.index % 90 == 0), y=rows.y.mask(rows.index % 70 == 0))
        more = {"strata": rows[["h"]], "sample_weight": 1.5 + rows.index % 3, "ids": rows.index // 2}
    together, *alone = (fairness.assess(rows.y, rows.s, rows.g, threshold=at, **more) for at in (CUT_OFFS, *CUT_OFFS))
    for finding, *own in zip(*(each.constraints for each in (together, *alone)), strict=True):
        worst, passing, failing = (min, "low", "high") if finding.measure == "ratio" else (max, "high", "low")
        for name in ("value", passing):
            assert getattr(finding, name) == pytest.approx(worst(getattr(each, name) for each in own))
        assert own[CUT_OFFS.index(finding.cut_off)].value == finding.value
        unshared = worst(getattr(each, failing) for each in own)
        assert worst(unshared, getattr(finding, failing)) == unshared
    assert together.overall.selection_rate is None and together.overall.auc == alone[0].overall.auc
    for at, own in zip(together.cut_offs, alone, strict=True):
        assert [each.intervals for each in at.groups] == [each.intervals for each in own.groups]
        assert [
            each.but(cut_off=None) for each in together.comparisons if each.cut_off == at.cut_off
        ] == own.comparisons


@pytest.mark.slow
@pytest.mark.usefixtures("requirements_only")
def test_wrong_fails_are_shared_among_the_cut_offs():
    """A gap of just 0.1 at each of nine cut-offs."""
    rng, scores, groups = np.random.default_rng(0), np.tile(np.arange(10), 2), np.repeat(["a", "b"], 10)
    shares = np.array([[0.15, *[0.1] * 8, 0.05], [0.05, *[0.1] * 8, 0.15]])
    verdicts = [
        fairness.assess(
            None, scores, groups, threshold=range(1, 10), counts=rng.multinomial(20_000, shares).ravel(),
            reference="b",
        ).verdict
        for _ in range(300)
    ]  # fmt: skip
    assert verdicts.count("fail") <= 15 and verdicts.count("pass") <= 15


def test_every_table_says_which_cut_off_it_is_about(assess, rows, tmp_path):
    rows.loc[:2, "g"] = "few"
    done = assess(rows, f"{BANDED} --label y --min-share 0.01 --reference g=a", "--out", tmp_path / "out")
    page, written = ((tmp_path / "out" / name).read_text() for name in ("report.html", "result.json"))
    lines = {(line["measure"], line["category"]): line for line in sheet(tmp_path / "out")}
    for at, figures in zip(CUT_OFFS, json.loads(written)["cut_offs"], strict=True):
        assert page.count(f"By g, at the cut-off {at}") == 3 and done.out.count(f"g, at the cut-off {at}") == 2
        assert int(lines[f"selection_rate at the cut-off {at}", "b"]["count"]) == (rows.s[rows.g == "b"] >= at).sum()
        assert group(figures, "few")["selected"] is figures["overall"]["selected"] is None
    assert ("selection_rate", "b") not in lines and ("scoring_rate", "b") in lines
    assert pd.read_csv(tmp_path / "out" / "comparisons.csv").cut_off.unique().tolist() == CUT_OFFS

    result = fairness.assess(rows.y, rows.s, rows.g, threshold=CUT_OFFS)
    frame = result.to_frame().set_index(["group", "cut_off"])
    assert len(frame) == 9 and frame.selection_rate["b", 740] == (rows.s[rows.g == "b"] >= 740).mean()
    assert frame.auc["b", 580] == pytest.approx(roc_auc_score(rows.y[rows.g == "b"], rows.s[rows.g == "b"]))
    assert [part.get_suptitle() for part in result.plot().subfigs[1:-1]] == [
        f"Groups at the cut-off {at}" for at in CUT_OFFS
    ]


def test_a_cut_off_that_parts_nobody_bars_a_pass(assessed, rows):
    result = assessed(rows, "--score s --sensitive g --threshold 580 --threshold 0.66")
    assert (result["verdict"], result["constraints"][0]["cause"]["code"]) == ("inconclusive", "idle_cut_off")


def test_a_value_that_is_given_twice_counts_once(assessed, rows):
    flags = "--score s --sensitive g --threshold 660 --max-gap 0.2"
    assert assessed(rows, f"{flags} --threshold 660.0 --max-gap .20") == assessed(rows, flags)


@pytest.mark.parametrize("threshold", [[0.7], [0.3, 0.7]])
@pytest.mark.parametrize("copies", [1, 3])
def test_python_gives_the_result_of_the_command(assessed, tmp_path, threshold, copies):
    rows = decisions(400, groups=("a", "b"))[["y", "s", "g"]].astype({"s": "float32"})
    rows.loc[:9, "s"], rows.loc[10:12, "s"] = np.float32(0.7), np.nan
    rows = pd.concat([rows] * copies, ignore_index=True)
    rows.to_parquet(tmp_path / "rows.parquet")
    flags = " ".join(f"--threshold {each}" for each in threshold)
    theirs = assessed(tmp_path / "rows.parquet", f"--label y --score s --sensitive g --max-gap 0.15 {flags}")
    ours = fairness.assess(rows.y, rows.s, rows.g, max_gap=0.15, threshold=threshold).to_dict()
    assert_alike(ours | {"repairs": []}, theirs | {"repairs": []})


def test_previous_scores_are_cut_at_the_same_cut_offs(assessed, rows):
    rows["old"] = banded(2000, np.random.default_rng(1)).s
    change = assessed(rows, f"{BANDED} --previous old")["constraints"][0]["change"]
    ours = fairness.assess(None, rows.s, rows.g, threshold=CUT_OFFS, previous=rows.old).required[0].change
    assert change["reading"] == "less_fair" and change == pytest.approx(ours.to_dict())
    decided = fairness.assess(None, rows.s, rows.g, threshold=660, previous=rows.s >= 660, previous_threshold=1)
    assert decided.required[0].change.value == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"threshold": []}, "0 values"),
        ({"threshold": "high"}, "Give a number"),
        ({"threshold": [0.5, np.nan]}, "finite"),
        ({"threshold": 0.5, "multiclass": True}, "no multiclass"),
        ({"threshold": 0.5, "loss": "squared", "max_loss": 1}, "no squared"),
        ({"threshold": 0.5, "previous": [7] * 600}, "previous_threshold"),
        ({"threshold": [0.3, 0.5], "previous": [7] * 600, "previous_threshold": 1}, "one threshold at most"),
        ({}, "threshold="),
    ],
)
def test_refusals(arguments, words):
    rows = decisions()
    with pytest.raises(InputError, match=words):
        fairness.assess(rows.y, rows.s, rows.g, **arguments)


def test_no_band_of_calibration_shows_a_handful_of_people(assessed):
    rows = decisions(90)
    joined, whole = (group(assessed(rows, SCORED, "--min-cell", least), "a") for least in ("5", "0"))
    assert min(band["n"] for band in joined["calibration"]) >= 5 > min(band["n"] for band in whole["calibration"])
    assert sum(band["n"] * band["base_rate"] for band in joined["calibration"]) == pytest.approx(
        rows.y[rows.g == "a"].sum()
    )
    assert joined["calibration_error"] == whole["calibration_error"]


@pytest.mark.slow
def test_an_audit_gives_auc_and_calibration_by_group(tmp_path):
    rows, tested = fair_loans(), fair_loans().sample(600, random_state=0)
    tested = tested.assign(person=np.arange(600) + 10**6, sex=["few"] * 3 + tested.sex[3:].tolist())
    tested.to_csv(tmp_path / "test.csv", index=False)
    data = {"test_path": str(tmp_path / "test.csv"), "min_group_size": 30, "sensitive": ["sex"]}
    result = fairness.audit(rows, loan_settings(data=data, mitigation={"methods": ["frontier"]}))
    scores = result.model.scores(tested).score
    for each in (group(result.winner.assessment.to_dict(), name) for name in ("female", "male")):
        own = tested.sex == each["group"][0]
        assert each["auc"] == pytest.approx(roc_auc_score(tested.approved[own] == "yes", scores[own]))
        assert sum(band["n"] * band["mean_score"] for band in each["calibration"]) == pytest.approx(scores[own].sum())
    for candidate in suppressed(result).candidates:
        few = group(candidate.assessment.to_dict(), "few")
        assert (few["auc"], few["calibration"], few["calibration_error"]) == (None, [], None)
    assert "Calibration by sex" in result.save_report(tmp_path / "report.html").read_text()
