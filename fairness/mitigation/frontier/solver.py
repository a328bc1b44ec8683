"""Column generation: a small LP mixes the pool's rules, and its duals price the next rule."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.optimize import linprog

from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.mitigation.frontier.capacity import capacity_rows
from fairness.mitigation.frontier.pool import PLAIN, Blend, Pool

# The price of breaking a limit, far above what any accuracy is worth. It keeps the LP feasible.
PENALTY = 30.0
TOLERANCE = 1e-7
NEGLIGIBLE_GAIN = 2e-5
ROWS_AT_ONCE = 60


class Rows(Protocol):
    """Inequalities `sides <= bounds` that are linear in a blend's weights."""

    @property
    def bounds(self) -> Floats:
        """The right-hand sides."""

    @property
    def groups(self) -> int:
        """The number of rates that the rows compare."""

    def sides(self, pool: Pool, members: Ints, rows: Array) -> Floats:
        """A line per member, a column per row."""

    def prices(self, pool: Pool, blend: Blend, rows: Array, duals: Floats) -> tuple[Floats, Floats]:
        """What these duals add to the next rule's costs and softness."""


class LinearRows(Rows, Protocol):
    """Rows that are also linear in a rule's tally."""

    @property
    def grain(self) -> float:
        """How closely a rule that draws nothing can be asked to meet them."""

    def excess(self, tallies: Floats) -> Floats:
        """Return by how much each tally breaks each row: a line per tally."""

    def moves(self, slopes: Floats) -> Floats:
        """Return how the rows move if the tally moves by each column of `slopes`."""


class Solution(NamedTuple):
    """The best mixture of the pool's rules for some rows."""

    blend: Blend
    value: float
    shortfall: float  # by how much the rows are broken; 0 if they can be met
    wanted: Floats  # the costs and softness of the rule that the duals ask for


def solve(pool: Pool, system: Sequence[Rows]) -> Solution:
    """Return the cheapest mixture that meets the rows, adding rules to the pool until none improves on it."""
    system = [*system, *capacity_rows(pool)] if system else system
    if not system:
        return Solution(Blend.single(PLAIN), float(pool.cost(pool.tallies[PLAIN])), 0.0, pool.objective)
    active = [np.full(len(rows.bounds), len(rows.bounds) <= ROWS_AT_ONCE) for rows in system]
    rates = sum(rows.groups for rows in system)
    solution, stalled = _mix(pool, system, active), 0
    for _ in range(30 + 6 * rates):
        known = len(pool.costs)
        _propose(pool, solution)
        if len(pool.costs) == known:
            break
        previous, solution = solution, _mix(pool, system, active)
        stalled = stalled + 1 if previous.value - solution.value < NEGLIGIBLE_GAIN else 0
        if stalled > 1 + rates // 4:
            break
    return solution


def _propose(pool: Pool, solution: Solution) -> None:
    """Add the priced rule, the one rule that stands for the blend, and steps between them.

    The scores only estimate the truth, so the priced rule alone can fail to improve and stall the search.
    """
    informative = solution.blend.informative()
    centre = informative.weights @ np.array([pool.costs[informative.members], pool.softness[informative.members]])
    for step in (1.0, 0.0, 0.1, 0.4):
        pool.add(*(centre + step * (solution.wanted - centre)))


def _mix(pool: Pool, system: Sequence[Rows], active: list[Bools]) -> Solution:
    """Pairs grow with the square of the groups, so rows enter `active` only once they are broken."""
    everyone = np.arange(len(pool.costs))
    grew = True
    while grew:
        sides = [rows.sides(pool, everyone, on).T for rows, on in zip(system, active, strict=True)]
        owners = np.repeat(np.arange(len(system)), [len(side) for side in sides])
        result = linprog(
            np.r_[pool.cost(pool.tallies), np.full(len(system), PENALTY)],
            A_ub=np.hstack([np.vstack(sides), -np.eye(len(system))[owners]]),
            b_ub=np.concatenate([rows.bounds[on] for rows, on in zip(system, active, strict=True)]),
            A_eq=np.r_[np.ones(len(everyone)), np.zeros(len(system))][None],
            b_eq=[1.0],
            method="highs-ds",
            options={"presolve": False},
        )
        if not result.success:
            raise RuntimeError(f"The frontier's linear program failed: {result.message}")
        weights, shortfalls = np.split(result.x, [len(everyone)])
        members = np.flatnonzero(weights > 1e-9)
        blend = Blend(members, weights[members] / weights[members].sum())
        parts = zip(system, active, shortfalls, strict=True)
        grew = sum(_activate(pool, blend, *part) for part in parts) > 0
    wanted = np.array([pool.objective, pool.sharp])
    for owner, (rows, on) in enumerate(zip(system, active, strict=True)):
        duals = np.maximum(-result.ineqlin.marginals[owners == owner], 0.0)
        wanted += len(pool.development.labels) * np.array(rows.prices(pool, blend, on, duals))
    return Solution(blend, float(result.fun), float(shortfalls.sum()), wanted)


def _activate(pool: Pool, blend: Blend, rows: Rows, active: Bools, shortfall: float) -> int:
    waiting = np.flatnonzero(~active)
    if len(waiting) == 0:
        return 0
    excess = blend.weights @ rows.sides(pool, blend.members, waiting) - rows.bounds[waiting] - shortfall
    worst = np.argsort(-excess)[:ROWS_AT_ONCE]
    broken = waiting[worst[excess[worst] > TOLERANCE]]
    active[broken] = True
    return len(broken)
