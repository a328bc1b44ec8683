"""The examiner's table: each group's decisions or amounts against a reference group's. It decides no verdict."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from scipy.special import ndtri

from fairness.assessment.amounts import Amounts
from fairness.assessment.bounds import ratio_floor, wilson_reach
from fairness.assessment.contingency import CUBE, ROWS, WEIGHT
from fairness.assessment.criteria import Criteria
from fairness.assessment.cut_offs import SteppedEvidence
from fairness.assessment.decisions import Decisions
from fairness.assessment.evidence import Evidence, Fields, per_group
from fairness.assessment.limits import Limit
from fairness.assessment.missing import as_measured
from fairness.assessment.samples import Sample, share
from fairness.assessment.significance import MOST_FOR_FISHER, fisher_p, pooled_z, stratified_test, welch_test
from fairness.constraints import MIN_CELL, SELECTION
from fairness.data.arrays import Bools, Floats, Ints
from fairness.data.groups import Grouping
from fairness.results.group_comparison import FOUR_FIFTHS, GroupComparison, StratifiedTest

MOST_UNCOVERED = 0.01  # of the rows, that no answer may stand for in a table that is called corrected


def compare_groups(evidence: Evidence, criteria: Criteria) -> list[GroupComparison]:
    """Return the table of each grouping, for each reference and set of strata that a requirement on it names.

    There is none for classes that have no order. With several cut-offs, each has its own.
    """
    if isinstance(evidence, SteppedEvidence):
        return [row.but(cut_off=at) for at, own in evidence.decisions.items() for row in compare_groups(own, criteria)]
    groupings = evidence.cohort.groupings.values()
    if isinstance(evidence, Amounts):
        return [row for grouping in groupings for row in _Means(evidence, grouping, criteria).comparisons()]
    if not isinstance(evidence, Decisions) or evidence.cohort.classes:
        return []
    return [row for grouping in groupings for row in _Selections(evidence, grouping, criteria).comparisons()]


class _Table(ABC):
    """The groups of one grouping, each against its references."""

    present: Ints  # the groups that have rows
    merits: Floats  # how well each group does

    def __init__(self, evidence: Evidence, grouping: Grouping, criteria: Criteria) -> None:
        self.evidence, self.grouping, self.criteria = evidence, grouping, criteria
        self.rows = evidence.sizes(grouping).tolist()
        self.has_only_answers = grouping.probabilities is not None and sum(self.rows) < evidence.rows
        self.estimated = self._estimated_rows() if self.has_only_answers else None
        self.people = self.estimated or self.rows  # whom the figures are about

    def _estimated_rows(self) -> list[float] | None:
        """Each group's rows among all, if the answers were sampled and stand for them."""
        cohort = as_measured(self.evidence, self._limit(()), self.grouping).cohort
        if cohort.post_strata is None:
            return None
        rows = cohort.row_counts * cohort.post_strata.factors * (self.evidence.levels()[1] >= 0)
        if rows[self.grouping.codes < 0].sum() > MOST_UNCOVERED * rows.sum():
            return None
        estimated: list[float] = self.grouping.sums(rows).tolist()
        return estimated

    def _evidence_within(self, within: tuple[str, ...]) -> Evidence:
        if self.has_only_answers and not self.estimated:
            return self.evidence
        return as_measured(self.evidence, self._limit(within), self.grouping)

    def _basis(self, code: int) -> Fields:
        if self.estimated:
            return {"basis": "corrected", "estimated_n": self.estimated[code]}
        return {"basis": "answers"} if self.has_only_answers else {}

    def comparisons(self) -> Iterator[GroupComparison]:
        """Yield each group that has rows against each reference."""
        named, by, groups = self._named_references(), self.grouping.by, self.grouping.groups
        withins = [item.within for item in self.criteria.requirements if item.by == by and item.within]
        for reference, within in product(named or self._most_favoured(), dict.fromkeys(withins or [()])):
            stratified = self._stratified(within) if within else None
            codes = [code for code in self.present.tolist() if code != reference]
            for code, figures in zip(codes, self._compare(codes, reference), strict=True):
                yield GroupComparison.model_validate({
                    "by": by, "group": groups[code], "reference": groups[reference],
                    "reference_is": "named" if named else "most_favoured", "left_out": code in self.grouping.left_out,
                    "n": self.rows[code], "reference_n": self.rows[reference], **figures,
                    "stratified": stratified and stratified([code, reference]), **self._basis(code),
                })  # fmt: skip

    @abstractmethod
    def _limit(self, within: tuple[str, ...]) -> Limit:
        """A limit on the statistic that is compared."""

    @abstractmethod
    def _compare(self, codes: list[int], reference: int) -> list[Fields]:
        """The figures of each of these groups, and of their reference."""

    @abstractmethod
    def _stratified(self, within: tuple[str, ...]) -> Callable[[list[int]], StratifiedTest]:
        """What compares a group and its reference among like rows."""

    def _named_references(self) -> list[int]:
        """Those that requirements name. Where each column of an intersection has one, they name its own."""
        by, requirements = self.grouping.by, self.criteria.requirements
        named = [item.reference for item in requirements if item.by == by and item.reference]
        of_columns = {item.by[0]: item.reference[0] for item in reversed(requirements) if len(item.reference) == 1}
        if not named and set(by) <= set(of_columns):
            named = [tuple(of_columns[name] for name in by)]
        codes = dict.fromkeys(map(self.grouping.code_of, named))
        return [code for code in codes if code is not None and code in self.present]

    def _most_favoured(self) -> list[int]:
        """Among the judged groups; one of a handful of people would make every other look adverse by chance."""
        few = self.evidence.cohort.few_people(self.grouping, MIN_CELL)

        def merit(code: int) -> tuple[bool, bool, float, float]:
            rows = self.rows[code]
            return code not in self.grouping.left_out, rows >= MIN_CELL and code not in few, self.merits[code], rows

        return sorted(self.present.tolist(), key=merit, reverse=True)[:1]


