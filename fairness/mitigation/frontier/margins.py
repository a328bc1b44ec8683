"""Margins: how far within its limits a rule must stay on the development rows, for them to hold on other rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from fairness.assessment.decisions import Decisions
from fairness.assessment.evidence import Evidence
from fairness.assessment.inequalities import Inequalities
from fairness.assessment.limits import Limit, loss_bounds
from fairness.assessment.power import allowances, round_up
from fairness.assessment.samples import Sample
from fairness.constraints import PRECISION, Rate, Requirement
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.groups import Grouping
from fairness.mitigation.frontier.pool import PLAIN, Pool, RuleMixture
from fairness.results.audit import GroupRowsNeeded
from fairness.results.reasons import reason
from fairness.training.corrected import corrected
from fairness.training.development import Development, GateSizes, Proposal

# Factors on a rate's variance. Rules are picked for looking good on these rows.
PICKING_ALLOWANCE = 1.05
# Whoever checks a limit does so on a finite sample, taken to be ten times as large as this one.
NEW_ROWS_ALLOWANCE = 0.1
# The served fit decides some rows otherwise than the fold fits. Most such changes cancel, like noise. A share of
# them goes one way, because a fit on more rows learns more of the gap, and that part does not shrink with the rows.
REFIT_NOISE = 0.5
REFIT_DRIFT = 0.06
# For a regressor's losses, one factor covers both the picking and the finite sample.
LOSS_ALLOWANCE = 1.25
GRAIN = 0.03
_NUDGE = 1e-4


class GroupLoss(NamedTuple):
    """One group under one limit on its loss."""

    limit: Limit
    code: int
    rows: Ints


@dataclass(frozen=True)
class Margin:
    """The rows on which the limits must hold, and with what chance. A search is handed one, and knows no more of them.

    Held-out rows are few, and pass a rule only if their confidence bound is within the limit. New rows are many, and
    their own figures must be within it.
    """

    level: float
    held_out: GateSizes | None = None

    @classmethod
    def for_held_out_rows(cls, development: Development, level: float) -> Self:
        """Return the margin with which a rule passes an audit's test with the chance `level`."""
        return cls(level, development.gate)

    @classmethod
    def for_new_rows(cls, development: Development) -> Self:
        """Return the margin with which the limits hold on new rows at the stated confidence."""
        return cls(development.criteria.confidence)

    def check_of(self, limit: Limit, grouping: Grouping, groups: Ints, effective: Floats) -> tuple[Floats, float]:
        """Return these groups' effective sizes where the limit is checked, and the z of the bound that checks it."""
        if self.held_out is None:
            return effective / NEW_ROWS_ALLOWANCE, 0.0
        sizes = np.maximum(self.held_out.of(limit.constraint, limit.by), 1)
        return effective * sizes[groups] / grouping.sizes()[groups], float(ndtri(limit.confidence))

    def for_losses(self, evidence: Evidence, groups: Sequence[GroupLoss], losses: Floats) -> tuple[Floats, Floats]:
        """Return what each group's loss must stay under its limit by: for sampling error, and for blanks and repeats.

        The allowed chance of a miss is shared among the groups that are near their limits.
        """
        samples, added = {}, {}
        for limit in dict.fromkeys(group.limit for group in groups):
            grouping = evidence.cohort.groupings[limit.by]
            [samples[limit]] = corrected(evidence, limit).samples(limit, grouping)
            parts, added[limit] = limit.parts([samples[limit]], grouping), np.zeros(len(grouping.groups))
            for part, allowance in zip(parts, allowances(evidence, limit, parts), strict=True):
                added[limit][part.groups] = 0.0 if allowance is None else allowance

        def ceiling(group: GroupLoss, effective: Floats, level: float) -> float:
            sample = replace(samples[group.limit].take(np.array([group.code])), effective=effective)
            return float(loss_bounds(sample, level, level)[2][0])

        sizes = [samples[group.limit].effective[[group.code]] for group in groups]
        reach = [
            ceiling(group, size / LOSS_ALLOWANCE, self.level) for group, size in zip(groups, sizes, strict=True)
        ] - losses
        bounds = np.array([group.limit.bound for group in groups])
        near = max(int((losses + 2 * reach > min(1.0, (losses / bounds).max()) * bounds).sum()), 1)
        margins = []
        for group, size, loss in zip(groups, sizes, losses, strict=True):
            effective, check = size / LOSS_ALLOWANCE, 0.0
            if self.held_out is not None:
                grouping = evidence.cohort.groupings[group.limit.by]
                checked = self.check_of(group.limit, grouping, np.array([group.code]), size)[0]
                effective, check = (
                    1 / (1 / effective + 1 / checked),
                    ceiling(group, checked, group.limit.confidence) - loss,
                )
            margins.append(check + ceiling(group, effective, 1 - (1 - self.level) / near) - loss)
        return np.array(margins), np.array([added[group.limit][group.code] for group in groups])

    def rows_needed(self, grouping: Grouping, code: int, growth: float) -> GroupRowsNeeded:
        """Return a group's rows, with those that are held out, as they are and as they would be after this growth."""
        now = int(grouping.sizes()[code] + (self.held_out.labelled[grouping.by][code] if self.held_out else 0))
        by, group = list(grouping.by), list(grouping.groups[code])
        return GroupRowsNeeded(by=by, group=group, group_rows=round_up(now * growth), group_rows_now=now)


