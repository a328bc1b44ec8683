"""Rules with more or less margin, and the chance that each one's limits hold, on new rows or at the gate."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.special import expit, logit, ndtri

from fairness.assessment.power import normals
from fairness.constraints import PRECISION, Requirement
from fairness.data.arrays import Array, Floats
from fairness.mitigation.frontier.capacity import selecting
from fairness.mitigation.frontier.limits import Limit, Margin, RateRows, limits_of
from fairness.mitigation.frontier.pool import PLAIN, Blend, Pool
from fairness.mitigation.frontier.solver import TOLERANCE, solve
from fairness.mitigation.frontier.thresholds import plainest

ROUNDS = 12
SETTLED = 0.08  # standard errors of spare margin that are not worth another round
RUNGS = 14
SAFEST_Z = 3.0
MOST_ROOM_TAKEN = 0.97


class Aim:
    """The search for rules that meet `requirements` with a `margin`."""

    def __init__(self, pool: Pool, requirements: Sequence[Requirement], margin: Margin) -> None:
        self.pool, self.margin, self.level = pool, margin, margin.level
        self._limits = {requirement: limits_of(requirement, pool, margin) for requirement in requirements}
        self.least_z = float(ndtri(margin.level))
        self._curved = [item for item in requirements if PRECISION in item.definition.rates]
        in_doubt = [limit.requirement for limit in self.limits if limit.allowance is not None]
        self._moving = list(dict.fromkeys(self._curved + in_doubt))  # their limits differ from rule to rule

    @property
    def limits(self) -> list[Limit]:
        """The requirements as linear rows; those on precision around the rule last given to `centre_on`."""
        return [limit for limits in self._limits.values() for limit in limits]

    @property
    def is_linear(self) -> bool:
        """Whether every rate is linear in the decisions, which precision is not."""
        return not self._curved

    def centre_on(self, blend: Blend) -> None:
        """Make the limits on precision, and what gaps in the data could hide, exact at this rule."""
        self._limits |= {
            item: limits_of(item, self.pool, self.margin, self.pool.decisions(blend)) for item in self._moving
        }

    def _settled(self, find: Callable[[], Blend], rounds: int) -> Blend:
        """Search for the common precision by solving again around each answer, as Newton's method does."""
        for _ in range(1 if self.is_linear else rounds):
            blend = find()
            self.centre_on(blend)
        return blend

    def certainties(self, blend: Blend) -> list[Floats]:
        """Return, per limit, the effective sizes with which the blend's rates on new rows are known."""
        self.centre_on(blend)
        tally, disagreement = self.pool.expected(blend), self.pool.disagreement(blend)
        return [limit.certainty(tally, disagreement) for limit in self.limits]

    def allowance_share(self) -> float:
        """Return the largest share of a limit's room that blanks and repeats take."""
        shares = [
            limit.allowance / np.maximum(limit.room(limit.rates(self.pool.tallies[PLAIN])), 1e-9)
            for limit in self.limits
            if limit.allowance is not None
        ]
        return max((float(each.max()) for each in shares), default=0.0)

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

    def chance(self, blend: Blend) -> float:
        """Return the chance that the blend's limits hold together."""
        if not self.limits:
            return 1.0
        certainties, tallies = self.certainties(blend), [self.pool.expected(blend)]
        if self.pool.drawn_share(blend):
            tallies.append(self.pool.as_drawn(blend))
        return min(float((self._overshoots(tally, certainties, self.least_z) <= 0).mean()) for tally in tallies)

    def chance_of(self, out_of_sample: Array, served: Array) -> float:
        """Like `chance`, for a model outside the pool: its decisions by the fold fits, and by the fit to be served."""
        self._limits |= {item: limits_of(item, self.pool, self.margin, out_of_sample) for item in self._moving}
        tally, disagreement = self.pool.tally(out_of_sample), self.pool.disagreement_of(out_of_sample, served)
        certainties = [limit.certainty(tally, disagreement) for limit in self.limits]
        return float((self._overshoots(tally, certainties, self.least_z) <= 0).mean()) if self.limits else 1.0

    def ladder(self) -> list[Blend]:
        """Return rules from the widest margin that leaves room for a model, in even steps, down to none."""
        if not self.limits:
            return [Blend.single(PLAIN)]
        reference = self.attempt()
        tally, certainties = self.pool.expected(reference), self.certainties(reference)
        widest = [
            limit.affordable_margin(tally, certainty, SAFEST_Z, MOST_ROOM_TAKEN)
            for limit, certainty in zip(self.limits, certainties, strict=True)
        ]

        def rung(share: float) -> Blend:
            pairs = zip(self.limits, widest, strict=True)
            return plainest(self.pool, [limit.at_most(limit.form.bound - share * wide) for limit, wide in pairs])

        # From the loosest, so that each search starts near the last.
        return [self._settled(partial(rung, share), 2) for share in np.linspace(0, 1, RUNGS)][::-1]

    def shifted(self, near: Blend, log_odds: float) -> Blend:
        """Return the rule with the widest margins that selects more rows than `near`, or fewer, by these log odds.

        Rates near 0 or 1 vary less, and so does a ratio of high rates. So such a rule can be likelier to hold.
        """
        before = logit(np.clip(self.pool.selected_share(near), 0.001, 0.999))
        least, most = sorted(expit(before + log_odds * np.array([0.9, 1.3])))
        capacity = selecting(self.pool, (least + most) / 2, (most - least) / 2)
        return plainest(self.pool, [*self.with_margins_up_to(MOST_ROOM_TAKEN, near=near), capacity])

    def assured(self) -> Blend | None:
        """Return the cheapest rule found that holds with the chance `level`, or None.

        Unlike the ladder, this search also moves the rates to where their margins are narrower, as a ratio of low
        rates needs.
        """
        blend = Blend.single(PLAIN)
        if self.chance(blend) >= self.level:
            return blend
        if (found := self._mixture()) is None:
            return None
        blend, z = found
        for extra in (0.0, 0.15, 0.4, 0.8):
            blend = plainest(self.pool, self._with_margins(blend, z + extra))
            if self.chance(blend) >= self.level:
                return blend
        return None

    def lottery(self) -> Blend | None:
        """Like `assured`, but with any share of rows decided by a draw."""
        found = self._mixture()
        return found[0] if found else None

    def _with_margins(self, near: Blend, z: float) -> list[RateRows]:
        tally = self.pool.expected(near)
        certainties = self.certainties(near)
        return [
            limit.with_margin(tally, certainty, z) for limit, certainty in zip(self.limits, certainties, strict=True)
        ]

    def _mixture(self) -> tuple[Blend, float] | None:
        """The cheapest mixture that holds, and the margin in standard errors at which it was found."""
        found: list[tuple[float, float, Blend]] = []
        z, shortfall, blend = self.least_z + 0.04, np.inf, self.attempt()
        for _ in range(ROUNDS if self.limits else 0):
            solution = solve(self.pool, self._with_margins(blend, z))
            before, after = (float(self.pool.cost(self.pool.expected(each))) for each in (blend, solution.blend))
            blend = solution.blend
            if solution.shortfall > TOLERANCE:
                if found or solution.shortfall > 0.97 * shortfall:
                    break
                shortfall = solution.shortfall
                continue
            deficit = self.deficit(self.pool.expected(blend), self.certainties(blend), z)
            if deficit <= 0:
                found.append((after, z, blend))
                if deficit > -SETTLED and before - after < 1e-3:
                    break
            z = max(z + deficit + SETTLED / 2, self.least_z / 2)
            shortfall = np.inf
        if not found:
            return None
        _, z, blend = min(found, key=lambda entry: entry[0])
        return blend, z

    def with_margins_up_to(self, share: float, z: float = SAFEST_Z, near: Blend | None = None) -> list[RateRows]:
        """Return the limits with margins of `z` standard errors, each cut to this share of its room."""
        near = near or Blend.single(PLAIN)
        tally, certainties = self.pool.expected(near), self.certainties(near)
        return [
            limit.at_most(limit.form.bound - limit.affordable_margin(tally, certainty, z, share))
            for limit, certainty in zip(self.limits, certainties, strict=True)
        ]

    def attempt(self, share: float = 0.5, z: float | None = None) -> Blend:
        """Return the best mixture whose margins take at most `share` of the room. It carries no assurance."""
        blend = Blend.single(PLAIN)
        for _ in range(1 if self.is_linear else 5):
            blend = solve(self.pool, self.with_margins_up_to(share, z or self.least_z, blend)).blend
        self.centre_on(blend)
        return blend
