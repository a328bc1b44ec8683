"""Which rows of a batch are new, so that none adds evidence twice."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import ConfigDict

from fairness.assessment.task import Task
from fairness.data.arrays import Array, Bools, Hashes
from fairness.data.cohort import Cohort
from fairness.data.fingerprints import NO_PRINTS, Prints, RowHashes, are_among, shortened
from fairness.data.hashing import hash_numbers, mix, with_occurrence
from fairness.results.base import Record

MOST_REMEMBERED = 1_000_000  # rows; the oldest are forgotten first
MOST_FILES = 1000
OVERLAP_ERRORS = 4.0
MARKER_ROWS = 24
LEAST_DISTINCT_IN_MARKER = 4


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


@dataclass(frozen=True)
class Batch:
    """A batch as the evidence needs it."""

    cohort: Cohort
    decisions: Array  # those that are judged
    predictions: Array  # the champion's own
    hashes: RowHashes
    decided_elsewhere: bool = False  # the decisions are a column's, so a row may come again with another


class Memory(Record):
    """Fingerprints of what earlier batches held."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    rows: Seen = Seen()
    labels: Seen = Seen()  # the rows that had one
    decisions: Prints = NO_PRINTS  # each row with its decision, where a column gives them


@dataclass(frozen=True)
class Wave:
    """The rows of a batch that a bet is settled on."""

    rows: Bools
    counted: Bools  # those of them whose labels may be read

    def is_same(self, other: "Wave") -> bool:
        """Say whether both have the same rows."""
        return np.array_equal(self.rows, other.rows) and np.array_equal(self.counted, other.counted)


@dataclass(frozen=True)
class Waves:
    """The rows of a batch that bear on one kind of limit."""

    added: Wave  # what is new, of people who are new: it adds up over batches
    new: Wave  # all that is new
    alone: Wave  # what can raise the alarm by itself; the whole batch, if more has become known of its earlier rows


@dataclass(frozen=True)
class News:
    """What a batch holds that no earlier one did."""

    of_decisions: Waves
    of_labels: Waves
    changed_decisions: int  # of rows that were in an earlier batch
    overlap_known: bool

    @property
    def counts(self) -> dict[str, int | bool]:
        """The fields of `RunningEvidence` that are about the latest batch."""
        new = self.of_decisions.new.rows
        return {
            "new_rows": int(new.sum()),
            "new_labels": int(self.of_labels.new.counted.sum()),
            "changed_decisions": self.changed_decisions,
            "returning_rows": int((new & ~self.of_decisions.added.rows).sum()),
            "overlap_known": self.overlap_known,
        }

    @property
    def is_empty(self) -> bool:
        """Whether the batch has nothing new."""
        return not (self.of_decisions.new.rows.any() or self.of_labels.new.counted.any() or self.changed_decisions)


def find_news(memory: Memory, batch: Batch, task: Task) -> tuple[News, Memory]:
    """Return what is new in a batch, and the memory with the batch in it."""
    everyone = np.ones(len(batch.cohort), dtype=bool)
    labelled = task.has_label(batch.cohort.labels) & batch.cohort.has_labels
    new, rows = memory.rows.meet(batch.hashes)
    of_labelled, with_labels = memory.labels.meet(batch.hashes.take(labelled))
    new_labels, first_labels = _spread(of_labelled.rows, labelled), _spread(of_labelled.people, labelled)
    changed, decisions = _changed_decisions(memory.decisions, batch, new.rows)

    fresh = Wave(new.rows, new.rows)
    of_decisions = Waves(Wave(new.people, new.people), fresh, Wave(everyone, everyone) if changed else fresh)
    fresh = _label_wave(new_labels, new.rows)
    # Late labels may come one decision at a time, and then no wave of them shows a rate.
    revised = changed or (new_labels & ~new.rows).any()
    of_labels = Waves(_label_wave(first_labels, new.people), fresh, Wave(everyone, labelled) if revised else fresh)
    news = News(of_decisions, of_labels, changed, new.certain)
    return news, Memory(rows=rows, labels=with_labels, decisions=decisions)


def _changed_decisions(known: Hashes, batch: Batch, new_rows: Bools) -> tuple[int, Hashes]:
    """How many earlier rows have another decision now, as after a review; and the fingerprints to keep."""
    if not batch.decided_elsewhere:
        return 0, known
    prints = shortened(with_occurrence(batch.hashes.whole ^ mix(hash_numbers(batch.decisions))))
    unknown = ~are_among(prints, known)
    return int((unknown & ~new_rows).sum()), np.append(known, prints[unknown])[-MOST_REMEMBERED:]


def _spread(of_some: Bools, some: Bools) -> Bools:
    of_all = np.zeros(len(some), dtype=bool)
    of_all[some] = of_some
    return of_all


def _label_wave(new_labels: Bools, new_rows: Bools) -> Wave:
    """New labels stand for the unlabelled rows of their group and decision, as at the gate.

    Labels that come later than their rows may be those of one decision alone, so they stand for the whole batch.
    """
    late = (new_labels & ~new_rows).any()
    return Wave(np.ones_like(new_labels) if late else new_rows, new_labels)
