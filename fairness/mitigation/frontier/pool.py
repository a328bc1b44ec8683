"""The rules found so far, each measured on the true out-of-fold labels and groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import sqrt

import numpy as np
from scipy.sparse import csr_array

from fairness.assessment.decisions import Decisions
from fairness.assessment.samples import share
from fairness.constraints import PRECISION, SELECTION, Rate, Requirement
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.groups import Grouping
from fairness.mitigation.frontier.cuts import Cuts
from fairness.mitigation.frontier.scores import Scores, chances_of_label
from fairness.model.inputs import steady
from fairness.model.rules import Frontier, savings, selects
from fairness.model.scorer import KnownGroupsTable
from fairness.results.audit import BrokenGuard
from fairness.training.corrected import corrected
from fairness.training.development import Development

Block = tuple[tuple[str, ...], tuple[str, ...], str]  # the grouping, the strata, and what else sets its rows apart
# Every pool starts with these. The three before PLAIN ignore the row.
NOBODY, EVERYBODY, COIN, PLAIN = range(4)
# Most learners' squared error on their own rows is at least this share of that on new rows.
USUAL_FIT = 0.7
LEAST_OVERFIT_DISCOUNT = 0.25


@dataclass(frozen=True)
class RuleMixture:
    """A randomised mixture of the pool's rules."""

    members: Ints
    weights: Floats

    @classmethod
    def single(cls, member: int) -> "RuleMixture":
        """Return the mixture of one rule alone."""
        return cls(np.array([member]), np.ones(1))

    @property
    def key(self) -> bytes:
        """Equal for equal mixtures."""
        return self.members.tobytes() + self.weights.round(6).tobytes()

    @property
    def informative_share(self) -> float:
        """The weight of the rules that look at the row."""
        return float(self.weights[self.members >= PLAIN].sum())

    def informative(self) -> "RuleMixture":
        """The part that looks at the row."""
        kept = self.members >= PLAIN
        return (
            RuleMixture(self.members[kept], self.weights[kept] / self.informative_share)
            if kept.any()
            else RuleMixture.single(PLAIN)
        )


