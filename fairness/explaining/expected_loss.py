"""The loss that a model's own scores lead one to expect of a row.

It is the mean loss of all rows with the same decision and about the same score. Only the order of the scores counts,
so they may have any scale, and a model that is overconfident everywhere is expected to err as often as it does.
"""

import numpy as np
from scipy.optimize import nnls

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
    _, level, ties = np.unique(scores, return_inverse=True, return_counts=True)
    ranks = ((ties.cumsum() - ties / 2) / len(scores))[level]
    knots = (1 - np.cos(np.linspace(0, np.pi, int(np.clip(np.cbrt(len(scores)), 2, MOST_KNOTS))))) / 2
    basis = np.ones((len(knots), len(scores)))
    for ramp, start, width in zip(basis[1:], knots, np.diff(knots), strict=False):
        np.clip((ranks - start) / width, 0, 1, out=ramp)
    return basis.T
