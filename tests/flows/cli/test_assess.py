"""`evenhand assess` on inputs with known answers."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_score, roc_auc_score

import fairness
from tests.data_files import public_file
from tests.flows.cli.helpers import ODD_NAMES, PLAIN, SCORED, decisions, group, required, selected, sheet

UNLABELLED = "--prediction p --sensitive g"


def test_propublica_table(assessed):
    flags = "--label two_year_recid --score decile_score --threshold 5 --sensitive race --positive-is adverse"
    result = assessed(public_file("compas.csv"), flags)
    cells = {
        name: [group(result, name)[key] for key in ("tn", "fp", "fn", "tp")]
        for name in ("African-American", "Caucasian")
    }
    assert cells == {"African-American": [990, 805, 532, 1369], "Caucasian": [1139, 349, 461, 505]}
    assert (result["rows"], result["verdict"]) == (7214, "fail")


def test_resume_callbacks(assessed):
    result = assessed(public_file("resume_callbacks.csv"), "--prediction received_callback --sensitive race")
    assert [(each["selected"], each["n"]) for each in result["groups"]] == [(157, 2435), (235, 2435)]
    assert round(group(result, "black")["impact_ratio"], 3) == 0.668
    assert list(required(result)) == [("demographic_parity", "race", "gap")]


def test_worked_gap_and_ratio(assessed):
    found = required(assessed(selected(women=(2, 10), men=(25, 50)), UNLABELLED, "--min-ratio", 0.8))
    assert [item["value"] for item in found.values()] == pytest.approx([0.3, 0.4])


def test_published_impact_ratios(assess, tmp_path):
    assess(selected(men=(667, 1390), women=(555, 1181)), UNLABELLED, "--out", tmp_path)
    men, women, unknown, last = sheet(tmp_path)
    assert [(row["people"], row["count"], round(float(row["impact_ratio"]), 3)) for row in (men, women)] == [
        ("1390", "667", 1.0),
        ("1181", "555", 0.979),
    ]
    assert unknown["people"] == "0"
    assert "not the independent bias audit" in last["note"]


def test_published_scoring_rates(assess, tmp_path):
    frame = selected(men=(50, 92), women=(34, 76))
    assess(frame.assign(s=frame.p * 500 + frame.index), "--score s --threshold 1 --sensitive g", "--out", tmp_path)
    men, women, _ = [row for row in sheet(tmp_path) if row["measure"] == "scoring_rate"]
    assert [round(float(cell), 3) for cell in (men["rate"], women["rate"], women["impact_ratio"])] == [
        0.543,
        0.447,
        0.823,
    ]


def test_small_categories_are_listed_but_left_out_of_the_ratios(assess, tmp_path):
    frame = pd.concat([selected(a=(50, 100), b=(40, 100), tiny=(3, 3)), pd.DataFrame({"g": [None] * 2, "p": 1})])
    done = assess(frame, UNLABELLED, "--min-share", 0.02, "--min-cell", 0, "--out", tmp_path)
    rows = {row["category"]: (row["people"], row["rate"], row["impact_ratio"]) for row in sheet(tmp_path)[:-1]}
    assert rows == {
        "a": ("100", "0.5", "1.0"),
        "b": ("100", "0.4", "0.8"),
        "tiny": ("3", "1.0", ""),
        "(unknown)": ("2", "", ""),
    }
    assert "says nothing about these groups" in done.out


def test_an_adverse_positive_takes_ratios_on_being_spared(assessed, tmp_path):
    frame = selected(a=(20, 100), b=(60, 100)).rename(columns={"p": "s"})
    result = assessed(frame, "--score s --threshold 1 --sensitive g --positive-is adverse", "--out", tmp_path)
    assert group(result, "b")["impact_ratio"] == group(result, "b")["scoring_impact_ratio"] == pytest.approx(0.5)
    assert [(row["measure"], row["count"]) for row in sheet(tmp_path) if row["category"] == "b"] == [
        ("favourable_rate", "40"),
        ("favourable_scoring_rate", "40"),
    ]


def test_the_command_agrees_with_the_library(assessed):
    frame = decisions().astype({"y": float, "p": float})
    frame.loc[:9, "y"] = frame.loc[20:24, "p"] = frame.loc[30:36, "age"] = np.nan
    result = assessed(frame, f"{PLAIN} --sensitive age --bins age=25,45,65")
    expected = fairness.assess(frame.y, frame.p, frame[["g", "age"]], bins={"age": [25, 45, 65]}).to_dict()
    assert result == expected | {"repairs": []}
    assert (result["unlabelled"], result["unknown"]["age"], result["rows"]) == (10, 7, 595)


@pytest.mark.parametrize("with_ids", [False, True])
def test_score_figures_agree_with_scikit_learn(assessed, with_ids):
    frame = decisions(900).assign(s=lambda each: each.s.round(2) * 0.99 + 0.0013, person=range(900))
    result = assessed(frame, f"{SCORED} --sensitive h" + " --id person" * with_ids)
    assert result["scores"] == {"threshold": 0.5, "median": pytest.approx(frame.s.median()), "exact": True}
    for name, rows in [*frame.groupby(["g"]), *frame.groupby(["g", "h"])]:
        own, (rates, scores) = group(result, *name), calibration_curve(rows.y, rows.s, n_bins=10)
        assert own["auc"] == pytest.approx(roc_auc_score(rows.y, rows.s))
        assert own["precision"] == pytest.approx(precision_score(rows.y, rows.s >= 0.5))
        assert own["above_median"] == (rows.s > frame.s.median()).sum()
        assert [band["base_rate"] for band in own["calibration"]] == pytest.approx(rates)
        assert [band["mean_score"] for band in own["calibration"]] == pytest.approx(scores)


def test_scores_that_point_the_wrong_way_get_a_note(assessed):
    assert any("Check --positive" in note for note in assessed(decisions(), f"{SCORED} --positive 0")["notes"])


def test_a_32_bit_number_counts_as_at_its_edge(assessed, tmp_path):
    values = np.array([0.7, 0.7, 0.6999999, 0.9], dtype=np.float32)
    pd.DataFrame({"s": values, "share": values}).to_parquet(tmp_path / "t.parquet")
    result = assessed(tmp_path / "t.parquet", "--score s --threshold 0.7 --sensitive share --bins share=0.7")
    assert [(each["group"], each["n"], each["selected"]) for each in result["groups"]] == [
        (["<0.7"], 1, 0),
        ([">=0.7"], 3, 3),
    ]
    assert "(2 cells)" in result["repairs"][0]


def test_a_whole_score_below_a_large_threshold_stays_below(assessed):
    result = assessed({"s": [2**24, 2**24 + 1], "g": ["a", "b"]}, f"--score s --threshold {2**24 + 1} --sensitive g")
    assert [each["selected"] for each in result["groups"]] == [0, 1]


def test_regression_names_the_worst_group_and_writes_no_impact_table(assessed, tmp_path):
    errors = np.repeat([0.04**0.5, 0.07**0.5], 3000) * np.tile([1, -1], 3000)
    frame = {"y": np.arange(6000), "p": np.arange(6000) + errors, "g": np.repeat(["a", "b"], 3000)}
    (tmp_path / "local-law-144.csv").write_text("from an earlier run")
    (finding,) = required(assessed(frame, f"{PLAIN} --loss squared --max-loss 0.05", "--out", tmp_path)).values()
    assert (finding["value"], finding["verdict"], finding["highest"]) == (pytest.approx(0.07), "fail", ["b"])
    assert not (tmp_path / "local-law-144.csv").exists()


def test_repeated_people_do_not_narrow_the_interval(assessed):
    once = decisions().assign(person=[f"{number:05}" for number in range(600)])
    widths = [
        np.ptp(group(assessed(frame, f"{PLAIN} --id person"), "a")["intervals"]["selection_rate"])
        for frame in (once, pd.concat([once] * 3))
    ]
    assert widths[1] == pytest.approx(widths[0], rel=0.03)


def test_intersect_gates_on_what_each_column_hides(assess):
    frame = selected(a=(900, 1000), b=(100, 1000), c=(100, 1000), d=(900, 1000))
    frame = frame.assign(h=frame.g.isin(["a", "b"]), g=frame.g.isin(["a", "c"]))
    plain = assess(frame, f"{UNLABELLED} --sensitive h --check")
    assert plain.code == 0
    assert "Demographic parity by g and h" in " ".join(plain.out.split())
    assert assess(frame, f"{UNLABELLED} --sensitive h --check --intersect").code == 3


def test_a_loss_limit_beside_named_constraints_is_required(assessed):
    found = required(assessed(decisions(), f"{PLAIN} --constraint equalized_odds --max-loss 0.1"))
    assert list(found) == [("equalized_odds", "g", "gap"), ("bounded_group_loss", "g", "loss")]


@pytest.mark.parametrize(
    ("counts", "code"),
    [({"a": (500, 1000), "b": (505, 1000)}, 0), ({"a": (500, 1000), "b": (200, 1000)}, 3),
     ({"a": (5, 10), "b": (5, 10)}, 4), ({"a": (500, 1000)}, 4)],
)  # fmt: skip
def test_exit_codes(assess, counts, code):
    assert assess(selected(**counts), f"{UNLABELLED} --check").code == code
    assert assess(selected(**counts), UNLABELLED).code == 0


def test_names_stay_text_in_the_terminal_and_the_spreadsheet(assess, tmp_path):
    names = [*ODD_NAMES, "+1 x", "-x", "@x", "a;=1+1"]
    done = assess(
        decisions(groups=names).rename(columns={"g": "=g"}), "--prediction p --sensitive =g", "--out", tmp_path
    )
    assert "\x1b" not in done.out and "a\\x1b[2Jb" in done.out
    rows = sheet(tmp_path)
    assert {"'=1+1", "</script>", "Müller", "<25", "'@x", "a;=1+1"} < {row["category"] for row in rows}
    assert not [cell for row in rows for cell in row.values() if cell.startswith(("=", "+", "-", "@"))]


@pytest.mark.parametrize("flags", [f"{PLAIN} --multiclass", SCORED])
@pytest.mark.slow
def test_it_needs_no_home_and_loads_no_heavy_library(tmp_path, flags):
    decisions().to_csv(tmp_path / "t.csv", index=False)
    script = (
        "import sys; from flows.cli import main; main(sys.argv[1:]);"
        "heavy = 'sklearn scipy.stats statsmodels matplotlib mlflow prefect great_expectations dask'.split();"
        "sys.stderr.write(', '.join(set(heavy) & set(sys.modules)))"
    )
    command = [sys.executable, "-c", script, "assess", "t.csv", *flags.split(), "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr, json.loads(done.stdout)["rows"]) == (0, "", 600)
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


@pytest.mark.parametrize(("blank", "cause"), [(900, "no_rows"), (500, "too_many_blanks")])
def test_a_group_whose_predictions_are_blank_bars_a_pass(assessed, blank, cause):
    frame = selected(a=(2000, 4000), b=(2000, 4000), c=(200, 900)).astype({"p": float})
    frame.loc[len(frame) - blank :, "p"] = None
    found = assessed(frame, "--prediction p --sensitive g --min-share 0.02")
    assert (found["verdict"], found["constraints"][0]["cause"]["code"]) == ("inconclusive", cause)
