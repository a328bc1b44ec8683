"""Results as terminal text."""

import textwrap
from collections.abc import Sequence

from fairness.assessment.wording import Measured, describe_verdict, figure, group_name, strata_columns
from fairness.errors import printable
from fairness.report.alternatives import how_chosen, why_not_chosen
from fairness.report.excerpts import (
    GroupColumn,
    Names,
    by_grouping,
    cautions,
    class_columns,
    clipped,
    excerpt,
    group_columns,
    named_groups,
    ungrouped_figures,
)
from fairness.report.explanation import explanation_lines
from fairness.results.assessment import Assessment, Figures, Finding, GroupFigures
from fairness.results.audit import AuditResult, CandidateResult
from fairness.results.base import Verdict

MOST_REQUIREMENT_COLUMNS = 3
WIDTH = 110
MOST_GROUPS = 25
MOST_GROUPS_PER_CLASS = 8
MOST_SENTENCES = 6


def table(rows: Sequence[Sequence[str]]) -> str:
    """Return the rows in aligned columns, with long cells cut and control characters escaped."""
    cells = [[printable(clipped(cell, 70)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def paragraph(text: str, lead: str = "") -> str:
    """Return the text wrapped, with control characters escaped, hanging under `lead`."""
    return textwrap.fill(
        printable(clipped(text, 2000)), WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead),
        break_long_words=False, break_on_hyphens=False,
    )  # fmt: skip


def heading(finding: Measured) -> str:
    """Return the heading of a finding's column, such as `equalized_odds/sex+race`."""
    text = f"{finding.constraint}/{'+'.join(finding.by)}"
    if within := strata_columns(finding):
        text += f" within {'+'.join(within)}"
    return text


def verdict_cell(verdict: Verdict, beats_constant: bool) -> str:
    """Return a candidate's verdict, which says so if the model is no better than a constant."""
    return verdict if beats_constant else f"{verdict}, near-constant"


def audit_text(result: AuditResult) -> str:
    """Return an audit as a table of its candidates, its notes and its summary."""
    headings = map(heading, result.baseline.assessment.required[:MOST_REQUIREMENT_COLUMNS])
    rows = [["", "candidate", "sensitive use", result.objective, *headings, "drawn", "verdict", "Pareto"]]
    rows += [_candidate_row(result, candidate) for candidate in result.candidates]
    reasons = [paragraph(text, "Not chosen: ") for each in result.candidates if (text := _why_not_chosen(result, each))]
    notes = [f"{item.method} {item.status}: {item.reason}." for item in result.skipped]
    notes += [f"{each.name} does without {', '.join(each.without)}." for each in result.candidates if each.without]
    notes += result.notes
    blocks = [
        f"{table(rows)}\n{paragraph(how_chosen(result), '* ')}",
        "\n".join(reasons),
        "\n".join(paragraph(text, f"{lead}: ") for lead, text in explanation_lines(result).items()),
        "\n".join(paragraph(note, "Note: ") for note in notes),
        "\n".join(map(paragraph, result.summary)),
    ]
    return "\n\n".join(filter(None, blocks))


def _why_not_chosen(result: AuditResult, candidate: CandidateResult) -> str | None:
    if candidate.name == result.selected or not (reasons := why_not_chosen(candidate)):
        return None
    return f"{candidate.name}: {'; '.join(reasons)}."


def _candidate_row(result: AuditResult, candidate: CandidateResult) -> list[str]:
    return [
        "*" if candidate.name == result.selected else "",
        candidate.name,
        candidate.sensitive_use,
        figure(candidate.scores[result.objective]),
        *map(_value_with_bounds, candidate.assessment.required[:MOST_REQUIREMENT_COLUMNS]),
        f"{candidate.drawn_share:.1%}",
        verdict_cell(candidate.assessment.verdict, candidate.beats_constant),
        "yes" if candidate.pareto else "",
    ]


def _value_with_bounds(finding: Finding) -> str:
    if finding.value is None:
        return "undefined"
    return f"{finding.measure} {figure(finding.value)} ({figure(finding.low)} to {figure(finding.high)})"


def assessment_text(assessment: Assessment) -> str:
    """Return an assessment as a table per grouping, a table of the requirements, its notes and its verdict."""
    blocks = [_group_table(assessment, by, groups) for by, groups in by_grouping(assessment.groups).items()]
    if assessment.overall.classes:
        blocks += [_class_table(assessment, by, groups) for by, groups in by_grouping(assessment.groups).items()]
    rows = [["requirement", "by", "value", "bounds", "limit", "verdict"], *map(_finding_row, assessment.required)]
    notes = [paragraph(repair, "Read: ") for repair in assessment.repairs]
    notes += [paragraph(note, "Note: ") for note in assessment.notes]
    summary = describe_verdict(assessment)[:MOST_SENTENCES] + cautions(assessment)
    blocks += [table(rows), _adjustment_table(assessment), "\n".join(notes), "\n".join(map(paragraph, summary))]
    return "\n\n".join(filter(None, blocks))


def _group_table(assessment: Assessment, by: Names, groups: Sequence[GroupFigures]) -> str:
    columns = group_columns(assessment)
    shown, hidden = excerpt(groups, MOST_GROUPS, named_groups(assessment, by), lambda group: group.n)
    sizes = ["rows"] if assessment.overall.effective_n is None else ["rows", "effective"]
    rows = [[group_name(by), *sizes, *(column.short for column in columns)]]
    for group in shown:
        name = group_name(group.group)
        if group.left_out:
            name += " (left out)"
        rows.append(_figures_row(name, group, columns))
    if ungrouped := ungrouped_figures(assessment, by):
        rows.append(_figures_row("(unknown)", ungrouped, columns))
    if hidden:
        return f"{table(rows)}\nand {hidden:,} more groups, which --json lists"
    return table(rows)


def _figures_row(name: str, figures: Figures, columns: Sequence[GroupColumn]) -> list[str]:
    sizes = [f"{size:,.0f}" for size in (figures.n, figures.effective_n) if size is not None]
    return [name, *sizes, *(_cell(column.value(figures)) for column in columns)]


def _cell(value: float | None) -> str:
    return "-" if value is None else figure(value)


def _class_table(assessment: Assessment, by: Names, groups: Sequence[GroupFigures]) -> str:
    columns = class_columns(assessment)
    shown, _ = excerpt(groups, MOST_GROUPS_PER_CLASS, named_groups(assessment, by), lambda group: group.n)
    rows = [["class", group_name(by), *(column.short for column in columns)]]
    for at, overall in enumerate(assessment.overall.classes):
        for group in shown:
            values = (_cell(column.value(group.classes[at])) for column in columns)
            rows.append([overall.name, group_name(group.group), *values])
    return table(rows)


def _adjustment_table(assessment: Assessment) -> str:
    rows = [["like for like", "raw", "adjusted", "worst stratum", "rows lacking a comparison"]]
    for finding in assessment.required:
        if adjustment := finding.adjustment:
            worst = "-"
            if stratum := adjustment.worst_stratum:
                worst = f"{figure(stratum.value)} in {group_name(stratum.stratum)} ({stratum.n:,} rows)"
            values = _cell(adjustment.raw_value), _cell(finding.value)
            lacking = adjustment.uncovered + adjustment.unstratified
            rows.append([f"{heading(finding)} {finding.measure}", *values, worst, f"{lacking:,}"])
    return table(rows) if len(rows) > 1 else ""


def _finding_row(finding: Finding) -> list[str]:
    side = "at least" if finding.measure == "ratio" else "at most"
    by, value = group_name(finding.by), f"{finding.measure} {figure(finding.value)}"
    if finding.within:
        by += f" within {group_name(finding.within)}"
    if finding.of_class is not None:
        value += f" in {finding.of_class}"
    return [
        finding.constraint,
        by,
        value,
        "-" if finding.low is None else f"{figure(finding.low)} to {figure(finding.high)}",
        f"{side} {finding.limit:g}",
        finding.verdict,
    ]
