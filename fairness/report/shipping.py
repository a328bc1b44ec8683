"""The tables of what would change if an audit's winner replaced the baseline."""

from fairness.report.cells import Cell, Column, Row, Table, count_cell, group_cell, grouping_column, number_cell
from fairness.report.excerpts import by_grouping, capitalised, clipped, excerpt
from fairness.results.movement import Movement, Moves
from fairness.results.shipping import Effect, Shipping
from fairness.results.shipping_wording import outcome_name
from fairness.results.terms import Terms
from fairness.results.wording import figure, group_label, percent, subject

MOST_ANSWERS = 12
_OTHER_GROUPS = "groups, in which fewer rows change"


def effect_tables(shipping: Shipping, terms: Terms, most: int) -> list[Table]:
    """Return a table per required grouping, of the `most` groups in which the most rows change, and of everyone."""

    def cells(effect: Effect) -> list[Cell]:
        shares = (effect.favourable_share, effect.outcome_rate)
        changes = (Cell(f"{percent(each.before)} → {percent(each.after)}") for each in shares)
        return [*map(count_cell, (effect.n, effect.gained, effect.lost)), *changes]

    columns = [
        *map(Column, ("Rows", "Gain", "Lose")),
        Column(capitalised(terms.favoured), detail="baseline → winner"),
        Column(f"Of them, {clipped(outcome_name(shipping), 90)}", detail="baseline → winner"),
    ]
    tables = []
    for by, own in by_grouping(shipping.groups).items():
        groups, hidden = excerpt(own, most, (), lambda group: group.gained + group.lost)
        rows = [Row([group_cell(each.group), *cells(each)]) for each in groups]
        rows.append(Row([Cell("Everyone"), *cells(shipping)], "chosen"))
        tables.append(Table([grouping_column(by), *columns], rows, hidden, _OTHER_GROUPS))
    return tables


def movement_tables(movement: Movement, most: int) -> list[Table]:
    """Return the same for classes, bands and amounts."""

    def cells(moves: Moves) -> list[Cell]:
        counts = [moves.changed] if moves.gained is None or moves.lost is None else [moves.gained, moves.lost]
        changes = [f"{percent(each.before)} → {percent(each.after)}" for each in moves.shares[:MOST_ANSWERS]]
        changes += [f"{figure(moves.mean.before)} → {figure(moves.mean.after)}"] if moves.mean else []
        return [*map(count_cell, (moves.n, *counts)), *map(Cell, changes)]

    titles = [clipped(name, 40) for name in movement.answers[:MOST_ANSWERS]] or ["Mean amount"]
    columns = [
        *map(Column, ("Rows", "Change") if movement.gained is None else ("Rows", "Gain", "Lose")),
        *(Column(title, detail="baseline → winner") for title in titles),
    ]
    more = len(movement.answers[MOST_ANSWERS:])
    footnote = f"The JSON result has the shares of {more} more." if more else ""
    tables = []
    for by, own in by_grouping(movement.groups).items():
        groups, hidden = excerpt(own, most, (), lambda group: group.changed)
        rows = [Row([group_cell(each.group), *cells(each)]) for each in groups]
        rows.append(Row([Cell("Everyone"), *cells(movement)], "chosen"))
        tables.append(Table([grouping_column(by), *columns], rows, hidden, _OTHER_GROUPS, footnote=footnote))
    return tables


def widened_table(shipping: Shipping, terms: Terms, most: int) -> Table:
    """Return the first `most` of the gaps that are measurably wider under the winner."""
    rows = []
    for gap in shipping.widened[:most]:
        ends = " above ".join(clipped(group_label(gap.by, end), 90) for end in (gap.highest, gap.lowest))
        between = Cell(ends, remarks=[f"in the {terms.rate(gap.rate)}"])
        rows.append(Row([Cell(subject(gap)), number_cell(gap.before), number_cell(gap.after), between]))
    columns = [*map(Column, ("Gap", "Baseline", "Winner")), Column("Between", kind="text")]
    return Table(columns, rows, len(shipping.widened[most:]), "gaps")
