"""The guards as inequalities on a rule's tally, so that the search plans within them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairness.constraints import ERROR, PRECISION
from fairness.data.arrays import Array, Floats, Ints
from fairness.mitigation.frontier.margins import RateConstraint
from fairness.mitigation.frontier.pool import PLAIN, Pool, RuleMixture
from fairness.training.guards import LEAST_LIFT, LEAST_NARROWING

SHARE_TOLERANCE = 0.005  # of a capacity
# A rule that breaks a guard cannot win, so where not all rows can be met, it is a limit's margin that gives way.
PRIORITY = 10.0
PLANNED_LIFT = 2 * LEAST_LIFT  # some to spare for other rows


@dataclass(frozen=True)
class TallyRows:
    """Rows of `slopes @ tally <= bounds`."""

    slopes: Floats
    bounds: Floats
    grain: float
    groups: int = 1

    def excess(self, tallies: Floats) -> Floats:
        """Return by how much each tally breaks each row."""
        return tallies @ self.slopes.T - self.bounds

    def gradients(self, rows: Array) -> Floats:
        """Return how these rows move with each entry of the tally."""
        gradients: Floats = self.slopes[rows]
        return gradients

    def sides(self, pool: Pool, members: Ints, rows: Array) -> Floats:
        """Return the left-hand sides: a line per member, a column per row."""
        sides: Floats = pool.tallies[members] @ self.slopes[rows].T
        return sides

    def prices(self, pool: Pool, mixture: RuleMixture, rows: Array, duals: Floats) -> tuple[Floats, Floats]:
        """Return what these duals add to the next rule's costs and softness."""
        return duals @ self.slopes[rows], pool.sharp


def guard_rows(pool: Pool, limits: Sequence[RateConstraint]) -> list[TallyRows]:
    """Return the rows that keep the volume, and that lift the worst-off group wherever a gap narrows."""
    development, rows = pool.development, capacity_rows(pool)
    if pool.baseline is None:
        return rows
    if not rows and development.guards.max_volume_change < 1:
        rows.append(_selecting(pool, *development.volume_range(pool.baseline)))
    before = pool.tally(pool.baseline)
    for limit in limits:
        is_guarded = limit.requirement.definition.is_parity and limit.rate != PRECISION  # which is not linear
        if is_guarded and development.guards.refuses_levelling_down(limit.requirement.constraint):
            rows += _lifting(pool, limit, before)
    return rows


def capacity_rows(pool: Pool) -> list[TallyRows]:
    """Return the rows of the capacity, if there is one. Where scores tie, they allow the plain rule's miss."""
    if not (share := pool.development.select_share):
        return []
    slack = max(SHARE_TOLERANCE * share, abs(pool.selected_share(RuleMixture.single(PLAIN)) - share))
    return [_selecting(pool, share - slack, share + slack)]


def _selecting(pool: Pool, least: float, most: float) -> TallyRows:
    everyone = pool.sizes[:2].sum()
    selected = PRIORITY * np.r_[1.0, 1.0, np.zeros(len(pool.sizes) - 2)] / everyone
    return TallyRows(np.array([selected, -selected]), PRIORITY * np.array([most, -least]), PRIORITY * 3 / everyone)


def _lifting(pool: Pool, limit: RateConstraint, before: Floats) -> list[TallyRows]:
    """For each group: its rise above the old lowest rate is at least a share of that rise plus the best-off's fall."""
    flipped = pool.development.criteria.limit_of(limit.requirement).flips(limit.rate.counts_selections)
    is_harm = limit.rate == ERROR or (pool.development.criteria.adverse and not flipped)
    sign = -1.0 if is_harm else 1.0
    slopes, offsets, old = sign * limit.slopes, sign * limit.offsets, sign * limit.rates(before)
    if np.ptp(old) < LEAST_NARROWING:
        return []
    best = int(old.argmax())
    rises = (1 - PLANNED_LIFT) * slopes + PLANNED_LIFT * slopes[best]
    bounds = (1 - PLANNED_LIFT) * (offsets - old.min()) + PLANNED_LIFT * (offsets[best] - old[best])
    grain = PRIORITY * PLANNED_LIFT * LEAST_NARROWING
    return [TallyRows(-PRIORITY * rises, PRIORITY * bounds + grain, grain, groups=0)]
