"""`fairness.assess` with all intervals against Fairlearn's MetricFrame with none, and with more groups."""

from collections.abc import Callable
from functools import partial

import numpy as np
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
ROUNDS, ROUND_SECONDS = 7, 0.3
ROWS, GROUPS = 200_000, (10, 100, 1000)


def main() -> None:
    _against_metric_frame()
    _by_groups()


def _fastest(*works: Callable[[], object]) -> list[float]:
    """Each one's least time. They take turns, so that a busy spell of the machine falls on all alike."""
    least = [np.inf] * len(works)
    for _ in range(ROUNDS):
        for at, work in enumerate(works):
            times = list[float]()
            while sum(times) < ROUND_SECONDS:
                times.append(timed(work)[1])
            least[at] = min(least[at], *times)
    return least


def _by_groups() -> None:
    rng, works = np.random.default_rng(0), []
    for count in GROUPS:
        groups = rng.integers(count, size=ROWS)
        scores = rng.random(ROWS) + 0.2 * groups / count
        names = pd.Series(np.char.add("group ", groups.astype(str)))
        works.append(partial(assess, rng.random(ROWS) < scores, scores > 0.6, names))
    print_table([f"{count:,} groups, ms" for count in GROUPS], [[f"{1e3 * each:.0f}" for each in _fastest(*works)]])


def _against_metric_frame() -> None:
    """On Adult, by sex and race."""
    frame = pd.read_csv(BUNDLED / "adult.csv.gz")
    rows = {
        "y_true": (frame.income == ">50K") * 1,
        "y_pred": (frame["education-num"] > 12) * 1,
        "sensitive_features": frame[["sex", "race"]],
    }
    ours, theirs = _fastest(partial(assess, **rows), partial(metrics.MetricFrame, metrics=RATES, **rows))
    print_table(
        ["assess, ms", "MetricFrame, ms", "times faster"],
        [[f"{1e3 * ours:.1f}", f"{1e3 * theirs:.0f}", f"{theirs / ours:.0f}"]],
    )
