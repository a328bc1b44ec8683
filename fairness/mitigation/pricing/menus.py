"""The answers that a rule chooses among, and what each is worth to each development row."""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from fairness.assessment.samples import share
from fairness.data.arrays import Array, Floats
from fairness.mitigation.frontier.scores import fit_membership
from fairness.mitigation.pricing.solver import Dual
from fairness.model.inputs import Inputs, steady
from fairness.model.priced import Membership, Priced, PricedAmounts, PricedClasses, between_ends, exposures
from fairness.model.scorer import one_hot
from fairness.training.development import Baseline, Development

# The solver only steers, and all rows measure what it finds. So it takes this many rows times answers.
SOLVER_CELLS = 100_000
LEAST_SOLVER_ROWS = 3000
SMOOTHING = 0.03  # of the usual lead of a row's best answer
QUANTILE_KNOTS, EVEN_KNOTS = 40, 12
TAIL = 0.001  # the share of rows beyond each outer knot
NEXT_TO = 0.01  # of a usual step: a named cut-off lies between two knots that are this near
TIE = 4e-9  # a score that is at a cut-off reaches it
LEAST_PLIANCY = 1e-4  # in the solver, of an amount of zero
ORDER_CHECKS = 1001


class Menu(ABC):
    """Out-of-fold utilities and memberships, from which any prices make a rule."""

    def __init__(self, development: Development, baseline: Baseline) -> None:
        self.development, self.baseline = development, baseline
        self.reads_groups = development.sensitive_use == "prediction"
        fitted = [
            (None, one_hot(grouping.codes, len(grouping.groups)))
            if self.reads_groups
            else fit_membership(development, grouping)
            for grouping in development.required_groupings
        ]
        self.group_chances = [chances for _, chances in fitted]
        self.memberships = tuple(
            Membership(by, chances.shape[1], estimator)
            for by, (estimator, chances) in zip(development.criteria.required_by, fitted, strict=True)
        )
        self.label_chances: Floats | None = None  # where prices depend on the label

    @abstractmethod
    def rule(self, prices: Floats) -> Priced:
        """Return the rule with the solver's prices."""

    @abstractmethod
    def answers(self, prices: Floats) -> Array:
        """Return that rule's out-of-fold answers."""

    @abstractmethod
    def utilities(self, rows: Array) -> Floats:
        """Return what each answer is worth to each of these rows."""

    @abstractmethod
    def temperature(self, utilities: Floats) -> float:
        """Return the difference in worth within which the solver lets answers share a row."""

    def on(self, development: Development) -> Self:
        """Return the same menu for these rows under other declarations."""
        menu = copy(self)
        menu.development = replace(self.development, cohort=development.cohort)
        return menu

    def keeps_order(self, prices: Floats) -> bool:
        """Say whether a rule that reads the groups never gives a higher score a lower answer within one."""
        return True

    @property
    def labels(self) -> int:
        """The lines of prices for each group."""
        return 1 if self.label_chances is None else self.label_chances.shape[1]

    def first_line(self, by: tuple[str, ...]) -> int:
        """Return where a grouping's lines of prices begin."""
        earlier = self.memberships[: self.development.criteria.required_by.index(by)]
        return 1 + self.labels * sum(each.groups for each in earlier)

    def tally_of(self, by: tuple[str, ...]) -> Floats:
        """Return a grouping's lines of the tally with no prices. Axes: group, label, answer."""
        groups, first = len(self.development.groupings[by].groups), self.first_line(by)
        return self.plain_tally[first : first + groups * self.labels].reshape(groups, self.labels, -1)

    @cached_property
    def prominence(self) -> Floats:
        """A weight for each row. Half of their sum of 1 is shared evenly among the rows, and half among the groups."""
        by_group = np.sum([share(each, each.sum(axis=0), 0.0).sum(axis=1) for each in self.group_chances], axis=0)
        prominence: Floats = (1 / len(by_group) + by_group / by_group.sum()) / 2
        return prominence

    @cached_property
    def dual(self) -> Dual:
        """The solver's problem, on a sample in which small groups have about as many rows as large ones."""
        wanted = max(SOLVER_CELLS / self.utilities(np.arange(1)).shape[1], LEAST_SOLVER_ROWS)
        chances = np.minimum(self.prominence * wanted, 1.0)
        if len(chances) <= wanted:
            chances[:] = 1.0
        # A systematic sample along the groups and the baseline's answers is closer to all rows than a random one.
        order = np.lexsort([self.baseline.outputs, *(each.codes for each in self.development.required_groupings)])
        rows = order[np.diff(np.floor(np.cumsum(np.r_[0.5, chances[order]]))) > 0]
        weights = self.development.cohort.mass[rows] / chances[rows]
        labels = None if self.label_chances is None else self.label_chances[rows]
        exposed, utilities = exposures([each[rows] for each in self.group_chances], labels), self.utilities(rows)
        return Dual(utilities.T.copy(), exposed.T.copy(), weights / weights.sum(), self.temperature(utilities))

    @cached_property
    def plain_tally(self) -> Floats:
        """The solver's tally with no prices."""
        return self.dual.value_and_tally(np.zeros((len(self.dual.exposures), len(self.dual.utilities))))[1]


