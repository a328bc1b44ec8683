"""The estimator that every method trains, and the scikit-learn pipeline around it."""

import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone, is_classifier, is_regressor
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
from sklearn.utils.validation import has_fit_parameter

from fairness.config.schema import ModelConfig
from fairness.data.arrays import Array, Floats
from fairness.data.features import Feature
from fairness.errors import InputError, NotApplicableError, did_you_mean
from fairness.model.threads import one_thread

MAX_DENSE_CATEGORIES = 64
_BUILT_IN: dict[str, tuple[Any, Any]] = {
    "gradient_boosting": (HistGradientBoostingClassifier(), HistGradientBoostingRegressor()),
    "linear": (LogisticRegression(max_iter=1000), Ridge(tol=1e-8)),
    "random_forest": (RandomForestClassifier(min_samples_leaf=5), RandomForestRegressor(min_samples_leaf=5)),
}


@dataclass(frozen=True)
class Learner:
    estimator: Any
    regression: bool
    # The same in two parts, for a method that works on plain numbers in between.
    dense_encoder: Any = None
    dense_estimator: Any = None

    def weight_name(self) -> str:
        """The keyword that carries sample weights to the final step."""
        prefix, final = "", self.estimator
        while isinstance(final, Pipeline):
            name, final = final.steps[-1]
            prefix += f"{name}__"
        if not has_fit_parameter(final, "sample_weight"):
            raise NotApplicableError(f"{type(final).__name__} takes no sample_weight, which this method needs")
        return f"{prefix}sample_weight"

    def fit(self, matrix: Any, labels: Array, weights: Floats | None = None) -> Any:
        if not self.regression and np.ptp(labels) == 0:
            return DummyClassifier().fit(matrix, labels)
        if weights is None:
            with one_thread():
                return clone(self.estimator).fit(matrix, labels)
        with one_thread(), config_context(enable_metadata_routing=False):
            return clone(self.estimator).fit(matrix, labels, **{self.weight_name(): weights})


def seeded(estimator: Any, seed: int) -> Any:
    """A clone in which every `random_state` that was left open is `seed`."""
    estimator = clone(estimator)
    unset = [name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None]
    return estimator.set_params(**dict.fromkeys(unset, seed))


def make_learner(config: ModelConfig, features: Sequence[Feature], regression: bool, seed: int) -> Learner:
    estimator = seeded(_make_estimator(config, regression), seed)
    categorical = [position for position, feature in enumerate(features) if feature.categories is not None]
    dense = _encoder(features, categorical, sparse=False)
    if config.kind == "gradient_boosting":
        whole = clone(estimator).set_params(categorical_features=categorical or None)
    elif config.kind == "random_forest":
        whole = estimator  # trees split codes and missing values as they are
    else:
        encoder = _encoder(features, categorical, sparse=True) if config.kind == "linear" else dense
        whole = Pipeline([("encode", encoder), ("model", estimator)])
    return Learner(whole, regression, dense, estimator)


def _encoder(features: Sequence[Feature], categorical: list[int], *, sparse: bool) -> Any:
    numeric = [position for position in range(len(features)) if position not in categorical]
    fill = SimpleImputer(strategy="mean", add_indicator=True, keep_empty_features=True)
    one_hot = OneHotEncoder(
        handle_unknown="ignore", sparse_output=sparse, max_categories=None if sparse else MAX_DENSE_CATEGORIES
    )
    return ColumnTransformer(
        [("numbers", make_pipeline(fill, StandardScaler()), numeric), ("categories", one_hot, categorical)]
    )


def _make_estimator(config: ModelConfig, regression: bool) -> Any:
    if config.kind in _BUILT_IN:
        estimator = clone(_BUILT_IN[config.kind][regression])
        for name in config.params.keys() - estimator.get_params().keys():
            hint = did_you_mean(name, estimator.get_params()) or " Remove it."
            raise InputError(f"model.params: {type(estimator).__name__} has no parameter {name!r}.{hint}")
        return estimator.set_params(**config.params)
    try:
        estimator = pkgutil.resolve_name(config.kind)(**config.params)
        fits_task = is_regressor(estimator) if regression else is_classifier(estimator)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"model.kind: cannot make a scikit-learn estimator from {config.kind!r}: {error}. "
            "Check the import path and model.params, and that its package is installed."
        ) from None
    if not fits_task:
        wanted = "regressor" if regression else "classifier"
        raise InputError(f"model.kind: {config.kind!r} is not a {wanted}. Choose one, or change `task`.")
    return estimator
