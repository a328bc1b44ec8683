"""What scores show beyond the decisions (AUC, calibration, who is above the median), from a histogram of bounded size.

A bin is a score with its last `shift` bits cut off. The shift is the least at which all rows fit, so the result
depends neither on the order of the rows nor on how they were divided among batches and workers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple, Self, TypeVar

import numpy as np

from fairness.assessment.evidence import Fields, per_group
from fairness.assessment.samples import share
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.counts import band_starts
from fairness.data.groups import Grouping, Groupings
from fairness.data.labels import NO_LABEL
from fairness.results.assessment import Assessment, CalibrationBand, Figures, ScoreSummary
from fairness.results.group_comparison import GroupComparison
from fairness.results.notes import with_warnings

MOST_ENTRIES = 1_000_000
_MAGNITUDE = np.int64(2**63 - 1)
BANDS = 10
F = TypeVar("F", bound=Figures)


def _ordered(bits: Ints) -> Ints:
    """Makes the bits of floats sort as the floats do. It is its own inverse."""
    return bits ^ ((bits >> 63) & _MAGNITUDE)


@dataclass(frozen=True)
class Histogram:
    """Entries of a cell, a level of the score, and the rows that have both."""

    cells: Ints
    levels: Ints
    counts: Ints
    shift: int = 0
    weights: Floats | None = None  # the sum of those rows' weights, if they have any

    @property
    def mass(self) -> Array:
        """What each entry weighs: its rows' weights, or else their number."""
        return self.counts if self.weights is None else self.weights

    @classmethod
    def of(cls, cells: Ints, scores: Floats, weights: Floats | None = None, counts: Ints | None = None) -> Self:
        """An entry per row that has a score. With `counts`, the `weights` are the sums over each row's people."""
        known = ~np.isnan(scores)
        levels = _ordered((scores[known] + 0.0).view(np.int64))  # adding 0 turns -0 into 0
        counts = np.ones(len(levels), dtype=np.int64) if counts is None else counts[known]
        return cls(cells[known].astype(np.int64), levels, counts, 0, None if weights is None else weights[known])

    def joined(self, other: Self, other_cells: Ints) -> "Histogram":
        """`other_cells` gives this histogram's number for each of the other's cells."""
        shift = max(self.shift, other.shift)
        cells = np.concatenate([self.cells, other_cells[other.cells]])
        levels = np.concatenate([each.levels >> (shift - each.shift) for each in (self, other)])
        counts = np.concatenate([self.counts, other.counts])
        if not len(cells):
            return self
        order = _sorting(cells, levels)
        cells, levels, counts = cells[order], levels[order], counts[order]
        new_cell, change = cells[1:] != cells[:-1], (levels[1:] ^ levels[:-1]).view(np.uint64)
        for more in range(64 - shift):
            starts = np.flatnonzero(np.r_[True, new_cell | (change >= np.uint64(1 << more))])
            if len(starts) <= MOST_ENTRIES:
                break
        joined = replace(self, shift=shift + more, counts=np.add.reduceat(counts, starts))
        if self.weights is not None:
            joined = replace(joined, weights=np.add.reduceat(np.concatenate([self.mass, other.mass])[order], starts))
        return replace(joined, cells=cells[starts], levels=levels[starts] >> more)

    def ends(self) -> tuple[Floats, Floats]:
        """The lowest and highest score that each entry may stand for."""
        lowest = self.levels << self.shift
        low, high = (_ordered(bits).view(np.float64) for bits in (lowest, lowest + ((1 << self.shift) - 1)))
        return low, high

    def middle(self) -> tuple[float, float]:
        """A range that holds the middle one or two scores; with no shift, those scores themselves."""
        order = np.argsort(self.levels)
        running = np.cumsum(self.mass[order])
        # Just below and just above the half, so that rounding in a sum of weights cannot decide a tie.
        first, second = order[np.searchsorted(running, running[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))]
        low, high = self.ends()
        return float(low[first]), float(high[second])


def _sorting(cells: Ints, levels: Ints) -> Ints:
    lowest = int(levels.min())
    width = int(levels.max()) - lowest + 1
    if width * (int(cells.max()) + 1) < 2**63:  # one key sorts several times faster than two
        return np.argsort(cells * width + (levels - lowest))
    return np.lexsort((levels, cells))


class Median(NamedTuple):
    """The median score; and per cell, the rows above it and what they weigh."""

    score: float
    rows_above: Ints
    mass_above: Floats


