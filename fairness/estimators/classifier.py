"""`FairClassifier`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError
from sklearn.base import ClassifierMixin, clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets

from fairness.assessment.task import CLASSIFICATION, MULTICLASS
from fairness.config.schema import LevellingDownSetting, ObjectiveSetting
from fairness.constraints import Blanks, Repeats, SensitiveUse
from fairness.data.arrays import Array, Floats
from fairness.data.labels import MAX_CLASSES
from fairness.data.values import spelling
from fairness.errors import InputError, listing
from fairness.estimators.base import FairEstimator, Require, Target, lined_up_arguments
from fairness.model.adapters import Oriented
from fairness.model.inputs import weight_keyword
from fairness.training.leakage import fitted_parts
from fairness.training.learners import (
    Learner,
    MulticlassClassifier,
    for_classes,
    is_balanced,
    with_class_weights,
    with_encoded_classes,
)
from fairness.training.objectives import ClassError, ErrorCost, Objective
from fairness.training.own_cut_off import own_threshold


class _OnOwnLabels(Oriented):
    """Fits on the user's own labels, not on their codes, since a fitted part of the estimator knows only those."""

    def __init__(self, estimator: Any, flipped: bool, labels: Array) -> None:
        super().__init__(estimator, flipped)
        self.labels = labels  # in the order of their codes

    def fit(self, matrix: Any, labels: Array, sample_weight: Floats | None = None) -> Self:
        """Fit a clone of the estimator."""
        keyword = weight_keyword(self.estimator)
        weights = {} if sample_weight is None or keyword is None else {keyword: sample_weight}
        self.estimator_ = clone(self.estimator).fit(matrix, self.labels[labels], **weights)
        self.classes_ = np.array([self.labels.tolist().index(each) for each in self.estimator_.classes_.tolist()])
        self.classes_ = self.classes_[::-1] if self.flipped else self.classes_
        return self


