"""Summarise a result in words: the verdict, what it does not cover, how the winner was chosen, and the next steps."""

from collections.abc import Sequence
from dataclasses import dataclass

from fairness.errors import listing
from fairness.report.excerpts import capitalised
from fairness.results.assessment import Assessment
from fairness.results.audit import AuditResult, CandidateResult
from fairness.results.finding_wording import shortest_of_rows
from fairness.results.monitor import MonitorResult
from fairness.results.reasons import describe, reason
from fairness.results.shipping_wording import describe_shipping
from fairness.results.verdict_wording import describe_deciding
from fairness.results.wording import figure, group_label, group_name, subject

MOST_SENTENCES = 4
_CONFIG_SETTINGS = "data.merge or data.min_group_size"


@dataclass(frozen=True)
class Opening:
    """The verdict in words, how many sentences on findings were left out, what shipping does, what is not covered."""

    headline: str
    sentences: Sequence[str]
    more_sentences: int
    shipping: Sequence[str]
    cautions: Sequence[str]


def opening(
    summary: Sequence[str], assessment: Assessment, result: AuditResult | MonitorResult | Assessment
) -> Opening:
    """Return the opening for a result's `summary`, whose first sentence is the headline."""
    # Only the sentences on single findings are cut short, since the limits' section repeats them.
    findings = set(describe_deciding(assessment))
    cut = set([sentence for sentence in summary if sentence in findings][MOST_SENTENCES:])
    headline = capitalised(summary[0].removeprefix(f"{result.verdict.upper()}: ").removeprefix("BREACH: "))
    shipping = describe_shipping(result) if isinstance(result, AuditResult) else []
    sentences = [each for each in summary[1:] if each not in cut and each not in shipping]
    return Opening(headline, sentences, len(cut), shipping, cautions(assessment))


def cautions(assessment: Assessment) -> list[str]:
    """Return what a verdict does not cover, so that nobody reads a pass as more than it is."""
    found = []
    required = {tuple(finding.by) for finding in assessment.required}
    left_out = [group for group in assessment.groups if group.left_out and tuple(group.by) in required]
    barring = [
        (finding.by, group)
        for finding in assessment.required
        for breach in finding.left_out_breaches
        for group in breach.groups
    ]
    if left_out := [group for group in left_out if (group.by, group.group) not in barring]:
        names = listing(f"{group_name(group.by)}: {group_name(group.group)}" for group in left_out)
        found.append(f"The verdict says nothing about these groups, which were left out as too small: {names}.")
    if barring and assessment.verdict == "fail":  # otherwise the findings' reasons name them
        names = listing(dict.fromkeys(group_label(by, group) for by, group in barring))
        found.append(f"These groups were left out as too small, but are measurably outside a limit too: {names}.")
    if free := [name for name in assessment.unknown if not any(name in by for by in required)]:
        found.append(f"No limit is required by {listing(free)}, so the verdict says nothing about those groups.")
    for finding in assessment.required:
        if finding.adjustment and finding.verdict == "pass":  # stored before such a stratum barred a pass
            strata = [stratum for stratum in finding.adjustment.strata if stratum.beyond_limit]
            if strata:
                names = listing(group_label(finding.within, stratum.stratum) for stratum in strata)
                found.append(
                    f"{subject(finding)} is judged on the average over the strata, in which opposite gaps cancel. "
                    f"Taken alone, these are measurably beyond the limit: {names}."
                )
    within = dict.fromkeys(name for finding in assessment.required for name in finding.within)
    if within and assessment.verdict != "fail":
        found.append(f"Any bias that shaped {listing(within)} is hidden by comparing within it; see the raw value.")
    beyond = [finding for finding in assessment.constraints if not finding.required and finding.verdict == "fail"]
    if (
        beyond and assessment.verdict != "fail" and not assessment.scale
    ):  # the verdict's sentences name those of amounts
        worst = max(beyond, key=lambda finding: finding.low or 0)
        gaps = "gap that is not required is" if len(beyond) == 1 else "gaps that are not required are"
        found.append(
            f"{len(beyond)} {gaps} shown to exceed {worst.limit:g}. The clearest: {subject(worst)}, with a gap of "
            f"{figure(worst.value)} between {group_label(worst.by, worst.highest)} "
            f"and {group_label(worst.by, worst.lowest)}."
        )
    return found


def after_audit(result: AuditResult) -> list[str]:
    """Return the next steps after an audit, a sentence or two each."""
    steps = []
    if leaks := result.data.leaks:
        steps.append(
            f"First check that {listing(leak.feature for leak in leaks)} is known when the decision is made. "
            "If not, drop it and audit again: these figures would not hold in use."
        )
    if result.verdict == "inconclusive":
        steps += _to_settle(result.winner.assessment, "test rows", _CONFIG_SETTINGS)
    elif result.verdict == "fail":
        steps.append(
            "Do not promote this model. The trade-off below shows what each limit costs. Try other mitigation methods "
            "or better features; loosen a limit only as a decision of policy, never to fit a result."
        )
    elif not result.winner.beats_constant:
        steps.append(
            "Do not use this model: it is no better than a constant, or hardly varies. Add informative features, or "
            "revisit the limits."
        )
    elif result.exceeds_sensitive_use:
        why = reason("exceeds_sensitive_use", use=result.winner.sensitive_use)
        steps.append(f"Do not use this model. {describe(why)}")
    elif is_unfit(result):
        steps.append("The model was not logged, so it cannot be promoted. The notes say why.")
    else:
        steps += _to_use(result)
    return steps


