"""Read a request of MLflow's scoring protocol as rows, and write the answer.

MLflow's own parsers pad short rows, take an absent key for a blank, and turn the code 007 into 7, so none is used.
"""

import csv
import json
import math
from collections.abc import Callable, Sequence
from io import BytesIO, StringIO
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from fairness.data.arrays import Array
from fairness.data.features import Column
from fairness.data.reading.parquet import open_parquet
from fairness.data.reading.raw import Notes
from fairness.data.values import match_column
from fairness.errors import InputError, did_you_mean, listing

JSON, CSV, PARQUET = CONTENT_TYPES = "application/json", "text/csv", "application/vnd.apache.parquet"
_FORMS = ("dataframe_records", "dataframe_split", "instances", "inputs")
_EXAMPLE = '{"dataframe_records": [{"age": 41}]}'


class Query(NamedTuple):
    """The columns that a model reads, with a row for each row sent, and whether scores are asked for."""

    rows: pd.DataFrame
    with_scores: bool = False


def read_request(body: bytes, content_type: str, columns: Sequence[Column], most_cells: int) -> Query:
    """Return what a request asks of a model with these `columns`. `most_cells` bounds what Parquet may unpack to."""
    if content_type == CSV:
        return Query(_csv_as_text(body, columns))
    if content_type == PARQUET:
        return Query(_parquet(body, columns, most_cells))
    return _json(body, columns)


def write_answer(answers: Array | pd.DataFrame, version: str) -> str:
    """Return predictions, or a frame of scores, as JSON. That has no NaN or infinity, so they become null."""
    if isinstance(answers, pd.DataFrame):
        predictions = [{name: _finite(value) for name, value in row.items()} for row in answers.to_dict("records")]
    else:
        predictions = plain_values(answers)
    return json.dumps({"predictions": predictions, "model_version": version})


def plain_values(values: Array | pd.Series) -> list[Any]:
    """Return values as Python's own, with None for a number that is not finite."""
    return list(map(_finite, values.tolist()))


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _csv_as_text(body: bytes, columns: Sequence[Column]) -> pd.DataFrame:
    """Every cell as written, and only an empty one as missing: the model types each column, and NA may be a category.

    The reader of files would skip empty rows and totals, but answers are matched to rows by position.
    """
    reader = csv.reader(StringIO(body.decode("utf-8-sig").strip("\r\n"), newline=""), strict=True)
    try:
        header, *rows = list(reader) or [[]]
    except csv.Error as error:
        raise InputError(f"Line {reader.line_num:,} is not valid CSV: {error}. Check its quotation marks.") from None
    if [] in rows:
        raise InputError(f'Row {rows.index([]) + 1:,} is an empty line. Remove it, or write a lone blank cell as "".')
    _check_widths(header, rows)
    cells = _chosen(header, columns, lambda place: [row[place] or None for row in rows])
    return pd.DataFrame(cells, range(len(rows)), dtype="str")


def _parquet(body: bytes, columns: Sequence[Column], most_cells: int) -> pd.DataFrame:
    table = open_parquet(BytesIO(body), "The request")
    if (table.rows or 0) * len(columns) > most_cells:
        raise InputError(f"A request may hold {most_cells:,} cells. Send fewer rows at a time.")

    def cells(place: int) -> pd.Series:
        batches = [array for (array,) in table.read([place], Notes())] or [pa.nulls(0)]
        return pa.chunked_array(batches).to_pandas(integer_object_nulls=True)

    return pd.DataFrame(_chosen(table.names, columns, cells))


