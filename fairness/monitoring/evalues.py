"""E-values: bets against a limit, whose winnings add up over batches.

A limit is a set of inequalities between two means. Each row multiplies the stake by a factor that is linear in its
value, so that a batch's expected return is at most 1 if the inequality holds: the return is an e-value. Every batch
adds a fresh stake (the Shiryaev-Roberts scheme), so a breach that starts late is found as quickly as an early one.

Each inequality has bets of five sizes. A limit must be broken both with unlabelled rows left out and with labelled rows
standing for them: labels come late as a rule, so the worst case would silence the alarm. Rows with no group raise none.
A batch is measured on the strata that have rows of its larger groups. A standardized difference is watched at the
audit's deviation, every cut-off at the audit's round ones, and calibration in the batch's own fifths.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fairness.assessment.amounts import evidence_for
from fairness.assessment.calibration import BANDS
from fairness.assessment.criteria import Criteria
from fairness.assessment.evidence import Blank, Evidence
from fairness.assessment.findings import measure
from fairness.assessment.limits import Limit
from fairness.assessment.missing import as_measured, reweighted
from fairness.assessment.samples import Range, Sample, share
from fairness.constraints import CALIBRATION, MEAN_AMOUNT
from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping, group_key
from fairness.monitoring.seen_rows import Wave, Waves
from fairness.results.base import CutOff, Record
from fairness.results.monitor import Reading

# The excess over the limit that each bet expects, in standard errors of one batch: from a steady hair to a gross one.
BET_SIZES = np.array([0.35, 0.8, 1.5, 3.0, 6.0])
MOST_STAKE = 0.9  # of the wealth, on one row
LEAST_VARIANCE = 0.005
SCORE_DEVIATION = 0.4  # of a label about its probability, as a rule
MEMORY = 0.8  # how much of an estimated rate's weight is left after a batch
PRIOR_ROWS = 4.0
MOST_PAIRS = 2000
# An account shows what its rows were given, so a group gets one only once it has had this many people. It does not
# follow `min_cell`, which must change no alarm.
LEAST_PEOPLE = 5
NEGLIGIBLE = -30.0  # the log of the wealth where there is none

Names = tuple[str, ...]
LEAST_HEAVY_ROWS = 25  # a weighted rate needs about this many rows of the heavier kind to be free of bias
LEAST_COVERED = 0.9  # of the rows, by the strata that a group has rows in


class Place(Record):
    """Which of a limit's statistics is meant, where it has several of one name."""

    of_class: str | None = None
    cut_off: CutOff | None = None
    band: int | None = None  # from 1


class Account(Record):
    """The bets on one inequality. The estimates only size the next bets: a wrong one costs time, never an alarm."""

    subject: str  # the rate
    high: list[str] | None  # the group that would be too high; None for everyone else
    low: list[str] | None
    wealth: list[float] = []  # its log, for each of BET_SIZES
    rates: tuple[float, float] = (0.5, 0.5)
    rows: tuple[float, float] = (PRIOR_ROWS, PRIOR_ROWS)
    place: Place | None = None

    @property
    def fewest(self) -> int:
        """The smaller side has had at least this many people."""
        return max(int(min(self.rows) - MEMORY * PRIOR_ROWS + 1e-6), 0)


Accounts = Mapping[str, Account]
# The accounts of one limit, once for each way to read missing labels: as left out, and as stood for by labelled rows
# with the same decision. A limit is shown broken only if it is so both ways. Labels come late as a rule,
# so counting them the kindest way, as a verdict does, would silence the alarm. With probabilities of the groups,
# the corrected answers have a book too.
Books = list[dict[str, Account]]
Met = dict[str, int]  # the people of each group so far, up to those that an account needs


class _Expected(NamedTuple):
    """What is known of some amounts before any batch."""

    floor: float
    ceiling: float
    centre: float
    deviation: float


