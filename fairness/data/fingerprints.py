"""Recognise rows that were seen before, without keeping any.

A fingerprint is a few bytes of a hash of a whole row, or of an id. No value can be read from it, but someone who
holds or guesses the row or the id can see that it was there.
"""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, PlainSerializer

from fairness.data.arrays import Bools, Hashes, Ints
from fairness.data.hashing import hash_column, hash_frame, hash_ids, mix
from fairness.data.ids import Ids
from fairness.data.values import match_column, value_key

MOST_CHANCE_TWINS = 0.01  # beyond this share of look-alikes, equal values do not show that a row is the same
_BYTES = 6


def _unpack(value: str | Hashes) -> Hashes:
    if not isinstance(value, str):
        return value
    short = np.frombuffer(b64decode(value), dtype=np.uint8).reshape(-1, _BYTES)
    return np.pad(short, ((0, 0), (0, 8 - _BYTES))).view("<u8").ravel()


def _pack(prints: Hashes) -> str:
    return b64encode(prints.astype("<u8").view(np.uint8).reshape(-1, 8)[:, :_BYTES].tobytes()).decode()


Prints = Annotated[np.ndarray, BeforeValidator(_unpack), PlainSerializer(_pack)]
NO_PRINTS: Hashes = np.zeros(0, dtype=np.uint64)


def shortened(hashes: Hashes) -> Hashes:
    """Return hashes as fingerprints, which are what is stored."""
    return mix(hashes) >> np.uint64(64 - 8 * _BYTES)


def are_among(prints: Hashes, known: Hashes) -> Bools:
    """Return which fingerprints are known. NumPy's `isin` would sort all that is remembered, for each batch."""
    found: Bools = pd.Index(prints).isin(known)
    return found


@dataclass(frozen=True)
class RowHashes:
    """What tells the rows of a table apart."""

    values: Hashes  # of the features and the sensitive columns
    ids: Hashes  # 0 for a row with none
    twin_share: float  # of the rows that are identical to another, in their values and their id
    twin_chance: float  # that two different rows would be, if the columns were independent
    columns: tuple[str, ...] = ()  # those that `values` covers
    times: Hashes | None = None  # only where a row has no id

    @classmethod
    def of(
        cls, frame: pd.DataFrame, columns: Sequence[str], id_column: str | Ids | None, suspected: int = 0,
        time: str | None = None,
    ) -> Self:  # fmt: skip
        """Hash the rows of a table by those of `columns` that it has, by their `time`, and by their ids.

        So many rows are `suspected` copies, which do not show that different people look alike.
        """
        matches = (match_column(column, frame.columns) for column in [*columns, *filter(None, [time])])
        found = dict.fromkeys(name for name in matches if name is not None)
        values, ids, chance = hash_frame(frame[list(found)]), np.zeros(len(frame), dtype=np.uint64), 1.0
        if (given := id_column if isinstance(id_column, Ids) else frame.get(id_column)) is not None:
            hashes, has_id = hash_ids(given)
            ids = np.where(has_id, hashes, ids)
        anonymous = ids == 0
        pairs = max(anonymous.sum() * (anonymous.sum() - 1.0), 1.0)
        for name in found:
            counts = np.bincount(pd.factorize(hash_column(frame[name][anonymous]))[0], minlength=1)
            chance *= float(counts @ (counts - 1.0) / pairs)
        twins = max(anonymous.sum() - len(pd.unique(values[anonymous])) - suspected, 0)
        times = hash_column(frame[time]) if time in frame and anonymous.any() else None
        names = tuple(sorted(value_key(name) or "" for name in found))
        return cls(values, ids, float(twins / max(len(frame), 1)), float(chance), names, times)

    def counting(self, counts: Ints | None) -> "RowHashes":
        """Return the hashes of a table of counts. A row's people look alike, and with another count it is another."""
        if counts is None:
            return self
        twin_share = 1 - (1 - self.twin_share) * len(counts) / counts.sum()
        values = np.where(counts == 1, self.values, mix(self.values + counts.astype(np.uint64)))
        return replace(self, values=values, twin_share=float(twin_share))

    def take(self, rows: Bools) -> "RowHashes":
        """Return the hashes of these rows."""
        times = None if self.times is None else self.times[rows]
        return replace(self, values=self.values[rows], ids=self.ids[rows], times=times)

    @property
    def whole(self) -> Hashes:
        """A hash of each row's values and id."""
        return self.values ^ mix(self.ids)

    def look_alike(self, among: int) -> bool:
        """Say whether different people would often be identical, `among` this many rows."""
        return max(self.twin_share, self.twin_chance * among) > MOST_CHANCE_TWINS
