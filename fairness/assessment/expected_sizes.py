"""How many people stand behind the estimates for a group that is known as probabilities."""

import numpy as np
import pandas as pd

from fairness.assessment.evidence import Evidence, Fields
from fairness.assessment.samples import share
from fairness.data.groups import Grouping


def expected_figures(evidence: Evidence, grouping: Grouping, min_cell: int) -> list[Fields]:
    """Return each group's `expected` rows, and its `likely_people` if those are under `min_cell`.

    That is Kish's size of the probabilities: a few people who are nearly sure to be a group's only members are given
    away by its estimates, and many who each have a small chance are not.
    """
    if grouping.probabilities is None:
        return [{} for _ in grouping.groups]
    cohort = evidence.cohort
    counts, chances = cohort.row_counts * (evidence.levels()[1] >= 0), np.nan_to_num(grouping.probabilities)
    expected = counts @ chances
    if cohort.people is None:
        squares = counts @ chances**2
    else:
        squares = (pd.DataFrame(counts[:, None] * chances).groupby(cohort.people).sum().to_numpy() ** 2).sum(axis=0)
    return [
        {"expected": rows} | ({"likely_people": max(int(people), 1)} if 0 < people < min_cell else {})
        for rows, people in zip(expected.tolist(), share(expected**2, squares, 0.0) + 1e-6 * (squares > 0), strict=True)
    ]
