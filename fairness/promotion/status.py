"""From what a store holds of each model to its status, and what needs attention first."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, get_args

from fairness.config.cron import is_overdue
from fairness.results.assessment import Finding
from fairness.results.audit import AuditResult
from fairness.results.monitor import MonitorResult
from fairness.results.promotion import Promotion
from fairness.results.status import (
    AuditStatus,
    ChampionStatus,
    Concern,
    ConcernCode,
    LimitStatus,
    ModelStatus,
    MonitorStatus,
    Status,
)

_URGENCY = get_args(ConcernCode)


@dataclass(frozen=True)
class StoredModel:
    """What was read of one model. `problems` says what could not be."""

    name: str
    champion: ChampionStatus | None = None
    champion_audit: AuditResult | None = None
    last_audit: AuditStatus | None = None
    last_result: AuditResult | None = None  # of the latest audit that finished
    last_checked: datetime | None = None  # by an audit, also one that found nothing changed
    batches: Sequence[MonitorResult] = ()  # the champion's latest for each column of decisions, the latest first
    monitor_broke: bool = False  # its latest run did
    problems: Sequence[str] = ()


def champion_status(
    version: str, run_id: str | None, created: datetime, history: Sequence[Promotion], now: datetime
) -> ChampionStatus:
    """Return a champion's standing. One whose alias was set by hand has no `history`, and counts from its creation."""
    entries = [at for at, each in enumerate(history) if each.decision in ("promoted", "restored")]
    in_service = history[entries[-1] :] if entries else []
    since = datetime.fromisoformat(in_service[0].decided) if in_service else created
    signed = [each.by for each in in_service if each.by and each.decision != "refused"]
    return ChampionStatus(
        version=version,
        run_id=run_id,
        since=since.isoformat(timespec="seconds"),
        age_days=round(max((now - since) / timedelta(days=1), 0), 2),
        signed_by=signed[-1] if signed else None,
        automatic=bool(in_service and in_service[0].automatic),
    )


def status_of(stored: Iterable[StoredModel], now: datetime) -> Status:
    """Return the status of these models."""
    models = [_model_status(each, now) for each in stored]
    models.sort(key=lambda each: (min(map(_urgency, each.attention), default=len(_URGENCY)), each.name.casefold()))
    return Status(created=now.isoformat(timespec="seconds"), models=models)


def _urgency(concern: Concern) -> int:
    return _URGENCY.index(concern.code)


def _model_status(stored: StoredModel, now: datetime) -> ModelStatus:
    limits = []
    if stored.batches:
        limits = [_limit(finding, "batch") for finding in stored.batches[0].assessment.required]
    elif audit := stored.champion_audit if stored.champion else stored.last_result:
        limits = [_limit(finding, "audit") for finding in audit.winner.assessment.required]
    monitors = list(map(_monitor, stored.batches))
    found = [("unreadable", problem) for problem in stored.problems]
    found += [*_of_champion(stored, monitors, now), *_of_audits(stored, now)]
    return ModelStatus(
        name=stored.name,
        attention=sorted((Concern.model_validate({"code": code, "text": text}) for code, text in found), key=_urgency),
        champion=stored.champion,
        last_audit=stored.last_audit,
        limits=limits,
        monitors=monitors,
    )


def _limit(finding: Finding, source: Literal["batch", "audit"]) -> LimitStatus:
    return LimitStatus.model_validate({**dict(finding), "source": source})


def _monitor(result: MonitorResult) -> MonitorStatus:
    evidence = result.evidence
    return MonitorStatus(
        decision=result.decision_column,
        run_id=result.run_id,
        last_batch=result.created,
        rows=result.data.rows,
        verdict=result.verdict,
        batches=evidence.batches if evidence else 1,
        evidence=evidence.value if evidence else None,
        alarm_line=evidence.alarm_line if evidence else None,
        breach=result.breach,
        accuracy_dropped=result.accuracy_dropped,
        lacks_answers=bool(result.assessment.lacks_answers),
    )


def _of_champion(stored: StoredModel, monitors: Sequence[MonitorStatus], now: datetime) -> Iterator[tuple[str, str]]:
    if stored.champion is None:
        return
    for each in monitors:
        judged = "The champion" if each.decision is None else f"The column {each.decision!r}"
        if each.breach:
            yield "breach", f"{judged} breaks a limit in production. Audit again on recent rows, or roll back."
        elif each.verdict == "fail":
            yield "batch_fails", f"{judged} failed a limit in the last batch. It is no breach yet; watch the next."
        elif each.lacks_answers:
            yield "no_answers", f"{judged} could not be judged in the last batch, which has no true answers. Add some."
    if any(each.accuracy_dropped for each in monitors):
        yield "accuracy_dropped", "The champion's accuracy has measurably dropped. Audit again on recent rows."
    if (audit := stored.champion_audit) and audit.model_checks is None:
        model = audit.settings.model
        if model.uri or model.inputs == "raw":
            yield (
                "audited_on_cleaned_values",
                "An earlier release may have judged another model than yours. Audit again.",
            )
    last = monitors[0].last_batch if monitors else stored.champion.since
    schedule = _schedule(stored, "monitor_schedule")
    if stored.monitor_broke:
        yield "monitor_broke", "The last monitor run ended in an error. See its log in Prefect."
    elif schedule and is_overdue(schedule, datetime.fromisoformat(last), now):
        yield "monitor_overdue", f"No batch since {last[:10]}, though one is scheduled. Check that the worker runs."
    elif not monitors:
        yield "not_monitored", "The champion has not been monitored. Run `evenhand monitor`."


def _of_audits(stored: StoredModel, now: datetime) -> Iterator[tuple[str, str]]:
    if (audit := stored.last_audit) is None:
        return
    if audit.verdict is None and not stored.problems:
        yield "audit_broke", "The last audit ended in an error. See its log in Prefect, or its validation.json."
    elif audit.verdict and not audit.promotable:
        outcome = "passed, but cannot be promoted" if audit.verdict == "pass" else f"ended with {audit.verdict}"
        yield "audit_not_passed", f"The last audit {outcome}. Read its report."
    elif audit.decision == "refused" and audit.cause != "less_accurate":  # which needs nothing: the champion is better
        yield "refused", f"The last audit passed, but was refused as {str(audit.cause).replace('_', ' ')}."
    elif audit.promotable and audit.decision in (None, "approved") and not audit.is_champion:
        yield "not_promoted", "The last audit passed, and has not been ruled on. Run `evenhand promote`."
    schedule = _schedule(stored, "audit_schedule")
    if schedule and stored.last_checked and is_overdue(schedule, stored.last_checked, now):
        since = f"{stored.last_checked:%Y-%m-%d}"
        yield "audit_overdue", f"No audit since {since}, though one is scheduled. Check that the worker runs."


def _schedule(stored: StoredModel, key: str) -> str | None:
    """As the latest run's config has it."""
    results: list[AuditResult | MonitorResult] = [*stored.batches[:1], *filter(None, [stored.last_result])]
    latest = max(results, key=lambda result: result.created, default=None)
    schedule: str | None = latest.config.get("operations", {}).get(key) if latest else None
    return schedule
