"""How often the gate passes a model that is just past its limit, and one with no gap at all, by simulation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import print_table
from fairness import assess
from fairness.assessment.criteria import Criteria
from fairness.assessment.judge import judge
from fairness.assessment.task import CLASSIFICATION
from fairness.constraints import Blanks, Repeats, Requirement
from fairness.data.arrays import Bools, Floats, Ints
from fairness.data.cohort import build_cohort
from fairness.data.duplicates import Cells
from fairness.data.groups import Grouping, group_rows

TRIALS = 1000
CLEAN_TRIALS = 4000
FAIR_TRIALS = 200
LIMIT = 0.1
Trial = Callable[[np.random.Generator], str]


def _rates(
    rates: list[float], sizes: list[int], repeats: int, limit: dict[str, float], rng: np.random.Generator
) -> str:
    people = np.repeat(np.arange(sum(sizes)), repeats)
    groups = np.repeat([0, 1], sizes)
    decisions = rng.random(len(groups)) < np.take(rates, groups)
    require = [{"constraint": "demographic_parity", "by": "sensitive", **limit}]
    return assess(
        None, decisions[people], groups[people], constraints=require, ids=people if repeats > 1 else None
    ).verdict


def _losses(sigma: float, sizes: list[int], rng: np.random.Generator) -> str:
    groups = np.repeat([0, 1], sizes)
    losses = rng.lognormal(-(sigma**2) / 2, sigma, len(groups)) * np.take([1.001, 0.5], groups)
    return assess(np.zeros(len(groups)), losses, groups, loss="absolute", max_loss=1).verdict


@cache
def _wages(log: bool) -> pd.DataFrame:
    """The errors of a linear model of CPS 1988 wages, or of their logarithm."""
    frame = pd.read_csv(Path(__file__).parent.parent / "configs" / "data" / "cps1988.csv.gz")
    label = frame.log_wage if log else np.exp(frame.log_wage)
    design = np.c_[np.ones(len(frame)), frame.education, frame.experience, frame.experience**2]
    return frame.assign(error=design @ np.linalg.lstsq(design, label)[0] - label)


def _wage_losses(log: bool, power: int, past: bool, rng: np.random.Generator) -> str:
    """The file is the population. The worst group's loss is 1% `past` the limit, or else the limit is 40% above it."""
    wages = _wages(log)
    truth = (wages.error.abs() ** power).groupby(wages.ethnicity).mean().max()
    rows, limit = wages.iloc[rng.integers(len(wages), size=7000)], truth / 1.01 if past else truth * 1.4
    return assess(
        np.zeros(len(rows)), rows.error, rows.ethnicity, loss="squared" if power == 2 else "absolute", max_loss=limit,
        repeats="people",
    ).verdict  # fmt: skip


def _several_decisions(copied: float, repeats: Repeats, past: bool, rng: np.random.Generator) -> str:
    """2,000 people with one to five decisions each. A join repeats a share of the second group's approvals."""
    ids = np.repeat(np.arange(2000), rng.integers(1, 6, 2000))
    groups = ids % 2
    approved = rng.random(len(ids)) < 0.4 + (LIMIT + 0.001) * past * (1 - groups)
    rows = np.r_[np.arange(len(ids)), np.flatnonzero(approved & (rng.random(len(ids)) < copied * groups))]
    return assess(None, approved[rows], groups[rows], ids=ids[rows], repeats=repeats).verdict


def _rivals(past: bool, rng: np.random.Generator) -> str:
    first_is_hired = rng.random(1000) < 0.5 + (LIMIT + 0.001) * past / 2
    hired, groups = np.r_[first_is_hired, ~first_is_hired], np.repeat([0, 1], 1000)
    return assess(None, hired, groups, ids=np.tile(np.arange(1000), 2)).verdict


