"""`fairness.audit`: the steps of an audit in order. The audit flow runs the same steps as Prefect tasks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from fairness.auditing.decision import decide
from fairness.auditing.expectations import check_table, refuse_invalid
from fairness.auditing.preparation import prepare
from fairness.auditing.result import audit_result
from fairness.auditing.roles import frame_as_data
from fairness.config.loading import config_from_mapping, read_settings
from fairness.config.schema import Config
from fairness.errors import InputError
from fairness.mitigation.methods import run_method
from fairness.results.audit import AuditResult
from fairness.training.development import Baseline, Development, train_baseline

UNNAMED = "audit"
FRAME_SOURCE = "DataFrame"


def audit(frame: Any, config: Mapping[str, object] | str | Path) -> AuditResult:
    """Train a model on a table, mitigate it, and judge the best candidate on held-out rows.

    The verdict, the winner and the figures are those of `evenhand audit` on the same rows. Nothing is stored, and
    neither Prefect, MLflow nor Great Expectations is loaded.

    Parameters
    ----------
    frame
        A pandas or Polars DataFrame with the label, the sensitive columns and the features.
    config
        The keys of docs/config.md as a mapping, or the path of a config file. `name` is optional, and `data.path`
        is not read.

    Returns
    -------
    AuditResult
        Its `verdict` is on the winner, `model`, which predicts from raw columns.

    Raises
    ------
    InputError
        If the config or the data is refused.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> frame = pd.DataFrame({"sex": rng.choice(["f", "m"], 4000), "skill": rng.normal(size=4000)})
    >>> frame["hired"] = frame.skill + rng.normal(size=4000) > 0
    >>> result = audit(frame, {
    ...     "data": {"label": "hired", "sensitive": ["sex"]},
    ...     "model": {"kind": "linear"},
    ...     "require": [{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.15}],
    ...     "mitigation": {"methods": ["frontier"]},
    ... })
    >>> result.verdict
    'pass'
    >>> result.model.predict(pd.DataFrame({"skill": [-2, 2]})).tolist()
    [False, True]
    """
    settings = _config_for_frame(config)
    table = frame_as_data(frame, settings.data)
    validation = check_table(table, settings)
    refuse_invalid(validation)
    with threadpool_limits(1, user_api="blas"):  # sums then add up alike on any machine
        splits = prepare(table, settings)
        baseline = train(splits.development)
        methods = dict.fromkeys(settings.mitigation.methods)
        outcomes = [run_method(name, splits.development, baseline) for name in methods]
        decision = decide(splits, baseline, outcomes)
        return audit_result(settings, validation, splits, decision)


def train(development: Development) -> Baseline:
    """Train the baseline, and turn a learner's complaint about its settings or inputs into an InputError."""
    try:
        return train_baseline(development)
    except InputError:
        raise
    except (ValueError, TypeError) as error:
        cause = str(error).partition("\n")[0][:300]  # further lines of a library's message can quote the data
        raise InputError(f"The model cannot be trained: {cause} Check model.kind and model.params.", cause) from None


def _config_for_frame(config: object) -> Config:
    if isinstance(config, str | Path):
        config = read_settings(config)
    if not isinstance(config, Mapping):
        raise InputError(f"config is a {type(config).__name__}. Give a mapping, or the path of a config file.")
    settings = config_from_mapping({"name": UNNAMED, **config}, data_path=FRAME_SOURCE)
    return settings.model_copy(update={"data": settings.data.model_copy(update={"path": FRAME_SOURCE})})
