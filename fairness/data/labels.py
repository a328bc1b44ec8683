"""Read the columns that say what happened to each row: labels, predictions, ids and weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairness.data.arrays import Floats, Ints
from fairness.data.reading.options import setting
from fairness.data.values import Factor, as_number, factorize, spelling, value_key
from fairness.errors import InputError, listing

NO_LABEL = 2
MAX_CLASSES = 50
WEIGHT_RANGE = (1e-50, 1e50)  # so that their cubes, also on the scale of the largest, neither overflow nor vanish
_YES_NO = (("1", "0"), ("true", "false"), ("yes", "no"))
_TRUTH = {key: pair.index(key) == 0 for pair in _YES_NO for key in pair}
_ASK = "Say which is positive (data.positive in a config, --positive, or positive=)."


@dataclass(frozen=True)
class Outcomes:
    """Each row's label and decision as codes, and notes on what was repaired."""

    labels: Ints | None  # 0, 1 or NO_LABEL
    decisions: Ints | None  # 0, 1, or -1 where there is no prediction
    notes: tuple[str, ...]


def meaning(key: str | None) -> str | bool | None:
    """Return True for 1, true and yes, False for their opposites, and any other key as it is."""
    return _TRUTH.get(key or "", key)


def positive_keys(factor: Factor, positive: Sequence[Any] | None, column: str) -> frozenset[str]:
    """The keys of `factor` that count as positive."""
    keys = set(factor.keys)
    if not positive:
        if not any(keys <= set(pair) for pair in _YES_NO):
            raise InputError(f"Column {column!r} holds {listing(factor.values)}. {_ASK}", listing(factor.values))
        return frozenset(key for key in keys if _TRUTH[key])
    chosen: set[str] = set()
    for value in positive:
        key = value_key(value) or ""
        # YAML turns `yes` into true, so a truth value matches its synonyms.
        same = {key} & keys or {other for other in keys if key in _TRUTH and _TRUTH.get(other) == _TRUTH[key]}
        if not same and (len(keys) > 1 or len(positive) > 1):
            raise InputError(
                f"The positive value {str(value)!r} is not in column {column!r}, which holds "
                f"{listing(factor.values)}. Name one of those.",
                listing(factor.values),
            )
        chosen |= same
    return frozenset(chosen)


def binary_labels(factor: Factor, positive: Sequence[Any] | None, column: str) -> Ints:
    """0, 1 or NO_LABEL for each row; both classes must occur."""
    if len(factor.keys) < 2:
        held = f"only {listing(factor.values)}" if factor.keys else "no values"
        raise InputError(f"The label {column!r} has {held}. Give data with both outcomes.")
    chosen = positive_keys(factor, positive, column)
    if len(chosen) == len(factor.keys):
        raise InputError(f"Every value of the label {column!r} is named positive. Leave one out.")
    return np.array([*(key in chosen for key in factor.keys), NO_LABEL], dtype=np.int8)[factor.codes]


def read_outcomes(
    labels: Any | None,
    predictions: Any | None,
    positive: Sequence[Any] | None,
    names: tuple[str, str] = ("y_true", "y_pred"),
    weights: Ints | None = None,
) -> Outcomes:
    """Labels and predictions, either of which may be absent, under one meaning of positive."""
    label_factor = None if labels is None else factorize(labels, weights)
    factor = None if predictions is None else factorize(predictions, weights)
    notes = [] if label_factor is None else label_factor.repairs(names[0])
    if factor is not None:
        _refuse_scores(factor, label_factor, names[1])
    truth = None if label_factor is None else binary_labels(label_factor, positive, names[0])
    if factor is None:
        return Outcomes(truth, None, tuple(notes))
    if not factor.keys:
        raise InputError(f"The predictions in {names[1]!r} are all missing. Check the column.")
    if label_factor is None:
        chosen = positive_keys(factor, positive, names[1])
        if not chosen and positive:
            notes.append(f"No prediction is {listing(positive)}; check that this is the positive value.")
    else:
        chosen = _shared_meaning(label_factor, factor, positive, names)
    decisions = np.array([*(key in chosen for key in factor.keys), -1], dtype=np.int8)[factor.codes]
    return Outcomes(truth, decisions, (*notes, *factor.repairs(names[1])))


def read_classes(
    labels: Any | None, predictions: Any, names: tuple[str, str], counts: Ints | None
) -> tuple[Outcomes, tuple[str, ...]]:
    """Return labels and predictions as codes into their classes, with -1 for missing; and the classes' names."""
    truth = None if labels is None else factorize(labels, counts)
    given = factorize(predictions, counts)
    _refuse_scores(given, truth, names[1])
    if not given.keys:
        raise InputError(f"The predictions in {names[1]!r} are all missing. Check the column.")
    if truth is not None and len(truth.keys) < 2:
        raise InputError(f"The label {names[0]!r} has fewer than two classes. Give data in which it varies.")
    # A class that only one side has is an error of the model. One on each side is another coding, as 0-2 beside 1-3.
    if truth is not None and set(truth.keys) - set(given.keys) and set(given.keys) - set(truth.keys):
        raise InputError(
            f"The label {names[0]!r} holds {listing(truth.values)} but the predictions in {names[1]!r} hold "
            f"{listing(given.values)}, so each has a class that the other lacks. Write both with the same values.",
            f"{listing(truth.values)} but the predictions in {names[1]!r} hold {listing(given.values)}",
        )
    classes: dict[str, str] = {}
    notes = []
    for factor, name in ((truth, names[0]), (given, names[1])):
        if factor is not None:
            notes += factor.repairs(name)
            for key, value in zip(factor.keys, factor.values, strict=True):
                classes.setdefault(key, spelling(value))
    if len(classes) > MAX_CLASSES:
        raise InputError(f"There are {len(classes):,} classes; the limit is {MAX_CLASSES}. Join the rare ones.")

    def coded(factor: Factor) -> Ints:
        return np.array([*map(list(classes).index, factor.keys), -1], dtype=np.int8)[factor.codes]

    return Outcomes(None if truth is None else coded(truth), coded(given), tuple(notes)), tuple(classes.values())


