"""The estimator that every method trains, and the scikit-learn pipeline around it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline

from fairness.constraints import TaskName
from fairness.data.arrays import Array, Floats
from fairness.model.adapters import Oriented
from fairness.model.inputs import Inputs, one_thread, weight_keyword
from fairness.model.rules import Average, CutOff, Mixture, Rule
from fairness.results.assessment import Reason
from fairness.results.method_notes import MethodNotApplicableError, note
from fairness.training.objectives import ErrorCost, Objective


@dataclass(frozen=True)
class Learner(ABC):
    """An unfitted estimator that takes the encoded features, and what to make of a fitted one."""

    estimator: Any
    # The same in two parts, for a method that works on plain numbers in between.
    dense_encoder: Any = None
    dense_estimator: Any = None
    group_estimator: Any = None  # Evenhand's own, which infers groups from the encoded features
    fixed: Reason | None = None  # why the model cannot be retrained, if it is fitted already
    cut_off: CutOff | None = None  # the unmitigated rule on a given score
    plain_threshold: float | None = None  # the user's cut-off on the probability, in place of the objective's
    class_weights: tuple[float, float] = (1.0, 1.0)  # those that the estimator applies by itself
    reads_sensitive: bool = False  # a sensitive column is among the model's own inputs

    built_in: ClassVar[Mapping[str, Any]]  # by `model.kind`
    estimator_type: ClassVar[str]  # as scikit-learn's tags name it

    @abstractmethod
    def scores(self, estimator: Any, inputs: Inputs) -> Floats:
        """Return a fitted estimator's chance of the positive label, or its predicted number, for each row."""

    @abstractmethod
    def threshold(self, objective: Objective, labels: Array) -> float | None:
        """Return the score above which a row is selected, or None where the score is itself the prediction."""

    @abstractmethod
    def ensemble(self, estimators: tuple[Any, ...], weights: Floats) -> Rule:
        """Return the rule that combines the predictions of several fitted estimators."""

    @property
    def can_retrain(self) -> bool:
        """Whether methods that fit it again with weights can use it."""
        return not self.fixed and weight_keyword(self.estimator) is not None

    def weight_name(self) -> str:
        """Return the keyword that carries sample weights to the final step; raise if there is none."""
        if self.fixed:
            raise MethodNotApplicableError(note("needs_retraining", cause=self.fixed))
        if keyword := weight_keyword(self.estimator):
            return keyword
        raise MethodNotApplicableError(note("no_sample_weight", estimator=type(last_step(self.estimator)).__name__))

    def fit(self, matrix: Any, labels: Array, weights: Floats | None = None) -> Any:
        """Return a fitted clone of the estimator."""
        if weights is None or (self.fixed and weight_keyword(self.estimator) is None):
            with one_thread():
                return clone(self.estimator).fit(matrix, labels)
        with one_thread(), config_context(enable_metadata_routing=False):
            return clone(self.estimator).fit(
                matrix, labels, **{weight_keyword(self.estimator) or self.weight_name(): weights}
            )


class Classifier(Learner):
    """A learner of yes-or-no labels."""

    estimator_type = "classifier"
    built_in = {
        "gradient_boosting": HistGradientBoostingClassifier(),
        "linear": LogisticRegression(max_iter=1000),
        "random_forest": RandomForestClassifier(min_samples_leaf=5),
    }

    def fit(self, matrix: Any, labels: Array, weights: Floats | None = None) -> Any:
        """Return a fitted clone of the estimator, or a constant where the rows have one label only."""
        if np.ptp(labels) == 0:
            return DummyClassifier().fit(matrix, labels)
        return super().fit(matrix, labels, weights)

    def scores(self, estimator: Any, inputs: Inputs) -> Floats:
        """Return the chance of the positive label."""
        return inputs.probabilities(estimator)[:, 1]

    def threshold(self, objective: Objective, labels: Array) -> float:
        """Return the threshold that suits the costs of the two errors."""
        assert isinstance(objective, ErrorCost)
        return objective.threshold(labels) if self.plain_threshold is None else self.plain_threshold

    def ensemble(self, estimators: tuple[Any, ...], weights: Floats) -> Rule:
        """Return the rule that draws one estimator's decision."""
        return Mixture(estimators, weights)


class Regressor(Learner):
    """A learner of numbers."""

    estimator_type = "regressor"
    built_in = {
        "gradient_boosting": HistGradientBoostingRegressor(),
        "linear": Ridge(tol=1e-8),
        "random_forest": RandomForestRegressor(min_samples_leaf=5),
    }

    def scores(self, estimator: Any, inputs: Inputs) -> Floats:
        """Return the predicted numbers."""
        return inputs.numbers(estimator)

    def threshold(self, objective: Objective, labels: Array) -> None:
        """Return None: a regressor's score is its prediction."""

    def ensemble(self, estimators: tuple[Any, ...], weights: Floats) -> Rule:
        """Return the rule that averages the estimators."""
        return Average(estimators, weights)


LEARNERS: dict[TaskName, type[Learner]] = {"classification": Classifier, "regression": Regressor}


def last_step(estimator: Any) -> Any:
    """Return the estimator that does the learning, inside any pipelines."""
    while isinstance(estimator, Pipeline | Oriented):
        estimator = estimator.steps[-1][1] if isinstance(estimator, Pipeline) else estimator.estimator
    return estimator


def seeded(estimator: Any, seed: int) -> Any:
    """A clone in which every `random_state` that was left open is `seed`."""
    estimator = clone(estimator)
    unset = [name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None]
    return estimator.set_params(**dict.fromkeys(unset, seed))
