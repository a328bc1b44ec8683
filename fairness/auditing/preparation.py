"""From a config and its table to development rows and test rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count

from fairness.assessment.engine import Criteria, Groupings
from fairness.config.schema import Config
from fairness.data.arrays import Array, Ints
from fairness.data.features import Column, Feature, learn_feature
from fairness.data.groups import TooManyGroupsError, whole_intersection
from fairness.data.labels import NO_LABEL, binary_labels, numbers, person_codes
from fairness.data.reading import Table
from fairness.data.roles import feature_columns, group_rule, is_categorical, make_groupings
from fairness.data.screening import id_notes, screen
from fairness.data.splits import FOLDS, split_rows
from fairness.data.values import Factor, factorize, spelling
from fairness.errors import InputError, listing
from fairness.model.inputs import Inputs
from fairness.model.served import GroupColumn, Interface, KnownGroups, Label, Model
from fairness.training.development import Candidate, Development
from fairness.training.learners import make_learner
from fairness.training.objectives import Objective

LEAST_DEVELOPMENT_ROWS = 15
MOST_PARALLEL_FITS = FOLDS + 1
MOST_CLASSES_RECORDED = 50  # for the monitor, which must not count a new value as negative


@dataclass(frozen=True)
class HeldOut:
    """The test rows. Only the final verdict and comparisons read them."""

    frame: pd.DataFrame
    labels: Array
    people: Ints | None
    groupings: Groupings
    reported: Groupings  # the intersection of all sensitive columns, where no requirement names it


@dataclass(frozen=True)
class Splits:
    development: Development
    test: HeldOut  # those with a label, on which accuracy is measured
    gate: HeldOut  # all of them: leaving out the rows with no label could hide a gap in who is selected
    interface: Interface  # with the sensitive columns, which only a model at level "prediction" keeps
    record: dict[str, Any]  # the `data` part of the result
    notes: tuple[str, ...]

    def model(self, candidate: Candidate) -> Model:
        if candidate.sensitive_use == "prediction":
            return Model(self.interface, candidate.rule)
        return Model(self.interface.model_copy(update={"sensitive": (), "groupings": ()}), candidate.rule)


def criteria_of(config: Config) -> Criteria:
    data = config.data
    return Criteria(config.requirements, config.confidence, data.positive_is == "adverse", data.max_unknown)


def objective_of(config: Config) -> Objective:
    if config.is_regression:
        return Objective(config.require[0].loss or "squared")
    return Objective.of(config.mitigation.objective)


def prepare(table: Table, config: Config) -> Splits:
    data = config.data
    classes = None if config.is_regression else factorize(table.frame[data.label])
    labels, label_values, notes = _read_labels(table.frame[data.label], classes, config)
    split = split_rows(table.frame, data)
    labels = labels[split.order]
    labelled = ~np.isnan(labels) if config.is_regression else labels != NO_LABEL
    if unlabelled := int((~labelled).sum()):
        notes.append(f"{unlabelled:,} rows have no label; they are not trained on.")
    develop, test = np.flatnonzero(labelled & ~split.is_test), np.flatnonzero(labelled & split.is_test)
    _check_enough(labels[develop], split.folds[develop], len(test), config)

    groupings = {by: each.take(split.order) for by, each in make_groupings(table.frame, config).items()}
    people = person_codes(table.frame[data.id])[split.order] if data.id else None
    development_people = None if people is None else people[develop]
    frame = table.frame.take(split.order[develop])
    interface = _learn_interface(table, frame, config, development_people, label_values, groupings)
    rows = interface.model_copy(update={"sensitive": (), "groupings": ()}).inputs(frame)
    development = Development(
        Inputs(rows.matrix, rows.draws, {by: each.codes[develop] for by, each in groupings.items()}),
        labels[develop],
        split.folds[develop],
        development_people,
        {by: each.take(develop) for by, each in groupings.items()},
        criteria_of(config),
        make_learner(config.model, interface.features, config.is_regression, config.seed),
        objective_of(config),
        config.mitigation.sensitive_use,
        {by: each.take(test).sizes() for by, each in groupings.items()},
        n_jobs=min(cpu_count(), MOST_PARALLEL_FITS),
    )
    try:
        reported = whole_intersection(groupings)
    except TooManyGroupsError as error:
        reported = {}
        notes.append(f"The intersection is not reported. {error}")

    def hold_out(rows: Ints) -> HeldOut:
        return HeldOut(
            table.frame.take(split.order[rows]).reset_index(drop=True),
            labels[rows],
            None if people is None else people[rows],
            {by: each.take(rows) for by, each in groupings.items()},
            {by: each.without_small(data.min_group_size).take(rows) for by, each in reported.items()},
        )

    held_out = hold_out(test)
    gate = hold_out(np.flatnonzero(split.is_test)) if unlabelled else held_out
    notes += id_notes(rows.matrix, [feature.name for feature in interface.features])
    leaks, stand_ins = screen(
        rows.matrix,
        [feature.name for feature in interface.features],
        [feature.categories is not None for feature in interface.features],
        development.labels,
        [development.groupings[(name,)] for name in data.sensitive],
        config.is_regression,
    )
    record = {
        "digest": split.digest,
        "test_digest": split.test_digest,
        "rows": len(labels),
        "development_rows": len(develop),
        "test_rows": len(test),
        "unlabelled": unlabelled,
        "label_values": list(classes.keys) if classes and len(classes.keys) <= MOST_CLASSES_RECORDED else None,
        "split": split.recipe,
        "features": [feature.name for feature in interface.features],
        "groups": [
            {"by": list(by), "group": list(name), "n": int(size)}
            for by, each in groupings.items()
            for name, size in zip(each.groups, each.sizes(), strict=True)
        ],
        "repairs": [
            *table.repairs,
            *(classes.repairs(data.label) if classes else ()),
            *(repair for each in groupings.values() for repair in each.repairs),
        ],
        "leaks": leaks,
        "stand_ins": stand_ins,
    }
    return Splits(development, held_out, gate, interface, record, (*notes, *split.notes))


def _read_labels(column: pd.Series, factor: Factor | None, config: Config) -> tuple[Array, Any, list[str]]:
    """The labels, the two values that a classifier answers with, and notes."""
    name = config.data.label
    if factor is None:
        values = numbers(column, name)
        if np.isnan(values).all() or np.nanmin(values) == np.nanmax(values):
            raise InputError(f"The label {name!r} has one value or none. Give data in which it varies.")
        return values, None, []
    labels = binary_labels(factor, config.data.positive, name)
    sides = [np.unique(factor.codes[labels == side]) for side in (0, 1)]
    answers = [factor.values[codes[factor.counts[codes].argmax()]] for codes in sides]
    answers = [int(value) if isinstance(value, float) and value.is_integer() else value for value in answers]
    answers = [value if isinstance(value, Label) else spelling(value) for value in answers]
    notes = [
        f"{listing(factor.values[code] for code in codes)} all count as {side}; the model answers {answer!r} for them."
        for codes, answer, side in zip(sides, answers, ("negative", "positive"), strict=True)
        if len(codes) > 1
    ]
    return labels, tuple(answers), notes


def _check_enough(labels: Array, folds: Ints, test_rows: int, config: Config) -> None:
    if len(labels) < LEAST_DEVELOPMENT_ROWS or test_rows == 0 or len(np.unique(folds)) < 2:
        hint = f", or check that {config.data.id!r} identifies people" if config.data.id else ""
        raise InputError(
            f"The split leaves {len(labels)} development rows and {test_rows} test rows, too few to train and "
            f"judge a model. Give more rows{hint}."
        )
    if not config.is_regression and np.bincount(labels, minlength=2).min() < FOLDS:
        raise InputError(
            f"One outcome of the label {config.data.label!r} has fewer than {FOLDS} development rows. "
            "Give more rows with it."
        )


def _learn_interface(
    table: Table, frame: pd.DataFrame, config: Config, people: Ints | None, labels: Any, groupings: Groupings
) -> Interface:
    def column(name: str) -> Column:
        return Column(name=name, format=table.formats[name], written_name=table.written_names.get(name))

    features: list[Feature] = []
    for name in feature_columns(list(frame.columns), config.data):
        source = column(name)
        features.append(learn_feature(source, source.values_in(frame), people, is_categorical(name, config.data)))
    required = list(dict.fromkeys(requirement.by for requirement in config.requirements))
    names = dict.fromkeys(name for by in required for name in by)
    return Interface(
        features=tuple(features),
        labels=labels,
        draw_key=config.seed,
        sensitive=tuple(GroupColumn(**dict(column(name)), rule=group_rule(name, config.data)) for name in names),
        groupings=tuple(KnownGroups(by=by, groups=groupings[by].groups) for by in required),
    )
