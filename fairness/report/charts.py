"""Each chart as plain data, which `figures` draws for the report, the notebook and MLflow alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fairness.constraints import CALIBRATION, CONSTRAINTS, measure_title
from fairness.report.excerpts import Names, capitalised, recorded_config, unanswered
from fairness.results.assessment import Assessment, Finding
from fairness.results.audit import AuditResult, CurvePointResult
from fairness.results.finding_wording import describe_finding
from fairness.results.monitor import BatchPoint, RunningEvidence
from fairness.results.terms import Terms
from fairness.results.wording import figure, subject

MOST_CHARTS = 8
MOST_BATCH_MARKS = 60  # the latest batches; earlier ones are on the line alone
LEAST_EVIDENCE = 0.01
INK, MUTED = "#1b2430", "#566171"
AXIS = {
    "gap": "gap between groups (lower is fairer)",
    "ratio": "ratio (higher is fairer)",
    "smd": "standardized difference (lower is fairer)",
    "loss": "worst group's loss",
}


@dataclass(frozen=True)
class Mark:
    """The shape and colour of a series. Shapes work without colour; `glyph` draws the same one in an HTML legend."""

    marker: str
    glyph: str
    colour: str
    size: float = 7.5
    line: str = ""  # the style of the line that the series has in a legend


MARKS = (
    Mark("s", "■", INK, 7),
    Mark("^", "▲", "#b35400", 8),
    Mark("D", "◆", "#007a5a", 6.5),
    Mark("v", "▼", "#9c4a86", 8),
    Mark("o", "●", "#0f6cb0"),
    Mark("P", "✚", "#7a6a00", 8.5),
    Mark("X", "✖", "#a02a2a", 8.5),
)
WINNER = Mark("*", "★", "#0b57a4", 16)
POINT = Mark("o", "–•–", "#8b95a3", 4.5, "-")  # noqa: RUF001
LIMIT = Mark("", "╌╌", INK, line="--")
VERDICT_MARKS = {
    "pass": replace(MARKS[4], colour="#11693f"),
    "fail": replace(MARKS[6], colour="#ad1f24"),
    "inconclusive": replace(MARKS[2], colour="#855500"),
}
_WITHIN, _BEYOND = replace(MARKS[4], size=5), replace(VERDICT_MARKS["fail"], size=7)


class Line(NamedTuple):
    """A line through some points, broken where a figure is None."""

    xs: Sequence[float | None]
    ys: Sequence[float | None]
    colour: str
    style: str = "-"
    width: float = 1.2


class Point(NamedTuple):
    """A marked point. On a page it shows its `name` and `figures` on hover."""

    x: float
    y: float
    mark: Mark
    name: str
    figures: str


@dataclass
class Chart:
    """Lines and points on two axes.

    Users' text goes only into the title, the legend and the points' names. A page sets those as HTML, so no font of
    matplotlib's has to cover it.
    """

    title: str
    x_label: str
    y_label: str
    lines: list[Line] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)
    legend: list[tuple[str, Mark]] = field(default_factory=list)
    limit: float | None = None  # a required one, on the x axis
    marked: float | None = None  # another place on it
    in_percent: bool = False  # whether the y axis is of shares
    from_zero: bool = False  # whether the x axis starts at 0
    steps: tuple[int, int] | None = None  # the first and last, where the x axis counts batches, runs or classes
    log_range: tuple[float, float] | None = None  # where the y axis has a log scale
    headings: Sequence[str] = ()  # of x and y, where a page also lists the points


@dataclass(frozen=True)
class Gauge:
    """A finding with its bounds and its limit, on a line from 0 to `scale`."""

    finding: Finding
    scale: float
    terms: Terms

    @property
    def subject(self) -> str:
        """What was measured."""
        return subject(self.finding)

    @property
    def sentence(self) -> str:
        """The finding in words, without its subject."""
        return capitalised(describe_finding(self.finding, self.terms).removeprefix(f"{self.subject}: "))


def required_gauges(assessment: Assessment) -> list[Gauge]:
    """Return the required findings, worst first, each on a scale of its own."""
    required = sorted(assessment.required, key=lambda finding: ("fail", "inconclusive", "pass").index(finding.verdict))
    return [
        Gauge(finding, 1 if finding.measure == "ratio" else _reach(finding) * 1.15 or 1, assessment.terms)
        for finding in required
    ]


def other_gauges(assessment: Assessment) -> dict[Names, list[Gauge]]:
    """Return the findings that are not required, by grouping. Those that are in one unit share a scale."""

    def unit(finding: Finding) -> tuple[str, bool]:
        return finding.measure, bool(assessment.scale and CONSTRAINTS[finding.constraint].mean)

    widest: dict[tuple[str, bool], float] = {}
    for finding in assessment.constraints:
        widest[unit(finding)] = max(widest.get(unit(finding), 0), _reach(finding) * 1.1)
    widest |= {("ratio", False): 1, ("gap", False): min(widest.get(("gap", False), 1), 1)}
    others: dict[Names, list[Gauge]] = {}
    estimated = unanswered(assessment)  # these have no values
    for finding in (each for each in assessment.constraints if not each.required and tuple(each.by) not in estimated):
        others.setdefault(tuple(finding.by), []).append(Gauge(finding, widest[unit(finding)] or 1, assessment.terms))
    return others


def _reach(finding: Finding) -> float:
    estimates = (finding.proxy.weighted, finding.proxy.regression) if finding.proxy and finding.value is None else ()
    return max(finding.value or 0, finding.high or 0, finding.limit or 0, *(each.high for each in estimates if each))


def with_bounds(value: float | None, low: float | None, high: float | None) -> str:
    """Return a value and its bounds as a point shows them."""
    return f"{figure(value)} (bounds {figure(low)} to {figure(high)})"


def candidate_marks(result: AuditResult) -> dict[str, Mark]:
    """Return each candidate's mark, by name. The winner's is a star."""
    marks = {candidate.name: MARKS[number % len(MARKS)] for number, candidate in enumerate(result.candidates)}
    return marks | {result.selected: WINNER}


def candidate_label(result: AuditResult, name: str) -> str:
    """Return a candidate's name in words, which says if it won."""
    return name.replace("_", " ") + (" (winner)" if name == result.selected else "")


