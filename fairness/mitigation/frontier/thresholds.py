"""A threshold for each group, where rules read one grouping: a linear program that grows in step with the groups.

A row's decision then depends on its own group's threshold alone. So the rows are sorted once, any threshold's tally is
a difference of running sums, and the program mixes thresholds within each group instead of whole rules. Its cost is
the one that the scores expect, so that a group which no limit touches stays where it is.
"""

from collections.abc import Sequence

import numpy as np

from fairness.data.arrays import Floats, Ints
from fairness.mitigation.frontier.pool import PLAIN, Pool, RuleMixture
from fairness.mitigation.frontier.program import LinearRows, Program, Solution

FIRST_STEPS = 12
REFINEMENTS, FINER = 3, 3
AROUND = np.array([-2, -1, 1, 2])  # steps from a threshold that is in use
MOST_RULES = 8
# As shares of a group's rows: thresholds that are closer than this count as one.
CLOSE = 0.004
WIDEST_WINDOW = 0.3


class ThresholdProgram:
    """The cheapest mixture of thresholds within each group that meets the rows of `system`.

    Its columns are the shortfalls, the tally as a share of `pool.sizes`, and the weight of each threshold.
    """

    def __init__(self, pool: Pool, system: Sequence[LinearRows]) -> None:
        assert pool.cuts is not None
        self.pool, self.system, self.cuts = pool, system, pool.cuts
        self.program = Program([len(rows.bounds) for rows in system])
        self._units = np.where(pool.sizes > 0, pool.sizes, 1.0)
        self._at_zero = [rows.excess(np.zeros((1, pool.width)))[0] for rows in system]
        self._first = len(system) + pool.width
        self._columns: Ints = np.zeros(0, dtype=np.intp)  # the cut of each threshold's column
        self._weights: Floats = np.zeros(0)
        self._shortfalls: Floats = np.zeros(len(system))

        width, groups = pool.width, len(self.cuts.plain)
        self.program.add_equations(np.r_[np.zeros(width), np.ones(groups)])
        self.program.add_columns(np.zeros(width), -np.ones((width, 1)), np.arange(width)[:, None], least=-np.inf)
        self._add_broken_rows(pool.tallies[PLAIN])

    def solve(self) -> Solution:
        """Start from a few thresholds for each group, and add finer ones around those that are in use."""
        cuts, step = self.cuts, np.pi / 2 / FIRST_STEPS
        groups = np.arange(len(cuts.plain))[:, None]
        # Even steps of the angle are fine steps near 0 and 1, where rare decisions lie.
        self._add_cuts(np.append(cuts.nearest(groups, np.sin(step * np.arange(FIRST_STEPS + 1)) ** 2), cuts.plain))
        self._optimise()
        for _ in range(REFINEMENTS):
            used, step = self._columns[self._weights > 0, None], step / FINER
            angles = np.arcsin(np.sqrt(cuts.shares[used])) + step * AROUND
            if self._add_cuts(cuts.nearest(cuts.groups[used], np.sin(angles) ** 2)):
                self._optimise()
        return Solution(self.mixture(), float(self._shortfalls.sum()))

    def narrow(self, width: float) -> None:
        """Solve again, step by step, until each group's thresholds are within this share of its rows of each other.

        Tied scores may keep two thresholds further apart.
        """
        cuts, groups = self.cuts, np.arange(len(self.cuts.plain))[:, None]
        window = min(float(self._spans().max()), FINER * WIDEST_WINDOW)
        while window > width and self._spans().max() > width:
            window, centres = max(window / FINER, width), self._centres()[:, None]
            within = cuts.nearest(groups, centres + window * np.linspace(-0.5, 0.5, 5))
            allowed = np.append(within, cuts.around(groups, centres))
            self._add_cuts(allowed)
            shares, own = cuts.shares[self._columns], centres[cuts.groups[self._columns], 0]
            is_allowed = np.isin(self._columns, allowed) | (np.abs(shares - own) <= window / 2)
            self.program.cap(self._first + np.arange(len(self._columns)), np.where(is_allowed, np.inf, 0.0))
            self._optimise()

    def singles(self) -> Ints:
        """Return two rules that draw nothing: each group's mean threshold, rounded to the nearest cut and to the safer.

        Only a limit makes the program pay for a cut, so of two neighbours the costlier does more to meet the limits.
        """
        cuts, groups, centres = self.cuts, np.arange(len(self.cuts.plain)), self._centres()
        nearest, (below, above) = cuts.nearest(groups, centres), cuts.around(groups, centres)
        costlier = np.where(cuts.costs[below] > cuts.costs[above], below, above)
        safer = np.where(np.isclose(cuts.shares[nearest], centres, rtol=0), nearest, costlier)
        return np.array([self.pool.add_cuts(nearest), self.pool.add_cuts(safer)])

    def mixture(self) -> RuleMixture:
        """Return the groups' mixtures as one mixture of whole rules, from the strictest to the most lenient.

        Each group's weights are laid end to end from 0 to 1, and a rule is a slice across them. Where that would take
        too many rules, the slices are even, and each has a group's mean threshold within it.
        """
        used = np.flatnonzero(self._weights > 0)
        used = used[np.argsort(self._columns[used])]
        cuts, weights = self._columns[used], self._weights[used]
        groups, shares = self.cuts.groups[cuts], self.cuts.shares[cuts]
        is_split = self._spans()[groups] > CLOSE
        shares = np.where(is_split, shares, self._centres()[groups])
        ends = np.cumsum(weights) - groups
        edges = np.unique(np.r_[0.0, 1.0, ends[is_split].round(7).clip(0, 1)])
        if len(edges) > MOST_RULES + 1:
            edges = np.linspace(0, 1, MOST_RULES + 1)
        overlaps = np.diff(np.clip(edges[:, None], ends - weights, ends), axis=0)
        slices = [self._member(np.bincount(groups, own * shares) / np.bincount(groups, own)) for own in overlaps]
        members, rule = np.unique(slices, return_inverse=True)
        return RuleMixture(members, np.bincount(rule, np.diff(edges)).astype(float))

    def _member(self, shares: Floats) -> int:
        return self.pool.add_cuts(self.cuts.nearest(np.arange(len(shares)), shares))

    def _centres(self) -> Floats:
        """For each group, the share of its rows that it selects."""
        selected = self._weights * self.cuts.shares[self._columns]
        return np.bincount(self.cuts.groups[self._columns], selected).astype(float)

    def _spans(self) -> Floats:
        """For each group, the share of its rows between the thresholds in use."""
        used = np.sort(self._columns[self._weights > 0])
        first = np.searchsorted(self.cuts.groups[used], np.arange(len(self.cuts.plain) + 1))
        spans: Floats = self.cuts.shares[used[first[1:] - 1]] - self.cuts.shares[used[first[:-1]]]
        return spans

    def _add_cuts(self, cuts: Ints) -> bool:
        """Add a column for each cut that has none, and return whether there were any."""
        cuts = np.array(sorted(set(cuts.ravel().tolist()) - set(self._columns.tolist())), dtype=np.intp)
        entries, tallies = self.cuts.tallies(cuts)
        rows = np.column_stack([entries, self.pool.width + self.cuts.groups[cuts]])
        values = np.column_stack([tallies / self._units[entries], np.ones(len(cuts))])
        self.program.add_columns(self.cuts.costs[cuts], values, rows)
        self._columns = np.append(self._columns, cuts)
        return len(cuts) > 0

    def _optimise(self) -> None:
        while True:
            self._shortfalls, tally, weights = np.split(self.program.solve().values, [len(self.system), self._first])
            if not self._add_broken_rows(tally * self._units + self.cuts.ungrouped):
                break
        groups, weights = self.cuts.groups[self._columns], np.where(weights > 1e-7, weights, 0.0)
        self._weights = weights / np.bincount(groups, weights)[groups]

    def _add_broken_rows(self, tally: Floats) -> bool:
        grew = False
        for part, rows in enumerate(self.system):
            if len(broken := self.program.admit(part, rows.excess(tally[None])[0] - self._shortfalls[part])):
                gradients = rows.gradients(broken)
                bounds = -self._at_zero[part][broken] - gradients @ self.cuts.ungrouped
                self.program.add_limits(part, gradients * self._units, bounds)
                grew = True
        return grew
