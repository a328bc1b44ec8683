"""Read from a fitted model what it takes and gives, without calling it."""

from __future__ import annotations

from collections import UserList
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

SCORING_METHODS = ("predict_proba", "decision_function")
# Where scikit-learn's searches, calibrators, thresholds and ensembles keep the estimators that get their input.
_WRAPPED = ("best_estimator_", "calibrated_classifiers_", "estimators_", "estimator_", "regressor_", "estimator")


def facts_of(native: Any, schema: Any) -> dict[str, Any]:
    """Return the fields of `ModelFacts`. `native` is None for a pyfunc, and `schema` without a signature."""
    names, classes = _names(native), getattr(native, "classes_", None)
    specs = schema.inputs if schema and schema.has_input_names() and not schema.is_tensor_spec() else []
    return {
        "is_native": native is not None,
        "methods": [name for name in SCORING_METHODS if hasattr(native, name)],
        "classes": _plain(classes) if classes is not None and len(classes) else None,
        "names": names,
        "width": int(getattr(native, "n_features_in_", 0) or 0) or None,
        "signature": [
            {"name": spec.name, "type": getattr(spec.type, "name", ""), "required": getattr(spec, "required", True)}
            for spec in specs
        ],
        "known": list(_known(native, names or [spec.name for spec in specs])),
        "cut_offs": list(_cut_offs(native)),
    }


def _plain(values: Any) -> list[Any]:
    cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in values]
    plain = (str, int, float, type(None))
    return [None if cell != cell else cell if isinstance(cell, plain) else str(cell) for cell in cells]


def _library(estimator: Any) -> str:
    """The package of the estimator's class, or of the booster that it extends."""
    packages = [base.__module__.partition(".")[0] for base in type(estimator).__mro__]
    return next((name for name in packages if name in ("lightgbm", "xgboost")), packages[0])


def _names(native: Any) -> list[str] | None:
    attributes = ("feature_names_in_", "feature_names_", "feature_name_", "feature_names", "feature_name")
    names = next((found for name in attributes if (found := getattr(native, name, None)) is not None), None)
    names = [str(name) for name in (names() if callable(names) else [] if names is None else names)]
    unnamed = all(name in (f"Column_{position}", str(position)) for position, name in enumerate(names))
    return None if unnamed else names


def _wrapped(estimator: Any) -> Any:
    """The first estimator that a wrapper hands its input to; or None."""
    if _library(estimator) != "sklearn" or hasattr(estimator, "estimators_features_"):  # bagging picks columns
        return None
    inner = next((found for name in _WRAPPED if (found := getattr(estimator, name, None)) is not None), None)
    return inner[0] if isinstance(inner, list) and inner else inner


def _known(estimator: Any, names: list[str]) -> Iterator[dict[str, Any]]:
    """The values that the estimator was fitted on, for those of its input columns that it takes as categories."""
    library = _library(estimator)
    if library == "lightgbm":
        yield from _known_to_lightgbm(getattr(estimator, "booster_", estimator), names)
    elif library == "xgboost":
        yield from _known_to_xgboost(estimator.get_booster() if hasattr(estimator, "get_booster") else estimator)
    elif hasattr(estimator, "steps"):
        yield from _known_to_pipeline([step for _, step in estimator.steps if hasattr(step, "fit")], names)
    elif hasattr(estimator, "transformers_"):
        for _, transformer, chosen in estimator.transformers_:
            yield from _known(transformer, _selected(estimator, chosen, names))
    elif hasattr(estimator, "transformer_list"):
        for _, transformer in estimator.transformer_list:
            yield from _known(transformer, names)
    elif library == "sklearn" and len(getattr(estimator, "categories_", ())) == len(names) > 0:
        for position, values in enumerate(estimator.categories_):
            has_none_alone = any(value is None for value in values) and all(value == value for value in values)
            if names[position]:
                yield {"column": names[position], "values": _plain(values), "none_for_blank": has_none_alone}
    elif library == "sklearn" and getattr(estimator, "is_categorical_", None) is not None:
        yield from _known(getattr(estimator, "_preprocessor", None), names)  # histogram boosting's own encoder
    elif (inner := _wrapped(estimator)) is not None:
        yield from _known(inner, names)


