"""MLflow.

- `client`: connect, and read and write runs.
- `runs`: a run that is alone of its kind, and the lock behind it.
- `model_logging`, `signature`, `served_model`: log a model. `models`, `local_models`: find and open one.
- `audits`, `history`: read audits back, for other tasks and for people.
- `registry`: versions, their decisions, and the champion alias.
- `monitor_state`: the monitor's evidence between batches.
- `evaluation`: fairness metrics for `mlflow.models.evaluate`.
"""
