"""One batch of one column, before its meaning is settled. Text is cleaned once per distinct value."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairness.data.reading.formats import Kind
from fairness.data.reading.parts import text_of
from fairness.data.reading.spellings import BLANKS, NO_VALUE, PADDING
from fairness.data.values import spelling

EXACT_INTEGERS = 2**53  # a float holds every whole number up to this


def flags(condition: pa.Array) -> Any:
    """An Arrow condition as a NumPy mask, with null as false."""
    return condition.fill_null(False).to_numpy(zero_copy_only=False)


def matching(values: pa.Array, pattern: str) -> Any:
    """Return which values match the pattern as a whole."""
    return flags(pc.match_substring_regex(values, f"^(?:{pattern})$"))


def kind_of(stored: pa.DataType) -> Kind | None:
    """The kind that a stored type settles, or None where the cells have to be looked at."""
    if pa.types.is_boolean(stored):
        return "boolean"
    if pa.types.is_integer(stored) or pa.types.is_floating(stored):
        return "number"
    return "date" if pa.types.is_timestamp(stored) or pa.types.is_date(stored) else None


@dataclass(frozen=True)
class Words:
    """A column of text, as codes into its distinct values."""

    written: pa.Array
    codes: Any  # -1 where the file has a null
    missing: tuple[str, ...]

    @cached_property
    def trimmed(self) -> pa.Array:
        """The distinct values without the spaces around them."""
        return pc.utf8_trim(self.written, PADDING)

    @cached_property
    def folded(self) -> pa.Array:
        """The distinct values, trimmed and in lower case."""
        return pc.utf8_lower(self.trimmed)

    @cached_property
    def absent(self) -> Any:
        """Which values are missing in a column of any kind."""
        return self.among([*BLANKS, *(marker.lower() for marker in self.missing)]) | flags(self.written.is_null())

    @cached_property
    def no_value(self) -> Any:
        """Which other values are missing unless the column is text."""
        return self.among(NO_VALUE) & ~self.absent

    @cached_property
    def counts(self) -> Any:
        """How many rows hold each distinct value."""
        return np.bincount(self.codes + 1, minlength=len(self.written) + 1)[1:]

    def among(self, folded: Any) -> Any:
        """Return which distinct values are among these lower-case words."""
        return flags(pc.is_in(self.folded, pa.array(list(folded), pa.string())))

    def count(self, chosen: Any) -> int:
        """How many rows hold the chosen values."""
        return int(self.counts[chosen].sum()) if chosen.any() else 0

    def first_row(self, chosen: Any) -> int:
        """Return the index of the first row that holds one of the chosen values."""
        return int(np.append(chosen, False)[self.codes].argmax())

    def __len__(self) -> int:
        return len(self.codes)


Cells = Any  # Words, or an Arrow array of numbers, booleans or dates


def prepare(array: pa.Array, missing: tuple[str, ...]) -> Cells:
    """Return an array of numbers, booleans or dates as it is, and any other as `Words`."""
    if pa.types.is_dictionary(array.type) and kind_of(array.type.value_type):
        array = array.dictionary_decode()
    if not kind_of(array.type):
        return words_of(array, missing)
    if array.type == pa.uint64() and largest_integer(array) >= 2**63:
        return words_of(array, missing)
    return array


def largest_integer(array: pa.Array) -> int:
    """Return the largest absolute value in an array of integers, and 0 for any other array."""
    if not pa.types.is_integer(array.type):
        return 0
    ends = pc.min_max(array).as_py()
    return int(max(ends["max"] or 0, -(ends["min"] or 0)))


def words_of(array: pa.Array, missing: tuple[str, ...]) -> Words:
    """Return an array of any type as text, with these markers for missing values."""
    if not pa.types.is_dictionary(array.type):
        if not kind_of(array.type):
            array = _as_text(array)
        elif pa.types.is_floating(array.type):
            array = array.cast(pa.float64())
        array = array.dictionary_encode()
    codes = array.indices.cast(pa.int32())
    codes = codes.fill_null(-1) if codes.null_count else codes
    return Words(_as_text(array.dictionary), codes.to_numpy(), missing)


def _as_text(array: pa.Array) -> pa.Array:
    stored = array.type
    if pa.types.is_floating(stored):
        return pa.array([None if x is None or x != x else spelling(x) for x in array.to_pylist()], pa.string())
    texts = (pa.string(), pa.large_string(), pa.string_view(), pa.null())
    if stored in texts or pa.types.is_integer(stored):
        return array.cast(pa.string())
    return pa.array([None if cell is None else text_of(cell) for cell in array.to_pylist()], pa.string())