class ClassMenu(Menu):
    """Several classes, or the bands of a score. With no prices, each row gets the baseline's answer."""

    def __init__(self, development: Development, baseline: Baseline) -> None:
        super().__init__(development, baseline)
        cohort, is_fixed = development.cohort, development.learner.fixed
        self.is_banded = not cohort.classes
        if cohort.classes:
            self.chances, self.worth = baseline.scores, np.diag(development.class_weights)
            self.worth = self.worth / (self.chances @ self.worth).sum(axis=1).mean()
        else:
            self.chances, self.worth = np.c_[1 - baseline.scores, baseline.scores], self._worth_of_bands()
        if is_fixed:  # the folds' calibrations would blur the very cut-offs that are served
            self.chances = development.inputs.probabilities(baseline.estimator, len(self.worth))
        if development.needs_labels:
            self.label_chances = self.chances

    def _worth_of_bands(self) -> Floats:
        """Each step up is worth the chance of the label, less that chance at the step's cut-off."""
        development = self.development
        at_cut_offs = np.array(development.cohort.cut_offs or [development.threshold])
        if development.learner.fixed:
            at_cut_offs = Inputs(at_cut_offs[:, None], np.zeros(0)).probabilities(self.baseline.estimator)[:, 1]
        steps = np.arange(2)[:, None] - at_cut_offs + TIE
        return np.column_stack([np.zeros(2), steps.cumsum(axis=1)])

    def rule(self, prices: Floats) -> PricedClasses:
        """Return the rule with the solver's prices."""
        ordered = self.development.cohort.ordered
        return PricedClasses(self.baseline.estimator, self.memberships, prices, self.labels > 1, self.worth, ordered)

    def answers(self, prices: Floats) -> Array:
        """Return that rule's out-of-fold classes or bands."""
        return self.rule(prices).answers(self.chances, self.group_chances)

    def utilities(self, rows: Array) -> Floats:
        """Return each answer's worth."""
        return self.rule(np.zeros(0)).worth(self.chances[rows])

    def temperature(self, utilities: Floats) -> float:
        """Return a small share of the usual lead of the best answer."""
        second, best = np.sort(utilities, axis=1)[:, -2:].T
        return SMOOTHING * max(float(np.median(best - second)), 1e-4)

    def keeps_order(self, prices: Floats) -> bool:
        """Only prices that depend on the label can turn a group's bands round."""
        if not (self.is_banded and self.reads_groups and self.labels > 1):
            return True
        rule, scores = self.rule(prices), np.linspace(0, 1, ORDER_CHECKS)
        for cell in np.unique(np.column_stack([g.codes for g in self.development.required_groupings]), axis=0):
            members = [
                one_hot(np.full(len(scores), code), each.groups)
                for code, each in zip(cell, self.memberships, strict=True)
            ]
            if (np.diff(rule.answers(np.c_[1 - scores, scores], members)) < 0).any():
                return False
        return True


class AmountMenu(Menu):
    """A grid of amounts, each worth less the further it is from the baseline's. The rule fills in between them."""

    def __init__(self, development: Development, baseline: Baseline) -> None:
        super().__init__(development, baseline)
        amounts = baseline.scores
        self.deviation = float(amounts.std()) or 1.0
        # Where amounts start at zero, a flat sum would be nothing to the largest and everything to the smallest.
        from_zero = amounts.mean() > 0 and max(amounts.min(), development.labels.min()) >= 0
        self.typical = float(f"{amounts.mean():.3g}") if from_zero else None
        knots, named = self._round_knots(), np.array(development.cohort.cut_offs)
        self.step = float(np.median(np.diff(knots)))
        near = NEXT_TO * self.step
        self.knots = np.unique(steady(np.r_[knots[~np.isin(knots, named)], named - near, named + near]))
        if any(limit.definition.is_loss for limit in development.criteria.limits):
            self.label_chances = between_ends(amounts, self.knots)

    def _round_knots(self) -> Floats:
        """They are written down, so they are round numbers, and the outer ones are not those of the outermost rows."""
        amounts = self.baseline.scores
        tail = min(max(TAIL, self.development.criteria.min_cell / len(amounts)), 0.25)
        low, high = np.quantile(amounts, [tail, 1 - tail])
        # Neither skewed amounts nor a small group far from the rest may leave a long stretch without knots.
        levels = np.linspace(0, 1, QUANTILE_KNOTS)[1:-1]
        weights = self.prominence * (amounts > 0 if self.typical else 1)
        inner = np.quantile(amounts, levels, weights=weights, method="inverted_cdf").clip(low, high)
        knots = np.unique(np.r_[inner, np.linspace(low, high if high > low else low + self.deviation, EVEN_KNOTS)])
        unit = 10 ** np.floor(np.log10(np.median(np.diff(knots))))
        knots = np.round(np.r_[knots[0] - unit / 2, knots[1:-1], knots[-1] + unit / 2] / unit) * unit
        return np.unique(np.maximum(knots, 0) if self.typical else knots)

    def rule(self, prices: Floats) -> PricedAmounts:
        """Return the rule with the solver's prices, which are in variances."""
        prices = prices * self.deviation**2
        return PricedAmounts(
            self.baseline.estimator, self.memberships, prices, self.labels > 1, self.knots, self.typical
        )

    def answers(self, prices: Floats) -> Array:
        """Return that rule's out-of-fold amounts."""
        return self.rule(prices).answers(self.baseline.scores, self.group_chances)

    def utilities(self, rows: Array) -> Floats:
        """Return minus the squared distance of each knot from the baseline's amount, in variances."""
        amounts = np.clip(self.baseline.scores[rows], self.knots[0], self.knots[-1])
        pliancy = np.maximum(self.rule(np.zeros(0)).pliancy(amounts[:, None]), LEAST_PLIANCY)
        utilities: Floats = -(((self.knots - amounts[:, None]) / self.deviation) ** 2) / pliancy
        return utilities

    def temperature(self, utilities: Floats) -> float:
        """Return the temperature at which a row is shared by its two nearest knots."""
        return (self.step / self.deviation) ** 2 / 2
