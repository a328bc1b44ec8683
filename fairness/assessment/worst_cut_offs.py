"""Of all the cut-offs that some amounts have, the few at which demographic parity is decided.

A share falls as the cut-off rises. So its values at the two ends of a run of cut-offs bound a gap anywhere between
them, and a branch-and-bound search finds the very worst one without trying each.

The truly worst cut-off is a fixed one, so a pass needs no correction. A fail needs bands that hold at all cut-offs at
once.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from fairness.assessment.bounds import band_reach
from fairness.assessment.cut_offs import Step, Steps, decisions_from
from fairness.assessment.limits import Limit, Part
from fairness.assessment.samples import Range, share
from fairness.assessment.scale import round_between
from fairness.constraints import MIN_CELL, SELECTION
from fairness.data.arrays import Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping

# Each part of the rows has its own worst cut-off, since weights and shared ids cost more at some than at others.
PARTS = 20
BRANCHES = 8
MOST_AT_ONCE = 2_000_000  # pairs of groups, times cut-offs
# For runs of cut-offs, given their first and last places, at least the badness of any of them. Exact for one alone.
Badness = Callable[[Ints, Ints], Floats]


class AmountCutOffs:
    """The cut-offs of a cohort's amounts. The one at place j has the j lowest distinct amounts below it."""

    def __init__(self, cohort: Cohort, amounts: Floats) -> None:
        self.cohort, self.amounts = replace(cohort, has_labels=False, cut_offs=()), amounts
        self._missing = np.isnan(amounts)

    def step(self, cut_off: float, scanned: bool = False) -> Step:
        """Return the decisions that one cut-off makes: an amount at or above it is positive."""
        return Step(cut_off, decisions_from(self.cohort, self.amounts >= cut_off, self._missing), scanned=scanned)

    def worst(self, limit: Limit, grouping: Grouping) -> Steps:
        """Return the cut-off with the largest gap, that with the clearest, and that least sure to pass in each part."""
        values, _, rows = self._distinct
        last = max(len(values) - 1, 0)
        first = min(1, last)
        starts = np.searchsorted(np.cumsum(rows) - rows, np.arange(PARTS) / PARTS * rows.sum()).clip(first, last)
        places = np.append(starts[[PARTS // 2] * 2], starts)
        middle = self.step(self._cut_off(places[0])).decisions
        if last and (parts := limit.parts(middle.samples(limit, grouping), grouping)):
            coefficients = middle.coefficients(SELECTION, grouping, limit.within)
            gap, clearest, least_sure = self._badness(limit, grouping, parts[0], coefficients)
            everywhere = np.array([first]), np.array([last + 1])
            ends = np.maximum(np.append(starts[1:], last + 1), starts + 1)
            found = _largest(gap, *everywhere), _largest(clearest, *everywhere), _largest(least_sure, starts, ends)
            places = np.concatenate(found)
        steps = {place: self.step(self._cut_off(place), scanned=True) for place in set(places.tolist())}
        return Steps([steps[place] for place in places.tolist()])

    @cached_property
    def _distinct(self) -> tuple[Floats, Ints, Floats]:
        """The distinct amounts, the place of each row's among them, and the rows that have each."""
        values, known = np.unique(self.amounts[~self._missing], return_inverse=True)
        places = np.zeros(len(self.amounts), dtype=np.intp)
        places[~self._missing] = known
        return values, places, np.bincount(known, self.cohort.row_counts[~self._missing]).astype(float)

    def _cut_off(self, place: int) -> float:
        values, _, rows = self._distinct
        if not len(values):
            return 0.0
        return round_between(values[max(place - 1, 0)], values[place], rows[place] >= MIN_CELL)

    def _reaching(self, codes: Ints, weights: Floats, groups: Ints) -> Callable[[Ints], Floats]:
        """A function from places to the weight of each of the `groups` at or above them."""
        values, places, _ = self._distinct
        rows = np.flatnonzero(np.isin(codes, groups) & ~self._missing)
        keys = codes[rows].astype(np.int64) * len(values) + places[rows]
        order = np.argsort(keys)
        keys, running = keys[order], np.append(0.0, np.cumsum(weights[rows][order]))
        whole = running[np.searchsorted(keys, (groups + 1) * len(values))]
        return lambda at: whole - running[np.searchsorted(keys, groups * len(values) + at[:, None])]

    def _badness(self, limit: Limit, grouping: Grouping, part: Part, coefficients: Floats) -> list[Badness]:
        """By the gap; by the bound that decides a fail; and by that which decides a pass, with any blanks at worst."""
        form, sample, mass = limit.inequalities(part.sample), part.sample, self.cohort.mass
        pairs, shares = form.contrast, self._reaching(grouping.codes, coefficients, part.groups)
        reach = band_reach(pairs.effective(sample.effective), limit.fail_alpha / len(form.up))
        doubted = mass * (self.cohort.blanks == "worst_case")
        known = grouping.sums(mass * ~self._missing)[part.groups]
        blank = (
            grouping.sums(doubted * self._missing)[part.groups] + doubted[self._missing & (grouping.codes < 0)].sum()
        )
        ungrouped = self._reaching(grouping.codes, doubted, np.array([-1]))

        def gaps(first: Ints, last: Ints) -> Floats:
            return form.up_weight * (pairs.rates(shares(first))[:, form.up] - pairs.rates(shares(last))[:, form.down])

        def sure_gaps(first: Ints, last: Ints) -> Floats:
            return gaps(first, last) - form.up_weight * np.hypot(reach[form.up], reach[form.down])

        def bounds(first: Ints, last: Ints) -> Floats:
            above, below = blank + ungrouped(first), blank + ungrouped(0 * last) - ungrouped(last)
            low, high = share(known * shares(last), known + below), share(known * shares(first) + above, known + above)
            ends = Range(replace(sample, mean=low), replace(sample, mean=high))
            return form.upper_bound(ends, ndtri(limit.confidence))

        def worst_pair(of_pairs: Badness) -> Badness:
            def badness(first: Ints, last: Ints) -> Floats:
                chunks = np.array_split(
                    np.arange(len(first)), min(len(first) * len(form.up) // MOST_AT_ONCE + 1, len(first))
                )
                return np.concatenate([of_pairs(first[each], last[each]).max(axis=1) for each in chunks])

            return badness

        return [worst_pair(each) for each in (gaps, sure_gaps, bounds)]


def _largest(badness: Badness, starts: Ints, ends: Ints) -> Ints:
    """The worst place in each run from one of `starts` up to, but without, its end."""
    worst, places, owners = np.full(len(starts), -np.inf), starts.copy(), np.arange(len(starts))
    while len(starts):
        edges = starts[:, None] + (ends - starts)[:, None] * np.arange(BRANCHES + 1) // BRANCHES
        filled = edges[:, :-1] < edges[:, 1:]
        starts, ends, owners = edges[:, :-1][filled], edges[:, 1:][filled], owners[np.nonzero(filled)[0]]
        found = badness(starts, starts)
        np.maximum.at(worst, owners, found)
        is_worst = found == worst[owners]
        places[owners[is_worst]] = starts[is_worst]
        is_open = (ends - starts > 1) & (badness(starts, ends - 1) > worst[owners] + 1e-12)
        starts, ends, owners = starts[is_open], ends[is_open], owners[is_open]
    return places
