"""Gather all that the report's templates show of an audit, a monitor run or an assessment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import yaml

from fairness import __version__
from fairness.assessment.wording import describe_verdict
from fairness.report import advice, sections
from fairness.report.alternatives import how_chosen, listed_alternatives, why_not_chosen
from fairness.report.card import ModelCard, model_card
from fairness.report.charts import candidate_marks, trade_off_charts
from fairness.report.evidence import evidence_charts
from fairness.report.explanation import DriverTable, driver_tables
from fairness.report.law144 import DISCLAIMER, ImpactTable
from fairness.report.recorded import RecordedConfig, recorded_config
from fairness.report.sections import Groups, GroupTable, Limits, Opening
from fairness.report.svg import ChartView, Mark
from fairness.results.assessment import Assessment, Origin
from fairness.results.audit import Alternative, AuditResult, GroupImpact
from fairness.results.base import Verdict
from fairness.results.monitor import MonitorResult, ShareShift
from fairness.results.validation import Validation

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


@dataclass(frozen=True)
class AuditParts:
    """What only the report of an audit shows."""

    result: AuditResult
    settings: RecordedConfig
    unfit: bool
    marks: Mapping[str, Mark]
    charts: Sequence[ChartView]
    impact: Sequence[GroupTable[GroupImpact]]
    drivers: Sequence[DriverTable]
    alternatives: Sequence[Alternative]
    card: ModelCard
    uses: Mapping[str, str] = field(default_factory=SENSITIVE_USE.copy)

    @property
    def how_chosen(self) -> str:
        """How the winner was chosen, in words."""
        return how_chosen(self.result)

    @property
    def not_chosen(self) -> dict[str, list[str]]:
        """By candidate, why it did not win and the guards that it breaks."""
        return {candidate.name: why_not_chosen(candidate) for candidate in self.result.candidates}

    @property
    def leaks(self) -> list[tuple[str, str]]:
        """Each feature that may leak the label, and how."""
        from fairness.data.screening import describe_leak  # late: scipy.stats would slow the report of `assess`

        return [(leak.feature, describe_leak(leak)) for leak in self.result.data.leaks]


@dataclass(frozen=True)
class Page:
    """A report, ready for its template."""

    heading: str
    name: str
    created: str
    verdict: Verdict
    assessment: Assessment
    summary: Sequence[str]
    steps: Sequence[str]
    notes: Sequence[str]
    source: Source
    audit: AuditParts | None = None
    monitor: MonitorResult | None = None
    over_time: Sequence[ChartView] = ()
    shifts: Sequence[GroupTable[ShareShift]] = ()
    law: Sequence[tuple[ImpactTable, int]] = ()  # each with the number of its rows that are not shown
    disclaimer: str = DISCLAIMER

    @cached_property
    def opening(self) -> Opening:
        """The verdict in words."""
        return sections.opening(self.summary, self.assessment, self.verdict)

    @cached_property
    def limits(self) -> Limits:
        """Each finding against its limit."""
        return sections.limits(self.assessment)

    @cached_property
    def groups(self) -> Groups:
        """Each group's figures."""
        return sections.groups(self.assessment)


def summarise(result: AuditResult | MonitorResult | Assessment, origin: Origin | None = None) -> Page:
    """Return the page for a result. `origin` is that of an assessment from the command."""
    if isinstance(result, AuditResult):
        return _audit_page(result)
    if isinstance(result, MonitorResult):
        return _monitor_page(result)
    return _assessment_page(result, origin)


def _audit_page(result: AuditResult) -> Page:
    winner, impact = result.winner, result.winner.impact.groups
    changed = any(group.gained or group.lost for group in impact)
    parts = AuditParts(
        result=result,
        settings=recorded_config(result),
        unfit=advice.is_unfit(result),
        marks=candidate_marks(result),
        charts=trade_off_charts(result),
        impact=sections.group_tables(impact, winner.assessment) if changed else [],
        drivers=driver_tables(result),
        alternatives=listed_alternatives(result),
        card=model_card(result),
    )
    command = "evenhand audit CONFIG" if result.run_id else "fairness.audit(frame, CONFIG)"
    return Page(
        heading="Fairness audit",
        name=result.name,
        created=result.created,
        verdict=result.verdict,
        assessment=winner.assessment,
        summary=result.summary,
        steps=advice.after_audit(result),
        notes=result.notes,
        source=_source_of_run(result, command),
        audit=parts,
    )


def _monitor_page(result: MonitorResult) -> Page:
    return Page(
        heading="Fairness monitoring",
        name=result.name,
        created=result.created,
        verdict=result.verdict,
        assessment=result.assessment,
        summary=result.summary,
        steps=advice.after_monitoring(result),
        notes=result.notes,
        source=_source_of_run(result, "evenhand monitor CONFIG DATA"),
        monitor=result,
        over_time=evidence_charts(result.evidence) if result.evidence else (),
        shifts=sections.shift_tables(result.shifts),
    )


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


def _assessment_page(assessment: Assessment, origin: Origin | None) -> Page:
    source = Source(assessment.rows, assessment.repairs, {"evenhand": __version__})
    name, setting = "Model outputs", "wider bins, or by joining it to another"
    if origin:
        name, setting = Path(origin.source).name or origin.source, "--min-share"
        source = replace(
            source, location=origin.source, label=origin.label, positive=origin.positive, command=origin.command
        )
    return Page(
        heading="Fairness assessment",
        name=name,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        verdict=assessment.verdict,
        assessment=assessment,
        summary=describe_verdict(assessment),
        steps=advice.after_assessment(assessment, setting),
        notes=assessment.notes,
        source=source,
        law=sections.law_tables(assessment),
    )
