"""Small-cell suppression of reweighted figures.

Where the rows with a group stand for those without, every weight depends on what a hidden cell's people were given.
All else that goes into it is written, so an exact figure of any other group would give them away.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from math import ceil, floor, isfinite
from typing import Self

from fairness.constraints import RATES
from fairness.results.assessment import Assessment, Finding, GapChange
from fairness.results.reasons import with_cause
from fairness.results.suppression.proxies import round_step

Names = tuple[str, ...]

COARSEST_SHARE = 0.05  # a gap that had to be rounded more would mislead
ROUNDED_NOTE = (
    "By {by}, rows are reweighted, and the weights would give the withheld figures away. So the figures that "
    "rest on them are rounded outwards or withheld. To keep them, gather more of the smallest group, or join it to "
    "another."
)


def reweighted_shares(assessment: Assessment, with_hidden: Collection[Names]) -> dict[Names, float]:
    """Return the groupings `with_hidden` cells that are reweighted, and the share that twice `min_cell` answers are."""
    is_declared, shares = assessment.blanks in ("sampled", "at_random"), {}
    for by in (tuple(rows.by) for rows in assessment.ungrouped):
        own = [each for each in assessment.groups if tuple(each.by) == by]
        answers = sum(each.people or each.effective_n or each.n for each in own)
        if answers and by in with_hidden and (is_declared or assessment.has_probabilities(by)):
            shares[by] = 2 * assessment.min_cell / answers
    return shares


@dataclass(frozen=True)
class Rounding:
    """How the reweighted figures of one finding are written."""

    share: float
    step: float
    unit: float  # of amounts
    worse: Callable[[float], int]  # the way away from parity
    of_value: bool  # the value is reweighted, and not only its bounds

    @classmethod
    def of(cls, finding: Finding, assessment: Assessment, share: float | None) -> Self | None:
        """Return None if the finding may be written exactly. `share` is its grouping's, from `reweighted_shares`."""
        if share is None or finding.value is None:
            return None
        typical = assessment.scale.amounts.typical if assessment.scale else 1.0
        is_share = finding.measure in ("ratio", "smd") or any(finding.rate == rate.name for rate in RATES)
        unit = 1.0 if is_share else (finding.loss_cap and finding.limit) or typical
        worse = floor if finding.measure == "ratio" else ceil
        return cls(
            share, round_step(min(share, 1.0) * (unit or 1.0)), typical or 1.0, worse, assessment.blanks == "sampled"
        )

    def withholds(self, finding: Finding) -> bool:
        """Say whether its value would be too coarse, or matters too little to be worth one more rounded figure."""
        return self.of_value and (self.share > COARSEST_SHARE or not (finding.required or finding.verdict == "fail"))

    def number(self, value: float | None, way: Callable[[float], int], limit: float | None = None) -> float | None:
        """Round one `way`, but never across the limit, where a figure would contradict its verdict."""
        if value is None or not isfinite(value):
            return value
        rounded = round(way(round(value / self.step, 9)) * self.step, 12)
        return limit if limit is not None and min(value, rounded) <= limit <= max(value, rounded) else rounded

    def value(self, value: float | None, limit: float | None = None) -> float | None:
        """Return a gap, ratio or loss as it may be written."""
        return self.number(value, self.worse, limit) if self.of_value else value

    def change(self, change: GapChange) -> GapChange:
        """Return a change as it may be written."""
        if not self.of_value:
            return change
        previous, present = (self.value(each) or 0.0 for each in (change.previous, change.present))
        value = round(present - previous, 12)
        low, high = self.number(change.low, floor), self.number(change.high, ceil)
        return change.but(previous=previous, value=value, low=low, high=high)

    def finding(self, finding: Finding) -> Finding:
        """Few figures stay, since each may by chance lie so near a step that one person decides its rounding."""
        limit = finding.limit
        finding = finding.but(low=self.number(finding.low, floor, limit), high=self.number(finding.high, ceil, limit))
        finding = finding.but(rows_needed=None, rounded=True)  # near a limit, one person moves it by any amount
        if not self.of_value:
            return finding
        if cause := finding.cause:
            data = dict(cause.data)
            for name in ("value", "index"):
                if isinstance(own := data.get(name), float):
                    data[name] = self.value(own) if name == "value" else round(own, 1)
            finding = with_cause(finding, cause.but(data=data))
        if adjustment := finding.adjustment:
            strata = [each.without_figures() for each in adjustment.strata]
            adjustment = adjustment.but(raw_value=self.value(adjustment.raw_value), worst_stratum=None, strata=strata)
        step = round_step(self.share * self.unit)
        return finding.but(
            value=self.value(finding.value, limit),
            capped_value=self.value(finding.capped_value, limit),
            deviation=finding.deviation and round(ceil(finding.deviation / step) * step, 12),
            # Of calibration, it tells the side, and is otherwise the value.
            highest_rate=self.number(finding.highest_rate, ceil if (finding.highest_rate or 0) > 0 else floor)
            if finding.band
            else None,
            lowest_rate=None,
            ratio=None,
            left_out_breaches=[each.but(value=self.value(each.value)) for each in finding.left_out_breaches],
            change=finding.change and self.change(finding.change),
            adjustment=adjustment,
        )
