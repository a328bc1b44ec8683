"""MLflow.

- `client`, `runs`, `locks`, `relocation`: connect, open a run that is alone of its kind, and follow a moved home.
- `recording`, `models`, `served_model`: log an audit and its models.
- `audits`, `history`: read audits back.
- `lineage`: the age of an audit's data, and the versions that its winner decides like.
- `ledgers`: the monitor's evidence between batches.
- `export`: the zip for a reviewer.
- `registry`, `promoter`: versions, and the champion alias.
- `evaluation`: fairness metrics for `mlflow.models.evaluate`.
"""
