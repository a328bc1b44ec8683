"""Explain limits that are out of reach, met only by a lottery, or too tight for the data, and what would do instead."""

from collections.abc import Callable, Sequence

import numpy as np

from fairness.constraints import Requirement
from fairness.mitigation.frontier.aiming import Aim
from fairness.mitigation.frontier.limits import growth_needed
from fairness.mitigation.frontier.pool import Blend
from fairness.mitigation.frontier.softening import soften
from fairness.mitigation.frontier.thresholds import plainest
from fairness.results.audit import MethodDetails
from fairness.results.method_notes import note
from fairness.training.objectives import SkillScore

ATTAINABLE_GAIN = 0.5  # of the baseline's gain over a constant
WORTH_MENTIONING = 0.1  # of the same, that a lottery must add to a rule that is assured without one


class Diagnosis:
    """Collects `reasons` for the reader, and the same facts as `details`."""

    def __init__(self, aim: Aim, skill: SkillScore, requirements: Sequence[Requirement]) -> None:
        self.aim, self.pool, self.skill, self.requirements = aim, aim.pool, skill, requirements
        self.development = aim.pool.development
        self.unmeasured = [item for item in requirements if not self._is_measured(item)]
        self.details = MethodDetails()
        self.reasons = [note("unmeasured", requirement=item) for item in self.unmeasured]

    def explain(self, *, assured: bool, costly: bool, gain: float) -> None:
        """Say what stands in the way, unless a useful rule is `assured` and not `costly`. It keeps `gain`."""
        if assured and not costly:
            return
        if not self._within_reach(self.requirements):
            self._explain_conflict()
            return
        self._explain_lottery(gain + WORTH_MENTIONING if assured else 0.0)
        self._explain_small_data(gain if assured else None)
        if not assured or gain < ATTAINABLE_GAIN:
            self._name_attainable(self.requirements, self._assurable, "demonstrable")

    def _is_measured(self, requirement: Requirement) -> bool:
        judged = len(self.development.groupings[requirement.by].judged)
        measured = [len(limit.groups) for limit in self.aim.limits if limit.requirement == requirement]
        return measured == [judged] * len(requirement.definition.rates)

    def _is_good(self, blend: Blend, least_gain: float) -> bool:
        costs = self.pool.row_costs(blend)
        return self.skill.is_useful(costs) and self.skill.gain_kept(costs) >= least_gain

    def _within_reach(self, requirements: Sequence[Requirement], least_gain: float = 0.0) -> bool:
        """Whether a useful mixture meets the limits on these rows, whatever the evidence for it."""
        aim = Aim(self.pool, requirements, self.aim.margin)
        blend = aim.attempt()
        tally = self.pool.expected(blend)
        return all(limit.form.may_hold(limit.rates(tally)) for limit in aim.limits) and self._is_good(blend, least_gain)

    def _assurable(self, requirements: Sequence[Requirement], least_gain: float) -> bool:
        aim = Aim(self.pool, requirements, self.aim.margin)
        blend = plainest(self.pool, aim.with_margins_up_to(0.9, near=None if aim.is_linear else aim.attempt(0.9)))
        return aim.chance(blend) >= aim.level and self._is_good(blend, least_gain)

    def _explain_conflict(self) -> None:
        objective, labels = self.development.objective, self.development.labels
        constant = objective.score(labels, np.full(len(labels), objective.best_constant(labels)))
        beside = {"metric": objective.metric, "constant": constant}
        if not self._within_reach([]):
            self.reasons.append(note("no_skill", **beside))
            return
        culprits = list(self.requirements)
        for requirement in self.requirements:
            if not self._within_reach(rest := [other for other in culprits if other != requirement]):
                culprits = rest
        self.reasons.append(note("conflict" if len(culprits) > 1 else "out_of_reach", requirements=culprits, **beside))
        self.details = self.details.but(out_of_reach=culprits)
        self._name_attainable(culprits, self._within_reach, "attainable")

    def _explain_lottery(self, least_gain: float) -> None:
        most = self.development.guards.max_drawn_share
        lottery = self.aim.lottery() if most < 1 else None
        if most < 1 and not (lottery and self._is_good(lottery, least_gain)):
            lottery = soften(self.aim)
        if lottery and self._is_good(lottery, least_gain) and (share := self.pool.drawn_share(lottery)) > most:
            self.reasons.append(note("lottery", share=share, allowed=most))
            self.details = self.details.but(lottery_share=share)

    def _name_attainable(
        self, culprits: Sequence[Requirement], will_do: Callable[[Sequence[Requirement], float], bool], code: str
    ) -> None:
        """Loosens each culprit's limit by the same share of the way to no limit at all."""

        def loosened(share: float) -> list[Requirement]:
            return [_loosen(item, share) for item in culprits]

        low, high = 0.0, 0.98
        for _ in range(8):
            middle = (low + high) / 2
            if will_do(loosened(middle), ATTAINABLE_GAIN):
                high = middle
            else:
                low = middle
        if high < 0.98:
            self.reasons.append(note(code, requirements=loosened(high)))
            self.details = self.details.but(attainable=loosened(high))

    def _explain_small_data(self, gain: float | None) -> None:
        """Margins shrink as 1/sqrt(n): find the growth at which the widest fits in the room that a model leaves."""
        aim, attempt = self.aim, self.aim.attempt()
        tally, needs = self.pool.expected(attempt), []
        for certainty, limit in zip(aim.certainties(attempt), aim.limits, strict=True):
            rates = np.clip(limit.rates(tally), 0, 1)
            room = limit.form.bound - limit.form.side(rates) if limit.requirement.measure == "loss" else 0.0
            room = np.maximum(room, 0.75 * limit.room(rates))
            allowance = np.zeros(len(room)) if limit.allowance is None else limit.allowance
            growth = growth_needed(limit.margin(rates, certainty, aim.least_z + 0.3) - allowance, allowance, room)
            row = int(growth.argmax())
            rise, drop = limit.form.reaches(rates, certainty, aim.least_z)
            scarce = (limit.form.up if rise[row] >= drop[row] else limit.form.down)[row] % len(limit.groups)
            needs.append((max(float(growth[row]), 1.5), limit.requirement, int(limit.groups[scarce])))
        if not needs:
            return
        most, requirement, code = max(needs, key=lambda need: need[0])
        need = aim.margin.rows_needed(self.development.groupings[requirement.by], code, most)
        data = {"requirement": requirement, "group": need.group, "rows": need.group_rows, "now": need.group_rows_now}
        self.reasons.append(
            note("too_few_rows", **data) if gain is None else note("costly_margin", gain=max(gain, 0), **data)
        )
        self.details = self.details.but(rows_needed=need)


def _loosen(requirement: Requirement, share: float) -> Requirement:
    if requirement.measure == "ratio":
        return requirement.with_limit(max(float(np.floor(requirement.limit * (1 - share) * 1000)) / 1000, 0.001))
    return requirement.with_limit(float(np.ceil((requirement.limit + share * (1 - requirement.limit)) * 1000)) / 1000)
