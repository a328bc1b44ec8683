"""What `judge` asks of a model's outputs. `decisions` and `amounts` answer it for each kind of task."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

import numpy as np

from fairness.assessment.limits import Limit
from fairness.assessment.samples import Range, Sample, share
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping
from fairness.results.assessment import Reason

# What a row may lack. "overlap" is a stratum's lack of some group.
Blank = Literal["prediction", "label", "group", "stratum", "overlap"]
Fields = dict[str, object]


class RowValues(NamedTuple):
    """A statistic as a sum over rows: each row's value, on its `Sample`'s scale, and its coefficient in the mean."""

    values: Floats
    coefficients: Floats


class Statistic(ABC):
    """What a limit is about, measured on some rows."""

    @abstractmethod
    def samples(self, limit: Limit, grouping: Grouping) -> list[Sample]:
        """Return, for each rate or loss that the limit is about, its mean and sample size per group.

        They are weighted, and adjusted for the limit's strata. Rows that a blank leaves in doubt are not in them.
        """

    @abstractmethod
    def row_values(self, limit: Limit, grouping: Grouping) -> list[RowValues]:
        """Return each of `samples` as a sum over rows."""

    @abstractmethod
    def by_stratum(self, limit: Limit, grouping: Grouping) -> list[tuple[int, list[Sample]]]:
        """Return, for each stratum of the limit, its rows and the unadjusted `samples` within it."""

    @abstractmethod
    def obstacle(self, limit: Limit, grouping: Grouping) -> Reason | None:
        """Return why the bounds of this statistic cannot be trusted, if they cannot."""

    @abstractmethod
    def blanks(self, limit: Limit, grouping: Grouping) -> dict[Blank, Floats]:
        """Return the kinds of blank that bear on the limit, each with the share of every group that it concerns."""

    @abstractmethod
    def ranges(self, limit: Limit, grouping: Grouping, blanks: Collection[Blank]) -> list[Range]:
        """Return, for each of `samples`, how low and how high any values in these kinds of blank could make it."""


class Evidence(Statistic):
    """A model's outputs on a cohort, as samples and figures per group. Counts are of rows with a prediction."""

    rows: int
    unlabelled: int
    parities: tuple[str, ...] = ()  # the constraints that can be measured, beside a group loss

    def __init__(self, cohort: Cohort, outputs: Array) -> None:
        self.cohort, self.outputs = cohort, outputs
        self.reweightings: dict[object, Evidence] = {}  # kept by `missing.reweighted`

    def on(self, cohort: Cohort) -> "Evidence":
        """Return the evidence of the same outputs on these rows, which differ only in their weights."""
        return type(self)(cohort, self.outputs)

    @abstractmethod
    def levels(self) -> tuple[Ints, Ints]:
        """Return each entry's label and output as one of a few levels, with -1 for missing."""

    @abstractmethod
    def is_constant_in(self, grouping: Grouping) -> bool:
        """Say whether all rows of the judged groups get the same output."""

    @abstractmethod
    def sizes(self, grouping: Grouping) -> Ints:
        """Return the rows in each group."""

    @abstractmethod
    def figures(self, grouping: Grouping, confidence: float, adverse: bool) -> list[Fields]:
        """Return, per group, the fields of its `Figures`."""


def blank_shares(blank: Floats, whole: Floats) -> Floats:
    """Return each group's share of blanks. Both arguments start with the rows of no group, which may be any group's."""
    shares: Floats = np.maximum(share(blank[1:], whole[1:], 0.0), blank[0] / (whole.sum() or 1.0))
    return shares


def per_group(columns: Mapping[str, Array]) -> list[Fields]:
    """Turn columns into one dict per group, with None for NaN."""
    cells = ([None if value != value else value for value in column.tolist()] for column in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]
