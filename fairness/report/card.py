"""The model card: what people said of a model in its config, and what its audit found."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fairness.config.schema import CardConfig
from fairness.errors import printable
from fairness.report.excerpts import clipped
from fairness.report.explanation import explanation_lines
from fairness.results.audit import AuditResult, CandidateResult
from fairness.results.promotion import Promotion
from fairness.results.wording import describe_declarations, describe_finding, figure, group_label

NOT_STATED = "not stated"
MOST_LINES = 12  # of one section
MOST_LINE_CHARACTERS = 2000
_USES = {
    "none": "It does not use the sensitive columns.",
    "training": "It was trained with the sensitive columns, but does not read or estimate them.",
    "inferred": "It does not read the sensitive columns, but estimates people's groups from the features.",
    "prediction": "It reads the sensitive columns when it decides.",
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
    sections = {
        "Purpose": _stated(card.purpose),
        "Owner": _stated(card.owner),
        "Data": _data(result),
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
    ]


def _results(result: AuditResult) -> list[str]:
    winner, metric = result.winner, result.objective
    lines = [result.summary[0], *map(describe_finding, winner.assessment.required)]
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
        why = f"; not chosen: {other.not_chosen.rstrip('.')}" if other.not_chosen else ""
        name = f"{other.name} without {clipped(', '.join(other.without), 200)}" if other.without else other.name
        return f"{name}: {score}, {other.assessment.verdict}, sensitive use {other.sensitive_use}{why}."

    tried = [line(other) for other in result.candidates if other.name != result.selected]
    return tried + [f"{each.method}: {each.status}. {each.reason}" for each in result.skipped] or ["None was tried."]


def _not_shown(result: AuditResult) -> list[str]:
    lines = [
        "That the model is fair by any other measure or for any other group, or that it is lawful.",
        "That the labels are free of bias, or that people to come will be like those in the data.",
    ]
    left_out = [group_label(each.by, each.group) for each in result.winner.assessment.groups if each.left_out]
    if left_out:
        lines.append(f"Anything about the groups that were left out as too small: {clipped(', '.join(left_out), 300)}.")
    return lines


def _decided(decision: Promotion) -> str:
    done = "signed" if decision.decision == "unchanged" else decision.decision.replace("_", " ")
    line = f"{decision.decided}: {done} {decision.signature}."
    return f"{line} {decision.note}" if decision.note else line
