"""A requirement as linear rows on a rule's tally, tightened by sampling error."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fairness.arrays import Array, Floats, Ints
from fairness.assessment.contrasts import Inequalities
from fairness.assessment.evidence import Decisions
from fairness.constraints import Rate, Requirement
from fairness.mitigation.frontier.pool import Pool

# Rules are picked for looking good on these rows, and "new rows" are themselves a finite sample.
VARIANCE_ALLOWANCE = 1.25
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

    def rates(self, tallies: Floats) -> Floats:
        return tallies @ self.slopes.T + self.offsets

    def certainty(self, tally: Floats, disagreement: Floats) -> Floats:
        """Effective sizes for the difference between the rates measured here and those of the served model.

        A row that the served fit decides otherwise than the fold fit counts as one more independent error.
        """
        rates = np.clip(self.rates(tally), 0, 1)
        spread = rates * (1 - rates) + 1 / (self.effective + 2)
        here = self.effective / (VARIANCE_ALLOWANCE + np.abs(self.slopes) @ disagreement / spread)
        certainty: Floats = here if self.on_test is None else 1 / (1 / here + 1 / self.on_test)
        return certainty

    def margin(self, rates: Floats, certainty: Floats, z: float, nudge: tuple[float, float] = (0, 0)) -> Floats:
        margin = self.form.margin(rates, certainty, z, nudge)
        if self.on_test is not None:
            margin = margin + self.form.margin(rates, self.on_test, self.gate_z, nudge)
        return margin

    def slack(self, tally: Floats, certainty: Floats, z: float) -> Floats:
        rates = np.clip(self.rates(tally), 0, 1)
        return self.form.bound - self.form.side(rates) - self.margin(rates, certainty, z)

    def room(self, rates: Floats) -> Floats:
        """Each row's slack if all groups had the same rate; for a loss, a share of the limit."""
        if self.requirement.measure == "loss":
            return np.full(len(rates), 0.2 * self.form.bound)
        return self.form.bound - self.form.side(np.full_like(rates, np.average(rates, weights=self.effective)))

    def as_written(self) -> "Rows":
        return Rows(self, self.form.up_weight, self.form.down_weight, np.full(len(self.form.up), self.form.bound))

    def with_some_margin(self, tally: Floats, certainty: Floats, z: float) -> "Rows":
        """For data too small for the whole margin: it may take half of the room."""
        rates = np.clip(self.rates(tally), 0, 1)
        margin = np.minimum(self.margin(rates, certainty, z), self.room(rates) / 2)
        return self.as_written()._replace(bounds=self.form.bound - margin)

    def with_margin(self, tally: Floats, certainty: Floats, z: float) -> "Rows":
        """The margin is concave in the rates, so its tangent at `tally` errs on the safe side."""
        rates = np.clip(self.rates(tally), 0.002, 0.998)
        margin = self.margin(rates, certainty, z)
        by_up = (self.margin(rates, certainty, z, (_NUDGE, 0)) - margin) / _NUDGE
        by_down = (self.margin(rates, certainty, z, (0, _NUDGE)) - margin) / _NUDGE
        paired = self.form.contrasts.rates(rates)
        bounds = self.form.bound - margin + by_up * paired[self.form.up] + by_down * paired[self.form.down]
        return Rows(self, self.form.up_weight + by_up, self.form.down_weight - by_down, bounds)


class Rows(NamedTuple):
    limit: Limit
    up_weight: Floats
    down_weight: Floats
    bounds: Floats

    def sides(self, rates: Floats, rows: Array | slice = slice(None)) -> Floats:
        form = self.limit.form
        paired = form.contrasts.rates(rates)
        return self.up_weight[rows] * paired[..., form.up[rows]] - self.down_weight[rows] * paired[..., form.down[rows]]


def limits_of(requirement: Requirement, pool: Pool) -> list[Limit]:
    development = pool.development
    grouping = development.groupings[requirement.by]
    start = pool.starts[requirement.by]
    # Which of a person's rows a rule selects is not known yet, so the plain rule's design effect stands in.
    plain = Decisions(development.labels, pool.scores.out_of_sample[1] > 0.5, development.people)
    limits = []
    for rate in requirement.definition.rates:
        sample = plain.sample(rate, grouping)
        groups = grouping.judged[sample.size[grouping.judged] > 0]
        if len(groups) < 2:
            continue
        slopes, offsets = np.zeros((len(groups), pool.width)), np.zeros(len(groups))
        for label in (0, 1):
            slots = start + 2 * groups + label
            if_rejected, if_selected = (float(2 * label + decision in rate.event) for decision in (0, 1))
            slopes[np.arange(len(groups)), slots] = (if_selected - if_rejected) / sample.size[groups]
            offsets += if_rejected * pool.sizes[slots] / sample.size[groups]
        if requirement.measure == "ratio" and development.criteria.adverse and rate.counts_selections:
            slopes, offsets = -slopes, 1 - offsets
        effective, on_test = sample.effective[groups], None
        if development.test_sizes is not None:
            on_test = effective * np.maximum(development.test_sizes[grouping.by], 1)[groups] / grouping.sizes()[groups]
        form = Inequalities.of(sample.size[groups], requirement.measure, requirement.limit, requirement.against)
        gate_z = float(ndtri(development.criteria.confidence))
        limits.append(Limit(requirement, rate, groups, form, slopes, offsets, effective, on_test, gate_z))
    return limits
