"""What makes a fair model a sensible one. A candidate that breaks a guard cannot win."""

from dataclasses import dataclass

import numpy as np

from fairness.assessment.criteria import Criteria
from fairness.assessment.decisions import Decisions
from fairness.constraints import PARITIES
from fairness.data.arrays import Array
from fairness.data.cohort import Cohort
from fairness.results.audit import BrokenGuard, LevellingDown
from fairness.results.reasons import describe_note, reason

LEAST_NARROWING = 0.01
# Below this share of the narrowing, a rise of the worst-off group is incidental.
LEAST_LIFT = 0.1


@dataclass(frozen=True)
class Guards:
    """The limits on how a model may reach parity, as `mitigation` in a config sets them."""

    max_drawn_share: float = 0.05
    max_drop: float | None = None
    refuse_levelling_down: bool = False

    def broken(self, drawn_share: float, drop: float, flags: list[LevellingDown]) -> list[BrokenGuard]:
        """Return the guards that a candidate breaks.

        Parameters
        ----------
        drawn_share
            The share of rows that it decides by a draw.
        drop
            How much worse than the baseline it is on the objective.
        flags
            Where it levels down.
        """
        broken = []
        if drawn_share > self.max_drawn_share:
            cause = reason("max_drawn_share", share=drawn_share, allowed=self.max_drawn_share)
            broken.append(BrokenGuard(guard="max_drawn_share", note=describe_note(cause), cause=cause))
        if self.max_drop is not None and drop > self.max_drop:
            cause = reason("max_drop", drop=drop, allowed=self.max_drop)
            broken.append(BrokenGuard(guard="max_drop", note=describe_note(cause), cause=cause))
        if self.refuse_levelling_down and flags:
            cause = reason("levelling_down_refused")
            broken.append(BrokenGuard(guard="levelling_down", note=describe_note(cause), cause=cause))
        return broken


def levelling_down(cohort: Cohort, baseline: Array, candidate: Array, criteria: Criteria) -> list[LevellingDown]:
    """Return the required parities whose gap the candidate narrows with no lift for the worst-off group."""
    flags: list[LevellingDown] = []
    parities = {(item.definition, item.by) for item in criteria.requirements if item.constraint in PARITIES}
    if not parities:
        return []
    before, after = Decisions(cohort, baseline), Decisions(cohort, candidate)
    for definition, by in sorted(parities, key=lambda pair: (pair[0].name, pair[1])):
        grouping = cohort.groupings[by]
        for rate in definition.rates:
            old, new = (each.sample(rate, grouping).favourable(criteria.adverse).mean for each in (before, after))
            groups = grouping.judged[~np.isnan(old[grouping.judged])]
            if len(groups) < 2:
                continue
            old, new = (each[groups] if rate.counts_selections else 1 - each[groups] for each in (old, new))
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
