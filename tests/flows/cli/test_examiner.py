"""`evenhand assess` with a reference group and a previous model."""

import csv
import json
import re

import numpy as np
import pytest

import fairness
from fairness.results.group_comparison import NOT_A_VERDICT
from tests.data_files import ROOT, public_file
from tests.flows.cli.helpers import ODD_NAMES, PLAIN, SCORED, decisions, required, selected


def sheet(folder):
    with (folder / "comparisons.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_table_is_in_the_terminal_the_report_and_a_csv(assess, tmp_path):
    frame = selected(Black=(141, 340), White=(1854, 3623), Asian=(370, 500))
    done = assess(frame, "--prediction p --sensitive g --reference g=White --min-ratio 0.8", "--out", tmp_path)
    asian, black = sheet(tmp_path)
    assert (black["group"], black["reference"], round(float(black["ratio"]), 2)) == ("Black", "White", 0.81)
    assert asian["note"] == NOT_A_VERDICT and NOT_A_VERDICT in done.out
    for text in (done.out, (tmp_path / "report.html").read_text()):
        assert all(figure in text for figure in ("0.810", "-3.42", "0.0007", "33.0", "is no pass"))
    assert "--reference g=White" in (tmp_path / "report.html").read_text()


def test_a_run_with_no_table_leaves_no_earlier_one(assess, tmp_path):
    assess(decisions(groups=ODD_NAMES), PLAIN, "--reference", "g=<25", "--out", tmp_path)
    assert "'=1+1" in [row["group"] for row in sheet(tmp_path)]
    assess(decisions(), PLAIN, "--multiclass", "--out", tmp_path)
    assert not (tmp_path / "comparisons.csv").exists()


def test_bins_and_intersections_take_references(assessed):
    flags = "--sensitive age --bins age=62 --reference age=>=62 --reference g=b --intersect"
    result = assessed(decisions(), f"{PLAIN} {flags}")
    named = {(*each["by"], *each["reference"]) for each in required(result).values()}
    assert named == {("g", "b"), ("age", ">=62"), ("g", "age", "b", ">=62")}
    assert named == {(*each["by"], *each["reference"]) for each in result["comparisons"]}


@pytest.mark.parametrize(("flags", "sign"), [("", 1), ("--positive-is adverse", -1)])
def test_the_standardized_mean_difference_is_cohens(assessed, flags, sign):
    frame = decisions(groups=["a", "b"]).assign(s=lambda each: each.s - 0.2 * (each.g == "b"))
    [row] = assessed(frame, f"{SCORED} --reference g=a {flags}")["comparisons"]
    a, b = (frame.s[frame.g == name] for name in "ab")
    pooled = np.sqrt(((len(a) - 1) * a.var() + (len(b) - 1) * b.var()) / (len(frame) - 2))
    assert row["smd"] == pytest.approx(sign * (b.mean() - a.mean()) / pooled)


@pytest.mark.parametrize(
    "flags",
    [
        f"{PLAIN} --previous old",
        f"{PLAIN} --previous old --id person",
        f"{SCORED} --previous old_score",
        f"{SCORED} --previous old_score --id person",
        f"{PLAIN} --previous points --previous-threshold 500",
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_change_is_the_same_as_from_python(assessed, flags, weighted):
    frame = decisions().assign(old_score=lambda each: each.s - 0.2 * (each.g == "b"), person=np.arange(600))
    frame = frame.assign(old=(frame.old_score >= 0.5) * 1, points=frame.old_score * 1000)
    expected = fairness.assess(
        frame.y, frame.p, frame.g, previous=frame.old, sample_weight=frame.age if weighted else None
    )
    result = assessed(frame, flags + " --weight age" * weighted)
    for found, finding in zip(result["constraints"], expected.constraints, strict=True):
        assert found["change"] == pytest.approx(finding.change.to_dict())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (f"{PLAIN} --reference g=z", "not a group"),
        (f"{PLAIN} --reference h=north", "must be sensitive"),
        (f"{PLAIN} --reference g=a --reference g=b", "Keep one"),
        (f"{PLAIN} --reference g=a --min-share 0.45", "left out"),
        (f"{PLAIN} --reference g=a --constraint bounded_group_loss --max-loss 0.3", "no parity"),
        (f"{SCORED} --previous age", "--previous-threshold"),
        (f"{PLAIN} --previous h", "'h'"),
    ],
)
def test_what_means_nothing_is_refused(assess, flags, message):
    done = assess(decisions(), flags)
    assert done.code == 2 and message in done.err


def test_the_manual_s_way_from_a_hmda_file_to_the_table(evenhand, tmp_path):
    command, shown = re.findall(r"```(?:sh)?\n(.*?)```", (ROOT / "docs/examiner.md").read_text(), re.DOTALL)
    paths = {"hmda.csv": public_file("hmda_2024.csv"), "review": tmp_path}
    done = evenhand(*(paths.get(word, word) for word in command.replace("\\\n", "").split()[1:]))
    printed = [line.split() for line in done.out.splitlines()]
    assert all(line.split() in printed for line in shown.splitlines()) and "INCONCLUSIVE" in done.out
    assert {row["reference"] for row in sheet(tmp_path)} == {"White"}


@pytest.mark.parametrize("name", ["Undocumented", "No record"])
def test_a_group_whose_name_sounds_like_no_answer_is_judged(assessed, name):
    frame = selected(**{"Citizen": (5000, 10_000), "Resident": (5000, 10_000), name: (0, 300)})
    assert assessed(frame, "--prediction p --sensitive g --reference g=Citizen")["verdict"] == "fail"


def test_a_pass_names_the_words_and_the_values_that_it_leaves_out(assess):
    frame = selected(a=(2500, 5000), b=(2500, 5000), c=(0, 500), Unknown=(10, 20))
    done = assess(frame, "--prediction p --sensitive g --exclude g=c,d --check")
    text = " ".join(done.out.split())
    assert done.code == 0 and "with no g (such as 'Unknown') and the rows excluded where g is 'c'" in text
    assert "No row was excluded for 'd' in 'g'" in text
    assert "keep_groups" in assess(frame, "--prediction p --sensitive g --reference g=Unknown").err


def test_no_rows_are_planned_for_a_pass_that_a_left_out_group_bars(evenhand, tmp_path):
    selected(a=(1500, 3000), b=(1500, 3000), small=(5, 200)).to_csv(tmp_path / "pilot.csv", index=False)
    done = evenhand(
        "plan", tmp_path / "pilot.csv", "--prediction", "p", "--sensitive", "g", "--min-share", 0.05, "--json"
    )
    plan = json.loads(done.out)
    assert (plan["rows"], plan["pilot"]["best_chance"], plan["audits"]) == (None, 0, [])
    assert "small" in plan["pilot"]["obstacles"][0]
