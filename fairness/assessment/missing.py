"""Missing values: what each declaration of `blanks` makes of them. docs/missing-data.md gives the reasons.

Under a declaration, a row with a blank is stood for by the complete rows that agree with it in all else that the limit
reads: group, stratum, label and decision, or for amounts the fifth of the predictions. A row with nobody to stand for
it counts the worst way. The bounds use the reweighted rows' effective size. Where the rows with a blank weigh more than
those that stand for them, they widen as if the heavy rows had been complete as often as the others.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from fairness.assessment.answer_rates import answering_classes
from fairness.assessment.evidence import Blank, Evidence
from fairness.assessment.findings import barred, measure, with_bounds
from fairness.assessment.limits import Limit
from fairness.assessment.post_strata import post_stratify
from fairness.assessment.samples import Range, heavy_rows_effect, share
from fairness.constraints import Blanks
from fairness.data.arrays import Bools, Floats, Ints, joint_codes
from fairness.data.cohort import Cohort
from fairness.data.counts import powers_of
from fairness.data.groups import Grouping
from fairness.results.assessment import Finding, Reason
from fairness.results.reasons import reason

Shares = Mapping[Blank, Floats]


def reweighted(evidence: Evidence, limit: Limit, grouping: Grouping, kinds: Collection[Blank]) -> Evidence:
    """Return the evidence in which complete rows stand for those with these kinds of blank (inverse probability).

    A row is stood for by those that agree with it in all else that the limit reads. If there are none, it stays.
    Where the groups have probabilities, a row with no group is stood for by those that are alike in them too.
    """
    key = grouping.by, limit.within, limit.definition.needs_labels, frozenset(kinds)
    if key not in evidence.reweightings:
        evidence.reweightings[key] = evidence.on(_stood_for(evidence, limit, grouping, kinds))
    return evidence.reweightings[key]


def _columns(evidence: Evidence, limit: Limit, grouping: Grouping) -> dict[Blank, Ints]:
    """What the limit reads of each row, as codes with -1 for a blank."""
    cohort, (labels, outputs) = evidence.cohort, evidence.levels()
    columns: dict[Blank, Ints] = {"prediction": outputs}
    if limit.definition.needs_labels:
        columns["label"] = labels
    if limit.within:
        columns["stratum"] = cohort.strata[limit.within].codes
    columns["group"] = grouping.codes
    return columns


def _stood_for(evidence: Evidence, limit: Limit, grouping: Grouping, kinds: Collection[Blank]) -> Cohort:
    cohort, (labels, outputs) = evidence.cohort, evidence.levels()
    columns = _columns(evidence, limit, grouping)
    lacks = {kind: (codes < 0) & (kind in kinds) for kind, codes in columns.items()}
    blanks = np.sum(list(lacks.values()), axis=0)
    # Rows that lack a group and more wait for the last step: the few that lack only one cannot stand for them.
    waiting = lacks["group"] & (blanks > 1)
    factors, strata, inflation = 1.0 * ~waiting, None, np.ones((len(cohort), 2))
    drawn_by = [0 * outputs if cohort.drawn_by is None else cohort.drawn_by]

    def stand_in(known: Bools, others: Bools, ignored: Collection[Blank]) -> None:
        cells = joint_codes(*drawn_by, *(codes for kind, codes in columns.items() if kind not in ignored))
        there, added = (np.bincount(cells, cohort.mass * factors * rows)[cells] for rows in (known, others))
        growth = 1 + share(added, there, 0.0)
        if cohort.weights is not None:
            # Heavy rows may all happen to be blank. Those that stand for them then bear their variance.
            for powers, inflated in zip((cohort.powers * powers_of(factors) * inflation).T, inflation.T, strict=True):
                own, hidden = (np.bincount(cells, powers * rows)[cells] for rows in (known, others))
                inflated[known] *= np.maximum(share(own + hidden, own * growth, 1.0), 1.0)[known]
        factors[known] *= growth[known]
        factors[others & (there > 0)] = 0.0

    if "group" in kinds and grouping.probabilities is not None:
        asked_alike = answering_classes(cohort, grouping, outputs if cohort.drawn_by is None else cohort.drawn_by)
        # Where the label is a past decision, answers may have been drawn by it. Classes would make too many cells.
        known = [codes for kind, codes in columns.items() if kind != "group"] + ([] if cohort.classes else [labels])
        rows = cohort.reweighted(factors) if waiting.any() else cohort
        strata = post_stratify(rows, grouping, joint_codes(*known, *drawn_by), asked_alike)
        factors *= strata.factors
        drawn_by.append(asked_alike)
        if cohort.has_labels:  # one survey may have given both the answers and the labels
            waiting |= lacks["group"] & (factors > 0) & (labels < 0)
    for kind in (kind for kind in columns if kind in kinds and not (kind == "group" and strata)):
        stand_in(~lacks[kind] & ~waiting, lacks[kind] & ~waiting, [kind])
    factors[waiting], patterns = 1.0, joint_codes(*lacks.values())
    for pattern in np.unique(patterns[waiting]):
        alike = waiting & (patterns == pattern)
        stand_in(blanks == 0, alike, [kind for kind in lacks if lacks[kind][alike].any()])
    stood_for = replace(cohort.reweighted(factors), post_strata=strata)
    return stood_for if np.allclose(inflation, 1) else replace(stood_for, weight_powers=stood_for.powers * inflation)


def as_measured(evidence: Evidence, limit: Limit, grouping: Grouping, blanks: Blanks | None = None) -> Evidence:
    """Return the evidence that gives a limit's value: the known rows, reweighted if the user sampled them.

    `blanks` takes the place of what they declared.
    """
    if (blanks or evidence.cohort.blanks) == "sampled" and (kinds := evidence.blanks(limit, grouping)):
        return reweighted(evidence, limit, grouping, kinds)
    return evidence


def readings(
    evidence: Evidence, limit: Limit, grouping: Grouping, blanks: Blanks, kinds: Collection[Blank]
) -> list[list[Range]]:
    """Return the ranges in which each statistic may lie, once for each way in which a verdict must hold."""
    if blanks == "worst_case" or not kinds:
        return [_with_heavy_blanks(evidence.ranges(limit, grouping, kinds), evidence, limit, grouping, kinds)]
    stood_for = reweighted(evidence, limit, grouping, kinds).ranges(limit, grouping, kinds)
    return [stood_for] if blanks == "sampled" else [stood_for, evidence.ranges(limit, grouping, ())]


def _with_heavy_blanks(
    ranges: list[Range], evidence: Evidence, limit: Limit, grouping: Grouping, kinds: Collection[Blank]
) -> list[Range]:
    """Shrink the effective sizes as far as the rows with a blank would, if they were known and are the heavy ones.

    The worst case covers the blanks in the sample, but not the heavy rows that the sample missed.
    """
    cohort = evidence.cohort
    if cohort.weights is None or not kinds:
        return ranges
    columns = _columns(evidence, limit, grouping)
    is_loose = np.any([codes < 0 for kind, codes in columns.items() if kind in kinds], axis=0) & (cohort.weights > 0)
    powers = cohort.row_counts, cohort.weights, *cohort.powers.T

    def sums(rows: Bools) -> Floats:
        return np.array([np.bincount(grouping.slots[rows], each[rows], len(grouping.groups) + 1) for each in powers])

    def size(of_groups: Floats) -> Floats:
        return share(of_groups[1] ** 2, of_groups[2]) / heavy_rows_effect(of_groups)

    loose, capped = sums(is_loose), []
    statistics = evidence.samples(limit, grouping), evidence.row_values(limit, grouping)
    for ends, sample, (_, coefficients) in zip(ranges, *statistics, strict=True):
        known = sums((coefficients > 0) & ~is_loose)[:, 1:]
        kept = share(size(known + loose[:, 1:] + loose[:, :1]), size(known))  # a row with no group may be in any
        most = np.where(kept < 1, kept * sample.effective, np.inf)
        capped.append(Range(*(replace(end, effective=np.fmin(end.effective, most)) for end in ends)))
    return capped


def measure_with_blanks(
    limit: Limit, evidence: Evidence, grouping: Grouping, blanks: Blanks, max_unknown: float
) -> Finding:
    """Return a limit's finding, with bounds that allow for what the blanks could hide.

    It gets a cause if they are what keeps it inconclusive, or if they are over `max_unknown` of some group.
    """
    shares = evidence.blanks(limit, grouping)
    known = as_measured(evidence, limit, grouping, blanks)
    samples = known.samples(limit, grouping)
    plain = measure(limit, samples, grouping)
    if not shares or plain.low is None or plain.high is None:
        return plain

    def span(kinds: Collection[Blank]) -> tuple[float, float]:
        spans = [limit.span(samples, each, grouping) for each in readings(evidence, limit, grouping, blanks, kinds)]
        return min(best for best, _ in spans), max(worst for _, worst in spans)

    plain_best, plain_worst = sorted((limit.sign * plain.low, limit.sign * plain.high))
    best, worst = span(shares)
    if "group" in shares and blanks == "worst_case":  # rows with no group excuse no gap among those who have one
        best = span(shares.keys() - {"group"})[0]
        if grouping.probabilities is not None:  # a sample of answers may be drawn by the decision
            corrected = reweighted(evidence, limit, grouping, ["group"]).ranges(
                limit, grouping, shares.keys() - {"group"}
            )
            best = min(best, limit.span(samples, corrected, grouping)[0])
    finding = with_bounds(plain, limit, min(best, plain_best), max(worst, plain_worst))
    if finding.verdict == "fail" or finding.cause or finding.value is None:
        return finding
    if blanks != "sampled" and (cause := _too_many(shares, evidence.cohort, grouping, max_unknown)):
        return barred(finding, cause)
    unbounded = blanks == "worst_case" and limit.is_unbounded
    if unbounded and (kinds := [kind for kind in shares if kind in ("prediction", "label")]):
        return barred(finding, reason("blanks", **_most_affected(kinds[0], shares, grouping)))
    chance = plain_worst - limit.sign * finding.value
    if finding.verdict == "pass" or (plain.verdict == "inconclusive" and worst - plain_worst < chance / 2):
        return finding  # if anything is short, it is rows
    # The kind of blank that does most to prevent the verdict of the known rows.
    kind = max(shares, key=lambda each: -span([each])[0] if plain.verdict == "fail" else span([each])[1])
    return barred(finding, reason("blanks", **_most_affected(kind, shares, grouping)))


def _too_many(shares: Shares, cohort: Cohort, grouping: Grouping, allowed: float) -> Reason | None:
    if "group" in shares and grouping.probabilities is not None:  # something is known of a row that has those
        unknown = np.average(grouping.is_unknown, weights=cohort.mass)
        shares = {**shares, "group": np.full(len(grouping.groups), unknown)}
    for kind in shares:
        if kind != "overlap" and np.nan_to_num(shares[kind][grouping.judged]).max() > allowed + 1e-9:
            return reason("too_many_blanks", allowed=allowed, **_most_affected(kind, shares, grouping))
    return None


def _most_affected(kind: Blank, shares: Shares, grouping: Grouping) -> dict[str, object]:
    code = grouping.judged[np.nan_to_num(shares[kind][grouping.judged]).argmax()]
    return {"kind": kind, "share": float(shares[kind][code]), "group": list(grouping.groups[code])}
