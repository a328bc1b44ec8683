"""The columns on which a subgroup can be defined, cut into bins that no single person defines."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairness.data.arrays import Floats, Ints
from fairness.data.features import MIN_CATEGORY_PEOPLE, Feature
from fairness.data.groups import Grouping
from fairness.data.reading.formats import format_of
from fairness.data.values import factorize, spelling
from fairness.explaining.summaries import iso_date, round_quantiles
from fairness.results.explanation import Condition

MOST_BINS = 60
PEOPLE_PER_BIN = 100
# The first two bins of every attribute. Rare categories are never named, so no condition takes them.
UNNAMED, BLANK, FIRST = 0, 1, 2


@dataclass(frozen=True)
class Attribute:
    """A column's bin for each row. From `FIRST` on, the bins are the `names` of categories, or lie between `edges`."""

    column: str
    bins: Ints
    names: tuple[str, ...] | None = None
    edges: tuple[float, ...] | tuple[str, ...] = ()

    @property
    def count(self) -> int:
        """The number of bins."""
        return FIRST + (len(self.edges) + 1 if self.names is None else len(self.names))

    def condition(self, bins: tuple[int, ...]) -> Condition:
        """Return the condition that these bins meet. Those of a number follow each other, or are the blank alone."""
        if self.names is not None or bins == (BLANK,):
            names = (None, None, *(self.names or ()))
            return Condition(column=self.column, values=[names[each] for each in sorted(bins)])
        ends = (None, *self.edges, None)
        return Condition(column=self.column, low=ends[min(bins) - FIRST], high=ends[max(bins) - FIRST + 1])


def column_attribute(values: pd.Series, categorical: bool, defining: Ints) -> Attribute:
    """Return a raw column in bins. Only the `defining` rows, one per person, shape the bins."""
    name, kind = str(values.name), format_of(values)
    if categorical or kind.kind not in ("number", "date"):
        factor = factorize(values)
        return _categories(name, factor.codes, tuple(map(spelling, factor.values)), defining)
    numbers = Feature(name=name, format=kind).encode(values)
    edges = _edges(numbers[defining])
    if kind.kind == "date":
        edges = np.unique(np.floor(edges))
    bins = np.where(np.isnan(numbers), BLANK, FIRST + np.searchsorted(edges, numbers, side="right"))
    return Attribute(name, bins, edges=tuple(map(iso_date, edges)) if kind.kind == "date" else tuple(edges.tolist()))


def group_attribute(grouping: Grouping, codes: Ints, defining: Ints) -> Attribute:
    """Return one sensitive column's groups as bins, for rows with these `codes`."""
    return _categories(grouping.by[0], codes, tuple(group[0] for group in grouping.groups), defining)


def _edges(numbers: Floats) -> Floats:
    known = numbers[~np.isnan(numbers)]
    bins = int(np.clip(len(known) // PEOPLE_PER_BIN, 10, MOST_BINS))
    edges = np.unique(round_quantiles(known, np.arange(1, bins) / bins))
    inner: Floats = edges[edges > known.min(initial=np.inf)]
    return inner


def _categories(column: str, codes: Ints, names: tuple[str, ...], defining: Ints) -> Attribute:
    counts = np.bincount(codes[defining] + 1, minlength=len(names) + 1)[1:]
    commonest = np.argsort(-counts, kind="stable")[:MOST_BINS]
    kept = np.sort(commonest[counts[commonest] >= MIN_CATEGORY_PEOPLE])
    bin_of = np.append(np.full(len(names), UNNAMED), BLANK)
    bin_of[kept] = FIRST + np.arange(len(kept))
    return Attribute(column, bin_of[codes], names=tuple(names[code] for code in kept))
