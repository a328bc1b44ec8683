"""Groups that are too small to be shown within a limit can still be shown outside it, and then bar a pass."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fairness.assessment.blanks import Shares
from fairness.assessment.counts import Range, Sample, share
from fairness.assessment.evidence import Evidence
from fairness.assessment.intervals import wilson_reach
from fairness.assessment.verdicts import Check, Strictness, loss_bounds
from fairness.assessment.wording import figure, group_label
from fairness.data.arrays import Floats, Ints
from fairness.data.groups import Grouping
from fairness.errors import listing
from fairness.results.assessment import Finding, LeftOutBreach

# From this share on, the rows with no group are also compared with the groups as if they were one.
LEAST_UNGROUPED_SHARE = 0.05


class _Breach(NamedTuple):
    """Groups that are, taken together, measurably outside the limit."""

    codes: tuple[int, ...]
    sample: Sample
    value: float


def with_outsiders(
    finding: Finding, check: Check, evidence: Evidence, grouping: Grouping, shares: Shares, strictness: Strictness
) -> Finding:
    """Bar a pass if left-out groups, or many rows with no group, are measurably outside the limit.

    Left-out groups are tested one by one and all together, and listed in the finding's `left_out_breaches`.
    """
    if check.limit is None:
        return finding
    reason, left_out = None, sorted(grouping.left_out)
    if left_out:
        sizes, seen = evidence.sizes(grouping), _as_seen(check, evidence, grouping)
        breaches = [
            LeftOutBreach(
                groups=[list(grouping.groups[code]) for code in codes], n=int(sizes[list(codes)].sum()),
                rate=sample.name, of_class=sample.of_class, value=value,
            )
            for codes, sample, value in _breaches(check, seen, grouping, left_out, strictness)
        ]  # fmt: skip
        if breaches:
            finding = finding.but(left_out_breaches=breaches)
            reason = _left_out_reason(check, breaches)
        elif hidden := shares.keys() & {"prediction", "label"}:
            reason = _hidden_reason(check, evidence.ranges(check, grouping, hidden), grouping, strictness)
    if reason is None and "group" in shares and shares["group"].max(initial=0) >= LEAST_UNGROUPED_SHARE:
        reason = _ungrouped_reason(check, evidence, grouping, strictness)
    if reason is None or finding.verdict == "fail":
        return finding
    return finding.but(verdict="inconclusive", reason=reason)


def _as_seen(check: Check, evidence: Evidence, grouping: Grouping) -> list[Range]:
    return [Range(sample, sample) for sample in evidence.samples(check, grouping)]


def _left_out_reason(check: Check, breaches: Sequence[LeftOutBreach]) -> str:
    names = listing((group_label(check.by, group) for breach in breaches for group in breach.groups), 4)
    worst = (min if check.measure == "ratio" else max)(breach.value for breach in breaches)
    return (
        f"the {sum(breach.n for breach in breaches):,} rows of {names} were left out as too few, but are measurably "
        f"outside the limit, with a {check.measure} of {figure(worst)}; lower min_group_size or --min-share so that "
        "they are judged, and mend how they are treated"
    )


def _hidden_reason(check: Check, ranges: Sequence[Range], grouping: Grouping, strictness: Strictness) -> str | None:
    breaches = _breaches(check, ranges, grouping, sorted(grouping.left_out), strictness)
    if not breaches:
        return None
    names = listing((group_label(check.by, grouping.groups[code]) for each in breaches for code in each.codes), 4)
    return (
        f"the rows of {names} were left out as too few, and their missing predictions or labels could put them "
        "measurably outside the limit; supply those"
    )


def _ungrouped_reason(check: Check, evidence: Evidence, grouping: Grouping, strictness: Strictness) -> str | None:
    extended, code = grouping.with_ungrouped, len(grouping.groups)
    breaches = _breaches(check, _as_seen(check, evidence, extended), extended, [code], strictness)
    if not breaches:
        return None
    return (
        f"the {evidence.sizes(extended)[code]:,} rows with no group in {' and '.join(check.by)} are measurably outside "
        f"the limit, with a {check.measure} of {figure(breaches[0].value)}; fill in the column, and find out why they "
        "are treated differently"
    )


def _breaches(
    check: Check, ranges: Sequence[Range], grouping: Grouping, outsiders: Sequence[int], strictness: Strictness
) -> list[_Breach]:
    """The outsiders that are outside the limit by themselves; if none is, all of them, if they are so together."""
    found: dict[tuple[int, ...], _Breach] = {}
    for ends in ranges:
        ends = ends.favourable(strictness.adverse and check.measure == "ratio")
        for breach in _of_one_rate(check, ends, grouping, np.array(outsiders), strictness.fail_alpha / len(ranges)):
            found.setdefault(breach.codes, breach)
    return [breach for breach in found.values() if len(breach.codes) == 1] or list(found.values())[:1]


def _of_one_rate(check: Check, ends: Range, grouping: Grouping, outsiders: Ints, alpha: float) -> Iterator[_Breach]:
    seen = (ends.low.size > 0) & (ends.high.size > 0)
    outsiders, judged = outsiders[seen[outsiders]], grouping.judged[seen[grouping.judged]]
    if not len(outsiders) or not len(judged):
        return
    own, others = ends.take(outsiders), ends.take(judged)
    if check.against == "overall":
        others = Range(others.low.pooled(), others.high.pooled())
    trials = [([(code,) for code in outsiders.tolist()], own)]
    if len(outsiders) > 1:
        trials.append(([tuple(outsiders.tolist())], Range(own.low.pooled(), own.high.pooled())))
    for members, tested in trials:
        values = _shown_beyond(check, tested, others, alpha / len(trials) / len(members))
        for codes, value in zip(members, values.tolist(), strict=True):
            if not np.isnan(value):
                yield _Breach(codes, ends.high, value)


def _shown_beyond(check: Check, own: Range, others: Range, alpha: float) -> Floats:
    """For each of `own`, its worst gap, ratio or loss among those whose bound breaks the limit; else NaN."""
    assert check.limit is not None
    if check.measure == "loss":
        mean, floor, _ = loss_bounds(own.high, 0.5, 1 - alpha)
        return np.where(floor > check.limit, mean, np.nan)
    z = ndtri(1 - alpha / 2 / len(others.low.mean))
    above, below = _pairs_beyond(check, own.high, others.low, z), _pairs_beyond(check, others.high, own.low, z)
    worst: Floats = (np.fmin if check.measure == "ratio" else np.fmax).reduce(np.hstack([above, below.T]), axis=1)
    return worst


def _pairs_beyond(check: Check, upper: Sample, lower: Sample, z: float) -> Floats:
    """A row per `upper` group, a column per `lower`: their gap or ratio where its bound breaks the limit, else NaN."""
    assert check.limit is not None
    top, bottom = upper.mean[:, None], lower.mean
    drop, rise = wilson_reach(1 - top, upper.effective[:, None], z), wilson_reach(bottom, lower.effective, z)
    if check.measure == "ratio":
        shown = check.limit * top - bottom > np.hypot(check.limit * drop, rise)
        return np.where(shown, share(bottom, top), np.nan)
    return np.where(top - bottom - np.hypot(drop, rise) > check.limit, top - bottom, np.nan)
