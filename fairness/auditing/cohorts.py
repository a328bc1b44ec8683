"""A config's table as a cohort, for an audit or a batch of the monitor."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from fairness.config.schema import Config
from fairness.data.arrays import Array
from fairness.data.cohort import Cohort, build_cohort
from fairness.data.duplicates import Cells
from fairness.data.groups import Grouping, group_rows
from fairness.data.labels import read_weights
from fairness.data.roles import OWN_TEST_ROW, feature_columns, group_rule
from fairness.data.values import find_column


def cohort_of(
    frame: pd.DataFrame, labels: Array | None, config: Config, sensitive: Sequence[Grouping] | None = None
) -> Cohort:
    """Return all rows of a table, with their raw columns.

    A later batch gives its own `sensitive` groups, and may lack the label and the id.
    """
    data = config.data

    def grouped(name: str) -> Grouping:
        return group_rows(name, frame[find_column(name, frame.columns, "named in within")], group_rule(name, data))

    weights = None
    if data.weight:
        weights = read_weights(frame[find_column(data.weight, frame.columns, "data.weight")], data.weight)
    strata = dict.fromkeys(name for item in config.requirements for name in item.within if name not in data.sensitive)
    compared = frame.drop(columns=[data.id, OWN_TEST_ROW], errors="ignore")
    used = {data.label, *data.sensitive, data.weight, *feature_columns(list(frame.columns), data, lenient=True)}
    cohort = build_cohort(
        labels,
        sensitive or list(map(grouped, data.sensitive)),
        config.requirements,
        strata=list(map(grouped, strata)),
        ids=frame.get(data.id),
        weights=weights,
        cells=Cells.of(compared, [name for name in compared if name not in used]),
        repeats=data.repeats,
        blanks=data.blanks,
        min_group_size=data.min_group_size,
        report_intersection=sensitive is None,
    )
    return replace(cohort, frame=frame)
