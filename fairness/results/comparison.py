"""A comparison of the audits of one name."""

from pydantic import Field, JsonValue

from fairness.constraints import Against, LossName, Measure, PositiveIs, SensitiveUse
from fairness.results.assessment import GapChange
from fairness.results.audit import CurveResult, LimitChange, Metric, Scores
from fairness.results.base import FORMAT, Record, Verdict
from fairness.results.terms import OutcomeWords


class ComparedFinding(Record):
    """The part of a required finding that is compared over runs."""

    constraint: str
    by: list[str]
    measure: Measure
    against: Against
    loss: LossName | None
    value: float | None
    low: float | None
    high: float | None
    limit: float | None
    verdict: Verdict
    within: list[str] = Field(default=[], exclude_if=lambda columns: not columns)  # written only where there are strata
    reference: list[str] = Field(default=[], exclude_if=lambda names: not names)
    change: GapChange | None = None  # from the run's baseline


class ComparedCandidate(Scores):
    """One candidate of one run, in brief."""

    name: str
    sensitive_use: SensitiveUse
    model_uri: str | None
    beats_constant: bool
    favourable_share: float | None = None
    verdict: Verdict
    constraints: list[ComparedFinding]


class ComparedRun(Scores):
    """One audit in brief, with its winner's scores and findings. A run with no result has no verdict."""

    run_id: str
    created: str
    status: str  # finished, running, failed, killed or unreadable
    verdict: Verdict | None
    selected: str | None
    promotable: bool
    objective: Metric | None
    test_rows: int | None
    test_digest: str | None
    constraints: list[ComparedFinding]
    candidates: list[ComparedCandidate]
    curves: list[CurveResult]
    champion: bool
    changes_from_champion: list[LimitChange] = []  # from the champion of its day, on the same rows


class Change(Record):
    """A setting, a fact of the data or a version that differs between two runs. None means absent."""

    name: str
    before: JsonValue
    after: JsonValue


class Changes(Record):
    """Everything that differs between two runs."""

    earlier: str = Field(validation_alias="from", serialization_alias="from")
    later: str = Field(validation_alias="to", serialization_alias="to")
    config: list[Change]
    data: list[Change]
    versions: list[Change]


class ChampionVersion(Record):
    """The version that holds the champion alias, and the audit that made it."""

    version: int
    run_id: str | None


class Comparison(Record):
    """Audits of one name, oldest first, with warnings where their figures cannot be compared."""

    format: int = FORMAT
    name: str
    champion: ChampionVersion | None
    runs: list[ComparedRun]
    runs_not_shown: int
    changes: Changes | None
    warnings: list[str]
    # Of the newest run with a result.
    positive_is: PositiveIs = "favourable"
    outcomes: OutcomeWords | None = None
