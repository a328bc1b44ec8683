"""Predicted numbers, and their losses.

The bound is on the capped loss (`bounds.mean_ceiling`). A tail is heavy if the Hill index of the largest 2 sqrt(n)
losses is measurably above HEAVY_TAIL, and also above what normal errors give in so few rows.
"""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from fairness.assessment.evidence import Blank, Evidence, Fields, RowValues, blank_shares, per_group
from fairness.assessment.limits import Limit
from fairness.assessment.samples import Range, Sample, cluster_effect, heavy_rows_effect, share
from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.counts import quantiles
from fairness.data.groups import Grouping
from fairness.results.assessment import Reason
from fairness.results.reasons import reason

LOSSES: dict[str, Callable[[Floats], Floats]] = {"squared": np.square, "absolute": np.abs}
# Where rows have blanks, these quantiles cut the predictions into bands, which take the place of decisions.
BAND_EDGES = (0.2, 0.4, 0.6, 0.8)
# From this tail index on, a loss has no variance, and its mean rests on rows that a sample often lacks.
HEAVY_TAIL = 0.5
# The standard errors by which an estimate must be above that: of all rows, and of any one of the groups.
POOLED_ERRORS, GROUP_ERRORS = 1.0, 3.0
# A group's tail does not matter if its limit would hold at twice its loss, and with this many more of its worst row.
UNSEEN_LOSSES = 10