def _curve_of(result: AuditResult, finding: Finding) -> list[CurvePointResult]:
    """Return the points of the frontier curve that is measured as this finding is, if there is one."""
    # That of yes-or-no decisions is of the plain gap. Any other is measured as the first requirement of its name.
    alike = (each for each in result.baseline.assessment.required if each.constraint == finding.constraint)
    is_own = result.movement is not None and finding is next((each for each in alike if each.by == finding.by), None)
    if not (finding.is_between_groups or is_own):
        return []
    if finding.measure == "loss":
        losses = [item.loss or "squared" for item in recorded_config(result).require if item.by == finding.by]
        if losses and losses[0] != finding.loss:
            return []
    for curve in result.curves:
        if (curve.constraint, curve.by, curve.measure) == (finding.constraint, finding.by, finding.measure):
            return [point for point in curve.points if point.value is not None]
    return []


def trade_off_legend(result: AuditResult) -> list[tuple[str, Mark]]:
    """Return the legend that all of an audit's trade-off charts share."""
    candidates = [(candidate_label(result, name), mark) for name, mark in candidate_marks(result).items()]
    curve = [("frontier curve", POINT)] if result.curves else []
    return [*candidates, *curve, ("limit", LIMIT)]


def trade_off_charts(result: AuditResult) -> tuple[list[Chart], list[Chart]]:
    """Return the charts of the required constraints, and apart from those one for each other curve."""
    findings = result.baseline.assessment.constraints
    wanted = [at for at, finding in enumerate(findings) if finding.required or _curve_of(result, finding)]
    # A curve is of the plain gap, so it has a chart of its own beside that of a required ratio.
    named = [(finding.constraint, finding.by) for finding in findings if finding.required]
    required, others = list[Chart](), list[Chart]()
    for at in wanted[:MOST_CHARTS]:
        (required if (findings[at].constraint, findings[at].by) in named else others).append(
            trade_off_chart(result, at)
        )
    return required, others


