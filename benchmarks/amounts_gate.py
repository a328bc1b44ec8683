"""Wrong and true verdicts on amounts, scores and ordered classes, against known truths."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from benchmarks.measuring import print_table
from fairness.assessment.criteria import Criteria, parse_requirements
from fairness.assessment.judge import judge
from fairness.assessment.task import CLASSIFICATION, MULTICLASS, REGRESSION
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.fingerprints import RowHashes
from fairness.data.groups import Grouping
from fairness.monitoring.seen_rows import Batch, Memory
from fairness.monitoring.sequential_test import Ledger, add_batch

DRAWS = int(os.environ.get("EVENHAND_DRAWS", 1000))
DAYS = 60
JUST_PAST, JUST_WITHIN = 1.01, 0.99  # the true value, as a share of the limit
MARKUP = 0.5  # at the limit, the first group's amounts are so much higher
LEVELS = 10
WORST_FROM = 0.72  # the rank from which predictions are off: all of the highest fifth, and some of the next
DEVELOPMENT_ROWS = 3000


class Shape(NamedTuple):
    """A distribution of amounts: its values at some uniform draws, its mean and its standard deviation."""

    at: Callable[[Floats], Floats]
    mean: float
    deviation: float


def log_normal(sigma: float) -> Shape:
    mean = np.exp(sigma**2 / 2)
    return Shape(lambda draws: np.exp(sigma * ndtri(draws)), mean, mean * np.sqrt(np.expm1(sigma**2)))


@cache
def shapes() -> dict[str, Shape]:
    wages = np.sort(np.exp(pd.read_csv(Path(__file__).parents[1] / "configs/data/cps1988.csv.gz")["log_wage"]))
    return {
        "normal": Shape(lambda draws: 6 + ndtri(draws), 6, 1),
        "CPS wages": Shape(lambda draws: wages[(draws * len(wages)).astype(int)], wages.mean(), wages.std()),
        "log-normal, sigma 1": log_normal(1),
        "log-normal, sigma 1.5": log_normal(1.5),
        "Pareto, index 1.5": Shape(lambda draws: (1 - draws) ** (-1 / 1.5), 3, np.inf),
        "90% zeros": Shape(lambda draws: np.maximum(-np.log(10 * (1 - draws)), 0), 0.1, np.sqrt(0.19)),
    }


class Rows(NamedTuple):
    """What a question makes of one sample."""

    requirement: dict[str, Any]
    outputs: Array
    labels: Array | None = None
    cohort: dict[str, Any] | None = None  # further fields


@dataclass(frozen=True)
class Case:
    """A limit, and the rows on which it is judged. The first group is the one that gets more."""

    question: str
    shape: str = "CPS wages"
    people: tuple[int, int] = (1000, 1000)
    limit: float = 0.15  # where it is on a share
    markup: float = MARKUP
    weights: bool = False  # log-normal, and three times as high where the amount is in its upper half
    rows_each: int = 1  # a person's rows share their luck
    strata: bool = False  # the first group is mostly in those with higher amounts
    audited: bool = False  # the scale is fixed on other rows

    def __str__(self) -> str:
        designs = {"weights": self.weights, "ids": self.rows_each > 1, "strata": self.strata, "audit": self.audited}
        return ", ".join([self.shape, *(name for name, applies in designs.items() if applies)])

    def verdict(self, rng: np.random.Generator, share: float) -> str:
        """Return the verdict on one sample, where the truth is this `share` of the limit."""
        cohort, outputs, criteria = self.sample(rng, share)
        if self.audited:
            criteria = criteria.with_caps_from(*self._development(rng, share))
        return judge(cohort, outputs, criteria).verdict

    def rate(self, verdict: str, share: float, draws: int) -> float:
        """Return how often samples get a verdict."""
        rng = np.random.default_rng([*self.people, round(100 * share)])
        return float(np.mean([self.verdict(rng, share) == verdict for _ in range(draws)]))

    def first_alarm(self, seed: int, share: float, days: int = DAYS) -> float:
        """Return the day on which the monitor alarms, with one sample a day; infinity if it does not."""
        rng, ledger = np.random.default_rng([seed, *self.people]), Ledger(basis="")
        criteria = self.sample(rng, share)[2].with_caps_from(*self._development(rng, min(share, 1)))
        for day in range(1, days + 1):
            cohort, outputs, _ = self.sample(rng, share)
            people = np.arange(len(cohort), dtype=np.uint64) // np.uint64(self.rows_each) + np.uint64(1)
            hashes = RowHashes(rng.integers(2**63, size=len(cohort), dtype=np.uint64), people, 0.0, 0.0)
            ledger = add_batch(ledger, Batch(cohort, outputs, outputs, hashes), criteria, days, None, "")
            if ledger.evidence and ledger.evidence.alarm:
                return day
            ledger = ledger.but(memory=Memory())  # nobody returns
        return np.inf

    def _development(self, rng: np.random.Generator, share: float) -> tuple[Cohort, Array]:
        first, second = (DEVELOPMENT_ROWS * each // sum(self.people) for each in self.people)
        return replace(self, people=(first, second)).sample(rng, share)[:2]

    def sample(self, rng: np.random.Generator, share: float) -> tuple[Cohort, Array, Criteria]:
        """Draw the rows."""
        codes = np.repeat([0, 1], self.people)
        luck, other, weights = rng.random(len(codes)), rng.random(len(codes)), None
        if self.weights:  # the upper half is a quarter of the sample
            luck = np.where(luck < 0.75, luck / 1.5, 2 * luck - 1)
            weights = np.where(luck < 0.5, 1, 3) * rng.lognormal(0, 0.5, len(codes))
        levels = (LEVELS * rng.random(len(codes)) ** np.where(codes == 0, 0.8, 1.2)).astype(int) * self.strata
        rows = QUESTIONS[self.question](self, Draws(codes == 0, luck, other, levels), share)
        strata = Grouping(("level",), levels, tuple((str(level),) for level in range(LEVELS)))
        cohort = Cohort(
            np.zeros(len(codes)) if rows.labels is None else rows.labels,
            {("group",): Grouping(("group",), codes, (("more",), ("less",)))},
            {("level",): strata} if self.strata else {},
            np.arange(len(codes)) if self.rows_each > 1 else None,
            weights,
            has_labels=rows.labels is not None,
            **rows.cohort or {},
        )
        task = MULTICLASS if cohort.classes else REGRESSION if cohort.scores is None else CLASSIFICATION
        requirement = {"by": "group", "within": ["level"] * self.strata, **rows.requirement}
        repeated = np.repeat(np.arange(len(codes)), self.rows_each)
        return cohort.take(repeated), rows.outputs[repeated], Criteria(task, parse_requirements([requirement], None))


class Draws(NamedTuple):
    """Each person's group, two uniform draws, and stratum."""

    is_first: Array
    luck: Floats
    other: Floats
    levels: Ints


