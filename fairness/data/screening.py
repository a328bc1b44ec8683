"""Find features that give away the label, or that stand in for a sensitive column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from fairness.data.arrays import Array, Floats, Ints
from fairness.data.groups import Grouping

MOST_ROWS = 30_000
LEAK_AUC = 0.93
LEAK_R2 = 0.9
STAND_IN_AUC = 0.75
BINS = 32
LEAST_ID_ROWS = 100


def levels(values: Floats, categorical: bool) -> Ints:
    """Codes of a feature's values, or of their quantile bins; missing is a level too."""
    distinct = pd.unique(values[~np.isnan(values)])
    if not categorical and len(distinct) > 2 * BINS:
        edges = np.nanquantile(values, np.linspace(0, 1, BINS + 1)[1:-1])
        values = np.where(np.isnan(values), np.nan, np.searchsorted(edges, values))
    codes: Ints = pd.factorize(values, use_na_sentinel=False)[0]
    return codes


def strength(codes: Ints, target: Array, regression: bool = False) -> float:
    """AUC, or R², of each level's mean target, learned on every other row and scored on the rest."""
    learn, score, target = codes[::2], codes[1::2], target.astype(float)
    prior = target[::2].mean()
    size = codes.max() + 1
    guess = ((np.bincount(learn, target[::2], size) + prior) / (np.bincount(learn, minlength=size) + 1))[score]
    truth = target[1::2]
    if len(truth) < 20 or np.ptp(truth) == 0:
        return 0.0
    if regression:
        return float(1 - np.square(truth - guess).mean() / truth.var())
    positives = truth.sum()
    if min(positives, len(truth) - positives) < 10:
        return 0.0
    return float((rankdata(guess)[truth == 1].mean() - (positives + 1) / 2) / (len(truth) - positives))


def screen(
    matrix: Floats,
    names: Sequence[str],
    categorical: Sequence[bool],
    labels: Array,
    columns: Sequence[Grouping],
    regression: bool,
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Leaks and stand-ins, strongest first. The rows must be in no meaningful order."""
    rows = slice(MOST_ROWS)
    leaks: list[dict[str, Any]] = []
    stand_ins: list[dict[str, Any]] = []
    for name, is_categorical, values in zip(names, categorical, matrix[rows].T, strict=True):
        codes = levels(values, is_categorical)
        power = strength(codes, labels[rows], regression)
        if power >= (LEAK_R2 if regression else LEAK_AUC):
            leaks.append({"feature": name, "measure": "r2" if regression else "auc", "strength": power})
        for column in columns:
            groups = column.codes[rows]
            largest = [code for code in np.argsort(-column.sizes())[:5] if (groups == code).mean() >= 0.02]
            power = max((strength(codes, groups == code) for code in largest), default=0.0)
            if power >= STAND_IN_AUC:
                stand_ins.append({"feature": name, "sensitive": column.by[0], "measure": "auc", "strength": power})
    return tuple(sorted(found, key=lambda item: -item["strength"]) for found in (leaks, stand_ins))  # type: ignore[return-value]


def id_notes(matrix: Floats, names: Sequence[str]) -> list[str]:
    """Rare texts are pooled, but a tree keeps some of a column's numbers as its thresholds."""
    rows = matrix[:MOST_ROWS]
    return [
        f"{name!r} has a different whole number in each row, like an id, and the model may keep some of them. "
        "If it is one, name it under data.id or data.drop."
        for name, values in zip(names, rows.T, strict=True)
        if len(rows) >= LEAST_ID_ROWS and not (values % 1).any() and len(pd.unique(values)) == len(rows)
    ]


def screening_notes(leaks: Sequence[dict[str, Any]], stand_ins: Sequence[dict[str, Any]]) -> list[str]:
    notes = [
        f"{leak['feature']!r} alone nearly gives away the label ({leak['measure'].upper()} {leak['strength']:.2f}), "
        "so it may leak it. If it is not known when the decision is made, add it to data.drop."
        for leak in leaks
    ]
    for sensitive in dict.fromkeys(item["sensitive"] for item in stand_ins):
        named = [f"{i['feature']!r} (AUC {i['strength']:.2f})" for i in stand_ins if i["sensitive"] == sensitive]
        notes.append(f"Features that stand in for {sensitive!r}: {', '.join(named[:6])}.")
    return notes
