"""Judge a champion on a new batch, add the batch to the evidence against it, and say whether that is a breach."""

import json
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from hashlib import sha256

import numpy as np

from fairness.assessment.criteria import Criteria
from fairness.assessment.findings import barred, unmeasured
from fairness.assessment.judge import judge
from fairness.assessment.task import REGRESSION
from fairness.auditing.expectations import group_names
from fairness.auditing.settings import criteria_of, objective_of, public_config, versions
from fairness.config.schema import Config
from fairness.constraints import Requirement
from fairness.data.arrays import Array, Floats
from fairness.data.cohort import Cohort
from fairness.data.fingerprints import RowHashes
from fairness.data.groups import unstated_repairs
from fairness.data.hashing import hash_frame
from fairness.data.ids import Ids
from fairness.data.labels import numbers
from fairness.data.reading import Table, describe_source
from fairness.data.values import match_column, value_key
from fairness.errors import InputError, listing
from fairness.model.served import Model
from fairness.monitoring import batch
from fairness.monitoring.joins import join_by_id, joined_labels
from fairness.monitoring.reading import PREDICTION, SCORE, TIME, VERSION, BatchTable
from fairness.monitoring.seen_rows import Batch, refuse_lost_ids
from fairness.monitoring.sequential_test import Ledger, add_batch, error_ceiling, without_news
from fairness.promotion.champion import with_recorded_caps
from fairness.promotion.compliance import why_another_question
from fairness.promotion.provenance import Provenance, share_trained_on
from fairness.results.assessment import Assessment, Figures
from fairness.results.audit import AuditResult, Scores
from fairness.results.monitor import BatchSummary, JoinedLabels, MonitorResult, Overrides, ShareShift
from fairness.results.monitor_wording import is_breach, worded
from fairness.results.reasons import reason
from fairness.results.validation import Validation
from fairness.training.objectives import BandCost

LEAST_ALARM_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Watched:
    """A `Champion` whose model is loaded only if the batch has features for it."""

    version: str
    uri: str
    model: Model | None
    audit: AuditResult
    since: str = ""
    provenance: Provenance = field(default_factory=Provenance)


@dataclass(frozen=True)
class BatchFindings:
    """What a batch shows of the champion, and how its groups' shares differ from those in training.

    `table` and `batch` hold rows, so findings are never stored.
    """

    data: BatchSummary
    table: BatchTable
    criteria: Criteria
    assessment: Assessment
    batch: Batch | None = None  # None if it has no rows
    scores: Scores = field(default_factory=Scores)
    shifts: list[ShareShift] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # all call for action
    labels: JoinedLabels | None = None
    decisions: Overrides | None = None
    has_features: bool = False

    @property
    def labelled(self) -> bool:
        """Whether the batch has labels."""
        return self.batch is not None and self.batch.cohort.has_labels


