"""Subgroups that a model serves much worse: searched for on some rows, and confirmed on others.

Every model errs most on close cases, so a subgroup must be worse than its own scores expect, and than the rest.
The confirming rows see only the best few, and share the chance of a wrong confirmation among them (Bonferroni).
The search is a beam search over conjunctions of binned columns. No bin is defined by a single person's value.

A subgroup that is worse only through its overlap with a clearer one is left out. Where every row is a test row, two
thirds are searched and the other third confirms. Each step uses 40,000 rows at most, and the search fewer of a wide
table.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairness.assessment.bounds import mean_ceiling, mean_floor
from fairness.assessment.criteria import Criteria
from fairness.assessment.evidence import Evidence
from fairness.assessment.limits import Limit
from fairness.assessment.losses import LOSSES
from fairness.constraints import LossName
from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.features import MIN_CATEGORY_PEOPLE, Feature
from fairness.data.groups import Grouping
from fairness.data.reading.formats import format_of
from fairness.data.values import factorize, spelling
from fairness.explaining.expected_loss import expected_losses
from fairness.explaining.shapley import iso_date, round_quantiles
from fairness.results.explanation import Condition, Subgroup

MOST_BINS = 60
PEOPLE_PER_BIN = 100
# The first two bins of every attribute. Rare categories are never named, so no condition takes them.
UNNAMED, BLANK, FIRST = 0, 1, 2

MOST_CONDITIONS = 3
MOST_VALUES = 4  # of a category in one condition
BEAM = 5
# What a condition must add to the squared z-score, and what each further value or second edge in it must add.
CONDITION_PENALTY, DETAIL_PENALTY = 9.0, 4.0

Conditions = Mapping[int, tuple[int, ...]]  # the bins that are allowed, by the attribute's position
LEAST_PEOPLE = 30  # among the confirming rows, inside a subgroup and outside it
MOST_TESTED = 5
MUCH_WORSE = 1.25  # times the expected rate, and times the rest's
LEAST_CONFIDENCE = 0.95
SEARCH_CAP = 0.99  # a regressor's losses are cut at this quantile, or a few rows would steer the search


@dataclass(frozen=True)
class Attribute:
    """A column's bin for each row. From `FIRST` on, the bins are the `names` of categories, or lie between `edges`."""

    column: str
    bins: Ints
    names: tuple[str, ...] | None = None
    edges: tuple[float, ...] | tuple[str, ...] = ()

    @property
    def count(self) -> int:
        """The number of bins."""
        return FIRST + (len(self.edges) + 1 if self.names is None else len(self.names))

    def condition(self, bins: tuple[int, ...]) -> Condition:
        """Return the condition that these bins meet. Those of a number follow each other, or are the blank alone."""
        if self.names is not None or bins == (BLANK,):
            names = (None, None, *(self.names or ()))
            return Condition(column=self.column, values=[names[each] for each in sorted(bins)])
        ends = (None, *self.edges, None)
        return Condition(column=self.column, low=ends[min(bins) - FIRST], high=ends[max(bins) - FIRST + 1])


def column_attribute(values: pd.Series, categorical: bool, defining: Ints) -> Attribute:
    """Return a raw column in bins. Only the `defining` rows, one per person, shape the bins."""
    name, kind = str(values.name), format_of(values)
    if categorical or kind.kind not in ("number", "date"):
        factor = factorize(values)
        return _categories(name, factor.codes, tuple(map(spelling, factor.values)), defining)
    numbers = Feature(name=name, format=kind).encode(values)
    edges = _edges(numbers[defining])
    if kind.kind == "date":
        edges = np.unique(np.floor(edges))
    bins = np.where(np.isnan(numbers), BLANK, FIRST + np.searchsorted(edges, numbers, side="right"))
    return Attribute(name, bins, edges=tuple(map(iso_date, edges)) if kind.kind == "date" else tuple(edges.tolist()))