def _marked_up(case: Case, draws: Draws, share: float) -> Floats:
    shape = shapes()[case.shape]
    return shape.at(draws.luck) * (1 + case.markup * share * draws.is_first) + 0.2 * shape.mean * draws.levels


def _mean_gap(case: Case, draws: Draws, share: float) -> Rows:
    limit = case.markup * shapes()[case.shape].mean
    return Rows({"constraint": "mean_parity", "max_gap": limit}, _marked_up(case, draws, share))


def _mean_ratio(case: Case, draws: Draws, share: float) -> Rows:
    return Rows({"constraint": "mean_parity", "min_ratio": 1 / (1 + case.markup)}, _marked_up(case, draws, share))


def _smd(case: Case, draws: Draws, share: float) -> Rows:
    shape = shapes()[case.shape]
    deviation = shape.deviation * np.sqrt(np.average([(1 + case.markup) ** 2, 1], weights=case.people))
    limit = case.markup * shape.mean / deviation
    return Rows({"constraint": "mean_parity", "max_smd": limit}, _marked_up(case, draws, share))


def _mean_error(case: Case, draws: Draws, share: float) -> Rows:
    gap = _mean_gap(case, draws, share)
    return Rows(gap.requirement | {"constraint": "mean_error_parity"}, draws.other, draws.other - gap.outputs)


def _calibration(case: Case, draws: Draws, share: float) -> Rows:
    """The labels are skewed, and the first group's highest predictions are too low."""
    shape = shapes()[case.shape]
    limit, predicted = case.markup * shape.mean, shape.mean * (1 + draws.other)
    labels = (
        predicted + shape.at(draws.luck) - shape.mean + limit * share * (draws.is_first & (draws.other > WORST_FROM))
    )
    return Rows({"constraint": "calibration", "max_gap": limit}, predicted, labels)


