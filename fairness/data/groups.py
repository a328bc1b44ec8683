"""Turn sensitive columns into groups."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from fairness.constraints import Section
from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.data.unstated import is_unstated, unstated_among
from fairness.data.values import are_edges, as_number, factorize, find_column, match_column, spelling, value_key
from fairness.errors import InputError, listing

MAX_GROUPS = 1000
MAX_NUMBER_GROUPS = 30
LEAST_EXPECTED_ROWS = 0.5  # from which a combination of groups is taken to occur, though nobody gave it as an answer


class TooManyGroupsError(InputError):
    """A column or an intersection has more than MAX_GROUPS groups."""


@dataclass(frozen=True)
class Grouping:
    """Which group each row is in. Subsets of rows keep every group, so an absent group stays visible.

    With `probabilities`, the `codes` are the true answers, which most rows may lack.
    """

    by: tuple[str, ...]
    codes: Ints  # -1 for a row with no group
    groups: tuple[tuple[str, ...], ...]
    left_out: frozenset[int] = frozenset()
    repairs: tuple[str, ...] = ()
    unstated: tuple[str, ...] = ()  # that one of the repairs which lists the words that were read as no group
    unstated_words: tuple[str, ...] = ()
    probabilities: Floats | None = None  # rows by groups; NaN across a row that has none
    in_percent: bool = False  # as those were given

    @classmethod
    def everyone(cls, rows: int, name: tuple[str, ...] = ()) -> Self:
        """Return one group that holds all of so many rows."""
        return cls((), np.zeros(rows, dtype=np.intp), (name,))

    def take(self, rows: Array) -> Self:
        """Return the grouping of the rows that `rows` picks."""
        probabilities = None if self.probabilities is None else self.probabilities[rows]
        return replace(self, codes=self.codes[rows], probabilities=probabilities)

    def sizes(self, counts: Ints | None = None) -> Ints:
        """Return the rows in each group; `counts` says how many rows each entry stands for."""
        return self._entries.copy() if counts is None else self.sums(counts).astype(np.int64)

    @cached_property
    def _entries(self) -> Ints:
        return np.bincount(self.slots, minlength=len(self.groups) + 1)[1:]

    @cached_property
    def slots(self) -> Ints:
        """The codes from 1, with 0 for a row with no group, in the narrowest type that holds them."""
        return np.add(self.codes, 1, dtype=np.min_scalar_type(len(self.groups)), casting="unsafe")

    @property
    def memberships(self) -> Floats:
        """Rows by groups: 1 for a row's own group, or else its probabilities. A row that has neither is all 0."""
        known: Floats = np.eye(len(self.groups) + 1)[self.codes, :-1]
        if self.probabilities is None:
            return known
        return np.where(self.codes[:, None] >= 0, known, np.nan_to_num(self.probabilities))

    @property
    def is_unknown(self) -> Bools:
        """Which rows have neither a group nor probabilities."""
        return (self.codes < 0) & (True if self.probabilities is None else np.isnan(self.probabilities[:, 0]))

    def expected_sizes(self, counts: Ints | None = None) -> Array:
        """Return `sizes`, to which the rows with no group add their probabilities."""
        if self.probabilities is None:
            return self.sizes(counts)
        return self.memberships.sum(axis=0) if counts is None else counts @ self.memberships

    def sums(self, values: Array) -> Floats:
        """Return the sum of one value per row, in each group."""
        return np.bincount(self.slots, values, len(self.groups) + 1)[1:].astype(float)

    def code_of(self, group: Sequence[str]) -> int | None:
        """Return the code of the group that these names spell, if there is one."""
        key = group_key(group)
        return next((code for code, own in enumerate(self.groups) if group_key(own) == key), None)

    @cached_property
    def judged(self) -> Ints:
        """The codes of the groups that are not left out."""
        return np.array([code for code in range(len(self.groups)) if code not in self.left_out], dtype=int)

    @cached_property
    def with_ungrouped(self) -> "Grouping":
        """The same groups, and after them the rows with no group, as one more that is left out."""
        extra = len(self.groups)
        codes = np.where(self.codes < 0, extra, self.codes)
        # Groupings are told apart by `by`, and no other names a column twice.
        return Grouping(self.by * 2, codes, (*self.groups, ()), self.left_out | {extra})

    def without_small(self, least: float, counts: Ints | None = None) -> Self:
        """Leave groups of fewer than `least` rows out of the verdicts; they are still listed."""
        sizes = self.expected_sizes(counts)
        if self.probabilities is not None and (answers := self.sizes(counts)).any():  # the probabilities may be wrong
            sizes = np.maximum(sizes, answers * sizes.sum() / answers.sum())
        return replace(self, left_out=frozenset(np.flatnonzero(sizes < least).tolist()))


