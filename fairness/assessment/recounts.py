"""Where it is in doubt which rows count, a pass must hold both ways. A recount assesses them the other way."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fairness.assessment.criteria import Criteria
from fairness.assessment.engine import assess_observations
from fairness.assessment.observations import Observations
from fairness.data.groups import Groupings
from fairness.results.assessment import Assessment, verdict_of

# The reasons end with a remedy, which each entry point spells in its own way.
IF_PEOPLE = (
    "it does not hold if the identical rows that were set aside as copies are different people, which they may be; "
    "say which with {setting}"
)
IF_COPIES = (
    "it does not hold if a person's identical rows count once; remove those copies, or {remedy} if each is a decision "
    "of its own"
)
_IF_EACH_PERSON_ONCE = (
    "it does not hold if each person counts once, and a join may have copied some people's rows; remove such copies, "
    "or {remedy} if each row is a decision of its own"
)


def without_pass(assessment: Assessment, reason: str, barred: Sequence[bool] | None = None) -> Assessment:
    """Return the assessment with its passes made inconclusive, for `reason`: all, or the `barred` requirements'."""
    findings = list(assessment.constraints)  # the required ones come first
    for position, finding in enumerate(assessment.required):
        if finding.verdict == "pass" and (barred is None or barred[position]):
            findings[position] = finding.but(verdict="inconclusive", reason=reason)
    return assessment.but(constraints=findings, verdict=verdict_of(findings))


def after_recount(assessment: Assessment, recount: Assessment, reason: str) -> Assessment:
    """Return the assessment with only those passes that the `recount` gives too."""
    return without_pass(assessment, reason, [each.verdict != "pass" for each in recount.required])


def after_counting_people(
    assessment: Assessment, observations: Observations, groupings: Groupings, criteria: Criteria, remedy: str
) -> Assessment:
    """Return the assessment with only those passes that also hold when all people weigh the same.

    In labels, decisions and groups alone, a copy looks like a person's second decision. An id widens the bounds, but
    leaves the rates as the copies have moved them.
    """
    if observations.people is None or not any(each.verdict == "pass" for each in assessment.required):
        return assessment
    own_rows = np.bincount(observations.people)[observations.people]
    if not np.ptp(own_rows):
        return assessment
    weights = (1.0 if observations.weights is None else observations.weights) / own_rows
    required = {by: groupings[by] for by in criteria.required_by}
    recount = assess_observations(replace(observations, weights=weights), required, criteria)
    return after_recount(assessment, recount, _IF_EACH_PERSON_ONCE.format(remedy=remedy))