def read_ordered(
    labels: Any | None, predictions: Any, order: Sequence[Any], names: tuple[str, str], counts: Ints | None
) -> tuple[Outcomes, tuple[str, ...]]:
    """Like `read_classes`, with codes into the classes of `order`, among which every value must be."""
    keys = [value_key(name) for name in order]
    if None in keys or len(set(keys)) < len(keys) or not 2 <= len(keys) <= MAX_CLASSES:
        raise InputError(
            f"The order is {listing(order, MAX_CLASSES)}. Name 2 to {MAX_CLASSES} classes, each once, from the most "
            "favourable to the least."
        )
    notes: list[str] = []

    def coded(column: Any, name: str) -> Ints:
        factor = factorize(column, counts)
        if not factor.keys:
            raise InputError(f"The values in {name!r} are all missing. Check the column.")
        if stray := [code for code, key in enumerate(factor.keys) if key not in keys]:
            shown = listing(factor.values[code] for code in stray)
            raise InputError(
                f"Column {name!r} holds {shown}, which the order ({listing(order, MAX_CLASSES)}) lacks. Add every "
                f"class to it, or if a value means no class, list it under {setting('missing')}.",
                shown,
            )
        notes.extend(factor.repairs(name))
        return np.array([*map(keys.index, factor.keys), -1], dtype=np.int8)[factor.codes]

    truth, decisions = None if labels is None else coded(labels, names[0]), coded(predictions, names[1])
    return Outcomes(truth, decisions, tuple(notes)), tuple(spelling(name).strip() for name in order)


def _refuse_scores(factor: Factor, labels: Factor | None, column: str) -> None:
    numbers = [as_number(key) for key in factor.keys if labels is None or key not in labels.keys[:100]]
    if numbers and None not in numbers and (len(numbers) > 20 or any(n % 1 for n in numbers if n)):
        raise InputError(
            f"The predictions in {column!r} look like scores, not decisions. Give a threshold "
            "(--score COLUMN --threshold T, or threshold=), or apply one first."
        )


def _shared_meaning(
    labels: Factor, predictions: Factor, positive: Sequence[Any] | None, names: tuple[str, str]
) -> frozenset[str]:
    chosen = positive_keys(labels, positive, names[0])
    if set(predictions.keys) <= set(labels.keys):
        return chosen
    # True and False beside 1 and 0 is what comparing a score with a threshold gives.
    if set(labels.keys) | set(predictions.keys) <= {"0", "1", "true", "false"}:
        meaning = {_TRUTH[key] for key in chosen}
        return frozenset(key for key in predictions.keys if _TRUTH[key] in meaning)
    raise InputError(
        f"The label {names[0]!r} holds {listing(labels.values)} but the predictions in {names[1]!r} hold "
        f"{listing(predictions.values)}. Write both with the same values."
    )


def numbers(values: Any, column: str) -> Floats:
    """A numeric column as floats, NaN where missing."""
    series = pd.Series(values)
    if not pd.api.types.is_numeric_dtype(series):
        factor = factorize(series)
        words = [value for key, value in zip(factor.keys, factor.values, strict=True) if as_number(key) is None]
        if words:
            shown, row = listing(words, 3), factor.first_row(factor.values.index(words[0]))
            raise InputError(
                f"Column {column!r} must hold numbers but has {shown}; see row {row:,}. Correct that, or if it means "
                f"no value, list it under {setting('missing')}.",
                shown,
            )
        series = pd.Series(np.array([*map(float, factor.keys), np.nan])[factor.codes])
    array: Floats = series.to_numpy(dtype=float, na_value=np.nan)
    if np.isinf(array).any():
        row = int(np.isinf(array).argmax()) + 1
        raise InputError(f"Column {column!r} is infinite in row {row}. Correct the value or leave it blank.")
    return array


def read_weights(column: Any, name: str, *, rows_before: int | None = None) -> Floats:
    """Return a column of row weights as floats. A weight may be 0, but not negative, missing or text.

    `rows_before` says that the column is one batch of a longer one, in which case all its weights may be 0.
    """
    series = pd.Series(column)
    if series.dtype.kind in "mM":
        raise InputError(f"The weight {name!r} holds dates or durations. Name a column of numbers.")
    weights = numbers(series, name)
    least, most = WEIGHT_RANGE
    if len(weights) and least <= weights.min() and weights.max() <= most:
        return weights
    for wrong, fault, remedy in (
        (np.isnan(weights), "missing", "Fill it in; 0 leaves a row out"),
        (weights < 0, "negative", "A weight says how many people a row stands for, so give 0 or more"),
        ((weights > most) | ((weights > 0) & (weights < least)), f"outside {least:g} to {most:g}", "Rescale them all"),
    ):
        if wrong.any():
            row = (rows_before or 0) + int(wrong.argmax()) + 1
            raise InputError(f"The weight {name!r} is {fault} in row {row:,}. {remedy}.")
    if rows_before is None:
        require_some_weight(weights, name)
    return weights


def require_some_weight(weights: Floats, name: str) -> None:
    """Raise InputError if every weight is 0."""
    if not weights.any():
        raise InputError(f"The weight {name!r} is 0 in every row. Give weights above zero, or none.")
