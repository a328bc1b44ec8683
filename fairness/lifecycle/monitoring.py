"""Assess a champion on a new batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from fairness.assessment.observations import Observations
from fairness.assessment.wording import describe_verdict, group_name
from fairness.auditing.settings import criteria_of, objective_of, public_config, versions
from fairness.config.schema import Config, DataConfig
from fairness.constraints import Requirement
from fairness.data.arrays import Array
from fairness.data.groups import Grouping, Groupings, group_rows, with_intersections
from fairness.data.labels import NO_LABEL, meaning, numbers, person_codes
from fairness.data.reading import Table, describe_source, read_table
from fairness.data.roles import group_rule
from fairness.data.values import factorize, match_column, value_key
from fairness.errors import InputError, listing
from fairness.lifecycle.champion import Champion, assess_again, why_another_question
from fairness.lifecycle.drift import group_key, share_shifts, trained_sizes
from fairness.model.served import Model
from fairness.results.assessment import Assessment, Finding, verdict_of
from fairness.results.audit import AuditResult, Scores
from fairness.results.data import GroupSize
from fairness.results.monitor import BatchSummary, MonitorResult, ShareShift
from fairness.results.validation import Validation

LEAST_ALARM_CONFIDENCE = 0.95
MOST_SHIFTS_IN_SUMMARY = 5


@dataclass(frozen=True)
class BatchFindings:
    """What a batch shows of the champion, and how its groups' shares differ from those in training."""

    data: BatchSummary
    assessment: Assessment
    labelled: bool
    scores: Scores
    shifts: list[ShareShift]
    notes: list[str]


def read_batch(data: DataConfig, model: Model) -> Table:
    """Read a batch with each column as `model` read it in training. The label and the id may be absent."""
    known = {column.name: column.format for column in model.interface.columns}
    needed = list(dict.fromkeys([*known, *data.sensitive]))
    table = read_table(data.path, data, needed=needed, as_text=[data.id] if data.id else [], known=known)
    optional = {match_column(name, table.frame.columns): name for name in (data.label, data.id) if name}
    return replace(table, frame=table.frame.rename(columns=optional))


def assess_batch(table: Table, config: Config, model: Model, audit: AuditResult) -> BatchFindings:
    """Judge `model` on a batch by the limits of `config`. `audit` is the result of the audit that trained it."""
    if changed := why_another_question(audit.settings, config):
        raise InputError(f"This config cannot judge the champion: {changed}. Use the config it was trained with.")
    frame, data, notes = table.frame, config.data, list[str]()
    labels, outputs = _labels(frame, data, model, audit.data.label_values, notes), model.decide(frame)
    people = person_codes(frame[data.id]) if data.id and data.id in frame else None
    if data.id and people is None:
        notes.append(f"The batch has no column {data.id!r}, so each row counts as a person of its own.")
    groupings = batch_groupings(frame, config, audit.data.groups)
    judged = [item for item in config.requirements if labels is not None or not item.definition.needs_labels]
    confidence = max(config.confidence, LEAST_ALARM_CONFIDENCE)
    criteria = replace(criteria_of(config), requirements=tuple(judged), confidence=confidence, joint_fail=True)
    assessed = assess_again(Observations(labels, outputs, people), groupings, criteria, audit)
    assessment = _with_unjudged(assessed, [item for item in config.requirements if item not in judged])
    if labels is None:
        notes.append(f"The batch has no labels in {data.label!r}; only demographic parity can be judged without.")
    return BatchFindings(
        BatchSummary(source=describe_source(data.path, data), rows=len(frame), repairs=list(table.repairs)),
        assessment,
        labels is not None,
        _scores(labels, outputs, config),
        share_shifts(groupings, audit.data.groups, confidence),
        notes,
    )


def monitor_result(
    findings: BatchFindings, validation: Validation, champion: Champion, config: Config, run_id: str
) -> MonitorResult:
    """Put a monitor run's result together. This is the only place that makes a `MonitorResult`."""
    assessment = findings.assessment
    return MonitorResult(
        name=config.name,
        task=config.task,
        run_id=run_id,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        model_uri=champion.uri,
        model_version=champion.version,
        audit_run_id=champion.audit.run_id,
        verdict=assessment.verdict,
        breach=assessment.verdict == "fail",
        labelled=findings.labelled,
        scores=findings.scores,
        summary=describe_verdict(assessment, "the champion")
        + _describe_shifts(findings.shifts)
        + validation.errors[:5],
        notes=findings.notes + assessment.notes + validation.warnings,
        assessment=assessment,
        shifts=findings.shifts,
        validation=validation,
        data=findings.data,
        config=public_config(config),
        versions=versions(),
    )


