"""Describe a rule that prices each answer by group."""

from collections.abc import Iterator

import numpy as np

from fairness.data.arrays import Floats
from fairness.model.inputs import Inputs
from fairness.model.priced import Priced, PricedAmounts, PricedClasses
from fairness.model.rule_inputs import SCORE, calibration_of, chance_input, group_input, label_input
from fairness.model.served import Model
from fairness.results.rule import PriceLine, PriceTable, RuleDescription

MOST_EXAMPLES = 6  # groups
HALVINGS = 60
_BY_POSITION = (
    "Number the answers from 0, and take b, the one that is worth most. Let u and v be its lead over the best before "
    "it and the best after it, or over 0 if there is none. Then answer k is worth -(k - b - (u - v) / (u + v) / 2)^2."
)


def describe_prices(rule: Priced, model: Model) -> RuleDescription:
    """Return the rule's table of prices, and how to redo an answer with it."""
    columns = " and ".join(dict.fromkeys(column for each in rule.memberships for column in each.by))
    known = f"the chance of each group of {columns}, which the model estimates" if rule.inferred else columns
    table = PriceTable(answers=_answers(rule, model), lines=list(_lines(rule, model)))
    paid = (
        "The JSON result has the table of prices. Each line has a weight: 1 for everyone; for a group, "
        + ("its estimated chance" if rule.inferred else "1 if the row is in it and otherwise 0")
        + (", times the line's `label` weight" if rule.by_label else "")
        + ". An answer's price is the weighted sum of its column."
    )
    if isinstance(rule, PricedAmounts):
        table = table.but(typical=rule.typical)
        sentence = f"The baseline's amount is moved by an allowance that depends on that amount and on {known}."
        instructions = [paid, *_amount_steps(rule)]
    else:
        assert isinstance(rule, PricedClasses)
        table = table.but(utilities=rule.utilities.tolist())
        answer = "band" if model.interface.cut_offs else "class"
        sentence = f"Each {answer} has a price that depends on {known}. A person gets the one worth most after that."
        instructions = [
            f"An answer's worth is the sum of each of {label_input(0)}, {label_input(1)} and so on, times its line of "
            "`utilities`. Those are the chances of the labels; for bands, of the negative and the positive one.",
            *([_BY_POSITION] if rule.ordered else []),
            paid,
            "The answer is the one whose worth less its price is highest; of equals, the first.",
        ]
    sentences = [sentence, "Nothing is drawn.", *_examples(rule, model)]
    return RuleDescription(kind="prices", sentences=sentences, instructions=instructions, prices=table)


def _answers(rule: Priced, model: Model) -> list[str] | list[float]:
    if isinstance(rule, PricedAmounts):
        return list(map(float, rule.knots))
    return list(map(str, model.interface.classes))


def _lines(rule: Priced, model: Model) -> Iterator[PriceLine]:
    everyone, *others = rule.prices.tolist()
    yield PriceLine(by=[], group=[], input=None, label=None, prices=everyone)
    labels = len(others) // sum(each.groups for each in rule.memberships)
    lines = iter(others)
    for each in rule.memberships:
        for group in model.groups[each.by]:
            name = group_input(each.by) if each.estimator is None else chance_input(each.by, group)
            for label in range(labels):
                weight = label_input(label) if rule.by_label else None
                yield PriceLine(by=list(each.by), group=list(group), input=name, label=weight, prices=next(lines))


def _amount_steps(rule: PricedAmounts) -> list[str]:
    return [
        *([f"Multiply each price by {SCORE} / {rule.typical:.10g}, or by 0 if that is less."] if rule.typical else []),
        f"Find the answer a with the least (a - {SCORE})^2 + price(a); of equals, the first.",
        "Towards each neighbour b of that answer, edge = (a + b) / 2, and "
        "turn = edge + (price(b) - price(a)) / (b - a) / 2.",
        f"The amount lies between the two edges as {SCORE} does between the two turns. With one neighbour, or with "
        f"turns that are equal, it is edge + {SCORE} - turn.",
        f"It is at least the lower of {SCORE} and {rule.knots[0]:.10g}, and at most the higher of {SCORE} and "
        f"{rule.knots[-1]:.10g}.",
    ]


def _examples(rule: Priced, model: Model) -> Iterator[str]:
    """What the rule does in each group, where it reads one column with few."""
    [membership, *others] = rule.memberships
    if others or rule.inferred or membership.groups > MOST_EXAMPLES:
        return
    for group, member in zip(model.groups[membership.by], np.eye(membership.groups), strict=True):
        who = f"Where {' / '.join(membership.by)} is {' / '.join(group)}"
        if isinstance(rule, PricedAmounts):
            amounts = np.array([float(f"{each:.3g}") for each in np.quantile(rule.knots, [0.25, 0.5, 0.75])])
            moved = rule.answers(amounts, [np.tile(member, (len(amounts), 1))])
            yield f"{who}, " + ", ".join(f"{a:,g} becomes {b:,.4g}" for a, b in zip(amounts, moved, strict=True)) + "."
        elif isinstance(rule, PricedClasses) and model.interface.cut_offs:
            cut_offs = ("none" if np.isnan(each) else f"{each:,.6g}" for each in _cut_offs(rule, member))
            yield f"{who}, the cut-offs are {', '.join(cut_offs)}."


def _cut_offs(rule: PricedClasses, member: Floats) -> Floats:
    """The least score at which one group reaches each band above the lowest; NaN where all scores do, or none."""
    given, bands = calibration_of(rule), np.arange(1, rule.prices.shape[1])

    def reaches(scores: Floats) -> Floats:
        chances = Inputs(scores[:, None], np.zeros(0)).probabilities(given) if given else np.c_[1 - scores, scores]
        return (rule.answers(chances, [np.tile(member, (len(bands), 1))]) >= bands) * 1.0

    low, high = (np.full(len(bands), end) for end in (given.knots_[[0, -1]] if given else (0.0, 1.0)))
    is_cut = reaches(high) > reaches(low)
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        low, high = np.where(reaches(middle), [low, middle], [middle, high])
    return np.where(is_cut, high, np.nan)