Groupings = Mapping[tuple[str, ...], Grouping]  # by the columns that define the groups


class GroupRule(Section):
    """How a column's values become groups. Stored inside logged models: new fields need defaults."""

    edges: tuple[float, ...] = ()
    merge: dict[str, tuple[str, ...]] = {}
    categorical: bool = False
    keep_groups: tuple[str, ...] | None = ()  # words for "not stated" that are a group; None, for strata, keeps all

    @classmethod
    def for_column(
        cls,
        column: str,
        bins: Mapping[str, Sequence[float]],
        merge: Mapping[str, Mapping[str, Sequence[Any]]],
        categorical: Sequence[str],
        keep_groups: Sequence[str] | None = (),
    ) -> Self:
        """Return the rule that the settings of these names give for one column."""
        joined = merge.get(match_column(column, merge) or "", {})
        return cls(
            edges=tuple(bins.get(match_column(column, bins) or "", ())),
            merge={name: tuple(map(spelling, values)) for name, values in joined.items()},
            categorical=match_column(column, categorical) is not None,
            keep_groups=None if keep_groups is None else tuple(keep_groups),
        )

    def as_trained(self, groups: Iterable[str]) -> Self:
        """Return the rule for new rows: numbers are codes, and whatever was one of these `groups` stays one."""
        return self.model_copy(update={"categorical": True, "keep_groups": (*(self.keep_groups or ()), *groups)})

    def unstated(self, column: str, values: Sequence[str]) -> list[bool]:
        """Return which of a column's distinct values mean no group. One that `merge` names is in a group."""
        if self.keep_groups is None:
            return [False] * len(values)
        merged = (value for name, joined in self.merge.items() for value in (name, *joined))
        return unstated_among(values, column, (*self.keep_groups, *merged))

    def bin_names(self) -> list[str]:
        """Return a name for each bin, such as "25 to <45"."""
        edges = [spelling(edge) for edge in self.edges]
        return [f"<{edges[0]}", *(f"{low} to <{high}" for low, high in pairwise(edges)), f">={edges[-1]}"]

    def bin_codes(self, column: str, values: Any) -> tuple[Ints, list[str]]:
        """Return each value's bin, or -1 where it is missing; and the words for "not stated", whose codes follow."""
        numbers = pd.Series(values)
        if pd.api.types.is_numeric_dtype(numbers):
            return self._bins(numbers.to_numpy(dtype=float, na_value=np.nan)), []
        factor = factorize(numbers)
        parsed = np.array([*map(as_number, factor.keys), None], dtype=float)
        words = {int(code): spelling(factor.values[code]) for code in np.flatnonzero(np.isnan(parsed[:-1]))}
        if stray := {code: word for code, word in words.items() if not is_unstated(word, column)}:
            shown, row = listing(stray.values(), 3), factor.first_row(min(stray))
            raise InputError(f"Column {column!r} has bins but holds {shown}. Use numbers; see row {row:,}.", shown)
        bins = self._bins(parsed)
        bins[list(words)] = len(self.edges) + 1 + np.arange(len(words))
        return bins[factor.codes], list(words.values())

    def _bins(self, numbers: Floats) -> Ints:
        return np.where(np.isnan(numbers), -1, np.searchsorted(self.edges, numbers, side="right"))


def group_key(names: Sequence[str]) -> tuple[str | None, ...]:
    """Return names in a form that is equal for their spelling variants."""
    return tuple(map(value_key, names))


