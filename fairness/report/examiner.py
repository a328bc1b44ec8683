"""The examiner's table, for a page or the terminal, and as a CSV file."""

from collections.abc import Sequence
from dataclasses import replace

from fairness.report.cells import Cell, Column, Row, Table, count_cell, group_cell, grouping_column, number_cell
from fairness.report.csv_text import csv_text
from fairness.report.excerpts import excerpt
from fairness.results.group_comparison import NOT_A_VERDICT, GroupComparison, StratifiedTest
from fairness.results.wording import figure, group_name, percent, signed

CSV_NAME = "comparisons.csv"
LEAST_P_SHOWN = 0.0001
_BASES = {
    None: "",
    "answers": (
        "This table is of those who answered alone. It is corrected for the others only if the answers are declared "
        "as sampled, and there are some for every decision."
    ),
    "corrected": (
        "The counts are of those who answered. The other figures are corrected with the probabilities to stand for all "
        "rows, and a shortfall is an estimate. Fisher's, the Mantel-Haenszel and the Breslow-Day test and the SMD of "
        "scores need a plain sample, and are not given."
    ),
}


def examiner_tables(comparisons: Sequence[GroupComparison], most: int) -> list[Table]:
    """Return a table for each grouping and reference, of the lowest ratio and the largest groups, `most` in all."""
    together: dict[object, list[GroupComparison]] = {}
    for each in comparisons:
        within = each.stratified and tuple(each.stratified.within)
        together.setdefault((tuple(each.by), tuple(each.reference), within, each.cut_off), []).append(each)
    of_amounts = any(each.mean is not None for each in comparisons)
    return [(_amount_table if of_amounts else _table)(rows, most) for rows in together.values()]


def _amount_table(comparisons: Sequence[GroupComparison], most: int) -> Table:
    first = next((each for each in comparisons if not each.withheld), comparisons[0])
    lowest = min(comparisons, key=lambda each: float("inf") if each.difference is None else each.difference)
    shown, hidden = excerpt(comparisons, most, [tuple(lowest.group)], lambda each: each.n)
    columns = [
        grouping_column(first.by),
        *(Column(title, title.lower()) for title in (_counted(first), "Mean", "Median")),
        Column("Difference", "difference", "negative is worse"),
        Column("Ratio", "ratio", "of the means"),
        Column("SMD", "SMD"),
        Column("p", "p", "Welch's"),
    ]
    if first.stratified:
        within = f"within {' and '.join(first.stratified.within)}"
        columns += [Column("Difference", f"difference {within}", within), Column("p", "its p", within)]
    rows = [_reference_row(first, _amounts(first.reference_n, first.reference_mean, first.reference_median))]
    for each in shown:
        cells = [group_cell(each.group, each.left_out), *_amounts(each.n, each.mean, each.median)]
        if not each.withheld:
            cells += [_signed_cell(each.difference), number_cell(each.ratio), _signed_cell(each.smd)]
            cells.append(_p_cell(each.p_value))
        if test := each.stratified:
            cells += [Cell("withheld")] if test.withheld else [_signed_cell(test.difference), _p_cell(test.p_value)]
        rows.append(Row(cells))
    return Table(columns, rows, hidden, footnote=_footnote(first))


def _footnote(first: GroupComparison) -> str:
    if first.withheld and first.basis == "corrected":
        return "The corrected figures are withheld, since they would tell of a group with very few answers."
    return _BASES[first.basis]


def _counted(comparison: GroupComparison) -> str:
    return "Answers" if comparison.basis else "People"


def _amounts(people: int, mean: float | None, median: float | None) -> list[Cell]:
    return [count_cell(people), *([Cell("withheld")] if mean is None else map(number_cell, (mean, median)))]


def _signed_cell(value: float | None) -> Cell:
    return Cell("n/a" if value is None else signed(value))


def _reference_row(first: GroupComparison, figures: Sequence[Cell]) -> Row:
    name = group_cell(first.reference).text
    role = "reference" if first.reference_is == "named" else "reference, as the most favoured"
    return Row([Cell(name, f"{name} (reference)", [role]), *figures], "chosen")


