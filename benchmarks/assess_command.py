"""Time and peak memory of `evenhand assess`, each against a script that only reads the same file."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

READ_CSV = "import sys, pandas; pandas.read_csv(sys.argv[1])"
READ_PARQUET = """
import sys, pyarrow.parquet
for batch in pyarrow.parquet.ParquetFile(sys.argv[1]).iter_batches(1 << 19, columns=sys.argv[2:]): pass
"""
GROUPS = ["--sensitive", "sex", "--sensitive", "race"]
DECISIONS = ["--label", "label", "--prediction", "decision", *GROUPS]
SCORES = ["--label", "label", "--score", "score", "--threshold", "0.5", *GROUPS]
ROWS, FILES = 50_000_000, 10


class Measure(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def write_data(folder: Path) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    rng = np.random.default_rng(0)

    def table(size: int) -> pa.Table:
        score = rng.random(size)
        races = pa.array(["Asian", "Black", "Hispanic", "Other", "White"])
        return pa.table(
            {
                "label": (rng.random(size) < score).astype(np.int64),
                "decision": (score >= 0.5).astype(np.int64),
                "score": score,
                "sex": pa.array(["Female", "Male"]).take(rng.integers(0, 2, size)),
                "race": races.take(rng.integers(0, 5, size)),
                "level": rng.integers(0, 10, size),
                "weight": rng.lognormal(size=size).astype(np.float32),
            }
        )

    table(50_000).to_pandas().to_csv(folder / "small.csv", index=False)
    (folder / "parts").mkdir()
    with pq.ParquetWriter(folder / "whole.parquet", table(1).schema) as whole:
        for number in range(FILES):
            part = table(ROWS // FILES)
            whole.write_table(part)
            pq.write_table(part, folder / "parts" / f"{number}.parquet")


def measure(*arguments: object) -> Measure:
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return Measure(
        time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), output
    )


def assess(path: Path, *flags: str) -> list[object]:
    return ["-m", "flows.cli", "assess", path, *flags, "--json"]


def against(title: str, ours: list[object], bare: list[object], repeats: int) -> Measure:
    """Alternating, and the fastest of each, so that other work on the machine weighs on both alike."""
    runs = [(measure(*ours), measure(*bare)) for _ in range(repeats)]
    own, read = (min(side) for side in zip(*runs, strict=True))
    print(
        f"{title:<42} {own.seconds:6.2f} s  bare read {read.seconds:5.2f} s  ratio {own.seconds / read.seconds:5.2f}"
        f"  peak {max(run.megabytes for run, _ in runs):4.0f} MB",
        flush=True,
    )
    return own


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        measure(__file__, folder)  # apart, since a child inherits its parent's peak memory
        small, tenth, whole = folder / "small.csv", folder / "parts" / "0.parquet", folder / "whole.parquet"
        against("50,000 CSV rows", assess(small, *DECISIONS), ["-c", READ_CSV, small], 5)
        against("50,000 CSV rows, scores", assess(small, *SCORES), ["-c", READ_CSV, small], 5)
        for path, size in ((tenth, ROWS // FILES), (whole, ROWS)):
            bare = ["-c", READ_PARQUET, path, "label", "sex", "race"]
            against(f"{size:,} Parquet rows, scores", assess(path, *SCORES), [*bare, "score"], 1)
            here = against(f"{size:,} Parquet rows", assess(path, *DECISIONS), [*bare, "decision"], 3)
        asked = measure(*assess(whole, *DECISIONS, "--weight", "weight", "--within", "level"))
        print(
            f"{'The same, with weights and 10 strata':<42} {asked.seconds:6.2f} s  against without "
            f"{asked.seconds / here.seconds:5.2f}  peak {asked.megabytes:4.0f} MB"
        )
        spread = measure(*assess(folder / "parts", *DECISIONS, "--dask", "2"))
        same = json.loads(spread.output) == json.loads(here.output)
        print(f"{f'The same rows in {FILES} files, --dask 2':<42} {spread.seconds:6.2f} s  same answer: {same}")
        if not same:
            raise SystemExit(1)


if __name__ == "__main__":
    write_data(Path(sys.argv[1]))
