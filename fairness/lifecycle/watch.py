"""The evidence against a champion over all its batches, and the alarms that follow from it.

The wealth of all bets, less one stake a batch, cannot be expected to grow while the limits hold. So it reaches
horizon / alpha within that many batches with a chance of alpha at most, by Ville's inequality.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from fairness.assessment.counts import Range, Sample
from fairness.assessment.criteria import Criteria
from fairness.assessment.intervals import wilson_reach
from fairness.assessment.observations import Observations
from fairness.assessment.verdicts import Check, Strictness, judge
from fairness.constraints import CONSTRAINTS, GROUP_LOSS
from fairness.data.arrays import Bools
from fairness.data.groups import Grouping, Groupings
from fairness.data.labels import NO_LABEL
from fairness.lifecycle.betting import Account, Accounts, bet, log_wealth, richest, scaled
from fairness.lifecycle.fingerprints import Novelty, RowHashes, Seen
from fairness.results.audit import AuditResult
from fairness.results.base import Record
from fairness.results.monitor import AccuracyWatch, BatchPoint, LimitEvidence, Reading, RunningEvidence

# People who come back repeat the luck of their first visit, so their rows cannot add up. This share of the allowed
# false alarms goes to each batch by itself, where they do count.
SINGLE_BATCH_SHARE = 0.1
MOST_EXCESS = 10.0  # evidence is kept to this many times the alarm line, so that it falls back once a fault is mended
MOST_POINTS = 730
_EVERYONE: tuple[tuple[str, ...], ...] = (("everyone",),)


class Ledger(Record):
    """All that the monitor carries from one batch to the next. It holds sums and fingerprints, and no row."""

    basis: str  # what it is evidence about; with another, it starts anew
    decisions: Seen = Seen()
    outcomes: Seen = Seen()
    accounts: dict[int, dict[str, Account]] = {}  # by the requirement's position
    accuracy: dict[str, Account] = {}
    evidence: RunningEvidence | None = None  # as the last batch left it


@dataclass(frozen=True)
class Batch:
    """A batch as the evidence needs it."""

    observations: Observations  # with the decisions that are judged
    predictions: Observations  # with the champion's own
    groupings: Groupings
    hashes: RowHashes


@dataclass(frozen=True)
class ErrorCeiling:
    """The champion's mean loss in its audit, and a check that holds unless it has measurably risen since."""

    audited: float
    check: Check


@dataclass(frozen=True)
class _Wave:
    """The rows of a batch that a bet is settled on."""

    rows: Bools
    counted: Bools  # those of them whose labels may be read


def error_ceiling(audit: AuditResult, confidence: float) -> ErrorCeiling | None:
    """Return the limit on the champion's error: its audit's upper bound, which takes half of the allowed chance."""
    assessment, rows = audit.winner.assessment, float(audit.data.test_rows)
    capped = next((finding for finding in assessment.required if finding.loss_cap is not None), None)
    cap, loss, audited = 1.0, "zero_one", assessment.overall.error_rate
    if capped and capped.loss_cap:
        cap, loss, audited = capped.loss_cap, str(capped.loss), assessment.overall.get(f"{capped.loss}_loss")
    if audited is None:
        return None
    share, rows = min(audited / cap, 1.0), min(rows, assessment.overall.effective_n or rows)
    ceiling = cap * (share + float(wilson_reach(np.array(share), np.array(rows), ndtri((1 + confidence) / 2))))
    if interval := assessment.overall.intervals.get("error_rate"):  # it allows for people with several rows
        ceiling = max(ceiling, interval[1])
    check = Check(GROUP_LOSS, (), "loss", ceiling, True, loss="zero_one")
    if loss != "zero_one" and capped:
        check = replace(check, loss=capped.loss, loss_cap=cap)
    return ErrorCeiling(audited, check)


