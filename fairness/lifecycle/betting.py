"""Bets against a limit, whose winnings add up over batches. docs/monitoring.md gives the method.

A limit is a set of inequalities between two means. Each row multiplies the stake by a factor that is linear in its
value, so that a batch's expected return is at most 1 if the inequality holds: the return is an e-value. Every batch
adds a fresh stake (the Shiryaev-Roberts scheme), so a breach that starts late is found as quickly as an early one.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fairness.assessment.limits import Limit
from fairness.assessment.samples import Range
from fairness.data.arrays import Floats
from fairness.data.groups import Grouping
from fairness.lifecycle.drift import group_key
from fairness.results.base import Record

# The excess over the limit that each bet expects, in standard errors of one batch: from a steady hair to a gross one.
BET_SIZES = np.array([0.35, 0.8, 1.5, 3.0, 6.0])
MOST_STAKE = 0.9  # of the wealth, on one row
LEAST_VARIANCE = 0.005
MEMORY = 0.8  # how much of an estimated rate's weight is left after a batch
PRIOR_ROWS = 4.0
MOST_PAIRS = 2000
NEGLIGIBLE = -30.0  # the log of the wealth where there is none

Names = tuple[str, ...]


class Account(Record):
    """The bets on one inequality. The estimates only size the next bets: a wrong one costs time, never an alarm."""

    subject: str  # the rate
    high: list[str] | None  # the group that would be too high; None for everyone else
    low: list[str] | None
    wealth: list[float] = []  # its log, for each of BET_SIZES
    rates: tuple[float, float] = (0.5, 0.5)
    rows: tuple[float, float] = (PRIOR_ROWS, PRIOR_ROWS)


Accounts = Mapping[str, Account]


@dataclass(frozen=True)
class _Comparisons:
    """Inequalities `weights[0] * means[0] - weights[1] * means[1] <= bound`, each array with a column for each."""

    names: list[tuple[str, Names | None, Names | None]]
    means: Floats
    sizes: Floats
    weights: Floats
    bound: float


def log_wealth(accounts: Accounts) -> float:
    """Return the log of all the wealth in these accounts."""
    return float(np.logaddexp.reduce([NEGLIGIBLE, *(each for account in accounts.values() for each in account.wealth)]))


def richest(accounts: Accounts) -> Account | None:
    """Return the account that holds the most evidence."""
    return max(accounts.values(), key=lambda account: max(account.wealth, default=-np.inf), default=None)


def scaled(accounts: Accounts, log_factor: float) -> dict[str, Account]:
    """Return the accounts with all wealth multiplied by a factor."""
    return {key: each.but(wealth=[value + log_factor for value in each.wealth]) for key, each in accounts.items()}


def bet(
    accounts: Accounts, limit: Limit, ranges: Sequence[Range], grouping: Grouping, stake: float
) -> dict[str, Account]:
    """Add a `stake` to the accounts of one limit, and bet all that they hold on a batch.

    Parameters
    ----------
    ranges
        For each rate of the limit, how low and how high each group's may be. Bets take the end that is kind to the
        model, so that blanks raise no alarm.
    """
    parts = [_comparisons(limit, limit.oriented(ends), grouping) for ends in ranges]
    found = [part for part in parts if part and part.names]
    updated = dict(accounts)
    for part in found:
        updated |= _settle(accounts, part, stake / len(found) / len(part.names) / len(BET_SIZES))
    return updated


def _settle(accounts: Accounts, part: _Comparisons, stake: float) -> dict[str, Account]:
    keys = [json.dumps([rate, group_key(high or ()), group_key(low or ())]) for rate, high, low in part.names]
    before = [
        accounts.get(key) or Account.model_validate({"subject": rate, "high": high, "low": low})
        for key, (rate, high, low) in zip(keys, part.names, strict=True)
    ]
    rates, rows = np.array([each.rates for each in before]).T, MEMORY * np.array([each.rows for each in before]).T
    wealth = np.array([each.wealth or [-np.inf] * len(BET_SIZES) for each in before]).T
    wealth = np.logaddexp(wealth, np.log(stake)) + _log_returns(part, rates)
    rates = (rates * rows + part.means * part.sizes) / (rows + part.sizes)
    columns = zip(keys, before, wealth.T.tolist(), rates.T.tolist(), (rows + part.sizes).T.tolist(), strict=True)
    return {key: old.but(wealth=own, rates=tuple(rate), rows=tuple(count)) for key, old, own, rate, count in columns}


def _log_returns(part: _Comparisons, expected: Floats) -> Floats:
    """A row for each bet size, and a column for each inequality.

    A row of the higher group returns 1 + a (x - p), and one of the lower 1 - b (x - q), where (p, q) lies on the
    limit. With a and b in proportion to weight over rows, the product's mean is at most 1 wherever the limit holds.
    """
    (up, down), per_row = part.weights, part.weights / part.sizes
    # The point on the limit that is nearest to the rates so far makes the returns vary least.
    step = (up * expected[0] - down * expected[1] - part.bound) / (part.weights * per_row).sum(axis=0)
    low = np.clip(expected[1] + step * per_row[1], 0, 1)
    centres = np.array([(part.bound + down * low) / up, low])
    variance = np.maximum(centres * (1 - centres), LEAST_VARIANCE)
    error = np.sqrt((part.weights * per_row * variance).sum(axis=0))
    worst_loss = np.maximum(per_row[0] * centres[0], per_row[1] * (1 - centres[1]))
    size = np.minimum(BET_SIZES[:, None] / error, MOST_STAKE / np.maximum(worst_loss, 1e-12))
    slopes = size[:, None] * per_row * np.array([[1], [-1]])
    # Exact for values of 0 and 1, and a lower bound for losses between them.
    per_value = part.means * np.log1p(slopes * (1 - centres)) + (1 - part.means) * np.log1p(-slopes * centres)
    returns: Floats = (part.sizes * per_value).sum(axis=1)
    return returns


def _comparisons(limit: Limit, ends: Range, grouping: Grouping) -> _Comparisons | None:
    codes = np.flatnonzero((ends.low.size > 0) & (ends.high.size > 0))
    if len(codes) < (1 if limit.measure == "loss" else 2):
        return None
    low, high = ends.take(codes)
    names: list[Names | None] = [grouping.groups[code] for code in codes]
    judged = np.isin(codes, grouping.judged)
    if limit.against == "overall":
        names += [None] * len(codes)
    elif (~judged).sum() > 1:  # left-out groups may be outside the limit together, though each is too small to show it
        low, high = ends.take(codes).joined(ends.take(codes[~judged]).pooled())
        names, judged = [*names, ("the left-out groups",)], np.append(judged, False)
    form = limit.inequalities(low)
    wanted = form.up_weight > 0
    if limit.measure != "loss" and limit.against == "groups":
        # With very many groups, each is compared with the largest only.
        largest = np.argsort(np.where(judged, -low.size, 0), kind="stable")[: max(judged.sum(), 1)]
        anchors = largest[: max(MOST_PAIRS // 2 // len(judged), 1)]
        wanted &= np.isin(form.up, anchors) | np.isin(form.down, anchors)
    form, pairs = form.only(wanted), form.contrast
    subject = low.name if low.of_class is None else f"{low.name} of {low.of_class}"
    return _Comparisons(
        [(subject, names[up], names[down]) for up, down in zip(form.up, form.down, strict=True)],
        np.clip([pairs.rates(low.mean)[form.up], pairs.rates(high.mean)[form.down]], 0, 1),
        np.array([pairs.effective(low.effective)[form.up], pairs.effective(high.effective)[form.down]]),
        np.array([form.up_weight, form.down_weight]),
        form.bound,
    )
