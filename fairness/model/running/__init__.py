"""Run a team's fitted model, in this process or in one of its own.

In Evenhand's process:

- `recorded` reads what a model was logged with, and `environments` builds that once and keeps it.
- `process` calls a model that runs apart, and `child` starts and ends the processes for both.

In those processes, which run a copy of this package and so use relative imports:

- `loaded` calls the model, and `facts` reads what it says of itself. A model that needs no process uses them here.
- `worker` answers the calls, which cross in the form that `wire` gives them.
- `builder` has MLflow build an environment, and `guard` cleans up if Evenhand is killed.

`loaded`, `facts`, `worker` and `wire` run in the model's own environment, where Evenhand is absent and Python may be
3.8. Of other packages they may import only NumPy, pandas and MLflow.
"""
