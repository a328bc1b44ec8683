"""A model's outputs on some rows, as per-group samples and figures: one class for each kind of task."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from fairness.assessment.counts import Sample, cell_counts, loss_sample, rate_sample, share
from fairness.assessment.intervals import clopper_pearson
from fairness.assessment.observations import Observations
from fairness.assessment.verdicts import Check
from fairness.constraints import CONSTRAINTS, FN, FP, PARITIES, RATES, SELECTION, TN, TP, Rate
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.groups import Grouping
from fairness.data.labels import NO_LABEL

CAP_PERCENTILE = 99.9
LOSSES: dict[str, Callable[[Floats], Floats]] = {"squared": np.square, "absolute": np.abs}


class Evidence(Protocol):
    """What the engine needs to know of a model's outputs, whatever the task."""

    rows: int
    unlabelled: int
    has_labels: bool
    parities: tuple[str, ...]

    def settle(self, check: Check) -> Check:
        """Return the check with anything that depends on the data filled in."""

    def sizes(self, grouping: Grouping) -> Ints:
        """Return the rows in each group."""

    def samples(self, check: Check, grouping: Grouping) -> list[Sample]:
        """Return, for each rate or loss that the check is about, its mean and sample size per group."""

    def figures(self, grouping: Grouping, confidence: float, adverse: bool) -> list[dict[str, object]]:
        """Return, per group, the fields of its `Figures`."""

    def notes(self) -> list[str]:
        """Return what a reader must know of these outputs, such as that they are constant."""


class Decisions:
    """The evidence in yes-or-no decisions: per group, the rows in each cell of label and decision."""

    def __init__(self, observations: Observations) -> None:
        labels, self.people, self.row_counts = observations.labels, observations.people, observations.counts
        if self.people is not None and self.row_counts is not None:
            raise ValueError("Rows with ids cannot be reduced to counts.")
        self.has_labels = labels is not None
        self.cells = 2 * (NO_LABEL if labels is None else labels.astype(np.int8)) + observations.outputs.astype(np.int8)
        self.totals = np.bincount(self.cells, self.row_counts, 6).astype(np.int64)
        self.rows = int(self.totals.sum())
        self.unlabelled = int(self.totals[2 * NO_LABEL :].sum()) if self.has_labels else 0
        self.parities = tuple(name for name in PARITIES if self.has_labels or not CONSTRAINTS[name].needs_labels)
        self._counts: dict[tuple[str, ...], Ints] = {(): self.totals[None]}
        self._samples: dict[tuple[tuple[str, ...], str], Sample] = {}

    def settle(self, check: Check) -> Check:
        """Return the check as it is: nothing in it depends on the data."""
        return check

    def counts(self, grouping: Grouping) -> Ints:
        """Return a row per group with its count in each cell."""
        if grouping.by not in self._counts:
            self._counts[grouping.by] = cell_counts(grouping, self.cells, self.row_counts)
        return self._counts[grouping.by]

    def sizes(self, grouping: Grouping) -> Ints:
        """Return the rows in each group."""
        sizes: Ints = self.counts(grouping).sum(axis=1)
        return sizes

    def sample(self, rate: Rate, grouping: Grouping) -> Sample:
        """Return one rate per group."""
        key = grouping.by, rate.name
        if key not in self._samples:
            self._samples[key] = rate_sample(rate, self.counts(grouping), grouping, self.cells, self.people)
        return self._samples[key]

    def samples(self, check: Check, grouping: Grouping) -> list[Sample]:
        """Return each rate that the check compares."""
        return [self.sample(rate, grouping) for rate in CONSTRAINTS[check.constraint].rates]

    def figures(self, grouping: Grouping, confidence: float, adverse: bool) -> list[dict[str, object]]:
        """Return each group's counts and rates, with their intervals."""
        counts = self.counts(grouping)
        samples = [self.sample(rate, grouping) for rate in RATES]
        means = np.array([sample.mean for sample in samples])
        low, high = clopper_pearson(means, np.array([sample.effective for sample in samples]), confidence)
        favourable = samples[0].favourable(adverse).mean
        compared = favourable.copy()
        compared[list(grouping.left_out)] = np.nan
        tp, fp, tn, fn = (counts[:, cell] for cell in (TP, FP, TN, FN))
        cells = {"tp": tp, "fp": fp, "tn": tn, "fn": fn}
        columns = {
            "n": counts.sum(axis=1),
            "selected": counts[:, SELECTION.event].sum(axis=1),
            **(cells if self.has_labels else dict.fromkeys(cells, np.full(len(counts), np.nan))),
            **{sample.name: sample.mean for sample in samples},
            "impact_ratio": share(compared, np.fmax.reduce(compared, initial=0.0)),
            "base_rate": share(tp + fn, tp + fp + tn + fn),
            "precision": share(tp, tp + fp),
        }
        records = _records(columns)
        for record, lows, highs in zip(records, low.T.tolist(), high.T.tolist(), strict=True):
            record["intervals"] = {
                rate.name: None if record[rate.name] is None else [lower, upper]
                for rate, lower, upper in zip(RATES, lows, highs, strict=True)
            }
        return records

    def notes(self) -> list[str]:
        """Say so if everybody or nobody is selected."""
        selected = int(self.totals[list(SELECTION.event)].sum())
        if 0 < selected < self.rows:
            return []
        who = "everybody" if selected else "nobody"
        return [f"The decisions are constant: {who} is selected, so equal rates say nothing about fairness."]


class Predictions:
    """The evidence in predicted numbers: per group, the mean of a capped loss."""

    parities: tuple[str, ...] = ()
    has_labels = True

    def __init__(self, observations: Observations) -> None:
        self.predictions, self.people, self.rows = observations.outputs, observations.people, observations.rows
        self.labels = np.full(self.rows, np.nan) if observations.labels is None else observations.labels
        self.errors = self.predictions - self.labels
        self.reference = self.errors if observations.reference_errors is None else observations.reference_errors
        self.unlabelled = int(np.isnan(self.labels).sum())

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
        return grouping.sizes()

    def samples(self, check: Check, grouping: Grouping) -> list[Sample]:
        """Return the check's loss per group."""
        assert check.loss is not None and check.loss_cap is not None
        losses = LOSSES[check.loss](self.errors)
        return [loss_sample(f"{check.loss}_loss", losses, check.loss_cap, grouping, self.people)]

    def figures(self, grouping: Grouping, confidence: float, adverse: bool) -> list[dict[str, object]]:
        """Return each group's mean losses, error, label and prediction."""

        def mean(values: Floats) -> Floats:
            rows = (grouping.codes >= 0) & ~np.isnan(values)
            codes, groups = grouping.codes[rows], len(grouping.groups)
            return share(np.bincount(codes, values[rows], groups), np.bincount(codes, minlength=groups))

        return _records(
            {
                "n": grouping.sizes(),
                **{f"{name}_loss": mean(loss(self.errors)) for name, loss in LOSSES.items()},
                "mean_error": mean(self.errors),
                "mean_label": mean(self.labels),
                "mean_prediction": mean(self.predictions),
            }
        )

    def notes(self) -> list[str]:
        """Say so if the predictions are constant."""
        return ["The predictions are constant."] if np.ptp(self.predictions) == 0 else []


def _records(columns: dict[str, Array]) -> list[dict[str, object]]:
    """Columns to one dict per group, with None for NaN."""
    return [
        {name: None if value != value else value for name, value in zip(columns, row, strict=True)}
        for row in zip(*(column.tolist() for column in columns.values()), strict=True)
    ]
