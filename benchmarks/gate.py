"""How often the gate passes a model that is just past its limit, and one with no gap at all, by simulation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.measuring import print_table
from fairness import assess
from fairness.assessment.criteria import Criteria
from fairness.assessment.judge import judge
from fairness.assessment.task import CLASSIFICATION
from fairness.constraints import Requirement
from fairness.data.arrays import Bools, Floats, Ints
from fairness.data.cohort import build_cohort
from fairness.data.groups import Grouping

TRIALS = 1000
CLEAN_TRIALS = 4000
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


def _left_out(rate: float, size: int, rng: np.random.Generator) -> str:
    groups = np.repeat([0, 1, 2], [3000, 3000, size])
    decisions = rng.random(len(groups)) < np.take([0.5, 0.5, rate], groups)
    grouping = Grouping(("g",), groups, (("a",), ("b",), ("small",)), frozenset([2]))
    criteria = Criteria(CLASSIFICATION, (Requirement(constraint="demographic_parity", by=("g",), max_gap=LIMIT),))
    return judge(build_cohort(None, [grouping], criteria.requirements), decisions, criteria).verdict


@dataclass(frozen=True)
class Blanks:
    """A way to lose values, as chances per row. "The group" is the smaller one, which the model treats worse."""

    columns: tuple[str, ...]
    anywhere: float = 0.0
    of_refusals: float = 0.0  # in both groups
    of_its_refusals: float = 0.0
    of_its_misses: float = 0.0  # its refusals with a positive label
    constraint: str = "demographic_parity"
    share: float = 0.15

    def chances(self, groups: Ints, labels: Bools, decisions: Bools) -> Floats:
        """Return each row's chance to lose its value."""
        targeted = groups * (self.of_its_refusals + self.of_its_misses * labels)
        return self.anywhere + ~decisions * (self.of_refusals + targeted)

    def trial(self, gap: float, rng: np.random.Generator, rows: int = 10_000) -> str:
        """Return the verdict on one sample with this true gap in the constraint's rate."""
        groups, labels = (rng.random(rows) < self.share).astype(int), rng.random(rows) < 0.5
        decisions = rng.random(rows) < np.where(labels, 0.7, 0.3) - gap * groups
        values = {"label": labels.astype(float), "prediction": decisions.astype(float), "group": groups.astype(float)}
        for column in self.columns:
            values[column][rng.random(rows) < self.chances(groups, labels, decisions)] = np.nan
        return assess(*values.values(), constraints=self.constraint, max_gap=LIMIT).verdict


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
LEFT_OUT: dict[str, Trial] = {
    "876 people, selected 0% against 50%": partial(_left_out, 0.0, 876),
    "100 people, 25% against 50%": partial(_left_out, 0.25, 100),
    "100 people, 39.9% against 50%": partial(_left_out, 0.399, 100),
    "100 people, treated alike": partial(_left_out, 0.5, 100),
}
_LABELS = Blanks(("label",), constraint="true_positive_rate_parity")
BLANKS = {
    "none": Blanks(()),
    "predictions: 0.5% at random": Blanks(("prediction",), anywhere=0.005),
    "predictions: 5% of the group's refusals": Blanks(("prediction",), of_its_refusals=0.05),
    "groups: 10% at random": Blanks(("group",), anywhere=0.1),
    "groups: 10% of the group's refusals": Blanks(("group",), of_its_refusals=0.1),
    "groups: both of those": Blanks(("group",), anywhere=0.1, of_its_refusals=0.1),
    "groups: 10% at random, a group of 3%": Blanks(("group",), anywhere=0.1, share=0.03),
    "groups: both, a group of 3%": Blanks(("group",), anywhere=0.1, of_its_refusals=0.25, share=0.03),
    "predictions and groups: 5% of the group's refusals": Blanks(("prediction", "group"), of_its_refusals=0.05),
    "none (TPR)": replace(_LABELS, columns=()),
    "labels: 15% at random (TPR)": replace(_LABELS, anywhere=0.15),
    "labels: 25% of all refusals (TPR)": replace(_LABELS, of_refusals=0.25),
    "labels: 25% of the group's refusals (TPR)": replace(_LABELS, of_its_refusals=0.25),
    "labels: 10% at random, 10% of its refusals (TPR)": replace(_LABELS, anywhere=0.1, of_its_refusals=0.1),
    "labels: 25% of the group's misses (TPR)": replace(_LABELS, of_its_misses=0.25),
    "labels: 10% at random, 10% of its misses (TPR)": replace(_LABELS, anywhere=0.1, of_its_misses=0.1),
}


def passes(trial: Trial) -> str:
    """Return the share of trials that pass, as text."""
    rng = np.random.default_rng(0)
    return f"{np.mean([trial(rng) == 'pass' for _ in range(TRIALS)]):.1%}"


def at_and_off_the_limit(cases: Mapping[str, Blanks | Question]) -> list[list[str]]:
    """Return a row per case, with its passes just past the limit and at no gap."""
    return [[name, *(passes(partial(each.trial, gap)) for gap in (LIMIT + 0.001, 0))] for name, each in cases.items()]


def main() -> None:
    """Print the share of passes on clean rows, with blanks, with a left-out group, and for the other questions."""
    rng = np.random.default_rng(0)
    clean = {name: np.mean([trial(rng) == "pass" for _ in range(CLEAN_TRIALS)]) for name, trial in CLEAN.items()}
    print_table(["just past the limit", "passes"], [[name, f"{share:.1%}"] for name, share in clean.items()])
    columns = ["passes just past the limit", "passes at no gap"]
    print_table(["blanks in 10,000 rows", *columns], at_and_off_the_limit(BLANKS))
    print_table(["left out", "passes"], [[name, passes(trial)] for name, trial in LEFT_OUT.items()])
    print_table(["3,000 people", *columns], at_and_off_the_limit(QUESTIONS))
