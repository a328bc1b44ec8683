"""Small-cell suppression of a monitor run's result."""

from fairness.results.monitor import MonitorResult
from fairness.results.suppression.assessments import suppressed_assessment


def suppressed_batch(result: MonitorResult) -> MonitorResult:
    """Return the result as it may be written. One that has no small group is returned as it is."""
    assessment = suppressed_assessment(result.assessment)
    return result if assessment is result.assessment else result.but(assessment=assessment)
