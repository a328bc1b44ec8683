"""One-sided confidence bounds. `docs/statistics.md` gives the reasons for each choice."""

import numpy as np
from scipy.special import betaincinv, ndtr

from fairness.assessment.samples import Spread
from fairness.data.arrays import Floats


def wilson_reach(rate: Floats, size: Floats, z: float | Floats) -> Floats:
    """How far above `rate` the continuity-corrected Wilson bound lies. Pass 1 - rate for the distance below."""
    shifted = np.minimum(np.maximum(rate + 0.5 / size, 0.0), 1.0)
    pull = z * z / size
    bound = (shifted + pull / 2 + z * np.sqrt(shifted * (1 - shifted) / size + pull / size / 4)) / (1 + pull)
    reach: Floats = np.maximum(np.minimum(bound, 1.0) - rate, 0.0)
    return reach


def band_reach(size: Floats, alpha: float) -> Floats:
    """How far a distribution's shares may lie to one side of a sample's, at all cut-offs at once (DKW)."""
    reach: Floats = np.sqrt(-np.log(alpha) / 2 / size)
    return reach


def ratio_floor(top: Floats, top_drop: Floats, bottom: Floats, bottom_rise: Floats) -> Floats:
    """Lower bound on top / bottom from each rate's own bound (MOVER), in a form with no singular point."""
    room = np.maximum(top**2 - top_drop**2, 0.0)
    product = top * bottom
    divisor = product + np.sqrt(np.maximum(product**2 - room * (bottom**2 - bottom_rise**2), 0.0))
    floor: Floats = np.divide(room, divisor, out=np.zeros_like(room), where=divisor > 0)
    return floor


def mean_ceiling(mean: Floats, square: Floats, size: Floats, confidence: float | Floats) -> Floats:
    """Upper bound on the mean of values in [0, 1], given their mean and mean square.

    A Bayesian bootstrap with one added value of 1, which stands for the tail that the sample missed, matched
    to a beta distribution. On 0/1 values this is exactly Clopper-Pearson.
    """
    centre = (size * mean + 1) / (size + 1)
    variance = np.maximum((size * square + 1) / (size + 1) - centre**2, 1e-300) / (size + 2)
    strength = np.clip(centre * (1 - centre) / variance - 1, 1e-9, 1e12)
    ceiling: Floats = np.where(
        mean >= 1 - 1e-12, 1.0, betaincinv(centre * strength, (1 - centre) * strength, confidence)
    )
    return ceiling


def mean_floor(mean: Floats, square: Floats, size: Floats, confidence: float) -> Floats:
    """Lower bound on the mean of values in [0, 1]; the mirror image of `mean_ceiling`."""
    return 1 - mean_ceiling(1 - mean, 1 - 2 * mean + square, size, confidence)


def added_row_reach(below: Floats, above: Floats, variance: Floats, size: Floats, z: float | Floats) -> Floats:
    """How far above a mean its `mean_ceiling` lies, for values that run so far `below` and `above` that mean.

    Swap those two for the distance below.
    """
    below, above = np.maximum(below, 0.0), np.maximum(above, 0.0)
    width = np.where(below + above > 0, below + above, 1.0)
    mean = below / width
    ceiling = mean_ceiling(mean, variance / width**2 + mean**2, np.minimum(size, 1e15), ndtr(z))
    reach: Floats = np.clip((ceiling - mean) * width, 0.0, above)
    return reach


def rise_of(means: Floats, sizes: Floats, z: float | Floats, spread: Spread | None) -> Floats:
    """How far above each mean its confidence bound lies: Wilson's for a rate, and the added-row bound for amounts."""
    if spread is None:
        return wilson_reach(means, sizes, z)
    return added_row_reach(means - spread.floor, spread.ceiling - means, spread.variance, sizes, z)


def drop_of(means: Floats, sizes: Floats, z: float | Floats, spread: Spread | None) -> Floats:
    """How far below each mean its confidence bound lies."""
    if spread is None:
        return wilson_reach(1 - means, sizes, z)
    return added_row_reach(spread.ceiling - means, means - spread.floor, spread.variance, sizes, z)


def clopper_pearson(rate: Floats, size: Floats, confidence: float) -> tuple[Floats, Floats]:
    """Return the two-sided Clopper-Pearson interval of a rate."""
    level = (1 + confidence) / 2
    return mean_floor(rate, rate, size, level), mean_ceiling(rate, rate, size, level)
