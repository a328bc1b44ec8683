"""From per-group samples to a value, its bounds and one of three verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import isnan
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from fairness.assessment.contrasts import Contrasts, Inequalities
from fairness.assessment.counts import Sample
from fairness.assessment.intervals import mean_ceiling, mean_floor, ratio_floor, wilson_reach
from fairness.constraints import CONSTRAINTS, Against, LossName, Measure, Requirement
from fairness.data.arrays import Floats, Ints
from fairness.data.groups import Grouping
from fairness.errors import listing
from fairness.results.assessment import Finding
from fairness.results.base import Verdict


@dataclass(frozen=True)
class Check:
    """A requirement, or a constraint that is only reported."""

    constraint: str
    by: tuple[str, ...]
    measure: Measure
    limit: float | None
    required: bool
    against: Against = "groups"
    loss: LossName | None = None
    loss_cap: float | None = None

    @classmethod
    def of(cls, item: Requirement, default_loss: LossName) -> "Check":
        """Return the check of a requirement; a group loss that names no loss gets `default_loss`."""
        loss = None if item.definition.is_parity else item.loss or default_loss
        return cls(item.constraint, item.by, item.measure, item.limit, True, item.against, loss, item.loss_cap)


class _Reading(NamedTuple):
    """Signed so that more is worse: a ratio is negated."""

    value: float
    best: float
    worst: float
    highest: int
    lowest: int
    clearest: tuple[int, ...]  # the groups that give `best`; a tiny group often gives `value` alone


class _Part(NamedTuple):
    """One rate of a check, over the groups that have rows for it."""

    sample: Sample
    groups: Ints


@dataclass(frozen=True)
class Strictness:
    """How a check is judged."""

    confidence: float  # of the bound that decides a pass
    fail_alpha: float  # the allowed chance of a wrong fail
    adverse: bool


def judge(
    check: Check, samples: Sequence[Sample], grouping: Grouping, strictness: Strictness, obstacle: str | None
) -> Finding:
    """Measure one check, bound it, and give its verdict.

    Parameters
    ----------
    samples
        One for each rate that the check compares.
    obstacle
        A reason why the check may not pass, whatever its bounds, such as too many blanks.
    """
    obstacle = obstacle or _missing_evidence(samples, grouping)
    finding = partial(
        Finding, constraint=check.constraint, by=list(check.by), measure=check.measure, limit=check.limit,
        required=check.required, against=check.against, loss=check.loss, loss_cap=check.loss_cap, reason=obstacle,
    )  # fmt: skip
    parts = measurable_parts(check, samples, grouping, strictness.adverse)
    if not parts:
        return finding(verdict="inconclusive")

    read = {"gap": _read_gap, "ratio": _read_ratio, "loss": _read_loss}[check.measure]
    alpha = strictness.fail_alpha / len(parts)
    readings = [read(part.sample, check.against, strictness.confidence, alpha) for part in parts]
    top = max(range(len(readings)), key=lambda at: -np.inf if isnan(readings[at].value) else readings[at].value)
    (sample, groups), reading = parts[top], readings[top]
    best, worst = max(each.best for each in readings), max(each.worst for each in readings)
    if len(parts) < len(samples) or any(len(part.groups) < len(grouping.judged) for part in parts):
        worst = max(worst, 0.0 if check.measure == "ratio" else sample.unit)  # an unseen rate could be anything

    verdict = _verdict(check, best, worst, obstacle)
    low, high = sorted((abs(best), abs(worst)))
    finding = partial(finding, low=low, high=high, verdict=verdict)
    if isnan(reading.value) or (len(parts) < len(samples) and verdict != "fail"):
        return finding(reason=obstacle or "no group gets the favourable outcome, so there is no ratio")

    def name(position: int, among: Ints) -> list[str] | None:
        return list(grouping.groups[among[position]]) if 0 <= position < len(among) else None

    if verdict == "fail":
        surest = max(range(len(readings)), key=lambda at: readings[at].best)
        finding = partial(finding, clearest=[name(at, parts[surest].groups) for at in readings[surest].clearest])
    if check.loss_cap is not None:
        finding = partial(finding, capped_value=float(sample.mean.max() * sample.unit))
    if check.measure == "gap" and check.against == "groups":
        rates = [part.sample.favourable(strictness.adverse).mean for part in parts]
        ratios = [float(rate.min() / rate.max()) for rate in rates if rate.max() > 0]
        finding = partial(finding, ratio=min(ratios, default=None))
    if check.limit is None:
        finding = partial(finding, reason="no limit is set")
    highest, lowest = name(reading.highest, groups), name(reading.lowest, groups)
    return finding(value=abs(reading.value), rate=sample.name, highest=highest, lowest=lowest)


def measurable_parts(check: Check, samples: Sequence[Sample], grouping: Grouping, adverse: bool) -> list[_Part]:
    """Return each sample over the judged groups that have rows for it, if they are enough to compare."""
    parts = []
    for sample in samples:
        groups = grouping.judged[sample.size[grouping.judged] > 0]
        if len(groups) >= (1 if check.measure == "loss" else 2):
            sample = sample if len(groups) == len(sample.size) else sample.take(groups)
            parts.append(_Part(sample.favourable(adverse and check.measure == "ratio"), groups))
    return parts


def _verdict(check: Check, best: float, worst: float, obstacle: str | None) -> Verdict:
    if check.limit is None:
        return "inconclusive"
    limit = -check.limit if check.measure == "ratio" else check.limit
    if best > limit:
        return "fail"
    if worst <= limit and obstacle is None:
        return "pass"
    return "inconclusive"


def _missing_evidence(samples: Sequence[Sample], grouping: Grouping) -> str | None:
    if len(grouping.judged) < 2:
        return "there are fewer than two groups to compare"
    for sample in (sample for sample in samples if not sample.size.all()):
        empty = [" / ".join(grouping.groups[code]) for code in grouping.judged[sample.size[grouping.judged] == 0]]
        if empty:
            titles = {rate.name: rate.title for each in CONSTRAINTS.values() for rate in each.rates}
            return f"{listing(empty, 4)} has no rows to measure the {titles.get(sample.name, 'loss')} on"
    return None


def _read_gap(sample: Sample, against: str, confidence: float, alpha: float) -> _Reading:
    rows = Inequalities.of(sample.size, "gap", 0.0, against)
    gaps = rows.side(sample.mean)
    z = ndtri(np.array([[confidence], [1 - alpha / len(gaps)]]))
    worst, corrected = gaps + rows.margin(sample.mean, sample.effective, z)
    # A pair's lower bound is minus the upper bound of the same pair reversed.
    sure, top = corrected.argmin(), gaps.argmax()
    bounds = max(0.0, -float(corrected[sure])), min(float(worst.max()), 1.0)
    return _Reading(float(gaps[top]), *bounds, rows.up[top], rows.down[top], (rows.down[sure], rows.up[sure]))


def _read_ratio(sample: Sample, against: str, confidence: float, alpha: float) -> _Reading:
    pairs = Contrasts(sample.size, against)
    rates, effective = np.clip(pairs.rates(sample.mean), 0, 1), pairs.effective(sample.effective)

    def floor(top: Any, bottom: Any, z: float) -> Floats:
        drop, rise = wilson_reach(1 - rates, effective, z), wilson_reach(rates, effective, z)
        return ratio_floor(rates[top], drop[top], rates[bottom], rise[bottom])

    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = pairs.ratio(rates[pairs.first] / rates[pairs.second])
        ceilings = pairs.ratio(1 / floor(pairs.second, pairs.first, ndtri(1 - alpha / len(ratios))))
    floors = pairs.ratio(floor(pairs.first, pairs.second, ndtri(confidence)))
    top = np.where(np.isnan(ratios), np.inf, ratios).argmin()
    return _Reading(
        -float(ratios[top]),
        -min(float(ceilings.min()), 1.0),
        -float(floors.min()),
        pairs.second[top],
        pairs.first[top],
        (pairs.second[ceilings.argmin()], pairs.first[ceilings.argmin()]),
    )


def loss_bounds(sample: Sample, confidence: float, floor_confidence: float) -> tuple[Floats, Floats, Floats]:
    """Per group: the uncapped mean, a lower bound, and the capped loss's upper bound plus the loss over the cap."""
    moments = sample.mean, sample.square, sample.effective
    excess = 0.0 if sample.excess is None else sample.excess
    return (
        sample.mean * sample.unit + excess,
        mean_floor(*moments, floor_confidence) * sample.unit,
        mean_ceiling(*moments, confidence) * sample.unit + excess,
    )


def _read_loss(sample: Sample, against: str, confidence: float, alpha: float) -> _Reading:
    mean, low, high = loss_bounds(sample, confidence, 1 - alpha / len(sample.size))
    return _Reading(
        float(mean.max()), float(low.max()), float(high.max()), int(mean.argmax()), -1, (int(low.argmax()),)
    )
