"""A table as plain data, which `terminal` renders as text, `pages` as HTML and `notebook` as a DataFrame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from fairness.constraints import CONSTRAINTS
from fairness.report.charts import Mark
from fairness.report.excerpts import clipped
from fairness.results.assessment import GapChange
from fairness.results.base import CutOff, Verdict
from fairness.results.finding_wording import CHANGE_READINGS, change_with_interval
from fairness.results.wording import Measured, at_cut_off, figure, group_name, reference_of, strata_columns, subject


@dataclass(frozen=True)
class Column:
    """A column's headings. With no `title` it is left out of HTML, and with no `short` out of the terminal."""

    title: str | None
    short: str | None = None
    detail: str = ""  # a second line of the title
    kind: Literal["number", "text", "prose"] = "number"  # a phone has no room for prose


@dataclass(frozen=True)
class Cell:
    """A cell's plain text, with what HTML adds to it, and the values that it stands for."""

    text: str = ""
    short: str | None = None  # the terminal's text, where that differs
    remarks: Sequence[str] = ()  # small lines below the text; empty ones are skipped
    bar: float | None = None  # a share, drawn below the text
    tone: Verdict | None = None  # shows the text as a tag in this verdict's colour
    mark: Mark | None = None  # the row's mark in a chart
    rows: int = 1  # how many rows it spans; 0 where it is covered from above
    values: Mapping[str, object] = field(default_factory=dict)  # by their column in a DataFrame


@dataclass(frozen=True)
class Row:
    """Cells from the first column on, which names the row. Those at the end may be left off."""

    cells: Sequence[Cell]
    style: Literal["", "chosen", "total"] = ""  # a total is not one of the things that the table lists
    divider: bool = False  # whether a new part of the table starts here
    on_phone: Sequence[Cell] = ()  # repeated under the name, since a phone shows only the first columns
    values: Mapping[str, object] = field(default_factory=dict)  # the last columns in a DataFrame; a total has none

    def record(self) -> dict[str, object]:
        """Return the row as a DataFrame has it."""
        return {key: value for cell in self.cells for key, value in cell.values.items()} | dict(self.values)


@dataclass(frozen=True)
class Table:
    """Columns and rows, and the number of further rows that there was no room for."""

    columns: Sequence[Column]
    rows: Sequence[Row]
    hidden: int = 0
    noun: str = "groups"  # what the hidden rows are
    footnote: str = ""


CHANGE_COLUMNS = Column("Change and interval", "change and interval"), Column("Reading", "reading", kind="text")


def number_cell(value: float | None, remark: str = "") -> Cell:
    """Return a figure that may be undefined."""
    return Cell("n/a" if value is None else figure(value), short_figure(value), [remark])


def change_cells(change: GapChange) -> list[Cell]:
    """Return the values before and after, and the cells under `CHANGE_COLUMNS`."""
    values = map(number_cell, (change.previous, change.present))
    return [*values, Cell(change_with_interval(change)), Cell(CHANGE_READINGS[change.reading])]


def measure_cell(finding: Measured, measure: str) -> Cell:
    """Return the name of a requirement and its measure."""
    return Cell(f"{subject(finding)}, {measure}", f"{requirement_key(finding)} {measure}")


def count_cell(count: int) -> Cell:
    """Return a number of rows."""
    return Cell(f"{count:,}")


def group_cell(group: Sequence[str], left_out: bool = False) -> Cell:
    """Return a group's name, which says so if the group was left out."""
    name = clipped(group_name(group), 90)
    if left_out:
        return Cell(name, f"{name} (left out)", ["left out as too small"])
    return Cell(name)


def verdict_cell(verdict: Verdict, remarks: Sequence[str] = (), flags: Sequence[str] = ()) -> Cell:
    """Return a verdict as a tag. The terminal shows the `flags`, but has no room for the `remarks`."""
    sign = {"pass": "✓", "fail": "✕", "inconclusive": "?"}[verdict]
    return Cell(f"{sign} {verdict.capitalize()}", ", ".join([verdict, *flags]), [*remarks, *flags], tone=verdict)


def grouping_column(by: Sequence[str], cut_off: CutOff | None = None) -> Column:
    """Return the first column of a table with a row per group, which names the cut-off if there are several."""
    where = at_cut_off(cut_off, ", ")
    return Column(f"By {' and '.join(by)}{where}", group_name(by) + where)


def requirement_column(finding: Measured, measure: str) -> Column:
    """Return the column of a requirement's value."""
    detail = f"{measure} by {group_name(finding.by)}"
    if within := strata_columns(finding):
        detail += f" within {group_name(within)}"
    if reference := reference_of(finding):
        detail += f" against {group_name(reference)}"
    return Column(CONSTRAINTS[finding.constraint].title.capitalize(), requirement_key(finding), clipped(detail, 200))


def score_column(metric: str) -> Column:
    """Return the column of a score, such as the accuracy."""
    return Column(metric.replace("_", " ").capitalize(), metric)


def bounds(low: float | None, high: float | None) -> str:
    """Return confidence bounds in words, or nothing if there are none."""
    return "" if low is None else f"{figure(low)} to {figure(high)}"


def short_figure(value: float | None) -> str:
    """Return a figure as the terminal shows it."""
    return "-" if value is None else figure(value)


def requirement_key(finding: Measured) -> str:
    """Return a requirement as the terminal and a DataFrame name it, such as `equalized_odds/sex+race`."""
    text = f"{finding.constraint}/{'+'.join(finding.by)}"
    if within := strata_columns(finding):
        text += f" within {'+'.join(within)}"
    if reference := reference_of(finding):
        text += f" against {'+'.join(reference)}"
    return text
