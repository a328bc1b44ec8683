"""Put our limits in Fairlearn's terms, which take one constraint and mean something else by its bound."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from fairness.assessment.limits import Limit, loss_bounds
from fairness.assessment.samples import Sample
from fairness.constraints import GROUP_LOSS
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.groups import Grouping
from fairness.results.assessment import Reason
from fairness.results.method_notes import MethodNotApplicableError, note
from fairness.training.candidates import Baseline
from fairness.training.development import Development

MOMENTS = {
    "demographic_parity": "DemographicParity",
    "true_positive_rate_parity": "TruePositiveRateParity",
    "false_positive_rate_parity": "FalsePositiveRateParity",
    "equalized_odds": "EqualizedOdds",
    "error_rate_parity": "ErrorRateParity",
}


@dataclass(frozen=True)
class Target:
    """The requirement that a one-constraint method works on, tightened to leave room for the gate's margin."""

    limit: Limit
    grouping: Grouping
    samples: list[Sample]
    bound: float  # the tightened one
    reasons: tuple[Reason, ...]

    def rows(self, among: Ints) -> Ints:
        """Return those of the rows that are in a compared group; Fairlearn has no place for others."""
        return among[np.isin(self.grouping.codes[among], self.grouping.judged)]

    def as_gap(self) -> float:
        """Return the limit as a gap; a ratio is converted at the overall rate."""
        if self.limit.measure == "gap":
            return self.bound
        rates = [np.average(self.limit.oriented(each).mean, weights=each.size) for each in self.samples]
        return float((1 - self.bound) * min(rates))


def choose_target(development: Development, baseline: Baseline, supported: Any = None) -> Target:
    """Of the requirements on `supported` constraints, the one that the plain model misses by most."""
    evidence, limits = development.evidence(baseline.outputs), baseline.criteria.limits
    options = []
    for limit in limits:
        grouping = development.groupings[limit.by]
        samples = [
            each.take(grouping.judged[each.size[grouping.judged] > 0]) for each in evidence.samples(limit, grouping)
        ]
        is_supported = limit.constraint in (supported or (*MOMENTS, GROUP_LOSS)) and not limit.within
        if is_supported and all(len(each.size) > 1 for each in samples):
            miss, bound = _miss_and_bound(limit, samples, development)
            alone = note("one_constraint", constraint=limit.constraint, by=limit.by)
            options.append((miss, Target(limit, grouping, samples, bound, (alone,) if len(limits) > 1 else ())))
    if not options:
        named = [{"constraint": limit.constraint, "within": limit.within} for limit in limits]
        raise MethodNotApplicableError(note("unsupported_limits", limits=named))
    return max(options, key=lambda option: option[0])[1]


def _miss_and_bound(limit: Limit, samples: list[Sample], development: Development) -> tuple[float, float]:
    assert limit.bound is not None
    confidence = limit.confidence
    growth = development.sizes_to_judge(limit).sum() / development.groupings[limit.by].sizes().sum()
    # The gate's own margin, and about as much again for the luck of the test rows.
    widen = 2 / np.sqrt(max(growth, 1e-6))
    if limit.measure == "loss":
        mean, _, high = loss_bounds(samples[0], confidence, confidence)
        margin = widen * (high - mean)[mean.argmax()]
        return float(mean.max() / limit.bound), float(max(limit.bound - margin, 0.8 * limit.bound))
    misses, shares = [], []
    for sample in samples:
        sample = limit.oriented(sample)
        form = limit.inequalities(sample)
        even = form.side(np.full(len(sample.size), np.average(sample.mean, weights=sample.size)))
        room = np.maximum(form.bound - even, 1e-9)
        misses.append(((form.side(sample.mean) - even) / room).max())
        shares.append((1 - widen * form.margin(sample.mean, sample.effective, ndtri(confidence)) / room).min())
    share = float(max(min(shares), 0.2))
    return float(max(misses)), share * limit.bound if limit.measure == "gap" else 1 - share * (1 - limit.bound)


def difference_bound(gap: float, sizes: list[Floats], against: str = "groups") -> float:
    """Return the bound under which Fairlearn keeps groups within `gap` of each other.

    Fairlearn bounds each group's distance from the overall rate, so two groups can be twice that apart.
    """
    if against == "overall":
        return gap
    return float(min(gap * (size.max() / size.sum() if len(size) == 2 else 0.5) for size in sizes))


def make_moment(target: Target, labels: Array) -> Any:
    """Return Fairlearn's constraint object for the target."""
    from fairlearn import reductions  # slow to import, and most audits' winner does not need it

    limit = target.limit
    if limit.measure == "loss":
        # The losses clip to their range, so it is made wider than any prediction.
        low, high = labels.min() - np.ptp(labels), labels.max() + np.ptp(labels)
        losses = {
            "squared": reductions.SquareLoss(low, high),
            "absolute": reductions.AbsoluteLoss(low, high),
            "zero_one": reductions.ZeroOneLoss(),
        }
        return reductions.BoundedGroupLoss(losses[str(limit.loss)], upper_bound=target.bound)
    moment = getattr(reductions, MOMENTS[limit.constraint])
    if limit.measure == "ratio" and not limit.flips(target.samples[0].counts_selections):
        return moment(ratio_bound=target.bound if limit.against == "overall" else float(np.sqrt(target.bound)))
    sizes = [sample.size for sample in target.samples]
    return moment(difference_bound=difference_bound(target.as_gap(), sizes, limit.against))
