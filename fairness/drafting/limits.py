"""Which groups, and which limits, this much data can decide. No figure here depends on a model's disparity."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from fairness.assessment.intervals import wilson_reach
from fairness.data.arrays import Floats, Ints

GAPS = (0.05, 0.1, 0.15, 0.2)
LIKELY = 0.8
CONFIDENCE = 0.95
LOSS_ALLOWANCE = 1.25
# Rows in all: too few for any limit, and too few for a gap of 0.15.
HOPELESS, THIN = 120, 1000
MINOR_SHARE = 0.02
MOST_LEFT_OUT = 0.2


def least_group_size(columns: Sequence[Ints]) -> int:
    """Return a `min_group_size` for these group sizes, or 0. Every column keeps two groups and most of its rows."""
    rows = max(int(sizes.sum()) for sizes in columns)
    least = max(HOPELESS, min(THIN, int(MINOR_SHARE * rows)))
    for sizes in columns:
        rising = np.sort(sizes)
        spare = int((np.cumsum(rising) <= MOST_LEFT_OUT * rising.sum()).sum())
        least = min(least, int(rising[min(spare, max(len(rising) - 2, 0))]))
    small = [int(size) for sizes in columns for size in sizes if size < least]
    if not small:
        return 0
    # The roundest number that leaves out the same groups.
    return next(edge for step in (500, 100, 50, 10, 1) if (edge := (max(small) // step + 1) * step) <= least)


def decidable_gap(test_sizes: Floats, rate: float, test_share: float) -> float | None:
    """The tightest gap at which a model with no gap on its development rows would likely pass."""
    sizes = np.maximum(np.sort(test_sizes)[:30], 1.0)  # the smallest groups decide
    rates, z = np.full(len(sizes), rate), ndtri(CONFIDENCE)
    margins = np.hypot(wilson_reach(rates, sizes, z)[:, None], wilson_reach(1 - rates, sizes, z))
    np.fill_diagonal(margins, 0)
    spread = np.sqrt(rate * (1 - rate) / sizes / (1 - test_share))
    errors = np.random.default_rng(0).standard_normal((2000, len(sizes))) * spread
    needed = np.quantile((errors[:, :, None] - errors[:, None, :] + margins).max(axis=(1, 2)), LIKELY)
    return next((gap for gap in GAPS if gap >= needed), None)


def decidable_loss(losses: Floats, smallest_test_size: float) -> tuple[float, bool]:
    """A quarter above the plain model's overall loss, or more if the smallest group needs it; and whether it does."""
    size = max(smallest_test_size, 1.0)
    cap = float(np.percentile(losses, 99.5))
    spread = np.minimum(losses, cap).std() / np.sqrt(size)
    needed = losses.mean() + (ndtri(CONFIDENCE) + ndtri(LIKELY)) * spread + cap / size
    usual = LOSS_ALLOWANCE * losses.mean()
    return float(f"{max(needed, usual, 1e-12):.2g}"), bool(needed > usual)
