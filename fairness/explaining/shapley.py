"""Estimate Shapley values by permutation sampling, and summarise features as the background for them.

A walk goes from one row to another, a feature at a time, and credits each feature with its change. It calls the rule
itself, so it explains any kind of model, with its thresholds and its use of the group. Background values are no single
person's: they are rounded quantiles, and categories that many share.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import floor, log10
from typing import Self

import numpy as np
import pandas as pd

from fairness.data.arrays import Floats, Ints
from fairness.data.features import MIN_CATEGORY_PEOPLE, Feature, encode
from fairness.data.hashing import mix
from fairness.data.values import Factor, factorize, value_key
from fairness.model.inputs import Inputs
from fairness.model.original import Original
from fairness.model.raw import raw_frame
from fairness.model.reference import AsGiven, Cell
from fairness.model.served import Interface, Model

CELLS_AT_ONCE = 1_000_000

REFERENCE_ROWS = 12


@dataclass(frozen=True)
class Mixer:
    """Some rows in parts, from which rows can be made that take each part from a different one.

    A part is one feature. Where the rule reads the groups, they are the last part.
    """

    interface: Interface
    encoded: Floats
    columns: pd.DataFrame | None  # for a model that takes named columns
    groups: Mapping[tuple[str, ...], Ints]
    original: Original | None = None

    @classmethod
    def of(cls, model: Model, frame: pd.DataFrame) -> Self:
        """Return the rows of a frame of raw columns, as this model reads them."""
        interface = model.interface
        columns = raw_frame(frame, interface.features, interface.raw) if interface.raw else None
        return cls(interface, encode(frame, interface.features), columns, interface.group_codes(frame), model.original)

    @cached_property
    def parts(self) -> list[tuple[str, ...]]:
        """The columns in each part. A sensitive column that is also a feature moves with the groups."""
        sensitive = tuple(column.name for column in self.interface.sensitive)
        own: list[tuple[str, ...]] = [(each.name,) for each in self.interface.features if each.name not in sensitive]
        return [*own, sensitive] if sensitive else own

    @cached_property
    def _part_of_feature(self) -> Ints:
        part_of = {name: position for position, names in enumerate(self.parts) for name in names}
        return np.array([part_of[feature.name] for feature in self.interface.features])

    def take(self, rows: Ints) -> Self:
        """Return the rows at these positions."""
        columns = None if self.columns is None else self.columns.take(rows).reset_index(drop=True)
        groups = {by: codes[rows] for by, codes in self.groups.items()}
        return replace(self, encoded=self.encoded[rows], columns=columns, groups=groups)

    def inputs(self) -> Inputs:
        """Return the rows as they are, as the rule takes them."""
        return self.interface.assemble(self.encoded, self.columns, self.groups, self.original)

    def identities(self) -> Ints:
        """Return a code per row and part, which is equal where the model gets the same value."""
        values = list(self.encoded.T)
        if self.columns is not None:  # the encoding pools rare categories, which a pipeline may tell apart
            for column in self.interface.raw:
                values[column.feature] = self.columns[column.name]
        owned = [*zip(self._part_of_feature, values, strict=True), *((-1, codes) for codes in self.groups.values())]
        codes = np.zeros((len(self.encoded), len(self.parts)), dtype=np.intp)
        for part, own in owned:
            codes[:, part] = pd.factorize(codes[:, part] * (len(codes) + 1) + pd.factorize(own)[0])[0]
        return codes

    def mixed(self, sources: Ints) -> Inputs:
        """Return a made-up row for each row of `sources`, which names the row that each part comes from."""
        rows = sources[:, self._part_of_feature]
        columns = None
        if (named := self.columns) is not None:
            raw = self.interface.raw
            columns = pd.DataFrame(
                {each.name: named[each.name].take(rows[:, each.feature]).reset_index(drop=True) for each in raw}
            )
        groups = {by: codes[sources[:, len(self.parts) - 1]] for by, codes in self.groups.items()}
        return self.interface.assemble(np.take_along_axis(self.encoded, rows, axis=0), columns, groups, self.original)


def walk(value: Callable[[Ints], Floats], identities: Ints, starts: Ints, ends: Ints, orders: Ints) -> Floats:
    """Return, for each walk and part, the change in value when that part is swapped. They sum to the whole change.

    Walks often meet, above all near an end that they share. Each made-up row is valued once.

    Parameters
    ----------
    value
        Gives a number for each made-up row, from `sources` as `Mixer.mixed` takes them.
    identities
        As `Mixer.identities` gives them. A part that is equal at both ends gets exactly 0.
    starts, ends
        The two rows of each walk.
    orders
        For each walk, the parts in the order in which they are swapped. One that is not among them stays the start's.
    """
    parts, each = identities.shape[1], np.arange(len(starts))[:, None]
    # A made-up row is known by the sum of its parts' hashes, which each step changes by one term.
    terms = mix((identities * parts + np.arange(parts)).astype(np.uint64))
    swaps = terms[ends[:, None], orders] - terms[starts[:, None], orders]
    met = pd.factorize(np.column_stack([terms.sum(axis=1)[starts], swaps]).cumsum(axis=1).ravel())[0]
    first_met = np.flatnonzero(np.diff(np.maximum.accumulate(met), prepend=-1))
    walks, steps = np.divmod(first_met, orders.shape[1] + 1)
    turns = np.full((len(starts), parts), parts, dtype=np.int32)
    turns[each, orders] = np.arange(orders.shape[1])
    values, at_once = np.empty(len(walks)), max(CELLS_AT_ONCE // parts, 1)
    for first in range(0, len(walks), at_once):
        chunk = slice(first, first + at_once)
        own = walks[chunk]
        values[chunk] = value(np.where(turns[own] < steps[chunk, None], ends[own, None], starts[own, None]))
    changes = np.zeros(turns.shape)
    changes[each, orders] = np.where(swaps, np.diff(values[met].reshape(len(starts), -1)), 0.0)
    return changes


def one_row_each(people: Ints | None, rows: int) -> Ints:
    """Return each person's first row, so that many rows of one person do not look like many people."""
    return np.arange(rows) if people is None else np.sort(np.unique(people, return_index=True)[1])


