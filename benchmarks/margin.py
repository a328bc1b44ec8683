"""What an audit's winner gives up, on new rows, against a rule that sits on the limit with no margin."""

import numpy as np
import pandas as pd

from benchmarks.data import Population, populations
from benchmarks.measuring import print_table
from fairness import audit
from fairness.auditing.cohorts import read_labels
from fairness.auditing.preparation import prepare
from fairness.auditing.roles import frame_as_data
from fairness.config.schema import Config
from fairness.mitigation.frontier.classifier import make_pool, trace_curves
from fairness.training.development import train_baseline

DRAWS = 20
SETTINGS = ((3000, 0.08), (10_000, 0.05))


def _draw(population: Population, rows: int, limit: float, seed: int) -> tuple[bool, bool, float, float]:
    """Whether it passed, whether its limit holds, its score, and the score at the limit."""
    shuffled = population.frame.sample(frac=1, random_state=seed)
    sample, new = shuffled[:rows], shuffled[rows : rows + 40_000]
    settings = {
        "name": "margin",
        "data": {"path": "frame", **population.data},
        "model": {"kind": "linear"},
        "require": [{"constraint": "demographic_parity", "by": "sex", "max_gap": limit}],
        "mitigation": {"methods": ["frontier"], "objective": population.objective},
    }
    result, config = audit(sample, settings), Config.model_validate(settings)
    splits = prepare(frame_as_data(sample, config.data), config)
    development, inputs = splits.development, splits.interface.inputs(new)
    labels = read_labels(new[config.data.label], config.data, config.task).values

    def measure(decisions: np.ndarray) -> tuple[float, float]:
        gap = np.ptp(pd.Series(decisions).groupby(new.sex.to_numpy()).mean())
        return float(gap), development.objective.score(labels, decisions)

    curve = trace_curves(make_pool(development, train_baseline(development)))[0]
    gaps, scores = zip(*sorted(measure(point.rule.predict(inputs)) for point in curve.points), strict=True)
    gap, score = measure(result.model.decide(new))
    return result.verdict == "pass", gap <= limit, score, float(np.interp(limit, gaps, np.maximum.accumulate(scores)))


def main() -> None:
    table = []
    for name, population in populations().items():
        for rows, limit in SETTINGS:
            passed, held, score, ideal = np.array([_draw(population, rows, limit, seed) for seed in range(DRAWS)]).T
            shipped = passed == 1
            given_up = 100 * (ideal - score)[shipped]
            error = given_up.std() / np.sqrt(len(given_up))
            counts = [f"{shipped.sum()}/{DRAWS}", int((shipped & (held == 0)).sum())]
            figures = [f"{100 * score[shipped].mean():.2f}", f"{given_up.mean():.2f} ± {error:.2f}"]
            table.append([name, f"{rows:,}, {limit}", *counts, *figures])
    print_table(["data", "rows, limit", "passes", "wrong passes", "score %", "points given up"], table)
