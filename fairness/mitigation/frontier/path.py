"""Rules along one multiplier: from the baseline through the safest rule, and on past parity.

Few development rows say only roughly where parity lies. On such a path the gap changes steadily, so the test rows can
find the place themselves; `fairness.training.scan` says how.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from fairness.data.arrays import Floats
from fairness.mitigation.frontier.margins import RateConstraint
from fairness.mitigation.frontier.pool import PLAIN, Pool, RuleMixture
from fairness.mitigation.frontier.search import MOST_ROOM_TAKEN, SAFEST_Z, RuleSearch
from fairness.training.selection import LEAST_REPAIR

MOST_RULES = 24
MOST_INEQUALITIES = 60  # one multiplier does not serve more
STRENGTHS = np.r_[0.0, np.geomspace(0.02, 8, 48)]  # as multiples of a path's prices
USUAL_MULTIPLIER = 0.1
# In standard errors of the difference between the development rows and the test rows.
PAST_PARITY, PAST_LIMIT = 2.0, 1.0
# With a margin this small against the room, the safest rule passes anyway.
AMPLE_ROOM = 0.6


def multiplier_paths(search: RuleSearch) -> list[list[RuleMixture]]:
    """Return the path that narrows the gap furthest from its limit, with the strongest rule first.

    Where two groups are compared, and it is in doubt which of them is worse off, there is a path for each.
    """
    pool, limits = search.pool, search.limits
    inequalities = sum(len(limit.form.up) for limit in limits)
    if not 0 < inequalities <= MOST_INEQUALITIES or not search.is_linear:
        return []
    if any(limit.requirement.measure == "loss" for limit in limits):
        return []
    plain = pool.tallies[PLAIN]
    rates = [np.clip(limit.rates(plain), 0, 1) for limit in limits]
    parts = list(zip(limits, rates, search.certainties(RuleMixture.single(PLAIN)), strict=True))
    if all((limit.margin(own, sizes, SAFEST_Z) < AMPLE_ROOM * limit.room(own)).all() for limit, own, sizes in parts):
        return []
    errors = [limit.form.standard_error(own, sizes) for limit, own, sizes in parts]
    beyond = [-limit.slack(plain, sizes, 0.0) / error for (limit, _, sizes), error in zip(parts, errors, strict=True)]
    worst = int(np.argmax([each.max() for each in beyond]))
    limit, row, error = limits[worst], int(beyond[worst].argmax()), errors[worst]
    parity = limit.form.bound - limit.room(rates[worst])
    ends = np.column_stack([parity - PAST_PARITY * error, limit.form.bound + PAST_LIMIT * error])

    sides, on_test = limit.form.side(rates[worst]), limit.form.standard_error(rates[worst], limit.checked)
    ends[:, 1] = np.minimum(ends[:, 1], sides - LEAST_REPAIR * on_test)

    is_one_pair = inequalities == len(limit.form.up) == len(limit.groups) == 2  # compared both ways
    if is_one_pair and (ends[:, 0] < ends[:, 1]).all():
        slopes = USUAL_MULTIPLIER * len(pool.development.labels) * limit.form.side(np.eye(2)).T @ limit.slopes
        return [_path(pool, partial(_at_plain_volume, pool, slopes[at]), limit, at, ends[at]) for at in (row, 1 - row)]
    safest = search.best_effort(MOST_ROOM_TAKEN, SAFEST_Z).informative()
    prices = safest.weights @ pool.costs[safest.members] - pool.costs[PLAIN]
    return [_path(pool, lambda strength: pool.costs[PLAIN] + strength * prices, limit, row, ends[row])]


def _at_plain_volume(pool: Pool, prices: Floats, strength: float) -> Floats:
    return pool.selecting(pool.costs[PLAIN] + strength * prices, pool.selected_share(RuleMixture.single(PLAIN)))


def _path(
    pool: Pool, costs: Callable[[float], Floats], limit: RateConstraint, row: int, ends: Floats
) -> list[RuleMixture]:
    """Rules with the `costs` of rising strengths, in even steps of one row's left-hand side between these ends."""
    tallies = np.array([pool.tally(pool.savings(costs(each)) > 0) for each in STRENGTHS])
    sides = np.minimum.accumulate(limit.form.side(limit.rates(tallies))[:, row])
    if (first := max(ends[0], sides[-1])) > ends[1]:
        return []
    wanted = np.linspace(first, ends[1], MOST_RULES)
    sides, reached = np.unique(sides, return_index=True)
    strengths = np.interp(wanted, sides, STRENGTHS[reached])
    members = dict.fromkeys(pool.add(costs(each), pool.sharp) for each in strengths)
    return [RuleMixture.single(member) for member in members if member > PLAIN]
