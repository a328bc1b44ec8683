"""The example audit on Adult: `frontier` on several splits, and the processor time of the default methods."""

from functools import partial

import pandas as pd

from benchmarks.data import BUNDLED
from benchmarks.measuring import print_table, timed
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

    settings["data"]["split_seed"] = 0
    alone, alone_seconds = timed(partial(audit, frame, settings))
    del settings["mitigation"]["methods"]
    default, seconds = timed(partial(audit, frame, settings))
    print_table(
        ["frontier alone, s", "default methods, s", "ratio", "their winners' accuracy"],
        [
            [
                f"{alone_seconds:.1f}",
                f"{seconds:.1f}",
                f"{seconds / alone_seconds:.1f}",
                f"{alone.winner.accuracy:.4f}, {default.winner.accuracy:.4f}",
            ]
        ],
    )
