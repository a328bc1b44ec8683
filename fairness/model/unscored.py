"""Scores that can wait. An estimator takes about as long for one row as for hundreds, so they are made together."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from fairness.data.arrays import Floats
from fairness.model.inputs import Inputs
from fairness.model.rules import Rule


@dataclass(frozen=True)
class Unscored:
    """Encoded rows that a baseline, which reads no group and draws nothing, has yet to score."""

    baseline: Rule
    matrix: Floats


def all_scores(parts: Sequence[Floats | Unscored]) -> Floats:
    """Return the scores of all the parts in their order, with NaN for rows that their baseline cannot score."""
    scores: list[Floats] = [np.zeros(0)]
    for _, same in groupby(parts, lambda part: id(part.baseline) if isinstance(part, Unscored) else None):
        run = list(same)
        waiting = [part for part in run if isinstance(part, Unscored)]
        scores += [_scored(waiting)] if waiting else list(map(np.asarray, run))
    return np.concatenate(scores)


def _scored(parts: Sequence[Unscored]) -> Floats:
    matrix = np.vstack([part.matrix for part in parts])
    try:
        return parts[0].baseline.score(Inputs(matrix, np.zeros(len(matrix))))
    except Exception:  # an estimator's own; the rows are decided already, and one part must not spoil the others
        return np.concatenate([_scored([part]) for part in parts]) if parts[1:] else np.full(len(matrix), np.nan)
