"""How many rows it would take to settle an inconclusive finding."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from fairness.assessment.contrasts import Inequalities
from fairness.assessment.counts import Sample, share
from fairness.assessment.verdicts import Check, Strictness, loss_bounds, measurable_parts
from fairness.data.arrays import Floats, Ints
from fairness.data.groups import Grouping
from fairness.results.assessment import RowsNeeded

# A fail is forecast only where equal groups would differ this much less often than this. It is low because an
# assessment has many findings, and one such forecast among them is taken as an accusation.
CHANCE_OF_NOISE = 0.005
POWER = 0.8


def rows_needed(
    check: Check, samples: Sequence[Sample], grouping: Grouping, strictness: Strictness, sizes: Ints, rows: int
) -> RowsNeeded | None:
    """Estimate the rows that would settle the check, if the rates stayed as they are.

    Margins are taken to shrink as 1/sqrt(n). `sizes` are the groups' rows now, and `rows` those of the whole sample.
    Returns None where the value sits on the limit. A value beyond the limit that may be mere noise forecasts no fail:
    the estimate is then of the rows with which groups that are truly equal would pass.
    """
    assert check.limit is not None
    parts = measurable_parts(check, samples, grouping, strictness.adverse)
    confidence, fail_alpha = strictness.confidence, strictness.fail_alpha
    if_equal = check.measure != "loss" and _beyond_by_noise(check, [part.sample for part in parts])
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
            pass_z = ndtri(confidence)
            if if_equal:
                sample = replace(sample, mean=np.full(len(groups), sample.pooled().mean[0]))
                pass_z += ndtri(1 - (1 - POWER) / len(form.up) / len(parts))  # new rows will differ by chance too
            room = form.bound - form.side(sample.mean)
            rise, drop = form.reaches(sample.mean, sample.effective, pass_z)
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
    need = RowsNeeded(
        rows=round_up(rows * growth),
        group=list(grouping.groups[group]),
        to="fail" if to_fail else "pass",
        group_rows=round_up(sizes[group] * growth),
        group_rows_now=int(sizes[group]),
    )
    return need.but(if_equal=True) if if_equal else need


def _beyond_by_noise(check: Check, samples: Sequence[Sample]) -> bool:
    """Whether the value breaks the limit, but only in pairs of groups that do not measurably differ."""
    assert check.limit is not None
    beyond = False
    for sample in samples:
        limit = Inequalities.of(sample.size, check.measure, check.limit, check.against)
        broken = limit.side(sample.mean) >= limit.bound - 1e-9
        gaps = replace(limit, up_weight=np.ones(len(broken)), down_weight=np.ones(len(broken)))
        z = ndtri(1 - CHANCE_OF_NOISE / len(samples) / len(broken))
        if np.any(broken & (gaps.side(sample.mean) > gaps.margin(1 - sample.mean, sample.effective, z))):
            return False
        beyond |= bool(broken.any())
    return beyond


def round_up(count: float) -> int:
    """Round an estimate up to two significant digits."""
    step = 10 ** max(int(np.log10(max(count, 1))) - 1, 0)
    return int(np.ceil(count / step) * step)
