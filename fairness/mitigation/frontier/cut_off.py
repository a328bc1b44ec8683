"""Another cut-off for everyone, on a given score. It reads no group and infers none."""

import numpy as np

from fairness.assessment.power import excesses
from fairness.data.arrays import Floats
from fairness.model.rules import CutOff
from fairness.results.reasons import MethodNotApplicableError, reason
from fairness.training.development import CUT_OFF, Baseline, Candidate, Development

STEPS = 4  # on each side of today's cut-off
WIDER_STEP = 0.025  # of the rows


def common_cut_offs(development: Development, baseline: Baseline) -> list[Candidate]:
    """Return cut-offs across the volumes that are allowed, and the nearest beyond them that meets the limits.

    That last one cannot win. It is there to show what one cut-off for everyone would take.
    """
    assert development.learner.cut_off is not None
    scores, own = development.learner.cut_off.score(development.inputs), development.share_selected(baseline.outputs)
    seen = {int(baseline.outputs.sum()), 0, len(scores)}
    threshold_for = development.thresholds_on(scores)

    def selecting(share: float) -> Candidate | None:
        rule = CutOff(_rounded(threshold_for(share), scores))
        outputs = rule.predict(development.inputs)
        if (selected := int(outputs.sum())) in seen:
            return None
        seen.add(selected)
        return Candidate(CUT_OFF, "training", rule, outputs)

    def meets_limits(candidate: Candidate) -> bool:
        return max(excesses(development.evidence(candidate.out_of_sample), baseline.criteria.limits)) <= 0

    least, most = np.clip(development.volume_range(baseline.outputs), 0, 1)
    shares = np.r_[np.linspace(own, most, STEPS + 1)[1:], np.linspace(own, least, STEPS + 1)[1:]]
    candidates = [] if development.select_share else list(filter(None, map(selecting, shares)))
    if not development.select_share and not any(map(meets_limits, [baseline.candidate, *candidates])):
        wider = [share for share in np.arange(WIDER_STEP, 1, WIDER_STEP) if not least <= share <= most]
        nearest_first = filter(None, map(selecting, sorted(wider, key=lambda share: abs(share - own))))
        if found := next(filter(meets_limits, nearest_first), None):
            candidates.append(found)
    if not candidates and development.sensitive_use == "training":
        raise MethodNotApplicableError(reason("no_other_cut_off"))
    return candidates


def _rounded(threshold: float, scores: Floats) -> float:
    """The shortest number that parts the scores as `threshold` does, since people will read it and type it."""
    above = np.count_nonzero(scores > threshold)
    shorter = (float(f"{threshold:.{digits}g}") for digits in range(1, 16))
    return next((each for each in shorter if np.count_nonzero(scores >= each) == above), threshold)
