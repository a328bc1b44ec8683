"""What an assessment returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

from fairness.constraints import LossName, Measure

FORMAT = 1
Verdict = Literal["pass", "fail", "inconclusive"]


@dataclass(frozen=True)
class Finding:
    """One constraint on one grouping. `low` and `high` are each a one-sided bound."""

    constraint: str
    by: list[str]
    measure: Measure
    value: float | None
    low: float | None
    high: float | None
    limit: float | None
    required: bool
    verdict: Verdict
    against: str = "groups"
    rate: str | None = None  # the rate that gives the value
    highest: list[str] | None = None  # for a loss, the worst group; None also stands for "everyone"
    lowest: list[str] | None = None
    clearest: list[list[str] | None] | None = None  # on a fail, the groups whose bound shows it
    ratio: float | None = None
    loss: LossName | None = None
    loss_cap: float | None = None
    capped_value: float | None = None
    reason: str | None = None  # what bars a pass, whatever the bounds say
    rows_needed: dict[str, Any] | None = None


@dataclass(frozen=True)
class Assessment:
    rows: int
    confidence: float
    unknown: dict[str, int]
    groups: list[dict[str, Any]]
    constraints: list[Finding]
    notes: list[str]
    unlabelled: int = 0
    positive_is: str = "favourable"
    overall: dict[str, Any] = field(default_factory=dict)

    @property
    def required(self) -> list[Finding]:
        return [finding for finding in self.constraints if finding.required]

    @property
    def verdict(self) -> Verdict:
        verdicts = {finding.verdict for finding in self.required}
        return "fail" if "fail" in verdicts else "pass" if verdicts == {"pass"} else "inconclusive"

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON types; an undefined number is None."""
        findings = [dict(vars(finding)) for finding in self.constraints]
        return {"format": FORMAT, "verdict": self.verdict, **vars(self), "constraints": findings}
