"""Tell copies of a row from different people who look alike. docs/statistics.md gives the method.

A copy adds no evidence, and a model that was trained on it knows its twin among the test rows by heart.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Literal

import numpy as np
import pandas as pd

from fairness.data.arrays import Array, Bools, Floats, Hashes, Ints
from fairness.data.hashing import hash_column, mix

Repeats = Literal["auto", "copies", "people"]
# With this many distinct rows, chance makes every count a multiple of one number about once in a thousand times.
LEAST_ROWS_FOR_MULTIPLES = 10
# Columns that depend on each other agree more often than their shares alone would have it.
DEPENDENCE_ALLOWANCE = 1.5
ROW_ALLOWANCE = 4.0
# Times the root of a group's rows. Chance that gives so many twins gives no triplet once in 400 times at most.
TWINS_THAT_BRING_TRIPLETS = 3
# Among look-alikes, the pairs that differ in one column of few values are at least this share of the repeated rows.
FEW_VALUES, LEAST_NEAR_TWINS = 10, 0.05
MANY_ROWS, SAMPLED_ROWS = 400_000, 30_000


def cell_hashes(frame: pd.DataFrame) -> list[Hashes]:
    """Return a hash of each cell, column by column, as `find_copies` takes them."""
    return [hash_column(column) for _, column in frame.items()]


def row_hashes(columns: Sequence[Hashes]) -> Hashes:
    """Return a hash of each row, from those of its cells."""
    return reduce(np.add, _terms(columns))


def find_copies(columns: Sequence[Hashes], groups: Array, repeats: Repeats = "auto") -> Bools:
    """Return which rows are surplus copies of an earlier row.

    Parameters
    ----------
    columns
        A hash of each cell, column by column. Rows are identical if all their hashes are.
    groups
        A code or hash for each row's combination of sensitive values. Copies are looked for in each by itself,
        since one group's rows may have been copied alone.
    repeats
        "copies" marks every repeat and "people" none. "auto" marks those that chance does not explain.
    """
    if repeats == "auto" and len(groups) > MANY_ROWS and not _sample_has_copies(columns, groups):
        return np.zeros(len(groups), dtype=bool)
    terms = _terms(columns)
    whole: Hashes = reduce(np.add, terms)
    distinct, first, codes, counts = _distinct(whole)
    if repeats == "people" or len(distinct) == len(whole):
        return np.zeros(len(whole), dtype=bool)
    people: Ints = np.ones(len(distinct), dtype=np.int64)
    if repeats == "auto":
        people = _people_behind([term[first] for term in terms], counts, pd.factorize(groups[first])[0])
    surplus: Bools = pd.Series(codes).groupby(codes).cumcount().to_numpy() >= people[codes]
    return surplus


def may_be_people(rows: Hashes, groups: Array, surplus: Bools) -> Bools:
    """Return which of the `surplus` rows could be different people after all, given each row's hash.

    "auto" can be wrong, as with many people who have an empty file, or with columns that determine each other. Only
    two patterns are beyond chance: all of a group's counts share a factor, or it has many repeats, all equally often.
    """
    _, first, codes, counts = _distinct(rows)
    group_of = pd.factorize(groups[first])[0]
    most_people = _without_common_factor(counts, group_of)
    for group in np.unique(group_of[most_people > 1]):
        own = most_people[group_of == group]
        repeated = own[own > 1]
        if not np.ptp(repeated) and len(repeated) >= TWINS_THAT_BRING_TRIPLETS * np.sqrt(len(own)):
            most_people[group_of == group] = 1
    room = most_people - np.bincount(codes[~surplus], minlength=len(counts))
    doubtful: Bools = surplus & (pd.Series(surplus).groupby(codes).cumsum().to_numpy() <= room[codes])
    return doubtful


def _terms(columns: Sequence[Hashes]) -> list[Hashes]:
    """A row's hash is the sum of its terms, so that any column can be left out of it."""
    return [mix(column ^ mix(np.array([position], dtype=np.uint64))) for position, column in enumerate(columns)]


