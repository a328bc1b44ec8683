"""Blanks may cost a pass, but never buy one. docs/missing-data.md gives the rules and their reasons."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache

import numpy as np

from fairness.assessment.counts import Sample
from fairness.assessment.evidence import Evidence
from fairness.assessment.verdicts import Blank, Check, Strictness, range_bounds, signed_bounds, verdict_from
from fairness.assessment.wording import group_label
from fairness.data.arrays import Floats
from fairness.data.groups import Grouping
from fairness.results.assessment import Finding

Shares = Mapping[Blank, Floats]
_REMEDIES: dict[Blank, str] = {
    "prediction": "supply the missing predictions",
    "label": "supply those labels, or require a constraint that needs none",
    "group": "fill in the column, or give those rows a value of their own so that they are judged as a group",
    "stratum": "fill in the column, or give those rows a value of their own",
    "overlap": "join small strata or use wider bins, or gather rows of that group in them",
}


def too_many_blanks(check: Check, shares: Shares, grouping: Grouping, allowed: float) -> str | None:
    """Return why the check may not pass, if some kind of blank takes more than the `allowed` share of a group."""
    for kind, of_groups in shares.items():
        if kind == "overlap" or not len(grouping.judged):
            continue
        code = int(grouping.judged[np.nan_to_num(of_groups[grouping.judged]).argmax()])
        if of_groups[code] > allowed + 1e-9:
            cause = _cause(check, kind, of_groups[code], grouping.groups[code])
            return f"{cause}, where {allowed:.0%} is allowed; {_REMEDIES[kind]}"
    return None


def allow_for_blanks(
    finding: Finding, check: Check, evidence: Evidence, grouping: Grouping, shares: Shares, strictness: Strictness
) -> Finding:
    """Widen a finding's bounds by what the blanks could hide, and judge it again.

    `shares` is from `Evidence.blanks`. The finding gets a `reason` if the blanks are what keeps it inconclusive.
    """
    if not shares or finding.low is None:
        return finding
    samples = evidence.samples(check, grouping)

    @cache
    def bounds(kinds: frozenset[Blank]) -> tuple[float, float]:
        if not kinds:
            return signed_bounds(finding)
        return range_bounds(check, samples, evidence.ranges(check, grouping, kinds), grouping, strictness)

    # Missing labels are read both ways: as left out, and as stood for by the labelled rows with the same decision.
    every, (plain_best, plain_worst) = frozenset(shares), signed_bounds(finding)
    readings = (every, every - {"label"})
    worst = max(plain_worst, *(bounds(kinds)[1] for kinds in readings))
    # Rows with no group do not excuse a gap among those who have one.
    best = min(plain_best, *(bounds(kinds - {"group"})[0] for kinds in readings))
    verdict = verdict_from(check, best, worst, finding.reason)
    low, high = sorted((abs(best), abs(worst)))
    widened = finding.but(low=low, high=high, verdict=verdict, clearest=finding.clearest if verdict == "fail" else None)
    if verdict != "inconclusive" or finding.reason is not None or finding.value is None:
        return widened
    chance = abs(abs(plain_worst) - finding.value)
    if finding.verdict == "inconclusive" and worst - plain_worst < chance / 2:
        return widened  # it is rows that are short
    if finding.verdict == "fail":
        kind = min(sorted(every - {"group"}), key=lambda each: bounds(frozenset([each]))[0])
    else:
        kind = max(sorted(every), key=lambda each: bounds(frozenset([each]))[1])
    if kind == "overlap":  # taking in more strata moves every group, and not only the one that is lacking
        code = int(grouping.judged[shares[kind][grouping.judged].argmax()])
    else:
        code = _most_moved(check, evidence, samples, grouping, [kind])
    cause = _cause(check, kind, shares[kind][code], grouping.groups[code])
    return widened.but(reason=f"{cause}, {_consequence(kind, check, grouping.groups[code])}; {_REMEDIES[kind]}")


def _most_moved(
    check: Check, evidence: Evidence, samples: Sequence[Sample], grouping: Grouping, kinds: Collection[Blank]
) -> int:
    ranges = evidence.ranges(check, grouping, kinds)
    moves = [np.abs(end.mean - sample.mean) for sample, ends in zip(samples, ranges, strict=True) for end in ends]
    return int(grouping.judged[np.nan_to_num(moves).max(axis=0)[grouping.judged].argmax()])


def _cause(check: Check, kind: Blank, part: float, group: Sequence[str]) -> str:
    amount, name = f"{part:.0%}", group_label(check.by, group)
    if part < 0.095:
        amount = f"{part * 100:.2g}%"
    if kind == "group":
        return f"{amount} of rows have no group in {' and '.join(check.by)}"
    if kind == "overlap":
        return f"strata that hold {amount} of the people have no rows of {name} to measure on"
    missing = " and ".join(check.within) if kind == "stratum" else kind
    return f"{amount} of the rows of {name} have no {missing}"


def _consequence(kind: Blank, check: Check, group: Sequence[str]) -> str:
    if kind == "group":
        return f"and their outcomes could break the limit if they belong to {group_label(check.by, group)}"
    if kind == "label":
        return "and allowing for which decisions those rows got could change the verdict"
    return "and what that hides could change the verdict"
