"""A requirement as linear rows on a rule's tally, tightened by sampling error."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fairness.assessment.decisions import Decisions
from fairness.assessment.limits import Inequalities, Part
from fairness.assessment.power import allowances
from fairness.assessment.samples import Sample
from fairness.constraints import PRECISION, Rate, Requirement
from fairness.data.arrays import Array, Floats, Ints
from fairness.mitigation.frontier.pool import PLAIN, Blend, Pool

# Factors on a rate's variance. Rules are picked for looking good on these rows.
PICKING_ALLOWANCE = 1.05
# Whoever checks a limit does so on a finite sample, taken to be ten times as large as this one.
NEW_ROWS_ALLOWANCE = 0.1
# The served fit decides some rows otherwise than the fold fits. Most such changes cancel, like noise. A share of
# them goes one way, because a fit on more rows learns more of the gap, and that part does not shrink with the rows.
REFIT_NOISE = 0.5
REFIT_DRIFT = 0.06
GRAIN = 0.03
_NUDGE = 1e-4


@dataclass(frozen=True)
class Limit:
    """One rate of one requirement, over the groups that have rows for it."""

    requirement: Requirement
    rate: Rate
    groups: Ints
    form: Inequalities
    slopes: Floats  # rates = slopes @ tally + offsets
    offsets: Floats
    effective: Floats
    on_test: Floats | None  # effective sizes at the gate
    gate_z: float
    hidden: Floats | None  # what blanks and repeated rows could add to each row

    def rates(self, tallies: Floats) -> Floats:
        """Return the groups' rates under each tally."""
        return tallies @ self.slopes.T + self.offsets

    def refit_variance(self, disagreement: Floats) -> Floats:
        """What serving the full fit, in place of the fold fits, adds to the variance of a row."""
        distance, square = disagreement @ np.abs(self.slopes).T
        variance: Floats = REFIT_NOISE * square + self.effective * (REFIT_DRIFT * distance) ** 2
        return variance

    def certainty(self, tally: Floats, disagreement: Floats) -> Floats:
        """Effective sizes for the difference between the rates measured here and the served model's on new rows."""
        rates = np.clip(self.rates(tally), 0, 1)
        spread = rates * (1 - rates) + 1 / (self.effective + 2)
        here = PICKING_ALLOWANCE + self.refit_variance(disagreement) / spread
        there = NEW_ROWS_ALLOWANCE if self.on_test is None else self.effective / self.on_test
        certainty: Floats = self.effective / (here + there)
        return certainty

    def margin(self, rates: Floats, certainty: Floats, z: float, nudge: tuple[float, float] = (0, 0)) -> Floats:
        """Return what each row must stay under its bound by: `z` standard errors, and what a check will add."""
        margin = self.form.margin(rates, certainty, z, nudge)
        if self.on_test is not None:
            margin = margin + self.form.margin(rates, self.on_test, self.gate_z, nudge)
        if self.hidden is not None:
            margin = margin + self.hidden
        return margin

    def slack(self, tally: Floats, certainty: Floats, z: float) -> Floats:
        """Return how far each row is from its bound, after the margin."""
        rates = np.clip(self.rates(tally), 0, 1)
        return self.form.bound - self.form.side(rates) - self.margin(rates, certainty, z)

    def room(self, rates: Floats) -> Floats:
        """Each row's slack if all groups had the same rate; for a loss, a share of the limit."""
        if self.requirement.measure == "loss":
            return np.full(len(rates), 0.2 * self.form.bound)
        return self.form.bound - self.form.side(np.full_like(rates, np.average(rates, weights=self.effective)))

    def at_most(self, bound: float | Floats) -> "RateRows":
        """Return the rows with another bound."""
        return RateRows(self, self.form, np.broadcast_to(bound, len(self.form.up)))

    def affordable_margin(self, tally: Floats, certainty: Floats, z: float, share: float) -> Floats:
        """Return each row's margin, cut to a `share` of its room where the data is too small for all of it."""
        rates = np.clip(self.rates(tally), 0, 1)
        margin: Floats = np.minimum(self.margin(rates, certainty, z), share * self.room(rates))
        return margin

    def with_margin(self, tally: Floats, certainty: Floats, z: float) -> "RateRows":
        """Return the rows with their margins, as linear rows that are exact at `tally`.

        The margin is concave in the rates, so its tangent at `tally` errs on the safe side.
        """
        rates = np.clip(self.rates(tally), 0.002, 0.998)
        if self.requirement.measure == "ratio":
            rates = self._high_enough(rates, certainty, z)
        margin = self.margin(rates, certainty, z)
        by_up = (self.margin(rates, certainty, z, (_NUDGE, 0)) - margin) / _NUDGE
        by_down = (self.margin(rates, certainty, z, (0, _NUDGE)) - margin) / _NUDGE
        paired = self.form.contrast.rates(rates)
        bounds = self.form.bound - margin + by_up * paired[self.form.up] + by_down * paired[self.form.down]
        form = replace(self.form, up_weight=self.form.up_weight + by_up, down_weight=self.form.down_weight - by_down)
        return RateRows(self, form, bounds)

    def _high_enough(self, rates: Floats, certainty: Floats, z: float) -> Floats:
        """A ratio's room shrinks faster than its margin as the rates fall. From rates too low to leave any, the
        search would slide down to favouring nobody, which has no ratio at all."""
        level = float(np.average(rates, weights=self.effective))
        for step, raised in enumerate(np.geomspace(level, max(level, 0.95), 30)):
            even = np.full_like(rates, raised)
            if (self.margin(even, certainty, z) <= self.room(even)).all():
                return even if step else rates
        return rates


