"""`FairRegressor`."""

from collections.abc import Sequence
from typing import Any, Self

from sklearn.base import RegressorMixin
from sklearn.ensemble import HistGradientBoostingRegressor

from fairness.assessment.criteria import parse_requirements
from fairness.assessment.task import REGRESSION
from fairness.constraints import Blanks, Repeats, SensitiveUse
from fairness.data.arrays import Array
from fairness.errors import InputError
from fairness.estimators.base import FairEstimator, Require, lined_up_arguments
from fairness.mitigation import frontier
from fairness.training.guards import Guards
from fairness.training.objectives import MeanLoss


class FairRegressor(RegressorMixin, FairEstimator):  # type: ignore[misc]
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
    confidence, random_state, n_jobs, repeats, blanks, keep_groups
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
    _mitigate = staticmethod(frontier.best_regressor)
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
        repeats: Repeats = "auto",
        blanks: Blanks = "worst_case",
        keep_groups: str | Sequence[str] | None = None,
    ) -> None:
        self.estimator = estimator
        self.require = require
        self.sensitive_use = sensitive_use
        self.confidence = confidence
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.repeats = repeats
        self.blanks = blanks
        self.keep_groups = keep_groups

    def fit(
        self,
        X: Any,
        y: Any,
        sensitive_features: Any = None,
        ids: Any = None,
        sample_weight: Any = None,
        strata: Any = None,
    ) -> Self:
        """Fit the estimator with more weight on groups over their limit. The arguments are as for `FairClassifier`."""
        if self.sensitive_use not in ("training", "inferred", "prediction"):
            raise InputError(f"sensitive_use is {self.sensitive_use!r}; the regressor needs 'training' or above.")
        given = lined_up_arguments(X, y, sensitive_features, ids, sample_weight, strata)
        first = parse_requirements(self._requirements()[:1], None)
        objective = MeanLoss("absolute" if first and first[0].loss == "absolute" else "squared")
        self._fit(given, self._target(given.y).astype(float), objective, "training", False, Guards())
        return self

    def predict(self, X: Any) -> Array:
        """Return each row's predicted number."""
        return self._predict(X)
