"""`FairRegressor`."""

from collections.abc import Sequence
from typing import Any, Self

from sklearn.base import RegressorMixin
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import r2_score

from fairness.assessment.criteria import parse_requirements
from fairness.assessment.cut_offs import read_cut_offs
from fairness.assessment.task import REGRESSION
from fairness.config.schema import LevellingDownSetting
from fairness.constraints import Blanks, Repeats, SensitiveUse
from fairness.data.arrays import Array
from fairness.estimators.base import FairEstimator, Require, Target, lined_up_arguments
from fairness.training.objectives import MeanLoss


class FairRegressor(RegressorMixin, FairEstimator):  # type: ignore[misc]
    """One deterministic regressor whose limits hold on new rows at `confidence`.

    `report_` and `estimator_` are as for `FairClassifier`.

    Parameters
    ----------
    estimator
        A scikit-learn regressor; histogram gradient boosting by default. For limits on the loss alone it must take
        `sample_weight`.
    require
        The limits, as under `require` in a config.
    sensitive_use
        As for `FairClassifier`. Limits on the loss alone never take more than "training".
    positive_is
        Whether a higher amount is "favourable" or "adverse" for the person.
    threshold
        The cut-offs at which `demographic_parity` must hold. By default, all.
    max_volume_change
        Under a parity, the mean amount stays this near the unmitigated model's, as a share of that mean or of the
        amounts' standard deviation, whichever is less. 1 means any mean.
    confidence, random_state, n_jobs, repeats, blanks, keep_groups, levelling_down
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
    threshold: float | Sequence[float] | None = None  # for earlier pickles
    __metadata_request__fit = {"sensitive_features": True, "strata": True, "group_probabilities": True}
    __metadata_request__predict = {"sensitive_features": True}
    __metadata_request__score = {"sensitive_features": True}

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
        positive_is: str = "favourable",
        threshold: float | Sequence[float] | None = None,
        max_volume_change: float = 0.05,
        levelling_down: LevellingDownSetting = "auto",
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
        self.positive_is = positive_is
        self.threshold = threshold
        self.max_volume_change = max_volume_change
        self.levelling_down = levelling_down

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
        """Fit the estimator, and change it as little as meets `require`. The arguments are as for `FairClassifier`."""
        given = lined_up_arguments(X, y, sensitive_features, ids, sample_weight, strata, group_probabilities)
        losses = [item.loss for item in parse_requirements(self._requirements(), None) if item.definition.is_loss]
        objective = MeanLoss("absolute" if losses[:1] == ["absolute"] else "squared")
        cut_offs = () if self.threshold is None else read_cut_offs(self.threshold, "threshold")
        self._fit(given, Target(REGRESSION, self._target(given.y).astype(float), objective, cut_offs=cut_offs))
        return self

    def predict(self, X: Any, sensitive_features: Any = None) -> Array:
        """Return each row's amount. `sensitive_features` is read only at level "prediction"."""
        return self._predict(X, sensitive_features)

    def score(self, X: Any, y: Any, sample_weight: Any = None, sensitive_features: Any = None) -> float:
        """Return the coefficient of determination of `predict` on these rows."""
        return float(r2_score(y, self.predict(X, sensitive_features), sample_weight=sample_weight))
