"""Run a team's fitted model, in this process or in one of its own.

`loaded` calls the model, and `facts` reads what it says of itself. Both also run in the model's own environment, where
Evenhand is absent and Python may be 3.8. Of other packages they may import only NumPy, pandas and MLflow.
"""
