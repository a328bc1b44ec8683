"""A scikit-learn 1.5 model on Adult, called in its own process, against the time that its own call takes there."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from uv import find_uv_bin

from benchmarks.data import BUNDLED
from benchmarks.measuring import print_table
from fairness.model.original import Original, zipped

REQUIREMENTS = ["mlflow-skinny==2.22.0", "scikit-learn==1.5.2", "pandas==2.2.3"]
CALLS = {1: 300, 1000: 50, 1_000_000: 3}
# The pipeline of docs/own-model.md. It gives the seconds of its own call in place of the first class's probability.
TRAINING = """
import sys, time, mlflow.sklearn, pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OrdinalEncoder

class Timed(Pipeline):
    def predict_proba(self, rows):
        start = time.perf_counter()
        answer = Pipeline.predict_proba(self, rows)
        answer[:, 0] = time.perf_counter() - start
        return answer

X = pd.read_csv("rows.csv")
y = X.pop("income")
encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
columns = make_column_transformer((encoder, list(X.select_dtypes(exclude="number"))), remainder="passthrough")
pipeline = Timed([("columns", columns), ("trees", HistGradientBoostingClassifier(random_state=0))]).fit(X, y)
mlflow.sklearn.save_model(pipeline, "model", pip_requirements=sys.argv[1:])
"""


def main() -> None:
    frame = pd.read_csv(BUNDLED / "adult.csv.gz", na_values="?").drop(columns=["race", "fnlwgt", "sex"])
    table = []
    with tempfile.TemporaryDirectory() as scratch:
        frame[:10_000].to_csv(Path(scratch, "rows.csv"), index=False)
        packages = [f"--with={line}" for line in REQUIREMENTS]
        uv = [find_uv_bin(), "run", "--quiet", "--isolated", "--no-project", "--python", sys.executable, *packages]
        subprocess.run([*uv, "python", "-I", "-c", TRAINING, *REQUIREMENTS], cwd=scratch, check=True)
        os.environ["MLFLOW_ENV_ROOT"] = str(Path(scratch, "envs"))
        model = Original(zipped(Path(scratch, "model")), "the model", consent=True, environment="own")
        model.load()
        for count, calls in CALLS.items():
            rows, seconds = frame.drop(columns="income").sample(count, replace=True, ignore_index=True), []
            for _ in range(calls):
                start = time.perf_counter()  # not processor time, which leaves out the other process
                own = model.call("predict_proba", rows)["0"][0]
                seconds.append((own, (time.perf_counter() - start) / own))
            own, ratio = np.median(seconds, axis=0)
            table.append([f"{count:,}", f"{1e3 * own:,.1f}", f"{ratio:.2f}"])
    print_table(["rows", "its own call, ms", "through its process, times"], table)
