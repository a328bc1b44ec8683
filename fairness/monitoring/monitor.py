"""Judge a champion on a new batch, add the batch to the evidence against it, and say whether that is a breach."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from hashlib import sha256

import numpy as np
import pandas as pd

from fairness.assessment.criteria import Criteria
from fairness.assessment.judge import judge
from fairness.auditing.settings import criteria_of, objective_of, public_config, versions
from fairness.config.schema import Config
from fairness.constraints import Requirement
from fairness.data.arrays import Array
from fairness.data.cohort import Cohort
from fairness.data.fingerprints import RowHashes
from fairness.data.reading import Table, describe_source
from fairness.errors import InputError
from fairness.model.served import Model
from fairness.monitoring import batch
from fairness.monitoring.batch import share_shifts
from fairness.monitoring.seen_rows import Batch
from fairness.monitoring.sequential_test import Ledger, add_batch, error_ceiling
from fairness.promotion.champion import Champion, why_another_question, with_recorded_caps
from fairness.promotion.provenance import share_trained_on
from fairness.results.assessment import Assessment
from fairness.results.audit import AuditResult, Scores
from fairness.results.monitor import (
    AccuracyWatch,
    BatchSummary,
    JoinedLabels,
    LimitEvidence,
    MonitorResult,
    Overrides,
    RunningEvidence,
    ShareShift,
)
from fairness.results.notes import warnings_of
from fairness.results.terms import Terms
from fairness.results.validation import Validation
from fairness.results.wording import describe_verdict, figure, group_label, group_name, override_names, subject

LEAST_ALARM_CONFIDENCE = 0.95
MOST_SHIFTS_IN_SUMMARY = 5
LEAST_SHARE_OF_EVIDENCE = 0.1  # a limit with less of it is not named
LEAST_TRAINED_SHARE = 0.02
MOST_GROUPS_IN_NOTE = 8


@dataclass(frozen=True)
class BatchFindings:
    """What a batch shows of the champion, and how its groups' shares differ from those in training.

    `frame` and `batch` hold rows, so findings are never stored.
    """

    data: BatchSummary
    assessment: Assessment
    labelled: bool
    scores: Scores
    shifts: list[ShareShift]
    notes: list[str]  # all call for action
    frame: pd.DataFrame  # as it was read
    batch: Batch
    criteria: Criteria
    labels: JoinedLabels | None
    decisions: Overrides | None


def assess_batch(
    table: Table, config: Config, model: Model, audit: AuditResult, outcomes: Table | None = None
) -> BatchFindings:
    """Judge `model` on a batch by the limits of `config`, or else the column that `operations.monitor_decision` names.

    `audit` is the result of the audit that trained it. `outcomes` holds labels that came later, by id.
    """
    if changed := why_another_question(audit.settings, config):
        raise InputError(f"This config cannot judge the champion: {changed}. Use the config it was trained with.")
    frame, data, column = table.frame, config.data, config.operations.monitor_decision
    joined, unmatched = np.zeros(len(frame), dtype=bool), 0
    if outcomes:
        frame, joined, unmatched = batch.join_labels(frame, outcomes.frame, data)
    notes: list[str] = []
    labels = batch.read_answers(frame, data.label, data, model, audit.data.label_values, notes)
    served = table.given.beside(frame, model.interface.takes_as_given)
    predicted = batch.champion_decisions(served, model, audit.given_model is not None, notes)
    made = batch.read_decisions(frame, column, data, model, audit.data.label_values, notes) if column else predicted
    if data.id and data.id not in frame:
        notes.append(f"The batch has no column {data.id!r}, so each row counts as a person of its own.")
    everyone = batch.batch_cohort(frame, labels, config, audit.data.groups).without_frame()
    criteria = with_recorded_caps(alarm_criteria(config), audit)
    assessment = judge(everyone, made, criteria)

    kept = everyone.kept
    cohort, made, predicted = everyone.take(kept), made[kept], predicted[kept]
    source = describe_source(config.operations.monitor_labels or "")
    columns = [*audit.data.features, *data.sensitive, *filter(None, [data.time])]
    hashes = RowHashes.of(frame[kept], columns, data.id, int(cohort.suspected.sum()))
    return BatchFindings(
        BatchSummary(source=describe_source(data.path, data), rows=len(table.frame), repairs=list(table.repairs)),
        assessment,
        cohort.has_labels,
        _scores(cohort, predicted, config),
        share_shifts(cohort.groupings, audit.data.groups, criteria.confidence),
        notes,
        table.frame,
        Batch(cohort, made, predicted, hashes, column is not None),
        criteria,
        batch.joined_labels(source, joined[kept], unmatched, cohort.groupings) if outcomes else None,
        batch.overrides(column, made, predicted, cohort.groupings, config) if column else None,
    )


def alarm_criteria(config: Config) -> Criteria:
    """Return the config's limits as an alarm judges them. `planned_audits` is about audits, so it does not apply."""
    confidence = max(config.confidence, LEAST_ALARM_CONFIDENCE)
    return replace(criteria_of(config), confidence=confidence, planned_audits=1)


