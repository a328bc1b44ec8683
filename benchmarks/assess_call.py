"""`fairness.assess` with all intervals against Fairlearn's MetricFrame with none, and with more groups."""

from functools import partial

import numpy as np
import pandas as pd
from fairlearn import metrics
from sklearn.metrics import zero_one_loss

from benchmarks.data import BUNDLED
from benchmarks.measuring import fastest, print_table
from fairness import assess

RATES = {
    "selection_rate": metrics.selection_rate,
    "tpr": metrics.true_positive_rate,
    "fpr": metrics.false_positive_rate,
    "error_rate": zero_one_loss,
}
ROWS, GROUPS = 200_000, (10, 100, 1000)


def main() -> None:
    _against_metric_frame()
    _by_groups()


def _by_groups() -> None:
    rng, works = np.random.default_rng(0), []
    for count in GROUPS:
        groups = rng.integers(count, size=ROWS)
        scores = rng.random(ROWS) + 0.2 * groups / count
        names = pd.Series(np.char.add("group ", groups.astype(str)))
        works.append(partial(assess, rng.random(ROWS) < scores, scores > 0.6, names))
    print_table([f"{count:,} groups, ms" for count in GROUPS], [[f"{1e3 * each:.0f}" for each in fastest(*works)]])


def _against_metric_frame() -> None:
    """On Adult, by sex and race."""
    frame = pd.read_csv(BUNDLED / "adult.csv.gz")
    rows = {
        "y_true": (frame.income == ">50K") * 1,
        "y_pred": (frame["education-num"] > 12) * 1,
        "sensitive_features": frame[["sex", "race"]],
    }
    ours, theirs = fastest(partial(assess, **rows), partial(metrics.MetricFrame, metrics=RATES, **rows))
    print_table(
        ["assess, ms", "MetricFrame, ms", "times faster"],
        [[f"{1e3 * ours:.1f}", f"{1e3 * theirs:.0f}", f"{theirs / ours:.0f}"]],
    )
