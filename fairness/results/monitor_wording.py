"""A monitor run in plain words. Every sentence follows from the records, so it can be worded again without some."""

from collections.abc import Sequence

from fairness.errors import listing
from fairness.results.assessment import Assessment
from fairness.results.finding_wording import is_probably_broken
from fairness.results.monitor import (
    AccuracyWatch,
    JoinedLabels,
    JoinedPeople,
    LimitEvidence,
    MonitorResult,
    Overrides,
    RunningEvidence,
    ShareShift,
)
from fairness.results.notes import warnings_of
from fairness.results.terms import Terms
from fairness.results.verdict_wording import describe_verdict
from fairness.results.wording import at_cut_off, band_name, figure, group_label, group_name, override_names, subject

MOST_SHIFTS_IN_SUMMARY = 5
LEAST_SHARE_OF_EVIDENCE = 0.1  # a limit with less of it is not named
LEAST_TRAINED_SHARE = 0.02
MOST_GROUPS_IN_NOTE = 8


def worded(result: MonitorResult, warnings: Sequence[str] = (), notes: Sequence[str] = ()) -> MonitorResult:
    """Return the result with its summary, warnings and notes. Those that are given do not follow from its records."""
    assessment, evidence, column = result.assessment, result.evidence, result.decision_column
    assert evidence is not None
    judged = f"the column {column!r}" if column else "the champion"
    verdict = describe_verdict(assessment, judged) if result.data.rows else [_describe_empty(result)]
    summary = with_evidence(verdict, assessment, evidence, judged) + _describe_shifts(result.shifts)
    warnings = [*warnings, *counting_warnings(evidence, result.trained_share), *warnings_of(assessment)]
    warnings += [*_without_answers(assessment), *result.validation.warnings]
    notes = [*notes, *counting_notes(evidence, assessment.rows + assessment.unpredicted), *assessment.notes]
    if assessment.blanks != "sampled" and any(match.answers for match in assessment.proxies):
        notes.append("An alarm needs a limit broken both by the answers alone, and once they are corrected.")
    if others := result.data.other_versions:
        (notes if result.data.rows else warnings).append(
            f"{others:,} rows were decided by another version than the champion, {result.model_version}, and are left "
            "out." + ("" if result.data.rows else " Check that the service has loaded the champion.")
        )
    if join := result.join:
        (warnings if join.miswritten or (join.unmatched and not join.only_answers) else notes).append(
            _describe_people(join)
        )
    if labels := result.labels:
        (warnings if labels.unmatched or not labels.joined else notes).append(describe_join(labels))
    if result.decisions and result.decisions.differing is not None:
        notes.append(describe_overrides(result.decisions, assessment))
    summary += result.validation.errors[:5]
    return result.but(summary=summary, notes=list(dict.fromkeys([*warnings, *notes])), warnings=warnings)


def _without_answers(assessment: Assessment) -> list[str]:
    if not (findings := assessment.lacks_answers):
        return []
    warnings = ["The batch has no true answers, so it can neither pass nor raise the alarm. They count once they come."]
    beyond = [subject(each) for each in findings if is_probably_broken(each)]
    named = "; ".join(dict.fromkeys(beyond))
    return [*warnings, f"Both estimates from the probabilities are beyond the limit: {named}."] if beyond else warnings


def _describe_empty(result: MonitorResult) -> str:
    what = f"no decision of version {result.model_version}" if result.data.other_versions else "no rows"
    return f"INCONCLUSIVE: the batch has {what}, so there is nothing new."


def _describe_people(join: JoinedPeople) -> str:
    note = f"Joined {listing(join.columns)} by id to {join.joined:,} rows."
    if join.unmatched and not join.only_answers:
        note += (
            f" The file has nothing on the other {join.unmatched:,}. A row with no group can bar a pass and raises no "
            "alarm, so a breach among them would be missed. They count once the file has them."
        )
    if join.miswritten:
        note += f" It has {join.miswritten:,} of their ids with other leading zeros or punctuation; write them alike."
    return note


