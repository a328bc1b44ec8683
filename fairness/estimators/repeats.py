"""Which of the rows given to `fit` are copies, or may be."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from fairness.assessment.recounts import IF_COPIES, IF_PEOPLE
from fairness.data.arrays import Array, Floats, Hashes, Ints
from fairness.data.copies import Repeats, cell_hashes, find_copies, may_be_people, row_hashes
from fairness.data.groups import Groupings
from fairness.data.hashing import hash_numbers, hash_rows

# A sparse matrix is compared cell by cell up to this size, which tells look-alikes from copies far better.
MOST_SPARSE_CELLS = 20_000_000


class Counted(NamedTuple):
    """The rows that are no copy of another, and the other ways to count them."""

    kept: Ints
    recounts: Mapping[str, Ints]  # by reason: positions among the kept rows, each as often as it then counts


def count_rows(
    matrix: Any, labels: Array, weights: Floats | None, groupings: Groupings, people: Ints | None, repeats: Repeats
) -> Counted:
    """Set the copies aside, as an audit does.

    A person's own identical rows all count, as a cluster. Rows that differ in their id alone may still be copies,
    since an id may be blank or a row number.
    """
    rows = np.arange(len(labels))
    if not groupings or repeats == "people":
        return Counted(rows, {})
    columns = _columns(matrix, labels, weights, groupings)
    values, groups = row_hashes(columns), columns[-1]
    entry_of = rows if people is None else pd.Series(rows).groupby([people, values]).transform("min").to_numpy()
    entries, surplus = np.flatnonzero(entry_of == rows), np.zeros(len(rows), dtype=bool)
    surplus[entries] = find_copies([column[entries] for column in columns], groups[entries], repeats)
    surplus = surplus[entry_of]
    kept, recounts = rows[~surplus], {}
    if repeats == "auto" and surplus.any() and (doubtful := may_be_people(values, groups, surplus)).any():
        twins = pd.Series(np.arange(len(kept))).groupby(values[kept]).first().loc[values[doubtful]]
        recounts[IF_PEOPLE.format(setting="repeats='copies' or 'people'")] = np.r_[np.arange(len(kept)), twins]
    if not (is_first := entry_of[kept] == kept).all():
        recounts[IF_COPIES.format(remedy="give repeats='people'")] = np.flatnonzero(is_first)
    return Counted(kept, recounts)


def _columns(matrix: Any, labels: Array, weights: Floats | None, groupings: Groupings) -> list[Hashes]:
    """A hash of each cell. The last column is the row's groups together."""
    if sparse.issparse(matrix) and np.prod(matrix.shape) <= MOST_SPARSE_CELLS:
        matrix = matrix.toarray()
    is_table = isinstance(matrix, pd.DataFrame | np.ndarray)
    features = cell_hashes(pd.DataFrame(matrix)) if is_table else [hash_rows(matrix)]
    features += [] if weights is None else [hash_numbers(weights)]
    groups = hash_rows(np.column_stack([grouping.codes for grouping in groupings.values()]))
    return [*features, hash_numbers(labels), groups]
