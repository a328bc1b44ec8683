"""Accuracy against disparity, one picture per constraint with a panel per gated column, for MLflow."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fairness.constraints import CONSTRAINTS

MOST_PANELS = 4
_MARKERS = "soD^vPX"


def save_plots(result: Mapping[str, Any], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    findings = result["candidates"][0]["assessment"]["constraints"]
    required = {tuple(finding["by"]) for finding in findings if finding["required"]}
    blank = cache(_blank)  # making axes takes longer than drawing them
    for name in dict.fromkeys(finding["constraint"] for finding in findings):
        panels: dict[tuple[str, ...], int] = {}
        for position, finding in enumerate(findings):  # required ones come first
            if finding["constraint"] == name and tuple(finding["by"]) in required:
                panels.setdefault(tuple(finding["by"]), position)
        shown = list(panels.values())[:MOST_PANELS]
        picture = blank(len(shown))
        legend: dict[str, Any] = {}
        for axes, position in zip(picture.axes, shown, strict=True):
            for line in list(axes.lines):
                line.remove()
            axes.relim()
            _panel(axes, result, position)
            handles, labels = axes.get_legend_handles_labels()
            legend |= zip(labels, handles, strict=True)
        picture.axes[0].set_ylabel(f"{result['objective'].replace('_', ' ')} on the test rows")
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


def _panel(axes: Axes, result: Mapping[str, Any], position: int) -> None:
    metric = result["objective"]
    first = result["candidates"][0]["assessment"]["constraints"][position]
    for curve in result["curves"]:
        if all(curve[key] == first[key] for key in ("constraint", "by", "measure")) and first["against"] == "groups":
            points = [point for point in curve["points"] if point["value"] is not None]
            values, scores = ([point[key] for point in points] for key in ("value", metric))
            axes.plot(values, scores, ".-", color="0.6", label="frontier curve")
    for number, candidate in enumerate(result["candidates"]):
        finding = candidate["assessment"]["constraints"][position]
        if finding["value"] is None:
            continue
        won, colour = candidate["name"] == result["selected"], f"C{number}"
        axes.plot([finding["low"], finding["high"]], [candidate[metric]] * 2, color=colour, linewidth=1)
        axes.plot(
            finding["value"], candidate[metric], "*" if won else _MARKERS[number % len(_MARKERS)], color=colour,
            markersize=15 if won else 7, label=candidate["name"] + (" (winner)" if won else ""),
        )  # fmt: skip
    if first["required"]:
        axes.axvline(first["limit"], color="black", linestyle="--", linewidth=1, label="limit")
    title = f"{CONSTRAINTS[first['constraint']].title.capitalize()} by {' and '.join(first['by'])[:40]}"
    axes.set_title(title, fontsize=11, parse_math=False, y=1.01)
    axes.set_xlabel(("worst group's loss" if first["measure"] == "loss" else first["measure"]) + ", with its bounds")
