"""The effective cut-offs of a rule that treats groups differently, on the scale of its score.

They are found by asking the rule itself about scores, down to neighbouring floating-point numbers. So they undo any
calibration, and hold for tied scores too.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, pairwise, product
from math import floor, log10

import numpy as np
from scipy.special import expit

from fairness.data.arrays import Bools, Floats, Ints
from fairness.model.inputs import probabilities, steady
from fairness.model.rule_inputs import Groups, calibration_of, chance_input, group_input
from fairness.model.rules import Frontier, GroupThresholds, Rule, selects
from fairness.model.scorer import Table
from fairness.results.rule import CutOffs, ScoreRange
from fairness.results.wording import group_name

MOST_ROWS = 200
GRID_POINTS, SUBDIVISIONS = 1000, 64
DIGITS = 6
VARIES = -1.0  # stands for a chance that rises or falls with the score
OF_TWO_GROUPS, OF_MORE_GROUPS = (0.0, 0.25, 0.5, 0.75, 1.0), (0.5, 1.0)  # the chances that are shown

# From the probability of a positive label, the chance of the positive decision, and whether it varies with it there.
Chance = Callable[[Floats], tuple[Floats, Bools | bool]]


def by_group(rule: Frontier | GroupThresholds, groups: Groups) -> list[CutOffs]:
    """Return the cut-offs of each combination of groups that a row can have, those with blanks last."""
    used = [effect.by for effect in rule.scorer.effects] if isinstance(rule, Frontier) else [rule.by]
    found = []
    # One grouping takes a row per group. The rule on several has its formula, where the table is cut short.
    for codes in islice(_combinations({by: groups[by] for by in used}), MOST_ROWS if len(used) > 1 else None):
        named = {by: groups[by][code] if code >= 0 else None for by, code in codes.items()}
        inputs = {group_input(by): group_name(group) if group else None for by, group in named.items()}
        who = ", ".join(f"{' / '.join(by)} is {group_name(group) if group else 'blank'}" for by, group in named.items())
        found.append(_cut_offs(rule, _for_groups(rule, codes), inputs, who))
    return found


def by_chance(rule: Frontier, groups: Groups, people: Mapping[tuple[str, ...], Ints]) -> list[CutOffs]:
    """Return the cut-offs at some estimated chances of each group.

    `people` has each person's group, by grouping. The chances of the other groups are their shares in a mix of those
    inside the group and those outside it, so that groupings with a column in common agree.
    """
    used, found = [effect.by for effect in rule.scorer.effects], list[CutOffs]()

    def shares(by: tuple[str, ...], among: Bools) -> Floats:
        counts = np.bincount(people[by][among] + 1, minlength=len(groups[by]) + 1)[1:]
        own: Floats = counts / max(counts.sum(), 1)
        return own

    for by in used:
        count = len(groups[by])
        for code, chance in product([0], OF_TWO_GROUPS) if count == 2 else product(range(count), OF_MORE_GROUPS):
            inside, outside = people[by] == code, (people[by] != code) & (people[by] >= 0)
            if inside.any() and len(found) < MOST_ROWS:
                chances = [chance * shares(key, inside) + (1 - chance) * shares(key, outside) for key in used]
                names = (chance_input(key, group) for key in used for group in groups[key])
                inputs = dict(zip(names, np.concatenate(chances).tolist(), strict=True))
                who = f"{chance:.0%} chance that {' / '.join(by)} is {group_name(groups[by][code])}"
                found.append(_cut_offs(rule, _for_memberships(rule, chances), inputs, who))
    return found


def _combinations(groups: Groups) -> Iterator[dict[tuple[str, ...], int]]:
    """The codes of the groups that go together; -1 where a column of the grouping is blank."""
    values: dict[str, dict[str | None, None]] = {}
    for by, names in groups.items():
        for at, column in enumerate(by):
            values.setdefault(column, {}).update(dict.fromkeys(name[at] for name in names))
    known = {by: {name: code for code, name in enumerate(names)} for by, names in groups.items()}
    seen = set()
    for blanks in product((False, True), repeat=len(values)):
        for cells in product(*([None] if blank else own for blank, own in zip(blanks, values.values(), strict=True))):
            row = dict(zip(values, cells, strict=True))
            joint = {by: tuple(cell for column in by if (cell := row[column]) is not None) for by in groups}
            if all(len(name) < len(by) or name in known[by] for by, name in joint.items()):  # else it is refused
                codes = {by: known[by].get(name, -1) for by, name in joint.items()}
                if (key := tuple(codes.values())) not in seen:
                    seen.add(key)
                    yield codes


def _for_groups(rule: Frontier | GroupThresholds, codes: Mapping[tuple[str, ...], int]) -> Chance:
    if isinstance(rule, GroupThresholds):
        return lambda scores: (steady(rule.chance_at(scores, np.full(len(scores), codes[rule.by]))), False)
    own = [codes[each.by] for each in rule.scorer.effects]
    return _on_table(
        rule, lambda scores: rule.scorer.table_for_groups(scores, [np.full(len(scores), at) for at in own])
    )


def _for_memberships(rule: Frontier, memberships: Sequence[Floats]) -> Chance:
    return _on_table(
        rule, lambda scores: rule.scorer.table_at(scores, [np.tile(each, (len(scores), 1)) for each in memberships])
    )


def _on_table(rule: Frontier, table_of: Callable[[Floats], Table]) -> Chance:
    def chance(scores: Floats) -> tuple[Floats, Bools]:
        table = table_of(scores)
        steps = np.array([selects(*each, table) for each in zip(rule.costs, rule.softness, strict=True)], dtype=float)
        return steady(rule.chance_at(table)), np.any((steps > 0) & (steps < 1), axis=0)

    return chance


def _cut_offs(rule: Rule, chance: Chance, inputs: Mapping[str, str | float | None], who: str) -> CutOffs:
    ranges, blank = score_ranges(rule, chance), None
    if calibration := calibration_of(rule):
        blank = float(chance(probabilities(calibration, np.array([[np.nan]]))[:, 1])[0][0])
    words = describe_ranges(ranges)
    if blank:
        words += ", or blank" + _by_draw(blank)
    return CutOffs(inputs=dict(inputs), who=who, ranges=ranges, blank_chance=blank, words=words)


def score_ranges(rule: Rule, chance: Chance) -> list[ScoreRange]:
    """Return the ranges of the rule's score that have any chance of the positive decision."""
    if calibration := calibration_of(rule):
        knots = calibration.knots_
        grid = np.interp(np.linspace(0, len(knots) - 1, GRID_POINTS), np.arange(len(knots)), knots)
    else:
        grid = np.r_[0.0, expit(np.linspace(-8, 8, GRID_POINTS)), 1.0]

    def at(scores: Floats) -> Floats:
        chances, varies = chance(probabilities(calibration, scores[:, None])[:, 1] if calibration else scores)
        return np.where(varies, VARIES, chances)

    states = at(grid)
    starts: list[tuple[float | None, float]] = [(None, states[0])]
    for cell in np.flatnonzero(np.diff(states)):
        start, state = grid[cell], states[cell]
        while state != states[cell + 1]:  # a narrow range may begin and end between two points of the grid
            start, state = _next_change(at, start, grid[cell + 1], state, states[cell + 1])
            starts.append((start, state))
    return [
        ScoreRange(low=low, high=high, chance=None if state == VARIES else state)
        for (low, state), (high, _) in pairwise([*starts, (None, 0.0)])
        if state
    ]