def add_batch(
    ledger: Ledger, batch: Batch, criteria: Criteria, horizon: int, ceiling: ErrorCeiling | None, created: str
) -> Ledger:
    """Return the ledger with the evidence of a batch's new rows in it.

    Parameters
    ----------
    criteria
        All the limits in force, also those that this batch has no labels for.
    horizon
        False alarms are bounded over this many batches. With 1, nothing is carried over.
    ceiling
        From `error_ceiling`, or None to leave accuracy unwatched.
    created
        The time of the batch, for its point in the history.
    """
    new, decisions = ledger.decisions.meet(batch.hashes)
    labelled = _labelled(batch.observations, criteria)
    new_labels, outcomes = ledger.outcomes.meet(batch.hashes.take(labelled))
    new_labels = Novelty(_spread(new_labels.rows, labelled), _spread(new_labels.people, labelled), new_labels.certain)
    counts = {
        "new_rows": int(new.rows.sum()),
        "new_labels": int(new_labels.rows.sum()),
        "returning_rows": int((new.rows & ~new.people).sum()),
        "overlap_known": new.certain,
    }
    if ledger.evidence and not new.rows.any() and not new_labels.rows.any():
        return ledger.but(evidence=ledger.evidence.but(**counts))

    waves = {
        False: [_Wave(rows, rows) for rows in (new.people, new.rows)],
        True: [_label_wave(new_labels.people, new.people, labelled), _label_wave(new_labels.rows, new.rows, labelled)],
    }
    alpha, requirements = 1 - criteria.confidence, list(dict.fromkeys(criteria.requirements))
    line, accounts, alone, limits, readings = np.log(horizon / alpha), {}, [], [], []
    for at, item in enumerate(requirements):
        check, own = Check.of(item, criteria.task.default_loss), waves[item.definition.needs_labels]
        held, grouping = ledger.accounts.get(at, {}) if horizon > 1 else {}, batch.groupings[item.by]
        bets = _Bets(check, batch.observations, grouping, criteria, 1 / len(requirements))
        accounts[at], single, reading = bets.settle(held, own)
        alone.append(log_wealth(single))
        readings.append(reading)
        limits.append(_limit_evidence(check, accounts[at], single, line))
    total = float(np.logaddexp.reduce([log_wealth(each) for each in accounts.values()]))
    level = _level(total, float(np.logaddexp.reduce(alone)))

    accuracy, watch = ledger.accuracy, ledger.evidence.accuracy if ledger.evidence else None
    if ceiling and new_labels.rows.any():
        accuracy, watch = _watch_accuracy(
            accuracy if horizon > 1 else {}, batch, waves[True], criteria, ceiling, horizon
        )
    history = ledger.evidence.history if ledger.evidence else []
    point = BatchPoint(
        number=history[-1].number + 1 if history else 1,
        created=created,
        evidence=_shown(level, line),
        readings=readings,
    )
    evidence = RunningEvidence.model_validate(
        {
            "horizon": horizon,
            "since": ledger.evidence.since if ledger.evidence else created,
            "batches": point.number,
            "value": point.evidence,
            "alarm_line": horizon / alpha,
            "alarm": bool(level >= line),
            "limits": limits,
            "accuracy": watch,
            "history": [*history, point][-MOST_POINTS:],
            **counts,
        }
    )
    accounts = {at: _capped(each, total, line) for at, each in accounts.items()}
    return ledger.but(decisions=decisions, outcomes=outcomes, accounts=accounts, accuracy=accuracy, evidence=evidence)


