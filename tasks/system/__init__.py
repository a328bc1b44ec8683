"""The machine.

- `environment`: the home, and the libraries' settings.
- `imports`: the large libraries, loaded quickly.
- `faults`: retries, and errors without credentials.
- `progress`: how far a run is.
- `outputs`, `predictions`: results and predictions as files.
- `servers`: Prefect and MLflow as child processes.
"""
