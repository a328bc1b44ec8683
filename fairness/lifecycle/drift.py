"""How a batch differs from the data that a model was trained on."""

from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any

import numpy as np
from scipy.special import ndtri

from fairness.assessment.engine import Groupings
from fairness.data.arrays import Floats
from fairness.data.features import MIN_CATEGORY_PEOPLE, Feature
from fairness.data.values import value_key

LEAST_RELATIVE_SHIFT = 0.1  # in a large batch, any difference at all is significant
TAIL = 0.01
PROFILE_ROWS = 100_000


def group_key(names: Sequence[str]) -> tuple[str | None, ...]:
    return tuple(map(value_key, names))


def trained_sizes(training: Sequence[Mapping[str, Any]], by: Sequence[str]) -> dict[tuple[str, ...], int]:
    """`training` is an audit's `data.groups`."""
    return {tuple(item["group"]): item["n"] for item in training if group_key(item["by"]) == group_key(by)}


def share_shifts(
    groupings: Groupings, training: Sequence[Mapping[str, Any]], confidence: float
) -> list[dict[str, Any]]:
    """A two-sample test of each group's share, with the chance of a wrong `shifted` shared among all groups."""
    z = ndtri(1 - (1 - confidence) / 2 / max(sum(len(each.groups) for each in groupings.values()), 1))
    shifts = []
    for by, grouping in groupings.items():
        before, sizes = trained_sizes(training, by), grouping.sizes()
        then, now = sum(before.values()), int(sizes.sum())
        for group, size in zip(grouping.groups, sizes.tolist(), strict=True) if then and now else ():
            old, new = before.get(group, 0) / then, size / now
            pooled = (before.get(group, 0) + size) / (then + now)
            noise = z * np.sqrt(pooled * (1 - pooled) * (1 / then + 1 / now)) + 0.5 / then + 0.5 / now
            shifted = bool(abs(new - old) > max(noise, LEAST_RELATIVE_SHIFT * old))
            shifts.append(
                {"by": list(by), "group": list(group), "training_share": old, "share": new, "shifted": shifted}
            )
    return shifts


def feature_profile(matrix: Floats, features: Sequence[Feature]) -> list[dict[str, Any]]:
    """Per feature, the share of rows that have a value, and the share of those within a usual range.

    For a category the range is of the codes that the model knows. Dates have none, since they always move on.
    """
    profile = []
    for feature, column in zip(features, matrix[:PROFILE_ROWS].T, strict=True):
        values = column[~np.isnan(column)]
        entry: dict[str, Any] = {"column": feature.name, "filled": round(len(values) / len(column), 3)}
        if usual := _usual_range(feature, values):
            within = (values >= usual[0]) & (values <= usual[1])
            entry |= {"low": usual[0], "high": usual[1], "within": round(float(within.mean()), 3)}
        profile.append(entry)
    return profile


def _usual_range(feature: Feature, values: Floats) -> tuple[float, float] | None:
    if len(values) <= 2 * MIN_CATEGORY_PEOPLE or feature.format.kind == "date" or feature.categories == ():
        return None
    if feature.categories:
        return 0, len(feature.categories) - 1
    # Well inside the extremes and rounded outwards, so that neither end is one person's value.
    cut = max(int(TAIL * len(values)), MIN_CATEGORY_PEOPLE)
    low, high = np.sort(values)[[cut, -cut - 1]].tolist()
    down, up = (Context(prec=2, rounding=rounding) for rounding in (ROUND_FLOOR, ROUND_CEILING))
    return float(down.create_decimal(repr(low))), float(up.create_decimal(repr(high)))
