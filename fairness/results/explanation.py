"""What explains an audit: the drivers of its gaps, and the subgroups that its winner serves worse."""

from typing import Literal

from fairness.results.base import CutOff, Record, SparseRecord

DriverKind = Literal["feature", "group", "draw", "label"]


class Driver(Record):
    """One part of a gap, with its standard `error`. A positive `contribution` widens the gap.

    Its `kind` is `feature`; `group`, for sensitive columns that the model reads; `draw`, for the luck of decisions
    by chance; or `label`, for the groups' different true outcomes.
    """

    feature: str
    contribution: float
    error: float
    kind: DriverKind = "feature"


class GapDrivers(Record):
    """A required gap, split into `features` that sum to it, the largest first.

    The `gap` is the `rate` of `highest` minus that of `lowest`, also where the limit is on a ratio or on a loss.
    None stands for everyone.
    """

    constraint: str
    by: list[str]
    within: list[str] = []
    rate: str
    highest: list[str] | None
    lowest: list[str] | None
    gap: float
    features: list[Driver]
    # The finding's, where it is the worst of several.
    cut_off: CutOff | None = None
    of_class: str | None = None


class Condition(SparseRecord):
    """Rows whose `column` has one of `values`, where None is a blank; or is at least `low` and below `high`."""

    column: str
    values: list[str | None] | None = None
    low: float | str | None = None  # a date is ISO text
    high: float | str | None = None


class Subgroup(Record):
    """The `n` test rows that meet every condition, with the winner's `rate` among them and among the `rest`."""

    where: list[Condition]
    rate: str
    n: int
    value: float
    rest: float
    least_excess: float  # a lower bound on value minus rest, corrected for the number of subgroups tested
    confirmed: bool
    unfavourable_share: float | None = None  # of its wrong decisions, those that go against the person
    # The rate of all rows with the same scores and decisions, and a lower bound on value minus that.
    # None in results of earlier releases, which named close cases too.
    expected: float | None = None
    least_unexpected: float | None = None


class Unexplained(Record):
    """Why an audit has no drivers, searched for no subgroups, or does not describe its rule. None where it does."""

    drivers: str | None = None
    subgroups: str | None = None
    rule: str | None = None
