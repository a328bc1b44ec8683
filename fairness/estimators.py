"""The frontier method as scikit-learn estimators."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, RegressorMixin, is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from fairness.assessment.criteria import Criteria, is_adverse, parse_requirements
from fairness.assessment.task import CLASSIFICATION, REGRESSION, Task
from fairness.config.schema import ObjectiveSetting
from fairness.constraints import SensitiveUse
from fairness.data.arrays import Array
from fairness.data.columns import aligned, as_column, as_frame
from fairness.data.groups import Groupings, group_frame, known_group_codes, with_intersections
from fairness.data.hashing import hash_rows, uniform, with_occurrence
from fairness.data.labels import person_codes
from fairness.data.splits import FOLDS
from fairness.data.values import find_column
from fairness.errors import InputError, LimitWarning, NotApplicableError, listing
from fairness.mitigation import frontier
from fairness.model.inputs import Inputs
from fairness.training.candidates import Baseline, Candidate, train_baseline
from fairness.training.development import Development
from fairness.training.learners import LEARNERS, seeded
from fairness.training.objectives import ErrorCost, MeanLoss, Objective

Require = Sequence[Mapping[str, object]] | Mapping[str, object] | None


class _Given(NamedTuple):
    """The arguments of `fit`, with their rows lined up."""

    X: Any
    y: Any
    sensitive_features: Any
    ids: Any


class _FairEstimator(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    estimator: Any
    require: Require
    confidence: float
    random_state: Any
    n_jobs: int | None
    _default: ClassVar[Any]
    _task: ClassVar[Task]
    _mitigate: Callable[[Development, Baseline, bool], list[Candidate]]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(self._inner()).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags

    def _inner(self) -> Any:
        return self._default() if self.estimator is None else self.estimator

    def _matrix(self, X: Any, reset: bool) -> Any:
        """Frames and texts go to the estimator as they are, since it may be a pipeline that selects columns."""
        if isinstance(X, pd.DataFrame | pd.Series) or (isinstance(X, list) and X and isinstance(X[0], str)):
            return validate_data(self, X, reset=reset, skip_check_array=True, ensure_2d=isinstance(X, pd.DataFrame))
        return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite=False)

    def _target(self, y: Any) -> Array:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        target: Array = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        return target

    def _fit(self, given: _Given, labels: Array, objective: Objective, use: SensitiveUse, adverse: bool) -> None:
        matrix = self._matrix(given.X, reset=True)
        if len(labels) < FOLDS:
            raise InputError(f"Cross-fitting needs {FOLDS} rows or more; got n_samples={len(labels)}.")
        criteria, groupings = self._criteria(given, adverse)
        named = {name for by in groupings for name in by} & set(getattr(self, "feature_names_in_", ()))
        if named and use != "prediction":
            warnings.warn(
                f"X holds the sensitive column {listing(named)}, so the model uses it to predict.",
                stacklevel=3,
            )
        seed = self.random_state
        self._draw_key = int(seed if isinstance(seed, int) else check_random_state(seed).randint(2**31))
        hashes = hash_rows(matrix)
        people = None if given.ids is None else person_codes(as_column(given.ids, "ids"))
        inputs = Inputs(matrix, uniform(hashes, "draw", self._draw_key), {by: g.codes for by, g in groupings.items()})
        learner = LEARNERS[self._task.name](seeded(self._inner(), self._draw_key))
        folds = _folds(hashes, labels if is_classifier(self) else None, people, self._draw_key)
        development = Development(
            inputs, labels, folds, people, groupings, criteria, learner, objective, use, n_jobs=self.n_jobs
        )
        baseline = train_baseline(development)
        candidate = baseline.candidate
        if criteria.requirements:
            try:
                [candidate] = self._mitigate(development, baseline, False)
            except NotApplicableError as error:
                raise InputError(f"{error}. Choose an estimator that does.") from None
        self._rule = candidate.rule
        self._groups = {g.by: g.groups for g in development.required_groupings if use == "prediction"}
        self.estimator_ = baseline.estimator
        self.report_ = {
            "assured": True,
            **candidate.details.to_dict(),
            "notes": list(candidate.notes),
            "drawn_share": float(candidate.rule.drawn(inputs).mean()),
            "baseline": objective.scores(labels, baseline.outputs).to_dict(),
            **objective.scores(labels, candidate.out_of_sample).to_dict(),
        }
        if candidate.notes:
            warnings.warn(" ".join(candidate.notes), LimitWarning, stacklevel=3)

    def _criteria(self, given: _Given, adverse: bool) -> tuple[Criteria, Groupings]:
        items = self._requirements()
        if not items:
            if given.sensitive_features is not None:
                raise InputError("sensitive_features were given but `require` is empty. Say which limits to meet.")
            return Criteria(self._task, (), self.confidence), {}
        if given.sensitive_features is None:
            raise InputError(
                "fit needs sensitive_features= to meet `require`. In a Pipeline or a search, turn on "
                "sklearn.set_config(enable_metadata_routing=True) and pass it to the outer fit."
            )
        frame = as_frame(given.sensitive_features, parse_requirements(items, None)[0].by[0])
        criteria = Criteria(self._task, parse_requirements(items, list(frame.columns)), self.confidence, adverse)
        names = dict.fromkeys(name for by in criteria.required_by for name in by)
        return criteria, with_intersections(group_frame(frame[list(names)], {}), criteria.required_by)

    def _requirements(self) -> list[Mapping[str, object]]:
        return [self.require] if isinstance(self.require, Mapping) else list(self.require or ())

    def _predict(self, X: Any, sensitive_features: Any = None) -> Array:
        check_is_fitted(self)
        groups = {}
        if self._groups:
            if sensitive_features is None:
                raise InputError('At sensitive_use="prediction", predict needs sensitive_features=.')
            lined_up = aligned({"X": X, "sensitive_features": sensitive_features})["sensitive_features"]
            frame = as_frame(lined_up, next(iter(self._groups))[0])
            for by, known in self._groups.items():
                values = {name: frame[find_column(name, frame.columns, "in sensitive_features")] for name in by}
                groups[by] = known_group_codes(by, known, values, {})
        matrix = self._matrix(X, reset=False)
        return self._rule.predict(Inputs(matrix, uniform(hash_rows(matrix), "draw", self._draw_key), groups))


class FairClassifier(ClassifierMixin, _FairEstimator):  # type: ignore[misc]
    """The most accurate binary classifier whose limits hold on new rows at `confidence`.

    Parameters
    ----------
    estimator
        Any scikit-learn classifier or pipeline; histogram gradient boosting by default.
    require
        The limits, as under `require` in a config. `by` names columns of `sensitive_features`.
    sensitive_use
        At "inferred" the model estimates a row's group from `X`. At "prediction" it reads the group, so `predict`
        and `score` need `sensitive_features` too.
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

    Attributes
    ----------
    report_
        Whether the limits are `assured`, out-of-sample scores beside the baseline's, the share of rows decided by a
        draw, and any `notes`, which are also raised as a `LimitWarning`.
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
    _task = CLASSIFICATION
    _mitigate = staticmethod(frontier.fit_classifier)
    __metadata_request__fit = {"sensitive_features": True}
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, sensitive_features: Any = None, ids: Any = None) -> Self:
        """Fit the estimator, and find the most accurate rule on its scores that meets `require`.

        Parameters
        ----------
        X, y
            As the estimator takes them. `X` should not hold the sensitive columns.
        sensitive_features
            One column, or a frame with the columns that `require` names.
        ids
            Identifies people who have several rows.
        """
        if self.sensitive_use not in ("inferred", "prediction"):
            raise InputError(f"sensitive_use is {self.sensitive_use!r}; give 'inferred' or 'prediction'.")
        adverse = is_adverse(self.positive_is)
        try:
            objective = ErrorCost.of(TypeAdapter(ObjectiveSetting).validate_python(self.objective))
        except ValidationError:
            raise InputError(
                f"objective is {self.objective!r}; give 'accuracy', 'balanced_accuracy', or costs such as "
                "{'false_positive': 1, 'false_negative': 5}."
            ) from None
        given = _lined_up(X, y, sensitive_features, ids)
        target = self._target(given.y)
        check_classification_targets(target)
        classes = np.unique(target)
        if type_of_target(target) != "binary":
            raise InputError(f"Only binary classification is supported. y holds {listing(classes)}; join some.")
        if len(classes) < 2:
            raise InputError(f"y holds only one class, {listing(classes)}. Give rows of both.")
        if self.positive is not None and self.positive not in classes.tolist():
            raise InputError(f"positive is {self.positive!r}, but y holds {listing(classes)}. Name one of those.")
        self._labels = classes[::-1] if self.positive == classes[0] else classes
        labels = (target == self._labels[1]).astype(np.int8)
        self._fit(given, labels, objective, self.sensitive_use, adverse)
        self.classes_ = classes
        return self

    def predict(self, X: Any, sensitive_features: Any = None) -> Array:
        """Return each row's class. `sensitive_features` is read only at level "prediction"."""
        decisions = self._predict(X, sensitive_features)
        labels: Array = self._labels[decisions.astype(int)]
        return labels

    def score(self, X: Any, y: Any, sample_weight: Any = None, sensitive_features: Any = None) -> float:
        """Return the accuracy of `predict` on these rows."""
        return float(accuracy_score(y, self.predict(X, sensitive_features), sample_weight=sample_weight))