def _read_twice(past: bool, rng: np.random.Generator) -> str:
    groups = np.repeat([0, 1], 1000)
    approved, income = rng.random(2000) < 0.4 + (LIMIT + 0.001) * past * groups, rng.random(2000)
    rows = pd.concat([pd.DataFrame({"approved": approved, "group": groups, "income": income})] * 2)
    criteria = Criteria(CLASSIFICATION, (Requirement(constraint="demographic_parity", by=("g",), max_gap=LIMIT),))
    cohort = build_cohort(None, [group_rows("g", rows.group)], criteria.requirements, cells=Cells.of(rows))
    return judge(cohort, rows.approved.to_numpy(), criteria).verdict


def _heavy_rows(expected: int, weight: float, past: bool, rng: np.random.Generator) -> str:
    """Among 6,000 rows, a few heavy ones make the whole gap. Or they make none, and the limit is twice as wide."""
    groups, heavy = rng.random(6000) < 0.3, rng.random(6000) < expected / 6000
    approved = np.where(heavy & past, ~groups, rng.random(6000) < 0.5)
    heavy_share = expected * weight / (expected * weight + 6000 - expected)
    weights, limit = np.where(heavy, weight, 1.0), heavy_share * (0.99 if past else 2)
    return assess(None, approved, groups, sample_weight=weights, max_gap=limit, repeats="people").verdict


def _ten_limits(rng: np.random.Generator) -> str:
    groups, labels = rng.random((4000, 2)) < 0.5, rng.random(4000) < 0.5
    decisions = rng.random(4000) < 0.4 + (LIMIT - 0.001) * groups.sum(axis=1)
    return assess(labels, decisions, pd.DataFrame(groups, columns=["g", "h"])).verdict


def _left_out(rate: float, size: int, rng: np.random.Generator) -> str:
    groups = np.repeat([0, 1, 2], [3000, 3000, size])
    decisions = rng.random(len(groups)) < np.take([0.5, 0.5, rate], groups)
    grouping = Grouping(("g",), groups, (("a",), ("b",), ("small",)), frozenset([2]))
    criteria = Criteria(CLASSIFICATION, (Requirement(constraint="demographic_parity", by=("g",), max_gap=LIMIT),))
    return judge(build_cohort(None, [grouping], criteria.requirements), decisions, criteria).verdict


@dataclass(frozen=True)
class Losing:
    """A way to lose values, as chances per row. "The group" is the smaller one, which the model treats worse."""

    columns: tuple[str, ...]
    anywhere: float = 0.0
    of_refusals: float = 0.0  # in both groups
    of_its_refusals: float = 0.0
    of_its_misses: float = 0.0  # its refusals with a positive label
    of_both_ends: float = 0.0  # its refusals and the other group's approvals
    constraint: str = "demographic_parity"
    share: float = 0.15

    def chances(self, groups: Ints, labels: Bools, decisions: Bools) -> Floats:
        """Return each row's chance to lose its value."""
        targeted = groups * (self.of_its_refusals + self.of_its_misses * labels)
        return self.anywhere + ~decisions * (self.of_refusals + targeted) + self.of_both_ends * (decisions != groups)

    def trial(self, blanks: Blanks, gap: float, rng: np.random.Generator, rows: int = 10_000) -> str:
        """Return the verdict on one sample with this true gap in the constraint's rate."""
        groups, labels = (rng.random(rows) < self.share).astype(int), rng.random(rows) < 0.5
        decisions = rng.random(rows) < np.where(labels, 0.7, 0.3) - gap * groups
        values = {"label": labels.astype(float), "prediction": decisions.astype(float), "group": groups.astype(float)}
        for column in self.columns:
            values[column][rng.random(rows) < self.chances(groups, labels, decisions)] = np.nan
        return assess(*values.values(), constraints=self.constraint, max_gap=LIMIT, blanks=blanks).verdict


