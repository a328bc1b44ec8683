"""Warnings that `assess` and its command share, on settings that may not mean what the user took them to."""

from fairness.data.cohort import Cohort
from fairness.data.counts import WHOLE_WEIGHTS
from fairness.results.assessment import Assessment
from fairness.results.notes import with_warnings

IDLE_POSITIVE = "{positive} has no effect without {label}: a score at or above the threshold is positive."


def with_hint_at_counts(assessment: Assessment, cohort: Cohort, setting: str) -> Assessment:
    """Point from whole-number weights to the `setting` for counts, where more people could settle the verdict."""
    if assessment.verdict != "inconclusive" or cohort.people is not None or cohort.mass.sum() <= cohort.rows:
        return assessment
    return with_warnings(assessment, WHOLE_WEIGHTS.format(count=setting))
