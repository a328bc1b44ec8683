"""Draw charts with matplotlib: as inline SVG for a page, as the figure of `plot()`, and as PNG files for MLflow."""

import io
import pickle
import textwrap
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from threading import Lock
from xml.etree import ElementTree

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator, PercentFormatter

from fairness.constraints import CONSTRAINTS, measure_title
from fairness.errors import printable
from fairness.report.charts import (
    INK,
    MUTED,
    POINT,
    VERDICT_MARKS,
    Chart,
    Gauge,
    Mark,
    required_gauges,
    trade_off_chart,
    trade_off_legend,
)
from fairness.report.distributions import calibration_charts, distribution_charts
from fairness.report.excerpts import (
    GroupColumn,
    Names,
    by_grouping,
    clipped,
    excerpt,
    group_columns,
    named_groups,
    unanswered,
)
from fairness.report.proxies import estimated_rates
from fairness.results.assessment import Assessment, GroupFigures
from fairness.results.audit import AuditResult
from fairness.results.proxy import Estimate, GroupEstimate
from fairness.results.wording import at_cut_off, group_name

MOST_LIMITS = 12
MOST_GROUPINGS = 4
MOST_GROUPS = 12
MOST_PANELS = 6
PANELS_A_ROW = 3
_OF_AMOUNTS = {"mean_prediction", "median_prediction", "selection_rate"}
_ESTIMATE_MARKS = {"weighted": (-0.2, "o", "C0"), "regression": (0.2, "s", "C1")}  # offset, marker and colour
GRID = "#e2e6eb"
_SETTINGS_LOCK = Lock()  # matplotlib's settings belong to the whole process


class NotebookFigure(Figure):
    """A figure that shows itself as the value of a cell.

    A plain one does so only once pyplot has been used, and one made by pyplot would be shown twice.
    """

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def _draw(chart: Chart, axes: Axes) -> None:
    axes.set_facecolor("none")
    axes.set_xlabel(chart.x_label, color=MUTED, fontsize=9.5)
    axes.set_ylabel(chart.y_label, color=MUTED, fontsize=9.5)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(MUTED)
    axes.tick_params(colors=MUTED, labelsize=9, length=0)
    axes.grid(color=GRID, linewidth=0.7)
    axes.set_axisbelow(True)
    axes.margins(0.07, 0.12)
    axes.ticklabel_format(useOffset=False, scilimits=(-4, 5))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if chart.steps:
        axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1))
        axes.set_xlim(chart.steps[0] - 0.5, chart.steps[1] + 0.5)
    if chart.log_range:
        axes.set(yscale="log", ylim=chart.log_range)
        axes.yaxis.set_major_locator(LogLocator(100))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    for line in chart.lines:
        axes.plot(*np.array([line.xs, line.ys], dtype=float), color=line.colour, ls=line.style, lw=line.width)
    for number, (x, y, mark, *_) in enumerate(chart.points):
        axes.plot(
            x, y, marker=mark.marker, color=mark.colour, markersize=mark.size, markeredgecolor="white",
            markeredgewidth=0.6, gid=f"point-{number}", clip_on=False, zorder=2.5 if mark == POINT else 3,
        )  # fmt: skip
    for place in (place for place in (chart.limit, chart.marked) if place is not None):
        axes.axvline(place, color=INK, linestyle="--", linewidth=1)
    if chart.in_percent:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    if chart.from_zero:
        axes.set_xlim(left=0)


def chart_svg(chart: Chart) -> str:
    """Return a chart as inline SVG whose points show their figures on hover, with no script."""
    return _svg_of(pickle.dumps(chart))


@lru_cache(maxsize=64)
def _svg_of(pickled: bytes) -> str:
    """An audit's page is written twice, to MLflow and to the user's folder. A chart has lists, so it is no key."""
    chart: Chart = pickle.loads(pickled)
    picture, text = Figure(figsize=(4.3, 3.0), frameon=False), io.StringIO()
    _draw(chart, picture.add_axes((0.17, 0.16, 0.8, 0.8)))  # fixed margins: automatic layout draws everything twice
    # With a fixed salt an id follows from what it names, so the charts of a page may share it.
    with _SETTINGS_LOCK, rc_context({"svg.fonttype": "none", "svg.hashsalt": "evenhand"}):
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        FigureCanvasSVG(picture).print_svg(text, metadata=metadata)  # type: ignore[no-untyped-call]
    titles = {f"point-{number}": f"{point.name}: {point.figures}" for number, point in enumerate(chart.points)}
    root = ElementTree.fromstring(text.getvalue())
    for element in list(root.iter()):
        # HTML knows SVG's names without their namespaces.
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {key.rpartition("}")[2]: " ".join(value.split()) for key, value in element.items()}
        element.tail = None
        element[:] = [child for child in element if not child.tag.endswith("}style")]
        if element.tag not in ("text", "tspan"):
            element.text = None
        if element.tag == "g" and (title := titles.get(element.attrib.pop("id", ""))):
            element.set("class", "mark")
            element.insert(0, ElementTree.Element("title"))
            element[0].text = printable(title)
    description = f"{printable(clipped(chart.title, 200))}: {chart.y_label} against {chart.x_label}"
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": description}
    return ElementTree.tostring(root, encoding="unicode")


