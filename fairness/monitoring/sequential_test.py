"""The sequential test: the evidence against a champion over all its batches, and the alarms that follow from it.

The wealth of all bets, less one stake a batch, cannot be expected to grow while the limits hold. So it reaches
horizon / alpha within that many batches with a chance of alpha at most, by Ville's inequality.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from fairness.assessment.bounds import wilson_reach
from fairness.assessment.criteria import Criteria
from fairness.assessment.limits import Limit
from fairness.constraints import GROUP_LOSS
from fairness.data.groups import Grouping
from fairness.monitoring.evalues import Books, LimitBets, Met, Settled, log_wealth, richest, scaled
from fairness.monitoring.seen_rows import Batch, Memory, Waves, find_news
from fairness.results.audit import AuditResult
from fairness.results.base import Record
from fairness.results.monitor import AccuracyWatch, BatchPoint, LimitEvidence, RunningEvidence

# People who come back repeat the luck of their first visit, so their rows cannot add up. This share of the allowed
# false alarms goes to each batch by itself, where they do count.
SINGLE_BATCH_SHARE = 0.1
MOST_EXCESS = 10.0  # evidence is kept to this many times the alarm line, so that it falls back once a fault is mended
MOST_POINTS = 730
_ACCURACY = -1  # its place beside the requirements


class Ledger(Record):
    """All that the monitor carries from one batch to the next. It holds sums and fingerprints, and no row."""

    basis: str  # what it is evidence about; with another, it starts anew
    memory: Memory = Memory()
    books: dict[int, Books] = {}  # by the requirement's position
    accuracy: Books = []
    met: dict[int, Met] = {}
    evidence: RunningEvidence | None = None  # as the last batch left it


@dataclass(frozen=True)
class ErrorCeiling:
    """The champion's mean loss in its audit, and a limit that holds unless it has measurably risen since."""

    audited: float
    limit: Limit


def error_ceiling(audit: AuditResult, confidence: float) -> ErrorCeiling | None:
    """Return the limit on the champion's error: its audit's upper bound, which takes half of the allowed chance."""
    assessment, rows = audit.winner.assessment, float(audit.data.test_rows)
    capped = next((finding for finding in assessment.constraints if finding.loss_cap is not None), None)
    cap, loss, audited = 1.0, "zero_one", assessment.overall.error_rate
    if capped and capped.loss_cap:
        cap, loss, audited = capped.loss_cap, str(capped.loss), getattr(assessment.overall, f"{capped.loss}_loss")
    if audited is None:
        return None
    share, rows = min(audited / cap, 1.0), min(rows, assessment.overall.effective_n or rows)
    ceiling = cap * (share + float(wilson_reach(np.array(share), np.array(rows), ndtri((1 + confidence) / 2))))
    if interval := assessment.overall.intervals.get("error_rate"):  # it allows for people with several rows
        ceiling = max(ceiling, interval[1])
    limit = Limit(GROUP_LOSS, (), "loss", ceiling, loss="zero_one", confidence=confidence, fail_alpha=1 - confidence)
    if loss != "zero_one" and capped:
        limit = replace(limit, loss=capped.loss, loss_cap=cap)
    return ErrorCeiling(audited, limit)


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
    news, memory = find_news(ledger.memory, batch, criteria.task)
    if ledger.evidence and not ledger.evidence.but(**news.counts).has_news:
        return without_news(ledger, criteria, horizon, created)
    if horizon == 1:
        ledger = ledger.but(books={}, accuracy=[])

    alpha, stake = 1 - criteria.confidence, 1 / len(criteria.limits)
    line, settled, limits = np.log(horizon / alpha), [], []
    for at, limit in enumerate(criteria.limits):
        bets = LimitBets(limit, batch.cohort, batch.decisions, criteria, stake, _seed(batch), ledger.met.get(at, {}))
        settled.append(bets.settle(ledger.books.get(at, []), news.waves(limit, batch, criteria.task)))
        limits.append(_limit_evidence(limit, settled[-1], line, criteria.min_cell))
    level = _level(settled)

    accuracy, watch = ledger.accuracy, ledger.evidence.accuracy if ledger.evidence else None
    met = {at: each.met for at, each in enumerate(settled)} | {_ACCURACY: ledger.met.get(_ACCURACY, {})}
    if ceiling and batch.predictions is not None and news.of_labels.new.counted.any():
        errors, watch = _watch_accuracy(ledger, batch, news.of_accuracy, criteria, ceiling, horizon)
        accuracy, met[_ACCURACY] = _capped(errors, np.log(watch.alarm_line)), errors.met
    history = ledger.evidence.history if ledger.evidence else []
    point = BatchPoint(
        number=history[-1].number + 1 if history else 1,
        created=created,
        evidence=_shown(level, line),
        readings=[each.reading for each in settled],
    )
    evidence = RunningEvidence.model_validate(
        {
            "horizon": horizon,
            "since": ledger.evidence.since if ledger.evidence and history else created,
            "batches": point.number,
            "value": point.evidence,
            "alarm_line": horizon / alpha,
            "alarm": bool(level >= line),
            "limits": limits,
            "accuracy": watch,
            "history": [*history, point][-MOST_POINTS:],
            **news.counts,
        }
    )
    books = {at: _capped(each, line) for at, each in enumerate(settled)}
    return ledger.but(memory=memory, books=books, accuracy=accuracy, met=met, evidence=evidence)


