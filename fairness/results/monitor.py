"""A monitor run: the champion, assessed on one new batch, and the evidence of all its batches so far."""

from typing import Any, Literal

from fairness.constraints import LossName, Measure, TaskName
from fairness.results.assessment import Assessment
from fairness.results.audit import Scores
from fairness.results.base import FORMAT, CutOff, Record, Verdict
from fairness.results.validation import Validation


class ShareShift(Record):
    """A group's share of a batch beside its share of the training data."""

    by: list[str]
    group: list[str]
    training_share: float
    share: float
    shifted: bool


class BatchSummary(Record):
    """Where a batch came from, and what was repaired while reading it."""

    source: str
    rows: int  # those that were judged
    repairs: list[str]
    other_versions: int = 0  # rows that were left out, since another version than the champion decided them


class Reading(Record):
    """A gap, ratio or loss on the new rows of one batch, with its one-sided bounds."""

    value: float
    low: float | None
    high: float | None
    fewest: int | None = None  # the people of the smallest group in it, if they are fewer than `min_cell`


class BatchPoint(Record):
    """One batch in the history: the evidence after it, and a reading for each limit that it could speak to."""

    number: int
    created: str
    evidence: float
    readings: list[Reading | None]


class LimitEvidence(Record):
    """The evidence that one limit is broken, and the rate and groups that give most of it. None is everyone else."""

    constraint: str
    by: list[str]
    measure: Measure
    limit: float
    evidence: float
    rate: str | None
    highest: list[str] | None
    lowest: list[str] | None
    within: list[str] = []
    reference: list[str] = []
    of_class: str | None = None
    cut_off: CutOff | None = None
    band: int | None = None
    fewest: int | None = None  # the people behind the smaller of those groups, if they may be fewer than `min_cell`


class AccuracyWatch(Record):
    """The evidence that the champion's mean loss is above `ceiling`, the upper bound of what its audit measured."""

    loss: LossName
    audited: float
    ceiling: float
    latest: float | None  # on the newest labels
    evidence: float
    alarm_line: float
    dropped: bool
    fewest: int | None = None  # the people behind `latest`, if they are fewer than `min_cell`


class RunningEvidence(Record):
    """The evidence over all batches under this champion and these limits, and what the latest batch added."""

    horizon: int
    since: str
    batches: int  # those that had something new
    value: float
    alarm_line: float
    alarm: bool
    limits: list[LimitEvidence]
    accuracy: AccuracyWatch | None
    history: list[BatchPoint]
    new_rows: int
    new_labels: int
    returning_rows: int  # new rows of people who were in an earlier batch
    overlap_known: bool  # if not, some rows cannot be told from earlier ones, and did not add up
    changed_decisions: int = 0  # earlier rows whose decision has been filled in or changed since
    changed_groups: int = 0  # earlier rows whose joined values have changed since
    late_answers: int = 0  # for earlier rows that had waited for some, and add their evidence now

    @property
    def has_news(self) -> bool:
        """Whether the latest batch may have had anything that no earlier one did."""
        changed = self.changed_decisions or self.changed_groups or self.late_answers
        return bool(self.new_rows or self.new_labels or changed or not self.overlap_known)


class JoinedGroup(Record):
    """The rows of one group, and how many of them were given a label by the join."""

    by: list[str]
    group: list[str]
    n: int
    joined: int


class JoinedLabels(Record):
    """What a file of later outcomes added to a batch."""

    source: str
    joined: int
    unmatched: int  # people in the file who are not in the batch
    groups: list[JoinedGroup]


class JoinedPeople(Record):
    """What a file of groups added to a batch."""

    source: str
    columns: list[str]
    joined: int
    unmatched: int  # rows of the batch that the file has nothing on
    miswritten: int  # their ids that the file has with other leading zeros or punctuation
    only_answers: bool = False  # the columns are true answers beside probabilities, which most rows lack


class GroupOverrides(Record):
    """The rows of one group whose decision was `raised` to positive or `lowered` from it, against the champion's."""

    by: list[str]
    group: list[str]
    n: int
    raised: int
    lowered: int
    missing: int


class Overrides(Record):
    """How the decisions that were really made differ from the champion's."""

    column: str
    differing: int | None  # None if it is withheld
    groups: list[GroupOverrides]


class MonitorResult(Record):
    """The `verdict` on the champion for one batch, and whether all its batches together show a `breach`."""

    format: int = FORMAT
    kind: Literal["monitor"] = "monitor"
    name: str
    task: TaskName
    run_id: str
    created: str
    model_uri: str
    model_version: str
    audit_run_id: str | None
    verdict: Verdict
    breach: bool
    labelled: bool
    scores: Scores
    summary: list[str]
    notes: list[str]
    warnings: list[str] | None = None  # the notes that call for action; None from before they were told apart
    assessment: Assessment
    shifts: list[ShareShift]
    validation: Validation
    data: BatchSummary
    config: dict[str, Any]  # as it was recorded, with the keys of that release
    versions: dict[str, str]
    evidence: RunningEvidence | None = None
    accuracy_dropped: bool = False
    trained_share: float | None = None  # of the rows that were in the champion's audit; None if that cannot be told
    labels: JoinedLabels | None = None
    decisions: Overrides | None = None  # only if the champion could decide on the batch again
    join: JoinedPeople | None = None

    @property
    def decision_column(self) -> str | None:
        """The column that was judged in place of the champion's decisions, if any was."""
        column: str | None = self.config.get("operations", {}).get("monitor_decision")
        return column
