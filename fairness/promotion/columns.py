"""Whether a version needs columns that the champion's clients may not send."""

from collections.abc import Sequence

from fairness.data.values import match_column
from fairness.promotion.rules import Ruling
from fairness.results.audit import AuditResult
from fairness.results.reasons import reason


def new_columns(needed: Sequence[str], sent: Sequence[str]) -> list[str]:
    """Return those of the `needed` columns that a request with the columns `sent` lacks."""
    return [name for name in needed if match_column(name, sent) is None]


def surely_needed(audit: AuditResult) -> list[str]:
    """Return the columns that an audit's winner is known to read, for when its own list is lost."""
    if audit.given_model and audit.given_model.score:  # a plain cut-off reads nothing else
        return [audit.given_model.score]
    return [] if audit.winner.method == "feature_search" else audit.data.features


def check_columns(ruling: Ruling, added: Sequence[str], champion: str, forced: bool) -> Ruling:
    """Turn a promotion into a refusal if it has `added` columns to those of version `champion`, unless `forced`."""
    if not added:
        return ruling
    needs = reason("new_columns", columns=added, version=champion)
    if forced:  # first, since only so many reasons are recorded
        return Ruling([needs, reason("columns_forced"), *ruling.grounds])
    return Ruling([needs, reason("send_then_force")], "new_columns")
