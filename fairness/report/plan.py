"""A plan as terminal text."""

from collections.abc import Iterator

from fairness.report.cells import Cell, Column, Row, Table, group_cell, number_cell, requirement_key
from fairness.report.terminal import paragraph, table_text
from fairness.results.plan import PilotPlan, Plan, RowUse
from fairness.results.wording import group_name, percent

_AUDITS: dict[RowUse, str] = {
    "training": "trains a model",
    "inferring_groups": "repairs a given model, inferring groups",
    "thresholds": "repairs a given model otherwise",
}


def plan_text(plan: Plan) -> str:
    """Return a plan as its answer, tables of the groups, the limits and whole audits, and what it rests on."""
    blocks = ["\n".join(map(paragraph, _answer(plan)))]
    for by in dict.fromkeys(tuple(group.by) for group in plan.groups):
        own = [each for each in plan.groups if tuple(each.by) == by]
        rows = [[group_cell(each.group), Cell(percent(each.share)), _rows_cell(each.rows)] for each in own]
        blocks.append(_table([group_name(by), "share", "rows"], rows))
    rows = [
        [
            Cell(requirement_key(each)), Cell(each.measure), number_cell(each.value), Cell(f"{each.limit:g}"),
            Cell(each.to), _rows_cell(each.rows),
        ]
        for each in plan.limits
    ]  # fmt: skip
    blocks.append(_table(["requirement", "measure", "value", "limit", "to show", "rows for it alone"], rows))
    if plan.audits:
        rows = [
            [Cell(_AUDITS[each.development]), Cell(f"{each.test_share:.0%}"), _rows_cell(each.rows)]
            for each in plan.audits
        ]
        rows.append([Cell("only judges a given model"), Cell("100%"), _rows_cell(plan.rows)])
        blocks.append(_table(["a whole audit that", "judges", "and so needs"], rows))
    blocks.append("\n".join(paragraph(note, "Note: ") for note in _notes(plan)))
    return "\n\n".join(filter(None, blocks))


def _table(headings: list[str], rows: list[list[Cell]]) -> str:
    return table_text(Table([Column(None, heading) for heading in headings], list(map(Row, rows))))


def _rows_cell(rows: int | None) -> Cell:
    return Cell("-" if rows is None else f"{rows:,}")


def _answer(plan: Plan) -> Iterator[str]:
    whose, power = "The pilot's" if plan.pilot else "These", f"{plan.power * 100:g}%"
    if plan.to == "fail":
        yield f"{whose} rates are beyond the limits. If they are the true ones, no number of rows shows a pass."
    if plan.rows:
        noise = ", allowing for the pilot's own noise" if plan.pilot else ""
        yield f"{plan.rows:,} judged rows show a {plan.to} with a chance of {power}{noise}."
    elif plan.pilot:
        yield (
            f"The pilot cannot promise a {plan.to} with a chance of {power}: however many rows are judged, the chance "
            f"is about {plan.pilot.best_chance:.0%}."
        )
    else:
        yield f"These rates are on a limit, or so near it that no number of rows has a chance of {power} to settle it."
    if plan.pilot:
        yield from _of_pilot(plan, plan.pilot)
    if plan.rows and plan.rows_each and (total := plan.rows_each * len(plan.groups)) < 0.9 * plan.rows:
        yield f"If you can collect by group, {plan.rows_each:,} of each are enough: {total:,} in all."
    if plan.rows_if_equal and (plan.to, plan.rows) != ("pass", plan.rows_if_equal):
        yield f"A model with the same rates in every group would need {plan.rows_if_equal:,} rows to pass."


def _of_pilot(plan: Plan, pilot: PilotPlan) -> Iterator[str]:
    if pilot.rows_if_exact and pilot.rows_if_exact != plan.rows:
        yield f"If the rates in its {pilot.rows:,} rows were exact, {pilot.rows_if_exact:,} would do."
    if pilot.rows_to_settle and not plan.rows:
        yield f"{pilot.rows_to_settle:,} judged rows would give a verdict, one way or the other, with that chance."


def _notes(plan: Plan) -> Iterator[str]:
    if plan.planned_audits > 1:
        yield f"{plan.planned_audits} planned audits share the chance of a wrong pass. These are the rows of each."
    if plan.pilot is None:
        yield "The plan takes one row a person, and no blanks or weights. A pilot file can show what those cost."
        return
    yield "The rows are new ones, besides the pilot's. They are taken to be drawn as the pilot's were."
    yield from (f"The pilot lacks more than rows. {obstacle}" for obstacle in plan.pilot.obstacles)
