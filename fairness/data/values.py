"""When two spellings are the same value. Labels, groups, categories, ids and column names all use this."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd

from fairness.data.arrays import Ints
from fairness.errors import InputError, did_you_mean, listing

# Missing among numbers, dates and booleans, but values among text. Lower case.
NO_VALUE = frozenset(
    ("na", "n/a", "n.a.", "nan", "-nan", "nat", "<na>", "null", "none", "\\n")  # noqa: RUF005
    + ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
)
_SPACES = re.compile(r"(?<!\d)\s+|\s+(?!\d)")
_TRAILING_ZEROS = re.compile(r"(-?\d+)(?:\.0+|(\.\d*?[1-9])0+)")


def spelling(value: Any) -> str:
    """A value as text to show: trimmed, and 1.0 as 1."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return unicodedata.normalize("NFC", str(value)).strip()


def value_key(value: Any) -> str | None:
    """Equal for values that differ only in case, spaces, Unicode form, a trailing period or 1 against 1.0.

    None for a missing value. Splits and stored models depend on these keys, so they must never change.
    """
    if not isinstance(value, str) and pd.isna(value):
        return None
    text = spelling(value)
    if text.isascii() and text.isalnum():
        return text.lower()
    text = " ".join(_SPACES.sub("", unicodedata.normalize("NFKC", text).casefold()).split())
    if text in ("", "?"):
        return None
    text = text.removesuffix(".") or text
    number = _TRAILING_ZEROS.fullmatch(text)
    return number[1] + (number[2] or "") if number else text


def as_number(key: str) -> float | None:
    """Return the finite number that a key spells, or None."""
    try:
        number = float(key)
    except ValueError:
        return None
    return number if isfinite(number) and "_" not in key else None


@dataclass(frozen=True)
class Factor:
    """A column as codes into its distinct values, in an order that does not depend on the rows' order."""

    codes: Ints  # -1 where missing
    keys: tuple[str, ...]
    values: tuple[Any, ...]  # the commonest spelling of each, in its own type
    counts: Ints
    merged: tuple[tuple[str, ...], ...]  # the spellings of each value that had several

    def first_row(self, code: int) -> int:
        """Return the number, from 1, of the first row with this value."""
        return int((self.codes == code).argmax()) + 1

    def repairs(self, column: str) -> list[str]:
        """Return a sentence for each value whose spellings were merged."""
        return [f"Column {column!r}: read {listing(same)} as one value." for same in self.merged[:20]]


def factorize(column: Any, weights: Ints | None = None) -> Factor:
    """Return a column as codes into its distinct values. `weights` says how many rows each entry stands for."""
    shifted, raw_values = _distinct(column)
    raw_counts = np.bincount(shifted, weights, len(raw_values) + 1)[1:].astype(np.int64).tolist()
    members: dict[str, list[int]] = {}
    for position, value in enumerate(raw_values):
        if (key := value_key(value)) is not None:
            members.setdefault(key, []).append(position)
    keys = sorted(members, key=_natural_order)
    recode = [-1] * (len(raw_values) + 1)
    values, counts, merged = [], [], []
    for code, key in enumerate(keys):
        same = members[key]
        if len(same) > 1:
            same.sort(key=lambda position: (-raw_counts[position], str(raw_values[position])))
            merged.append(tuple(str(raw_values[position]) for position in same))
        for position in same:
            recode[position + 1] = code
        value = raw_values[same[0]]
        values.append(value.strip() if isinstance(value, str) else value)
        counts.append(sum(raw_counts[position] for position in same))
    codes = np.array(recode, dtype=np.intp).take(shifted, out=shifted, mode="clip")  # in place, and unbuffered
    return Factor(codes, tuple(keys), tuple(values), np.array(counts, dtype=np.int64), tuple(merged))


def _distinct(column: Any) -> tuple[Ints, list[Any]]:
    """Codes from 1, so that missing, at 0, can be counted too; and the values."""
    if isinstance(getattr(column, "dtype", None), np.dtype) and column.dtype.kind in "iub" and len(column):
        values = np.asarray(column)
        low, high = values.min(), values.max()
        if int(high) - int(low) == 1:  # labels and decisions, which need no hashing
            return np.add(values == high, 1, dtype=np.intp), [low.item(), high.item()]
    try:
        codes, uniques = pd.factorize(column)
    except (TypeError, NotImplementedError):  # the second for Arrow's lists
        name = getattr(column, "name", None)
        subject = "A column" if name is None else f"Column {name!r}"
        raise InputError(f"{subject} holds lists or records; give one value a cell.") from None
    codes += 1
    return codes, uniques.tolist()


def are_edges(edges: Sequence[float]) -> bool:
    """Whether they can cut a column into bins: one or more, finite and rising."""
    return bool(len(edges) and np.isfinite(edges).all() and (np.diff(edges) > 0).all())


def _natural_order(key: str) -> tuple[bool, float, str]:
    number = as_number(key)
    return number is None, number or 0.0, key


def match_column(name: str, columns: Iterable[Any]) -> Any | None:
    """The column that `name` means, or None: the exact name, else the only one with the same key."""
    columns = list(columns)
    if name in columns:
        return name
    key = value_key(name)
    same = [column for column in columns if value_key(column) == key]
    return same[0] if len(same) == 1 else None


def find_column(name: str, columns: Iterable[Any], role: str) -> Any:
    """Like `match_column`, with an error that says where the name was given (`role`)."""
    columns = list(columns)
    found = match_column(name, columns)
    if found is None:
        hint = did_you_mean(name, map(str, columns)) or f" The columns are {listing(columns, 20)}."
        raise InputError(f"The data has no column {name!r} ({role}).{hint}")
    return found