class _Means(_Table):
    """The amounts in the groups of one grouping."""

    def __init__(self, evidence: Amounts, grouping: Grouping, criteria: Criteria) -> None:
        super().__init__(evidence, grouping, criteria)
        measured, self.sample = self._measured(())
        self.sign = -1 if criteria.adverse else 1
        self.medians = measured.medians(grouping, criteria.min_cell, measured.outputs)
        self.present, self.merits = np.flatnonzero(self.sample.size > 0), self.sign * self.sample.mean

    def _limit(self, within: tuple[str, ...]) -> Limit:
        return Limit("mean_parity", self.grouping.by, "gap", within=within, scale=self.criteria.scale)

    def _measured(self, within: tuple[str, ...]) -> tuple[Amounts, Sample]:
        measured = self._evidence_within(within)
        assert isinstance(measured, Amounts)
        return measured, measured.samples(self._limit(within), self.grouping)[0]

    def _compare(self, codes: list[int], reference: int) -> list[Fields]:
        return [self._compare_pair([code, reference]) for code in codes]

    def _compare_pair(self, pair: list[int]) -> Fields:
        own, rows = self.sample.take(np.array(pair)), np.take(self.people, pair)
        assert own.spread is not None
        difference, z, p_value = self._difference(own)
        deviation = np.sqrt(own.spread.variance @ rows / max(rows.sum() - 2, 1))
        top, bottom = own.mean[:: self.sign]
        return {
            "mean": own.mean[0], "reference_mean": own.mean[1], "median": self.medians[pair[0]],
            "reference_median": self.medians[pair[1]], "difference": difference,
            "ratio": top / bottom if bottom > 0 and own.spread.floor.min() >= 0 else None,
            "z": z, "p_value": p_value, "test": None if p_value is None else "welch",
            "shortfall": -difference * rows[0],
            "smd": difference / deviation if deviation > 1e-12 * np.abs(own.mean).max() else None,
        }  # fmt: skip

    def _stratified(self, within: tuple[str, ...]) -> Callable[[list[int]], StratifiedTest]:
        measured, adjusted = self._measured(within)
        sizes = np.array([samples[0].size for _, samples in measured.by_stratum(self._limit(within), self.grouping)])

        def compare(pair: list[int]) -> StratifiedTest:
            own, shared = adjusted.take(np.array(pair)), int(sizes[:, pair].all(axis=1).sum())
            found = StratifiedTest(within=list(within), strata=shared, fewest_rows=math.ceil(own.size.min()))
            if not own.size.all():
                return found
            difference, _, p_value = self._difference(own)
            return found.but(difference=difference, p_value=p_value)

        return compare

    def _difference(self, pair: Sample) -> tuple[float, float | None, float | None]:
        assert pair.spread is not None
        difference = self.sign * float(pair.mean[0] - pair.mean[1])
        return difference, *welch_test(difference, pair.spread.variance, pair.effective)


