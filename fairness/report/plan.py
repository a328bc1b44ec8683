"""A plan as terminal text."""

from collections.abc import Iterator

from fairness.report.cells import Cell, Column, Row, Table, group_cell, number_cell, requirement_key
from fairness.report.terminal import paragraph, table_text
from fairness.results.plan import AnswerPlan, PilotPlan, Plan, PlannedLimit, RowUse
from fairness.results.wording import ESTIMATES_ASSUME, group_name, percent

_AUDITS: dict[RowUse, str] = {
    "training": "trains a model",
    "inferring_groups": "repairs a given model, inferring groups",
    "thresholds": "repairs a given model otherwise",
}
_OF_A_LIMIT = "requirement", "measure", "value", "limit", "to show"
_PREMISES = {
    "answers": "It takes the rates that the pilot's answers show for the true ones, though they are uncertain.",
    "stated": "It takes one row a person, and the probabilities to tell as much under each decision as overall.",
    **{
        name: f"It takes the {name} estimate for the truth, which assumes that {text}. Plan again with some answers."
        for name, text in ESTIMATES_ASSUME.items()
    },
}


def plan_text(plan: Plan) -> str:
    """Return a plan as its answer, tables of the groups, the limits and whole audits, and what it rests on."""
    blocks = ["\n".join(map(paragraph, _answer(plan)))]
    for by in dict.fromkeys(tuple(group.by) for group in plan.groups):
        own = [each for each in plan.groups if tuple(each.by) == by]
        rows = [[group_cell(each.group), Cell(percent(each.share)), _rows_cell(each.rows)] for each in own]
        blocks.append(_table([group_name(by), "share", "rows"], rows))
    rows = [[*_limit_cells(each), _rows_cell(each.rows)] for each in plan.limits]
    blocks.append(_table([*_OF_A_LIMIT, "rows for it alone"], rows))
    if plan.audits:
        rows = [
            [Cell(_AUDITS[each.development]), Cell(f"{each.test_share:.0%}"), _rows_cell(each.rows)]
            for each in plan.audits
        ]
        rows.append([Cell("only judges a given model"), Cell("100%"), _rows_cell(plan.rows)])
        blocks.append(_table(["a whole audit that", "judges", "and so needs"], rows))
    blocks.append("\n".join(paragraph(note, "Note: ") for note in _notes(plan)))
    return "\n\n".join(filter(None, blocks))


def answer_plan_text(plan: AnswerPlan) -> str:
    """Return a plan of answers as its number, a table of the limits, and what it rests on."""
    power = f"a chance of {plan.power * 100:g}%"
    if plan.answers is None:
        answer = f"The rates are on a limit, or so near it that no number of answers has {power} to settle it."
    elif plan.answers > plan.rows:
        answer = (
            f"Answers from all {plan.rows:,} rows would be too few. About {plan.answers:,} rows that all answer show a "
            f"{plan.to} with {power}."
        )
    else:
        drawn = f"drawn at random from the {plan.rows:,} rows"
        answer = f"{plan.answers:,} true answers, {drawn}, show a {plan.to} with {power}."
    answer += f" The pilot has {plan.answers_now:,}." if plan.answers_now else ""
    rows = [[*_limit_cells(each), _rows_cell(each.answers)] for each in plan.limits]
    notes = [_PREMISES[name] for name in dict.fromkeys(each.assuming for each in plan.limits)]
    notes.append("Follow up until all who were drawn have answered, and judge with blanks: sampled.")
    if plan.planned_audits > 1:
        notes.append(f"{plan.planned_audits} planned audits share the chance of a wrong pass. This is for each.")
    if plan.unplanned:
        notes.append(f"This leaves out the limits by {' and '.join(plan.unplanned)}. Plan those without --probability.")
    table = _table([*_OF_A_LIMIT, "answers for it alone"], rows)
    return "\n\n".join([paragraph(answer), table, "\n".join(paragraph(note, "Note: ") for note in notes)])


def _limit_cells(each: PlannedLimit) -> list[Cell]:
    value, limit = number_cell(each.value), Cell(f"{each.limit:g}")
    return [Cell(requirement_key(each)), Cell(each.measure), value, limit, Cell(each.to)]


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
