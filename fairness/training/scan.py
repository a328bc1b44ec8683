"""Test a path of rules from both of its ends. docs/statistics.md gives the reasons.

A strong repair can break a limit the other way round, and a plain fixed-sequence test would stop there. So the
inequalities that it can break are tested from the baseline's end, with a share of the error rate, and the others from
the strong end. A rule is shown to meet the limits once both scans have reached it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairness.assessment.evidence import Evidence
from fairness.assessment.limits import Limit
from fairness.assessment.power import TestSizes, slack_errors, slacks
from fairness.data.arrays import Bools, Floats

# Of the error rate. What the backward scan does not need is left to the baseline, so that it wins if it passes.
BACKWARD_SHARES = (0.01, 0.1)


@dataclass(frozen=True)
class Scan:
    """The inequalities that are tested from the baseline's end, their `share`, and the simulated passes."""

    backward: Bools
    share: float
    passes: Bools

    def holds(self, evidence: Evidence, limits: Sequence[Limit], forward_share: float) -> tuple[bool, bool]:
        """Say whether a rule passes the scan from the strong end, and the one from the baseline's end."""
        forward, backward = (slacks(evidence, limits, share) for share in (forward_share, self.share))
        if len(forward) != len(self.backward):  # a group has no rows to be measured on
            return False, False
        return bool((forward[~self.backward] >= 0).all()), bool((backward[self.backward] >= 0).all())


def reached(forward: Bools, backward: Bools) -> Bools:
    """Return the rules that both scans reach, given those that pass each. Rules run along the last axis."""
    from_the_end = np.logical_and.accumulate(backward[..., ::-1], axis=-1)[..., ::-1]
    both: Bools = np.logical_and.accumulate(forward, axis=-1) & from_the_end
    return both


def plan_scan(
    path: Sequence[Evidence], limits: Sequence[Limit], sizes: TestSizes, shares: tuple[float, float]
) -> Scan | None:
    """Plan the scan of a path, with these forward and backward shares of the error rate.

    `path` has each rule's evidence on the development rows, with the baseline's last.
    """
    forward, backward = ([slacks(each, limits, share, sizes) for each in path] for share in shares)
    errors = slack_errors(path[len(path) // 2], limits, sizes)
    if any(len(each) != errors.shape[1] for each in forward):
        return None
    spread = errors.std(axis=0)
    is_backward = forward[0] < forward[-1]
    if len(is_backward) > 2:  # among many, those that hardly move or have little room are cheaper tested forwards
        is_backward = (backward[-1] > spread) & (forward[0] < forward[-1] - spread)

    def passes(own: Sequence[Floats], among: Bools) -> Bools:
        # The rules differ in few decisions, so they share the luck of the test rows.
        return np.column_stack([(errors[:, among] <= each[among]).all(axis=1) for each in own])

    found = reached(passes(forward, ~is_backward), passes(backward, is_backward))
    return Scan(is_backward, shares[1], np.asarray(found.any(axis=1)))
