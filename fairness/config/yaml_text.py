"""Turn the text of a config into plain settings, with values kept as they were written."""

import json
import re
from pathlib import Path
from typing import Any

import yaml
from markdown_it import MarkdownIt
from yaml.composer import Composer

from fairness.config.messages import Where, dotted
from fairness.errors import InputError

MAX_VALUES = 50_000  # with aliases expanded
MAX_DEPTH = 30
_TOO_DEEP = f": it is nested more than {MAX_DEPTH} deep, which is the limit."

_INTEGER = re.compile(r"0|-?[1-9]\d{0,30}", re.ASCII)
_FLOAT = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_SWITCHES = {"true": True, "false": False, "yes": True, "no": False, "on": True, "off": False}
_NULLS = ("", "~", "null", "Null", "NULL")
_QUOTED_PATH = re.compile(r'\b((?:path|suite) *: +)"([^"\n]*\\[^"\n]*)"')
_ESCAPED_PATH = re.compile(r"(?:[^\\]|\\\\|\\x[0-9A-F]{2}|\\u[0-9A-Fa-f]{4}|\\U[0-9A-F]{8})*")


class _NodeReader(Composer, yaml.CBaseLoader):
    """LibYAML's parser, which takes tabs after a value. The composer is Python's, since deep nesting crashes C's."""

    def __init__(self, text: str) -> None:
        yaml.CBaseLoader.__init__(self, text)
        Composer.__init__(self)


def _outside_markdown(text: str) -> str:
    """A config that was copied with its code fence is the fence's content, on the same line numbers."""
    blocks = MarkdownIt("zero").enable("fence").parse(text)
    if len(blocks) == 1 and blocks[0].type == "fence" and blocks[0].map:
        return "\n" * (blocks[0].map[0] + 1) + blocks[0].content
    return text


def _literal_path(found: re.Match[str]) -> str:
    r"""In a path, "data\new.csv" has a backslash and no line break, unless a YAML writer has escaped it."""
    if _ESCAPED_PATH.fullmatch(found[2]):
        return found[0]
    return found[1] + json.dumps(found[2], ensure_ascii=False)


def parse_settings(text: str, path: Path) -> dict[Any, Any]:
    """Return the settings in a YAML text, not yet checked. `path` names the file in errors."""
    text = _QUOTED_PATH.sub(_literal_path, _outside_markdown(text.replace("\N{NO-BREAK SPACE}", " ")))
    try:
        # Nodes only: BaseLoader guesses no types, and builds nothing that a tag asks for.
        root = _NodeReader(text).get_single_node()
    except yaml.MarkedYAMLError as error:
        problem = _syntax_problem(error, text.split("\n"))
    except yaml.YAMLError:
        problem = ": it holds control characters, so it is not a YAML config."
    except RecursionError:
        problem = _TOO_DEEP
    else:
        if isinstance(root, yaml.MappingNode):
            return _Builder(path).mapping(root, ())
        state = "is empty" if root is None else "is not a list of `key: value` settings"
        problem = f" {state}. `evenhand init` writes a config to start from."
    raise InputError(f"{path}{problem}")


def _syntax_problem(error: yaml.MarkedYAMLError, lines: list[str]) -> str:
    """Never quotes the line, which may hold a credential."""
    mark = error.problem_mark or error.context_mark
    number = min(mark.line, len(lines) - 1) if mark else 0
    if "nesting depth" in (error.problem or ""):
        return _TOO_DEEP
    if "\t" in lines[number]:
        hint = "Use spaces, not tabs."
    elif re.search(r"[:\[,-] *[>|*&%@`?]", lines[number]):
        hint = 'Put quotes around a value that starts with a symbol, as in ">50K".'
    else:
        hint = "Check the indentation, colons, brackets and quotes there and on the line before."
    what = re.sub(r"(?<=alias) .*", "", error.problem or "")  # an unquoted password may start with *
    return f", line {number + 1}: not valid YAML ({what}). {hint}"


class _Builder:
    """Turns YAML nodes into plain values. Scalars stay as written wherever a type would change them."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._values = 0

    def _refusal(self, node: yaml.Node, problem: str) -> InputError:
        return InputError(f"{self._path}, line {node.start_mark.line + 1}: {problem}")

    def value(self, node: yaml.Node, where: Where) -> Any:
        self._values += 1
        if self._values > MAX_VALUES or len(where) > MAX_DEPTH:
            raise self._refusal(
                node,
                f"with its aliases expanded, the config passes the limit of {MAX_VALUES:,} values or "
                f"{MAX_DEPTH} levels. Use fewer aliases.",
            )
        if not re.fullmatch(r"tag:yaml\.org,2002:(str|seq|map|int|float|bool)", node.tag):
            raise self._refusal(node, "YAML tags are not allowed. Put quotes around a value that starts with !.")
        if isinstance(node, yaml.MappingNode):
            return self.mapping(node, where)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, (*where, index)) for index, item in enumerate(node.value)]
        return node.value if getattr(node, "style", None) else _scalar(node.value, where)

    def mapping(self, node: yaml.MappingNode, where: Where) -> dict[Any, Any]:
        own: dict[Any, Any] = {}
        merged: dict[Any, Any] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise self._refusal(key_node, "a key must be a name, not a list or section.")
            name = key_node.value
            if name == "<<" and not key_node.style:
                # One level deeper, so that a section merged into itself meets the limit.
                bases = self.value(value_node, (*where, name))
                for base in bases if isinstance(bases, list) else [bases]:
                    if not isinstance(base, dict):
                        raise self._refusal(key_node, "<< takes the alias of a section.")
                    merged = base | merged
                continue
            # An estimator's keys may be numbers, as in class_weight: {0: 1, 1: 5}.
            key = self.value(key_node, (*where, name)) if _in_params(where) and len(where) > 2 else name
            if key in own:
                raise self._refusal(key_node, f"{dotted((*where, name))} is given twice. Keep one.")
            own[key] = self.value(value_node, (*where, name))
        return merged | own


def _in_params(where: Where) -> bool:
    return tuple(step for step in where if step != "<<")[:2] == ("model", "params")


def _scalar(text: str, where: Where) -> Any:
    """pydantic converts text where the schema wants a number or a switch, so few places need a type."""
    if _in_params(where):
        # These go to an estimator unchecked, where the text "no" would count as true.
        if text in (*_NULLS, "None"):
            return None
        if _INTEGER.fullmatch(text):
            return int(text)
        return float(text) if _FLOAT.fullmatch(text) else _SWITCHES.get(text.lower(), text)
    in_list = bool(where) and isinstance(where[-1], int)
    if text == "" or (text in _NULLS and not in_list and where != ("data", "missing")):
        return None
    if where[:2] in (("data", "positive"), ("data", "merge")):
        if text.lower() in ("true", "false"):
            return text.lower() == "true"
        if _INTEGER.fullmatch(text):
            return int(text)
        if _FLOAT.fullmatch(text) and repr(float(text)) == text:
            return float(text)
    return text
