"""Say in one sentence what is wrong with a config's settings."""

import re
from collections.abc import Iterator, Sequence
from typing import get_args

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from fairness.config.schema import Config
from fairness.errors import did_you_mean, listing

Where = tuple[str | int, ...]  # the keys and list positions that lead to a setting


def dotted(where: Sequence[str | int]) -> str:
    """Return a setting's place as messages name it, such as `require[1].max_gap`."""
    steps = (f"[{step + 1}]" if isinstance(step, int) else f".{repr(step[:60])[1:-1]}" for step in where)
    return "".join(steps).removeprefix(".")


def _sections_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _sections_in(inner)


def _locate(location: Where) -> tuple[Where, type[BaseModel]]:
    """The location without pydantic's names for the branches of a union, and the section that holds it."""
    section: type[BaseModel] = Config
    holder, where = section, list[str | int]()
    for step in location:
        branch = isinstance(step, str) and (step in (section.__name__, "bool", "int", "float", "str") or "[" in step)
        if branch:
            continue
        where.append(step)
        holder = section
        if step in section.model_fields:
            section = next(_sections_in(section.model_fields[str(step)].annotation), section)
    return tuple(where), holder


def _homes(key: str, section: type[BaseModel] = Config, where: Where = ()) -> Iterator[str]:
    for name, field in section.model_fields.items():
        if name == key:
            yield f"under {dotted(where)}" if where else "at the top level"
        for inner in _sections_in(field.annotation):
            yield from _homes(key, inner, (*where, name))


def explain(errors: Sequence[ErrorDetails]) -> str:
    """Return the one of pydantic's errors that helps most, as a sentence that quotes no value."""
    # A misspelt key also leaves the right one missing; of a union's branches, the deepest fits best.
    first = next((error for error in errors if error["type"] == "extra_forbidden"), errors[0])
    start = _locate(first["loc"])[0]
    related = [error for error in errors if _locate(error["loc"])[0][: len(start)] == start]
    error = max(related, key=lambda error: len(_locate(error["loc"])[0]))
    where, section = _locate(error["loc"])
    key, kind, given = dotted(where), error["type"], error["input"]
    if kind == "extra_forbidden":
        name, keys = str(error["loc"][-1]), list(section.model_fields)
        home = next(_homes(name), None)
        hint = f" It belongs {home}." if home else did_you_mean(name, keys)
        key = dotted((*_locate(error["loc"][:-1])[0], name))
        return f"{key} is not a setting.{hint or f' The settings there are {listing(keys, 30)}.'}"
    if kind == "missing":
        return f"{key} is missing. Add it."
    if kind == "value_error":
        problem = error["msg"].removeprefix("Value error, ")
        return f"{key}: {problem}" if key else problem
    if given is None:
        return f"{key} has no value. Give one, or remove the key."
    if kind == "literal_error":
        expected = error["ctx"]["expected"]
        hint = did_you_mean(given, re.findall(r"'([^']*)'", expected)) if isinstance(given, str) else ""
        return f"{key} must be {expected}.{hint}"
    return f"{key} {_EXPECTED.get(kind) or error['msg'].removeprefix('Input ')}."


_EXPECTED = {
    "model_type": "should be a section of `key: value` settings",
    "dict_type": "should be a section of `key: value` settings",
    "tuple_type": "should be a list, such as [a, b], or lines that start with a dash",
    "string_type": "should be a single name or value",
    "bool_type": "should be a single value",
    "bool_parsing": "should be true or false",
    "int_parsing": "should be a whole number",
    "float_parsing": "should be a number, written like 0.05",
    "too_short": "needs at least one entry",
    "string_pattern_mismatch": "takes up to 100 letters, digits, spaces and _ . -, a letter or digit first",
}
