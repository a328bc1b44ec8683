"""Search for prices whose rule meets the inequalities on the true groups, with more or less of a margin."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fairness.data.arrays import Array, Floats
from fairness.mitigation.pricing.inequalities import Block
from fairness.mitigation.pricing.menus import Menu
from fairness.mitigation.pricing.solver import PENALTY

CORRECTIONS = 5
DAMPING = 0.7  # true answers react more sharply than smoothed ones, so a full correction would overshoot


@dataclass(frozen=True)
class Found:
    """Some prices, their out-of-fold answers, and the grains by which those break their worst inequality."""

    prices: Floats
    outputs: Array
    miss: float
    is_stuck: bool  # whether the solver found no way to meet them all

    @property
    def holds(self) -> bool:
        """Whether it meets the inequalities as closely as a rule is asked to."""
        return self.miss <= 1


class PriceSearch:
    """Each search starts where the last ended, so margins are best asked for from the narrowest to the widest.

    The solver knows only estimated groups, smoothed answers and some of the rows. So each inequality's bound is shifted
    by the difference between its true side and the solver's, and the solver runs again.
    """

    def __init__(self, menu: Menu, blocks: Sequence[Block]) -> None:
        self.menu, self.blocks = menu, blocks
        self._rows = sparse.vstack([block.rows for block in blocks], "csr")
        self._widest, self._grain = (
            np.concatenate([getattr(block, name) for block in blocks]) for name in ("widest", "grain")
        )
        self._multipliers: Floats = np.zeros(len(self._widest))
        excess = self._excess(menu.baseline.outputs)
        self._bounds, self._broken = self._rows @ menu.plain_tally.ravel() - excess, np.maximum(excess, 0)

    def _answers(self, prices: Floats) -> Array:
        return self.menu.answers(prices)

    def _correction(self, errors: Floats) -> Floats:
        return DAMPING * errors

    def _excess(self, outputs: Array) -> Floats:
        evidence = self.menu.development.evidence(outputs)
        return np.concatenate([block.excess(evidence) for block in self.blocks])

    def step(self, share: float) -> Found:
        """Solve once for this share of the widest margins, and correct the bounds by what comes of it.

        A negative share loosens the limits: at -1 the baseline meets them.
        """
        margins = share * (self._widest if share > 0 else self._broken)
        solution = self.menu.dual.solve(self._rows, self._bounds - margins, self._multipliers)
        outputs = self._answers(solution.prices)
        excess, self._multipliers = self._excess(outputs), solution.multipliers
        self._bounds += self._correction(solution.sides - excess - self._bounds)
        misses = (excess + margins) / np.maximum(self._grain, 1e-9)
        # A rule that stays well inside an inequality which it pays for has not settled either.
        slack = np.average(-misses, weights=self._multipliers) if self._multipliers.any() else 0.0
        miss = max(float(misses.max()), min(slack / 2, 1 + slack / 100))
        return Found(solution.prices, outputs, miss, is_stuck=bool(np.isclose(self._multipliers.max(), PENALTY)))

    def rules(self, shares: Sequence[float]) -> Iterator[Found]:
        """Yield the rule at each of these rising shares, until the inequalities are out of reach.

        Prices at the penalty are erratic, so such a rule is given only where there is no other.
        """
        for share in shares:
            found = self.rule_at(share)
            if not found.is_stuck or share == shares[0]:
                yield found
            if found.is_stuck:
                return

    def rule_at(self, share: float) -> Found:
        """Return the rule that comes closest to the limits with this share of the widest margins."""
        found = [self.step(share)]
        while len(found) < CORRECTIONS and not found[-1].holds and sum(each.is_stuck for each in found) < 2:
            found.append(self.step(share))
        return min(found, key=lambda each: each.miss)


class RefitSearch(PriceSearch):
    """A search in which a learner is fitted to give each priced rule's answers, and its own are what is measured."""

    def __init__(self, menu: Menu, blocks: Sequence[Block], imitate: Callable[[Array], Array]) -> None:
        super().__init__(menu, blocks)
        self._imitate = imitate

    def _answers(self, prices: Floats) -> Array:
        return self._imitate(self.menu.answers(prices))

    def _correction(self, errors: Floats) -> Floats:
        """A learner follows prices only in part, and not in detail. So a limit's priced rows all tighten alike."""
        ends = np.cumsum([len(block.grain) for block in self.blocks])[:-1]
        parts = zip(self.blocks, np.split(errors, ends), np.split(self._multipliers > 0, ends), strict=True)
        return np.concatenate([
            np.where(priced, own[priced].min(), own) if block.limit and priced.any() else own
            for block, own, priced in parts
        ])  # fmt: skip
