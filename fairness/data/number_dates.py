"""Dates that were saved as plain numbers, some of which do not sort by time."""

import numpy as np
import pandas as pd

from fairness.data.arrays import Floats

YEARS = (1900, 2100)
MOST_SHORT_YEARS = 15  # apart; the last two digits of a counter run through all hundred
MONTHS, WEEKS = 12, 53
_YEAR_FIRST = ("%y%m%d", "%Y%m", "%y%m")


def has_year_last(values: Floats) -> bool:
    """Return whether distinct numbers read as dates such as 1312022, 310122 or 1.2022, and would then sort wrongly."""
    values, is_whole = np.sort(values), not (values % 1).any()
    for scale in (10_000, 100):
        digits = values if is_whole else values * scale
        if values[0] < 0 or np.abs(digits - digits.round()).max() > 0.01:
            continue
        before, years = np.divmod(digits.round(), scale)
        if scale == 100:
            is_year = np.ptp(years) <= MOST_SHORT_YEARS and not (is_whole and _has_year_first(values))
            is_period, is_day = before.max() <= MONTHS, is_whole and _is_day_and_month(before)
        else:
            is_year = YEARS[0] <= years.min() and years.max() <= YEARS[1]
            is_period, is_day = before.max() <= WEEKS, is_whole and WEEKS < before.max() <= 3112  # also as in 212022
        # Within one year, months sort rightly, but a day may come before its month.
        if is_year and before.min() >= 1 and (is_day or (is_period and (np.diff(years) < 0).any())):
            return True
    return False


def _is_day_and_month(numbers: Floats) -> bool:
    first, second = np.divmod(numbers, 100)
    low, high = sorted((first.max(), second.max()))
    return bool(min(first.min(), second.min()) >= 1 and low <= MONTHS and high <= 31)


def _has_year_first(values: Floats) -> bool:
    if values.max() >= 1e6:
        return False
    texts = pd.Series(values.astype(np.int64)).astype(str)
    return any(
        pd.to_datetime(texts, format=form, errors="coerce").dt.strftime(form).eq(texts).all() for form in _YEAR_FIRST
    )
