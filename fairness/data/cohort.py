"""The rows under judgement. Every entry point makes them with `build_cohort`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, get_args

import numpy as np
import pandas as pd

from fairness.constraints import Blanks, Repeats, Requirement
from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.data.counts import powers_of
from fairness.data.duplicates import Cells, find_duplicates
from fairness.data.groups import Grouping, Groupings, reported_groupings, strata_of, with_intersections
from fairness.data.ids import Ids, ordered_codes
from fairness.data.labels import NO_LABEL
from fairness.errors import InputError, listing

_FIRST_ROWS = 2000
_PER_ROW = ("labels", "people", "weights", "counts", "weight_powers", "twins", "is_copy", "scores", "drawn_by")


class PostStrata(NamedTuple):
    """The cells in which the rows that gave their group in the columns `by` stand for all rows."""

    by: tuple[str, ...]
    cells: Ints
    mass: Floats  # of each entry, before
    factors: Floats  # on it: 0 for a row that others stand for, and 1 in a cell with no answer
    dilution: Floats  # 1 for a single row; for an entry of several, 1 over their effective number


@dataclass(frozen=True)
class Cohort:
    """Some rows: who is in them, what truly happened to each, and what the user declared about them.

    Attributes
    ----------
    labels
        0, 1 or NO_LABEL; codes into `classes`, with -1 for missing; or numbers, with NaN for missing.
    groupings
        Each row's group, by each sensitive column and each intersection of them.
    strata
        Each row's stratum, by the columns that a requirement names as `within`.
    people
        A code per row. Rows with one code are one cluster. None if all rows are independent.
    weights
        How many people each row stands for, on any scale. With `counts`, the sum over the entry's rows.
    counts
        How many rows each entry stands for, where a file was reduced to its distinct rows, or is a table of counts.
    weight_powers
        With `counts` and `weights`, two columns: the sums of the squares and of the cubes of the weights of the entry's
        rows. They may be more for rows that stand for heavier ones.
    twins
        A code per row. Rows with one code are suspected to be copies of each other. None if no row is.
    is_copy
        The rows that do not count, since `repeats` is "copies". None if there are none.
    cut_offs
        Rising, if a score is judged at several. An output is then the number of them that the row's score reaches.
        For amounts, which stay as they are, those at which demographic parity is judged; with none, it is at every one.
    scores
        The chance of a positive label that a classifier gave each row, if its calibration is to be judged.
    drawn_by
        The decisions in production, as a few levels, where others are judged. Sampled rows may be drawn by them.
    post_strata
        How the weights came about, if answers were weighed up by the probabilities of the groups.
    ordered
        Whether `classes` run from the most favourable to the least.
    has_labels
        False if no labels were given at all.
    look_alikes
        How many of the rows from which it was built are identical to an earlier one, whatever was made of that.
    frame
        The raw columns, where a model has yet to read them.
    notes
        What was repaired while the rows were read.
    """

    labels: Array
    groupings: Groupings = field(default_factory=dict)
    strata: Groupings = field(default_factory=dict)
    people: Ints | None = None
    weights: Floats | None = None
    counts: Ints | None = None
    weight_powers: Floats | None = None
    twins: Ints | None = None
    is_copy: Bools | None = None
    classes: tuple[str, ...] = ()
    has_labels: bool = True
    look_alikes: int = 0
    repeats: Repeats = "auto"
    blanks: Blanks = "worst_case"
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: tuple[str, ...] = ()
    cut_offs: tuple[float, ...] = ()
    ordered: bool = False
    scores: Floats | None = None
    drawn_by: Ints | None = None
    post_strata: PostStrata | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def rows(self) -> int:
        """The number of rows that the entries stand for."""
        return len(self) if self.counts is None else int(self.counts.sum())

    @property
    def row_counts(self) -> Ints:
        """The number of rows that each entry stands for."""
        return np.ones(len(self), dtype=np.int64) if self.counts is None else self.counts

    def rows_in(self, chosen: Bools) -> int:
        """Return the number of rows that the chosen entries stand for."""
        return int(np.count_nonzero(chosen) if self.counts is None else self.counts[chosen].sum())

    def sizes(self, grouping: Grouping, chosen: Bools) -> Ints:
        """Return the rows in each group that the chosen entries stand for."""
        return grouping.take(chosen).sizes(None if self.counts is None else self.counts[chosen])

    @property
    def kept(self) -> Bools:
        """Which rows count: all but the declared copies."""
        return np.ones(len(self), dtype=bool) if self.is_copy is None else ~self.is_copy

    @cached_property
    def shares_ids(self) -> bool:
        """Whether anybody has several rows."""
        return self.people is not None and bool(np.bincount(self.people).max(initial=0) > 1)

    @cached_property
    def clusters(self) -> Ints | None:
        """Like `people`, with suspected copies as one person: the rows that a split must not part."""
        if self.twins is None:
            return self.people
        linked = self.twins if self.people is None else pd.Series(self.people).groupby(self.twins).transform("min")
        clusters: Ints = pd.factorize(linked)[0]
        return clusters

    @cached_property
    def answering_classes(self) -> dict[tuple[str, ...], Ints]:
        """By grouping, the rows that were asked for it alike. They are found on first use, and serve every model."""
        return {}

    @property
    def suspected(self) -> Bools:
        """Which rows are suspected to be copies of an earlier one."""
        return np.zeros(len(self), dtype=bool) if self.twins is None else pd.Index(self.twins).duplicated()

    @property
    def mass(self) -> Floats:
        """What each entry weighs: its rows' weights, or else their number."""
        if self.weights is not None:
            return self.weights
        return np.ones(len(self)) if self.counts is None else self.counts.astype(float)

    @property
    def powers(self) -> Floats:
        """In two columns, the sums of the squares and of the cubes of the weights of each entry's rows."""
        if self.weight_powers is not None:
            return self.weight_powers
        return np.broadcast_to(self.mass[:, None], (len(self), 2)) if self.weights is None else powers_of(self.weights)

    @property
    def squares(self) -> Floats:
        """The sum of the squared weights of each entry's rows."""
        return self.powers[:, 0]

    def is_post_stratified(self, grouping: Grouping) -> bool:
        """Say whether the probabilities of these groups have a say in the weights."""
        return self.post_strata is not None and self.post_strata.by == grouping.by

    def strata_within(self, within: tuple[str, ...]) -> Grouping | None:
        """Return the strata of these columns; None for no column."""
        if within and within not in self.strata:
            raise InputError(f"A requirement is within {listing(within)}, but no such strata were given. Add them.")
        return self.strata.get(within)

    def few_people(self, grouping: Grouping, least: int) -> dict[int, int]:
        """Return, by group, the number of people where ids show that there are fewer than `least`."""
        if self.people is None:
            return {}
        # Most groups show enough people within the first rows, and need no counting of the others.
        codes, in_doubt = grouping.codes, np.ones(len(grouping.groups), dtype=bool)
        for rows in (slice(_FIRST_ROWS), slice(None)):
            chosen = np.append(in_doubt, False)[codes[rows]]
            pairs = pd.unique(self.people[rows][chosen].astype(np.int64) * len(in_doubt) + codes[rows][chosen])
            counts = np.bincount(pairs % len(in_doubt), minlength=len(in_doubt))
            in_doubt &= counts < least
            if not in_doubt.any():
                break
        return {int(code): int(counts[code]) for code in np.flatnonzero(in_doubt & (counts > 0))}

    def take(self, rows: Array) -> Self:
        """Return the entries that a mask or an array of positions picks."""
        columns: dict[str, Any] = {name: own[rows] for name in _PER_ROW if (own := getattr(self, name)) is not None}
        return replace(
            self,
            groupings={by: grouping.take(rows) for by, grouping in self.groupings.items()},
            strata={within: strata.take(rows) for within, strata in self.strata.items()},
            frame=self.frame.iloc[rows].reset_index(drop=True) if len(self.frame) else self.frame,
            post_strata=None,
            **columns,
        )

    def without_frame(self) -> Self:
        """Return the cohort without its raw columns."""
        return self if self.frame.shape == (0, 0) else replace(self, frame=pd.DataFrame())

    def reweighted(self, factors: Floats) -> Self:
        """Return the cohort with the weight of each entry's rows multiplied by its factor."""
        powers = None if self.counts is None and self.weight_powers is None else self.powers * powers_of(factors)
        return replace(self, weights=self.mass * factors, weight_powers=powers)


