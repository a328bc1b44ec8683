"""The evidence in predicted numbers."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from fairness.assessment.counts import Range, Sample, cluster_effect, share
from fairness.assessment.figures import per_group
from fairness.assessment.observations import Observations
from fairness.assessment.ungrouped import Ungrouped, with_ungrouped
from fairness.assessment.verdicts import Blank, Check
from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.data.groups import Grouping

CAP_PERCENTILE = 99.9
LOSSES: dict[str, Callable[[Floats], Floats]] = {"squared": np.square, "absolute": np.abs}
# Where labels are missing, these quantiles cut the predictions into bands, which take the place of decisions.
BAND_EDGES = (0.2, 0.4, 0.6, 0.8)


class Predictions:
    """Per group, the mean of a capped loss. See `Evidence` for the methods."""

    parities: tuple[str, ...] = ()
    has_labels = True

    def __init__(self, observations: Observations) -> None:
        self.predictions, self.people = observations.outputs, observations.people
        self.labels = np.full(observations.rows, np.nan) if observations.labels is None else observations.labels
        self.errors = self.predictions - self.labels
        self.reference = self.errors if observations.reference_errors is None else observations.reference_errors
        self._predicted = ~np.isnan(self.predictions)
        self._unlabelled = np.isnan(self.labels) & self._predicted
        self.rows, self.unlabelled = int(self._predicted.sum()), int(self._unlabelled.sum())
        self._weighted = observations.weights is not None
        self._weights: Floats = np.ones(observations.rows)
        if observations.weights is not None:
            self._weights = observations.weights / observations.weights.mean()

    def settle(self, check: Check) -> Check:
        """Return the check with its loss's cap, which by default comes from the reference errors."""
        if check.loss_cap is not None:
            return check
        assert check.loss is not None
        cap = float(np.nanpercentile(LOSSES[check.loss](self.reference), CAP_PERCENTILE))
        # A cap near the limit would let a group pass on a handful of rows.
        return replace(check, loss_cap=max(cap, 4 * (check.limit or 0.0), 1e-12))

    def sizes(self, grouping: Grouping) -> Ints:
        """Return the rows in each group."""
        return grouping.take(self._predicted).sizes()

    def samples(self, check: Check, grouping: Grouping) -> list[Sample]:
        """Return the check's loss per group."""
        assert check.loss is not None
        return [self._sample(check, grouping, LOSSES[check.loss](self.errors), self._weights)]

    def blanks(self, check: Check, grouping: Grouping) -> dict[Blank, Floats]:
        """Return the kinds of blank that bear on the check, each with the share of every group that it concerns."""
        found: dict[Blank, Floats] = {}
        if not self._predicted.all():
            found["prediction"] = self._mean(~self._predicted, grouping, np.ones_like(self._predicted))
        if self.unlabelled:
            found["label"] = self._mean(self._unlabelled, grouping, self._predicted)
        if ungrouped := self._weights[grouping.codes < 0].sum():
            found["group"] = np.full(len(grouping.groups), ungrouped / len(self._weights))
        return found

    def ranges(self, check: Check, grouping: Grouping, blanks: Collection[Blank]) -> list[Range]:
        """Return how low and how high these kinds of blank allow the loss to be. A doubtful row's is 0, or the cap."""
        assert check.loss is not None and check.loss_cap is not None
        losses, weights = LOSSES[check.loss](self.errors), self._weights
        doubtful = ~self._predicted & ("prediction" in blanks)
        if "label" in blanks:
            weights, alone = self._with_labels_spread(grouping)
            doubtful |= alone
        lowest, highest = (np.where(doubtful, end, losses) for end in (0.0, check.loss_cap))
        low, high = (self._sample(check, grouping, each, weights) for each in (lowest, highest))
        if "group" in blanks:
            high = _with_ungrouped_losses(high, highest, weights, grouping)
        return [Range(low, high)]

    def figures(self, grouping: Grouping, confidence: float, adverse: bool) -> list[dict[str, object]]:
        """Return each group's mean losses, error, label and prediction."""
        values = {
            **{f"{name}_loss": loss(self.errors) for name, loss in LOSSES.items()},
            "mean_error": self.errors,
            "mean_label": self.labels,
            "mean_prediction": self.predictions,
        }
        columns: dict[str, Array] = {
            name: self._mean(each, grouping, self._predicted & ~np.isnan(each)) for name, each in values.items()
        }
        columns["n"] = self.sizes(grouping)
        if self._weighted:
            weights = self._weights * self._predicted
            columns["effective_n"] = share(_sums(grouping, weights) ** 2, _sums(grouping, weights**2), 0.0)
        return per_group(columns)

    def constant_note(self) -> str | None:
        """Say so if the predictions are constant."""
        return "The predictions are constant." if np.ptp(self.predictions[self._predicted]) == 0 else None

    def _mean(self, values: Array, grouping: Grouping, rows: Bools) -> Floats:
        return share(_sums(grouping, np.where(rows, values, 0) * self._weights), _sums(grouping, self._weights * rows))

    def _sample(self, check: Check, grouping: Grouping, losses: Floats, weights: Floats) -> Sample:
        """Each group's mean loss, cut off at the cap and scaled to [0, 1], and the mean excess over the cap."""
        assert check.loss_cap is not None
        cap, rows = check.loss_cap, (grouping.codes >= 0) & ~np.isnan(losses) & (weights > 0)
        grouping, losses, weights = grouping.take(rows), losses[rows], weights[rows]
        scaled, size = np.minimum(losses, cap) / cap, _sums(grouping, weights)
        mean, square, excess = (
            share(_sums(grouping, weights * values), size)
            for values in (scaled, scaled**2, np.maximum(losses - cap, 0))
        )
        effective = size
        if np.any(weights != 1):
            # Kish's size, or less where the heavy rows are also those far from the mean.
            spread = weights * (scaled - mean[grouping.codes]) ** 2
            heavy = share(_sums(grouping, weights**2), size, 1.0)
            effective = size / np.maximum(heavy, share(_sums(grouping, weights * spread), _sums(grouping, spread), 0.0))
        if self.people is not None:
            effective = effective / cluster_effect(grouping.codes, self.people[rows], scaled, weights, len(size))
        return Sample(f"{check.loss}_loss", size, effective, mean, square, unit=cap, excess=excess)

    def _with_labels_spread(self, grouping: Grouping) -> tuple[Floats, Bools]:
        """Weights by which labelled rows stand for their group's whole band; and the rows that none stands for."""
        bands = np.searchsorted(np.nanquantile(self.predictions, BAND_EDGES), self.predictions)
        cells = (grouping.codes.astype(np.intp) + 1) * (len(BAND_EDGES) + 1) + bands
        labelled = self._predicted & ~self._unlabelled
        whole, known = (np.bincount(cells, self._weights * rows)[cells] for rows in (self._predicted, labelled))
        return self._weights * np.where(labelled, share(whole, known, 1.0), 1.0), self._unlabelled & (known == 0)


