"""How a batch differs from the data that a model was trained on."""

from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np
from scipy.special import ndtri

from fairness.data.arrays import Floats
from fairness.data.features import MIN_CATEGORY_PEOPLE, Feature
from fairness.data.groups import Groupings
from fairness.data.values import value_key
from fairness.results.data import FeatureProfile, GroupSize
from fairness.results.monitor import ShareShift

LEAST_RELATIVE_SHIFT = 0.1  # in a large batch, any difference at all is significant
TAIL = 0.01
PROFILE_ROWS = 100_000


def group_key(names: Sequence[str]) -> tuple[str | None, ...]:
    """Return names in a form that is equal for their spelling variants."""
    return tuple(map(value_key, names))


def trained_sizes(training: Sequence[GroupSize], by: Sequence[str]) -> dict[tuple[str, ...], int]:
    """Return the rows that each group by these columns had in training. `training` is an audit's `data.groups`."""
    return {tuple(item.group): item.n for item in training if group_key(item.by) == group_key(by)}


def share_shifts(groupings: Groupings, training: Sequence[GroupSize], confidence: float) -> list[ShareShift]:
    """Test each group's share of a batch against its share in `training`.

    It is a two-sample test, with the chance of a wrong `shifted` shared among all groups.
    """
    z = ndtri(1 - (1 - confidence) / 2 / max(sum(len(each.groups) for each in groupings.values()), 1))
    shifts = []
    for by, grouping in groupings.items():
        before, sizes = trained_sizes(training, by), grouping.sizes()
        then, now = sum(before.values()), int(sizes.sum())
        if not then or not now:
            continue
        for group, size in zip(grouping.groups, sizes.tolist(), strict=True):
            old, new = before.get(group, 0) / then, size / now
            pooled = (before.get(group, 0) + size) / (then + now)
            noise = z * np.sqrt(pooled * (1 - pooled) * (1 / then + 1 / now)) + 0.5 / then + 0.5 / now
            shifted = bool(abs(new - old) > max(noise, LEAST_RELATIVE_SHIFT * old))
            shifts.append(ShareShift(by=list(by), group=list(group), training_share=old, share=new, shifted=shifted))
    return shifts


def feature_profile(matrix: Floats, features: Sequence[Feature]) -> list[FeatureProfile]:
    """Per feature, the share of rows that have a value, and the share of those within a usual range.

    For a category the range is of the codes that the model knows. Dates have none, since they always move on.
    """
    profile = []
    for feature, column in zip(features, matrix[:PROFILE_ROWS].T, strict=True):
        values = column[~np.isnan(column)]
        entry = FeatureProfile(column=feature.name, filled=round(len(values) / len(column), 3))
        if usual := _usual_range(feature, values):
            within = (values >= usual[0]) & (values <= usual[1])
            entry = entry.but(low=usual[0], high=usual[1], within=round(float(within.mean()), 3))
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