@dataclass(frozen=True)
class _Comparisons:
    """Inequalities `weights[0] * means[0] - weights[1] * means[1] <= bound`, each array with a column for each."""

    names: list[tuple[str, Names | None, Names | None]]
    means: Floats
    sizes: Floats
    weights: Floats
    bound: float | Floats
    place: Place | None = None
    # Where the means are of amounts.
    variances: Floats | None = None
    expected: _Expected | None = None


def log_wealth(accounts: Accounts) -> float:
    """Return the log of all the wealth in these accounts."""
    return float(np.logaddexp.reduce([NEGLIGIBLE, *(each for account in accounts.values() for each in account.wealth)]))


def richest(accounts: Accounts) -> Account | None:
    """Return the account that holds the most evidence."""
    return max(accounts.values(), key=lambda account: max(account.wealth, default=-np.inf), default=None)


def scaled(accounts: Accounts, log_factor: float) -> dict[str, Account]:
    """Return the accounts with all wealth multiplied by a factor."""
    return {key: each.but(wealth=[value + log_factor for value in each.wealth]) for key, each in accounts.items()}


def bet(
    accounts: Accounts, limit: Limit, ranges: Sequence[Range], grouping: Grouping, stake: float, people: Ints
) -> dict[str, Account]:
    """Add a `stake` to the accounts of one limit, and bet all that they hold on a batch.

    Parameters
    ----------
    ranges
        For each rate of the limit, how low and how high each group's may be. Bets take the end that is kind to the
        model, so that blanks raise no alarm.
    people
        How many each group has had, with this batch.
    """
    parts = [_comparisons(limit, limit.oriented(ends, grouping), grouping, people) for ends in ranges]
    found = [part for part in parts if part and part.names]
    updated = dict(accounts)
    for part in found:
        updated |= _update_wealth(accounts, part, stake / len(found) / len(part.names) / len(BET_SIZES))
    return updated


def _update_wealth(accounts: Accounts, part: _Comparisons, stake: float) -> dict[str, Account]:
    place = [part.place.to_dict()] if part.place else []
    keys = [json.dumps([rate, group_key(high or ()), group_key(low or ()), *place]) for rate, high, low in part.names]
    fresh = {"place": part.place, "rates": (part.expected.centre if part.expected else 0.5,) * 2}
    before = [
        accounts.get(key) or Account.model_validate({"subject": rate, "high": high, "low": low, **fresh})
        for key, (rate, high, low) in zip(keys, part.names, strict=True)
    ]
    rates, rows = np.array([each.rates for each in before]).T, MEMORY * np.array([each.rows for each in before]).T
    wealth = np.array([each.wealth or [-np.inf] * len(BET_SIZES) for each in before]).T
    wealth = np.logaddexp(wealth, np.log(stake)) + (_log_returns_on_amounts if part.expected else _log_returns)(
        part, rates
    )
    rates = (rates * rows + part.means * part.sizes) / (rows + part.sizes)
    columns = zip(keys, before, wealth.T.tolist(), rates.T.tolist(), (rows + part.sizes).T.tolist(), strict=True)
    return {key: old.but(wealth=own, rates=tuple(rate), rows=tuple(count)) for key, old, own, rate, count in columns}


def _log_returns(part: _Comparisons, expected: Floats) -> Floats:
    """A row for each bet size, and a column for each inequality.

    A row of the higher group returns 1 + a (x - p), and one of the lower 1 - b (x - q), where (p, q) lies on the
    limit. With a and b in proportion to weight over rows, the product's mean is at most 1 wherever the limit holds.
    """
    (up, down), per_row = part.weights, part.weights / part.sizes
    # The point on the limit that is nearest to the rates so far makes the returns vary least.
    step = (up * expected[0] - down * expected[1] - part.bound) / (part.weights * per_row).sum(axis=0)
    low = np.clip(expected[1] + step * per_row[1], 0, 1)
    centres = np.array([(part.bound + down * low) / up, low])
    variance = np.maximum(centres * (1 - centres), LEAST_VARIANCE)
    error = np.sqrt((part.weights * per_row * variance).sum(axis=0))
    worst_loss = np.maximum(per_row[0] * centres[0], per_row[1] * (1 - centres[1]))
    size = np.minimum(BET_SIZES[:, None] / error, MOST_STAKE / np.maximum(worst_loss, 1e-12))
    slopes = size[:, None] * per_row * np.array([[1], [-1]])
    # Exact for values of 0 and 1, and a lower bound for losses between them.
    per_value = part.means * np.log1p(slopes * (1 - centres)) + (1 - part.means) * np.log1p(-slopes * centres)
    returns: Floats = (part.sizes * per_value).sum(axis=1)
    return returns


