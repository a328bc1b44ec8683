"""From per-group samples to a value, its bounds and one of three verdicts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import isnan
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from fairness.assessment.contrasts import Contrasts
from fairness.assessment.counts import Range, Sample
from fairness.assessment.intervals import mean_ceiling, mean_floor, ratio_floor, wilson_reach
from fairness.constraints import CONSTRAINTS, Against, LossName, Measure, Requirement
from fairness.data.arrays import Floats, Ints
from fairness.data.groups import Grouping
from fairness.errors import listing
from fairness.results.assessment import Finding
from fairness.results.base import Verdict

# What a row may lack. "overlap" is a stratum's lack of some group.
Blank = Literal["prediction", "label", "group", "stratum", "overlap"]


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
    within: tuple[str, ...] = ()

    @classmethod
    def of(cls, item: Requirement, default_loss: LossName) -> "Check":
        """Return the check of a requirement; a group loss that names no loss gets `default_loss`."""
        loss = None if item.definition.is_parity else item.loss or default_loss
        return cls(
            item.constraint, item.by, item.measure, item.limit, True, item.against, loss, item.loss_cap, item.within
        )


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
        within=list(check.within),
    )  # fmt: skip
    parts = measurable_parts(check, samples, grouping, strictness.adverse)
    if not parts:
        return finding(verdict="inconclusive")

    readings = _read(check, [Range(part.sample, part.sample) for part in parts], strictness)
    top = max(range(len(readings)), key=lambda at: -np.inf if isnan(readings[at].value) else readings[at].value)
    (sample, groups), reading = parts[top], readings[top]
    best, worst = max(each.best for each in readings), max(each.worst for each in readings)
    if len(parts) < len(samples) or any(len(part.groups) < len(grouping.judged) for part in parts):
        worst = max(worst, 0.0 if check.measure == "ratio" else sample.unit)  # an unseen rate could be anything

    verdict = verdict_from(check, best, worst, obstacle)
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
    worse_off = _worse_off(check, sample, strictness.adverse, highest, lowest) if reading.value else None
    return finding(
        value=abs(reading.value), rate=sample.name, of_class=sample.of_class, highest=highest, lowest=lowest,
        worse_off=worse_off,
    )  # fmt: skip


def _worse_off(
    check: Check, sample: Sample, adverse: bool, highest: list[str] | None, lowest: list[str] | None
) -> list[str] | None:
    """The end of a gap or ratio that is bad for the person, where that is plain."""
    if check.measure == "loss" or sample.of_class is not None:
        return None
    if sample.name == "precision":  # among favourable decisions, a higher one may mean a higher bar
        return lowest if adverse else None
    if not sample.counts_selections or (adverse and check.measure == "gap"):
        return highest
    return lowest


def signed_bounds(finding: Finding) -> tuple[float, float]:
    """Return a finding's best and worst bound, signed so that more is worse: a ratio is negated."""
    assert finding.low is not None and finding.high is not None
    if finding.measure == "ratio":
        return -finding.high, -finding.low
    return finding.low, finding.high


def range_bounds(
    check: Check, samples: Sequence[Sample], ranges: Sequence[Range], grouping: Grouping, strictness: Strictness
) -> tuple[float, float]:
    """Return signed bounds that hold wherever in its range each rate lies, over the groups that `judge` compares."""
    parts = []
    for sample, ends in zip(samples, ranges, strict=True):
        for part in measurable_parts(check, [sample], grouping, False):
            parts.append(ends.take(part.groups).favourable(strictness.adverse and check.measure == "ratio"))
    readings = _read(check, parts, strictness)
    return max(each.best for each in readings), max(each.worst for each in readings)


def _read(check: Check, parts: Sequence[Range], strictness: Strictness) -> list[_Reading]:
    read = {"gap": _read_gap, "ratio": _read_ratio, "loss": _read_loss}[check.measure]
    return [read(part, check.against, strictness.confidence, strictness.fail_alpha / len(parts)) for part in parts]


