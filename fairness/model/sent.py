"""Take a model's columns from rows as they were sent, by the same rules on every way to a decision."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairness.data.arrays import Array
from fairness.data.features import Column
from fairness.data.reading.raw import tidy
from fairness.data.values import factorize, match_column
from fairness.errors import InputError, did_you_mean

Cells = dict[str, list[Any]]  # by the name of the column


def chosen_cells(names: Sequence[str], columns: Sequence[Column], cells: Callable[[int], Any]) -> dict[str, Any]:
    """Return the `cells` of each of the `columns`, by its position among the `names`. No other is looked at."""
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(tidy(name), []).append(place)
    chosen = {}
    for column in columns:
        if (found := _name_among(places, column)) is None:
            hint = did_you_mean(column.name, names) or " Add it to the rows."
            raise InputError(f"Each row needs the column {column.name!r}.{hint}")
        chosen[column.name], *copies = map(cells, places[found])
        for copy in copies:
            if (differs := _keys(copy) != _keys(chosen[column.name])).any():
                raise InputError(
                    f"The column {found!r} appears twice, with different values in row {differs.argmax() + 1:,}. "
                    "Rename or remove one."
                )
    return chosen


def record_cells(records: Sequence[Mapping[str, Any]], columns: Sequence[Column], before: int = 0) -> Cells:
    """Return the `columns` of some records, refusing a record that lacks one. `before` rows came earlier."""
    cells: Cells = {}
    for column in columns:
        key, values = column.name, cells.setdefault(column.name, [])
        for row, record in enumerate(records, before + 1):
            if column.name in record:
                key = column.name
            elif key not in record:  # the last record's spelling spares a search
                key = _name_among(record, column) or column.name
            if key not in record:
                hint = did_you_mean(column.name, map(str, record)) or " Send null for a blank."
                raise InputError(f"Each row needs the column {column.name!r}, which row {row:,} lacks.{hint}")
            values.append(record[key])
    return cells


def refuse_nested(name: str, cells: Sequence[Any], before: int = 0) -> None:
    """Refuse a cell that holds several values."""
    if not {list, dict}.isdisjoint(map(type, cells)):
        row = next(row for row, cell in enumerate(cells, before + 1) if isinstance(cell, list | dict))
        raise InputError(f"Column {name!r} holds lists or records, as in row {row:,}; give one value a cell.")


def frame_of(cells: Cells, *, typed: bool = True) -> pd.DataFrame:
    """Return the cells as a frame, with no value changed. One that is not `typed` is far quicker to make and read."""
    for name, values in cells.items():
        refuse_nested(name, values)
    if typed:
        return pd.DataFrame({name: _unchanged(values) for name, values in cells.items()}, copy=False)
    block = np.array(list(cells.values()), dtype=object).T
    return pd.DataFrame(block, columns=pd.Index(list(cells), dtype=object), dtype=object, copy=False)


def _unchanged(cells: list[Any]) -> list[Any] | Array:
    """Left to itself, pandas makes floats of whole numbers beside a blank, and a long code loses digits."""
    types = set(map(type, cells))
    return cells if len(types) == 1 or types - {type(None)} in ({float}, {str}) else np.array(cells, dtype=object)


def _name_among(names: Mapping[str, Any], column: Column) -> str | None:
    if column.name in names:
        return column.name
    matches = (match_column(name, names) for name in (column.name, column.written_name) if name)
    return next((name for name in matches if name is not None), None)


def _keys(cells: Any) -> Array:
    factor = factorize(pd.Series(cells, dtype=object))
    keys: Array = np.array([*factor.keys, ""], dtype=object)[factor.codes]
    return keys
