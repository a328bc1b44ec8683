"""How many rows it would take to settle an inconclusive finding."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from fairness.assessment.contrasts import Inequalities
from fairness.assessment.counts import Sample, share
from fairness.assessment.verdicts import Check, Strictness, loss_bounds, measurable_parts
from fairness.data.arrays import Floats, Ints
from fairness.data.groups import Grouping
from fairness.results.assessment import RowsNeeded


def rows_needed(
    check: Check, samples: Sequence[Sample], grouping: Grouping, strictness: Strictness, sizes: Ints, rows: int
) -> RowsNeeded | None:
    """Estimate the rows that would settle the check, if the rates stayed as they are.

    Margins are taken to shrink as 1/sqrt(n). `sizes` are the groups' rows now, and `rows` those of the whole sample.
    Returns None where the value sits on the limit.
    """
    assert check.limit is not None
    parts = measurable_parts(check, samples, grouping, strictness.adverse)
    confidence, fail_alpha = strictness.confidence, strictness.fail_alpha
    to_pass: list[tuple[float, int]] = []
    to_fail: list[tuple[float, int]] = []
    room: Floats
    pass_margin: Floats
    fail_margin: Floats
    for sample, groups in parts:
        if check.measure == "loss":
            mean, low, high = loss_bounds(sample, confidence, 1 - fail_alpha / len(groups))
            room, pass_margin, fail_margin, scarce = check.limit - mean, high - mean, mean - low, groups
        else:
            form = Inequalities.of(sample.size, check.measure, check.limit, check.against)
            room = form.bound - form.side(sample.mean)
            rise, drop = form.reaches(sample.mean, sample.effective, ndtri(confidence))
            pass_margin = np.hypot(rise, drop)
            fail_z = ndtri(1 - fail_alpha / len(parts) / len(room))
            fail_margin = form.margin(1 - sample.mean, sample.effective, fail_z)
            scarce = groups[np.where(rise >= drop, form.up, form.down) % len(groups)]
        factor = share(np.where(room > 0, pass_margin, fail_margin), np.abs(room)) ** 2
        factor[np.isnan(factor)] = np.inf
        to_pass += zip(factor[room >= 0], scarce[room >= 0], strict=True)
        to_fail += zip(factor[room < 0], scarce[room < 0], strict=True)
    growth, group = min(to_fail) if to_fail else max(to_pass)
    if growth > 1e4:  # the value sits on the limit
        return None
    growth = max(growth, 1.05)
    return RowsNeeded(
        rows=round_up(rows * growth),
        group=list(grouping.groups[group]),
        to="fail" if to_fail else "pass",
        group_rows=round_up(sizes[group] * growth),
        group_rows_now=int(sizes[group]),
    )


def round_up(count: float) -> int:
    """Round an estimate up to two significant digits."""
    step = 10 ** max(int(np.log10(max(count, 1))) - 1, 0)
    return int(np.ceil(count / step) * step)
