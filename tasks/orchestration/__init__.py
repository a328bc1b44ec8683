"""What the tasks need of Prefect and Dask.

- `events`, `webhook`, `triggering`, `artifacts`: tell others what has happened.
- `runners`, `dask_counts`, `cache`: where work runs, and what is kept of it.
- `parameters`: keep credentials out of a flow's parameters.
"""
