"""Try a team's own model on real rows, to find the reading of its columns that it accepts and what it depends on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import pandas as pd

from fairness.auditing.own_model.columns import Input, frame_of
from fairness.auditing.roles import is_categorical
from fairness.config.schema import DataConfig
from fairness.data.arrays import Bools, Floats
from fairness.errors import ModelCallError, listing

T = TypeVar("T")
Scorer = Callable[[pd.DataFrame], Floats]  # raises ModelCallError where the model raises

TRIAL_ROWS = 2000
CLEAR_Z = 3.0
SAME_SCORE = 1e-5  # of the scores' size: 32-bit sums differ by about this much between batches


@dataclass(frozen=True)
class Accepted(Generic[T]):
    """A reading that the model takes, what it gave, and how that differs from the first reading."""

    inputs: list[Input]
    frame: pd.DataFrame
    answer: T
    notes: list[str]


def first_accepted(inputs: list[Input], data: DataConfig, attempt: Callable[[pd.DataFrame], T]) -> Accepted[T]:
    """Return the first reading that `attempt` does not refuse with ModelCallError; if all are, raise the first error.

    A model that refuses text cannot be getting text from its team, who must parse it or make it a category.
    """
    errors, tried = [], []
    for reading in _readings(inputs, data):
        if (columns := [each.column for each in reading]) in tried:
            continue
        tried.append(columns)
        frame = frame_of(reading)
        try:
            return Accepted(reading, frame, attempt(frame), _changes(inputs, reading))
        except ModelCallError as error:
            errors.append(error)
    raise errors[0]


def _readings(inputs: list[Input], data: DataConfig) -> Iterator[list[Input]]:
    parsed = [each.parsed() for each in inputs]
    yield from (inputs, parsed)
    for reading in (parsed, inputs):
        yield [each.as_category() if each.is_text else each for each in reading]
        yield [
            each.as_category() if each.is_text or is_categorical(each.source.name, data) else each for each in reading
        ]


def _changes(before: Sequence[Input], after: Sequence[Input]) -> list[str]:
    changed: dict[str, list[str]] = {}
    for first, taken in zip(before, after, strict=True):
        if first.column != taken.column:
            kind = "category" if taken.column.categories else taken.column.dtype
            changed.setdefault(kind, []).append(taken.source.name)
    return [
        f"The model does not take {listing(names)} as given, so it gets the type {kind}."
        for kind, names in changed.items()
    ]


def better_reading(
    inputs: Sequence[Input], scores: Floats, score: Scorer, agreement: Callable[[Floats], Floats]
) -> tuple[list[Input], list[str]]:
    """Return the inputs, with codes and words read otherwise where that clearly raises the rows' `agreement`.

    A model that cannot be asked takes a value that it does not know in silence, and only its accuracy shows that.
    Also return the columns whose reading changes the scores, but is not settled so.
    """
    best, unsettled = list(inputs), []
    for position, each in enumerate(inputs):
        if (other := each.read_otherwise()) is None:
            continue
        tried = [*best[:position], other, *best[position + 1 :]]
        try:
            others = score(frame_of(tried))
        except ModelCallError:
            continue
        gains = pd.Series(agreement(others) - agreement(scores)).dropna()
        if gains.mean() > CLEAR_Z * gains.sem():
            best, scores = tried, others
        elif gains.mean() >= -CLEAR_Z * gains.sem() and differ(others, scores, typical_size(scores)).any():
            unsettled.append(each.source.name)
    return best, unsettled


def differ(first: Floats, second: Floats, size: float) -> Bools:
    """Return where two scores differ by more than rounding. `size` is that of a typical score."""
    return ~np.isclose(first, second, rtol=SAME_SCORE, atol=SAME_SCORE * size, equal_nan=True)


def typical_size(scores: Floats) -> float:
    """Return how far apart scores typically are."""
    known = scores[np.isfinite(scores)]
    return float(np.abs(known - np.median(known)).mean()) if len(known) else 0.0


def spread_rows(rows: int, most: int = TRIAL_ROWS) -> slice:
    """Return at most so many rows, evenly spaced."""
    return slice(None, None, -(-rows // most))


def with_dependencies(inputs: Sequence[Input], frame: pd.DataFrame, score: Scorer) -> tuple[list[Input], list[Input]]:
    """Return the inputs as they must be served, and those of which the model reads the categories' codes.

    Two things can vary with the other rows of a batch: which categories there are, and whether a blank turns whole
    numbers into floats. Each is varied here, to see whether the model minds.
    """
    sample = frame.iloc[spread_rows(len(frame))].reset_index(drop=True)
    usual = score(sample)

    def minds(change: Callable[[pd.Series], pd.Series], chosen: Sequence[Input]) -> bool:
        changed = sample.assign(**{each.column.name: change(sample[each.column.name]) for each in chosen})
        try:
            return bool(differ(score(changed), usual, typical_size(usual)).any())
        except ModelCallError:
            return True

    def minded(change: Callable[[pd.Series], pd.Series], chosen: Sequence[Input]) -> set[str]:
        if not chosen or not minds(change, chosen):
            return set()
        return {each.column.name for each in chosen if minds(change, [each])} or {each.column.name for each in chosen}

    whole = [each for each in inputs if sample[each.column.name].dtype.kind in "iub"]
    free = [each for each in inputs if each.has_free_categories]
    exact, by_code = minded(lambda column: column.astype(float), whole), minded(_recoded, free)
    served = []
    for each in inputs:
        if each.column.name in exact:
            each = each.but(needs_exact=True)
        elif each.has_free_categories and each.column.name not in by_code and each.column.format:
            each = each.opened()
        served.append(each)
    return served, [each for each in free if each.column.name in by_code]


def _recoded(column: pd.Series) -> pd.Series:
    """The same values under other codes."""
    categories = column.cat.categories
    return column.cat.reorder_categories(categories[np.roll(np.arange(len(categories))[::-1], len(categories) % 2)])