class Predictions(Evidence):
    """Per group, the mean of a capped loss. An output of NaN is missing."""

    def __init__(self, cohort: Cohort, outputs: Array) -> None:
        super().__init__(cohort, outputs)
        self.labels = cohort.labels if cohort.has_labels else np.full(len(cohort), np.nan)
        self.errors = outputs - self.labels
        self._predicted = ~np.isnan(outputs)
        self._unlabelled = np.isnan(self.labels) & self._predicted
        self.rows, self.unlabelled = cohort.rows_in(self._predicted), cohort.rows_in(self._unlabelled)
        self.unlabelled *= cohort.has_labels
        unit = cohort.mass.sum() / max(cohort.rows, 1) or 1.0
        self._weights: Floats = cohort.mass / unit
        self._squares: Floats = cohort.squares / unit**2

    def levels(self) -> tuple[Ints, Ints]:
        """Return 0 for each label, and each prediction's band, which no named cut-off divides; -1 for missing."""
        bands = np.searchsorted(quantiles(self.outputs, self.cohort.counts, BAND_EDGES), self.outputs)
        bands += np.searchsorted(self.cohort.cut_offs, self.outputs, side="right")
        return np.where(np.isnan(self.labels), -1, 0), np.where(self._predicted, bands, -1)

    def is_constant_in(self, grouping: Grouping) -> bool:
        """Say whether all rows of the judged groups get the same prediction."""
        outputs = self.outputs[self._predicted & np.isin(grouping.codes, grouping.judged)]
        return bool(len(outputs) and np.ptp(outputs) == 0)

    def sizes(self, grouping: Grouping) -> Ints:
        """Return the rows in each group."""
        return self.cohort.sizes(grouping, self._predicted)

    def samples(self, limit: Limit, grouping: Grouping) -> list[Sample]:
        """Return the limit's loss per group."""
        return [self._sample(limit, grouping, self._losses(limit))]

    def row_values(self, limit: Limit, grouping: Grouping) -> list[RowValues]:
        """Return each row's capped loss over the cap, and its share of its group's weight."""
        assert limit.loss_cap is not None
        weights = self._weights * ~np.isnan(self.errors)
        coefficients = share(weights, np.append(grouping.sums(weights), 0)[grouping.codes], 0.0)
        return [RowValues(np.minimum(np.nan_to_num(self._losses(limit)) / limit.loss_cap, 1), coefficients)]

    def by_stratum(self, limit: Limit, grouping: Grouping) -> list[tuple[int, list[Sample]]]:
        """Return nothing: a loss has no strata."""
        return []

    def obstacle(self, limit: Limit, grouping: Grouping) -> Reason | None:
        """Say so if a group near the limit, or all judged rows together, have a heavy tail that is not capped."""
        if limit.cap_declared or limit.bound is None:
            return None
        assert limit.loss is not None
        rows = np.isin(grouping.codes, grouping.judged) & ~np.isnan(self.errors) & (self._weights > 0)
        losses, codes, near = self._losses(limit), np.where(rows, grouping.codes, -1), []
        counts = self.cohort.row_counts
        for code in np.unique(codes[rows]):
            own = np.flatnonzero(codes == code)
            mean, mass = np.average(losses[own], weights=self._weights[own]), self._weights[own].sum()
            if mean + max(mean, UNSEEN_LOSSES * losses[own].max() * self._squares[own].sum() / mass**2) > limit.bound:
                near.append((own, GROUP_ERRORS))
            # Or groups that merely differ would look like one tail.
            losses[own] /= np.average(losses[own], weights=counts[own]) or 1.0
        for own, errors in [(np.flatnonzero(rows), POOLED_ERRORS), *near] if near else []:
            if (index := tail_index(losses[own], counts[own])) >= heavy_from(limit.loss, counts[own].sum(), errors):
                return reason("heavy_tails", index=index)
        return None

    def blanks(self, limit: Limit, grouping: Grouping) -> dict[Blank, Floats]:
        """Return the kinds of blank that bear on the limit, each with the share of every group that it concerns."""

        def shares_of(blank: Bools, among: Bools) -> Floats:
            return blank_shares(
                *(np.roll(grouping.with_ungrouped.sums(self._weights * rows), 1) for rows in (blank, among))
            )

        found: dict[Blank, Floats] = {}
        if not self._predicted.all():
            found["prediction"] = shares_of(~self._predicted, np.ones_like(self._predicted))
        if self.unlabelled and limit.definition.needs_labels:
            found["label"] = shares_of(self._unlabelled, self._predicted)
        if ungrouped := self._weights[grouping.codes < 0].sum():
            found["group"] = np.full(len(grouping.groups), ungrouped / self.cohort.rows)
        return {kind: shares for kind, shares in found.items() if np.nan_to_num(shares).any()}

    def ranges(self, limit: Limit, grouping: Grouping, blanks: Collection[Blank]) -> list[Range]:
        """Return how low and how high these kinds of blank allow the loss to be. A doubtful row's is 0, or the cap."""
        assert limit.loss_cap is not None
        doubtful = (~self._predicted & ("prediction" in blanks)) | (self._unlabelled & ("label" in blanks))
        lowest, highest = (np.where(doubtful, end, self._losses(limit)) for end in (0.0, limit.loss_cap))
        low, high = (self._sample(limit, grouping, each) for each in (lowest, highest))
        if "group" in blanks:
            rows = (grouping.codes < 0) & ~np.isnan(highest)
            high = _with_worst_rows(high, highest[rows], self._weights[rows])
        return [Range(low, high)]

    def figures(self, grouping: Grouping, confidence: float, adverse: bool) -> list[Fields]:
        """Return each group's mean losses, error, label and prediction."""
        values = {
            **{f"{name}_loss": loss(self.errors) for name, loss in LOSSES.items()},
            "mean_error": self.errors,
            "mean_label": self.labels,
            "mean_prediction": self.outputs,
        }
        columns: dict[str, Array] = {
            name: self._mean(each, grouping, self._predicted & ~np.isnan(each)) for name, each in values.items()
        }
        columns["n"] = self.sizes(grouping)
        if self.cohort.weights is not None:
            weights, squares = (grouping.sums(each * self._predicted) for each in (self._weights, self._squares))
            columns["effective_n"] = share(weights**2, squares, 0.0)
        return per_group(columns)

    def _losses(self, limit: Limit) -> Floats:
        assert limit.loss is not None
        return LOSSES[limit.loss](self.errors)

    def _mean(self, values: Array, grouping: Grouping, rows: Bools) -> Floats:
        return share(grouping.sums(np.where(rows, values, 0) * self._weights), grouping.sums(self._weights * rows))

    def _sample(self, limit: Limit, grouping: Grouping, losses: Floats) -> Sample:
        """Each group's mean loss, cut off at the cap and scaled to [0, 1], and the mean excess over the cap."""
        assert limit.loss_cap is not None
        cap, rows = limit.loss_cap, (grouping.codes >= 0) & ~np.isnan(losses) & (self._weights > 0)
        grouping, weights, squares = grouping.take(rows), self._weights[rows], self._squares[rows]
        moments, size = _moments(losses[rows], cap), grouping.sums(weights)
        mean, square, excess = (share(grouping.sums(weights * values), size) for values in moments)
        effective = size
        if np.any(weights != squares):
            # Kish's size, or less where the heavy rows are also those far from the mean.
            spread = (moments[0] - mean[grouping.codes]) ** 2
            heavy = share(grouping.sums(squares), size, 1.0)
            far = share(grouping.sums(squares * spread), grouping.sums(weights * spread), 0.0)
            sums = self.cohort.row_counts, self.cohort.mass, *self.cohort.powers.T
            missed = heavy_rows_effect(np.array([grouping.sums(each[rows]) for each in sums]))
            effective = size / np.maximum(heavy, far) / missed
        if (people := self.cohort.people) is not None:
            effective = effective / cluster_effect(grouping.codes, people[rows], moments[0], weights, len(size))
        return Sample(f"{limit.loss}_loss", size, effective, mean, square, unit=cap, excess=excess)


