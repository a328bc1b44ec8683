"""Reduce rows to their distinct combinations of label, decision and groups. Tallies add up."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fairness.assessment.cut_offs import at_edge, at_edges, bands_of
from fairness.assessment.streaming.request import Request
from fairness.assessment.streaming.scores import Histogram
from fairness.data.arrays import Floats, Ints
from fairness.data.counts import are_whole, read_counts, stand_ins
from fairness.data.groups import MAX_GROUPS, GroupRule, group_rows
from fairness.data.labels import numbers, read_outcomes, read_weights
from fairness.data.reading.raw import Notes
from fairness.errors import InputError

MOST_SPELLINGS = 20 * MAX_GROUPS
MOST_CELLS = 500_000
_DENSE = 1 << 20
Window = tuple[float, float]


class Tally:
    """The rows of each distinct combination, the sums of their weights, and a histogram of their scores.

    With a `window`, the histogram tells apart only the scores inside it.
    """

    def __init__(self, request: Request, window: Window | None = None) -> None:
        self.request, self.window = request, window
        self.cells: dict[tuple[Any, ...], int] = {}
        self.counts = np.zeros(0, dtype=np.int64)
        self.weights = np.zeros((3, 0))  # per combination, the sums of the weights, their squares and their cubes
        self.histogram = Histogram.of(np.zeros(0, dtype=np.int64), np.zeros(0), np.zeros(0) if request.weight else None)
        self.notes = Notes()
        self.whole_weights = True
        self._checked = self._rows_read = 0

    def add(self, frame: pd.DataFrame) -> None:
        """Count a batch of rows."""
        request, people, before = self.request, None, self._rows_read
        self._rows_read += len(frame)
        if request.count:
            people = read_counts(frame[request.count], request.count, rows_before=before)
            if not people.any():
                return
            frame = frame.iloc[stand_ins(people)]
        scores = read_scores(frame, request, self.notes)
        coded = [_coded(name, frame[name], request, scores) for name in request.counted]
        for name, (_, values) in zip(request.counted, coded, strict=True):
            if len(values) > MOST_SPELLINGS:
                _refuse_variety(name, frame[name].dropna().unique(), request)
        key, present, counts, digits = _combine([codes for codes, _ in coded], [len(values) for _, values in coded])
        columns = ([values[digit] for digit in own.tolist()] for (_, values), own in zip(coded, digits, strict=True))
        if people is not None:
            counts = np.bincount(key, people)[present].astype(np.int64)
        weights, sums = None, np.zeros((3, len(counts)))
        if request.weight:
            weights = read_weights(frame[request.weight], request.weight, rows_before=before)
            self.whole_weights = self.whole_weights and are_whole(weights)
            mass = weights if people is None else weights * people
            key = key.astype(np.intp)  # once, and not in each count
            squares = mass * weights
            sums = np.array([np.bincount(key, each)[present] for each in (mass, squares, squares * weights)])
            weights = mass
        places = self._count(zip(*columns, strict=True), counts, sums)
        if scores is not None:
            if self.window:
                scores = np.clip(scores, np.nextafter(self.window[0], -np.inf), np.nextafter(self.window[1], np.inf))
            by_key = np.zeros(present[-1] + 1, dtype=np.int64)
            by_key[present] = places
            self.histogram = self.histogram.joined(Histogram.of(key, scores, weights, people), by_key)

    def merge(self, other: "Tally") -> None:
        """Add another tally's counts to this one's."""
        self.histogram = self.histogram.joined(other.histogram, self._count(other.cells, other.counts, other.weights))
        self.notes.merge(other.notes)
        self.whole_weights &= other.whole_weights

    def frame(self) -> pd.DataFrame:
        """A row per cell. A score's column holds its band, and a binned column a number from the bin."""
        return pd.DataFrame(list(self.cells), columns=self.request.counted, dtype=object)

    def _count(self, cells: Iterable[tuple[Any, ...]], counts: Ints, weights: Floats) -> Ints:
        places = np.array([self.cells.setdefault(cell, len(self.cells)) for cell in cells], dtype=np.int64)
        self.counts = np.pad(self.counts, (0, len(self.cells) - len(self.counts)))
        np.add.at(self.counts, places, counts)
        self.weights = np.pad(self.weights, ((0, 0), (0, len(self.cells) - self.weights.shape[1])))
        for own, added in zip(self.weights, weights, strict=True):
            np.add.at(own, places, added)
        if len(self.cells) > max(MOST_SPELLINGS, 2 * self._checked) or len(self.cells) > MOST_CELLS:
            self._check_size()
        return places

    def _check_size(self) -> None:
        self._checked = len(self.cells)
        for position, name in enumerate(self.request.counted):
            if len(values := {cell[position] for cell in self.cells}) > MOST_SPELLINGS:
                _refuse_variety(name, np.array(list(values), dtype=object), self.request)
        if len(self.cells) > MOST_CELLS:
            raise InputError(
                f"The label, decision and groups occur in more than {MOST_CELLS:,} combinations, which is the "
                "limit. Assess fewer --sensitive columns at a time."
            )


