"""Which rows of a batch are new, so that none adds evidence twice.

A row is known again by its id and values, and none is ever forgotten. Without an id, the values alone do where they
differ from person to person. Rows that look alike add up only if no earlier batch had their time.

When earlier rows get a label, a group or another decision, the whole batch is also judged once more, by itself. So it
is once when batches without ids gain or lose a column.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ConfigDict, model_validator

from fairness.assessment.limits import Limit
from fairness.assessment.task import Task
from fairness.data.arrays import Array, Bools, Hashes
from fairness.data.cohort import Cohort
from fairness.data.fingerprints import NO_PRINTS, Prints, RowHashes, are_among, shortened
from fairness.data.hashing import hash_numbers, mix, with_occurrence
from fairness.errors import InputError
from fairness.monitoring.late_answers import Answered, meet_answers
from fairness.results.base import Record

_ONCE_REMEMBERED = 1_000_000  # a stored memory without `columns` forgot all but this many rows


@dataclass(frozen=True)
class Novelty:
    """Which rows of a batch are new, and which of those add up over batches."""

    rows: Bools
    adding: Bools  # of people who are new, and surely not counted before
    returning: Bools  # of people who were in an earlier batch
    waited: Bools  # of people who were there before without a group
    certain: bool  # if not, some rows cannot be told from earlier ones


class Seen(Record):
    """The rows and people that have been counted."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    rows: Prints = NO_PRINTS
    people: Prints = NO_PRINTS
    waiting: Prints = NO_PRINTS  # rows and people for whom a join has found no group yet
    # Only of rows that have no id. Those with no time share one.
    times: Prints = NO_PRINTS  # each time, and each set of rows that it came with
    look_alike: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_stored_files(cls, stored: Any) -> Any:
        if isinstance(stored, dict) and stored.get("files"):
            digests = np.array([0, *(file["digest"] for file in stored["files"])], dtype=np.uint64)
            return stored | {"times": shortened(digests)}
        return stored

    def meet(self, hashes: RowHashes, ready: Bools | None = None) -> tuple[Novelty, "Seen"]:
        """Return what is new in a batch, and the memory with the batch in it.

        A row that is not `ready` is new once more when it is.
        """
        prints, people, named = shortened(with_occurrence(hashes.whole)), shortened(hashes.ids), hashes.ids != 0
        ready = np.ones(len(prints), dtype=bool) if ready is None else ready | ~named
        new = ~are_among(prints, self.rows) & (ready | ~are_among(prints, self.waiting))
        returning = new & named & are_among(people, self.people)
        doubtful, seen = np.zeros(len(prints), dtype=bool), self
        if not named.all():
            doubtful[~named], seen = self._meet_anonymous(hashes.take(~named))
        adding, waits = new & ~returning & ~doubtful, new & ~ready
        seen = seen.but(
            rows=np.append(self.rows, prints[new & ready]),
            people=np.append(self.people, pd.unique(people[adding & ready & named])),
            waiting=np.concatenate([self.waiting, prints[waits], people[waits]]),
        )
        return Novelty(new, adding, returning, named & are_among(people, self.waiting), not doubtful.any()), seen

    def _meet_anonymous(self, hashes: RowHashes) -> tuple[Bools, "Seen"]:
        """Which rows cannot be told from earlier ones: look-alikes of a time that came with other rows before.

        Dropping each that looks like an earlier one would leave the unusual people, who may have another gap.
        """
        look_alike = self.look_alike or hashes.look_alike(len(self.rows) + len(hashes.ids))
        codes, times = pd.factorize(np.zeros_like(hashes.ids) if hashes.times is None else mix(hashes.times))
        sums = np.zeros_like(times)
        np.add.at(sums, codes, hashes.whole)
        prints = shortened(np.append(times, sums))
        known = are_among(prints, self.times)
        doubtful = look_alike & known[: len(times)] & ~known[len(times) :]
        return doubtful[codes], self.but(times=np.append(self.times, prints[~known]), look_alike=look_alike)


@dataclass(frozen=True)
class Batch:
    """A batch as the evidence needs it."""

    cohort: Cohort
    decisions: Array  # those that are judged
    predictions: Array | None  # the champion's own, if they are known
    hashes: RowHashes
    decided_elsewhere: bool = False  # the decisions are a column's, so a row may come again with another
    joined: Hashes | None = None  # of each row's joined values, which may come later or change
    grouped: Bools | None = None  # with those, the rows that have a group, or its probabilities
    answered: Bools | None = None  # where the groups have probabilities, the rows that have a true answer


