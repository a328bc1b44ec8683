"""The figures that `plot()` returns."""

import io
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import PercentFormatter

from fairness.assessment.wording import group_name
from fairness.constraints import CONSTRAINTS
from fairness.errors import printable
from fairness.report import sections
from fairness.report.excerpts import GroupColumn, by_grouping, clipped, excerpt, group_columns, named_groups
from fairness.report.plots import draw_trade_off, objective_label
from fairness.report.sections import Gauge
from fairness.report.trends import VERDICT_MARKS
from fairness.results.assessment import Assessment, GroupFigures
from fairness.results.audit import AuditResult

MOST_LIMITS = 12
MOST_GROUPINGS = 4
MOST_GROUPS = 12
MOST_PANELS = 6
PANELS_A_ROW = 3


class NotebookFigure(Figure):
    """A figure that shows itself as the value of a cell.

    A plain one does so only once pyplot has been used, and one made by pyplot would be shown twice.
    """

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def audit_figure(result: AuditResult) -> Figure:
    """Return a panel per requirement, with each candidate's objective against its value."""
    findings = result.baseline.assessment.constraints
    positions = [at for at, finding in enumerate(findings) if finding.required]
    shown = positions[:MOST_PANELS]
    columns, rows = min(len(shown), PANELS_A_ROW), -(-len(shown) // PANELS_A_ROW)
    picture = NotebookFigure(figsize=(4.2 * columns + 2.4, 3.6 * rows + 0.3), layout="constrained")
    legend: dict[str, Artist] = {}
    for number, position in enumerate(shown):
        axes = picture.add_subplot(rows, columns, number + 1)
        axes.locator_params(nbins=5)
        axes.grid(alpha=0.25)
        legend |= draw_trade_off(axes, result, position)
        if number % columns == 0:
            axes.set_ylabel(objective_label(result))
    picture.legend(legend.values(), legend, loc="outside right center", frameon=False, fontsize=9)
    if len(shown) < len(positions):
        picture.suptitle(f"The first {len(shown)} of {len(positions)} requirements")
    return picture


def assessment_figure(assessment: Assessment) -> Figure:
    """Return the required values against their limits, worst first, above the groups' rates."""
    gauges = sections.limits(assessment).required[:MOST_LIMITS]
    groups: list[GroupFigures] = []
    for by, own in list(by_grouping(assessment.groups).items())[:MOST_GROUPINGS]:
        groups += excerpt(own, MOST_GROUPS, named_groups(assessment, by), lambda group: group.n)[0]
    heights = [0.6 + 0.55 * len(gauges), 1.1 + 0.25 * len(groups)]
    picture = NotebookFigure(figsize=(9, sum(heights)), layout="constrained")
    grid = picture.add_gridspec(2, 1, height_ratios=heights)
    above, below = picture.add_subfigure(grid[0]), picture.add_subfigure(grid[1])
    above.suptitle(_part("Values and bounds; the shaded side breaks the limit", gauges, assessment.required))
    for number, gauge in enumerate(gauges, 1):
        _draw_gauge(above.add_subplot(len(gauges), 1, number), gauge)
    below.suptitle(_part("Groups", groups, assessment.groups))
    if assessment.overall.classes:
        _draw_classes(below, groups)
    else:
        _draw_groups(below, groups, _compared_columns(assessment))
    return picture


def _part(title: str, shown: Sequence[object], whole: Sequence[object]) -> str:
    return title if len(shown) == len(whole) else f"{title} ({len(shown)} of {len(whole):,})"


def _draw_gauge(axes: Axes, gauge: Gauge) -> None:
    finding, mark = gauge.finding, VERDICT_MARKS[gauge.finding.verdict]
    if finding.limit is not None:
        beyond = (0, finding.limit) if finding.measure == "ratio" else (finding.limit, gauge.scale)
        axes.axvspan(*beyond, color="0.5", alpha=0.2, linewidth=0)
        axes.axvline(finding.limit, color="black", linestyle="--", linewidth=1)
    if finding.value is not None:
        axes.plot(np.array([finding.low, finding.high], dtype=float), [0, 0], color=mark.colour, linewidth=2)
        axes.plot(finding.value, 0, mark.marker, color=mark.colour, markersize=mark.size, clip_on=False)
    label = f"{printable(clipped(gauge.subject, 90))}: {finding.measure}"
    axes.set_yticks([0], [textwrap.fill(label, 50)], parse_math=False, fontsize=9)
    axes.text(1.02, 0.5, finding.verdict, color=mark.colour, weight="bold", va="center", transform=axes.transAxes)
    axes.set(xlim=(0, gauge.scale), ylim=(-1, 1))
    axes.tick_params(labelsize=9, left=False)
    axes.spines[["top", "right", "left"]].set_visible(False)


def _compared_columns(assessment: Assessment) -> list[GroupColumn]:
    """The figures that the requirements compare."""
    keys = set()
    for finding in assessment.required:
        if finding.loss in ("squared", "absolute") and assessment.overall.selected is None:
            keys |= {f"{finding.loss}_loss", "mean_error"}
        else:
            keys |= {"selection_rate", *(rate.name for rate in CONSTRAINTS[finding.constraint].rates)}
    columns = group_columns(assessment)
    return [column for column in columns if column.key in keys] or columns[:1]


def _draw_groups(part: SubFigure, groups: Sequence[GroupFigures], columns: Sequence[GroupColumn]) -> None:
    panels = part.subplots(1, len(columns), sharey=True, squeeze=False)[0]
    for axes, column in zip(panels, columns, strict=True):
        for row, group in enumerate(groups):
            colour = "0.6" if group.left_out else "C0"
            if interval := group.intervals.get(column.key):
                axes.plot(interval, [row, row], color=colour, linewidth=1.2)
            if (value := column.value(group)) is not None:
                axes.plot(value, row, "o", color=colour, markersize=5)
            if row and group.by != groups[row - 1].by:
                axes.axhline(row - 0.5, color="0.8", linewidth=0.8)
        axes.set_xlabel(column.title.lower())
        axes.locator_params(axis="x", nbins=4)
        if column.is_rate:
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.tick_params(labelsize=9, left=False)
        axes.grid(axis="x", alpha=0.25)
    panels[0].set_yticks(range(len(groups)), list(map(_group_label, groups)), parse_math=False)
    panels[0].set_ylim(len(groups) - 0.5, -0.5)


def _draw_classes(part: SubFigure, groups: Sequence[GroupFigures]) -> None:
    axes, start = part.subplots(), [0.0] * len(groups)
    bars = []
    for of_groups in zip(*(group.classes for group in groups), strict=True):
        shares = [each.selection_rate or 0.0 for each in of_groups]
        bars.append(axes.barh(range(len(groups)), shares, left=start))
        start = [left + share for left, share in zip(start, shares, strict=True)]
    names = [printable(clipped(each.name, 25)) for each in groups[0].classes]
    for text in axes.legend(bars, names, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False).get_texts():
        text.set_parse_math(False)
    axes.set(xlabel="share given each class", xlim=(0, 1), ylim=(len(groups) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_yticks(range(len(groups)), list(map(_group_label, groups)), parse_math=False)


def _group_label(group: GroupFigures) -> str:
    label = printable(clipped(f"{group_name(group.by)}: {group_name(group.group)}", 45))
    return f"{label} (left out)" if group.left_out else label
