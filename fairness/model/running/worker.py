"""The process of one model. It answers each request with whether all went well, and a value or the error."""

from __future__ import annotations

import gc
import json
import os
import pickle
import socket
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from . import wire
from .loaded import LoadedModel

_PLAIN = (str, bytes, int, float, bool, type(None), type(pd.NA), type(pd.NaT), Decimal, date, timedelta, pd.Timestamp)


def first_line(error: BaseException) -> str:
    """Return an error's type and its first line. Further lines can quote the data."""
    said = str(error).partition("\n")[0][:300]
    return f"{type(error).__name__}: {said}"


def main(descriptor: str, folder: str) -> None:
    """Serve the model in `folder` over the socket `descriptor`, until that is closed."""
    channel = socket.socket(fileno=int(descriptor))
    # If a child of the model held the socket open, this process's death would look like a hang.
    channel.set_inheritable(False)
    os.register_at_fork(after_in_child=channel.close)
    model = None
    with suppress(EOFError, ConnectionError):
        while True:
            request = wire.receive(channel)
            try:
                model = model or _load(folder)
                reply = wire.dumps((True, _answer(model, *pickle.loads(request))))
            except Exception as error:  # whatever the model's own code and libraries raise
                reply = wire.dumps((False, first_line(error)))
            wire.send(channel, reply)
            del request, reply  # a large batch is not held while it waits


def _load(folder: str) -> LoadedModel:
    try:
        return LoadedModel(folder)
    finally:
        gc.freeze()  # what is loaded stays, and need never be scanned
        gc.enable()


def _answer(model: LoadedModel, asked: str, *details: Any) -> Any:
    if asked == "describe":
        return json.dumps(model.describe())
    if asked == "call":
        answer = model.call(details[0], wire.unpack_frame(details[1]))
        return {name: _plain(column) for name, column in answer.items()}
    return None


def _plain(column: Any) -> Any:
    """A cell of one of the model's own classes goes as text, since the caller must not import those."""
    if column.dtype.kind != "O":
        return column
    cells = [cell if type(cell) in _PLAIN or isinstance(cell, np.generic) else str(cell) for cell in column]
    return np.array(cells, dtype=object)
