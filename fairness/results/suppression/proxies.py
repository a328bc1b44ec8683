"""Small-cell suppression of what the probabilities of the groups add to an assessment."""

from collections.abc import Callable, Mapping
from math import ceil, floor, log10

from fairness.constraints import MEAN_AMOUNT, MEAN_ERROR, RATES, Measure
from fairness.results.amounts import AmountScale
from fairness.results.assessment import GroupFigures
from fairness.results.proxy import Estimate, GroupMatch, ProxyMatch

Groups = Mapping[tuple[str, ...], GroupFigures]  # of one grouping, by name


def round_step(share: float) -> float:
    """Return the least of 1, 2 or 5 times a power of ten that is at least `share`."""
    power = 10.0 ** floor(log10(share))
    return next(each * power for each in (1, 2, 5, 10) if each * power >= share)


def written_estimate(
    estimate: Estimate, groups: Groups, min_cell: int, measure: Measure, scale: AmountScale | None
) -> Estimate | None:
    """Return an estimate from the probabilities, where some figures of the same rows are withheld.

    The groups' estimates add up to everyone's figure, so each is rounded to what twice `min_cell` of its people make.
    """
    few = {name for name, each in groups.items() if each.likely_people}
    ends = [tuple(end) for end in (estimate.highest, estimate.lowest) if end]
    if any(name in ends or not groups[name].left_out for name in few):  # the bounds are of every judged group
        return None
    unit = _reach(estimate, scale)

    def step(name: tuple[str, ...], whole: float) -> float:
        return round_step(whole * min(2 * min_cell / (groups[name].expected or 1), 1.0))

    def rounded(value: float, low: float, high: float, by: float) -> dict[str, float]:
        ways: dict[str, tuple[Callable[[float], int], float]] = {
            "value": (round, value), "low": (floor, low), "high": (ceil, high)
        }  # fmt: skip
        return {name: round(way(number / by) * by, 12) for name, (way, number) in ways.items()}

    shown = [
        each.but(**rounded(each.value, each.low, each.high, step(tuple(each.group), unit)))
        for each in estimate.groups
        if tuple(each.group) not in few
    ]
    if scale and estimate.rate == MEAN_AMOUNT and measure != "gap":  # in the units of that measure
        unit /= (max(abs(each.value) for each in estimate.groups) if measure == "ratio" else scale.amounts.typical) or 1
    own = max(step(name, unit) for name in ends or groups)
    return estimate.but(groups=shown, **rounded(estimate.value, estimate.low, estimate.high, own))


def _reach(estimate: Estimate, scale: AmountScale | None) -> float:
    """How far one person's value may lie from another's."""
    if any(estimate.rate == rate.name for rate in RATES):
        return 1.0
    span = scale and {MEAN_AMOUNT: scale.amounts, MEAN_ERROR: scale.errors}.get(estimate.rate)
    return (span.high - span.low if span else 4 * max(abs(each.value) for each in estimate.groups)) or 1.0


def written_match(match: ProxyMatch, groups: Groups, min_cell: int, rounds: bool) -> ProxyMatch:
    """Return the match without what would tell of a few people's probabilities. It `rounds` the expected rows."""
    # Only the rows that have both an answer and probabilities are compared.
    both = match.answers - (match.without_probabilities - match.without_either)

    def people(group: GroupMatch) -> int:
        counted = groups[tuple(group.group)].people or group.answers
        return min(counted, round(both * (group.answered_share or 0)) or counted)

    sizes = list(map(people, match.groups))
    written = [each.but(expected=round(each.expected)) if rounds else each for each in match.groups]
    if min(both, sum(sizes)) < min_cell:
        bare = [GroupMatch(group=each.group, expected=each.expected, answers=each.answers) for each in written]
        return match.but(groups=bare, likeliest_right=None, answers_are_uneven=False)
    written = [
        each.but(auc=None, explained=None) if min(size, sum(sizes) - size) < min_cell else each
        for each, size in zip(written, sizes, strict=True)
    ]
    return match.but(groups=written)
