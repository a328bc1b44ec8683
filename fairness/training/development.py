"""The development rows, and cross-fitting on them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from fairness.assessment.criteria import Criteria
from fairness.assessment.evidence import Evidence
from fairness.assessment.observations import Observations
from fairness.constraints import SensitiveUse
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.groups import Grouping, Groupings
from fairness.model.inputs import Inputs
from fairness.model.rules import Rule, Threshold
from fairness.model.threads import run_all
from fairness.training.learners import Learner
from fairness.training.objectives import ErrorCost, Objective, SkillScore

T = TypeVar("T")


@dataclass(frozen=True)
class Development:
    """All that a method may use: the labelled rows that are not test rows, and what to fit on them."""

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
        """The groupings that some requirement names."""
        return [self.groupings[by] for by in self.criteria.required_by]

    def unseen_groups(self) -> list[str]:
        """Required groups with no development row, for which a rule at level "prediction" has no answer."""
        return [
            " / ".join(grouping.groups[code])
            for grouping in self.required_groupings
            for code in np.flatnonzero(grouping.sizes() == 0)
        ]

    @property
    def error_costs(self) -> tuple[float, float]:
        """A classifier's cost of a false positive and of a false negative."""
        assert isinstance(self.objective, ErrorCost)
        return self.objective.error_costs(self.labels)

    @property
    def threshold(self) -> float | None:
        """The score above which an unmitigated classifier selects a row; None for a regressor."""
        return self.learner.threshold(self.objective, self.labels)

    def errors(self, outputs: Array) -> Floats:
        """Return each output minus its label."""
        return np.subtract(outputs, self.labels, dtype=float)

    def evidence(self, outputs: Array, baseline: Array) -> Evidence:
        """Return the evidence in out-of-sample `outputs`. The `baseline`'s outputs set a loss's cap."""
        observations = Observations(self.labels, outputs, self.people, reference_errors=self.errors(baseline))
        return self.criteria.task.evidence(observations)

    def skill_score(self, baseline: Array) -> SkillScore:
        """Return the scale from the best constant to the `baseline`'s out-of-sample outputs."""
        return SkillScore.of(self.objective, self.labels, baseline, self.people, self.criteria.confidence)

    def plain_rule(self, estimator: object) -> Rule:
        """Return the rule that uses a fitted estimator as it is."""
        if (threshold := self.threshold) is None:
            return self.learner.ensemble((estimator,), np.ones(1))
        return Threshold(estimator, threshold)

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
