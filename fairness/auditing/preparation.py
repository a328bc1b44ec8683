"""From a table to development rows and test rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import cpu_count

from fairness.assessment.observations import Observations
from fairness.auditing.labels import LabelColumn, read_labels
from fairness.auditing.repeats import describe_repeats, set_copies_aside
from fairness.auditing.settings import criteria_of, guards_of, objective_of
from fairness.config.schema import Config, DataConfig
from fairness.constraints import SensitiveUse
from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.data.features import Column, encode, learn_feature
from fairness.data.groups import Groupings, group_rows, reported_groupings
from fairness.data.labels import person_codes
from fairness.data.reading import Table, describe_source
from fairness.data.roles import feature_columns, group_rule, is_categorical
from fairness.data.screening import id_notes, screen, stray_word_notes
from fairness.data.splits import FOLDS, split_rows
from fairness.errors import InputError
from fairness.model.draws import draw_steps
from fairness.model.inputs import Inputs
from fairness.model.rules import Rule
from fairness.model.served import GroupColumn, Interface, KnownGroups, Model
from fairness.results.data import DataSummary, GroupSize
from fairness.training.development import Development, GateSizes
from fairness.training.learners import make_learner

LEAST_DEVELOPMENT_ROWS = 15
MOST_PARALLEL_FITS = FOLDS + 1


@dataclass(frozen=True)
class Rows:
    """Some rows of the table: their raw columns, labels, people and groups."""

    frame: pd.DataFrame
    labels: Array
    people: Ints | None
    groupings: Groupings  # each sensitive column, each required intersection, and the intersection of them all

    def take(self, rows: Ints) -> "Rows":
        """Return the rows at these positions."""
        return Rows(
            self.frame.take(rows).reset_index(drop=True),
            self.labels[rows],
            None if self.people is None else self.people[rows],
            {by: grouping.take(rows) for by, grouping in self.groupings.items()},
        )

    def observe(self, outputs: Array, reference_errors: Floats | None = None) -> Observations:
        """Return a model's outputs on these rows, as the engine takes them."""
        return Observations(self.labels, outputs, self.people, reference_errors=reference_errors)


@dataclass(frozen=True)
class Splits:
    """A table, split. Methods get `development` alone; only verdicts and comparisons read the test rows."""

    development: Development
    test: Rows  # those with a label, on which accuracy is measured
    gate: Rows  # all of them: leaving out the rows with no label could hide a gap in who is selected
    interface: Interface  # with the sensitive columns, which only a model at level "prediction" keeps
    summary: DataSummary
    notes: tuple[str, ...]

    def model(self, rule: Rule, sensitive_use: SensitiveUse) -> Model:
        """Return a rule as a model that takes raw columns."""
        if sensitive_use == "prediction":
            return Model(self.interface, rule)
        return Model(self.interface.without_groups(), rule)


