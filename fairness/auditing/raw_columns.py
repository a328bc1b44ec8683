"""Decide the name and type under which a team's own pipeline gets each column."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from fairness.config.schema import DataConfig
from fairness.data.features import MIN_CATEGORY_PEOPLE, Feature
from fairness.data.roles import is_categorical
from fairness.model.raw import RawColumn

_TAKE_CATEGORIES = ("lightgbm", "xgboost", "sklearn.ensemble._hist_gradient_boosting")


def raw_columns(
    names: Mapping[str, str],
    dtypes: Mapping[str, str],
    features: Sequence[Feature],
    frame: pd.DataFrame,
    data: DataConfig,
    estimator: Any,
    *,
    fix_categories: bool,
) -> tuple[RawColumn, ...]:
    """Return the columns as pandas would read them, with `category` for `data.categorical` and for a booster's text.

    Parameters
    ----------
    names
        The pipeline's name for each feature, in its order.
    dtypes
        The types that it declares, by its own names.
    frame
        The development rows.
    fix_categories
        Whether to fix the categories now, pooling rare ones, since the estimator is yet to be fitted.
    """
    while hasattr(estimator, "steps") or hasattr(estimator, "param_grid"):
        estimator = estimator.steps[0][1] if hasattr(estimator, "steps") else estimator.estimator
    is_booster = type(estimator).__module__.startswith(_TAKE_CATEGORIES)
    positions, columns = {feature.name: position for position, feature in enumerate(features)}, []
    for own_name, name in names.items():
        feature = features[positions[own_name]]
        values = feature.values_in(frame)
        column = RawColumn(name=name, feature=positions[own_name], dtype=dtypes.get(name) or _dtype(feature, values))
        if is_categorical(own_name, data) or (is_booster and column.dtype == "str"):
            counts = column.typed(values).value_counts().sort_index()
            known = tuple(counts.index[counts >= MIN_CATEGORY_PEOPLE].tolist()) if fix_categories else None
            column = column.model_copy(update={"is_category": True, "categories": known})
        columns.append(column)
    return tuple(columns)


def _dtype(feature: Feature, values: pd.Series) -> str:
    if feature.format.kind != "number":
        return {"text": "str", "date": "datetime64[us]", "boolean": "bool"}[feature.format.kind]
    return "float64" if (values % 1).ne(0).any() else "int64"
