"""A frame with every kind of column, as the pandas at hand makes it. Runs in old environments too."""

from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd


def every_kind():
    moments = pd.to_datetime(pd.Series(["2024-03-31 00:30:00.000001", None, "1999-12-31 23:59:59.500000"]))
    cells = [np.float32(0.1), np.bool_(True), np.int8(3), pd.NA, pd.NaT, pd.Timestamp("2024-07-01 12:00", tz="CET")]
    columns = {
        "float": [0.1 + 0.2, np.nan, -np.inf],
        "single": np.array([0.1, np.nan, 3], dtype="float32"),
        "whole": [2**63 - 1, 0, -1],
        "small": np.array([1, 2, 255], dtype="uint8"),
        "flag": [True, False, True],
        "text": [" a", np.nan, "007 \u00e9"],
        "blanks": pd.Series(["a", None, np.nan], dtype=object),
        "only text": pd.Series(["a", "b", "c"], dtype=object),
        "mixed": pd.Series([1, "1", 1.0], dtype=object),
        "decimal": [Decimal("1.10"), None, Decimal("NaN")],
        "date": [date(2024, 2, 29), None, date(1, 1, 1)],
        "python times": pd.Series([datetime(2024, 1, 1), datetime(2024, 1, 2), datetime(2024, 1, 3)], dtype=object),
        "lists": [[1, 2], [3, 4], [5, 6]],
        "scalars": pd.Series(cells[:3], dtype=object),
        "more scalars": pd.Series(cells[3:], dtype=object),
        "ordered": pd.Categorical(["low", None, "high"], ["low", "unused", "high"], ordered=True),
        "coded": pd.Categorical([30, 10, 10], [30, 20, 10]),
        "bands": pd.cut([1.5, 7, np.nan], [0.0, 5.0, 10.0]),
        "Int64": pd.array([2**62 + 1, None, 0], dtype="Int64"),
        "Float32": pd.array([0.1, None, 0], dtype="Float32"),
        "boolean": pd.array([True, None, False], dtype="boolean"),
        "string": pd.array(["a", None, ""], dtype="string"),
        "time": moments,
        "zoned": moments.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin"),
        "offset": moments.dt.tz_localize(timezone(timedelta(hours=5, minutes=30))),
        "duration": moments - moments[0],
        "month": moments.dt.to_period("M"),
        7: [1, 2, 3],
    }
    return pd.DataFrame(columns).set_index(pd.Index([5, 3, 5]))


def assert_same(got, wanted):
    pd.testing.assert_frame_equal(got, wanted, check_exact=True)
    for (name, column), (_, other) in zip(got.items(), wanted.items()):  # noqa: B905  (Python 3.8)
        assert list(map(repr, column)) == list(map(repr, other)), name
        assert list(map(type, column)) == list(map(type, other)), name
