"""How an audit's winner was found, and why the other candidates did not win."""

from fairness.results.audit import Alternative, AuditResult, CandidateResult

MOST_ALTERNATIVES = 80


def how_chosen(result: AuditResult) -> str:
    """Return a sentence or two on how the winner was chosen."""
    if not result.line:  # stored before rules were tested in a line
        return "The winner was chosen before the test rows were seen."
    tested = sum(rule.verdict is not None for rule in result.line)
    order = (
        "The order of the rules was fixed before the test rows were seen, "
        f"and the test reached {tested} of {len(result.line)}."
    )
    if any(rule.shipped and rule.verdict == "pass" for rule in result.line):
        return f"The winner is the last rule that passed and keeps the guards. {order}"
    return f"No rule passed within the guards, so the winner is only the one that is shown. {order}"


def listed_alternatives(result: AuditResult) -> list[Alternative]:
    """Return the rules that were lined up, in their turn, and then the others by method."""
    return sorted(result.alternatives, key=lambda each: each.turn or len(result.alternatives) + 1)[:MOST_ALTERNATIVES]


def why_not_chosen(candidate: CandidateResult) -> list[str]:
    """Return why a candidate did not win, and each guard that it breaks, as clauses."""
    reasons = [candidate.not_chosen] if candidate.not_chosen else []
    return reasons + [broken.note for broken in candidate.broken_guards if broken.note not in "".join(reasons)]
