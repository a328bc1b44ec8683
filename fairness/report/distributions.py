"""Charts of how a model's outputs are spread in each group, and of what they mean there."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from fairness.report.charts import LIMIT, MARKS, MOST_CHARTS, MUTED, Chart, Line, Point
from fairness.report.excerpts import by_grouping, clipped, named_groups
from fairness.results.amounts import Distribution
from fairness.results.assessment import Assessment, GroupFigures
from fairness.results.wording import cut_off_name, figure, group_name

MOST_SERIES = 5
LEAST_BAND_ROWS = 20
Points = Sequence[tuple[float, float, str]]  # x, y, and the figures in words


def distribution_charts(assessment: Assessment) -> list[Chart]:
    """Return a chart of the share that reaches each cut-off, per sensitive column and required intersection."""
    required = [finding.by for finding in assessment.required]
    shown = [each for each in assessment.distributions if len(each.by) == 1 or each.by in required]
    shown.sort(key=lambda each: each.by not in required)
    charts = (_distribution_chart(each, assessment) for each in shown[:MOST_CHARTS])
    return [chart for chart in charts if chart.points]


def _distribution_chart(distribution: Distribution, assessment: Assessment) -> Chart:
    cut_offs, title = distribution.cut_offs, f"Distribution by {' and '.join(distribution.by)}"
    places = [at if isinstance(each, str) else each for at, each in enumerate(cut_offs, 1)]
    chart = Chart(title, "amount" if assessment.scale else "cut-off", "share at or above it", in_percent=True)
    if any(isinstance(each, str) for each in cut_offs):
        chart.x_label, chart.y_label = "classes, counted from the best", "share in one of them"
        chart.steps = 1, len(cut_offs)
    chart.headings = chart.x_label, "share"
    # The groups that give a finding come first, so that the gap at the marked cut-off is one that is drawn.
    named = named_groups(assessment, tuple(distribution.by))
    groups = sorted(distribution.groups, key=lambda each: (tuple(each.group) not in named, -each.n))
    series = {
        group_name(group.group): [
            (place, share, f"{share:.1%} reach {cut_off_name(cut_off)}")
            for place, cut_off, share in zip(places, cut_offs, group.shares, strict=True)
            if share is not None
        ]
        for group in groups
    }
    _add_series(chart, series, size=0.6 if len(cut_offs) > 10 else 0.8)
    if distribution.worst in cut_offs:
        chart.marked = places[cut_offs.index(distribution.worst)]
        chart.legend.append((f"worst cut-off: {clipped(cut_off_name(distribution.worst), 60)}", LIMIT))
    return chart


def calibration_charts(assessment: Assessment) -> list[Chart]:
    """Return a chart per sensitive column of the mean label against the score or the amount; none without either."""
    columns = [(by[0], groups) for by, groups in by_grouping(assessment.groups).items() if len(by) == 1]
    charts = (_calibration_chart(column, groups, assessment) for column, groups in columns[:MOST_CHARTS])
    return [chart for chart in charts if chart.points]


def _calibration_chart(column: str, groups: Sequence[GroupFigures], assessment: Assessment) -> Chart:
    title, groups = f"Calibration by {column}", sorted(groups, key=lambda group: -group.n)
    chart = Chart(title, "mean score in the band", "share with a positive label")
    chart.headings = "mean score", "share positive"
    if assessment.scale:
        chart = Chart(title, "mean prediction in the band", "mean outcome", headings=("prediction", "outcome"))
    _add_series(chart, {group_name(group.group): _calibration_points(group) for group in groups}, size=0.8)
    ends = [each for point in chart.points for each in (point.x, point.y)] if assessment.scale else []
    if any(each.calibration_error is not None for each in (assessment.overall, *groups)):
        ends = [0, 1]
    if ends:
        chart.lines.insert(0, Line([min(ends), max(ends)], [min(ends), max(ends)], MUTED, ":"))
    return chart


def _calibration_points(group: GroupFigures) -> Points:
    of_scores = [
        (band.n, band.mean_score, band.base_rate, f"score {figure(band.mean_score)}, {band.base_rate:.1%} positive")
        for band in group.calibration
    ]
    of_amounts = [
        (band.n, x := band.mean_prediction, y := band.mean_label, f"predicted {figure(x)}, actual {figure(y)}")
        for band in group.amount_calibration
    ]
    return [(x, y, f"{words}, {n:,} rows") for n, x, y, words in of_scores + of_amounts if n >= LEAST_BAND_ROWS]


def _add_series(chart: Chart, series: Mapping[str, Points], size: float) -> None:
    """Draw the first few groups that have any points."""
    drawn = [(clipped(name, 60), points) for name, points in series.items() if points][:MOST_SERIES]
    for (name, points), mark in zip(drawn, MARKS, strict=False):
        chart.legend.append((name, mark))
        chart.lines.append(Line([x for x, _, _ in points], [y for _, y, _ in points], mark.colour))
        chart.points += [Point(x, y, replace(mark, size=mark.size * size), name, words) for x, y, words in points]