def audit_figure(result: AuditResult) -> Figure:
    """Return a panel per requirement, with each candidate's objective against its value."""
    findings = result.baseline.assessment.constraints
    return _trade_off_figure(result, [at for at, finding in enumerate(findings) if finding.required])


def save_plots(result: AuditResult, folder: Path) -> None:
    """Write a PNG file per constraint into `folder`, with a panel for each grouping that a requirement names.

    Amounts, bands and ordered classes also get one of the winner's distribution.
    """
    folder.mkdir(parents=True, exist_ok=True)
    assessment = result.baseline.assessment
    required = {tuple(finding.by) for finding in assessment.required}
    panels: dict[str, dict[Names, int]] = {}
    for position, finding in enumerate(assessment.constraints):  # required ones come first
        if tuple(finding.by) in required:
            panels.setdefault(finding.constraint, {}).setdefault(tuple(finding.by), position)
    for name, positions in panels.items():
        _trade_off_figure(result, list(positions.values())).savefig(folder / f"{name}.png", dpi=100)
    if spreads := _spread_charts(result.winner.assessment):
        picture = Figure(figsize=(5 * len(spreads), 3.8), layout="constrained")
        _draw_with_legends(picture, spreads)
        picture.savefig(folder / "distribution.png", dpi=100)


