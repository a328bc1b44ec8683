"""Find the cheapest rule whose limits hold with a stated chance, on new rows or at the gate."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from fairness.assessment.forecast import normals
from fairness.constraints import Requirement
from fairness.data.arrays import Floats
from fairness.mitigation.frontier.limits import limits_of
from fairness.mitigation.frontier.pool import PLAIN, Blend, Pool
from fairness.mitigation.frontier.solver import TOLERANCE, solve

ROUNDS = 12
SETTLED = 0.08  # standard errors of spare margin that are not worth another round


class Aim:
    def __init__(self, pool: Pool, requirements: Sequence[Requirement], level: float) -> None:
        self.pool, self.level = pool, level
        self.limits = [limit for requirement in requirements for limit in limits_of(requirement, pool)]
        self.least_z = float(ndtri(level))

    def certainties(self, blend: Blend) -> list[Floats]:
        tally, disagreement = self.pool.expected(blend), self.pool.disagreement(blend)
        return [limit.certainty(tally, disagreement) for limit in self.limits]

    def deficit(self, tally: Floats, certainties: Sequence[Floats], z: float) -> float:
        """The standard errors by which all rows must tighten to hold together; at most 0 when they do.

        Simulating the rows jointly counts only the pairs that are near their limit, which Bonferroni cannot.
        """
        overshoots = []
        for part, (limit, certainty) in enumerate(zip(self.limits, certainties, strict=True)):
            rates = np.clip(limit.rates(tally), 0, 1)
            slack = limit.slack(tally, certainty, z) + z * limit.form.standard_error(rates, certainty)
            overshoots.append(limit.form.worst_overshoot(rates, certainty, slack, normals(part, len(rates))))
        return float(np.quantile(np.max(overshoots, axis=0), self.level))

    def holds(self, blend: Blend, z: float) -> bool:
        certainties = self.certainties(blend)
        if self.deficit(self.pool.expected(blend), certainties, z) > 0:
            return False
        # Identical rows share a draw, so the realised rates can stay apart from the mixture's on new rows too.
        return len(blend.members) == 1 or self._realised_holds(blend, certainties, z)

    def _realised_holds(self, blend: Blend, certainties: Sequence[Floats], z: float) -> bool:
        return self.deficit(self.pool.tally(self.pool.decisions(blend)), certainties, z) <= 0

    def assured(self) -> Blend | None:
        """None when no rule was found that holds."""
        blend = Blend.single(PLAIN)
        if not self.limits or self.holds(blend, self.least_z):
            return blend
        found: list[tuple[float, float, Blend]] = []
        z, shortfall = self.least_z + 0.04, np.inf
        blend = self.attempt()
        certainties = self.certainties(blend)
        for _ in range(ROUNDS):
            tally = self.pool.expected(blend)
            system = [limit.with_margin(tally, c, z) for limit, c in zip(self.limits, certainties, strict=True)]
            solution = solve(self.pool, system)
            gain = float(self.pool.cost(tally) - self.pool.cost(self.pool.expected(solution.blend)))
            blend, certainties = solution.blend, self.certainties(solution.blend)
            if solution.shortfall > TOLERANCE:
                if found or solution.shortfall > 0.97 * shortfall:
                    break
                shortfall = solution.shortfall
                continue
            deficit = self.deficit(self.pool.expected(blend), certainties, z)
            if deficit <= 0:
                found.append((float(self.pool.cost(self.pool.expected(blend))), z, blend))
                if deficit > -SETTLED and gain < 1e-3:
                    break
            z = max(z + deficit + SETTLED / 2, self.least_z / 2)
            shortfall = np.inf
        if not found:
            return None
        _, z, blend = min(found, key=lambda entry: entry[0])
        return self._simplest(blend, z)

    def _simplest(self, mixture: Blend, z: float) -> Blend | None:
        """A single rule within noise of the mixture; else a mixture that also holds as drawn."""
        fallback, blend = None, mixture
        for extra in (0.0, 0.15, 0.4, 0.8, 1.5):
            tally, certainties = self.pool.expected(blend), self.certainties(blend)
            if extra:
                system = [lim.with_margin(tally, c, z + extra) for lim, c in zip(self.limits, certainties, strict=True)]
                blend = solve(self.pool, system).blend
            single = self._best_single(certainties, z)
            if single is not None and self._within_noise(single, fallback or blend):
                return single
            if fallback is None and self.holds(blend, z):
                fallback = blend
            if fallback is not None and extra >= 0.4:
                break
        return fallback or single

    def _best_single(self, certainties: Sequence[Floats], z: float) -> Blend | None:
        tallies = self.pool.tallies
        hopeful = ~self.pool.softness.any(axis=1)
        for limit in self.limits:
            hopeful &= limit.form.may_hold(limit.rates(tallies))
        checked = 0
        for member in np.flatnonzero(hopeful)[np.argsort(self.pool.cost(tallies[hopeful]), kind="stable")]:
            pairs = zip(self.limits, certainties, strict=True)
            if all(limit.slack(tallies[member], c, self.least_z).min() >= 0 for limit, c in pairs):
                if self.deficit(tallies[member], certainties, z) <= 0 and self.holds(Blend.single(member), z):
                    return Blend.single(member)
                if (checked := checked + 1) > 40:
                    break
        return None

    def _within_noise(self, single: Blend, mixture: Blend) -> bool:
        development = self.pool.development
        one, mixed = self.pool.chances(single), self.pool.chances(mixture)
        stake = np.abs(
            development.objective.costs(development.labels, one)
            - development.objective.costs(development.labels, 1 - one)
        )
        error = np.sqrt((stake**2 * np.abs(one - mixed)).sum()) / len(one) / self.pool.cost_unit
        return bool(self.pool.cost(self.pool.expected(single) - self.pool.expected(mixture)) <= error)

    def attempt(self) -> Blend:
        """The limits with as much margin as leaves room for a model. It carries no assurance."""
        plain = Blend.single(PLAIN)
        pairs = zip(self.limits, self.certainties(plain), strict=True)
        tally = self.pool.expected(plain)
        return solve(self.pool, [limit.with_some_margin(tally, c, self.least_z) for limit, c in pairs]).blend
