"""What a row is compared with when a decision is given reasons: summaries of each feature, never a person's row."""

import pandas as pd

from fairness.constraints import Section

Cell = bool | int | float | str | None  # a date is ISO text


class Reference(Section):
    """Typical values of the people who get the favourable decision. Stored: new fields need defaults.

    Each feature has equally many `cells`: rounded quantiles, or common categories in proportion, in an order of
    its own. A feature whose values are all rare has none.
    """

    cells: dict[str, tuple[Cell, ...]]
    adverse: bool  # whether the positive decision is the unfavourable one
    # For each sensitive column that is a feature too, a typical value of each of its groups.
    members: dict[str, dict[str, Cell]] = {}

    def frame(self) -> pd.DataFrame:
        """Return the cells as made-up rows."""
        return pd.DataFrame({name: list(cells) for name, cells in self.cells.items()}, dtype=object)
