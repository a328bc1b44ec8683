"""What makes a fair model a sensible one. A candidate that breaks a guard cannot win."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fairness.assessment.criteria import Criteria
from fairness.assessment.evidence import Evidence
from fairness.assessment.limits import Limit
from fairness.assessment.samples import share
from fairness.config.schema import LevellingDownSetting
from fairness.constraints import CONSTRAINTS, ERROR
from fairness.data.arrays import Array, Floats
from fairness.data.cohort import Cohort
from fairness.results.assessment import Reason
from fairness.results.audit import BrokenGuard, LevellingDown
from fairness.results.reasons import describe_note, reason
from fairness.training.corrected import weighed_up

LEAST_NARROWING = 0.01
# Below this share of the narrowing, a rise of the worst-off group is incidental.
LEAST_LIFT = 0.1
# Five points are most of a rare decision, so below this share the allowed change shrinks in step with it.
RARE_SHARE = 0.2
NOISE_ERRORS = 2.0  # standard errors of a count
GuardName = Literal["max_drawn_share", "max_drop", "max_volume_change", "levelling_down"]


@dataclass(frozen=True)
class Volume:
    """How much a baseline and a candidate hand out: the favourable share, that of a class or band, or a mean amount."""

    before: float
    after: float
    of: str | None = None  # the class or band
    scale: float | None = None  # of amounts: the size that the allowed change is a share of
    noise: float = 0.0  # a smaller change of a rare answer's share is a matter of a few rows

    def cause(self, allowed: float) -> Reason:
        """Return the reason that it moves by more than is `allowed`."""
        moved = {"before": self.before, "after": self.after, "allowed": allowed}
        if self.scale is not None:
            return reason("max_mean_change", **moved)
        if self.of is not None:
            return reason("max_share_change", answer=self.of, **moved)
        return reason("max_volume_change", **moved)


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

    def volume_allowance(self, volume: Volume) -> float:
        """Return how far a repair may move a volume from the baseline's."""
        if self.max_volume_change == 1:
            return 1.0 if volume.scale is None else np.inf
        if volume.scale is not None:
            return self.max_volume_change * volume.scale
        allowed = self.max_volume_change * min(min(volume.before, 1 - volume.before) / RARE_SHARE, 1.0)
        return max(allowed, min(volume.noise, self.max_volume_change))

    def broken(
        self, drawn_share: float, drop: float, volumes: Sequence[Volume], flags: Sequence[LevellingDown]
    ) -> list[BrokenGuard]:
        """Return the guards that a candidate breaks.

        Parameters
        ----------
        drawn_share
            The share of rows that it decides by a draw.
        drop
            How much worse than the baseline it is on the objective.
        volumes
            What it hands out, beside the baseline.
        flags
            Where it levels down.
        """
        causes: dict[GuardName, Reason] = {}
        if drawn_share > self.max_drawn_share:
            causes["max_drawn_share"] = reason("max_drawn_share", share=drawn_share, allowed=self.max_drawn_share)
        if self.max_drop is not None and drop > self.max_drop:
            causes["max_drop"] = reason("max_drop", drop=drop, allowed=self.max_drop)
        for volume in volumes:
            if abs(volume.after - volume.before) > (allowed := self.volume_allowance(volume)) + 1e-9:
                causes.setdefault("max_volume_change", volume.cause(allowed))
        if any(self.refuses_levelling_down(flag.constraint) for flag in flags):
            causes["levelling_down"] = reason("levelling_down_refused")
        return [BrokenGuard(guard=guard, note=describe_note(cause), cause=cause) for guard, cause in causes.items()]


def guards_in_the_way(broken: Sequence[BrokenGuard]) -> Reason:
    """Return the reason that a rule would meet the limits, but for these guards."""
    return reason("guards_in_the_way", guards=[each.guard for each in broken], notes=[each.note for each in broken])


