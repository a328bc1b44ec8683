"""`judge`: the only way from rows to a verdict. Audits, `assess`, the estimators and the monitor all call it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import zip_longest
from typing import Any

from fairness.assessment.amounts import Amounts, evidence_for
from fairness.assessment.answer_rates import are_selective
from fairness.assessment.change import paired_changes
from fairness.assessment.comparisons import compare_groups
from fairness.assessment.criteria import Criteria
from fairness.assessment.cut_offs import SteppedEvidence
from fairness.assessment.distributions import distributions
from fairness.assessment.evidence import Evidence
from fairness.assessment.expected_sizes import expected_figures
from fairness.assessment.findings import barred, measure, unmeasured, with_outsiders, with_strata
from fairness.assessment.limits import Limit
from fairness.assessment.missing import as_measured, measure_with_blanks
from fairness.assessment.power import rows_needed
from fairness.assessment.proxy_estimates import proxy_estimates
from fairness.assessment.proxy_match import proxy_match
from fairness.assessment.recounts import Recount, recounts_of, without_repeats
from fairness.constraints import Blanks
from fairness.data.arrays import Array
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping
from fairness.errors import InputError
from fairness.results.assessment import (
    Assessment,
    AtCutOff,
    Figures,
    Finding,
    GroupFigures,
    Reason,
    UngroupedFigures,
    verdict_of,
)
from fairness.results.base import FORMAT
from fairness.results.note_wording import assessment_notes, assessment_warnings
from fairness.results.reasons import reason, with_cause


def judge(
    cohort: Cohort,
    outputs: Array,
    criteria: Criteria,
    recounts: Callable[[], Iterable[Recount]] = tuple,
    obstacles: Sequence[Reason | None] = (),
    previous: Array | None = None,
) -> Assessment:
    """Judge the requirements, and measure every other constraint, on every grouping.

    Parameters
    ----------
    cohort, outputs
        The rows, and a model's decision or prediction for each. Either may have blanks.
    criteria
        The task, the limits and the confidence.
    recounts
        Gives further rows on which a pass must hold, beyond the cohort's own recounts. It is called only if needed.
    obstacles
        What the caller knows to bar a pass, whatever the bounds, for each of `criteria.limits` in turn.
    previous
        An earlier model's outputs on the same rows. Each finding then says how its value changed.
    """
    copies = cohort.rows - int(cohort.kept.sum()) if cohort.is_copy is not None else 0
    if copies:
        previous = None if previous is None else previous[cohort.kept]
        cohort, outputs = cohort.take(cohort.kept), outputs[cohort.kept]
    evidence = criteria.task.evidence(cohort, outputs)
    if not evidence.rows:
        raise InputError("No row has a prediction. Check the column.")
    criteria = criteria.completed_from(cohort, outputs)

    @cache
    def recounted() -> list[tuple[Reason, Evidence]]:
        every = (*recounts_of(cohort, outputs), *recounts())
        return [(each.cause, criteria.task.evidence(each.cohort, each.outputs)) for each in every]

    limits = [*criteria.limits, *criteria.reported_limits(evidence.parities, cohort)]
    findings = [
        _judge_limit(limit, evidence, criteria, recounted, own) for limit, own in zip_longest(limits, obstacles)
    ]
    if previous is not None:
        if not (criteria.task.has_output(previous) & criteria.task.has_output(outputs)).any():
            raise InputError("No row has both a prediction and a previous one. Check the two columns.")
        changes = paired_changes(cohort, outputs, previous, criteria, limits, "previous")
        findings = [finding.but(change=change) for finding, change in zip(findings, changes, strict=True)]
    assessment = _assessment(evidence, criteria, findings, copies)
    warnings = list(assessment_warnings(assessment))
    return assessment.but(notes=[*warnings, *cohort.notes, *assessment_notes(assessment)], warnings=warnings)


def measure_limits(cohort: Cohort, outputs: Array, criteria: Criteria) -> list[Finding]:
    """Return each requirement's value and the groups that give it, for where no verdict is wanted."""
    evidence = criteria.task.evidence(cohort, outputs)
    criteria = criteria.completed_from(cohort, outputs)
    groupings = [cohort.groupings[limit.by] for limit in criteria.limits]
    return [
        measure(limit, as_measured(evidence_for(limit, evidence), limit, grouping).samples(limit, grouping), grouping)
        for limit, grouping in zip(criteria.limits, groupings, strict=True)
    ]


def _judge_limit(
    limit: Limit,
    evidence: Evidence,
    criteria: Criteria,
    recounted: Callable[[], Sequence[tuple[Reason, Evidence]]],
    obstacle: Reason | None,
) -> Finding:
    cohort, grouping = evidence.cohort, evidence.cohort.groupings[limit.by]
    if limit.definition.needs_labels and not cohort.has_labels:
        return barred(unmeasured(limit), reason("no_labels"))
    evidence = evidence_for(limit, evidence)

    def find(blanks: Blanks) -> Finding:
        finding = _find(limit, evidence, blanks, criteria.max_unknown)
        if finding.verdict != "pass":
            return finding
        for cause, other in ((cause, evidence_for(limit, each)) for cause, each in recounted()):
            if _find(limit, other, blanks, criteria.max_unknown).verdict != "pass":
                return barred(finding, cause)
            if cause.code == "repeated_ids" and not _holds_without_repeats(limit, other):
                return barred(finding, cause)
        return barred(finding, obstacle or (reason("constant") if evidence.is_constant_in(grouping) else None))

    finding = find(cohort.blanks)
    if grouping.probabilities is not None:
        finding = _with_proxy(finding, limit, evidence, find)
    if not limit.required or finding.verdict != "inconclusive":
        return finding
    if (cause := finding.cause) is None:
        if finding.proxy and finding.proxy.answers_needed:
            return finding
        return finding.but(rows_needed=rows_needed(limit, evidence, grouping))
    if cause.code == "blanks" and cohort.blanks == "worst_case":
        codes = {"pass": "blanks_undeclared", "fail": "blanks_hide_fail", "inconclusive": "blanks"}
        return with_cause(finding, cause.but(code=codes[find("at_random").verdict]))
    return finding


