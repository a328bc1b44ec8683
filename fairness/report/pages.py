"""Render the HTML pages. Every value is escaped, and cut to a length that keeps a page small."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fairness import __version__
from fairness.constraints import CONSTRAINTS
from fairness.report import (
    audit_tables,
    charts,
    distributions,
    examiner,
    explanation,
    law144,
    proxies,
    shipping,
    summary,
    tables,
)
from fairness.report.card import model_card
from fairness.report.comparison import change_table, curve_charts, gap_change_table, run_table, trend_charts
from fairness.report.excerpts import capitalised, clipped, recorded_config, unanswered
from fairness.results.assessment import Assessment, Origin
from fairness.results.audit import AuditResult
from fairness.results.comparison import Comparison
from fairness.results.group_comparison import NOT_A_VERDICT
from fairness.results.model_checks import describe_model_checks
from fairness.results.monitor import MonitorResult
from fairness.results.shipping_wording import describe_levelling_down
from fairness.results.validation import Validation
from fairness.results.verdict_wording import describe_verdict
from fairness.results.wording import at_cut_off, band_name, figure, group_name, override_names, percent

MOST_GROUPS = 30
MOST_TABLES = 12
MOST_REQUIRED = 60
MOST_STRATA = 15
MOST_CHARACTERS = 2000
MOST_BLOCK_CHARACTERS = 50_000
# Controls, and the marks that would reverse the text and figures that follow them.
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


SENSITIVE_USE = {
    "none": "The model never sees the sensitive columns. They serve only to measure it.",
    "training": "The sensitive columns shaped the fit. The model does not read them when it decides.",
    "inferred": "The model does not read the sensitive columns when it decides, but it estimates a person's group "
    "from other columns and uses that estimate.",
    "prediction": "The model reads the sensitive columns when it decides, so people who differ in nothing else can "
    "get different outcomes.",
}


@dataclass(frozen=True)
class Source:
    """Where the rows came from, and what it takes to get the same result again. None means not known."""

    rows: int
    repairs: Sequence[str]
    versions: Mapping[str, str]
    location: str | None = None
    label: str | None = None
    positive: Sequence[object] | None = None
    command: str | None = None
    config: str | None = None  # as YAML
    run_id: str | None = None
    model_uri: str | None = None
    validation: Validation | None = None


def _shown(value: object, most: int = MOST_CHARACTERS) -> object:
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], clipped(value, most))


def _place(value: float, scale: float = 1) -> str:
    return f"{min(max(value / scale, 0), 1):.1%}"


def _svg(chart: charts.Chart) -> Markup:
    from fairness.report.figures import chart_svg  # late, so that a page with no chart does not load matplotlib

    return Markup(chart_svg(chart))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fairness.report"), autoescape=True, undefined=StrictUndefined, finalize=_shown,
        trim_blocks=True, lstrip_blocks=True,
    )  # fmt: skip
    environment.filters |= {
        "figure": lambda value: "n/a" if value is None else figure(value),
        "percent": percent,
        "at_cut_off": at_cut_off,
        "band": band_name,
        "capitalised": capitalised,
        "svg": _svg,
        "count": "{:,}".format,
        "group": lambda names: clipped(group_name(names), 90),
        "words": lambda name: name.replace("_", " "),
        "constraint": lambda name: CONSTRAINTS[name].title.capitalize(),
        "quoted": lambda name: f'"{name}"' if " " in name else name,  # a name has no other special character
        "place": _place,
        "signed": explanation.signed,
        "rate_words": explanation.rate_title,
        "gap_words": explanation.describe_gap,
        "condition_words": explanation.describe_condition,
        "when": lambda stamp: f"{stamp[:10]} {stamp[11:16]} UTC",
        "block": lambda text: Markup.escape(_shown(text, MOST_BLOCK_CHARACTERS)),
    }
    return environment


def render(template: str, **values: object) -> str:
    """Fill a template of this package with `values`."""
    return _environment().get_template(template).render(values)


def report_page(result: AuditResult | MonitorResult | Assessment, origin: Origin | None = None) -> str:
    """Return the report as one HTML page, with no script and no person's row.

    Parameters
    ----------
    result
        An audit, recorded or not; a monitor run; or an assessment.
    origin
        For an assessment, the file and the command that it came from.
    """
    if isinstance(result, AuditResult):
        assessment, sentences, own = result.winner.assessment, result.summary, _audit_sections(result)
    elif isinstance(result, MonitorResult):
        assessment, sentences, own = result.assessment, result.summary, _monitor_sections(result)
    else:
        assessment, sentences, own = result, describe_verdict(result), _assessment_sections(result, origin)
    required = charts.required_gauges(assessment)[:MOST_REQUIRED]
    groups, impossible = tables.group_tables(assessment, MOST_GROUPS), tables.impossibility_table(assessment)
    shared = {
        "verdict": result.verdict,
        "assessment": assessment,
        "notes": [note for note in result.notes if note not in sentences],
        "opening": summary.opening(sentences, assessment, result),
        "required": [
            (each, each.finding.adjustment and tables.strata_table(each.finding, MOST_STRATA)) for each in required
        ],
        "others": list(charts.other_gauges(assessment).items())[:MOST_TABLES],
        "impossibility": replace(impossible, rows=impossible.rows[:MOST_TABLES]),
        "groups": groups[:MOST_TABLES],
        "hidden_tables": len(groups[MOST_TABLES:]),
        "examiner": examiner.examiner_tables(assessment.comparisons, MOST_GROUPS),
        "proxies": _proxy_section(assessment) if assessment.proxies else None,
        "not_a_verdict": NOT_A_VERDICT,
        "changes": tables.change_table(assessment.constraints[: 2 * MOST_REQUIRED]),
        "classes": tables.class_tables(assessment, MOST_GROUPS),
        "distributions": distributions.distribution_charts(assessment),
        "calibration": distributions.calibration_charts(assessment),
    }
    return render("report.html", page={"audit": None, "monitor": None, "shifts": [], "law": []} | shared | own)


def _proxy_section(assessment: Assessment) -> dict[str, object]:
    without_answers = unanswered(assessment)  # their tables are under Groups
    answered = [tuple(match.by) for match in assessment.proxies if tuple(match.by) not in without_answers]
    return {
        "estimates": proxies.estimate_table(assessment, assessment.constraints, MOST_GROUPS),
        "assumptions": proxies.assumptions(assessment),
        "remarks": proxies.without_comparisons(assessment),
        "matches": proxies.match_tables(assessment, MOST_GROUPS),
        "groups": [proxies.estimated_group_table(assessment, by, MOST_GROUPS) for by in answered],
    }


def _audit_sections(result: AuditResult) -> dict[str, object]:
    from fairness.results.screening_wording import describe_leak

    terms, (required, others) = result.winner.assessment.terms, charts.trade_off_charts(result)
    change = result.shipping if result.shipping and (result.shipping.gained or result.shipping.lost) else None
    moved = result.movement
    audit = {
        "result": result,
        "settings": recorded_config(result),
        "unfit": summary.is_unfit(result),
        "how_chosen": summary.how_chosen(result),
        "legend": charts.trade_off_legend(result),
        "charts": required,
        "other_charts": others,
        "candidates": audit_tables.candidate_table(result),
        "alternatives": audit_tables.alternative_table(result) if result.alternatives else None,
        "effects": shipping.effect_tables(change, terms, MOST_GROUPS)[:MOST_TABLES] if change else [],
        "movements": shipping.movement_tables(moved, MOST_GROUPS)[:MOST_TABLES] if moved and moved.changed else [],
        "levelling_down": describe_levelling_down(result),
        "widened": change and shipping.widened_table(change, terms, MOST_GROUPS),
        "impact": audit_tables.gain_tables(result, MOST_GROUPS)[:MOST_TABLES],
        "drivers": explanation.driver_tables(result),
        "without_drivers": explanation.without_drivers(result),
        "leaks": [(leak.feature, describe_leak(leak)) for leak in result.data.leaks],
        "model_checks": describe_model_checks(result.model_checks),
        "card": model_card(result),
        "uses": SENSITIVE_USE,
    }
    return {
        "heading": "Fairness audit",
        "name": result.name,
        "created": result.created,
        "steps": summary.after_audit(result),
        "source": _source_of_run(result, "evenhand audit CONFIG" if result.run_id else "fairness.audit(frame, CONFIG)"),
        "audit": audit,
    }


def _monitor_sections(result: MonitorResult) -> dict[str, object]:
    return {
        "heading": "Fairness monitoring",
        "name": result.name,
        "created": result.created,
        "steps": summary.after_monitoring(result),
        "source": _source_of_run(result, "evenhand monitor CONFIG DATA"),
        "monitor": result,
        "override_names": override_names(result.assessment),
        "over_time": charts.evidence_charts(result.evidence) if result.evidence else [],
        "shifts": tables.shift_tables(result.shifts, MOST_GROUPS)[:MOST_TABLES],
    }


def _assessment_sections(assessment: Assessment, origin: Origin | None) -> dict[str, object]:
    source = Source(assessment.rows, assessment.repairs, {"evenhand": __version__})
    name, setting = "Model outputs", "wider bins, or by joining it to another"
    if origin:
        name, setting = Path(origin.source).name or origin.source, "--min-share"
        source = replace(
            source, location=origin.source, label=origin.label, positive=origin.positive, command=origin.command
        )
    return {
        "heading": "Fairness assessment",
        "name": name,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "steps": summary.after_assessment(assessment, setting),
        "source": source,
        "law": [(each, each.shown(MOST_GROUPS)) for each in law144.impact_tables(assessment)[: 2 * MOST_TABLES]],
        "disclaimer": law144.DISCLAIMER,
    }


def _source_of_run(result: AuditResult | MonitorResult, command: str) -> Source:
    roles = recorded_config(result).data
    return Source(
        rows=result.data.rows,
        repairs=result.data.repairs,
        versions=result.versions,
        location=result.data.source,
        label=roles.label,
        positive=roles.positive,
        command=command,
        config=yaml.safe_dump(result.config, sort_keys=False, allow_unicode=True, default_flow_style=None),
        run_id=result.run_id,
        model_uri=result.model_uri,
        validation=result.validation,
    )


def comparison_page(comparison: Comparison) -> str:
    """Return a comparison of runs as one HTML page."""
    return render(
        "comparison.html",
        comparison=comparison,
        numbers={run.run_id: number for number, run in enumerate(comparison.runs, 1)},
        latest=next((run for run in reversed(comparison.runs) if run.verdict), None),
        trends=trend_charts(comparison),
        trend_legend=[*charts.VERDICT_MARKS.items(), ("champion", charts.WINNER), ("limit", charts.LIMIT)],
        runs=run_table(comparison, newest_first=True, most=4),
        gap_changes=gap_change_table(comparison),
        overlays=curve_charts(comparison),
        changes=comparison.changes and change_table(comparison.changes),
    )


def plain_page(result: AuditResult | MonitorResult | Assessment, error: Exception) -> str:
    """Return a page with the verdict alone, to stand in for a report that `error` kept from being drawn."""
    sentences = [] if isinstance(result, Assessment) else result.summary
    return render("plain.html", verdict=result.verdict, sentences=sentences, fault=type(error).__name__)
