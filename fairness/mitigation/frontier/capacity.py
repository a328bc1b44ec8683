"""`select_share` as two linear rows: no fewer, and no more, than about that share of the rows is selected."""

from dataclasses import dataclass

import numpy as np

from fairness.data.arrays import Array, Floats, Ints
from fairness.mitigation.frontier.pool import PLAIN, Blend, Pool

TOLERANCE = 0.005  # of the share


@dataclass(frozen=True)
class CapacityRows:
    """Rows `slopes @ tally <= bounds`, for the solver."""

    slopes: Floats
    bounds: Floats
    grain: float
    groups: int = 1

    def excess(self, tallies: Floats) -> Floats:
        """Return by how much each tally selects too many, and too few."""
        return tallies @ self.slopes.T - self.bounds

    def moves(self, slopes: Floats) -> Floats:
        """Return how the rows move if the tally moves by each column of `slopes`."""
        return self.slopes @ slopes

    def sides(self, pool: Pool, members: Ints, rows: Array) -> Floats:
        """Return the left-hand sides: a line per member, a column per row."""
        sides: Floats = pool.tallies[members] @ self.slopes[rows].T
        return sides

    def prices(self, pool: Pool, blend: Blend, rows: Array, duals: Floats) -> tuple[Floats, Floats]:
        """Return what these duals add to the next rule's costs and softness."""
        return duals @ self.slopes[rows], pool.sharp


def capacity_rows(pool: Pool) -> list[CapacityRows]:
    """Return the rows of the capacity, if there is one. Where scores tie, they allow the plain rule's miss."""
    if not (share := pool.development.select_share):
        return []
    slack = max(TOLERANCE * share, abs(pool.selected_share(Blend.single(PLAIN)) - share))
    return [selecting(pool, share, slack)]


def selecting(pool: Pool, share: float, slack: float) -> CapacityRows:
    """Return the rows of a rule that selects this share of the rows, give or take `slack`."""
    everyone = pool.sizes[:2].sum()
    selected = np.r_[1.0, 1.0, np.zeros(len(pool.sizes) - 2)] / everyone
    return CapacityRows(np.array([selected, -selected]), np.array([share + slack, slack - share]), 3 / everyone)
