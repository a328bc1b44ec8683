"""Every place at which a threshold can part a group's rows, with what it selects."""

from collections.abc import Sequence

import numpy as np

from fairness.assessment.samples import share
from fairness.data.arrays import Floats, Ints
from fairness.data.groups import Grouping

TIED = 1e-8  # savings that are closer cannot be parted reliably
LEAST_WEIGHT = 1e-4  # of the mean in a group


class Cuts:
    """The cuts of all groups, numbered by group, and within a group from selecting nobody to selecting everybody.

    Parameters
    ----------
    grouping
        Each row's group.
    savings
        What the plain rule expects to save by selecting each row. It selects those above 0.
    gains
        What the objective gains by it. They differ from the savings by the price of a capacity.
    mass
        Each row's weight.
    overall
        For each of the tally's first two entries, what selecting a row adds to it.
    blocks
        For each further block of the tally: where it starts, and what a row adds to its group's two entries.
    """

    def __init__(
        self,
        grouping: Grouping,
        savings: Floats,
        gains: Floats,
        mass: Floats,
        overall: Floats,
        blocks: Sequence[tuple[int, Floats]],
    ) -> None:
        codes, count, rows = grouping.codes, len(grouping.groups), len(savings)
        of_groups = (start + 2 * np.arange(count)[:, None] + [0, 1] for start, _ in blocks)
        self._entries = np.hstack([np.tile([0, 1], (count, 1)), *of_groups])  # those that each group adds to
        self.ungrouped = np.zeros(2 + 2 * count * len(blocks))  # the tally of the rows with no group, which stays
        self.ungrouped[:2] = overall @ ((codes < 0) & (savings > 0))

        # A group with no row gets one that counts for nothing, and that the plain rule refuses.
        absent = np.flatnonzero(grouping.sizes() == 0)
        codes, mass = np.append(codes, absent), np.append(mass, np.zeros(len(absent)))
        savings, gains = (np.append(each, -np.ones(len(absent))) for each in (savings, gains))
        added = np.pad(np.vstack([overall, *(values for _, values in blocks)]), ((0, 0), (0, len(absent))))
        # Rows that weigh nothing are people too: their cuts must differ, and cost something to move.
        typical = share(np.bincount(codes + 1, mass), np.bincount(codes + 1), 0.0)[codes + 1]
        mass, gains = (
            np.where(typical > 0, np.maximum(mass, LEAST_WEIGHT * typical), 1.0),
            np.where(typical > 0, gains, savings),
        )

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

        self._sums = running(added)
        selected, saved = (each[self._ends] - each[self._begins] for each in running(np.array([mass, mass * gains])))
        self.shares: Floats = (selected / selected[self._range[1:] - 1][self.groups]).clip(0, 1)
        self.costs: Floats = -saved / rows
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
