"""Probabilities of groups like BISG's, made up for rows whose groups are known."""

from typing import Literal

import numpy as np
from scipy.special import softmax

from fairness.data.arrays import Array, Floats

Proxy = Literal["calibrated", "miscalibrated", "related to income"]
STRENGTH = 1.6  # of a name and an address; it gives an AUC of 0.94 between two groups, about that of BISG


def made_up_proxy(groups: Array, income: Array, kind: Proxy, rng: np.random.Generator) -> Floats:
    """Return rows by groups. Related to income, richer people look more like the largest group."""
    shares = np.bincount(groups) / len(groups)
    signal = STRENGTH * np.eye(len(shares))[groups] + rng.standard_normal((len(groups), len(shares)))
    if kind == "related to income":
        signal[:, shares.argmax()] += 0.5 * (income - income.mean()) / income.std()
    if kind == "miscalibrated":  # too sure, and made for a population whose groups are of one size
        return softmax(2 * STRENGTH * signal, axis=1)
    return softmax(np.log(shares) + STRENGTH * signal, axis=1)
