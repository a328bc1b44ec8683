"""What the tasks need of Prefect and Dask.

- `events`: events and the webhook, which tell others what has happened.
- `flow_runs`: a flow run's parameters and artifacts.
- `cache`: finished training, for the run after a crash.
- `dask_counts`: `evenhand assess` on Dask.
"""
