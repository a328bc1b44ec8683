"""Rules that put a price on each answer for each group, and give a row the answer that is worth most after it.

They draw nothing. Class and field names are the stored format: keep them, and give new fields defaults.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairness.data.arrays import Floats, Ints
from fairness.model.inputs import Inputs, steady
from fairness.model.rules import Rule
from fairness.model.scorer import one_hot

ROWS_AT_ONCE = 4096  # each takes several numbers for every knot


@dataclass(frozen=True)
class Membership:
    """The groups of one column or intersection, as a rule knows them."""

    by: tuple[str, ...]
    groups: int
    estimator: Any  # P(group | row); None where the group is an input

    def of(self, inputs: Inputs) -> Floats:
        """Return each row's chance of each group. Where the group is read, a row with none is all zeros."""
        if self.estimator is None:
            return one_hot(inputs.groups[self.by], self.groups)
        return inputs.encoded.probabilities(self.estimator, self.groups)


def exposures(memberships: Sequence[Floats], label_chances: Floats | None = None) -> Floats:
    """Return how much of each line of prices each row pays.

    The first line is for everyone. Then comes one for each group or, with `label_chances`, for each group and label.
    """
    groups = np.hstack(memberships)
    if label_chances is not None:
        groups = (groups[:, :, None] * label_chances[:, None, :]).reshape(len(groups), -1)
    return np.column_stack([np.ones(len(groups)), groups])


def between_ends(amounts: Floats, knots: Floats) -> Floats:
    """Return each amount as a mix of the two outer knots, which stand in for labels that have chances."""
    high = (amounts - knots[0]) / (knots[-1] - knots[0])
    return np.column_stack([1 - high, high])


def position(weighted: Floats) -> Floats:
    """Return each row's place among ordered classes, given a weighted chance of each.

    It is the code of the likeliest, moved towards the side with the likelier rival: by a half where that is as likely.
    """
    best, codes = weighted.argmax(axis=1), np.arange(weighted.shape[1])
    top = weighted.max(axis=1)
    before, after = (top - (weighted * side).max(axis=1) for side in (codes < best[:, None], codes > best[:, None]))
    places: Floats = best + (before - after) / np.maximum(before + after, 1e-300) / 2
    return places


@dataclass(frozen=True)
class Priced(Rule):
    """A rule on an estimator's answers, with `prices`: a line for each exposure, and a column for each answer."""

    estimator: Any
    memberships: tuple[Membership, ...]
    prices: Floats
    by_label: bool  # whether the prices also depend on what the estimator expects of the label

    @property
    def inferred(self) -> list[tuple[str, ...]]:
        """The groupings that it estimates."""
        return [each.by for each in self.memberships if each.estimator is not None]

    def _memberships(self, inputs: Inputs) -> list[Floats]:
        return [each.of(inputs) for each in self.memberships]


@dataclass(frozen=True)
class PricedClasses(Priced):
    """Gives a class, or a band of a score."""

    utilities: Floats  # a line for each label, a column for each answer
    ordered: bool = False

    def predict(self, inputs: Inputs) -> Ints:
        """Return the answer with the highest worth, less its price."""
        return self.answers(self.chances(inputs), self._memberships(inputs))

    def score(self, inputs: Inputs) -> Floats:
        """Return the chance of the positive label, or among several classes that of the likeliest."""
        chances = self.chances(inputs)
        scores: Floats = chances[:, 1] if len(self.utilities) == 2 else chances.max(axis=1)
        return scores

    def answers(self, chances: Floats, memberships: Sequence[Floats]) -> Ints:
        """Like `predict`, for chances of the labels and of the groups that are at hand."""
        paid = exposures(memberships, chances if self.by_label else None) @ self.prices
        best: Ints = steady(self.worth(chances) - paid).argmax(axis=1)
        return best

    def worth(self, chances: Floats) -> Floats:
        """Return each answer's expected utility. Ordered classes are worth less the further they are from the row.

        By utility alone every wrong class is as bad, so a price could send a row from the best to the worst.
        """
        expected = chances @ self.utilities
        return -np.square(np.arange(expected.shape[1]) - position(expected)[:, None]) if self.ordered else expected

    def chances(self, inputs: Inputs) -> Floats:
        """Return a column for each label."""
        return inputs.probabilities(self.estimator, len(self.utilities))


@dataclass(frozen=True)
class PricedAmounts(Priced):
    """Gives an amount near the knot with the least sum of its squared distance from the estimator's, and its price.

    The rows that get one knot are spread, in their order, over the amounts that are nearest to it. So with no prices
    nothing changes, and rows with the same exposures keep their order. No amount is moved out past the outer knots.

    With a `typical` amount, a row's prices are scaled by its own over that. Amounts then move in proportion to their
    size, and a zero stays.
    """

    knots: Floats
    typical: float | None = None

    def predict(self, inputs: Inputs) -> Floats:
        """Return each row's amount."""
        return self.answers(self.score(inputs), self._memberships(inputs))

    def score(self, inputs: Inputs) -> Floats:
        """Return the estimator's amount."""
        return inputs.numbers(self.estimator)

    def answers(self, amounts: Floats, memberships: Sequence[Floats]) -> Floats:
        """Like `predict`, for amounts and chances of the groups that are at hand."""
        exposed = exposures(memberships, between_ends(amounts, self.knots) if self.by_label else None)
        moved = np.empty(len(amounts))
        for start in range(0, len(amounts), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            moved[rows] = self._moved(amounts[rows], self.pliancy(amounts[rows, None]) * exposed[rows] @ self.prices)
        return steady(np.clip(moved, np.minimum(amounts, self.knots[0]), np.maximum(amounts, self.knots[-1])))

    def pliancy(self, amounts: Floats) -> Floats:
        """Return the factor on the prices of rows with these amounts."""
        return np.ones_like(amounts) if self.typical is None else np.maximum(amounts, 0) / self.typical

    def _moved(self, amounts: Floats, prices: Floats) -> Floats:
        knots, rows = self.knots, np.arange(len(amounts))
        best = ((knots - amounts[:, None]) ** 2 + prices).argmin(axis=1)

        def edge(lower: Ints) -> tuple[Floats, Floats]:
            """Halfway from a knot to the next, and the amount at which a row goes from one to the other."""
            halfway, rise = (knots[lower] + knots[lower + 1]) / 2, prices[rows, lower + 1] - prices[rows, lower]
            return halfway, halfway + rise / (knots[lower + 1] - knots[lower]) / 2

        (low, start), (high, end) = edge(np.maximum(best - 1, 0)), edge(np.minimum(best, len(knots) - 2))
        stretch = np.divide(high - low, end - start, out=np.ones(len(rows)), where=end > start)
        moved: Floats = low + (amounts - start) * stretch
        return moved


PARTS = (Membership, PricedClasses, PricedAmounts)
