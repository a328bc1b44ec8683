"""The names of the two decisions, and of the rates that count them."""

from dataclasses import dataclass
from typing import Literal

from fairness.constraints import FPR, PRECISION, SELECTION, TPR, rate_title
from fairness.results.base import Record


class OutcomeWords(Record):
    """The user's words for the two decisions, from `data.outcomes`."""

    favourable: str
    unfavourable: str


@dataclass(frozen=True)
class Terms:
    """Words the decisions: as the user does, or else so that an `adverse` positive is never called "selected"."""

    adverse: bool = False
    words: OutcomeWords | None = None
    cut: Literal["amounts", "classes"] | None = None  # what a cut-off parts, where the outputs are no decisions

    @property
    def is_standard(self) -> bool:
        """Whether the field's own names, such as "selection rate", say it rightly."""
        return not self.adverse and self.words is None

    @property
    def preposition(self) -> str:
        """What joins a rate to its group: "the selection rate of women", but "the share approved for women"."""
        return "of" if self.is_standard and not self.cut else "for"

    def name(self, *, favourable: bool) -> str:
        """Return a decision's short name, for a heading."""
        if self.words:
            return self.words.favourable if favourable else self.words.unfavourable
        if self.adverse:
            return "favourable" if favourable else "adverse"
        return "selected" if favourable else "not selected"

    def given(self, *, favourable: bool) -> str:
        """Return a decision as it ends "20% are ..."."""
        name = self.name(favourable=favourable)
        return f"given the {name} decision" if self.adverse and not self.words else name

    @property
    def favoured(self) -> str:
        """The decision that is good for the person, as it ends "20% are ..."."""
        return self.given(favourable=True)

    @property
    def positive(self) -> str:
        """Likewise the positive decision."""
        return self.given(favourable=not self.adverse)

    @property
    def negative(self) -> str:
        """Likewise the negative decision."""
        return self.given(favourable=self.adverse)

    def outcome(self, *, positive: bool) -> str:
        """Return whether a positive label, or a negative one, is a "good" or a "bad" outcome."""
        return "bad" if positive == self.adverse else "good"

    def rate(self, name: str, *, of_ratio: bool = False) -> str:
        """Return a rate or a loss in words. A ratio is of the favourable decision, whichever that is."""
        if self.cut == "amounts" and name == SELECTION.name:
            return "share below it" if of_ratio and self.adverse else "share at or above it"
        if self.cut == "classes" and name == SELECTION.name:
            return "share on its favourable side"
        if self.is_standard:
            return rate_title(name)
        share = f"share {self.favoured if of_ratio else self.positive}"
        of_positive, of_negative = (f"with a {self.outcome(positive=label)} outcome" for label in (True, False))
        titles = {
            SELECTION.name: share,
            TPR.name: f"{share} among those {of_positive}",
            FPR.name: f"{share} among those {of_negative}",
            PRECISION.name: f"share {of_positive} among those {self.positive}",
        }
        return titles.get(name, rate_title(name))
