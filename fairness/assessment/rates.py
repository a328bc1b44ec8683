"""From sums per group and stratum to a rate per group, adjusted to one mix of strata.

Without `within` there is one stratum, and the adjustment changes nothing.
"""

from dataclasses import replace

import numpy as np

from fairness.assessment.cells import SQUARE, WEIGHT, RateCells, Sums
from fairness.assessment.counts import Sample, share, weighted_size
from fairness.assessment.ungrouped import Ungrouped
from fairness.data.arrays import Floats, Ints


def stratified(sums: Sums) -> Sums:
    """Return the sums without the rows that have no stratum. Those with no group stay, as the first group."""
    if sums.events.shape[-1] == 1:
        return sums
    return Sums(sums.events[..., 1:], sums.others[..., 1:])


def stratum_shares(weight: Floats, judged: Ints, shared_only: bool) -> Floats:
    """Return each stratum's share of the judged groups' `weight`. `shared_only` drops strata that lack one."""
    if weight.shape[1] == 1:
        return np.ones(1)
    own = weight[1:][judged]
    pooled = own.sum(axis=0)
    if shared_only:
        pooled = pooled * (own[own.any(axis=1)] > 0).all(axis=0)
    return share(pooled, pooled.sum(), 0.0)


def adjusted_rate(cells: RateCells, sums: Sums, shares: Floats, judged: Ints, unseen: float | None = None) -> Sample:
    """Return each group's rate, averaged over the strata by their `shares`.

    A judged group's rate in a stratum that lacks it is taken as `unseen`. Where that is None, and for a group that is
    left out, it is taken as everyone's rate there.
    """
    weight = sums.weight[1:]
    scale = share(shares, weight, 0.0)
    scales = np.stack([scale > 0, scale, scale**2])
    events, others = ((each[:, 1:] * scales).sum(axis=2) for each in sums)
    stand_in = np.tile(_pooled_rates(sums), (len(weight), 1))
    if unseen is not None:
        stand_in[judged] = unseen
    size = (weight * (shares > 0)).sum(axis=1)
    mean = np.where(size > 0, np.minimum(events[WEIGHT] + (stand_in * (weight == 0)) @ shares, 1.0), np.nan)
    return rate_sample(cells, size, weighted_size(events, others), mean)


def rate_sample(cells: RateCells, size: Floats, effective: Floats, mean: Floats) -> Sample:
    """Return the sample of a rate, whose values are 0 or 1."""
    return Sample(cells.rate.name, size, effective, mean, mean, cells.rate.counts_selections, of_class=cells.of_class)


def _pooled_rates(sums: Sums) -> Floats:
    return share(sums.events[WEIGHT, 1:].sum(axis=0), sums.weight[1:].sum(axis=0), 0.0)


def ungrouped_rows(sums: Sums, shares: Floats, judged: Ints, effective: Floats) -> Ungrouped:
    """Return what the rows with no group would add to each judged group, whose rate has this `effective` size.

    They are compared with the other rows of their stratum; where it has none, or they have no stratum, with all rows.
    """
    shares = np.pad(shares, (sums.weight.shape[1] - len(shares), 0))  # `sums` may start with the rows of no stratum
    grouped, alone = sums.weight[1:], shares == 0
    scale = np.zeros_like(grouped)
    own = grouped[judged]
    scale[judged] = np.where(alone, share(np.ones(1), own.sum(axis=1, keepdims=True), 0.0), share(shares, own, 0.0))
    usual = np.where(alone, share(sums.events[WEIGHT, 1:].sum(), grouped.sum(), 0.0), _pooled_rates(sums))
    weight, squares = sums.weight[0], sums.events[SQUARE, 0] + sums.others[SQUARE, 0]
    return Ungrouped(
        weight=scale @ weight,
        surplus=scale @ (sums.events[WEIGHT, 0] - weight * usual),
        noise=scale**2 @ squares * effective,
        usual=float(usual @ shares),
    )


def with_unstratified(sample: Sample, sums: Sums, upward: bool) -> Sample:
    """Move each adjusted rate as far as the rows with no stratum move the raw one, if that is `upward`, or else down.

    They cannot be a stratum of their own: blanks that fell on refusals alone would then explain any gap away.
    """
    events, weight = sums.events[WEIGHT, 1:], sums.weight[1:]
    with_them, without = (share(events[:, first:].sum(axis=1), weight[:, first:].sum(axis=1), 0.0) for first in (0, 1))
    shift = np.maximum(with_them - without, 0) if upward else np.minimum(with_them - without, 0)
    mean = np.clip(sample.mean + shift, 0, 1)
    return replace(sample, mean=mean, square=mean)