@dataclass(frozen=True)
class _Bets:
    """The bets against one limit, on one batch."""

    check: Check
    observations: Observations
    grouping: Grouping
    criteria: Criteria
    stake: float

    def settle(self, held: Accounts, waves: Sequence[_Wave]) -> tuple[dict[str, Account], Accounts, Reading | None]:
        """Bet what is `held` on the first wave, which is of new people, and a fresh stake on the second, of new rows.

        Return both sets of accounts, and the reading on the second.
        """
        people, rows = waves
        if not rows.counted.any():
            return dict(held), {}, None
        check, samples, ranges, grouping = self._measured(rows)
        strictness = Strictness(self.criteria.confidence, 1 - self.criteria.confidence, self.criteria.adverse)
        finding = judge(check, samples, grouping, strictness, None)
        reading = None if finding.value is None else Reading(value=finding.value, low=finding.low, high=finding.high)
        alone: Accounts = {}
        if (people.counted != rows.counted).any():  # or else the added-up bets hold all that this one could win
            alone = bet({}, check, ranges, grouping, self.criteria.adverse, self.stake)
            if not people.counted.any():
                return dict(held), alone, reading
            check, _, ranges, grouping = self._measured(people)
        return bet(held, check, ranges, grouping, self.criteria.adverse, self.stake), alone, reading

    def _observed(self, wave: _Wave) -> Observations:
        labels = self.observations.labels
        if labels is not None and CONSTRAINTS[self.check.constraint].needs_labels:
            labels = np.where(wave.counted, labels, np.nan if self.criteria.task.name == "regression" else NO_LABEL)
        return replace(self.observations, labels=labels).take(wave.rows)

    def _measured(self, wave: _Wave) -> tuple[Check, list[Sample], list[Range], Grouping]:
        evidence, grouping = self.criteria.task.evidence(self._observed(wave)), self.grouping.take(wave.rows)
        check = evidence.settle(self.check)
        samples = evidence.samples(check, grouping)
        if blanks := evidence.blanks(check, grouping).keys() & {"label", "prediction"}:
            return check, samples, evidence.ranges(check, grouping, blanks), grouping
        return check, samples, [Range(sample, sample) for sample in samples], grouping


def _labelled(observations: Observations, criteria: Criteria) -> Bools:
    if observations.labels is None:
        return np.zeros(observations.rows, dtype=bool)
    return criteria.task.has_label(observations.labels)


def _spread(of_some: Bools, some: Bools) -> Bools:
    of_all = np.zeros(len(some), dtype=bool)
    of_all[some] = of_some
    return of_all


def _label_wave(new_labels: Bools, new_rows: Bools, labelled: Bools) -> _Wave:
    """New labels stand for the unlabelled rows of their group and decision, as at the gate.

    Labels that come later than their rows may be those of one decision alone, so they stand for the whole batch.
    """
    late = (new_labels & ~new_rows).any()
    return _Wave(np.ones_like(labelled) if late else new_rows, new_labels)


def _level(added_up: float, alone: float) -> float:
    return float(max(added_up + np.log1p(-SINGLE_BATCH_SHARE), alone + np.log(SINGLE_BATCH_SHARE)))


def _shown(level: float, line: float) -> float:
    return float(np.exp(min(level, line + np.log(MOST_EXCESS))))


def _capped(accounts: Accounts, total: float, line: float) -> dict[str, Account]:
    excess = total - line - np.log(MOST_EXCESS)
    return scaled(accounts, -excess) if excess > 0 else dict(accounts)


def _limit_evidence(check: Check, added_up: Accounts, alone: Accounts, line: float) -> LimitEvidence:
    assert check.limit is not None
    clearest = richest(max(added_up, alone, key=log_wealth))
    return LimitEvidence(
        constraint=check.constraint,
        by=list(check.by),
        within=list(check.within),
        measure=check.measure,
        limit=check.limit,
        evidence=_shown(_level(log_wealth(added_up), log_wealth(alone)), line),
        rate=clearest.subject if clearest else None,
        highest=clearest.high if clearest else None,
        lowest=clearest.low if clearest and check.measure != "loss" else None,
    )


def _watch_accuracy(
    accounts: Accounts, batch: Batch, waves: Sequence[_Wave], criteria: Criteria, ceiling: ErrorCeiling, horizon: int
) -> tuple[dict[str, Account], AccuracyWatch]:
    assert ceiling.check.limit is not None
    everyone = Grouping((), np.zeros(batch.predictions.rows, dtype=np.intp), _EVERYONE)
    bets, line = (
        _Bets(ceiling.check, batch.predictions, everyone, criteria, 1.0),
        2 * horizon / (1 - criteria.confidence),
    )
    added_up, alone, reading = bets.settle(accounts, waves)
    level = _level(log_wealth(added_up), log_wealth(alone))
    watch = AccuracyWatch(
        loss=ceiling.check.loss or "zero_one",
        audited=ceiling.audited,
        ceiling=ceiling.check.limit,
        latest=reading.value if reading else None,
        evidence=_shown(level, np.log(line)),
        alarm_line=line,
        dropped=bool(level >= np.log(line)),
    )
    return _capped(added_up, log_wealth(added_up), np.log(line)), watch
