"""The result of validating a table."""

from collections.abc import Sequence
from typing import Any, Self

from fairness.results.base import Record, SparseRecord


class ExpectationResult(SparseRecord):
    """Whether one expectation holds. It quotes no cell of a feature."""

    suite: str  # derived, user or profile
    expectation: str
    column: str
    arguments: dict[str, Any]
    success: bool
    stops: bool  # whether a failure refuses the data, or only warns
    message: str | None
    element_count: int | None = None
    unexpected_count: int | None = None
    unexpected_percent: float | None = None


class Validation(Record):
    """All expectations on a table. Any of the `errors` refuses the data."""

    success: bool
    errors: list[str]
    warnings: list[str]
    checks: list[ExpectationResult]

    @classmethod
    def of(cls, checks: Sequence[ExpectationResult]) -> Self:
        """Sort the failed checks into errors and warnings."""
        failed = [check for check in checks if not check.success]
        errors = [check.message or "" for check in failed if check.stops]
        warnings = [check.message or "" for check in failed if not check.stops]
        return cls(success=not errors, errors=errors, warnings=warnings, checks=list(checks))
