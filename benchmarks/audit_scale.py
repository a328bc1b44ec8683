"""Wall time and memory of whole commands: an audit against an empty flow, and as the rows grow."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks.data import BUNDLED
from benchmarks.measuring import print_table
from tasks.system.environment import turn_off_telemetry

EMPTY_FLOW = "from prefect import flow\nflow(lambda: None)()"
EVENHAND = str(Path(sys.executable).with_name("evenhand"))


def _run(folder: Path, *command: object) -> tuple[float, float]:
    """Seconds, and the peak gigabytes of its largest process."""
    settings = {"EVENHAND_HOME": str(folder / "home"), "PREFECT_HOME": str(folder / "prefect")}
    settings["PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS"] = "180"
    inherited = {
        name: value for name, value in os.environ.items() if name not in ("PREFECT_API_URL", "MLFLOW_TRACKING_URI")
    }
    start = time.perf_counter()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            list(map(str, command)), env=inherited | settings, cwd=folder, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            output.seek(0)
            raise RuntimeError(output.read().decode()[-2000:])
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def _config(folder: Path, data: Path) -> Path:
    settings = yaml.safe_load((BUNDLED.parent / "adult.yaml").read_text())
    settings["data"]["path"] = str(data)
    settings["mitigation"]["methods"] = ["frontier"]
    (folder / "config.yaml").write_text(yaml.safe_dump(settings))
    return folder / "config.yaml"


def _resampled(folder: Path, rows: int) -> Path:
    """Adult's rows drawn again with some noise, and a text column of 100,000 distinct values."""
    rng = np.random.default_rng(0)
    frame = pd.read_csv(BUNDLED / "adult.csv.gz").sample(rows, replace=True, random_state=0)
    frame["age"] += rng.normal(size=rows).round(2)
    frame["employer"] = [f"firm {number}" for number in rng.permutation(rows) % 100_000]
    frame.to_parquet(folder / f"{rows}.parquet", index=False)
    return folder / f"{rows}.parquet"


def main() -> None:
    turn_off_telemetry()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        audit = (EVENHAND, "audit", _config(folder, BUNDLED / "adult.csv.gz"), "--out", "out")
        _run(folder, *audit)  # creates both databases
        pairs = [(_run(folder, sys.executable, "-c", EMPTY_FLOW)[0], _run(folder, *audit)[0]) for _ in range(2)]
        empty, adult = np.min(pairs, axis=0)
        print_table(
            ["empty flow, s", "Adult audit, s", "ratio"], [[f"{empty:.1f}", f"{adult:.1f}", f"{adult / empty:.1f}"]]
        )

        rows, first = [], None
        for size in (100_000, 1_000_000):
            data = _resampled(folder, size)
            seconds, peak = _run(folder, EVENHAND, "audit", _config(folder, data), "--out", "out")
            first = first or seconds
            model = json.loads((folder / "out" / "result.json").read_text())["model_uri"]
            _, predict_peak = _run(folder, EVENHAND, "predict", model, data, "--out", "predictions.csv")
            rows.append([f"{size:,}", f"{seconds:.0f}", f"{seconds / first:.1f}", f"{peak:.2f}", f"{predict_peak:.2f}"])
        print_table(["rows", "audit, s", "ratio", "audit's peak, GB", "predict's peak, GB"], rows)
