"""The tables and charts of a comparison of runs."""

import json
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from pydantic import JsonValue

from fairness.constraints import measure_title
from fairness.report.audit_tables import MOST_REQUIREMENT_COLUMNS
from fairness.report.cells import (
    CHANGE_COLUMNS,
    Cell,
    Column,
    Row,
    Table,
    change_cells,
    measure_cell,
    number_cell,
    requirement_column,
    score_column,
    verdict_cell,
)
from fairness.report.charts import (
    AXIS,
    INK,
    MARKS,
    MOST_CHARTS,
    MUTED,
    POINT,
    VERDICT_MARKS,
    WINNER,
    Chart,
    Line,
    Mark,
    Point,
    with_bounds,
)
from fairness.report.excerpts import Names, capitalised
from fairness.results.audit import LimitChange, Metric
from fairness.results.base import Verdict
from fairness.results.comparison import Changes, ComparedCandidate, ComparedFinding, ComparedRun, Comparison
from fairness.results.terms import Terms
from fairness.results.wording import figure, percent, strata_columns, subject

MOST_CHANGES = 40
MOST_OVERLAID = 5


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


def _measured(finding: ComparedFinding) -> Hashable:
    """Equal for findings of different runs that measure the same thing."""
    groups = tuple(finding.by), tuple(strata_columns(finding)), tuple(finding.reference)
    return finding.constraint, groups, finding.measure, finding.against, finding.loss


def requirements(comparison: Comparison) -> list[ComparedFinding]:
    """Return one finding for each thing that any run required, the newest run's first."""
    found: dict[Hashable, ComparedFinding] = {}
    for run in reversed(comparison.runs):
        for finding in run.constraints:
            found.setdefault(_measured(finding), finding)
    return list(found.values())


def _same_finding(entry: ComparedRun | ComparedCandidate, wanted: ComparedFinding) -> ComparedFinding | None:
    """Return the finding of a run or candidate that measures what `wanted` does, if it has one."""
    return next((finding for finding in entry.constraints if _measured(finding) == _measured(wanted)), None)


def _score_names(comparison: Comparison) -> list[Metric]:
    """Return the runs' objectives, the newest first, and accuracy if any run has it."""
    names = [run.objective for run in reversed(comparison.runs) if run.objective]
    if any(run.accuracy is not None for run in comparison.runs):
        names.append("accuracy")
    return list(dict.fromkeys(names))


def _shown(value: JsonValue) -> str:
    if value is None:
        return "-"
    if value is True:
        return "yes"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def run_table(comparison: Comparison, newest_first: bool = False, most: int = MOST_REQUIREMENT_COLUMNS) -> Table:
    """Return every run's candidates, with a column for each of the first `most` requirements."""
    wanted, scores = requirements(comparison)[:most], _score_names(comparison)
    terms, volume = Terms(comparison.positive_is == "adverse", comparison.outcomes), []
    if any(each.favourable_share is not None for run in comparison.runs for each in run.candidates):
        volume = [Column(capitalised(terms.favoured), terms.name(favourable=True))]
    columns = [
        Column("Run", "run"),
        Column(None, "started (UTC)"),
        Column(None, "test rows"),
        Column("Candidate", "candidate", kind="text"),
        *map(score_column, scores),
        *(requirement_column(finding, finding.measure) for finding in wanted),
        *volume,
        Column("Verdict", "verdict", kind="text"),
    ]
    runs, rows = list(enumerate(comparison.runs, 1)), list[Row]()
    for number, run in reversed(runs) if newest_first else runs:
        started, size = run.created[:16].replace("T", " "), f"{run.test_rows:,}" if run.candidates else ""
        remarks = [f"{started} UTC", size and f"{size} test rows"]
        name = Cell(f"{number} · {run.run_id[:8]}", run.run_id[:8], remarks, rows=max(len(run.candidates), 1))
        lead, covered = [name, Cell(started), Cell(size)], [Cell(rows=0), Cell(), Cell()]
        if not run.candidates:
            rows.append(
                Row(
                    [*lead, Cell(f"No result: the run is {run.status}", f"({run.status})")], "total", divider=bool(rows)
                )
            )
        for at, candidate in enumerate(run.candidates):
            *figures, verdict = _candidate_cells(run, candidate, scores, wanted)
            share = [Cell(percent(candidate.favourable_share))] if volume else []
            cells = [*(covered if at else lead), *figures, *share, verdict]
            rows.append(Row(cells, "chosen" if candidate.name == run.selected else "", divider=bool(rows) and not at))
    more = comparison.runs_not_shown
    return Table(columns, rows, footnote=f"{more:,} older runs are not shown; raise --last." if more else "")


def _candidate_cells(
    run: ComparedRun, candidate: ComparedCandidate, scores: Sequence[Metric], wanted: Sequence[ComparedFinding]
) -> list[Cell]:
    won = candidate.name == run.selected
    name = candidate.name.replace("_", " ") + (" (winner)" if won else "")
    verdict = verdict_cell(candidate.verdict, flags=[] if candidate.beats_constant else ["near-constant"])
    if won and run.champion:
        name, verdict = f"{name} ★ Champion", replace(verdict, short=f"{verdict.short}, CHAMPION")
    cells = [Cell(name, f"{'*' if won else ' '} {candidate.name}")]
    cells += [number_cell(candidate.scores.get(metric)) for metric in scores]
    for each in wanted:
        if found := _same_finding(candidate, each):
            cell = number_cell(found.value, f"limit {found.limit:g}")
            cells.append(replace(cell, short=f"{found.measure} {figure(found.value)}"))
        else:
            cells.append(Cell(short="-", remarks=["not required"]))
    return [*cells, verdict]