def group_rows(column: str, values: Any, rule: GroupRule | None = None, counts: Ints | None = None) -> Grouping:
    """Turn one sensitive column into groups. `counts` says how many rows each entry stands for."""
    rule = rule or GroupRule()
    repairs: list[str] = []
    if rule.edges:
        codes, words = rule.bin_codes(column, values)
        names = [*rule.bin_names(), *words]
    else:
        factor = factorize(values, counts)
        codes, names = factor.codes, [spelling(value) for value in factor.values]
        repairs = factor.repairs(column)
    stated, unstated = ~np.array(rule.unstated(column, names), dtype=bool), []
    no_answers = tuple(compress(names, ~stated))
    if not rule.edges and not rule.categorical:
        _refuse_quantities(column, list(compress(factor.keys, stated)), factor.counts[stated])
    if not stated.all():
        sizes = np.bincount(codes + 1, counts, len(names) + 1)[1:]
        unstated = [_describe_unstated(column, no_answers, sizes[~stated])]
        codes = np.append(np.where(stated, np.cumsum(stated) - 1, -1), -1)[codes]
        names = list(compress(names, stated))
    if rule.merge or rule.edges:
        codes, names = _merge(codes, names, rule.merge)
    if len(names) > MAX_GROUPS:
        raise TooManyGroupsError(
            f"Column {column!r} has {len(names):,} groups; the limit is {MAX_GROUPS:,}. "
            "Join some with `merge`, or check that it is the right column."
        )
    groups = tuple((name,) for name in names)
    return Grouping(
        (column,), codes, groups, repairs=(*repairs, *unstated), unstated=tuple(unstated), unstated_words=no_answers
    )


def _describe_unstated(column: str, words: Sequence[str], sizes: Array) -> str:
    counted = (
        f"{listing([word])} ({size:,.0f} row{'' if size == 1 else 's'})"
        for word, size in zip(words, sizes, strict=True)
    )
    return (
        f"Column {column!r}: read {', '.join(counted)} as not stated, so those rows have no group. To judge one as a "
        "group, name it in `keep_groups` (data.keep_groups in a config, or --keep-group)."
    )


def unstated_repairs(groupings: Groupings) -> list[str]:
    """Return a sentence for each column in which words for "not stated" were read as no group."""
    return [repair for grouping in groupings.values() for repair in grouping.unstated]


def kept_groups(given: str | Iterable[str] | None) -> tuple[str, ...]:
    """Return a caller's argument `keep_groups`, which may be a single word, as a tuple."""
    return (given,) if isinstance(given, str) else tuple(map(spelling, () if given is None else given))


def group_frame(
    frame: pd.DataFrame,
    bins: Mapping[str, Sequence[float]],
    keep_groups: Sequence[str] | None = (),
    counts: Ints | None = None,
) -> list[Grouping]:
    """Return the groups of each column of a caller's frame, or with `keep_groups=None` its strata.

    Numbers of dtype `category` are codes.
    """
    for name, edges in bins.items():
        find_column(name, frame.columns, "named in bins")
        if not are_edges(edges):
            raise InputError(f"bins of {name!r} must be rising edges, such as [25, 45, 65].")
    columns = dict(frame.items())
    codes = [name for name, column in columns.items() if isinstance(column.dtype, pd.CategoricalDtype)]
    return [
        group_rows(name, column, GroupRule.for_column(name, bins, {}, codes, keep_groups), counts)
        for name, column in columns.items()
    ]


def _refuse_quantities(column: str, keys: Sequence[str], counts: Ints) -> None:
    numbers = [as_number(key) for key in keys]
    if not keys or None in numbers or any(key[0] == "0" and key[1:2].isdigit() for key in keys):
        return
    fractional = any(number % 1 for number in numbers if number)
    if len(keys) > MAX_NUMBER_GROUPS or (fractional and (len(keys) > 10 or counts.mean() < 2)):
        raise InputError(
            f"Column {column!r} holds {len(keys):,} different numbers, not groups. Give it bins, "
            f"such as bins: {{{column}: [25, 45, 65]}} or --bins {column}=25,45,65 (a bin includes its lower "
            "edge), or mark it as categorical if the numbers are codes."
        )


def _merge(codes: Ints, names: list[str], merge: Mapping[str, Sequence[str]]) -> tuple[Ints, list[str]]:
    """Rename by `merge` and drop names that no row has."""
    target = {value_key(value): name for name, values in merge.items() for value in (name, *values)}
    renamed = [target.get(value_key(name), name) for name in names]
    present = np.bincount(codes + 1, minlength=len(names) + 1)[1:] > 0
    position: dict[str, int] = {}
    recode = [
        position.setdefault(name, len(position)) if used else -1 for name, used in zip(renamed, present, strict=True)
    ]
    return np.array([*recode, -1])[codes], list(position)


