"""Find the cheapest rule that meets some linear inequalities. Margins are the caller's business.

`solve` finds the best mixture of rules: by a threshold for each group where the pool allows it, and else by column
generation. `derandomize` then prefers one threshold to that mixture, which decides people by a draw. The best single
threshold may not be among those that the mixture holds, so a trust-region search looks for it directly. The same search
finds the best rule that draws a little: a strict and a lenient threshold, with an even chance for the few rows between.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairness.data.arrays import Floats, Ints
from fairness.mitigation.frontier.columns import generate_columns
from fairness.mitigation.frontier.pool import PLAIN, Pool, RuleMixture
from fairness.mitigation.frontier.program import PENALTY, LinearRows, Program, Rows, Solution
from fairness.mitigation.frontier.thresholds import CLOSE, ThresholdProgram

STEPS = 16
FIRST_STRIDE, LEAST_STRIDE = 0.25, 0.004  # in units of the spread of the rows' savings
MOST_WIDTH = 100  # past about 50 groups the search costs more than it finds
# In mean cost: a draw has to save more than this, and a search is worth making for a quarter of it.
WORTH_A_DRAW = 0.002
WORTH_A_SEARCH = WORTH_A_DRAW / 4


def solve(pool: Pool, system: Sequence[Rows]) -> Solution:
    """Return the cheapest mixture that meets the rows. Its rules join the pool."""
    if not system:
        return Solution(RuleMixture.single(PLAIN), 0.0)
    linear = [rows for rows in system if isinstance(rows, LinearRows)]
    if pool.cuts and len(linear) == len(system):
        return ThresholdProgram(pool, linear).solve()
    return generate_columns(pool, system)


def derandomize(pool: Pool, system: Sequence[LinearRows]) -> RuleMixture:
    """Return the cheapest rule for these rows that keeps to `max_drawn_share`, and draws only where that pays.

    If no such rule meets the rows, it is the one that comes closest.
    """
    by_group = ThresholdProgram(pool, system) if pool.cuts and system else None
    mixed = (by_group.solve() if by_group else solve(pool, system)).mixture
    search = _TrustRegion(pool, system, float(_merit(pool, system, pool.expected(mixed)[None])[0]))
    part, near = mixed.informative(), mixed.members
    start = centre = part.weights @ pool.costs[part.members]
    if by_group:
        if pool.most_drawn and not pool.may_serve(mixed):
            by_group.narrow(0.9 * pool.most_drawn)
            mixed = by_group.mixture()
        by_group.narrow(CLOSE)
        near = by_group.singles()
        start = pool.costs[near[0]]
    single, merit = _best_single(pool, system, near)
    if merit > search.target + WORTH_A_SEARCH and pool.width <= MOST_WIDTH:
        search.descend(start[None])
        single, merit = _best_single(pool, system, near)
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


def _best_single(pool: Pool, system: Sequence[LinearRows], near: Ints) -> tuple[RuleMixture, float]:
    members: Ints = np.flatnonzero(~pool.softness.any(axis=1))
    if pool.width > MOST_WIDTH:  # pairs grow with the square of the groups
        members = np.intersect1d(members, np.r_[near, members[-4:], PLAIN])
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
                savings = np.array([self.pool.savings(own) for own in costs])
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
        moves = [rows.gradients(np.arange(len(rows.bounds))) @ mean_slopes for rows in self.system]
        room = [-rows.excess(tallies.mean(axis=0)[None])[0] for rows in self.system]
        if len(slopes) == 2:
            # The rows between the two rules are the drawn ones, as long as the stricter stays the stricter.
            rows_in_all = len(self.pool.development.labels)
            between = (tallies[1] - tallies[0]) / rows_in_all
            widening = np.hstack([-slopes[0], slopes[1]]) * reach / rows_in_all
            moves.append(np.vstack([widening[:2].sum(axis=0), -widening[2:]]))
            room.append(np.r_[0.9 * self.pool.most_drawn - between[:2].sum(), between[2:]])
        gains, width = self.pool.cost(mean_slopes.T), mean_slopes.shape[1]
        # A move is split into its two signs, with a small price on each, so that costs that do nothing stay put.
        friction = 0.02 * np.abs(gains).max() + 1e-9
        program, step = Program([len(each) for each in room]), np.zeros(width)
        program.cap(program.add_columns(np.r_[gains + friction, friction - gains]), np.ones(2 * width))
        shortfalls: Floats = np.zeros(len(room))
        is_solved = False
        while True:
            broken = [program.admit(part, own @ step - room[part] - shortfalls[part]) for part, own in enumerate(moves)]
            if is_solved and not any(map(len, broken)):
                return reach * step.reshape(len(slopes), -1)
            for part, rows in enumerate(broken):
                program.add_limits(part, np.c_[moves[part][rows], -moves[part][rows]], room[part][rows])
            shortfalls, rises, falls = np.split(program.solve().values, [len(room), len(room) + width])
            step, is_solved = rises - falls, True
