"""The errors that Evenhand raises on purpose, and helpers to word them."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Self

_QUOTED = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`)""")
_GONE = "'…'"


class InputError(ValueError):
    """Bad data or config. The message names the cause and the remedy; the command exits with 2.

    `cells` is the part of the message that may quote the data, which no log or store gets.
    """

    def __init__(self, message: str = "", cells: str = "") -> None:
        super().__init__(message)
        self.cells = cells


class ModelCallError(InputError):
    """A team's fitted model raised an error of its own on some rows. The message has that error's first line."""

    @classmethod
    def of(cls, line: str) -> Self:
        """Return the error for a `line` such as "ValueError: …", of which all but the type may quote the data."""
        return cls(line, cells=line.partition(": ")[2].rstrip("."))


class ModelProcessError(InputError):
    """The process that runs a team's fitted model died, or did not answer in time."""


class ServiceError(Exception):
    """A server or the disk let us down. The message names it and the remedy; the command exits with 1."""


class NotApplicableError(Exception):
    """A mitigation method cannot be used on this task, learner or requirement."""


class LimitWarning(UserWarning):
    """The limits are out of reach, or only a near-constant model meets them."""


def without_cells(error: BaseException) -> str:
    """Return an error's message for a log or a store. Of a library's, the first line without what it quotes."""
    if isinstance(error, InputError):
        return str(error).replace(error.cells, _GONE) if error.cells else str(error)
    return _QUOTED.sub(_GONE, str(error).partition("\n")[0])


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
