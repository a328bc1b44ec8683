"""A decision about the champion, as terminal text and an exit code."""

from collections.abc import Mapping
from typing import Any

from flows.cli.exit_codes import BAD_INPUT, DONE, FAIL, INCONCLUSIVE, NOT_ACCURATE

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


def report_decision(decision: Mapping[str, Any]) -> int:
    from fairness.report.terminal import paragraph

    if decision["cause"]:
        standing = decision["previous_version"]
        champion = f"version {standing} stays the champion" if standing else "there is still no champion"
        print(f"REFUSED: the model of run {decision['run_id']} is not promoted; {champion}.")
    else:
        print(f"{decision['decision'].upper()}: models:/{decision['name']}@champion is version {decision['version']}.")
    for reason in decision["reasons"]:
        print(paragraph(reason, "  "))
    return _REFUSAL_CODES[decision["cause"]] if decision["cause"] else DONE
