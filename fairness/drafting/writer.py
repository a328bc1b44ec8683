"""Write YAML with comments, which no YAML library does."""

import re
import textwrap
from collections.abc import Mapping

import yaml

from fairness.data.values import spelling

_BARE = re.compile(r"[A-Za-z_][A-Za-z0-9_./-]*")
_SPECIAL = {"y", "n", "yes", "no", "on", "off", "true", "false", "null", "none"}
COMMENT_COLUMN, WIDTH = 34, 110


def quoted(value: object) -> str:
    """A value, list or mapping on one line, which any YAML parser reads back as it is."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(quoted, value))}]"
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{quoted(key)}: {quoted(item)}' for key, item in value.items())}}}"
    if not isinstance(value, str):
        return re.sub(r"^(-?\d+)e", r"\1.0e", spelling(value))
    if _BARE.fullmatch(value) and value.lower() not in _SPECIAL:
        return value
    if value.isprintable():
        return "'" + value.replace("'", "''") + "'"
    return yaml.safe_dump(value, default_style='"', width=2**30).strip()


class ConfigWriter:
    """The lines of a config. A comment that starts with CHECK is also listed in `checks`."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.checks: list[str] = []  # the guesses that a person should confirm

    def add(self, text: str, comment: str = "", about: str | None = None) -> None:
        """Add a line with a comment beside it. In `checks`, `about` stands for the line."""
        self.lines.append(_commented(text, comment))
        if comment.startswith("CHECK"):
            self.checks.append(f"{about or text.strip()}: {comment.removeprefix('CHECK: ')}")

    def remark(self, text: str, indent: int = 0) -> None:
        """Add a comment on lines of its own."""
        lead = " " * indent + "# "
        self.lines += textwrap.wrap(_one_line(text), WIDTH, initial_indent=lead, subsequent_indent=lead)
        if text.startswith("CHECK"):
            self.checks.append(text.removeprefix("CHECK: "))

    def columns(self, key: str, reasons: Mapping[str, str], state: str) -> None:
        """Add a list of columns under a key of `data`, each with its reason. `state` says what the key does to them."""
        self.add(f"  {key}:")
        self.entries("    - ", reasons, state)

    def entries(self, lead: str, reasons: Mapping[str, str], state: str) -> None:
        """Add a line for each column, after `lead`. Columns with one reason stand together, and are one check."""
        for reason in dict.fromkeys(reasons.values()):
            first, *rest = names = [name for name, own in reasons.items() if own == reason]
            self.add(lead + quoted(first), reason, f"{', '.join(map(repr, names))} {'are' if rest else 'is'} {state}")
            self.lines += [_commented(lead + quoted(name), reason) for name in rest]

    def text(self) -> str:
        """Return the config as text."""
        return "\n".join(self.lines) + "\n"


def _commented(text: str, comment: str) -> str:
    return f"{text:<{COMMENT_COLUMN}}  # {_one_line(comment)}" if comment else text


def _one_line(text: str) -> str:
    """A line break in a user's text would end the comment and start a setting."""
    return "".join(char if char.isprintable() else " " for char in text)
