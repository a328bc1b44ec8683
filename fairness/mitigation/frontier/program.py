"""A linear program that grows, and what the frontier's solvers ask of its inequalities."""

from collections.abc import Sequence
from math import isqrt
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from highspy import Highs, HighsModelStatus

from fairness.data.arrays import Array, Floats, Ints
from fairness.mitigation.frontier.pool import Pool, RuleMixture

# The price of breaking a limit, far above what any accuracy is worth. It keeps the program feasible.
PENALTY = 30.0
TOLERANCE = 1e-7
ROWS_AT_ONCE = 60
# The entries are rates, so they need no scaling. With Devex pricing, many groups take half the time.
_OPTIONS: dict[str, Any] = {
    "output_flag": False,
    "presolve": "off",
    "simplex_scale_strategy": 0,
    "simplex_dual_edge_weight_strategy": 1,
}


class Rows(Protocol):
    """Inequalities `sides <= bounds` that are linear in a mixture's weights."""

    @property
    def bounds(self) -> Floats:
        """The right-hand sides."""

    @property
    def groups(self) -> int:
        """The number of rates that the rows compare."""

    def sides(self, pool: Pool, members: Ints, rows: Array) -> Floats:
        """A line per member, a column per row."""

    def prices(self, pool: Pool, mixture: RuleMixture, rows: Array, duals: Floats) -> tuple[Floats, Floats]:
        """What these duals add to the next rule's costs and softness."""


@runtime_checkable
class LinearRows(Rows, Protocol):
    """Rows that are also linear in a rule's tally."""

    @property
    def grain(self) -> float:
        """How closely a rule that draws nothing can be asked to meet them."""

    def excess(self, tallies: Floats) -> Floats:
        """Return by how much each tally breaks each row: a line per tally."""

    def gradients(self, rows: Array) -> Floats:
        """Return how these rows move with each entry of the tally: a line per row."""


class Solution(NamedTuple):
    """The best mixture of rules for some rows."""

    mixture: RuleMixture
    shortfall: float  # by how much the rows are broken; 0 if they can be met


class Optimum(NamedTuple):
    """A solved program: each column's value, each row's dual, and the cost."""

    values: Floats
    duals: Floats
    cost: float


class Program:
    """Minimises a cost over columns that are at least 0. Each solve starts from the last one's basis.

    The limits come in `parts` of so many rows. The first columns are their shortfalls, at the price `PENALTY`.
    """

    def __init__(self, parts: Sequence[int]) -> None:
        self._highs: Any = Highs()  # type: ignore[no-untyped-call]
        for name, value in _OPTIONS.items():
            self._highs.setOptionValue(name, value)
        self._waiting = [np.ones(rows, dtype=bool) for rows in parts]
        self.add_columns(np.full(len(parts), PENALTY))

    def add_columns(
        self, costs: Floats, entries: Floats | None = None, rows: Ints | None = None, least: float = 0
    ) -> Ints:
        """Add columns and return their numbers. `entries` has a line for each: over all rows so far, or in `rows`."""
        first, count = self._highs.getNumCol(), len(costs)
        compressed = _compressed(np.zeros((count, 0)) if entries is None else entries, rows)
        self._highs.addCols(count, costs, np.full(count, least), np.full(count, np.inf), *compressed)
        return np.arange(first, first + count)

    def add_equations(self, totals: Floats) -> None:
        """Add rows whose entries, which later columns bring, must come to these totals."""
        self._highs.addRows(len(totals), totals, totals, *_compressed(np.zeros((len(totals), 0))))

    def add_limits(self, part: int, entries: Floats, bounds: Floats) -> Ints:
        """Add rows of a part and return their numbers. `entries` has a line for each, from after the shortfalls."""
        first, count = self._highs.getNumRow(), len(bounds)
        shortfall = np.tile(-np.eye(len(self._waiting))[part], (count, 1))
        self._highs.addRows(count, np.full(count, -np.inf), bounds, *_compressed(np.hstack([shortfall, entries])))
        return np.arange(first, first + count)

    def cap(self, columns: Ints, most: Floats) -> None:
        """Set an upper bound on each of these columns."""
        self._highs.changeColsBounds(len(columns), columns, np.zeros(len(columns)), most)

    def admit(self, part: int, excess: Floats) -> Ints:
        """Return the rows of a part that should join the program, given by how much each is broken.

        Pairs grow with the square of the groups, so a row joins only once it is broken. The worst rows all name the
        same few groups, so an even spread of the broken ones is taken.
        """
        waiting = self._waiting[part]
        at_once = max(ROWS_AT_ONCE, 2 * isqrt(len(waiting)))
        rows = np.flatnonzero(waiting & ((excess > TOLERANCE) | (len(waiting) <= at_once)))
        if len(rows) > at_once:
            spread = np.random.default_rng(len(rows)).choice(rows, at_once, replace=False)
            rows = np.union1d(spread, rows[excess[rows].argmax()])
        waiting[rows] = False
        return rows

    def solve(self) -> Optimum:
        """Return the optimum over the columns and rows so far."""
        self._highs.run()
        if self._highs.getModelStatus() != HighsModelStatus.kOptimal:
            # Those options end with no answer now and then. HiGHS's own then cope, from a cold start.
            self._highs.clearSolver()
            self._highs.resetOptions()
            self._highs.setOptionValue("output_flag", False)
            self._highs.run()
        if (status := self._highs.getModelStatus()) != HighsModelStatus.kOptimal:
            raise RuntimeError(f"The frontier's linear program failed: {self._highs.modelStatusToString(status)}")
        found = self._highs.getSolution()
        return Optimum(np.array(found.col_value), np.array(found.row_dual), self._highs.getObjectiveValue())


def _compressed(entries: Floats, places: Ints | None = None) -> tuple[int, Ints, Ints, Floats]:
    """A matrix line by line, as HiGHS takes it: the number of entries, each line's first, their places and values."""
    lines, at = np.nonzero(entries)
    starts = np.searchsorted(lines, np.arange(len(entries)))
    return len(lines), starts, at if places is None else places[lines, at], entries[lines, at]