def round_quantiles(values: Floats, shares: Floats) -> Floats:
    """Return quantiles that lie well inside the extremes, rounded unless many people have just that value.

    `values` has one entry per person, and no blank. Too few of them give none.
    """
    if len(values) <= 2 * MIN_CATEGORY_PEOPLE:
        return np.zeros(0)
    ordered = np.sort(values)
    ranks = (shares * len(ordered)).astype(int).clip(MIN_CATEGORY_PEOPLE, len(ordered) - MIN_CATEGORY_PEOPLE - 1)
    quantiles: Floats = ordered[ranks]
    holders = np.searchsorted(ordered, quantiles, side="right") - np.searchsorted(ordered, quantiles)
    spread = float(np.ptp(np.quantile(np.unique(ordered), [0.25, 0.75])))
    if not spread:
        return quantiles
    digits = -floor(log10(spread / 10))
    if not (ordered % 1).any():
        digits = min(digits, 0)
    rounded = np.round(quantiles, digits)
    # A model may take a logarithm, so a small amount keeps its sign, and one digit.
    rounded = np.where(rounded == 0, [float(f"{each:.1g}") for each in quantiles], rounded)
    return np.where(holders >= MIN_CATEGORY_PEOPLE, quantiles, rounded)


def iso_date(days: float) -> str:
    """Return the date that lies this many days after 1970, as `Feature.encode` counts them."""
    return str(np.datetime64(floor(days), "D"))


def typical_cells(feature: Feature, values: pd.Series, count: int) -> list[Cell]:
    """Return `count` values that are spread as a feature's are, given one per person; none if all are rare."""
    shares = (np.arange(count) + 0.5) / count
    if feature.categories is not None:
        factor = factorize(values)
        cells: list[Cell] = [*map(_plain, factor.values), None]
        counts = np.append(factor.counts, (factor.codes < 0).sum())
        common = [at for at in np.argsort(-counts, kind="stable") if counts[at] >= MIN_CATEGORY_PEOPLE]
        if not common:
            return []
        reached = np.cumsum(counts[common]) / counts[common].sum()
        return [cells[common[at]] for at in np.searchsorted(reached, shares)]
    numbers = feature.encode(values)
    known = numbers[~np.isnan(numbers)]
    blanks = round(count * (1 - len(known) / len(numbers)))
    quantiles = round_quantiles(known, (np.arange(count - blanks) + 0.5) / max(count - blanks, 1)).tolist()
    if not quantiles and not blanks:
        return []
    found: list[Cell] = list(map(iso_date, quantiles)) if feature.format.kind == "date" else quantiles
    return found + [None] * (count - len(found))


def reference_cells(features: Sequence[Feature], frame: pd.DataFrame) -> dict[str, tuple[Cell, ...]]:
    """Return each feature's typical values in a frame with one row per person, shuffled apart from the others'."""
    rng, found = np.random.default_rng(0), {}
    for feature in features:
        if cells := typical_cells(feature, feature.values_in(frame), REFERENCE_ROWS):
            found[feature.name] = tuple(cells[at] for at in rng.permutation(REFERENCE_ROWS))
    return found


def commonest_cells(cleaned: Factor, given: pd.Series) -> dict[str, Cell]:
    """Return, by key or "" for a blank, what most people's cell was before cleaning; if enough people share it."""
    pairs = pd.DataFrame({"code": cleaned.codes, "cell": pd.Series(given.to_numpy(dtype=object), dtype=object)})
    counts = pairs.value_counts(dropna=False)
    commonest = dict(reversed(counts.index[counts >= MIN_CATEGORY_PEOPLE].tolist()))
    return {(*cleaned.keys, "")[code]: None if pd.isna(cell) else _plain(cell) for code, cell in commonest.items()}


def cells_as_given(interface: Interface, cells: Mapping[str, Iterable[Cell]], frame: pd.DataFrame) -> AsGiven:
    """Return how a team's own model gets those of these typical `cells` that cleaning changed. A row is a person."""
    found: AsGiven = {}
    for column in interface.raw:
        feature = interface.features[column.feature]
        commonest = commonest_cells(factorize(feature.values_in(frame)), column.values_in(frame, feature))
        typical = {value_key(cell) or "": cell for cell in cells.get(feature.name, ())}
        if changed := {key: commonest[key] for key, cell in typical.items() if commonest.get(key, cell) != cell}:
            found[feature.name] = changed
    return found


def _plain(value: object) -> Cell:
    return value if isinstance(value, bool | int | float | str) else str(value)
