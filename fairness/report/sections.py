"""The sections that every report has, cut to a size that does not grow with the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from fairness.assessment.wording import describe_finding, describe_verdict, subject
from fairness.report.charts import calibration_charts
from fairness.report.excerpts import (
    GroupColumn,
    Names,
    Row,
    by_grouping,
    cautions,
    class_columns,
    excerpt,
    group_columns,
    named_groups,
    ungrouped_figures,
)
from fairness.report.law144 import ImpactTable, impact_tables
from fairness.report.svg import ChartView
from fairness.results.assessment import Assessment, Figures, Finding, GroupFigures, Stratum
from fairness.results.audit import GroupImpact
from fairness.results.base import Verdict
from fairness.results.monitor import ShareShift

MOST_GROUPS = 30
MOST_REQUIRED = 60
MOST_TABLES = 12
MOST_STRATA = 15
MOST_SENTENCES = 4
_WORST_FIRST = ("fail", "inconclusive", "pass")

Counted = TypeVar("Counted", GroupFigures, GroupImpact)


@dataclass(frozen=True)
class Opening:
    """The verdict in words, how many sentences on findings were left out, and what the verdict does not cover."""

    headline: str
    sentences: Sequence[str]
    more_sentences: int
    cautions: Sequence[str]


@dataclass(frozen=True)
class Gauge:
    """A finding, drawn on a line from 0 to `scale`."""

    finding: Finding
    scale: float

    @property
    def subject(self) -> str:
        """What was measured."""
        return subject(self.finding)

    @property
    def sentence(self) -> str:
        """The finding in words, without its subject."""
        return _capitalised(describe_finding(self.finding).removeprefix(f"{self.subject}: "))

    @property
    def strata(self) -> list[Stratum]:
        """The strata to show: the worst, those measurably beyond the limit, and then the largest."""
        adjustment = self.finding.adjustment
        if adjustment is None:
            return []
        ranked = sorted(
            adjustment.strata, key=lambda each: (each != adjustment.worst_stratum, not each.beyond_limit, -each.n)
        )
        return ranked[:MOST_STRATA]


@dataclass(frozen=True)
class ErrorsAndPrecision:
    """Equalized odds beside predictive parity on one grouping, with the lowest and highest base rate."""

    odds: Finding
    precision: Finding
    base_rates: tuple[float, float]


@dataclass(frozen=True)
class Limits:
    """The required findings, worst first, and the others by grouping."""

    required: Sequence[Gauge]
    required_count: int
    met_count: int
    others: Sequence[tuple[Names, Sequence[Gauge]]]
    halves: Sequence[ErrorsAndPrecision]


@dataclass(frozen=True)
class GroupTable(Generic[Row]):
    """The rows shown of one grouping, the number of groups `hidden`, and that of people in no group."""

    by: Names
    rows: Sequence[Row]
    hidden: int
    unknown: int = 0
    ungrouped: Figures | None = None  # the figures of those people


@dataclass(frozen=True)
class Groups:
    """The groups' figures, and their calibration where there are scores."""

    columns: Sequence[GroupColumn]
    tables: Sequence[GroupTable[GroupFigures]]
    hidden_tables: int
    calibration: Sequence[ChartView]
    class_columns: Sequence[GroupColumn]


