"""An assessment: one model's outputs on some rows, judged against limits."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

from pydantic import Field, JsonValue

from fairness.constraints import MIN_CELL, Against, Blanks, LossName, Measure, PositiveIs, Repeats
from fairness.results.amounts import AmountScale, Distribution
from fairness.results.base import FORMAT, CutOff, Record, ShowsItself, SparseRecord, Verdict
from fairness.results.group_comparison import GroupComparison
from fairness.results.proxy import ProxyEstimates, ProxyMatch
from fairness.results.terms import OutcomeWords, Terms

EarlierModel = Literal["previous", "baseline", "champion"]


class Reason(Record):
    """Why something is so, as a code with its data. `reasons.describe` words it, and lists the codes."""

    code: str
    data: dict[str, JsonValue] = {}


class RowsNeeded(SparseRecord):
    """An estimate of the rows that would settle an inconclusive finding, if the rates stayed as they are."""

    rows: int
    group: list[str]  # the group that is shortest of rows
    to: Literal["pass", "fail"]
    group_rows: int
    group_rows_now: int
    if_equal: bool = False  # the gap is within noise of none, so the estimate is for groups with equal rates
    of_audit: bool = False  # the rows are all those of an audit, which would then show a rule just within the limit


class LeftOutBreach(Record):
    """A left-out group, or several taken together, that is measurably outside a limit."""

    groups: list[list[str]]
    n: int
    rate: str
    of_class: str | None = None
    cut_off: CutOff | None = None
    value: float  # its gap or ratio against the judged groups, or its loss


class Stratum(Record):
    """The gap or ratio among the `n` rows of one stratum. Whether it is `beyond_limit` allows for their number."""

    stratum: list[str]
    n: int
    value: float | None
    low: float | None
    high: float | None
    highest: list[str] | None
    lowest: list[str] | None
    beyond_limit: bool  # measurably so
    lacks: list[list[str]]  # the judged groups that have no rows here to measure on
    fewest_rows: int | None = None  # that a group's rate here is measured on
    cut_off: CutOff | None = None

    def without_figures(self) -> "Stratum":
        """Return the stratum with no gap."""
        return self.but(value=None, low=None, high=None, highest=None, lowest=None, fewest_rows=None, cut_off=None)


class Adjustment(Record):
    """What stands beside a value that is adjusted for strata."""

    raw_value: float | None  # the same measure without strata
    worst_stratum: Stratum | None
    uncovered: int  # rows in strata that lack a group
    unstratified: int  # rows with a group but no stratum
    strata: list[Stratum]
    fewest_rows: int | None = None  # that a group's adjusted rate is measured on


class GapChange(Record):
    """A finding's value less that of an earlier model on the same rows, with a paired, two-sided interval."""

    value: float
    low: float
    high: float
    since: EarlierModel
    previous: float  # its value
    rows: int  # that both models have an output for
    fewest_people: int  # of those, in one judged group; counted by id where they are under `min_cell`
    reading: Literal["fairer", "less_fair", "unclear"]  # what the interval shows

    @property
    def present(self) -> float:
        """The later model's value on those rows."""
        return max(round(self.previous + self.value, 12), 0.0)


class Finding(Record):
    """One constraint on one grouping. `low` and `high` are each a one-sided bound, which allows for blanks."""

    constraint: str
    by: list[str]
    measure: Measure
    value: float | None = None
    low: float | None = None
    high: float | None = None
    limit: float | None
    required: bool
    verdict: Verdict
    against: Against = "groups"
    reference: list[str] = []  # the group that the others may not do worse than; doing better is a gap of 0
    rate: str | None = None  # the rate that gives the value
    highest: list[str] | None = None  # for a loss or calibration, the worst group; None also stands for "everyone"
    lowest: list[str] | None = None
    # Their rates or means as they are compared: in a ratio, of the favourable decision.
    highest_rate: float | None = None
    lowest_rate: float | None = None
    clearest: list[list[str] | None] | None = None  # on a fail, the groups whose bound shows it
    ratio: float | None = None
    loss: LossName | None = None
    loss_cap: float | None = None
    capped_value: float | None = None
    cause: Reason | None = None  # what bars a pass, other than too few rows
    reason: str | None = None  # the same in words, with the remedy
    rows_needed: RowsNeeded | None = None
    worse_off: list[str] | None = None  # of `highest` and `lowest`, the one whose rate is bad for the person
    left_out_breaches: list[LeftOutBreach] = []
    of_class: str | None = None  # among several classes, the one that gives the value
    cut_off: CutOff | None = None  # among several, likewise
    every_cut_off: bool = False  # the limit is on all cut-offs of an amount, and not on some that were named
    band: int | None = None  # for calibration, the fifth of the worst group's predictions that gives it, from 1
    fewest_rows: int | None = None  # for calibration, the effective size of the smallest band
    deviation: float | None = None  # by which a standardized difference is divided
    within: list[str] = []  # the columns of the strata that `value` is adjusted for
    adjustment: Adjustment | None = None
    change: GapChange | None = None
    proxy: ProxyEstimates | None = None  # where its groups have probabilities
    withheld: bool = False  # its figures are not written, since they depend on a group of under `min_cell` people
    rounded: bool = Field(default=False, exclude_if=lambda own: not own)  # for the sake of a withheld group

    @property
    def is_between_groups(self) -> bool:
        """Whether it compares the plain rates of the highest and the lowest group."""
        return self.against == "groups" and not self.within and not self.reference


