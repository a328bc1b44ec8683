"""Rows of a table with all that an assessment needs to know of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from fairness.assessment.observations import Observations
from fairness.config.schema import DataConfig
from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.data.groups import Groupings, group_rows, reported_groupings
from fairness.data.labels import person_codes
from fairness.data.roles import group_rule


@dataclass(frozen=True)
class Rows:
    """Some rows of the table: their raw columns, labels, people and groups."""

    frame: pd.DataFrame
    labels: Array
    people: Ints | None
    groupings: Groupings  # each sensitive column, each required intersection, and the intersection of them all

    def take(self, rows: Ints) -> "Rows":
        """Return the rows at these positions."""
        return Rows(
            self.frame.take(rows).reset_index(drop=True),
            self.labels[rows],
            None if self.people is None else self.people[rows],
            {by: grouping.take(rows) for by, grouping in self.groupings.items()},
        )

    def observe(self, outputs: Array, reference_errors: Floats | None = None) -> Observations:
        """Return a model's outputs on these rows, as the engine takes them."""
        return Observations(self.labels, outputs, self.people, reference_errors=reference_errors)


def all_rows(
    frame: pd.DataFrame, labels: Array, kept: Bools, data: DataConfig, required_by: Sequence[tuple[str, ...]]
) -> tuple[Rows, list[str]]:
    """Return the whole table as `Rows`, and notes. Only the `kept` rows count towards a group's size."""
    columns = [group_rows(name, frame[name], group_rule(name, data)) for name in data.sensitive]
    groupings, notes = reported_groupings(columns, required_by)
    groupings = {
        by: grouping.without_small(data.min_group_size, kept.astype(int)) for by, grouping in groupings.items()
    }
    return Rows(frame, labels, person_codes(frame[data.id]) if data.id else None, groupings), notes
