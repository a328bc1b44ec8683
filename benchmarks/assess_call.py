"""`fairness.assess` with all intervals against Fairlearn's MetricFrame with none, on Adult by sex and race."""

from functools import partial

import pandas as pd
from fairlearn import metrics
from sklearn.metrics import zero_one_loss

from benchmarks.data import BUNDLED
from benchmarks.measuring import print_table, timed
from fairness import assess

RATES = {
    "selection_rate": metrics.selection_rate,
    "tpr": metrics.true_positive_rate,
    "fpr": metrics.false_positive_rate,
    "error_rate": zero_one_loss,
}


def main() -> None:
    frame = pd.read_csv(BUNDLED / "adult.csv.gz")
    rows = {
        "y_true": (frame.income == ">50K") * 1,
        "y_pred": (frame["education-num"] > 12) * 1,
        "sensitive_features": frame[["sex", "race"]],
    }
    ours, theirs = (
        min(timed(partial(work, **rows))[1] for _ in range(7))
        for work in (assess, partial(metrics.MetricFrame, metrics=RATES))
    )
    print_table(
        ["assess, ms", "MetricFrame, ms", "times faster"],
        [[f"{1e3 * ours:.1f}", f"{1e3 * theirs:.0f}", f"{theirs / ours:.0f}"]],
    )
