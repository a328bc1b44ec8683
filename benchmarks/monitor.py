"""The monitor over a year of daily batches, against known truths: false alarms at the limit, and days to a breach."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit, logit, ndtri

from benchmarks.measuring import print_table
from fairness.assessment.criteria import Criteria, parse_requirements
from fairness.assessment.task import CLASSIFICATION, REGRESSION
from fairness.constraints import Blanks
from fairness.data.cohort import Cohort
from fairness.data.fingerprints import RowHashes
from fairness.data.groups import Grouping
from fairness.data.labels import NO_LABEL
from fairness.monitoring.seen_rows import Batch
from fairness.monitoring.sequential_test import Ledger, add_batch

ROWS, DAYS, LIMIT = 200, 365, 0.05
YEARS = int(os.environ.get("EVENHAND_SIMULATED_YEARS", 10))
BREACHES = 4 * YEARS  # they end early, so more of them cost little
GAP = {"constraint": "demographic_parity", "by": "group", "max_gap": LIMIT}
ODDS = {"constraint": "equalized_odds", "by": "group", "max_gap": LIMIT}
ERRORS = {"constraint": "error_rate_parity", "by": "group", "max_gap": LIMIT}
RATIO = {"constraint": "demographic_parity", "by": "group", "min_ratio": 0.8}
PRECISION = {"constraint": "predictive_parity", "by": "group", "max_gap": LIMIT}
WITHIN = {**GAP, "within": "level"}
LOSS = {"constraint": "bounded_group_loss", "by": "group", "max_loss": 1.0, "loss": "squared", "loss_cap": 8.0}


@dataclass(frozen=True)
class World:
    """Where batches come from. Labels are independent of decisions, so a gap is the same in every rate."""

    rates: Sequence[float]  # of selection in each group; for a loss, its mean
    shares: Sequence[float] = (0.5, 0.5)
    require: Sequence[Mapping[str, object]] = field(default_factory=lambda: [GAP])
    rows_each: int = 1  # identical rows of each person
    returning: float = 0.0  # the share of people who are the same each day, and get the same decision
    unlabelled: float = 0.0  # the share of the last group's refusals that has no label
    fair_days: int = 0  # before the rates apply, all groups have the first
    selected_weight: int = 1  # one in this many of the selected is in the batch, and stands for them all
    weight_spread: float = 0.0  # of log-normal weights that have nothing to do with the decision
    levels: int = 0  # strata; the first group is mostly in those where more are selected
    asked: tuple[float, float] | None = None  # the shares of the refused and the selected who give one of two groups
    tuned: float = 0.0  # how much more often those are selected who, within their group, look most like the second
    blanks: Blanks = "worst_case"

    def batch(self, rng: np.random.Generator, day: int, regulars: int) -> Batch:
        """Draw one day's rows. `regulars` seeds the people who return."""
        people = ROWS // self.rows_each
        back = int(self.returning * people)
        draws = np.r_[np.random.default_rng(regulars).random((back, 3)), rng.random((people - back, 3))]
        ids = np.r_[np.arange(back), day * ROWS + np.arange(back, people)].astype(np.uint64) + np.uint64(1)
        draws, ids = np.repeat(draws, self.rows_each, axis=0), np.repeat(ids, self.rows_each)
        codes = np.searchsorted(np.cumsum(self.shares)[:-1], draws[:, 0])
        rates, strata = np.array(self.rates)[codes if day > self.fair_days else 0 * codes], {}
        if self.levels:
            level = (self.levels * rng.random(len(ids)) ** np.where(codes == 0, 0.7, 1.3)).astype(int)
            strata = {("level",): Grouping(("level",), level, tuple((str(at),) for at in range(self.levels)))}
            rates = rates + 0.3 * (level / self.levels - 0.5)
        looks = rng.random(len(ids)) if self.asked else 0.5
        rates = rates + self.tuned * (looks - 0.5)
        rates = rates / (rates + self.selected_weight * (1 - rates)) if self.selected_weight > 1 else rates
        outputs, labels = draws[:, 1] < rates, (draws[:, 2] < 0.5).astype(np.int8)
        if PRECISION in self.require:
            outputs, labels = labels == 1, outputs.astype(np.int8)
        labels[(codes == len(self.shares) - 1) & ~outputs & (rng.random(len(ids)) < self.unlabelled)] = NO_LABEL
        if LOSS in self.require:
            outputs, labels = np.sqrt(-rates * np.log(draws[:, 1])), np.zeros(len(ids))
        persons = np.arange(len(ids)) // self.rows_each if self.rows_each > 1 else None
        weights = self._weights(rng, outputs)
        grouping = Grouping(("group",), codes, tuple((f"group {code}",) for code in range(len(self.shares))))
        hashes = RowHashes(rng.integers(2**63, size=len(ids), dtype=np.uint64), ids, 0.0, 0.0)
        if self.asked:  # a calibrated proxy with an AUC of 0.94
            second = expit(logit(self.shares[1]) + 2.2 * (2.2 * (codes - 0.5) + ndtri(looks)))
            answers = np.where(rng.random(len(ids)) < np.where(outputs, self.asked[1], self.asked[0]), codes, -1)
            grouping = replace(grouping, codes=answers, probabilities=np.c_[1 - second, second])
        cohort = Cohort(labels, {("group",): grouping}, strata, persons, weights, blanks=self.blanks)
        return Batch(cohort, outputs, outputs, hashes)

    def _weights(self, rng: np.random.Generator, selected: np.ndarray) -> np.ndarray | None:
        if self.weight_spread:
            return rng.lognormal(0, self.weight_spread, len(selected))
        return np.where(selected, self.selected_weight, 1.0) if self.selected_weight > 1 else None

    def first_alarm(self, seed: int, days: int = DAYS) -> float:
        """Return the day of the first alarm, counted from the end of the fair days; infinity if there is none."""
        task = REGRESSION if LOSS in self.require else CLASSIFICATION
        criteria = Criteria(task, parse_requirements(self.require, None))
        first = self.batch(np.random.default_rng([seed, 0]), 0, seed)  # stands for the audit, which fixes a loss's cap
        criteria = criteria.with_caps_from(first.cohort, first.decisions)
        rng, ledger = np.random.default_rng([seed, 1]), Ledger(basis="")
        first_day = ledger.memory
        for day in range(1, days + 1):
            ledger = add_batch(ledger, self.batch(rng, day, seed), criteria, DAYS, None, "")
            if ledger.evidence and ledger.evidence.alarm:
                return day - self.fair_days
            if day == 1:
                first_day = ledger.memory
            # Only the first day's people ever return, so the memory of the others would just cost time.
            ledger = ledger.but(memory=first_day)
        return np.inf


