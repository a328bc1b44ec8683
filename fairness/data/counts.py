"""Tables of counts, in which each row stands for a whole number of people who are alike in every column."""

from typing import Any

import numpy as np
import pandas as pd

from fairness.data.arrays import Array, Floats, Ints
from fairness.data.labels import numbers
from fairness.errors import InputError

MOST_PEOPLE = 10**12
WITH_IDS = "A row that counts several people has no one id. Give {count} or {ids}, not both."
WITH_COPIES = "{count} says that each row is people of its own, and {copies} that some are not. Remove one."
WHOLE_WEIGHTS = (
    "The weights are whole numbers, and the bounds take each row as one person of a sample. If a row is a count of "
    "people who were all decided, and not a survey weight, give it as {count} instead."
)


def read_counts(column: Any, name: str, *, rows_before: int | None = None) -> Ints:
    """Return a column of counts. One may be 0, but not negative, fractional, missing or text.

    `rows_before` says that the column is one batch of a longer one, whose total the caller checks.
    """
    series = pd.Series(column)
    if series.dtype.kind in "mM":
        raise InputError(f"The count {name!r} holds dates or durations. Name a column of whole numbers.")
    counts = numbers(series, name)
    for wrong, fault, remedy in (
        (np.isnan(counts), "missing", "Fill it in; 0 means nobody"),
        (counts < 0, "negative", "Give the number of people, 0 or more"),
        (counts % 1 > 0, "not a whole number", "Give the number of people; a share or a survey weight is a weight"),
    ):
        if wrong.any():
            row = (rows_before or 0) + int(wrong.argmax()) + 1
            raise InputError(f"The count {name!r} is {fault} in row {row:,}. {remedy}.")
    if rows_before is None or counts.any():
        check_total(counts.sum(), name)
    return counts.astype(np.int64)


def check_total(people: float, name: str) -> None:
    """Raise InputError if the counts add up to nobody, or to more people than there can be."""
    if not people:
        raise InputError(f"The count {name!r} is 0 in every row. Give a table with people in it.")
    if people > MOST_PEOPLE:
        raise InputError(f"The counts in {name!r} add up to over {MOST_PEOPLE:,}. Check that it is the right column.")


def stand_ins(counts: Ints) -> Ints | slice:
    """Return the positions of all rows, with the row before in place of each that counts nobody.

    The cells of such a row then make no group and no error, and every other row keeps its number for messages.
    """
    if counts.all():
        return slice(None)
    return np.maximum.accumulate(np.where(counts > 0, np.arange(len(counts)), (counts > 0).argmax()))


def powers_of(weights: Floats) -> Floats:
    """Return the squares and the cubes of weights, as two columns."""
    squares = np.square(weights, dtype=float)
    return np.array([squares, squares * weights]).T


def weight_sums(weights: Floats | None, counts: Ints | None) -> tuple[Floats | None, Floats | None]:
    """Return a cohort's `weights` and `weight_powers`, where each of a row's people has the row's weight."""
    if weights is None or counts is None:
        return weights, None
    return weights * counts, powers_of(weights) * counts[:, None]


def are_whole(weights: Floats) -> bool:
    """Say whether weights could be counts."""
    return bool((np.rint(weights) == weights).all())


def quantiles(values: Floats, counts: Ints | None, levels: Any) -> Floats:
    """Return the quantiles that NumPy gives with each value there `counts` times. NaN is left out."""
    if counts is None:
        return np.asarray(np.nanquantile(values, levels))
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    ends = np.cumsum(counts[order])
    place = np.asarray(levels) * (ends[-1] - 1)
    low, high = (values[order][np.searchsorted(ends, end(place), side="right")] for end in (np.floor, np.ceil))
    return np.asarray(low + (high - low) * (place % 1))


def band_starts(counts: Array, least: int) -> list[int]:
    """Return where each band starts, once those of under `least` rows are joined to a neighbour."""
    starts, held = [0], 0
    for at, rows in enumerate(counts.tolist(), start=1):
        held += rows
        if held >= least:
            starts.append(at)
            held = 0
    return starts[:-1] or [0]
