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

    def table(self, inputs: Inputs) -> Floats:
        """Return the chances of each group and label for these rows; `table_at` gives the layout."""
        memberships = [
            one_hot(inputs.groups[effect.by], len(effect.slopes))
            if effect.estimator is None
            else inputs.encoded.probabilities(effect.estimator, len(effect.slopes))
            for effect in self.effects
        ]
        return self.table_at(inputs.probabilities(self.estimator)[:, 1], memberships)

    def table_at(self, scores: Floats, memberships: Sequence[Floats]) -> Floats:
        """A column per row. Its entries: P(no), P(yes), then P(group, no), P(group, yes) for every group."""
        odds = log_odds(scores)[:, None]
        pairs = list(zip(self.effects, memberships, strict=True))
        if self.effects[0].estimator is None:
            shared = self.effects[0].intercept + self.effects[0].slope * odds
            own = sum((member * (e.intercepts + e.slopes * odds)).sum(axis=1, keepdims=True) for e, member in pairs)
            given_group = [expit(shared + own)] * len(pairs)
            overall = given_group[0][:, 0]
        else:
            given_group = [
                expit(
                    e.intercept
                    + e.intercepts
                    + (e.slope + e.slopes) * odds
                    + (member * e.membership_slopes).sum(axis=1, keepdims=True)
                )
                for e, member in pairs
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