def without_news(ledger: Ledger, criteria: Criteria, horizon: int, created: str) -> Ledger:
    """Return the ledger after a batch that has nothing new, which may be the first."""
    counts = dict.fromkeys(("new_rows", "new_labels", "late_answers", "returning_rows"), 0)
    counts |= {"changed_decisions": 0, "changed_groups": 0}
    first = {"horizon": horizon, "since": created, "batches": 0, "value": 0.0, "alarm": False, "accuracy": None}
    first |= {"alarm_line": horizon / (1 - criteria.confidence), "limits": [], "history": []}
    standing = dict(ledger.evidence) if ledger.evidence else first
    return ledger.but(evidence=RunningEvidence.model_validate(standing | counts | {"overlap_known": True}))


def _seed(batch: Batch) -> int:
    return int(batch.hashes.whole.sum())


def _level(settled: Sequence[Settled]) -> float:
    """The log of the evidence against these limits together."""
    added_up = np.logaddexp.reduce([log_wealth(each.added_up) for each in settled])
    alone = np.logaddexp.reduce([log_wealth(each.alone) for each in settled])
    return float(max(added_up + np.log1p(-SINGLE_BATCH_SHARE), alone + np.log(SINGLE_BATCH_SHARE)))


def _shown(level: float, line: float) -> float:
    return float(np.exp(min(level, line + np.log(MOST_EXCESS))))


def _capped(settled: Settled, line: float) -> Books:
    most = line + np.log(MOST_EXCESS)
    return [scaled(book, most - wealth) if (wealth := log_wealth(book)) > most else book for book in settled.books]


def _limit_evidence(limit: Limit, settled: Settled, line: float, min_cell: int) -> LimitEvidence:
    assert limit.bound is not None
    clearest = richest(max(settled.added_up, settled.alone, key=log_wealth))
    highest, lowest = (clearest.high, clearest.low) if clearest else (None, None)
    return LimitEvidence(
        **(dict(clearest.place) if clearest and clearest.place else {}),
        constraint=limit.constraint,
        by=list(limit.by),
        within=list(limit.within),
        reference=list(limit.reference),
        measure=limit.measure,
        limit=limit.bound,
        evidence=_shown(_level([settled]), line),
        rate=clearest.subject if clearest else None,
        highest=highest if limit.definition.is_parity else highest or lowest,
        lowest=lowest if limit.definition.is_parity else None,
        fewest=clearest.fewest if clearest and clearest.fewest < min_cell else None,
    )


def _watch_accuracy(
    ledger: Ledger, batch: Batch, waves: Waves, criteria: Criteria, ceiling: ErrorCeiling, horizon: int
) -> tuple[Settled, AccuracyWatch]:
    assert ceiling.limit.bound is not None and batch.predictions is not None
    everyone = replace(batch.cohort, groupings={(): Grouping.everyone(len(batch.cohort), ("everyone",))})
    met = ledger.met.get(_ACCURACY, {})
    bets = LimitBets(ceiling.limit, everyone, batch.predictions, criteria, 1.0, _seed(batch), met)
    settled = bets.settle(ledger.accuracy, waves)
    alarm_line = 2 * horizon / (1 - criteria.confidence)
    level, line = _level([settled]), np.log(alarm_line)
    watch = AccuracyWatch(
        loss=ceiling.limit.loss or "zero_one",
        audited=ceiling.audited,
        ceiling=ceiling.limit.bound,
        latest=settled.reading.value if settled.reading else None,
        evidence=_shown(level, line),
        alarm_line=alarm_line,
        dropped=bool(level >= line),
        fewest=settled.reading.fewest if settled.reading else None,
    )
    return settled, watch
