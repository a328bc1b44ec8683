"""The number that decides a row where a rule leaves it to chance. It follows from the row, so it never changes.

Numbers are cut into steps first. Otherwise a refused applicant could draw again by adding a cent to their income.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairness.data.arrays import Floats
from fairness.data.hashing import hash_rows, uniform

STEPS_PER_SPREAD = 16
# No round number should lie on the edge of a step, since people's amounts often are round.
_OFFSET = 0.381966


def draw_steps(rows: Any) -> tuple[float, ...]:
    """Return each column's step: a round share of its spread, or 0 for one that is left as it is."""
    steps = []
    for column in _columns(rows):
        values = column.dropna().to_numpy(dtype=float) if column.dtype.kind in "iuf" else np.zeros(0)
        distinct = np.unique(values[np.isfinite(values)])
        spread = np.ptp(np.quantile(distinct, [0.25, 0.75])) if len(distinct) else 0.0
        steps.append(float(f"{spread / STEPS_PER_SPREAD:.1g}"))
    return tuple(steps)


def draws(rows: Any, steps: Sequence[float], key: int) -> Floats:
    """Return a number in [0, 1) for each row of whatever an estimator takes. With no `steps`, every digit counts."""
    if any(steps):
        columns = [
            np.floor(pd.to_numeric(column, errors="coerce").astype(float) / step + _OFFSET) if step else column
            for column, step in zip(_columns(rows), steps, strict=True)
        ]
        rows = pd.DataFrame({position: column.array for position, column in enumerate(columns)})
    return uniform(hash_rows(rows), "draw", key)


def _columns(rows: Any) -> list[pd.Series]:
    """None for sparse matrices and texts, which hold counts and words more than amounts."""
    if isinstance(rows, np.ndarray) and rows.ndim == 2:
        rows = pd.DataFrame(rows, copy=False)
    return [column for _, column in rows.items()] if isinstance(rows, pd.DataFrame) else []