def growth_needed(sampling: Floats, allowance: Floats, room: Floats) -> Floats:
    """Return the factor on the rows at which each margin fits in its room. Only its sampling error shrinks."""
    growth: Floats = (sampling / np.maximum(np.maximum(room - allowance, room / 4), 1e-6 * (room <= 0))) ** 2
    return growth


def allowing_for_undeclared(
    propose: Callable[[Development], Proposal], development: Development, margin: Margin
) -> Proposal:
    """Return what `propose` offers, unless undeclared blanks or repeats are what stands in its way.

    More rows would not help then, and chasing the margin would spoil the model for nothing. So the notes name the
    setting, and the rules are those that declaring it would give, with no assurance.
    """
    strict = propose(development)
    if not development.undeclared or (strict.details.assured and not strict.details.rows_needed):
        return strict
    declared = propose(development.as_if_declared())
    growth, growth_if_declared = (
        need.group_rows / max(need.group_rows_now, 1) if (need := each.details.rows_needed) else 0.0
        for each in (strict, declared)
    )
    if growth <= 2 * growth_if_declared and (strict.details.assured or not declared.details.assured):
        return strict
    candidates = strict.candidates if strict.details.assured else declared.candidates
    if margin.held_out:  # testing can still tell whether a strict rule passes
        candidates = [*strict.candidates, *declared.candidates]
    reasons = (*(reason(f"margin_for_{setting}") for setting in development.undeclared), *declared.reasons)
    details = declared.details.but(assured=strict.details.assured, confidence_costs=strict.details.confidence_costs)
    return replace(strict, candidates=candidates, reasons=reasons, details=details)


