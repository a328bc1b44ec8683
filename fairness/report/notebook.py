"""Audits and assessments in a notebook: as an HTML fragment, a table and a figure."""

from typing import TYPE_CHECKING

import pandas as pd

from fairness.assessment.wording import describe_verdict, group_name, shortest_of_rows
from fairness.report import advice, sections
from fairness.report.excerpts import class_columns, group_columns
from fairness.report.explanation import explanation_lines
from fairness.report.pages import render
from fairness.report.terminal import heading
from fairness.results.assessment import Assessment, Finding
from fairness.results.audit import AuditResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def result_html(result: AuditResult | Assessment) -> str:
    """Return the verdict, the required limits, and the candidates or the groups, as a fragment of HTML.

    Its styles apply only inside it, and it takes the text colour and background of the notebook's theme.
    """
    if isinstance(result, AuditResult):
        audit, assessment, summary = result, result.winner.assessment, result.summary
        # Not the sentences on single findings, which the table of limits shows.
        findings = describe_verdict(assessment)[1:]
        summary = [sentence for sentence in summary if sentence not in findings]
    else:
        audit, assessment, summary = None, result, describe_verdict(result)[:1]
    return render(
        "notebook.html",
        audit=audit,
        unfit=audit is not None and advice.is_unfit(audit),
        verdict=result.verdict,
        assessment=assessment,
        opening=sections.opening(summary, assessment, result.verdict),
        limits=sections.limits(assessment),
        shortest=shortest_of_rows(assessment),
        columns=group_columns(assessment),
        tables=sections.group_tables(assessment.groups, assessment),
        notes=result.notes,
        explained=explanation_lines(audit) if audit else {},
    )


def result_frame(result: AuditResult | Assessment) -> pd.DataFrame:
    """Return a row per group of an assessment, or a row per candidate of an audit. An undefined figure is NaN.

    An assessment has the columns `by`, `group`, `n`, its figures and `left_out`. An audit has `candidate`, `winner`,
    `verdict`, `sensitive_use`, its scores, and for each requirement a column such as `demographic_parity/sex gap`,
    with its bounds in `... low` and `... high`. With several classes there is a row per group and `class`.
    """
    if isinstance(result, AuditResult):
        return _candidates_frame(result)
    if result.overall.classes:
        return _classes_frame(result)
    columns = group_columns(result)
    rows = [
        [
            group_name(each.by),
            group_name(each.group),
            each.n,
            *(column.value(each) for column in columns),
            each.left_out,
        ]
        for each in result.groups
    ]
    keys = [column.key for column in columns]
    frame = pd.DataFrame(rows, columns=["by", "group", "n", *keys, "left_out"]).astype(dict.fromkeys(keys, float))
    if result.overall.effective_n is not None:
        frame.insert(3, "effective_n", [each.effective_n for each in result.groups])
    return frame


def _classes_frame(result: Assessment) -> pd.DataFrame:
    columns = class_columns(result)
    rows = []
    for group in result.groups:
        for each in group.classes:
            values = [*(column.value(each) for column in columns), group.error_rate, group.left_out]
            rows.append([group_name(group.by), group_name(group.group), each.name, group.n, *values])
    keys = [*(column.key for column in columns), "error_rate"]
    frame = pd.DataFrame(rows, columns=["by", "group", "class", "n", *keys, "left_out"])
    return frame.astype(dict.fromkeys(keys, float))


def _candidates_frame(result: AuditResult) -> pd.DataFrame:
    rows = []
    for candidate in result.candidates:
        row: dict[str, object] = {
            "candidate": candidate.name,
            "winner": candidate.name == result.selected,
            "verdict": candidate.assessment.verdict,
            "sensitive_use": candidate.sensitive_use,
        }
        row.update(candidate.scores.items())
        for finding in candidate.assessment.required:
            name = _column_name(finding)
            for suffix, value in (("", finding.value), (" low", finding.low), (" high", finding.high)):
                row[name + suffix] = float("nan") if value is None else value
        row.update(beats_constant=candidate.beats_constant, drawn_share=candidate.drawn_share, pareto=candidate.pareto)
        rows.append(row)
    return pd.DataFrame(rows)


def _column_name(finding: Finding) -> str:
    measure = f"{finding.loss} loss" if finding.measure == "loss" else finding.measure
    if finding.against == "overall":
        measure += " to overall"
    return f"{heading(finding)} {measure}"


def result_figure(result: AuditResult | Assessment) -> "Figure":
    """Return a matplotlib figure, which a notebook shows when it is the value of a cell.

    For an assessment it has each required value with its bounds against its limit, and the groups' rates. For an
    audit it has every candidate's objective against each required value.
    """
    from fairness.report.figures import assessment_figure, audit_figure

    if isinstance(result, AuditResult):
        return audit_figure(result)
    return assessment_figure(result)
