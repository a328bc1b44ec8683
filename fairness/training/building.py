"""Make the learner that a config describes, and Evenhand's own learner of groups."""

import pkgutil
from collections.abc import Sequence
from typing import Any

import pandas as pd
from scipy import sparse as sparse_matrices
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.utils import get_tags

from fairness.config.schema import ModelConfig
from fairness.constraints import TaskName
from fairness.errors import InputError, did_you_mean
from fairness.training.learners import LEARNERS, Learner, last_step, seeded

MAX_DENSE_CATEGORIES = 64


def make_learner(config: ModelConfig, is_category: Sequence[bool], task: TaskName, seed: int) -> Learner:
    """Return the learner of `model.kind`, behind the encoding that it needs. `is_category` has a flag per feature."""
    estimator = seeded(make_estimator(config, LEARNERS[task]), seed)
    groups = group_learner(is_category, seed, linear=_is_linear(estimator))
    if config.inputs == "raw":
        return LEARNERS[task](estimator, group_estimator=groups)
    dense = _encoder(is_category, sparse=False)
    if config.kind == "gradient_boosting":
        whole = clone(estimator).set_params(categorical_features=_positions(is_category) or None)
    elif config.kind == "random_forest":
        whole = estimator  # trees split codes and missing values as they are
    else:
        encoder = _encoder(is_category, sparse=True) if config.kind == "linear" else dense
        whole = Pipeline([("encode", encoder), ("model", estimator)])
    return LEARNERS[task](whole, dense, estimator, groups)


def group_learner(is_category: Sequence[bool], seed: int, *, linear: bool = False) -> Any:
    """Return the estimator that infers groups from encoded features.

    The user's own may take two classes only, or have class weights and constraints that are meant for the label.
    """
    if linear:
        return make_pipeline(_encoder(is_category, sparse=True), LogisticRegression(max_iter=1000))
    return HistGradientBoostingClassifier(categorical_features=_positions(is_category) or None, random_state=seed)


def group_learner_for(rows: Any, estimator: Any, seed: int) -> Any:
    """Like `group_learner`, for whatever a caller hands to `estimator`: a frame, an array, a sparse matrix or texts."""
    if sparse_matrices.issparse(rows):
        return make_pipeline(MaxAbsScaler(), LogisticRegression(max_iter=1000))
    if isinstance(rows, list | pd.Series):
        return make_pipeline(TfidfVectorizer(max_features=20_000), LogisticRegression(max_iter=1000))
    kinds = [dtype.kind for dtype in pd.DataFrame(rows).infer_objects().dtypes]
    is_text = [kind == "O" for kind in kinds if kind not in "mM"]
    learner = group_learner(sorted(is_text), seed, linear=_is_linear(estimator))
    if set(kinds) <= set("biuf"):
        return learner
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=float("nan"), max_categories=250)
    numbers, texts = (_positions([kind in wanted for kind in kinds]) for wanted in ("biuf", "O"))
    return make_pipeline(ColumnTransformer([("numbers", "passthrough", numbers), ("texts", codes, texts)]), learner)


def reference_learners(rows: Any, *, classify: bool) -> list[Any]:
    """Return unfitted learners, linear and not, that show how well labels can be predicted from such rows."""
    learners = [group_learner_for(rows, kind, 0) for kind in (LogisticRegression(), None)]
    return learners if classify else list(map(_as_regressor, learners))


def _as_regressor(classifier: Any) -> Any:
    if isinstance(classifier, Pipeline):
        return make_pipeline(*(step for _, step in classifier.steps[:-1]), _as_regressor(classifier[-1]))
    if isinstance(classifier, LogisticRegression):
        return Ridge()
    return HistGradientBoostingRegressor(categorical_features=classifier.categorical_features, random_state=0)


def rougher(group_estimator: Any) -> Any:
    """Return a quicker learner of groups, for where it only sets prices and is never served."""
    rough = clone(group_estimator)
    if isinstance(step := last_step(rough), HistGradientBoostingClassifier):
        step.set_params(max_iter=25, learning_rate=0.3)
    return rough


def _is_linear(estimator: Any) -> bool:
    return type(last_step(estimator)).__module__.startswith(("sklearn.linear_model", "sklearn.svm"))


def _positions(flags: Sequence[bool]) -> list[int]:
    return [position for position, flag in enumerate(flags) if flag]


def _encoder(is_category: Sequence[bool], *, sparse: bool) -> Any:
    numeric, categorical = _positions([not flag for flag in is_category]), _positions(is_category)
    fill = SimpleImputer(strategy="mean", add_indicator=True, keep_empty_features=True)
    one_hot = OneHotEncoder(
        handle_unknown="ignore", sparse_output=sparse, max_categories=None if sparse else MAX_DENSE_CATEGORIES
    )
    return ColumnTransformer(
        [("numbers", make_pipeline(fill, StandardScaler()), numeric), ("categories", one_hot, categorical)]
    )


def make_estimator(config: ModelConfig, learner: type[Learner]) -> Any:
    """Return the unfitted estimator of `model.kind` and `model.params`."""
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
            "Check the import path and model.params, and that its package is installed or on PYTHONPATH."
        ) from None
    if not fits_task:
        wanted = learner.estimator_type
        raise InputError(f"model.kind: {config.kind!r} is not a {wanted}. Choose one, or change `task`.")
    return estimator
