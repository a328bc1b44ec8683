"""Prefer one plain threshold to a mixture, which decides people by a draw.

The linear program's best rule may mix thresholds that lie far apart. The best single threshold is then not among
those that its duals price, so it is searched for directly: small steps of the rule's costs, each chosen by a linear
program on how the rows near the threshold would move the rates. The same search finds the best rule that draws a
little: a strict and a lenient threshold, with an even chance for the few rows between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linprog

from fairness.data.arrays import Floats, Ints
from fairness.mitigation.frontier.capacity import capacity_rows
from fairness.mitigation.frontier.pool import PLAIN, Blend, Pool
from fairness.mitigation.frontier.solver import PENALTY, LinearRows, solve

STEPS = 16
FIRST_STRIDE, LEAST_STRIDE = 0.25, 0.004  # in units of the spread of the rows' savings
MOST_WIDTH = 100  # past about 50 groups the search costs more than it finds
# In mean cost: a draw has to save more than this, and a search is worth making for a quarter of it.
WORTH_A_DRAW = 0.002
WORTH_A_SEARCH = WORTH_A_DRAW / 4


def plainest(pool: Pool, system: Sequence[LinearRows]) -> Blend:
    """Return the cheapest rule for these rows that keeps to `max_drawn_share`, and draws only where that pays.

    If no such rule meets the rows, it is the one that comes closest.
    """
    mixed = solve(pool, system).blend
    system = [*system, *capacity_rows(pool)]
    search = _Search(pool, system, float(_merit(pool, system, pool.expected(mixed)[None])[0]))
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


def _best_single(pool: Pool, system: Sequence[LinearRows], near: Blend) -> tuple[Blend, float]:
    members: Ints = np.flatnonzero(~pool.softness.any(axis=1))
    if pool.width > MOST_WIDTH:  # pairs grow with the square of the groups
        members = np.intersect1d(members, np.r_[near.members, members[-4:], PLAIN])
    merits = _merit(pool, system, pool.tallies[members])
    return Blend.single(members[merits.argmin()]), float(merits.min())


@dataclass(frozen=True)
class _Search:
    """A trust-region search for an even mixture of one or two rules, which ends at the merit `target`."""

    pool: Pool
    system: Sequence[LinearRows]
    target: float

    def descend(self, costs: Floats) -> Blend:
        """`costs` has a line for each rule; of two, the stricter comes first. Every rule on the way joins the pool."""
        blend, merit = self._measure(costs)
        stride, slopes = FIRST_STRIDE, None
        for _ in range(STEPS):
            if stride < LEAST_STRIDE or merit <= self.target + WORTH_A_SEARCH:
                break
            if slopes is None:
                savings = -costs @ self.pool.table
                if not (spread := float(savings.std())):
                    break
                slopes = [self.pool.tally_slopes(own, spread * max(stride / 4, 0.03)) for own in savings]
            trial = costs + self._step(self.pool.tallies[blend.members], slopes, stride * spread)
            trial_blend, trial_merit = self._measure(trial)
            if trial_merit < merit:
                costs, blend, merit, slopes = trial, trial_blend, trial_merit, None
            else:
                stride /= 2.5
        return blend

    def _measure(self, costs: Floats) -> tuple[Blend, float]:
        members = np.array([self.pool.add(own, self.pool.sharp) for own in costs])
        blend = Blend(members, np.full(len(members), 1 / len(members)))
        too_many = max(self.pool.drawn_share(blend) - self.pool.most_drawn, 0.0)
        return blend, float(_merit(self.pool, self.system, self.pool.expected(blend)[None])[0]) + PENALTY * too_many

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