def _table(comparisons: Sequence[GroupComparison], most: int) -> Table:
    first = next((each for each in comparisons if not each.withheld), comparisons[0])
    lowest = min(comparisons, key=lambda each: float("inf") if each.ratio is None else each.ratio)
    shown, hidden = excerpt(comparisons, most, [tuple(lowest.group)], lambda each: each.n)
    has_smd = any(each.smd is not None for each in comparisons)
    columns = [
        grouping_column(first.by, first.cut_off),
        *(Column(title, title.lower()) for title in (_counted(first), "Favourable")),
        Column("Rate", "corrected rate", "corrected") if first.basis == "corrected" else Column("Rate", "rate"),
        Column("Difference", "difference", "in points"),
        Column("Impact ratio", "ratio (interval)"),
        Column("z", "z"),
        Column("p", "p", "Fisher's exact" if first.test == "fisher_exact" else "of z"),
        Column("Shortfall", "shortfall at its rate", "at the reference's rate"),
    ]
    if has_smd:
        columns.append(Column("SMD", "SMD", "of the scores"))
    if first.stratified:
        within = f"within {' and '.join(first.stratified.within)}"
        columns.append(Column("Odds ratio", f"odds ratio {within}", within))
        columns += [Column("p", "MH p", "Mantel-Haenszel"), Column("p", "Breslow-Day p", "Breslow-Day")]
    rows = [_reference_row(first, _counts(first.reference_n, first.reference_favourable, first.reference_rate))]
    for each in shown:
        cells = [group_cell(each.group, each.left_out), *_counts(each.n, each.favourable, each.rate)]
        if each.difference is not None:
            shortfall = Cell("withheld" if each.shortfall is None else f"{each.shortfall:,.1f}")
            z = Cell("n/a" if each.z is None else f"{each.z:.2f}")
            p = _p_cell(each.p_value, "of z" if each.test == "z" != first.test else "")
            cells += [Cell(f"{100 * each.difference:+.1f}"), _ratio_cell(each), z, p, shortfall]
            cells += [_signed_cell(each.smd)] if has_smd else []
            cells += _stratified_cells(each.stratified) if each.stratified else []
        rows.append(Row(cells))
    return Table(columns, rows, hidden, footnote=_footnote(first))


def _counts(people: int, favourable: int | None, rate: float | None) -> list[Cell]:
    if favourable is None:
        return [count_cell(people), Cell("withheld")]
    return [count_cell(people), count_cell(favourable), Cell(percent(rate))]


def _with_interval(value: float | None, low: float | None, high: float | None) -> Cell:
    if low is None:
        return number_cell(value)
    between = f"{figure(low)} or more" if high is None else f"{figure(low)} to {figure(high)}"
    return Cell(figure(value), f"{figure(value)} ({between})", [between])


def _ratio_cell(each: GroupComparison) -> Cell:
    cell = _with_interval(each.ratio, each.ratio_low, each.ratio_high)
    return replace(cell, remarks=[*cell.remarks, "below four-fifths"]) if each.below_four_fifths else cell


def _p_cell(p_value: float | None, remark: str = "") -> Cell:
    if p_value is None:
        return Cell("n/a", "-")
    return Cell(f"<{LEAST_P_SHOWN}" if p_value < LEAST_P_SHOWN else f"{p_value:.4f}", remarks=[remark])


def _stratified_cells(test: StratifiedTest) -> list[Cell]:
    if test.withheld:
        return [Cell("withheld")]
    odds = _with_interval(test.odds_ratio, test.odds_ratio_low, test.odds_ratio_high)
    return [odds, _p_cell(test.p_value), _p_cell(test.homogeneity_p_value)]


def flat_row(comparison: GroupComparison) -> dict[str, object]:
    """Return a comparison with one value per column: names are joined, and the stratified test has a prefix."""
    tested = comparison.stratified.model_dump() if comparison.stratified else dict.fromkeys(StratifiedTest.model_fields)
    fields = comparison.model_dump(exclude={"stratified"}) | {f"stratified_{key}": each for key, each in tested.items()}
    return {key: group_name(value) if isinstance(value, list) else value for key, value in fields.items()}


def examiner_csv(comparisons: Sequence[GroupComparison]) -> str:
    """Return every comparison as CSV text. The first row's note says what a p-value is not."""
    rows = [flat_row(each) | {"note": None if at else NOT_A_VERDICT} for at, each in enumerate(comparisons)]
    return csv_text([list(rows[0]), *(list(row.values()) for row in rows)])
