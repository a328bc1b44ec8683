"""Hashes of rows that stay the same across processes, dtypes and releases.

Splits and stored models depend on every bit here, which is why pandas' own hashing, with no such promise, is not used.
"""

from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd

from fairness.data.arrays import Array, Floats, Hashes, Ints
from fairness.data.ids import Ids
from fairness.data.values import as_number, factorize, value_key
from fairness.errors import InputError

_MISSING = np.uint64(0x7FF8000000000000)


def mix(values: Hashes) -> Hashes:
    """Scramble hashes with the SplitMix64 finaliser."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values ^= values >> np.uint64(30)
    values *= np.uint64(0xBF58476D1CE4E5B9)
    values ^= values >> np.uint64(27)
    values *= np.uint64(0x94D049BB133111EB)
    values ^= values >> np.uint64(31)
    return values


def are_distinct(hashes: Hashes) -> bool:
    """Say whether no two hashes are equal. Sorting them is several times faster than a hash table."""
    ordered = np.sort(hashes)
    return bool((ordered[1:] != ordered[:-1]).all())


def sorting(hashes: Hashes) -> Ints:
    """Return the stable order of hashes. Where they are distinct, the quicker unstable sort gives it."""
    order = np.argsort(hashes)
    ordered = hashes[order]
    return order if (ordered[1:] != ordered[:-1]).all() else np.argsort(hashes, kind="stable")


def hash_text(text: str) -> int:
    """Return a 64-bit hash of a text."""
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=8).digest(), "little")


def hash_numbers(numbers: Array) -> Hashes:
    """Return each number's bits as a float64, with one pattern for zero and one for missing."""
    floats = np.asarray(numbers, dtype=np.float64) + 0.0  # also turns -0.0 into 0.0
    bits = floats.view(np.uint64)
    bits[np.isnan(floats)] = _MISSING
    return bits


def hash_ids(ids: pd.Series | Ids) -> tuple[Hashes, Array]:
    """The hashes, and which rows have an id. Ids are hashed as text: long ones do not fit a float."""
    read = ids if isinstance(ids, Ids) else Ids.of(ids)
    hashes = np.array([*map(hash_text, read.keys.tolist()), _MISSING], dtype=np.uint64)
    return hashes[read.codes], read.codes >= 0


def hash_column(column: pd.Series) -> Hashes:
    """Return a hash per cell. A number hashes alike as an int, a float or text, so a column may change type."""
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        return hash_numbers(column.to_numpy(dtype=float, na_value=np.nan))
    try:
        factor = factorize(column)
    except InputError:  # cells that hold lists or dicts
        factor = factorize(column.astype(str))
    numbers = np.array([*map(as_number, factor.keys), None], dtype=float)
    texts = np.array([*map(hash_text, factor.keys), _MISSING], dtype=np.uint64)
    return np.where(np.isnan(numbers), texts, hash_numbers(numbers))[factor.codes]


def hash_frame(frame: pd.DataFrame) -> Hashes:
    """Return a hash per row. Column order does not matter, column names do."""
    total = np.zeros(len(frame), dtype=np.uint64)
    for name, column in frame.items():
        total += mix(hash_column(column) ^ np.uint64(hash_text(value_key(name) or "")))
    return total


def hash_rows(rows: Any) -> Hashes:
    """Return a hash per row of whatever an estimator takes; alike for dense, sparse and framed numbers."""
    if hasattr(rows, "tocsr"):
        rows = rows.tocsr()
        terms = _cell_terms(hash_numbers(rows.data), rows.indices)
        running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(terms, dtype=np.uint64)])
        hashes: Hashes = np.diff(running[rows.indptr])
        return hashes
    if not isinstance(rows, pd.DataFrame):
        array = np.asarray(rows)
        rows = pd.DataFrame(array.reshape(len(array), -1), copy=False)
    total = np.zeros(len(rows), dtype=np.uint64)
    for position, (_, column) in enumerate(rows.items()):
        total += _cell_terms(hash_column(column), np.array([position]))
    return total


def _cell_terms(cells: Hashes, positions: Array) -> Hashes:
    return np.where(cells == 0, np.uint64(0), mix(cells ^ mix(positions.astype(np.uint64))))


def with_occurrence(hashes: Hashes) -> Hashes:
    """Tell identical rows apart by their number among each other."""
    if are_distinct(hashes):
        return mix(hashes ^ mix(np.zeros(1, dtype=np.uint64)))
    occurrence = pd.Series(hashes).groupby(hashes).cumcount().to_numpy(dtype=np.uint64)
    return mix(hashes ^ mix(occurrence))


def uniform(hashes: Hashes, purpose: str, seed: int) -> Floats:
    """A number in [0, 1) per hash; each purpose and seed gives an unrelated one."""
    salted = mix(mix(hashes) ^ np.uint64(hash_text(f"{purpose}:{seed}")))
    return (salted >> np.uint64(11)).astype(np.float64) / 2.0**53
