"""The tables of assessments and monitor runs, each built once for every medium."""

from collections.abc import Sequence
from dataclasses import replace
from math import nan

from fairness.constraints import measure_title
from fairness.report.cells import (
    CHANGE_COLUMNS,
    Cell,
    Column,
    Row,
    Table,
    bounds,
    change_cells,
    count_cell,
    group_cell,
    grouping_column,
    measure_cell,
    number_cell,
    requirement_key,
    short_figure,
    verdict_cell,
)
from fairness.report.excerpts import (
    GroupColumn,
    Names,
    by_grouping,
    class_columns,
    clipped,
    excerpt,
    group_columns,
    named_groups,
    unanswered,
)
from fairness.report.proxies import estimated_group_table, estimated_rates, estimated_values, expected_cell
from fairness.results.assessment import Adjustment, Assessment, ClassFigures, Figures, Finding, GroupFigures
from fairness.results.base import CutOff
from fairness.results.finding_wording import shortest_of_rows
from fairness.results.monitor import ShareShift
from fairness.results.wording import at_cut_off, band_name, figure, group_name, percent, subject

OF_ANSWERS = "A group's figures here are of those who answered, with no correction for the others."


def or_nan(value: float | None) -> float:
    """Return a figure for a data frame, where a missing one is NaN."""
    return nan if value is None else value


def finding_cell(finding: Finding) -> Cell:
    """Return a finding's value with its bounds."""
    measure = f"{finding.loss} loss" if finding.measure == "loss" else finding.measure
    key = f"{requirement_key(finding)} {measure}{' to overall' if finding.against == 'overall' else ''}"
    values = {key: or_nan(finding.value), f"{key} low": or_nan(finding.low), f"{key} high": or_nan(finding.high)}
    if finding.withheld:
        return Cell("withheld", values=values)
    if finding.value is None:
        lacks_answers = finding.cause and finding.cause.code == "no_answers"
        return Cell("n/a", "no answers" if lacks_answers else "undefined", values=values)
    value, between = figure(finding.value), bounds(finding.low, finding.high)
    return Cell(value, f"{finding.measure} {value} ({between})", [between], values=values)


def requirement_table(assessment: Assessment, findings: Sequence[Finding], most: int | None = None) -> Table:
    """Return the first `most` of an assessment's required `findings`, with their limits and verdicts."""
    shortest, rows = shortest_of_rows(assessment), []
    for finding in findings[:most]:
        name = subject(finding) + (", each group against everyone" if finding.against == "overall" else "")
        cell = finding_cell(finding)
        of_class = "" if finding.of_class is None else f" in {finding.of_class}"
        of_class += at_cut_off(finding.cut_off, " ") + (f" in the {band_name(finding.band)}" if finding.band else "")
        value = Cell(f"{finding.measure} {cell.text}{of_class}", f"{cell.short}{of_class}", cell.remarks)
        limit = Cell(f"{'at least' if finding.measure == 'ratio' else 'at most'} {finding.limit:g}")
        remark = finding.reason or ""
        if finding is shortest and finding.rows_needed and not remark:
            remark = f"about {finding.rows_needed.rows:,} rows would tell"
        if finding.proxy and (need := finding.proxy.answers_needed) and not remark:
            remark = f"about {need.answers:,} answers would tell"
        cells = [Cell(name, requirement_key(finding)), value, limit, verdict_cell(finding.verdict, [remark])]
        rows.append(Row([*cells, _adjustment_cell(finding.adjustment)] if finding.adjustment else cells))
    columns = [
        Column("Requirement", "requirement"),
        Column("Value and bounds", "value and bounds"),
        Column("Limit", "limit"),
        Column("Verdict", "verdict", kind="text"),
    ]
    if any(finding.adjustment for finding in findings):
        columns.append(Column("Like for like", "like for like", kind="text"))
    return Table(columns, rows, len(findings) - len(rows), "requirements, none with a worse verdict")


def change_table(findings: Sequence[Finding]) -> Table:
    """Return the findings that have a change from an earlier model, with its value beside theirs."""
    rows = [Row([measure_cell(each, each.measure), *change_cells(each.change)]) for each in findings if each.change]
    columns = [Column("Measure", "did it get fairer?"), Column("Before", "before"), Column("Now", "now")]
    return Table([*columns, *CHANGE_COLUMNS], rows)


def _adjustment_cell(adjustment: Adjustment) -> Cell:
    parts = [f"raw {short_figure(adjustment.raw_value)}"]
    if worst := adjustment.worst_stratum:
        parts.append(f"worst {figure(worst.value)} in {group_name(worst.stratum)}")
    if lacking := adjustment.uncovered + adjustment.unstratified:
        parts.append(f"{lacking:,} rows lack a comparison")
    return Cell(", ".join(parts))


