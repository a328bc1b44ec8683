"""Which rows of a batch add evidence, so that none counts twice."""

from dataclasses import dataclass

import numpy as np
from pydantic import ConfigDict

from fairness.assessment.task import Task
from fairness.data.arrays import Array, Bools, Hashes
from fairness.data.cohort import Cohort
from fairness.data.hashing import hash_numbers, mix, with_occurrence
from fairness.lifecycle.fingerprints import MOST_REMEMBERED, NO_PRINTS, Prints, RowHashes, Seen, are_among, shortened
from fairness.results.base import Record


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
