"""Fairness metrics, with their bounds, for `mlflow.models.evaluate`."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from mlflow.metrics import MetricValue
from mlflow.models import EvaluationMetric, make_metric

from fairness.assessment.api import assess
from fairness.constraints import CONSTRAINTS
from fairness.data.columns import as_frame
from fairness.errors import InputError
from fairness.results.metric_keys import assessment_metrics


def fairness_metrics(sensitive_features: Any, **options: Any) -> list[EvaluationMetric]:
    """Make the `extra_metrics` with which MLflow evaluates any classifier or regressor for fairness.

    The figures are those of `fairness.assess`, under the metric keys of an audit. A required constraint also has its
    bounds, under keys that end in `_low` and `_high`.

    Parameters
    ----------
    sensitive_features
        The sensitive columns, with a row for each row of the evaluation data, in the same order. They are given
        apart from that data, so the model need not take them as inputs.
    **options
        Further arguments of `fairness.assess`, such as `positive`, `constraints`, `confidence` and `ids`; for a
        regressor `amounts=True`, and for ordered classes `order`.

    Examples
    --------
    >>> evaluation = mlflow.models.evaluate(
    ...     model_uri,
    ...     frame[["skill", "years", "approved"]],
    ...     targets="approved",
    ...     model_type="classifier",
    ...     extra_metrics=fairness_metrics(frame[["sex"]], positive="yes"),
    ... )
    >>> evaluation.metrics["demographic_parity/sex/gap_high"] < 0.1
    True
    """
    figures = _Figures(as_frame(sensitive_features), lambda *data: assessment_metrics(assess(*data, **options)))
    # MLflow puts a metric's name before each of its keys, so there is one metric for each first part of a key.
    return [figures.metric(prefix) for prefix in (*CONSTRAINTS, "group")]


class _Figures:
    """Assesses each set of predictions once, however many metrics ask."""

    def __init__(self, sensitive: pd.DataFrame, compute: Callable[..., dict[str, float]]) -> None:
        self._sensitive, self._compute = sensitive, compute
        self._last: tuple[pd.DataFrame, dict[str, float]] | None = None

    def metric(self, prefix: str) -> EvaluationMetric:
        def evaluate(predictions: pd.Series, targets: pd.Series) -> MetricValue:
            found = self._of(predictions, targets)
            own = {key.removeprefix(f"{prefix}/"): found[key] for key in found if key.startswith(f"{prefix}/")}
            return MetricValue(aggregate_results=own)

        metric: EvaluationMetric = make_metric(eval_fn=evaluate, greater_is_better=False, name=prefix)
        return metric

    def _of(self, predictions: pd.Series, targets: pd.Series) -> dict[str, float]:
        if len(predictions) == 1:  # MLflow first tries every metric on one row
            return {}
        if len(predictions) != len(self._sensitive):
            raise InputError(
                f"The evaluation data has {len(predictions):,} rows, but sensitive_features has "
                f"{len(self._sensitive):,}. Give the same rows, in the same order."
            )
        outcomes = pd.DataFrame({"label": targets.to_numpy(), "prediction": predictions.to_numpy()})
        last = self._last
        if last is None or not last[0].equals(outcomes):
            found = self._compute(outcomes["label"].to_numpy(), outcomes["prediction"].to_numpy(), self._sensitive)
            last = self._last = outcomes, found
        return last[1]