@dataclass(frozen=True)
class RateConstraint:
    """One rate of one requirement as linear inequalities on a rule's tally, with what its margin needs."""

    requirement: Requirement
    rate: Rate
    groups: Ints
    form: Inequalities
    slopes: Floats  # rates = slopes @ tally + offsets
    offsets: Floats
    effective: Floats
    checked: Floats  # the effective sizes where the limit is checked
    check_z: float
    allowance: Floats | None  # what blanks and repeated rows could add to each row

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
        certainty: Floats = self.effective / (here + self.effective / self.checked)
        return certainty

    def margin(self, rates: Floats, certainty: Floats, z: float, nudge: tuple[float, float] = (0, 0)) -> Floats:
        """Return what each row must stay under its bound by: `z` standard errors, and what a check will add."""
        margin = self.form.margin(rates, certainty, z, nudge)
        if self.check_z:
            margin = margin + self.form.margin(rates, self.checked, self.check_z, nudge)
        return margin if self.allowance is None else margin + self.allowance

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
            rates = self._feasible_rates(rates, certainty, z)
        margin = self.margin(rates, certainty, z)
        by_up = (self.margin(rates, certainty, z, (_NUDGE, 0)) - margin) / _NUDGE
        by_down = (self.margin(rates, certainty, z, (0, _NUDGE)) - margin) / _NUDGE
        paired = self.form.contrast.rates(rates)
        bounds = self.form.bound - margin + by_up * paired[self.form.up] + by_down * paired[self.form.down]
        form = replace(self.form, up_weight=self.form.up_weight + by_up, down_weight=self.form.down_weight - by_down)
        return RateRows(self, form, bounds)

    def _feasible_rates(self, rates: Floats, certainty: Floats, z: float) -> Floats:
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

    limit: RateConstraint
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

    def gradients(self, rows: Array) -> Floats:
        """Return how these rows move with each entry of the tally."""
        form = self.form.only(rows)
        slopes = form.contrast.rates(self.limit.slopes.T).T
        return form.up_weight[:, None] * slopes[form.up] - form.down_weight[:, None] * slopes[form.down]

    def sides(self, pool: Pool, members: Ints, rows: Array) -> Floats:
        """Return the left-hand sides: a line per member, a column per row."""
        return self.form.side(self.limit.rates(pool.tallies[members]), rows)

    def prices(self, pool: Pool, mixture: RuleMixture, rows: Array, duals: Floats) -> tuple[Floats, Floats]:
        """Return what these duals add to the next rule's costs and softness."""
        return self.form.side(np.eye(self.groups), rows) @ duals @ self.limit.slopes, pool.sharp


def constraints_of(
    requirement: Requirement, pool: Pool, margin: Margin, near: Array | None = None
) -> list[RateConstraint]:
    """Return a constraint for each rate of the requirement that two groups or more have rows for.

    Precision is a ratio of two sums, so its limit is linear only around the decisions `near`, at which it is exact.
    What gaps in the data could hide is measured there too.
    """
    development = pool.development
    grouping = development.groupings[requirement.by]
    # Which of a person's rows a rule selects is not known yet, so this rule's design effect stands in.
    decisions = pool.decisions(RuleMixture.single(PLAIN)) if near is None else near
    evidence = Decisions(development.cohort, decisions)
    judged, rates = development.criteria.limit_of(requirement), requirement.definition.rates
    samples = [corrected(evidence, judged).sample(rate, grouping, requirement.within) for rate in rates]
    samples = [
        _with_everyone_selected_once(each) if rate == PRECISION else each
        for rate, each in zip(rates, samples, strict=True)
    ]
    parts, limits = judged.parts(samples, grouping, least_groups=2), []
    for (position, sample, groups), allowance in zip(parts, allowances(evidence, judged, parts), strict=True):
        rate = rates[position]
        start = pool.start_of(requirement, rate)
        slopes, sizes = np.zeros((len(groups), pool.width)), sample.size
        if requirement.by in development.memberships:  # the tally counts other rows than the answers
            counted = pool.tally(decisions) if rate == PRECISION else pool.sizes
            labels = {cell // 2 for cell in rate.condition} & {0, 1}
            sizes = np.maximum(np.sum([counted[start + 2 * groups + label] for label in labels], axis=0), 1.0)
        for label in (0, 1):
            if_rejected, if_selected = (float(2 * label + decision in rate.event) for decision in (0, 1))
            change = label - sample.mean if rate == PRECISION else if_selected - if_rejected
            slopes[np.arange(len(groups)), start + 2 * groups + label] = change / sizes
        if judged.flips(rate.counts_selections):
            slopes = -slopes
        offsets, form = sample.mean - slopes @ pool.tally(decisions), judged.inequalities(sample)
        check = margin.check_of(judged, grouping, groups, sample.effective)
        limits.append(
            RateConstraint(requirement, rate, groups, form, slopes, offsets, sample.effective, *check, allowance)
        )
    return limits


def _with_everyone_selected_once(sample: Sample) -> Sample:
    """A group in which no one is selected has no precision. One made-up row stands in, on which nothing can hold."""
    empty = sample.size == 0
    mean = np.where(empty, 0.5, sample.mean)
    return replace(
        sample, size=np.where(empty, 1.0, sample.size), effective=np.where(empty, 1.0, sample.effective), mean=mean
    )