def read_scores(frame: pd.DataFrame, request: Request, notes: Notes) -> Floats | None:
    """Return the score column as numbers, or None if the request has none."""
    if request.score is None or not request.cuts_scores:
        return None
    scores = numbers(frame[request.score], request.score)
    for cut_off in request.cut_offs:
        scores, lifted = at_edge(scores, cut_off)
        notes.count(f"Column {request.score!r}: took the 32-bit form of {cut_off} as at the threshold", lifted)
    return scores


def previous_bands(column: pd.Series, request: Request) -> Ints:
    """Return the bands of the previous model, from its scores."""
    cut_offs = request.previous_cut_offs
    return bands_of(at_edges(numbers(column, request.previous or ""), cut_offs), cut_offs)


def binned(name: str, column: pd.Series, rule: GroupRule) -> tuple[Ints, list[Any]]:
    """Codes into one number from each bin, the first being for missing, and into any words for "not stated"."""
    if column.dtype.kind == "M":
        raise InputError(f"Column {name!r} holds dates, which cannot be binned. Give a column of ages or years.")
    if column.dtype.kind == "f":
        column = pd.Series(at_edges(column.to_numpy(), rule.edges), copy=False)
    codes, words = rule.bin_codes(name, column)
    return codes + 1, [None, float(np.nextafter(rule.edges[0], -np.inf)), *rule.edges, *words]


def _coded(name: str, column: pd.Series, request: Request, scores: Floats | None) -> tuple[Ints, list[Any]]:
    """Codes from 0, and the value of each."""
    if name == request.score and scores is not None:
        return bands_of(scores, request.cut_offs) + 1, list(range(-1, len(request.cut_offs) + 1))
    if name == request.previous and request.previous_cut_offs:
        return previous_bands(column, request) + 1, list(range(-1, len(request.previous_cut_offs) + 1))
    if name in request.grouped and (rule := request.rule(name)).edges:
        return binned(name, column, rule)
    if isinstance(column.dtype, pd.CategoricalDtype) and len(column.cat.categories) < MOST_SPELLINGS:
        return column.array.codes + 1, [None, *column.cat.categories.tolist()]
    if column.dtype == np.bool_:
        return column.to_numpy().view(np.int8), [False, True]
    if column.dtype == np.int64:
        values = column.to_numpy()
        low, high = int(values.min()), int(values.max())
        if high - low < 100:  # spares the hashing
            return values - low if low else values, list(range(low, high + 1))
    codes, uniques = pd.factorize(column)
    return codes + 1, [None, *uniques[: MOST_SPELLINGS + 1].tolist()]


def _combine(columns: list[Ints], sizes: list[int]) -> tuple[Ints, Ints, Ints, list[Ints]]:
    """A key per row; and for the keys that occur, the key, its rows, and its code in each column."""
    span = int(np.prod(sizes, dtype=object))
    if span <= _DENSE:
        key: Ints = columns[0].astype(np.int16 if span < 2**15 else np.int32)
        for codes, size in zip(columns[1:], sizes[1:], strict=True):
            key *= size
            np.add(key, codes, out=key, casting="unsafe")
        counts = np.bincount(key)
        present = np.flatnonzero(counts)
        return key, present, counts[present], list(np.unravel_index(present, sizes))
    key = np.zeros(len(columns[0]), dtype=np.int64)
    for codes, size in zip(columns, sizes, strict=True):
        key = pd.factorize(key * size + codes)[0]
    present, first, counts = np.unique(key, return_index=True, return_counts=True)
    return key, present, counts, [codes[first] for codes in columns]


def _refuse_variety(name: str, values: Any, request: Request) -> None:
    """The usual messages come first, since they know the likely cause."""
    some = pd.Series(values[: MOST_SPELLINGS + 1], dtype=object)
    if name in request.grouped:
        group_rows(name, some, request.rule(name))
    elif name in (request.prediction, request.previous) and not request.has_classes:
        read_outcomes(None, some, request.positive, ("", name))
    raise InputError(
        f"Column {name!r} has more than {MOST_SPELLINGS:,} different values, which is the limit. Check that it is "
        "the right column; for amounts, give --amounts, or --loss and --max-loss."
    )