def _log_returns_on_amounts(part: _Comparisons, expected: Floats) -> Floats:
    """The same bets, sized by the range and the deviation that the audit fixed. An amount beyond it counts in full.

    Amounts crowd into a small part of their range, so a return is bounded by their variance and not by that range:
    log(1 + y) >= y - c y^2 for all y >= -u, where c = -(log(1 - u) + u) / u^2 (Fan, Grama and Liu).
    """
    assert part.expected is not None and part.variances is not None
    (floor, ceiling, _, deviation), signs = part.expected, np.array([[1], [-1]])
    per_row = part.weights / part.sizes
    reach = (part.weights * per_row).sum(axis=0)
    centres = expected - signs * per_row * ((signs * part.weights * expected).sum(axis=0) - part.bound) / reach
    losses = per_row * np.maximum([centres[0] - floor, ceiling - centres[1]], deviation)
    size = np.minimum(BET_SIZES[:, None] / (deviation * np.sqrt(reach)), MOST_STAKE / losses.max(axis=0))[:, None]
    slopes, most = size * per_row * signs, np.maximum(size * losses, 1e-4)
    curvature, gains = -(np.log1p(-most) + most) / most**2, slopes * (part.means - centres)
    returns: Floats = (part.sizes * (gains - curvature * (gains**2 + slopes**2 * part.variances))).sum(axis=1)
    return returns


def _expected(limit: Limit, sample: Sample) -> _Expected:
    if limit.on_scores:
        return _Expected(-1.0, 1.0, 0.0, SCORE_DEVIATION)
    assert limit.scale is not None
    span, centre = limit.scale.errors, 0.0
    if sample.name == MEAN_AMOUNT or span is None:
        span, centre = limit.scale.amounts, float(np.mean(limit.scale.cut_offs or limit.scale.amounts.low))
    return _Expected(span.low, span.high, centre, span.typical or 1.0)


def _least_people(limit: Limit) -> int:
    """An account on calibration is about one band of a group."""
    return LEAST_PEOPLE * (BANDS if limit.constraint == CALIBRATION else 1)


def _at_fixed_deviation(limit: Limit, sample: Sample) -> Sample:
    """A bet needs its bound beforehand. No batch's own deviation makes the limit laxer than the audit's does."""
    if (own := sample.variances) is None:
        return sample
    assert limit.scale is not None
    fixed, exact = np.nan_to_num(own.fixed, nan=limit.scale.amounts.typical**2), np.zeros(len(own.fixed))
    return replace(sample, variances=own._replace(size=sample.size, own=fixed, drop=exact, rise=exact))


