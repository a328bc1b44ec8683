"""Single models that are fitted on prices for a constraint, at a line of strengths.

A price on a constraint adds a cost to selecting each row, which depends on its true group and label. The learner is
fitted on the sign of the total cost, weighted by its size (Agarwal et al., 2018). The result is an ordinary model: it
infers no group and draws nothing. Only a few strengths are cross-fitted. The rules between them need no more than a
rough place in the line, so their out-of-sample scores are interpolated, and they are fitted only if they are tested.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from fairness.assessment.forecast import forecast
from fairness.data.arrays import Floats, Ints
from fairness.model.rules import Average, Rule, Threshold
from fairness.training.candidates import Baseline, Candidate
from fairness.training.development import Development

MOST_ANCHORS = 3
MOST_GROWTH = 4.0
RUNGS = 8
# In standard errors of the development rows: how far inside the limits the strongest rule should be.
SAFE_EXCESS = -7.0


@dataclass(frozen=True)
class Prices:
    """What each development row is worth to the learner: `base + strength * penalty`.

    For a classifier that is the saving from selecting the row; for a regressor, its weight.
    """

    base: Floats
    penalty: Floats

    def fit(self, strength: float, development: Development, rows: Ints | None = None) -> object:
        """Return the learner, fitted on these rows, or on all, at this strength."""
        rows = np.arange(len(self.base)) if rows is None else rows
        worth, labels = (self.base + strength * self.penalty)[rows], development.labels[rows]
        weights = np.abs(worth)
        if development.threshold is not None:
            labels = (worth > 0).astype(labels.dtype)
            weights = weights / np.take(development.learner.class_weights, labels)  # the learner applies those itself
        weights = weights / weights.mean()
        return development.learner.fit(development.inputs.take(rows).matrix, labels, weights)

    def rule(self, strength: float, threshold: float | None, development: Development) -> Rule:
        """Return the rule to serve at this strength."""
        estimator = self.fit(strength, development)
        return Average((estimator,), np.ones(1)) if threshold is None else Threshold(estimator, threshold)


def line_of_models(method: str, prices: Prices, development: Development, baseline: Baseline) -> list[Candidate]:
    """Return candidates from a strength that is safely within the limits, if there is one, to one that is on them."""
    anchors = {0.0: _centred(baseline.scores, development.threshold)}

    def candidate(strength: float) -> Candidate:
        known = sorted(anchors)
        shares = [np.interp(strength, known, each) for each in np.eye(len(known))]
        scores = np.array(shares) @ np.array([anchors[at] for at in known])
        threshold = None if development.threshold is None else development.threshold_on(scores, 0.5)
        outputs = scores if threshold is None else scores > threshold
        return Candidate(method, "training", partial(prices.rule, strength, threshold), outputs)

    def excess(strength: float) -> float:
        evidence = development.evidence(candidate(strength).out_of_sample, baseline.outputs)
        outlook = forecast(evidence, development.groupings, development.criteria, development.sizes_to_judge)
        return max(outlook.excesses)

    strength = 1.0
    for _ in range(MOST_ANCHORS):
        anchors[strength] = development.out_of_fold(
            partial(prices.fit, strength, development),
            lambda fitted, rows: development.learner.scores(fitted, development.inputs.take(rows)),
        )
        safest, reached = _safest(excess, max(anchors))
        if reached <= SAFE_EXCESS or safest < max(anchors) or reached >= excess(0.0):
            break
        strength *= min(1.1 * (excess(0.0) - SAFE_EXCESS) / (excess(0.0) - reached), MOST_GROWTH)
    if len(anchors) == 2 and 0 < safest < 0.5:  # too far from either fit to be told from them
        return line_of_models(method, Prices(prices.base, prices.penalty * safest * 1.5), development, baseline)
    on_limit = next((at for at in np.linspace(0, safest, 21)[1:] if excess(at) <= 0), safest)
    strengths = dict.fromkeys(np.linspace(safest, on_limit, RUNGS).tolist())
    return list(map(candidate, strengths))


def _centred(scores: Floats, threshold: float | None) -> Floats:
    """The baseline's scores as a fit on its costs would give them, with the threshold at a half."""
    if threshold is None:
        return scores
    raised = scores * (1 - threshold)
    centred: Floats = raised / (raised + (1 - scores) * threshold)
    return centred


def _safest(excess: Callable[[float], float], strongest: float) -> tuple[float, float]:
    """The least strength that is safely within the limits, or else the one that comes closest; and its excess."""
    grid = np.linspace(0, strongest, 21)[1:]
    excesses = np.array([excess(strength) for strength in grid])
    best = int(np.maximum(excesses, SAFE_EXCESS).argmin())
    return float(grid[best]), float(excesses[best])
