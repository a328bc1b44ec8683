"""Column generation: a small LP mixes the pool's rules, and its duals price the next rule."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from fairness.arrays import Floats
from fairness.mitigation.frontier.limits import Rows
from fairness.mitigation.frontier.pool import PLAIN, Blend, Pool

# The price of breaking a limit, far above what any accuracy is worth. It keeps the LP feasible.
PENALTY = 30.0
TOLERANCE = 1e-7
NEGLIGIBLE_GAIN = 2e-5
ROWS_AT_ONCE = 60


class Solution(NamedTuple):
    blend: Blend
    value: float
    shortfall: float  # by how much the rows are broken; 0 if they can be met
    prices: Floats  # the costs of the rule that the duals ask for


def solve(pool: Pool, system: Sequence[Rows]) -> Solution:
    if not system:
        return Solution(Blend.single(PLAIN), float(pool.cost(pool.tallies[PLAIN])), 0.0, pool.objective)
    active = [np.full(len(rows.bounds), len(rows.bounds) <= ROWS_AT_ONCE) for rows in system]
    rates = sum(len(rows.limit.groups) for rows in system)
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
    pool.add(solution.prices)
    varying = solution.blend.members >= PLAIN
    if varying.any():
        weights = solution.blend.weights[varying]
        centre = weights @ np.array([pool.costs[member] for member in solution.blend.members[varying]]) / weights.sum()
        for step in (0.0, 0.1, 0.4):
            pool.add(centre + step * (solution.prices - centre))


def _mix(pool: Pool, system: Sequence[Rows], active: list[np.ndarray]) -> Solution:
    """Pairs grow with the square of the groups, so rows enter `active` only once they are broken."""
    rates = [rows.limit.rates(pool.tallies) for rows in system]
    rules = len(pool.costs)
    while True:
        sides = [rows.sides(rate, on).T for rows, rate, on in zip(system, rates, active, strict=True)]
        owners = np.repeat(np.arange(len(system)), [len(side) for side in sides])
        result = linprog(
            np.r_[pool.cost(pool.tallies), np.full(len(system), PENALTY)],
            A_ub=np.hstack([np.vstack(sides), -np.eye(len(system))[owners]]),
            b_ub=np.concatenate([rows.bounds[on] for rows, on in zip(system, active, strict=True)]),
            A_eq=np.r_[np.ones(rules), np.zeros(len(system))][None],
            b_eq=[1.0],
            method="highs-ds",
            options={"presolve": False},
        )
        if not result.success:
            raise RuntimeError(f"The frontier's linear program failed: {result.message}")
        weights, shortfalls = result.x[:rules], result.x[rules:]
        grew = False
        for rows, rate, on, shortfall in zip(system, rates, active, shortfalls, strict=True):
            excess = np.where(on, 0.0, rows.sides(weights @ rate) - rows.bounds - shortfall)
            worst = np.argsort(-excess)[:ROWS_AT_ONCE]
            on[worst[excess[worst] > TOLERANCE]] = True
            grew |= bool(excess.max() > TOLERANCE)
        if not grew:
            break
    prices = pool.objective.copy()
    for owner, (rows, on) in enumerate(zip(system, active, strict=True)):
        duals = -result.ineqlin.marginals[owners == owner]
        by_rate = rows.sides(np.eye(len(rows.limit.groups)), on) @ duals
        prices += len(pool.development.labels) * by_rate @ rows.limit.slopes
    members = np.flatnonzero(weights > 1e-9)
    blend = Blend(members, weights[members] / weights[members].sum())
    return Solution(blend, float(result.fun), float(shortfalls.sum()), prices)
