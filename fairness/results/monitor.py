"""A monitor run: the champion, assessed on one new batch."""

from typing import Any, Literal

from fairness.constraints import TaskName
from fairness.results.assessment import Assessment
from fairness.results.audit import Scores
from fairness.results.base import FORMAT, Record, Verdict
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
    rows: int
    repairs: list[str]


class MonitorResult(Record):
    """The verdict on the champion for one batch, and how the batch differs from the training data."""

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
    assessment: Assessment
    shifts: list[ShareShift]
    validation: Validation
    data: BatchSummary
    config: dict[str, Any]  # as it was recorded, with the keys of that release
    versions: dict[str, str]