def assess_batch(
    table: Table, config: Config, model: Model | None, audit: AuditResult, outcomes: Table | None = None
) -> BatchFindings:
    """Judge `model` on a batch by the limits of `config`, or else the column that `operations.monitor_decision` names.

    `audit` is the result of the audit that trained it. `outcomes` holds labels that came later, by id.
    """
    if changed := why_another_question(audit.settings, config):
        raise InputError(f"This config cannot judge the champion: {changed}. Use the config it was trained with.")
    # A copy, since Prefect takes whichever task last returned an object for the one that made it.
    table, data, column = replace(BatchTable.of(table)), config.data, config.operations.monitor_decision
    frame, criteria = table.frame, with_recorded_caps(alarm_criteria(config), audit)
    _check_scale(criteria)
    counts = table.people
    summary = BatchSummary(
        source=describe_source(data.path, data), rows=len(frame) if counts is None else int(counts.sum()),
        repairs=list(table.repairs), other_versions=table.other_versions,
    )  # fmt: skip
    if frame.empty:
        return BatchFindings(summary, table, criteria, _without_rows(criteria))
    if outcomes:
        frame, joined, unmatched = join_by_id(frame, outcomes.frame[[data.id, data.label]], data.id)
    notes: list[str] = []
    labels = batch.read_answers(frame, data.label, config, audit, notes)
    redone = _decided_again(table, model, audit, column, notes)
    made = batch.read_decisions(frame, column, config, audit, notes) if column else redone
    assert made is not None
    if data.id and data.id not in frame:
        notes.append(f"The batch has no column {data.id!r}, so each row counts as a person of its own.")
    ids = Ids.of(frame[data.id]) if data.id in frame else None
    everyone = batch.batch_cohort(frame, labels, ids, config, audit, counts).without_frame()
    if criteria.needs_scores:
        everyone = replace(everyone, scores=_served_scores(table, model if redone is not None else None, column))
    assessment = judge(everyone, made, criteria)
    summary = summary.but(repairs=[*summary.repairs, *unstated_repairs(everyone.groupings)])

    kept = everyone.kept
    cohort, made, redone = everyone.take(kept), made[kept], None if redone is None else redone[kept]
    predicted = made if redone is None and column == PREDICTION else redone
    # Joined values and true answers are no part of what a row is known by, since they may come later.
    columns, time = [*audit.data.features, *data.stated_columns, *([] if ids else data.probability_columns)], data.time
    if table.is_log:
        columns, time = [], TIME
    ids = ids and replace(ids, codes=ids.codes[kept])
    hashes = RowHashes.of(table.own[kept], columns, ids, int(cohort.suspected.sum()), time).counting(cohort.counts)
    rows = Batch(cohort, made, predicted, hashes, column is not None)
    if table.joined or data.answer_columns:
        answers = {name: cohort.groupings[(name,)] for name in data.answer_columns}
        later = frame.loc[kept, table.joined.columns if table.joined else []]
        later = later.assign(**{name: group_names(each) for name, each in answers.items()})
        grouped = np.any([~cohort.groupings[limit.by].is_unknown for limit in criteria.limits], axis=0)
        answered = np.any([each.codes >= 0 for each in answers.values()], axis=0) if answers else None
        rows = replace(rows, joined=hash_frame(later), grouped=grouped, answered=answered)
    source = describe_source(config.operations.monitor_labels or "")
    return BatchFindings(
        summary,
        table,
        criteria,
        assessment,
        rows,
        Scores() if predicted is None else _scores(cohort, predicted, config, audit),
        batch.share_shifts(cohort.groupings, audit.data.groups, criteria.confidence, cohort.counts),
        notes,
        joined_labels(source, joined[kept], unmatched, cohort.groupings) if outcomes else None,
        batch.overrides(column, made, redone, cohort, config) if column and redone is not None else None,
        has_features=redone is not None,
    )


def _decided_again(
    table: BatchTable, model: Model | None, audit: AuditResult, column: str | None, notes: list[str]
) -> Array | None:
    """The champion's decisions on a batch; None if that holds its own in `column`, and lacks the features."""
    if model is None:
        return None
    if column and (absent := batch.absent_inputs(table.frame, model)):
        notes.append(f"The batch has some features but not {listing(absent)}, so the champion did not decide again.")
        return None
    return batch.champion_decisions(table.for_model(model), model, audit.given_model is not None, notes)


def _served_scores(table: BatchTable, model: Model | None, column: str | None) -> Floats | None:
    """The champion's scores: worked out again, or else as they were written beside its decisions."""
    if model is not None:
        return batch.champion_scores(table.for_model(model), model)
    name = match_column(SCORE, table.frame.columns) if column == PREDICTION else None
    return None if name is None else numbers(table.frame[name], name)


def _check_scale(criteria: Criteria) -> None:
    """Bets on amounts need their range beforehand."""
    unfixed = [item for item in criteria.requirements if not item.definition.is_loss and criteria.scale is None]
    if criteria.task is REGRESSION and unfixed:
        raise InputError(
            f"{unfixed[0]} cannot be watched: the champion's audit did not record the range of its amounts. Audit and "
            "promote again with this requirement, or remove it."
        )


def _without_rows(criteria: Criteria) -> Assessment:
    findings = [barred(unmeasured(limit), reason("empty_batch")) for limit in criteria.limits]
    return Assessment(
        verdict="inconclusive", rows=0, confidence=criteria.confidence, unknown={}, groups=[], constraints=findings,
        notes=[], warnings=[], unlabelled=0, positive_is="adverse" if criteria.adverse else "favourable",
        outcomes=criteria.outcomes, overall=Figures(n=0), min_cell=criteria.min_cell,
    )  # fmt: skip


def alarm_criteria(config: Config) -> Criteria:
    """Return the config's limits as an alarm judges them. `planned_audits` is about audits, so it does not apply."""
    confidence = max(config.confidence, LEAST_ALARM_CONFIDENCE)
    return replace(criteria_of(config), confidence=confidence, planned_audits=1)


