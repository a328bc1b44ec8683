"""Small-cell suppression of an audit's result: the tables and sentences that it has beside its assessments."""

from collections.abc import Sequence
from math import copysign
from typing import TypeVar

from fairness.results.assessment import Assessment
from fairness.results.audit import (
    METRICS,
    AuditResult,
    CandidateResult,
    ChampionComparison,
    CurveResult,
    GroupImpact,
    LinedUpRule,
    MethodDetails,
    Scores,
)
from fairness.results.base import Record
from fairness.results.movement import GroupMoves, Movement
from fairness.results.reasons import describe_note
from fairness.results.shipping import BeforeAfter, GroupEffect, Shipping
from fairness.results.shipping_wording import audit_summary
from fairness.results.suppression.assessments import Suppression, rounded_loss, rounded_share, suppressed_assessment

AnyRecord = TypeVar("AnyRecord", bound=Record)
_TOTALS = (*METRICS, "champion_score", "challenger_score")
_HOLD_SCORES = (Scores, CurveResult, LinedUpRule, ChampionComparison, MethodDetails)
Change = TypeVar("Change", GroupEffect, GroupImpact, GroupMoves)


def suppressed_audit(result: AuditResult) -> AuditResult:
    """Return the result as it may be written. One that has no small group is returned as it is."""
    whole = result.winner.assessment
    if suppressed_assessment(whole) is whole:
        return result
    plan, candidates = Suppression.of(whole), list(map(_candidate, result.candidates))
    withheld = [finding.withheld for finding in suppressed_assessment(whole).required]
    gapless = {tuple(each.by) for own in candidates for each in own.assessment.constraints if each.withheld}
    written = result.but(
        candidates=candidates,
        shipping=result.shipping and _shipping(result.shipping, result, plan),
        movement=_movement(result.movement, whole, plan),
        champion=result.champion and result.champion.but(movement=_movement(result.champion.movement, whole, plan)),
        curves=[_without_values(each) if tuple(each.by) in gapless else each for each in result.curves],
        alternatives=[
            each.but(values=[None if gone else value for value, gone in zip(each.values, withheld, strict=False)])
            for each in result.alternatives
        ],
    )
    if plan.rounds_total:
        written = _with_rounded_scores(written, whole)
    before, after = set(whole.notes), written.winner.assessment
    warnings = result.warnings and [*(each for each in result.warnings if each not in before), *(after.warnings or ())]
    notes = [*(note for note in result.notes if note not in before), *after.notes]
    return written.but(summary=audit_summary(written), notes=notes, warnings=warnings)


def _with_rounded_scores(record: AnyRecord, whole: Assessment) -> AnyRecord:
    """Every accuracy and loss in a record. Each is a total of the test rows, as much as the assessment's own."""
    changes: dict[str, object] = {}
    for name, value in record:
        if name in _TOTALS and isinstance(value, float):
            changes[name] = rounded_share(whole, value) if "accuracy" in name else rounded_loss(whole, value)
        elif isinstance(value, _HOLD_SCORES):
            changes[name] = _with_rounded_scores(value, whole)
        elif isinstance(value, list) and value and isinstance(value[0], _HOLD_SCORES):
            changes[name] = [_with_rounded_scores(each, whole) for each in value]
    return record.but(**changes)


def _candidate(candidate: CandidateResult) -> CandidateResult:
    plan = Suppression.of(candidate.assessment)
    telling = [cause for cause in candidate.reasons if plan.tells_of_small(cause)]
    levelling = candidate.impact.levelling_down
    kept = [flag for flag in levelling if not any(plan.is_small(flag.by, group) for group in flag.groups)]
    gone = {*map(describe_note, telling), *(flag.note for flag in levelling if flag not in kept)}
    needed, details = candidate.details.rows_needed, candidate.details
    return candidate.but(
        assessment=suppressed_assessment(candidate.assessment),
        reasons=[cause for cause in candidate.reasons if cause not in telling],
        notes=[note for note in candidate.notes if note not in gone],
        details=details.but(rows_needed=None) if needed and plan.is_small(needed.by, needed.group) else details,
        impact=candidate.impact.but(groups=_shown(candidate.impact.groups, plan), levelling_down=kept),
        drivers=[each for each in candidate.drivers if tuple(each.by) not in plan.judges_small],
    )


def _shown(changes: Sequence[Change], plan: Suppression) -> list[Change]:
    """Counts of who gains and loses cannot be rounded, so where the total was, one more group goes."""
    shown = [each for each in changes if not plan.hides(each.by, each.group) and each.n >= plan.min_cell]
    for by in plan.rounds_total:
        if own := [each for each in shown if tuple(each.by) == by]:
            shown.remove(min(own, key=lambda each: each.n))
    return shown


def _shipping(shipping: Shipping, result: AuditResult, plan: Suppression) -> Shipping | None:
    if plan.hides_total:
        return None
    widened = [
        gap for gap in shipping.widened if not (plan.is_small(gap.by, gap.highest) or plan.is_small(gap.by, gap.lowest))
    ]
    shipping = shipping.but(groups=_shown(shipping.groups, plan), widened=widened)
    if not plan.rounds_total:
        return shipping
    share, whole = shipping.favourable_share, result.winner.assessment
    rounded = BeforeAfter(before=rounded_share(whole, share.before), after=rounded_share(whole, share.after))
    return shipping.but(favourable_share=rounded, outcome_rate=BeforeAfter(before=None, after=None))


def _movement(movement: Movement | None, whole: Assessment, plan: Suppression) -> Movement | None:
    if movement is None or plan.hides_total:
        return None
    movement = movement.but(groups=_shown(movement.groups, plan))
    if not plan.rounds_total:
        return movement

    def amount(value: float | None) -> float | None:
        return value and copysign(rounded_loss(whole, abs(value)), value)

    shares = [
        BeforeAfter(before=rounded_share(whole, each.before), after=rounded_share(whole, each.after))
        for each in movement.shares
    ]
    mean = movement.mean and BeforeAfter(before=amount(movement.mean.before), after=amount(movement.mean.after))
    return movement.but(shares=shares, mean=mean, scale=amount(movement.scale))


def _without_values(curve: CurveResult) -> CurveResult:
    points = [each.but(value=None, limit=None, development=each.development.but(value=None)) for each in curve.points]
    return curve.but(points=points)