@dataclass(frozen=True)
class Question:
    """A limit with weights, strata, precision or three classes, on two groups whose true gap is known."""

    weights: str = "equal"  # or "skewed", or "selections" or "refusals" for those that are kept one time in ten
    strata: int = 0
    constraint: str = "demographic_parity"
    classes: int = 2
    rows_each: int = 1
    overall: bool = False

    def trial(self, gap: float, rng: np.random.Generator, rows: int = 3000) -> str:
        """Return the verdict on one sample. Strata go with both the group and the rate."""
        level = rng.integers(0, self.strata or 1, rows)
        tilt = (level + 0.5) / (self.strata or 1) - 0.5
        groups = rng.random(rows) < 0.5 + 0.6 * tilt
        # Each of two equal groups is half their gap away from the whole.
        limit = {"max_gap": LIMIT / 2, "against": "overall"} if self.overall else {"max_gap": LIMIT}
        events = rng.random(rows) < 0.25 + 0.3 * tilt + gap * groups
        labels, decisions = rng.random(rows) < 0.5, events.astype(int)
        if self.constraint == "predictive_parity":
            labels, decisions = events, (rng.random(rows) < 0.6).astype(int)
        if self.classes > 2:
            decisions = np.where(events, 0, rng.integers(1, self.classes, rows))
        weights = rng.lognormal(0, float(self.weights == "skewed"), rows)
        if self.weights in ("selections", "refusals"):
            thinned = events == (self.weights == "selections")
            weights = np.where(thinned, 10.0 * (rng.random(rows) < 0.1), 1.0)
        people = np.repeat(np.flatnonzero(weights), self.rows_each)
        require = {"constraint": self.constraint, "by": "sensitive", "within": ["job"] if self.strata else [], **limit}
        return assess(
            None if self.classes > 2 else labels[people], decisions[people], groups[people], constraints=[require],
            sample_weight=None if self.weights == "equal" else weights[people],
            strata={"job": pd.Categorical(level[people])} if self.strata else None,
            ids=people if self.rows_each > 1 else None, multiclass=self.classes > 2,
        ).verdict  # fmt: skip


