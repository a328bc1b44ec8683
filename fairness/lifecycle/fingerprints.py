"""Recognise rows that were seen before, without keeping any.

A fingerprint is a few bytes of a hash of a whole row, or of an id. No value can be read from it, but someone who
holds or guesses the row or the id can see that it was there.
"""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, ConfigDict, PlainSerializer

from fairness.data.arrays import Bools, Hashes
from fairness.data.hashing import hash_column, hash_frame, hash_ids, mix, with_occurrence
from fairness.data.values import match_column
from fairness.results.base import Record

MOST_REMEMBERED = 1_000_000  # rows; the oldest are forgotten first
MOST_FILES = 1000
MOST_CHANCE_TWINS = 0.01  # beyond this share of look-alikes, equal values do not show that a row is the same
OVERLAP_ERRORS = 4.0
MARKER_ROWS = 24
LEAST_DISTINCT_IN_MARKER = 4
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

    @classmethod
    def of(cls, frame: pd.DataFrame, columns: Sequence[str], id_column: str | None, suspected: int = 0) -> Self:
        """Hash the rows of a table by those of `columns` that it has, and by their ids.

        So many rows are `suspected` copies, which do not show that different people look alike.
        """
        found = dict.fromkeys(name for column in columns if (name := match_column(column, frame.columns)) is not None)
        values, ids, chance = hash_frame(frame[list(found)]), np.zeros(len(frame), dtype=np.uint64), 1.0
        if id_column and id_column in frame:
            hashes, has_id = hash_ids(frame[id_column])
            ids = np.where(has_id, hashes, ids)
        anonymous = ids == 0
        pairs = max(anonymous.sum() * (anonymous.sum() - 1.0), 1.0)
        for name in found:
            counts = np.bincount(pd.factorize(hash_column(frame[name][anonymous]))[0], minlength=1)
            chance *= float(counts @ (counts - 1.0) / pairs)
        twins = max(anonymous.sum() - len(pd.unique(values[anonymous])) - suspected, 0)
        return cls(values, ids, float(twins / max(len(frame), 1)), float(chance))

    def take(self, rows: Bools) -> "RowHashes":
        """Return the hashes of these rows."""
        return RowHashes(self.values[rows], self.ids[rows], self.twin_share, self.twin_chance)

    @property
    def whole(self) -> Hashes:
        """A hash of each row's values and id."""
        return self.values ^ mix(self.ids)

    def look_alike(self, among: int) -> bool:
        """Say whether different people would often be identical, `among` this many rows."""
        return max(self.twin_share, self.twin_chance * among) > MOST_CHANCE_TWINS


@dataclass(frozen=True)
class Novelty:
    """Which rows of a batch are new, and which of those are also of people who are new."""

    rows: Bools
    people: Bools
    certain: bool  # if not, rows of earlier batches may be among the new ones


class _File(Record):
    """An earlier batch: its length, and hashes of it all, of its start and of its end."""

    rows: int
    digest: int
    head: int | None
    tail: int | None


class Seen(Record):
    """The rows and people that have been counted."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    rows: Prints = NO_PRINTS
    people: Prints = NO_PRINTS
    # Only of batches with rows that have no id.
    files: list[_File] = []
    latest: Prints = NO_PRINTS
    look_alike: bool = False

    def meet(self, hashes: RowHashes) -> tuple[Novelty, "Seen"]:
        """Return what is new in a batch, and the memory with the batch in it."""
        whole, people = hashes.whole, shortened(hashes.ids)
        prints, anonymous = shortened(with_occurrence(whole)), hashes.ids == 0
        if not len(whole):
            return Novelty(np.zeros(0, dtype=bool), np.zeros(0, dtype=bool), True), self
        new, certain, seen = ~are_among(prints, self.rows), True, self
        if anonymous.any():
            # Dropping each row that looks like an earlier one would leave the unusual people, who may have another gap.
            look_alike = self.look_alike or hashes.look_alike(len(self.rows) + len(whole))
            if look_alike:
                new = np.where(anonymous, self._unseen_among_look_alikes(whole, prints), new)
                certain = not self.files or not new.all()
            edges = _markers(whole)
            this = _File(rows=len(whole), digest=int(whole.sum()), head=edges.get(0), tail=edges.get(len(whole)))
            files = [*(file for file in self.files if file != this), this][-MOST_FILES:]
            seen = self.but(files=files, latest=prints[-MOST_REMEMBERED:], look_alike=look_alike)
        first_time = new & (anonymous | ~are_among(people, self.people))
        rows = np.append(self.rows, prints[new])[-MOST_REMEMBERED:]
        known = np.append(self.people, np.unique(people[first_time & ~anonymous]))[-MOST_REMEMBERED:]
        return Novelty(new, first_time, certain), seen.but(rows=rows, people=known)

    def _unseen_among_look_alikes(self, whole: Hashes, prints: Hashes) -> Bools:
        """By their order; or else by their values, if far more of the latest batch is here than chance explains."""
        new = _unseen_stretch(whole, self.files)
        if not new.all() or not len(self.latest):
            return new
        by_chance = pd.Series(whole).duplicated(keep=False).mean()  # that any one row has its like in this batch
        noise = np.sqrt((1 / len(self.latest) + 1 / len(whole)) / 4)
        if are_among(self.latest, prints).mean() > by_chance + OVERLAP_ERRORS * noise:
            return ~are_among(prints, self.latest)
        return new


def _stretches(hashes: Hashes) -> Hashes:
    """A hash of each run of MARKER_ROWS rows, in their order."""
    starts = max(len(hashes) - MARKER_ROWS + 1, 0)
    total = np.zeros(starts, dtype=np.uint64)
    for offset in range(MARKER_ROWS):
        total = mix(total ^ hashes[offset : offset + starts])
    return total


def _markers(hashes: Hashes) -> dict[int, int]:
    """The hashes of the first and the last rows, by the edge that they lie at, if they vary enough to tell."""
    edges = {0: hashes[:MARKER_ROWS], len(hashes): hashes[-MARKER_ROWS:]}
    return {
        edge: int(_stretches(rows)[0])
        for edge, rows in edges.items()
        if len(rows) == MARKER_ROWS and len(np.unique(rows)) >= LEAST_DISTINCT_IN_MARKER
    }


def _unseen_stretch(hashes: Hashes, files: Sequence[_File]) -> Bools:
    """Know an earlier batch again as a whole, in any order, or by its first or last rows in their order."""
    new, sums, stretches = np.ones(len(hashes), dtype=bool), np.cumsum(hashes), _stretches(hashes)
    edges = [edge for file in files for edge in (file.head, file.tail) if edge is not None]
    hits = np.flatnonzero(np.isin(stretches, np.array(edges, dtype=np.uint64)))
    position = dict(zip(stretches[hits].tolist(), hits.tolist(), strict=True))
    for file in files:
        if file.rows <= len(hashes) and int(sums[file.rows - 1]) == file.digest:
            new[: file.rows] = False
        if file.head in position:
            new[position[file.head] : position[file.head] + file.rows] = False
        if file.tail in position:
            end = position[file.tail] + MARKER_ROWS
            new[max(end - file.rows, 0) : end] = False
    return new
