"""Find the cheapest rule that meets some linear inequalities. Margins are the caller's business.

`solve` is column generation: a small LP mixes the pool's rules, and its duals price the next rule. `derandomize` then
prefers one threshold to that mixture, which decides people by a draw. The best single threshold may not be among those
that the duals price, so a trust-region search looks for it directly. The same search finds the best rule that draws a
little: a strict and a lenient threshold, with an even chance for the few rows between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.optimize import linprog

from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.mitigation.frontier.pool import PLAIN, Pool, RuleMixture

# The price of breaking a limit, far above what any accuracy is worth. It keeps the LP feasible.
PENALTY = 30.0
TOLERANCE = 1e-7
NEGLIGIBLE_GAIN = 2e-5
ROWS_AT_ONCE = 60
STEPS = 16
FIRST_STRIDE, LEAST_STRIDE = 0.25, 0.004  # in units of the spread of the rows' savings
MOST_WIDTH = 100  # past about 50 groups the search costs more than it finds
# In mean cost: a draw has to save more than this, and a search is worth making for a quarter of it.
WORTH_A_DRAW = 0.002
WORTH_A_SEARCH = WORTH_A_DRAW / 4


class Rows(Protocol):
    """Inequalities `sides <= bounds` that are linear in a mixture's weights."""

    @property
    def bounds(self) -> Floats:
        """The right-hand sides."""

    @property
    def groups(self) -> int:
        """The number of rates that the rows compare."""

    def sides(self, pool: Pool, members: Ints, rows: Array) -> Floats:
        """A line per member, a column per row."""

    def prices(self, pool: Pool, mixture: RuleMixture, rows: Array, duals: Floats) -> tuple[Floats, Floats]:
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

    mixture: RuleMixture
    value: float
    shortfall: float  # by how much the rows are broken; 0 if they can be met
    wanted: Floats  # the costs and softness of the rule that the duals ask for


def solve(pool: Pool, system: Sequence[Rows]) -> Solution:
    """Return the cheapest mixture that meets the rows, adding rules to the pool until none improves on it."""
    if not system:
        return Solution(RuleMixture.single(PLAIN), float(pool.cost(pool.tallies[PLAIN])), 0.0, pool.objective)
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
    """Add the priced rule, the one rule that stands for the mixture, and steps between them.

    The scores only estimate the truth, so the priced rule alone can fail to improve and stall the search.
    """
    informative = solution.mixture.informative()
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
        mixture = RuleMixture(members, weights[members] / weights[members].sum())
        parts = zip(system, active, shortfalls, strict=True)
        grew = sum(_activate(pool, mixture, *part) for part in parts) > 0
    wanted = np.array([pool.objective, pool.sharp])
    for owner, (rows, on) in enumerate(zip(system, active, strict=True)):
        duals = np.maximum(-result.ineqlin.marginals[owners == owner], 0.0)
        wanted += len(pool.development.labels) * np.array(rows.prices(pool, mixture, on, duals))
    return Solution(mixture, float(result.fun), float(shortfalls.sum()), wanted)


def _activate(pool: Pool, mixture: RuleMixture, rows: Rows, active: Bools, shortfall: float) -> int:
    waiting = np.flatnonzero(~active)
    if len(waiting) == 0:
        return 0
    excess = mixture.weights @ rows.sides(pool, mixture.members, waiting) - rows.bounds[waiting] - shortfall
    worst = np.argsort(-excess)[:ROWS_AT_ONCE]
    broken = waiting[worst[excess[worst] > TOLERANCE]]
    active[broken] = True
    return len(broken)


def derandomize(pool: Pool, system: Sequence[LinearRows]) -> RuleMixture:
    """Return the cheapest rule for these rows that keeps to `max_drawn_share`, and draws only where that pays.

    If no such rule meets the rows, it is the one that comes closest.
    """
    mixed = solve(pool, system).mixture
    search = _TrustRegion(pool, system, float(_merit(pool, system, pool.expected(mixed)[None])[0]))
    part = mixed.informative()
    centre = part.weights @ pool.costs[part.members]
    single, merit = _best_single(pool, system, mixed)
    if merit > search.target + WORTH_A_SEARCH and pool.width <= MOST_WIDTH:
        search.descend(centre[None])
        single, merit = _best_single(pool, system, mixed)
    if merit <= search.target + WORTH_A_DRAW or not pool.most_drawn:
        return single
    if not pool.may_serve(mixed) and pool.width <= MOST_WIDTH:
        apart = np.sqrt(part.weights @ (pool.costs[part.members] - centre) ** 2)
        mixed = search.descend(np.array([centre + apart, centre - apart]))
    as_drawn = float(_merit(pool, system, pool.as_drawn(mixed)[None], pool.draw_noise)[0])
    return mixed if pool.may_serve(mixed) and as_drawn + WORTH_A_DRAW < merit else single


