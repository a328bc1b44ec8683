"""Search for rules with more or less of a margin, and estimate the chance that their limits hold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtri

from fairness.assessment.power import normals
from fairness.constraints import PRECISION, Requirement
from fairness.data.arrays import Array, Floats, Ints
from fairness.mitigation.frontier.columns import MOST_PRICED_GROUPS
from fairness.mitigation.frontier.guards import capacity_rows, guard_rows
from fairness.mitigation.frontier.margins import (
    NEW_ROWS_ALLOWANCE,
    PICKING_ALLOWANCE,
    Margin,
    RateConstraint,
    RateRows,
    constraints_of,
)
from fairness.mitigation.frontier.pool import COIN, EVERYBODY, NOBODY, PLAIN, Pool, RuleMixture
from fairness.mitigation.frontier.program import TOLERANCE, LinearRows, Rows, Solution
from fairness.mitigation.frontier.solver import derandomize, solve

ROUNDS = 12
SETTLED = 0.08  # standard errors of spare margin that are not worth another round
PATH_LENGTH = 14
SAFEST_Z = 3.0
SAFEST_RISK = 0.03  # that any inequality of the safest rule breaks, by Bonferroni's bound
MOST_ROOM_TAKEN = 0.97


class RuleSearch:
    """The search for rules that meet `requirements` with a `margin`, and keep the guards unless told otherwise."""

    def __init__(self, pool: Pool, requirements: Sequence[Requirement], margin: Margin, guarded: bool = True) -> None:
        self.pool, self.margin, self.level = pool, margin, margin.level
        self._limits = {requirement: constraints_of(requirement, pool, margin) for requirement in requirements}
        self.least_z = float(ndtri(margin.level))
        self._nonlinear = [item for item in requirements if PRECISION in item.definition.rates]
        with_allowance = [limit.requirement for limit in self.limits if limit.allowance is not None]
        self._moving = list(dict.fromkeys(self._nonlinear + with_allowance))  # their limits differ from rule to rule
        self._guards = guard_rows(pool, self.limits) if guarded else capacity_rows(pool)

    def solve(self, system: Sequence[Rows]) -> Solution:
        """Return the cheapest mixture that meets these rows and the guards."""
        return solve(self.pool, [*system, *self._guards] if system else [])

    def derandomize(self, system: Sequence[LinearRows]) -> RuleMixture:
        """Like `solve`, with a rule that draws little or nothing."""
        return derandomize(self.pool, [*system, *self._guards] if system else [])

    @property
    def limits(self) -> list[RateConstraint]:
        """The requirements as linear rows; those on precision around the rule last given to `centre_on`."""
        return [limit for limits in self._limits.values() for limit in limits]

    @property
    def is_linear(self) -> bool:
        """Whether every rate is linear in the decisions, which precision is not."""
        return not self._nonlinear

    def centre_on(self, mixture: RuleMixture) -> None:
        """Make the limits on precision, and what gaps in the data could hide, exact at this rule."""
        self._limits |= {
            item: constraints_of(item, self.pool, self.margin, self.pool.decisions(mixture)) for item in self._moving
        }

    def _fixed_point(self, find: Callable[[], RuleMixture], rounds: int) -> RuleMixture:
        """Search for the common precision by solving again around each answer, as Newton's method does."""
        for _ in range(1 if self.is_linear else rounds):
            mixture = find()
            self.centre_on(mixture)
        return mixture

    def certainties(self, mixture: RuleMixture) -> list[Floats]:
        """Return, per limit, the effective sizes with which the mixture's rates on new rows are known."""
        self.centre_on(mixture)
        tally, disagreement = self.pool.expected(mixture), self.pool.disagreement(mixture)
        return [limit.certainty(tally, disagreement) for limit in self.limits]

    def allowance_share(self) -> float:
        """Return the largest share of a limit's room that blanks and repeats take."""
        shares = [
            limit.allowance / np.maximum(limit.room(limit.rates(self.pool.tallies[PLAIN])), 1e-9)
            for limit in self.limits
            if limit.allowance is not None
        ]
        return max((float(each.max()) for each in shares), default=0.0)

    def meets_limits(self, mixture: RuleMixture) -> bool:
        """Return whether the mixture's rates on these rows are within the limits, with no margin."""
        tally = self.pool.expected(mixture)
        return all(limit.form.may_hold(limit.rates(tally)) for limit in self.limits)

    def deficit(self, tally: Floats, certainties: Sequence[Floats], z: float) -> float:
        """Return the standard errors by which all rows must tighten to hold together; at most 0 when they do."""
        return float(np.quantile(self._overshoots(tally, certainties, z), self.level))

    def _overshoots(self, tally: Floats, certainties: Sequence[Floats], z: float) -> Floats:
        """Simulating the rows jointly counts only the pairs that are near their limit, which Bonferroni cannot."""
        overshoots = []
        for part, (limit, certainty) in enumerate(zip(self.limits, certainties, strict=True)):
            rates = np.clip(limit.rates(tally), 0, 1)
            slack = limit.slack(tally, certainty, z) + z * limit.form.standard_error(rates, certainty)
            overshoots.append(limit.form.worst_overshoot(rates, certainty, slack, normals(part, len(rates))))
        worst: Floats = np.max(overshoots, axis=0)
        return worst

    def chance(self, mixture: RuleMixture) -> float:
        """Return the chance that the mixture's limits hold together."""
        if not self.limits:
            return 1.0
        certainties, tallies = self.certainties(mixture), [self.pool.expected(mixture)]
        if self.pool.drawn_share(mixture):
            tallies.append(self.pool.as_drawn(mixture))
        chance = min(self._chance_at(tally, certainties) for tally in tallies)
        if not self._checks_served_fit:
            return chance
        return min(chance, self.chance_as_served(self.pool.rule(mixture).chance_at(self.pool.scores.served)))

    def _chance_at(self, tally: Floats, certainties: Sequence[Floats]) -> float:
        return float((self._overshoots(tally, certainties, self.least_z) <= 0).mean()) if self.limits else 1.0

    @property
    def _checks_served_fit(self) -> bool:
        """Not where it knows its rows by heart, nor where held-out rows will test it anyway."""
        return not self.margin.held_out and self.pool.overfit_discount >= 1

    def chance_as_served(self, served: Array) -> float:
        """Return the chance that the served fit's own decisions on these rows give; 1 where they have no say.

        An unsteady learner, such as a tree, moves whole blocks of rows from fit to fit, and the fold fits cannot show
        which way. Its own rows can.
        """
        if not self._checks_served_fit:
            return 1.0
        tally = self.pool.tally(served)
        return self._chance_at(tally, [limit.certainty(tally, np.zeros((2, len(tally)))) for limit in self.limits])

    def chance_of(self, out_of_sample: Array, served: Array) -> float:
        """Like `chance`, for a model outside the pool: its decisions by the fold fits, and by the fit to be served."""
        self._limits |= {item: constraints_of(item, self.pool, self.margin, out_of_sample) for item in self._moving}
        tally, disagreement = self.pool.tally(out_of_sample), self.pool.disagreement_of(out_of_sample, served)
        certainties = [limit.certainty(tally, disagreement) for limit in self.limits]
        return self._chance_at(tally, certainties)

    def path(self) -> list[RuleMixture]:
        """Return rules from the widest margin that leaves room for a model, in even steps, down to none."""
        if not self.limits:
            return [RuleMixture.single(PLAIN)]
        reference = self.best_effort()
        tally, certainties = self.pool.expected(reference), self.certainties(reference)
        # The more pairs there are, the further the unluckiest strays.
        z = max(SAFEST_Z, -float(ndtri(SAFEST_RISK / sum(len(limit.form.up) for limit in self.limits))))
        widest = [
            limit.affordable_margin(tally, certainty, z, MOST_ROOM_TAKEN)
            for limit, certainty in zip(self.limits, certainties, strict=True)
        ]

        def rule_at(share: float) -> RuleMixture:
            pairs = zip(self.limits, widest, strict=True)
            return self.derandomize([limit.at_most(limit.form.bound - share * wide) for limit, wide in pairs])

        # From the loosest, so that each search starts near the last.
        return [self._fixed_point(partial(rule_at, share), 2) for share in np.linspace(0, 1, PATH_LENGTH)][::-1]

    def assured(self) -> RuleMixture | None:
        """Return the cheapest rule found that holds with the chance `level`, or None.

        Unlike the path, it allows for how the margins change with the rates.
        """
        mixture = RuleMixture.single(PLAIN)
        if self.chance(mixture) >= self.level:
            return mixture
        if (found := self._cheapest_mixture()) is None:
            return None
        mixture, z = found
        for extra in (0.0, 0.15, 0.4, 0.8):
            mixture = self.derandomize(self._with_margins(mixture, z + extra))
            if self.chance(mixture) >= self.level:
                return mixture
        return None

    def lottery(self) -> RuleMixture | None:
        """Like `assured`, but with any share of rows decided by a draw."""
        found = self._cheapest_mixture()
        return found[0] if found else None

    def _with_margins(self, near: RuleMixture, z: float) -> list[RateRows]:
        tally = self.pool.expected(near)
        certainties = self.certainties(near)
        return [
            limit.with_margin(tally, certainty, z) for limit, certainty in zip(self.limits, certainties, strict=True)
        ]

    def _cheapest_mixture(self) -> tuple[RuleMixture, float] | None:
        """The cheapest mixture that holds, and the margin in standard errors at which it was found."""
        found: list[tuple[float, float, RuleMixture]] = []
        z, shortfall, mixture = self.least_z + 0.04, np.inf, self.best_effort()
        for _ in range(ROUNDS if self.limits else 0):
            solution = self.solve(self._with_margins(mixture, z))
            before, after = (float(self.pool.cost(self.pool.expected(each))) for each in (mixture, solution.mixture))
            mixture = solution.mixture
            if solution.shortfall > TOLERANCE:
                if found or solution.shortfall > 0.97 * shortfall:
                    break
                shortfall = solution.shortfall
                continue
            deficit = self.deficit(self.pool.expected(mixture), self.certainties(mixture), z)
            if deficit <= 0:
                found.append((after, z, mixture))
                if deficit > -SETTLED and before - after < 1e-3:
                    break
            z = max(z + deficit + SETTLED / 2, self.least_z / 2)
            shortfall = np.inf
        if not found:
            return None
        _, z, mixture = min(found, key=lambda entry: entry[0])
        return mixture, z

    def with_margins_up_to(self, share: float, z: float = SAFEST_Z, near: RuleMixture | None = None) -> list[RateRows]:
        """Return the limits with margins of `z` standard errors, each cut to this share of its room."""
        near = near or RuleMixture.single(PLAIN)
        tally, certainties = self.pool.expected(near), self.certainties(near)
        return [
            limit.at_most(limit.form.bound - limit.affordable_margin(tally, certainty, z, share))
            for limit, certainty in zip(self.limits, certainties, strict=True)
        ]

    def best_effort(self, share: float = 0.5, z: float | None = None) -> RuleMixture:
        """Return the best mixture whose margins take at most `share` of the room. It carries no assurance."""
        mixture = RuleMixture.single(PLAIN)
        for _ in range(1 if self.is_linear else 5):
            mixture = self.solve(self.with_margins_up_to(share, z or self.least_z, mixture)).mixture
        self.centre_on(mixture)
        return mixture


