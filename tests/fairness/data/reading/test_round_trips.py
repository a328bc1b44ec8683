"""Any table, saved in any form, reads back with the same values."""

import csv
import gzip
import io
import json
import os
import sqlite3
from contextlib import closing
from datetime import date, datetime
from unittest import mock

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairness.data.reading import ReadOptions, files, read_batches, read_table
from tests.fairness.data.reading.helpers import joined, values

WORDS = st.text("abXé ,;|\"'\n\t0", max_size=6).map(lambda text: f"w{text}z")
CELLS = [
    st.integers(-(10**12), 10**12),
    st.floats(allow_nan=False, allow_infinity=False),
    st.integers(-99_999, 99_999).map(lambda number: number / 1000),
    st.booleans(),
    st.dates(date(1901, 1, 1), date(2200, 1, 1)).map(lambda day: datetime(day.year, day.month, day.day)),
    st.integers(0, 999).map("{:05}".format),
    WORDS,
]


@st.composite
def tables(draw):
    rows = draw(st.integers(1, 30))
    table = {"label": draw(st.lists(st.integers(0, 1), min_size=rows, max_size=rows))}
    for name in ["Größe", "first name", "x"][: draw(st.integers(1, 3))]:
        table[name] = draw(st.lists(draw(st.sampled_from(CELLS)) | st.none(), min_size=rows, max_size=rows))
    return table


def rows_of(table):
    return list(zip(*table.values(), strict=True))


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    table=tables(),
    delimiter=st.sampled_from(",;\t|"),
    charset=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    mark=st.sampled_from(".,"),
    dates=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%d.%m.%Y", "%d %b %Y"]),
    title=st.sampled_from(["", "Survey of 2024\n\n"]),
    pack=st.sampled_from([bytes, gzip.compress]),
)
@pytest.mark.slow
def test_delimited(tmp_path_factory, table, delimiter, charset, line_end, quoting, mark, dates, title, pack):
    def spelled(cell):
        if isinstance(cell, float):
            return repr(cell).replace(".", mark)
        return cell.strftime(dates) if isinstance(cell, datetime) else cell

    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n")
    writer.writerows([list(table), *(map(spelled, row) for row in rows_of(table))])
    path = tmp_path_factory.getbasetemp() / "round.csv"
    path.write_bytes(pack((title + text.getvalue()).replace("\n", line_end).encode(charset)))
    options = ReadOptions(decimal=mark, date_order="day_first")
    assert values(read_table(str(path), options)) == table
    with mock.patch.object(files, "BLOCK_CHARACTERS", 200):
        assert joined(read_batches(str(path), options, needed=list(table), only_needed=True)) == table


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(table=tables())
@pytest.mark.slow
def test_typed_formats(tmp_path_factory, table):
    folder = tmp_path_factory.mktemp("typed")
    pq.write_table(pa.table(table), folder / "t.parquet")
    lines = (json.dumps(dict(zip(table, row, strict=True)), default=str) for row in rows_of(table))
    (folder / "t.jsonl").write_text("\n".join(lines))
    for name in ("t.parquet", "t.jsonl"):
        assert values(read_table(str(folder / name))) == table
        assert joined(read_batches(str(folder / name), needed=list(table), only_needed=True)) == table

    with closing(sqlite3.connect(folder / "t.db")) as database, database:
        database.execute(f"create table t ({', '.join(map(repr, table))})")
        rows = [[str(cell) if isinstance(cell, datetime) else cell for cell in row] for row in rows_of(table)]
        database.executemany(f"insert into t values ({', '.join('?' * len(table))})", rows)
    with mock.patch.dict(os.environ, DB=f"sqlite:///{folder / 't.db'}"):
        assert values(read_table("", ReadOptions(query="select * from t", url_env="DB"))) == table

    # A workbook is written with fewer digits than a float has.
    table = {name: [float(f"{x:.12g}") if type(x) is float else x for x in table[name]] for name in table}
    book = openpyxl.Workbook()
    for row in [list(table), *rows_of(table)]:
        book.active.append(row)
    book.save(folder / "t.xlsx")
    assert values(read_table(str(folder / "t.xlsx"))) == table