def _merit(pool: Pool, system: Sequence[LinearRows], tallies: Floats, allowance: float = 0.0) -> Floats:
    """The cost of each tally, plus the price of breaking the rows by more than `allowance`."""
    merit = pool.cost(tallies)
    for rows in system:
        merit = merit + PENALTY * np.maximum(rows.excess(tallies).max(axis=1) - allowance - rows.grain, 0.0)
    return merit


def _best_single(pool: Pool, system: Sequence[LinearRows], near: RuleMixture) -> tuple[RuleMixture, float]:
    members: Ints = np.flatnonzero(~pool.softness.any(axis=1))
    if pool.width > MOST_WIDTH:  # pairs grow with the square of the groups
        members = np.intersect1d(members, np.r_[near.members, members[-4:], PLAIN])
    merits = _merit(pool, system, pool.tallies[members])
    return RuleMixture.single(members[merits.argmin()]), float(merits.min())


@dataclass(frozen=True)
class _TrustRegion:
    """A trust-region search for an even mixture of one or two rules, which ends at the merit `target`."""

    pool: Pool
    system: Sequence[LinearRows]
    target: float

    def descend(self, costs: Floats) -> RuleMixture:
        """`costs` has a line for each rule; of two, the stricter comes first. Every rule on the way joins the pool."""
        mixture, merit = self._measure(costs)
        stride, slopes = FIRST_STRIDE, None
        for _ in range(STEPS):
            if stride < LEAST_STRIDE or merit <= self.target + WORTH_A_SEARCH:
                break
            if slopes is None:
                savings = -costs @ self.pool.table
                if not (spread := float(savings.std())):
                    break
                slopes = [self.pool.tally_slopes(own, spread * max(stride / 4, 0.03)) for own in savings]
            trial = costs + self._step(self.pool.tallies[mixture.members], slopes, stride * spread)
            trial_mixture, trial_merit = self._measure(trial)
            if trial_merit < merit:
                costs, mixture, merit, slopes = trial, trial_mixture, trial_merit, None
            else:
                stride /= 2.5
        return mixture

    def _measure(self, costs: Floats) -> tuple[RuleMixture, float]:
        members = np.array([self.pool.add(own, self.pool.sharp) for own in costs])
        mixture = RuleMixture(members, np.full(len(members), 1 / len(members)))
        too_many = max(self.pool.drawn_share(mixture) - self.pool.most_drawn, 0.0)
        return mixture, float(_merit(self.pool, self.system, self.pool.expected(mixture)[None])[0]) + PENALTY * too_many

    def _step(self, tallies: Floats, slopes: Sequence[Floats], reach: float) -> Floats:
        """The change of the costs, each within `reach`, that looks best if the tallies move by `slopes`."""
        mean_slopes = np.hstack(slopes) * reach / len(slopes)
        moves = [rows.moves(mean_slopes) for rows in self.system]
        room = [-rows.excess(tallies.mean(axis=0)[None])[0] for rows in self.system]
        if len(slopes) == 2:
            # The rows between the two rules are the drawn ones, as long as the stricter stays the stricter.
            rows_in_all = len(self.pool.development.labels)
            between = (tallies[1] - tallies[0]) / rows_in_all
            widening = np.hstack([-slopes[0], slopes[1]]) * reach / rows_in_all
            moves.append(np.vstack([widening[:2].sum(axis=0), -widening[2:]]))
            room.append(np.r_[0.9 * self.pool.most_drawn - between[:2].sum(), between[2:]])
        owners = np.repeat(np.arange(len(moves)), [len(each) for each in moves])
        gains, width = self.pool.cost(mean_slopes.T), mean_slopes.shape[1]
        # A move is split into its two signs, with a small price on each, so that costs that do nothing stay put.
        friction = 0.02 * np.abs(gains).max() + 1e-9
        result = linprog(
            np.r_[gains + friction, friction - gains, np.full(len(moves), PENALTY)],
            A_ub=np.hstack([np.vstack(moves), -np.vstack(moves), -np.eye(len(moves))[owners]]),
            b_ub=np.concatenate(room),
            bounds=[(0, 1)] * (2 * width) + [(0, None)] * len(moves),
            method="highs-ds",
        )
        step: Floats = result.x[:width] - result.x[width : 2 * width] if result.success else np.zeros(width)
        return reach * step.reshape(len(slopes), -1)