class FairClassifier(ClassifierMixin, FairEstimator):  # type: ignore[misc]
    """The most accurate classifier whose limits hold on new rows at `confidence`.

    Parameters
    ----------
    estimator
        Any scikit-learn classifier or pipeline; histogram gradient boosting by default. A `FrozenEstimator` is
        used as it is, wherever it sits, and must not have been fitted on these rows.
    require
        The limits, as under `require` in a config. `by` names columns of `sensitive_features`.
    sensitive_use
        At "training" the model is the estimator itself, fitted on other weights; it must take `sample_weight`. At
        "inferred" it estimates a row's group from `X`. At "prediction" it reads the group, so `predict` and `score`
        need `sensitive_features` too.
    confidence
        The chance with which the limits should hold on new rows.
    random_state
        Seeds the estimator, the folds and the draws.
    objective
        "accuracy", "balanced_accuracy", or costs such as ``{"false_positive": 1, "false_negative": 5}``.
    positive
        The positive one of two classes; `classes_[1]` by default.
    order
        Three classes or more, from the most favourable to the least. The limits then hold at each boundary between
        them, and without it for each class against the rest.
    positive_is
        Whether a positive decision is "favourable" or "adverse" for the person.
    n_jobs
        How many fits run at once.
    max_drawn_share
        The largest share of rows that may be decided by a draw; 0 means never, and 1 any share.
    max_volume_change
        The favourable share, or that of each class, stays this near the unmitigated model's. 1 means any share.
    levelling_down
        Whether a gap may narrow with no gain for the worst-off group: "allow", "refuse", or "auto", which refuses it
        for the parities of selection.
    repeats
        Whether identical rows are "copies", which count once, or different "people". Under "auto" every row counts,
        but the limits must also hold if rows that look like copies are.
    blanks
        Under "worst_case", a missing group or stratum counts the way that is worst for the limits. "at_random" and
        "sampled" declare otherwise, as in `assess`.
    keep_groups
        Words for "not stated", such as "Unknown", that are a group. By default their rows have none, which
        `report_["repairs"]` says.

    Attributes
    ----------
    report_
        Whether the limits are `assured`, out-of-sample scores beside the baseline's, the share of rows decided by a
        draw, what each level of confidence would cost (`confidence_costs`), and any `notes`, which are also raised as
        a `LimitWarning`. `reasons` has the notes as codes with data. A limit on precision is never assured.
    estimator_
        The estimator, fitted with no mitigation.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LogisticRegression
    >>> rng = np.random.default_rng(0)
    >>> male = rng.random(5000) < 0.5
    >>> X = rng.normal(size=(5000, 2)) + np.c_[0 * male, 2 * male]
    >>> y = 2 * X[:, 0] + male + rng.normal(size=5000) > 0.5
    >>> require = [{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.05}]
    >>> model = FairClassifier(LogisticRegression(), require).fit(X, y, sensitive_features={"sex": male})
    >>> model.report_["assured"], model.predict([[2, 0], [-2, 0]]).tolist()
    (True, [True, False])
    """

    _default = HistGradientBoostingClassifier
    order: Sequence[Any] | None = None  # for earlier pickles
    __metadata_request__fit = {"sensitive_features": True, "strata": True, "group_probabilities": True}
    __metadata_request__predict = {"sensitive_features": True}
    __metadata_request__score = {"sensitive_features": True}

    def __init__(
        self,
        estimator: Any = None,
        require: Require = None,
        sensitive_use: SensitiveUse = "inferred",
        confidence: float = 0.95,
        random_state: Any = 0,
        *,
        objective: str | Mapping[str, float] = "accuracy",
        positive: Any = None,
        positive_is: str = "favourable",
        n_jobs: int | None = None,
        max_drawn_share: float = 0.05,
        repeats: Repeats = "auto",
        blanks: Blanks = "worst_case",
        max_volume_change: float = 0.05,
        levelling_down: LevellingDownSetting = "auto",
        keep_groups: str | Sequence[str] | None = None,
        order: Sequence[Any] | None = None,
    ) -> None:
        self.estimator = estimator
        self.require = require
        self.sensitive_use = sensitive_use
        self.confidence = confidence
        self.random_state = random_state
        self.objective = objective
        self.positive = positive
        self.positive_is = positive_is
        self.n_jobs = n_jobs
        self.max_drawn_share = max_drawn_share
        self.repeats = repeats
        self.blanks = blanks
        self.max_volume_change = max_volume_change
        self.levelling_down = levelling_down
        self.keep_groups = keep_groups
        self.order = order

    def fit(
        self,
        X: Any,
        y: Any,
        sensitive_features: Any = None,
        ids: Any = None,
        sample_weight: Any = None,
        strata: Any = None,
        group_probabilities: Any = None,
    ) -> Self:
        """Fit the estimator, and find the most accurate rule on its scores that meets `require`.

        Parameters
        ----------
        X, y
            As the estimator takes them. `X` should not hold the sensitive columns.
        sensitive_features
            One column, or a frame with the columns that `require` names.
        ids
            Identifies people who have several rows.
        sample_weight
            How many people each row stands for, on any scale.
        strata
            A frame with the columns that `within` names. `predict` does not need them.
        group_probabilities
            A frame with a column for each group, or a mapping from sensitive columns to such frames.
            `sensitive_features` then holds any true answers. Cross-validation cuts no mapping into folds, so there give
            the frame, or for several columns `pd.concat(mapping, axis=1)`. `predict` does not need them.
        """
        try:
            objective = ErrorCost.of(TypeAdapter(ObjectiveSetting).validate_python(self.objective))
        except ValidationError:
            raise InputError(
                f"objective is {self.objective!r}; give 'accuracy', 'balanced_accuracy', or costs such as "
                "{'false_positive': 1, 'false_negative': 5}."
            ) from None
        given = lined_up_arguments(X, y, sensitive_features, ids, sample_weight, strata, group_probabilities)
        target = self._target(given.y)
        check_classification_targets(target)
        classes = np.unique(target)
        if len(classes) < 2:
            raise InputError(f"y holds only one class, {listing(classes)}. Give rows of both.")
        if isinstance(self.estimator, FrozenEstimator) and not np.array_equal(self.estimator.classes_, classes):
            raise InputError(
                f"The frozen estimator's classes are {listing(self.estimator.classes_)}, but y holds "
                f"{listing(classes)}. Write the labels as it was fitted on them."
            )
        self._fit(given, (self._two_classes if len(classes) == 2 else self._several)(target, classes, objective))
        self.classes_ = classes
        return self

    def _two_classes(self, target: Array, classes: Array, objective: ErrorCost) -> Target:
        if self.order is not None:
            raise InputError("order is for three classes or more. For two, name the positive one.")
        if self.positive is not None and self.positive not in classes.tolist():
            raise InputError(f"positive is {self.positive!r}, but y holds {listing(classes)}. Name one of those.")
        self._labels: Array = classes[::-1] if self.positive == classes[0] else classes
        return Target(CLASSIFICATION, (target == self._labels[1]).astype(np.int8), objective)

    def _several(self, target: Array, classes: Array, objective: ErrorCost) -> Target:
        if self.positive is not None or self.positive_is != "favourable" or objective.metric == "cost":
            raise InputError(
                "positive, positive_is and the costs of two errors are for two classes, and y holds "
                f"{listing(classes)}. Remove them, and give any order of the classes; or join classes into two."
            )
        if len(classes) > MAX_CLASSES:
            raise InputError(f"y holds {len(classes):,} classes; the limit is {MAX_CLASSES}. Join the rare ones.")
        order = classes.tolist() if self.order is None else list(self.order)
        if len(order) != len(classes) or set(order) != set(classes.tolist()):
            raise InputError(f"order is {listing(order)}, but y holds {listing(classes)}. Name each class once.")
        self._labels = classes[[classes.tolist().index(each) for each in order]]
        labels, names = pd.Index(self._labels).get_indexer(pd.Index(target)), tuple(map(spelling, order))
        return Target(MULTICLASS, labels, ClassError(objective.metric, len(classes)), names, self.order is not None)

    def _learner(self, matrix: Any, target: Target) -> tuple[Learner, Objective]:
        (learner, objective), answers, labels = super()._learner(matrix, target), self._labels.tolist(), target.labels
        if not isinstance(objective, ErrorCost):
            objective = replace(objective, metric="balanced_accuracy") if is_balanced(learner) else objective
            if not learner.fixed and not fitted_parts(learner.estimator):
                return for_classes(learner, answers), objective
            # Like a given model of an audit, it keeps its own answers, whatever the objective.
            own = _OnOwnLabels(learner.estimator, False, self._labels)
            return MulticlassClassifier(own, fixed=learner.fixed, classes=len(answers), weighs_classes=True), objective
        flipped = answers[1] < answers[0]
        threshold = own_threshold(self.estimator, matrix, self._labels[labels], self._labels[1], self._draw_key)
        if threshold is not None:
            learner = replace(learner, plain_threshold=threshold)
            objective = objective.implied_by(threshold) if objective.metric == "accuracy" else objective
        if learner.fixed:
            return replace(learner, estimator=Oriented(self.estimator, flipped)), objective
        prepared, objective = with_class_weights(with_encoded_classes(learner, answers, labels), objective)
        if fitted_parts(learner.estimator):
            prepared = replace(prepared, estimator=_OnOwnLabels(learner.estimator, flipped, self._labels))
        return prepared, objective

    def predict(self, X: Any, sensitive_features: Any = None) -> Array:
        """Return each row's class. `sensitive_features` is read only at level "prediction"."""
        decisions = self._predict(X, sensitive_features)
        labels: Array = self._labels[decisions.astype(int)]
        return labels

    def score(self, X: Any, y: Any, sample_weight: Any = None, sensitive_features: Any = None) -> float:
        """Return the accuracy of `predict` on these rows."""
        return float(accuracy_score(y, self.predict(X, sensitive_features), sample_weight=sample_weight))
