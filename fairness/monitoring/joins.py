"""Add columns to a batch by id: the outcomes that came later, and the groups that a service is never sent."""

import numpy as np
import pandas as pd

from fairness.data.arrays import Bools, Ints
from fairness.data.groups import Groupings
from fairness.data.ids import Ids
from fairness.data.values import factorize
from fairness.errors import InputError
from fairness.results.monitor import JoinedGroup, JoinedLabels


def join_by_id(frame: pd.DataFrame, other: pd.DataFrame, key: str | None) -> tuple[pd.DataFrame, Bools, int]:
    """Fill in a batch's columns from those of `other`, which win over its own.

    Return the batch, which of its rows were given a value, and how many ids of `other` it does not have.
    """
    if not key or key not in frame:
        raise InputError(f"Rows are joined by id, but the batch has no column {key!r}. Add it.")
    ours, theirs = Ids.of(frame[key]), Ids.of(other[key])
    owners = np.append(ours.keys.get_indexer(theirs.keys), -1)[theirs.codes]
    joined, offered, columns = np.zeros(len(frame), dtype=bool), np.zeros(len(other), dtype=bool), {}
    for name in other.columns.drop(key):
        factor = factorize(other[name])
        sources = _source_rows(owners, factor.codes, len(ours.keys), name, key)[ours.codes]
        values = other[name].reset_index(drop=True).reindex(sources).set_axis(frame.index)
        if name in frame:
            values = values.astype(object).where(sources >= 0, frame[name].astype(object)).infer_objects()
        columns[name] = values
        joined |= sources >= 0
        offered |= factor.codes >= 0
    strangers = pd.unique(theirs.codes[offered & (owners < 0) & (theirs.codes >= 0)])
    return frame.assign(**columns), joined, len(strangers)


def _source_rows(owners: Ints, values: Ints, people: int, name: str, key: str) -> Ints:
    """For each of the batch's people, and last for nobody, the row that has their value; or -1."""
    rows, sources = np.flatnonzero((owners >= 0) & (values >= 0)), np.full(people + 1, -1)
    sources[owners[rows[::-1]]] = rows[::-1]
    if len(conflicts := rows[values[rows] != values[sources[owners[rows]]]]):
        raise InputError(
            f"The file to join gives more than one outcome or value in {name!r} for "
            f"{len(np.unique(owners[conflicts])):,} of the ids in {key!r}, first in its data rows "
            f"{sources[owners[conflicts[0]]] + 1:,} and {conflicts[0] + 1:,}. "
            "Keep one per id, or put the column in the batch itself."
        )
    return sources


def count_miswritten(unmatched: pd.Series, others: pd.Series) -> int:
    """Return how many ids would be among the `others` but for leading zeros or punctuation.

    They are not joined: 007 and 7, or 1-23 and 12-3, may be two people.
    """

    def bare(ids: pd.Series) -> pd.Index:
        return Ids.of(ids).keys.str.replace(r"[^a-z0-9]", "", regex=True).str.lstrip("0")

    ours = bare(unmatched)
    return int((bare(others).unique().get_indexer(ours[ours != ""]) >= 0).sum()) if len(ours) else 0


def joined_labels(source: str, joined: Bools, unmatched: int, groupings: Groupings) -> JoinedLabels:
    """Count, per group, the rows that were given a label."""
    groups = [
        JoinedGroup(by=list(by), group=list(group), n=size, joined=found)
        for by, grouping in groupings.items()
        for group, size, found in zip(
            grouping.groups, grouping.sizes().tolist(), grouping.take(joined).sizes().tolist(), strict=True
        )
        if size
    ]
    return JoinedLabels(source=source, joined=int(joined.sum()), unmatched=unmatched, groups=groups)
