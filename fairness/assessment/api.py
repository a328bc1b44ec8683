"""`fairness.assess`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairness.assessment.arguments import make_criteria
from fairness.assessment.cut_offs import at_edges, bands_of, check_previous_bands, read_cut_offs
from fairness.assessment.hints import IDLE_POSITIVE, with_hint_at_counts
from fairness.assessment.judge import judge
from fairness.assessment.streaming.scores import Scores, with_scores
from fairness.assessment.task import CLASSIFICATION, REGRESSION, Columns, Task
from fairness.constraints import MIN_CELL, Blanks, LossName, PositiveIs, Repeats
from fairness.data.arrays import Floats, Ints
from fairness.data.cohort import build_cohort
from fairness.data.columns import DEFAULT_NAME, aligned, as_column, as_frame
from fairness.data.counts import WITH_COPIES, WITH_IDS, are_whole, read_counts, stand_ins, weight_sums
from fairness.data.duplicates import Cells
from fairness.data.groups import Grouping, group_frame, kept_groups, unstated_repairs
from fairness.data.hashing import hash_numbers
from fairness.data.labels import numbers, read_outcomes, read_weights
from fairness.data.probabilities import probability_frames, with_given_probabilities
from fairness.data.values import find_column, match_column
from fairness.errors import InputError
from fairness.results.assessment import Assessment
from fairness.results.notes import with_warnings

_NO_STRATA = pd.DataFrame()


def assess(
    y_true: Any,
    y_pred: Any,
    sensitive_features: Any,
    positive: Any = None,
    constraints: str | Sequence[str | Mapping[str, object]] | None = None,
    max_gap: float | None = None,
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
    counts: Any = None,
    threshold: float | Sequence[float] | None = None,
    previous_threshold: float | None = None,
    order: Sequence[Any] | None = None,
    amounts: bool = False,
    max_smd: float | None = None,
    group_probabilities: Mapping[str, Any] | None = None,
) -> Assessment:
    """Judge predictions against fairness limits, with confidence bounds and one of three verdicts.

    Parameters
    ----------
    y_true
        The true outcomes, or None to judge only demographic parity or mean parity.
    y_pred
        The decisions, written like `y_true`; or scores, with a `threshold`; or numbers, with `amounts` or a `loss`.
    sensitive_features
        One column or a frame of them. Series and frames are aligned by their index. It may be None beside
        `group_probabilities`.
    positive
        The value, or values, that count as positive. Optional for 0/1, true/false and yes/no.
    constraints
        Names, each required on every sensitive column at the limits below, or mappings as under `require` in a
        config. By default five parities; "predictive_parity" and "calibration" are required only when named.
    max_gap
        Limits the highest group's rate minus the lowest's, by default to 0.1. For the mean of an amount or its error it
        is in the amount's own units, and has no default.
    confidence
        Of every bound.
    min_ratio
        Also limits the lowest rate or mean over the highest; 0.8 is the four-fifths rule.
    max_loss
        Limits the worst group's mean loss, or error rate.
    loss
        "squared" or "absolute" means regression.
    positive_is
        Whether a positive decision, or a higher amount, is "favourable" or "adverse" for the person.
    ids
        Identifies people who have several rows. Give it if rows may be copies, which cannot be told from
        look-alikes in these few columns.
    bins
        Edges for numeric sensitive columns or strata, such as ``{"age": [25, 45, 65]}``.
    sample_weight
        A sampling weight: how much each row stands for, on any scale. It adds no evidence, as `counts` do.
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
    counts
        For a table of counts, how many people each row is. The result is that of one row a person. With
        `sample_weight`, each of them has that weight.
    threshold
        Makes `y_pred` a score, which is positive at or above this, and adds AUC and calibration. With several, every
        limit must hold at each. With `amounts`, it names the only cut-offs at which demographic parity is judged.
    previous_threshold
        The cut-off of `previous`, if it holds scores and that is not `threshold`.
    order
        All the classes, from the most favourable to the least. Each parity must then hold at every boundary.
    amounts
        `y_pred` holds numbers, such as prices, pay or scores. By default demographic parity is then required at every
        cut-off; with `min_ratio` or `max_smd`, mean parity.
    max_smd
        Limits the gap between mean amounts, in standard deviations within the groups.
    group_probabilities
        By sensitive column, a frame with each row's probability of each group, such as BISG gives. Its columns are
        named for the groups. The sensitive column holds any true answers; without one, the verdict is inconclusive.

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
    if counts is not None and ids is not None:
        raise InputError(WITH_IDS.format(count="counts", ids="ids"))
    if counts is not None and repeats == "copies":
        raise InputError(WITH_COPIES.format(count="counts", copies="repeats='copies'"))
    if repeats == "copies" and ids is None:
        raise InputError("repeats='copies' needs ids: in these few columns, different people look alike. Give ids.")
    probability_frames(group_probabilities)  # its form is checked before its rows are counted
    inputs = aligned(
        {
            "y_true": y_true,
            "y_pred": y_pred,
            "sensitive_features": sensitive_features,
            "ids": ids,
            "sample_weight": sample_weight,
            "strata": strata,
            "previous": previous,
            "counts": counts,
            "group_probabilities": group_probabilities,
        }
    )
    probabilities = probability_frames(inputs["group_probabilities"])
    if sensitive_features is None and probabilities:
        frame = pd.DataFrame(index=next(iter(probabilities.values())).index)
    else:
        frame = as_frame(inputs["sensitive_features"], next(iter(probabilities), DEFAULT_NAME))
    columns = [*frame.columns, *(name for name in probabilities if match_column(name, frame.columns) is None)]
    counts = None if counts is None else read_counts(as_column(inputs["counts"], "counts"), "counts")
    rows = slice(None) if counts is None else stand_ins(counts)
    frame = frame.iloc[rows]
    labels, predictions, previous, ids, weights = (
        None if inputs[name] is None and name != "y_pred" else as_column(inputs[name], name).iloc[rows]
        for name in ("y_true", "y_pred", "previous", "ids", "sample_weight")
    )
    weights = None if weights is None else read_weights(weights, "sample_weight")
    layers = _NO_STRATA if strata is None else as_frame(inputs["strata"], "stratum", "strata").iloc[rows]
    criteria = make_criteria(
        columns, constraints, has_labels=labels is not None, max_gap=max_gap, min_ratio=min_ratio,
        max_loss=max_loss, loss=loss, confidence=confidence, positive_is=positive_is,
        strata=list(layers.columns), multiclass=multiclass, references=_references(reference, columns),
        order=_classes(order), amounts=amounts, max_smd=max_smd, has_cut_offs=threshold is not None,
    )  # fmt: skip
    for name in bins or {}:
        find_column(name, dict.fromkeys([*frame.columns, *layers.columns]), "named in bins")
    sensitive = _grouped(frame, bins or {}, kept_groups(keep_groups), counts)
    sensitive = with_given_probabilities(sensitive, probabilities, rows, counts)
    cut_offs, earlier_cut_offs = _cut_offs(threshold, previous_threshold, previous)
    amounts = criteria.task is REGRESSION
    if amounts and positive is not None and not all(item.definition.is_loss for item in criteria.requirements):
        raise InputError("Amounts have no positive value. Remove positive; positive_is says whether more is better.")
    if amounts and previous_threshold is not None:
        raise InputError("previous_threshold cuts scores into yes and no, and these are amounts. Remove it.")
    read, scores = _read(criteria.task, labels, predictions, "y_pred", cut_offs, positive, counts)
    used = [name for name in layers.columns if any(name in within for within in criteria.required_within)]
    strata = _grouped(layers[used], bins or {}, None, counts) if used else []
    cells = None
    # In other rows, and in a table of counts, all look alike.
    if counts is None and (repeats == "copies" or weights is not None or cut_offs or amounts):
        compared = [read.labels, read.outputs, scores, weights, *(each.codes for each in (*sensitive, *strata))]
        compared += [own for each in sensitive if each.probabilities is not None for own in each.probabilities.T]
        cells = Cells([hash_numbers(column) for column in compared if column is not None])
    mass, powers = weight_sums(weights, counts)
    cohort = build_cohort(
        read.labels, sensitive, criteria.requirements, strata=strata, ids=ids, weights=mass, counts=counts,
        weight_powers=powers, cells=cells, classes=read.classes, repeats=repeats, blanks=blanks, notes=read.notes,
        cut_offs=cut_offs, ordered=order is not None, amounts=amounts, scores=scores,
    )  # fmt: skip
    criteria.check_references(cohort)
    criteria.check_outputs(cohort, read.outputs)
    if previous is not None:
        previous = read.like(_read(criteria.task, labels, previous, "previous", earlier_cut_offs, positive, counts)[0])
        if scores is not None and previous_threshold is None:
            check_previous_bands(previous, "previous", cut_offs, "previous_threshold")
    assessment = judge(cohort, read.outputs, replace(criteria, min_cell=min_cell), previous=previous)
    assessment = assessment.but(repairs=unstated_repairs(cohort.groupings))
    if counts is None and weights is not None and are_whole(weights):
        assessment = with_hint_at_counts(assessment, cohort, "counts")
    if scores is not None and positive is not None and labels is None:
        assessment = with_warnings(assessment, IDLE_POSITIVE.format(positive="positive", label="y_true"))
    if scores is None:
        return assessment
    return with_scores(assessment, Scores.of_rows(cohort, scores, assessment.min_cell), cohort, cut_offs)


