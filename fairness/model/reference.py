"""What a row is compared with when a decision is given reasons: summaries of each feature, never a person's row."""

from collections.abc import Iterable
from typing import Literal

import pandas as pd

from fairness.constraints import Section
from fairness.data.values import value_key

Cell = bool | int | float | str | None  # a date is ISO text
AsGiven = dict[str, dict[str, Cell]]
Side = Literal["lower", "higher"]


class Norm(Section):
    """What is usual of one feature among the favoured, and which other values count against people in general.

    Stored: new fields need defaults.
    """

    usually_blank: bool
    # A number, or a date in days since 1970, is usual from `low` to `high`. None where too few people have one.
    low: float | None = None
    high: float | None = None
    adverse_sides: tuple[Side, ...] = ()  # the sides of that range that the rule counts against people
    worded_side: Side | None = None  # the stronger of them, if the people there are refused more often too
    # Categories, by their keys.
    commonest: str | None = None
    worded_categories: tuple[str, ...] = ()  # those whose people are refused more often


class Reference(Section):
    """Typical values of the people who get the favourable decision. Stored: new fields need defaults.

    Each feature has equally many `cells`: rounded quantiles, or common categories in proportion, in an order of
    its own. A feature whose values are all rare has none.
    """

    cells: dict[str, tuple[Cell, ...]]
    adverse: bool  # whether the positive decision is the unfavourable one
    # For each sensitive column that is a feature too, a typical value of each of its groups.
    members: dict[str, dict[str, Cell]] = {}
    norms: dict[str, Norm] | None = None  # by feature; None in models of earlier releases
    of_everyone: bool = False  # whether the norms are everyone's, since very few were favoured
    wordings: dict[str, tuple[str, ...]] = {}  # the config's `reasons`, each with its features
    favourable: str | None = None  # the config's word for the favourable decision
    # By feature, how a team's own model gets each of these cells, where cleaning changed it: by key, or "" for a blank.
    as_given: AsGiven = {}

    def given(self, feature: str, cells: Iterable[Cell]) -> pd.Series:
        """Return cells of a feature as a team's own model gets them."""
        changed = self.as_given.get(feature, {})
        return pd.Series([changed.get(value_key(cell) or "", cell) for cell in cells], dtype=object)

    def frame(self) -> pd.DataFrame:
        """Return the cells as made-up rows."""
        return pd.DataFrame({name: list(cells) for name, cells in self.cells.items()}, dtype=object)
