"""The evidence in amounts: their means, their errors, their shares at each cut-off, and their losses."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np

from fairness.assessment.calibration import Calibration, rows_by_value
from fairness.assessment.cut_offs import Steps
from fairness.assessment.evidence import Blank, Evidence, Fields, RowValues, Statistic, per_group
from fairness.assessment.limits import Limit
from fairness.assessment.losses import Predictions
from fairness.assessment.mean_limits import Means
from fairness.assessment.samples import Range, Sample
from fairness.assessment.scale import round_between, round_median
from fairness.assessment.worst_cut_offs import AmountCutOffs
from fairness.constraints import CONSTRAINTS, OF_AMOUNTS
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping
from fairness.data.labels import NO_LABEL
from fairness.errors import InputError
from fairness.results.assessment import Reason
from fairness.results.reasons import reason

RATIO_AT_EVERY_CUT_OFF = (
    "demographic_parity on amounts takes min_ratio only at named cut-offs, since some cut-off always has next to "
    "nobody beyond it. Name them (model.threshold, --threshold or threshold=), or give max_gap."
)


class Amounts(Evidence):
    """Predicted numbers, with NaN for missing. Each kind of limit on them has its own `Statistic`."""

    def __init__(self, cohort: Cohort, outputs: Array) -> None:
        super().__init__(cohort, outputs)
        self.predictions = Predictions(cohort.without_frame(), outputs)
        self.rows, self.unlabelled = self.predictions.rows, self.predictions.unlabelled
        self.parities = tuple(name for name in OF_AMOUNTS if cohort.has_labels or not CONSTRAINTS[name].needs_labels)
        self.means, self.calibration = Means(self.predictions), Calibration(self.predictions)
        self.cut_offs = AmountCutOffs(self.predictions.cohort, outputs)
        self._worst: dict[object, Steps] = {}

    @cached_property
    def at_named_cut_offs(self) -> Steps:
        """The decisions that the cohort's cut-offs make."""
        return Steps([self.cut_offs.step(each) for each in self.cohort.cut_offs])

    def statistic(self, limit: Limit, grouping: Grouping) -> Statistic:
        """Return what measures a limit."""
        if limit.definition.is_loss:
            return self.predictions
        if limit.definition.mean:
            return self.means if limit.definition.is_parity else self.calibration
        if self.cohort.cut_offs:
            return self.at_named_cut_offs
        if limit.measure == "ratio":
            raise InputError(RATIO_AT_EVERY_CUT_OFF)
        if (key := (limit, grouping.by)) not in self._worst:
            self._worst[key] = self.cut_offs.worst(limit, grouping)
        return self._worst[key]

    def levels(self) -> tuple[Ints, Ints]:
        """Return 0 for each label, and each prediction's band; -1 for missing."""
        return self.predictions.levels()

    def is_constant_in(self, grouping: Grouping) -> bool:
        """Say whether all rows of the judged groups get the same prediction."""
        return self.predictions.is_constant_in(grouping)

    def sizes(self, grouping: Grouping) -> Ints:
        """Return the rows in each group."""
        return self.predictions.sizes(grouping)

    def samples(self, limit: Limit, grouping: Grouping) -> list[Sample]:
        """Return the limit's mean or loss per group, or one for each band or cut-off."""
        return self.statistic(limit, grouping).samples(limit, grouping)

    def row_values(self, limit: Limit, grouping: Grouping) -> list[RowValues]:
        """Return each of `samples` as a sum over rows."""
        return self.statistic(limit, grouping).row_values(limit, grouping)

    def by_stratum(self, limit: Limit, grouping: Grouping) -> list[tuple[int, list[Sample]]]:
        """Return, for each stratum of the limit, its rows and the unadjusted `samples` within it."""
        return self.statistic(limit, grouping).by_stratum(limit, grouping)

    def obstacle(self, limit: Limit, grouping: Grouping) -> Reason | None:
        """Return why the bounds cannot be trusted, or that a named cut-off parts nobody."""
        statistic = self.statistic(limit, grouping)
        if statistic is self.at_named_cut_offs and not self.is_constant_in(grouping):
            return self.at_named_cut_offs.idle_cut_off(grouping)
        return statistic.obstacle(limit, grouping)

    def blanks(self, limit: Limit, grouping: Grouping) -> dict[Blank, Floats]:
        """Return the kinds of blank that bear on the limit, each with the share of every group that it concerns."""
        return (self.means if limit.definition.is_parity else self.predictions).blanks(limit, grouping)

    def ranges(self, limit: Limit, grouping: Grouping, blanks: Collection[Blank]) -> list[Range]:
        """Return, for each of `samples`, how low and how high these kinds of blank allow it to be."""
        return self.statistic(limit, grouping).ranges(limit, grouping, blanks)

    def figures(self, grouping: Grouping, confidence: float, adverse: bool) -> list[Fields]:
        """Return each group's mean losses and error, and its mean label and prediction."""
        return self.predictions.figures(grouping, confidence, adverse)

    def guarded_figures(self, grouping: Grouping, least_rows: int) -> list[Fields]:
        """Return each group's medians and its calibration table, none of which tells of under `least_rows` rows."""
        labels = np.where(np.isnan(self.outputs), np.nan, self.predictions.labels)
        columns = {"median_label": labels, "median_prediction": self.outputs}
        found = per_group({name: self.medians(grouping, least_rows, values) for name, values in columns.items()})
        if not self.cohort.has_labels:
            return found
        points = self.calibration.points(grouping, least_rows)
        return [own | {"amount_calibration": bands} for own, bands in zip(found, points, strict=True)]

    def medians(self, grouping: Grouping, least_rows: int, values: Floats) -> Floats:
        """Return each group's weighted median of `values`, as `round_median` gives it."""
        counts, mass = self.cohort.row_counts, self.cohort.mass
        return np.array([
            round_median(values[rows], counts[rows], mass[rows], least_rows) if len(rows) else np.nan
            for rows in rows_by_value(values, grouping, mass > 0)
        ])  # fmt: skip


