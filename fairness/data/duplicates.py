"""Duplicate rows: those that the user declares copies, and those that chance does not explain.

A suspicion never removes a row. It keeps twins on one side of a split, since a model that was trained on one knows the
other by heart, and a pass must also hold with them counted once.

Different people who agree in all columns but one often differ in that one, and copies never do. So the rows that differ
in one column alone show how many identical rows to expect. Each group is searched by itself, with and without the
dropped columns, and a factor that nearly all its counts share is never chance. A person's identical rows that nobody
else has are suspected too. A score hides near twins, and has a test of its own (`_share_a_score`).
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from fairness.data.arrays import Array, Bools, Floats, Hashes, Ints
from fairness.data.hashing import are_distinct, hash_column, hash_frame, hash_numbers, mix

# A factor is common if this share of the counts has it, and chance would give that to so few tables.
SHARE_OF_MULTIPLES, CHANCE_OF_MULTIPLES = 0.8, 1e-3
# Columns that depend on each other agree more often than their shares alone would have it.
DEPENDENCE_ALLOWANCE = 1.5
ROW_ALLOWANCE = 4.0
# Among look-alikes, the pairs that differ in one column of few values are at least this share of the repeated rows.
FEW_VALUES, LEAST_NEAR_TWINS = 10, 0.05
LEAST_SCORE_VARIETY = 0.1  # a score has at least this many values for each distinct row
MANY_ROWS, SAMPLED_ROWS = 400_000, 30_000


class Cells(NamedTuple):
    """The columns by which rows are compared, as a hash of each cell."""

    used: Sequence[Hashes]
    unused: Sequence[Hashes] = ()  # one of these may be a row number, which makes copies differ
    order: Hashes | None = None  # with `unused`, a hash of each whole row, by which twins choose their original

    @classmethod
    def of(cls, frame: pd.DataFrame, unused: Sequence[str] = ()) -> "Cells":
        """Hash a table's columns. `unused` names those that no model or assessment reads."""
        cells = cls([hash_column(column) for name, column in frame.items() if name not in unused])
        if not unused or are_distinct(_row_hashes(cells.used)):
            return cells
        return cls(cells.used, [hash_column(frame[name]) for name in unused], hash_frame(frame))

    def repeated(self) -> Bools:
        """Return which rows are identical to an earlier one in the columns that are used."""
        hashes = _row_hashes(self.used)
        repeated: Bools = np.zeros(len(hashes), dtype=bool) if are_distinct(hashes) else pd.Index(hashes).duplicated()
        return repeated


class Duplicates(NamedTuple):
    """The fields `twins` and `is_copy` of a cohort. A twin's code is the position of its original."""

    twins: Ints | None
    is_copy: Bools | None


def find_duplicates(cells: Cells, groups: Sequence[Ints], ids: Ints | None, are_copies: bool) -> Duplicates:
    """Find the rows that are copies of another, or may be. Rows with different ids never are.

    Parameters
    ----------
    groups
        Each sensitive column's codes. Each combination is searched by itself, since one may have been copied alone.
    ids
        A code for each row's id, which is -1 where it has none.
    are_copies
        Whether the user declares that rows which are identical in every column are copies.
    """
    rows, whole = np.arange(len(cells.used[0])), [*cells.used, *cells.unused]
    ids = np.full(len(rows), -1) if ids is None else ids
    people, has_id = hash_numbers(ids), ids >= 0
    is_copy = pd.Index(_row_hashes([*whole, people])).duplicated() if are_copies else np.zeros(len(rows), dtype=bool)
    order = rows if cells.order is None else np.argsort(cells.order, kind="stable")
    originals, named = rows.copy(), order[(has_id & ~is_copy)[order]]
    if not are_distinct(people[named]):
        codes, first, _ = _distinct(_row_hashes([column[named] for column in (*cells.used, people)]))
        # Values that other ids have too are common, and one person may have them twice.
        values = pd.factorize(_row_hashes([column[named] for column in cells.used]))[0]
        is_own = np.bincount(values[first])[values] == 1
        originals[named] = np.where(is_own, named[first[codes]], named)
    # A row with no id may be a copy of any row, so those with one come first, once each.
    searched = np.append(named[originals[named] == named], order[(~has_id & ~is_copy)[order]])
    group, views = _row_hashes(list(map(hash_numbers, groups))), (whole, cells.used) if cells.unused else (whole,)
    for columns in () if has_id.all() else views:
        found = searched[_suspected_originals([column[searched] for column in columns], group[searched])]
        originals[searched] = np.where(has_id[searched], searched, found)
        searched = searched[originals[searched] == searched]
    originals = originals[originals]
    return Duplicates(originals if (originals != rows).any() else None, is_copy if is_copy.any() else None)


