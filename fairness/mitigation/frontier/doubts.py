"""What gaps in the data could hide, as a margin. An estimator needs it, since no gate follows to allow for them."""

import numpy as np
from scipy.special import ndtri

from fairness.assessment.contrasts import Inequalities
from fairness.assessment.counts import Range
from fairness.assessment.evidence import Decisions
from fairness.assessment.verdicts import Check
from fairness.constraints import Rate, Requirement
from fairness.data.arrays import Floats, Ints
from fairness.training.development import Development


def hidden_by_gaps(
    requirement: Requirement,
    rate: Rate,
    groups: Ints,
    form: Inequalities,
    evidence: Decisions,
    development: Development,
) -> Floats | None:
    """Return what blanks and doubtful repeats add to the bound of each row of `form`; None if there are none."""
    grouping, criteria = development.groupings[requirement.by], development.criteria
    check = Check.of(requirement, criteria.task.default_loss)
    blanks = [kind for kind, shares in evidence.blanks(check, grouping).items() if shares.any()]
    if not blanks and not development.recounts:
        return None

    def bound(ends: Range) -> Floats:
        low, high = ends.take(groups).favourable(criteria.adverse and requirement.measure == "ratio")
        lows, highs = (np.clip(np.nan_to_num(end.mean, nan=worst), 0, 1) for end, worst in ((low, 0), (high, 1)))
        z = ndtri(criteria.confidence)
        rise = form.reaches(highs, np.maximum(high.effective, 1), z)[0]
        drop = form.reaches(lows, np.maximum(low.effective, 1), z)[1]
        up, down = form.contrasts.rates(highs)[form.up], form.contrasts.rates(lows)[form.down]
        upper: Floats = form.up_weight * up - form.down_weight * down + np.hypot(rise, drop)
        return upper

    position = requirement.definition.rates.index(rate)
    readings = [evidence.ranges(check, grouping, blanks)[position]]
    for rows in development.recounts.values():
        recounted = Decisions(evidence.observations.take(rows))
        readings.append(recounted.ranges(check, grouping.take(rows), blanks)[position])
    measured = evidence.sample(rate, grouping, requirement.within)
    hidden: Floats = np.maximum(
        np.max([bound(each) for each in readings], axis=0) - bound(Range(measured, measured)), 0
    )
    return hidden