def _score_calibration(case: Case, draws: Draws, share: float) -> Rows:
    scores = 0.02 + 0.96 * draws.other**2
    labels = (draws.luck < scores - case.limit * share * (draws.is_first & (draws.other > WORST_FROM))).astype(np.int8)
    decisions = (scores > 0.5).astype(np.int8)
    return Rows({"constraint": "calibration", "max_gap": case.limit}, decisions, labels, {"scores": scores})


def _shifted(case: Case, draws: Draws, share: float) -> Floats:
    """Normal scores, whose shares differ most at the middle."""
    return ndtri(draws.luck) + 2 * ndtri(0.5 + case.limit * share / 2) * (draws.is_first - 0.5)


def _every_cut_off(case: Case, draws: Draws, share: float) -> Rows:
    """In strata the amounts are alike, so that the adjusted gap is known."""
    return Rows({"constraint": "demographic_parity", "max_gap": case.limit}, np.exp(_shifted(case, draws, share)))


def _narrow_cut_off(case: Case, draws: Draws, share: float) -> Rows:
    """The groups differ only between two amounts that lie next to each other."""
    amounts = np.where(draws.other < case.limit * share, 0.6123 + 1e-9 * draws.is_first, draws.luck)
    return Rows({"constraint": "demographic_parity", "max_gap": case.limit}, amounts)


def _flat_cut_offs(case: Case, draws: Draws, share: float) -> Rows:
    """The gap is the same at most cut-offs, which makes a wrong fail likeliest."""
    amounts = draws.luck + case.limit * share * draws.is_first
    return Rows({"constraint": "demographic_parity", "max_gap": case.limit}, amounts)


def _named_ratio(case: Case, draws: Draws, share: float) -> Rows:
    amounts = draws.luck - 0.5 * 0.3 * share * ~draws.is_first
    return Rows({"constraint": "demographic_parity", "min_ratio": 0.7}, amounts, cohort={"cut_offs": (0.2, 0.5)})


def _grades(case: Case, draws: Draws, share: float) -> Rows:
    grades = np.searchsorted(ndtri(np.arange(1, 10) / 10), -_shifted(case, draws, share))
    fields = {"classes": tuple("ABCDEFGHIJ"), "ordered": True}
    return Rows({"constraint": "demographic_parity", "max_gap": case.limit}, grades, cohort=fields)


QUESTIONS: dict[str, Callable[[Case, Draws, float], Rows]] = {
    "mean, gap": _mean_gap,
    "mean, ratio": _mean_ratio,
    "mean, smd": _smd,
    "mean error": _mean_error,
    "calibration of amounts": _calibration,
    "calibration of scores": _score_calibration,
    "every cut-off": _every_cut_off,
    "every cut-off, a narrow gap": _narrow_cut_off,
    "every cut-off, a flat gap": _flat_cut_offs,
    "named cut-offs, ratio": _named_ratio,
    "ten ordered classes": _grades,
}
LOG_NORMAL, WIDE = "log-normal, sigma 1", "log-normal, sigma 1.5"
CASES = [
    Case("mean, gap", "normal", (30, 30), markup=0.25),
    Case("mean, gap", "normal", (3000, 3000), markup=0.02),
    Case("mean, gap", people=(30, 30), markup=1.5),
    Case("mean, gap", people=(100, 100)),
    Case("mean, gap", people=(50, 2000), markup=1),
    Case("mean, gap", people=(3000, 3000), markup=0.1),
    Case("mean, gap", people=(100, 100), audited=True),
    Case("mean, gap", LOG_NORMAL, (30, 30), markup=3),
    Case("mean, gap", LOG_NORMAL, (100, 2000), markup=1),
    Case("mean, gap", WIDE, (100, 100), markup=3),
    Case("mean, gap", WIDE, (3000, 3000)),
    Case("mean, gap", "Pareto, index 1.5", (1000, 1000), markup=1),
    Case("mean, gap", "90% zeros", (30, 30), markup=10),
    Case("mean, gap", markup=0.25, weights=True),
    Case("mean, gap", people=(300, 300), rows_each=3),
    Case("mean, gap", markup=0.25, strata=True),
    Case("mean, gap", people=(100, 100), markup=1.5, weights=True, rows_each=2, strata=True),
    Case("mean, ratio", people=(30, 30), markup=1.5),
    Case("mean, ratio", markup=0.25),
    Case("mean, ratio", LOG_NORMAL, (300, 300), markup=1.5, weights=True),
    Case("mean, smd", "normal", (100, 100), markup=0.1),
    Case("mean, smd", people=(100, 100), markup=1.5),
    Case("mean, smd", markup=0.25, audited=True),
    Case("mean, smd", LOG_NORMAL, weights=True, rows_each=2),
    Case("mean error", people=(50, 50), markup=1),
    Case("mean error", LOG_NORMAL, weights=True, strata=True),
    Case("calibration of amounts", "normal", (100, 100), markup=0.2),
    Case("calibration of amounts", markup=0.4),
    Case("calibration of amounts", LOG_NORMAL, markup=1, weights=True),
    Case("calibration of scores", "0 or 1", (100, 100), 0.35),
    Case("calibration of scores", "0 or 1", (3000, 3000), 0.08),
    Case("calibration of scores", "0 or 1", weights=True, rows_each=2),
    Case("every cut-off", LOG_NORMAL, (30, 30), 0.5),
    Case("every cut-off", LOG_NORMAL, (500, 5000), 0.1),
    Case("every cut-off", LOG_NORMAL, weights=True, rows_each=2, strata=True),
    Case("every cut-off, a narrow gap", "uniform", (100, 100), 0.3),
    Case("every cut-off, a narrow gap", "uniform", (3000, 3000), 0.06),
    Case("every cut-off, a flat gap", "uniform"),
    Case("named cut-offs, ratio", "uniform", (300, 300)),
    Case("ten ordered classes", "even", (100, 100), 0.25),
    Case("ten ordered classes", "even", (3000, 3000), 0.06),
    Case("ten ordered classes", "even", weights=True, rows_each=2, strata=True),
]

