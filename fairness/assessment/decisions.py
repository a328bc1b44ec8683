"""The evidence in decisions, whether yes or no or among several classes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fairness.assessment import contingency
from fairness.assessment.bounds import clopper_pearson
from fairness.assessment.contingency import ROWS, SQUARE, WEIGHT, RateCells, Sums, rate_cells, total
from fairness.assessment.evidence import Blank, Evidence, Fields, RowValues, blank_shares, per_group
from fairness.assessment.limits import Limit
from fairness.assessment.post_strata import two_phase_effects
from fairness.assessment.samples import (
    Range,
    Sample,
    cluster_effect,
    heavy_rows_effect,
    rivalry_effect,
    share,
    weighted_size,
)
from fairness.constraints import ALL_PARITIES, CONSTRAINTS, ERROR, RATES, Rate
from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping
from fairness.results.assessment import Reason
from fairness.results.reasons import reason

Names = tuple[str, ...]


class _Rate(NamedTuple):
    """One rate in each group."""

    alone: Sample  # for a group's own interval
    compared: Sample  # for a contrast with other groups
    effect: Floats  # the design effect, of shared ids, unseen heavy rows and a proxy, that `compared` allows for


class Decisions(Evidence):
    """Per group and stratum, the rows in each cell of label and decision. An output of -1 is missing."""

    def __init__(self, cohort: Cohort, outputs: Array) -> None:
        if cohort.people is not None and cohort.counts is not None:
            raise ValueError("Rows with ids cannot be reduced to counts.")
        super().__init__(cohort, outputs)
        self.parities = tuple(name for name in ALL_PARITIES if cohort.has_labels or not CONSTRAINTS[name].needs_labels)
        self._classes = len(cohort.classes) or 2
        decisions = contingency.coded(outputs, self._classes)
        labels = contingency.coded(cohort.labels, self._classes) if cohort.has_labels else self._classes
        self._cells = decisions + (self._classes + 1) * labels
        self._tables: dict[tuple[Names, Names], Floats] = {}
        self._measured: dict[tuple[Names, Names, str, str | None], _Rate] = {}
        predicted = decisions < self._classes
        self.rows = cohort.rows_in(predicted)
        self._unpredicted = cohort.rows - self.rows
        self.unlabelled = cohort.rows_in(predicted & (labels == self._classes)) if cohort.has_labels else 0

    def levels(self) -> tuple[Ints, Ints]:
        """Return each entry's label and decision, with -1 for missing."""
        labels, decisions = np.divmod(self._cells.astype(np.intp), self._classes + 1)
        return np.where(labels < self._classes, labels, -1), np.where(decisions < self._classes, decisions, -1)

    def is_constant_in(self, grouping: Grouping) -> bool:
        """Say whether all rows of the judged groups get the same decision."""
        decided = self._table(grouping)[WEIGHT, grouping.judged + 1, 0, :, :-1]
        return bool(np.count_nonzero(decided.sum(axis=(0, 1))) == 1)

    def counts(self, grouping: Grouping) -> Ints:
        """Return each group's rows in each cell; for two classes, as `fairness.constraints` numbers them."""
        decided = self._table(grouping)[ROWS, 1:, 0, :, :-1]
        return decided.reshape(len(decided), self._classes * (self._classes + 1)).astype(np.int64)

    def sizes(self, grouping: Grouping) -> Ints:
        """Return the rows in each group."""
        sizes: Ints = self.counts(grouping).sum(axis=1)
        return sizes

    def sample(self, rate: Rate, grouping: Grouping, within: Names = ()) -> Sample:
        """Return one rate of yes-or-no decisions per group: weighted, and adjusted for the strata of `within`."""
        return self._measure(rate_cells(rate), grouping, within).compared

    def sums(self, rate: Rate, grouping: Grouping, within: Names = ()) -> Sums:
        """Return the sums behind one rate of yes-or-no decisions, by group and by stratum of `within`."""
        return contingency.stratified(rate_cells(rate).known(self._table(grouping, within)))

    def samples(self, limit: Limit, grouping: Grouping) -> list[Sample]:
        """Return each rate that the limit compares; with several classes, each rate of each class."""
        return [self._measure(cells, grouping, limit.within).compared for cells in self._rates(limit)]

    def coefficients(self, rate: Rate, grouping: Grouping, within: Names = ()) -> Floats:
        """Return each row's coefficient in its group's rate, which is their sum over the rows that are events.

        They add up to 1 in each judged group. A row has 0 if it is outside the rate's condition, has no group or no
        stratum, or is in a stratum that lacks a judged group. Precision's condition depends on the decisions, and so
        do its coefficients; those of the other rates hold for any decisions on these rows.
        """
        return self._coefficients(rate_cells(rate), grouping, within)

    def rate_values(self, rate: Rate, grouping: Grouping) -> RowValues:
        """Return whether each row is an event of one rate of yes-or-no decisions, and its coefficient."""
        return self._row_values(rate_cells(rate), grouping, ())

    def row_values(self, limit: Limit, grouping: Grouping) -> list[RowValues]:
        """Return, for each of `samples`, whether each row is an event, and its coefficient."""
        return [self._row_values(cells, grouping, limit.within) for cells in self._rates(limit)]

    def obstacle(self, limit: Limit, grouping: Grouping) -> Reason | None:
        """Say so if a rate is unknown in a judged group, because one of its decisions never has a label."""
        for cells in self._rates(limit) if self.unlabelled else ():
            if len(unknown := grouping.judged[self._lack_labels(cells, grouping)[grouping.judged]]):
                groups = [list(grouping.groups[code]) for code in unknown]
                return reason("unlabelled_decision", groups=groups, rate=cells.rate.name)
        return None

    def by_stratum(self, limit: Limit, grouping: Grouping) -> list[tuple[int, list[Sample]]]:
        """Return, for each stratum of the limit, its rows and the unadjusted `samples` within it."""
        table = self._table(grouping, limit.within)
        rows = table[ROWS, 1:, 1:, :, :-1].sum(axis=(0, 2, 3))
        strata: list[tuple[int, list[Sample]]] = [(int(count), []) for count in rows]
        for cells in self._rates(limit):
            sums, effect = cells.known(table), self._measure(cells, grouping, limit.within).effect
            size, mean, effective = sums.weight, share(sums.events[WEIGHT], sums.weight), weighted_size(*sums)
            for at, (_, samples) in enumerate(strata, start=1):
                samples.append(contingency.rate_sample(cells, size[1:, at], effective[1:, at] / effect, mean[1:, at]))
        return strata

    def blanks(self, limit: Limit, grouping: Grouping) -> dict[Blank, Floats]:
        """Return the kinds of blank that bear on the limit, each with the share of every group that it concerns."""
        table, unpredicted = self._table(grouping, limit.within), self._unpredicted
        if limit.on_scores or not (
            self.unlabelled or unpredicted or limit.within or np.count_nonzero(table[WEIGHT, 0])
        ):
            return {}
        weight = table[WEIGHT].sum(axis=1)
        sizes = weight.sum(axis=(1, 2))
        found: dict[Blank, Floats] = {}
        if unpredicted:
            found["prediction"] = blank_shares(weight[:, :, -1].sum(axis=1), sizes)
        if self.unlabelled and limit.definition.needs_labels:
            # Precision needs no label of those who were refused.
            needed = np.any([cells.need_label for cells in self._rates(limit)], 0)
            by_label = weight[:, :, :-1] @ needed
            found["label"] = blank_shares(by_label[:, -1], by_label.sum(axis=1))
        if sizes[0]:
            found["group"] = np.full(len(grouping.groups), sizes[0] / sizes.sum())
        if limit.within:
            found["stratum"] = blank_shares(table[WEIGHT, :, 0].sum(axis=(1, 2)), sizes)
            conditions = [contingency.stratified(cells.known(table)).weight for cells in self._rates(limit)]
            lacking = [
                (each[1:] == 0) @ contingency.stratum_shares(each, grouping.judged, False) for each in conditions
            ]
            found["overlap"] = np.max(lacking, axis=0)
        return {kind: shares for kind, shares in found.items() if shares.any()}

    def ranges(self, limit: Limit, grouping: Grouping, blanks: Collection[Blank]) -> list[Range]:
        """Return, for each of `samples`, how low and how high these kinds of blank allow it to be."""
        table = self._table(grouping, limit.within)
        doubtful = np.zeros(table.shape[-2:], dtype=bool)
        doubtful[:, -1] = "prediction" in blanks
        doubtful[-1, :-1] = "label" in blanks
        ranges = []
        for cells in self._rates(limit):
            low, high = cells.extremes(table, doubtful)
            if "group" in blanks:
                low = low._replace(others=contingency.with_ungrouped(low.others))
                high = high._replace(events=contingency.with_ungrouped(high.events))
            weight = contingency.stratified(low).weight + contingency.stratified(high).weight
            shares = contingency.stratum_shares(weight, grouping.judged, shared_only="overlap" not in blanks)
            if limit.within and ("stratum" in blanks or "group" in blanks):  # a row may lack both
                low = low._replace(others=contingency.with_unstratified(low.others, low.events, shares))
                high = high._replace(events=contingency.with_unstratified(high.events, high.others, shares))
            effect = self._measure(cells, grouping, limit.within).effect
            ends = (
                contingency.adjusted_rate(cells, contingency.stratified(sums), shares, grouping.judged, unseen)
                for sums, unseen in ((low, 0.0), (high, 1.0))
            )
            ranges.append(Range(*(replace(end, effective=end.effective / effect) for end in ends)))
        return ranges

    def figures(self, grouping: Grouping, confidence: float, adverse: bool) -> list[Fields]:
        """Return each group's counts and rates, with their intervals."""
        table, cohort = self._table(grouping)[:, 1:, 0, :, :-1], self.cohort
        samples = [self._measure(cells, grouping, ()).alone for rate in RATES for cells in self._of_each_class(rate)]
        sums = table.sum(axis=(2, 3))
        sizes: dict[str, Array] = {"n": sums[ROWS].astype(np.int64)}
        if cohort.weights is not None:
            sizes["effective_n"] = share(sums[WEIGHT] ** 2, sums[SQUARE], 0.0)
        by_label = table[WEIGHT, :, :-1].sum(axis=2)
        base_rates = share(by_label, by_label.sum(axis=1, keepdims=True))
        base_rates[self._lack_labels(rate_cells(ERROR, self._classes), grouping)] = np.nan
        rows = table[ROWS].astype(np.int64)
        if cohort.classes:
            return _class_figures(sizes, rows, base_rates, samples, cohort.classes, confidence)
        compared = samples[0].favourable(adverse).mean.copy()
        compared[list(grouping.left_out)] = np.nan
        cells: dict[str, Array] = {"tp": rows[:, 1, 1], "fp": rows[:, 0, 1], "tn": rows[:, 0, 0], "fn": rows[:, 1, 0]}
        columns = {
            **sizes,
            "selected": rows[:, :, 1].sum(axis=1),
            **(cells if cohort.has_labels else dict.fromkeys(cells, np.full(len(rows), np.nan))),
            "impact_ratio": share(compared, np.fmax.reduce(compared, initial=0.0)),
            "base_rate": base_rates[:, 1],
        }
        return _with_rates(columns, samples, confidence)

    def _rates(self, limit: Limit) -> list[RateCells]:
        return [cells for rate in limit.definition.rates for cells in self._of_each_class(rate)]

    def _of_each_class(self, rate: Rate) -> list[RateCells]:
        classes = self.cohort.classes
        if not classes or rate == ERROR:
            return [rate_cells(rate, self._classes)]
        return [rate_cells(rate, len(classes), code, name) for code, name in enumerate(classes)]

    def _table(self, grouping: Grouping, within: Names = ()) -> Floats:
        key = grouping.by, within
        if key not in self._tables:
            strata = self.cohort.strata_within(within)
            self._tables[key] = contingency.count_cells(self.cohort, self._cells, self._classes, grouping, strata)
        return self._tables[key]

    def _measure(self, cells: RateCells, grouping: Grouping, within: Names) -> _Rate:
        key = grouping.by, within, cells.rate.name, cells.of_class
        if key in self._measured:
            return self._measured[key]
        sums = contingency.stratified(cells.known(self._table(grouping, within)))
        if self.unlabelled:  # the labelled rows of one decision alone would give a rate of 0 or 1
            measurable = np.append(True, ~self._lack_labels(cells, grouping))[:, None]
            sums = Sums(sums.events * measurable, sums.others * measurable)
        if within:
            shares = contingency.stratum_shares(sums.weight, grouping.judged, shared_only=True)
            sample = contingency.adjusted_rate(cells, sums, shares, grouping.judged)
        else:
            size = sums.weight[1:, 0]
            effective = size if self.cohort.weights is None else weighted_size(*sums)[1:, 0]
            sample = contingency.rate_sample(cells, size, effective, share(sums.events[WEIGHT, 1:, 0], size))
        self._measured[key] = self._with_design_effects(sample, cells, grouping, within)
        return self._measured[key]

    def _with_design_effects(self, sample: Sample, cells: RateCells, grouping: Grouping, within: Names) -> _Rate:
        rivalry: Floats = np.ones(len(grouping.groups))
        if self.cohort.weights is None and self.cohort.post_strata is None and not self.cohort.shares_ids:
            return _Rate(sample, sample, rivalry)
        own = self._unseen_effect(cells, grouping)
        if (people := self.cohort.people) is not None and self.cohort.shares_ids:
            events, coefficients = self._row_values(cells, grouping, within)
            rows = coefficients > 0
            clusters = grouping.codes[rows], people[rows], events[rows], coefficients[rows], len(grouping.groups)
            own, rivalry = own * cluster_effect(*clusters), rivalry_effect(*clusters)
        if self.cohort.is_post_stratified(grouping):
            effects = two_phase_effects(self.cohort, grouping, within, *self._row_values(cells, grouping, within))
            own, rivalry = own * effects.alone, rivalry * effects.compared / effects.alone
        alone, compared = (replace(sample, effective=sample.effective / each) for each in (own, own * rivalry))
        return _Rate(alone, compared, own * rivalry)

    def _unseen_effect(self, cells: RateCells, grouping: Grouping) -> Floats:
        """The factor on a rate's variance for heavy rows, none of which may happen to have its group or its label."""
        if self.cohort.weights is None:
            return np.ones(len(grouping.groups))
        table, counted = self._table(grouping)[:, 1:, 0], cells.events | cells.others
        other_label = ~counted & counted.any(axis=0)
        other_label[-1] = False
        outside, sums = total(table, other_label), cells.known(table)
        allowing = weighted_size(*sums, share(outside[SQUARE], outside[WEIGHT], 0.0))
        return share(weighted_size(*sums), allowing, 1.0) * heavy_rows_effect(*sums)

    def _lack_labels(self, cells: RateCells, grouping: Grouping) -> Bools:
        """The groups in which a decision that bears on the rate is given, and never has a label."""
        weight = self._table(grouping)[WEIGHT, 1:, 0, :, :-1]
        never = (weight[:, -1] > 0) & (weight[:, :-1].sum(axis=1) == 0)
        lacking: Bools = (never & cells.need_label).sum(axis=1) > 0
        return lacking

    def _row_values(self, cells: RateCells, grouping: Grouping, within: Names) -> RowValues:
        return RowValues(cells.events.ravel()[self._cells].astype(float), self._coefficients(cells, grouping, within))

    def _coefficients(self, cells: RateCells, grouping: Grouping, within: Names) -> Floats:
        counted = cells.events | cells.others
        weight = total(self._table(grouping, within)[WEIGHT], counted)
        stratum: Ints | int = 0
        shares: Floats = np.ones(1)
        if within:
            stratum = self.cohort.strata[within].codes + 1
            shares = np.append(0.0, contingency.stratum_shares(weight[:, 1:], grouping.judged, shared_only=True))
        scale = share(shares, weight, 0.0)
        scale[0] = 0.0
        coefficients: Floats = scale[grouping.codes + 1, stratum] * counted.ravel()[self._cells]
        mass = self.cohort.mass
        return coefficients * mass * (self.cohort.rows / (float(mass.sum()) or 1.0))


