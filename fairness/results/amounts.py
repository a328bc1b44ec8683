"""What a result holds about amounts, bands and ordered classes, beyond its findings."""

from collections.abc import Iterable

from fairness.results.base import CutOff, Record


class ValueRange(Record):
    """Where nearly all of some values lie, rounded outwards, and the typical size of their differences."""

    low: float
    high: float
    typical: float  # of amounts, their standard deviation; of errors, their root mean square


class FixedDeviation(Record):
    """The standard deviation of the amounts within the groups of some columns."""

    by: tuple[str, ...]
    within: tuple[str, ...] = ()  # and within the strata of these
    value: float  # pooled over all judged groups
    groups: tuple[tuple[tuple[str, ...], float], ...] = ()  # the own one of each group of at least `min_cell` people

    def of(self, groups: Iterable[tuple[str, ...]]) -> list[float]:
        """Return the deviation of each of these groups. A small or a new one has the pooled one."""
        own = dict(self.groups)
        return [own.get(group, self.value) for group in groups]


class AmountScale(Record):
    """What bounds on amounts take as given. In an audit it comes from the baseline, on the development rows."""

    amounts: ValueRange
    errors: ValueRange | None = None
    cut_offs: tuple[float, ...] = ()  # round numbers that part the amounts evenly
    deviations: tuple[FixedDeviation, ...] = ()  # none if the scale comes from the rows that are judged

    def deviation(self, by: tuple[str, ...], within: tuple[str, ...]) -> FixedDeviation | None:
        """Return the deviation that was fixed for a grouping, if one was."""
        return next((each for each in self.deviations if (each.by, each.within) == (by, within)), None)


class GroupShares(Record):
    """For each cut-off of a `Distribution`, the share of a group that reaches it. None where that is withheld."""

    group: list[str]
    n: int
    shares: list[float | None]


class Distribution(Record):
    """How the outputs are spread in each group of a grouping, without any adjustment for strata.

    An amount or a score reaches a cut-off by being at or above it, and an ordered class by being that class or better.
    """

    by: list[str]
    cut_offs: list[CutOff]  # rising; for classes, from the best on
    worst: CutOff | None  # the one among them at which demographic parity is furthest off
    groups: list[GroupShares]