WATCHED = [
    Case("mean, gap", people=(100, 100), markup=0.1),
    Case("mean, gap", WIDE, (190, 10)),
    Case("mean, gap", people=(100, 100), markup=0.25, weights=True, rows_each=2, strata=True),
    Case("mean, ratio", LOG_NORMAL, (100, 100), markup=0.25),
    Case("mean, smd", "normal", (100, 100), markup=0.02),
    Case("mean error", people=(100, 100), markup=0.1),
    Case("calibration of amounts", people=(100, 100), markup=0.2),
    Case("calibration of scores", "0 or 1", (100, 100), 0.08),
    Case("every cut-off, a flat gap", "uniform", (100, 100), 0.05),
    Case("ten ordered classes", "even", (100, 100), 0.05),
]


def watched_row(case: Case, runs: int = DRAWS // 50) -> list[str]:
    """Return a case's line of the monitor's table."""
    false_alarms = np.mean([np.isfinite(case.first_alarm(seed, 1)) for seed in range(runs)])
    days = np.median([case.first_alarm(seed, 2) for seed in range(runs // 4 | 1)])
    return [*_described(case), f"{false_alarms:.0%}", f"{days:.0f}" if np.isfinite(days) else f"over {DAYS}"]


def _described(case: Case) -> list[str]:
    limit = case.sample(np.random.default_rng(0), 0)[2].requirements[0].limit
    return [case.question, str(case), " and ".join(f"{each:,}" for each in case.people), f"{limit:.3g}"]


def row(case: Case, draws: int = DRAWS) -> list[str]:
    """Return a case's line of the table. Limits with many statistics are slower, and get fewer draws."""
    if not case.question.startswith("mean"):
        draws //= 5 if case.strata else 2
    rates = (
        case.rate("pass", JUST_PAST, draws),
        case.rate("pass", 0, draws // 5),
        case.rate("fail", JUST_WITHIN, draws // 2),
    )
    return [*_described(case), f"{draws:,}", *(f"{rate:.1%}" for rate in rates)]


def main() -> None:
    verdicts = "Draws", "Wrong passes", "True passes", "Wrong fails"
    print_table(["Limit on", "Values", "People", "Limit", *verdicts], list(map(row, CASES)))
    alarms = f"False alarms in {DAYS} days, of {DRAWS // 50}", "Median days to an alarm at twice the limit"
    print_table(["Limit on", "Values", "People a day", "Limit", *alarms], list(map(watched_row, WATCHED)))
