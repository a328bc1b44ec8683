"""A decision about the champion: a promotion, a refusal or a rollback."""

from typing import Literal

from fairness.results.base import Record

Cause = Literal[
    "fail", "inconclusive", "near_constant", "not_logged", "limits_changed", "older", "rolled_back", "uncompared",
    "less_accurate", "new_columns",
]  # fmt: skip
Outcome = Literal["promoted", "refused", "unchanged", "restored", "rolled_back"]


class Promotion(Record):
    """What was decided about one version, and why. It is kept in the version's history and sent as an event."""

    id: str
    name: str
    decision: Outcome
    cause: Cause | None  # of a refusal
    reasons: list[str]
    codes: list[str] = []  # of the reasons
    version: str | None
    model_uri: str | None
    previous_version: str | None  # the champion before the decision
    run_id: str | None
    decided: str
    by: str | None = None  # who signed it, in their own word
    note: str | None = None
    automatic: bool = False  # no person was asked

    @property
    def signature(self) -> str:
        """Who decided, as a phrase."""
        if self.by:
            return f"by {self.by}"
        return "automatically" if self.automatic else "by someone who gave no name"
