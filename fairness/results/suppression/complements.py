"""Complementary suppression: the further cells that are hidden, so that no subtraction leaves a few people."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from fairness.data.arrays import Floats

Names = tuple[str, ...]
Cell = tuple[Names, Names | None]  # a grouping, and one of its groups or the rows that have none

TINY = 1e-9  # rounding error


@dataclass(frozen=True)
class Cover:
    """The cells without figures, and the groupings for whose sake the total is rounded instead of hiding more."""

    hidden: frozenset[Cell]
    rounds_total: frozenset[Names]


@dataclass(frozen=True)
class Tables:
    """An assessment's tables, one for each grouping."""

    people: Mapping[Cell, int]
    min_cell: int
    ends: Collection[Cell]  # of the required gaps, which are withheld with them
    references: Collection[Cell]  # of the examiner's table, likewise

    def cover(self, small: frozenset[Cell], can_round: bool) -> Cover:
        """Return the cover of the `small` cells that hides the fewest ends, then references, then people."""
        if not small:
            return Cover(small, frozenset())
        covers = [self._cover(small, None, may_round_for_blanks=can_round)]
        if can_round:
            covers += [self._cover(small, by, may_round_for_blanks=False) for by in self._tables]
        return min(covers, key=lambda cover: self._cost(cover.hidden))

    def _cost(self, cells: Collection[Cell]) -> tuple[int, int, int]:
        ends, references = (sum(cell in needed for cell in cells) for needed in self._needed)
        return ends, references, self._people_in(cells)

    def _people_in(self, cells: Collection[Cell]) -> int:
        return sum(self.people[cell] for cell in cells)

    @cached_property
    def _cheapest_first(self) -> list[Cell]:
        return sorted(self.people, key=lambda cell: self._cost([cell]))

    @cached_property
    def _tables(self) -> dict[Names, list[Cell]]:
        """By grouping, the cells that add up to the total."""
        tables: dict[Names, list[Cell]] = {}
        for cell in self._cheapest_first:
            tables.setdefault(cell[0], []).append(cell)
        return tables

    @cached_property
    def _margins(self) -> list[list[Cell]]:
        """The cells of an intersection that make up a group of fewer columns, but for blanks; and last that group."""
        within: dict[tuple[Names, Cell], list[Cell]] = {}
        groupings = dict.fromkeys(by for by, _ in self.people)
        for by, names in self.people:
            for wider in groupings:
                if names and set(wider) < set(by):
                    whole = wider, tuple(names[by.index(column)] for column in wider)
                    within.setdefault((by, whole), []).append((by, names))
        return [[*parts, whole] for (_, whole), parts in within.items() if whole in self.people]

    @cached_property
    def _twins(self) -> dict[Cell, Cell]:
        """The groups that have a single cell in an intersection, and so are the same people as that."""
        return {whole: parts[0] for *parts, whole in self._margins if len(parts) == 1}

    @cached_property
    def _needed(self) -> list[set[Cell]]:
        """The ends and the references, each with its twin."""
        return [{*own, *(self._twins.get(cell, cell) for cell in own)} for own in (self.ends, self.references)]

    @cached_property
    def _equations(self) -> Floats:
        """A row for each sum, which comes to zero; a column for each cell, the cheapest first, and last the total."""
        column = {cell: at for at, cell in enumerate(self._cheapest_first)}
        sums = [(parts, -1) for parts in self._tables.values()]
        sums += [(parts, column[whole]) for *parts, whole in self._margins]
        equations = np.zeros((len(sums), len(column) + 1))
        for row, (parts, whole) in zip(equations, sums, strict=True):
            row[[column[cell] for cell in parts]], row[whole] = 1, -1
        return equations

    def _cover(self, small: frozenset[Cell], rounded_for: Names | None, may_round_for_blanks: bool) -> Cover:
        """Hide cells until every sum lacks enough people, but for the table that the total is `rounded_for`.

        Any other table would then add up to the exact total, so each must lack enough people too. That is not asked for
        a few rows with no group, since the bounds tell of those anyway.
        """
        hidden, before = set(small), -1
        rounded = set() if rounded_for is None else {rounded_for}
        while len(hidden) > before:
            before = len(hidden)
            for by, parts in self._tables.items():
                gone = hidden.intersection(parts)
                if by == rounded_for or not (gone or rounded_for):
                    continue
                more = self._complements(parts, hidden, least_cells=1 if rounded_for else 2)
                if more and may_round_for_blanks and gone == {(by, None)} and self._is_costly(more[0], parts):
                    rounded.add(by)
                else:
                    hidden.update(more)
            for parts in self._margins:
                if not hidden.isdisjoint(parts):
                    hidden.update(self._complements(parts, hidden, least_cells=2))
            if len(hidden) == before:
                hidden.update(self._telling(small, hidden, knows_total=rounded_for is None))
        return Cover(frozenset(hidden), frozenset(rounded))

    def _is_costly(self, cell: Cell, table: list[Cell]) -> bool:
        """Say whether hiding it would take a gap, a reference, one of two groups, or a group of the only table."""
        return cell in self.ends or cell in self.references or len(table) <= 3 or len(self._tables) == 1

    def _complements(self, parts: list[Cell], hidden: set[Cell], least_cells: int) -> list[Cell]:
        """The parts of one sum that are to go as well."""
        gone = [cell for cell in parts if cell in hidden]
        shown = sorted((cell for cell in parts if cell not in hidden), key=lambda cell: self._cost([cell]))
        already = len(gone)
        while shown and (len(gone) < least_cells or self._people_in(gone) < self.min_cell):
            gone.append(shown.pop(0))
        return gone[already:]

    def _telling(self, small: frozenset[Cell], hidden: set[Cell], knows_total: bool) -> set[Cell]:
        """Where sums can be solved for a small group, or two that are still few, the cheapest cell that this needs."""
        cells = self._cheapest_first
        is_unknown = np.array([*(cell in hidden for cell in cells), not knows_total])
        is_target = np.array(
            [*(cell in small and cell[1] is not None and cell not in self._twins for cell in cells), False]
        )
        # The least-squares guess at each target, as a sum of cells, and the inner products of what the guesses miss.
        guesses = np.linalg.pinv(self._equations[:, is_unknown], rcond=TINY)[is_target[is_unknown]] @ self._equations
        missed = np.eye(len(guesses)) - guesses[:, is_target]
        own = missed.diagonal()
        solutions = guesses[own < TINY]
        if not len(solutions):  # where two misses are parallel, a sum of the guesses cancels them
            sizes = np.array([self.people[cell] for cell in compress(cells, is_target)], dtype=int)
            are_few = np.add.outer(sizes, sizes) < self.min_cell
            first, second = np.nonzero(np.triu(are_few & (missed**2 > (1 - TINY) * np.outer(own, own)), 1))
            solutions = guesses[first] - (missed[first, second] / own[second])[:, None] * guesses[second]
        telling = set[Cell]()
        for is_needed in (np.abs(solutions) > TINY) & ~is_unknown:
            if telling.isdisjoint(needed := list(compress(cells, is_needed))):
                telling.update(needed[:1])
        return telling
