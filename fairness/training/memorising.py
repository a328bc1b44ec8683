"""Tell whether a fitted model was plainly trained on the rows that it is to be judged on.

A model knows its own rows better than any model can know new ones. So it is set against Evenhand's own learner, out
of sample, on the same features. Slight overfitting goes unnoticed.
"""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import roc_auc_score

from fairness.data.arrays import Array, Floats
from fairness.model.inputs import Inputs, one_thread

MOST_ROWS, LEAST_ROWS = 12_000, 200
# Its share of misranked pairs, or its squared error, must be under this much of the reference's, and by LEAST_LEAD.
SUSPICIOUS_SHARE = 0.7
LEAST_LEAD = 0.04


def seems_trained_on(scores: Floats, inputs: Inputs, labels: Array, references: list[Any]) -> bool:
    """Return whether `scores` fit the labels far better than the best of the unfitted `references` can out of sample.

    The rows must be in no meaningful order. With no references, the labels are numbers.
    """
    rows = np.flatnonzero(~np.isnan(scores))[:MOST_ROWS]
    learn, check = rows[len(rows) // 3 :], rows[: len(rows) // 3]
    if len(rows) < LEAST_ROWS or (references and min(np.bincount(labels[check], minlength=2)) < 10):
        return False

    def error(predicted: Floats) -> float:
        if references:
            return 1 - float(roc_auc_score(labels[check], predicted))
        return float(np.square(predicted - labels[check]).mean() / max(labels[check].var(), 1e-300))

    own, best = error(scores[check]), np.inf
    for reference in references or [HistGradientBoostingRegressor(random_state=0)]:
        with one_thread():
            fitted = clone(reference).fit(inputs.take(learn).matrix, labels[learn])
        held_out = inputs.take(check)
        best = min(best, error(held_out.probabilities(fitted)[:, 1] if references else held_out.numbers(fitted)))
        noise = 1.5 * np.sqrt(best * (1 - min(best, 0.5)) / len(check))
        if own > min(SUSPICIOUS_SHARE * best, best - LEAST_LEAD - noise) and not own < 1e-4 < best - noise:
            return False
    return True
