"""Column generation: a small linear program mixes the pool's rules, and its duals price the next rule."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fairness.data.arrays import Floats, Ints
from fairness.mitigation.frontier.pool import PLAIN, Pool, RuleMixture
from fairness.mitigation.frontier.program import TOLERANCE, Program, Rows, Solution

NEGLIGIBLE_GAIN = 2e-5
COLUMNS_AT_ONCE = 30
# Both the rounds and the cost of each grow with the groups.
MOST_PRICED_GROUPS = 150


def generate_columns(pool: Pool, system: Sequence[Rows]) -> Solution:
    """Return the cheapest mixture that meets the rows, adding rules to the pool until none improves on it."""
    master, rates = _Master(pool, system), sum(rows.groups for rows in system)
    mixed, stalled = master.mix(), 0
    for _ in range(30 + 6 * rates):
        known = len(pool.costs)
        _propose(pool, mixed)
        if len(pool.costs) == known:
            break
        previous, mixed = mixed, master.mix()
        stalled = stalled + 1 if previous.cost - mixed.cost < NEGLIGIBLE_GAIN else 0
        if stalled > 1 + rates // 4:
            break
    return mixed.solution


class _Mixed(NamedTuple):
    solution: Solution
    cost: float
    wanted: Floats  # the costs and softness of the rule that the duals ask for


def _propose(pool: Pool, mixed: _Mixed) -> None:
    """Add the priced rule, the one rule that stands for the mixture, and steps between them.

    The scores only estimate the truth, so the priced rule alone can fail to improve and stall the search.
    """
    informative = mixed.solution.mixture.informative()
    centre = informative.weights @ np.array([pool.costs[informative.members], pool.softness[informative.members]])
    for step in (1.0, 0.0, 0.1, 0.4):
        pool.add(*(centre + step * (mixed.wanted - centre)))


class _Master:
    """The program over the pool's rules. A rule joins it once it would lower the cost, and a row once it is broken."""

    def __init__(self, pool: Pool, system: Sequence[Rows]) -> None:
        self.pool, self.system, self.program = pool, system, Program([len(rows.bounds) for rows in system])
        self.members: Ints = np.zeros(0, dtype=np.intp)
        # For each part of the system: its rows in the program, and their numbers there.
        self.active = [np.zeros(0, dtype=np.intp) for _ in system]
        self.places = [np.zeros(0, dtype=np.intp) for _ in system]
        self.program.add_equations(np.ones(1))
        self._add_members(np.union1d(np.arange(PLAIN + 1), np.arange(len(pool.costs))[-COLUMNS_AT_ONCE:]))
        self._add_broken_rows(RuleMixture.single(PLAIN), np.zeros(len(system)))

    def mix(self) -> _Mixed:
        """Return the best mixture of all the pool's rules."""
        while True:
            optimum = self.program.solve()
            shortfalls, weights = np.split(optimum.values, [len(self.system)])
            used = np.flatnonzero(weights > 1e-9)
            used = used[np.argsort(self.members[used])]
            mixture = RuleMixture(self.members[used], weights[used] / weights[used].sum())
            if not (self._add_broken_rows(mixture, shortfalls) or self._add_cheaper_members(optimum.duals)):
                break
        wanted = np.array([self.pool.objective, self.pool.sharp])
        for rows, active, places in zip(self.system, self.active, self.places, strict=True):
            prices = rows.prices(self.pool, mixture, active, np.maximum(-optimum.duals[places], 0.0))
            wanted += len(self.pool.development.labels) * np.array(prices)
        return _Mixed(Solution(mixture, float(shortfalls.sum())), optimum.cost, wanted)

    def _add_members(self, members: Ints) -> None:
        entries = np.ones((len(members), 1 + sum(map(len, self.places))))
        for rows, active, places in zip(self.system, self.active, self.places, strict=True):
            entries[:, places] = rows.sides(self.pool, members, active)
        self.program.add_columns(self.pool.cost(self.pool.tallies[members]), entries)
        self.members = np.append(self.members, members)

    def _add_cheaper_members(self, duals: Floats) -> bool:
        others = np.setdiff1d(np.arange(len(self.pool.costs)), self.members, assume_unique=True)
        reduced_costs = self.pool.cost(self.pool.tallies[others]) - duals[0]
        for rows, active, places in zip(self.system, self.active, self.places, strict=True):
            if (binding := duals[places] != 0).any():
                reduced_costs -= rows.sides(self.pool, others, active[binding]) @ duals[places[binding]]
        best = np.argsort(reduced_costs)[:COLUMNS_AT_ONCE]
        if len(cheaper := others[best[reduced_costs[best] < -TOLERANCE]]):
            self._add_members(cheaper)
        return len(cheaper) > 0

    def _add_broken_rows(self, mixture: RuleMixture, shortfalls: Floats) -> bool:
        grew = False
        for part, rows in enumerate(self.system):
            if len(self.active[part]) == len(rows.bounds):
                continue
            sides = mixture.weights @ rows.sides(self.pool, mixture.members, np.arange(len(rows.bounds)))
            if len(broken := self.program.admit(part, sides - rows.bounds - shortfalls[part])):
                entries = rows.sides(self.pool, self.members, broken).T
                places = self.program.add_limits(part, entries, rows.bounds[broken])
                self.places[part] = np.append(self.places[part], places)
                self.active[part], grew = np.append(self.active[part], broken), True
        return grew