def gap_change_table(comparison: Comparison) -> Table:
    """Return how each run's winner differs from its baseline, and from the champion of its day, on the same rows."""
    rows = []
    for run in comparison.runs:
        measured: list[ComparedFinding | LimitChange] = [*run.constraints, *run.changes_from_champion]
        for each in measured:
            if change := each.change:
                name = measure_cell(each, each.measure)
                start = Cell(run.run_id[:8]), name, Cell(change.since), Cell(f"{change.rows:,}")
                rows.append(Row([*start, *change_cells(change)]))
    columns = [
        *(Column(title, title.lower(), kind="text") for title in ("Run", "Requirement", "From")),
        *(Column(title, title.lower()) for title in ("Rows", "Before", "Winner")),
        *CHANGE_COLUMNS,
    ]
    return Table(columns, rows)


def change_table(changes: Changes) -> Table:
    """Return a row for each change between two runs: its name, where it is, and its value before and after."""
    rows, hidden = [], 0
    for part, own in (("config", changes.config), ("data", changes.data), ("versions", changes.versions)):
        hidden += len(own[MOST_CHANGES:])
        for change in own[:MOST_CHANGES]:
            rows.append(Row(list(map(Cell, (change.name, part, _shown(change.before), _shown(change.after))))))
    headings = {"What": "what", "In": "changed in", "Before": changes.earlier[:8], "After": changes.later[:8]}
    return Table([Column(title, short, kind="text") for title, short in headings.items()], rows, hidden, "changes")


def _finished(comparison: Comparison) -> list[_Finished]:
    return [_Finished(number, run, run.verdict) for number, run in enumerate(comparison.runs, 1) if run.verdict]


def trend_charts(comparison: Comparison) -> list[Chart]:
    """Return the winner's objective over the runs, and then each requirement's value."""
    done = _finished(comparison)
    scores = [_score_trend(done, metric) for metric in _score_names(comparison)[:1]]
    return scores + [_finding_trend(done, finding) for finding in requirements(comparison)[:MOST_CHARTS]]


def _over_runs(title: str, y_label: str, done: Sequence[_Finished], values: Sequence[tuple[_Finished, float]]) -> Chart:
    chart = Chart(title, "run, oldest first", y_label, steps=(done[0].number, done[-1].number))
    for (earlier, value), (later, next_value) in pairwise(values):
        style = "-" if earlier.run.test_digest == later.run.test_digest else ":"
        chart.lines.append(Line([earlier.number, later.number], [value, next_value], MUTED, style))
    return chart


def _score_trend(done: Sequence[_Finished], metric: Metric) -> Chart:
    words = metric.replace("_", " ")
    values = [(each, each.run.scores[metric]) for each in done if metric in each.run.scores]
    chart = _over_runs(f"{words.capitalize()} of the winner", words, done, values)
    for each, value in values:
        figures = f"{words} {figure(value)}, {each.verdict}"
        chart.points.append(Point(each.number, value, each.mark(each.verdict), each.name, figures))
    return chart


def _finding_trend(done: Sequence[_Finished], wanted: ComparedFinding) -> Chart:
    found = [
        (each, finding, finding.value)
        for each in done
        if (finding := _same_finding(each.run, wanted)) and finding.value is not None
    ]
    values = [(each, value) for each, _, value in found]
    chart = _over_runs(subject(wanted), f"{measure_title(wanted.measure)}, with its bounds", done, values)
    for each, finding, value in found:
        at, mark = each.number, each.mark(finding.verdict)
        chart.lines.append(Line([at - 0.5, at + 0.5], [finding.limit] * 2, INK, "--", 1))
        chart.lines.append(Line([at, at], [finding.low, finding.high], mark.colour))
        figures = f"{with_bounds(value, finding.low, finding.high)}, limit {finding.limit:g}, {finding.verdict}"
        chart.points.append(Point(at, value, mark, each.name, figures))
    return chart


def curve_charts(comparison: Comparison) -> list[Chart]:
    """Return the curves of the champion and the newest runs laid over each other, required constraints first."""
    if not (done := _finished(comparison)):
        return []
    metric = _score_names(comparison)[0]
    words = metric.replace("_", " ")
    drawn = [each for each in done if each.run.curves and metric in each.run.scores]
    drawn = sorted(drawn, key=lambda each: (each.run.champion, each.number))[-MOST_OVERLAID:]
    charts: dict[tuple[str, Names], Chart | None] = {
        (each.constraint, tuple(each.by)): None for each in requirements(comparison)
    }
    for each, mark in zip(sorted(drawn, key=lambda each: each.number), MARKS, strict=False):
        for curve in each.run.curves:
            key = curve.constraint, tuple(curve.by)
            chart = charts[key] = charts.get(key) or Chart(subject(curve), AXIS[curve.measure], words)
            points = [(point.value, point.scores[metric]) for point in curve.points if point.value is not None]
            chart.legend.append((each.short_name, mark))
            chart.lines.append(Line([value for value, _ in points], [score for _, score in points], mark.colour))
            for value, score in points:
                figures = f"{words} {figure(score)}, {curve.measure} {figure(value)}"
                chart.points.append(Point(value, score, replace(mark, size=POINT.size + 1), each.name, figures))
    return [chart for chart in charts.values() if chart][:MOST_CHARTS]
