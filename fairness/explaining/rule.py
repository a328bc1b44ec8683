"""Describe a model's rule, so that its decisions can be redone without it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf

from fairness.data.arrays import Ints
from fairness.errors import NotApplicableError
from fairness.explaining.cut_offs import MOST_ROWS, by_chance, by_group, describe_ranges, score_ranges
from fairness.explaining.formula import formula_instructions, formula_of
from fairness.explaining.prices import describe_prices
from fairness.model.priced import Priced
from fairness.model.reduced import Reduced
from fairness.model.rule_inputs import DRAW, SCORE, calibration_of, label_input, member_input, takes_given_score
from fairness.model.rules import (
    Average,
    Bands,
    CutOff,
    Decorrelated,
    Frontier,
    GivenClass,
    GroupThresholds,
    Likeliest,
    Mixture,
    Rule,
    Threshold,
)
from fairness.model.served import Model
from fairness.results.rule import CutOffs, Formula, RuleDescription

MOST_QUOTED = 4  # rows of cut-offs in a sentence


@dataclass(frozen=True)
class _Words:
    positive: str  # what a person is or gets with the positive decision
    score: str
    score_column: str | None

    def decided(self, draws: bool) -> str:
        """The last instruction, from the chance to the decision."""
        if draws:
            return f"The person {self.positive} if {DRAW} is below that chance: always at 1, and never at 0."
        return f"The person {self.positive} if that chance is 1. It is 0 otherwise, so nothing is drawn."


def describe_rule(
    model: Model, people: Mapping[tuple[str, ...], Ints], adverse: bool, positive_word: str | None = None
) -> RuleDescription:
    """Return the description of a model's rule.

    Parameters
    ----------
    people
        The group of each development row, by grouping, for the examples of a rule that estimates the groups.
    adverse, positive_word
        Whether the positive decision is the unfavourable one, and the user's word for it.
    """
    rule = model.rule.rule if isinstance(model.rule, Reduced) else model.rule
    words = _words(model, rule, adverse, positive_word)
    match rule:
        case Average():
            found = _average(rule.weights.tolist())
        case Priced():
            found = describe_prices(rule, model)
        case Bands():
            found = _bands(list(rule.cut_offs), words)
        case Likeliest():
            found = _likeliest(rule.weights.tolist())
        case GivenClass():
            raise NotApplicableError("the given model's class is served as it is, with no rule on top of it")
        case Decorrelated(threshold=None):
            found = RuleDescription(
                kind="average",
                sentences=["The prediction is the model's own, with no rule on top of it."],
                instructions=[f"prediction = {SCORE}"],
            )
        case Mixture():
            found = _vote(rule.weights.tolist(), words)
        case Threshold() if calibration_of(rule):
            found = _calibrated_cut_off(rule, words)
        case CutOff() | Threshold() | Decorrelated():
            found = _cut_off(float(rule.threshold or 0.0), isinstance(rule, CutOff) and rule.inclusive, words)
        case Frontier() if not rule.scorer.reads_groups:
            found = _inferred(rule, model, by_chance(rule, model.groups, people), words)
        case Frontier() | GroupThresholds():
            found = _group_cut_offs(rule, model, by_group(rule, model.groups), words)
        case _:
            raise NotApplicableError(f"a rule of the kind {type(rule).__name__} cannot be described")
    heading = f"A person {words.positive} if {words.score} is" if found.cut_offs else None
    sentences = [*found.sentences, *_remarks(model, rule)]
    return found.but(sentences=sentences, score_column=words.score_column, heading=heading)


def _words(model: Model, rule: Rule, adverse: bool, positive_word: str | None) -> _Words:
    interface = model.interface
    label = interface.labels[1] if interface.labels else None
    positive = f"gets the {'unfavourable' if adverse else 'favourable'} decision ({label})"
    score, column = "the model's probability (rule_score)", None
    if takes_given_score(rule):
        column = None if interface.carried else interface.features[0].name
        score = column or "the fitted model's score"
    return _Words(f"is {positive_word}" if positive_word else positive, score, column)


def _remarks(model: Model, rule: Rule) -> list[str]:
    remarks, baseline = [], model.unmitigated
    if isinstance(rule, Decorrelated):
        columns = " and ".join(dict.fromkeys(column for by in rule.groupings for column in by))
        remarks.append(
            f"The model reads {columns}: it first takes the mean shift of the person's group off each feature."
        )
    if model.reference and model.reference.members:
        remarks.append(f"The fitted model itself reads {' and '.join(model.reference.members)}.")
    if isinstance(rule, Threshold) and isinstance(baseline, Threshold) and rule.estimator is not baseline.estimator:
        remarks.append("The model is a new fit, so its probabilities differ from the baseline's.")
    elif isinstance(baseline, Bands) and baseline is not model.rule:
        remarks.append(f"The baseline's cut-offs are {', '.join(f'{each:,.10g}' for each in baseline.cut_offs)}.")
    elif isinstance(baseline, CutOff | Threshold) and baseline is not model.rule:
        remarks.append(f"The baseline's cut-off is {baseline.threshold:,.10g}.")
    return remarks


def _cut_off(threshold: float, inclusive: bool, words: _Words) -> RuleDescription:
    test = f"{'at least' if inclusive else 'above'} {threshold:,.10g}"
    return RuleDescription(
        kind="cut_off",
        threshold=threshold,
        inclusive=inclusive,
        sentences=[f"A person {words.positive} if {words.score} is {test}. The cut-off is the same for everyone."],
        instructions=[f"The person {words.positive} if {SCORE} is {test}, and not otherwise or if it is blank."],
    )


def _bands(cut_offs: list[float], words: _Words) -> RuleDescription:
    listed = ", ".join(f"{each:,.10g}" for each in cut_offs)
    return RuleDescription(
        kind="bands",
        thresholds=cut_offs,
        sentences=[f"The band is how many of the cut-offs {listed} {words.score} reaches, the same for everyone."],
        instructions=[f"Count the cut-offs ({listed}) that {SCORE} is at or above. A blank is in band 0."],
    )


def _likeliest(weights: list[float]) -> RuleDescription:
    is_weighted = len(set(weights)) > 1
    sentence = "The answer is the model's likeliest class" + ", with its chances weighted" * is_weighted + "."
    products = ", ".join(f"{weight:.8g} {label_input(at)}" for at, weight in enumerate(weights))
    instructions = [f"The answer is the class with the highest of {products}; of equals, the first."]
    return RuleDescription(kind="likeliest", sentences=[sentence], instructions=instructions, weights=weights)


def _calibrated_cut_off(rule: Threshold, words: _Words) -> RuleDescription:
    ranges = score_ranges(rule, lambda scores: ((scores > rule.threshold) * 1.0, False))
    if len(ranges) != 1 or ranges[0].low is None:
        raise NotApplicableError(f"the rule gives everyone one decision: positive scores are {describe_ranges(ranges)}")
    return _cut_off(ranges[0].low, True, words)


def _group_cut_offs(
    rule: Frontier | GroupThresholds, model: Model, rows: list[CutOffs], words: _Words
) -> RuleDescription:
    formula = formula_of(rule, model.groups) if isinstance(rule, Frontier) else None
    instructions = [
        f"Find the row's groups in the table, and its {SCORE} in their ranges. Inside a range the chance is 1, unless "
        "the table gives another; outside it is 0.",
        words.decided(_draws(formula) if formula else any(each.chance != 1 for row in rows for each in row.ranges)),
    ]
    if formula:
        short = f" The table stops at {MOST_ROWS} rows." if len(rows) == MOST_ROWS else ""
        instructions += [f"This formula gives the same chance.{short}", *formula_instructions(formula)]
    sentences = ["The cut-off depends on the person's group.", _quoted(rows, words, "where")]
    return RuleDescription(
        kind="group_cut_offs", sentences=sentences, instructions=instructions, cut_offs=rows, formula=formula
    )


def _inferred(rule: Frontier, model: Model, rows: list[CutOffs], words: _Words) -> RuleDescription:
    formula = formula_of(rule, model.groups)
    columns = " and ".join(dict.fromkeys(column for term in formula.groups for column in term.by))
    sentences = [
        f"The cut-off depends on the chance of each group of {columns}, which the model estimates from the features.",
        _quoted(rows, words, "at a"),
    ]
    instructions = [*formula_instructions(formula), words.decided(_draws(formula))]
    return RuleDescription(
        kind="formula", sentences=sentences, instructions=instructions, cut_offs=rows, formula=formula
    )


def _draws(formula: Formula) -> bool:
    return len(formula.steps) > 1 or formula.steps[0].width is not None


def _quoted(rows: Sequence[CutOffs], words: _Words, link: str) -> str:
    """Every row of a short table, and the two extremes of a longer one."""
    quoted, more = rows, ""
    if len(rows) > MOST_QUOTED:
        quoted = min(rows, key=_lowest_selected), max(rows, key=_lowest_selected)
        more = f" These are the lowest and the highest of the {len(rows):,} cut-offs in the rule's table."
    cases = "; ".join(f"{row.words} {link} {row.who}" for row in quoted)
    return f"A person {words.positive} if {words.score} is: {cases}.{more}"


def _lowest_selected(row: CutOffs) -> float:
    return min((-inf if each.low is None else each.low for each in row.ranges), default=inf)


def _weighted(weights: Sequence[float]) -> str:
    return " + ".join(f"{weight:.8g} {member_input(at)}" for at, weight in enumerate(weights))


def _vote(weights: list[float], words: _Words) -> RuleDescription:
    sentence = f"A person {words.positive} if the model decides so."
    if len(weights) > 1:
        sentence = (
            f"{len(weights)} models vote, with the weights {', '.join(f'{each:.3g}' for each in weights)}. Where they "
            f"disagree a draw decides, and a person {words.positive} with the weight of those in favour as the chance."
        )
    instructions = [
        f"chance = {_weighted(weights)}, where each member's vote is 0 or 1",
        words.decided(len(weights) > 1),
    ]
    return RuleDescription(kind="vote", sentences=[sentence], instructions=instructions, weights=weights)


def _average(weights: list[float]) -> RuleDescription:
    sentence = "The prediction is the model's own, with no rule on top of it."
    if len(weights) > 1:
        listed = ", ".join(f"{each:.3g}" for each in weights)
        sentence = f"The prediction is the mean of {len(weights)} models' predictions, with the weights {listed}."
    instructions = [f"prediction = {_weighted(weights)}"]
    return RuleDescription(kind="average", sentences=[sentence], instructions=instructions, weights=weights)