@dataclass(frozen=True)
class _Variance:
    """How much a rule's chances vary within each group, as a share of what yes-or-no decisions would."""

    rates: Floats
    binary: Floats
    share: Floats
    informative: Floats

    @classmethod
    def of(cls, limit: RateConstraint, tallies: Floats, squares: Floats, informative: Floats) -> "_Variance":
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
    """Each rule brings its own margin. A mixture's is at most their weighted mean, so the LP stays linear."""

    limit: RateConstraint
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
        spread = _Variance.of(self.limit, pool.tallies[members], pool.squares[members], informative)
        form = self.limit.form.only(rows)
        certainty = self.limit.effective / spread.variance_factor(self.inflation)
        return form.side(spread.rates) + form.margin(spread.rates, certainty, self.z)

    def prices(self, pool: Pool, mixture: RuleMixture, rows: Array, duals: Floats) -> tuple[Floats, Floats]:
        """A price on a group's variance adds a square term to each row's cost, whose minimum is a ramp."""
        limit, form, part = self.limit, self.limit.form.only(rows), mixture.informative()
        spread = _Variance.of(limit, pool.expected(part), part.weights @ pool.squares[part.members], np.ones(1))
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


def soft_thresholds(search: RuleSearch) -> RuleMixture | None:
    """Return the cheapest mixture of soft and blind rules that holds on new rows; None if there is none.

    It is for groups so small that the margin of a sharp threshold uses up all the room. A group's rate is the mean of
    its rows' chances, and chances that ramp from 0 to 1 vary less than ones that jump. The price is decisions by draw.
    """
    pool, z = search.pool, search.least_z + 0.5
    if (
        search.margin.held_out
        or not search.is_linear
        or pool.development.weights is not None
        or pool.development.cohort.strata
    ):
        return None  # the variance of a soft rule's rates is worked out for plain shares of new rows alone
    if any(len(limit.groups) > MOST_PRICED_GROUPS for limit in search.limits):
        return None
    inflations = [np.full(len(limit.groups), PICKING_ALLOWANCE) for limit in search.limits]
    found = []
    for _ in range(ROUNDS):
        solution = search.solve([_SoftRows(*part, z) for part in zip(search.limits, inflations, strict=True)])
        if solution.shortfall > TOLERANCE:
            break
        mixture = solution.mixture
        certainties, latest = _measure(search, mixture)
        deficit = search.deficit(pool.expected(mixture), certainties, z)
        if deficit <= 0:
            found.append(mixture)
            if deficit > -SETTLED or len(found) == 3:
                break
        if not found:
            inflations = [np.sqrt(old * new) for old, new in zip(inflations, latest, strict=True)]
        z = max(z + float(np.clip(deficit + SETTLED / 2, -0.5, max(z / 2, 0.5))), search.least_z / 2)
    blind = [RuleMixture.single(member) for member in range(PLAIN)]
    # A constant may have no ratio; one that relents for a tenth of the rows does.
    blind += [RuleMixture(np.array([constant, COIN]), np.array([0.8, 0.2])) for constant in (NOBODY, EVERYBODY)]
    found += [
        mixture for mixture in blind if search.deficit(pool.expected(mixture), _measure(search, mixture)[0], z) <= 0
    ]
    return min(found, key=lambda mixture: float(pool.cost(pool.expected(mixture))), default=None)


def _measure(search: RuleSearch, mixture: RuleMixture) -> tuple[list[Floats], list[Floats]]:
    """Per limit, the mixture's effective sizes, and by what factor its variance exceeds that of sampling alone."""
    pool = search.pool
    chances = pool.chances(mixture)
    tally, squares = pool.tally(chances), pool.tally(chances**2)
    # Identical rows share a draw, so their luck does not average out on new rows.
    shared_draws, disagreement = pool.tally(chances * (1 - chances) * pool.twins), pool.disagreement(mixture)
    certainties: list[Floats] = []
    inflations: list[Floats] = []
    for limit in search.limits:
        spread = _Variance.of(limit, tally, squares, np.array(mixture.informative_share))
        added = (np.abs(limit.slopes) @ shared_draws + limit.refit_variance(disagreement)) / spread.binary
        inflations.append(PICKING_ALLOWANCE + np.minimum(added / np.maximum(spread.share, 1e-6), 100))
        certainties.append(limit.effective / (spread.variance_factor(np.array(PICKING_ALLOWANCE)) + added))
    return certainties, inflations
