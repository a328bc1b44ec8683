"""Accuracy against disparity as matplotlib pictures, for MLflow and notebooks."""

from functools import cache
from pathlib import Path

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fairness.assessment.wording import subject
from fairness.errors import printable
from fairness.report.charts import candidate_label, curve_of
from fairness.report.excerpts import Names, clipped
from fairness.results.audit import AuditResult

MOST_PANELS = 4
_MARKERS = "soD^vPX"


def save_plots(result: AuditResult, folder: Path) -> None:
    """Write a PNG file per constraint into `folder`, with a panel for each grouping that a requirement names."""
    folder.mkdir(parents=True, exist_ok=True)
    assessment = result.baseline.assessment
    required = {tuple(finding.by) for finding in assessment.required}
    blank = cache(_blank)  # making axes takes longer than drawing them
    for name in dict.fromkeys(finding.constraint for finding in assessment.constraints):
        panels: dict[Names, int] = {}
        for position, finding in enumerate(assessment.constraints):  # required ones come first
            if finding.constraint == name and tuple(finding.by) in required:
                panels.setdefault(tuple(finding.by), position)
        shown = list(panels.values())[:MOST_PANELS]
        picture = blank(len(shown))
        legend: dict[str, Artist] = {}
        for axes, position in zip(picture.axes, shown, strict=True):
            for line in list(axes.lines):
                line.remove()
            axes.relim()
            legend |= draw_trade_off(axes, result, position)
        picture.axes[0].set_ylabel(objective_label(result))
        picture.legends.clear()
        picture.legend(legend.values(), legend, loc="center right", frameon=False, fontsize=9)
        picture.savefig(folder / f"{name}.png", dpi=100)


def _blank(panels: int) -> Figure:
    width = 4.6 * panels + 2.9
    picture = Figure(figsize=(width, 4))
    # Fixed margins: automatic layout draws everything twice.
    picture.subplots_adjust(left=0.85 / width, right=1 - 2.4 / width, bottom=0.14, top=0.9, wspace=0.08)
    for axes in picture.subplots(1, panels, sharey=True, squeeze=False)[0]:
        axes.locator_params(nbins=5)
        axes.grid(alpha=0.25)
    return picture


def objective_label(result: AuditResult) -> str:
    """Return the label of the axis that shows the objective."""
    return f"{result.objective.replace('_', ' ')} on the test rows"


def draw_trade_off(axes: Axes, result: AuditResult, position: int) -> dict[str, Artist]:
    """Draw each candidate's objective against its finding at `position`, and return the legend's entries."""
    metric = result.objective
    first = result.baseline.assessment.constraints[position]
    if points := curve_of(result, first):
        values = np.array([point.value for point in points], dtype=float)
        axes.plot(values, [point.scores[metric] for point in points], ".-", color="0.6", label="frontier curve")
    for number, candidate in enumerate(result.candidates):
        finding, score, colour = candidate.assessment.constraints[position], candidate.scores[metric], f"C{number}"
        if finding.value is None:
            continue
        marker, size = _MARKERS[number % len(_MARKERS)], 7
        if candidate.name == result.selected:
            marker, size = "*", 15
        label = candidate_label(result, candidate.name)
        axes.plot(np.array([finding.low, finding.high], dtype=float), [score, score], color=colour, linewidth=1)
        axes.plot(finding.value, score, marker, color=colour, markersize=size, label=label)
    if first.required and first.limit is not None:
        axes.axvline(first.limit, color="black", linestyle="--", linewidth=1, label="limit")
    axes.set_title(printable(clipped(subject(first), 60)), fontsize=11, parse_math=False, y=1.01)
    measure = "worst group's loss" if first.measure == "loss" else first.measure
    axes.set_xlabel(f"{measure}, with its bounds")
    handles, labels = axes.get_legend_handles_labels()
    return dict(zip(labels, handles, strict=True))