class Pool:
    """The threshold rules found so far, with the tally of each.

    A rule's tally sums its chance of selecting over the rows, laid out like the scorer's table: by label, then by group
    and label. For each rate that counts the rows otherwise, within strata or with a label only, its own sums follow.
    Cost and every rate but precision are affine in the tally.

    Where groups are known as probabilities, a row counts in each by its learned chance. The tally then says only how
    a rate moves from one rule to the next, and `margins.constraints_of` takes the rate itself from the answers.

    `baseline` are the plain model's decisions. PLAIN selects as many rows, and the guards compare with them.
    """

    def __init__(self, development: Development, scores: Scores, baseline: Array | None = None) -> None:
        self.development, self.scores, self.baseline = development, scores, baseline
        self._mass = np.ones(len(development.labels)) if development.weights is None else development.weights
        chances = chances_of_label(scores.out_of_sample)
        self._labels = np.where(development.labelled, development.labels, chances)
        # Where no limit needs labels, the scores set the cost. The luck of the labels then moves no threshold.
        self._positive = self._mass * (self._labels if development.needs_labels or baseline is None else chances)
        self._starts: dict[Block, int] = {}
        self._blocks: list[tuple[Ints, Floats | None]] = []
        width = 2
        for grouping in development.required_groupings:
            width = self._add_block((grouping.by, (), ""), grouping, development.weights, width)
        self._scored = width
        for grouping in () if development.labelled.all() else development.required_groupings:
            width = self._add_block((grouping.by, (), "labelled"), grouping, self._mass * development.labelled, width)
        plain_evidence = Decisions(development.cohort, development.labels)
        for item in development.criteria.requirements:
            for rate in (rate for rate in item.definition.rates if item.within and rate != PRECISION):
                grouping = development.groupings[item.by]
                evidence = corrected(plain_evidence, development.criteria.limit_of(item))
                sizes = np.r_[evidence.sample(rate, grouping, item.within).size, 0.0][grouping.codes]
                weights = evidence.coefficients(rate, grouping, item.within) * sizes
                width = self._add_block(self._block_of(item, rate), grouping, weights, width)
        self.width = width
        self.sizes = self.tally(np.ones(len(self._mass)))
        # A rule does not read the stratum, so it prices an adjusted entry like the plain one of its group and label.
        to_scored = np.eye(self.width, self._scored)
        for (by, _, _), start in self._starts.items():
            own, entries = self._starts[by, (), ""], np.arange(2 * len(development.groupings[by].groups))
            if start != own:
                to_scored[start + entries, own + entries] = share(
                    self.sizes[start + entries], self.sizes[own + entries], 0.0
                )
        groupings = development.required_groupings
        if is_centred := len(groupings) > 1 and isinstance(scores.out_of_sample, KnownGroupsTable):
            to_scored = to_scored @ _centring(groupings)
        self._to_scored, self._is_as_served = csr_array(to_scored), self.width == self._scored and not is_centred

        false_positive, false_negative = development.error_costs
        self.cost_unit = (false_positive + false_negative) / 2
        self.objective: Floats = np.zeros(self.width)
        self.objective[:2] = np.array([false_positive, -false_negative]) / self.cost_unit

        self.sharp = np.zeros(self.width)
        self.costs, self.softness = np.zeros((0, self.width)), np.zeros((0, self.width))
        self.tallies, self.squares = np.zeros((0, self.width)), np.zeros((0, self.width))
        self._known: dict[bytes, int] = {}
        one = np.r_[1.0, 1.0, self.sharp[2:]]
        if baseline is not None and not development.select_share:  # the baseline's volume states its costs too
            self.objective = self.selecting(self.objective, development.share_selected(baseline))
        plain = self.selecting(self.objective, development.select_share) if development.select_share else self.objective
        for costs, softness in ((one, self.sharp), (-one, self.sharp), (-one / 2, one), (plain, self.sharp)):
            self._known.clear()  # so that each gets its place even if it decides like another
            self.add(costs, softness)

    @cached_property
    def cuts(self) -> Cuts | None:
        """Each group's possible thresholds, if the rules read one grouping and so can set them independently."""
        groupings, labels = self.development.required_groupings, self.development.labels
        if len(groupings) > 1 or not isinstance(self.scores.out_of_sample, KnownGroupsTable):
            return None
        by_label = np.array([labels == 0, labels == 1], dtype=float)
        blocks = [
            (start, by_label if weights is None else by_label * weights)
            for start, (_, weights) in zip(self._starts.values(), self._blocks, strict=True)
        ]
        overall = np.array([self._mass - self._positive, self._positive])
        return Cuts(
            groupings[0], self.savings(self.costs[PLAIN]), self.savings(self.objective), self._mass, overall, blocks
        )

    def savings(self, costs: Floats) -> Floats:
        """Return what a rule with these costs expects to save by selecting each row."""
        return savings(self._as_served(costs), self.scores.out_of_sample)

    def _as_served(self, costs: Floats) -> Floats:
        return costs if self._is_as_served else costs @ self._to_scored

    def selecting(self, costs: Floats, share: float) -> Floats:
        """Return a rule's costs with a price on every selection, at which it selects this share of the rows."""
        price = self.development.threshold_for(share, self.savings(costs))
        return np.concatenate([costs[:2] + price, costs[2:]])

    def start_of(self, requirement: Requirement, rate: Rate) -> int:
        """Return where the tally's entries for this rate begin."""
        return self._starts[self._block_of(requirement, rate)]

    def _block_of(self, requirement: Requirement, rate: Rate) -> Block:
        if requirement.within and rate != PRECISION:
            return requirement.by, requirement.within, rate.name
        return requirement.by, (), "" if rate == SELECTION or self.development.labelled.all() else "labelled"

    def _add_block(self, key: Block, grouping: Grouping, weights: Floats | None, start: int) -> int:
        """Add an entry for each group and label to the tally, and return where they end."""
        if key in self._starts:
            return start
        self._starts[key] = start
        # Rows with no group go to the first two entries, which `tally` then fills with everyone.
        slots = np.where(grouping.codes < 0, 0, start + 2 * grouping.codes) + self.development.labels
        if (memberships := self.development.memberships.get(grouping.by)) is None or key[1]:
            self._blocks.append((slots, weights))
        else:
            labels, weighted = (
                self.development.labels.astype(np.intp),
                memberships.T * (1 if weights is None else weights),
            )
            self._blocks += [(labels, weights), *((start + 2 * at + labels, own) for at, own in enumerate(weighted))]
        return start + 2 * len(grouping.groups)

    def tally(self, chances: Array, rows: Ints | slice = slice(None)) -> Floats:
        """Return the tally of a chance for each of `rows`."""
        counts = [
            np.bincount(slots[rows], chances if weights is None else chances * weights[rows], self.width)
            for slots, weights in self._blocks
        ]
        tally: Floats = np.sum(counts, axis=0)
        positive = chances @ self._positive[rows]
        tally[:2] = counts[0].sum() - positive, positive
        return tally

    def true_costs(self, costs: Floats) -> Floats:
        """Return what selecting each row costs under a rule's `costs`, with its true label and groups put in."""
        by_group = np.r_[0.0, 0.0, costs[2:]]
        own = self._mass * (costs[0] * (1 - self._labels) + costs[1] * self._labels)
        total: Floats = own + sum(
            by_group[slots] * (1.0 if weights is None else weights) for slots, weights in self._blocks
        )
        return total

    def add(self, costs: Floats, softness: Floats) -> int:
        """Add a rule, unless an earlier one selects the same counts, and return its number in the pool."""
        chances = selects(self._as_served(costs), self._as_served(softness), self.scores.out_of_sample)
        return self._keep(costs, softness, self.tally(chances), self.tally(chances**2) if softness.any() else None)

    def add_cuts(self, cuts: Ints) -> int:
        """Like `add`, for the rule that makes one of `self.cuts` in each group. It reads no row."""
        assert self.cuts is not None
        entries, added = self.cuts.tallies(cuts)
        tally = self.cuts.ungrouped + np.bincount(entries.ravel(), added.ravel(), self.width)
        return self._keep(self.costs[PLAIN] + self.cuts.prices(cuts), self.sharp, tally)

    def _keep(self, costs: Floats, softness: Floats, tally: Floats, squares: Floats | None = None) -> int:
        member = self._known.setdefault((tally.round(3) + 0.0).tobytes(), len(self.costs))  # -0.0 has other bytes
        if member == len(self.costs):
            self.costs, self.softness = np.vstack([self.costs, costs]), np.vstack([self.softness, softness])
            self.tallies = np.vstack([self.tallies, tally])
            self.squares = np.vstack([self.squares, tally if squares is None else squares])
        return member

    def tally_slopes(self, saved: Floats, bandwidth: float) -> Floats:
        """Return how each entry of a rule's tally moves with each of its costs, smoothed over `bandwidth`."""
        near = np.flatnonzero(np.abs(saved) < 5 * bandwidth)
        density = 1 / (4 * bandwidth * np.cosh(saved[near] / (2 * bandwidth)) ** 2)
        table = self.scores.out_of_sample
        lines = self._to_scored @ (table.columns(near) if isinstance(table, KnownGroupsTable) else table[:, near])
        return -np.column_stack([self.tally(density * line, near) for line in lines])

    def cost(self, tallies: Floats) -> Floats:
        """Mean cost, less that of selecting nobody, in `cost_unit`."""
        return tallies @ self.objective / len(self.development.labels)

    def expected(self, mixture: RuleMixture) -> Floats:
        """Return the mixture's tally, averaged over its draws."""
        return mixture.weights @ self.tallies[mixture.members]

    def selected_share(self, mixture: RuleMixture) -> float:
        """Return the share of the rows that the mixture selects."""
        return float(self.expected(mixture)[:2].sum() / self.sizes[:2].sum())

    def rule(self, mixture: RuleMixture) -> Frontier:
        """Return the mixture as a rule that can be served."""
        costs, softness = (self._as_served(each[mixture.members]) for each in (self.costs, self.softness))
        return Frontier(self.scores.scorer, costs, softness, mixture.weights)

    def chances(self, mixture: RuleMixture) -> Floats:
        """Return each row's chance of being selected, out of sample."""
        return steady(self.rule(mixture).chance_at(self.scores.out_of_sample))

    def decisions(self, mixture: RuleMixture) -> Array:
        """Return each row's decision, as its own draw realises it."""
        if self.rule(mixture).is_sharp:
            return self.savings(self.costs[mixture.members[0]]) > 0
        return self.development.inputs.draws < self.chances(mixture)

    def row_costs(self, mixture: RuleMixture) -> Floats:
        """Return each row's cost under the mixture's realised decisions."""
        return self.development.costs(self.decisions(mixture))

    def broken_guards(self, mixture: RuleMixture) -> list[BrokenGuard]:
        """Return the guards on its outcomes that the mixture breaks."""
        return [] if self.baseline is None else self.development.broken_guards(self.baseline, self.decisions(mixture))

    def drawn_share(self, mixture: RuleMixture) -> float:
        """Return the share of rows that the served rule would decide by a draw."""
        if self.rule(mixture).is_sharp:
            return 0.0
        chances = steady(self.rule(mixture).chance_at(self.scores.served))
        return float(((chances > 0) & (chances < 1)).mean())

    @cached_property
    def most_drawn(self) -> float:
        """`max_drawn_share`, less some to spare for new rows."""
        most = self.development.guards.max_drawn_share
        return max(most - 3 * sqrt(most * (1 - most) / len(self.development.labels)), most / 2)

    def may_serve(self, mixture: RuleMixture) -> bool:
        """Return whether the mixture draws few enough rows."""
        return self.drawn_share(mixture) <= self.most_drawn

    def as_drawn(self, mixture: RuleMixture) -> Floats:
        """Return the mixture's tally with the luck of the rows that share a draw, since that stays on new rows."""
        return self.tally(np.where(self.twins > 0, self.decisions(mixture), self.chances(mixture)))

    @cached_property
    def draw_noise(self) -> float:
        """How far the luck of a few shared draws may move the rate of the smallest group."""
        return 0.25 / float(np.sqrt(self.sizes[2:][self.sizes[2:] > 0].min()))

    def disagreement(self, mixture: RuleMixture) -> Floats:
        """Tallies of how far the served fit's chances are from the fold fits': the distance, and its square.

        Identical rows change together, so their squares count once for each of them.
        """
        if self.scores.served is self.scores.out_of_sample:
            return np.zeros((2, self.width))
        rule = self.rule(mixture)
        return self.disagreement_of(rule.chance_at(self.scores.out_of_sample), rule.chance_at(self.scores.served))

    def disagreement_of(self, out_of_sample: Array, served: Array) -> Floats:
        """Like `disagreement`, for any chances."""
        distance = np.abs(np.subtract(served, out_of_sample, dtype=float))
        return np.array(
            [self.overfit_discount * self.tally(distance), self.tally(distance**2 * self.scores.duplicates)]
        )

    @cached_property
    def overfit_discount(self) -> float:
        """The factor by which an overfitted model, such as a deep forest, disagrees less on new rows than on these."""
        labels, known = self.development.labels, self.development.labelled
        served, by_fold = (
            np.square(chances_of_label(each) - labels)[known].mean()
            for each in (self.scores.served, self.scores.out_of_sample)
        )
        return float(np.clip(served / max(USUAL_FIT * by_fold, 1e-12), LEAST_OVERFIT_DISCOUNT, 1.0))

    @cached_property
    def has_ties(self) -> bool:
        """Whether most rows share their score with another."""
        return len(np.unique(chances_of_label(self.scores.served))) < len(self._mass) / 2

    @cached_property
    def twins(self) -> Ints:
        """For each row, how many others share its draw."""
        _, member, counts = np.unique(self.development.inputs.draws, return_inverse=True, return_counts=True)
        return counts[member] - 1


def _centring(groupings: Sequence[Grouping]) -> Floats:
    """Return the map that moves each grouping's mean cost to a coarser grouping, or to everyone.

    A row whose groups are all known costs the same as before. One with a blank pays what rows like it pay on average,
    where it would else get whatever the search happened to leave there.
    """
    starts = np.cumsum([1, *(len(each.groups) for each in groupings)])
    total = np.eye(starts[-1])
    for at in sorted(range(len(groupings)), key=lambda at: -len(groupings[at].by)):
        own = groupings[at]
        coarser = [other for other, each in enumerate(groupings) if set(each.by) < set(own.by)]
        for other in (*coarser, None):
            parents = np.zeros_like(own.codes) if other is None else starts[other] + groupings[other].codes
            counts = np.zeros_like(total)
            np.add.at(counts, (starts[at] + own.codes[own.codes >= 0], parents[own.codes >= 0]), 1.0)
            means = share(counts, counts.sum(axis=0), 0.0)
            total = total @ (np.eye(len(total)) + means - means @ (counts > 0).T)
    return np.kron(total, np.eye(2))