def strata_table(finding: Finding, most: int) -> Table:
    """Return an adjusted value, the raw one, and the strata: the worst, those beyond the limit, then the largest."""
    adjustment = finding.adjustment
    assert adjustment is not None
    worst = adjustment.worst_stratum
    ranked = sorted(adjustment.strata, key=lambda each: (each != worst, not each.beyond_limit, -each.n))
    rows = [
        Row([Cell("Adjusted"), Cell(), number_cell(finding.value), Cell("Decides the verdict")], "chosen"),
        Row([Cell("Raw, without strata"), Cell(), number_cell(adjustment.raw_value)], "total"),
    ]
    for each in ranked[:most]:
        name = Cell(clipped(group_name(each.stratum), 90), remarks=["the worst stratum" if each == worst else ""])
        remarks = [] if each.value is None else [f"{group_name(each.highest)} above {group_name(each.lowest)}"]
        remarks.append(at_cut_off(each.cut_off))
        if each.lacks:
            more = f" and {len(each.lacks) - 1} more" if len(each.lacks) > 1 else ""
            remarks.append(f"lacks {group_name(each.lacks[0])}{more}")
        reading = Cell("✕ Beyond", remarks=remarks, tone="fail") if each.beyond_limit else Cell(remarks=remarks)
        rows.append(Row([name, count_cell(each.n), number_cell(each.value, bounds(each.low, each.high)), reading]))
    columns = [
        Column(f"By {' and '.join(finding.within)}"),
        Column("Answers" if finding.proxy else "Rows"),
        Column(measure_title(finding.measure).capitalize()),
        Column("Reading", kind="text"),
    ]
    return Table(columns, rows, len(ranked[most:]), "strata")


def group_tables(assessment: Assessment, most: int) -> list[Table]:
    """Return a table per grouping, of the groups that findings name and the largest, `most` in all.

    With several cut-offs, the tables of each follow. Of those between classes, which have tables of their own, only
    the ones that decide a requirement.
    """
    deciding = {None, *(finding.cut_off for finding in assessment.required)}
    shown = {at: own for at, own in assessment.at_cut_offs.items() if at in deciding or not isinstance(at, str)}
    return [table for at, own in shown.items() for table in _group_tables(own, most, at)]


def _group_tables(assessment: Assessment, most: int, cut_off: CutOff | None) -> list[Table]:
    shown, where = group_columns(assessment), {} if cut_off is None else {"cut_off": cut_off}
    weighted = assessment.overall.effective_n is not None

    def cells(figures: Figures, is_group: bool = True) -> list[Cell]:
        effective = f"{figures.effective_n or 0:,.0f}"
        sizes = [
            Cell(
                f"{figures.n:,}",
                remarks=[f"effective {effective}"] if figures.effective_n else [],
                values={"n": figures.n},
            )
        ]
        if weighted:
            sizes.append(Cell(effective, values={"effective_n": figures.effective_n}))
        return sizes + [
            _figure_cell(each, figures) if is_group or each.key != "impact_ratio" else Cell(short="-") for each in shown
        ]

    columns = [Column("Rows", "rows"), *([Column(None, "effective")] if weighted else []), *map(_figure_column, shown)]
    ungrouped = {tuple(figures.by): figures for figures in assessment.ungrouped}
    tables: list[Table] = []
    without_answers, has_total = unanswered(assessment), False
    for by, groups, hidden in _excerpts(assessment, most):
        if by in without_answers:
            tables += [estimated_group_table(assessment, by, most)] if cut_off is None else []
            continue
        rows, of_answers = [], assessment.has_probabilities(by)
        estimated = estimated_rates(assessment, by) if of_answers else []
        for each in groups:
            name = replace(
                group_cell(each.group, each.left_out),
                values={"by": group_name(by), "group": group_name(each.group), **where},
            )
            own = [name, *cells(each), *([expected_cell(each)] if of_answers else [])]
            rows.append(Row(own, values={**estimated_values(each, estimated), "left_out": each.left_out}))
        nameless = Cell("No answer", "(no answer)") if of_answers else Cell("Unknown, in no group", "(unknown)")
        if by in ungrouped:
            rows.append(Row([nameless, *cells(ungrouped[by], is_group=False)], "total"))
        elif unknown := assessment.rows - sum(each.n for each in assessment.groups if tuple(each.by) == by):
            rows.append(Row([nameless, count_cell(unknown)], "total"))  # the first release stored no more of them
        if not has_total:
            rows.append(Row([Cell("Everyone", "(all)"), *cells(assessment.overall, is_group=False)], "total"))
        table, has_total = Table([grouping_column(by, cut_off), *columns], rows, hidden), True
        if of_answers:
            first, _, *rest = table.columns
            sizes = Column("Answers", "answers"), Column("Rows", "expected rows", "expected")
            table = replace(table, columns=[first, sizes[0], *rest, sizes[1]], footnote=OF_ANSWERS)
        tables.append(table)
    return tables


