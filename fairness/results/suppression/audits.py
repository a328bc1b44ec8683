"""Small-cell suppression of an audit's result: the tables and sentences that it has beside its assessments."""

from collections.abc import Callable, Sequence
from math import ceil, copysign, floor
from typing import TypeVar

from fairness.results.assessment import Assessment
from fairness.results.audit import (
    METRICS,
    AuditResult,
    CandidateResult,
    ChampionComparison,
    CurveResult,
    GroupImpact,
    LimitChange,
    LinedUpRule,
    MethodDetails,
    Scores,
)
from fairness.results.base import Record
from fairness.results.explanation import Subgroup
from fairness.results.movement import GroupMoves, Movement
from fairness.results.reasons import describe_note
from fairness.results.shipping import BeforeAfter, GroupEffect, Shipping, WidenedGap
from fairness.results.shipping_wording import audit_summary
from fairness.results.suppression.assessments import (
    Suppression,
    loss_step,
    rounded_loss,
    rounded_share,
    suppressed_assessment,
)
from fairness.results.suppression.proxies import round_step
from fairness.results.suppression.reweighted import Rounding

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
    roundings = [plan.rounding(finding, whole) for finding in whole.required]
    gapless = {tuple(each.by) for own in candidates for each in own.assessment.constraints if each.withheld}
    written = result.but(
        candidates=candidates,
        shipping=result.shipping and _shipping(result.shipping, result, plan),
        movement=_movement(result.movement, whole, plan),
        champion=result.champion and _champion(result.champion, whole, plan),
        curves=[
            _curve(each, _writer(tuple(each.by) in gapless, _rounding(each, whole, plan))) for each in result.curves
        ],
        alternatives=[
            each.but(
                values=[
                    write(value) for value, write in zip(each.values, map(_writer, withheld, roundings), strict=False)
                ]
            )
            for each in result.alternatives
        ],
    )
    if plan.rounds_total:
        written = _with_rounded_scores(written, whole)
        written = written.but(subgroups=[_with_rounded_rest(each, whole) for each in result.subgroups])
    before, after = set(whole.notes), written.winner.assessment
    warnings = result.warnings and [*(each for each in result.warnings if each not in before), *(after.warnings or ())]
    notes = [*(note for note in result.notes if note not in before), *after.notes]
    return written.but(summary=audit_summary(written), notes=notes, warnings=warnings)


def _rounding(about: CurveResult | LimitChange, whole: Assessment, plan: Suppression) -> Rounding | None:
    """That of the winner's finding on the same constraint, in the same measure."""
    alike = [each for each in whole.constraints if (each.constraint, each.by) == (about.constraint, about.by)]
    return plan.rounding(alike[0].but(measure=about.measure), whole) if alike else None


def _writer(is_withheld: bool, rounding: Rounding | None) -> Callable[[float | None], float | None]:
    return lambda value: None if is_withheld else rounding.value(value) if rounding else value


def _champion(champion: ChampionComparison, whole: Assessment, plan: Suppression) -> ChampionComparison:
    champion = champion.but(movement=_movement(champion.movement, whole, plan))
    changes = [
        each.but(change=own.change(each.change)) if (own := _rounding(each, whole, plan)) else each
        for each in champion.changes
    ]
    return champion.but(changes=changes) if changes else champion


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


def _with_rounded_rest(subgroup: Subgroup, whole: Assessment) -> Subgroup:
    """A subgroup and the rest add up to the total."""
    step = loss_step(whole, 1.0 if subgroup.rate == "error_rate" else subgroup.rest)
    rest, excess = round(subgroup.rest / step) * step, floor(subgroup.least_excess / step) * step
    return subgroup.but(rest=round(rest, 12), least_excess=round(excess, 12))


def _candidate(candidate: CandidateResult) -> CandidateResult:
    whole = candidate.assessment
    plan = Suppression.of(whole)
    gapless = {*plan.judges_small, *(plan.reweighted if whole.blanks == "sampled" else ())}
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
        impact=candidate.impact.but(groups=_shown(candidate.impact.groups, whole, plan), levelling_down=kept),
        drivers=[each for each in candidate.drivers if tuple(each.by) not in gapless],
    )


def _shown(changes: Sequence[Change], whole: Assessment, plan: Suppression) -> list[Change]:
    """Counts of who gains and loses cannot be rounded, so where the total was, one more group goes."""
    shown = [each for each in changes if not plan.hides(each.by, each.group) and each.n >= plan.min_cell]
    shown = [each for each in shown if not _is_estimated(each.by, whole, plan)]
    for by in plan.rounds_total:
        if own := [each for each in shown if tuple(each.by) == by]:
            shown.remove(min(own, key=lambda each: each.n))
    return shown


def _is_estimated(by: Sequence[str], whole: Assessment, plan: Suppression) -> bool:
    """With probabilities, what changes for a group is estimated from all answers, the hidden ones among them."""
    return tuple(by) in plan.reweighted and whole.has_probabilities(by)


def _widened(gap: WidenedGap, whole: Assessment, plan: Suppression) -> WidenedGap:
    if not _is_estimated(gap.by, whole, plan):
        return gap
    rounding = Rounding(share := plan.reweighted[tuple(gap.by)], round_step(min(share, 1.0)), 1.0, ceil, True)
    least = rounding.number(gap.least_growth, floor)
    return gap.but(before=rounding.number(gap.before, floor), after=rounding.value(gap.after), least_growth=least)


def _shipping(shipping: Shipping, result: AuditResult, plan: Suppression) -> Shipping | None:
    if plan.hides_total:
        return None
    widened = [
        gap for gap in shipping.widened if not (plan.is_small(gap.by, gap.highest) or plan.is_small(gap.by, gap.lowest))
    ]
    whole = result.winner.assessment
    widened = [_widened(gap, whole, plan) for gap in widened]
    shipping = shipping.but(groups=_shown(shipping.groups, whole, plan), widened=widened)
    if not plan.rounds_total:
        return shipping
    share = shipping.favourable_share
    rounded = BeforeAfter(before=rounded_share(whole, share.before), after=rounded_share(whole, share.after))
    return shipping.but(favourable_share=rounded, outcome_rate=BeforeAfter(before=None, after=None))


def _movement(movement: Movement | None, whole: Assessment, plan: Suppression) -> Movement | None:
    if movement is None or plan.hides_total:
        return None
    movement = movement.but(groups=_shown(movement.groups, whole, plan))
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


def _curve(curve: CurveResult, write: Callable[[float | None], float | None]) -> CurveResult:
    points = [
        each.but(value=write(each.value), limit=write(each.limit), development=own.but(value=write(own.value)))
        for each, own in ((each, each.development) for each in curve.points)
    ]
    return curve.but(points=points)
