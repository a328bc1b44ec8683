"""`FairClassifier`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Self, get_args

import numpy as np
from pydantic import TypeAdapter, ValidationError
from sklearn.base import ClassifierMixin, clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets, type_of_target

from fairness.assessment.criteria import is_adverse
from fairness.assessment.task import CLASSIFICATION
from fairness.config.schema import LevellingDownSetting, ObjectiveSetting
from fairness.constraints import Blanks, Repeats, SensitiveUse
from fairness.data.arrays import Array, Floats
from fairness.errors import InputError, listing
from fairness.estimators.base import FairEstimator, Require, lined_up_arguments
from fairness.mitigation import frontier
from fairness.model.adapters import Oriented
from fairness.model.inputs import weight_keyword
from fairness.training.guards import Guards
from fairness.training.leakage import fitted_parts
from fairness.training.learners import (
    Learner,
    group_learner_for,
    with_class_weights,
    with_encoded_classes,
)
from fairness.training.objectives import ErrorCost, Objective
from fairness.training.own_cut_off import own_threshold


class _OnOwnLabels(Oriented):
    """Fits on the user's own labels, not on 0 and 1, since a fitted part of the estimator knows only those."""

    def __init__(self, estimator: Any, flipped: bool, labels: Array) -> None:
        super().__init__(estimator, flipped)
        self.labels = labels  # the negative and the positive one

    def fit(self, matrix: Any, labels: Array, sample_weight: Floats | None = None) -> Self:
        """Fit a clone of the estimator."""
        weights = {} if sample_weight is None else {str(weight_keyword(self.estimator)): sample_weight}
        self.estimator_ = clone(self.estimator).fit(matrix, self.labels[labels], **weights)
        self.classes_ = np.array([0, 1])
        return self


class FairClassifier(ClassifierMixin, FairEstimator):  # type: ignore[misc]
    """The most accurate binary classifier whose limits hold on new rows at `confidence`.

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
        The positive class; `classes_[1]` by default.
    positive_is
        Whether a positive decision is "favourable" or "adverse" for the person.
    n_jobs
        How many fits run at once.
    max_drawn_share
        The largest share of rows that may be decided by a draw; 0 means never, and 1 any share.
    max_volume_change
        The favourable share stays this near the unmitigated model's. 1 means any share.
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
    # Defaults for earlier pickles, which lack these.
    max_drawn_share: float = 0.05
    max_volume_change: float = 0.05
    levelling_down: LevellingDownSetting = "auto"
    _task = CLASSIFICATION
    _mitigate = staticmethod(frontier.best_classifier)
    __metadata_request__fit = {"sensitive_features": True, "strata": True}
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(
        self,
        X: Any,
        y: Any,
        sensitive_features: Any = None,
        ids: Any = None,
        sample_weight: Any = None,
        strata: Any = None,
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
        """
        if self.sensitive_use not in ("training", "inferred", "prediction"):
            raise InputError(f"sensitive_use is {self.sensitive_use!r}; give 'training', 'inferred' or 'prediction'.")
        guards, adverse = self._guards(), is_adverse(self.positive_is)
        try:
            objective = ErrorCost.of(TypeAdapter(ObjectiveSetting).validate_python(self.objective))
        except ValidationError:
            raise InputError(
                f"objective is {self.objective!r}; give 'accuracy', 'balanced_accuracy', or costs such as "
                "{'false_positive': 1, 'false_negative': 5}."
            ) from None
        given = lined_up_arguments(X, y, sensitive_features, ids, sample_weight, strata)
        target = self._target(given.y)
        check_classification_targets(target)
        classes = np.unique(target)
        if type_of_target(target) != "binary":
            raise InputError(f"Only binary classification is supported. y holds {listing(classes)}; join some.")
        if len(classes) < 2:
            raise InputError(f"y holds only one class, {listing(classes)}. Give rows of both.")
        if self.positive is not None and self.positive not in classes.tolist():
            raise InputError(f"positive is {self.positive!r}, but y holds {listing(classes)}. Name one of those.")
        self._labels: Array = classes[::-1] if self.positive == classes[0] else classes
        labels = (target == self._labels[1]).astype(np.int8)
        if isinstance(self.estimator, FrozenEstimator) and not np.array_equal(self.estimator.classes_, classes):
            raise InputError(
                f"The frozen estimator's classes are {listing(self.estimator.classes_)}, but y holds "
                f"{listing(classes)}. Write the labels as it was fitted on them."
            )
        self._fit(given, labels, objective, self.sensitive_use, adverse, guards)
        self.classes_ = classes
        return self

    def _guards(self) -> Guards:
        for name in ("max_drawn_share", "max_volume_change"):
            if not isinstance(share := getattr(self, name), Real) or not 0 <= float(share) <= 1:
                raise InputError(f"{name} is {share!r}; give a share from 0 to 1, such as 0.05.")
        if self.levelling_down not in get_args(LevellingDownSetting):
            raise InputError(f"levelling_down is {self.levelling_down!r}; give 'auto', 'allow' or 'refuse'.")
        return Guards(self.max_drawn_share, None, self.max_volume_change, self.levelling_down)

    def _learner(self, matrix: Any, labels: Array, objective: Objective) -> tuple[Learner, Objective]:
        assert isinstance(objective, ErrorCost)
        learner, answers = super()._learner(matrix, labels, objective)[0], self._labels.tolist()
        if self._requirements():
            learner = replace(learner, group_estimator=group_learner_for(matrix, self.estimator, self._draw_key))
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
