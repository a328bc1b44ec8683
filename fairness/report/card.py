"""The model card: what people said of a model in its config, and what its audit found."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fairness.config.schema import CardConfig
from fairness.errors import printable
from fairness.report.excerpts import clipped, recorded_config
from fairness.report.explanation import explanation_lines
from fairness.report.summary import why_not_chosen
from fairness.results.audit import AuditResult, CandidateResult
from fairness.results.finding_wording import describe_finding
from fairness.results.model_checks import describe_model_checks
from fairness.results.note_wording import describe_match
from fairness.results.promotion import Promotion
from fairness.results.shipping_wording import describe_shipping
from fairness.results.verdict_wording import describe_declarations
from fairness.results.wording import figure, group_label, percent

NOT_STATED = "not stated"
MOST_LINES = 12  # of one section
MOST_LINE_CHARACTERS = 2000
_USES = {
    "none": "It does not use the sensitive columns.",
    "training": "It was trained with the sensitive columns, but does not read or estimate them.",
    "inferred": "It does not read the sensitive columns, but estimates people's groups from the features.",
    "prediction": "It reads the sensitive columns when it decides.",
}
_COST_SOURCES = {
    "config": "The config states these costs.",
    "cut_off": "These costs were read off the baseline's cut-off.",
    "class_weights": "These costs are the learner's class weights.",
}


@dataclass(frozen=True)
class CardSection:
    """A heading with its lines of plain text. No lines mean that nobody has stated it."""

    title: str
    lines: Sequence[str]


@dataclass(frozen=True)
class ModelCard:
    """A model card as plain text, for any medium to escape in its own way."""

    name: str
    sections: Sequence[CardSection]


def model_card(result: AuditResult, card: CardConfig | None = None, decisions: Sequence[Promotion] = ()) -> ModelCard:
    """Return the card of an audit's winner.

    Parameters
    ----------
    card
        What people have stated; by default in the audit's own config.
    decisions
        The history of the model's version. With any, the card has a section on sign-off.
    """
    card = card or CardConfig.model_validate(result.config.get("card", {}))
    # These are left out, and not called "not stated", for a regressor or a result that does not record them.
    recorded = {"Rule": result.rule.sentences if result.rule else [], "What shipping it does": _shipping(result)}
    sections: dict[str, Sequence[str]] = {
        "Purpose": _stated(card.purpose),
        "Owner": _stated(card.owner),
        "Data": _data(result),
        "Model": [_source(result), *_cut_off(result), *_costs(result)],
        **{title: lines for title, lines in recorded.items() if lines},
        "Why these limits": _stated(card.limits_rationale),
        "Results": _results(result),
        "Alternatives": _alternatives(result),
        "Limitations": _stated(card.limitations),
        "What a pass does not show": _not_shown(result),
    }
    if decisions:
        sections["Sign-off"] = [_decided(decision) for decision in decisions[-MOST_LINES:]]
    return ModelCard(result.name, [CardSection(title, _cut(lines)) for title, lines in sections.items()])


def card_markdown(card: ModelCard) -> str:
    """Return a card as Markdown, in which users' text stays text."""
    blocks = [f"# Model card: {_escaped(card.name)}"]
    for section in card.sections:
        lines = [_escaped(line) for line in section.lines] or [f"*{NOT_STATED}*"]
        blocks += [f"## {section.title}", lines[0] if len(lines) == 1 else "\n".join(f"- {line}" for line in lines)]
    return "\n\n".join(blocks) + "\n"


def fitted_markdown(card: ModelCard, most: int) -> str:
    """Return a card as Markdown of at `most` this many characters, with its longest sections cut short."""
    room = most
    while len(text := card_markdown(_within(card, room))) > most and room:
        room = room * 4 // 5
    return text[:most]


