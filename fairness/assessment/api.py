"""`fairness.assess`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairness.assessment.criteria import make_criteria
from fairness.assessment.judge import judge
from fairness.constraints import MIN_CELL, Blanks, LossName, PositiveIs, Repeats
from fairness.data.cohort import build_cohort
from fairness.data.columns import aligned, as_column, as_frame
from fairness.data.duplicates import Cells
from fairness.data.groups import Grouping, group_frame, kept_groups, unstated_repairs
from fairness.data.hashing import hash_numbers
from fairness.data.labels import read_weights
from fairness.data.values import find_column, match_column
from fairness.errors import InputError
from fairness.results.assessment import Assessment


def assess(
    y_true: Any,
    y_pred: Any,
    sensitive_features: Any,
    positive: Any = None,
    constraints: str | Sequence[str | Mapping[str, object]] | None = None,
    max_gap: float = 0.1,
    confidence: float = 0.95,
    *,
    min_ratio: float | None = None,
    max_loss: float | None = None,
    loss: LossName | None = None,
    positive_is: PositiveIs = "favourable",
    ids: Any = None,
    bins: Mapping[str, Sequence[float]] | None = None,
    sample_weight: Any = None,
    strata: Any = None,
    multiclass: bool = False,
    repeats: Repeats = "auto",
    blanks: Blanks = "worst_case",
    min_cell: int = MIN_CELL,
    reference: Any = None,
    previous: Any = None,
    keep_groups: str | Sequence[str] | None = None,
) -> Assessment:
    """Judge predictions against fairness limits, with confidence bounds and one of three verdicts.

    Parameters
    ----------
    y_true
        The true outcomes, or None to judge demographic parity alone.
    y_pred
        The decisions, written like `y_true`; or the predicted numbers, with a `loss`.
    sensitive_features
        One column or a frame of them. Series and frames are aligned by their index.
    positive
        The value, or values, that count as positive. Optional for 0/1, true/false and yes/no.
    constraints
        Names, each required on every sensitive column at the limits below, or mappings as under `require` in a
        config. By default five parities; "predictive_parity" is required only when named.
    max_gap
        Limits the highest group's rate minus the lowest's.
    confidence
        Of every bound.
    min_ratio
        Also limits the lowest rate over the highest; 0.8 is the four-fifths rule.
    max_loss
        Limits the worst group's mean loss, or error rate.
    loss
        "squared" or "absolute" means regression.
    positive_is
        Whether a positive decision is "favourable" or "adverse" for the person.
    ids
        Identifies people who have several rows. Give it if rows may be copies, which cannot be told from
        look-alikes in these few columns.
    bins
        Edges for numeric sensitive columns or strata, such as ``{"age": [25, 45, 65]}``.
    sample_weight
        How many people each row stands for, on any scale.
    strata
        A frame with the columns that `within` names. If no mapping has `within`, the parities given by name are
        judged within all of its columns.
    multiclass
        Judge each class against the rest, and let the worst class decide.
    repeats
        Every row counts, but under "auto" a pass must also hold if rows that look like copies are. "people" declares
        every row a decision of its own, and "copies", which needs `ids`, that an id's identical rows count once.
    blanks
        Under "worst_case", a missing label, prediction, group or stratum counts the way that is worst for a pass.
        "at_random" declares that, given the decision, such rows are like the others, and "sampled" that you drew the
        complete rows at random.
    min_cell
        A group of fewer people has no figures in a saved report. The result itself is whole. 0 writes all.
    reference
        A group per column, such as ``{"race": "White"}``, or the group alone if there is one column. The parities
        then bar only doing worse than it.
    previous
        An earlier model's outputs for the same rows, written like `y_pred`. Each finding then has its `change`.
    keep_groups
        Words for "not stated", such as "Unknown", to judge as a group. By default their rows have no group.

    Returns
    -------
    Assessment
        Its `verdict` is "pass", "fail" or "inconclusive".

    Raises
    ------
    InputError
        If an input or a limit makes no sense.

    Examples
    --------
    >>> approved = [1] * 300 + [0] * 200 + [1] * 150 + [0] * 350
    >>> result = assess(None, approved, {"sex": ["male"] * 500 + ["female"] * 500}, max_gap=0.1)
    >>> result.verdict, round(result.required[0].value, 2)
    ('fail', 0.3)
    """
    if repeats == "copies" and ids is None:
        raise InputError("repeats='copies' needs ids: in these few columns, different people look alike. Give ids.")
    inputs = aligned(
        {
            "y_true": y_true,
            "y_pred": y_pred,
            "sensitive_features": sensitive_features,
            "ids": ids,
            "sample_weight": sample_weight,
            "strata": strata,
            "previous": previous,
        }
    )
    frame = as_frame(inputs["sensitive_features"])
    labels = None if y_true is None else as_column(inputs["y_true"], "y_true")
    predictions = as_column(inputs["y_pred"], "y_pred")
    ids = None if ids is None else as_column(inputs["ids"], "ids")
    weights = None
    if sample_weight is not None:
        weights = read_weights(as_column(inputs["sample_weight"], "sample_weight"), "sample_weight")
    layers = pd.DataFrame() if strata is None else as_frame(inputs["strata"], "stratum", "strata")
    criteria = make_criteria(
        list(frame.columns), constraints, has_labels=labels is not None, max_gap=max_gap, min_ratio=min_ratio,
        max_loss=max_loss, loss=loss, confidence=confidence, positive_is=positive_is,
        strata=list(layers.columns), multiclass=multiclass, references=_references(reference, frame),
    )  # fmt: skip
    for name in bins or {}:
        find_column(name, dict.fromkeys([*frame.columns, *layers.columns]), "named in bins")
    sensitive = _grouped(frame, bins or {}, kept_groups(keep_groups))
    read = criteria.task.read(labels, predictions, ("y_true", "y_pred"), _as_list(positive), None)
    used = [name for name in layers.columns if any(name in within for within in criteria.required_within)]
    strata = _grouped(layers[used], bins or {}, None)
    cells = None
    if repeats == "copies" or weights is not None or criteria.task.name == "regression":  # else all rows look alike
        compared = [read.labels, read.outputs, weights, *(each.codes for each in (*sensitive, *strata))]
        cells = Cells([hash_numbers(column) for column in compared if column is not None])
    cohort = build_cohort(
        read.labels, sensitive, criteria.requirements, strata=strata, ids=ids, weights=weights, cells=cells,
        classes=read.classes, repeats=repeats, blanks=blanks, notes=read.notes,
    )  # fmt: skip
    criteria.check_references(cohort)
    if previous is not None:
        column = as_column(inputs["previous"], "previous")
        previous = read.like(criteria.task.read(labels, column, ("y_true", "previous"), _as_list(positive), None))
    assessment = judge(cohort, read.outputs, replace(criteria, min_cell=min_cell), previous=previous)
    return assessment.but(repairs=unstated_repairs(cohort.groupings))


def _references(reference: Any, frame: pd.DataFrame) -> Mapping[str, object]:
    if reference is None or isinstance(reference, Mapping):
        return reference or {}
    if len(frame.columns) > 1 or not np.isscalar(reference):
        raise InputError(f"Say whose group the reference is, as in reference={{{frame.columns[0]!r}: 'White'}}.")
    return {frame.columns[0]: reference}


def _grouped(frame: pd.DataFrame, bins: Mapping[str, Sequence[float]], kept: Sequence[str] | None) -> list[Grouping]:
    return group_frame(frame, {name: edges for name, edges in bins.items() if match_column(name, frame.columns)}, kept)


def _as_list(positive: Any) -> list[Any] | None:
    if positive is None:
        return None
    if isinstance(positive, list | tuple | set | np.ndarray | pd.Series | pd.Index):
        return list(positive)
    return [positive]
