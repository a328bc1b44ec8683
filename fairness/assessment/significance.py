"""Classical tests of a group and then its reference: on means, or on two-by-two tables of favourable and then not.

SciPy's and statsmodels' tests load on first use, since they are slow to import.
"""

from functools import lru_cache

import numpy as np
from scipy.special import chdtrc, ndtr, stdtr

from fairness.data.arrays import Floats
from fairness.results.group_comparison import StratifiedTest

MOST_FOR_FISHER = 100_000_000  # SciPy's test slows with more people, and overflows at some billions
LEAST_EXPECTED = 5  # in each cell, for the normal approximation


def defined(value: float) -> float | None:
    """Return a number, or None if it is not finite."""
    return float(value) if np.isfinite(value) else None


@lru_cache(maxsize=4096)
def fisher_p(table: tuple[tuple[int, int], tuple[int, int]]) -> float:
    """Return the two-sided p-value of Fisher's exact test."""
    from scipy.stats import fisher_exact

    return float(fisher_exact(table).pvalue)


def pooled_z(rates: Floats, sizes: Floats) -> tuple[float | None, float | None]:
    """Return the z of two rates' difference on their pooled rate, and its p-value if the sizes bear that out."""
    pooled = float(np.average(rates, weights=sizes))
    if not 0 < pooled < 1:
        return None, None
    z = float((rates[0] - rates[1]) / np.sqrt(pooled * (1 - pooled) * (1 / sizes).sum()))
    return z, float(2 * ndtr(-abs(z))) if sizes.min() * min(pooled, 1 - pooled) >= LEAST_EXPECTED else None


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
