"""Split a gap among the features, by Shapley values of the decision averaged over each group.

Pairs of rows are sampled, one from each side of the gap, and each pair is walked in a random order of the features.

Rows are compared in cells: within a stratum and, for a rate that depends on the label, among rows with one label.
What is left of the gap is then due to the groups' different labels (as in Kitagawa's decomposition).

For classes, bands and amounts, the decision is the one that the finding's worst class or cut-off makes.

The gap is that of the finding's two groups; for equalized odds, in the rate with the wider gap. Against everyone, and
for a group loss, one side is everyone, written as None. A feature that moves no decision gets exactly 0, however well
it stands in for the group. The draw's part is the realised gap less the expected one.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fairness.assessment.criteria import Criteria
from fairness.assessment.cut_offs import boundary_name
from fairness.assessment.decisions import Decisions
from fairness.assessment.losses import LOSSES
from fairness.assessment.missing import as_measured
from fairness.assessment.samples import share
from fairness.constraints import CALIBRATION, ERROR, MEAN_AMOUNT, MEAN_ERROR, PRECISION, RATES, SELECTION
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping
from fairness.data.labels import NO_LABEL
from fairness.explaining.shapley import Mixer, walk
from fairness.model.inputs import Inputs, steady
from fairness.model.rules import Rule, Vote
from fairness.results.assessment import Finding
from fairness.results.explanation import Driver, DriverKind, GapDrivers

Measure = Callable[[Array, Array], Floats]  # from outputs and labels, with NaN where it has no value
Side = list[str] | None  # a group, or None for everyone
DRAW, LABEL = "(draw)", "(label)"
LEAST_PAIRS, MOST_PAIRS = 200, 4000
LEAST_STEPS = 8000  # fewer cost no less, since asking a model has a fixed cost
_OFFSET = 0.381966  # so that no sampled point falls on the edge between two cells


@dataclass(frozen=True)
class Gap:
    """The rate of `highest` minus that of `lowest`, cell by cell.

    Attributes
    ----------
    cells
        Each row's cell.
    high, low
        Each row's weight in its cell's mean on that side; 0 for a row that is not on it.
    slopes
        Per cell, how much the gap grows with the difference between the sides' mean decisions, or losses.
    label_influence
        For a rate that mixes both labels, each row's influence on the part of the gap that the labels make.
    """

    highest: Side
    lowest: Side
    value: float
    cells: Ints
    high: Floats
    low: Floats
    slopes: Floats
    label_influence: Floats | None = None

    @property
    def coefficients(self) -> Floats:
        """How much the gap grows with each row's decision, or loss."""
        coefficients: Floats = self.slopes[self.cells] * (self.high - self.low)
        return coefficients


def gap_of(finding: Finding, cohort: Cohort, outputs: Array, grouping: Grouping) -> Gap:
    """Return the gap of a finding that has a value. That of a group loss is the worst group's against everyone's."""
    if measure := _measure_of(finding, cohort):
        return _mean_gap(finding, cohort, measure(outputs, cohort.labels), grouping)
    rate = next(each for each in RATES if each.name == finding.rate)
    evidence, within = Decisions(cohort, outputs), tuple(finding.within)
    coefficients, sizes = evidence.coefficients(rate, grouping, within), evidence.sample(rate, grouping, within).size
    positive, selected = cohort.labels == 1, outputs == 1
    events = {ERROR: positive != selected, PRECISION: positive}.get(rate, selected)
    names = [finding.highest, finding.lowest]
    mixes = [_mix(name, grouping, sizes) for name in names]
    value = float((mixes[0] - mixes[1]) * coefficients @ events)
    if value < 0:  # a ratio of an adverse outcome is taken on its opposite
        names, mixes, value = names[::-1], mixes[::-1], -value

    strata = cohort.strata[within].codes + 1 if within else np.zeros(len(selected), dtype=np.intp)
    strata = strata.astype(np.intp)
    cells = 2 * strata + (positive & (rate != SELECTION))
    count = 2 * (int(strata.max()) + 1)
    weights = _with_unselected(coefficients, cohort, outputs, grouping, strata) if rate == PRECISION else coefficients
    sides: list[Floats] = [mix * weights for mix in mixes]
    sides = [share(side, np.bincount(strata, side)[strata], 0.0) for side in sides]  # each sums to 1 in a stratum
    masses = [np.bincount(cells, side, count) for side in sides]
    high, low = (share(side, mass[cells], 0.0) for side, mass in zip(sides, masses, strict=True))

    # A row's event is `offset + slope * decision`.
    label = np.arange(count) % 2
    offset, slope = (label, 1.0 - 2 * label) if rate == ERROR else (np.zeros(count), np.ones(count))
    if rate == PRECISION:
        chosen = [np.bincount(strata, side * selected) for side in sides]
        hits = [np.bincount(strata, side * selected * positive) for side in sides]
        precision = (share(hits[0], chosen[0], 0.0) + share(hits[1], chosen[1], 0.0)) / 2
        slope = share(label - precision.repeat(2), (chosen[0] + chosen[1]).repeat(2) / 2, 0.0)
    stratum_shares = np.bincount(strata, mixes[0] * coefficients)
    slopes = stratum_shares.repeat(2) * (masses[0] + masses[1]) / 2 * slope * (masses[0] > 0) * (masses[1] > 0)
    influence = None
    if rate in (ERROR, PRECISION):
        usual = (offset + slope * np.bincount(cells, (high + low) / 2 * selected, count))[cells]
        above, below = (side * (usual - np.bincount(strata, side * usual)[strata]) for side in sides)
        influence = stratum_shares[strata] * (above - below)
    return Gap(names[0], names[1], value, cells, high, low, slopes, influence)


