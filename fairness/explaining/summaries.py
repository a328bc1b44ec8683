"""Values that describe a column and are no single person's: round quantiles, and categories that many share."""

from collections.abc import Sequence
from math import floor, log10

import numpy as np
import pandas as pd

from fairness.data.arrays import Floats, Ints
from fairness.data.features import MIN_CATEGORY_PEOPLE, Feature
from fairness.data.values import factorize
from fairness.model.reference import Cell

REFERENCE_ROWS = 12


def one_row_each(people: Ints | None, rows: int) -> Ints:
    """Return each person's first row, so that many rows of one person do not look like many people."""
    return np.arange(rows) if people is None else np.sort(np.unique(people, return_index=True)[1])


def round_quantiles(values: Floats, shares: Floats) -> Floats:
    """Return quantiles that lie well inside the extremes, rounded unless many people have just that value.

    `values` has one entry per person, and no blank. Too few of them give none.
    """
    if len(values) <= 2 * MIN_CATEGORY_PEOPLE:
        return np.zeros(0)
    ordered = np.sort(values)
    ranks = (shares * len(ordered)).astype(int).clip(MIN_CATEGORY_PEOPLE, len(ordered) - MIN_CATEGORY_PEOPLE - 1)
    quantiles: Floats = ordered[ranks]
    holders = np.searchsorted(ordered, quantiles, side="right") - np.searchsorted(ordered, quantiles)
    spread = float(np.ptp(np.quantile(np.unique(ordered), [0.25, 0.75])))
    if not spread:
        return quantiles
    digits = -floor(log10(spread / 10))
    if not (ordered % 1).any():
        digits = min(digits, 0)
    rounded = np.round(quantiles, digits)
    # A model may take a logarithm, so a small amount keeps its sign, and one digit.
    rounded = np.where(rounded == 0, [float(f"{each:.1g}") for each in quantiles], rounded)
    return np.where(holders >= MIN_CATEGORY_PEOPLE, quantiles, rounded)


def iso_date(days: float) -> str:
    """Return the date that lies this many days after 1970, as `Feature.encode` counts them."""
    return str(np.datetime64(floor(days), "D"))


def typical_cells(feature: Feature, values: pd.Series, count: int) -> list[Cell]:
    """Return `count` values that are spread as a feature's are, given one per person; none if all are rare."""
    shares = (np.arange(count) + 0.5) / count
    if feature.categories is not None:
        factor = factorize(values)
        cells: list[Cell] = [*map(_plain, factor.values), None]
        counts = np.append(factor.counts, (factor.codes < 0).sum())
        common = [at for at in np.argsort(-counts, kind="stable") if counts[at] >= MIN_CATEGORY_PEOPLE]
        if not common:
            return []
        reached = np.cumsum(counts[common]) / counts[common].sum()
        return [cells[common[at]] for at in np.searchsorted(reached, shares)]
    numbers = feature.encode(values)
    known = numbers[~np.isnan(numbers)]
    blanks = round(count * (1 - len(known) / len(numbers)))
    quantiles = round_quantiles(known, (np.arange(count - blanks) + 0.5) / max(count - blanks, 1)).tolist()
    if not quantiles and not blanks:
        return []
    found: list[Cell] = list(map(iso_date, quantiles)) if feature.format.kind == "date" else quantiles
    return found + [None] * (count - len(found))


def reference_cells(features: Sequence[Feature], frame: pd.DataFrame) -> dict[str, tuple[Cell, ...]]:
    """Return each feature's typical values in a frame with one row per person, shuffled apart from the others'."""
    rng, found = np.random.default_rng(0), {}
    for feature in features:
        if cells := typical_cells(feature, feature.values_in(frame), REFERENCE_ROWS):
            found[feature.name] = tuple(cells[at] for at in rng.permutation(REFERENCE_ROWS))
    return found


def _plain(value: object) -> Cell:
    return value if isinstance(value, bool | int | float | str) else str(value)
