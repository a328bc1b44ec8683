"""Which cells of an assessment are too small to be written, and the assessment without their figures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from math import ceil, floor, log10
from typing import TypeVar

from fairness.results.amounts import Distribution
from fairness.results.assessment import (
    Adjustment,
    Assessment,
    ClassFigures,
    Figures,
    Finding,
    GroupFigures,
    Reason,
    Stratum,
)
from fairness.results.group_comparison import GroupComparison, StratifiedTest
from fairness.results.note_wording import assessment_warnings, describe_match, describe_suppression
from fairness.results.proxy import ProxyEstimates
from fairness.results.reasons import reason, with_cause
from fairness.results.suppression.complements import Cell, Names, Tables
from fairness.results.suppression.proxies import Groups, round_step, written_estimate, written_match
from fairness.results.suppression.reweighted import ROUNDED_NOTE, Rounding, reweighted_shares
from fairness.results.verdict_wording import describe_clear_gaps

AnyFigures = TypeVar("AnyFigures", bound=Figures)

COARSEST_STEP = 0.2  # a total that had to be rounded more would say nothing
_KEPT = ("by", "group", "left_out", "n", "people", "words", "expected", "likely_people")
_SHARES = ("selection_rate", "error_rate", "base_rate", "scoring_rate")
_RATIOS = ("impact_ratio", "scoring_impact_ratio")
_OF_A_FINDING = (
    "value", "low", "high", "rate", "highest", "lowest", "highest_rate", "lowest_rate", "ratio", "capped_value",
    "rows_needed", "worse_off", "of_class", "cut_off", "adjustment", "change", "band", "fewest_rows", "deviation",
)  # fmt: skip
_SCALED = ("squared_loss", "absolute_loss")


@dataclass(frozen=True)
class Suppression:
    """Which cells of an assessment's tables have no figures."""

    min_cell: int
    small: frozenset[Cell]
    hidden: frozenset[Cell]  # those, and others that would give them away by subtraction
    rounds_total: frozenset[Names]  # the groupings for whose sake the total is rounded instead
    judges_small: frozenset[Names]  # the groupings whose gaps and bounds depend on a small group
    hides_total: bool
    # The groupings whose weights depend on a hidden cell, from `reweighted_shares`.
    reweighted: Mapping[Names, float] = field(default_factory=dict)
    # Those whose bounds may come from a hidden group, and the share of it that twice `min_cell` people are.
    judges_hidden: Mapping[Names, float] = field(default_factory=dict)

    @classmethod
    def of(cls, assessment: Assessment) -> "Suppression":
        """Work out what an assessment must hide."""
        cells, least = _cells(assessment), assessment.min_cell
        small = frozenset(cell for cell, figures in cells.items() if 0 < _people(figures) < least)
        judged = {cell_of(each) for each in assessment.groups if not each.left_out}
        if _people(assessment.overall) < least:
            return cls(least, frozenset(cells), frozenset(cells), frozenset(), frozenset(by for by, _ in cells), True)
        judges_small = frozenset(by for by, _ in small & judged)
        gaps = [each for each in assessment.required if tuple(each.by) not in judges_small]
        ends: set[Cell] = {(tuple(each.by), tuple(end)) for each in gaps for end in (each.highest, each.lowest) if end}
        of_all = {tuple(each.by) for each in gaps if each.against == "overall"}  # the rate of all that are judged
        ends |= {cell for cell in judged if cell[0] in of_all}
        references = {(tuple(each.by), tuple(each.reference)) for each in assessment.comparisons}
        tables = Tables({cell: _people(figures) for cell, figures in cells.items()}, least, ends, references)
        cover = tables.cover(small, can_round=_step(assessment) <= COARSEST_STEP)
        reweighted = reweighted_shares(assessment, {by for by, _ in cover.hidden})
        judges_hidden: dict[Names, float] = {}
        for cell in cover.hidden & judged:
            judges_hidden[cell[0]] = max(2 * least / tables.people[cell], judges_hidden.get(cell[0], 0.0))
        return cls(least, small, cover.hidden, cover.rounds_total, judges_small, False, reweighted, judges_hidden)

    def rounding(self, finding: Finding, assessment: Assessment) -> Rounding | None:
        """Return how a finding's reweighted figures, or else its bounds, are rounded, if they must be."""
        by = tuple(finding.by)
        if by in self.reweighted or by in self.judges_small:
            return Rounding.of(finding, assessment, self.reweighted.get(by))
        rounding = Rounding.of(finding, assessment, self.judges_hidden.get(by))
        return rounding and replace(rounding, of_value=False)

    def hides(self, by: Sequence[str], group: Sequence[str] | None) -> bool:
        """Return whether a group has no figures. None, for everyone, has."""
        return group is not None and (tuple(by), tuple(group)) in self.hidden

    def is_small(self, by: Sequence[str], group: Sequence[str] | None) -> bool:
        """Return whether a group has too few people for anything to be said of it."""
        return group is not None and (tuple(by), tuple(group)) in self.small

    def tells_of_small(self, cause: Reason) -> bool:
        """Return whether a reason names a small group, or is about as few people."""
        if isinstance(people := cause.data.get("people"), int) and people < self.min_cell:
            return True
        groups, group = cause.data.get("groups"), cause.data.get("group")
        named = [group, *(groups if isinstance(groups, list) else ())]
        return any(names is not None and list(names) in named for _, names in self.small)