class RateRows(NamedTuple):
    """Rows that are linear in the rates."""

    limit: Limit
    form: Inequalities
    bounds: Floats

    @property
    def groups(self) -> int:
        """The number of rates that the rows compare."""
        return len(self.limit.groups)

    @property
    def grain(self) -> float:
        """A small part of a standard error."""
        return GRAIN / float(np.sqrt(self.limit.effective.min()))

    def excess(self, tallies: Floats) -> Floats:
        """Return by how much each tally breaks each row."""
        return self.form.side(self.limit.rates(tallies)) - self.bounds

    def moves(self, slopes: Floats) -> Floats:
        """Return how the rows move if the tally moves by each column of `slopes`."""
        return self.form.side((self.limit.slopes @ slopes).T).T

    def sides(self, pool: Pool, members: Ints, rows: Array) -> Floats:
        """Return the left-hand sides: a line per member, a column per row."""
        return self.form.side(self.limit.rates(pool.tallies[members]), rows)

    def prices(self, pool: Pool, blend: Blend, rows: Array, duals: Floats) -> tuple[Floats, Floats]:
        """Return what these duals add to the next rule's costs and softness."""
        return self.form.side(np.eye(self.groups), rows) @ duals @ self.limit.slopes, pool.sharp


def limits_of(requirement: Requirement, pool: Pool, near: Array | None = None) -> list[Limit]:
    """Return a limit for each rate of the requirement that two groups or more have rows for.

    Precision is a ratio of two sums, so its limit is linear only around the decisions `near`, at which it is exact.
    What gaps in the data could hide is measured there too.
    """
    development = pool.development
    grouping = development.groupings[requirement.by]
    # Which of a person's rows a rule selects is not known yet, so this rule's design effect stands in.
    decisions = pool.decisions(Blend.single(PLAIN)) if near is None else near
    evidence = Decisions(development.cohort, decisions)
    judged = development.criteria.limit_of(requirement)
    limits = []
    for position, rate in enumerate(requirement.definition.rates):
        sample = evidence.sample(rate, grouping, requirement.within)
        if rate == PRECISION:
            sample = _with_everyone_selected_once(sample)
        groups = grouping.judged[sample.size[grouping.judged] > 0]
        if len(groups) < 2:
            continue
        adjusted = (requirement.within, rate.name) if requirement.within and rate != PRECISION else ((), "")
        start = pool.starts[requirement.by, *adjusted]
        slopes = np.zeros((len(groups), pool.width))
        for label in (0, 1):
            if_rejected, if_selected = (float(2 * label + decision in rate.event) for decision in (0, 1))
            change = label - sample.mean[groups] if rate == PRECISION else if_selected - if_rejected
            slopes[np.arange(len(groups)), start + 2 * groups + label] = change / sample.size[groups]
        offsets = sample.mean[groups] - slopes @ pool.tally(decisions)
        if judged.flips(rate.counts_selections):
            slopes, offsets = -slopes, 1 - offsets
        effective, on_test = sample.effective[groups], None
        if development.gate is not None:
            test_sizes = np.maximum(development.gate.of(requirement.constraint, grouping.by), 1)
            on_test = effective * test_sizes[groups] / grouping.sizes()[groups]
        part = Part(position, judged.oriented(sample.take(groups)), groups)
        form, gate_z = judged.inequalities(part.sample), float(ndtri(judged.confidence))
        [hidden] = allowances(evidence, judged, [part])
        limits.append(Limit(requirement, rate, groups, form, slopes, offsets, effective, on_test, gate_z, hidden))
    return limits


def _with_everyone_selected_once(sample: Sample) -> Sample:
    """A group in which no one is selected has no precision. One made-up row stands in, on which nothing can hold."""
    empty = sample.size == 0
    mean = np.where(empty, 0.5, sample.mean)
    return replace(
        sample, size=np.where(empty, 1.0, sample.size), effective=np.where(empty, 1.0, sample.effective), mean=mean
    )
