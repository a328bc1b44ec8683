"""Set aside the copies among a table's rows, before it is split."""

import numpy as np
import pandas as pd

from fairness.config.schema import DataConfig
from fairness.data.arrays import Bools, Hashes, Ints
from fairness.data.copies import cell_hashes, find_copies, row_hashes
from fairness.data.hashing import hash_frame, hash_ids, mix
from fairness.data.roles import OWN_TEST_ROW, feature_columns
from fairness.results.data import RepeatedRows


def set_copies_aside(frame: pd.DataFrame, data: DataConfig) -> tuple[Bools, RepeatedRows]:
    """Return which rows count, and what was made of the identical ones.

    Rows that differ only in their id or in dropped columns, such as a row number, are copies too, unless chance
    explains them or the config says `people`. A person's own identical rows all count: their id makes them one cluster.
    """
    used = used_columns(frame, data)
    cells = dict(zip(used, cell_hashes(frame[used]), strict=True))
    values = row_hashes(list(cells.values()))
    entry_of, entries = _entries(frame, values, data)
    distinct = len(pd.unique(values[entries]))
    if distinct == len(entries):
        return np.ones(len(frame), dtype=bool), RepeatedRows(setting=data.repeats, read_as=None, copies=0, alike=0)
    others = frame.drop(columns=used)
    cells |= zip(others.columns, cell_hashes(others), strict=True)
    groups = row_hashes([cells[name] for name in data.sensitive])
    whole = [name for name in frame.columns if name != OWN_TEST_ROW]
    if len(used) < frame.shape[1]:  # the copies can differ, so the order of the file must not decide which one stays
        entries = entries[np.argsort(hash_frame(frame)[entries], kind="stable")]
    entries = entries[~find_copies([cells[name][entries] for name in whole], groups[entries], data.repeats)]
    if data.repeats != "people" and len(used) < len(whole):
        entries = entries[~find_copies([cells[name][entries] for name in used], groups[entries], "auto")]
    kept = np.bincount(entries, minlength=len(frame))[entry_of] > 0
    copies, alike = int((~kept).sum()), len(entries) - distinct
    return kept, RepeatedRows(
        setting=data.repeats, read_as="copies" if copies else "people", copies=copies, alike=alike
    )


def used_columns(frame: pd.DataFrame, data: DataConfig) -> list[str]:
    """Return the columns that a model or an assessment reads: the label, the groups, the weight and the features."""
    present = [name for name in (data.label, *data.sensitive, data.weight) if name and name in frame]
    return [*present, *feature_columns(list(frame.columns), data, lenient=True)]


def _entries(frame: pd.DataFrame, values: Hashes, data: DataConfig) -> tuple[Ints, Ints]:
    """For each row, the first row with the same id and values; and those first rows."""
    rows = np.arange(len(frame))
    if not data.id or data.id not in frame or pd.Index(values).is_unique:
        return rows, rows
    ids, has_id = hash_ids(frame[data.id])
    entry_of = np.where(has_id, pd.Series(rows).groupby(mix(ids) ^ values).transform("min").to_numpy(), rows)
    return entry_of, np.flatnonzero(entry_of == rows)


def describe_repeats(repeats: RepeatedRows) -> list[str]:
    """Return a note on what was made of identical rows, if there are any."""
    why = "as data.repeats says" if repeats.setting != "auto" else None
    notes = []
    if repeats.copies:
        why_copies = why or "far more than chance explains. If they are different people, set data.repeats: people"
        notes.append(f"{repeats.copies:,} rows are copies of other rows and count only once, {why_copies}.")
    if repeats.alike:
        why_people = why or (
            "since chance explains that many. If they are copies, the bounds are too narrow: set data.repeats: copies"
        )
        if repeats.setting == "copies":
            why_people = "since they differ in a column that is no feature. If they are copies, remove that column"
        notes.append(f"Rows that look just like another ({repeats.alike:,}) count as different people, {why_people}.")
    return notes