def _measure_of(finding: Finding, cohort: Cohort) -> Measure | None:
    """What a finding averages, unless it is a rate of yes-or-no decisions."""
    if finding.loss in LOSSES:
        return lambda outputs, labels: LOSSES[finding.loss or ""](outputs - labels)
    if cohort.classes:  # an error rate
        return lambda outputs, labels: np.where(labels < 0, np.nan, outputs != labels)
    measures: dict[str | None, Measure] = {MEAN_AMOUNT: lambda outputs, _: outputs, MEAN_ERROR: np.subtract}
    return measures.get(finding.rate)


def _mean_gap(finding: Finding, cohort: Cohort, values: Floats, grouping: Grouping) -> Gap:
    weights, lowest = cohort.mass * ~np.isnan(values), None if finding.measure == "loss" else finding.lowest
    sizes = np.bincount(grouping.codes + 1, weights, len(grouping.groups) + 1)
    coefficients = share(weights, sizes[grouping.codes + 1], 0.0)
    high, low = (_mix(name, grouping, sizes[1:]) * coefficients for name in (finding.highest, lowest))
    value = float((high - low) @ np.nan_to_num(values))
    return Gap(finding.highest, lowest, value, np.zeros(len(values), dtype=np.intp), high, low, np.ones(1))


def _mix(side: Side, grouping: Grouping, sizes: Array) -> Floats:
    """For each row, its group's share of a side: all or none for a group, and by size for everyone."""
    shares = np.zeros(len(grouping.groups) + 1)  # the last is for rows with no group
    if side is None:
        shares[grouping.judged] = sizes[grouping.judged] / sizes[grouping.judged].sum()
    else:
        shares[grouping.groups.index(tuple(side))] = 1
    return shares[grouping.codes]


def _with_unselected(coefficients: Floats, cohort: Cohort, outputs: Array, grouping: Grouping, strata: Ints) -> Floats:
    """Precision counts only the selected rows, but other features would select others, so those need weights too."""
    weights = cohort.mass * np.isin(cohort.labels, (0, 1)) * (outputs >= 0)
    layers = strata * (len(grouping.groups) + 1) + grouping.codes + 1
    scale = share(np.bincount(layers, coefficients), np.bincount(layers, weights * (coefficients > 0)), 0.0)
    extended: Floats = weights * scale[layers]
    return extended


