"""FairRegressor."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

from fairness import FairRegressor, InputError
from tests.fairness.estimators.helpers import parity
from tests.samples import wages


@pytest.mark.parametrize(("loss", "limit"), [("squared", 0.8), ("absolute", 0.72)])
@pytest.mark.slow
def test_the_regressor_meets_its_bound_on_new_rows(loss, limit):
    require = [parity("bounded_group_loss", "contract", loss=loss, max_loss=limit)]
    new, columns = wages(50_000, seed=99), ["skill", "years"]
    worst = []
    for seed in range(20):
        rows = wages(2000, seed)
        model = FairRegressor(LinearRegression(), require).fit(rows[columns], rows.pay, rows.contract)
        errors = pd.Series(model.predict(new[columns]) - new.pay).abs()
        worst.append((errors**2 if loss == "squared" else errors).groupby(new.contract).mean().max())
    assert np.mean(np.array(worst) <= limit) >= 0.9
    assert np.mean(worst) > 0.85 * limit  # and gives up no more than it must


def test_the_regressor_never_drops_weights():
    rows = wages(500)
    with pytest.raises(InputError, match="sample_weight"):
        FairRegressor(KNeighborsRegressor(), [parity("bounded_group_loss", "contract", max_loss=0.8)]).fit(
            rows[["skill"]], rows.pay, rows.contract
        )
