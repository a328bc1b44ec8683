"""The comparison page: figures over time, and the runs' curves laid over each other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from matplotlib.ticker import MaxNLocator

from fairness.assessment.wording import figure, subject
from fairness.report.charts import AXIS, MOST_CHARTS
from fairness.report.excerpts import Names
from fairness.report.pages import render
from fairness.report.run_tables import change_rows, requirements, same_finding, score_names
from fairness.report.svg import INK, MARKS, MUTED, POINT, WINNER, Chart, ChartView, Mark
from fairness.results.audit import CurveResult, Metric
from fairness.results.base import Verdict
from fairness.results.comparison import ComparedFinding, ComparedRun, Comparison

MOST_OVERLAID = 5
MOST_COLUMNS = 4
VERDICT_MARKS = {
    "pass": replace(MARKS[4], colour="#11693f"),
    "fail": replace(MARKS[6], colour="#ad1f24"),
    "inconclusive": replace(MARKS[2], colour="#855500"),
}


@dataclass(frozen=True)
class _Finished:
    """A run that has a result, with its number among all the runs shown."""

    number: int
    run: ComparedRun
    verdict: Verdict

    @property
    def name(self) -> str:
        name = f"run {self.number} ({self.run.run_id[:8]})"
        return f"{name}, champion" if self.run.champion else name

    @property
    def short_name(self) -> str:
        return f"run {self.number} (champion)" if self.run.champion else f"run {self.number}"

    def mark(self, verdict: Verdict) -> Mark:
        return WINNER if self.run.champion else VERDICT_MARKS[verdict]


def comparison_page(comparison: Comparison) -> str:
    """Return a comparison as one HTML page."""
    numbers = {run.run_id: number for number, run in enumerate(comparison.runs, 1)}
    done = [_Finished(numbers[run.run_id], run, run.verdict) for run in comparison.runs if run.verdict]
    wanted, scores = requirements(comparison), score_names(comparison)
    trends = [_score_trend(done, name) for name in scores[:1]]
    trends += [_finding_trend(done, finding, number) for number, finding in enumerate(wanted[:MOST_CHARTS])]
    return render(
        "comparison.html",
        comparison=comparison,
        numbers=numbers,
        latest=done[-1].run if done else None,
        scores=scores,
        wanted=wanted[:MOST_COLUMNS],
        same_finding=same_finding,
        trends=trends,
        trend_legend=[*VERDICT_MARKS.items(), ("champion", WINNER)],
        overlays=_overlays(done, scores[0], wanted) if done else [],
        changes=change_rows(comparison.changes) if comparison.changes else [],
    )


def _over_runs(done: Sequence[_Finished], y_label: str) -> Chart:
    chart = Chart("run, oldest first", y_label)
    chart.axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    chart.axes.set_xlim(done[0].number - 0.5, done[-1].number + 0.5)
    return chart


def _join(chart: Chart, points: Sequence[tuple[_Finished, float]]) -> None:
    for (earlier, value), (later, next_value) in pairwise(points):
        style = "-" if earlier.run.test_digest == later.run.test_digest else ":"
        chart.line([earlier.number, later.number], [value, next_value], MUTED, style=style)


def _score_trend(done: Sequence[_Finished], metric: Metric) -> ChartView:
    words = metric.replace("_", " ")
    chart = _over_runs(done, words)
    points = [(each, each.run.scores[metric]) for each in done if metric in each.run.scores]
    _join(chart, points)
    for each, value in points:
        chart.mark(each.number, value, each.mark(each.verdict), f"{each.name}: {words} {figure(value)}, {each.verdict}")
    return ChartView(f"{words.capitalize()} of the winner", chart.svg("score", f"{words} over the runs"))


def _finding_trend(done: Sequence[_Finished], wanted: ComparedFinding, number: int) -> ChartView:
    chart = _over_runs(done, f"{wanted.measure}, with its bounds")
    found = [
        (each, finding, finding.value)
        for each in done
        if (finding := same_finding(each.run, wanted)) and finding.value is not None
    ]
    _join(chart, [(each, value) for each, _, value in found])
    for each, finding, value in found:
        at, mark = each.number, each.mark(finding.verdict)
        chart.line([at - 0.5, at + 0.5], [finding.limit] * 2, INK, style="--", width=1)
        chart.line([at, at], [finding.low, finding.high], mark.colour)
        figures = f"{figure(value)} (bounds {figure(finding.low)} to {figure(finding.high)})"
        chart.mark(at, value, mark, f"{each.name}: {figures}, limit {finding.limit:g}, {finding.verdict}")
    return ChartView(subject(wanted), chart.svg(f"trend-{number}", f"{wanted.measure} over the runs"))


_Series = tuple[_Finished, Mark, CurveResult]


def _overlays(done: Sequence[_Finished], metric: Metric, wanted: Sequence[ComparedFinding]) -> list[ChartView]:
    """The curves of the champion and the newest runs, with the required constraints first."""
    drawn = [each for each in done if each.run.curves and metric in each.run.scores]
    drawn = sorted(drawn, key=lambda each: (each.run.champion, each.number))[-MOST_OVERLAID:]
    drawn.sort(key=lambda each: each.number)
    curves: dict[tuple[str, Names], list[_Series]] = {(finding.constraint, tuple(finding.by)): [] for finding in wanted}
    for each, mark in zip(drawn, MARKS, strict=False):
        for curve in each.run.curves:
            curves.setdefault((curve.constraint, tuple(curve.by)), []).append((each, mark, curve))
    filled = [series for series in curves.values() if series][:MOST_CHARTS]
    return [_overlay(series, metric, number) for number, series in enumerate(filled)]


def _overlay(series: Sequence[_Series], metric: Metric, number: int) -> ChartView:
    first, words = series[0][2], metric.replace("_", " ")
    chart = Chart(AXIS[first.measure], words)
    for each, mark, curve in series:
        points = [(point.value, point.scores[metric]) for point in curve.points if point.value is not None]
        chart.line([value for value, _ in points], [score for _, score in points], mark.colour)
        for value, score in points:
            title = f"{each.name}: {words} {figure(score)}, {curve.measure} {figure(value)}"
            chart.mark(value, score, mark, title, size=POINT.size + 1)
    svg = chart.svg(f"overlay-{number}", f"{words} against {first.measure}, a curve for each run")
    return ChartView(subject(first), svg, legend=[(each.short_name, mark) for each, mark, _ in series])