def build_cohort(
    labels: Array | None,
    sensitive: Sequence[Grouping],
    requirements: Sequence[Requirement],
    *,
    strata: Sequence[Grouping] = (),
    ids: Any = None,
    weights: Floats | None = None,
    counts: Ints | None = None,
    weight_powers: Floats | None = None,
    cells: Cells | None = None,
    classes: tuple[str, ...] = (),
    repeats: Repeats = "auto",
    blanks: Blanks = "worst_case",
    min_group_size: float = 0,
    report_intersection: bool = True,
    notes: Sequence[str] = (),
    cut_offs: Sequence[float] = (),
    ordered: bool = False,
    amounts: bool = False,
    scores: Floats | None = None,
) -> Cohort:
    """Form the groups, strata and people of some rows, and look for copies among them.

    Parameters
    ----------
    labels
        As `Cohort.labels`, or None if there are none.
    sensitive, strata
        The groups of each sensitive column, and of each other column that a requirement names as `within`.
    requirements
        They say which intersections and strata are needed.
    ids
        The column that identifies people, as it was given; or its `Ids`, where no split depends on the codes' order.
    cells
        The columns by which rows are compared for copies. Without them, no row is taken for one.
    min_group_size
        Smaller groups are listed, but left out of the verdicts.
    report_intersection
        Whether to add the intersection of all sensitive columns, which no requirement may name.
    amounts
        Whether the outputs are amounts, which even a single cut-off leaves as they are.

    The other parameters are the attributes of `Cohort`.
    """
    for name, value, kind in (("repeats", repeats, Repeats), ("blanks", blanks, Blanks)):
        if value not in get_args(kind):
            raise InputError(f"{name} is {value!r}; give one of {', '.join(map(repr, get_args(kind)))}.")
    by = list(dict.fromkeys(item.by for item in requirements))
    groupings, unreported = with_intersections(sensitive, by), list[str]()
    if report_intersection:
        groupings, unreported = reported_groupings(groupings)
    layers = strata_of([*sensitive, *strata], list(dict.fromkeys(item.within for item in requirements if item.within)))
    id_codes = None if ids is None else ids.codes if isinstance(ids, Ids) else ordered_codes(ids)
    look_alikes = 0 if cells is None else int(cells.repeated().sum())
    twins, is_copy = None, None
    if cells is not None and look_alikes and repeats != "people":
        twins, is_copy = find_duplicates(cells, [each.codes for each in sensitive], id_codes, repeats == "copies")
    if min_group_size:
        counted = counts if is_copy is None else (~is_copy).astype(np.int64)
        groupings = {by: grouping.without_small(min_group_size, counted) for by, grouping in groupings.items()}
    repairs = dict.fromkeys(repair for each in (*groupings.values(), *layers.values()) for repair in each.repairs)
    return Cohort(
        np.full(len(sensitive[0].codes), NO_LABEL, dtype=np.int8) if labels is None else labels,
        groupings,
        layers,
        None if id_codes is None else _people(id_codes),
        weights,
        counts,
        weight_powers,
        twins,
        is_copy,
        classes,
        has_labels=labels is not None,
        look_alikes=look_alikes,
        repeats=repeats,
        blanks=blanks,
        notes=(*notes, *unreported, *repairs),
        cut_offs=tuple(cut_offs) if amounts or len(cut_offs) > 1 else (),  # one makes plain decisions
        ordered=ordered,
        scores=scores,
    )


def _people(ids: Ints) -> Ints:
    """A row with no id is a person of its own."""
    missing = ids < 0
    return np.where(missing, ids.max(initial=-1) + np.cumsum(missing), ids)
