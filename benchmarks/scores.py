"""Repairing a million given scores, against reading their CSV and against two post-processors on the same scores."""

import resource
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from fairlearn.postprocessing import ThresholdOptimizer
from scipy.special import expit

from benchmarks.contestants import GivenScores
from benchmarks.measuring import fastest, print_table
from fairness import audit
from fairness.data.arrays import Array

ROWS, LIMIT, DRAWS, DRAWN_ROWS, ROUNDS = 1_000_000, 0.05, 12, 50_000, 4
SETTINGS = {
    "data": {"label": "repaid", "sensitive": ["group"]},
    "model": {"score": "score"},
    "require": [{"constraint": "demographic_parity", "by": "group", "max_gap": LIMIT}],
    "mitigation": {"methods": ["frontier"], "sensitive_use": "prediction"},
}


def scored(rows: int, seed: int) -> pd.DataFrame:
    """Calibrated scores for three groups, whose plain gap is about 0.25."""
    rng = np.random.default_rng(seed)
    group = rng.choice(3, rows, p=[0.6, 0.3, 0.1])
    score = expit(1.5 * rng.normal(size=rows) + 0.5 - 0.5 * group)
    return pd.DataFrame({"score": score, "group": np.take(["a", "b", "c"], group), "repaid": rng.random(rows) < score})


def _chances(frame: pd.DataFrame) -> Array:
    return np.c_[1 - frame.score, frame.score]


def _evenhand(frame: pd.DataFrame) -> object:
    result = audit(frame, SETTINGS)
    return result.model.decide if result.verdict == "pass" else None


def _threshold_optimizer(frame: pd.DataFrame) -> object:
    model = ThresholdOptimizer(estimator=GivenScores(), constraints="demographic_parity", tol=LIMIT)
    model.fit(_chances(frame), frame.repaid * 1, sensitive_features=frame.group)
    return lambda new: model.predict(_chances(new), sensitive_features=new.group, random_state=0)


def _oxonfair(frame: pd.DataFrame) -> object:
    from oxonfair import FairPredictor, group_metrics

    def given(rows: pd.DataFrame) -> dict[str, Array]:
        return {"data": _chances(rows), "target": rows.repaid.to_numpy() * 1, "groups": rows.group.to_numpy(str)}

    model = FairPredictor(GivenScores().fit(_chances(frame), frame.repaid), given(frame))
    model.fit(group_metrics.accuracy, group_metrics.pos_pred_rate.max_diff, LIMIT)
    return lambda new: model.predict(given(new))


def _on_new_rows(decide: object, new: pd.DataFrame) -> tuple[float, float]:
    """The gap and the accuracy, or NaN for an audit that shipped nothing."""
    if not callable(decide):
        return np.nan, np.nan
    decisions = pd.Series(np.asarray(decide(new)) == 1)
    return float(np.ptp(decisions.groupby(new.group).mean())), float(100 * (decisions == new.repaid).mean())


def main() -> None:
    entrants = {"Evenhand": _evenhand, "ThresholdOptimizer": _threshold_optimizer, "OxonFair": _oxonfair}
    new, outcomes = scored(ROWS, 1), []
    with tempfile.TemporaryDirectory() as scratch:
        scored(ROWS, 0).to_csv(file := Path(scratch) / "scores.csv", index=False)
        frame = pd.read_csv(file)
        for fit in entrants.values():
            gap, accuracy = _on_new_rows(fit(frame), new)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            gaps, accuracies = np.array([_on_new_rows(fit(scored(DRAWN_ROWS, 3 + n)), new) for n in range(DRAWS)]).T
            held = f"{(gaps <= LIMIT).sum()}/{np.isfinite(gaps).sum()}, {np.nanmean(accuracies):.2f}"
            outcomes.append([f"{peak:.2f}", f"{gap:.4f}, {accuracy:.2f}", held])
        fits = (partial(fit, frame) for fit in entrants.values())
        read, *times = fastest(partial(pd.read_csv, file), *fits, rounds=ROUNDS)
    rows = [
        [name, f"{seconds:.1f}", f"{seconds / read:.1f}", *outcome]
        for name, seconds, outcome in zip(entrants, times, outcomes, strict=True)
    ]
    header = ["seconds", "times the read", "peak GB so far", "gap, accuracy %", f"held of {DRAWN_ROWS:,}, accuracy %"]
    print_table(["a million scores", *header], rows)
