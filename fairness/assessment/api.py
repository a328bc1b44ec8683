"""`fairness.assess`."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import ValidationError

from fairness.assessment.engine import Criteria, assess_evidence
from fairness.assessment.evidence import Decisions, Evidence, Predictions
from fairness.constraints import CONSTRAINTS, GROUP_LOSS, PARITIES, LossName, Requirement, check_task
from fairness.data.arrays import Bools, Floats, Ints
from fairness.data.columns import aligned, as_column, as_frame
from fairness.data.groups import (
    Grouping,
    GroupRule,
    TooManyGroupsError,
    group_rows,
    whole_intersection,
    with_intersections,
)
from fairness.data.labels import numbers, person_codes, read_outcomes
from fairness.data.values import are_edges, find_column
from fairness.errors import InputError
from fairness.results.assessment import Assessment


def assess(
    y_true: Any,
    y_pred: Any,
    sensitive_features: Any,
    positive: Any = None,
    constraints: str | Sequence[str | Mapping[str, Any]] | None = None,
    max_gap: float = 0.1,
    confidence: float = 0.95,
    *,
    min_ratio: float | None = None,
    max_loss: float | None = None,
    loss: LossName | None = None,
    positive_is: Literal["favourable", "adverse"] = "favourable",
    ids: Any = None,
    bins: Mapping[str, Sequence[float]] | None = None,
) -> Assessment:
    """Assess predictions against the fairness constraints. `y_true` may be None.

    `constraints` holds names, each required on every sensitive column at the given limits, or mappings as
    under `require` in a config. By default all five parities are required. A squared or absolute `loss`
    means regression.
    """
    inputs = aligned({"y_true": y_true, "y_pred": y_pred, "sensitive_features": sensitive_features, "ids": ids})
    frame = as_frame(inputs["sensitive_features"])
    labels = None if y_true is None else as_column(inputs["y_true"], "y_true")
    predictions = as_column(inputs["y_pred"], "y_pred")
    people = None if ids is None else person_codes(as_column(inputs["ids"], "ids"))
    criteria = make_criteria(
        list(frame.columns), constraints, has_labels=labels is not None, max_gap=max_gap, min_ratio=min_ratio,
        max_loss=max_loss, loss=loss, confidence=confidence, positive_is=positive_is,
    )  # fmt: skip
    for name, edges in (bins or {}).items():
        find_column(name, frame.columns, "named in bins")
        if not are_edges(edges):
            raise InputError(f"bins of {name!r} must be rising edges, such as [25, 45, 65].")
    codes = [name for name in frame.columns if frame[name].dtype == "category"]
    columns = [group_rows(name, frame[name], GroupRule.for_column(name, bins or {}, {}, codes)) for name in frame]

    if is_regression(criteria):
        if labels is None:
            raise InputError("A regression loss needs y_true.")
        return assess_numbers(numbers(labels, "y_true"), numbers(predictions, "y_pred"), columns, criteria, people)
    if positive is not None and not isinstance(positive, list | tuple | set | np.ndarray | pd.Series | pd.Index):
        positive = [positive]
    outcomes = read_outcomes(labels, predictions, None if positive is None else list(positive))
    assert outcomes.decisions is not None
    return assess_decisions(outcomes.labels, outcomes.decisions, columns, criteria, people, notes=outcomes.notes)


def make_criteria(
    columns: Sequence[str],
    constraints: str | Sequence[str | Mapping[str, Any]] | None,
    *,
    has_labels: bool,
    max_gap: float,
    min_ratio: float | None,
    max_loss: float | None,
    loss: LossName | None,
    confidence: float,
    positive_is: str,
) -> Criteria:
    """Turn loose arguments into requirements. `min_ratio` adds a requirement beside each gap."""
    if not 0.5 < confidence < 1:
        raise InputError(f"confidence is {confidence}; give a number between 0.5 and 1, such as 0.95.")
    if positive_is not in ("favourable", "adverse"):
        raise InputError(f"positive_is is {positive_is!r}; give 'favourable' or 'adverse'.")
    ratios_on_all = bool(constraints)
    if not constraints:
        parities = [name for name in PARITIES if has_labels or not CONSTRAINTS[name].needs_labels]
        constraints = [] if loss in ("squared", "absolute") else parities
    items = [constraints] if isinstance(constraints, str | Mapping) else list(constraints)
    # A limit that gated nothing would be taken as met.
    if (max_loss is not None or loss is not None) and GROUP_LOSS not in items:
        items.append(GROUP_LOSS)
    if min_ratio is not None and not any(item in PARITIES for item in items):
        raise InputError("min_ratio applies to parities given by name. Name one, or put it in that mapping.")
    wanted: list[Mapping[str, Any]] = []
    for item in items:
        if not isinstance(item, str):
            wanted.append(item)
            continue
        limits: list[dict[str, Any]] = [{"max_gap": max_gap}]
        if item == GROUP_LOSS:
            limits = [{"max_loss": max_loss, "loss": loss}]
        elif min_ratio is not None and (ratios_on_all or item == "demographic_parity"):
            limits.append({"min_ratio": min_ratio})
        wanted += [{"constraint": item, "by": name, **limit} for name in columns for limit in limits]
    requirements = parse_requirements(wanted, columns)
    criteria = Criteria(requirements, confidence, positive_is == "adverse", reference_gap=max_gap)
    try:
        check_task(requirements, regression=is_regression(criteria))
    except ValueError as error:
        raise InputError(str(error)) from None
    return criteria


def parse_requirements(items: Sequence[Any], columns: Sequence[str] | None) -> tuple[Requirement, ...]:
    """Check requirements given as mappings, and spell their columns as in `columns`."""
    requirements = []
    for item in items:
        try:
            requirement = Requirement.model_validate(item)
        except ValidationError as error:
            first = error.errors()[0]
            where = "".join(f"{part}: " for part in first["loc"])
            raise InputError(f"In {item!r}: {where}{first['msg'].removeprefix('Value error, ')}") from None
        if columns is not None and not set(requirement.by) <= set(columns):
            by = tuple(find_column(name, columns, "required, so it must be sensitive") for name in requirement.by)
            requirement = requirement.model_copy(update={"by": by})
        requirements.append(requirement)
    return tuple(requirements)


def is_regression(criteria: Criteria) -> bool:
    return any(requirement.loss in ("squared", "absolute") for requirement in criteria.requirements)


def assess_decisions(
    labels: Ints | None,
    decisions: Ints,
    columns: Sequence[Grouping],
    criteria: Criteria,
    people: Ints | None = None,
    weights: Ints | None = None,
    notes: Sequence[str] = (),
    min_share: float = 0.0,
) -> Assessment:
    """`decisions` are -1 where missing. Groups under `min_share` of the rows are listed but not judged."""
    rows = _present(decisions >= 0)
    evidence = Decisions(
        None if labels is None else labels[rows],
        decisions[rows],
        None if people is None else people[rows],
        None if weights is None else weights[rows],
    )
    return _assess_rows(evidence, rows, weights, columns, criteria, notes, min_share)


def assess_numbers(
    labels: Floats,
    predictions: Floats,
    columns: Sequence[Grouping],
    criteria: Criteria,
    people: Ints | None = None,
    notes: Sequence[str] = (),
    min_share: float = 0.0,
) -> Assessment:
    """Like `assess_decisions`, for regression; NaN is missing."""
    if np.isnan(labels - predictions).all():
        raise InputError("No row has both a label and a prediction. Check the two columns.")
    rows = _present(~np.isnan(predictions))
    evidence = Predictions(labels[rows], predictions[rows], None if people is None else people[rows])
    return _assess_rows(evidence, rows, None, columns, criteria, notes, min_share)


def _present(mask: Bools) -> Any:
    if not mask.any():
        raise InputError("No row has a prediction. Check the column.")
    return slice(None) if mask.all() else mask


def _assess_rows(
    evidence: Evidence,
    rows: Any,
    weights: Ints | None,
    columns: Sequence[Grouping],
    criteria: Criteria,
    notes: Sequence[str],
    min_share: float,
) -> Assessment:
    """`evidence` is of `rows`, those that have a prediction; `weights` and `columns` are of all."""
    notes, bar = list(notes), None
    total = len(columns[0].codes) if weights is None else int(weights.sum())
    if missing := total - evidence.rows:
        notes.append(f"{missing:,} rows have no prediction and are not assessed.")
        if missing > criteria.max_unknown * total:
            bar = f"{missing / total:.0%} of rows have no prediction"
    groupings = with_intersections(columns, [requirement.by for requirement in criteria.requirements])
    try:
        groupings |= whole_intersection(groupings)
    except TooManyGroupsError as error:
        notes.append(f"The intersection is not reported. {error}")
    if min_share:
        groupings = {by: each.without_small(min_share * total, weights) for by, each in groupings.items()}
    for by in dict.fromkeys(requirement.by for requirement in criteria.requirements) if missing else ():
        grouping = groupings[by]
        lost = 1 - grouping.take(rows).sizes(evidence.weights) / grouping.sizes(weights)
        for code in grouping.judged[lost[grouping.judged] > criteria.max_unknown + 1e-9]:
            bar = bar or f"{lost[code]:.0%} of the rows of {' / '.join(grouping.groups[code])} have no prediction"
    return assess_evidence(evidence, {by: each.take(rows) for by, each in groupings.items()}, criteria, notes, bar)
