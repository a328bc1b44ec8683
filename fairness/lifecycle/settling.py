"""Measure one limit on the rows of a batch that count, and settle the bets against it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairness.assessment.findings import measure
from fairness.assessment.limits import Limit
from fairness.assessment.missing import reweighted
from fairness.assessment.samples import share
from fairness.assessment.task import Task
from fairness.data.arrays import Array, Floats
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping
from fairness.data.labels import NO_LABEL
from fairness.lifecycle.betting import Account, Accounts, bet, log_wealth
from fairness.lifecycle.waves import Wave, Waves
from fairness.results.monitor import Reading

LEAST_HEAVY_ROWS = 25  # a weighted rate needs about this many rows of the heavier kind to be free of bias
LEAST_COVERED = 0.9  # of the rows, by the strata that a group has rows in

# The accounts of one limit, once for each way to read missing labels: as left out, and as stood for by labelled rows
# with the same decision. A limit is shown broken only if it is so both ways. Labels come late as a rule,
# so counting them the kindest way, as a verdict does, would silence the alarm.
Books = list[dict[str, Account]]


@dataclass(frozen=True)
class Settled:
    """The bets against one limit, after a batch."""

    books: Books
    alone: Accounts  # a fresh stake on this batch by itself
    reading: Reading | None  # on its new rows

    @property
    def added_up(self) -> Accounts:
        """The accounts that count: those with less evidence."""
        return _poorest(self.books)


@dataclass(frozen=True)
class LimitBets:
    """The bets against one limit, on one batch. `seed` decides the draws that thin out weighted rows."""

    limit: Limit
    cohort: Cohort
    outputs: Array
    task: Task
    stake: float
    seed: int

    def settle(self, held: Books, waves: Waves) -> Settled:
        """Bet what is `held` on the rows that add up, and a fresh stake on those that can only count alone."""
        # On the same rows, the added-up bets hold all that a fresh stake could win.
        alone = [] if waves.alone.is_same(waves.added) else self._bet([], waves.alone)
        return Settled(self._bet(held, waves.added), _poorest(alone), self._reading(waves.new))

    def _bet(self, held: Books, wave: Wave) -> Books:
        if (cohort := self._observed(wave)) is None:
            return held
        limit, grouping = self.limit, cohort.groupings[self.limit.by]
        if cohort.weights is not None:
            cohort = replace(cohort, weights=_thinned(cohort.weights, grouping, self.seed))
        measured = _without_sparse_groups(grouping, cohort.strata[limit.within]) if limit.within else grouping
        evidence = self.task.evidence(cohort, self.outputs[wave.rows])
        blanks = evidence.blanks(limit, measured).keys() & {"label", "prediction"}
        ways = [evidence.ranges(limit, measured, blanks - {"label"})]
        if limit.definition.needs_labels:
            stood_for = reweighted(evidence, limit, measured, ["label"]) if "label" in blanks else evidence
            ways.append(stood_for.ranges(limit, measured, blanks))
        books = zip(held or [{}] * len(ways), ways, strict=True)
        return [bet(accounts, limit, ranges, grouping, self.stake) for accounts, ranges in books]

    def _reading(self, wave: Wave) -> Reading | None:
        if (cohort := self._observed(wave)) is None:
            return None
        evidence, grouping = self.task.evidence(cohort, self.outputs[wave.rows]), cohort.groupings[self.limit.by]
        finding = measure(self.limit, evidence.samples(self.limit, grouping), grouping)
        return None if finding.value is None else Reading(value=finding.value, low=finding.low, high=finding.high)

    def _observed(self, wave: Wave) -> Cohort | None:
        """The wave's rows, with the labels that count; None if they hold nothing to measure."""
        labels = self.cohort.labels
        if not self.cohort.mass[wave.counted].any():
            return None
        if self.limit.definition.needs_labels:
            labels = np.where(wave.counted, labels, np.nan if self.task.name == "regression" else NO_LABEL)
        return replace(self.cohort, labels=labels).take(wave.rows)


def _poorest(books: Sequence[Accounts]) -> Accounts:
    return min(books, key=log_wealth, default={})


def _thinned(weights: Floats, grouping: Grouping, seed: int) -> Floats:
    """Give the rows of small groups the largest weight or none, by a draw that keeps each row's weight on average.

    The weighted rate of a few rows is biased, since the heavy rows are often absent, and over batches a bias adds up
    to a false alarm. The rows that the draw keeps are a plain sample of the weighted population, which has none.
    """
    codes, scaled = grouping.codes + 1, weights / weights.max()
    rows, total, squares, cubes = (np.bincount(codes, each) for each in (scaled > 0, scaled, scaled**2, scaled**3))
    unevenness = share(cubes * rows, squares * total, 1.0).max()  # a heavy row's weight over its group's mean
    if np.isclose(unevenness, 1):
        return weights
    kept = np.random.default_rng(seed).random(len(scaled)) < scaled
    thinned: Floats = np.where(rows[codes] < LEAST_HEAVY_ROWS * unevenness, kept, scaled)
    return thinned


def _without_sparse_groups(grouping: Grouping, strata: Grouping) -> Grouping:
    """Only strata that have every judged group are measured, so one group of a few rows would hide all other gaps."""
    rows = np.zeros((len(grouping.groups) + 1, len(strata.groups) + 1))
    np.add.at(rows, (grouping.codes + 1, strata.codes + 1), 1)
    rows = rows[1:, 1:]
    covered = (rows > 0) @ share(rows.sum(axis=0), rows.sum(), 0.0)
    judged = sorted(grouping.judged.tolist(), key=lambda code: -rows[code].sum())
    return replace(grouping, left_out=grouping.left_out | {at for at in judged[2:] if covered[at] < LEAST_COVERED})
