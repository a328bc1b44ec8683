"""What makes a fair model a sensible one. A candidate that breaks a guard cannot win."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fairness.assessment.criteria import Criteria
from fairness.assessment.decisions import Decisions
from fairness.config.schema import LevellingDownSetting
from fairness.constraints import CONSTRAINTS, ERROR
from fairness.data.arrays import Array
from fairness.data.cohort import Cohort
from fairness.results.assessment import Reason
from fairness.results.audit import BrokenGuard, LevellingDown
from fairness.results.reasons import describe_note, reason

LEAST_NARROWING = 0.01
# Below this share of the narrowing, a rise of the worst-off group is incidental.
LEAST_LIFT = 0.1
# Five points are most of a rare decision, so below this share the allowed change shrinks in step with it.
RARE_SHARE = 0.2
GuardName = Literal["max_drawn_share", "max_drop", "max_volume_change", "levelling_down"]


@dataclass(frozen=True)
class Guards:
    """The limits on how a model may reach parity, as `mitigation` in a config sets them."""

    max_drawn_share: float = 0.05
    max_drop: float | None = None
    max_volume_change: float = 0.05
    levelling_down: LevellingDownSetting = "auto"

    def refuses_levelling_down(self, constraint: str) -> bool:
        """Say whether this parity must be reached by helping the worst-off group.

        By default only the parities of selection must: no threshold makes a group's errors fewer.
        """
        of_selection = all(rate.counts_selections for rate in CONSTRAINTS[constraint].rates)
        return self.levelling_down == "refuse" or (self.levelling_down == "auto" and of_selection)

    def volume_allowance(self, share: float) -> float:
        """Return how far a repair may move the baseline's `share` of either decision."""
        if self.max_volume_change == 1:
            return 1.0
        return self.max_volume_change * min(min(share, 1 - share) / RARE_SHARE, 1.0)

    def broken(
        self, drawn_share: float, drop: float, volumes: tuple[float, float] | None, flags: Sequence[LevellingDown]
    ) -> list[BrokenGuard]:
        """Return the guards that a candidate breaks.

        Parameters
        ----------
        drawn_share
            The share of rows that it decides by a draw.
        drop
            How much worse than the baseline it is on the objective.
        volumes
            The baseline's favourable share and its own; None for a regressor.
        flags
            Where it levels down.
        """
        causes: dict[GuardName, Reason] = {}
        if drawn_share > self.max_drawn_share:
            causes["max_drawn_share"] = reason("max_drawn_share", share=drawn_share, allowed=self.max_drawn_share)
        if self.max_drop is not None and drop > self.max_drop:
            causes["max_drop"] = reason("max_drop", drop=drop, allowed=self.max_drop)
        if volumes and abs(volumes[1] - volumes[0]) > (allowed := self.volume_allowance(volumes[0])) + 1e-9:
            moved = {"before": volumes[0], "after": volumes[1], "allowed": allowed}
            causes["max_volume_change"] = reason("max_volume_change", **moved)
        if any(self.refuses_levelling_down(flag.constraint) for flag in flags):
            causes["levelling_down"] = reason("levelling_down_refused")
        return [BrokenGuard(guard=guard, note=describe_note(cause), cause=cause) for guard, cause in causes.items()]


def guards_in_the_way(broken: Sequence[BrokenGuard]) -> Reason:
    """Return the reason that a rule would meet the limits, but for these guards."""
    return reason("guards_in_the_way", guards=[each.guard for each in broken], notes=[each.note for each in broken])


def favourable_shares(
    cohort: Cohort, baseline: Array, candidate: Array, criteria: Criteria
) -> tuple[float, float] | None:
    """Return the share of the rows that each of two classifiers favours; None for regressors."""
    if criteria.task.name == "regression":
        return None
    before, after = (float(np.average(each != criteria.adverse, weights=cohort.mass)) for each in (baseline, candidate))
    return before, after


def levelling_down(cohort: Cohort, baseline: Array, candidate: Array, criteria: Criteria) -> list[LevellingDown]:
    """Return the required parities whose gap the candidate narrows with no lift for the worst-off group."""
    flags: list[LevellingDown] = []
    parities = {(item.definition, item.by) for item in criteria.requirements if item.definition.is_parity}
    if not parities:
        return []
    before, after = Decisions(cohort, baseline), Decisions(cohort, candidate)
    for definition, by in sorted(parities, key=lambda pair: (pair[0].name, pair[1])):
        grouping = cohort.groupings[by]
        for rate in definition.rates:
            old, new = (each.sample(rate, grouping).favourable(criteria.adverse).mean for each in (before, after))
            groups = grouping.judged[~np.isnan((old + new)[grouping.judged])]
            if len(groups) < 2:
                continue
            old, new = (1 - each[groups] if rate == ERROR else each[groups] for each in (old, new))
            narrowing = np.ptp(old) - np.ptp(new)
            if narrowing >= LEAST_NARROWING and new.min() - old.min() < LEAST_LIFT * narrowing:
                worse = [list(grouping.groups[code]) for code in groups[new < old - LEAST_NARROWING / 2]]
                cause = reason("levelling_down", rate=rate.name, by=by, groups=worse)
                flags.append(
                    LevellingDown(
                        constraint=definition.name, by=list(by), groups=worse, note=describe_note(cause), cause=cause
                    )
                )
    return flags