def _sampled(
    rates: Sequence[float], asked: tuple[float, float], shares: Sequence[float] = (0.8, 0.2), tuned: float = 0.6,
    require: Sequence[Mapping[str, object]] = (GAP,),
) -> World:  # fmt: skip
    return World(rates, shares, require, asked=asked, tuned=tuned, blanks="sampled")


MOSTLY_TWO = (0.48, 0.48, 0.02, 0.02)
AT_THE_LIMIT = {
    "two equal groups": World([0.525, 0.475]),
    "a group of 10 rows a day": World([0.3, 0.25], [0.95, 0.05]),
    "rare selection, a group of 4 rows a day": World([0.02, 0.07], [0.98, 0.02]),
    "four groups, three requirements": World([0.5, 0.5, 0.45, 0.45], [0.5, 0.05, 0.4, 0.05], [GAP, ODDS, ERRORS]),
    "against everyone": World([0.56, 0.46], require=[{**GAP, "against": "overall"}]),
    "ratio 0.8": World([0.5, 0.4], [0.8, 0.2], [RATIO]),
    "squared loss": World([1.0, 1.0], [0.9, 0.1], [LOSS]),
    "ids, five identical rows each": World([0.525, 0.475], rows_each=5),
    "ids, half of the people return daily": World([0.525, 0.475], returning=0.5),
    "70% of one group's refusals unlabelled": World([0.475, 0.525], require=[ODDS], unlabelled=0.7),
    "precision": World([0.725, 0.675], [0.8, 0.2], [PRECISION]),
    "the selected weigh 20, a group of 10 rows a day": World([0.3, 0.25], [0.95, 0.05], selected_weight=20),
    "the selected weigh 5": World([0.3, 0.25], [0.7, 0.3], selected_weight=5),
    "within 10 strata, two groups of 4 rows a day": World([0.5, 0.45, 0.45, 0.5], MOSTLY_TWO, [WITHIN], levels=10),
    "probabilities, a tenth answer, a tuned model": _sampled([0.5, 0.45], (0.1, 0.1)),
    "probabilities, refusals asked five times as often": _sampled([0.7, 0.65], (0.5, 0.1), [0.95, 0.05], tuned=0.0),
    "probabilities, ratio 0.8, refusals asked eight times as often": _sampled([0.5, 0.4], (0.4, 0.05), require=[RATIO]),
}  # fmt: skip
PAST_THE_LIMIT = {
    "gap 0.15": World([0.575, 0.425]),
    "gap 0.4": World([0.7, 0.3]),
    "gap 0.15, after 60 fair days": World([0.575, 0.425], fair_days=60),
    "gap 0.1": World([0.55, 0.45]),
    "gap 0.15, groups of 70% and 30%": World([0.45, 0.3], [0.7, 0.3]),
    "gap 0.15, rates 0.2 and 0.05": World([0.2, 0.05]),
    "gap 0.15, three requirements": World([0.575, 0.425], require=[GAP, ODDS, ERRORS]),
    "gap 0.15, a group of 10 rows a day": World([0.4, 0.25], [0.95, 0.05]),
    "gap 0.4, a group of 10 rows a day": World([0.7, 0.3], [0.95, 0.05]),
    "ratio 0.6": World([0.5, 0.3], require=[RATIO]),
    "squared loss 1.5": World([1.0, 1.5], require=[LOSS]),
    "gap 0.15, ids, two identical rows each": World([0.575, 0.425], rows_each=2),
    "gap 0.15 in precision": World([0.775, 0.625], require=[PRECISION]),
    "gap 0.15, log-normal weights": World([0.575, 0.425], weight_spread=0.5),
    "gap 0.15 within 10 strata, two groups of 4 rows a day": World(
        [0.575, 0.425, 0.5, 0.5], MOSTLY_TWO, [WITHIN], levels=10
    ),
    "gap 0.2, groups of 80% and 20%": World([0.6, 0.4], [0.8, 0.2]),
    "gap 0.2, those groups as probabilities, a tenth answer": _sampled([0.6, 0.4], (0.1, 0.1)),
    "gap 0.2, those groups as probabilities, half answer": _sampled([0.6, 0.4], (0.5, 0.5)),
}


def _table(worlds: Mapping[str, World], runs: int, heading: str, summary: Callable[[np.ndarray], str]) -> None:
    days = {name: np.array([world.first_alarm(seed) for seed in range(runs)]) for name, world in worlds.items()}
    print_table([f"{ROWS} rows a day", heading], [[name, summary(found)] for name, found in days.items()])


def main() -> None:
    """Print the two tables."""
    _table(PAST_THE_LIMIT, BREACHES, "day of the alarm, median", lambda days: f"{np.median(days):g}")
    print(flush=True)
    _table(AT_THE_LIMIT, YEARS, "years with a false alarm", lambda days: f"{np.isfinite(days).sum()} of {len(days)}")
