"""Accept lists, arrays, Series and frames from a caller, with their rows lined up."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairness.errors import InputError

DEFAULT_NAME = "sensitive"


def as_pandas(value: Any, index: pd.Index | None = None) -> Any:
    """Return a Polars frame or series as a pandas one, with its names and this `index`; anything else as it is."""
    if not type(value).__module__.startswith("polars.") or not hasattr(value, "to_pandas"):
        return value
    try:
        converted = value.to_pandas()
    except ValueError:  # Polars converts through Arrow, which lacks types such as Int128
        if hasattr(value, "get_columns"):
            converted = pd.DataFrame({column.name: as_pandas(column) for column in value.get_columns()})
        else:
            cells = value.to_list()
            rounded = any(isinstance(cell, int) and abs(cell) > 2**53 for cell in cells)  # as floats, beside a blank
            converted = pd.Series(cells, name=value.name, dtype=object if rounded else None)
    if isinstance(converted, pd.Series) and not converted.name:
        converted.name = None
    return converted if index is None else converted.set_axis(index)


def aligned(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Put every pandas input in the order of the first; refuse what could only be matched by guessing.

    Polars inputs come back as pandas ones. Like lists and arrays, they are matched by position.
    """
    for name, value in inputs.items():
        # Columns by name are lined up like any other input. A sparse matrix can be a Mapping too.
        if isinstance(value, Mapping) and not hasattr(value, "shape"):
            rest = {key: item for key, item in inputs.items() if key != name}
            flat = aligned(rest | {f"{name}[{key!r}]": column for key, column in value.items()})
            return {key: flat[key] for key in rest} | {name: {key: flat[f"{name}[{key!r}]"] for key in value}}
    given = {name: value for name, value in inputs.items() if value is not None}
    lengths = {name: value.shape[0] if hasattr(value, "shape") else len(value) for name, value in given.items()}
    if len(set(lengths.values())) > 1:
        sizes = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise InputError(f"The inputs have inconsistent numbers of rows: {sizes}. Give one entry per row.")
    indexed = {name: value for name, value in given.items() if isinstance(value, pd.Series | pd.DataFrame)}
    result = dict(inputs)
    first = next(iter(indexed), "")
    for name, value in indexed.items():
        index = indexed[first].index
        if value.index.equals(index):
            continue
        if len(indexed) < len(given) or not (
            index.is_unique and value.index.is_unique and index.isin(value.index).all()
        ):
            raise InputError(
                f"The indexes of {first} and {name} differ, so their rows cannot be matched. "
                "Give them the same index, or pass arrays that are in the same order."
            )
        result[name] = value.loc[index]
    return {name: as_pandas(value, indexed[first].index if indexed else None) for name, value in result.items()}


def as_column(values: Any, name: str) -> pd.Series:
    """Return one value per row as a Series. `name` is the argument's, for errors."""
    values = as_pandas(values)
    if isinstance(values, pd.Series):
        return values
    if isinstance(values, list | tuple) and not any(isinstance(value, list | tuple) for value in values[:1]):
        return pd.Series(values)
    frame = pd.DataFrame(values)
    if frame.shape[1] != 1:
        raise InputError(f"{name} has {frame.shape[1]} columns. Give one value per row.")
    return frame.iloc[:, 0]


def as_frame(sensitive: Any, name: str = DEFAULT_NAME, argument: str = "sensitive_features") -> pd.DataFrame:
    """Return the sensitive columns as a frame with text names; `name` is for a single column that has none.

    `argument` is what the caller passed them as, for errors.
    """
    sensitive = as_pandas(sensitive)
    if isinstance(sensitive, pd.DataFrame):
        frame = sensitive
    elif isinstance(sensitive, Mapping):
        frame = pd.DataFrame({key: as_pandas(column) for key, column in sensitive.items()})
    elif isinstance(sensitive, pd.Series):
        frame = sensitive.to_frame(name if sensitive.name is None else sensitive.name)
    else:
        _refuse_uneven_rows(sensitive, argument)
        frame = pd.DataFrame(sensitive if isinstance(sensitive, list | tuple) else np.asarray(sensitive))
        prefix = DEFAULT_NAME if argument == "sensitive_features" else name
        frame.columns = [name] if frame.shape[1] == 1 else [f"{prefix}_{i}" for i in range(frame.shape[1])]
    if len(frame) == 0:
        raise InputError(f"{argument} has no rows. Give one entry per row.")
    if not frame.columns.is_unique or frame.shape[1] == 0:
        raise InputError(f"{argument} needs at least one column, each with a name of its own.")
    return frame if all(isinstance(column, str) for column in frame.columns) else frame.rename(columns=str)


def _refuse_uneven_rows(rows: object, argument: str) -> None:
    """Rows of one length are a table. Others are cells that hold lists, which pandas would spread over columns."""
    nested = (list, tuple, set, np.ndarray)
    if not isinstance(rows, list | tuple) or not any(issubclass(kind, nested) for kind in set(map(type, rows))):
        return
    if len({len(row) if isinstance(row, nested) else None for row in rows}) > 1:
        raise InputError(f"{argument} holds lists of different lengths; give one value a cell.")
