"""The comparison page: figures over time, and the runs' curves laid over each other."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from matplotlib.ticker import MaxNLocator

from fairness.assessment.wording import figure, subject
from fairness.report.charts import AXIS, MOST_CHARTS
from fairness.report.pages import render
from fairness.report.run_tables import change_rows, requirements, same_finding, score_names
from fairness.report.svg import INK, MARKS, MUTED, POINT, WINNER, Chart

MOST_OVERLAID = 5
MOST_COLUMNS = 4
VERDICT_MARKS = {
    "pass": replace(MARKS[4], colour="#11693f"),
    "fail": replace(MARKS[6], colour="#ad1f24"),
    "inconclusive": replace(MARKS[2], colour="#855500"),
}
Runs = Sequence[Mapping[str, Any]]


def comparison_page(comparison: Mapping[str, Any]) -> str:
    runs = [run | {"number": number} for number, run in enumerate(comparison["runs"], 1)]
    done, wanted, scores = [run for run in runs if run["verdict"]], requirements(comparison), score_names(comparison)
    trends = [_score_trend(done, name) for name in scores[:1]]
    trends += [_finding_trend(done, item, number) for number, item in enumerate(wanted[:MOST_CHARTS])]
    values = {
        "comparison": comparison,
        "runs": runs,
        "latest": done[-1] if done else None,
        "scores": scores,
        "wanted": wanted[:MOST_COLUMNS],
        "same_finding": same_finding,
        "trends": trends,
        "trend_legend": [*VERDICT_MARKS.items(), ("champion", WINNER)],
        "overlays": _overlays(done, scores[0], wanted) if done else [],
        "changes": change_rows(comparison["changes"]) if comparison["changes"] else [],
    }
    return render("comparison.html", values)


def _over_runs(runs: Runs, y_label: str) -> Chart:
    chart = Chart("run, oldest first", y_label)
    chart.axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    chart.axes.set_xlim(runs[0]["number"] - 0.5, runs[-1]["number"] + 0.5)
    return chart


def _join(chart: Chart, points: Sequence[tuple[Mapping[str, Any], float]]) -> None:
    for (run, value), (later, next_value) in pairwise(points):
        style = "-" if run["test_digest"] == later["test_digest"] else ":"
        chart.line([run["number"], later["number"]], [value, next_value], MUTED, linestyle=style)


def _name(run: Mapping[str, Any]) -> str:
    return f"run {run['number']} ({run['run_id'][:8]}){', champion' * run['champion']}"


def _score_trend(runs: Runs, name: str) -> dict[str, Any]:
    words = name.replace("_", " ")
    chart, points = _over_runs(runs, words), [(run, run[name]) for run in runs if name in run]
    _join(chart, points)
    for run, value in points:
        mark = WINNER if run["champion"] else VERDICT_MARKS[run["verdict"]]
        chart.mark(run["number"], value, mark, f"{_name(run)}: {words} {figure(value)}, {run['verdict']}")
    return {"title": f"{words.capitalize()} of the winner", "svg": chart.svg("score", f"{words} over the runs")}


def _finding_trend(runs: Runs, wanted: Mapping[str, Any], number: int) -> dict[str, Any]:
    chart = _over_runs(runs, f"{wanted['measure']}, with its bounds")
    found = [(run, item) for run in runs if (item := same_finding(run, wanted)) and item["value"] is not None]
    _join(chart, [(run, item["value"]) for run, item in found])
    for run, item in found:
        at, mark = run["number"], WINNER if run["champion"] else VERDICT_MARKS[item["verdict"]]
        chart.line([at - 0.5, at + 0.5], [item["limit"]] * 2, INK, linestyle="--", linewidth=1)
        chart.line([at, at], [item["low"], item["high"]], mark.colour)
        figures = f"{figure(item['value'])} (bounds {figure(item['low'])} to {figure(item['high'])})"
        chart.mark(at, item["value"], mark, f"{_name(run)}: {figures}, limit {item['limit']:g}, {item['verdict']}")
    return {"title": subject(wanted), "svg": chart.svg(f"trend-{number}", f"{wanted['measure']} over the runs")}


def _overlays(runs: Runs, score: str, wanted: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """The champion and the newest runs, with the required constraints first."""
    drawn = [run for run in runs if run["curves"] and score in run]
    drawn = sorted(drawn, key=lambda run: (run["champion"], run["number"]))[-MOST_OVERLAID:]
    drawn.sort(key=lambda run: run["number"])
    curves: dict[tuple[Any, ...], list[Any]] = {(item["constraint"], tuple(item["by"])): [] for item in wanted}
    for run, mark in zip(drawn, MARKS, strict=False):
        for curve in run["curves"]:
            curves.setdefault((curve["constraint"], tuple(curve["by"])), []).append((run, mark, curve))
    overlays, words = [], score.replace("_", " ")
    for number, series in enumerate([series for series in curves.values() if series][:MOST_CHARTS]):
        first = series[0][2]
        chart = Chart(AXIS[first["measure"]], words)
        for run, mark, curve in series:
            points = [point for point in curve["points"] if point["value"] is not None]
            chart.line([point["value"] for point in points], [point[score] for point in points], mark.colour)
            for point in points:
                title = f"{_name(run)}: {words} {figure(point[score])}, {curve['measure']} {figure(point['value'])}"
                chart.mark(point["value"], point[score], mark, title, size=POINT.size + 1)
        legend = [(f"run {run['number']}" + " (champion)" * run["champion"], mark) for run, mark, _ in series]
        svg = chart.svg(f"overlay-{number}", f"{words} against {first['measure']}, a curve for each run")
        overlays.append({"title": subject(first), "svg": svg, "legend": legend})
    return overlays