def batch_groupings(frame: pd.DataFrame, config: Config, training: Sequence[GroupSize]) -> Groupings:
    """Return the batch's groups, with those of `training` that it lacks: a group that is absent must bar a pass."""
    data = config.data
    rules = {name: group_rule(name, data).model_copy(update={"categorical": True}) for name in data.sensitive}
    columns = [group_rows(name, frame[name], rule) for name, rule in rules.items()]
    groupings = with_intersections(columns, [item.by for item in config.requirements])
    return {by: _with_trained(each, trained_sizes(training, by), data.min_group_size) for by, each in groupings.items()}


def _with_trained(grouping: Grouping, trained: Mapping[tuple[str, ...], int], least: int) -> Grouping:
    names = {group_key(group): group for group in trained}
    for group in grouping.groups:
        names.setdefault(group_key(group), group)
    position = {key: code for code, key in enumerate(names)}
    codes = np.array([*(position[group_key(group)] for group in grouping.groups), -1])[grouping.codes]
    joined = replace(grouping, codes=codes, groups=tuple(names.values()))
    # A group that was judged in training stays judged, however few of its rows one batch has.
    sizes = np.maximum(joined.sizes(), [trained.get(group, 0) for group in joined.groups])
    return replace(joined, left_out=frozenset(np.flatnonzero(sizes < least).tolist()))


def _labels(
    frame: pd.DataFrame, data: DataConfig, model: Model, trained: list[str] | None, notes: list[str]
) -> Array | None:
    """Unlike training data, a batch may hold one outcome only, or one that is not settled yet."""
    name = data.label
    if name not in frame or frame[name].isna().all():
        return None
    if model.interface.labels is None:
        return numbers(frame[name], name)
    factor = factorize(frame[name])
    named = {meaning(value_key(value)) for value in data.positive or (True,)}
    seen = {meaning(key) for key in trained or factor.keys}
    if new := [value for key, value in zip(factor.keys, factor.values, strict=True) if meaning(key) not in seen]:
        notes.append(f"Training had no label {listing(new)}; rows with it count as having no label.")
    if len(new) == len(factor.keys):
        raise InputError(
            f"The label {name!r} holds {listing(factor.values)}, but the champion was trained on "
            f"{listing(model.interface.labels)}. Write the labels as in training."
        )
    sides = [each in named if each in seen else NO_LABEL for each in map(meaning, factor.keys)]
    labels: Array = np.array([*sides, NO_LABEL], dtype=np.int8)[factor.codes]
    return labels


def _scores(labels: Array | None, outputs: Array, config: Config) -> Scores:
    if labels is None:
        return Scores()
    known = config.task_kind.has_label(labels)
    scores = objective_of(config).scores(labels[known], outputs[known]).scores
    if np.ptp(labels[known]) == 0:
        scores.pop("balanced_accuracy", None)
    return Scores.model_validate(scores)


def _with_unjudged(assessment: Assessment, requirements: Sequence[Requirement]) -> Assessment:
    """A requirement that the batch cannot speak to stays in the verdict, so that it is not a pass."""
    unjudged = [
        Finding(
            constraint=item.constraint,
            by=list(item.by),
            measure=item.measure,
            limit=item.limit,
            required=True,
            verdict="inconclusive",
            against=item.against,
            loss=item.loss,
            reason="the batch has no labels",
        )
        for item in requirements
    ]
    reported = [finding for finding in assessment.constraints if not finding.required]
    findings = [*assessment.required, *unjudged, *reported]
    return assessment.but(constraints=findings, verdict=verdict_of(findings))


def _describe_shifts(shifts: Sequence[ShareShift]) -> list[str]:
    shifted = [item for item in shifts if item.shifted]
    shifted.sort(key=lambda item: -abs(item.share - item.training_share))
    return [
        f"The share of {group_name(item.group)} by {' and '.join(item.by)} has moved from "
        f"{item.training_share:.1%} in training to {item.share:.1%}."
        for item in shifted[:MOST_SHIFTS_IN_SUMMARY]
    ]
