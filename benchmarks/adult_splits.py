"""The example audit, with the frontier method, on several splits of Adult."""

import pandas as pd

from benchmarks.data import BUNDLED
from benchmarks.measuring import print_table
from fairness import audit
from fairness.config.loading import read_settings

SPLITS = 3


def main() -> None:
    settings, frame, rows = read_settings(BUNDLED.parent / "adult.yaml"), pd.read_csv(BUNDLED / "adult.csv.gz"), []
    settings["mitigation"]["methods"] = ["frontier"]
    for seed in range(SPLITS):
        settings["data"]["split_seed"] = seed
        result = audit(frame, settings)
        gap = result.winner.assessment.required[0].value
        rows.append(
            [seed, result.verdict, f"{gap:.3f}", f"{result.winner.accuracy:.4f}", f"{result.baseline.accuracy:.4f}"]
        )
    print_table(["split_seed", "verdict", "gap", "accuracy", "baseline's accuracy"], rows)
