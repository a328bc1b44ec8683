"""Ids have the keys of any other value, on which splits and stored fingerprints depend."""

import numpy as np
import pandas as pd
import pytest

from fairness.data.ids import Ids, ordered_codes
from fairness.data.values import factorize, value_key


@pytest.mark.parametrize("dtype", ["str", "string", object, "category"])
def test_their_keys_are_those_of_value_key(dtype):
    rng, letters = np.random.default_rng(0), list("aB01-_:/@#+. ?\nßİ\u212a")
    texts = ["".join(rng.choice(letters, rng.integers(4))) for _ in range(5000)] + ["1.0", "1", None]
    ids = Ids.of(pd.Series(texts, dtype=dtype))
    assert ids.keys.is_unique
    assert np.array([*ids.keys, None])[ids.codes].tolist() == list(map(value_key, texts))


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([30, -4, 7, 30, 100, 7, 0]),
        pd.Series([2**60 + 1, 2**60, -(2**60), -(2**60) - 1]),
        pd.Series(["b7", "10", "9", None, "B7 ", "007", "7.0", "1e1", "é", "?", "-3", "inf", "1_0", "1-2", "z", "٣"]),
        pd.Series([None, None], dtype="str"),
    ],
)
def test_ordered_codes_are_those_of_factorize(column):
    assert ordered_codes(column).tolist() == factorize(column).codes.tolist()
