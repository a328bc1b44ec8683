"""The loss that a model's own scores lead one to expect of a row.

It is the mean loss of all rows with the same decision and about the same score. Only the order of the scores counts,
so they may have any scale, and a model that is overconfident everywhere is expected to err as often as it does.
"""

import numpy as np
from scipy.optimize import nnls
from scipy.stats import rankdata

from fairness.data.arrays import Array, Floats

MOST_KNOTS = 30


def expected_losses(losses: Floats, scores: Floats, decisions: Array | None, weights: Floats) -> Floats:
    """Return each row's expected loss, fitted on these rows, none of which the model saw. A blank score is lowest.

    A classifier's errors are expected to become rarer as its score gets surer. So a subgroup that has the surest
    scores to itself, and is often wrong, does not set its own standard. A regressor has no `decisions`.
    """
    expected, roots = np.zeros(len(losses)), np.sqrt(weights)
    scores = np.where(np.isnan(scores), -np.inf, scores)
    if decisions is None:
        basis = _ramps(scores)
        expected = basis @ np.linalg.lstsq(basis * roots[:, None], losses * roots)[0]
    else:
        for selected in np.unique(decisions):
            rows = decisions == selected
            basis = _ramps(-scores[rows] if selected else scores[rows])
            expected[rows] = basis @ nnls(basis * roots[rows, None], losses[rows] * roots[rows])[0]
    return expected.clip(0, losses.max())


def _ramps(scores: Floats) -> Floats:
    """A linear spline in the rank: a constant, and a ramp from each knot to the next.

    The knots are densest at the ends, where the loss is steep: at the threshold, and in the tails.
    """
    ranks = (rankdata(scores) - 0.5) / len(scores)
    knots = (1 - np.cos(np.linspace(0, np.pi, int(np.clip(np.cbrt(len(scores)), 2, MOST_KNOTS))))) / 2
    return np.column_stack([np.ones(len(scores)), ((ranks[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1)])
