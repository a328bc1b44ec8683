"""What a result says of groups that are known as probabilities."""

from typing import Literal

from fairness.results.base import CutOff, Record


class GroupEstimate(Record):
    """One group's rate or mean, with a two-sided interval."""

    group: list[str]
    value: float
    low: float
    high: float


class Estimate(Record):
    """A finding's value by one method. `low` and `high` are one-sided bounds, which hold if its assumption does."""

    value: float
    low: float
    high: float
    beyond_limit: bool  # the value is
    clearly_beyond: bool  # and so are both bounds
    rate: str  # that gives the value
    of_class: str | None = None
    cut_off: CutOff | None = None
    highest: list[str] | None = None
    lowest: list[str] | None = None
    groups: list[GroupEstimate] = []  # of that rate


class AnswersNeeded(Record):
    """How many true answers in all, drawn at random, would probably settle a finding."""

    answers: int
    to: Literal["pass", "fail"]
    assuming: Literal["answers", "regression", "weighted"]  # the estimate that is taken for the truth
    rows: int | None = None  # if answers from all of today's rows would be too few, so many rows that all answer


class ProxyEstimates(Record):
    """What stands beside a finding whose groups have probabilities. None of it decides the verdict."""

    weighted: Estimate | None = None  # each row counts in each group by its probability
    regression: Estimate | None = None  # of the outputs on the probabilities
    answers_alone: Estimate | None = None
    answers_needed: AnswersNeeded | None = None


class GroupMatch(Record):
    """How well one group's probabilities match the answers. What needs answers is None without enough of them."""

    group: list[str]
    expected: float  # its rows, by the probabilities
    answers: int
    mean_probability: float | None = None  # among the rows that have both
    answered_share: float | None = None  # of those, the share that are in the group
    auc: float | None = None
    explained: float | None = None  # the squared correlation of the probability with being in the group


class ProxyMatch(Record):
    """The probabilities of one sensitive column, against its true answers."""

    by: list[str]
    answers: int
    without_probabilities: int
    without_either: int
    in_percent: bool = False  # as they were given
    likeliest_right: float | None = None  # the share of the answers that the likeliest group gets right
    answers_are_uneven: bool = False  # given the decision, the share who answered differs by the likeliest group
    groups: list[GroupMatch]
