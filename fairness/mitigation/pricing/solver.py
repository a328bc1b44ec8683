"""Find the prices at which each row's best answer meets some linear inequalities.

A rule's tally has a line for each exposure and a column for each answer: the mean exposure of the rows, counting those
that get the answer. The most useful rule whose tally meets `rows @ tally <= bounds` gives each row the answer with the
highest utility less `exposures @ prices`, where the prices are the rows weighted by their Lagrange multipliers. The
solver minimises the dual over those, with the maximum smoothed into a log-sum-exp.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, minimize

from fairness.data.arrays import Floats

# The price of breaking an inequality, far above what any utility is worth. Rows that cannot be met reach it.
PENALTY = 30.0
MOST_STEPS = 150
TOLERANCE = 2e-4  # of an inequality


class Solution(NamedTuple):
    """The multipliers of some inequalities, the prices that they make, and the left-hand sides at those."""

    multipliers: Floats
    prices: Floats
    sides: Floats


@dataclass(frozen=True)
class Dual:
    """The dual problem on some rows. Utilities and left-hand sides should both be of the order of 1.

    Attributes
    ----------
    utilities
        A line for each answer, a column for each row.
    exposures
        A line for each line of prices, a column for each row.
    weights
        Of the rows. They add up to 1.
    temperature
        Answers whose worth differs by about this much share a row.
    """

    utilities: Floats
    exposures: Floats
    weights: Floats
    temperature: float

    def value_and_tally(self, prices: Floats) -> tuple[float, Floats]:
        """Return the rows' mean worth at these prices, and the tally of their answers."""
        shares = self.utilities - prices.T @ self.exposures
        best = shares.max(axis=0)
        shares -= best
        shares /= self.temperature
        np.exp(np.maximum(shares, -30, out=shares), out=shares)  # numbers near zero are slow
        total = shares.sum(axis=0)
        value = self.weights @ (best + self.temperature * np.log(total))
        return float(value), (self.exposures * (self.weights / total)) @ shares.T

    def solve(self, rows: sparse.csr_array, bounds: Floats, start: Floats | None = None) -> Solution:
        """Return the prices that meet `rows @ tally <= bounds`, searching from the multipliers `start`.

        The tally is flattened line by line.
        """
        shape, columns = (len(self.exposures), len(self.utilities)), rows.T.tocsr()
        # Multipliers are searched in units that move a row's worth by about the temperature.
        reach = np.repeat(np.sqrt(self.exposures**2 @ self.weights), shape[1])
        largest = abs(rows.multiply(reach)).max(axis=1).toarray().ravel()
        units = np.sqrt(self.temperature) / np.maximum(largest, 1e-9)

        def dual(scaled: Floats) -> tuple[float, Floats]:
            value, tally = self.value_and_tally((columns @ (units * scaled)).reshape(shape))
            return value + float(bounds @ (units * scaled)), units * (bounds - rows @ tally.ravel())

        found = minimize(
            dual, np.zeros(len(bounds)) if start is None else start / units, jac=True, method="L-BFGS-B",
            bounds=Bounds(0, PENALTY / units),
            options={"maxiter": MOST_STEPS, "ftol": 1e-10, "gtol": TOLERANCE * float(np.median(units))},
        )  # fmt: skip
        multipliers = units * found.x
        return Solution(multipliers, (columns @ multipliers).reshape(shape), bounds - found.jac / units)
