"""The frontier method's rule as a formula, and the instructions for working it out."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from fairness.data.arrays import Floats
from fairness.model.rule_inputs import SCORE, Groups, calibration_of, chance_input, group_input
from fairness.model.rules import Frontier
from fairness.results.rule import Formula, GroupTerm, Linear, Step

ROUNDING_NOISE = 1e-9  # as `selects` takes off every margin


def formula_of(rule: Frontier, groups: Groups) -> Formula:
    """Return the rule's coefficients. An intercept and a slope that only one grouping shares go into its groups'."""
    effects, calibration = rule.scorer.effects, calibration_of(rule)
    infers = not rule.scorer.reads_groups
    terms = [
        GroupTerm(
            by=list(effect.by),
            group=list(group),
            input=chance_input(effect.by, group) if infers else group_input(effect.by),
            intercept=effect.intercepts[code] + infers * effect.intercept,
            slope=effect.slopes[code] + infers * effect.slope,
            membership_slope=effect.membership_slopes[code] if infers else 0.0,
        )
        for effect in effects
        for code, group in enumerate(groups[effect.by])
    ]
    steps = [
        Step(weight=weight, margin=_linear(-costs, -ROUNDING_NOISE), width=_linear(soft) if soft.any() else None)
        for weight, costs, soft in zip(rule.weights, rule.costs, rule.softness, strict=True)
    ]
    return Formula(
        infers_groups=infers,
        calibration=np.column_stack([calibration.knots_, calibration.chances_]).tolist() if calibration else [],
        intercept=0.0 if infers else effects[0].intercept,
        slope=0.0 if infers else effects[0].slope,
        groups=terms,
        steps=steps,
    )


def _linear(prices: Floats, shift: float = 0.0) -> Linear:
    """The prices of P(no) and P(yes), overall and in each group, in terms of P(yes) alone."""
    constants, slopes = prices[::2].tolist(), (prices[1::2] - prices[::2]).tolist()
    return Linear(
        constant=constants[0] + shift, slope=slopes[0], group_constants=constants[1:], group_slopes=slopes[1:]
    )


def formula_instructions(formula: Formula) -> Iterator[str]:
    """Yield the steps from a row's inputs to its chance of the positive decision."""
    numbered = list(enumerate(formula.groups, 1))
    if formula.calibration:
        yield f"p = {SCORE} on the calibration table: interpolate, and keep the last value past an end. A blank is 0."
    else:
        yield f"p = {SCORE}"
    yield "z = ln(r / (1 - r)), where r = 0.001 + 0.998 p. Below, expit(x) is 1 / (1 + exp(-x))."
    if formula.infers_groups:
        yield "; ".join(f"m{at} = {term.input}" for at, term in numbered)
        groupings = [list(own) for _, own in groupby(numbered, key=lambda pair: pair[1].by)]
        for own in groupings:
            shared = [(term.membership_slope, f"m{at}") for at, term in own]
            yield from (
                f"q{at} = expit({_sum([(term.intercept, ''), (term.slope, 'z'), *shared])})" for at, term in own
            )
        total = " + ".join(f"m{at} q{at}" for at, _ in numbered)
        yield f"q = {total}" if len(groupings) == 1 else f"q = ({total}) / {len(groupings)}"
    else:
        cases = "; ".join(f"m{at} = 1 if {term.input} is {' / '.join(term.group)}" for at, term in numbered)
        yield f"{cases}. Otherwise each is 0."
        own_terms = (each for at, term in numbered for each in ((term.intercept, f"m{at}"), (term.slope, f"m{at} z")))
        yield f"q = expit({_sum([(formula.intercept, ''), (formula.slope, 'z'), *own_terms])})"
    parts = []
    for at, step in enumerate(formula.steps, 1):
        yield f"margin{at} = {_written(step.margin, formula.infers_groups)}"
        if step.width:
            yield f"width{at} = {_written(step.width, formula.infers_groups)}, and at least 1e-12"
        share = f"(margin{at} / width{at}, kept from 0 to 1)" if step.width else f"(1 if margin{at} > 0, else 0)"
        parts.append((step.weight, share))
    yield f"chance = {_sum(parts)}"


def _written(linear: Linear, infers_groups: bool) -> str:
    terms = [(linear.constant, ""), (linear.slope, "q")]
    for at, (constant, slope) in enumerate(zip(linear.group_constants, linear.group_slopes, strict=True), 1):
        terms += [(constant, f"m{at}"), (slope, f"m{at} q{at if infers_groups else ''}")]
    return _sum(terms)


def _sum(terms: Iterable[tuple[float, str]]) -> str:
    """Coefficients with their variables, such as "0.5 - 2 z"."""
    written = (f"{number:.8g} {name}".strip().removeprefix("1 ") for number, name in terms if number)
    return " + ".join(written).replace("+ -", "- ") or "0"
