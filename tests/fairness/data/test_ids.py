"""Ids have the keys of any other value, on which splits and stored fingerprints depend."""

import numpy as np
import pandas as pd
import pytest

from fairness.data.cohort import build_cohort
from fairness.data.groups import Grouping
from fairness.data.ids import Ids
from fairness.data.values import value_key


@pytest.mark.parametrize("dtype", ["str", "string", object, "category"])
def test_their_keys_are_those_of_value_key(dtype):
    rng, letters = np.random.default_rng(0), list("aB01-_:/@#+. ?\nßİ\u212a")
    texts = ["".join(rng.choice(letters, rng.integers(4))) for _ in range(5000)] + ["1.0", "1", None]
    ids = Ids.of(pd.Series(texts, dtype=dtype))
    assert ids.keys.is_unique
    assert np.array([*ids.keys, None])[ids.codes].tolist() == list(map(value_key, texts))


def test_whole_numbers_make_the_same_people_as_their_text():
    ids = pd.Series([30, -4, 7, 30, 100, 7, 0])
    people = (
        build_cohort(None, [Grouping.everyone(7)], [], ids=each).people.tolist() for each in (ids, ids.astype(str))
    )
    assert list(people) == [[3, 0, 2, 3, 4, 2, 1]] * 2