def class_tables(assessment: Assessment, most: int) -> list[Table]:
    """Return a table per grouping with each class against the rest; none unless several classes were judged."""
    if not assessment.overall.classes:
        return []
    without_answers = unanswered(assessment)
    return [
        class_table(assessment, groups) for by, groups, _ in _excerpts(assessment, most) if by not in without_answers
    ]


def class_table(assessment: Assessment, groups: Sequence[GroupFigures]) -> Table:
    """Return each class's figures for everyone, and then for these groups of one grouping."""
    shown, by, rows = class_columns(assessment), groups[0].by, []
    for at, overall in enumerate(assessment.overall.classes):
        name = Cell(clipped(overall.name, 90), remarks=["everyone"])
        rows.append(Row([name, *(_figure_cell(column, overall) for column in shown)], "chosen", divider=at > 0))
        for each in groups:
            name = group_cell(each.group, each.left_out)
            values = {"by": group_name(by), "group": group_name(each.group), "class": overall.name, "n": each.n}
            name = replace(name, short=f"  {name.short or name.text}", values=values)
            cells = [name, *(_figure_cell(column, each.classes[at]) for column in shown)]
            rows.append(Row(cells, values={"error_rate": or_nan(each.error_rate), "left_out": each.left_out}))
    first = Column(f"Class, by {' and '.join(by)}", f"class, by {group_name(by)}")
    footnote = OF_ANSWERS if assessment.has_probabilities(by) else ""
    return Table([first, *map(_figure_column, shown)], rows, footnote=footnote)


def _excerpts(assessment: Assessment, most: int) -> list[tuple[Names, list[GroupFigures], int]]:
    return [
        (by, *excerpt(groups, most, named_groups(assessment, by), lambda group: group.n))
        for by, groups in by_grouping(assessment.groups).items()
    ]


def _figure_column(column: GroupColumn) -> Column:
    return Column(column.title, column.short, column.detail)


def _figure_cell(column: GroupColumn, figures: Figures | ClassFigures) -> Cell:
    value = column.value(figures)
    values = {column.key: or_nan(value)}
    if value is None and getattr(figures, "withheld", False):
        return Cell("withheld", values=values)
    if not column.is_rate:
        return replace(number_cell(value), values=values)
    interval = figures.intervals.get(column.key)
    remarks = [f"{100 * interval[0]:.1f} to {100 * interval[1]:.1f}"] if interval else []
    return Cell(percent(value), short_figure(value), remarks, bar=value, values=values)


def shift_tables(shifts: Sequence[ShareShift], most: int) -> list[Table]:
    """Return a table per grouping, with the groups whose share has shifted since training, and the largest."""
    columns, tables = list(map(Column, ("Share in training", "Share now", "Reading"))), []
    for by, own in by_grouping(shifts).items():
        groups, hidden = excerpt(own, most, (), lambda group: group.shifted + group.share)
        rows = []
        for each in groups:
            shares = (Cell(percent(share), bar=share) for share in (each.training_share, each.share))
            reading = Cell("! Shifted", tone="inconclusive") if each.shifted else Cell("no shift shown")
            rows.append(Row([group_cell(each.group), *shares, reading]))
        tables.append(Table([grouping_column(by), *columns], rows, hidden))
    return tables


def impossibility_table(assessment: Assessment) -> Table:
    """Return equalized odds beside predictive parity, with the range of base rates that sets them at odds."""
    gaps = {
        (finding.constraint, tuple(finding.by)): finding
        for finding in assessment.constraints
        if finding.measure == "gap" and finding.is_between_groups and finding.value is not None
    }
    rows = []
    for by, own in by_grouping(assessment.groups).items():
        odds, precision = gaps.get(("equalized_odds", by)), gaps.get(("predictive_parity", by))
        rates = [group.base_rate for group in own if group.base_rate is not None and not group.left_out]
        if odds and precision and rates and (len(by) == 1 or odds.required or precision.required):
            spread = Cell(f"{percent(min(rates))} to {percent(max(rates))}")
            rows.append(Row([Cell(" and ".join(by)), spread, finding_cell(odds), finding_cell(precision)]))
    gap_columns = (Column(title, detail="gap") for title in ("Equalized odds", "Predictive parity"))
    return Table([Column("By"), Column("Base rates"), *gap_columns], rows)
