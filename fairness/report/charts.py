"""The report's charts: accuracy against disparity, and calibration."""

from collections.abc import Sequence

from fairness.assessment.wording import figure, group_name, subject
from fairness.report.excerpts import by_grouping, clipped
from fairness.report.recorded import recorded_config
from fairness.report.svg import INK, MARKS, MUTED, POINT, WINNER, Chart, ChartView, Mark
from fairness.results.assessment import Assessment, Finding, GroupFigures
from fairness.results.audit import AuditResult, CurvePointResult

MOST_CHARTS = 8
LEAST_BAND_ROWS = 20
AXIS = {
    "gap": "gap between groups (lower is fairer)",
    "ratio": "ratio (higher is fairer)",
    "loss": "worst group's loss",
}


def candidate_marks(result: AuditResult) -> dict[str, Mark]:
    """Return each candidate's mark, by name. The winner's is a star."""
    marks = {candidate.name: MARKS[number % len(MARKS)] for number, candidate in enumerate(result.candidates)}
    return marks | {result.selected: WINNER}


def candidate_label(result: AuditResult, name: str) -> str:
    """Return a candidate's name for a legend, which says if it won."""
    return f"{name} (winner)" if name == result.selected else name


def curve_of(result: AuditResult, finding: Finding) -> list[CurvePointResult]:
    """Return the points of the frontier curve that is measured as this finding is, if there is one."""
    if finding.against != "groups" or finding.within:
        return []
    if finding.measure == "loss":
        losses = [item.loss or "squared" for item in recorded_config(result).require if item.by == finding.by]
        if losses and losses[0] != finding.loss:
            return []
    for curve in result.curves:
        if (curve.constraint, curve.by, curve.measure) == (finding.constraint, finding.by, finding.measure):
            return [point for point in curve.points if point.value is not None]
    return []


def trade_off_charts(result: AuditResult) -> list[ChartView]:
    """Return a chart for each requirement, then one for each other curve."""
    findings = result.baseline.assessment.constraints  # every candidate lists its findings in this order
    wanted = [at for at, finding in enumerate(findings) if finding.required or curve_of(result, finding)]
    return [_trade_off(result, position) for position in wanted[:MOST_CHARTS]]


def _trade_off(result: AuditResult, position: int) -> ChartView:
    metric, marks = result.objective, candidate_marks(result)
    words = metric.replace("_", " ")
    first = result.baseline.assessment.constraints[position]
    measure, points = first.measure, curve_of(result, first)
    chart = Chart(AXIS[measure], words if metric.endswith("accuracy") else f"{words} (lower is better)")
    chart.line([point.value for point in points], [point.scores[metric] for point in points], POINT.colour)
    rows = []

    def add(name: str, value: float | None, score: float, mark: Mark, bounds: str = "") -> None:
        if value is not None:
            chart.mark(value, score, mark, f"{name}: {words} {figure(score)}, {measure} {figure(value)}{bounds}")
            rows.append((name, value, score))

    for candidate in result.candidates:
        finding, score = candidate.assessment.constraints[position], candidate.scores[metric]
        mark = marks[candidate.name]
        chart.line([finding.low, finding.high], [score, score], mark.colour)
        bounds = f" (bounds {figure(finding.low)} to {figure(finding.high)})"
        add(candidate_label(result, candidate.name), finding.value, score, mark, bounds)
    for point in points:
        name = "curve" if point.limit is None else f"curve, aimed at {figure(point.limit)}"
        add(name, point.value, point.scores[metric], POINT)
    if first.required and first.limit is not None:
        chart.axes.axvline(first.limit, color=INK, linestyle="--", linewidth=1)
    if measure == "gap":
        chart.axes.set_xlim(left=0)
    svg = chart.svg(f"trade-off-{position}", f"{words} against {measure}: {clipped(subject(first), 200)}")
    return ChartView(subject(first), svg, required=first.required, headings=(measure, words), rows=rows)


def calibration_charts(assessment: Assessment) -> list[ChartView]:
    """Return a chart per sensitive column of the share of positive labels against the score; none without scores."""
    tables = [(by[0], groups) for by, groups in by_grouping(assessment.groups).items() if len(by) == 1]
    probabilities = assessment.overall.calibration_error is not None
    charts = (
        _calibration(number, column, groups, probabilities)
        for number, (column, groups) in enumerate(tables[:MOST_CHARTS])
    )
    return [chart for chart in charts if chart]


def _calibration(number: int, column: str, groups: Sequence[GroupFigures], probabilities: bool) -> ChartView | None:
    series = [
        (clipped(group_name(group.group), 60), bands)
        for group in sorted(groups, key=lambda group: -group.n)
        if (bands := [band for band in group.calibration if band.n >= LEAST_BAND_ROWS])
    ][:5]
    if not series:
        return None
    chart = Chart("mean score in the band", "share with a positive label")
    if probabilities:
        chart.line([0, 1], [0, 1], MUTED, style=":")
    rows, legend = [], []
    for (name, bands), mark in zip(series, MARKS, strict=False):
        legend.append((name, mark))
        chart.line([band.mean_score for band in bands], [band.base_rate for band in bands], mark.colour)
        for band in bands:
            title = f"{name}: score {figure(band.mean_score)}, {band.base_rate:.1%} positive, {band.n:,} rows"
            chart.mark(band.mean_score, band.base_rate, mark, title, size=mark.size * 0.8)
            rows.append((name, band.mean_score, band.base_rate))
    svg = chart.svg(f"calibration-{number}", "The share of positive labels against the score, per group")
    headings = ("mean score", "share positive")
    return ChartView(f"Calibration by {column}", svg, legend=legend, headings=headings, rows=rows)
