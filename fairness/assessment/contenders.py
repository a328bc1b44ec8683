"""Among many groups, the few that can be in the pair that decides a gap or a ratio.

A pair's value and bounds rise with two figures of each of its groups, such as a mean and its bound. A group that two
others beat in both is never needed: whichever group it is paired with, one of those two is left to take its place.
"""

import numpy as np

from fairness.data.arrays import Floats, Ints

MANY_GROUPS = 30  # with fewer, all pairs cost less than this search


def contenders(*figures: tuple[Floats, Floats]) -> Ints:
    """Return the groups that are not beaten twice in some pair of `figures`: by a higher first and no lower second.

    A group with an undefined figure beats none, and is not beaten.
    """
    kept = np.zeros(len(figures[0][0]), dtype=bool)
    for first, second in figures:
        undefined = np.isnan(first) | np.isnan(second)
        order = np.flatnonzero(~undefined)[np.argsort(-first[~undefined])]
        falling, rivals = -first[order], np.append(-np.inf, second[order])
        # Of the first so many in that order, the second highest.
        runner_up = np.maximum.accumulate(
            np.append(-np.inf, np.minimum(rivals[1:], np.maximum.accumulate(rivals)[:-1]))
        )
        ahead = np.searchsorted(falling, falling)
        kept[order[(ahead < 2) | (runner_up[ahead] < second[order])]] = True
        kept |= undefined
    return np.flatnonzero(kept)
