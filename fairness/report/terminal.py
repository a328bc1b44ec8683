"""Results as terminal text."""

import io
import textwrap
from dataclasses import replace

import rich.console
import rich.table
import rich.text

from fairness.errors import printable
from fairness.report import audit_tables, proxies, tables
from fairness.report.cells import Cell, Table
from fairness.report.comparison import change_table, gap_change_table, run_table
from fairness.report.examiner import examiner_tables
from fairness.report.excerpts import clipped
from fairness.report.explanation import explanation_lines
from fairness.report.summary import cautions, how_chosen, why_not_chosen
from fairness.results.assessment import Assessment
from fairness.results.audit import AuditResult, CandidateResult
from fairness.results.comparison import Comparison
from fairness.results.group_comparison import NOT_A_VERDICT
from fairness.results.monitor import MonitorResult
from fairness.results.notes import warnings_of
from fairness.results.verdict_wording import describe_verdict

WIDTH = 110
MOST_GROUPS = 25
MOST_GROUPS_PER_CLASS = 8
MOST_SENTENCES = 6


def table_text(table: Table) -> str:
    """Return a table in aligned columns, with long cells cut and control characters escaped."""

    def text(cell: Cell) -> rich.text.Text:
        return rich.text.Text(printable(clipped(cell.text if cell.short is None else cell.short, 70)))

    shown = [at for at, column in enumerate(table.columns) if column.short is not None]
    grid = rich.table.Table.grid(padding=(0, 2))
    grid.add_row(*(text(Cell(short=table.columns[at].short)) for at in shown))
    for row in table.rows:
        grid.add_row(*(text(row.cells[at]) for at in shown if at < len(row.cells)))
    # Wide enough never to wrap, so that a row stays one line in a log or a pipe.
    output = io.StringIO()
    rich.console.Console(file=output, width=10_000, color_system=None, force_jupyter=False).print(grid)
    lines = [line.rstrip() for line in output.getvalue().splitlines()]
    more = f"and {table.hidden:,} more {table.noun}, which --json lists" if table.hidden else ""
    footnote = "\n".join(map(paragraph, table.footnote.splitlines()))
    return "\n".join([*lines, *filter(None, (more, footnote))])


def paragraph(text: str, lead: str = "") -> str:
    """Return the text wrapped, with control characters escaped, hanging under `lead`."""
    return textwrap.fill(
        printable(clipped(text, 2000)), WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead),
        break_long_words=False, break_on_hyphens=False,
    )  # fmt: skip


def notes_text(result: Assessment | AuditResult | MonitorResult) -> str:
    """Return the notes that the reader should act on, and a count of those that only inform."""
    warnings = list(warnings_of(result))
    repairs = result.repairs if isinstance(result, Assessment) else result.data.repairs
    others = {"note{}": len({*result.notes} - {*warnings, *repairs}), "repair{} in reading": len(repairs)}
    if isinstance(result, AuditResult):
        warnings += [f"{each.method} failed: {each.reason}." for each in result.skipped if each.status == "failed"]
        others["skipped method{}"] = sum(each.status == "skipped" for each in result.skipped)
    lines = [paragraph(warning, "Note: ") for warning in warnings]
    if counts := [f"{count:,} {noun.format('s' * (count > 1))}" for noun, count in others.items() if count]:
        where = "--json or --out" if isinstance(result, Assessment) else "the report"
        lines.append(f"For information, see {where}: {', '.join(counts)}.")
    return "\n".join(lines)


def audit_text(result: AuditResult) -> str:
    """Return an audit as a table of its candidates, its warnings and its summary."""
    table = audit_tables.candidate_table(result)
    table = replace(table, rows=[row for row in table.rows if row.style != "total"])
    reasons = [paragraph(text, "Not chosen: ") for each in result.candidates if (text := _why_not_chosen(result, each))]
    chosen = how_chosen(result)
    if result.winner.without:
        chosen += f" It does without {', '.join(result.winner.without)}."
    explained = explanation_lines(result)
    if result.unexplained and result.unexplained.drivers:  # why there are none is for the report
        explained.pop("Drivers", None)
    blocks = [
        f"{table_text(table)}\n{paragraph(chosen, '* ')}",
        "\n".join(reasons),
        "\n".join(paragraph(text, f"{lead}: ") for lead, text in explained.items()),
        notes_text(result),
        "\n".join(map(paragraph, result.summary)),
    ]
    return "\n\n".join(filter(None, blocks))


def _why_not_chosen(result: AuditResult, candidate: CandidateResult) -> str | None:
    if candidate.name == result.selected or not (reasons := why_not_chosen(candidate)):
        return None
    return f"{candidate.name}: {'; '.join(reasons)}."


def assessment_text(assessment: Assessment) -> str:
    """Return an assessment as a table per grouping, a table of the requirements, its warnings and its verdict."""
    shown = [
        *tables.group_tables(assessment, MOST_GROUPS),
        *tables.class_tables(assessment, MOST_GROUPS_PER_CLASS),
        *_asked_comparisons(assessment),
        *proxies.match_tables(assessment, MOST_GROUPS),
        _estimates(assessment),
        tables.requirement_table(assessment, assessment.required),
        tables.change_table(assessment.required),
    ]
    shown = [table for table in shown if table.rows]
    summary = describe_verdict(assessment, most=MOST_SENTENCES - 1) + cautions(assessment)
    if any(finding.reference or finding.within for finding in assessment.required):
        summary += proxies.without_comparisons(assessment)
    blocks = [*map(table_text, shown), notes_text(assessment), "\n".join(map(paragraph, summary))]
    return "\n\n".join(filter(None, blocks))


def _estimates(assessment: Assessment) -> Table:
    table = proxies.estimate_table(assessment, assessment.required)
    return replace(table, footnote="\n".join(proxies.assumptions(assessment)))


def _asked_comparisons(assessment: Assessment) -> list[Table]:
    """The examiner's table, where a requirement names a reference or strata. The report has them all."""
    asked = [finding.by for finding in assessment.required if finding.reference or finding.within]
    shown = examiner_tables([each for each in assessment.comparisons if each.by in asked], MOST_GROUPS)
    return [*shown[:-1], *(replace(each, footnote=f"{each.footnote}\n{NOT_A_VERDICT}".strip()) for each in shown[-1:])]


def comparison_text(comparison: Comparison) -> str:
    """Return a comparison as a table of every run's candidates, a table of changes, and warnings."""
    champion = f"The champion is version {comparison.champion.version}." if comparison.champion else "No champion."
    blocks = [f"{table_text(run_table(comparison))}\n* the run's winner. {champion}"]
    if (gaps := gap_change_table(comparison)).rows:
        blocks.append(table_text(gaps))
    if changes := comparison.changes:
        same = f"Runs {changes.earlier[:8]} and {changes.later[:8]} have the same config, data and versions."
        blocks.append(table_text(table) if (table := change_table(changes)).rows else same)
    blocks.append("\n".join(paragraph(warning, "Warning: ") for warning in comparison.warnings))
    return "\n\n".join(filter(None, blocks))
