"""What a team's cut-off says of its costs: the chance of the label at which it is indifferent."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri
from sklearn.isotonic import isotonic_regression
from sklearn.linear_model import LogisticRegression

from fairness.data.arrays import Array, Bools, Floats
from fairness.data.labels import NO_LABEL
from fairness.errors import InputError
from fairness.model.rules import CutOff

LEAST_NEIGHBOURS = 200
LEAST_CHANCE = 0.005
CALIBRATED_Z = 2.5  # within this many standard errors, a probability is taken at its word
CALIBRATED_WITHIN = 0.02


@dataclass(frozen=True)
class CutOffChance:
    """The chance of the label at a cut-off, and each row's label or, where it has none, its presumed chance."""

    chance: float
    presumed_labels: Floats | None  # None if every row has a label


def chance_at_cut_off(
    scores: Floats, selected: Bools, labels: Array, weights: Floats | None, threshold: float | None
) -> CutOffChance | None:
    """Read the chance of the label at the cut-off off the rows nearest to it; None if it does not part the rows.

    It is a local logistic regression on the scores' normal quantiles, so their scale does not matter, and the labels
    may all lie on one side, as when refused applicants have none. `threshold` is the cut-off, if it could be a chance.
    """
    scored = ~np.isnan(scores)
    known = np.flatnonzero(scored & (labels != NO_LABEL))
    if not 0 < selected[scored].mean() < 1 or len(np.unique(labels[known])) < 2:
        return None
    ranks = (pd.Series(scores).rank().fillna(0.5 + 1e-6).to_numpy() - 0.5) / scored.sum()
    distance = ndtri(ranks) - ndtri(1 - selected[scored].mean())
    count = max(LEAST_NEIGHBOURS, round(len(known) ** 0.8))
    # Rows that tie with the furthest neighbour, or with the nearest on either side, are all taken.
    sides = [np.abs(distance[known][selected[known] == side]) for side in (False, True)]
    reach = max(np.sort(np.abs(distance[known]))[:count][-1], *(each.min() for each in sides if len(each)))
    near = known[np.abs(distance[known]) <= reach]

    def fit(rows: Array) -> tuple[float, float]:
        # Half a row of each label at the cut-off keeps the fit finite where the neighbours all agree.
        mass = np.ones(len(rows)) if weights is None else weights[rows] / (weights[rows].mean() or 1.0)
        model = LogisticRegression(C=10.0, solver="newton-cholesky")
        model.fit(np.r_[distance[rows], 0, 0][:, None], np.r_[labels[rows], 0, 1], np.r_[mass, 0.5, 0.5])
        return float(model.intercept_[0]), float(model.coef_[0, 0])

    chance = float(np.clip(expit(fit(near)[0]), LEAST_CHANCE, 1 - LEAST_CHANCE))
    # At the edge of its rows, a fitted line has twice the error that it has in their middle.
    error = np.sqrt(chance * (1 - chance) / len(near)) * (1 if all(map(len, sides)) else 2)
    is_chance = threshold is not None and 0 < threshold < 1 and 0 <= np.nanmin(scores) <= np.nanmax(scores) <= 1
    if threshold is not None and is_chance and abs(chance - threshold) <= max(CALIBRATED_Z * error, CALIBRATED_WITHIN):
        chance = threshold
    else:
        chance = round(chance, 3)
    if not (unlabelled := labels == NO_LABEL).any():
        return CutOffChance(chance, None)
    slope = max(fit(known)[1], 0.0)
    return CutOffChance(chance, np.where(unlabelled, expit(logit(chance) + slope * distance), labels))


def chances_at_cut_offs(
    scores: Floats, cut_offs: Sequence[float], labels: Array, weights: Floats | None
) -> tuple[tuple[float, ...], Floats | None]:
    """Return the chance of the label at each of several cut-offs, and the presumed labels, as `chance_at_cut_off` does.

    The chances never fall. A row's presumed label follows from the cut-off that is nearest to its score.
    """
    found = []
    for cut_off in cut_offs:
        if not (own := chance_at_cut_off(scores, CutOff(cut_off).selects(scores), labels, weights, cut_off)):
            raise InputError(f"Too few rows with a score and a label lie around the threshold {cut_off:g}. Give more.")
        found.append(own)
    chances = tuple(isotonic_regression([each.chance for each in found]).tolist())
    presumed = [each.presumed_labels for each in found if each.presumed_labels is not None]
    nearest = np.abs(np.subtract.outer(np.nan_to_num(scores), cut_offs)).argmin(axis=1)
    return chances, np.array(presumed)[nearest, np.arange(len(scores))] if presumed else None


def ranking_z(scores: Floats, labels: Array, most_rows: int | None = None) -> float:
    """Return by how many standard errors higher scores go with the positive label, in the first rows that have both."""
    known = np.flatnonzero(~np.isnan(scores) & (labels != NO_LABEL))[:most_rows]
    ranks = pd.Series(scores[known]).rank().to_numpy()
    if not len(known) or not np.ptp(ranks) or not np.ptp(labels[known]):
        return 0.0
    return float(np.corrcoef(ranks, labels[known])[0, 1] * np.sqrt(len(ranks)))
