"""Which of the rows given to `fit` are copies, or may be."""

from typing import Any

import numpy as np
import pandas as pd

from fairness.data.arrays import Array, Floats, Hashes, Ints
from fairness.data.copies import Repeats, cell_hashes, find_copies, in_heaps, row_hashes
from fairness.data.groups import Groupings
from fairness.data.hashing import hash_numbers, hash_rows

# Heaps of identical rows that are a smaller share of their group cannot move its rates by much.
LEAST_HEAPED_SHARE = 0.005


def distinct_people(
    matrix: Any, labels: Array, weights: Floats | None, groupings: Groupings, repeats: Repeats
) -> tuple[Ints, str | None]:
    """Return the rows that are no copy of another; and if that is in doubt, why."""
    columns = _columns(matrix, labels, weights, groupings)
    groups = columns[-1]
    surplus, doubt = find_copies(columns, groups, repeats), None
    if repeats == "auto" and surplus.any():
        heaped = surplus & in_heaps(row_hashes(columns), groups)
        if pd.Series(heaped).groupby(groups).mean().max() >= LEAST_HEAPED_SHARE:
            doubt = (
                f"{heaped.sum():,} rows were set aside as copies, but are there so often that they may be different "
                "people; say which with repeats='copies' or 'people'"
            )
    return np.flatnonzero(~surplus), doubt


def without_own_copies(
    matrix: Any, labels: Array, weights: Floats | None, groupings: Groupings, people: Ints
) -> Ints | None:
    """Return the rows that are left if each person's identical rows count once; None if that is all of them."""
    values = row_hashes(_columns(matrix, labels, weights, groupings))
    own_copies = pd.DataFrame({"person": people, "values": values}).duplicated().to_numpy()
    return np.flatnonzero(~own_copies) if own_copies.any() else None


def _columns(matrix: Any, labels: Array, weights: Floats | None, groupings: Groupings) -> list[Hashes]:
    """A hash of each cell. The last column is the row's groups together."""
    is_table = isinstance(matrix, pd.DataFrame | np.ndarray)
    features = cell_hashes(pd.DataFrame(matrix)) if is_table else [hash_rows(matrix)]
    features += [] if weights is None else [hash_numbers(weights)]
    groups = hash_rows(np.column_stack([grouping.codes for grouping in groupings.values()]))
    return [*features, hash_numbers(labels), groups]
