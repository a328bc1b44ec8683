"""From per-group samples to a value, its bounds and one of three verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import isnan
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from fairness.assessment.contrasts import Contrasts, Inequalities
from fairness.assessment.counts import Sample, share
from fairness.assessment.intervals import mean_ceiling, mean_floor, ratio_floor, wilson_reach
from fairness.constraints import CONSTRAINTS, LossName, Measure, Requirement
from fairness.data.arrays import Floats
from fairness.data.groups import Grouping
from fairness.errors import listing
from fairness.results.assessment import Finding, Verdict


@dataclass(frozen=True)
class Check:
    """A requirement, or a constraint that is only reported."""

    constraint: str
    by: tuple[str, ...]
    measure: Measure
    limit: float | None
    required: bool
    against: str = "groups"
    loss: LossName | None = None
    loss_cap: float | None = None

    @classmethod
    def of(cls, item: Requirement, default_loss: LossName) -> "Check":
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


def judge(
    check: Check,
    samples: Sequence[Sample],
    grouping: Grouping,
    *,
    confidence: float,
    fail_alpha: float,
    adverse: bool,
    bar: str | None,
    rows: int,
) -> Finding:
    """`fail_alpha` is the allowed chance of a wrong fail; `bar` is a reason why nothing may pass."""
    judged = grouping.judged
    bar = bar or _missing_evidence(samples, grouping)
    parts = []
    for sample in samples:
        groups = judged[sample.size[judged] > 0]
        if len(groups) >= (1 if check.measure == "loss" else 2):
            sample = sample if len(groups) == len(sample.size) else sample.take(groups)
            parts.append((sample.favourable(adverse) if check.measure == "ratio" else sample, groups))
    finding = partial(
        Finding, check.constraint, list(check.by), check.measure, limit=check.limit, required=check.required,
        against=check.against, loss=check.loss, loss_cap=check.loss_cap, reason=bar, value=None,
    )  # fmt: skip
    if not parts:
        return finding(low=None, high=None, verdict="inconclusive")

    read = {"gap": _read_gap, "ratio": _read_ratio, "loss": _read_loss}[check.measure]
    readings = [read(sample, check.against, confidence, fail_alpha / len(parts)) for sample, _ in parts]
    top = max(range(len(readings)), key=lambda at: -np.inf if isnan(readings[at].value) else readings[at].value)
    (sample, groups), reading = parts[top], readings[top]
    best, worst = max(each.best for each in readings), max(each.worst for each in readings)
    if len(parts) < len(samples) or any(len(groups) < len(judged) for _, groups in parts):
        worst = max(worst, 0.0 if check.measure == "ratio" else sample.unit)  # an unseen rate could be anything

    sign = -1 if check.measure == "ratio" else 1
    verdict: Verdict = "inconclusive"
    if check.limit is not None and best > sign * check.limit:
        verdict = "fail"
    elif check.limit is not None and worst <= sign * check.limit and bar is None:
        verdict = "pass"
    undefined = isnan(reading.value) or (len(parts) < len(samples) and verdict != "fail")
    low, high = sorted((abs(best), abs(worst)))
    finding = partial(finding, low=low, high=high, verdict=verdict)
    if undefined:
        return finding(reason=bar or "no group gets the favourable outcome, so there is no ratio")

    def name(position: int, among: Any = groups) -> list[str] | None:
        return list(grouping.groups[among[position]]) if 0 <= position < len(among) else None

    extras: dict[str, Any] = {}
    if verdict == "fail":
        surest = max(range(len(readings)), key=lambda at: readings[at].best)
        extras["clearest"] = [name(position, parts[surest][1]) for position in readings[surest].clearest]
    if check.loss_cap is not None:
        extras["capped_value"] = float(sample.mean.max() * sample.unit)
    if check.measure == "gap" and check.against == "groups":
        rates = [each.favourable(adverse).mean for each, _ in parts]
        ratios = [float(rate.min() / rate.max()) for rate in rates if rate.max() > 0]
        extras["ratio"] = min(ratios, default=None)
    if check.limit is None:
        extras["reason"] = "no limit is set"
    elif verdict == "inconclusive" and bar is None and check.required:
        extras["rows_needed"] = _rows_needed(check, parts, grouping, confidence, fail_alpha, rows)
    return finding(
        value=abs(reading.value),
        rate=sample.name,
        highest=name(reading.highest),
        lowest=name(reading.lowest),
        **extras,
    )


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


def _rows_needed(
    check: Check,
    parts: Sequence[tuple[Sample, Any]],
    grouping: Grouping,
    confidence: float,
    fail_alpha: float,
    rows: int,
) -> dict[str, Any] | None:
    """How many rows would settle it, if the rates stayed as they are and margins shrink as 1/sqrt(n)."""
    assert check.limit is not None
    to_pass: list[tuple[float, int]] = []
    to_fail: list[tuple[float, int]] = []
    room: Floats
    pass_margin: Floats
    fail_margin: Floats
    for sample, groups in parts:
        if check.measure == "loss":
            mean, low, high = loss_bounds(sample, confidence, 1 - fail_alpha / len(groups))
            room, pass_margin, fail_margin, scarce = check.limit - mean, high - mean, mean - low, groups
        else:
            form = Inequalities.of(sample.size, check.measure, check.limit, check.against)
            room = form.bound - form.side(sample.mean)
            rise, drop = form.reaches(sample.mean, sample.effective, ndtri(confidence))
            pass_margin = np.hypot(rise, drop)
            fail_z = ndtri(1 - fail_alpha / len(parts) / len(room))
            fail_margin = form.margin(1 - sample.mean, sample.effective, fail_z)
            scarce = groups[np.where(rise >= drop, form.up, form.down) % len(groups)]
        factor = share(np.where(room > 0, pass_margin, fail_margin), np.abs(room)) ** 2
        factor[np.isnan(factor)] = np.inf
        to_pass += zip(factor[room >= 0], scarce[room >= 0], strict=True)
        to_fail += zip(factor[room < 0], scarce[room < 0], strict=True)
    growth, group = min(to_fail) if to_fail else max(to_pass)
    if growth > 1e4:  # the value sits on the limit
        return None
    growth = max(growth, 1.05)
    return {
        "rows": round_up(rows * growth),
        "group": list(grouping.groups[group]),
        "growth": float(growth),
        "to": "fail" if to_fail else "pass",
    }


def round_up(count: float) -> int:
    """To two significant digits, since it is an estimate."""
    step = 10 ** max(int(np.log10(max(count, 1))) - 1, 0)
    return int(np.ceil(count / step) * step)
