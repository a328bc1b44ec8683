"""Classical tests of a group and then its reference: on means, or on two-by-two tables of favourable and then not.

statsmodels loads on first use, since it is slow to import.
"""

import math

import numpy as np
from scipy.special import chdtrc, ndtr, stdtr

from fairness.data.arrays import Floats
from fairness.results.group_comparison import StratifiedTest

MOST_FOR_FISHER = 100_000_000  # the exact test slows with more people
EQUALLY_LIKELY = 1e-9  # logs of chances that differ by less do so by rounding
LEAST_EXPECTED = 5  # in each cell, for the normal approximation


def defined(value: float) -> float | None:
    """Return a number, or None if it is not finite."""
    return float(value) if np.isfinite(value) else None


def fisher_p(favoured: int, rest: int, their_favoured: int, their_rest: int) -> float:
    """Return the two-sided p-value of Fisher's exact test: the chance of the tables that are no likelier than this.

    SciPy's gives the same, but takes fifty times as long, and a table of groups needs one for each.
    """
    own, theirs, all_favoured = favoured + rest, their_favoured + their_rest, favoured + their_favoured
    people = own + theirs
    mean = own * all_favoured / people
    # Further out, a table's chance is less than the smallest float.
    reach = 40 * math.sqrt(mean * theirs / people * (1 - all_favoured / people)) + 200
    least, most = max(all_favoured - theirs, 0, int(mean - reach)), min(own, all_favoured, int(mean + reach))
    if not least <= favoured <= most:
        return 0.0
    counts, logs = np.arange(least, most, dtype=float), np.zeros(most - least + 1)
    to_next = (own - counts) * (all_favoured - counts) / ((counts + 1) * (counts + (1 + theirs - all_favoured)))
    np.log(to_next).cumsum(out=logs[1:])
    chances = np.exp(logs - logs.max())
    return float(chances[logs <= logs[favoured - least] + EQUALLY_LIKELY].sum() / chances.sum())


def pooled_z(rates: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """Return the z of each pair's difference on its pooled rate, and its p-value if the sizes bear that out.

    The pairs are along the first axis. What is undefined is NaN.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        pooled = (rates * sizes).sum(axis=0) / sizes.sum(axis=0)
        z = (rates[0] - rates[1]) / np.sqrt(pooled * (1 - pooled) * (1 / sizes).sum(axis=0))
    z[(pooled <= 0) | (pooled >= 1)] = np.nan
    is_normal = sizes.min(axis=0) * np.minimum(pooled, 1 - pooled) >= LEAST_EXPECTED
    return z, np.where(is_normal, 2 * ndtr(-abs(z)), np.nan)


def welch_test(difference: float, variances: Floats, sizes: Floats) -> tuple[float | None, float | None]:
    """Return a difference of two means in standard errors, and its p-value. The `variances` divide by n."""
    if sizes.min() < 2 or not (errors := variances / (sizes - 1)).any():
        return None, None
    t, shares = difference / float(np.sqrt(errors.sum())), errors / errors.sum()
    return t, float(2 * stdtr(1 / (shares**2 / (sizes - 1)).sum(), -abs(t)))


def stratified_test(
    counts: Floats, within: tuple[str, ...], confidence: float, weights: Floats | None = None
) -> StratifiedTest:
    """Return the Mantel-Haenszel odds ratio of the tables along the last axis, and its tests.

    Where the `counts` are no plain sample, give the same tables of `weights`. There are then no tests.
    """
    from statsmodels.stats.contingency_tables import StratifiedTable

    tables = counts if weights is None else weights
    telling = (tables.sum(axis=0) > 0).all(axis=0) & (tables.sum(axis=1) > 0).all(axis=0)
    tables, rows = tables[..., telling], counts[..., telling].sum(axis=(1, 2))
    found = StratifiedTest(within=list(within), strata=tables.shape[-1], fewest_rows=int(rows.min()))
    if not found.strata:
        return found
    pooled = StratifiedTable(tables)
    with np.errstate(divide="ignore", invalid="ignore"):
        found = found.but(odds_ratio=defined(pooled.oddsratio_pooled))
        if weights is not None:
            return found
        # The correction must not carry a difference past zero.
        statistic = float(min(pooled.test_null_odds(correction).statistic for correction in (True, False)))
        found = found.but(statistic=statistic, p_value=float(chdtrc(1, statistic)))
        if not found.odds_ratio:
            return found
        low, high = pooled.oddsratio_pooled_confint(1 - confidence)
        found = found.but(odds_ratio_low=defined(low), odds_ratio_high=defined(high))
        # statsmodels divides by the odds ratio less 1. There, Breslow-Day is the sum of Pearson's statistics.
        spread = _pearson_sum(tables) if abs(pooled.oddsratio_pooled - 1) < 1e-6 else pooled.test_equal_odds().statistic
    if found.strata < 2 or not np.isfinite(spread):
        return found
    return found.but(homogeneity_statistic=float(spread), homogeneity_p_value=float(chdtrc(found.strata - 1, spread)))


def _pearson_sum(tables: Floats) -> float:
    expected = tables.sum(axis=1, keepdims=True) * tables.sum(axis=0, keepdims=True) / tables.sum(axis=(0, 1))
    return float(((tables - expected) ** 2 / expected).sum())
