"""Find the features that are a sensitive column in another coding, from the data alone."""

import numpy as np
from scipy.special import bdtr

from fairness.data.arrays import Bools, Floats, Ints
from fairness.results.data import Recoding

# The share of the errors of the best single guess that may be left: among all rows, and among the filled ones.
MOST_ERROR, MOST_ERROR_IF_FILLED = 0.1, 0.2
LEAST_ERRORS = 10
MOST_CODES = 20  # a column with more values is a quantity, which may merely tell the young from the old
MOST_MIXED = 5  # groups, the largest, that are each tried as the mixed one
FILLER_SHARE = 0.4
# A column is confined to some groups if it has next to no rows from common others, and covers a good part of one.
MOST_STRAYS, LEAST_ABSENT, LEAST_COVER, CHANCE = 0.05, 0.3, 0.2, 1e-9


def recodes(values: Floats, levels: Ints, groups: Ints) -> Recoding | None:
    """Return how far a feature is a sensitive column over again, if it is.

    It is so "wholly" if either tells the other, and "partly" if it tells groups apart wherever it is filled in.

    Parameters
    ----------
    values
        The feature's numbers or codes, with NaN for missing.
    levels
        The same as codes from 0, with a quantity in bins.
    groups
        Each row's group, with -1 for none.
    """
    known, shape = groups >= 0, (levels.max() + 1, groups.max() + 1)
    if not known.any():
        return None
    table = np.bincount(levels[known] * shape[1] + groups[known], minlength=shape[0] * shape[1]).reshape(shape)
    if _agree(table, MOST_ERROR):
        return "wholly"
    # "Not filled in" is a blank, or one value that many rows have, such as the code for "no co-applicant".
    present = ~np.isin(np.arange(len(table)), levels[np.isnan(values)])
    filler = (rows := table.sum(axis=1)) >= max(rows.max(), FILLER_SHARE * rows.sum())
    partly = (
        _is_confined(table, filled) or _agree(table[filled], MOST_ERROR_IF_FILLED)
        for filled in (present, present & ~filler)
        if _covers_a_group(table, filled) and not filled.all()
    )
    return "partly" if any(partly) else None


def _covers_a_group(table: Ints, filled: Bools) -> bool:
    return bool((table[filled].sum(axis=0) >= np.maximum(LEAST_COVER * table.sum(axis=0), LEAST_ERRORS)).any())


def _is_confined(table: Ints, filled: Bools) -> bool:
    sizes, seen = table.sum(axis=0), table[filled].sum(axis=0)
    absent = seen <= MOST_STRAYS * sizes * seen.sum() / sizes.sum()
    share = sizes[absent].sum() / sizes.sum()
    return bool(share >= LEAST_ABSENT and bdtr(seen[absent].sum(), seen.sum(), share) < CHANCE)


def _agree(table: Ints, most_error: float) -> bool:
    """Whether levels tell groups, or groups levels. Codes need not for one group, which may be mixed, as "Joint" is."""
    sizes = table.sum(axis=0)
    tables = [table]
    if np.count_nonzero(table.sum(axis=1)) <= MOST_CODES and np.count_nonzero(sizes) > 2:
        tables += [np.delete(table, group, axis=1) for group in np.argsort(-sizes)[:MOST_MIXED]]
    return any(_tells(each, most_error) or _tells(each.T, most_error) for each in tables)


def _tells(table: Ints, most_error: float) -> bool:
    """Whether the row tells the column, by Goodman and Kruskal's lambda. A value seen once tells nothing."""
    likeliest, blind = table.max(axis=1), table.sum() - table.sum(axis=0).max()
    return bool(blind >= LEAST_ERRORS and table.sum() - likeliest[likeliest > 1].sum() <= most_error * blind)
