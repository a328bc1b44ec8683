"""A result's notes are of two kinds: warnings, which the reader should act on, and the rest."""

from typing import TypeVar

from fairness.results.assessment import Assessment
from fairness.results.audit import AuditResult
from fairness.results.monitor import MonitorResult

Noted = TypeVar("Noted", Assessment, AuditResult, MonitorResult)


def warnings_of(result: Assessment | AuditResult | MonitorResult) -> list[str]:
    """Return the notes that call for action. In a result from before they were told apart, any may."""
    return result.notes if result.warnings is None else result.warnings


def with_warnings(result: Noted, *warnings: str) -> Noted:
    """Return the result with further warnings, which are notes too."""
    return result.but(notes=[*result.notes, *warnings], warnings=[*warnings_of(result), *warnings])
