"""Learn what is usual among the people whom a model favours, and which departures from it count against people.

A row's own Shapley values say that a feature counted, not why: a tree may hold an ordinary value slightly against
someone. A reason is checked against these norms before it is given.

- A number can be a reason if a MAJORITY of the favoured lie strictly to one side of it, and the model counts its side
  against people in general. Both sides can count, as for age. A wording fits only the stronger side, and only if its
  people are refused clearly more often than others.
- A category can be one unless it is the commonest among the favoured. A wording fits if its people are refused clearly
  more often.
- A blank can be one unless blanks are usual among the favoured. No wording fits it.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fairness.data.arrays import Bools, Floats, Ints
from fairness.data.features import MIN_CATEGORY_PEOPLE, Feature
from fairness.explaining.shapley import CELLS_AT_ONCE, Mixer, round_quantiles
from fairness.model.reference import Norm, Side
from fairness.model.served import Model

LEAST_FAVOURED = 4 * MIN_CATEGORY_PEOPLE
MAJORITY = 0.6  # a number is lower than usual if this share of the favoured have a higher one
SECOND_SIDE = 0.5  # of the stronger side's effect, from which both sides of the usual range count against people
# The odds ratio and z-score of a clear rise in refusals. A faint trend may be the opposite of a wording's sense.
CLEAR_ODDS, CLEAR_Z = 1.5, 2.0
# People on each side of each feature's usual range on whom its effect is measured; fewer in a wide table.
MOST_PROBED, LEAST_PROBED = 100, 10

Probes = dict[tuple[int, Side], tuple[Ints, Ints]]  # by feature and side: rows there, and as many with a usual value


def learn_norms(model: Model, frame: pd.DataFrame, adverse: bool) -> tuple[dict[str, Norm], bool]:
    """Return each feature's norm, and whether they are everyone's. `frame` has one row per person, in random order."""
    mixer, features = Mixer.of(model, frame), model.interface.features
    refused = model.rule.predict(mixer.inputs()) == adverse
    of_everyone = bool((~refused).sum() < LEAST_FAVOURED)
    favoured = ~refused | of_everyone
    most = int(np.clip(CELLS_AT_ONCE // len(features) ** 2, LEAST_PROBED, MOST_PROBED))
    norms, probes = list[Norm](), Probes()
    for at, (feature, values) in enumerate(zip(features, mixer.encoded.T, strict=True)):
        if feature.categories is not None:
            norms.append(_of_categories(feature.categories, values, favoured, refused))
            continue
        norms.append(norm := _of_numbers(feature, values[favoured]))
        sides = sides_of(norm, values)
        usual = np.flatnonzero(~np.isnan(values) & ~sides["lower"] & ~sides["higher"])
        for side, there in sides.items():
            if len(rows := np.flatnonzero(there)[:most]) and len(usual):
                probes[at, side] = rows, np.resize(usual, len(rows))
    effects = _effects(model, mixer, probes, adverse)
    for at, norm in enumerate(norms):
        if features[at].categories is None:
            sides = sides_of(norm, mixer.encoded[:, at])
            norms[at] = _with_sides(norm, {side: effects.get((at, side), 0.0) for side in sides}, sides, refused)
    return {feature.name: norm for feature, norm in zip(features, norms, strict=True)}, of_everyone


def sides_of(norm: Norm, numbers: Floats) -> dict[Side, Bools]:
    """Return which of the numbers are lower than usual, and which are higher. A blank is neither."""
    low, high = (np.nan if end is None else end for end in (norm.low, norm.high))
    return {"lower": numbers < low, "higher": numbers > high}


def _of_categories(categories: tuple[str, ...], codes: Floats, favoured: Bools, refused: Bools) -> Norm:
    blank = len(categories) + 1  # after the code of the rare values
    counts = np.bincount(np.nan_to_num(codes[favoured], nan=blank).astype(int), minlength=blank + 1)
    commonest = int(counts.argmax())
    return Norm(
        usually_blank=commonest == blank,
        commonest=categories[commonest] if commonest < len(categories) else None,
        worded_categories=tuple(key for code, key in enumerate(categories) if _refused_more(codes == code, refused)),
    )


def _of_numbers(feature: Feature, numbers: Floats) -> Norm:
    """The ends are round, so each is checked: rounding must not make "lower than usual" untrue."""
    known = np.sort(numbers[~np.isnan(numbers)])
    ends = round_quantiles(known, np.linspace(0, 1, 21))
    if feature.format.kind == "date":
        ends = np.floor(ends)
    lows = ends[len(known) - np.searchsorted(known, ends) >= MAJORITY * len(known)]
    highs = ends[np.searchsorted(known, ends, side="right") >= MAJORITY * len(known)]
    return Norm(
        usually_blank=2 * len(known) < len(numbers),
        low=max(lows.tolist(), default=None),
        high=min(highs.tolist(), default=None),
    )


def _effects(model: Model, mixer: Mixer, probes: Probes, adverse: bool) -> dict[tuple[int, Side], float]:
    """How far the rule would move towards the favourable decision, if the people on a side had a usual value."""
    features, parts = model.interface.features, len(mixer.parts)
    part_of = {name: part for part, names in enumerate(mixer.parts) for name in names}
    own, keys, effects = model.rule.leaning(mixer.inputs()), list(probes), {}
    at_once = max(CELLS_AT_ONCE // parts // MOST_PROBED, 1)
    for first in range(0, len(keys), at_once):
        some, blocks = keys[first : first + at_once], []
        for at, side in some:
            rows, donors = probes[at, side]
            blocks.append(np.where(np.arange(parts) == part_of[features[at].name], donors[:, None], rows[:, None]))
        leanings = model.rule.leaning(mixer.mixed(np.vstack(blocks)))
        for key, leaning in zip(some, np.split(leanings, np.cumsum([len(each) for each in blocks])[:-1]), strict=True):
            gain = float(np.nan_to_num(leaning - own[probes[key][0]]).mean())
            effects[key] = -gain if adverse else gain
    return effects


def _with_sides(norm: Norm, effects: Mapping[Side, float], sides: Mapping[Side, Bools], refused: Bools) -> Norm:
    """Whoever wrote a wording meant the side on which people are refused, so there the rule and the rows must agree."""
    strongest = max(effects, key=lambda side: effects[side])
    adverse_sides = tuple(side for side, effect in effects.items() if effect >= SECOND_SIDE * effects[strongest])
    agree = effects[strongest] > 0 and _refused_more(sides[strongest], refused)
    return norm.model_copy(update={"adverse_sides": adverse_sides, "worded_side": strongest if agree else None})


def _refused_more(people: Bools, refused: Bools) -> bool:
    """Whether these people are refused clearly more often than the others."""
    excess, variance = (refused[people] - refused.mean()).sum(), len(people) * people.var() * refused.var()
    if not variance or excess <= CLEAR_Z * np.sqrt(variance):
        return False
    own, others = refused[people].mean(), refused[~people].mean()
    return bool(own * (1 - others) >= CLEAR_ODDS * others * (1 - own))