class _Selections(_Table):
    """The favourable decisions in the groups of one grouping."""

    def __init__(self, evidence: Decisions, grouping: Grouping, criteria: Criteria) -> None:
        super().__init__(evidence, grouping, criteria)
        measured = self._measured(())
        table = self._table(measured, ())[..., 0]
        self.counts, self.weights = table[ROWS], table[WEIGHT]
        self.merits = self.rates = share(self.weights[:, 0], self.weights.sum(axis=1))
        rows, weight, _ = table.sum(axis=2)
        self.is_plain = self._are_plain(table)
        self.sizes = np.where(self.is_plain, rows, measured.sample(SELECTION, grouping).effective)
        self.present = np.flatnonzero(weight > 0)

    def _limit(self, within: tuple[str, ...]) -> Limit:
        return Limit("demographic_parity", self.grouping.by, "gap", within=within)

    def _measured(self, within: tuple[str, ...]) -> Decisions:
        measured = self._evidence_within(within)
        assert isinstance(measured, Decisions)
        return measured

    def _table(self, evidence: Decisions, within: tuple[str, ...]) -> Floats:
        """The axes are ROWS, WEIGHT or SQUARE; group; favourable or not; stratum."""
        sums = evidence.sums(SELECTION, self.grouping, within)
        return np.stack(sums[::-1] if self.criteria.adverse else sums, axis=2)[:CUBE, 1:]

    def _are_plain(self, table: Floats) -> Bools:
        """A group's counts are a plain sample if its rows weigh the same, nobody has two, and none is corrected."""
        rows, weight, square = table.sum(axis=tuple(range(2, table.ndim)))
        weigh_alike: Bools = np.abs(weight**2 - rows * square) <= 1e-8 + 1e-9 * rows * square
        return weigh_alike & (not self.evidence.cohort.shares_ids and not self.estimated)

    def _compare(self, codes: list[int], reference: int) -> list[Fields]:
        pairs = np.array([codes, [reference] * len(codes)], dtype=np.intp)
        counts, rates, sizes = self.counts[pairs].astype(np.int64), self.rates[pairs], self.sizes[pairs]
        favoured, weight = self.weights[pairs, 0], self.weights.sum(axis=1)[pairs]
        z, p_values = pooled_z(rates, sizes)
        is_exact = self.is_plain[pairs].all(axis=0) & (sizes.sum(axis=0) <= MOST_FOR_FISHER)
        p_values[is_exact] = [fisher_p(*table) for table in np.hstack(counts)[is_exact].tolist()]
        # One division, so that 48% against 60% is 0.8 and not a hair below it.
        ratios = share(favoured[0] * weight[1], favoured[1] * weight[0])
        lows, highs = np.where(np.isnan(ratios), np.nan, self._ratio_bounds(rates, sizes))
        people = np.take(self.people, pairs[0])
        rows = per_group({
            "favourable": counts[0, :, 0], "rate": rates[0], "reference_favourable": counts[1, :, 0],
            "reference_rate": rates[1], "difference": rates[0] - rates[1],
            "ratio": ratios, "ratio_low": lows, "ratio_high": highs, "z": z, "p_value": p_values,
            "shortfall": people * (rates[1] - rates[0]),
            "shortfall_at_pooled_rate": people * (favoured.sum(axis=0) / weight.sum(axis=0) - rates[0]),
        })  # fmt: skip
        for row, ratio, exact in zip(rows, ratios.tolist(), is_exact.tolist(), strict=True):
            row["below_four_fifths"] = None if math.isnan(ratio) else round(ratio, 12) < FOUR_FIFTHS
            row["test"] = "fisher_exact" if exact else None if row["p_value"] is None else "z"
        return rows

    def _ratio_bounds(self, rates: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        drop, rise = wilson_reach(np.array([1 - rates, rates]), sizes, ndtri((1 + self.criteria.confidence) / 2))
        floor, inverse_floor = ratio_floor(rates, drop, rates[::-1], rise[::-1])
        return floor, share(np.ones(1), inverse_floor)

    def _stratified(self, within: tuple[str, ...]) -> Callable[[list[int]], StratifiedTest]:
        table = self._table(self._measured(within), within)

        def compare(pair: list[int]) -> StratifiedTest:
            own = table[:, pair]
            weights = None if self._are_plain(own).all() else own[WEIGHT]
            return stratified_test(own[ROWS], within, self.criteria.confidence, weights)

        return compare