def volumes_of(cohort: Cohort, baseline: Array, candidate: Array, criteria: Criteria) -> list[Volume]:
    """Return the volumes that a candidate must keep. A limit on a regressor's loss alone may move its mean."""

    def mean(values: Array) -> float:
        if cohort.weights is None and cohort.counts is None:
            return float(np.count_nonzero(values) / len(values) if values.dtype == bool else values.mean(dtype=float))
        return float(np.average(values, weights=cohort.mass))

    if criteria.task.name == "regression":
        if not any(item.definition.is_parity for item in criteria.requirements):
            return []
        # A twentieth of the mean is far too much where amounts differ little, as logarithms do.
        scale = min(mean(np.abs(baseline)), np.sqrt(mean((baseline - mean(baseline)) ** 2)))
        return [Volume(mean(baseline), mean(candidate), scale=float(scale))]
    if not (cohort.classes or cohort.cut_offs):
        return [Volume(mean(baseline != criteria.adverse), mean(candidate != criteria.adverse))]
    volumes = []
    for code, name in enumerate(cohort.classes or [f"band {band}" for band in range(len(cohort.cut_offs) + 1)]):
        noise = NOISE_ERRORS * np.sqrt(cohort.rows_in(baseline == code) + NOISE_ERRORS**2) / cohort.rows
        volumes.append(Volume(mean(baseline == code), mean(candidate == code), name, noise=float(noise)))
    return volumes


def levelling_down(
    cohort: Cohort, baseline: Array, candidate: Array, criteria: Criteria, measured: Evidence | None = None
) -> list[LevellingDown]:
    """Return the required parities whose gap the candidate narrows with no lift for the worst-off group.

    `measured` is the baseline's evidence on the cohort, if the caller has it.
    """
    flags: list[LevellingDown] = []
    parities = {(each.constraint, each.by): each for each in criteria.limits if each.definition.is_parity}
    if not parities:
        return []
    for (constraint, by), limit in sorted(parities.items()):
        grouping = cohort.groupings[by]
        rows = weighed_up(cohort, grouping, baseline, candidate, criteria)
        before = measured if measured and rows is cohort else criteria.task.evidence(rows, baseline)
        later = standings(criteria.task.evidence(rows, candidate), limit, baseline)
        for rate, earlier in standings(before, limit, baseline).items():
            groups = grouping.judged[~np.isnan((earlier + later[rate])[grouping.judged])]
            if len(groups) < 2:
                continue
            old, new = earlier[groups], later[rate][groups]
            narrowing = np.ptp(old) - np.ptp(new)
            if narrowing >= LEAST_NARROWING and new.min() - old.min() < LEAST_LIFT * narrowing:
                worse = [list(grouping.groups[code]) for code in groups[new < old - LEAST_NARROWING / 2]]
                cause = reason("levelling_down", rate=rate, by=by, groups=worse)
                flags.append(
                    LevellingDown(
                        constraint=constraint, by=list(by), groups=worse, note=describe_note(cause), cause=cause
                    )
                )
    return flags


def standings(evidence: Evidence, limit: Limit, baseline: Array) -> dict[str, Floats]:
    """Return how well off each group is by each rate that the limit compares: its mean over any cut-offs.

    Amounts are counted in standard deviations of the `baseline`. Among classes with no order, none is better to get.
    """
    cohort, grouping = evidence.cohort, evidence.cohort.groupings[limit.by]
    if evidence.outputs.dtype.kind == "f":
        means = share(grouping.sums(cohort.mass * evidence.outputs), grouping.sums(cohort.mass))
        standing = (-1 if limit.adverse else 1) * means / (baseline.std() or 1.0)
        return {} if limit.definition.needs_labels else {"mean_amount": standing}
    by_rate: dict[str, list[Floats]] = {}
    for sample in evidence.samples(replace(limit, within=()), grouping):
        if sample.of_class is None:
            rates = sample.favourable(limit.adverse).mean
            by_rate.setdefault(sample.name, []).append(1 - rates if sample.name == ERROR.name else rates)
    return {name: np.mean(rates, axis=0) for name, rates in by_rate.items()}
