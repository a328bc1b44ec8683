"""One row through a logged model, against the calls of its estimators alone, on Adult."""

import os
import tempfile
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.data import BUNDLED
from benchmarks.measuring import print_table, timed
from fairness import audit
from fairness.config.loading import read_settings
from fairness.model.rules import Frontier, Threshold
from fairness.model.served import Model

CALLS = 100


def _estimators_alone(model: Model, row: pd.DataFrame) -> Callable[[], object]:
    rule, matrix = model.rule, model.inputs(row).matrix
    if isinstance(rule, Frontier):
        estimators = [rule.scorer.estimator, *filter(None, (effect.estimator for effect in rule.scorer.effects))]
    else:
        assert isinstance(rule, Threshold)
        estimators = [rule.estimator]
    return lambda: [estimator.predict_proba(matrix) for estimator in estimators]


def main() -> None:
    from tasks.tracking.client import connect, experiment_id
    from tasks.tracking.models import log_model

    settings, frame = read_settings(BUNDLED.parent / "adult.yaml"), pd.read_csv(BUNDLED / "adult.csv.gz")
    settings["mitigation"]["methods"] = ["frontier"]
    result, rows = audit(frame, settings), []
    row = frame[result.data.features][:1]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["EVENHAND_HOME"] = scratch
        client = connect()
        run = client.create_run(experiment_id(client, "serving"))
        import mlflow.pyfunc

        for name, model in result.models.items():
            logged = mlflow.pyfunc.load_model(log_model(model, name, run))
            calls = [_estimators_alone(model, row), partial(model.predict, row), partial(logged.predict, row)]
            alone, own, through_mlflow = np.median([[timed(call)[1] for call in calls] for _ in range(CALLS)], axis=0)
            ratios = [f"{seconds / alone:.2f}" for seconds in (own, through_mlflow)]
            rows.append([f"{name}, {result.candidate(name).sensitive_use}", f"{1e3 * alone:.1f}", *ratios])
    print_table(["model", "estimators alone, ms", "`endpoint`'s model, times", "MLflow's pyfunc, times"], rows)
