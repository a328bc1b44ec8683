"""Read a request of MLflow's scoring protocol as rows, and write the answer.

MLflow's own parsers pad short rows, take an absent key for a blank, and turn the code 007 into 7, so none is used.
"""

import csv
import json
import math
import re
from collections import deque
from collections.abc import Sequence
from io import BytesIO, StringIO
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from fairness.data.arrays import Array
from fairness.data.features import Column
from fairness.data.reading.formats import PADDING
from fairness.data.reading.layout import Layout, data_rows
from fairness.data.reading.options import ReadOptions
from fairness.data.reading.parquet import open_parquet
from fairness.data.reading.raw import Notes
from fairness.data.reading.text import open_delimited, record_of, records
from fairness.errors import InputError, listing
from fairness.model.sent import Cells, chosen_cells, frame_of, record_cells

JSON, CSV, PARQUET = CONTENT_TYPES = "application/json", "text/csv", "application/vnd.apache.parquet"
_FORMS = ("dataframe_records", "dataframe_split", "instances", "inputs")
_LABEL = "The request"
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,20})?")
_EXAMPLE = '{"dataframe_records": [{"age": 41}]}'


class Query(NamedTuple):
    """The columns that a model reads, with a row for each row sent, and whether scores are asked for."""

    rows: pd.DataFrame
    with_scores: bool = False


def read_request(
    body: bytes, content_type: str, columns: Sequence[Column], most_cells: int, *, typed: bool = True
) -> Query:
    """Return what a request asks of a model with these `columns`. `most_cells` bounds what Parquet may unpack to.

    Only a team's own model needs a `typed` frame.
    """
    if content_type == PARQUET:
        return Query(_parquet(body, columns, most_cells))
    if content_type == CSV:
        cells = _csv_as_text(body, columns)
        return Query(frame_of(cells if typed else _with_plain_numbers(cells, columns), typed=typed))
    cells, with_scores = _json(body, columns)
    return Query(frame_of(cells, typed=typed), with_scores)


def write_answer(answers: Array | pd.DataFrame, version: str) -> str:
    """Return predictions, or a frame of scores, as JSON. That has no NaN or infinity, so they become null."""
    if isinstance(answers, pd.DataFrame):
        predictions = [{name: _finite(value) for name, value in row.items()} for row in answers.to_dict("records")]
    else:
        predictions = plain_values(answers)
    return json.dumps({"predictions": predictions, "model_version": version})


def plain_values(values: Array) -> list[Any]:
    """Return values as Python's own, with None for a number that is not finite."""
    return list(map(_finite, values.tolist()))


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _csv_as_text(body: bytes, columns: Sequence[Column]) -> Cells:
    """Every cell as written, and only an empty one as missing: the model types each column, and NA may be a category.

    Answers are matched to rows by position, so a row that the reader of files would skip is refused.
    """
    lines = StringIO(body.decode("utf-8-sig").strip("\r\n"), newline=None).readlines()
    table: list[list[str]] = []
    try:
        table.extend(row for _, row in records(lines, ",", strict=True))
    except csv.Error as error:
        where = f"Row {len(table):,}" if table else "The header"
        raise InputError(f"{where} is not valid CSV: {error}. Check its quotation marks.") from None
    header, *rows = table or [[]]
    if [] in rows:
        raise InputError(f"Row {rows.index([]) + 1:,} is an empty line. Remove it.")
    _check_widths(header, rows)
    cells = chosen_cells(header, columns, lambda place: [row[place] or None for row in rows])
    if len(table) < len(lines):  # the reader of files knows when two stray quotation marks have swallowed rows
        raw = open_delimited(BytesIO(body), _LABEL, "utf-8", ReadOptions(delimiter=",", header_row=1), ())
        deque(raw.read([], Notes()), maxlen=0)
    if rows:
        layout = Layout(header, len(header), 1, [name.strip(PADDING) for name in header], [])
        arrays = [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
        if not (is_data := data_rows(arrays, layout, _LABEL, Notes(), last=len(rows) > 1)).all():
            raise InputError(
                f"Row {is_data.argmin() + 1:,} is empty, repeats the header, or is a total or a remark. Remove it; "
                "to have a row of blanks decided, send it as JSON."
            )
    return cells


def _with_plain_numbers(cells: Cells, columns: Sequence[Column]) -> Cells:
    """The model would read these the same, but it has a short cut for cells that are numbers already."""
    return cells | {
        column.name: [float(cell) if cell and _PLAIN_NUMBER.fullmatch(cell) else cell for cell in cells[column.name]]
        for column in columns
        if column.format.kind == "number" and column.format.decimal != "," and not column.format.missing
    }


def _parquet(body: bytes, columns: Sequence[Column], most_cells: int) -> pd.DataFrame:
    table = open_parquet(BytesIO(body), _LABEL)
    if (table.rows or 0) * len(columns) > most_cells:
        raise InputError(f"A request may hold {most_cells:,} cells. Send fewer rows at a time.")

    def cells(place: int) -> pd.Series:
        batches = [array for (array,) in table.read([place], Notes())] or [pa.nulls(0)]
        return pa.chunked_array(batches).to_pandas(integer_object_nulls=True)

    return pd.DataFrame(chosen_cells(table.names, columns, cells))


def _json(body: bytes, columns: Sequence[Column]) -> tuple[Cells, bool]:
    try:
        request = json.loads(body, object_pairs_hook=record_of)
    except KeyError as error:
        raise InputError(f"The key {listing(error.args)} appears twice, with different values. Keep one.") from None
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
        cells = record_cells(data, columns)
    elif form != "dataframe_records" and isinstance(data, dict):
        cells = _by_column(data, columns)
    elif form != "dataframe_records" and len(columns) == 1:
        cells = _by_column({columns[0].name: data}, columns)
    else:
        raise InputError(f"{form} must name the column of each value, as in {_EXAMPLE}.")
    return cells, params["scores"]


def _split(data: Any, columns: Sequence[Column]) -> Cells:
    names, rows = (data.get("columns"), data.get("data")) if isinstance(data, dict) else (None, None)
    if not (isinstance(names, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows)):
        raise InputError('dataframe_split needs names and rows, such as {"columns": ["age"], "data": [[41]]}.')
    _check_widths(names, rows)
    return chosen_cells(list(map(str, names)), columns, lambda place: [row[place] for row in rows])


def _by_column(data: dict[str, Any], columns: Sequence[Column]) -> Cells:
    lists = [value if isinstance(value, list) else [value] for value in data.values()]
    cells = chosen_cells(list(data), columns, lists.__getitem__)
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
