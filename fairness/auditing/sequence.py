"""Let the test rows say yes or no to the rules of a line, in the order that was fixed for it.

Testing stops at the first rule that does not pass. So a wrong pass needs the first unfair rule in the line to pass,
which is no likelier than if it were the only rule. Where the line shares its error rate among several such sequences,
their chances add up to no more.
"""

from dataclasses import replace

import numpy as np

from fairness.assessment.power import slacks
from fairness.auditing.gate import Gate
from fairness.results.base import Verdict
from fairness.training.scan import reached
from fairness.training.selection import Evaluation, Line


def facing_the_gap(line: Line, gate: Gate) -> Line:
    """Return the line, or its mirror if the baseline's gap on the test rows is the other way round."""
    if not line.mirror or not line.scan:
        return line
    room = slacks(gate.evidence(line.rules[-1])[0], gate.limits, 1.0)
    is_reversed = len(room) == len(line.scan.backward) and line.scan.backward[room.argmin()]
    return replace(line.mirror, mirror=line) if is_reversed else line


def verdicts_in_turn(line: Line, gate: Gate) -> dict[Evaluation, Verdict]:
    """Return the verdict on each rule that the test reached. Any of its passes carries the audit's confidence."""

    def holds(rule: Evaluation, share: float) -> bool:
        return share == 1 or all((slacks(each, gate.limits, share) >= 0).all() for each in gate.evidence(rule))

    def verdict(rule: Evaluation, is_shown: bool) -> Verdict:
        own = gate.verdict(rule)
        return "inconclusive" if own == "pass" and not is_shown else own

    verdicts: dict[Evaluation, Verdict] = {}
    if line.baseline_share and verdict(line.rules[-1], holds(line.rules[-1], line.baseline_share)) == "pass":
        return {line.rules[-1]: "pass"}
    if scan := line.scan:
        forward, backward = np.transpose([
            np.all([scan.holds(each, gate.limits, line.share_of(rule)) for each in gate.evidence(rule)], axis=0)
            for rule in line.rules
        ])  # fmt: skip
        stop = int(np.append(forward, False).argmin()) + 1
        shown = reached(forward, backward)
        if not line.mirror:  # if the baseline breaks an inequality of the backward scan, every pass needs it to pass
            shown[-1] = forward.all()
        return {rule: verdict(rule, is_shown) for rule, is_shown in zip(line.rules[:stop], shown, strict=False)}
    for rule in line.rules:
        verdicts[rule] = verdict(rule, holds(rule, line.share_of(rule)))
        if verdicts[rule] != "pass":
            break
    return verdicts
