"""The evidence in decisions, whether yes or no or among several classes."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from fairness.assessment import rates
from fairness.assessment.cells import (
    ROWS,
    WEIGHT,
    RateCells,
    Sums,
    cell_codes,
    count_cells,
    rate_cells,
    total,
    with_labels_spread,
)
from fairness.assessment.counts import Range, Sample, cluster_effect, share, weighted_size
from fairness.assessment.figures import class_figures, decision_figures
from fairness.assessment.observations import Observations
from fairness.assessment.ungrouped import with_ungrouped
from fairness.assessment.verdicts import Blank, Check
from fairness.constraints import ALL_PARITIES, CONSTRAINTS, ERROR, RATES, Rate
from fairness.data.arrays import Floats, Ints
from fairness.data.groups import Grouping
from fairness.errors import InputError, listing

Names = tuple[str, ...]


class Decisions:
    """Per group and stratum, the rows in each cell of label and decision. See `Evidence` for the methods."""

    def __init__(self, observations: Observations) -> None:
        if observations.people is not None and observations.counts is not None:
            raise ValueError("Rows with ids cannot be reduced to counts.")
        self.observations = observations
        self.has_labels = observations.labels is not None
        self.parities = tuple(name for name in ALL_PARITIES if self.has_labels or not CONSTRAINTS[name].needs_labels)
        self._classes = len(observations.classes) or 2
        self._cells = cell_codes(observations, self._classes)
        self._tables: dict[tuple[Names, Names], Floats] = {}
        self._samples: dict[tuple[Names, Names, str, str | None], tuple[Sample, Floats]] = {}
        width = self._classes + 1
        self._totals = np.bincount(self._cells, observations.counts, width**2).reshape(width, width)
        self.rows = int(self._totals[:, :-1].sum())
        self._unpredicted = int(self._totals[:, -1].sum())
        self.unlabelled = int(self._totals[-1, :-1].sum()) if self.has_labels else 0

    def settle(self, check: Check) -> Check:
        """Return the check as it is: nothing in it depends on the data."""
        return check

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
        return self._measure(rate_cells(rate), grouping, within)[0]

    def samples(self, check: Check, grouping: Grouping) -> list[Sample]:
        """Return each rate that the check compares; with several classes, each rate of each class."""
        return [self._measure(cells, grouping, check.within)[0] for cells in self._rates(check)]

    def coefficients(self, rate: Rate, grouping: Grouping, within: Names = ()) -> Floats:
        """Return each row's coefficient in its group's rate, which is their sum over the rows that are events.

        They add up to 1 in each judged group. A row has 0 if it is outside the rate's condition, has no group or no
        stratum, or is in a stratum that lacks a judged group. Precision's condition depends on the decisions, and so
        do its coefficients; those of the other rates hold for any decisions on these rows.
        """
        return self._coefficients(rate_cells(rate), grouping, within)

    def by_stratum(self, check: Check, grouping: Grouping) -> list[tuple[int, list[Sample]]]:
        """Return, for each stratum of the check, its rows and the unadjusted `samples` within it."""
        table = self._table(grouping, check.within)
        rows = table[ROWS, 1:, 1:, :, :-1].sum(axis=(0, 2, 3))
        strata: list[tuple[int, list[Sample]]] = [(int(count), []) for count in rows]
        for cells in self._rates(check):
            sums, (_, effect) = cells.known(table), self._measure(cells, grouping, check.within)
            size, mean, effective = sums.weight, share(sums.events[WEIGHT], sums.weight), weighted_size(*sums)
            for at, (_, samples) in enumerate(strata, start=1):
                samples.append(rates.rate_sample(cells, size[1:, at], effective[1:, at] / effect, mean[1:, at]))
        return strata

    def blanks(self, check: Check, grouping: Grouping) -> dict[Blank, Floats]:
        """Return the kinds of blank that bear on the check, each with the share of every group that it concerns."""
        table = self._table(grouping, check.within)
        if not (self.unlabelled or self._unpredicted or check.within or table[WEIGHT, 0].any()):
            return {}
        weight = table[WEIGHT].sum(axis=1)
        sizes = weight.sum(axis=(1, 2))
        found: dict[Blank, Floats] = {}
        if self._unpredicted:
            found["prediction"] = share(weight[1:, :, -1].sum(axis=1), sizes[1:], 0.0)
        if self.unlabelled and CONSTRAINTS[check.constraint].needs_labels:
            # Precision needs no label of those who were refused.
            needed = np.any([(cells.may_be_event | cells.may_be_other)[-1, :-1] for cells in self._rates(check)], 0)
            by_label = weight[1:, :, :-1] @ needed
            found["label"] = share(by_label[:, -1], by_label.sum(axis=1), 0.0)
        if sizes[0]:
            found["group"] = np.full(len(grouping.groups), sizes[0] / sizes.sum())
        if check.within:
            found["stratum"] = share(table[WEIGHT, 1:, 0].sum(axis=(1, 2)), sizes[1:], 0.0)
            conditions = [rates.stratified(cells.known(table)).weight for cells in self._rates(check)]
            lacking = [(each[1:] == 0) @ rates.stratum_shares(each, grouping.judged, False) for each in conditions]
            found["overlap"] = np.max(lacking, axis=0)
        return found

    def ranges(self, check: Check, grouping: Grouping, blanks: Collection[Blank]) -> list[Range]:
        """Return, for each of `samples`, how low and how high these kinds of blank allow it to be."""
        table = self._table(grouping, check.within)
        doubtful = np.zeros(self._totals.shape, dtype=bool)
        doubtful[:, -1] = "prediction" in blanks
        if "label" in blanks:
            table = with_labels_spread(table)
            doubtful[-1, :-1] = True
        ranges = []
        for cells in self._rates(check):
            low, high = cells.extremes(table, doubtful)
            weight = rates.stratified(low).weight + rates.stratified(high).weight
            shares = rates.stratum_shares(weight, grouping.judged, shared_only="overlap" not in blanks)
            _, effect = self._measure(cells, grouping, check.within)
            ends = (_end(cells, sums, shares, grouping, blanks, up) for sums, up in ((low, False), (high, True)))
            ranges.append(Range(*(replace(end, effective=end.effective / effect) for end in ends)))
        return ranges

    def figures(self, grouping: Grouping, confidence: float, adverse: bool) -> list[dict[str, object]]:
        """Return each group's counts and rates, with their intervals."""
        table = self._table(grouping)[:, 1:, 0, :, :-1]
        samples = [self._measure(cells, grouping, ())[0] for rate in RATES for cells in self._of_each_class(rate)]
        weighted = self.observations.weights is not None
        if self.observations.classes:
            return class_figures(table, samples, self.observations.classes, confidence, weighted)
        return decision_figures(table, samples, grouping, confidence, adverse, self.has_labels, weighted)

    def constant_note(self) -> str | None:
        """Say so if everybody gets the same decision."""
        given = np.flatnonzero(self._totals[:, :-1].sum(axis=0))
        if len(given) > 1:
            return None
        if self.observations.classes:
            what = f"everybody gets {self.observations.classes[given[0]]!r}"
        else:
            what = "everybody is selected" if given[0] else "nobody is selected"
        return f"The decisions are constant: {what}, so equal rates say nothing about fairness."

    def _rates(self, check: Check) -> list[RateCells]:
        return [cells for rate in CONSTRAINTS[check.constraint].rates for cells in self._of_each_class(rate)]

    def _of_each_class(self, rate: Rate) -> list[RateCells]:
        classes = self.observations.classes
        if not classes or rate == ERROR:
            return [rate_cells(rate, self._classes)]
        return [rate_cells(rate, len(classes), code, name) for code, name in enumerate(classes)]

    def _table(self, grouping: Grouping, within: Names = ()) -> Floats:
        key = grouping.by, within
        if key not in self._tables:
            if within and within not in self.observations.strata:
                raise InputError(f"A requirement is within {listing(within)}, but no such strata were given. Add them.")
            strata = self.observations.strata.get(within)
            self._tables[key] = count_cells(self.observations, self._cells, self._classes, grouping, strata)
        return self._tables[key]

    def _measure(self, cells: RateCells, grouping: Grouping, within: Names) -> tuple[Sample, Floats]:
        """A rate, and the design effect of clusters that its effective size allows for."""
        key = grouping.by, within, cells.rate.name, cells.of_class
        if key in self._samples:
            return self._samples[key]
        sums = rates.stratified(cells.known(self._table(grouping, within)))
        if within:
            shares = rates.stratum_shares(sums.weight, grouping.judged, shared_only=True)
            sample = rates.adjusted_rate(cells, sums, shares, grouping.judged)
        else:
            size = sums.weight[1:, 0]
            effective = size if self.observations.weights is None else weighted_size(*sums)[1:, 0]
            sample = rates.rate_sample(cells, size, effective, share(sums.events[WEIGHT, 1:, 0], size))
        effect: Floats = np.ones(len(grouping.groups))
        if (people := self.observations.people) is not None:
            coefficients = self._coefficients(cells, grouping, within)
            rows = coefficients > 0
            events = cells.events.ravel()[self._cells[rows]].astype(float)
            effect = cluster_effect(grouping.codes[rows], people[rows], events, coefficients[rows], len(effect))
            sample = replace(sample, effective=sample.effective / effect)
        self._samples[key] = sample, effect
        return sample, effect

    def _coefficients(self, cells: RateCells, grouping: Grouping, within: Names) -> Floats:
        counted = cells.events | cells.others
        weight = total(self._table(grouping, within)[WEIGHT], counted)
        stratum: Ints | int = 0
        shares: Floats = np.ones(1)
        if within:
            stratum = self.observations.strata[within].codes + 1
            shares = np.append(0.0, rates.stratum_shares(weight[:, 1:], grouping.judged, shared_only=True))
        scale = share(shares, weight, 0.0)
        scale[0] = 0.0
        coefficients: Floats = scale[grouping.codes + 1, stratum] * counted.ravel()[self._cells]
        if (weights := self.observations.weights) is not None:
            coefficients *= weights * (self.observations.rows / weights.sum())
        elif self.observations.counts is not None:
            coefficients *= self.observations.counts
        return coefficients


def _end(
    cells: RateCells, sums: Sums, shares: Floats, grouping: Grouping, blanks: Collection[Blank], upward: bool
) -> Sample:
    """One end of a range, from sums in which the doubtful rows are already counted towards that end."""
    sample = rates.adjusted_rate(cells, rates.stratified(sums), shares, grouping.judged, float(upward))
    if "stratum" in blanks:
        sample = rates.with_unstratified(sample, sums, upward)
    if "group" in blanks:
        sample = with_ungrouped(sample, rates.ungrouped_rows(sums, shares, grouping.judged, sample.effective), upward)
    return sample