def _sample_has_copies(columns: Sequence[Hashes], groups: Array) -> bool:
    """A large table is first tried on some values of its most varied column, and on all rows of its small groups."""
    varied = max(columns, key=lambda column: len(pd.unique(column[:SAMPLED_ROWS])))
    codes = pd.factorize(groups)[0]
    rows = mix(varied) % (np.bincount(codes) // SAMPLED_ROWS + 1).astype(np.uint64)[codes] == 0
    if len(pd.unique(varied[:SAMPLED_ROWS])) < SAMPLED_ROWS / 10 or rows.sum() > MANY_ROWS:
        return True
    return bool(find_copies([column[rows] for column in columns], codes[rows]).any())


def _distinct(hashes: Hashes) -> tuple[Hashes, Ints, Ints, Ints]:
    """The distinct hashes, a row that has each, each row's number among them, and their counts."""
    codes, distinct = pd.factorize(hashes)
    first = np.empty(len(distinct), dtype=np.intp)
    first[codes] = np.arange(len(codes))
    return distinct, first, codes, np.bincount(codes)


def _without_common_factor(counts: Ints, groups: Ints) -> Ints:
    """The counts of the distinct rows, each group's divided by any factor that they all share."""
    counts = counts.copy()
    for group in np.flatnonzero(np.bincount(groups) >= LEAST_ROWS_FOR_MULTIPLES):
        counts[groups == group] //= np.gcd.reduce(counts[groups == group])
    return counts


def _people_behind(terms: Sequence[Hashes], counts: Ints, groups: Ints) -> Ints:
    """For each distinct row, how many of its `counts` rows are different people."""
    counts = _without_common_factor(counts, groups)
    if counts.max() == 1:
        return counts
    expected, explained = _chance_twins(terms, counts, groups)
    if not explained.all() and (features := _without_score(terms, counts)):
        explained |= _chance_twins(features, counts, groups)[1]
    # A common row keeps its twins even among copies: dropping them would change the population that is measured.
    copied = ~explained[groups] & (expected < 1) & (counts - 1 > ROW_ALLOWANCE * expected)
    return np.where(copied, 1, counts)


def _without_score(terms: Sequence[Hashes], counts: Ints) -> list[Hashes] | None:
    """The columns without a score and its decision, if the most varied one is a score: the others determine it.

    With a score among them, no rows differ in one feature alone. A key, such as a day and a ticket number, determines
    every column too. But chance gives triplets as well as twins, which overlapping exports do not, and rows that differ
    in their label or group alone, which a key does not.
    """
    twins = np.repeat(counts - 1, counts)
    if np.mean(twins * (twins - 1)) < np.mean(twins) ** 2:
        return None
    score, *others = sorted(terms, key=lambda term: -len(pd.unique(term)))
    whole = reduce(np.add, terms)
    rest, features = whole - score, []
    near = sum(len(counts) - len(pd.unique(whole - term)) for term in others if len(pd.unique(term)) <= FEW_VALUES)
    if len(pd.unique(rest)) < len(counts) or near < LEAST_NEAR_TWINS * (counts > 1).sum():
        return None
    for term in others:
        is_decision = len(pd.unique(term)) == 2 and len(pd.unique(rest - term)) == len(counts)
        if is_decision:
            rest = rest - term
        else:
            features.append(term)
    return features


def _chance_twins(terms: Sequence[Hashes], counts: Ints, groups: Ints) -> tuple[Floats, Bools]:
    """The twins that chance would give each distinct row; and for each group, whether chance explains its repeats.

    Different people who agree in all columns but one should often differ in that one. Copies never do. So the rows
    that differ in one column alone show how many identical rows to expect, however the columns depend on each other.
    """
    whole, rows = reduce(np.add, terms), counts.sum()
    expected, if_independent = np.zeros(len(counts)), np.full(len(counts), float(rows))
    explained = np.zeros(groups.max() + 1, dtype=bool)
    for term in terms:
        share = (_total_by(term, counts) - counts) / np.maximum(rows - counts, 1)  # of other rows with this value
        odds = share / np.maximum(1 - share, 1 / rows)
        near = _total_by(whole - term, counts) - counts
        expected = np.maximum(expected, near * odds)
        if_independent *= share
        # Each row counts once, however many rows are near it, so that a few common rows cannot hide the rest.
        weights = counts / np.maximum(near + counts - 1, 1)
        seen, by_chance = (np.bincount(groups, weights * each) for each in (counts - 1, near * np.minimum(odds, 3)))
        explained |= seen <= DEPENDENCE_ALLOWANCE * by_chance
    return np.maximum(expected, if_independent), explained


def _total_by(keys: Hashes, counts: Ints) -> Floats:
    codes = pd.factorize(keys)[0]
    totals: Floats = np.bincount(codes, counts).astype(float)[codes]
    return totals
