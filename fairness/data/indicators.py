"""Find the 0/1 features that spell out a sensitive column, such as `race_white` beside a sensitive `race_black`.

Each alone may say little, yet together they give the group away.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairness.data.arrays import Bools, Floats, Ints

COMPLETE = 0.97  # the share of rows in some column of a one-hot set
MOST_OVERLAP = 0.2  # of the overlap by chance: a few people tick two boxes
LEAST_EVIDENCE = 8  # rows that would overlap by chance
LEAST_MEMBERS = 5


class _Indicator(NamedTuple):
    """The rows in which a column has one of its two values. Which of them means "yes" is not known."""

    name: str
    rows: Bools


def indicators_of(features: Mapping[str, Floats], groups: Mapping[str, Ints]) -> dict[str, dict[str, float]]:
    """Return, for each sensitive column, the features that encode it, with the AUC that they reach together.

    Parameters
    ----------
    features
        Each feature's numbers or codes, with NaN for missing.
    groups
        Each sensitive column's group codes for the same rows, with -1 for no group.
    """
    # Several columns of one set may be named sensitive.
    columns = {**features, **{name: np.where(codes < 0, np.nan, codes) for name, codes in groups.items()}}
    indicators: list[_Indicator] = []
    for name, values in columns.items():
        if len(distinct := pd.unique(values[~np.isnan(values)])) <= 2:
            indicators += [_Indicator(name, values == value) for value in distinct]
    found = {}
    for sensitive, codes in groups.items():
        known = codes >= 0
        others = [_Indicator(name, rows[known]) for name, rows in indicators if name != sensitive]
        members = [codes[known] == code for code in np.unique(codes[known])] if others else []
        named: dict[str, float] = {}
        for group in members:
            if len(members) == 2:
                named |= _rest_of_set(sensitive, group, others)
            elif group.sum() >= LEAST_MEMBERS:
                named |= {name: 1.0 for name, rows in others if np.array_equal(rows, group)}
        found[sensitive] = {name: power for name, power in named.items() if name in features}
    return found


def _rest_of_set(sensitive: str, group: Bools, indicators: Sequence[_Indicator]) -> dict[str, float]:
    """The other columns of a one-hot set. If they leave rows over, as with one dummy dropped, the names must agree."""
    alike = [each for each in indicators if _stem(each.name) == _stem(sensitive)]
    for candidates, least_cover in ((indicators, COMPLETE), (alike, 0.0)):
        names, rows = _exclusive(group, candidates)
        if (rows | group).mean() >= least_cover and rows.mean() * group.sum() >= LEAST_EVIDENCE:
            return dict.fromkeys(names, float(1 + rows[~group].mean() - rows[group].mean()) / 2)
    return {}


def _exclusive(group: Bools, indicators: Sequence[_Indicator]) -> tuple[list[str], Bools]:
    """The columns that exclude the group and each other, and the rows that they cover."""

    def overlap(rows: Bools, other: Bools) -> float:
        return float((rows & other).sum() / max(rows.sum() * other.mean(), 1e-9))

    apart = [each for each in indicators if each.rows.any() and overlap(each.rows, group) <= MOST_OVERLAP]
    names, covered = list[str](), np.zeros_like(group)
    for name, rows in sorted(apart, key=lambda each: -each.rows.sum()):
        if name not in names and overlap(rows, covered | group) <= MOST_OVERLAP:
            names.append(name)
            covered |= rows
    return names, covered


def _stem(name: str) -> str:
    """The first word: `race` of `race_black` and of `raceBlack`."""
    return re.split(r"[\W_]|(?<=[a-z])(?=[A-Z0-9])", name)[0].casefold()