class Chances(Amounts):
    """A classifier's chances of a positive label, as amounts that predict a label of 0 or 1."""

    def __init__(self, cohort: Cohort, outputs: Array, decisions: Array | None = None) -> None:
        super().__init__(replace(cohort, labels=np.where(cohort.labels == NO_LABEL, np.nan, cohort.labels)), outputs)
        self.decisions = decisions

    def on(self, cohort: Cohort) -> "Chances":
        """Return the same chances and decisions on these rows."""
        return Chances(cohort, self.outputs, self.decisions)

    def levels(self) -> tuple[Ints, Ints]:
        """Return each label, and each chance's band, which the decisions do not divide; -1 for missing."""
        bands = super().levels()[1]
        if self.decisions is not None:
            bands = np.where(bands < 0, -1, bands + (bands.max() + 1) * (self.decisions.astype(np.intp) + 1))
        return np.nan_to_num(self.predictions.labels, nan=-1).astype(np.intp), bands

    def obstacle(self, limit: Limit, grouping: Grouping) -> Reason | None:
        """Say so if they are no probabilities, or if some are far off. Their errors have no tail."""
        if not are_chances(self.outputs):
            return reason("not_chances")
        return self.calibration.breach(limit, grouping, self.cohort.cut_offs or self._threshold())

    def _threshold(self) -> tuple[float, ...]:
        """A cut-off that makes the decisions, if there is one."""
        if self.decisions is None:
            return ()
        below = np.fmax.reduce(self.outputs[self.decisions == 0], initial=-np.inf)
        above = np.fmin.reduce(self.outputs[self.decisions == 1], initial=np.inf)
        return (round_between(below, above, False),) if -np.inf < below < above < np.inf else ()


def evidence_for(limit: Limit, evidence: Evidence) -> Evidence:
    """Return the evidence that a limit is about: a classifier's scores for its calibration, if the cohort has them."""
    scores = evidence.cohort.scores
    return Chances(evidence.cohort, scores, evidence.outputs) if limit.on_scores and scores is not None else evidence


def are_chances(scores: Floats) -> bool:
    """Say whether scores could be probabilities."""
    return not ((scores < 0) | (scores > 1)).any()