def _sums(grouping: Grouping, values: Array) -> Floats:
    return np.bincount(grouping.codes + 1, values, len(grouping.groups) + 1)[1:].astype(float)


def _with_ungrouped_losses(sample: Sample, losses: Floats, weights: Floats, grouping: Grouping) -> Sample:
    """Each judged group's loss, if it owned the surplus loss of the rows with no group."""
    rows, seen = (grouping.codes < 0) & ~np.isnan(losses), np.flatnonzero(sample.size)
    if not len(seen):
        return sample
    losses, weights, usual = losses[rows], weights[rows], sample.take(seen).pooled()
    assert sample.excess is not None and usual.excess is not None
    scale = np.zeros(len(sample.size))
    scale[grouping.judged] = share(np.ones(1), sample.size[grouping.judged], 0.0)
    ungrouped = Ungrouped(
        weight=scale * weights.sum(),
        surplus=scale * (weights @ (np.minimum(losses / sample.unit, 1) - usual.mean)),
        noise=scale**2 * (weights @ weights) * sample.effective,
        usual=float(usual.mean[0]),
    )
    beyond_cap = max(float(weights @ (np.maximum(losses - sample.unit, 0) - usual.excess)), 0.0)
    return replace(with_ungrouped(sample, ungrouped, upward=True), excess=sample.excess + scale * beyond_cap)