def trade_off_chart(result: AuditResult, position: int) -> Chart:
    """Return each candidate's objective against its finding at `position`. All list their findings in one order."""
    metric, marks = result.objective, candidate_marks(result)
    words = metric.replace("_", " ")
    first = result.baseline.assessment.constraints[position]
    measure, curve = first.measure, _curve_of(result, first)
    chart = Chart(
        subject(first),
        "worst mean error" if first.constraint == CALIBRATION else AXIS[measure],
        words if metric.endswith("accuracy") else f"{words} (lower is better)",
        limit=first.limit if first.required else None,
        from_zero=measure in ("gap", "smd"),
        headings=(measure_title(measure), words),
    )
    chart.lines.append(Line([point.value for point in curve], [point.scores[metric] for point in curve], POINT.colour))

    def add(name: str, value: float | None, score: float, mark: Mark, shown: str) -> None:
        if value is not None:
            chart.points.append(
                Point(value, score, mark, name, f"{words} {figure(score)}, {chart.headings[0]} {shown}")
            )

    for candidate in result.candidates:
        finding, score = candidate.assessment.constraints[position], candidate.scores[metric]
        mark, shown = marks[candidate.name], with_bounds(finding.value, finding.low, finding.high)
        chart.lines.append(Line([finding.low, finding.high], [score, score], mark.colour))
        add(candidate_label(result, candidate.name), finding.value, score, mark, shown)
    for point in curve:
        name = "curve" if point.limit is None else f"curve, aimed at {figure(point.limit)}"
        add(name, point.value, point.scores[metric], POINT, figure(point.value))
    return chart


def evidence_charts(evidence: RunningEvidence) -> list[Chart]:
    """Return a monitor's chart of the evidence, if it adds up, and then one for each limit that has a reading."""
    charts = [_evidence_chart(evidence)] if evidence.horizon > 1 and evidence.history else []
    read = [at for at in range(len(evidence.limits)) if any(point.readings[at] for point in evidence.history)]
    read.sort(key=lambda at: -evidence.limits[at].evidence)
    return charts + [_limit_chart(evidence, at) for at in sorted(read[:MOST_CHARTS])]


def _over_batches(title: str, y_label: str, history: Sequence[BatchPoint], level: float) -> Chart:
    first, last = history[0].number, history[-1].number
    return Chart(
        title, "batch", y_label, [Line([first - 0.5, last + 0.5], [level] * 2, INK, "--", 1)], steps=(first, last)
    )


def _batch_name(batch: BatchPoint) -> str:
    return f"batch {batch.number}, {batch.created[:10]}"


def _evidence_chart(evidence: RunningEvidence) -> Chart:
    history, line = evidence.history, evidence.alarm_line
    chart = _over_batches("Evidence of a breach", "evidence (log scale)", history, line)
    chart.log_range = LEAST_EVIDENCE / 2, line * 30
    heights = [max(batch.evidence, LEAST_EVIDENCE) for batch in history]
    chart.lines.append(Line([batch.number for batch in history], heights, MUTED))
    for batch, height in list(zip(history, heights, strict=True))[-MOST_BATCH_MARKS:]:
        mark = _BEYOND if batch.evidence >= line else _WITHIN
        chart.points.append(Point(batch.number, height, mark, _batch_name(batch), f"evidence {figure(batch.evidence)}"))
    chart.legend = [(f"alarm line, {line:,.0f}", LIMIT), ("no breach", _WITHIN), ("breach", _BEYOND)]
    return chart


def _limit_chart(evidence: RunningEvidence, at: int) -> Chart:
    limit = evidence.limits[at]
    chart = _over_batches(subject(limit), f"{limit.measure}, with its bounds", evidence.history, limit.limit)
    read = [(batch, reading) for batch in evidence.history if (reading := batch.readings[at])]
    chart.lines.append(Line([batch.number for batch, _ in read], [reading.value for _, reading in read], MUTED))
    for batch, reading in read[-MOST_BATCH_MARKS:]:
        beyond = reading.value < limit.limit if limit.measure == "ratio" else reading.value > limit.limit
        mark, figures = _BEYOND if beyond else _WITHIN, with_bounds(reading.value, reading.low, reading.high)
        chart.lines.append(Line([batch.number] * 2, [reading.low, reading.high], mark.colour, width=0.6))
        chart.points.append(Point(batch.number, reading.value, mark, _batch_name(batch), figures))
    chart.legend = [(f"limit, {limit.limit:g}", LIMIT), ("within it", _WITHIN), ("beyond it", _BEYOND)]
    return chart