def _with_proxy(finding: Finding, limit: Limit, evidence: Evidence, find: Callable[[Blanks], Finding]) -> Finding:
    """Add the estimates from the probabilities, and say what the answers lack: any at all, or a declaration."""
    grouping, cause = evidence.cohort.groupings[limit.by], finding.cause
    answers, unsettled = int(evidence.sizes(grouping).sum()), limit.required and finding.verdict == "inconclusive"
    is_ungrouped = cause and (cause.code == "ungrouped_breach" or cause.data.get("kind") == "group")
    if not answers:
        finding = barred(finding, reason("no_answers"))
    elif unsettled and is_ungrouped and evidence.cohort.blanks == "worst_case":
        verdicts = {blanks: find(blanks).verdict for blanks in ("sampled", "at_random")}
        finding = barred(finding, reason("answers_undeclared", answers=answers, **verdicts))
        unsettled = verdicts["sampled"] == "inconclusive"
    return finding.but(proxy=proxy_estimates(limit, evidence, grouping, unsettled))


def _holds_without_repeats(limit: Limit, evidence: Evidence) -> bool:
    grouping = evidence.cohort.groupings[limit.by]
    span = limit.span(evidence.samples(limit, grouping), without_repeats(evidence, limit, grouping), grouping)
    return limit.verdict(*span) == "pass"


def _find(limit: Limit, evidence: Evidence, blanks: Blanks, max_unknown: float) -> Finding:
    """The finding on one way to count the rows. Of several causes, it gives the last."""
    grouping = evidence.cohort.groupings[limit.by]
    finding = measure_with_blanks(limit, evidence, grouping, blanks, max_unknown)
    measured = as_measured(evidence, limit, grouping, blanks)
    finding = with_outsiders(finding, limit, measured, grouping, blanks)
    if limit.within:
        finding = with_strata(finding, limit, measured, grouping)
    if blanks == "at_random" and grouping.probabilities is not None and are_selective(evidence, grouping):
        finding = barred(finding, reason("selective_answers"))
    return barred(finding, measured.obstacle(limit, grouping))


def _assessment(evidence: Evidence, criteria: Criteria, findings: list[Finding], copies: int) -> Assessment:
    cohort = evidence.cohort
    unknown = {by: evidence.rows - int(evidence.sizes(grouping).sum()) for by, grouping in cohort.groupings.items()}
    tables = _tables(evidence, criteria, unknown)
    if spread := distributions(evidence, criteria, findings):
        tables["distributions"] = spread
    proxied = [own for by, own in cohort.groupings.items() if len(by) == 1 and own.probabilities is not None]
    if proxied:
        tables["proxies"] = [proxy_match(evidence, grouping) for grouping in proxied]
    if criteria.scale:
        tables["scale"] = criteria.scale
    if isinstance(evidence, SteppedEvidence):
        at_each = evidence.decisions.items()
        tables["cut_offs"] = [AtCutOff(cut_off=at, **_tables(own, criteria, unknown)) for at, own in at_each]
    return Assessment(
        format=FORMAT,
        verdict=verdict_of(findings),
        rows=evidence.rows,
        confidence=criteria.confidence,
        unknown={by[0]: count for by, count in unknown.items() if len(by) == 1},
        constraints=findings,
        comparisons=compare_groups(evidence, criteria),
        notes=[],
        unlabelled=evidence.unlabelled,
        unpredicted=cohort.rows - evidence.rows,
        constant=evidence.is_constant_in(Grouping.everyone(len(cohort))),
        copies=copies,
        blanks=cohort.blanks,
        repeats=cohort.repeats,
        positive_is="adverse" if criteria.adverse else "favourable",
        outcomes=criteria.outcomes,
        min_cell=criteria.min_cell,
        excluded={column: list(map(str, values)) for column, values in criteria.excluded.items()},
        **tables,
    )


def _tables(evidence: Evidence, criteria: Criteria, unknown: Mapping[tuple[str, ...], int]) -> dict[str, Any]:
    """The figures of everyone, of each group, and of the rows whose group is `unknown`."""
    cohort = evidence.cohort

    def figures(grouping: Grouping) -> list[dict[str, object]]:
        few = cohort.few_people(grouping, criteria.min_cell)
        measured = evidence.figures(grouping, criteria.confidence, criteria.adverse)
        expected = expected_figures(evidence, grouping, criteria.min_cell)
        measured = [own | more for own, more in zip(measured, expected, strict=True)]
        if isinstance(evidence, Amounts):
            guarded = evidence.guarded_figures(grouping, criteria.min_cell)
            measured = [own | more for own, more in zip(measured, guarded, strict=True)]
        return [own | {"people": few[code]} if code in few else own for code, own in enumerate(measured)]

    return {
        "overall": Figures.model_validate(figures(Grouping.everyone(len(cohort)))[0]),
        "groups": [
            GroupFigures.model_validate({"by": by, "group": name, "left_out": code in grouping.left_out, **own})
            for by, grouping in cohort.groupings.items()
            for code, (name, own) in enumerate(zip(grouping.groups, figures(grouping), strict=True))
        ],
        "ungrouped": [
            UngroupedFigures.model_validate(
                {"by": by, "words": grouping.unstated_words, **figures(grouping.with_ungrouped)[-1]}
            )
            for by, grouping in cohort.groupings.items()
            if unknown[by]
        ],
    }