def cell_of(figures: GroupFigures) -> Cell:
    """Return the cell of a group's figures."""
    return tuple(figures.by), tuple(figures.group)


def _cells(assessment: Assessment) -> dict[Cell, Figures]:
    cells: dict[Cell, Figures] = {cell_of(each): each for each in assessment.groups if each.n}
    return cells | {(tuple(each.by), None): each for each in assessment.ungrouped}


def _people(figures: Figures) -> int:
    return figures.n if figures.people is None else figures.people


def _step(assessment: Assessment) -> float:
    """A round share that stands for twice `min_cell` people or more."""
    share = 2 * assessment.min_cell / (assessment.overall.effective_n or _people(assessment.overall))
    return round_step(share)


def rounded_share(assessment: Assessment, share: float | None) -> float | None:
    """Return a share of all its rows, rounded so that it gives away no small group."""
    return None if share is None else round(round(share / (step := _step(assessment))) * step, 12)


def loss_step(assessment: Assessment, loss: float) -> float:
    """Return the step to which a mean of that size is rounded, if it is of all its rows."""
    return _step(assessment) * 10.0 ** ceil(log10(loss or 1))


def rounded_loss(assessment: Assessment, loss: float) -> float:
    """Return a mean loss of all its rows, rounded likewise. Upwards, since the alarm on accuracy starts from it."""
    unit = loss_step(assessment, loss)
    return float(f"{ceil(loss / unit) * unit:.12g}")


def suppressed_assessment(assessment: Assessment) -> Assessment:
    """Return the assessment as it may be written. One that has no small group is returned as it is."""
    if assessment.suppressed or not assessment.min_cell:
        return assessment
    plan = Suppression.of(assessment)
    findings = [_finding(each, plan, plan.rounding(each, assessment)) for each in assessment.constraints]
    findings = [_with_proxy(each, assessment, plan) for each in findings]
    rounds = _rounds_expected(assessment, plan)
    matches = [
        written_match(each, _groups_of(assessment, each.by), plan.min_cell, rounds) for each in assessment.proxies
    ]
    comparisons = list(_comparisons(assessment, plan))
    is_whole = findings == assessment.constraints and comparisons == assessment.comparisons
    if is_whole and matches == assessment.proxies and not rounds and not plan.hides_total:
        return assessment
    tables = {at: _tables(own, plan) for at, own in assessment.at_cut_offs.items()}
    if assessment.cut_offs:
        tables[None]["cut_offs"] = [each.but(**tables[each.cut_off]) for each in assessment.cut_offs]
    if assessment.distributions:
        tables[None]["distributions"] = [] if plan.hides_total else list(_distributions(assessment, findings, plan))
    if plan.hides_total and assessment.scale:
        tables[None]["scale"] = None
    if matches:
        tables[None]["proxies"] = matches
    written = assessment.but(
        **tables[None],
        suppressed=True,
        constraints=findings,
        comparisons=comparisons,
        constant=assessment.constant and not plan.hides_total,
        scores=None if plan.hides_total else assessment.scores,
    )
    told, kept = set(assessment_warnings(assessment)), list(assessment_warnings(written))
    reworded = dict(zip(map(describe_match, assessment.proxies), map(describe_match, matches), strict=True))
    gone = {*told, *describe_clear_gaps(assessment)}
    others = (reworded.get(note, note) for note in assessment.notes if note not in gone)
    notes = [*kept, *describe_clear_gaps(written), *others, describe_suppression(written)]
    if plan.reweighted:
        notes.append(ROUNDED_NOTE.format(by="; ".join(" and ".join(by) for by in plan.reweighted)))
    warnings = assessment.warnings and [*kept, *(each for each in assessment.warnings if each not in told)]
    return written.but(notes=notes, warnings=warnings)