def measurable_parts(check: Check, samples: Sequence[Sample], grouping: Grouping, adverse: bool) -> list[_Part]:
    """Return each sample over the judged groups that have rows for it, if they are enough to compare."""
    parts = []
    for sample in samples:
        groups = grouping.judged[sample.size[grouping.judged] > 0]
        if len(groups) >= (1 if check.measure == "loss" else 2):
            sample = sample if len(groups) == len(sample.size) else sample.take(groups)
            parts.append(_Part(sample.favourable(adverse and check.measure == "ratio"), groups))
    return parts


def verdict_from(check: Check, best: float, worst: float, obstacle: str | None) -> Verdict:
    """Return the verdict that signed bounds give. An `obstacle` bars a pass."""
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
        return "there are fewer than two groups to compare; give rows of another group, or leave fewer out"
    for sample in (sample for sample in samples if not sample.size.all()):
        empty = [" / ".join(grouping.groups[code]) for code in grouping.judged[sample.size[grouping.judged] == 0]]
        if empty:
            titles = {rate.name: rate.title for each in CONSTRAINTS.values() for rate in each.rates}
            what = titles.get(sample.name, "loss")
            if sample.of_class is not None:
                what += f" of class {sample.of_class!r}"
            return f"{listing(empty, 4)} has no rows to measure the {what} on; gather some, or join it to another group"
    return None


def _paired(ends: Range, against: str) -> tuple[Contrasts, Floats, Floats, Callable[[Floats], tuple[Floats, Floats]]]:
    """The pairs, each sample's lowest and highest rate, and how far their bounds drop and rise at a given z."""
    pairs = Contrasts(np.maximum(ends.low.size, ends.high.size), against)
    low, high = np.array([pairs.rates(end.mean) for end in ends]).clip(0, 1)
    effective = np.array([pairs.effective(end.effective) for end in ends])

    def reach(z: Floats) -> tuple[Floats, Floats]:
        drop, rise = wilson_reach(np.array([1 - low, high])[:, None], effective[:, None], z[:, None])
        return drop, rise

    return pairs, low, high, reach


def _read_gap(ends: Range, against: str, confidence: float, alpha: float) -> _Reading:
    pairs, low, high, reach = _paired(ends, against)
    up, down, scale = pairs.first, pairs.second, 1 - pairs.own_share
    gaps = scale * (high[up] - low[down])
    drop, rise = reach(ndtri(np.array([confidence, 1 - alpha / len(gaps)])))
    worst, corrected = gaps + scale * np.hypot(rise.take(up, axis=1), drop.take(down, axis=1))
    # A pair's lower bound is minus the upper bound of the same pair reversed.
    sure, top = corrected.argmin(), gaps.argmax()
    bounds = max(0.0, -float(corrected[sure])), min(float(worst.max()), 1.0)
    return _Reading(float(gaps[top]), *bounds, up[top], down[top], (down[sure], up[sure]))


def _read_ratio(ends: Range, against: str, confidence: float, alpha: float) -> _Reading:
    pairs, low, high, reach = _paired(ends, against)
    first, second = pairs.first, pairs.second
    (drop, sure_drop), (rise, sure_rise) = reach(ndtri(np.array([confidence, 1 - alpha / len(first)])))
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = pairs.ratio(low[first] / high[second])
        ceilings = pairs.ratio(1 / ratio_floor(low[second], sure_drop[second], high[first], sure_rise[first]))
    floors = pairs.ratio(ratio_floor(low[first], drop[first], high[second], rise[second]))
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


def _read_loss(ends: Range, against: str, confidence: float, alpha: float) -> _Reading:
    floor_confidence = 1 - alpha / len(ends.low.size)
    mean, low, high = loss_bounds(ends.high, confidence, floor_confidence)
    if ends.low is not ends.high:
        _, low, _ = loss_bounds(ends.low, confidence, floor_confidence)
    return _Reading(
        float(mean.max()), float(low.max()), float(high.max()), int(mean.argmax()), -1, (int(low.argmax()),)
    )