def _describe_shifts(shifts: Sequence[ShareShift]) -> list[str]:
    shifted = [item for item in shifts if item.shifted]
    shifted.sort(key=lambda item: -abs(item.share - item.training_share))
    return [
        f"The share of {group_name(item.group)} by {' and '.join(item.by)} has moved from "
        f"{item.training_share:.1%} in training to {item.share:.1%}."
        for item in shifted[:MOST_SHIFTS_IN_SUMMARY]
    ]


def is_breach(assessment: Assessment, evidence: RunningEvidence) -> bool:
    """Say whether to raise the alarm. With a horizon of 1, the batch's own assessment decides."""
    if evidence.horizon > 1:
        return evidence.alarm
    return assessment.verdict == "fail" or any(finding.left_out_breaches for finding in assessment.required)


def with_evidence(verdict: list[str], assessment: Assessment, evidence: RunningEvidence, judged: str) -> list[str]:
    """Return the sentences of a batch's `verdict` on what is `judged`, with what the other batches change in it."""
    breach, sentences = is_breach(assessment, evidence), list(verdict)
    standing = f"{evidence.value:,.1f} against an alarm line of {evidence.alarm_line:,.0f}"
    if breach and evidence.horizon == 1 and assessment.verdict != "fail":
        sentences.insert(0, f"BREACH: {judged} breaks a limit for a group that is left out of the verdict.")
    elif breach and assessment.verdict != "fail":
        batches = "This batch shows"
        if evidence.batches > 1:
            batches = f"Taken together, the {evidence.batches:,} batches since {evidence.since[:10]} show"
        named = [each for each in evidence.limits if each.evidence >= LEAST_SHARE_OF_EVIDENCE * evidence.alarm_line]
        named = named or [max(evidence.limits, key=lambda each: each.evidence)]
        claims = (_describe_limit(limit, assessment.terms) for limit in named)
        opening = [f"BREACH: {batches} that {judged} breaks a limit.", *claims]
        sentences = [*opening, f"By itself, the batch's verdict is {verdict[0]}", *verdict[1:]]
    elif not breach and assessment.verdict == "fail":
        sentences.insert(
            1, f"It is no breach yet, since one batch in many fails by chance: the evidence is {standing}."
        )
    if evidence.accuracy and evidence.accuracy.dropped:
        sentences.append(describe_drop(evidence.accuracy))
    return sentences


def _describe_limit(limit: LimitEvidence, terms: Terms) -> str:
    if limit.rate is None:
        return f"{subject(limit)}: the groups are withheld, since one has very few people."
    rate, of = terms.rate(str(limit.rate), of_ratio=limit.measure == "ratio"), terms.preposition
    highest, lowest = (_named(limit.by, group) for group in (limit.highest, limit.lowest))
    claim = {
        "gap": f"the {rate} {of} {highest} is more than {limit.limit:g} above that {of} {lowest}",
        "smd": f"the {rate} {of} {highest} is more than {limit.limit:g} standard deviations above that {of} {lowest}",
        "ratio": f"the {rate} {of} {lowest} is less than {limit.limit:g} times that {of} {highest}",
        "loss": f"the mean {rate} of {highest} is above {limit.limit:g}",
    }[limit.measure]
    if limit.band:
        claim = f"for {highest}, the {band_name(limit.band)} of the predictions is off by more than {limit.limit:g}"
    if limit.of_class is not None:
        claim = f"for the class {limit.of_class!r}, {claim}"
    if limit.cut_off is not None:
        claim = f"{at_cut_off(limit.cut_off)}, {claim}"
    return f"{subject(limit)}: {claim}."


def _named(by: list[str], group: list[str] | None) -> str:
    if group is not None and len(group) != len(by):  # the left-out groups, taken together
        return group[0]
    return group_label(by, group)