QUESTIONS = {
    "plain": Question(),
    "log-normal weights, sigma 1": Question("skewed"),
    "selections kept one time in ten": Question("selections"),
    "refusals kept one time in ten": Question("refusals"),
    "5 strata": Question(strata=5),
    "200 strata of 15 rows": Question(strata=200),
    "precision": Question(constraint="predictive_parity"),
    "three classes": Question(classes=3),
    "weights, 5 strata, against overall": Question("skewed", 5, overall=True),
    "weights, 30 strata, precision": Question("skewed", 30, "predictive_parity"),
    "weights, 30 strata, three classes, two rows a person": Question("skewed", 30, classes=3, rows_each=2),
}
CLEAN: dict[str, Trial] = {
    "gap, 2,000 rows a group": partial(_rates, [0.501, 0.4], [2000, 2000], 1, {"max_gap": 0.1}),
    "gap, groups of 50 and 2,000, low rates": partial(_rates, [0.121, 0.02], [50, 2000], 1, {"max_gap": 0.1}),
    "gap, three identical rows a person": partial(_rates, [0.501, 0.4], [300, 300], 3, {"max_gap": 0.1}),
    "ratio, 2,000 rows a group": partial(_rates, [0.3995, 0.5], [2000, 2000], 1, {"min_ratio": 0.8}),
    "ratio, groups of 100 and 2,000, low rates": partial(_rates, [0.0799, 0.1], [100, 2000], 1, {"min_ratio": 0.8}),
    "uncapped loss, log-normal with sigma 1, 2,000 rows": partial(_losses, 1.0, [2000, 2000]),
    "uncapped loss, sigma 1.5, 50 rows": partial(_losses, 1.5, [50, 2000]),
    "uncapped loss, sigma 1.5, 2,000 rows": partial(_losses, 1.5, [2000, 2000]),
    "uncapped loss, sigma 2, 2,000 rows": partial(_losses, 2.0, [2000, 2000]),
}
MESSY: dict[str, Callable[[bool, np.random.Generator], str]] = {
    "an export that is there twice": _read_twice,
    "one to five decisions a person": partial(_several_decisions, 0.0, "auto"),
    "the same, declared people": partial(_several_decisions, 0.0, "people"),
    "the same, with 30% of one group's approvals copied": partial(_several_decisions, 0.3, "auto"),
    "two rivals for each of 1,000 places": _rivals,
    "about 3 rows of weight 300 make the gap": partial(_heavy_rows, 3, 300),
    "about 10 rows of weight 150 make the gap": partial(_heavy_rows, 10, 150),
    "wages, squared loss": partial(_wage_losses, False, 2),
    "wages, absolute loss": partial(_wage_losses, False, 1),
    "log wages, squared loss": partial(_wage_losses, True, 2),
}
LEFT_OUT: dict[str, Trial] = {
    "876 people, selected 0% against 50%": partial(_left_out, 0.0, 876),
    "100 people, 25% against 50%": partial(_left_out, 0.25, 100),
    "100 people, 39.9% against 50%": partial(_left_out, 0.399, 100),
    "100 people, treated alike": partial(_left_out, 0.5, 100),
}
_LABELS = Losing(("label",), constraint="true_positive_rate_parity")
BLANKS = {
    "none": Losing(()),
    "predictions: 0.5% at random": Losing(("prediction",), anywhere=0.005),
    "predictions: 5% of the group's refusals": Losing(("prediction",), of_its_refusals=0.05),
    "groups: 1% at random": Losing(("group",), anywhere=0.01),
    "groups: 10% at random": Losing(("group",), anywhere=0.1),
    "groups: 10% of the group's refusals": Losing(("group",), of_its_refusals=0.1),
    "groups: 10% of its refusals and of the others' approvals": Losing(("group",), of_both_ends=0.1),
    "labels: 2% at random (TPR)": replace(_LABELS, anywhere=0.02),
    "labels: 15% at random (TPR)": replace(_LABELS, anywhere=0.15),
    "labels: 25% of all refusals (TPR)": replace(_LABELS, of_refusals=0.25),
    "labels: 10% at random, 10% of its misses (TPR)": replace(_LABELS, anywhere=0.1, of_its_misses=0.1),
}


def share_of(verdict: str, trial: Trial, trials: int = TRIALS) -> str:
    """Return the share of trials that get this verdict, as text."""
    rng = np.random.default_rng(0)
    return f"{np.mean([trial(rng) == verdict for _ in range(trials)]):.1%}"


def past_and_within(trial: Callable[[float, np.random.Generator], str]) -> list[str]:
    """Return the passes just past the limit, and at no gap."""
    return [share_of("pass", partial(trial, LIMIT + 0.001)), share_of("pass", partial(trial, 0), FAIR_TRIALS)]


def main() -> None:
    """Print the share of passes on clean and messy rows, and that of wrong fails."""
    rows = [[name, share_of("pass", trial, CLEAN_TRIALS)] for name, trial in CLEAN.items()]
    print_table(["just past the limit", "passes"], rows)
    print_table(["just within ten limits", "fails"], [["two columns", share_of("fail", _ten_limits)]])
    columns = ["passes just past the limit", "passes well within it"]
    rows = [
        [name, share_of("pass", partial(trial, True)), share_of("pass", partial(trial, False), FAIR_TRIALS)]
        for name, trial in MESSY.items()
    ]
    print_table(["messy rows", *columns], rows)
    rows = [
        [name, *past_and_within(partial(each.trial, "worst_case")), *past_and_within(partial(each.trial, "at_random"))]
        for name, each in BLANKS.items()
    ]
    print_table(["blanks in 10,000 rows", *columns, *(f"at_random: {each}" for each in columns)], rows)
    print_table(["left out", "passes"], [[name, share_of("pass", trial)] for name, trial in LEFT_OUT.items()])
    print_table(["3,000 people", *columns], [[name, *past_and_within(each.trial)] for name, each in QUESTIONS.items()])