@dataclass(frozen=True)
class Explained:
    """A rule on some rows. The `cohort`, its `inputs` and the rule's `outputs` are the rows of `mixer`."""

    rule: Rule
    mixer: Mixer
    inputs: Inputs
    cohort: Cohort
    outputs: Array
    sensitive: Collection[str] = ()
    is_positive: Callable[[Array], Array] | None = None  # turns the rule's classes, bands or amounts into decisions
    criteria: Criteria | None = None  # of the findings

    def as_measured(self, finding: Finding) -> Self:
        """Return the same with the weights behind a finding's value, if its groups have probabilities."""
        key = finding.constraint, tuple(finding.by), tuple(finding.within)
        if self.criteria is None or self.cohort.groupings[key[1]].probabilities is None:
            return self
        limit = next(each for each in self.criteria.limits if (each.constraint, each.by, each.within) == key)
        evidence = self.criteria.task.evidence(self.cohort, self.outputs)
        return replace(self, cohort=as_measured(evidence, limit, self.cohort.groupings[limit.by]).cohort)

    def two_sided(self, finding: Finding) -> Self:
        """Return the same as yes-or-no decisions, if the finding is of one class or at one cut-off."""
        cohort, cut_off = self.cohort, finding.cut_off
        if cut_off is None and finding.of_class is None:
            return self

        def is_positive(answers: Array) -> Array:
            if finding.of_class is not None:
                return np.equal(answers, cohort.classes.index(finding.of_class))
            if cohort.ordered:
                boundaries = [boundary_name(name, code) for code, name in enumerate(cohort.classes)]
                return np.less_equal(answers, boundaries.index(str(cut_off)))
            assert isinstance(cut_off, float)
            return answers >= cut_off if self.outputs.dtype.kind == "f" else answers > cohort.cut_offs.index(cut_off)

        labels, is_amount = cohort.labels, self.outputs.dtype.kind == "f"
        if is_amount or cohort.classes:
            labels = np.where((labels < 0) | is_amount, NO_LABEL, is_positive(labels)).astype(np.int8)
        rows = replace(cohort, labels=labels, classes=(), ordered=False, cut_offs=(), has_labels=not is_amount)
        outputs = np.where(np.isnan(self.outputs) if is_amount else self.outputs < 0, -1, is_positive(self.outputs))
        return replace(self, cohort=rows, outputs=outputs, is_positive=is_positive)

    def expected(self, inputs: Inputs) -> Floats:
        """Return the rule's outputs, with the chance of a positive decision in place of a draw."""
        if isinstance(self.rule, Vote):
            return steady(self.rule.chance(inputs))
        outputs = self.rule.predict(inputs)
        return (self.is_positive(outputs) if self.is_positive else outputs).astype(float)

    @cached_property
    def chances(self) -> Floats:
        """`expected` for the rows themselves."""
        return self.expected(self.inputs)

    @cached_property
    def people(self) -> Ints:
        """A code per person."""
        people = self.cohort.clusters
        return np.arange(len(self.inputs)) if people is None else people


def gap_drivers(explained: Explained, findings: Sequence[Finding], steps: int) -> list[GapDrivers]:
    """Return the drivers of each finding that has a value, except calibration and a mean within strata.

    Parameters
    ----------
    findings
        Of the explained rule on the explained rows.
    steps
        About how many made-up rows the model may be asked about, for all findings together.
    """
    measured = [each for each in findings if each.value is not None and each.rate is not None]
    measured = [each for each in measured if _can_split(each, explained.cohort)]
    keys = [
        (*each.by, *each.within, each.rate, str(each.highest), str(each.lowest), each.cut_off, each.of_class)
        for each in measured
    ]
    distinct = dict(zip(keys, measured, strict=True))  # a gap and a ratio often compare the same two rates
    pairs = max(steps, LEAST_STEPS) // max(len(distinct) * len(explained.mixer.parts), 1)
    pairs = min(max(pairs, LEAST_PAIRS), MOST_PAIRS)
    found = {
        key: _drivers(explained.as_measured(finding).two_sided(finding), finding, pairs)
        for key, finding in distinct.items()
    }
    return [found[key].but(constraint=finding.constraint) for key, finding in zip(keys, measured, strict=True)]


def _can_split(finding: Finding, cohort: Cohort) -> bool:
    is_mean = finding.cut_off is None and finding.of_class is None and _measure_of(finding, cohort)
    return finding.constraint != CALIBRATION and not (is_mean and finding.within)


def _drivers(explained: Explained, finding: Finding, pairs: int) -> GapDrivers:
    gap = gap_of(finding, explained.cohort, explained.outputs, explained.cohort.groupings[tuple(finding.by)])
    drivers = _shapley_drivers(explained, gap, finding, pairs)
    if isinstance(explained.rule, Vote) and explained.rule.drawn(explained.inputs).any():
        drivers.append(_draw(explained, gap))
    if gap.label_influence is not None:
        rest = gap.value - sum(driver.contribution for driver in drivers)
        error = float(np.linalg.norm(np.bincount(explained.people, gap.label_influence)))
        drivers.append(Driver(feature=LABEL, contribution=rest, error=error, kind="label"))
    assert finding.rate is not None
    return GapDrivers(
        constraint=finding.constraint, by=finding.by, within=finding.within, rate=finding.rate, highest=gap.highest,
        lowest=gap.lowest, gap=gap.value, cut_off=finding.cut_off, of_class=finding.of_class,
        features=sorted(drivers, key=lambda driver: -driver.contribution),
    )  # fmt: skip


