"""What would change if an audit's winner replaced the baseline."""

from math import isnan
from typing import Self

from fairness.results.base import Record


class BeforeAfter(Record):
    """A share or mean under the baseline, and under the winner. None where there are no rows to measure it on."""

    before: float | None
    after: float | None

    @classmethod
    def of(cls, before: float, after: float) -> Self:
        """Make one from numbers that are NaN where there are no rows."""
        return cls(before=None if isnan(before) else float(before), after=None if isnan(after) else float(after))


class Effect(Record):
    """What changes for some rows. Shares are weighted, and counts are of rows."""

    n: int
    gained: int  # rows that get the favourable decision from the winner alone
    lost: int  # and from the baseline alone
    favourable_share: BeforeAfter
    outcome_rate: BeforeAfter  # the share with a positive label, among the favoured rows that have a label


class GroupEffect(Effect):
    """What changes for one group."""

    by: list[str]
    group: list[str]


class WidenedGap(Record):
    """A parity's gap between the two groups for which it has widened most clearly, and the `rate` that shows it."""

    constraint: str
    by: list[str]
    before: float
    after: float
    rate: str
    highest: list[str]
    lowest: list[str]
    least_growth: float  # a lower confidence bound on how much it has grown


class Shipping(Effect):
    """The winner beside the baseline, on the test rows that both decide."""

    label: str
    positive: list[str]  # the values of the label that `outcome_rate` counts
    changed_unlabelled: int  # rows that gain or lose and have no label, so that `outcome_rate` cannot show them
    groups: list[GroupEffect]  # of the groupings that a requirement names
    widened: list[WidenedGap]  # those by one column first, and then by how much they grew