def _known_to_pipeline(steps: list[Any], names: list[str]) -> Iterator[dict[str, Any]]:
    """A later step is asked about the columns that reach it unchanged, but for blanks that may have been filled in."""
    for position, step in enumerate(steps):
        for known in _known(step, names):
            if not position:
                yield known
            elif known["column"] and known["values"] is not None and known.get("as_category") is None:
                yield {**known, "values": [*known["values"], None], "none_for_blank": False}
        if position == len(steps) - 1 or not any(names := _passed(step, names)):
            return


def _passed(step: Any, names: list[str]) -> list[str]:
    """For each output of a step, the input that it is, or else an empty name. None of them where that is not known."""
    if isinstance(step, str) or (type(step).__name__ == "FunctionTransformer" and step.func is None):
        return [] if step == "drop" else names
    if type(step).__name__ == "SimpleImputer":
        return names if pd.isna(step.missing_values) else []
    if not hasattr(step, "output_indices_"):
        return []
    passed: list[str] = []
    for name, transformer, chosen in step.transformers_:
        own, place = _passed(transformer, _selected(step, chosen, names)), step.output_indices_[name]
        passed += own if len(own) == place.stop - place.start else [""] * (place.stop - place.start)
    return passed


def _selected(transformer: Any, chosen: Any, names: list[str]) -> list[str]:
    """The `names` of a column transformer's choice of its inputs; none where that is not a plain list."""
    chosen = chosen.data if isinstance(chosen, UserList) else chosen  # scikit-learn 1.5's own list warns when read
    cells, own = [] if isinstance(chosen, slice) else np.ravel(chosen).tolist(), _names(transformer) or []
    if not cells or len(names) != transformer.n_features_in_:
        return []
    if isinstance(cells[0], str):
        cells = [own.index(cell) for cell in cells if cell in own]
    return [str(name) for name in np.array(names)[cells]] if cells else []


def _known_to_lightgbm(booster: Any, names: list[str]) -> Iterator[dict[str, Any]]:
    """It lists the categories of each `category` column in order, but not which columns those were."""
    lists = getattr(booster, "pandas_categorical", None) or []
    marked = booster.params.get("categorical_column", booster.params.get("categorical_feature"))
    matched = isinstance(marked, list) and len(marked) == len(lists) and all(isinstance(at, int) for at in marked)
    for position, values in enumerate(lists):
        column = names[sorted(marked)[position]] if matched and names else None
        yield {"column": column, "values": _plain(values), "as_category": True}


def _known_to_xgboost(booster: Any) -> Iterator[dict[str, Any]]:
    """Before version 3.1 it kept only which columns were categories, and took their codes."""
    kept = booster.get_categories(export_to_arrow=True) if hasattr(booster, "get_categories") else None
    lists = {} if kept is None or kept.empty() else dict(kept.to_arrow())
    for position, name in enumerate(booster.feature_names or ()):
        values = None if lists.get(name) is None else lists[name].to_pylist()
        is_category = bool(booster.feature_types) and booster.feature_types[position] == "c"
        # Told by `feature_types` alone, it was fitted on numbers that are the codes themselves.
        as_numbers = is_category and values is None and bool(lists)
        yield {"column": name, "values": values, "as_category": is_category and not as_numbers}


def _cut_offs(estimator: Any) -> Iterator[float]:
    """Thresholds that the estimator, or one inside it, says that it decides by. Only its behaviour confirms one."""
    while estimator is not None:
        stated = getattr(estimator, "best_threshold_", getattr(estimator, "threshold", None))
        if hasattr(estimator, "get_probability_threshold"):
            stated = estimator.get_probability_threshold()
        if isinstance(stated, (int, float, np.floating)) and np.isfinite(stated):
            yield float(stated)
        estimator = estimator.steps[-1][1] if hasattr(estimator, "steps") else _wrapped(estimator)
