"""Every place at which a threshold can part a group's rows, with what it selects."""

from collections.abc import Sequence

import numpy as np

from fairness.data.arrays import Floats, Ints

TIED = 1e-8  # savings that are closer cannot be parted reliably


class Cuts:
    """The cuts of all groups, numbered by group, and within a group from selecting nobody to selecting everybody.

    Parameters
    ----------
    codes
        Each row's group, or -1. Every group has a row.
    savings
        What the plain rule expects to save by selecting each row. It selects those above 0.
    mass
        Each row's weight.
    overall
        For each of the tally's first two entries, what selecting a row adds to it.
    blocks
        For each further block of the tally: where it starts, and what a row adds to its group's two entries.
    """

    def __init__(
        self, codes: Ints, savings: Floats, mass: Floats, overall: Floats, blocks: Sequence[tuple[int, Floats]]
    ) -> None:
        count = int(codes.max()) + 1
        of_groups = (start + 2 * np.arange(count)[:, None] + [0, 1] for start, _ in blocks)
        self._entries = np.hstack([np.tile([0, 1], (count, 1)), *of_groups])  # those that each group adds to
        self.ungrouped = np.zeros(2 + 2 * count * len(blocks))  # the tally of the rows with no group, which stays
        self.ungrouped[:2] = overall @ ((codes < 0) & (savings > 0))

        order = np.lexsort((-savings, codes))[np.count_nonzero(codes < 0) :]
        codes, ranked = codes[order], savings[order]
        first = np.searchsorted(codes, np.arange(count + 1))
        # A cut lies before each group's first row, and after each row that does not tie with the next.
        above, below = ranked, np.append(ranked[1:], 0.0)
        below[first[1:] - 1] = ranked[first[1:] - 1] - 2 * TIED
        after = np.flatnonzero((above - below > TIED) | ((above > 0) != (below > 0)))
        opening = np.searchsorted(after, first[:-1])
        self._ends = np.insert(after + 1, opening, first[:-1])
        self.groups: Ints = np.insert(codes[after], opening, np.arange(count))
        self._levels = np.insert((above[after] + below[after]) / 2, opening, ranked[first[:-1]] + TIED)
        self._begins = first[self.groups]
        self._range = np.searchsorted(self.groups, np.arange(count + 1))
        self.plain: Ints = self._range[:-1] + np.bincount(codes[after], above[after] > 0, count).astype(np.intp)
        self._levels[self.plain] = 0.0

        def running(values: Floats) -> Floats:
            return np.cumsum(np.insert(values[..., order], 0, 0.0, axis=-1), axis=-1)

        self._sums = running(np.vstack([overall, *(values for _, values in blocks)]))
        selected, saved = (each[self._ends] - each[self._begins] for each in running(np.array([mass, mass * savings])))
        whole = selected[self._range[1:] - 1][self.groups]
        self.shares: Floats = np.divide(selected, whole, out=np.zeros(len(whole)), where=whole > 0).clip(0, 1)
        self.costs: Floats = -saved / len(savings)
        self._keys = 2 * self.groups + self.shares

    def around(self, groups: Ints, shares: Floats) -> Ints:
        """Return each group's cuts just below and just above a share of its weight, along a new first axis."""
        above = np.searchsorted(self._keys, 2 * groups + shares)
        cuts: Ints = np.clip([above - 1, above], self._range[groups], self._range[groups + 1] - 1)
        return cuts

    def nearest(self, groups: Ints, shares: Floats) -> Ints:
        """Return each group's cut that is nearest to selecting this share of its weight."""
        below, above = self.around(groups, shares)
        cuts: Ints = np.where(shares - self.shares[below] < self.shares[above] - shares, below, above)
        return cuts

    def tallies(self, cuts: Ints) -> tuple[Ints, Floats]:
        """Return, in a line for each cut, the entries of the tally that it adds to, and how much it adds."""
        entries = self._entries[self.groups[cuts]]
        return entries, (self._sums[:, self._ends[cuts]] - self._sums[:, self._begins[cuts]]).T

    def prices(self, cuts: Ints) -> Floats:
        """Return what to add to the plain rule's costs so that it makes these cuts, one for each group."""
        prices = np.zeros(len(self.ungrouped))
        prices[2 : 2 + 2 * len(cuts)] = np.repeat(self._levels[cuts], 2)
        return prices
