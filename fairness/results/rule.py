"""How an audit's winner decides, in a form that a validator can follow by hand.

Every number has full precision. `Model.rule_inputs` gives a row's inputs, under the names that are used here.
"""

from typing import Literal

from fairness.results.base import Record

RuleKind = Literal["cut_off", "group_cut_offs", "formula", "vote", "average", "bands", "likeliest", "prices"]


class ScoreRange(Record):
    """Scores of at least `low` and below `high`, where None is no end, with their `chance` of the positive decision."""

    low: float | None
    high: float | None
    chance: float | None  # between 0 and 1, a draw decides; None where it varies with the score, by the formula


class CutOffs(Record):
    """What the rule does with the scores of the people who have these `inputs`: groups, or chances of groups."""

    inputs: dict[str, str | float | None]  # None is no group
    who: str  # the inputs in words
    ranges: list[ScoreRange]  # those with any chance of the positive decision, from the lowest
    blank_chance: float | None = None  # that of a row with no score, where scores are given
    words: str  # the ranges in words, rounded


class GroupTerm(Record):
    """One group's part in the log-odds of a positive label."""

    by: list[str]
    group: list[str]
    input: str  # holds the estimated chance of the group or, where the rule reads it, the name of the row's group
    intercept: float
    slope: float
    membership_slope: float


class Linear(Record):
    """The sum `constant + slope * q`, plus `m * (group_constant + group_slope * q_group)` for each group."""

    constant: float
    slope: float
    group_constants: list[float]  # in the order of the formula's `groups`
    group_slopes: list[float]


class Step(Record):
    """Adds `weight` to a row's chance if its `margin` is above 0; with a `width`, times margin / width, up to 1."""

    weight: float
    margin: Linear
    width: Linear | None


class Formula(Record):
    """The frontier method's rule.

    1. `p` is `rule_score`, interpolated on `calibration` if there is one. A blank gives 0.
       `z = logit(0.001 + 0.998 p)`.
    2. For each of `groups`, `m` is its estimated chance; or 1 for the row's own group, and 0 for the others.
    3. `q` is the chance of a positive label, and `q_g` that chance if the row were in group g. With `infers_groups`,
       `q_g = expit(intercept_g + slope_g z + sum(membership_slope_h m_h))` over the groups h of its grouping, and `q`
       is `sum(m_g q_g)` divided by the number of groupings. Without,
       `q = expit(intercept + slope z + sum(m_g (intercept_g + slope_g z)))`, and every `q_g` is `q`.
    4. The chance of the positive decision is the sum over `steps`.
    """

    infers_groups: bool
    calibration: list[tuple[float, float]]  # given scores, each with its probability; empty if the score is one
    intercept: float
    slope: float
    groups: list[GroupTerm]
    steps: list[Step]


class PriceLine(Record):
    """A price for each answer, and who pays it: everyone, or a group."""

    by: list[str]
    group: list[str]
    input: str | None  # holds the estimated chance of the group or, where the rule reads it, the row's group
    label: str | None  # the input by which the line's weight is also multiplied
    prices: list[float]


class PriceTable(Record):
    """The rule of the frontier method for classes, bands and amounts."""

    answers: list[str] | list[float]
    lines: list[PriceLine]
    typical: float | None = None  # of amounts that move in proportion to their size
    utilities: list[list[float]] = []  # of classes and bands: a line for each label, a column for each answer


class RuleDescription(Record):
    """The winner's rule. Its `kind` says which of the later fields it has."""

    sentences: list[str] = []  # a short statement of it, which the model card quotes
    kind: RuleKind | None = None
    score_column: str | None = None  # the data's column that is the score, if there is one
    instructions: list[str] = []  # how to redo a decision, in order, with rounded numbers
    threshold: float | None = None  # cut_off: the decision is positive above it,
    inclusive: bool = False  # and whether at it too
    cut_offs: list[CutOffs] = []  # group_cut_offs: those of every group; formula: examples
    heading: str | None = None  # the sentence that their `words` complete
    formula: Formula | None = None
    weights: list[float] = []  # vote and average: of `member_1` and so on; likeliest: of `label_chance_1` and so on
    thresholds: list[float] = []  # bands
    prices: PriceTable | None = None