def is_unfit(result: AuditResult) -> bool:
    """Return whether the winner passed and yet must not be used. That an audit was not recorded is no such fault."""
    if result.verdict != "pass" or result.promotable:
        return False
    return result.run_id is not None or not result.winner.beats_constant or result.exceeds_sensitive_use


def _to_use(result: AuditResult) -> list[str]:
    steps = []
    if result.winner.sensitive_use in ("inferred", "prediction"):
        steps.append("Confirm that this model's use of sensitive columns is allowed where you will use it.")
    if result.selected != result.baseline.name:
        steps.append("Review who gains and who loses.")
    if result.run_id is None:
        steps.append(
            "This audit was not recorded: to register and promote the model, run evenhand audit with the same config."
        )
    else:
        steps.append("To put the model to use:")
    return steps


def after_monitoring(result: MonitorResult) -> list[str]:
    """Return the next steps after a monitor run."""
    steps = []
    if result.breach:
        steps.append("Look into the breach now. Audit a new model on recent data, or return to an earlier champion.")
    elif result.verdict == "pass":
        steps.append("No limit is breached. Keep monitoring.")
    elif result.verdict == "fail":
        steps.append("Check this batch for a fault in the data, and watch the next ones: a real gap will add up.")
    elif result.assessment.lacks_answers:
        steps.append("Without true answers no alarm can be raised. Ask a random sample of each batch for their groups.")
    elif result.evidence and result.evidence.horizon > 1:
        steps.append("There is no breach so far. Keep monitoring: a gap that one batch cannot show will add up.")
    if result.accuracy_dropped:
        steps.append("Find out why accuracy has dropped, and consider a new audit on recent data.")
    if any(shift.shifted for shift in result.shifts):
        steps.append("The mix of groups has moved since training. Check the source, and consider a new audit.")
    if result.verdict == "inconclusive" and not result.breach:
        steps += _to_settle(result.assessment, "rows", _CONFIG_SETTINGS)
    return steps


def after_assessment(assessment: Assessment, small_groups_setting: str) -> list[str]:
    """Return the next steps after an assessment. The setting is named as its caller would give it."""
    if assessment.verdict == "inconclusive":
        return _to_settle(assessment, "rows", small_groups_setting)
    if assessment.verdict == "fail":
        return [
            "Do not approve these decisions as they stand. Find the cause in the groups' rates below. If you have "
            "the training data, evenhand init and evenhand audit search for a model that meets the limits."
        ]
    return ["Check that these are the limits your use calls for, and assess again as new decisions come in."]


def _to_settle(assessment: Assessment, rows: str, small_groups_setting: str) -> list[str]:
    unsettled = [finding for finding in assessment.required if finding.verdict == "inconclusive"]
    steps = ["Do not read this as a pass."]
    if (shortest := shortest_of_rows(assessment)) and (need := shortest.rows_needed):
        steps[0] += (
            f" Gather more data: about {need.rows:,} {'rows in all' if need.of_audit else rows} would be needed, "
            f"above all from {group_label(shortest.by, need.group)}."
        )
    needs = [own for each in unsettled if each.proxy and (own := each.proxy.answers_needed) and not own.rows]
    failing = [own.answers for own in needs if own.to == "fail"]
    if failing or (needs and len(needs) == len(unsettled)):  # one fail settles it, and a pass needs them all
        answers = min(failing) if failing else max(own.answers for own in needs)
        steps[0] += (
            f" Ask a random sample for their true groups: about {answers:,} answers in all would probably show a "
            f"{'fail' if failing else 'pass'}."
        )
    elif any(each.proxy and (each.withheld or each.rounded) for each in unsettled):
        steps[0] += " A group has very few answers: ask a larger random sample for their true groups."
    if any(finding.reason for finding in unsettled):
        steps.append("Remove what bars a pass, as named above; more rows of the same kind may not help.")
    return [*steps, f"If a group is too small ever to judge, decide that openly with {small_groups_setting}."]


def how_chosen(result: AuditResult) -> str:
    """Return a sentence or two on how the winner was chosen."""
    if not result.line:  # stored before rules were tested in a line
        return "The winner was chosen before the test rows were seen."
    tested = sum(rule.verdict is not None for rule in result.line)
    order = (
        "The rules and the way to test them were fixed before the test rows were seen, "
        f"and the test reached {tested} of {len(result.line)}."
    )
    if any(rule.shipped and rule.verdict == "pass" for rule in result.line):
        return f"The winner is the last rule that passed and keeps the guards. {order}"
    return f"No rule passed within the guards, so the winner is only the one that is shown. {order}"


def why_not_chosen(candidate: CandidateResult) -> list[str]:
    """Return why a candidate did not win, and each guard that it breaks, as clauses."""
    reasons = [candidate.not_chosen] if candidate.not_chosen else []
    return reasons + [broken.note for broken in candidate.broken_guards if broken.note not in "".join(reasons)]