def intersect(parts: Sequence[Grouping]) -> Grouping:
    """The combinations that occur. A row with no group in any part has none here."""
    joint = parts[0]
    for part in parts[1:]:
        width = len(part.groups)
        codes = joint.codes * width + part.codes
        codes[(joint.codes < 0) | (part.codes < 0)] = -1
        present, chances = np.flatnonzero(np.bincount(codes + 1)[1:]), None
        if joint.probabilities is not None or part.probabilities is not None:
            likely = (joint.memberships.T @ part.memberships).ravel() >= LEAST_EXPECTED_ROWS
            present, chances = np.union1d(present, np.flatnonzero(likely)), (_chances(joint), _chances(part))
        by = joint.by + part.by
        if len(present) > MAX_GROUPS:
            raise TooManyGroupsError(
                f"The intersection of {listing(by)} has {len(present):,} groups; the limit is "
                f"{MAX_GROUPS:,}. Intersect fewer columns, or join groups with `merge`."
            )
        recode = np.full(len(joint.groups) * width + 1, -1)
        recode[present] = np.arange(len(present))
        groups = tuple(joint.groups[code // width] + part.groups[code % width] for code in present)
        probabilities = chances[0][:, present // width] * chances[1][:, present % width] if chances and groups else None
        joint = Grouping(by, recode[codes], groups, probabilities=probabilities)
    return joint


def _chances(grouping: Grouping) -> Floats:
    """The probabilities, which no answer has a say in; or else certainty of each row's group."""
    if grouping.probabilities is not None:
        return grouping.probabilities
    return np.where(grouping.codes[:, None] >= 0, grouping.memberships, np.nan)


def with_intersections(
    columns: Sequence[Grouping], wanted: Sequence[tuple[str, ...]]
) -> dict[tuple[str, ...], Grouping]:
    """Each column's grouping, then the intersections among `wanted`."""
    groupings = {column.by: column for column in columns}
    for by in wanted:
        if by not in groupings:
            groupings[by] = intersect([groupings[(name,)] for name in by])
    return groupings


def strata_of(columns: Sequence[Grouping], wanted: Sequence[tuple[str, ...]]) -> dict[tuple[str, ...], Grouping]:
    """Return the strata for each set of columns in `wanted`, as `Cohort.strata` holds them."""
    strata = with_intersections(columns, wanted)
    for name in dict.fromkeys(name for within in wanted for name in within):
        if not strata[(name,)].groups:
            raise InputError(f"The column {name!r}, which gives the strata, is empty. Fill it in, or name another.")
    return {within: strata[within] for within in wanted}


def reported_groupings(groupings: Groupings) -> tuple[dict[tuple[str, ...], Grouping], list[str]]:
    """Return the groupings with the intersection of all their columns, or a note that it has too many groups."""
    columns = [grouping for by, grouping in groupings.items() if len(by) == 1]
    if any(len(by) == len(columns) for by in groupings):
        return dict(groupings), []
    try:
        joint = intersect(columns)
    except TooManyGroupsError as error:
        return dict(groupings), [f"The intersection is not reported. {error}"]
    return {**groupings, joint.by: joint}, []


def as_known(
    by: Sequence[str], groups: Sequence[Sequence[str]], values: Any, rules: Mapping[str, GroupRule]
) -> Grouping:
    """Group new rows as training did, which saw these `groups`. `values` has a column for each name in `by`."""
    return intersect(
        [
            group_rows(name, values[name], rules.get(name, GroupRule()).as_trained(group[at] for group in groups))
            for at, name in enumerate(by)
        ]
    )


def known_group_codes(
    by: Sequence[str], groups: Sequence[Sequence[str]], values: Any, rules: Mapping[str, GroupRule]
) -> Ints:
    """Codes into the `groups` that training saw, for new rows; `values` has a column for each name in `by`."""
    given = as_known(by, groups, values, rules)
    known = {group_key(group): code for code, group in enumerate(groups)}
    codes = [known.get(group_key(group), -1) for group in given.groups]
    if unseen := [" / ".join(group) for group, code in zip(given.groups, codes, strict=True) if code < 0]:
        shown, row = listing(unseen), int((np.array([*codes, 0])[given.codes] < 0).argmax()) + 1
        raise InputError(
            f"This model uses {' and '.join(by)} to predict and never saw the group {shown} in training. It knows "
            f"{listing(' / '.join(group) for group in groups)}. Correct the value in row {row:,}, or retrain.",
            shown,
        )
    return np.array([*codes, -1])[given.codes]
