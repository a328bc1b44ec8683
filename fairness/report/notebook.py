"""Audits and assessments in a notebook: as an HTML fragment, a table and a figure."""

from typing import TYPE_CHECKING

import pandas as pd

from fairness.report import audit_tables, proxies, tables
from fairness.report.charts import required_gauges
from fairness.report.excerpts import unanswered
from fairness.report.explanation import explanation_lines
from fairness.report.pages import MOST_GROUPS, MOST_TABLES, render
from fairness.report.summary import is_unfit, opening
from fairness.results.assessment import Assessment
from fairness.results.audit import AuditResult
from fairness.results.verdict_wording import describe_deciding, describe_verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_REQUIREMENTS = 12


def result_html(result: AuditResult | Assessment) -> str:
    """Return the verdict, the required limits, and the candidates or the groups, as a fragment of HTML.

    Its styles apply only inside it, and it takes the text colour and background of the notebook's theme.
    """
    if isinstance(result, AuditResult):
        audit, assessment, summary = result, result.winner.assessment, result.summary
        # Not the sentences on single findings, which the table of limits shows.
        findings = describe_deciding(assessment)
        summary = [sentence for sentence in summary if sentence not in findings]
    else:
        audit, assessment, summary = None, result, describe_verdict(result, most=0)
    worst_first = [gauge.finding for gauge in required_gauges(assessment)]
    return render(
        "notebook.html",
        audit=audit,
        unfit=audit is not None and is_unfit(audit),
        verdict=result.verdict,
        assessment=assessment,
        opening=opening(summary, assessment, result),
        requirements=tables.requirement_table(assessment, worst_first, MOST_REQUIREMENTS),
        estimates=proxies.estimate_table(assessment, worst_first, MOST_REQUIREMENTS),
        assumptions=proxies.assumptions(assessment),
        matches=proxies.match_tables(assessment, MOST_GROUPS),
        candidates=audit and audit_tables.candidate_table(audit),
        groups=tables.group_tables(assessment, MOST_GROUPS)[:MOST_TABLES],
        notes=result.notes,
        explained=explanation_lines(audit) if audit else {},
    )


def result_frame(result: AuditResult | Assessment) -> pd.DataFrame:
    """Return a row per group of an assessment, or a row per candidate of an audit. An undefined figure is NaN.

    An assessment has the columns `by`, `group`, `n`, its figures and `left_out`. An audit has `candidate`, `winner`,
    `verdict`, `sensitive_use`, its scores, and for each requirement a column such as `demographic_parity/sex gap`,
    with its bounds in `... low` and `... high`. With several classes there is a row per group and `class`,
    and with several cut-offs a row per group and `cut_off`. Where the groups have probabilities, `n` and the figures
    are of those who answered, beside `expected` rows and estimates such as `selection_rate weighted`.
    """
    if isinstance(result, AuditResult):
        shown = [audit_tables.candidate_table(result, most=None)]
    elif result.overall.classes:
        without_answers = unanswered(result)
        shown = [tables.class_table(result, [each]) for each in result.groups if tuple(each.by) not in without_answers]
        shown += [proxies.estimated_group_table(result, by, len(result.groups)) for by in without_answers]
    else:
        shown = tables.group_tables(result, len(result.groups))
    frame = pd.DataFrame([row.record() for table in shown for row in table.rows if row.values])
    if "cut_off" not in frame:
        return frame
    names, is_cut = ["by", "group"], frame["cut_off"].notna()
    rates, common = (frame[rows].dropna(axis="columns", how="all") for rows in (is_cut, ~is_cut))
    merged = rates.merge(common[[*names, *common.columns.difference(rates.columns, sort=False)]], on=names)
    uncut = common[~common["by"].isin(rates["by"])]  # groups with no answers have no row for each cut-off
    return pd.concat([merged, uncut], ignore_index=True) if len(uncut) else merged


def result_figure(result: AuditResult | Assessment) -> "Figure":
    """Return a matplotlib figure, which a notebook shows when it is the value of a cell.

    For an assessment it has each required value with its bounds against its limit, and the groups' rates. For an
    audit it has every candidate's objective against each required value.
    """
    from fairness.report.figures import assessment_figure, audit_figure

    if isinstance(result, AuditResult):
        return audit_figure(result)
    return assessment_figure(result)
