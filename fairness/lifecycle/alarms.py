"""Whether the monitor's evidence is a breach, and the sentences that say so."""

from fairness.constraints import rate_title
from fairness.results.assessment import Assessment
from fairness.results.monitor import AccuracyWatch, JoinedLabels, LimitEvidence, Overrides, RunningEvidence
from fairness.results.wording import figure, group_label, subject

LEAST_SHARE_OF_EVIDENCE = 0.1  # a limit with less of it is not named
LEAST_TRAINED_SHARE = 0.02
MOST_GROUPS_IN_NOTE = 8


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
        opening = [f"BREACH: {batches} that {judged} breaks a limit.", *map(_describe_limit, named)]
        sentences = [*opening, f"By itself, the batch's verdict is {verdict[0]}", *verdict[1:]]
    elif not breach and assessment.verdict == "fail":
        sentences.insert(
            1, f"It is no breach yet, since one batch in many fails by chance: the evidence is {standing}."
        )
    if evidence.accuracy and evidence.accuracy.dropped:
        sentences.append(describe_drop(evidence.accuracy))
    return sentences


def _describe_limit(limit: LimitEvidence) -> str:
    rate = rate_title(str(limit.rate))
    highest, lowest = (_named(limit.by, group) for group in (limit.highest, limit.lowest))
    claim = {
        "gap": f"the {rate} of {highest} is more than {limit.limit:g} above that of {lowest}",
        "ratio": f"the ratio of {lowest} to {highest}, from the {rate}, is below {limit.limit:g}",
        "loss": f"the mean {rate} of {highest} is above {limit.limit:g}",
    }[limit.measure]
    return f"{subject(limit)}: {claim}."


def _named(by: list[str], group: list[str] | None) -> str:
    if group is not None and len(group) != len(by):  # the left-out groups, taken together
        return group[0]
    return group_label(by, group)


def describe_drop(watch: AccuracyWatch) -> str:
    """Return a sentence on a measurable drop in accuracy."""
    what = "error rate" if watch.loss == "zero_one" else f"mean {watch.loss} loss"
    return (
        f"Accuracy has measurably dropped: the champion's {what} was {figure(watch.audited)} in its audit, and is "
        f"{figure(watch.latest)} on the newest labels."
    )


def counting_notes(evidence: RunningEvidence, rows: int, trained_share: float | None) -> list[str]:
    """Return notes on which of a batch's `rows` added evidence, and on those that the champion was trained on."""
    notes = []
    if trained_share and trained_share >= LEAST_TRAINED_SHARE:
        notes.append(
            f"About {trained_share:.0%} of this batch is data that the champion was trained on, which flatters it. "
            "Monitor newer rows."
        )
    if evidence.horizon == 1:
        return notes
    if evidence.new_rows < rows:
        note = f"{rows - evidence.new_rows:,} of {rows:,} rows were in an earlier batch, and are not counted again."
        notes.append(f"{note} {evidence.new_labels:,} labels are new." if evidence.new_labels else note)
    if evidence.changed_decisions:
        notes.append(
            f"{evidence.changed_decisions:,} earlier rows have another decision now, so the whole batch was judged "
            "again. That can raise the alarm, but does not add up over batches."
        )
    if evidence.returning_rows:
        notes.append(
            f"{evidence.returning_rows:,} new rows are of people who were in an earlier batch. They can raise the "
            "alarm in this batch, but do not add up over batches. If different people share an id, give each their own."
        )
    if not evidence.overlap_known:
        notes.append(
            "Many rows look alike, so an overlap with earlier batches may go unseen unless the rows keep their order. "
            "All count as new. If batches can overlap, give each row an id and name it as data.id."
        )
    return notes


def column_notes(labels: JoinedLabels | None, decisions: Overrides | None) -> list[str]:
    """Return notes on the labels that were joined, and on how the decisions differ from the champion's."""
    notes = []
    if labels:
        groups = [f"{group_label(each.by, each.group)} {each.joined:,} of {each.n:,}" for each in labels.groups]
        note = f"Joined {labels.joined:,} labels by id: {', '.join(groups[:MOST_GROUPS_IN_NOTE])}."
        if labels.unmatched:
            note += f" {labels.unmatched:,} ids of the labels are not in the batch."
        if not labels.joined:
            note += " Check that both files write the ids alike."
        notes.append(note)
    if decisions:
        changed = sorted(decisions.groups, key=lambda each: -(each.raised + each.lowered) / max(each.n, 1))
        groups = [
            f"{group_label(each.by, each.group)} {each.raised:,} raised and {each.lowered:,} lowered of {each.n:,}"
            for each in changed[:MOST_GROUPS_IN_NOTE]
        ]
        notes.append(f"{decisions.differing:,} decisions differ from the champion's: {'; '.join(groups)}.")
    return notes
