"""The tables of groups that are known as probabilities: the estimates side by side, and the match with the answers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from fairness.constraints import CALIBRATION, RATES
from fairness.report.cells import (
    Cell,
    Column,
    Row,
    Table,
    bounds,
    count_cell,
    group_cell,
    grouping_column,
    measure_cell,
    short_figure,
)
from fairness.report.excerpts import GROUP_COLUMNS, Names, by_grouping, capitalised, excerpt, unanswered
from fairness.results.assessment import Assessment, Finding, GroupFigures
from fairness.results.base import CutOff
from fairness.results.proxy import Estimate, GroupEstimate, ProxyMatch
from fairness.results.wording import ESTIMATES_ASSUME, at_cut_off, figure, group_name, percent

_METHODS = {
    "corrected": "Answers with probabilities",
    "answers_alone": "Answers alone",
    "weighted": "Weighted",
    "regression": "Regression",
}
_ASSUME = {
    "corrected": "the answers were drawn at random, perhaps at a rate for each decision",
    "answers_alone": "those who answered are like the others, whatever their decision",
    **ESTIMATES_ASSUME,
}
_SHORT = {column.key: column.short for column in GROUP_COLUMNS}
MOST_STATISTICS = 4


class Estimated(NamedTuple):
    """One rate or mean of the groups of one grouping, by one method."""

    method: str
    rate: str
    of_class: str | None
    cut_off: CutOff | None
    groups: dict[Names, GroupEstimate]

    @property
    def is_share(self) -> bool:
        """Whether it is a share of rows."""
        return any(self.rate == rate.name for rate in RATES)

    def title(self, assessment: Assessment) -> str:
        """Return what is estimated, in words."""
        of_class = "" if self.of_class is None else f" in {self.of_class}"
        return assessment.terms.rate(self.rate) + of_class + at_cut_off(self.cut_off, " ")


def estimated_rates(assessment: Assessment, by: Names) -> list[Estimated]:
    """Return what the probabilities alone say of each group, in the rates that decide the findings."""
    findings = [each for each in assessment.constraints if tuple(each.by) == by and each.constraint != CALIBRATION]
    required = [each for each in findings if each.required and not each.within]
    found: dict[object, Estimated] = {}
    for finding in required or findings:
        for method in ESTIMATES_ASSUME:
            if finding.proxy and (own := getattr(finding.proxy, method)):
                key = method, own.rate, own.of_class, own.cut_off
                found.setdefault(key, Estimated(*key, {tuple(each.group): each for each in own.groups}))
    return list(found.values())[: 2 * MOST_STATISTICS]


def estimated_values(group: GroupFigures, rates: Sequence[Estimated]) -> dict[str, object]:
    """Return a group's estimates as columns of a data frame, such as `selection_rate weighted`."""
    values: dict[str, object] = {} if group.expected is None else {"expected": group.expected}
    for each in rates:
        if own := each.groups.get(tuple(group.group)):
            key = " ".join(filter(None, [each.rate, each.of_class, at_cut_off(each.cut_off), each.method]))
            values |= {key: own.value, f"{key} low": own.low, f"{key} high": own.high}
    return values


def expected_cell(group: GroupFigures) -> Cell:
    """Return a group's rows by the probabilities."""
    return Cell("n/a" if group.expected is None else f"{group.expected:,.0f}")


def estimated_group_table(assessment: Assessment, by: Names, most: int) -> Table:
    """Return the groups with the rows and the rates that their probabilities suggest."""
    rates, rows = estimated_rates(assessment, by), []
    groups, hidden = excerpt(by_grouping(assessment.groups)[by], most, (), lambda group: group.expected or 0)
    for group in groups:
        values = {"by": group_name(by), "group": group_name(group.group), "n": group.n}
        name = replace(group_cell(group.group, group.left_out), values=values | estimated_values(group, rates))
        cells = [_group_estimate_cell(each, group, with_interval=len(rates) <= 2) for each in rates]
        rows.append(Row([name, expected_cell(group), *cells], values={"left_out": group.left_out}))
    columns = [grouping_column(by), Column("Rows", "expected rows", "expected")]
    for each in rates:
        title = each.title(assessment)
        short = title if each.of_class or each.cut_off is not None else _SHORT.get(each.rate, title)
        columns.append(Column(capitalised(title), f"{short} ({each.method[0]})", f"{each.method} estimate"))
    footnote = "These are no counts, but estimates from the probabilities alone: weighted (w) and by regression (r)."
    if not rates and assessment.suppressed:
        footnote = "The estimates are withheld, since they would tell of very few people."
    return Table(columns, rows, hidden, footnote=footnote)