class CalibrationBand(Record):
    """The rows of a group whose scores lie in one band, and the share of them with a positive label."""

    n: int
    mean_score: float
    base_rate: float


class AmountBand(Record):
    """The labelled rows of a group whose predicted amounts lie in one band."""

    n: int
    mean_prediction: float
    mean_label: float


class ClassFigures(Record):
    """One class against the rest, in some rows. `selected` rows were given it, and `base_rate` truly have it."""

    name: str
    selected: int | None  # None if the figures are withheld
    base_rate: float | None
    selection_rate: float | None
    tpr: float | None
    fpr: float | None
    precision: float | None = None
    intervals: dict[str, list[float] | None]


class Figures(SparseRecord):
    """The figures of some rows. Those that do not apply to the task are not written, and read as None."""

    n: int
    people: int | None = None  # where ids show that they are fewer than `min_cell`
    withheld: bool = False  # its figures are null or, for everyone, rounded, to protect so few people
    effective_n: float | None = None  # with weights: the equally weighted rows that would tell as much (Kish)
    classes: list[ClassFigures] = []
    # Of decisions.
    selected: int | None = None
    tp: int | None = None
    fp: int | None = None
    tn: int | None = None
    fn: int | None = None
    selection_rate: float | None = None
    tpr: float | None = None
    fpr: float | None = None
    error_rate: float | None = None
    impact_ratio: float | None = None
    base_rate: float | None = None
    precision: float | None = None
    intervals: dict[str, list[float] | None] = {}  # two-sided, by the name of the rate
    # Of scores.
    auc: float | None = None
    calibration: list[CalibrationBand] = []
    calibration_error: float | None = None
    above_median: int | None = None
    scoring_rate: float | None = None
    scoring_impact_ratio: float | None = None
    # Of a regression.
    squared_loss: float | None = None
    absolute_loss: float | None = None
    mean_error: float | None = None
    mean_label: float | None = None
    mean_prediction: float | None = None
    median_label: float | None = None
    median_prediction: float | None = None
    amount_calibration: list[AmountBand] = []

    def has(self, name: str) -> bool:
        """Return whether a figure was measured, though it may be withheld."""
        return getattr(self, name) is not None or (self.withheld and name in self.model_fields_set)


class GroupFigures(Figures):
    """The figures of one group. A group that is `left_out` is listed, but too small to be judged like the others."""

    by: list[str]
    group: list[str]
    left_out: bool
    # Where the groups have probabilities, the other figures are of the rows that gave a true answer.
    expected: float | None = None  # its rows, by the probabilities
    likely_people: int | None = None  # who make up nearly all of those, if they are fewer than `min_cell`


class UngroupedFigures(Figures):
    """The figures of the rows that have no group in the columns `by`."""

    by: list[str]
    words: list[str] = []  # that were read as "not stated"


class AtCutOff(Record):
    """The figures of the decisions at one of several cut-offs."""

    cut_off: CutOff
    overall: Figures
    groups: list[GroupFigures]
    ungrouped: list[UngroupedFigures]


class ScoreSummary(Record):
    """How a column of scores was read: its cut-off, its median, and whether AUC is exact or from a histogram."""

    threshold: float | None  # None with several, and in an audit, where a rule may be more than a cut-off
    median: float
    exact: bool