def _comparisons(limit: Limit, ends: Range, grouping: Grouping, people: Ints) -> _Comparisons | None:
    codes = np.flatnonzero((ends.low.size > 0) & (ends.high.size > 0))
    low, high = ends.take(codes)
    if len(codes) < (2 if limit.definition.is_parity else 1) or low.lacks_reference:
        return None
    names: list[Names | None] = [grouping.groups[code] for code in codes]
    judged, people = np.isin(codes, grouping.judged), people[codes]
    if limit.against == "overall":
        names, people = names + [None] * len(codes), np.append(people, people.sum() - people)
    elif (~judged).sum() > 1:  # left-out groups may be outside the limit together, though each is too small to show it
        low, high = ends.take(codes).joined(ends.take(codes[~judged]).pooled())
        people = np.append(people, people[~judged].sum())
        names, judged = [*names, ("the left-out groups",)], np.append(judged, False)
    form = limit.inequalities(_at_fixed_deviation(limit, low))
    if form.contrast.zero:
        names, people = [*names, None], np.append(people, people.max())
    wanted = (form.up_weight > 0) & (np.minimum(people[form.up], people[form.down]) >= _least_people(limit))
    if limit.definition.is_parity and limit.compares_all_pairs:
        # With very many groups, each is compared with the largest only.
        largest = np.argsort(np.where(judged, -low.size, 0), kind="stable")[: max(judged.sum(), 1)]
        anchors = largest[: max(MOST_PAIRS // 2 // len(judged), 1)]
        wanted &= np.isin(form.up, anchors) | np.isin(form.down, anchors)
    form, pairs = form.only(wanted), form.contrast
    place = Place(of_class=low.of_class, cut_off=low.cut_off, band=None if low.band is None else low.band + 1)
    part = _Comparisons(
        [(low.name, names[up], names[down]) for up, down in zip(form.up, form.down, strict=True)],
        np.array([pairs.rates(low.mean)[form.up], pairs.rates(high.mean)[form.down]]),
        np.array([pairs.effective(low.effective)[form.up], pairs.effective(high.effective)[form.down]]),
        np.array([form.up_weight, form.down_weight]),
        form.bound,
        None if place == Place() else place,
    )
    of_low, of_high = pairs.spread(low), pairs.spread(high)
    if of_low is None or of_high is None:
        return replace(part, means=part.means.clip(0, 1))
    is_exact = np.isinf(part.sizes)  # zero, on which nothing is staked
    return replace(
        part,
        sizes=np.where(is_exact, part.sizes.min(axis=0), part.sizes),
        weights=np.where(is_exact, 0.0, part.weights),
        variances=np.array([of_low.variance[form.up], of_high.variance[form.down]]),
        expected=_expected(limit, low),
    )


@dataclass(frozen=True)
class Settled:
    """The bets against one limit, after a batch."""

    books: Books
    alone: Accounts  # a fresh stake on this batch by itself
    reading: Reading | None  # on its new rows
    met: Met

    @property
    def added_up(self) -> Accounts:
        """The accounts that count: those with less evidence."""
        return _poorest(self.books)


@dataclass(frozen=True)
class LimitBets:
    """The bets against one limit, on one batch. `seed` decides the draws that thin out weighted rows."""

    limit: Limit
    cohort: Cohort
    outputs: Array
    criteria: Criteria
    stake: float
    seed: int
    met: Met

    def settle(self, held: Books, waves: Waves) -> Settled:
        """Bet what is `held` on the rows that add up, and a fresh stake on those that can only count alone."""
        # On the same rows, the added-up bets hold all that a fresh stake could win.
        alone = [] if waves.alone.is_same(waves.added) else self._bet([], waves.alone)
        people = np.minimum(self._people_after(waves.added), _least_people(self.limit))
        met = dict(zip(self._keys, people.tolist(), strict=True))
        return Settled(self._bet(held, waves.added), _poorest(alone), self._reading(waves.new), self.met | met)

    @property
    def _keys(self) -> list[str]:
        return [json.dumps(group_key(group)) for group in self.cohort.groupings[self.limit.by].groups]

    def _people_after(self, wave: Wave) -> Ints:
        before = np.array([self.met.get(key, 0) for key in self._keys], int)
        people: Ints = self._people(wave, _least_people(self.limit)) + before
        return people

    def _people(self, wave: Wave, least: int) -> Ints:
        """Each group's people who count in a wave; or its rows, if the people are at `least` so many."""
        grouping = self.cohort.groupings[self.limit.by]
        counted = replace(grouping, codes=np.where(wave.counted, grouping.codes, -1))
        people, few = counted.sizes(self.cohort.counts), self.cohort.few_people(counted, least)
        people[list(few)] = list(few.values())
        return people

    def _bet(self, held: Books, wave: Wave) -> Books:
        if (cohort := self._observed(wave)) is None:
            return held
        limit, grouping = self.limit, cohort.groupings[self.limit.by]
        if cohort.weights is not None:
            cohort = _thinned(cohort, grouping, self.seed)
        measured = _without_sparse_groups(cohort, grouping, cohort.strata[limit.within]) if limit.within else grouping
        if limit.scale and not cohort.cut_offs:  # a bet's cut-off must not depend on the rows that settle it
            cohort = replace(cohort, cut_offs=limit.scale.cut_offs or (limit.scale.amounts.high,))
        people = self._people_after(wave)
        cohort = _without_lone_answers(cohort, grouping, people)
        evidence = evidence_for(limit, self.criteria.task.evidence(cohort, self.outputs[wave.rows]))
        ways = _ways_to_read(evidence, limit, measured, self.seed + 1)
        books = zip([*held, *[{}] * (len(ways) - len(held))], ways, strict=True)
        return [bet(accounts, limit, ranges, grouping, self.stake, people) for accounts, ranges in books]

    def _reading(self, wave: Wave) -> Reading | None:
        if (cohort := self._observed(wave)) is None:
            return None
        evidence = evidence_for(self.limit, self.criteria.task.evidence(cohort, self.outputs[wave.rows]))
        grouping = cohort.groupings[self.limit.by]
        weighs_groups = cohort.blanks == "sampled" and "group" in evidence.blanks(self.limit, grouping)
        evidence = as_measured(evidence, self.limit, grouping)
        finding = measure(self.limit, evidence.samples(self.limit, grouping), grouping)
        if finding.value is None:
            return None
        people = self._people(wave, self.criteria.min_cell)
        counts = [*people[grouping.judged].tolist(), finding.fewest_rows or 0]
        if weighs_groups:  # the weights depend on everyone
            counts += [*people.tolist(), cohort.rows_in(grouping.codes < 0)]
        fewest = min((count for count in counts if 0 < count < self.criteria.min_cell), default=None)
        return Reading(value=finding.value, low=finding.low, high=finding.high, fewest=fewest)

    def _observed(self, wave: Wave) -> Cohort | None:
        """The wave's rows, with the labels that count; None if they hold nothing to measure."""
        labels = self.cohort.labels
        if not self.cohort.mass[wave.counted].any():
            return None
        if self.limit.definition.needs_labels:
            labels = np.where(wave.counted, labels, self.criteria.task.no_label)
        return replace(self.cohort, labels=labels).take(wave.rows)


def _ways_to_read(evidence: Evidence, limit: Limit, grouping: Grouping, seed: int) -> list[list[Range]]:
    """The ranges of a limit's statistics for each of its books, whose number must not depend on the batch."""
    declared, kinds = evidence.cohort.blanks, evidence.blanks(limit, grouping).keys() - {"overlap"}
    if declared != "worst_case":
        ways = [_stood_for(evidence, limit, grouping, kinds, kinds, seed)]
        return ways if declared == "sampled" else [*ways, evidence.ranges(limit, grouping, ())]
    filled, kinds = kinds & {"group", "label"}, kinds & {"label", "prediction"}
    ways = [evidence.ranges(limit, grouping, kinds - {"label"})]
    if limit.definition.needs_labels:
        ways.append(_stood_for(evidence, limit, grouping, filled - {"group"}, kinds, seed))
    if grouping.probabilities is not None:  # answers alone mislead where one decision was asked more often
        ways.append(_stood_for(evidence, limit, grouping, filled, kinds, seed))
    return ways


def _stood_for(
    evidence: Evidence, limit: Limit, grouping: Grouping, filled: Collection[Blank], kinds: Collection[Blank], seed: int
) -> list[Range]:
    """The ranges once complete rows stand for the `filled` blanks, allowing for what is left of these `kinds`."""
    evidence = reweighted(evidence, limit, grouping, filled) if filled else evidence
    corrected = evidence.ranges(limit, grouping, kinds)
    if "group" not in filled or grouping.probabilities is None:
        return corrected
    # The corrected rate of a group with few answers is biased like any weighted one.
    cohort = replace(evidence.cohort, post_strata=None)
    is_small = _are_small(cohort, grouping)[0][1:]
    if not is_small.any():
        return corrected
    thinned = evidence.on(_thinned(cohort, grouping, seed)).ranges(limit, grouping, kinds)
    chosen = np.arange(len(is_small)) + len(is_small) * is_small
    return [own.joined(other).take(chosen) for own, other in zip(corrected, thinned, strict=True)]


def _without_lone_answers(cohort: Cohort, grouping: Grouping, people: Ints) -> Cohort:
    """Give no weight to a handful whose groups have no account yet: the others' weights would show their decisions."""
    is_lone = np.append(people < LEAST_PEOPLE, False)[grouping.codes]
    is_reweighted = (cohort.blanks != "worst_case" or grouping.probabilities is not None) and (grouping.codes < 0).any()
    if not is_reweighted or not 0 < people[np.unique(grouping.codes[is_lone])].sum() < LEAST_PEOPLE:
        return cohort
    return cohort.reweighted(1.0 * ~is_lone) if cohort.mass[~is_lone].any() else cohort


def _poorest(books: Sequence[Accounts]) -> Accounts:
    return min(books, key=log_wealth, default={})


def _thinned(cohort: Cohort, grouping: Grouping, seed: int) -> Cohort:
    """Give the rows of small groups the largest weight or none, by a draw that keeps each row's weight on average.

    The weighted rate of a few rows is biased, since the heavy rows are often absent, and over batches a bias adds up
    to a false alarm. The rows that the draw keeps are a plain sample of the weighted population, which has none.
    """
    are_small, unevenness = _are_small(cohort, grouping)
    if np.isclose(unevenness, 1):
        return cohort
    counts, scaled = cohort.row_counts, _scaled_weights(cohort)
    rng, is_small = np.random.default_rng(seed), are_small[grouping.codes + 1]
    kept = rng.random(len(scaled)) < scaled if cohort.counts is None else rng.binomial(counts, scaled)
    sums = np.array([np.where(is_small, kept, counts * scaled**power) for power in (1, 2, 3)])
    return replace(cohort, weights=sums[0], weight_powers=None if cohort.counts is None else sums[1:].T)


def _scaled_weights(cohort: Cohort) -> Floats:
    weights: Floats = cohort.mass / cohort.row_counts
    return weights / float(weights.max())


def _are_small(cohort: Cohort, grouping: Grouping) -> tuple[Bools, float]:
    """Whether the ungrouped rows, and each group, have too few heavy rows; and such a row's weight over the mean."""
    scaled = _scaled_weights(cohort)
    rows, total, squares, cubes = (
        np.bincount(grouping.codes + 1, cohort.row_counts * each, len(grouping.groups) + 1)
        for each in (scaled > 0, scaled, scaled**2, scaled**3)
    )
    unevenness = float(share(cubes * rows, squares * total, 1.0).max())
    return rows < LEAST_HEAVY_ROWS * unevenness, unevenness


def _without_sparse_groups(cohort: Cohort, grouping: Grouping, strata: Grouping) -> Grouping:
    """Only strata that have every judged group are measured, so one group of a few rows would hide all other gaps."""
    rows = np.zeros((len(grouping.groups) + 1, len(strata.groups) + 1))
    np.add.at(rows, (grouping.codes + 1, strata.codes + 1), cohort.row_counts)
    rows = rows[1:, 1:]
    covered = (rows > 0) @ share(rows.sum(axis=0), rows.sum(), 0.0)
    judged = sorted(grouping.judged.tolist(), key=lambda code: -rows[code].sum())
    return replace(grouping, left_out=grouping.left_out | {at for at in judged[2:] if covered[at] < LEAST_COVERED})
