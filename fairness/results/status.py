"""Every model in a store at a glance."""

from typing import Literal

from fairness.constraints import Measure
from fairness.results.base import FORMAT, Record, Verdict
from fairness.results.promotion import Cause

# From the most urgent.
ConcernCode = Literal[
    "breach", "unreadable", "audited_on_cleaned_values", "accuracy_dropped", "batch_fails", "no_answers",
    "monitor_broke", "monitor_overdue", "audit_broke", "audit_overdue", "audit_not_passed", "refused", "not_promoted",
    "not_monitored",
]  # fmt: skip


class Concern(Record):
    """Something about a model that needs attention, with what to do."""

    code: ConcernCode
    text: str


class ChampionStatus(Record):
    """The version in service, since when, and who last signed for it."""

    version: str
    run_id: str | None
    since: str
    age_days: float
    signed_by: str | None
    automatic: bool  # nobody was asked when it was put in service


class AuditStatus(Record):
    """The latest audit that has ended. It has no `verdict` if it broke."""

    run_id: str
    created: str
    verdict: Verdict | None
    promotable: bool = False
    is_champion: bool = False
    decision: str | None = None  # the standing of its version, if it was ruled on
    cause: Cause | None = None


class LimitStatus(Record):
    """A limit with its latest value: from the champion's last batch, or else from the audit."""

    constraint: str
    by: list[str]
    within: list[str]
    reference: list[str] = []
    measure: Measure
    limit: float | None
    value: float | None
    low: float | None
    high: float | None
    verdict: Verdict
    withheld: bool  # it has no value, since that depends on a very small group
    source: Literal["batch", "audit"]


class MonitorStatus(Record):
    """The champion's last batch and the evidence so far, on its own decisions or on the column `decision`."""

    decision: str | None
    run_id: str
    last_batch: str
    rows: int
    verdict: Verdict
    batches: int
    evidence: float | None
    alarm_line: float | None
    breach: bool
    accuracy_dropped: bool
    lacks_answers: bool = False  # the last batch had probabilities of the groups, and no true answer


class ModelStatus(Record):
    """One model. Its `attention` is the most urgent first, and its `monitors` the latest first."""

    name: str
    attention: list[Concern]
    champion: ChampionStatus | None = None
    last_audit: AuditStatus | None = None
    limits: list[LimitStatus] = []
    monitors: list[MonitorStatus] = []


class Status(Record):
    """The models of a store, those that most need attention first."""

    format: int = FORMAT
    created: str
    models: list[ModelStatus]