class Scores:
    """AUC and calibration from a histogram. `labels` and a grouping's codes are per cell of the histogram."""

    def __init__(self, histogram: Histogram, median: Median, labels: Ints, least_rows: int) -> None:
        self.median = median
        self.least_rows = max(least_rows, 1)  # in a band of calibration, which shows its rows' scores and labels
        low, high = histogram.ends()
        are_alike = histogram.weights is None and not np.ptp(histogram.counts)  # so the order of ties changes no sum
        order = np.argsort(histogram.levels) if are_alike else np.lexsort((histogram.counts, histogram.levels))
        self.exact = histogram.shift == 0
        # The end nearer to 0, so that a bin of 0 or of 1 stays within 0 to 1.
        self.values = np.where(low >= 0, low, high)[order]
        self.cells, self.counts = histogram.cells[order], histogram.counts[order]
        self.mass = histogram.mass[order]
        self.labels = labels[self.cells]
        self.are_chances = bool(self.values[0] >= 0 and self.values[-1] <= 1)
        self.bands = self._bands()
        self.auc_error = 0.0
        # By grouping, since the rules of an audit mostly share their scores.
        self._figures: dict[tuple[str, ...], list[Fields]] = {}
        self._moments: dict[tuple[str, ...], tuple[Floats, Floats]] = {}

    @classmethod
    def of_rows(cls, cohort: Cohort, scores: Floats, least_rows: int) -> Self | None:
        """Return those of a score for each of a cohort's entries; None if no row that counts has one."""
        counted = np.where(cohort.kept, scores, np.nan)
        histogram = Histogram.of(np.arange(len(cohort)), counted, cohort.weights, cohort.counts)
        if not histogram.mass.any():
            return None
        return cls(histogram, above_median(histogram, len(cohort)), cohort.labels, least_rows)

    def _bands(self) -> Ints:
        """Tenths of 0 to 1 for chances; else each distinct score if they are few, else tenths of the rows."""
        if self.are_chances:
            return np.asarray(np.minimum(self.values * BANDS + 1e-6, BANDS - 1), dtype=np.int64)
        distinct, level = np.unique(self.values, return_inverse=True)
        if len(distinct) <= 2 * BANDS:
            return level
        rows = np.bincount(level, self.mass)
        bands: Ints = ((np.cumsum(rows) - rows) * BANDS // rows.sum()).astype(np.int64)[level]
        return np.minimum(bands, BANDS - 1)

    def figures(self, grouping: Grouping) -> list[Fields]:
        """Return each group's `auc`, `calibration`, `calibration_error`, `above_median` and `scoring_rate`."""
        if grouping.by not in self._figures:
            slots, length = grouping.slots[self.cells], len(grouping.groups) + 1
            rows = np.flatnonzero((slots > 0) & (self.labels != NO_LABEL) & (self.mass > 0))
            rows = rows[np.argsort(slots[rows], kind="stable")]  # a radix sort
            of_groups = np.split(rows, np.searchsorted(slots[rows], np.arange(1, length)))[1:]
            rates = share(grouping.sums(self.median.mass_above), np.bincount(slots, self.mass, length)[1:])
            high = per_group({"above_median": grouping.sizes(self.median.rows_above), "scoring_rate": rates})
            self._figures[grouping.by] = [self._of_group(own) | more for own, more in zip(of_groups, high, strict=True)]
        return self._figures[grouping.by]

    def moments(self, grouping: Grouping) -> tuple[Floats, Floats]:
        """Return each group's mean score, and its mean squared distance from that."""
        if grouping.by not in self._moments:
            entries = grouping.take(self.cells)
            mass = entries.sums(self.mass)
            means = share(entries.sums(self.mass * self.values), mass)
            distances = self.values - np.append(means, 0)[entries.codes]
            self._moments[grouping.by] = means, share(entries.sums(self.mass * distances**2), mass)
        return self._moments[grouping.by]

    def _of_group(self, entries: Ints) -> Fields:
        if not len(entries):
            return {"auc": None, "calibration": [], "calibration_error": None}
        # Summed per distinct score first, so that the order of the entries cannot change a rounding.
        rising = self.values[entries]
        first = np.append(True, rising[1:] != rising[:-1])
        values, level = rising[first], first.cumsum() - 1
        rows = np.bincount(level, self.mass[entries])
        positives = np.bincount(level, self.mass[entries] * self.labels[entries])
        bands = self.bands[entries][first]
        size, hits, total = (np.bincount(bands, each) for each in (rows, positives, rows * values))
        counts = np.bincount(self.bands[entries], self.counts[entries])
        starts = band_starts(counts, self.least_rows)
        joined = (np.add.reduceat(each, starts) for each in (counts, size, hits, total))
        calibration = [
            CalibrationBand(n=int(n), mean_score=score / mass, base_rate=hit / mass)
            for n, mass, hit, score in zip(*joined, strict=True)
        ]
        error = float(np.abs(hits - total).sum() / size.sum()) if self.are_chances else None
        return {"auc": self._auc(positives, rows - positives), "calibration": calibration, "calibration_error": error}

    def _auc(self, positives: Array, negatives: Array) -> float | None:
        pairs = positives.sum() * negatives.sum()
        if not pairs:
            return None
        ties = (positives * negatives).sum() / 2
        if not self.exact:
            self.auc_error = max(self.auc_error, float(ties / pairs))
        return float(((positives * np.cumsum(negatives)).sum() - ties) / pairs)


def above_median(histogram: Histogram, cells: int) -> Median:
    """The median of all rows, and each cell's rows above it. The histogram must be exact near the median."""
    low, high = histogram.middle()
    above = histogram.ends()[0] > low  # nothing lies between the two middle scores, and their mean may round
    rows, mass = (
        np.bincount(histogram.cells[above], each[above], cells) for each in (histogram.counts, histogram.mass)
    )
    return Median(low / 2 + high / 2, rows.astype(np.int64), mass.astype(float))


def with_scores(
    assessment: Assessment, scores: Scores | None, cohort: Cohort, cut_offs: Sequence[float] = ()
) -> Assessment:
    """Return the assessment with AUC, calibration and scoring rates added, if there are `scores`."""
    if scores is None:
        return assessment
    median, groupings = scores.median, cohort.groupings
    adverse = assessment.positive_is == "adverse"
    everyone = Grouping.everyone(len(median.rows_above))
    [overall] = _scored([assessment.overall], everyone, scores, adverse)
    groups = []
    for by, grouping in groupings.items():
        own = [group for group in assessment.groups if tuple(group.by) == by]
        groups += _scored(own, grouping, scores, adverse)
    notes = list(assessment.notes)
    if not scores.exact and overall.tp is not None:
        notes.append(
            f"AUC and calibration come from a histogram of the scores with {len(scores.cells):,} bins in all, which "
            f"moves no AUC by more than {scores.auc_error:.1g}. The decisions and the median are exact."
        )
    summary = ScoreSummary(
        threshold=cut_offs[0] if len(cut_offs) == 1 else None, median=median.score, exact=scores.exact
    )
    assessment = assessment.but(overall=overall, groups=groups, notes=notes, scores=summary)
    assessment = assessment.but(comparisons=list(_with_smd(assessment.comparisons, scores, groupings, adverse)))
    if cut_offs and overall.auc is not None and overall.auc < 0.45:  # an audit has its own test of skill
        return with_warnings(
            assessment,
            f"Higher scores go with the negative label (AUC {overall.auc:.2f}). Check --positive and the score's "
            "direction.",
        )
    return assessment


def _with_smd(
    comparisons: list[GroupComparison], scores: Scores, groupings: Groupings, adverse: bool
) -> Iterator[GroupComparison]:
    """Cohen's d, signed so that a negative one is worse for the group. That of the answers is not a corrected one."""
    for by, own in groupby(comparisons, lambda each: tuple(each.by)):
        means, variances = scores.moments(groupings[by])
        codes = {names: code for code, names in enumerate(groupings[by].groups)}
        for each in own:
            pair, sizes = [codes[tuple(each.group)], codes[tuple(each.reference)]], [each.n, each.reference_n]
            deviation = np.sqrt(variances[pair] @ sizes / max(sum(sizes) - 2, 1))
            distance = means[pair] @ ([-1, 1] if adverse else [1, -1])
            varies = deviation > 1e-12 * np.abs(means[pair]).max()
            yield each.but(smd=float(distance / deviation) if varies and each.basis != "corrected" else None)


def _scored(groups: list[F], grouping: Grouping, scores: Scores, adverse: bool) -> list[F]:
    """The scoring ratio is like `impact_ratio`, on the side of the median that is good for the person."""
    figures = scores.figures(grouping)
    favourable = {
        code: 1 - rate if adverse else rate
        for code, own in enumerate(figures)
        if isinstance(rate := own["scoring_rate"], float) and code not in grouping.left_out
    }
    highest = max(favourable.values(), default=0)
    ratios = {code: rate / highest for code, rate in favourable.items() if highest}
    return [
        group.but(**own, scoring_impact_ratio=ratios.get(code))
        for code, (group, own) in enumerate(zip(groups, figures, strict=True))
    ]
