"""Rows of a table with all that an assessment needs to know of them."""

from dataclasses import dataclass, field

import pandas as pd

from fairness.assessment.criteria import Criteria
from fairness.assessment.observations import Observations
from fairness.config.schema import DataConfig
from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.data.groups import Groupings, group_rows, reported_groupings, strata_of
from fairness.data.labels import person_codes, read_weights
from fairness.data.roles import group_rule
from fairness.data.values import find_column


@dataclass(frozen=True)
class Rows:
    """Some rows of the table: their raw columns, labels, people and groups."""

    frame: pd.DataFrame
    labels: Array
    people: Ints | None
    groupings: Groupings  # each sensitive column, each required intersection, and the intersection of them all
    weights: Floats | None = None
    strata: Groupings = field(default_factory=dict)  # by the columns of `within`

    def take(self, rows: Ints) -> "Rows":
        """Return the rows at these positions."""
        return Rows(
            self.frame.take(rows).reset_index(drop=True),
            self.labels[rows],
            None if self.people is None else self.people[rows],
            {by: grouping.take(rows) for by, grouping in self.groupings.items()},
            None if self.weights is None else self.weights[rows],
            {within: strata.take(rows) for within, strata in self.strata.items()},
        )

    def observe(self, outputs: Array, reference_errors: Floats | None = None) -> Observations:
        """Return a model's outputs on these rows, as the engine takes them."""
        return Observations(self.labels, outputs, self.people, None, reference_errors, self.weights, strata=self.strata)


def all_rows(
    frame: pd.DataFrame, labels: Array, kept: Bools, data: DataConfig, criteria: Criteria
) -> tuple[Rows, list[str]]:
    """Return the whole table as `Rows`, and notes. Only the `kept` rows count towards a group's size."""
    columns = [group_rows(name, frame[name], group_rule(name, data)) for name in data.sensitive]
    groupings, notes = reported_groupings(columns, criteria.required_by)
    groupings = {
        by: grouping.without_small(data.min_group_size, kept.astype(int)) for by, grouping in groupings.items()
    }
    people = person_codes(frame[data.id]) if data.id else None
    return Rows(frame, labels, people, groupings, *weights_and_strata(frame, data, criteria)), notes


def weights_and_strata(frame: pd.DataFrame, data: DataConfig, criteria: Criteria) -> tuple[Floats | None, Groupings]:
    """Return the rows' weights, if the config names a column of them, and the strata that the requirements name."""
    weights = None
    if data.weight:
        weights = read_weights(frame[find_column(data.weight, frame.columns, "data.weight")], data.weight)
    names = dict.fromkeys(name for within in criteria.required_within for name in within)
    columns = [
        group_rows(name, frame[find_column(name, frame.columns, "named in within")], group_rule(name, data))
        for name in names
    ]
    return weights, strata_of(columns, criteria.required_within)
