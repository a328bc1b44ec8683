"""One row of Adult through a model, MLflow's wrapper and a real endpoint with its log on."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data import BUNDLED
from benchmarks.measuring import print_table
from fairness import audit
from fairness.config.loading import read_settings
from fairness.model.rules import Frontier, Threshold
from fairness.model.served import Model

ROUNDS, CALLS = 20, 10


def _estimators_alone(model: Model, row: pd.DataFrame) -> Callable[[], object]:
    rule, matrix = model.rule, model.inputs(row).matrix
    if isinstance(rule, Frontier):
        estimators = [rule.scorer.estimator, *filter(None, (effect.estimator for effect in rule.scorer.effects))]
    else:
        assert isinstance(rule, Threshold)
        estimators = [rule.estimator]
    return lambda: [estimator.predict_proba(matrix) for estimator in estimators]


@contextmanager
def _endpoint(name: str, log: Path) -> Iterator[Callable[[str, str], None]]:
    """Yields a function that posts a body on one kept connection. It is a bare socket, so that no client is timed."""
    command = [sys.executable, "-m", "flows.cli", "endpoint", name, "--port", "0", "--log", str(log), "--id", "ticket"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            (port,) = re.findall(r":(\d+)/invocations", process.stdout.readline())
            with socket.create_connection(("127.0.0.1", int(port))) as connection:

                def post(kind: str, body: str) -> None:
                    head = (
                        f"POST /invocations HTTP/1.1\r\nHost: a\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}"
                    )
                    connection.sendall(f"{head}\r\n\r\n{body}".encode())
                    answer = b""
                    while not answer.endswith(b"}") and (part := connection.recv(4096)):
                        answer += part
                    assert answer.startswith(b"HTTP/1.1 200"), answer

                yield post
        finally:
            process.terminate()
            process.communicate()


def _seconds(call: Callable[[], object]) -> float:
    """The median wall time, since the work is in another process."""
    ends = [time.perf_counter()]
    for _ in range(CALLS):
        call()
        ends.append(time.perf_counter())
    return float(np.median(np.diff(ends)))


def main() -> None:
    from tasks.tracking.client import connect, experiment_id
    from tasks.tracking.model_logging import log_model

    settings, frame = read_settings(BUNDLED.parent / "adult.yaml"), pd.read_csv(BUNDLED / "adult.csv.gz")
    settings["mitigation"]["methods"] = ["frontier", "reweighing"]
    result, rows = audit(frame, settings), []
    settings["mitigation"]["methods"], settings["model"] = [], {"kind": "linear"}
    models = {**result.models, "linear": audit(frame, settings).models["baseline"]}
    row = frame[result.data.features][:1]
    sent = row.assign(ticket="A-1")
    as_json, as_csv = json.dumps({"dataframe_records": sent.to_dict("records")}), sent.to_csv(index=False)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["EVENHAND_HOME"] = scratch
        client = connect()
        run = client.create_run(experiment_id(client, "serving"))
        client.create_registered_model("serving")
        import mlflow.pyfunc

        for name, model in models.items():
            uri = log_model(model, name, run)
            client.set_registered_model_alias(
                "serving", "champion", client.create_model_version("serving", uri).version
            )
            with _endpoint("serving", Path(scratch) / "log") as post:
                calls: dict[str, Callable[[], object]] = {
                    "`predict`": partial(model.predict, row),
                    "estimators alone": _estimators_alone(model, row),
                    "`scores`": partial(model.scores, row),
                    "MLflow's pyfunc": partial(mlflow.pyfunc.load_model(uri).predict, row),
                    "endpoint, JSON": partial(post, "application/json", as_json),
                    "endpoint, CSV": partial(post, "text/csv", as_csv),
                }
                times = np.array([list(map(_seconds, calls.values())) for _ in range(ROUNDS)])
            ratios = np.median(times[:, 1:] / times[:, :1], axis=0)
            rows.append([name, f"{1e3 * np.median(times[:, 0]):.1f}", *(f"{ratio:.2f}" for ratio in ratios)])
    print_table(["model", "`predict`, ms", *list(calls)[1:]], rows)
