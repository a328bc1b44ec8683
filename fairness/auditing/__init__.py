"""The steps of an audit, free of Prefect and MLflow. Start at `pipeline`, which runs them in order.

- `roles`, `expectations`, `settings`: the config's data, what it must be like, and the values that the steps take.
- `preparation`: from a table to development rows and test rows, by `cohorts`, `splits` and `screening`.
- `sources`: the three ways in, with `fitted` for a team's own model.
- `decision`: the line of rules and the winner; `gate` judges each on the test rows.
- `result`: the `AuditResult`, with its `explanation`.
"""