def _next_change(
    at: Callable[[Floats], Floats], low: float, high: float, before: float, after: float
) -> tuple[float, float]:
    """The lowest score above `low` whose chance is not `before`, and its chance. That of `high` is `after`."""
    while np.nextafter(low, high) < high:
        scores = np.linspace(low, high, SUBDIVISIONS + 1)
        states = np.r_[before, at(scores[1:-1]), after]
        first = int((states != before).argmax())
        low, high, after = scores[first - 1], scores[first], states[first]
    return float(high), float(after)


def describe_ranges(ranges: Sequence[ScoreRange]) -> str:
    """Return ranges of the score in words, such as "at least 620"."""
    parts = []
    for each in reversed(ranges):
        low = None if each.low is None else _edge(each.low, "at least", "above")
        high = None if each.high is None else _edge(each.high, "below", "at most")
        ends = [f"{word} {number}" for word, number in filter(None, (low, high))]
        if low and high and low[1] == high[1]:
            ends = [f"{'exactly' if (low[0], high[0]) == ('at least', 'at most') else 'about'} {low[1]}"]
        parts.append((" and ".join(ends) or "any value") + _by_draw(each.chance))
    return ", or ".join(parts) or "no value"


def _edge(edge: float, if_reached: str, if_short: str) -> tuple[str, str]:
    """An edge rounded, with the word that puts a score of just that round number on the right side of it."""
    digits = max(DIGITS, floor(log10(abs(edge) or 1)) + 3)
    rounded = float(f"{round(edge, 15):z.{digits}g}")
    return if_reached if rounded >= edge else if_short, f"{rounded:,.{digits}g}"


def _by_draw(chance: float | None) -> str:
    if chance is None:
        return " (by a draw, with the chance that the formula gives)"
    return "" if chance >= 1 else f" (by a draw, with a chance of {chance:.4g})"