def opening(summary: Sequence[str], assessment: Assessment, verdict: Verdict) -> Opening:
    """Return the opening for a result's `summary`, whose first sentence is the headline."""
    # Only the sentences on single findings are cut short, since the limits' section repeats them.
    findings = set(describe_verdict(assessment)[1:])
    cut = set([sentence for sentence in summary if sentence in findings][MOST_SENTENCES:])
    headline = _capitalised(summary[0].removeprefix(f"{verdict.upper()}: ").removeprefix("BREACH: "))
    return Opening(headline, [each for each in summary[1:] if each not in cut], len(cut), cautions(assessment))


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def limits(assessment: Assessment) -> Limits:
    """Return the gauges of an assessment. Those that are not required share a scale per measure."""
    findings = assessment.constraints
    widest_gap = max((_reach(finding) for finding in findings if finding.measure == "gap"), default=1)
    worst_loss = max((_reach(finding) for finding in findings if finding.measure == "loss"), default=1)
    scales = {"gap": min(widest_gap * 1.1, 1) or 1, "ratio": 1, "loss": worst_loss * 1.1 or 1}
    others: dict[Names, list[Gauge]] = {}
    for finding in findings:
        if not finding.required:
            others.setdefault(tuple(finding.by), []).append(Gauge(finding, scales[finding.measure]))
    required = sorted(assessment.required, key=lambda finding: _WORST_FIRST.index(finding.verdict))
    return Limits(
        required=[Gauge(finding, _own_scale(finding)) for finding in required[:MOST_REQUIRED]],
        required_count=len(required),
        met_count=sum(finding.verdict == "pass" for finding in required),
        others=list(others.items())[:MOST_TABLES],
        halves=_errors_and_precision(assessment)[:MOST_TABLES],
    )


def _errors_and_precision(assessment: Assessment) -> list[ErrorsAndPrecision]:
    gaps = {
        (finding.constraint, tuple(finding.by)): finding
        for finding in assessment.constraints
        if finding.measure == "gap" and finding.against == "groups" and not finding.within and finding.value is not None
    }
    halves = []
    for by, own in by_grouping(assessment.groups).items():
        odds, precision = gaps.get(("equalized_odds", by)), gaps.get(("predictive_parity", by))
        rates = [group.base_rate for group in own if group.base_rate is not None and not group.left_out]
        if odds and precision and rates and (len(by) == 1 or odds.required or precision.required):
            halves.append(ErrorsAndPrecision(odds, precision, (min(rates), max(rates))))
    return halves


def _reach(finding: Finding) -> float:
    return max(finding.value or 0, finding.high or 0, finding.limit or 0)


def _own_scale(finding: Finding) -> float:
    if finding.measure == "ratio":
        return 1
    return _reach(finding) * 1.15 or 1


def groups(assessment: Assessment) -> Groups:
    """Return the section on the groups."""
    return Groups(
        columns=group_columns(assessment),
        tables=group_tables(assessment.groups, assessment),
        hidden_tables=max(len(by_grouping(assessment.groups)) - MOST_TABLES, 0),
        calibration=calibration_charts(assessment),
        class_columns=class_columns(assessment),
    )


def group_tables(rows: Sequence[Counted], assessment: Assessment) -> list[GroupTable[Counted]]:
    """Return a table per grouping, with the groups that the assessment's findings name, and the largest."""
    tables = []
    for by, own in list(by_grouping(rows).items())[:MOST_TABLES]:
        shown, hidden = excerpt(own, MOST_GROUPS, named_groups(assessment, by), lambda row: row.n)
        unknown = assessment.rows - sum(row.n for row in own)
        tables.append(GroupTable(by, shown, hidden, unknown, ungrouped_figures(assessment, by)))
    return tables


def shift_tables(shifts: Sequence[ShareShift]) -> list[GroupTable[ShareShift]]:
    """Return a table per grouping, with the groups that have shifted, and the largest."""
    return [
        GroupTable(by, *excerpt(own, MOST_GROUPS, (), lambda row: row.shifted + row.share))
        for by, own in list(by_grouping(shifts).items())[:MOST_TABLES]
    ]


def law_tables(assessment: Assessment) -> list[tuple[ImpactTable, int]]:
    """Return the tables of impact ratios, cut to the extremes and the largest, each with the number of rows cut."""
    tables = []
    for table in impact_tables(assessment)[: 2 * MOST_TABLES]:
        ratios = {tuple(row.group): row.impact_ratio for row in table.rows if row.impact_ratio is not None}
        extremes = [pick(ratios, key=ratios.__getitem__) for pick in (min, max) if ratios]
        shown, hidden = excerpt(table.rows, MOST_GROUPS, extremes, lambda row: row.n)
        tables.append((replace(table, rows=shown), hidden))
    return tables
