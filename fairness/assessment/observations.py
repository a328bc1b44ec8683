"""The rows that the engine judges."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from fairness.data.arrays import Array, Floats, Ints
from fairness.data.groups import Grouping

_COLUMNS = ("labels", "outputs", "people", "counts", "weights", "squared_weights")


@dataclass(frozen=True)
class Observations:
    """A model's outputs on some rows, beside the true outcomes.

    Attributes
    ----------
    labels
        0, 1 or NO_LABEL; for a regression, numbers with NaN for missing. None if there are no labels at all.
    outputs
        0, 1 or -1 for missing; for a regression, numbers with NaN for missing.
    people
        A code per row. Rows with one code are one cluster. None if all rows are independent.
    counts
        How many rows each entry stands for, where a file was reduced to its distinct rows.
    reference_errors
        The errors from which a regression loss takes its default cap; by default those of these rows.
    weights
        How many people each row stands for, on any scale. With `counts`, the sum over the entry's rows.
    squared_weights
        With `counts` and `weights`, the sum of the squared weights of the entry's rows.
    strata
        Each row's stratum, by the columns that a requirement names as `within`.
    classes
        The names of the classes, if there are several. Labels and outputs are then codes into them, -1 for missing.
    """

    labels: Array | None
    outputs: Array
    people: Ints | None = None
    counts: Ints | None = None
    reference_errors: Floats | None = None
    weights: Floats | None = None
    squared_weights: Floats | None = None
    strata: Mapping[tuple[str, ...], Grouping] = field(default_factory=dict)
    classes: tuple[str, ...] = ()

    @property
    def rows(self) -> int:
        """The number of rows that the entries stand for."""
        return len(self.outputs) if self.counts is None else int(self.counts.sum())

    def take(self, rows: Array) -> Self:
        """Return the entries that `rows` picks."""
        columns = {name: column[rows] for name in _COLUMNS if (column := getattr(self, name)) is not None}
        return replace(self, strata={within: each.take(rows) for within, each in self.strata.items()}, **columns)
