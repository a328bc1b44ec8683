"""Measure one limit on the rows of a batch that count, and settle the bets against it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairness.assessment.counts import Range, share
from fairness.assessment.criteria import Criteria
from fairness.assessment.observations import Observations
from fairness.assessment.verdicts import Check, Strictness, judge
from fairness.constraints import CONSTRAINTS
from fairness.data.arrays import Floats
from fairness.data.groups import Grouping
from fairness.data.labels import NO_LABEL
from fairness.lifecycle.betting import Account, Accounts, bet, log_wealth
from fairness.lifecycle.waves import Wave, Waves
from fairness.results.monitor import Reading

LEAST_HEAVY_ROWS = 25  # a weighted rate needs about this many rows of the heavier kind to be free of bias
LEAST_COVERED = 0.9  # of the rows, by the strata that a group has rows in

# The accounts of one limit, once for each way to read missing labels: as left out, and as stood for by labelled rows
# with the same decision. As at the gate, a limit is shown broken only if it is so both ways.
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

    check: Check
    observations: Observations
    grouping: Grouping
    criteria: Criteria
    stake: float
    seed: int

    def settle(self, held: Books, waves: Waves) -> Settled:
        """Bet what is `held` on the rows that add up, and a fresh stake on those that can only count alone."""
        # On the same rows, the added-up bets hold all that a fresh stake could win.
        alone = [] if waves.alone.is_same(waves.added) else self._bet([], waves.alone)
        return Settled(self._bet(held, waves.added), _poorest(alone), self._reading(waves.new))

    @property
    def _needs_labels(self) -> bool:
        return CONSTRAINTS[self.check.constraint].needs_labels

    def _bet(self, held: Books, wave: Wave) -> Books:
        if (observations := self._observed(wave)) is None:
            return held
        grouping = self.grouping.take(wave.rows)
        if observations.weights is not None:
            observations = replace(observations, weights=_thinned(observations.weights, grouping, self.seed))
        measured = grouping
        if self.check.within:
            measured = _without_sparse_groups(grouping, observations.strata[self.check.within])
        evidence = self.criteria.task.evidence(observations)
        check = evidence.settle(self.check)
        blanks = evidence.blanks(check, measured).keys() & {"label", "prediction"}
        readings = [blanks - {"label"}, blanks] if self._needs_labels else [blanks]
        books = []
        for accounts, kinds in zip(held or [{}] * len(readings), readings, strict=True):
            if kinds:
                ranges = evidence.ranges(check, measured, kinds)
            else:
                ranges = [Range(sample, sample) for sample in evidence.samples(check, measured)]
            books.append(bet(accounts, check, ranges, grouping, self.criteria.adverse, self.stake))
        return books

    def _reading(self, wave: Wave) -> Reading | None:
        if (observations := self._observed(wave)) is None:
            return None
        evidence, grouping = self.criteria.task.evidence(observations), self.grouping.take(wave.rows)
        check = evidence.settle(self.check)
        strictness = Strictness(self.criteria.confidence, 1 - self.criteria.confidence, self.criteria.adverse)
        finding = judge(check, evidence.samples(check, grouping), grouping, strictness, None)
        return None if finding.value is None else Reading(value=finding.value, low=finding.low, high=finding.high)

    def _observed(self, wave: Wave) -> Observations | None:
        """The wave's rows, with the labels that count; None if they hold nothing to measure."""
        labels, weights = self.observations.labels, self.observations.weights
        if not wave.counted.any() or (weights is not None and not weights[wave.counted].any()):
            return None
        if labels is not None and self._needs_labels:
            labels = np.where(wave.counted, labels, np.nan if self.criteria.task.name == "regression" else NO_LABEL)
        return replace(self.observations, labels=labels).take(wave.rows)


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
