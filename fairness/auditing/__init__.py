"""The steps of an audit, free of Prefect and MLflow. Start at `pipeline`, which runs them in order.

- `expectations`: what the data must be like. `settings`: a config as the values that the steps take.
- `preparation`: from a table to development rows and test rows, with `labels`, `repeats`, `recounts` and `rows`.
- `sources`: the three ways in, with `fetching`, `fitted` and `raw_columns` for a team's own model.
- `decision`: the line of rules and the winner; `gate` measures each on the test rows.
- `result`: the `AuditResult`, with its `curves`, `impact` and `advice`.
"""
