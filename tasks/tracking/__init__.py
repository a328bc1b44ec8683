"""MLflow.

- `client`: connect, and read and write runs.
- `runs`: a run that is alone of its kind, and the lock behind it.
- `models`, `served_model`: log and open models.
- `audits`, `history`: read audits back, for other tasks and for people.
- `registry`: versions, their decisions, and the champion alias.
- `monitor_state`: the monitor's evidence between batches.
- `evaluation`: fairness metrics for `mlflow.models.evaluate`.
"""