def weigh_batch(ledger: Ledger | None, findings: BatchFindings, config: Config, champion: Watched) -> Ledger:
    """Return the ledger with a batch's evidence in it; a new one, if the champion or the limits have changed."""
    criteria, horizon = findings.criteria, config.operations.alarm_horizon
    grouping = config.data.model_dump(
        mode="json", include={"bins", "merge", "min_group_size", "positive_is", "id", "weight"}
    )
    capped = [_with_recorded_cap(item, champion.audit) for item in criteria.requirements]
    if config.data.blanks != "worst_case":  # the default adds nothing, so that earlier evidence stays
        grouping["blanks"] = config.data.blanks
    if config.data.exclude:
        grouping["exclude"] = config.data.exclude
    audited = {value_key(name) for each in champion.audit.data.groups for name in each.group}  # kept in any case
    if kept := {value_key(name) for name in config.data.keep_groups} - audited:
        grouping["keep_groups"] = sorted(map(str, kept))
    if config.answer_kind == "amounts" and config.model.cut_offs:
        grouping["cut_offs"] = config.model.cut_offs
    if config.data.count:
        grouping["count"] = config.data.count
    if config.data.group_probabilities:
        grouping["group_probabilities"] = config.data.group_probabilities
    limits = [item.model_dump(mode="json", exclude_defaults=True) for item in capped]
    about = [champion.version, champion.since, limits, criteria.confidence, horizon, grouping]
    basis = sha256(json.dumps([*about, config.operations.monitor_decision], sort_keys=True).encode()).hexdigest()
    if ledger is None or ledger.basis != basis:
        ledger = Ledger(basis=basis)
    if findings.batch is None:
        return without_news(ledger, criteria, horizon, _now())
    if horizon > 1:
        refuse_lost_ids(ledger.memory, findings.batch.hashes, config.data.id)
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
    champion: Watched,
    config: Config,
    run_id: str,
) -> MonitorResult:
    """Put a monitor run's result together. This is the only place that makes a `MonitorResult`."""
    assessment, evidence = findings.assessment, ledger.evidence
    assert evidence is not None
    frame, column, notes = findings.table.frame, config.operations.monitor_decision, []
    if findings.batch and not findings.labelled:
        notes.append(
            f"The batch has no labels in {config.data.label!r}; only demographic parity and mean parity need none."
        )
    if findings.batch and findings.labelled and findings.batch.predictions is None:
        notes.append(f"Accuracy is not watched: {column!r} may hold overrides, and the batch lacks the features.")
    if findings.batch and config.data.count:
        notes.append("The checks of the batch's columns count the table's rows. All other figures count its people.")
    warnings = list(findings.notes)
    if findings.batch and column and findings.table.chosen is None and champion.version != "1":
        warnings.append(
            f"The batch has no column {VERSION!r}, so all its decisions count against version {champion.version}. "
            "If an earlier version made some, add that column, or leave them out."
        )
    result = MonitorResult(
        name=config.name,
        task=config.task,
        run_id=run_id,
        created=_now(),
        model_uri=champion.uri,
        model_version=champion.version,
        audit_run_id=champion.audit.run_id,
        verdict=assessment.verdict,
        breach=is_breach(assessment, evidence),
        labelled=findings.labelled,
        scores=findings.scores,
        summary=[],
        notes=[],
        assessment=assessment,
        shifts=findings.shifts,
        validation=validation,
        data=findings.data,
        config=public_config(config),
        versions=versions(),
        evidence=evidence,
        accuracy_dropped=bool(evidence.accuracy and evidence.accuracy.dropped),
        trained_share=share_trained_on(frame, champion.audit, champion.provenance) if findings.has_features else None,
        labels=findings.labels,
        decisions=findings.decisions,
        join=findings.table.joined,
    )
    return worded(result, warnings, notes)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _scores(cohort: Cohort, outputs: Array, config: Config, audit: AuditResult) -> Scores:
    labels, weights = cohort.labels, cohort.weights if cohort.counts is None else cohort.mass
    known = config.task_kind.has_label(labels) & config.task_kind.has_output(outputs)
    if not cohort.has_labels or not known.any():
        return Scores()
    objective = BandCost(tuple(audit.cut_off_chances)) if config.bands else objective_of(config)
    objective = objective.on(None if weights is None else weights[known])
    scores = objective.scores(labels[known], outputs[known]).scores
    if np.ptp(labels[known]) == 0:
        scores.pop("balanced_accuracy", None)
    return Scores.model_validate(scores)
