"""The steps of an audit, free of Prefect and MLflow. Start at `pipeline`, which runs them in order.

- `expectations`: what the data must be like. `settings`: a config as the values that the steps take.
- `labels`, `preparation`: from a table to development rows and test rows.
- `decision`: the winner, and the test rows' verdict on it.
- `result`: the `AuditResult`, with its `curves`, `impact` and `advice`.
"""
