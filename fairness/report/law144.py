"""The tables that New York City's Local Law 144 asks for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fairness.report.cells import Cell, Column, Row, Table, count_cell, group_cell, grouping_column, number_cell
from fairness.report.csv_text import csv_text
from fairness.report.excerpts import by_grouping, excerpt, unanswered
from fairness.results.assessment import Assessment, GroupFigures
from fairness.results.base import CutOff
from fairness.results.wording import at_cut_off, group_name, percent

DISCLAIMER = (
    "These tables follow the layout of New York City's Local Law 144. "
    "They are not the independent bias audit that the law requires, and not legal advice."
)
_TITLES = {
    "selection_rate": "Selection rate",
    "favourable_rate": "Share spared the adverse decision",
    "scoring_rate": "Scoring rate: the share above the median",
    "favourable_scoring_rate": "Share at or below the median, since a high score is adverse",
}


@dataclass(frozen=True)
class ImpactRow:
    """A group's `n` people, the `count` and `rate` of them on the favourable side, and its ratio to the best rate.

    If the rows are `weighted`, so are the rate and the ratio, but not the counts.
    """

    by: Sequence[str]
    group: Sequence[str]
    n: int
    left_out: bool
    weighted: bool
    count: int | None  # None if it is withheld
    rate: float | None
    impact_ratio: float | None


@dataclass(frozen=True)
class ImpactTable:
    """One measure on one grouping, with the number of people whose group is `unknown`."""

    measure: str
    by: Sequence[str]
    rows: Sequence[ImpactRow]
    unknown: int
    cut_off: CutOff | None = None  # if there are several
    of_answers: bool = False  # the groups have probabilities, which these tables do not use

    @property
    def title(self) -> str:
        """The measure in words."""
        return _TITLES[self.measure]

    def shown(self, most: int) -> Table:
        """Return the table for a page, cut to the extreme ratios and the largest groups."""
        ratios = {tuple(row.group): row.impact_ratio for row in self.rows if row.impact_ratio is not None}
        extremes = [pick(ratios, key=ratios.__getitem__) for pick in (min, max) if ratios]
        groups, hidden = excerpt(self.rows, most, extremes, lambda row: row.n)
        rows = []
        for each in groups:
            figures = [Cell("withheld")] * 3
            if each.count is not None:
                ratio = replace(number_cell(each.impact_ratio), bar=each.impact_ratio)
                figures = [count_cell(each.count), Cell(percent(each.rate)), ratio]
            rows.append(Row([group_cell(each.group, each.left_out), count_cell(each.n), *figures]))
        rows.append(Row([Cell("Unknown category"), count_cell(self.unknown)], "total"))
        return Table(
            [grouping_column(self.by, self.cut_off), *map(Column, ("People", "Counted", "Rate", "Impact ratio"))],
            rows,
            hidden,
            footnote="Only those who answered are in a category; no probability is used." if self.of_answers else "",
        )


def impact_tables(assessment: Assessment) -> list[ImpactTable]:
    """Return a table per measure and grouping; none for a regression. Each counts the side good for the person.

    With several cut-offs, each has its own tables of who is selected.
    """
    tables = [table for at, own in assessment.at_cut_offs.items() for table in _impact_tables(own, at)]
    return sorted(tables, key=lambda table: list(_TITLES).index(table.measure))


def _impact_tables(assessment: Assessment, cut_off: CutOff | None) -> list[ImpactTable]:
    adverse = assessment.positive_is == "adverse"
    measures: dict[str, list[ImpactRow]] = {}
    without_answers = unanswered(assessment)
    if assessment.overall.has("selected"):
        name = "favourable_rate" if adverse else "selection_rate"
        measures[name] = [
            _row(group, group.selected, group.selection_rate, group.impact_ratio, adverse)
            for group in assessment.groups
        ]
    if assessment.overall.has("above_median"):
        name = "favourable_scoring_rate" if adverse else "scoring_rate"
        measures[name] = [
            _row(group, group.above_median, group.scoring_rate, group.scoring_impact_ratio, adverse)
            for group in assessment.groups
        ]
    return [
        ImpactTable(
            measure, by, rows, assessment.rows - sum(row.n for row in rows), cut_off, assessment.has_probabilities(by)
        )
        for measure, all_rows in measures.items()
        for by, rows in by_grouping(all_rows).items()
        if by not in without_answers
    ]


def _row(
    group: GroupFigures, positive: int | None, rate: float | None, ratio: float | None, adverse: bool
) -> ImpactRow:
    favoured = positive or 0
    if adverse:
        favoured = group.n - favoured
        rate = None if rate is None else 1 - rate
    count = None if group.withheld else favoured
    return ImpactRow(group.by, group.group, group.n, group.left_out, group.effective_n is not None, count, rate, ratio)


def impact_csv(tables: Sequence[ImpactTable]) -> str:
    """Return the tables as one CSV text."""
    lines: list[Sequence[object]] = [["measure", "by", "category", "people", "count", "rate", "impact_ratio", "note"]]
    for table in tables:
        start = [table.measure + at_cut_off(table.cut_off, " "), group_name(table.by)]
        for row in table.rows:
            figures = [None if value is None else round(value, 6) for value in (row.rate, row.impact_ratio)]
            remarks = {"left out of the ratios as too small": row.left_out, "the rate is weighted": row.weighted}
            remarks["of those who answered"] = table.of_answers
            remarks["withheld, to protect a group of very few people"] = row.count is None
            note = "; ".join(remark for remark, applies in remarks.items() if applies)
            lines.append([*start, group_name(row.group), row.n, row.count, *figures, note])
        lines.append([*start, "(unknown)", table.unknown, None, None, None, "people of unknown category"])
    return csv_text([*lines, [*[None] * 7, DISCLAIMER]])
