"""The estimator that every method trains, and the scikit-learn pipeline around it."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from fairness.config.schema import ModelConfig
from fairness.constraints import TaskName
from fairness.data.arrays import Array, Floats
from fairness.data.features import Feature
from fairness.errors import InputError, NotApplicableError, did_you_mean
from fairness.model.inputs import Inputs
from fairness.model.rules import Average, Mixture, Rule
from fairness.model.threads import one_thread
from fairness.training.objectives import ErrorCost, Objective

MAX_DENSE_CATEGORIES = 64


@dataclass(frozen=True)
class Learner(ABC):
    """An unfitted estimator that takes the encoded features, and what to make of a fitted one."""

    estimator: Any
    # The same in two parts, for a method that works on plain numbers in between.
    dense_encoder: Any = None
    dense_estimator: Any = None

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

    def weight_name(self) -> str:
        """Return the keyword that carries sample weights to the final step; raise NotApplicableError if none."""
        prefix, final = "", self.estimator
        while isinstance(final, Pipeline):
            name, final = final.steps[-1]
            prefix += f"{name}__"
        if not has_fit_parameter(final, "sample_weight"):
            raise NotApplicableError(f"{type(final).__name__} takes no sample_weight, which this method needs")
        return f"{prefix}sample_weight"

    def fit(self, matrix: Any, labels: Array, weights: Floats | None = None) -> Any:
        """Return a fitted clone of the estimator."""
        if weights is None:
            with one_thread():
                return clone(self.estimator).fit(matrix, labels)
        with one_thread(), config_context(enable_metadata_routing=False):
            return clone(self.estimator).fit(matrix, labels, **{self.weight_name(): weights})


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
        return objective.threshold(labels)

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


def seeded(estimator: Any, seed: int) -> Any:
    """A clone in which every `random_state` that was left open is `seed`."""
    estimator = clone(estimator)
    unset = [name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None]
    return estimator.set_params(**dict.fromkeys(unset, seed))


def make_learner(config: ModelConfig, features: Sequence[Feature], task: TaskName, seed: int) -> Learner:
    """Return the learner that a config's `model` section describes, behind the encoding that it needs."""
    estimator = seeded(_make_estimator(config, LEARNERS[task]), seed)
    categorical = [position for position, feature in enumerate(features) if feature.categories is not None]
    dense = _encoder(features, categorical, sparse=False)
    if config.kind == "gradient_boosting":
        whole = clone(estimator).set_params(categorical_features=categorical or None)
    elif config.kind == "random_forest":
        whole = estimator  # trees split codes and missing values as they are
    else:
        encoder = _encoder(features, categorical, sparse=True) if config.kind == "linear" else dense
        whole = Pipeline([("encode", encoder), ("model", estimator)])
    return LEARNERS[task](whole, dense, estimator)


def _encoder(features: Sequence[Feature], categorical: list[int], *, sparse: bool) -> Any:
    numeric = [position for position in range(len(features)) if position not in categorical]
    fill = SimpleImputer(strategy="mean", add_indicator=True, keep_empty_features=True)
    one_hot = OneHotEncoder(
        handle_unknown="ignore", sparse_output=sparse, max_categories=None if sparse else MAX_DENSE_CATEGORIES
    )
    return ColumnTransformer(
        [("numbers", make_pipeline(fill, StandardScaler()), numeric), ("categories", one_hot, categorical)]
    )


def _make_estimator(config: ModelConfig, learner: type[Learner]) -> Any:
    if config.kind in learner.built_in:
        estimator = clone(learner.built_in[config.kind])
        for name in config.params.keys() - estimator.get_params().keys():
            hint = did_you_mean(name, estimator.get_params()) or " Remove it."
            raise InputError(f"model.params: {type(estimator).__name__} has no parameter {name!r}.{hint}")
        return estimator.set_params(**config.params)
    try:
        estimator = pkgutil.resolve_name(config.kind)(**config.params)
        fits_task = get_tags(estimator).estimator_type == learner.estimator_type
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"model.kind: cannot make a scikit-learn estimator from {config.kind!r}: {error}. "
            "Check the import path and model.params, and that its package is installed."
        ) from None
    if not fits_task:
        wanted = learner.estimator_type
        raise InputError(f"model.kind: {config.kind!r} is not a {wanted}. Choose one, or change `task`.")
    return estimator
