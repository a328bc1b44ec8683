"""Bin a table's columns ahead of a weighted fit of scikit-learn's boosting.

With weights, that learner sorts a column once for each of its 255 bins, which takes many times as long as the boosting
itself. A column with no more values than bins is spared that.
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from fairness.data.arrays import Array


def binned_for(estimator: Any, matrix: Any) -> Any:
    """Return the matrix with each number moved to the nearest of its column's quantiles; as it is for other learners.

    The learner splits midway between the values that it sees, so the fitted model takes the original numbers and puts
    each in the same bin.
    """
    is_boosting = isinstance(estimator, HistGradientBoostingClassifier | HistGradientBoostingRegressor)
    if not is_boosting or not isinstance(matrix, np.ndarray | pd.DataFrame):
        return matrix
    frame = pd.DataFrame(matrix).copy(deep=False)
    for at in np.setdiff1d(np.arange(frame.shape[1]), _declared_categories(estimator, frame)):
        if (column := frame.iloc[:, at]).dtype.kind in "iuf":
            values = column.to_numpy(dtype=float, na_value=np.nan)
            frame.isetitem(at, _nearest_quantiles(values, estimator.max_bins))
    return frame if isinstance(matrix, pd.DataFrame) else frame.to_numpy()


def _declared_categories(estimator: Any, frame: pd.DataFrame) -> Array:
    """The positions of the columns that `categorical_features` gives as a mask, as names or as positions."""
    given = estimator.categorical_features
    declared = np.asarray([] if given is None or isinstance(given, str) else given)
    if declared.dtype.kind == "b":
        return np.flatnonzero(declared)
    return np.flatnonzero(frame.columns.isin(declared)) if declared.dtype.kind in "OU" else declared


def _nearest_quantiles(values: Array, bins: int) -> Array:
    finite = np.sort(values[np.isfinite(values)])
    if np.count_nonzero(np.diff(finite)) < bins:
        return values
    quantiles, repeats = np.unique(
        finite[((np.arange(bins) + 0.5) / bins * len(finite)).astype(int)], return_counts=True
    )
    # A very common value, such as 0, keeps a bin to itself. Its neighbours take two of the bins that it frees.
    common = quantiles[repeats > 2]
    neighbours = np.append(np.searchsorted(finite, common) - 1, np.searchsorted(finite, common, "right"))
    quantiles = np.union1d(quantiles, finite.take(neighbours, mode="clip"))
    nearest = quantiles[np.searchsorted((quantiles[:-1] + quantiles[1:]) / 2, values)]
    return np.where(np.isfinite(values), nearest, values)
