"""Learners: the user's estimator behind the encoding that it needs, and Evenhand's own estimator of groups."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse as sparse_matrices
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
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.utils import _safe_indexing, get_tags

from fairness.config.schema import ModelConfig
from fairness.constraints import TaskName
from fairness.data.arrays import Array, Floats
from fairness.data.labels import meaning
from fairness.data.values import value_key
from fairness.errors import InputError, did_you_mean, listing
from fairness.model.adapters import Oriented, SomeClasses
from fairness.model.inputs import Inputs, one_thread, weight_keyword
from fairness.model.rules import Average, Bands, CutOff, Likeliest, Mixture, Rule
from fairness.results.assessment import Reason
from fairness.results.reasons import MethodNotApplicableError, reason
from fairness.training.binning import binned_for
from fairness.training.objectives import ClassError, ErrorCost, Objective

MAX_DENSE_CATEGORIES = 64
EARLY_STOPPING_ROWS = 10_000  # from here on, scikit-learn's boosting finds its own size
ROWS_PER_LEAF = 200
_MONOTONIC = ("monotonic_cst", "monotone_constraints")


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
    own_rule: Rule | None = None  # the unmitigated rule of a given model that answers with a band or a class

    built_in: ClassVar[Mapping[str, Any]]  # by `model.kind`
    estimator_type: ClassVar[str]  # as scikit-learn's tags name it

    def __post_init__(self) -> None:
        for name in () if self.fixed else ("estimator", "dense_estimator"):
            object.__setattr__(self, name, _on_one_thread(getattr(self, name)))

    @abstractmethod
    def scores(self, estimator: Any, inputs: Inputs) -> Floats:
        """Return a fitted estimator's chance of the positive label or of each class, or its predicted number."""

    @abstractmethod
    def threshold(self, objective: Objective, labels: Array) -> float | None:
        """Return the score above which a row is selected, or None unless the answer is yes or no."""

    @abstractmethod
    def ensemble(self, estimators: tuple[Any, ...], weights: Floats) -> Rule:
        """Return the rule that combines the predictions of several fitted estimators."""

    def as_fitted(self, estimator: Any, scores: Floats, objective: Objective, labels: Array) -> tuple[Rule, Array]:
        """With no `threshold`: return the rule that uses an estimator as it is, and its outputs for `scores`."""
        return self.ensemble((estimator,), np.ones(1)), scores

    @property
    def can_retrain(self) -> bool:
        """Whether methods that fit it again with weights can use it."""
        return not self.fixed and weight_keyword(self.estimator) is not None

    def weight_name(self) -> str:
        """Return the keyword that carries sample weights to the final step; raise if there is none."""
        if self.fixed:
            raise MethodNotApplicableError(reason("needs_retraining", cause=self.fixed))
        if keyword := weight_keyword(self.estimator):
            return keyword
        raise MethodNotApplicableError(reason("no_sample_weight", estimator=type(last_step(self.estimator)).__name__))

    def fit(self, matrix: Any, labels: Array, weights: Floats | None = None) -> Any:
        """Return a fitted clone of the estimator."""
        if weights is None or (self.fixed and weight_keyword(self.estimator) is None):
            with one_thread():
                return clone(self.estimator).fit(matrix, labels)
        with one_thread(), config_context(enable_metadata_routing=False):
            return clone(self.estimator).fit(
                binned_for(self.estimator, matrix),
                labels,
                **{weight_keyword(self.estimator) or self.weight_name(): weights},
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

    def threshold(self, objective: Objective, labels: Array) -> float | None:
        """Return the threshold that suits the costs of the two errors."""
        assert isinstance(objective, ErrorCost)
        return objective.threshold(labels) if self.plain_threshold is None else self.plain_threshold

    def ensemble(self, estimators: tuple[Any, ...], weights: Floats) -> Rule:
        """Return the rule that draws one estimator's decision."""
        return Mixture(estimators, weights)


@dataclass(frozen=True)
class BandClassifier(Classifier):
    """A learner of yes-or-no labels whose score is cut into bands."""

    cut_offs: tuple[float, ...] = ()  # on the probability, or on the scale of a given score

    @classmethod
    def of(cls, learner: Learner, cut_offs: tuple[float, ...]) -> Self:
        """Return the same learner with these cut-offs in place of its one."""
        own_rule = Bands(cut_offs) if learner.cut_off else None
        return cls(**vars(replace(learner, cut_off=None, plain_threshold=None, own_rule=own_rule)), cut_offs=cut_offs)

    def threshold(self, objective: Objective, labels: Array) -> None:
        """Return None: there are several."""

    def as_fitted(self, estimator: Any, scores: Floats, objective: Objective, labels: Array) -> tuple[Rule, Array]:
        """Return the rule that cuts the probability, and the bands of `scores`."""
        rule = Bands(self.cut_offs, estimator)
        return rule, rule.bands_of(scores)


@dataclass(frozen=True)
class MulticlassClassifier(Learner):
    """A learner of labels that are the codes of so many `classes`."""

    classes: int = 0
    weighs_classes: bool = False  # whether its likeliest class is its answer, whatever the objective

    estimator_type = "classifier"
    built_in = Classifier.built_in

    def fit(self, matrix: Any, labels: Array, weights: Floats | None = None) -> Any:
        """Return a fitted clone of the estimator. A class with one row is left out, since it cannot be stratified."""
        is_learned = np.bincount(labels, minlength=self.classes) > 1
        if self.fixed or is_learned.all():
            return super().fit(matrix, labels, weights)
        if is_learned.sum() < 2:
            return DummyClassifier().fit(matrix, labels)
        rows = np.flatnonzero(is_learned[labels])
        estimator = SomeClasses(with_class_codes(self.estimator, np.flatnonzero(is_learned).tolist()))
        matrix, weights = _safe_indexing(matrix, rows), None if weights is None else weights[rows]
        return Learner.fit(replace(self, estimator=estimator), matrix, labels[rows], weights)

    def scores(self, estimator: Any, inputs: Inputs) -> Floats:
        """Return a column of chances per class."""
        return inputs.probabilities(estimator, self.classes)

    def threshold(self, objective: Objective, labels: Array) -> None:
        """Return None: the answer is a class."""

    def ensemble(self, estimators: tuple[Any, ...], weights: Floats) -> Rule:
        """Refuse: no method mixes classifiers of several classes."""
        raise MethodNotApplicableError(reason("wrong_task", tasks=["classification", "regression"]))

    def answer_weights(self, objective: Objective, labels: Array) -> Floats:
        """Return a weight per class. The unmitigated answer is the class with the highest weight times chance."""
        assert isinstance(objective, ClassError)
        return np.ones(self.classes) if self.weighs_classes else objective.class_weights(labels)

    def as_fitted(self, estimator: Any, scores: Floats, objective: Objective, labels: Array) -> tuple[Rule, Array]:
        """Return the rule that answers with the best class, and its answers for `scores`."""
        rule = Likeliest(estimator, self.answer_weights(objective, labels))
        return rule, rule.classes_of(scores)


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


LEARNERS: dict[TaskName, type[Learner]] = {
    "classification": Classifier,
    "multiclass": MulticlassClassifier,
    "regression": Regressor,
}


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
    return learners if classify else list(map(as_regressor, learners))


def as_regressor(classifier: Any) -> Any:
    """Return the regressor that matches a learner of groups, with as much freedom."""
    if isinstance(classifier, Pipeline):
        return make_pipeline(*(step for _, step in classifier.steps[:-1]), as_regressor(classifier[-1]))
    if isinstance(classifier, LogisticRegression):
        return Ridge()
    kept = "categorical_features", "max_iter", "max_leaf_nodes", "learning_rate", "l2_regularization"
    return HistGradientBoostingRegressor(random_state=0, **{name: getattr(classifier, name) for name in kept})


def sized_group_learner(group_estimator: Any, rows: int, *, rough: bool) -> Any:
    """Return the learner of groups with no more freedom than so many rows bear. A `rough` one only sets prices."""
    sized = clone(group_estimator)
    if isinstance(step := last_step(sized), HistGradientBoostingClassifier):
        # A few long steps estimate groups as well as many short ones, and cost less to fit and to serve.
        step.set_params(
            max_leaf_nodes=int(np.clip(rows // ROWS_PER_LEAF, 4, 31)),
            l2_regularization=10,
            learning_rate=0.3 if rough else 0.25,
            max_iter=25 if rough or rows <= EARLY_STOPPING_ROWS else 40,
        )
    return sized


def _on_one_thread(estimator: Any) -> Any:
    """LightGBM overrides `one_thread` unless it is given `n_jobs`, and its threads then spin on busy cores."""
    params = estimator.get_params() if hasattr(estimator, "get_params") else {}
    parts = {"": estimator} | {f"{name}__": part for name, part in params.items()}
    unset = [
        f"{prefix}n_jobs"
        for prefix, part in parts.items()
        if type(part).__module__.startswith("lightgbm") and params.get(f"{prefix}n_jobs", 1) is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unset, 1)) if unset else estimator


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


def with_encoded_classes(learner: Learner, answers: Sequence[Any], labels: Array) -> Learner:
    """Return the learner with its class weights and monotonic constraints restated for labels encoded as 0 and 1.

    They speak of the user's classes, in sorted order. `answers` are the negative and the positive class.
    """
    settings = _settings(learner.estimator, ("class_weight", "scale_pos_weight", *_MONOTONIC))
    if not settings:
        return learner
    flipped = type(answers[0]) is type(answers[1]) and bool(answers[1] < answers[0])
    classes, order = (answers[::-1], slice(None, None, -1)) if flipped else (answers, slice(None))
    weights = np.ones(2)  # in the order of `classes`
    for name, setting in settings.items():
        if name.endswith("scale_pos_weight"):
            weights[1] *= setting
        elif name.endswith("class_weight") and isinstance(setting, Mapping):
            weights *= _by_position(setting, classes)
        elif name.endswith("class_weight"):  # "balanced"
            weights *= (len(labels) / 2 / np.maximum(np.bincount(labels, minlength=2), 1))[order]

    def encoded(estimator: Any) -> Any:
        estimator = _with_weights_by_position(estimator, lambda own: _by_position(own, classes))
        return Oriented(estimator, flipped=True) if flipped else estimator

    dense = None if learner.dense_estimator is None else encoded(learner.dense_estimator)
    negative, positive = weights[order].tolist()
    return replace(
        learner, estimator=encoded(learner.estimator), dense_estimator=dense, class_weights=(negative, positive)
    )


def with_class_codes(estimator: Any, classes: Sequence[Any]) -> Any:
    """Return a clone whose class weights, which name some of several `classes`, name their positions."""
    keys = list(map(value_key, classes))

    def by_position(weights: Mapping[Any, float]) -> list[float]:
        given = {value_key(name): float(weight) for name, weight in weights.items()}
        return [given.get(key, 1.0) for key in keys]

    return _with_weights_by_position(estimator, by_position)


def for_classes(learner: Learner, classes: Sequence[Any]) -> MulticlassClassifier:
    """Return a learner of `task: multiclass` for labels that are codes into the user's `classes`."""
    assert isinstance(learner, MulticlassClassifier)
    settings = _settings(learner.estimator, ("class_weight",)).values()
    for weights in settings:
        if isinstance(weights, Mapping) and not set(map(value_key, weights)) <= set(map(value_key, classes)):
            raise _unknown_classes(weights, classes)
    estimator = with_class_codes(learner.estimator, classes)
    return replace(learner, estimator=estimator, classes=len(classes), weighs_classes=bool(settings))


def _with_weights_by_position(estimator: Any, restated: Callable[[Mapping[Any, float]], list[float]]) -> Any:
    named = _settings(estimator, ("class_weight",)).items()
    return clone(estimator).set_params(
        **{key: dict(enumerate(restated(own))) for key, own in named if isinstance(own, Mapping)}
    )


def is_balanced(learner: Learner) -> bool:
    """Return whether the learner's own settings give each class the same weight in all."""
    return "balanced" in map(str, _settings(learner.estimator, ("class_weight",)).values())


def with_class_weights(learner: Learner, objective: ErrorCost) -> tuple[Learner, ErrorCost]:
    """Make a learner's class weights the costs of its errors, unless the user set another objective than accuracy.

    Otherwise mitigation, in search of accuracy, would undo them.
    """
    negative, positive = learner.class_weights
    if negative == positive or objective.metric != "accuracy":
        return learner, objective
    costs = replace(objective, metric="cost", false_positive=negative, false_negative=positive, source="class_weights")
    if is_balanced(learner):
        costs = replace(objective, metric="balanced_accuracy")
    return replace(learner, plain_threshold=learner.plain_threshold or 0.5), costs


def is_monotonic(learner: Learner) -> bool:
    """Return whether the learner has monotonic constraints."""
    return bool(_settings(_unfrozen(learner.estimator), _MONOTONIC))


def _unfrozen(estimator: Any) -> Any:
    """A FrozenEstimator does not list the settings of what it holds."""
    while isinstance(estimator, Oriented | FrozenEstimator):
        estimator = estimator.estimator
    return estimator


def _settings(estimator: Any, endings: tuple[str, ...]) -> dict[str, Any]:
    return {name: own for name, own in estimator.get_params().items() if name.endswith(endings) and own is not None}


def _by_position(weights: Mapping[Any, float], classes: Sequence[Any]) -> list[float]:
    given = {meaning(value_key(key)): float(weight) for key, weight in weights.items()}
    keys = [meaning(value_key(name)) for name in classes]
    if set(given) <= set(keys):
        return [given.get(key, 1.0) for key in keys]
    if set(given) <= {False, True}:  # 0 and 1, as the learner would need them for labels that are text
        return [given.get(key, 1.0) for key in (False, True)]
    raise _unknown_classes(weights, classes)


def _unknown_classes(weights: Mapping[Any, float], classes: Sequence[Any]) -> InputError:
    return InputError(
        f"class_weight names {listing(weights)}, but the label's classes are {listing(classes)}. Use those."
    )
