"""A config's table as labels and a cohort, for an audit or a batch of the monitor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairness.auditing.roles import OWN_TEST_ROW, feature_columns, group_rule
from fairness.config.schema import Config, DataConfig
from fairness.constraints import TaskName
from fairness.data.arrays import Array, Ints
from fairness.data.cohort import Cohort, build_cohort
from fairness.data.counts import weight_sums
from fairness.data.duplicates import Cells
from fairness.data.groups import Grouping, group_rows
from fairness.data.hashing import hash_column
from fairness.data.ids import Ids
from fairness.data.labels import MAX_CLASSES, binary_labels, numbers, read_weights
from fairness.data.probabilities import unanswered, with_probabilities
from fairness.data.values import Factor, factorize, find_column, match_column, spelling, value_key
from fairness.errors import InputError, listing
from fairness.model.served import Label

MOST_CLASSES_RECORDED = 50  # for the monitor, which must not count a new value as negative


@dataclass(frozen=True)
class LabelColumn:
    """The labels as numbers, and what a classifier must remember of how they were written."""

    values: Array
    answers: tuple[Label, Label] | None = None  # what the model says for a negative and a positive decision
    keys: list[str] | None = None  # every value that occurs, if they are few
    notes: tuple[str, ...] = ()
    repairs: tuple[str, ...] = ()
    classes: tuple[Label, ...] = ()  # of `task: multiclass`, in the order of their codes, as `keys` then are

    @property
    def is_amount(self) -> bool:
        """Whether the labels are quantities."""
        return not (self.answers or self.classes)


def read_labels(column: pd.Series, data: DataConfig, task: TaskName) -> LabelColumn:
    """Read the label column, refusing one that does not vary."""
    return {"classification": _yes_or_no, "multiclass": _classes, "regression": _quantities}[task](column, data)


def _quantities(column: pd.Series, data: DataConfig) -> LabelColumn:
    values = numbers(column, data.label)
    if np.isnan(values).all() or np.nanmin(values) == np.nanmax(values):
        raise InputError(f"The label {data.label!r} has one value or none. Give data in which it varies.")
    return LabelColumn(values)


def _classes(column: pd.Series, data: DataConfig) -> LabelColumn:
    factor = factorize(column)
    keys = class_keys(factor, data.label, data.order)
    classes = tuple(_as_answer(factor.values[factor.keys.index(key)]) for key in keys)
    codes = np.array([*map(keys.index, factor.keys), -1], dtype=np.int8)[factor.codes]
    return LabelColumn(codes, None, keys, repairs=tuple(factor.repairs(data.label)), classes=classes)


def class_keys(factor: Factor, label: str, order: Sequence[Label] | None) -> list[str]:
    """Return the keys of a label's classes in the order of their codes, refusing an `order` that has others."""
    if not 2 <= len(factor.keys) <= MAX_CLASSES:
        raise InputError(
            f"The label {label!r} has {len(factor.keys):,} values, and task: multiclass takes 2 to {MAX_CLASSES}. "
            "Join rare classes, or set task: regression if it is a quantity."
        )
    if not order:
        return list(factor.keys)
    keys, held = [value_key(name) or "" for name in order], listing(factor.values, MAX_CLASSES)
    if sorted(keys) != sorted(factor.keys):
        raise InputError(
            f"data.order names {listing(order, MAX_CLASSES)}, but the label {label!r} holds {held}. "
            "Name just those, the most favourable first.",
            held,
        )
    return keys


def _yes_or_no(column: pd.Series, data: DataConfig) -> LabelColumn:
    factor = factorize(column)
    labels = binary_labels(factor, data.positive, data.label)
    answers, notes = [], []
    for label, side in enumerate(("negative", "positive")):
        codes = np.flatnonzero(np.bincount(factor.codes[labels == label]))
        answer = _as_answer(factor.values[codes[factor.counts[codes].argmax()]])
        answers.append(answer)
        if len(codes) > 1:
            names = listing(factor.values[code] for code in codes)
            notes.append(f"{names} all count as {side}; the model answers {answer!r} for them.")
    keys = list(factor.keys) if len(factor.keys) <= MOST_CLASSES_RECORDED else None
    return LabelColumn(labels, (answers[0], answers[1]), keys, tuple(notes), tuple(factor.repairs(data.label)))


def _as_answer(value: object) -> Label:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, Label) else spelling(value)


def sensitive_groups(frame: pd.DataFrame, name: str, data: DataConfig, counts: Ints | None = None) -> Grouping:
    """Return the groups of one of the config's sensitive columns, with any probabilities that it names for them.

    With those, the frame may lack the column itself.
    """
    rule, columns = group_rule(name, data), data.probabilities_of(name)
    if columns and match_column(name, frame.columns) is None:
        answers = unanswered(name, len(frame))
    else:
        answers = group_rows(name, frame[find_column(name, frame.columns, "data.sensitive")], rule, counts)
    if not columns:
        return answers
    found = {group: find_column(each, frame.columns, "data.group_probabilities") for group, each in columns.items()}
    return with_probabilities(answers, {group: frame[each] for group, each in found.items()}, rule, counts)


def cohort_of(
    frame: pd.DataFrame,
    labels: Array | None,
    config: Config,
    sensitive: Sequence[Grouping] | None = None,
    ids: Ids | None = None,
    counts: Ints | None = None,
    classes: Sequence[Label] = (),
) -> Cohort:
    """Return all rows of a table, with their raw columns.

    A later batch gives its own `sensitive` groups, `ids` and `counts`, and may lack the label and the id. `classes`
    are those of `task: multiclass`, in the order of their codes.
    """
    data = config.data

    def grouped(name: str) -> Grouping:
        column = frame[find_column(name, frame.columns, "named in within")]
        return group_rows(name, column, group_rule(name, data), counts)

    weights = None
    if data.weight:
        weights = read_weights(frame[find_column(data.weight, frame.columns, "data.weight")], data.weight)
    strata = dict.fromkeys(name for item in config.requirements for name in item.within if name not in data.sensitive)
    compared = frame.drop(columns=[data.id, OWN_TEST_ROW], errors="ignore")
    features = feature_columns(list(frame.columns), data, lenient=True)
    used = {data.label, *data.sensitive, *data.probability_columns, data.weight, *features}
    cells = Cells.of(compared, [name for name in compared if name not in used])
    score = match_column(config.model.score, frame.columns) if config.model.score else None
    if config.task == "classification" and score and frame[score].dtype.kind in "iuf":  # a join may copy one decision
        selected = pd.concat([frame[score] >= each for each in config.model.cut_offs or (0.5,)], axis=1).sum(axis=1)
        cells = cells._replace(used=[*cells.used, hash_column(selected.astype(float))])
    weights, powers = weight_sums(weights, counts)
    cohort = build_cohort(
        labels,
        sensitive or [sensitive_groups(frame, name, data, counts=counts) for name in data.sensitive],
        config.requirements,
        strata=list(map(grouped, strata)),
        ids=ids or frame.get(data.id),
        weights=weights,
        counts=counts,
        weight_powers=powers,
        cells=cells,
        repeats=data.declared_repeats,
        blanks=data.blanks,
        min_group_size=data.min_group_size,
        report_intersection=sensitive is None,
        classes=tuple(map(spelling, classes)),
        ordered=bool(data.order),
        cut_offs=config.model.cut_offs,
        amounts=config.task == "regression",
    )
    return replace(cohort, frame=frame)