def _moments(losses: Floats, cap: float) -> tuple[Floats, Floats, Floats]:
    """What a `Sample` averages: the capped loss over the cap, its square, and the loss beyond the cap."""
    scaled = np.minimum(losses, cap) / cap
    return scaled, scaled**2, np.maximum(losses - cap, 0)


def _with_worst_rows(sample: Sample, losses: Floats, weights: Floats) -> Sample:
    """Each group's loss if it held those of these rows that raise it: the largest, down to the mean that they give."""
    assert sample.excess is not None
    order = np.argsort(-losses)
    losses, weights = losses[order], weights[order]
    added, total = np.append(0, weights.cumsum()), np.append(0, (weights * losses).cumsum())
    own = sample.size * (sample.mean * sample.unit + sample.excess)
    taken = [share(loss + total, size + added, 0.0).argmax() for loss, size in zip(own, sample.size, strict=True)]
    mean, square, excess = (
        share(sample.size * before + np.append(0, (weights * values).cumsum())[taken], sample.size + added[taken])
        for before, values in zip(
            (sample.mean, sample.square, sample.excess), _moments(losses, sample.unit), strict=True
        )
    )
    return replace(sample, mean=mean, square=square, excess=excess)


def tail_rows(rows: int) -> int:
    """Return how many of so many rows are taken for the tail."""
    return min(int(2 * np.sqrt(rows)), rows // 2)


def tail_index(losses: Floats, counts: Ints) -> float:
    """Hill's estimate, from the largest 2 sqrt(n) of n losses, each of which is there `counts` times."""
    if not (top := min(tail_rows(counts.sum()), counts[losses > 0].sum() // 2)):
        return 0.0
    order = np.argsort(-losses)
    last = np.searchsorted(np.cumsum(counts[order]), top, side="right")  # the largest loss that is not in the tail
    return float(counts[order[:last]] @ np.log(losses[order[:last]] / losses[order[last]]) / top)


def heavy_from(loss: str, rows: int, errors: float) -> float:
    """The least estimate that shows a heavy tail. In few rows it is biased upwards, even if the errors are normal."""
    if not (top := tail_rows(rows)):
        return np.inf
    quantiles = LOSSES[loss](ndtri(1 - (np.arange(top + 1) + 0.5) / rows / 2))
    if_normal, relative_error = np.log(quantiles[:-1] / quantiles[-1]).mean(), 1 / np.sqrt(top)
    return float(max(HEAVY_TAIL * (1 + errors * relative_error), if_normal * (1 + GROUP_ERRORS * relative_error)))
