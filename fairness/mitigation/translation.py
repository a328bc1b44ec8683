"""Put our limits in Fairlearn's terms, which take one constraint and mean something else by its bound."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from fairness.assessment.contrasts import Inequalities
from fairness.assessment.counts import Sample
from fairness.assessment.engine import required_checks
from fairness.assessment.verdicts import Check, loss_bounds
from fairness.constraints import GROUP_LOSS
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.groups import Grouping
from fairness.errors import NotApplicableError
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

    check: Check
    grouping: Grouping
    samples: list[Sample]
    limit: float
    notes: tuple[str, ...]

    def rows(self, among: Ints) -> Ints:
        """Return those of the rows that are in a compared group; Fairlearn has no place for others."""
        return among[np.isin(self.grouping.codes[among], self.grouping.judged)]

    def as_gap(self, adverse: bool) -> float:
        """Return the limit as a gap; a ratio is converted at the overall rate."""
        if self.check.measure == "gap":
            return self.limit
        rates = [np.average(each.favourable(adverse).mean, weights=each.size) for each in self.samples]
        return float((1 - self.limit) * min(rates))


def choose_target(development: Development, baseline: Baseline, supported: Any = None) -> Target:
    """Of the requirements on `supported` constraints, the one that the plain model misses by most."""
    evidence = development.evidence(baseline.outputs, baseline.outputs)
    checks = required_checks(evidence, development.criteria)
    options = []
    for check in checks:
        grouping = development.groupings[check.by]
        samples = [
            each.take(grouping.judged[each.size[grouping.judged] > 0]) for each in evidence.samples(check, grouping)
        ]
        is_supported = check.constraint in (supported or (*MOMENTS, GROUP_LOSS)) and not check.within
        if is_supported and all(len(each.size) > 1 for each in samples):
            miss, limit = _miss_and_aim(check, samples, development)
            note = f"Fitted to {check.constraint} by {' and '.join(check.by)} alone: it takes one constraint."
            options.append((miss, Target(check, grouping, samples, limit, (note,) if len(checks) > 1 else ())))
    if not options:
        names = ", ".join(dict.fromkeys(map(_title, checks)))
        raise NotApplicableError(f"it cannot work on {names} with these groups")
    return max(options, key=lambda option: option[0])[1]


def _title(check: Check) -> str:
    return f"{check.constraint} within strata" if check.within else check.constraint


def _miss_and_aim(check: Check, samples: list[Sample], development: Development) -> tuple[float, float]:
    assert check.limit is not None and development.gate is not None
    confidence = development.criteria.pass_confidence
    growth = development.gate.of(check.constraint, check.by).sum() / development.groupings[check.by].sizes().sum()
    # The gate's own margin, and about as much again for the luck of the test rows.
    widen = 2 / np.sqrt(max(growth, 1e-6))
    if check.measure == "loss":
        mean, _, high = loss_bounds(samples[0], confidence, confidence)
        margin = widen * (high - mean)[mean.argmax()]
        return float(mean.max() / check.limit), float(max(check.limit - margin, 0.8 * check.limit))
    misses, shares = [], []
    for sample in samples:
        sample = sample.favourable(development.criteria.adverse and check.measure == "ratio")
        form = Inequalities.of(sample.size, check.measure, check.limit, check.against)
        even = form.side(np.full(len(sample.size), np.average(sample.mean, weights=sample.size)))
        room = np.maximum(form.bound - even, 1e-9)
        misses.append(((form.side(sample.mean) - even) / room).max())
        shares.append((1 - widen * form.margin(sample.mean, sample.effective, ndtri(confidence)) / room).min())
    share = float(max(min(shares), 0.2))
    return float(max(misses)), share * check.limit if check.measure == "gap" else 1 - share * (1 - check.limit)


def difference_bound(gap: float, sizes: list[Floats], against: str = "groups") -> float:
    """Return the bound under which Fairlearn keeps groups within `gap` of each other.

    Fairlearn bounds each group's distance from the overall rate, so two groups can be twice that apart.
    """
    if against == "overall":
        return gap
    return float(min(gap * (size.max() / size.sum() if len(size) == 2 else 0.5) for size in sizes))


def make_moment(target: Target, development: Development, labels: Array) -> Any:
    """Return Fairlearn's constraint object for the target."""
    from fairlearn import reductions  # slow to import, and most audits' winner does not need it

    check = target.check
    if check.measure == "loss":
        # The losses clip to their range, so it is made wider than any prediction.
        low, high = labels.min() - np.ptp(labels), labels.max() + np.ptp(labels)
        losses = {
            "squared": reductions.SquareLoss(low, high),
            "absolute": reductions.AbsoluteLoss(low, high),
            "zero_one": reductions.ZeroOneLoss(),
        }
        return reductions.BoundedGroupLoss(losses[str(check.loss)], upper_bound=target.limit)
    moment = getattr(reductions, MOMENTS[check.constraint])
    adverse = development.criteria.adverse
    if check.measure == "ratio" and not (adverse and target.samples[0].counts_selections):
        return moment(ratio_bound=target.limit if check.against == "overall" else float(np.sqrt(target.limit)))
    sizes = [sample.size for sample in target.samples]
    return moment(difference_bound=difference_bound(target.as_gap(adverse), sizes, check.against))
