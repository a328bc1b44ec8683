"""From per-group samples to a finding: the value of a limit, its bounds, and who gives it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fairness.assessment.contrasts import Contrast
from fairness.assessment.evidence import Evidence
from fairness.assessment.limits import Bounds, Limit, Part
from fairness.assessment.samples import Range, Sample
from fairness.constraints import MEAN_AMOUNT, Blanks
from fairness.data.arrays import Floats, Ints
from fairness.data.groups import Grouping
from fairness.results.assessment import Adjustment, Finding, LeftOutBreach, Reason, Stratum
from fairness.results.reasons import reason, with_cause

# From this share on, the rows with no group are also compared with the groups as if they were one.
LEAST_UNGROUPED_SHARE = 0.05


def barred(finding: Finding, cause: Reason | None) -> Finding:
    """Return the finding as inconclusive for this `cause`, if there is one. A fail stands."""
    if cause is None or finding.verdict == "fail":
        return finding
    return with_cause(finding.but(verdict="inconclusive"), cause)


def unmeasured(limit: Limit) -> Finding:
    """Return the finding of a limit, with no value yet."""
    return Finding(
        constraint=limit.constraint, by=list(limit.by), measure=limit.measure, limit=limit.bound,
        required=limit.required, against=limit.against, loss=limit.loss, loss_cap=limit.loss_cap,
        within=list(limit.within), reference=list(limit.reference), verdict="inconclusive",
    )  # fmt: skip


def measure(limit: Limit, samples: Sequence[Sample], grouping: Grouping) -> Finding:
    """Return a limit's value and bounds on these samples, one for each of its statistics. It allows for no doubt."""
    finding, lack = unmeasured(limit), _missing_evidence(limit, samples, grouping)
    parts = limit.parts(samples, grouping)
    if not parts:
        return barred(finding, lack)
    bounds = [limit.bounds(Range.exactly(part.sample), len(parts)) for part in parts]
    best, worst = (float(max(getattr(each, end).max() for each in bounds)) for end in ("best", "worst"))
    if len(parts) < len(samples) or any(len(part.groups) < len(grouping.judged) for part in parts):
        worst = max(worst, limit.unseen(samples[0]))  # an unseen rate could be anything
    finding = with_bounds(finding, limit, best, limit.floored(worst))

    part, value, highest, lowest = _worst_pair(parts, bounds, [each.value for each in bounds], grouping)
    if np.isinf(value) or (len(parts) < len(samples) and finding.verdict != "fail"):
        return barred(finding, lack or reason("no_ratio"))
    if limit.floored(value) > value:  # all do better than the reference, and these two are the closest
        value, highest, lowest = limit.floored(value), lowest, highest
    fields: dict[str, object] = {"value": abs(value), "rate": part.sample.name, "of_class": part.sample.of_class}
    fields |= {"cut_off": part.sample.cut_off, "every_cut_off": part.sample.scanned}
    is_parity = limit.definition.is_parity
    if limit.measure == "smd":
        deviations = limit.contrast(part.sample).deviation(part.sample).value
        fields["deviation"] = float(deviations[bounds[0].value.argmax()])
    if part.sample.band is not None:
        fields |= {"band": part.sample.band + 1, "highest_rate": _rate_of(highest, part, grouping)}
        fields["fewest_rows"] = max(int(min(each.sample.effective.min() for each in parts) + 1e-6), 1)
    if is_parity and value > limit.floored(-np.inf):
        fields["worse_off"] = {"higher": highest, "lower": lowest, None: None}[limit.worse_end(part.sample)]
    if is_parity:
        fields["highest_rate"], fields["lowest_rate"] = (_rate_of(end, part, grouping) for end in (highest, lowest))
    if finding.verdict == "fail":  # a tiny group often gives the value alone
        clearest = _worst_pair(parts, bounds, [each.best for each in bounds], grouping)[2:]
        fields["clearest"] = list(clearest[: 2 if is_parity else 1])
    if limit.loss_cap is not None:
        fields["capped_value"] = float(part.sample.mean.max() * part.sample.unit)
    if limit.measure == "gap" and limit.compares_all_pairs and _has_ratio(part.sample):
        rates = [each.sample.favourable(limit.adverse).mean for each in parts]
        fields["ratio"] = min((float(rate.min() / rate.max()) for rate in rates if rate.max() > 0), default=None)
    finding = finding.but(highest=highest, lowest=lowest, **fields)
    return barred(finding, reason("no_limit") if limit.bound is None else lack)


def _has_ratio(sample: Sample) -> bool:
    """Errors and negative amounts have none, and among all cut-offs some have next to nobody beyond them."""
    if sample.spread:
        return sample.name == MEAN_AMOUNT and bool(sample.spread.floor.min() >= 0)
    return not sample.scanned