def _group_estimate_cell(rate: Estimated, group: GroupFigures, with_interval: bool) -> Cell:
    if (own := rate.groups.get(tuple(group.group))) is None:
        return Cell("n/a", "-")
    short = f"{figure(own.value)} ({bounds(own.low, own.high)})" if with_interval else figure(own.value)
    if not rate.is_share:
        return Cell(figure(own.value), short, [bounds(own.low, own.high)])
    return Cell(percent(own.value), short, [f"{100 * own.low:.1f} to {100 * own.high:.1f}"], bar=own.value)


def estimates_of(finding: Finding, assessment: Assessment) -> dict[str, Estimate | Finding]:
    """Return a finding's value by each method that gives one. Under `sampled`, its own is the corrected one."""
    if finding.proxy is None:
        return {}
    corrected = finding if assessment.blanks == "sampled" and finding.value is not None else None
    found = {name: corrected if name == "corrected" else getattr(finding.proxy, name) for name in _METHODS}
    return {name: own for name, own in found.items() if own}


def estimate_table(assessment: Assessment, findings: Sequence[Finding], most: int | None = None) -> Table:
    """Return the findings whose groups have probabilities, with their value and bounds by each method."""
    found = [(each, own) for each in findings if (own := estimates_of(each, assessment))]
    methods = [name for name in _METHODS if any(name in own for _, own in found)]
    rows = []
    for finding, own in found[:most]:
        name = replace(measure_cell(finding, finding.measure), remarks=["" if finding.required else "not required"])
        limit = Cell(f"{finding.limit:g}" if finding.required else "")
        rows.append(Row([name, limit, *(_estimate_cell(own.get(method), finding) for method in methods)]))
    columns = [Column("Measure", "by each method"), Column("Limit", "limit")]
    columns += [Column(_METHODS[name], _METHODS[name].lower()) for name in methods]
    return Table(columns, rows, len(found) - len(rows), "measures")


def _estimate_cell(estimate: Estimate | Finding | None, finding: Finding) -> Cell:
    if estimate is None or estimate.value is None:
        return Cell("n/a", "-")
    value, between = figure(estimate.value), bounds(estimate.low, estimate.high)
    excess = (estimate.value - (finding.limit or 0)) * (-1 if finding.measure == "ratio" else 1)
    is_beyond = estimate.beyond_limit if isinstance(estimate, Estimate) else excess > 0  # the value may be rounded
    return Cell(value, f"{value} ({between})", [between, "beyond the limit" if finding.required and is_beyond else ""])


def assumptions(assessment: Assessment) -> list[str]:
    """Return a sentence on what each method in `estimate_table` assumes, and on any rounding."""
    used = {name for each in assessment.constraints for name in estimates_of(each, assessment)}
    sentences = [f"{title}: assumes that {_ASSUME[name]}." for name, title in _METHODS.items() if name in used]
    if used & ESTIMATES_ASSUME.keys() and any(each.withheld or each.likely_people for each in assessment.groups):
        sentences += ["The estimates are rounded, to protect very few people."] if assessment.suppressed else []
    return sentences


def match_tables(assessment: Assessment, most: int) -> list[Table]:
    """Return, for each column that has answers, how well each group's probabilities match them."""
    return [_match_table(match, most) for match in assessment.proxies if match.likeliest_right is not None]


def _match_table(match: ProxyMatch, most: int) -> Table:
    rows = [
        Row([
            group_cell(each.group), count_cell(each.answers), Cell(percent(each.answered_share)),
            Cell(percent(each.mean_probability)), *(Cell(short_figure(own)) for own in (each.auc, each.explained)),
        ])
        for each in sorted(match.groups, key=lambda each: -each.expected)[:most]
    ]  # fmt: skip
    columns = [
        Column(f"By {match.by[0]}", f"match by {match.by[0]}"),
        Column("Answers", "answers"),
        Column("Share", "share", "of the answers"),
        Column("Mean probability", "mean probability", "of those who answered"),
        Column("AUC", "AUC"),
        Column("Explained", "explained", "R²"),
    ]
    footnote = f"The likeliest group is right for {percent(match.likeliest_right)} of the answers."
    return Table(columns, rows, len(match.groups) - len(rows), footnote=footnote)


def without_comparisons(assessment: Assessment) -> list[str]:
    """Return a sentence on the columns that have no examiner's table, for want of answers."""
    names = [by[0] for by in unanswered(assessment) if len(by) == 1]
    text = "There is no table against a reference group by {}: its counts and tests need true answers."
    return [text.format(" or ".join(names))] if names else []
