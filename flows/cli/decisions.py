"""A decision about the champion, as terminal text and an exit code."""

from typing import TYPE_CHECKING

from flows.cli.exit_codes import BAD_INPUT, DONE, FAIL, INCONCLUSIVE, NOT_ACCURATE

if TYPE_CHECKING:
    from fairness.results.promotion import Promotion

_REFUSAL_CODES = {
    "fail": FAIL,
    "inconclusive": INCONCLUSIVE,
    "limits_changed": INCONCLUSIVE,
    "uncompared": INCONCLUSIVE,
    "near_constant": NOT_ACCURATE,
    "less_accurate": NOT_ACCURATE,
    "not_logged": BAD_INPUT,
    "older": BAD_INPUT,
    "rolled_back": BAD_INPUT,
}


def report_decision(decision: "Promotion") -> int:
    """Print a promotion, refusal or rollback with its reasons, and return its exit code."""
    from fairness.report.terminal import paragraph

    if decision.cause:
        champion = "there is still no champion"
        if decision.previous_version:
            champion = f"version {decision.previous_version} stays the champion"
        print(f"REFUSED: the model of run {decision.run_id} is not promoted; {champion}.")
    else:
        print(f"{decision.decision.upper()}: models:/{decision.name}@champion is version {decision.version}.")
    for reason in decision.reasons:
        print(paragraph(reason, "  "))
    if decision.by or decision.note or decision.automatic:
        print(paragraph(f"Decided {decision.signature}. {decision.note or ''}", "  "))
    return _REFUSAL_CODES[decision.cause] if decision.cause else DONE
