"""Send frames and arrays between processes whose versions of Python, NumPy and pandas differ.

A message is a pickle that names only public constructors, since the libraries' own pickles do not load in other
versions. The receiver gets each column in the type that its own pandas would have given it.
"""

from __future__ import annotations

import io
import pickle
import socket
import struct
from contextlib import suppress
from functools import partial
from operator import getitem
from typing import Any

import numpy as np
import pandas as pd

_LENGTH = struct.Struct("!Q")
_BEFORE_PANDAS_3 = int(pd.__version__.partition(".")[0]) < 3
_FEW_ROWS = 100  # of more, each distinct text is sent once
_MASKED = ("IntegerArray", "FloatingArray", "BooleanArray")


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            if value.dtype.kind in "OT":
                return np.array, (value.tolist(), "O")
            return np.ndarray, (value.shape, value.dtype.str, bytearray(value.tobytes()))
        if isinstance(value, np.generic):
            return getitem, (np.asarray(value), ())
        if value is pd.NaT or isinstance(value, pd.Timestamp):
            return partial(pd.Timestamp, tz=_zone(value.tzinfo)), (value.isoformat(),)
        if isinstance(value, pd.Timedelta):
            return pd.Timedelta, (value.to_timedelta64(),)
        if isinstance(value, pd.Interval):
            return pd.Interval, (value.left, value.right, value.closed)
        if isinstance(value, pd.Period):
            return pd.Period, (str(value), value.freqstr)
        return NotImplemented


def dumps(message: Any) -> bytes:
    """Return a message of plain values and arrays as bytes, which `pickle.loads` reads in any version."""
    buffer = io.BytesIO()
    _Pickler(buffer, protocol=5).dump(message)
    return buffer.getvalue()


def send(channel: socket.socket, data: bytes) -> None:
    """Send one message."""
    channel.sendall(_LENGTH.pack(len(data)) + data)


def receive(channel: socket.socket) -> bytearray:
    """Return the next message. Raise EOFError if the other end has closed."""
    return _read(channel, _LENGTH.unpack(_read(channel, _LENGTH.size))[0])


def _read(channel: socket.socket, size: int) -> bytearray:
    data = bytearray(size)
    left = memoryview(data)
    while left:
        if not (count := channel.recv_into(left)):
            raise EOFError
        left = left[count:]
    return data


def pack_frame(frame: pd.DataFrame) -> tuple[Any, ...]:
    """Return a frame as plain values and arrays."""
    return _pack(frame.columns), _pack(frame.index), [_pack(column) for _, column in frame.items()]


def unpack_frame(packed: tuple[Any, ...]) -> pd.DataFrame:
    """Return the frame that `pack_frame` was given."""
    names, labels, columns = packed
    index = _index(labels)
    arrays = [_unpack(*column) for column in columns]
    kept = [pd.Series(each, index, dtype=object) if _would_be_inferred(each) else each for each in arrays]
    frame = pd.DataFrame(dict(enumerate(kept)), index)
    frame.columns = _index(names)
    return frame


def _would_be_inferred(cells: Any) -> bool:
    """From a bare array of objects pandas infers dates, and since version 3 text. A series, though slow, is kept."""
    return bool(cells.dtype == object) and not (_BEFORE_PANDAS_3 and len(cells) and isinstance(cells[0], str))


def _zone(zone: Any) -> Any:
    """By name where it has one, since pandas has used two libraries for zones."""
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or zone


def _pack(column: pd.Series | pd.Index) -> tuple[Any, ...]:
    if isinstance(column, pd.RangeIndex):
        return "range", column.start, column.stop, column.step
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return ("objects", column.tolist()) if dtype.kind == "O" else ("array", column.to_numpy())
    array = column.array
    if isinstance(dtype, pd.CategoricalDtype):
        return "category", array.codes, _pack(dtype.categories), dtype.ordered
    if isinstance(dtype, pd.DatetimeTZDtype):
        return "zoned", array.tz_convert(None).to_numpy(), _zone(dtype.tz)
    if type(array).__name__ in _MASKED:
        return type(array).__name__, array.to_numpy(dtype.numpy_dtype, na_value=dtype.type(0)), array.isna()
    if len(array) > _FEW_ROWS and isinstance(dtype, pd.StringDtype) and dtype.storage == "pyarrow":
        codes, texts = array.factorize()  # a blank's code is -1
        return "extension", [*texts.tolist(), dtype.na_value], str(dtype), codes
    return "extension", list(array), str(dtype), slice(None)


def _unpack(kind: str, values: Any, *details: Any) -> Any:
    if kind == "array":
        if _BEFORE_PANDAS_3 and values.dtype.kind in "mM":  # it reads times as nanoseconds, where they fit
            with suppress(ValueError, AttributeError):
                return pd.array(values).as_unit("ns").to_numpy()
        return values
    if kind == "category":
        return pd.Categorical.from_codes(values, _index(details[0]), details[1])
    if kind == "zoned":
        return pd.DatetimeIndex(_unpack("array", values)).tz_localize("UTC").tz_convert(details[0]).array
    if kind in _MASKED:
        return getattr(pd.arrays, kind)(values, details[0])
    cells = np.empty(len(values), dtype=object)
    cells[:] = values
    if kind == "objects":
        return cells
    dtype, taken = details
    return cells[taken] if _BEFORE_PANDAS_3 and dtype == "str" else pd.array(cells[taken], dtype=dtype)


def _index(packed: tuple[Any, ...]) -> pd.Index:
    if packed[0] == "range":
        return pd.RangeIndex(*packed[1:])
    values = _unpack(*packed)
    return pd.Index(values, dtype=object) if values.dtype == object else pd.Index(values)