def _rounds_expected(assessment: Assessment, plan: Suppression) -> bool:
    """Exact sums of probabilities would give a few people's own away by subtraction."""
    return bool(plan.hidden) or any(each.likely_people for each in assessment.groups)


def _tables(assessment: Assessment, plan: Suppression) -> dict[str, object]:
    """The figures of everyone, of the groups and of the rows with none, as they may be written."""
    groups = [_blank(each) if cell_of(each) in plan.hidden else each for each in assessment.groups]
    if _rounds_expected(assessment, plan):
        groups = [each.but(expected=round(each.expected)) if each.expected else each for each in groups]
    overall = assessment.overall
    if plan.hides_total or plan.rounds_total:
        overall = _blank(overall) if plan.hides_total else _rounded(assessment)
    return {
        "overall": overall,
        "groups": _with_shown_reference(groups, {by for by, _ in plan.hidden}),
        "ungrouped": [_blank(each) if (tuple(each.by), None) in plan.hidden else each for each in assessment.ungrouped],
    }


def _distributions(assessment: Assessment, findings: Sequence[Finding], plan: Suppression) -> Iterator[Distribution]:
    """A worst cut-off that no finding names any more is not marked, and goes if it was there for that alone."""
    for each in assessment.distributions:
        is_named = any((finding.by, finding.cut_off) == (each.by, each.worst) for finding in findings)
        common = assessment.scale.cut_offs if assessment.scale else each.cut_offs
        kept = [is_named or at != each.worst or at in common for at in each.cut_offs]
        groups = [
            own.but(shares=[None if plan.hides(each.by, own.group) else share for share in compress(own.shares, kept)])
            for own in each.groups
        ]
        yield each.but(
            cut_offs=list(compress(each.cut_offs, kept)), worst=each.worst if is_named else None, groups=groups
        )


def _blank(figures: AnyFigures) -> AnyFigures:
    """Every figure that it had is null, so that the JSON keeps its keys."""
    gone = {name: type(figures).model_fields[name].get_default() for name in figures.model_fields_set - set(_KEPT)}
    if figures.classes:
        unnamed: dict[str, object] = dict.fromkeys(ClassFigures.model_fields) | {"intervals": {}}
        gone["classes"] = [each.but(**unnamed | {"name": each.name}) for each in figures.classes]
    return figures.but(**gone | {"withheld": True})


def _rounded(assessment: Assessment) -> Figures:
    """Counts go, and so do the figures that are a share of only some rows or that have no scale to round on."""
    overall, step = assessment.overall, _step(assessment)
    shares = {name: rounded_share(assessment, getattr(overall, name)) for name in _SHARES}
    losses = {name: rounded_loss(assessment, loss) for name in _SCALED if (loss := getattr(overall, name))}
    intervals = {
        name: [round(floor(ends[0] / step) * step, 12), round(ceil(ends[1] / step) * step, 12)]
        for name, ends in overall.intervals.items()
        if name in _SHARES and ends
    }
    kept = {name: value for name, value in (shares | losses).items() if value is not None}
    return _blank(overall).but(**kept, effective_n=overall.effective_n and round(overall.effective_n, -1),
                               intervals=intervals)  # fmt: skip


def _with_shown_reference(groups: list[GroupFigures], groupings: set[Names]) -> list[GroupFigures]:
    """An impact ratio is to the most favoured group, which it would give away; so to the best that is shown."""
    for name in _RATIOS:
        best: dict[Names, float] = {}
        for each in groups:
            if tuple(each.by) in groupings and not each.left_out and (ratio := getattr(each, name)):
                best[tuple(each.by)] = max(ratio, best.get(tuple(each.by), 0.0))
        groups = [
            each.but(**{name: ratio / best[tuple(each.by)] if tuple(each.by) in best else None})
            if tuple(each.by) in groupings and (ratio := getattr(each, name)) is not None
            else each
            for each in groups
        ]
    return groups