class Origin(Record):
    """Where the command's assessment came from, for its report."""

    source: str
    command: str
    label: str | None
    positive: list[str]


class Assessment(ShowsItself, SparseRecord):
    """The verdict on a model's outputs, with a finding per constraint and grouping, and every group's figures.

    `to_dict()` gives the JSON of docs/results.md; `to_frame()`, `plot()` and `save_report(path)` show it.
    """

    format: int = FORMAT
    verdict: Verdict
    rows: int
    confidence: float
    unknown: dict[str, int]  # rows with no group, per sensitive column
    ungrouped: list[UngroupedFigures] = []  # their figures, for each grouping that has such rows
    proxies: list[ProxyMatch] = []  # for each sensitive column that has probabilities
    groups: list[GroupFigures]
    constraints: list[Finding]
    comparisons: list[GroupComparison] = []  # the examiner's table
    notes: list[str]
    warnings: list[str] | None = None  # the notes that call for action; None from before they were told apart
    unlabelled: int
    unpredicted: int = 0  # rows with no prediction, which `rows` does not count
    constant: bool = False  # everyone gets the same output
    copies: int = 0  # rows that `rows` does not count, since `repeats` is "copies"
    # What the user declared about the rows. None in a result from before it was recorded.
    blanks: Blanks | None = None
    repeats: Repeats | None = None
    excluded: dict[str, list[str]] = {}  # rows with these values in these columns were never read
    positive_is: PositiveIs
    outcomes: OutcomeWords | None = None
    overall: Figures
    repairs: list[str] = []  # of the reading, from `assess` only
    scores: ScoreSummary | None = None
    cut_offs: list[AtCutOff] = []  # with several, the figures that depend on one are here alone
    distributions: list[Distribution] = []  # of amounts, bands or ordered classes, for each grouping
    scale: AmountScale | None = None  # of amounts
    min_cell: int = MIN_CELL  # fewer people have no figures in a file or a store
    suppressed: bool = False  # whether some were withheld for that

    @property
    def required(self) -> list[Finding]:
        """The findings that decide the verdict."""
        return [finding for finding in self.constraints if finding.required]

    def has_probabilities(self, by: Sequence[str]) -> bool:
        """Say whether the groups of these columns have probabilities, so that their counts are of the answers."""
        return any(match.by[0] in by for match in self.proxies)

    @property
    def lacks_answers(self) -> list[Finding]:
        """The required findings whose groups have probabilities, and no true answer."""
        return [each for each in self.required if each.cause and each.cause.code == "no_answers"]

    @property
    def at_cut_offs(self) -> "dict[CutOff | None, Assessment]":
        """Itself, under None; and under each of several cut-offs, a copy with the figures of the decisions there."""
        return {None: self} | {
            each.cut_off: self.but(overall=each.overall, groups=each.groups, ungrouped=each.ungrouped, cut_offs=[])
            for each in self.cut_offs
        }

    @property
    def terms(self) -> Terms:
        """The words for its decisions and rates."""
        terms = Terms(self.positive_is == "adverse", self.outcomes)
        if self.scale:
            return replace(terms, cut="amounts")
        return replace(terms, cut="classes") if self.cut_offs and self.overall.classes else terms

    @property
    def favourable_share(self) -> float | None:
        """The share given the decision that is good for the person; None unless the decisions are yes or no."""
        rate = self.overall.selection_rate
        return 1 - rate if rate is not None and self.positive_is == "adverse" else rate

    @property
    def meets_limits(self) -> bool:
        """Whether every limit is met, if only because everyone gets the same output."""
        return all(each.verdict == "pass" or (each.cause and each.cause.code == "constant") for each in self.required)

    def __repr__(self) -> str:
        met = sum(finding.verdict == "pass" for finding in self.required)
        return f"<Assessment: {self.verdict}, {met} of {len(self.required)} limits shown met on {self.rows:,} rows>"

    __str__ = __repr__


def verdict_of(findings: Iterable[Finding]) -> Verdict:
    """Return the verdict of the required findings together: one fail fails, and a pass needs them all."""
    verdicts = {finding.verdict for finding in findings if finding.required}
    if "fail" in verdicts:
        return "fail"
    if verdicts == {"pass"}:
        return "pass"
    return "inconclusive"
