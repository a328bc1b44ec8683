"""Limits for groups so small that the margin of a sharp threshold uses up all the room.

A group's rate is the mean of its rows' chances, and chances that ramp from 0 to 1 vary less than ones that jump.
So a soft rule's rates are known more exactly, and a blind rule's exactly. The price is decisions by draw.
"""

from dataclasses import dataclass

import numpy as np

from fairness.data.arrays import Array, Floats, Ints
from fairness.mitigation.frontier.aiming import ROUNDS, SETTLED, Aim
from fairness.mitigation.frontier.limits import NEW_ROWS_ALLOWANCE, PICKING_ALLOWANCE, Limit
from fairness.mitigation.frontier.pool import COIN, EVERYBODY, NOBODY, PLAIN, Blend, Pool
from fairness.mitigation.frontier.solver import TOLERANCE, solve


@dataclass(frozen=True)
class _Spread:
    """How much a rule's chances vary within each group, as a share of what yes-or-no decisions would."""

    rates: Floats
    binary: Floats
    share: Floats
    informative: Floats

    @classmethod
    def of(cls, limit: Limit, tallies: Floats, squares: Floats, informative: Floats) -> "_Spread":
        rates = np.clip(limit.rates(tallies), 0, 1)
        # Each row counts as its chance or as 1 - chance; either way, its square is short of it by the same amount.
        variance = np.maximum(rates * (1 - rates) - (tallies - squares) @ np.abs(limit.slopes).T, 0.0)
        unseen = 1 / (limit.effective + 2)  # a small group's rows can look alike by luck
        binary = rates * (1 - rates) + unseen
        return cls(rates, binary, (variance + unseen * informative**2) / binary, informative)

    def variance_factor(self, inflation: Floats) -> Floats:
        return np.maximum(self.share * inflation + NEW_ROWS_ALLOWANCE * self.informative**2, 1e-12)


@dataclass(frozen=True)
class _SoftRows:
    """Each rule brings its own margin. A blend's is at most their weighted mean, so the LP stays linear."""

    limit: Limit
    inflation: Floats
    z: float

    @property
    def bounds(self) -> Floats:
        return np.full(len(self.limit.form.up), self.limit.form.bound)

    @property
    def groups(self) -> int:
        return len(self.limit.groups)

    def sides(self, pool: Pool, members: Ints, rows: Array) -> Floats:
        informative = (members >= PLAIN).astype(float)[:, None]
        spread = _Spread.of(self.limit, pool.tallies[members], pool.squares[members], informative)
        form = self.limit.form.only(rows)
        certainty = self.limit.effective / spread.variance_factor(self.inflation)
        return form.side(spread.rates) + form.margin(spread.rates, certainty, self.z)

    def prices(self, pool: Pool, blend: Blend, rows: Array, duals: Floats) -> tuple[Floats, Floats]:
        """A price on a group's variance adds a square term to each row's cost, whose minimum is a ramp."""
        limit, form, part = self.limit, self.limit.form.only(rows), blend.informative()
        spread = _Spread.of(limit, pool.expected(part), part.weights @ pool.squares[part.members], np.ones(1))
        factor = spread.variance_factor(self.inflation)
        rise, drop = form.reaches(spread.rates, limit.effective / factor, self.z)
        per_square = duals / np.maximum(2 * np.hypot(rise, drop), 1e-12)
        by_factor = np.bincount(
            np.r_[form.up, form.down], np.r_[per_square * rise**2, per_square * drop**2], self.groups
        )
        by_variance = by_factor[: self.groups] / factor * self.inflation / spread.binary
        centred = np.minimum(limit.slopes, 0) - spread.rates[:, None] * limit.slopes
        costs = form.side(np.eye(self.groups)) @ duals @ limit.slopes + 2 * by_variance @ centred
        return costs, 2 * by_variance @ np.abs(limit.slopes)


def soften(aim: Aim) -> Blend | None:
    """The cheapest blend of soft and blind rules that holds on new rows; None if there is none."""
    pool, z = aim.pool, aim.least_z + 0.5
    if (
        aim.margin.held_out
        or not aim.is_linear
        or pool.development.weights is not None
        or pool.development.cohort.strata
    ):
        return None  # the variance of a soft rule's rates is worked out for plain shares of new rows alone
    inflations = [np.full(len(limit.groups), PICKING_ALLOWANCE) for limit in aim.limits]
    found = []
    for _ in range(ROUNDS):
        solution = solve(pool, [_SoftRows(*part, z) for part in zip(aim.limits, inflations, strict=True)])
        if solution.shortfall > TOLERANCE:
            break
        blend = solution.blend
        certainties, latest = _measure(aim, blend)
        deficit = aim.deficit(pool.expected(blend), certainties, z)
        if deficit <= 0:
            found.append(blend)
            if deficit > -SETTLED or len(found) == 3:
                break
        if not found:
            inflations = [np.sqrt(old * new) for old, new in zip(inflations, latest, strict=True)]
        z = max(z + float(np.clip(deficit + SETTLED / 2, -0.5, max(z / 2, 0.5))), aim.least_z / 2)
    blind = [Blend.single(member) for member in range(PLAIN)]
    # A constant may have no ratio; one that relents for a tenth of the rows does.
    blind += [Blend(np.array([constant, COIN]), np.array([0.8, 0.2])) for constant in (NOBODY, EVERYBODY)]
    found += [blend for blend in blind if aim.deficit(pool.expected(blend), _measure(aim, blend)[0], z) <= 0]
    return min(found, key=lambda blend: float(pool.cost(pool.expected(blend))), default=None)


def _measure(aim: Aim, blend: Blend) -> tuple[list[Floats], list[Floats]]:
    """Per limit, the blend's effective sizes, and by what factor its variance exceeds that of sampling alone."""
    pool = aim.pool
    chances = pool.chances(blend)
    tally, squares = pool.tally(chances), pool.tally(chances**2)
    # Identical rows share a draw, so their luck does not average out on new rows.
    shared_draws, disagreement = pool.tally(chances * (1 - chances) * pool.twins), pool.disagreement(blend)
    certainties: list[Floats] = []
    inflations: list[Floats] = []
    for limit in aim.limits:
        spread = _Spread.of(limit, tally, squares, np.array(blend.informative_share))
        added = (np.abs(limit.slopes) @ shared_draws + limit.refit_variance(disagreement)) / spread.binary
        inflations.append(PICKING_ALLOWANCE + np.minimum(added / np.maximum(spread.share, 1e-6), 100))
        certainties.append(limit.effective / (spread.variance_factor(np.array(PICKING_ALLOWANCE)) + added))
    return certainties, inflations
