"""Decide which rule to offer, and explain it when the limits are costly or out of reach."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fairness.assessment.sample_size import round_up
from fairness.assessment.wording import group_name
from fairness.constraints import Requirement
from fairness.mitigation.frontier.aiming import Aim
from fairness.mitigation.frontier.pool import Blend, Pool
from fairness.mitigation.frontier.softening import soften
from fairness.training.objectives import SkillScore

# Chances of passing the gate to aim at: the first unless it costs much more than the second, then lower ones.
SAFE, LIKELY, LONG_SHOTS = 0.95, 0.86, (0.65,)
# Shares of the plain model's gain over a constant.
WORTH_PAYING = 0.05
WORTH_A_DRAW = 0.02
ATTAINABLE_GAIN = 0.5
COSTLY_MARGIN = 0.25


@dataclass(frozen=True)
class Plan:
    blend: Blend
    assured: bool
    notes: list[str] = field(default_factory=list)
    details: dict[str, object] = field(default_factory=dict)


class Planner:
    def __init__(self, pool: Pool, skill_score: SkillScore) -> None:
        self.pool, self.skill_score, self.development = pool, skill_score, pool.development
        self.requirements = list(dict.fromkeys(self.development.criteria.requirements))
        self.gated = self.development.test_sizes is not None
        self.level = LIKELY if self.gated else self.development.criteria.confidence

    def plan(self) -> Plan:
        aim = Aim(self.pool, self.requirements, self.level)
        assured, attempt, softened = aim.assured(), aim.attempt(), False
        if self.gated:
            blend = self._for_gate(assured) or attempt
            is_assured = self._useful(assured)
        else:
            chosen = self._softened(aim, assured, attempt)
            blend, is_assured, softened = chosen or attempt, chosen is not None, chosen is not assured
        unmeasured = self._unmeasured(aim)
        plan = Plan(blend, is_assured and not unmeasured, unmeasured)
        if not self._within_reach(self.requirements):
            self._explain_conflict(plan)
        elif not is_assured or softened or self._kept(attempt) - self._kept(blend) > COSTLY_MARGIN:
            self._explain_small_data(plan, aim, attempt)
        return plan

    def _softened(self, aim: Aim, sharp: Blend | None, attempt: Blend) -> Blend | None:
        """Soft rules decide many rows by a draw, so they have to be clearly better."""
        if sharp is None:
            return soften(aim)
        if self._kept(attempt) - self._kept(sharp) <= WORTH_A_DRAW:
            return sharp
        soft = soften(aim)
        return soft if soft and self._kept(soft) - self._kept(sharp) > WORTH_A_DRAW else sharp

    def _for_gate(self, likely: Blend | None) -> Blend | None:
        if likely is not None and self._useful(likely):
            safe = Aim(self.pool, self.requirements, SAFE).assured()
            affordable = safe and self._useful(safe) and self._kept(likely) - self._kept(safe) <= WORTH_PAYING
            return safe if affordable else likely
        shots = (Aim(self.pool, self.requirements, level).assured() for level in LONG_SHOTS)
        return next(filter(self._useful, shots), None)

    def _costs(self, blend: Blend) -> Any:
        return self.development.objective.costs(self.development.labels, self.pool.decisions(blend))

    def _kept(self, blend: Blend) -> float:
        return self.skill_score.gain_kept(self._costs(blend))

    def _useful(self, blend: Blend | None) -> bool:
        return blend is not None and self.skill_score.is_useful(self._costs(blend))

    def _within_reach(self, requirements: Sequence[Requirement], least_gain: float = 0.0) -> bool:
        """Whether a useful model meets the limits on these rows, whatever the evidence for it."""
        aim = Aim(self.pool, requirements, self.level)
        blend = aim.attempt()
        tally = self.pool.expected(blend)
        met = all(limit.form.may_hold(limit.rates(tally)) for limit in aim.limits)
        return met and self._useful(blend) and self._kept(blend) >= least_gain

    def _unmeasured(self, aim: Aim) -> list[str]:
        notes = []
        for requirement in self.requirements:
            judged = len(self.development.groupings[requirement.by].judged)
            measured = [len(limit.groups) for limit in aim.limits if limit.requirement == requirement]
            if measured != [judged] * len(requirement.definition.rates):
                notes.append(
                    f"{requirement} cannot be assured: it needs two groups or more, each with rows to measure."
                )
        return notes

    def _explain_conflict(self, plan: Plan) -> None:
        objective, labels = self.development.objective, self.development.labels
        constant = objective.score(labels, np.full(len(labels), objective.best_constant(labels)))
        beside = f"the best constant has {objective.metric.replace('_', ' ')} {constant:.3f}"
        if not self._within_reach([]):
            plan.notes.append(f"Even with no limits the model is not measurably better than a constant; {beside}.")
            return
        culprits = list(self.requirements)
        for requirement in self.requirements:
            if not self._within_reach(rest := [other for other in culprits if other != requirement]):
                culprits = rest
        names = " together with ".join(map(str, culprits))
        verb = "These requirements conflict" if len(culprits) > 1 else "Out of reach"
        plan.notes.append(f"{verb}: no model meets {names}, or only a near-constant one does; {beside}.")
        plan.details["out_of_reach"] = [item.model_dump(mode="json", exclude_defaults=True) for item in culprits]
        if attainable := self._attainable(culprits):
            plan.notes.append(
                f"Attainable, keeping half of the model's gain or more: {', '.join(map(str, attainable))}."
            )
            plan.details["attainable"] = [item.model_dump(mode="json", exclude_defaults=True) for item in attainable]

    def _attainable(self, culprits: Sequence[Requirement]) -> list[Requirement] | None:
        """The culprits' limits, each loosened by the same share of the way to no limit at all."""

        def loosened(share: float) -> list[Requirement]:
            return [_loosen(item, share) for item in culprits]

        low, high = 0.0, 0.98
        for _ in range(8):
            middle = (low + high) / 2
            low, high = (low, middle) if self._within_reach(loosened(middle), ATTAINABLE_GAIN) else (middle, high)
        return loosened(high) if high < 0.98 else None

    def _explain_small_data(self, plan: Plan, aim: Aim, attempt: Blend) -> None:
        """Margins shrink as 1/sqrt(n): find the growth at which the widest fits in the room that `attempt` leaves."""
        tally, needs = self.pool.expected(attempt), []
        for limit, certainty in zip(aim.limits, aim.certainties(attempt), strict=True):
            rates = np.clip(limit.rates(tally), 0, 1)
            room = limit.form.bound - limit.form.side(rates) if limit.requirement.measure == "loss" else 0.0
            room = np.maximum(room, 0.75 * limit.room(rates))
            growth = (limit.margin(rates, certainty, aim.least_z + 0.3) / np.maximum(room, 1e-6)) ** 2
            row = int(growth.argmax())
            rise, drop = limit.form.reaches(rates, certainty, aim.least_z)
            scarce = (limit.form.up if rise[row] >= drop[row] else limit.form.down)[row] % len(limit.groups)
            needs.append((max(float(growth[row]), 1.5), limit.requirement, int(limit.groups[scarce])))
        if not needs:
            return
        growth, requirement, code = max(needs, key=lambda need: need[0])
        grouping = self.development.groupings[requirement.by]
        test_sizes = self.development.test_sizes
        now = int(grouping.sizes()[code] + (test_sizes[grouping.by][code] if test_sizes else 0))
        need = {
            "group": list(grouping.groups[code]),
            "group_rows": round_up(now * growth),
            "group_rows_now": now,
        }
        plan.details["rows_needed"] = {"by": list(grouping.by), **need}
        cost = f" without giving up accuracy (it keeps {max(self._kept(plan.blend), 0):.0%} of the plain model's gain)"
        plan.notes.append(
            f"The data is too small to show that a model meets {requirement}{cost if plan.assured else ''}. "
            f"It would take about {need['group_rows']:,} rows of {group_name(list(grouping.groups[code]))} "
            f"(now {now:,}). Or loosen the limit, or merge small groups."
        )


def _loosen(requirement: Requirement, share: float) -> Requirement:
    if requirement.measure == "ratio":
        return requirement.with_limit(max(float(np.floor(requirement.limit * (1 - share) * 1000)) / 1000, 0.001))
    return requirement.with_limit(float(np.ceil((requirement.limit + share * (1 - requirement.limit)) * 1000)) / 1000)