def with_bounds(finding: Finding, limit: Limit, best: float, worst: float) -> Finding:
    """Return the finding with these signed bounds, and the verdict that they give. A `cause` bars a pass."""
    verdict = limit.verdict(best, worst)
    low, high = sorted((abs(best), abs(worst)))
    if verdict == "pass" and finding.cause:
        verdict = "inconclusive"
    return finding.but(low=low, high=high, verdict=verdict, clearest=finding.clearest if verdict == "fail" else None)


def _worst_pair(
    parts: Sequence[Part], bounds: Sequence[Bounds], values: Sequence[Floats], grouping: Grouping
) -> tuple[Part, float, list[str] | None, list[str] | None]:
    """The part with the largest of `values`, that value, and its pair's higher and lower group. None is everyone."""
    values = [np.where(np.isnan(each), -np.inf, each) for each in values]
    top = max(range(len(parts)), key=lambda at: values[at].max())
    pair, groups = values[top].argmax(), parts[top].groups
    higher, lower = (
        list(grouping.groups[groups[at]]) if 0 <= at < len(groups) else None
        for at in (bounds[top].higher[pair], bounds[top].lower[pair])
    )
    if parts[top].sample.band is not None:  # one of the two is zero
        higher, lower = higher or lower, None
    return parts[top], float(values[top][pair]), higher, lower


def _rate_of(group: list[str] | None, part: Part, grouping: Grouping) -> float:
    """A judged group's rate. None is everyone."""
    if group is None:
        return float(np.average(part.sample.mean, weights=part.sample.size))
    return float(part.sample.mean[part.groups == grouping.groups.index(tuple(group))][0])


def _missing_evidence(limit: Limit, samples: Sequence[Sample], grouping: Grouping) -> Reason | None:
    if not samples:
        return reason("no_scores")
    if limit.reference and grouping.code_of(limit.reference) not in grouping.judged.tolist():
        return reason("no_reference", group=limit.reference)
    if len(grouping.judged) < 2:
        return reason("few_groups")
    for sample in (sample for sample in samples if not sample.size.all()):
        if groups := [list(grouping.groups[code]) for code in grouping.judged[sample.size[grouping.judged] == 0]]:
            if sample.cut_off is not None:
                return reason("no_rows_at_cut_off", groups=groups, rate=sample.name, cut_off=sample.cut_off)
            if sample.of_class is None:
                return reason("no_rows", groups=groups, rate=sample.name)
            return reason("no_rows_of_class", groups=groups, rate=sample.name, of_class=sample.of_class)
    return None


def with_strata(finding: Finding, limit: Limit, evidence: Evidence, grouping: Grouping) -> Finding:
    """Add the raw value and each stratum's to a finding with `within`. A stratum beyond the limit bars a pass."""
    raw = measure(limit, evidence.samples(replace(limit, within=()), grouping), grouping)
    names, measured = evidence.cohort.strata[limit.within].groups, evidence.by_stratum(limit, grouping)
    # The worst of many strata looks bad by chance, so the bound that shows one beyond the limit is corrected for them.
    each = replace(limit, fail_alpha=limit.fail_alpha / max(len(measured), 1))
    strata = []
    for name, (rows, samples) in zip(names, measured, strict=True):
        if not rows:
            continue
        own = measure(each, samples, grouping)
        sizes = np.array([sample.size[grouping.judged] for sample in samples])
        lacking = grouping.judged[(sizes[sizes.any(axis=1)] == 0).any(axis=0)]
        strata.append(
            Stratum(
                stratum=list(name), n=rows, value=own.value, low=own.low, high=own.high, highest=own.highest,
                lowest=own.lowest, beyond_limit=own.verdict == "fail",
                lacks=[list(grouping.groups[code]) for code in lacking],
                cut_off=own.cut_off, fewest_rows=round(sizes[sizes > 0].min(initial=rows)),
            )
        )  # fmt: skip
    compared = [stratum for stratum in strata if stratum.value is not None]
    measured_on = np.array([sample.size[grouping.judged] for sample in evidence.samples(limit, grouping)])
    adjustment = Adjustment(
        fewest_rows=round(measured_on[measured_on > 0].min()) if measured_on.any() else None,
        raw_value=raw.value,
        worst_stratum=max(compared, key=lambda stratum: (limit.sign * (stratum.value or 0), stratum.n), default=None),
        uncovered=sum(stratum.n for stratum in strata if stratum.lacks),
        unstratified=int(evidence.sizes(grouping).sum()) - sum(stratum.n for stratum in strata),
        strata=strata,
    )
    finding = finding.but(adjustment=adjustment)
    if raw.value is not None and finding.value is None and adjustment.uncovered:
        return barred(finding, reason("no_shared_stratum"))
    if finding.value is not None and (beyond := [stratum.stratum for stratum in strata if stratum.beyond_limit]):
        return barred(finding, reason("stratum_breach", strata=beyond))
    return finding