def weigh_batch(ledger: Ledger | None, findings: BatchFindings, config: Config, champion: Champion) -> Ledger:
    """Return the ledger with a batch's evidence in it; a new one, if the champion or the limits have changed."""
    criteria, horizon = findings.criteria, config.operations.alarm_horizon
    grouping = config.data.model_dump(
        mode="json", include={"bins", "merge", "min_group_size", "positive_is", "id", "weight"}
    )
    capped = [_with_recorded_cap(item, champion.audit) for item in criteria.requirements]
    if config.data.blanks != "worst_case":  # the default adds nothing, so that earlier evidence stays
        grouping["blanks"] = config.data.blanks
    limits = [item.model_dump(mode="json", exclude_defaults=True) for item in capped]
    about = [champion.version, champion.since, limits, criteria.confidence, horizon, grouping]
    basis = sha256(json.dumps([*about, config.operations.monitor_decision], sort_keys=True).encode()).hexdigest()
    if ledger is None or ledger.basis != basis:
        ledger = Ledger(basis=basis)
    ceiling = error_ceiling(champion.audit, criteria.confidence)
    return add_batch(ledger, findings.batch, criteria, horizon, ceiling, _now())


def _with_recorded_cap(item: Requirement, audit: AuditResult) -> Requirement:
    """A requirement as a stored ledger's basis has it: with the cap that the audit gave to the same limit."""
    fitting = [
        finding.loss_cap
        for finding in audit.winner.assessment.constraints
        if (finding.loss, tuple(finding.by), finding.limit) == (item.loss or "squared", item.by, item.limit)
    ]
    return item if item.loss_cap or not fitting else item.model_copy(update={"loss_cap": fitting[0]})


def monitor_result(
    findings: BatchFindings,
    ledger: Ledger,
    validation: Validation,
    champion: Champion,
    config: Config,
    run_id: str,
) -> MonitorResult:
    """Put a monitor run's result together. This is the only place that makes a `MonitorResult`."""
    assessment, evidence = findings.assessment, ledger.evidence
    assert evidence is not None
    breach = is_breach(assessment, evidence)
    trained = share_trained_on(findings.frame, champion.audit, champion.provenance)
    judged = f"the column {findings.decisions.column!r}" if findings.decisions else "the champion"
    warnings = [*findings.notes, *counting_warnings(evidence, trained), *warnings_of(assessment), *validation.warnings]
    notes = [*counting_notes(evidence, assessment.rows + assessment.unpredicted), *assessment.notes]
    if not findings.labelled:
        notes.append(f"The batch has no labels in {config.data.label!r}; only demographic parity needs none.")
    if labels := findings.labels:
        notes.append(describe_join(labels))
        if labels.unmatched or not labels.joined:
            warnings.append(describe_join(labels))
    if findings.decisions:
        notes.append(describe_overrides(findings.decisions, assessment))
    return MonitorResult(
        name=config.name,
        task=config.task,
        run_id=run_id,
        created=_now(),
        model_uri=champion.uri,
        model_version=champion.version,
        audit_run_id=champion.audit.run_id,
        verdict=assessment.verdict,
        breach=breach,
        labelled=findings.labelled,
        scores=findings.scores,
        summary=with_evidence(describe_verdict(assessment, judged), assessment, evidence, judged)
        + _describe_shifts(findings.shifts)
        + validation.errors[:5],
        notes=list(dict.fromkeys([*warnings, *notes])),
        warnings=warnings,
        assessment=assessment,
        shifts=findings.shifts,
        validation=validation,
        data=findings.data,
        config=public_config(config),
        versions=versions(),
        evidence=evidence,
        accuracy_dropped=bool(evidence.accuracy and evidence.accuracy.dropped),
        trained_share=trained,
        labels=findings.labels,
        decisions=findings.decisions,
    )


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _scores(cohort: Cohort, outputs: Array, config: Config) -> Scores:
    labels, weights = cohort.labels, cohort.weights
    known = config.task_kind.has_label(labels) & config.task_kind.has_output(outputs)
    if not cohort.has_labels or not known.any():
        return Scores()
    objective = objective_of(config).on(None if weights is None else weights[known])
    scores = objective.scores(labels[known], outputs[known]).scores
    if np.ptp(labels[known]) == 0:
        scores.pop("balanced_accuracy", None)
    return Scores.model_validate(scores)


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
    rate, of = terms.rate(str(limit.rate), of_ratio=limit.measure == "ratio"), terms.preposition
    highest, lowest = (_named(limit.by, group) for group in (limit.highest, limit.lowest))
    claim = {
        "gap": f"the {rate} {of} {highest} is more than {limit.limit:g} above that {of} {lowest}",
        "ratio": f"the {rate} {of} {lowest} is less than {limit.limit:g} times that {of} {highest}",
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


def counting_notes(evidence: RunningEvidence, rows: int) -> list[str]:
    """Return notes on which of a batch's `rows` added evidence."""
    notes: list[str] = []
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
            "Many rows look alike, so an overlap with earlier batches may go unseen unless the rows keep their order. "
            "All count as new. If batches can overlap, give each row an id and name it as data.id."
        )
    return warnings


def describe_join(labels: JoinedLabels) -> str:
    """Return a note on the labels that were joined by id."""
    groups = [f"{group_label(each.by, each.group)} {each.joined:,} of {each.n:,}" for each in labels.groups]
    note = f"Joined {labels.joined:,} labels by id: {', '.join(groups[:MOST_GROUPS_IN_NOTE])}."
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
    return f"{decisions.differing:,} decisions differ from the champion's: {'; '.join(groups)}."
