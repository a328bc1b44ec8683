"""The numbers from which a rule decides, once its estimators have been asked: all that a validator needs of a row."""

from collections.abc import Mapping, Sequence

import numpy as np

from fairness.data.arrays import Array, Floats
from fairness.errors import InputError
from fairness.model.adapters import GivenScore
from fairness.model.inputs import Inputs
from fairness.model.priced import Membership, Priced, PricedAmounts, PricedClasses, between_ends
from fairness.model.reduced import Reduced, with_held
from fairness.model.rules import (
    Average,
    Bands,
    CutOff,
    Frontier,
    GroupThresholds,
    Likeliest,
    Mixture,
    Rule,
    Threshold,
    Vote,
)

SCORE, DRAW = "rule_score", "draw"
Groups = Mapping[tuple[str, ...], Sequence[tuple[str, ...]]]  # each grouping's groups, in the order of their codes


def group_input(by: Sequence[str]) -> str:
    """Return the name of the input that holds a row's group."""
    return f"group({' / '.join(by)})"


def chance_input(by: Sequence[str], group: Sequence[str]) -> str:
    """Return the name of the input that holds the estimated chance of a group."""
    return f"chance({' / '.join(by)} = {' / '.join(group)})"


def member_input(position: int) -> str:
    """Return the name of the input that holds one estimator's answer."""
    return f"member_{position + 1}"


def label_input(position: int) -> str:
    """Return the name of the input that holds the chance of one label."""
    return f"label_chance_{position + 1}"


def calibration_of(rule: Rule) -> GivenScore | None:
    """Return what turns a given score into a probability, if the rule starts with that."""
    estimator = rule.scorer.estimator if isinstance(rule, Frontier) else None
    if isinstance(rule, GroupThresholds | Threshold | Priced):
        estimator = rule.estimator
    return estimator if isinstance(estimator, GivenScore) else None


def takes_given_score(rule: Rule) -> bool:
    """Return whether the rule's score is one that the user gave, on its own scale."""
    is_cut = isinstance(rule, CutOff) or (isinstance(rule, Bands) and rule.estimator is None)
    return is_cut or calibration_of(rule) is not None


def rule_inputs(rule: Rule, inputs: Inputs, groups: Groups) -> dict[str, Array]:
    """Return each of the rule's inputs by name. Of `groups`, it needs those that it reads or estimates."""
    if isinstance(rule, Reduced):
        return rule_inputs(rule.rule, with_held(inputs, rule.held, rule.width), groups)
    columns: dict[str, Array] = {}
    if isinstance(rule, Mixture | Average):
        columns |= {member_input(at): inputs.numbers(each) for at, each in enumerate(rule.estimators)}
    else:
        columns[SCORE] = inputs.matrix[:, 0] if takes_given_score(rule) else rule.score(inputs)
    columns |= {label_input(at): own for at, own in enumerate(_label_chances(rule, inputs).T)}
    for by, codes in inputs.groups.items():
        columns[group_input(by)] = np.array([*map(" / ".join, groups[by]), None], dtype=object)[codes]
    for membership in _memberships(rule):
        if (by := membership.by) not in groups:
            raise InputError(
                "This model was stored without the names of the groups that it estimates, as by an earlier release. "
                "Run its audit again and use that model, or leave out --rule-inputs."
            )
        if membership.estimator is not None:
            chances = membership.of(inputs)
            columns |= {chance_input(by, group): chances[:, at] for at, group in enumerate(groups[by])}
    if isinstance(rule, Vote):
        columns[DRAW] = inputs.draws
    return columns


def _memberships(rule: Rule) -> Sequence[Membership]:
    if isinstance(rule, Frontier):
        return [Membership(effect.by, len(effect.slopes), effect.estimator) for effect in rule.scorer.effects]
    return rule.memberships if isinstance(rule, Priced) else ()


def _label_chances(rule: Rule, inputs: Inputs) -> Floats:
    if isinstance(rule, Likeliest | PricedClasses):
        return rule.chances(inputs)
    if isinstance(rule, PricedAmounts) and rule.by_label:
        return between_ends(rule.score(inputs), rule.knots)
    return np.zeros((len(inputs), 0))