def _comparisons(assessment: Assessment, plan: Suppression) -> Iterator[GroupComparison]:
    for each in assessment.comparisons:
        if each.reference_is == "most_favoured" and plan.is_small(each.by, each.reference):
            continue  # even its name tells what those few were given
        is_hidden = plan.hides(each.by, each.group) or plan.hides(each.by, each.reference)
        if (test := each.stratified) and 0 < test.fewest_rows < plan.min_cell:
            each = each.but(stratified=StratifiedTest(within=test.within, strata=0, fewest_rows=0, withheld=True))
        is_reweighted = tuple(each.by) in plan.reweighted and assessment.blanks == "sampled" and each.basis != "answers"
        yield each.without_figures() if is_hidden or is_reweighted else each


def _groups_of(assessment: Assessment, by: Sequence[str]) -> Groups:
    return {tuple(each.group): each for each in assessment.groups if each.by == by}


def _with_proxy(finding: Finding, assessment: Assessment, plan: Suppression) -> Finding:
    """The estimates from the probabilities are of all rows, however few answered. The others follow the answers."""
    if (proxy := finding.proxy) is None:
        return finding
    if plan.hides_total:
        return finding.but(proxy=ProxyEstimates())
    by, groups = finding.by, _groups_of(assessment, finding.by)
    has_few = any(each.likely_people for each in groups.values())
    if plan.hidden or has_few:
        proxy = proxy.but(**{
            name: written_estimate(own, groups, plan.min_cell, finding.measure, assessment.scale)
            for name, own in (("weighted", proxy.weighted), ("regression", proxy.regression))
            if own
        })  # fmt: skip
    if alone := proxy.answers_alone:
        is_hidden = finding.withheld or plan.hides(by, alone.highest) or plan.hides(by, alone.lowest)
        is_hidden |= finding.against == "overall" and tuple(by) in plan.reweighted  # the hidden are among everyone
        shown = [each for each in alone.groups if not plan.hides(by, each.group)]
        proxy = proxy.but(answers_alone=None if is_hidden else alone.but(groups=shown))
    if need := proxy.answers_needed:
        is_exact = not (finding.withheld or finding.rounded)
        is_known = is_exact if need.assuming == "answers" else not has_few or getattr(proxy, need.assuming)
        proxy = proxy.but(answers_needed=need if is_known else None)
    return finding.but(proxy=proxy)


def _finding(finding: Finding, plan: Suppression, rounding: Rounding | None) -> Finding:
    by = finding.by
    breaches = [
        each
        for each in finding.left_out_breaches
        if each.n >= plan.min_cell and not any(plan.hides(by, group) for group in each.groups)
    ]
    tells = len(breaches) < len(finding.left_out_breaches) or bool(finding.cause and plan.tells_of_small(finding.cause))
    finding = finding.but(left_out_breaches=breaches)
    # A gap gives one end away to whoever knows the other.
    ends_hidden = plan.hides(by, finding.highest) or plan.hides(by, finding.lowest)
    ends_hidden |= finding.against == "overall" and tuple(by) in plan.judges_hidden
    few_compared = 0 < ((finding.adjustment or finding).fewest_rows or 0) < plan.min_cell
    if rounding:
        finding = rounding.finding(finding)
    if tuple(by) in plan.judges_small or ends_hidden or few_compared or (rounding and rounding.withholds(finding)):
        gone = list(_OF_A_FINDING)
        if tells or plan.hides_total:  # even that there is a cause tells something, such as that nobody has a label
            gone += ["cause", "reason"]
        if any(plan.is_small(by, group) for group in finding.clearest or ()):
            gone.append("clearest")
        return finding.but(**dict.fromkeys(gone), withheld=True)
    if tells and finding.cause:
        finding = with_cause(finding, reason("withheld", min_cell=plan.min_cell))
    if finding.change and finding.change.fewest_people < plan.min_cell:
        finding = finding.but(change=None)
    if finding.adjustment:
        finding = finding.but(adjustment=_adjustment(finding.adjustment, plan.min_cell))
    return finding


def _adjustment(adjustment: Adjustment, min_cell: int) -> Adjustment:
    """A stratum's gap between a few people and many tells what those few were given."""

    def written(stratum: Stratum) -> Stratum:
        return stratum if (stratum.fewest_rows or stratum.n) >= min_cell else stratum.without_figures()

    worst = adjustment.worst_stratum
    return adjustment.but(
        worst_stratum=worst if worst and written(worst) == worst else None, strata=list(map(written, adjustment.strata))
    )
