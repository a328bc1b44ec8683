"""Find, from a model's behaviour, the cut-off on its score with which it decides."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from fairness.data.arrays import Array, Bools, Floats
from fairness.model.inputs import Inputs, class_chances, one_thread, steady
from fairness.model.rules import CutOff
from fairness.training.learners import seeded

_SIGNIFICANT_DIGITS = 17


def cut_off_between(scores: Floats, selected: Bools, stated: Sequence[float]) -> CutOff | None:
    """Return a cut-off that gives just these decisions, or None if there is none.

    Rows leave a little room, in which a new row may fall. So one that the model `stated` comes first, if it fits,
    and then the roundest.
    """
    inputs, known = Inputs(scores[:, None], np.zeros(0)), ~np.isnan(scores)
    below, above = scores[known & ~selected].max(initial=-np.inf), scores[known & selected].min(initial=np.inf)
    if below >= above:
        return None
    between = []
    if np.isfinite([below, above]).all():
        between = [float(f"{(below + above) / 2:.{digits}g}") for digits in range(1, _SIGNIFICANT_DIGITS)]
    for threshold in [*stated, *between]:
        # Most models select at a threshold that was set, and break a tie between the classes against the positive.
        for inclusive in (False, True) if threshold in (0, 0.5) else (True, False):
            cut_off = CutOff(threshold, inclusive)
            if below - 1e-6 * abs(below) <= threshold <= above + 1e-6 * abs(above) and (
                (cut_off.predict(inputs) == selected).all()
            ):
                return cut_off
    return None


def own_threshold(estimator: Any, matrix: Any, labels: Array, positive: object, seed: int) -> float | None:
    """Return the probability above which an estimator's own `predict` selects, where that is not a half.

    An estimator that sets a threshold is fitted for that, on the `labels` as the user writes them.
    """
    if not isinstance(estimator, FrozenEstimator):
        parts = [estimator, *estimator.get_params().values()]
        if not any(isinstance(part, FixedThresholdClassifier | TunedThresholdClassifierCV) for part in parts):
            return None
        with one_thread():
            estimator = seeded(estimator, seed).fit(matrix, labels)
    chances = steady(class_chances(estimator, matrix))[:, list(estimator.classes_).index(positive)]
    selected = np.asarray(estimator.predict(matrix)) == positive
    below, above = chances[~selected].max(initial=0.0), chances[selected].min(initial=1.0)
    return float(below + above) / 2 if below < above and not below <= 0.5 <= above else None
