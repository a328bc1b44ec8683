"""The development rows, cross-fitting on them, and the plain model. Nothing here can see a test row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

from fairness.assessment.engine import Criteria, Groupings
from fairness.assessment.evidence import Decisions, Evidence, Predictions
from fairness.config.schema import SensitiveUse
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.groups import Grouping
from fairness.model.inputs import Inputs
from fairness.model.rules import Average, Rule, Threshold
from fairness.model.threads import run_all
from fairness.training.learners import Learner
from fairness.training.objectives import Objective, Yardstick

T = TypeVar("T")


@dataclass(frozen=True)
class Development:
    inputs: Inputs
    labels: Array
    folds: Ints
    people: Ints | None
    groupings: Groupings
    criteria: Criteria
    learner: Learner
    objective: Objective
    sensitive_use: SensitiveUse
    test_sizes: Mapping[tuple[str, ...], Ints] | None = None  # of the gate's groups; None where there is no gate
    n_jobs: int | None = None

    @property
    def required_groupings(self) -> list[Grouping]:
        return [self.groupings[by] for by in dict.fromkeys(item.by for item in self.criteria.requirements)]

    def unseen_groups(self) -> list[str]:
        """Required groups with no development row, for which a rule at level "prediction" has no answer."""
        return [
            " / ".join(grouping.groups[code])
            for grouping in self.required_groupings
            for code in np.flatnonzero(grouping.sizes() == 0)
        ]

    def evidence(self, outputs: Array, plain: Array) -> Evidence:
        return evidence_of(self.labels, outputs, self.people, plain - self.labels if self.learner.regression else None)

    def yardstick(self, plain: Array) -> Yardstick:
        return Yardstick.of(self.objective, self.labels, plain, self.people, self.criteria.confidence)

    def plain_rule(self, estimator: object) -> Rule:
        if self.learner.regression:
            return Average((estimator,), np.ones(1))
        return Threshold(estimator, self.objective.threshold(self.labels))

    def out_of_fold(self, fit: Callable[[Ints], T], ask: Callable[[T, Ints], Array]) -> Array:
        """Each row's answer from a fit that did not see it. Both callables take row numbers."""
        return self._gather(run_all(self._fold_jobs(fit, ask), self.n_jobs))

    def cross_fit(self, fit: Callable[[Ints], T], ask: Callable[[T, Ints], Array]) -> tuple[T, Array]:
        """The fit on all rows, which is the one to serve, and the out-of-fold answers."""
        jobs: list[Callable[[], object]] = [
            partial(fit, np.arange(len(self.labels))),
            *self._fold_jobs(fit, ask),
        ]
        whole, *answers = run_all(jobs, self.n_jobs)
        return whole, self._gather(answers)  # type: ignore[return-value, arg-type]

    def _fold_jobs(self, fit: Callable[[Ints], T], ask: Callable[[T, Ints], Array]) -> list[Callable[[], Array]]:
        def job(fold: int) -> Array:
            return ask(fit(np.flatnonzero(self.folds != fold)), np.flatnonzero(self.folds == fold))

        return [partial(job, fold) for fold in np.unique(self.folds)]

    def _gather(self, answers: list[Array]) -> Array:
        by_fold = np.concatenate(answers)
        gathered = np.empty_like(by_fold)
        gathered[np.argsort(self.folds, kind="stable")] = by_fold
        return gathered


def evidence_of(labels: Array, outputs: Array, people: Ints | None, reference: Floats | None) -> Evidence:
    """`reference` holds the plain model's out-of-sample errors for regression, and is None otherwise."""
    if reference is None:
        return Decisions(labels, outputs, people)
    return Predictions(labels, outputs, people, reference)


@dataclass(frozen=True)
class CurvePoint:
    limit: float | None
    rule: Rule
    out_of_sample: Array


@dataclass(frozen=True)
class Curve:
    constraint: str
    by: tuple[str, ...]
    points: tuple[CurvePoint, ...]


@dataclass(frozen=True)
class Candidate:
    method: str
    sensitive_use: SensitiveUse
    rule: Rule
    out_of_sample: Array  # its decisions on the development rows, from fits that did not see them
    notes: tuple[str, ...] = ()
    curves: tuple[Curve, ...] = ()
    details: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Baseline:
    candidate: Candidate
    estimator: object
    scores: Floats  # out of sample: P(positive), or the prediction for regression

    @property
    def outputs(self) -> Array:
        return self.candidate.out_of_sample


def train_baseline(development: Development) -> Baseline:
    inputs, labels, learner = development.inputs, development.labels, development.learner

    def scores(estimator: object, rows: Ints) -> Floats:
        held_out = inputs.take(rows)
        return held_out.numbers(estimator) if learner.regression else held_out.probabilities(estimator)[:, 1]

    estimator, out_of_sample = development.cross_fit(
        lambda rows: learner.fit(inputs.take(rows).matrix, labels[rows]), scores
    )
    rule = development.plain_rule(estimator)
    outputs = out_of_sample > rule.threshold if isinstance(rule, Threshold) else out_of_sample
    return Baseline(Candidate("baseline", "none", rule, outputs), estimator, out_of_sample)
