"""Examine a team's own unfitted pipeline, of `inputs: raw`, through a trial fit on some rows."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from fairness.auditing.cohorts import LabelColumn
from fairness.auditing.own_model.checks import check_alone
from fairness.auditing.own_model.columns import Input, read_inputs
from fairness.auditing.own_model.fitted import Examined
from fairness.auditing.own_model.trials import first_accepted, spread_rows, with_dependencies
from fairness.config.schema import Config
from fairness.data.arrays import Array, Floats
from fairness.data.features import MIN_CATEGORY_PEOPLE
from fairness.data.reading import Table
from fairness.errors import ModelCallError
from fairness.model.inputs import class_chances, numbers, one_thread
from fairness.model.running.worker import first_line
from fairness.results.model_checks import ModelChecks

_TAKE_CATEGORIES = ("lightgbm", "xgboost", "sklearn.ensemble._hist_gradient_boosting")


def examine_pipeline(
    estimator: Any, table: Table, names: Mapping[str, str], features: Sequence[str], label: LabelColumn, config: Config
) -> Examined:
    """Return the columns that the estimator gets. Raise InputError if its scores depend on the batch.

    The trial fit only shows which types it takes, and is thrown away.
    """
    inputs = read_inputs(table, names, features, config)
    if is_booster := _starts_with_booster(estimator):
        inputs = [_for_booster(each) for each in inputs]
    labelled = np.flatnonzero(config.task_kind.has_label(label.values))
    # A stray word among numbers may be rare, and decides which reading the estimator takes.
    stray = [
        labelled[(each.cells.notna() & table.frame[each.source.name].isna()).to_numpy()[labelled]] for each in inputs
    ]
    rows = np.union1d(labelled[spread_rows(len(labelled))], np.concatenate([each[:1] for each in stray]))
    try:
        accepted = first_accepted(inputs, config.data, partial(_trial_fit, estimator, rows, label.values))
        score, frame = partial(_scores, accepted.answer, label), accepted.frame.iloc[rows]
        served, _ = with_dependencies(accepted.inputs, frame, score)
        if is_booster:  # it was fitted on its fixed categories alone
            served = [each.but(categories=was.column.categories) for each, was in zip(served, inputs, strict=True)]
        alone = check_alone(frame, score, score(frame))
    except ModelCallError:  # it may need more rows; training says so if that is not the cause
        return Examined(tuple(each.column for each in inputs), ModelChecks(rows=0, decisions=None, rows_alone=0))
    checks = ModelChecks(rows=len(rows), decisions=None, rows_alone=alone)
    return Examined(tuple(each.column for each in served), checks, tuple(accepted.notes))


def _starts_with_booster(estimator: Any) -> bool:
    while hasattr(estimator, "steps") or hasattr(estimator, "estimator"):
        estimator = estimator.steps[0][1] if hasattr(estimator, "steps") else estimator.estimator
    return type(estimator).__module__.startswith(_TAKE_CATEGORIES)


def _for_booster(each: Input) -> Input:
    """A booster takes no text. It would store every category, so those that few people have are blank."""
    each = each.parsed()
    if each.has_own_categories or not (each.is_text or each.column.categories):
        return each
    return each.but(categories=None).as_category(MIN_CATEGORY_PEOPLE)


def _trial_fit(estimator: Any, rows: Array, labels: Array, frame: pd.DataFrame) -> Any:
    try:
        with one_thread(), warnings.catch_warnings(action="ignore"):
            fitted = clone(estimator).fit(frame.iloc[rows], labels[rows])
    except Exception as error:  # whatever the team's own code raises
        raise ModelCallError(type(error).__name__) from None
    return fitted


def _scores(fitted: Any, label: LabelColumn, frame: pd.DataFrame) -> Floats:
    try:
        return numbers(fitted, frame) if label.is_amount else class_chances(fitted, frame)[:, -1]
    except Exception as error:  # whatever the team's own code raises
        raise ModelCallError.of(first_line(error)) from None
