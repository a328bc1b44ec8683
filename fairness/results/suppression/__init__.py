"""Small-cell suppression: what is written to a file or a store has no figures of fewer than `min_cell` people.

Their names and sizes stay, and so does every verdict. Whatever writes a result passes it through `suppressed` first.
"""

from typing import TypeVar, cast

from fairness.results.assessment import Assessment
from fairness.results.audit import AuditResult
from fairness.results.monitor import MonitorResult
from fairness.results.suppression.assessments import suppressed_assessment
from fairness.results.suppression.audits import suppressed_audit
from fairness.results.suppression.batches import suppressed_batch

Result = TypeVar("Result", bound=Assessment | AuditResult | MonitorResult)


def suppressed(result: Result) -> Result:
    """Return a result as it may be written. One that has no small group is returned as it is."""
    if isinstance(result, AuditResult):
        return cast(Result, suppressed_audit(result))
    if isinstance(result, MonitorResult):
        return cast(Result, suppressed_batch(result))
    return cast(Result, suppressed_assessment(cast(Assessment, result)))
