"""The tables of an audit's models, each built once for every medium."""

from collections.abc import Sequence
from dataclasses import replace

from fairness.report.cells import (
    Cell,
    Column,
    Row,
    Table,
    count_cell,
    group_cell,
    grouping_column,
    number_cell,
    requirement_column,
    score_column,
    verdict_cell,
)
from fairness.report.charts import candidate_label, candidate_marks
from fairness.report.excerpts import (
    by_grouping,
    capitalised,
    clipped,
    excerpt,
    named_groups,
)
from fairness.report.summary import why_not_chosen
from fairness.report.tables import finding_cell
from fairness.results.audit import AuditResult, CandidateResult
from fairness.results.wording import figure, percent

MOST_REQUIREMENT_COLUMNS = 3
MOST_ALTERNATIVES = 80


def candidate_table(result: AuditResult, most: int | None = MOST_REQUIREMENT_COLUMNS) -> Table:
    """Return an audit's candidates on the test rows, with a column for each of the first `most` requirements."""
    columns = [
        Column("Method", "   candidate"),
        *_model_columns(result, most),
        Column("Verdict", "verdict", kind="text"),
        Column(None, "Pareto"),
        Column("Why not chosen", kind="prose"),
    ]
    constant = Row([Cell("One answer for everyone"), number_cell(result.constant.scores[result.objective])], "total")
    rows = [_candidate_row(result, candidate, most) for candidate in result.candidates]
    return Table(columns, [*rows, *_skipped_rows(result, len(columns)), constant])


def _candidate_row(result: AuditResult, candidate: CandidateResult, most: int | None) -> Row:
    won, verdict = candidate.name == result.selected, candidate.assessment.verdict
    forecast = f"forecast to pass: {candidate.development.pass_chance:.0%}"
    why = "; ".join(why_not_chosen(candidate))
    name = Cell(
        candidate_label(result, candidate.name),
        f"{'*' if won else ' '}  {candidate.name}",
        [_without(candidate.without)],
        mark=candidate_marks(result)[candidate.name],
        values={
            "candidate": candidate.name,
            "winner": won,
            "verdict": verdict,
            "sensitive_use": candidate.sensitive_use,
        },
    )
    cells = [
        name,
        replace(number_cell(candidate.scores[result.objective]), values=dict(candidate.scores.items())),
        *map(finding_cell, candidate.assessment.required[:most]),
        Cell(candidate.sensitive_use),
        Cell(percent(candidate.drawn_share)),
        verdict_cell(verdict, [forecast], [] if candidate.beats_constant else ["near-constant"]),
        Cell("yes" if candidate.pareto else ""),
        Cell(why),
    ]
    values = {
        "beats_constant": candidate.beats_constant,
        "drawn_share": candidate.drawn_share,
        "pareto": candidate.pareto,
    }
    on_phone = [verdict_cell(verdict), Cell(why and f"Not chosen: {why}")]
    return Row(cells, "chosen" if won else "", on_phone=on_phone, values=values)


def alternative_table(result: AuditResult) -> Table:
    """Return every rule that was tried, on the development rows: those lined up, in turn, then the others."""
    columns = [
        Column("Alternative"),
        *_model_columns(result, MOST_REQUIREMENT_COLUMNS),
        Column("Forecast to pass"),
        Column("On the test rows", kind="text"),
        Column("Why not chosen", kind="prose"),
    ]
    ranked, rows = sorted(result.alternatives, key=lambda each: each.turn or len(result.alternatives) + 1), []
    for rule in ranked[:MOST_ALTERNATIVES]:
        turn, why = f"{rule.turn}. " if rule.turn else "", rule.not_chosen or ""
        untested = Cell(remarks=["not reached" if rule.turn else "not lined up"])
        cells = [
            Cell(
                f"{turn}{rule.method.replace('_', ' ')}{'' if why else ' (winner)'}", remarks=[_without(rule.without)]
            ),
            *map(number_cell, [rule.scores[result.objective], *rule.values[:MOST_REQUIREMENT_COLUMNS]]),
            Cell(rule.sensitive_use),
            Cell(percent(rule.drawn_share)),
            Cell(f"{rule.pass_chance:.0%}"),
            verdict_cell(rule.verdict) if rule.verdict else untested,
            Cell(why),
        ]
        rows.append(Row(cells, "" if why else "chosen", on_phone=[Cell(why and f"Not chosen: {why}")]))
    return Table(columns, rows + _skipped_rows(result, len(columns)), len(ranked) - len(rows), "rules")


def _model_columns(result: AuditResult, most: int | None) -> list[Column]:
    return [
        score_column(result.objective),
        *(requirement_column(finding, finding.measure) for finding in result.winner.assessment.required[:most]),
        Column("Sensitive use", "sensitive use", kind="text"),
        Column("Drawn", "drawn"),
    ]


def _skipped_rows(result: AuditResult, width: int) -> list[Row]:
    rows = []
    for each in result.skipped:
        why = Cell(f"it {'was skipped' if each.status == 'skipped' else 'failed'}: {each.reason}")
        rows.append(Row([Cell(each.method.replace("_", " ")), *[Cell()] * (width - 2), why], "total", on_phone=[why]))
    return rows


def _without(features: Sequence[str]) -> str:
    return f"without {', '.join(clipped(name, 90) for name in features)}" if features else ""


def gain_tables(result: AuditResult, most: int) -> list[Table]:
    """Return a table per grouping of who gains and who loses under the winner; none if nobody does."""
    winner, by_loss = result.winner, not (result.is_yes_or_no or result.data.classes)
    if not any(each.gained or each.lost for each in winner.impact.groups):
        return []

    def change_cell(change: float | None) -> Cell:
        if not change:
            return Cell("n/a" if change is None else "0")
        size = figure(abs(change)) if by_loss else f"{100 * abs(change):.1f}"
        return Cell(f"▲ +{size}" if change > 0 else f"▼ \N{MINUS SIGN}{size}")

    favoured = capitalised(winner.assessment.terms.favoured)
    figures = {"favourable_change": favoured} if result.is_yes_or_no else {}
    figures |= {"loss_change": f"Change in mean {result.objective}"} if by_loss else {"accuracy_change": "Accuracy"}
    columns = [
        *map(Column, ("Rows", "Gain", "Lose") if result.is_yes_or_no else ("Rows", "Better", "Worse")),
        *(Column(title, detail="" if by_loss else "change in points") for title in figures.values()),
    ]
    tables = []
    for by, own in by_grouping(winner.impact.groups).items():
        groups, hidden = excerpt(own, most, named_groups(winner.assessment, by), lambda group: group.n)
        rows = []
        for each in groups:
            changes = [getattr(each, name) for name in figures]
            counts = map(count_cell, (each.n, each.gained, each.lost))
            rows.append(Row([group_cell(each.group), *counts, *map(change_cell, changes)]))
        tables.append(Table([grouping_column(by), *columns], rows, hidden))
    return tables
