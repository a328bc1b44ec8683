"""A plan: the rows that some limits need, before any are collected. Rows are None where no number is enough."""

from typing import Literal

from fairness.constraints import Measure
from fairness.results.base import FORMAT, Record

Aim = Literal["pass", "fail"]
RowUse = Literal["training", "inferring_groups", "thresholds"]  # what an audit's development rows are for


class PlannedLimit(Record):
    """One limit, with its value at the assumed rates and the verdict that enough evidence would give it."""

    constraint: str
    by: list[str]
    within: list[str]
    reference: list[str]
    measure: Measure
    limit: float
    value: float | None
    to: Aim


class LimitPlan(PlannedLimit):
    """One limit, and the rows that it alone needs."""

    rows: int | None


class GroupPlan(Record):
    """A judged group's share of all rows, and how many of the planned rows are expected to be its own."""

    by: list[str]
    group: list[str]
    share: float
    rows: int | None


class AuditPlan(Record):
    """The rows of a whole audit, of which only the `test_share` is judged."""

    development: RowUse
    test_share: float
    rows: int


class PilotPlan(Record):
    """What a pilot's own noise does to the plan."""

    rows: int
    rows_if_exact: int | None  # if its rates were the true ones
    best_chance: float  # of the verdict, with any number of rows
    rows_to_settle: int | None  # for a pass or a fail, whichever is true
    obstacles: list[str]  # what bars a pass on the pilot, other than too few rows


class Plan(Record):
    """The rows to judge so that all limits together get the verdict `to`, with a chance of at least `power`."""

    format: int = FORMAT
    to: Aim
    rows: int | None
    chance: float | None  # with those rows
    power: float
    confidence: float
    planned_audits: int
    rows_each: int | None  # in each group, if equally many are collected of each; None with several groupings or strata
    rows_if_equal: int | None  # to pass, if all groups had the same rates
    groups: list[GroupPlan]
    limits: list[LimitPlan]
    audits: list[AuditPlan]
    pilot: PilotPlan | None = None


class LimitAnswers(PlannedLimit):
    """One limit, and the true answers that it alone needs."""

    answers: int | None
    assuming: Literal["answers", "regression", "weighted", "stated"]  # what is taken for the truth


class AnswerPlan(Record):
    """The answers to draw at random, where the groups are known as probabilities, for the verdict `to`.

    More `answers` than `rows` are so many rows, which all answer.
    """

    format: int = FORMAT
    to: Aim
    answers: int | None  # in all
    rows: int  # that have probabilities and a decision
    answers_now: int
    power: float
    confidence: float
    planned_audits: int
    limits: list[LimitAnswers]
    unplanned: list[str]  # the sensitive columns that have no probabilities
