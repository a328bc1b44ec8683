"""The errors that Evenhand raises on purpose, and helpers to word them."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad data or config. The message names the cause and the remedy; the command exits with 2."""


class ModelCallError(InputError):
    """A team's fitted model raised an error of its own on some rows. The message is that error's first line."""


class ModelProcessError(InputError):
    """The process that runs a team's fitted model died, or did not answer in time."""


class ServiceError(Exception):
    """A server or the disk let us down. The message names it and the remedy; the command exits with 1."""


class NotApplicableError(Exception):
    """A mitigation method cannot be used on this task, learner or requirement."""


class LimitWarning(UserWarning):
    """The limits are out of reach, or only a near-constant model meets them."""


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote values for a message. `repr` keeps control characters out of the terminal."""
    shown = [repr(str(value)[:60]) for value in values]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def printable(text: str) -> str:
    """Return text with its control characters escaped, so that it cannot steer a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def did_you_mean(wrong: str, choices: Iterable[str]) -> str:
    """Return a hint at the closest of `choices`, with a leading space; or nothing if none is close."""
    folded = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(wrong.casefold(), folded, n=1)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""
