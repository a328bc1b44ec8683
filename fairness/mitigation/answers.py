"""Say what a repair lacks in true answers, not rows, where the groups are known as probabilities."""

from dataclasses import replace

import numpy as np

from fairness.assessment.power import round_up
from fairness.assessment.proxy_estimates import prospects
from fairness.data.arrays import Array
from fairness.results.assessment import Reason
from fairness.results.reasons import reason
from fairness.training.development import Baseline, Development, Proposal

SHORT_OF_ANSWERS = ("too_few_answers", "too_few_rows_to_answer")
STEPS = 200
_IN_ROWS = ("too_few_rows", "costly_margin", "loss_too_few_rows")


def in_answers(proposal: Proposal, development: Development, baseline: Baseline) -> Proposal:
    """Return the proposal with what it says of too few rows, or of blank groups, said of the answers."""
    if not development.memberships:
        return proposal
    reasons, details = list(proposal.reasons), proposal.details
    if (need := details.rows_needed) and (by := tuple(need.by)) in development.memberships:
        growth = need.group_rows / max(need.group_rows_now, 1)
        short = answers_short(development, baseline.outputs, by, need.group, growth)
        reasons = [*(each for each in reasons if each.code not in _IN_ROWS), *filter(None, [short])]
        details = details.but(rows_needed=None)
    if answered := [by for by in development.memberships if by not in development.imputed]:
        undeclared = reason("margin_for_answers", by=answered[0])
        reasons = [undeclared if each.code == "margin_for_blanks" else each for each in reasons]
    reasons += [reason("learned_without_answers", by=by) for by in development.imputed]
    details = details.but(assured=False) if development.imputed else details
    return replace(proposal, reasons=tuple(reasons), details=details)


def answers_short(
    development: Development, outputs: Array, by: tuple[str, ...], group: list[str], growth: float
) -> Reason | None:
    """Return the answers in all that make a group's figures as precise as `growth` times today's data would."""
    if by in development.imputed:
        return None
    grouping, limit = development.groupings[by], next(each for each in development.criteria.limits if each.by == by)
    developed, code = int(grouping.sizes().sum()), grouping.code_of(group)
    now = developed + (int(development.gate.everyone[by].sum()) if development.gate else 0)
    part, found = developed / len(outputs), prospects(limit, development.evidence(outputs), grouping)
    shares = np.geomspace(part, max(growth, 1.0), STEPS)  # of today's rows that answer; above 1, more rows

    def suffices(share: float) -> bool:
        sizes = ([each.with_answers(own).effective[code] for each in found] for own in (part, share))
        return bool(found) and all(later >= growth * today for today, later in zip(*sizes, strict=True))

    wanted = next(filter(suffices, shares), shares[-1])
    answers = round_up(now * wanted / part)
    if wanted > 1:
        return reason("too_few_rows_to_answer", by=by, answers=answers, now=now)
    return reason("too_few_answers", by=by, answers=answers, now=now)
