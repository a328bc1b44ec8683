"""The chance of each verdict on new rows, simulated with the limits' own inequalities.

All rates of all limits are drawn together (a Gaussian copula), since they are measured on the same rows. The draws are
fixed, so the chance is the same every time, and rises smoothly with the rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import betaincinv, ndtr, ndtri

from fairness.assessment.evidence import Evidence
from fairness.assessment.limits import Limit, Part
from fairness.assessment.missing import readings
from fairness.assessment.power import SIMULATIONS
from fairness.assessment.samples import Range, Sample, share
from fairness.data.arrays import Bools, Floats
from fairness.results.plan import Aim

# With many pairs of groups the draws are fewer, to keep to seconds.
LEAST_DRAWS, PAIRS_DRAWN = 1000, 2_000_000


class _Statistic(NamedTuple):
    """One rate of one limit. Its arrays have a line for each draw, and a column for each judged group."""

    limit: Limit
    sample: Sample
    tests: int  # the limit's statistics, which share its chance of a wrong fail
    ranges: dict[Aim, list[Range]]  # those that the blanks allow, in each of which the verdict must hold
    shares: Floats  # each group's, of all rows
    truth: Floats
    rate_noise: Floats
    size_noise: Floats
    pilot_noise: Floats


@dataclass(frozen=True)
class Simulation:
    """New rows from the population that some evidence describes."""

    statistics: Sequence[_Statistic]
    known_rows: int

    @classmethod
    def of(cls, evidence: Evidence, limits: Sequence[Limit]) -> Self:
        """Return the simulation in which the evidence's rates are the true ones."""
        cohort = evidence.cohort
        parts = [(limit, part) for limit in limits for part in _parts(evidence, limit)]
        pairs = sum(len(limit.inequalities(part.sample).up) for limit, part in parts)
        draws = int(np.clip(PAIRS_DRAWN // pairs, LEAST_DRAWS, SIMULATIONS))
        noise = _correlated_normals(_correlation(evidence, parts), draws)
        blocks = np.split(noise, np.cumsum([2 * len(part.groups) for _, part in parts])[:-1], axis=-1)
        statistics = []
        for (limit, part), (new, pilot) in zip(parts, blocks, strict=True):
            tests, groups = sum(each is limit for each, _ in parts), len(part.groups)
            shares = cohort.groupings[limit.by].sizes(cohort.counts)[part.groups] / cohort.rows
            statistics.append(
                _Statistic(
                    limit, part.sample, tests, _ranges(evidence, limit, part), shares, part.sample.mean,
                    new[:, :groups], new[:, groups:], pilot[:, :groups],
                )
            )  # fmt: skip
        return cls(statistics, cohort.rows)

    @classmethod
    def of_parts(cls, parts: Sequence[tuple[Limit, Part]], rows: int) -> Self:
        """Return the simulation of these rates at their effective sizes. Only one and the same rate is drawn alike."""
        keys = [
            (limit.by, limit.within, part.sample.name, part.sample.of_class, part.sample.cut_off)
            for limit, part in parts
        ]
        pairs = sum(len(limit.inequalities(part.sample).up) for limit, part in parts)
        draws, statistics = int(np.clip(PAIRS_DRAWN // pairs, LEAST_DRAWS, SIMULATIONS)), []
        for key, (limit, part) in zip(keys, parts, strict=True):
            sample, tests = part.sample, sum(each is limit for each, _ in parts)
            half = np.random.default_rng(keys.index(key)).standard_normal((draws // 2, len(part.groups)))
            noise, exact = np.r_[half, -half], [Range.exactly(sample)]
            statistics.append(
                _Statistic(
                    limit, sample, tests, {"pass": exact, "fail": exact}, sample.size / rows, sample.mean, noise,
                    0 * noise, 0 * noise,
                )
            )  # fmt: skip
        return cls(statistics, rows)

    def only(self, limit: Limit) -> Self:
        """Return the simulation of one limit."""
        return replace(self, statistics=[each for each in self.statistics if each.limit is limit])

    def with_pilot_noise(self) -> Self:
        """Return the simulation in which each draw has its own true rates, from Jeffreys' posterior."""

        def posterior(each: _Statistic) -> Floats:
            rate, size = each.sample.mean, each.sample.effective
            drawn: Floats = betaincinv(rate * size + 0.5, (1 - rate) * size + 0.5, ndtr(each.pilot_noise))
            return drawn

        return replace(self, statistics=[each._replace(truth=posterior(each)) for each in self.statistics])

    def with_equal_rates(self) -> Self:
        """Return the simulation in which every group has the rates of all groups together."""
        return replace(self, statistics=[each._replace(truth=each.sample.pooled().mean) for each in self.statistics])

    def chance(self, aims: Sequence[Aim], rows: int, in_each_group: bool = False) -> float:
        """Return the chance that so many rows give one of these verdicts, on all limits together."""
        shown: dict[Aim, list[Bools]] = {aim: [] for aim in aims}
        for each in self.statistics:
            growth = rows / self.known_rows / (each.shares if in_each_group else np.ones(len(each.shares)))
            drawn = _drawn(each, growth, self.known_rows)
            for aim in aims:
                shown[aim].append(np.all(list(_shows(aim, each, drawn)), axis=0))
        verdicts = [np.all(own, axis=0) if aim == "pass" else np.any(own, axis=0) for aim, own in shown.items()]
        return float(np.any(verdicts, axis=0).mean())


def _parts(evidence: Evidence, limit: Limit) -> list[Part]:
    grouping = evidence.cohort.groupings[limit.by]
    return limit.parts(evidence.samples(limit, grouping), grouping)


def _ranges(evidence: Evidence, limit: Limit, part: Part) -> dict[Aim, list[Range]]:
    """The ranges that `measure_with_blanks` takes. Rows with no group excuse no gap among those who have one."""
    grouping, blanks = evidence.cohort.groupings[limit.by], evidence.cohort.blanks
    kinds = set(evidence.blanks(limit, grouping))
    doubted = {"pass": kinds, "fail": kinds - {"group"} if blanks == "worst_case" else kinds}
    aims: tuple[Aim, ...] = ("pass", "fail")
    return {
        aim: [
            limit.oriented(each[part.position], grouping).take(part.groups)
            for each in readings(evidence, limit, grouping, blanks, doubted[aim])
        ]
        for aim in aims
    }


def _drawn(statistic: _Statistic, growth: Floats, known_rows: int) -> Sample:
    """Binomial sizes and rates, by the Cornish-Fisher expansion, which keeps the skew of rare events."""
    sample, truth, noise = statistic.sample, statistic.truth, statistic.rate_noise
    spread = np.sqrt(np.maximum(1 - sample.size / known_rows, 0) / (sample.size * growth))
    size = np.maximum(np.rint(sample.effective * growth * (1 + spread * statistic.size_noise)), 1)
    variance = size * truth * (1 - truth)
    skew = (1 - 2 * truth) * (noise**2 - 1) / 6 * np.minimum(np.sqrt(variance), 1)
    events = np.rint(size * truth + np.sqrt(variance) * noise + skew).clip(0, size)
    return replace(sample, size=sample.size * growth, effective=size, mean=events / size)


def _shows(aim: Aim, statistic: _Statistic, drawn: Sample) -> Iterator[Bools]:
    """For each range that the blanks allow, the draws in which this statistic gives the verdict."""
    limit, known, form = statistic.limit, statistic.sample, statistic.limit.inequalities(drawn)
    for ends in statistic.ranges[aim]:
        low, high = (
            replace(
                drawn,
                mean=drawn.mean + (end.mean - known.mean),
                effective=drawn.effective * end.effective / known.effective,
            )
            for end in ends
        )
        if aim == "pass":
            yield np.asarray((form.upper_bound(Range(low, high), ndtri(limit.confidence)) <= form.bound).all(axis=1))
        else:  # a lower bound is an upper bound on the complements
            mirrored = Range(replace(high, mean=1 - high.mean), replace(low, mean=1 - low.mean))
            z = ndtri(1 - limit.fail_alpha / statistic.tests / len(form.up))
            lower = form.up_weight - form.down_weight - form.upper_bound(mirrored, z)
            yield np.asarray((lower > form.bound).any(axis=1))


def _correlation(evidence: Evidence, parts: Sequence[tuple[Limit, Part]]) -> Floats:
    """Of each part's rates and then its sizes, from how each person's rows move them."""
    cohort, columns = evidence.cohort, []
    counts = cohort.row_counts
    people = np.arange(len(cohort)) if cohort.people is None else cohort.people
    for limit, part in parts:
        grouping = cohort.groupings[limit.by]
        mean = np.nan_to_num(evidence.samples(limit, grouping)[part.position].mean)
        values, coefficients = evidence.row_values(limit, grouping)[part.position]
        rows = np.flatnonzero(coefficients > 0)
        codes, sign = grouping.codes[rows], -1 if limit.flips(part.sample.counts_selections) else 1
        for influence in (sign * (values[rows] - mean[codes]) * coefficients[rows] / counts[rows], np.ones(len(rows))):
            shape = people.max() + 1, len(grouping.groups)
            columns.append(sparse.csc_array((influence, (people[rows], codes)), shape)[:, part.groups])
    matrix = sparse.hstack(columns, format="csr")
    alike = counts if cohort.people is None else np.ones(matrix.shape[0])  # the people whom a line stands for
    sums = matrix.T @ alike
    covariance = (matrix.T @ (sparse.diags_array(alike, dtype=float) @ matrix)).toarray()
    covariance -= np.outer(sums, sums) / alike.sum()
    errors = np.sqrt(np.maximum(covariance.diagonal(), 0))
    correlation = share(covariance, np.outer(errors, errors), 0.0)
    np.fill_diagonal(correlation, 1.0)
    return correlation


def _correlated_normals(correlation: Floats, draws: int) -> Floats:
    """Two independent sets of draws. Rates that several limits share make the matrix singular, so not by Cholesky."""
    values, vectors = np.linalg.eigh(correlation)
    root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    half = np.random.default_rng(0).standard_normal((2, draws // 2, len(root)))
    normals: Floats = np.concatenate([half, -half], axis=1) @ root
    return normals