def group_attribute(grouping: Grouping, codes: Ints, defining: Ints) -> Attribute:
    """Return one sensitive column's groups as bins, for rows with these `codes`."""
    return _categories(grouping.by[0], codes, tuple(group[0] for group in grouping.groups), defining)


def _edges(numbers: Floats) -> Floats:
    known = numbers[~np.isnan(numbers)]
    bins = int(np.clip(len(known) // PEOPLE_PER_BIN, 10, MOST_BINS))
    edges = np.unique(round_quantiles(known, np.arange(1, bins) / bins))
    inner: Floats = edges[edges > known.min(initial=np.inf)]
    return inner


def _categories(column: str, codes: Ints, names: tuple[str, ...], defining: Ints) -> Attribute:
    counts = np.bincount(codes[defining] + 1, minlength=len(names) + 1)[1:]
    commonest = np.argsort(-counts, kind="stable")[:MOST_BINS]
    kept = np.sort(commonest[counts[commonest] >= MIN_CATEGORY_PEOPLE])
    bin_of = np.append(np.full(len(names), UNNAMED), BLANK)
    bin_of[kept] = FIRST + np.arange(len(kept))
    return Attribute(column, bin_of[codes], names=tuple(names[code] for code in kept))


class ScoredSubgroup(NamedTuple):
    """A subgroup, with its squared z-score less the penalty of its conditions."""

    merit: float
    conditions: Conditions


def meets(attributes: Sequence[Attribute], conditions: Conditions) -> Bools:
    """Return which of the attributes' rows meet every condition."""
    met: Bools = np.all([np.isin(attributes[at].bins, bins) for at, bins in conditions.items()], axis=0)
    return met


def search(
    attributes: Sequence[Attribute], rows: Ints, losses: Floats, weights: Floats, people: Ints | None, least_rows: int
) -> Iterator[Conditions]:
    """Yield subgroups whose mean loss is above the rest's, the clearest first.

    Each is searched for in the losses that the earlier ones leave unexplained, so that they are not all alike.

    Parameters
    ----------
    rows
        The rows to search, by their position in the attributes, the `losses`, `weights` and `people`.
    least_rows
        The fewest of them that a subgroup may have. As many must be left outside it.
    """
    if len(rows) < 2 * least_rows or not np.ptp(losses[rows]):
        return
    losses, weights = losses[rows], weights[rows] / weights[rows].mean()
    bins = np.array([each.bins[rows] for each in attributes], dtype=np.uint8)
    is_category, counts = np.array([each.names is not None for each in attributes]), [each.count for each in attributes]
    members: list[Floats] = [np.ones(len(rows))]
    roots = np.sqrt(weights)
    while True:
        known = np.column_stack(members)
        effects = np.linalg.lstsq(known * roots[:, None], losses * roots)[0]
        scores = weights * (losses - known @ effects)
        if scores.std() < 1e-9 * losses.std():
            return
        spread = scores.std()
        if people is not None:  # a person's rows err together, which makes chance look like a pattern
            spread = max(spread, np.linalg.norm(np.bincount(people[rows], scores)) / np.sqrt(len(rows)))
        if not (conditions := _BeamSearch(bins, is_category, counts, weights, scores / spread, least_rows).best()):
            return
        yield conditions
        members.append(meets(attributes, conditions)[rows] * 1.0)


@dataclass(frozen=True)
class _BeamSearch:
    bins: Ints  # a row per attribute
    is_category: Bools
    counts: list[int]  # of each attribute's bins
    weights: Floats  # with a mean of 1
    scores: Floats  # each row's weighted loss, centred, and scaled so that a sum of n has a variance of n
    least_rows: int

    @property
    def width(self) -> int:
        return max(self.counts)

    def best(self) -> Conditions:
        beam = [best := ScoredSubgroup(0.0, {})]
        for _ in range(MOST_CONDITIONS):
            extended = (each for start in beam for each in self._extended(start.conditions))
            longer = {frozenset(each.conditions.items()): each for each in extended}
            beam = sorted(longer.values(), key=lambda each: -each.merit)[:BEAM]
            best = max([best, *beam], key=lambda each: each.merit)
        # An early condition was cut without knowing the later ones, so each is chosen again beside the others.
        for position in list(best.conditions) if len(best.conditions) > 1 else ():
            others = {at: bins for at, bins in best.conditions.items() if at != position}
            if len(others) < len(best.conditions):
                best = max([best, *self._extended(others)], key=lambda each: each.merit)
        return self._pruned(best.conditions)

    def _pruned(self, conditions: Conditions) -> Conditions:
        """Without the conditions that chance explains. High losses vary more, so among them the penalty is higher."""
        for position in list(conditions):
            others = {at: bins for at, bins in conditions.items() if at != position}
            if others:
                inside, wider = self._rows(conditions), self._rows(others)
                penalty = CONDITION_PENALTY * self.scores[inside].var() / self.scores.var()
                if self._squared_z(inside) - self._squared_z(wider) < penalty:
                    conditions = others
        return conditions

    def _rows(self, conditions: Conditions) -> Ints:
        rows = np.arange(len(self.scores))
        for at, allowed in conditions.items():
            rows = rows[np.isin(self.bins[at, rows], allowed)]
        return rows

    def _squared_z(self, rows: Ints) -> float:
        return float(self._signed_square(self.scores[rows].sum(), self.weights[rows].sum()))

    def _signed_square(self, score: Array, weight: Array) -> Array:
        """The squared z-score of rows with these sums, negative where their losses are low."""
        squared: Array = score * np.abs(score) / np.maximum(weight * (1 - weight / len(self.scores)), 1e-12)
        return squared

    def _extended(self, conditions: Conditions) -> list[ScoredSubgroup]:
        """The best few subgroups with one more condition, each on a different attribute."""
        order, counts, weights, scores = self._histograms(conditions)
        first, last = np.triu_indices(self.width)  # every run of bins
        size, weight, score = (_run_sums(each, first, last) for each in (counts, weights, scores))

        # A run of numbers that reaches the last row on one side needs no edge there.
        known = np.cumsum(counts * (np.arange(self.width) >= FIRST), axis=1)
        has_low, has_high = known[:, np.maximum(first - 1, 0)] > 0, known[:, last] < known[:, -1:]
        of_numbers = ((first >= FIRST) & (has_low | has_high)) | (last == BLANK)
        of_values = (last - first < MOST_VALUES) & ((first == 0) | (first == last))
        filled = (counts > 0) & (order != UNNAMED)
        allowed = np.where(self.is_category[:, None], of_values, of_numbers) & filled[:, first] & filled[:, last]
        allowed &= (size >= self.least_rows) & (size < counts[0].sum()) & (size <= len(self.scores) - self.least_rows)
        allowed[list(conditions)] = False

        details = np.where(self.is_category[:, None], last - first, has_low & has_high)
        merits = np.where(allowed, self._signed_square(score, weight) - DETAIL_PENALTY * details, -np.inf)
        penalty = CONDITION_PENALTY * (len(conditions) + 1) + DETAIL_PENALTY * self._details(conditions)
        found = []
        for at in np.argsort(-merits.max(axis=1), kind="stable")[:BEAM].tolist():
            run = merits[at].argmax()
            if merits[at, run] <= 0:
                break
            bins = order[at, first[run] : last[run] + 1].tolist()
            if not self.is_category[at] and bins != [BLANK]:
                low = bins[0] if has_low[at, run] else FIRST
                end = bins[-1] + 1 if has_high[at, run] else self.counts[at]
                bins = range(low, end)
            found.append(ScoredSubgroup(float(merits[at, run]) - penalty, {**conditions, at: tuple(sorted(bins))}))
        return found

    def _histograms(self, conditions: Conditions) -> tuple[Ints, Array, Array, Array]:
        """Per attribute, its bins in order; and in each the rows that meet the conditions, their weight and score.

        Categories are in the order of their losses, so that the best set of them is a run, as for numbers.
        """
        rows = self._rows(conditions)
        own = self.bins[:, rows]
        counts, weights, scores = (
            np.array([np.bincount(bins, each, self.width) for bins in own])
            for each in (None, self.weights[rows], self.scores[rows])
        )
        rank = np.where(counts > 0, -scores / np.maximum(weights, 1e-12), np.inf)
        rank[:, UNNAMED] = np.inf
        order = np.where(self.is_category[:, None], rank.argsort(axis=1, kind="stable"), np.arange(self.width))
        counts, weights, scores = (np.take_along_axis(each, order, axis=1) for each in (counts, weights, scores))
        return order, counts, weights, scores

    def _details(self, conditions: Conditions) -> int:
        """The further values and the second edges in some conditions."""
        details = 0
        for at, bins in conditions.items():
            if self.is_category[at]:
                details += len(bins) - 1
            elif bins[0] > FIRST and bins[-1] < self.counts[at] - 1:
                details += 1
        return details


def _run_sums(values: Array, first: Ints, last: Ints) -> Array:
    reached = np.cumsum(values, axis=1)
    sums: Array = reached[:, last] - (reached - values)[:, first]
    return sums


def find_subgroups(
    attributes: Sequence[Attribute],
    cohort: Cohort,
    outputs: Array,
    scores: Floats,
    confirming: Bools,
    criteria: Criteria,
    loss: LossName,
) -> list[Subgroup]:
    """Return the subgroups that were tested, the confirmed ones first.

    Parameters
    ----------
    attributes, cohort, outputs, scores
        Of the same rows, each with a label, and with an output and a score from a fit that did not see it.
    confirming
        The rows that confirm. The others are searched, and share no person with them.
    """
    errors = np.subtract(outputs, cohort.labels, dtype=float)
    uncapped = losses = LOSSES[loss](errors) if loss in LOSSES else (errors != 0) * 1.0
    # Whichever of several classes it answers, a higher score is surer, as it is for a positive decision.
    decisions = np.add(outputs, 2) if cohort.classes else outputs
    weights = cohort.mass
    searched, held_out = np.flatnonzero(~confirming), cohort.take(confirming)
    if loss in LOSSES:
        losses = np.minimum(losses, np.quantile(losses[searched], SEARCH_CAP))
    # Enough that a subgroup is likely to have the least number of people among the confirming rows too.
    least_rows = round(1.3 * LEAST_PEOPLE * max(len(searched) / _people(held_out.people, confirming[confirming]), 1))

    def expected_of(values: Floats, rows: Bools) -> Floats:
        return expected_losses(values[rows], scores[rows], None if loss in LOSSES else decisions[rows], weights[rows])

    # Each side has its own calibration, since their scores may come from different fits.
    expected = np.empty(len(losses))
    for side in (confirming, ~confirming):
        expected[side] = expected_of(losses, side)

    def is_much_worse(conditions: Conditions) -> bool:
        inside = meets(attributes, conditions)[searched]
        value, rest = (_mean(losses, weights, searched[side]) for side in (inside, ~inside))
        return value >= MUCH_WORSE * max(rest, _mean(expected, weights, searched[inside]))

    # Where the scores account for every loss, what is left is rounding noise.
    unexpected = np.where(np.isclose(losses, expected, rtol=0, atol=1e-9 * losses.max()), 0.0, losses - expected)
    offered = search(attributes, searched, unexpected, weights, cohort.people, least_rows)
    found = list(filter(is_much_worse, islice(offered, MOST_TESTED)))
    if not found:
        return []
    evidence = criteria.task.evidence(held_out, outputs[confirming])
    limit = criteria.with_caps_from(held_out, outputs[confirming]).loss_limit((), loss)
    expectations = [
        expected_of(each, confirming) for each in (uncapped, np.minimum(uncapped, limit.loss_cap or np.inf))
    ]
    confidence = 1 - (1 - max(criteria.confidence, LEAST_CONFIDENCE)) / max(len(found), 1)
    subgroups, confirmed = [], list[Bools]()
    for number, conditions in enumerate(found):
        inside = meets(attributes, conditions)[confirming]
        if min(_people(held_out.people, inside), _people(held_out.people, ~inside)) < LEAST_PEOPLE:
            continue
        grouping = Grouping((str(number),), inside.astype(np.intp), (("rest",), ("subgroup",)))
        whole, capped = (_mean(each, held_out.mass, np.flatnonzero(inside)) for each in expectations)
        subgroup = _tested(evidence, grouping, limit, confidence, whole, capped)
        if subgroup.confirmed:
            if confirmed and not _is_independent(inside, confirmed, unexpected[confirming], weights[confirming]):
                continue
            confirmed.append(inside)
        subgroup = subgroup.but(where=[attributes[at].condition(bins) for at, bins in conditions.items()])
        has_order = loss not in LOSSES and (cohort.ordered or not cohort.classes)
        if has_order and len(wrong := np.flatnonzero(confirming)[inside & (errors[confirming] != 0)]):
            against = errors > 0 if criteria.adverse or cohort.ordered else errors < 0
            subgroup = subgroup.but(unfavourable_share=_mean(against * 1.0, weights, wrong))
        subgroups.append(subgroup)
    return sorted(subgroups, key=lambda each: (not each.confirmed, -(each.least_unexpected or 0)))


def _tested(
    evidence: Evidence, grouping: Grouping, limit: Limit, confidence: float, expected: float, expected_capped: float
) -> Subgroup:
    """The engine's samples allow for weights and for people with several rows. Their bounds are on the capped loss.

    The expected loss is taken as known. It was fitted on these rows, which can only draw it towards their own loss.
    """
    [sample] = evidence.samples(limit, grouping)
    moments = sample.mean, sample.square, sample.effective
    rise = (mean_ceiling(*moments, confidence) - sample.mean)[0]
    drop = (sample.mean - mean_floor(*moments, confidence))[1]
    least_excess = float((sample.mean[1] - sample.mean[0] - np.hypot(rise, drop)) * sample.unit)
    least_unexpected = float((sample.mean[1] - drop) * sample.unit - expected_capped)
    rest, value = (sample.mean * sample.unit + (0.0 if sample.excess is None else sample.excess)).tolist()
    return Subgroup(
        where=[], rate=sample.name, n=int(grouping.sizes()[1]), value=value, rest=rest, least_excess=least_excess,
        expected=expected, least_unexpected=least_unexpected,
        confirmed=min(least_excess, least_unexpected) > 0 and value >= MUCH_WORSE * max(rest, expected),
    )  # fmt: skip


def _is_independent(inside: Bools, earlier: Sequence[Bools], losses: Floats, weights: Floats) -> bool:
    """Whether a subgroup's losses are clearly higher than its overlap with the `earlier` ones would make them."""
    roots = np.sqrt(weights)[:, None]
    known, own = np.column_stack([np.ones(len(inside)), *earlier]) * roots, np.column_stack([inside, losses]) * roots
    terms = (own - known @ np.linalg.lstsq(known, own)[0]).prod(axis=1)
    return bool(terms.sum() > 2 * np.linalg.norm(terms))


def _mean(values: Floats, weights: Floats, rows: Ints) -> float:
    return float(np.average(values[rows], weights=weights[rows]))


def _people(people: Ints | None, rows: Bools) -> int:
    return int(rows.sum()) if people is None else len(np.unique(people[rows]))
