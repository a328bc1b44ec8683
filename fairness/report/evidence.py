"""The charts of a monitor's report: each limit's readings over the batches, and the evidence with its alarm line."""

from collections.abc import Sequence

from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from fairness.assessment.wording import figure, subject
from fairness.report.svg import INK, MARKS, MUTED, Chart, ChartView, Mark
from fairness.results.monitor import BatchPoint, RunningEvidence

MOST_LIMITS = 8
MOST_MARKS = 60  # the latest batches; earlier ones are on the line alone
LEAST_SHOWN = 0.01
_WITHIN, _BEYOND = Mark("o", "●", MARKS[4].colour, 5), Mark("X", "✖", "#ad1f24", 7)


def evidence_charts(evidence: RunningEvidence) -> list[ChartView]:
    """Return the chart of the evidence, if it adds up, and then one for each limit that has a reading."""
    charts = [_evidence_chart(evidence)] if evidence.horizon > 1 else []
    read = [at for at in range(len(evidence.limits)) if any(point.readings[at] for point in evidence.history)]
    read.sort(key=lambda at: -evidence.limits[at].evidence)
    return charts + [_limit_chart(evidence, at) for at in sorted(read[:MOST_LIMITS])]


def _over_batches(history: Sequence[BatchPoint], y_label: str, level: float) -> Chart:
    chart, ends = Chart("batch", y_label), [history[0].number - 0.5, history[-1].number + 0.5]
    chart.axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    chart.axes.set_xlim(*ends)
    chart.line(ends, [level, level], INK, style="--", width=1)
    return chart


def _name(point: BatchPoint) -> str:
    return f"batch {point.number}, {point.created[:10]}"


def _evidence_chart(evidence: RunningEvidence) -> ChartView:
    history, line = evidence.history, evidence.alarm_line
    chart = _over_batches(history, "evidence (log scale)", line)
    chart.axes.set_yscale("log")
    chart.axes.set_ylim(LEAST_SHOWN / 2, line * 30)
    chart.axes.yaxis.set_major_locator(LogLocator(100))
    chart.axes.yaxis.set_minor_locator(NullLocator())
    chart.axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    heights = [max(point.evidence, LEAST_SHOWN) for point in history]
    chart.line([point.number for point in history], heights, MUTED)
    for point, height in list(zip(history, heights, strict=True))[-MOST_MARKS:]:
        mark = _BEYOND if point.evidence >= line else _WITHIN
        chart.mark(point.number, height, mark, f"{_name(point)}: evidence {figure(point.evidence)}")
    legend = [(f"alarm line, {line:,.0f}", Mark("", "┄", INK)), ("no breach", _WITHIN), ("breach", _BEYOND)]
    return ChartView("Evidence of a breach", chart.svg("evidence", "the evidence after each batch"), legend=legend)


def _limit_chart(evidence: RunningEvidence, at: int) -> ChartView:
    limit = evidence.limits[at]
    chart = _over_batches(evidence.history, f"{limit.measure}, with its bounds", limit.limit)
    points = [(point, reading) for point in evidence.history if (reading := point.readings[at])]
    chart.line([point.number for point, _ in points], [reading.value for _, reading in points], MUTED)
    for point, reading in points[-MOST_MARKS:]:
        beyond = reading.value < limit.limit if limit.measure == "ratio" else reading.value > limit.limit
        mark = _BEYOND if beyond else _WITHIN
        chart.line([point.number] * 2, [reading.low, reading.high], mark.colour, width=0.6)
        figures = f"{figure(reading.value)} (bounds {figure(reading.low)} to {figure(reading.high)})"
        chart.mark(point.number, reading.value, mark, f"{_name(point)}: {figures}")
    legend = [(f"limit, {limit.limit:g}", Mark("", "┄", INK)), ("within it", _WITHIN), ("beyond it", _BEYOND)]
    return ChartView(subject(limit), chart.svg(f"batches-{at}", f"the {limit.measure} in each batch"), legend=legend)
