"""Refit the learner on other sample weights: reweighing, and cost-sensitive fits on a constraint's multipliers.

A Lagrange multiplier adds a cost to selecting each row, which depends on its true group and label. The learner is
fitted on the sign of the total cost, weighted by its size (Agarwal et al., 2018). The result is a single model that
infers no group and draws nothing. Only a few strengths are cross-fitted. The rules between them need no more than a
rough place in the line, so their out-of-sample scores are interpolated, and they are fitted only if they are tested.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from fairness.assessment.power import excesses
from fairness.assessment.samples import share
from fairness.data.arrays import Array, Floats, Ints
from fairness.model.rules import Average, Rule, Threshold
from fairness.training.development import Baseline, Candidate, Development, Proposal

MOST_ANCHORS = 3
MOST_GROWTH = 4.0
PATH_LENGTH = 10
# In standard errors of the development rows: how far inside the limits the strongest rule should be.
SAFE_EXCESS = -7.0


class Volume(NamedTuple):
    """The `share` that a refit was planned to select.

    `baseline` are the served baseline's decisions on its own rows. A refit that stays near them keeps its threshold.
    It is None where the plan already moved the threshold.
    """

    share: float
    baseline: Array | None


@dataclass(frozen=True)
class LagrangianCosts:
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
        weights = weights / (weights.mean() or 1.0)
        return development.learner.fit(development.inputs.take(rows).matrix, labels, weights)

    def rule(self, strength: float, volume: Volume | None, development: Development) -> Rule:
        """Return the rule to serve at this strength. A classifier's threshold moves if it would miss its `volume`."""
        fit, learner, inputs = partial(self.fit, strength, development), development.learner, development.inputs
        estimator = fit()
        if volume is None:
            return Average((estimator,), np.ones(1))
        scores = learner.scores(estimator, inputs)
        if volume.baseline is not None and development.share_to_keep(scores > 0.5, volume.baseline) is None:
            return Threshold(estimator, 0.5)

        def percentiles(fitted: object, rows: Ints) -> Floats:
            by_fold = learner.scores(fitted, inputs)
            own = np.sort(np.delete(by_fold, rows))
            return np.searchsorted(own, by_fold[rows]) / len(own)

        # Each fit has a scale of its own, and scores its own rows otherwise than new ones. So the fold fits say which
        # percentile of a fit's own rows lets this share of new rows through.
        percentile = development.threshold_for(volume.share, development.out_of_fold(fit, percentiles))
        return Threshold(estimator, float(np.quantile(scores, percentile)))


class RefitPath:
    """The models on some prices, at any strength up to the strongest that has been cross-fitted."""

    def __init__(self, method: str, prices: LagrangianCosts, development: Development, baseline: Baseline) -> None:
        self._method, self._prices, self._development, self._baseline = method, prices, development, baseline
        self._anchors = {0.0: _centred(baseline.scores, development.threshold)}

    @property
    def cross_fitted(self) -> list[float]:
        """The strengths above zero whose out-of-sample scores are real ones, in rising order."""
        return sorted(self._anchors)[1:]

    def reach(self, excess: float = SAFE_EXCESS) -> float:
        """Return the least strength that is this far within the limits, or else the one that comes closest.

        It cross-fits a few strengths in the search, unless those that are there will do.
        """
        self.cross_fit(1.0)
        unmitigated = self._excess(0.0)
        while True:
            weakest, strongest = self.cross_fitted[0], self.cross_fitted[-1]
            found, reached = _closest(self._excess, strongest, excess)
            if len(self.cross_fitted) >= MOST_ANCHORS:
                return found
            if found < weakest / 2:  # too far from either fit to be told from them
                self.cross_fit(1.4 * found)
            elif reached <= excess or found < strongest or reached >= unmitigated:
                return found
            else:
                self.cross_fit(strongest * min(1.1 * (unmitigated - excess) / (unmitigated - reached), MOST_GROWTH))

    def cross_fit(self, strength: float) -> None:
        """Make the out-of-sample scores at this strength real ones."""
        development = self._development
        if strength not in self._anchors:
            self._anchors[strength] = development.out_of_fold(
                partial(self._prices.fit, strength, development),
                lambda fitted, rows: development.learner.scores(fitted, development.inputs.take(rows)),
            )

    def candidate(self, strength: float) -> Candidate:
        """Return the model at one strength, with scores that are interpolated between the cross-fitted ones."""
        development, known = self._development, sorted(self._anchors)
        shares = [np.interp(strength, known, each) for each in np.eye(len(known))]
        scores = np.array(shares) @ np.array([self._anchors[at] for at in known])
        outputs: Array = scores
        volume = None
        if development.threshold is not None:
            share = development.share_to_keep(scores > 0.5, self._baseline.outputs)
            outputs = scores > (0.5 if share is None else development.threshold_for(share, scores))
            volume = Volume(development.share_selected(outputs), self._served_baseline if share is None else None)
        return Candidate(self._method, "training", partial(self._prices.rule, strength, volume), outputs)

    def candidates(self) -> list[Candidate]:
        """Return models from the safest strength to one that is on the limits."""
        safest = self.reach()
        on_limit = next((at for at in np.linspace(0, safest, 21)[1:] if self._excess(at) <= 0), safest)
        return [self.candidate(at) for at in dict.fromkeys(np.linspace(safest, on_limit, PATH_LENGTH).tolist())]

    @cached_property
    def _served_baseline(self) -> Array:
        return self._baseline.candidate.fitted(self._development).predict(self._development.inputs)

    def _excess(self, strength: float) -> float:
        evidence = self._development.evidence(self.candidate(strength).out_of_sample)
        return max(excesses(evidence, self._baseline.criteria.limits))


def _centred(scores: Floats, threshold: float | None) -> Floats:
    """The baseline's scores as a fit on its costs would give them, with the threshold at a half."""
    if threshold is None:
        return scores
    raised = scores * (1 - threshold)
    centred: Floats = raised / (raised + (1 - scores) * threshold)
    return centred


def _closest(excess: Callable[[float], float], strongest: float, wanted: float) -> tuple[float, float]:
    """The least strength whose excess is down to `wanted`, or else the one that comes closest; and its excess."""
    grid = np.linspace(0, strongest, 21)[1:]
    found = np.array([excess(strength) for strength in grid])
    best = int(np.maximum(found, wanted).argmin())
    return float(grid[best]), float(found[best])


def fit_reweighing(development: Development, baseline: Baseline) -> Proposal:
    """Train the learner with weights under which label and group are independent (Kamiran and Calders, 2012)."""
    development.learner.weight_name()
    labels = development.labels
    codes = np.column_stack([grouping.codes for grouping in development.required_groupings])
    joint = np.unique(codes, axis=0, return_inverse=True)[1].ravel()

    def factors(rows: Ints) -> Floats:
        def size(cells: Ints) -> Floats:
            return np.bincount(cells, development.weights_of(rows, development.labelled[rows] * 1.0)).astype(float)[
                cells
            ]

        group, label = joint[rows], labels[rows]
        return share(size(group) * size(label), size(2 * group + label), 0.0)

    rule, decisions = development.plain_rule(*development.cross_fit_scores(factors), baseline.outputs)
    return Proposal([Candidate("reweighing", "training", rule, decisions)])