def _cut_offs(threshold: Any, previous_threshold: Any, previous: Any) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Those of `y_pred` and of `previous`; none for a column of decisions."""
    own = () if threshold is None else read_cut_offs(threshold, "threshold")
    if previous_threshold is None:
        return own, own
    earlier = read_cut_offs(previous_threshold, "previous_threshold")
    if previous is None or len(own) > 1 or len(earlier) > 1:
        raise InputError("previous_threshold is one cut-off of previous, beside one threshold at most. Remove it here.")
    return own, earlier


def _read(
    task: Task,
    labels: Any,
    outputs: pd.Series,
    name: str,
    cut_offs: Sequence[float],
    positive: Any,
    counts: Ints | None,
) -> tuple[Columns, Floats | None]:
    """The labels with a model's decisions, and its scores if there are `cut_offs`."""
    names, positive = ("y_true", name), _as_list(positive)
    if not cut_offs:
        return task.read(labels, outputs, names, positive, counts), None
    if task is REGRESSION:
        read = task.read(labels, outputs, names, positive, counts)
        return read._replace(outputs=at_edges(read.outputs, cut_offs)), None
    if task is not CLASSIFICATION:
        raise InputError("A threshold cuts scores into yes and no. Give no multiclass, and no order.")
    scores = at_edges(numbers(outputs, name), cut_offs)
    outcomes = read_outcomes(labels, None, positive, names, counts)
    return Columns(outcomes.labels, bands_of(scores, cut_offs), notes=outcomes.notes), scores


def _classes(order: Any) -> list[Any] | None:
    if order is not None and (isinstance(order, str | set | frozenset) or not np.iterable(order)):
        raise InputError(f"order is {order!r}. Give a list of the classes, from the most favourable to the least.")
    return None if order is None else list(order)


def _references(reference: Any, columns: Sequence[str]) -> Mapping[str, object]:
    if reference is None or isinstance(reference, Mapping):
        return reference or {}
    if len(columns) > 1 or not np.isscalar(reference):
        raise InputError(f"Say whose group the reference is, as in reference={{{columns[0]!r}: 'White'}}.")
    return {columns[0]: reference}


def _grouped(
    frame: pd.DataFrame, bins: Mapping[str, Sequence[float]], kept: Sequence[str] | None, counts: Ints | None
) -> list[Grouping]:
    own = {name: edges for name, edges in bins.items() if match_column(name, frame.columns)}
    return group_frame(frame, own, kept, counts)


def _as_list(positive: Any) -> list[Any] | None:
    if positive is None:
        return None
    if isinstance(positive, list | tuple | set | np.ndarray | pd.Series | pd.Index):
        return list(positive)
    return [positive]
