"""A required gap as a sum over rows, so that it can be split.

Rows are compared in cells: within a stratum and, for a rate that depends on the label, among rows with one label.
What is left of the gap is then due to the groups' different labels (as in Kitagawa's decomposition).
"""

from dataclasses import dataclass

import numpy as np

from fairness.assessment.decisions import Decisions
from fairness.assessment.losses import LOSSES
from fairness.assessment.samples import share
from fairness.constraints import ERROR, PRECISION, RATES, SELECTION
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping
from fairness.results.assessment import Finding

Side = list[str] | None  # a group, or None for everyone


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
    if finding.loss in LOSSES:
        return _loss_gap(finding, cohort, outputs, grouping)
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


def _loss_gap(finding: Finding, cohort: Cohort, outputs: Array, grouping: Grouping) -> Gap:
    assert finding.loss is not None
    losses = LOSSES[finding.loss](outputs - cohort.labels)
    weights = cohort.mass * ~np.isnan(losses)
    sizes = np.bincount(grouping.codes + 1, weights, len(grouping.groups) + 1)
    coefficients = share(weights, sizes[grouping.codes + 1], 0.0)
    high, low = (_mix(name, grouping, sizes[1:]) * coefficients for name in (finding.highest, None))
    value = float((high - low) @ np.nan_to_num(losses))
    return Gap(finding.highest, None, value, np.zeros(len(losses), dtype=np.intp), high, low, np.ones(1))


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