def describe_drop(watch: AccuracyWatch) -> str:
    """Return a sentence on a measurable drop in accuracy."""
    what = "error rate" if watch.loss == "zero_one" else f"mean {watch.loss} loss"
    latest = "" if watch.latest is None else f", and is {figure(watch.latest)} on the newest labels"
    return f"Accuracy has measurably dropped: the champion's {what} was {figure(watch.audited)} in its audit{latest}."


def counting_notes(evidence: RunningEvidence, rows: int) -> list[str]:
    """Return notes on which of a batch's `rows` added evidence."""
    notes: list[str] = []
    if evidence.horizon == 1:
        return notes
    if evidence.new_rows < rows and evidence.overlap_known:
        note = f"{rows - evidence.new_rows:,} of {rows:,} rows were in an earlier batch, and are not counted again."
        notes.append(f"{note} {evidence.new_labels:,} labels are new." if evidence.new_labels else note)
    if evidence.late_answers:
        notes.append(f"{evidence.late_answers:,} answers have come for earlier rows, which add their evidence now.")
    for changed, what in ((evidence.changed_decisions, "another decision"), (evidence.changed_groups, "other groups")):
        if changed:
            notes.append(
                f"{changed:,} earlier rows have {what} now, so the whole batch was judged again. That can raise the "
                "alarm, but does not add up over batches."
            )
    return notes


def counting_warnings(evidence: RunningEvidence, trained_share: float | None) -> list[str]:
    """Return warnings on rows that the champion was trained on, and on rows that may be counted wrongly."""
    warnings = []
    if trained_share and trained_share >= LEAST_TRAINED_SHARE:
        warnings.append(
            f"About {trained_share:.0%} of this batch is data that the champion was trained on, which flatters it. "
            "Monitor newer rows."
        )
    if evidence.horizon == 1:
        return warnings
    if not evidence.has_news:
        warnings.append("The batch has nothing that earlier ones did not. Check that new rows are arriving.")
    if evidence.returning_rows:
        warnings.append(
            f"{evidence.returning_rows:,} new rows are of people who were in an earlier batch. They can raise the "
            "alarm in this batch, but do not add up over batches. If different people share an id, give each their own."
        )
    if not evidence.overlap_known:
        warnings.append(
            "Some rows cannot be told from those of earlier batches, since they look alike or have other columns. They "
            "can raise the alarm in this batch, but do not add up over batches, so a small, steady gap may be missed. "
            "Give each row an id (data.id) or its exact time (data.time), and the same columns in every batch."
        )
    return warnings


def describe_join(labels: JoinedLabels) -> str:
    """Return a note on the labels that were joined by id."""
    groups = [f"{group_label(each.by, each.group)} {each.joined:,} of {each.n:,}" for each in labels.groups]
    note = f"Joined {labels.joined:,} labels by id{_listed(groups[:MOST_GROUPS_IN_NOTE], ', ')}."
    if labels.unmatched:
        note += f" {labels.unmatched:,} ids of the labels are not in the batch."
    if not labels.joined:
        note += " Check that both files write the ids alike."
    return note


def describe_overrides(decisions: Overrides, assessment: Assessment) -> str:
    """Return a note on how the decisions that were made differ from the champion's."""
    raised, lowered = override_names(assessment)
    changed = sorted(decisions.groups, key=lambda each: -(each.raised + each.lowered) / max(each.n, 1))
    groups = [
        f"{group_label(each.by, each.group)} {each.raised:,} {raised} and {each.lowered:,} {lowered} of {each.n:,}"
        for each in changed[:MOST_GROUPS_IN_NOTE]
    ]
    return f"{decisions.differing:,} decisions differ from the champion's{_listed(groups, '; ')}."


def _listed(parts: list[str], between: str) -> str:
    return f": {between.join(parts)}" if parts else ""
