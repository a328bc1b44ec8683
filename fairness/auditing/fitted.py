"""A team's own model: fetch it from MLflow, and find out what it takes and how to read what it gives."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairness.auditing.cohorts import LabelColumn
from fairness.auditing.roles import is_categorical
from fairness.config.schema import DataConfig
from fairness.data.features import MIN_CATEGORY_PEOPLE, Feature
from fairness.data.labels import meaning
from fairness.data.reading import Table
from fairness.data.values import find_column, match_column, value_key
from fairness.errors import InputError, listing
from fairness.model.carried import Carried, Output
from fairness.model.original import Original
from fairness.model.raw import RawColumn
from fairness.model.rules import CutOff

_DTYPES = {"integer": "int32", "long": "int64", "float": "float32", "double": "float64", "boolean": "bool"}
_TAKE_CATEGORIES = ("lightgbm", "xgboost", "sklearn.ensemble._hist_gradient_boosting")


def columns_of(original: Original, table: Table, features: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the table's columns that the model takes, each with the model's name for it; and their declared types.

    They come from its signature, or else from the names that it was fitted on, or else are all the `features`.
    """
    facts = original.facts
    wanted = [spec.name for spec in facts.signature] or facts.names
    dtypes = {spec.name: _DTYPES[spec.type] for spec in facts.signature if spec.type in _DTYPES}
    if wanted is None:
        if (count := facts.width or len(features)) != len(features):
            raise InputError(
                f"The model {original.uri} takes {count} unnamed columns, and the data has {len(features)} features. "
                "Log it with a signature, or list the others under data.drop; it gets them in the order of the file."
            )
        return {name: table.written_names.get(name, name) for name in features}, {}
    columns = list(table.frame.columns)
    # LightGBM writes the spaces in its names as underscores.
    spaced = {name.replace(" ", "_"): name for name in columns}
    role = f"an input of {original.uri}"
    return {
        match_column(name, columns) or spaced.get(name) or find_column(name, columns, role): name for name in wanted
    }, dtypes


def carried_reading(original: Original, sample: pd.DataFrame, label: LabelColumn, data: DataConfig) -> Carried:
    """Try the model on a sample of its inputs, and return how to turn its answers into scores."""
    facts = original.facts
    output: Output = "number"
    if label.answers and "predict_proba" in facts.methods:
        output = "probability"
    elif label.answers and "decision_function" in facts.methods:
        output = "margin"
    try:
        answers = np.column_stack(
            list(original.call(Carried(uri="", output=output, positive=()).method(original), sample).values())
        )
    except Exception as error:  # whatever the model's own code raises; further lines can quote the data
        said = str(error).partition("\n")[0][:200]
        raise InputError(
            f"The model {original.uri} cannot score the data: {type(error).__name__}: {said}. Check its columns and "
            "their types; those that it takes as categories go under data.categorical."
        ) from None
    if label.answers is None:
        if answers.shape[1] != 1 or facts.classes:
            raise InputError(f"The model {original.uri} does not give one number per row. Check `task`.")
        return Carried(uri=original.uri, output="number", positive=())
    positive = {meaning(value_key(value)) for value in data.positive or label.answers[1:]}
    if (
        output == "number"
        and answers.shape[1] == 1
        and (answers.dtype.kind not in "fiu" or len(np.unique(answers)) <= 2)
    ):
        keys = [value_key(value) or "" for value in data.positive or label.answers[1:]]
        given = {meaning(value_key(value)) for value in pd.unique(answers[:, 0])}
        is_coded = given <= {False, True} and not positive <= {False, True}
        return Carried(uri=original.uri, output="decision", positive=("1",) if is_coded else tuple(keys))
    if output == "number" and (answers.dtype.kind not in "fiu" or answers.shape[1] > 2):
        raise InputError(
            f"The model {original.uri} gives {answers.shape[1]} columns, and it is not clear which is the score. "
            "Have it give one number per row, or the two classes' probabilities."
        )
    classes: Sequence[object] | None = facts.classes
    if classes is None and facts.is_native:  # a bare booster, fitted on 0 and 1
        output, classes = "probability" if 0 <= answers.min() <= answers.max() <= 1 else "number", (0, 1)
    return Carried(uri=original.uri, output=output, positive=_positions(classes, positive, original.uri))


def _positions(classes: Sequence[object] | None, positive: set[str | bool | None], uri: str) -> tuple[int, ...]:
    """Of classes 0 and 1 for labels that are words, 1 is taken as positive; the scores must bear that out."""
    if classes is None:
        return (1,)
    keys = [meaning(value_key(name)) for name in classes]
    if positions := tuple(position for position, key in enumerate(keys) if key in positive):
        return positions
    if keys == [False, True]:
        return (1,)
    raise InputError(f"The model {uri} has the classes {listing(classes)}, none of them data.positive. Name one.")


def default_threshold(original: Original, carried: Carried) -> CutOff:
    """Return the cut-off with which the model's own `predict` decides."""
    if carried.output == "margin":
        return CutOff(0.0, inclusive=carried.positive == (0,))
    own = next(iter(original.facts.cut_offs), None)
    if carried.output == "probability" and isinstance(own, float):
        return CutOff(1 - own, inclusive=False) if carried.positive == (0,) else CutOff(own)
    # A tie goes to the first class.
    return CutOff(0.5, inclusive=carried.output != "probability" or carried.positive == (0,))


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
    is_booster = estimator is True or type(estimator).__module__.startswith(_TAKE_CATEGORIES)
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