def _within(card: ModelCard, room: int) -> ModelCard:
    sections = []
    for section in card.sections:
        lines = list(section.lines)
        if sum(map(len, lines)) > room:
            lines = [clipped(line, max(room // len(lines), 20)) for line in lines]
        sections.append(CardSection(section.title, lines))
    return ModelCard(card.name, sections)


def _escaped(text: str) -> str:
    """Markup of any kind, the starts of lists, and what renderers turn into links."""
    marked = re.sub(r"[\\`*_\[\]<>&#|~$@!]|:(?=//)|(?<=www)\.|^[-+=]", r"\\\g<0>", printable(" ".join(text.split())))
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", marked)


def _stated(text: str | None) -> list[str]:
    return [text.strip()] if text and text.strip() else []


def _cut(lines: Sequence[str]) -> list[str]:
    kept = [clipped(line, MOST_LINE_CHARACTERS) for line in lines[:MOST_LINES]]
    return [*kept, f"And {len(lines) - MOST_LINES} more, in result.json."] if len(lines) > MOST_LINES else kept


def _data(result: AuditResult) -> list[str]:
    data, without = result.data, result.winner.without
    features = [name for name in data.features if name not in without]
    left_out = f" The model does without {clipped(', '.join(without), 400)}." if without else ""
    return [
        f"{data.rows:,} rows of {data.source} (digest {data.digest}), audited on {result.created[:10]}.",
        f"{data.development_rows:,} rows for development and {data.test_rows:,} for the test.",
        f"Features: {clipped(', '.join(features), 400)}.{left_out}",
        *describe_declarations(result.winner.assessment),
        *map(describe_match, result.winner.assessment.proxies),
        *describe_model_checks(result.model_checks),
    ]


def _source(result: AuditResult) -> str:
    given = result.given_model
    if given is None:
        source = f"a {recorded_config(result).model.kind} model that this audit trained"
    elif given.score:
        source = f"the score in the column {given.score}"
    else:
        source = f"the fitted model {given.uri}" + (f" (digest {given.digest})" if given.digest else "")
    if result.selected == result.baseline.name:
        return f"The winner is the baseline, with no mitigation: {source}."
    return f"The baseline is {source}. The winner is its repair by the method {result.winner.method}."


def _cut_off(result: AuditResult) -> list[str]:
    """The baseline's. Where the winner departs from it, its rule says how."""
    settings, positive = recorded_config(result), result.winner.assessment.terms.positive
    cut_offs = ", ".join(f"{each:.12g}" for each in result.cut_offs)
    if result.data.classes:
        order = ", from the most favourable to the least" if result.is_ordered else ", in no order"
        return [f"It answers with one of these classes{order}: {', '.join(result.data.classes)}."]
    if result.cut_off_chances:
        higher = result.winner.assessment.positive_is
        return [
            f"It answers with a band from 0 to {len(result.cut_offs)}, and a higher one is {higher}. "
            f"The baseline's is the number of these cut-offs that the score reaches: {cut_offs}."
        ]
    if result.task == "regression":
        return [f"Demographic parity is judged at these amounts alone: {cut_offs}."] if cut_offs else []
    if capacity := settings.mitigation.select_share:
        return [f"The baseline's cut-off is set so that {percent(capacity)} are {positive}."]
    threshold = result.given_model.threshold if result.given_model else next(iter(result.cut_offs), None)
    if threshold is not None:
        return [f"The baseline's cut-off is {threshold:.12g}, and higher scores are {positive}."]
    if result.costs and result.costs.source == "cut_off":
        return ["The baseline's cut-off is the estimator's own."]
    return [f"No cut-off was set, so the baseline's is the one that suits its {result.objective.replace('_', ' ')}."]


def _costs(result: AuditResult) -> list[str]:
    if (costs := result.costs) is None:
        return []
    terms = result.winner.assessment.terms
    return [
        f"A false positive (wrongly {terms.positive}) costs {costs.false_positive:.3g}, and a false negative "
        f"(wrongly {terms.negative}) {costs.false_negative:.3g}. {_COST_SOURCES[costs.source]}"
    ]


def _shipping(result: AuditResult) -> list[str]:
    lines, is_repaired = describe_shipping(result), result.selected != result.baseline.name
    if is_repaired and result.shipping and not result.shipping.widened:
        lines.append("No gap is measurably wider than under the baseline.")
    is_ranked = not result.movement or result.movement.gained is not None  # else nobody is better or worse off
    if lines and is_ranked and not result.winner.impact.levelling_down:
        lines.append("No levelling down was found.")
    return lines


def _results(result: AuditResult) -> list[str]:
    winner, metric, terms = result.winner, result.objective, result.winner.assessment.terms
    lines = [result.summary[0], *(describe_finding(each, terms) for each in winner.assessment.required)]
    lines.insert(
        1,
        f"Its {metric.replace('_', ' ')} is {figure(winner.scores[metric])}, against "
        f"{figure(result.baseline.scores[metric])} with no mitigation. {_USES[winner.sensitive_use]} "
        f"It decides {winner.drawn_share:.1%} of rows by a draw.",
    )
    return lines + [f"{heading}: {sentence}" for heading, sentence in explanation_lines(result).items()]


def _alternatives(result: AuditResult) -> list[str]:
    def line(other: CandidateResult) -> str:
        score = f"{result.objective.replace('_', ' ')} {figure(other.scores[result.objective])}"
        if (volume := other.assessment.favourable_share) is not None:
            score += f", {percent(volume)} {other.assessment.terms.favoured}"
        reasons = "; ".join(each.rstrip(".") for each in why_not_chosen(other))
        why = f"; not chosen: {reasons}" if reasons else ""
        name = f"{other.name} without {clipped(', '.join(other.without), 200)}" if other.without else other.name
        return f"{name}: {score}, {other.assessment.verdict}, sensitive use {other.sensitive_use}{why}."

    tried = [line(other) for other in result.candidates if other.name != result.selected]
    return tried + [f"{each.method}: {each.status}. {each.reason}" for each in result.skipped] or ["None was tried."]


def _not_shown(result: AuditResult) -> list[str]:
    lines = [
        "That the model is fair by any other measure or for any other group, or that it is lawful.",
        "That the labels are free of bias, or that people to come will be like those in the data.",
    ]
    if result.winner.assessment.proxies:
        lines.append("That the true answers came about as declared, on which the verdict rests.")
    left_out = [group_label(each.by, each.group) for each in result.winner.assessment.groups if each.left_out]
    if left_out:
        lines.append(f"Anything about the groups that were left out as too small: {clipped(', '.join(left_out), 300)}.")
    return lines


def _decided(decision: Promotion) -> str:
    done = "signed" if decision.decision == "unchanged" else decision.decision.replace("_", " ")
    line = f"{decision.decided}: {done} {decision.signature}."
    return f"{line} {decision.note}" if decision.note else line