def prepare(table: Table, config: Config) -> Splits:
    """Read the labels and groups, split the rows, encode the features, and screen them for leaks."""
    data, criteria = config.data, criteria_of(config)
    label = read_labels(table.frame[data.label], data, config.task)
    kept, repeats = set_copies_aside(table.frame, data)
    split = split_rows(table.frame, kept, repeats, data)
    labelled = criteria.task.has_label(label.values)[split.order]
    develop, test = split.order[labelled & ~split.is_test], split.order[labelled & split.is_test]
    folds = split.folds[labelled & ~split.is_test]
    _check_enough(label, develop, folds, len(test), data)

    everyone, grouping_notes = _all_rows(table.frame, label.values, kept, data, criteria.required_by)
    # The intersection of all columns is only reported, unless a requirement names it.
    judged = {by: each for by, each in everyone.groupings.items() if len(by) == 1 or by in criteria.required_by}
    developed, held_out = everyone.take(develop), everyone.take(test)
    gate = held_out if labelled.all() else everyone.take(split.order[split.is_test])
    interface = _learn_interface(table, developed, label, criteria.required_by, config)
    matrix = encode(developed.frame, interface.features)
    interface = interface.model_copy(update={"draw_steps": draw_steps(matrix)})
    development = Development(
        Inputs(matrix, interface.draws(matrix), {by: developed.groupings[by].codes for by in judged}),
        developed.labels,
        folds,
        developed.people,
        {by: developed.groupings[by] for by in judged},
        criteria,
        make_learner(config.model, interface.features, config.task, config.seed),
        objective_of(config),
        config.mitigation.sensitive_use,
        guards_of(config.mitigation),
        GateSizes(*({by: rows.groupings[by].sizes() for by in judged} for rows in (gate, held_out))),
        n_jobs=min(cpu_count(), MOST_PARALLEL_FITS),
    )

    names = [feature.name for feature in interface.features]
    categorical = [feature.categories is not None for feature in interface.features]
    columns = [development.groupings[(name,)] for name in data.sensitive]
    leaks, stand_ins = screen(matrix, names, categorical, developed.labels, columns, label.answers is None)
    summary = DataSummary(
        source=describe_source(data.path, data),
        digest=split.digest,
        test_digest=split.test_digest,
        rows=len(table.frame),
        development_rows=len(develop),
        test_rows=len(test),
        unlabelled=int((~labelled).sum()),
        label_values=label.keys,
        split=split.recipe,
        features=names,
        groups=[
            GroupSize(by=list(by), group=list(name), n=size)
            for by, grouping in judged.items()
            for name, size in zip(grouping.groups, grouping.take(kept).sizes().tolist(), strict=True)
        ],
        repairs=[*table.repairs, *label.repairs, *(repair for each in judged.values() for repair in each.repairs)],
        leaks=leaks,
        stand_ins=stand_ins,
        repeats=repeats,
    )
    notes = list(label.notes)
    if summary.unlabelled:
        notes.append(f"{summary.unlabelled:,} rows have no label; they are not trained on.")
    notes += stray_word_notes(table.frame, [name for name in names if not is_categorical(name, data)])
    notes += [*grouping_notes, *id_notes(matrix, names), *split.notes, *describe_repeats(repeats)]
    return Splits(development, held_out, gate, interface, summary, tuple(notes))


def _all_rows(
    frame: pd.DataFrame, labels: Array, kept: Bools, data: DataConfig, required_by: Sequence[tuple[str, ...]]
) -> tuple[Rows, list[str]]:
    columns = [group_rows(name, frame[name], group_rule(name, data)) for name in data.sensitive]
    groupings, notes = reported_groupings(columns, required_by)
    groupings = {
        by: grouping.without_small(data.min_group_size, kept.astype(int)) for by, grouping in groupings.items()
    }
    return Rows(frame, labels, person_codes(frame[data.id]) if data.id else None, groupings), notes


def _check_enough(label: LabelColumn, develop: Ints, folds: Ints, test_rows: int, data: DataConfig) -> None:
    if len(develop) < LEAST_DEVELOPMENT_ROWS or test_rows == 0 or len(np.unique(folds)) < 2:
        hint = f", or check that {data.id!r} identifies people" if data.id else ""
        raise InputError(
            f"The split leaves {len(develop)} development rows and {test_rows} test rows, too few to train and "
            f"judge a model. Give more rows{hint}."
        )
    if label.answers and np.bincount(label.values[develop], minlength=2).min() < FOLDS:
        raise InputError(
            f"One outcome of the label {data.label!r} has fewer than {FOLDS} development rows. Give more rows with it."
        )


def _learn_interface(
    table: Table, rows: Rows, label: LabelColumn, required_by: Sequence[tuple[str, ...]], config: Config
) -> Interface:
    def column(name: str) -> Column:
        return Column(name=name, format=table.formats[name], written_name=table.written_names.get(name))

    features = [
        learn_feature(source, source.values_in(rows.frame), rows.people, is_categorical(source.name, config.data))
        for source in map(column, feature_columns(list(rows.frame.columns), config.data))
    ]
    names = dict.fromkeys(name for by in required_by for name in by)
    return Interface(
        features=tuple(features),
        labels=label.answers,
        draw_key=config.seed,
        sensitive=tuple(GroupColumn(**dict(column(name)), rule=group_rule(name, config.data)) for name in names),
        groupings=tuple(KnownGroups(by=by, groups=rows.groupings[by].groups) for by in required_by),
    )