def _suspected_originals(columns: Sequence[Hashes], groups: Array) -> Ints:
    """The position of each row's original, which is its own unless chance does not explain it."""
    rows = np.arange(len(groups))
    if len(rows) > MANY_ROWS and not _sample_has_copies(columns, groups):
        return rows
    terms = _terms(columns)
    codes, first, counts = _distinct(reduce(np.add, terms))
    if len(counts) == len(rows):
        return rows
    people = _people_behind([term[first] for term in terms], counts, pd.factorize(groups[first])[0])
    together, starts = np.argsort(codes, kind="stable"), (np.cumsum(counts) - counts)[codes]
    occurrence = np.argsort(together) - starts
    originals: Ints = together[starts + occurrence % people[codes]]
    return originals


def _row_hashes(columns: Sequence[Hashes]) -> Hashes:
    return reduce(np.add, _terms(columns))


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
    originals = _suspected_originals([column[rows] for column in columns], codes[rows])
    return bool((originals != np.arange(len(originals))).any())


def _distinct(hashes: Hashes) -> tuple[Ints, Ints, Ints]:
    """Each row's number among the distinct hashes; and for each of those, its first row and its count."""
    codes, distinct = pd.factorize(hashes)
    first = np.empty(len(distinct), dtype=np.intp)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return codes, first, np.bincount(codes)


def _without_common_factor(terms: Sequence[Hashes], counts: Ints, groups: Ints) -> Ints:
    """The counts of the distinct rows, divided by any factor that nearly all of them have.

    That is asked of each group, and of its rows with either value of a yes-or-no column, such as the decision.
    """
    sides = [codes for codes, values in map(pd.factorize, terms) if len(values) == 2]
    for cells, tests in [(groups, 1), *((2 * groups + side, 2 * len(sides)) for side in sides)]:
        sizes, divisors = np.bincount(cells), np.zeros(cells.max() + 1, dtype=counts.dtype)
        np.gcd.at(divisors, cells, counts)
        for factor in sorted({2, 3, *divisors[divisors > 1]}, reverse=True):
            multiples = np.bincount(cells, counts % factor == 0).astype(int)
            by_chance = bdtrc(multiples - 1, sizes, 0.5) * tests
            common = (multiples >= SHARE_OF_MULTIPLES * sizes) & (by_chance < CHANCE_OF_MULTIPLES)
            counts = np.where(common[cells] & (counts % factor == 0), counts // factor, counts)
    return counts


def _people_behind(terms: Sequence[Hashes], counts: Ints, groups: Ints) -> Ints:
    """For each distinct row, how many of its `counts` rows are different people."""
    counts = _without_common_factor(terms, counts, groups)
    if counts.max() == 1:
        return counts
    expected, explained = _chance_twins(terms, counts, groups)
    if not explained.all():
        explained |= _share_a_score(terms, counts, groups)
    # A common row keeps its twins even among copies: dropping them would change the population that is measured.
    copied = ~explained[groups] & (expected < 1) & (counts - 1 > ROW_ALLOWANCE * expected)
    return np.where(copied, 1, counts)


def _share_a_score(terms: Sequence[Hashes], counts: Ints, groups: Ints) -> Bools:
    """For each group, whether its repeats are of different people with the same score.

    A score hides how often people collide: no rows differ in one feature alone, and rows with one score agree in label
    and group far more often than any two rows. So it is enough that some such rows differ in a column of few values,
    which copies never do, and that the counts are like those of chance. If the features are there too, they decide.
    """
    varieties, whole = [len(pd.unique(term)) for term in terms], reduce(np.add, terms)
    score, *others = (terms[at] for at in np.argsort(varieties, kind="stable")[::-1])
    few = [term for term, variety in zip(terms, varieties, strict=True) if variety <= FEW_VALUES and term is not score]
    if not few:
        return np.zeros(groups.max() + 1, dtype=bool)
    has_near_twin = np.any([_total_by(whole - term, counts) > counts for term in few], axis=0)
    collide = np.bincount(groups, has_near_twin) >= LEAST_NEAR_TWINS * np.bincount(groups, counts > 1)
    plausible: Bools = collide & _are_poisson_mixture(counts, groups)
    rest, features = whole - score, []
    if len(pd.unique(rest)) < len(counts):  # the other columns do not determine the score
        return plausible & (max(varieties) >= LEAST_SCORE_VARIETY * len(counts))
    for term in others:
        is_decision = len(pd.unique(term)) == 2 and len(pd.unique(rest - term)) == len(counts)
        if is_decision:
            rest = rest - term
        else:
            features.append(term)
    return plausible & _chance_twins(features, counts, groups)[1]


def _are_poisson_mixture(counts: Ints, groups: Ints) -> Bools:
    """For each group, whether chance could give these counts, in any population.

    If n[k] rows are there k times, chance keeps k! n[k] log-convex: many twins bring triplets. Overlapping exports
    do not. Each n[k] is taken two standard errors in favour of chance.
    """
    times = np.arange(2, 7)
    rows = np.zeros((groups.max() + 1, times[-1] + 3))
    np.add.at(rows, (groups, np.minimum(counts, times[-1] + 2)), 1)
    most, least = (np.sqrt(rows + 1) + 1) ** 2, np.maximum(np.sqrt(rows) - 1, 0) ** 2
    convex: Bools = (times * least[:, times] ** 2 <= (times + 1) * most[:, times - 1] * most[:, times + 1]).all(axis=1)
    return convex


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
