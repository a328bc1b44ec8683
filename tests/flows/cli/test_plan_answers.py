"""`evenhand plan`, for the true answers that probabilities of the groups need."""

import json

import numpy as np
import pytest

import fairness
from tests.proxies import FLAGS, applicants, probabilities

ROWS = 6000
STATED = "--share a=0.2 --share b=0.8 --rate a=0.45 --rate 0.5"


@pytest.fixture
def plan(evenhand, tmp_path):
    def run(flags, pilot=None):
        if pilot is not None:
            pilot.to_csv(tmp_path / "pilot.csv", index=False)
        return evenhand("plan", *([] if pilot is None else [tmp_path / "pilot.csv"]), *flags.split())

    return run


@pytest.mark.parametrize(("asked", "assuming"), [(0, "regression"), (0.5, "answers")])
@pytest.mark.slow
@pytest.mark.usefixtures("requirements_only")
def test_the_planned_answers_settle_the_limit_about_as_often_as_promised(plan, asked, assuming):
    pilot = applicants(40_000, asked=(asked, asked), handicap=0.1).dropna(axis="columns", how="all")
    found = json.loads(plan(f"--prediction approved {FLAGS} --max-gap 0.15 --reference White --json", pilot).out)
    assert (found["to"], found["limits"][0]["assuming"], found["rows"]) == ("pass", assuming, 40_000)

    def passes(seed):
        frame = applicants(ROWS, seed + 1, asked=(found["answers"] / ROWS,) * 2, handicap=0.1)
        return fairness.assess(
            None, frame.approved, frame.race, max_gap=0.15, reference="White", blanks="sampled",
            group_probabilities=probabilities(frame),
        ).verdict == "pass"  # fmt: skip

    assert 0.6 <= np.mean([passes(seed) for seed in range(40)]) <= 0.95


def test_better_probabilities_need_fewer_answers(plan):
    def answers(rows, explained):
        return json.loads(plan(f"{STATED} --rows {rows} --explained {explained} --json").out)["answers"]

    known = json.loads(plan(f"{STATED} --json").out)["rows"]
    assert answers(20_000, 0) == pytest.approx(known, rel=0.1) and answers(20_000, 0.6) < 0.6 * known
    assert answers(1000, 0.6) == pytest.approx(known, rel=0.1)
    assert "all 1,000 rows would be too few" in plan(f"{STATED} --rows 1000 --explained 0.6").out


def test_what_cannot_be_planned_is_refused(plan):
    pilot = applicants(500).drop(columns="race")
    for done, message in (
        (plan(f"{STATED} --rows 100"), "go together"),
        (plan(f"{STATED} --rows 100 --explained 50"), "such as 0.5"),
        (plan(f"--prediction approved {FLAGS} --rows 100", pilot), "what the pilot shows"),
        (plan(f"--prediction approved {FLAGS} --within region", pilot), "without --within"),
    ):
        assert done.code == 2 and message in done.err