def _class_figures(
    sizes: Mapping[str, Array],
    rows: Ints,
    base_rates: Floats,
    samples: Sequence[Sample],
    classes: Sequence[str],
    confidence: float,
) -> list[Fields]:
    """Each group's overall error, and under `classes` each class against the rest."""
    groups = _with_rates(sizes, [each for each in samples if each.of_class is None], confidence)
    by_class = []
    for code, name in enumerate(classes):
        columns: dict[str, Array] = {"selected": rows[:, :, code].sum(axis=1), "base_rate": base_rates[:, code]}
        own = _with_rates(columns, [each for each in samples if each.of_class == name], confidence)
        by_class.append([{"name": name, **fields} for fields in own])
    return [{**fields, "classes": own} for fields, *own in zip(groups, *by_class, strict=True)]


def _with_rates(columns: Mapping[str, Array], samples: Sequence[Sample], confidence: float) -> list[Fields]:
    means = np.array([sample.mean for sample in samples])
    low, high = clopper_pearson(means, np.array([sample.effective for sample in samples]), confidence)
    groups = per_group({**columns, **{sample.name: sample.mean for sample in samples}})
    for fields, lows, highs in zip(groups, low.T.tolist(), high.T.tolist(), strict=True):
        fields["intervals"] = {
            sample.name: None if fields[sample.name] is None else [lower, upper]
            for sample, lower, upper in zip(samples, lows, highs, strict=True)
        }
    return groups
