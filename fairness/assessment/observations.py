"""The rows that the engine judges."""

from dataclasses import dataclass, replace
from typing import Self

from fairness.data.arrays import Array, Floats, Ints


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
    """

    labels: Array | None
    outputs: Array
    people: Ints | None = None
    counts: Ints | None = None
    reference_errors: Floats | None = None

    @property
    def rows(self) -> int:
        """The number of rows that the entries stand for."""
        return len(self.outputs) if self.counts is None else int(self.counts.sum())

    def take(self, rows: Array) -> Self:
        """Return the entries that `rows` picks."""
        columns = {name: getattr(self, name) for name in ("labels", "outputs", "people", "counts")}
        return replace(self, **{name: column[rows] for name, column in columns.items() if column is not None})
