"""Assess a champion on a new batch."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairness.assessment.engine import Groupings
from fairness.assessment.wording import describe_verdict, group_name
from fairness.auditing.preparation import criteria_of, objective_of
from fairness.config.schema import Config
from fairness.constraints import Requirement
from fairness.data.arrays import Array
from fairness.data.groups import Grouping, group_rows, with_intersections
from fairness.data.labels import NO_LABEL, meaning, numbers, person_codes
from fairness.data.reading import Table, read_table
from fairness.data.roles import group_rule
from fairness.data.values import factorize, match_column, value_key
from fairness.errors import InputError, listing
from fairness.lifecycle.champion import assess_again, config_of, why_another_question
from fairness.lifecycle.drift import group_key, share_shifts, trained_sizes
from fairness.model.served import Model
from fairness.results.assessment import Assessment, Finding
from fairness.results.audit import Result

LEAST_ALARM_CONFIDENCE = 0.95
MOST_SHIFTS_IN_SUMMARY = 5


def read_batch(config: Config, model: Model) -> Table:
    """Read as in training. The label and the id may be absent."""
    data, known = config.data, {column.name: column.format for column in model.interface.columns}
    needed = list(dict.fromkeys([*known, *data.sensitive]))
    table = read_table(data.path, data, needed=needed, as_text=[data.id] if data.id else [], known=known)
    optional = {match_column(name, table.frame.columns): name for name in (data.label, data.id) if name}
    return replace(table, frame=table.frame.rename(columns=optional))


def assess_batch(frame: pd.DataFrame, config: Config, model: Model, audit: Result) -> dict[str, Any]:
    """Under the limits of `config`. `audit` is the result of the audit that trained `model`."""
    if changed := why_another_question(config_of(audit), config):
        raise InputError(f"This config cannot judge the champion: {changed}. Use the config it was trained with.")
    data, notes = config.data, list[str]()
    labels, outputs = _labels(frame, config, model, audit["data"]["label_values"], notes), model.decide(frame)
    people = person_codes(frame[data.id]) if data.id and data.id in frame else None
    if data.id and people is None:
        notes.append(f"The batch has no column {data.id!r}, so each row counts as a person of its own.")
    groupings = batch_groupings(frame, config, audit["data"]["groups"])
    judged = [item for item in config.requirements if labels is not None or not item.definition.needs_labels]
    confidence = max(config.confidence, LEAST_ALARM_CONFIDENCE)
    criteria = replace(criteria_of(config), requirements=tuple(judged), confidence=confidence, joint_fail=True)
    assessed = assess_again(labels, outputs, people, groupings, criteria, audit)
    assessment = _with_unjudged(assessed, [item for item in config.requirements if item not in judged]).to_dict()
    shifts = share_shifts(groupings, audit["data"]["groups"], confidence)
    if labels is None:
        notes.append(f"The batch has no labels in {data.label!r}; only demographic parity can be judged without.")
    return {
        "verdict": assessment["verdict"],
        "breach": assessment["verdict"] == "fail",
        "labelled": labels is not None,
        "scores": _scores(labels, outputs, config),
        "summary": describe_verdict(assessment, "the champion") + _describe_shifts(shifts),
        "notes": notes + assessment["notes"],
        "assessment": assessment,
        "shifts": shifts,
    }


def batch_groupings(frame: pd.DataFrame, config: Config, training: Sequence[Mapping[str, Any]]) -> Groupings:
    """The batch's groups, and those of training that it lacks: a group that is absent must bar a pass."""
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
    frame: pd.DataFrame, config: Config, model: Model, trained: list[str] | None, notes: list[str]
) -> Array | None:
    """Unlike training data, a batch may hold one outcome only, or one that is not settled yet."""
    name = config.data.label
    if name not in frame or frame[name].isna().all():
        return None
    if model.interface.labels is None:
        return numbers(frame[name], name)
    factor = factorize(frame[name])
    named = {meaning(value_key(value)) for value in config.data.positive or (True,)}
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


def _scores(labels: Array | None, outputs: Array, config: Config) -> dict[str, float]:
    if labels is None:
        return {}
    known = ~np.isnan(labels) if config.is_regression else labels != NO_LABEL
    scores = objective_of(config).scores(labels[known], outputs[known])
    if np.ptp(labels[known]) == 0:
        scores.pop("balanced_accuracy", None)
    return scores


def _with_unjudged(assessment: Assessment, requirements: Sequence[Requirement]) -> Assessment:
    """A requirement that the batch cannot speak to stays in the verdict, so that it is not a pass."""
    unjudged = [
        Finding(
            item.constraint, list(item.by), item.measure, None, None, None, item.limit, True, "inconclusive",
            item.against, loss=item.loss, reason="the batch has no labels",
        )
        for item in requirements
    ]  # fmt: skip
    reported = [finding for finding in assessment.constraints if not finding.required]
    return replace(assessment, constraints=[*assessment.required, *unjudged, *reported])


def _describe_shifts(shifts: Sequence[Mapping[str, Any]]) -> list[str]:
    shifted = [item for item in shifts if item["shifted"]]
    shifted.sort(key=lambda item: -abs(item["share"] - item["training_share"]))
    return [
        f"The share of {group_name(item['group'])} by {' and '.join(item['by'])} has moved from "
        f"{item['training_share']:.1%} in training to {item['share']:.1%}."
        for item in shifted[:MOST_SHIFTS_IN_SUMMARY]
    ]
