"""Test rows that the user chooses: the latest ones, or a set of their own."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairness.config.schema import DataConfig
from fairness.data.arrays import Bools, Ints
from fairness.data.reading.formats import conform, format_of
from fairness.data.roles import OWN_TEST_ROW
from fairness.errors import InputError


@dataclass(frozen=True)
class Holdout:
    """Which rows are test rows, and which others may not be trained on."""

    is_test: Bools
    set_aside: Bools
    undated: Bools  # set aside for having no time
    start: str | float | None  # the time from which rows are test rows
    notes: list[str]


def chosen_test_rows(frame: pd.DataFrame, kept: Bools, people: Ints | None, config: DataConfig) -> Holdout:
    """Split by `test_path`, or else by `time`. A person's earlier rows are set aside if they also have a test row."""
    start, notes, undated = None, [], np.zeros(len(frame), dtype=bool)
    if config.test_path:
        is_test, where = frame[OWN_TEST_ROW].to_numpy(), "data.test_path"
    else:
        times = _times(frame[config.time])
        first = _first_test_time(times[kept], config)
        start = first.isoformat() if isinstance(first, pd.Timestamp) else float(first)
        is_test, undated = (times >= first).to_numpy(), times.isna().to_numpy()
        where = f"{config.time!r}, which runs from {times.min()} to {times.max()}, at {first}"
        notes.append(
            f"The test rows are those whose {config.time!r} is {str(first).removesuffix(' 00:00:00')} or later."
        )
        if undated.any():
            notes.append(
                f"{undated.sum():,} rows have no {config.time!r}. They are on neither side of the split, but can bar "
                "a pass."
            )
    set_aside = undated
    if people is not None:
        on_both = kept & ~is_test & ~set_aside & np.isin(people, people[is_test & kept])
        if on_both.any():
            notes.append(
                f"{len(np.unique(people[on_both])):,} people have rows on both sides. Their {on_both.sum():,} "
                "development rows are not trained on, so that the test rows are of people whom the model never saw."
            )
        set_aside = set_aside | on_both
    for side, rows in (("test", is_test), ("development", ~is_test & ~set_aside)):
        if not (rows & kept).any():
            raise InputError(
                f"Splitting by {where} leaves no {side} rows, once copies and people on both sides are set aside. "
                "Choose another data.test_from or data.test_path, or remove them for a random split."
            )
    return Holdout(is_test, set_aside, undated, start, notes)


def _times(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "O" and column.dropna().astype(str).str.fullmatch(r"\d{4}-(0[1-9]|1[0-2])").all():
        column = pd.to_datetime(column, format="%Y-%m")
    if column.dtype.kind not in "iufM" or column.isna().all():
        raise InputError(
            f"data.time: column {column.name!r} must hold dates or numbers, such as 2025-07-01. Correct it."
        )
    return column


def _first_test_time(times: pd.Series, config: DataConfig) -> pd.Timestamp | float:
    """Rows of one time stay together, so the share may be a little off."""
    if config.test_from is None:
        counts = times.value_counts().sort_index(ascending=False)
        shares = counts.cumsum()[: max(len(counts) - 1, 1)] / counts.sum()
        return (shares - config.test_share).abs().idxmin()
    try:
        given = pd.Series([config.test_from], name="data.test_from")
        first = conform(
            _times(given) if len(config.test_from) == 7 and times.dtype.kind == "M" else given, format_of(times)
        )[0]
    except InputError:
        first = None
    if pd.isna(first):
        kind = "a date, such as 2025-07-01" if times.dtype.kind == "M" else "a number"
        raise InputError(f"data.test_from must be {kind}, since column {config.time!r} holds those. Correct it.")
    return first
