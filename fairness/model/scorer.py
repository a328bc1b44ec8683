"""Estimates of P(group, label | row), on which the frontier method's rules are linear.

Class and field names are the stored format: keep them, and give new fields defaults.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from fairness.data.arrays import Floats, Ints
from fairness.model.inputs import Inputs


@dataclass(frozen=True)
class KnownGroupsTable:
    """A scorer's table where the groups are known, without its zeros: a row is in one group of each grouping."""

    positive: Floats  # each row's chance of the label
    codes: Sequence[Ints]  # for each grouping, each row's group or -1
    sizes: Sequence[int]  # for each grouping, its number of groups

    __array_ufunc__ = None  # so that NumPy leaves `@` to this class

    def __rmatmul__(self, costs: Floats) -> Floats:
        """Return `costs @ table`."""
        total: Any = None
        overall, start = costs[:2], 2
        for codes, size in zip(self.codes, self.sizes, strict=True):
            by_group = np.append(costs[start : start + 2 * size], [0.0, 0.0]).reshape(-1, 2) + overall
            own = by_group[:, 0].take(codes)
            if (by_label := by_group[:, 1] - by_group[:, 0]).any():
                added = by_label.take(codes)
                added *= self.positive
                own += added
            total, overall, start = own if total is None else total + own, np.zeros(2), start + 2 * size
        return total  # type: ignore[no-any-return]

    def columns(self, rows: Ints) -> Floats:
        """Return the whole table for some rows."""
        by_label = np.array([1 - self.positive[rows], self.positive[rows]])
        members = (one_hot(codes[rows], size).T for codes, size in zip(self.codes, self.sizes, strict=True))
        return np.vstack([by_label, *((each[:, None] * by_label).reshape(2 * len(each), -1) for each in members)])


Table = Floats | KnownGroupsTable


@dataclass(frozen=True)
class GroupEffect:
    """What knowing the group adds to the log-odds of the label."""

    by: tuple[str, ...]
    estimator: Any  # P(group | row); None where the group is an input
    intercept: float
    slope: float
    intercepts: Floats
    slopes: Floats
    membership_slopes: Floats  # takes out what the plain score already inferred about the group


@dataclass(frozen=True)
class JointScorer:
    """The label's classifier, and what each grouping adds to it."""

    estimator: Any
    effects: tuple[GroupEffect, ...]

    @property
    def reads_groups(self) -> bool:
        """Whether the groups are inputs, and not estimated."""
        return self.effects[0].estimator is None

    def table(self, inputs: Inputs) -> Table:
        """Return a column per row: P(no), P(yes), then P(group, no), P(group, yes) for every group."""
        scores = inputs.probabilities(self.estimator)[:, 1]
        if self.reads_groups:
            return self.table_for_groups(scores, [inputs.groups[effect.by] for effect in self.effects])
        memberships = [inputs.encoded.probabilities(effect.estimator, len(effect.slopes)) for effect in self.effects]
        return self.table_at(scores, memberships)

    def table_for_groups(self, scores: Floats, codes: Sequence[Ints]) -> KnownGroupsTable:
        """Like `table`, for scores and known groups."""
        odds, pairs = log_odds(scores), list(zip(self.effects, codes, strict=True))
        own = sum(np.where(code >= 0, e.intercepts[code] + e.slopes[code] * odds, 0.0) for e, code in pairs)
        positive = expit(self.effects[0].intercept + self.effects[0].slope * odds + own)
        return KnownGroupsTable(positive, codes, [len(effect.slopes) for effect in self.effects])

    def table_at(self, scores: Floats, memberships: Sequence[Floats]) -> Floats:
        """Like `table`, for scores and estimated chances of the groups."""
        odds = log_odds(scores)[:, None]
        given_group = [
            expit(
                e.intercept
                + e.intercepts
                + (e.slope + e.slopes) * odds
                + (member * e.membership_slopes).sum(axis=1, keepdims=True)
            )
            for e, member in zip(self.effects, memberships, strict=True)
        ]
        overall = np.mean([(m * p).sum(axis=1) for m, p in zip(memberships, given_group, strict=True)], axis=0)
        table = np.empty((2 + 2 * sum(member.shape[1] for member in memberships), len(scores)))
        table[0], table[1] = 1 - overall, overall
        start = 2
        for member, positive in zip(memberships, given_group, strict=True):
            stop = start + 2 * member.shape[1]
            table[start:stop:2], table[start + 1 : stop : 2] = (
                (member * (1 - positive)).T,
                (member * positive).T,
            )
            start = stop
        return table


def log_odds(scores: Floats) -> Floats:
    """Return the log-odds of chances, drawn in from 0 and 1, which trees and forests reach."""
    odds: Floats = logit(0.001 + 0.998 * scores)
    return odds


def one_hot(codes: Ints, groups: int) -> Floats:
    """Return a column per group; a row with no group is all zeros."""
    return np.eye(groups + 1, groups)[codes]
