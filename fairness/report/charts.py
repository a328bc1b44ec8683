"""The report's charts: accuracy against disparity, and calibration."""

from collections.abc import Mapping, Sequence
from typing import Any

from fairness.assessment.wording import figure, group_name, subject
from fairness.report.excerpts import clipped
from fairness.report.law144 import by_grouping
from fairness.report.svg import INK, MARKS, MUTED, POINT, WINNER, Chart, Mark

MOST_CHARTS = 8
LEAST_BAND_ROWS = 20
AXIS = {
    "gap": "gap between groups (lower is fairer)",
    "ratio": "ratio (higher is fairer)",
    "loss": "worst group's loss",
}


def candidate_marks(result: Mapping[str, Any]) -> dict[str, Mark]:
    return {
        item["name"]: WINNER if item["name"] == result["selected"] else MARKS[number % len(MARKS)]
        for number, item in enumerate(result["candidates"])
    }


def curve_of(result: Mapping[str, Any], finding: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The points of the frontier curve that is measured as this finding is, if there is one."""
    losses = [item.get("loss") or "squared" for item in result["config"]["require"] if item["by"] == finding["by"]]
    if finding["against"] != "groups" or (finding["measure"] == "loss" and losses[:1] not in ([], [finding["loss"]])):
        return []
    for curve in result["curves"]:
        if all(curve[key] == finding[key] for key in ("constraint", "by", "measure")):
            return [point for point in curve["points"] if point["value"] is not None]
    return []


def trade_off_charts(result: Mapping[str, Any]) -> list[dict[str, Any]]:
    """One for each requirement, then one for each other curve. Every candidate lists its findings in one order."""
    findings = result["candidates"][0]["assessment"]["constraints"]
    wanted = [at for at, item in enumerate(findings) if item["required"] or curve_of(result, item)]
    return [_trade_off(result, position) for position in wanted[:MOST_CHARTS]]


def _trade_off(result: Mapping[str, Any], position: int) -> dict[str, Any]:
    metric, marks = result["objective"], candidate_marks(result)
    score = metric.replace("_", " ")
    first = result["candidates"][0]["assessment"]["constraints"][position]
    measure, points = first["measure"], curve_of(result, first)
    chart = Chart(AXIS[measure], score if metric.endswith("accuracy") else f"{score} (lower is better)")
    chart.line([point["value"] for point in points], [point[metric] for point in points], POINT.colour)
    rows = []
    for item in result["candidates"]:
        finding, mark = item["assessment"]["constraints"][position], marks[item["name"]]
        if finding["value"] is not None:
            name = item["name"] + " (winner)" * (mark is WINNER)
            bounds = f"bounds {figure(finding['low'])} to {figure(finding['high'])}"
            chart.line([finding["low"], finding["high"]], [item[metric]] * 2, mark.colour)
            title = f"{name}: {score} {figure(item[metric])}, {measure} {figure(finding['value'])} ({bounds})"
            chart.mark(finding["value"], item[metric], mark, title)
            rows.append((name, finding["value"], item[metric]))
    for point in points:
        name = "curve" if point["limit"] is None else f"curve, aimed at {figure(point['limit'])}"
        title = f"{name}: {score} {figure(point[metric])}, {measure} {figure(point['value'])}"
        chart.mark(point["value"], point[metric], POINT, title)
        rows.append((name, point["value"], point[metric]))
    if first["required"]:
        chart.axes.axvline(first["limit"], color=INK, linestyle="--", linewidth=1)
    if measure == "gap":
        chart.axes.set_xlim(left=0)
    return {
        "title": subject(first),
        "required": first["required"],
        "svg": chart.svg(f"trade-off-{position}", f"{score} against {measure}: {clipped(subject(first), 200)}"),
        "headings": (measure, score),
        "rows": rows,
    }


def calibration_charts(assessment: Mapping[str, Any]) -> list[dict[str, Any]]:
    tables = [(by, groups) for by, groups in by_grouping(assessment["groups"]).items() if len(by) == 1]
    chances = assessment["overall"].get("calibration_error") is not None
    charts = (_calibration(number, by, groups, chances) for number, (by, groups) in enumerate(tables[:MOST_CHARTS]))
    return [chart for chart in charts if chart]


def _calibration(number: int, by: Sequence[str], groups: list[dict[str, Any]], chances: bool) -> dict[str, Any] | None:
    series = [
        (clipped(group_name(group["group"]), 60), bands)
        for group in sorted(groups, key=lambda group: -group["n"])
        if (bands := [band for band in group.get("calibration", ()) if band["n"] >= LEAST_BAND_ROWS])
    ][:5]
    if not series:
        return None
    chart = Chart("mean score in the band", "share with a positive label")
    if chances:
        chart.line([0, 1], [0, 1], MUTED, linestyle=":")
    rows = []
    for (name, bands), mark in zip(series, MARKS, strict=False):
        chart.line([band["mean_score"] for band in bands], [band["base_rate"] for band in bands], mark.colour)
        for band in bands:
            score, rate = band["mean_score"], band["base_rate"]
            title = f"{name}: score {figure(score)}, {rate:.1%} positive, {band['n']:,} rows"
            chart.mark(score, rate, mark, title, size=mark.size * 0.8)
            rows.append((name, score, rate))
    return {
        "title": f"Calibration by {by[0]}",
        "svg": chart.svg(f"calibration-{number}", "The share of positive labels against the score, per group"),
        "legend": [(name, mark) for (name, _), mark in zip(series, MARKS, strict=False)],
        "headings": ("mean score", "share positive"),
        "rows": rows,
    }
