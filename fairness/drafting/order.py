"""Guess the order of a label's classes, where their names plainly have one."""

from collections.abc import Sequence

from fairness.data.values import as_number
from fairness.drafting.columns import sounds_adverse
from fairness.drafting.names import HARMS, LEVELS, name_words

# Each from the most favourable to the least.
_MERITS = (
    ("outstanding", "excellent", "very good", "good", "satisfactory", "average", "fair", "poor", "bad", "very poor"),
    ("aaa", "aa", "a", "bbb", "bb", "b", "ccc", "cc", "c", "d"),
    tuple("abcdefg"),
    ("none", "minimal", "mild", "minor", "moderate", "major", "severe", "critical"),
    ("platinum", "gold", "silver", "bronze"),
)
# From the most to the least, of something good or bad.
_AMOUNTS = ("very high", "high", "medium", "moderate", "middle", "mid", "low", "very low", "none")


def guess_order(label: str, classes: Sequence[str]) -> list[str] | None:
    """Return the classes from the most favourable to the least, or None unless they plainly have an order.

    Numbers may be mere codes, so they count only under a name such as `rating`.
    """
    words = {name: " ".join(name_words(name)) for name in classes}
    if len(set(words.values())) == len(classes):
        for scale in (*_MERITS, _AMOUNTS):
            if set(words.values()) <= set(scale):
                ranked = sorted(classes, key=lambda name: scale.index(words[name]))
                return ranked[::-1] if scale is _AMOUNTS and is_harm(label) else ranked
    if set(name_words(label)) & LEVELS and None not in map(as_number, classes):
        return sorted(classes, key=float, reverse=not is_harm(label))
    return None


def is_harm(label: str) -> bool:
    """Return whether more of the label seems bad for the person, as with a price or a risk."""
    return sounds_adverse(label, ()) or bool(set(name_words(label)) & HARMS)
