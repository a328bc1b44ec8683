"""The profile of the training data."""

import numpy as np

from fairness.data.features import Feature
from fairness.data.reading import ColumnFormat
from fairness.lifecycle.drift import feature_profile


def test_the_profile_holds_nobodys_value():
    salaries = np.r_[np.random.default_rng(0).uniform(20_000, 90_000, 500), 1_234_567.0]
    (entry,) = feature_profile(salaries[:, None], [Feature(name="salary", format=ColumnFormat(kind="number"))])
    assert entry.high <= 90_000 and entry.low % 1000 == entry.high % 1000 == 0 and entry.within > 0.95