def _json(body: bytes, columns: Sequence[Column]) -> Query:
    request = json.loads(body)
    forms = [form for form in _FORMS if form in request] if isinstance(request, dict) else []
    if len(forms) != 1:
        raise InputError(f"Send an object with exactly one of {listing(_FORMS)}, such as {_EXAMPLE}.")
    params = request.get("params") or {"scores": False}
    if params not in ({"scores": False}, {"scores": True}):
        raise InputError('The only parameter is "scores", true or false. Leave the others out.')
    form, data = forms[0], request[forms[0]]
    if form == "dataframe_split":
        cells = _split(data, columns)
    elif isinstance(data, list) and all(isinstance(record, dict) for record in data):
        cells = _records(data, columns)
    elif form != "dataframe_records" and isinstance(data, dict):
        cells = _by_column(data, columns)
    elif form != "dataframe_records" and len(columns) == 1:
        cells = _by_column({columns[0].name: data}, columns)
    else:
        raise InputError(f"{form} must name the column of each value, as in {_EXAMPLE}.")
    return Query(pd.DataFrame({name: _unchanged(name, each) for name, each in cells.items()}), params["scores"])


def _split(data: Any, columns: Sequence[Column]) -> dict[str, list[Any]]:
    names, rows = (data.get("columns"), data.get("data")) if isinstance(data, dict) else (None, None)
    if not (isinstance(names, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows)):
        raise InputError('dataframe_split needs names and rows, such as {"columns": ["age"], "data": [[41]]}.')
    _check_widths(names, rows)
    return _chosen(list(map(str, names)), columns, lambda place: [row[place] for row in rows])


def _records(records: list[dict[str, Any]], columns: Sequence[Column]) -> dict[str, list[Any]]:
    if not records:
        return {column.name: [] for column in columns}
    names = list(dict.fromkeys(name for record in records for name in record))

    def cells(place: int) -> list[Any]:
        name = names[place]
        for row, record in enumerate(records, 1):
            if name not in record:
                hint = did_you_mean(name, record) or " Send null for a blank."
                raise InputError(f"The endpoint needs the column {name!r}, which row {row:,} lacks.{hint}")
        return [record[name] for record in records]

    return _chosen(names, columns, cells)


def _by_column(data: dict[str, Any], columns: Sequence[Column]) -> dict[str, list[Any]]:
    lists = [value if isinstance(value, list) else [value] for value in data.values()]
    cells = _chosen(list(data), columns, lists.__getitem__)
    if len(set(map(len, cells.values()))) > 1:
        lengths = ", ".join(f"{name!r} has {len(each):,}" for name, each in cells.items())
        raise InputError(f"Give each column one value for each row: {lengths}.")
    return cells


def _check_widths(names: Sequence[Any], rows: Sequence[Sequence[Any]]) -> None:
    for number, row in enumerate(rows, 1):
        if len(row) != len(names):
            raise InputError(
                f"Row {number:,} has {len(row):,} cells, but {len(names):,} columns are named. Give one cell for each "
                "column; in a CSV, put quotes around cells that hold a comma."
            )


def _chosen(names: Sequence[str], columns: Sequence[Column], cells: Callable[[int], Any]) -> dict[str, Any]:
    """The `cells` of each column that the model reads, by its position among the `names`. No other is looked at."""
    chosen = {}
    for column in columns:
        matches = (match_column(name, dict.fromkeys(names)) for name in (column.name, column.written_name) if name)
        if (found := next((name for name in matches if name is not None), None)) is None:
            hint = did_you_mean(column.name, names) or " Add it to the request."
            raise InputError(f"The endpoint needs the column {column.name!r}.{hint}")
        chosen[column.name], *copies = (cells(place) for place, name in enumerate(names) if name == found)
        if not all(pd.Series(copy).equals(pd.Series(chosen[column.name])) for copy in copies):
            raise InputError(f"The column {found!r} appears twice, with different values. Rename or remove one.")
    return chosen


def _unchanged(name: str, cells: list[Any]) -> pd.Series:
    """Left to itself, pandas makes floats of whole numbers beside a blank, and a long code loses digits."""
    types = set(map(type, cells))
    if types & {list, dict}:
        raise InputError(f"Column {name!r} holds lists or records; give one value a cell.")
    exact = len(types) == 1 or types - {type(None)} in ({float}, {str})
    return pd.Series(cells, dtype=None if exact else object)