def _shapley_drivers(explained: Explained, gap: Gap, finding: Finding, pairs: int) -> list[Driver]:
    """The features' and the group's contributions; for a loss or an error also the label's, walked like them."""
    named: list[tuple[str, DriverKind]] = [
        (" and ".join(names), "group" if names[0] in explained.sensitive else "feature")
        for names in explained.mixer.parts
    ]
    labels, values = explained.cohort.labels, explained.chances
    assert labels is not None
    measure = None if finding.rate == MEAN_AMOUNT else _measure_of(finding, explained.cohort)
    if measure:
        named.append((LABEL, "label"))
        values = np.nan_to_num(measure(values, labels))
    reach = float(np.abs(gap.slopes).sum())
    if not reach:
        return [Driver(feature=name, contribution=0.0, error=0.0, kind=kind) for name, kind in named]

    rng = np.random.default_rng(0)
    lows, highs = _pairs(gap, values, pairs, rng)
    rows = np.concatenate([lows, highs])
    mixer = explained.mixer.take(rows)
    identities = np.column_stack([mixer.identities(), rows]) if measure else mixer.identities()

    def value(sources: Ints) -> Floats:
        outputs = explained.expected(mixer.mixed(sources))
        return measure(outputs, labels[rows[sources[:, -1]]]) if measure else outputs

    starts = np.arange(len(lows))
    orders = rng.permuted(np.tile(np.arange(len(named)), (len(lows), 1)), axis=1)
    changes = walk(value, identities, starts, starts + len(lows), orders)
    changes *= reach * np.sign(gap.slopes[gap.cells[highs], None])
    sampled, wholes = changes[:pairs], changes.sum(axis=1)
    contributions = sampled.mean(axis=0)
    # The whole is known from all rows. What the sample misses of it is shared as the walks share their own changes.
    if wholes.any():
        contributions += (gap.coefficients @ values - contributions.sum()) * (wholes @ changes) / (wholes @ wholes)
    errors = _errors(sampled, explained.people[lows[:pairs]], explained.people[highs[:pairs]])
    return [
        Driver(feature=name, contribution=contribution + 0.0, error=error, kind=kind)
        for (name, kind), contribution, error in zip(named, contributions.tolist(), errors.tolist(), strict=True)
    ]


def _pairs(gap: Gap, values: Floats, count: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """A row of the low side and one of the high side, `count` times, each pair in one cell.

    Each side is sampled at even steps along its values, so that the sample's gap is nearly the whole's. Two more
    pairs follow, of the extremes of the cell that differs most: a rare decision might otherwise be in no pair.
    """
    order = np.lexsort((rng.random(len(values)), values, gap.cells))
    widest = np.abs(np.bincount(gap.cells, gap.coefficients * values)).argmax()
    picks = []
    for side, ends in ((gap.low, [0, -1]), (gap.high, [-1, 0])):
        masses = (np.abs(gap.slopes[gap.cells]) * side)[order]
        rows, reached = order[masses > 0], np.cumsum(masses[masses > 0])
        picked = rows[np.searchsorted(reached, (np.arange(count) + _OFFSET) / count * reached[-1])]
        picked = picked[np.lexsort((rng.random(count), gap.cells[picked]))]
        in_widest = rows[gap.cells[rows] == widest]
        picks.append(np.concatenate([picked, in_widest[ends] if len(in_widest) else picked[:2]]))
    return picks[0], picks[1]


def _errors(changes: Floats, first: Ints, second: Ints) -> Floats:
    """Standard errors of the means, allowing for a person who is in several pairs. They cover rows and walks alike."""
    residuals = (changes - changes.mean(axis=0)) / len(changes)

    def clustered(people: Array) -> Floats:
        codes = np.unique(people, return_inverse=True)[1]
        return np.array([np.square(np.bincount(codes, column)).sum() for column in residuals.T])

    alone = np.square(residuals).sum(axis=0)
    errors: Floats = np.sqrt(np.maximum(clustered(first) + clustered(second) - alone, alone))
    return errors


def _draw(explained: Explained, gap: Gap) -> Driver:
    chances, coefficients = explained.chances.clip(0, 1), gap.coefficients
    luck = coefficients @ ((explained.outputs == 1) - explained.chances)
    shared = np.unique(explained.inputs.draws, return_inverse=True)[1]  # rows that look alike get the same draw
    error = np.linalg.norm(np.bincount(shared, coefficients * np.sqrt(chances * (1 - chances))))
    return Driver(feature=DRAW, contribution=float(luck), error=float(error), kind="draw")