class FairRegressor(RegressorMixin, _FairEstimator):  # type: ignore[misc]
    """One deterministic regressor whose group losses stay within their limits on new rows at `confidence`.

    It needs no sensitive column to predict. `report_` and `estimator_` are as for `FairClassifier`.

    Parameters
    ----------
    estimator
        A scikit-learn regressor that takes `sample_weight`; histogram gradient boosting by default.
    require
        Limits on `bounded_group_loss`, as under `require` in a config.
    sensitive_use
        "training" or above: the groups shape the fit.
    confidence, random_state, n_jobs
        As for `FairClassifier`.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LinearRegression
    >>> rng = np.random.default_rng(0)
    >>> part_time, X = rng.random(5000) < 0.2, rng.normal(size=(5000, 1))
    >>> y = np.where(part_time, 0, X[:, 0]) + 0.3 * rng.normal(size=5000)
    >>> require = [{"constraint": "bounded_group_loss", "by": "contract", "max_loss": 0.5}]
    >>> model = FairRegressor(LinearRegression(), require).fit(X, y, sensitive_features={"contract": part_time})
    >>> model.report_["assured"]
    True
    """

    _default = HistGradientBoostingRegressor
    _task = REGRESSION
    _mitigate = staticmethod(frontier.fit_regressor)
    __metadata_request__fit = {"sensitive_features": True}

    def __init__(
        self,
        estimator: Any = None,
        require: Require = None,
        sensitive_use: SensitiveUse = "training",
        confidence: float = 0.95,
        random_state: Any = 0,
        *,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.require = require
        self.sensitive_use = sensitive_use
        self.confidence = confidence
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sensitive_features: Any = None, ids: Any = None) -> Self:
        """Fit the estimator with more weight on groups over their limit. The arguments are as for `FairClassifier`."""
        if self.sensitive_use not in ("training", "inferred", "prediction"):
            raise InputError(f"sensitive_use is {self.sensitive_use!r}; the regressor needs 'training' or above.")
        given = _lined_up(X, y, sensitive_features, ids)
        first = parse_requirements(self._requirements()[:1], None)
        objective = MeanLoss("absolute" if first and first[0].loss == "absolute" else "squared")
        self._fit(given, self._target(given.y).astype(float), objective, "training", adverse=False)
        return self

    def predict(self, X: Any) -> Array:
        """Return each row's predicted number."""
        return self._predict(X)


def _lined_up(X: Any, y: Any, sensitive_features: Any, ids: Any) -> _Given:
    def sized(value: Any) -> Any:
        return value if value is None or sparse.issparse(value) or hasattr(value, "__len__") else np.asarray(value)

    return _Given(**aligned({"X": sized(X), "y": sized(y), "sensitive_features": sensitive_features, "ids": ids}))


def _folds(hashes: Any, classes: Array | None, people: Array | None, seed: int) -> Array:
    """A person's rows stay together. Other rows are dealt in turn within each class, which tiny samples need."""
    if people is not None:
        return np.take(np.random.default_rng(seed).permutation(int(people.max()) + 1) % FOLDS, people)
    order = uniform(with_occurrence(hashes), "fold", seed)
    folds = np.empty(len(hashes), dtype=int)
    folds[np.argsort(order if classes is None else order + classes, kind="stable")] = np.arange(len(hashes)) % FOLDS
    return folds
