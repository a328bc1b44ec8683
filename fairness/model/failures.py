"""Find the row, and the column, on which a team's own model raises."""

from collections.abc import Callable

import pandas as pd

from fairness.errors import ModelCallError


def where_it_fails(call: Callable[[pd.DataFrame], object], frame: pd.DataFrame) -> str:
    """Name the first row that `call` cannot take, given that it cannot take `frame`; or all, if none is to blame."""

    def fails(rows: pd.DataFrame) -> bool:
        try:
            call(rows.reset_index(drop=True))
        except ModelCallError:
            return True
        return False

    start, end = 0, len(frame)
    while end - start > 1:
        middle = (start + end) // 2
        start, end = (start, middle) if fails(frame.iloc[start:middle]) else (middle, end)
    if len(frame) == 1:
        return "the row"
    others = [row for row in (0, len(frame) // 2, len(frame) - 1) if row != start]
    good = next((row for row in others if not fails(frame.iloc[[row]])), None)
    if good is None or not fails(frame.iloc[[start]]):
        return "these rows"
    for name in frame.columns:
        mended = frame.iloc[[start]].copy()
        mended[name] = frame[name].array[[good]]
        if not fails(mended):
            return f"row {start + 1:,}, because of its column {name!r}"
    return f"row {start + 1:,}"
