"""Small-cell suppression of a monitor run's result, and of the evidence that is stored between runs."""

from collections.abc import Sequence
from typing import TypeVar

from fairness.results.audit import Scores
from fairness.results.monitor import GroupOverrides, JoinedGroup, MonitorResult, Overrides, RunningEvidence
from fairness.results.monitor_wording import worded
from fairness.results.notes import warnings_of
from fairness.results.suppression.assessments import Suppression, suppressed_assessment
from fairness.results.validation import Validation

Counts = TypeVar("Counts", GroupOverrides, JoinedGroup)
_OF_A_CLAIM = ("rate", "highest", "lowest", "of_class", "cut_off", "band", "fewest")


def suppressed_batch(result: MonitorResult) -> MonitorResult:
    """Return the result as it may be written. One that has no small group is returned as it is."""
    whole = result.assessment
    if whole.suppressed or not whole.min_cell:
        return result
    written = result.but(evidence=result.evidence and suppressed_evidence(result.evidence))
    if whole.rows:
        written = _without_small_cells(written, Suppression.of(whole))
    if written == result:
        return result
    if result.evidence is None:  # of the first release, which kept too little to word it again
        return written
    derived = set(worded(result).notes)
    warnings, notes = ([each for each in own if each not in derived] for own in (warnings_of(result), result.notes))
    return worded(written, warnings, notes)


def suppressed_evidence(evidence: RunningEvidence) -> RunningEvidence:
    """Return the evidence without what it says of a few people. That is of new rows, however large the batch."""
    history = [
        point.but(readings=[each if each and each.fewest is None else None for each in point.readings])
        for point in evidence.history
    ]
    limits = [each if each.fewest is None else each.but(**dict.fromkeys(_OF_A_CLAIM)) for each in evidence.limits]
    watch = evidence.accuracy
    accuracy = watch.but(latest=None) if watch and watch.fewest is not None else watch
    return evidence.but(history=history, limits=limits, accuracy=accuracy)


def _without_small_cells(result: MonitorResult, plan: Suppression) -> MonitorResult:
    whole, labels = result.assessment, result.labels
    of_few = [each.by for each in whole.groups if each.likely_people]  # such a share is those people's probabilities
    result = result.but(
        assessment=suppressed_assessment(whole),
        labels=labels and labels.but(groups=_shown(labels.groups, plan)),
        shifts=[each for each in result.shifts if each.by not in of_few],
        decisions=result.decisions and _overrides(result.decisions, plan),
    )
    hides_errors = plan.hides_total or bool(plan.rounds_total)
    if hides_errors or whole.rows - whole.unlabelled < plan.min_cell:
        result = result.but(scores=Scores())
    if (evidence := result.evidence) and evidence.accuracy and hides_errors:
        result = result.but(evidence=evidence.but(accuracy=evidence.accuracy.but(latest=None)))
    if not plan.hides_total:
        return result
    # Which expectations one person fails, or what was repaired in their cells, describes their values.
    errors = [] if result.validation.success else ["The batch fails an expectation of the training-time suite."]
    validation = Validation(success=not errors, errors=errors, warnings=[], checks=[])
    return result.but(validation=validation, data=result.data.but(repairs=[]), trained_share=None)


def _shown(rows: Sequence[Counts], plan: Suppression) -> list[Counts]:
    """Counts cannot be rounded, so where the assessment's total was, one more group goes."""
    shown = [each for each in rows if not plan.hides(each.by, each.group)]
    for by in plan.rounds_total:
        if own := [each for each in shown if tuple(each.by) == by]:
            shown.remove(min(own, key=lambda each: each.n))
    return shown


def _overrides(decisions: Overrides, plan: Suppression) -> Overrides:
    return decisions.but(
        groups=_shown(decisions.groups, plan),
        differing=None if plan.hides_total or plan.rounds_total else decisions.differing,
    )