def _trade_off_figure(result: AuditResult, positions: Sequence[int]) -> Figure:
    shown = positions[:MOST_PANELS]
    columns, rows = min(len(shown), PANELS_A_ROW), -(-len(shown) // PANELS_A_ROW)
    width, height = 4.6 * columns + 2.7, 3.8 * rows + 0.2
    picture = NotebookFigure(figsize=(width, height))
    picture.subplots_adjust(0.9 / width, 0.55 / height, 1 - 2.7 / width, 1 - 0.55 / height, wspace=0.25, hspace=0.3)
    for number, position in enumerate(shown, 1):
        chart, axes = trade_off_chart(result, position), picture.add_subplot(rows, columns, number)
        _draw(chart, axes)
        axes.set_title(printable(clipped(chart.title, 50)), fontsize=11, parse_math=False, y=1.01)
    picture.legend(
        handles=_handles(trade_off_legend(result)),
        loc="center right",
        frameon=False,
        fontsize=9,
        title=_part("On the test rows", shown, positions),
    )
    return picture


def _handles(legend: Sequence[tuple[str, Mark]]) -> list[Line2D]:
    return [
        Line2D([], [], marker=mark.marker, color=mark.colour, markersize=mark.size, ls=mark.line, lw=1, label=name)
        for name, mark in legend
    ]


def _draw_with_legends(part: Figure | SubFigure, charts: Sequence[Chart]) -> None:
    for axes, chart in zip(part.subplots(1, len(charts), squeeze=False)[0], charts, strict=True):
        _draw(chart, axes)
        axes.set_title(printable(clipped(chart.title, 50)), fontsize=11, parse_math=False)
        names = [printable(clipped(name, 35)) for name, _ in chart.legend]
        for text in axes.legend(_handles(chart.legend), names, frameon=False, fontsize=8).get_texts():
            text.set_parse_math(False)


def _spread_charts(assessment: Assessment) -> list[Chart]:
    """The first distribution and, of amounts, the first calibration."""
    return distribution_charts(assessment)[:1] + (calibration_charts(assessment)[:1] if assessment.scale else [])


def assessment_figure(assessment: Assessment) -> Figure:
    """Return the required values against their limits, worst first, above the groups' rates."""
    gauges = required_gauges(assessment)[:MOST_LIMITS]
    panels = {at: own for at, own in assessment.at_cut_offs.items() if not own.cut_offs}
    panels = {at: own for at, own in panels.items() if _drawn_groups(own)}
    shown = [_drawn_groups(own) for own in panels.values()]
    heights = [0.6 + 0.55 * len(gauges), *(1.1 + 0.25 * len(groups) for groups in shown)]
    estimated = [
        (by, excerpt(by_grouping(assessment.groups)[by], MOST_GROUPS, (), lambda group: group.expected or 0)[0])
        for by in unanswered(assessment)[:MOST_GROUPINGS]
        if estimated_rates(assessment, by)
    ]
    heights += [1.4 + 0.35 * len(groups) for _, groups in estimated]
    spreads = _spread_charts(assessment)
    heights += [3.2] if spreads else []
    picture = NotebookFigure(figsize=(9, sum(heights)), layout="constrained")
    grid = picture.add_gridspec(len(heights), 1, height_ratios=heights)
    above, *parts = (picture.add_subfigure(grid[at]) for at in range(len(heights)))
    above.suptitle(_part("Values and bounds; the shaded side breaks the limit", gauges, assessment.required))
    for number, gauge in enumerate(gauges, 1):
        _draw_gauge(above.add_subplot(len(gauges), 1, number), gauge)
    if spreads:
        _draw_with_legends(parts.pop(), spreads)
    for by, groups in reversed(estimated):
        _draw_estimated_groups(parts.pop(), assessment, by, groups)
    for below, groups, (cut_off, own) in zip(parts, shown, panels.items(), strict=True):
        title = printable(clipped(f"Groups{at_cut_off(cut_off, ' ')}", 80))
        if any(assessment.has_probabilities(group.by) for group in groups):
            title += ", of those who answered"
        below.suptitle(_part(title, groups, own.groups), parse_math=False)
        if own.overall.classes:
            _draw_classes(below, groups)
        else:
            _draw_groups(below, groups, _compared_columns(own))
    return picture


def _drawn_groups(assessment: Assessment) -> list[GroupFigures]:
    return [
        group
        for by, own in list(by_grouping(assessment.groups).items())[:MOST_GROUPINGS]
        if by not in unanswered(assessment)
        for group in excerpt(own, MOST_GROUPS, named_groups(assessment, by), lambda group: group.n)[0]
    ]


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
    elif finding.proxy:
        for method in _ESTIMATE_MARKS:
            if own := getattr(finding.proxy, method):
                _draw_estimate(axes, method, own, 0, 2)
    label = f"{printable(clipped(gauge.subject, 90))}: {measure_title(finding.measure)}"
    label += printable(clipped(at_cut_off(finding.cut_off, " "), 60))
    axes.set_yticks([0], [textwrap.fill(label, 50)], parse_math=False, fontsize=9)
    axes.text(1.02, 0.5, finding.verdict, color=mark.colour, weight="bold", va="center", transform=axes.transAxes)
    axes.set(xlim=(0, gauge.scale), ylim=(-1, 1))
    axes.tick_params(labelsize=9, left=False)
    axes.spines[["top", "right", "left"]].set_visible(False)


def _draw_estimate(axes: Axes, method: str, own: Estimate | GroupEstimate, row: int, spacing: float = 1) -> None:
    """Hollow and dotted, so that nobody takes it for a measurement."""
    offset, marker, colour = _ESTIMATE_MARKS[method]
    height = row - offset * spacing
    axes.plot([own.low, own.high], [height, height], ":", color=colour, linewidth=1.2)
    axes.plot(own.value, height, marker, color=colour, markerfacecolor="white", markersize=5, label=method)


def _draw_estimated_groups(part: SubFigure, assessment: Assessment, by: Names, groups: Sequence[GroupFigures]) -> None:
    rates = estimated_rates(assessment, by)
    titles = list(dict.fromkeys(each.title(assessment) for each in rates))
    panels = part.subplots(1, len(titles), sharey=True, squeeze=False)[0]
    for each in rates:
        axes = panels[titles.index(each.title(assessment))]
        for row, group in enumerate(groups):
            if own := each.groups.get(tuple(group.group)):
                _draw_estimate(axes, each.method, own, row, -1)
        axes.set_xlabel(printable(clipped(each.title(assessment), 40)), parse_math=False)
        axes.locator_params(axis="x", nbins=4)
        if each.is_share:
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.tick_params(labelsize=9, left=False)
    panels[0].set_yticks(range(len(groups)), list(map(_group_label, groups)), parse_math=False)
    panels[0].set_ylim(len(groups) - 0.5, -0.5)
    marks = {label: line for axes in panels for line, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    panels[-1].legend(marks.values(), marks, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=9)
    part.suptitle("Estimates from the probabilities alone")


def _compared_columns(assessment: Assessment) -> list[GroupColumn]:
    """The figures that the requirements compare."""
    keys = set()
    for finding in assessment.required:
        if finding.loss in ("squared", "absolute") and not assessment.overall.has("selected"):
            keys |= {f"{finding.loss}_loss", "mean_error"}
        elif assessment.scale:
            keys |= {"mean_error"} if CONSTRAINTS[finding.constraint].needs_labels else _OF_AMOUNTS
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
        axes.set_xlabel(printable(column.title[:1].lower() + column.title[1:]), parse_math=False)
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