class Memory(Record):
    """Fingerprints of what earlier batches held."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    rows: Seen = Seen()
    labels: Seen = Seen()  # the rows that had one
    decisions: Prints = NO_PRINTS  # each row with its decision, where a column gives them
    joined: Prints = NO_PRINTS  # each row with its joined values
    unanswered: list[Prints] = []  # the rows of each run that had no true answer at all, and wait for some
    columns: list[str] | None = None  # by which the latest batch's rows were known

    def would_know(self, hashes: RowHashes) -> bool:
        """Say whether it would know the rows of an earlier batch, or their people, in the form that these have."""
        if self.columns is None and len(self.rows.rows) >= _ONCE_REMEMBERED:
            return False
        if not len(self.rows.rows) or (len(self.rows.people) and hashes.ids.all()):
            return True
        same_ids = bool(len(self.rows.people)) == bool(hashes.ids.any())
        return same_ids and self.columns in (None, list(hashes.columns))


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

    def with_answers(self, answers: Answered, readable: Bools) -> "Waves":
        """Return the waves with the rows whose answers have come, and without those that still wait for theirs."""
        rows, counted = answers.due, answers.due & readable
        return Waves(
            *(
                Wave((wave.rows | rows) & ~answers.held, (wave.counted | counted) & ~answers.held)
                for wave in (self.added, self.new, self.alone)
            )
        )


@dataclass(frozen=True)
class News:
    """What a batch holds that no earlier one did."""

    of_decisions: Waves
    of_labels: Waves
    of_accuracy: Waves  # which needs no group, and so has counted the rows that waited for one
    counts: dict[str, int | bool]  # the fields of `RunningEvidence` that are about the latest batch
    answers: Answered | None = None

    def waves(self, limit: Limit, batch: Batch, task: Task) -> Waves:
        """Return the rows that bear on a limit."""
        cohort, needs_labels = batch.cohort, limit.definition.needs_labels
        waves = self.of_labels if needs_labels else self.of_decisions
        if self.answers is None or cohort.groupings[limit.by].probabilities is None:
            return waves
        labelled = task.has_label(cohort.labels) & cohort.has_labels
        return waves.with_answers(self.answers, labelled | (not needs_labels))


def refuse_lost_ids(memory: Memory, hashes: RowHashes, column: str | None) -> None:
    """Raise InputError if earlier batches had ids and this one has none, since all its rows would seem new."""
    if len(memory.rows.people) and len(hashes.ids) and not hashes.ids.any():
        raise InputError(
            f"Earlier batches had ids in {column!r}, and this one has none, so its rows cannot be told from those "
            f"that were counted. Give the ids in a column {column!r}."
        )


def find_news(memory: Memory, batch: Batch, task: Task) -> tuple[News, Memory]:
    """Return what is new in a batch, and the memory with the batch in it."""
    hashes, everyone = batch.hashes, np.ones(len(batch.cohort), dtype=bool)
    labelled = task.has_label(batch.cohort.labels) & batch.cohort.has_labels
    ready, knows = everyone if batch.grouped is None else batch.grouped, memory.would_know(hashes)
    if not knows:  # with other columns, rows may no longer look alike
        memory = memory.but(rows=memory.rows.but(look_alike=False), labels=memory.labels.but(look_alike=False))
    new, rows = memory.rows.meet(hashes, ready)
    of_labelled, with_labels = memory.labels.meet(hashes.take(labelled), ready[labelled])
    new_labels, first_labels, waited = (
        _spread(each, labelled) for each in (of_labelled.rows, of_labelled.adding & knows, of_labelled.waited)
    )
    decided = hash_numbers(batch.decisions) if batch.decided_elsewhere else None
    changed, decisions = _changed(memory.decisions, hashes, decided, ~new.rows)
    regrouped, joined = _changed(memory.joined, hashes, batch.joined, ~new.rows & ready)
    certain, late = knows and new.certain and of_labelled.certain, new.rows & new.waited
    again = bool(changed.any() or regrouped.any() or late.any() or not certain)

    # Under declared blanks, rows with no group are stood for by those that came with them, which late ones did not.
    adds = everyone if batch.cohort.blanks == "worst_case" else ~late
    adding, fresh = new.adding & knows, Wave(new.rows, new.rows)
    of_decisions = Waves(Wave(adding & adds, adding & adds), fresh, Wave(everyone, everyone) if again else fresh)
    fresh = _label_wave(new_labels, new.rows)
    # Late labels may come one decision at a time, and then no wave of them shows a rate.
    alone = Wave(everyone, labelled) if again or (new_labels & ~new.rows).any() else fresh
    of_labels = Waves(_label_wave(first_labels & adds, adding & adds), fresh, alone)
    counts = {
        "new_rows": batch.cohort.rows_in(new.rows),
        "new_labels": batch.cohort.rows_in(new_labels),
        "changed_decisions": batch.cohort.rows_in(changed),
        "changed_groups": batch.cohort.rows_in(regrouped),
        "returning_rows": batch.cohort.rows_in(new.returning),
        "late_answers": 0,
        "overlap_known": certain,
    }
    answers = None
    if batch.answered is not None:
        answers = meet_answers(memory.unanswered, shortened(with_occurrence(hashes.whole)), adding, batch.answered)
        counts["changed_groups"] = batch.cohort.rows_in(regrouped & ~answers.due)
        counts["late_answers"] = batch.cohort.rows_in(answers.due & batch.answered)
    of_accuracy = replace(of_labels, added=_label_wave(first_labels & ~waited, adding & ~late))
    memory = Memory(rows=rows, labels=with_labels, decisions=decisions, joined=joined, columns=list(hashes.columns))
    memory = memory.but(unanswered=answers.waiting) if answers else memory
    return News(of_decisions, of_labels, of_accuracy, counts, answers), memory


def _changed(known: Hashes, rows: RowHashes, values: Hashes | None, earlier: Bools) -> tuple[Bools, Hashes]:
    """Which `earlier` rows have another value now, as after a review; and the fingerprints to keep."""
    if values is None:
        return np.zeros_like(earlier), known
    prints = shortened(with_occurrence(rows.whole ^ mix(values)))
    unknown = ~are_among(prints, known)
    return unknown & earlier, np.append(known, prints[unknown])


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