class _Breach(NamedTuple):
    """Groups that are, taken together, measurably outside the limit."""

    codes: tuple[int, ...]
    sample: Sample
    value: float


def with_outsiders(finding: Finding, limit: Limit, evidence: Evidence, grouping: Grouping, blanks: Blanks) -> Finding:
    """Bar a pass if left-out groups, or many rows with no group, are measurably outside the limit.

    They are too few, or too unknown, to be shown within it, but can still be shown outside it.
    """
    if limit.bound is None:
        return finding
    left_out, shares = sorted(grouping.left_out), evidence.blanks(limit, grouping)

    def names(breaches: Sequence[_Breach]) -> list[list[str]]:
        return [list(grouping.groups[code]) for breach in breaches for code in breach.codes]

    if left_out and (breaches := _breaches(limit, evidence.ranges(limit, grouping, ()), grouping, left_out)):
        sizes = evidence.sizes(grouping)
        listed = [
            LeftOutBreach(
                groups=names([each]), n=int(sizes[list(each.codes)].sum()), rate=each.sample.name,
                of_class=each.sample.of_class, cut_off=each.sample.cut_off, value=each.value,
            )
            for each in breaches
        ]  # fmt: skip
        rows, worst = sum(each.n for each in listed), max(breaches, key=lambda each: limit.sign * each.value)
        cause = reason("left_out_breach", rows=rows, groups=names(breaches), value=worst.value)
        return barred(finding.but(left_out_breaches=listed), cause)
    if left_out and (hidden := shares.keys() & {"prediction", "label"}):
        ranges = evidence.ranges(limit, grouping, hidden)
        # Turned inside out, so that a group is beyond the limit if any values of its blanks would put it there.
        if breaches := _breaches(limit, [Range(high, low) for low, high in ranges], grouping, left_out):
            return barred(finding, reason("left_out_blanks", groups=names(breaches)))
    undeclared = blanks == "worst_case"  # a declaration lets them differ by their decisions
    if undeclared and "group" in shares and shares["group"].max(initial=0) >= LEAST_UNGROUPED_SHARE:
        extended, code = grouping.with_ungrouped, len(grouping.groups)
        if breaches := _breaches(limit, evidence.ranges(limit, extended, ()), extended, [code]):
            rows = int(evidence.sizes(extended)[code])
            return barred(finding, reason("ungrouped_breach", rows=rows, value=breaches[0].value))
    return finding


def _breaches(limit: Limit, ranges: Sequence[Range], grouping: Grouping, outsiders: Sequence[int]) -> list[_Breach]:
    """The outsiders that are outside the limit by themselves; if none is, all of them, if they are so together."""
    found: dict[tuple[int, ...], _Breach] = {}
    for ends in ranges:
        for breach in _of_one_rate(limit, limit.oriented(ends, grouping), grouping, np.array(outsiders), len(ranges)):
            found.setdefault(breach.codes, breach)
    return [breach for breach in found.values() if len(breach.codes) == 1] or list(found.values())[:1]


def _of_one_rate(limit: Limit, ends: Range, grouping: Grouping, outsiders: Ints, tests: int) -> Iterator[_Breach]:
    assert limit.bound is not None
    seen = (ends.low.size > 0) & (ends.high.size > 0)
    outsiders, judged = outsiders[seen[outsiders]], grouping.judged[seen[grouping.judged]]
    if ends.low.is_reference is not None:
        judged = judged[ends.low.is_reference[judged]]
    if not len(outsiders) or not len(judged):
        return
    own, others = ends.take(outsiders), ends.take(judged)
    if limit.against == "overall":
        others = others.pooled()
    trials = [([(code,) for code in outsiders.tolist()], own)]
    if len(outsiders) > 1:
        trials.append(([tuple(outsiders.tolist())], own.pooled()))
    for members, tested in trials:
        pairs = None
        if limit.reference:
            tested = tested.joined(others)
        elif limit.definition.is_parity:  # each outsider against each judged group, both ways
            ours, theirs = np.indices((len(members), len(others.low.size))).reshape(2, -1)
            tested, theirs = tested.joined(others), theirs + len(members)
            pairs = Contrast.between(tested.low.size, np.append(ours, theirs), np.append(theirs, ours))
        bounds = limit.bounds(tested, tests * len(trials), pairs)
        beyond = bounds.best > limit.sign * limit.bound
        outsider = np.where(bounds.higher < len(members), bounds.higher, bounds.lower)
        for at in np.unique(outsider[beyond]):
            yield _Breach(members[at], ends.high, abs(float(bounds.value[beyond & (outsider == at)].max())))
