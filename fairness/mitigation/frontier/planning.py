"""Choose which rules to offer, and diagnose limits that are out of reach or too tight for the data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairness.constraints import Requirement
from fairness.data.arrays import Floats
from fairness.mitigation.frontier.margins import Margin, growth_needed
from fairness.mitigation.frontier.path import multiplier_paths
from fairness.mitigation.frontier.pool import Pool, RuleMixture
from fairness.mitigation.frontier.search import RuleSearch, soft_thresholds
from fairness.results.audit import ConfidenceCost, MethodDetails
from fairness.results.reasons import reason
from fairness.training.development import Candidate, Proposal
from fairness.training.guards import guards_in_the_way
from fairness.training.objectives import SkillScore

CONFIDENCE_LEVELS = (0.5, 0.8, 0.9, 0.95, 0.99)
# Shares of the baseline's gain over a constant.
WORTH_SOFT_THRESHOLDS = 0.02
COSTLY_MARGIN = 0.25
COSTLY_ALLOWANCE = 0.02  # where the margin is mostly for blanks or repeats, a declaration would save it
MOST_ALLOWANCE = 0.5  # of the room: past this share, the margin is mostly for blanks or repeats
SOFT_FROM = 0.05  # a soft rule that draws no more than this share is no better than a sharp one
ATTAINABLE_GAIN = 0.5  # of the baseline's gain over a constant
WORTH_MENTIONING = 0.1  # of the same, that a lottery must add to a rule that is assured without one


@dataclass(frozen=True)
class _Option:
    mixture: RuleMixture
    chance: float
    gain: float
    useful: bool
    keeps_guards: bool


class Planner:
    """Chooses among the pool's rules. `skill` tells a useful rule from a near-constant one."""

    def __init__(self, pool: Pool, skill: SkillScore, margin: Margin) -> None:
        self.pool, self.skill, self.development = pool, skill, pool.development
        self.requirements = list(dict.fromkeys(self.development.criteria.requirements))
        self.search = RuleSearch(pool, self.requirements, margin)
        self._options: dict[bytes, _Option] = {}

    def line(self) -> Proposal:
        """Offer rules at limits from near zero to the user's own, for the gate to test in turn."""
        for mixture in self.search.path():
            self._consider(mixture)
        likely = self._best_at(self.search.level)
        candidates = [self._candidate(option.mixture) for option in self._options.values()]
        return self.propose(
            candidates, self.pool.row_costs((likely or self._likeliest()).mixture), assured=bool(likely)
        )

    def single(self) -> Proposal:
        """Offer the most accurate rule that holds at the stated confidence; failing that, the likeliest of any use."""
        for mixture in (*self.search.path(), self.search.assured()):
            self._consider(mixture)
        level, ideal = self.search.level, self.skill.gain_kept(self.pool.row_costs(self.search.best_effort()))
        chosen, is_soft = self._best_at(level), False
        # A soft rule decides many rows by a draw, so it has to be clearly better.
        least_gain = chosen.gain + WORTH_SOFT_THRESHOLDS if chosen else -float("inf")
        if ideal > least_gain and self.development.guards.max_drawn_share > SOFT_FROM:
            soft = soft_thresholds(self.search)
            option = self._option(soft, level) if soft and self.pool.may_serve(soft) else None
            if option and option.keeps_guards and option.gain > least_gain:
                chosen, is_soft = option, True
                self._options[option.mixture.key] = option
        offered = chosen or self._likeliest()
        tolerated = COSTLY_MARGIN if self.search.allowance_share() < MOST_ALLOWANCE else COSTLY_ALLOWANCE
        costly = is_soft or ideal - offered.gain > tolerated
        costs = self.pool.row_costs(offered.mixture)
        proposal = self.propose([self._candidate(offered.mixture)], costs, assured=bool(chosen), costly=costly)
        return replace(proposal, details=proposal.details.but(confidence_costs=self._confidence_costs()))

    def paths(self) -> list[list[Candidate]]:
        """Return rules along one multiplier, for the gate to scan where its rows are few."""
        return [list(map(self._candidate, path)) for path in multiplier_paths(self.search)]

    def _candidate(self, mixture: RuleMixture) -> Candidate:
        return Candidate(
            "frontier", self.development.sensitive_use, self.pool.rule(mixture), self.pool.decisions(mixture)
        )

    def _option(self, mixture: RuleMixture, chance: float) -> _Option:
        costs = self.pool.row_costs(mixture)
        gain, useful = self.skill.gain_kept(costs), self.skill.is_useful(costs)
        return _Option(mixture, chance, gain, useful, not self.pool.broken_guards(mixture))

    def _consider(self, mixture: RuleMixture | None) -> None:
        if mixture is not None and mixture.key not in self._options:
            self._options[mixture.key] = self._option(mixture, self.search.chance(mixture))

    def _best_at(self, level: float) -> _Option | None:
        """Rules that are near-constant or break a guard count only where no rule at all is of use."""
        holding = [option for option in self._of_use() if option.chance >= level]
        return max(holding, key=lambda option: option.gain, default=None)

    def _of_use(self) -> list[_Option]:
        allowed = [option for option in self._options.values() if option.keeps_guards] or list(self._options.values())
        return [option for option in allowed if option.useful] or allowed

    def _likeliest(self) -> _Option:
        """No chance is assured here, so a point of it is worth no more than a point of the gain."""
        return max(self._of_use(), key=lambda option: option.chance + option.gain)

    def _confidence_costs(self) -> list[ConfidenceCost]:
        development, costs = self.development, []
        for level in sorted({*CONFIDENCE_LEVELS, self.search.level}):
            if option := self._best_at(level):
                scores = development.objective.scores(development.labels, self.pool.decisions(option.mixture))
                costs.append(
                    ConfidenceCost.of(scores, confidence=level, drawn_share=self.pool.drawn_share(option.mixture))
                )
        return costs

    def propose(self, candidates: list[Candidate], costs: Floats, *, assured: bool, costly: bool = False) -> Proposal:
        """Return the candidates with what there is to say about the limits, given the main one's cost on each row."""
        diagnosis = Diagnosis(self.search, self.skill, self.requirements)
        diagnosis.explain(
            assured=assured and self.skill.is_useful(costs), costly=costly, gain=self.skill.gain_kept(costs)
        )
        details = diagnosis.details.but(assured=assured and not diagnosis.unmeasured)
        return Proposal(candidates, tuple(diagnosis.reasons), details=details)


class Diagnosis:
    """Collects `reasons` for the reader, and the same facts as `details`."""

    def __init__(self, search: RuleSearch, skill: SkillScore, requirements: Sequence[Requirement]) -> None:
        self.search, self.pool, self.skill, self.requirements = search, search.pool, skill, requirements
        self.development = search.pool.development
        self.unmeasured = [item for item in requirements if not self._is_measured(item)]
        self.details = MethodDetails()
        self.reasons = [reason("unmeasured", requirement=item) for item in self.unmeasured]

    def explain(self, *, assured: bool, costly: bool, gain: float) -> None:
        """Say what stands in the way, unless a useful rule is `assured` and not `costly`. It keeps `gain`."""
        if assured and not costly:
            return
        unguarded = RuleSearch(self.pool, self.requirements, self.search.margin, guarded=False)
        if not self._within_reach(self.requirements):
            if self._explain_guards(self._meeting(unguarded, 0.0)):
                self.details = self.details.but(out_of_reach=self.requirements)
                self._name_attainable(self.requirements, self._within_reach, "attainable")
            else:
                self._explain_conflict()
            return
        self._explain_lottery(gain + WORTH_MENTIONING if assured else 0.0)
        if assured or not (self._explain_guards(self._assured(unguarded, ATTAINABLE_GAIN)) or self._explain_ties()):
            self._explain_small_data(gain if assured else None)
        if not assured or gain < ATTAINABLE_GAIN:
            self._name_attainable(self.requirements, self._assurable, "demonstrable")

    def _is_measured(self, requirement: Requirement) -> bool:
        judged = len(self.development.groupings[requirement.by].judged)
        measured = [len(limit.groups) for limit in self.search.limits if limit.requirement == requirement]
        return measured == [judged] * len(requirement.definition.rates)

    def _is_good(self, mixture: RuleMixture, least_gain: float) -> bool:
        costs = self.pool.row_costs(mixture)
        return self.skill.is_useful(costs) and self.skill.gain_kept(costs) >= least_gain

    def _within_reach(self, requirements: Sequence[Requirement], least_gain: float = 0.0) -> bool:
        """Whether a useful mixture meets the limits on these rows, whatever the evidence for it."""
        return self._meeting(RuleSearch(self.pool, requirements, self.search.margin), least_gain) is not None

    def _meeting(self, search: RuleSearch, least_gain: float) -> RuleMixture | None:
        mixture = search.best_effort()
        return mixture if search.meets_limits(mixture) and self._is_good(mixture, least_gain) else None

    def _assurable(self, requirements: Sequence[Requirement], least_gain: float) -> bool:
        return self._assured(RuleSearch(self.pool, requirements, self.search.margin), least_gain) is not None

    def _assured(self, search: RuleSearch, least_gain: float) -> RuleMixture | None:
        mixture = search.derandomize(
            search.with_margins_up_to(0.9, near=None if search.is_linear else search.best_effort(0.9))
        )
        return mixture if search.chance(mixture) >= search.level and self._is_good(mixture, least_gain) else None

    def _explain_guards(self, unguarded: RuleMixture | None) -> bool:
        """Name the guards that a rule which meets the limits breaks, and return whether there are any."""
        if broken := unguarded and self.pool.broken_guards(unguarded):
            self.reasons.append(guards_in_the_way(broken))
        return bool(broken)

    def _explain_ties(self) -> bool:
        """Say so if a mixture meets the limits and no rule that may be served does, and return whether that is so."""
        search = self.search
        closest = search.derandomize(search.with_margins_up_to(0.5, near=search.best_effort()))
        if is_coarse := not search.meets_limits(closest) and self.pool.has_ties:
            self.reasons.append(reason("tied_scores"))
        return is_coarse

    def _explain_conflict(self) -> None:
        objective, labels = self.development.objective, self.development.labels
        constant = objective.score(labels, np.full(len(labels), objective.best_constant(labels)))
        beside = {"metric": objective.metric, "constant": constant}
        if not self._within_reach([]):
            self.reasons.append(reason("no_skill", **beside))
            return
        culprits = list(self.requirements)
        for requirement in self.requirements:
            if not self._within_reach(rest := [other for other in culprits if other != requirement]):
                culprits = rest
        self.reasons.append(
            reason("conflict" if len(culprits) > 1 else "out_of_reach", requirements=culprits, **beside)
        )
        self.details = self.details.but(out_of_reach=culprits)
        self._name_attainable(culprits, self._within_reach, "attainable")

    def _explain_lottery(self, least_gain: float) -> None:
        most = self.development.guards.max_drawn_share
        lottery = self.search.lottery() if most < 1 else None
        if most < 1 and not (lottery and self._is_good(lottery, least_gain)):
            lottery = soft_thresholds(self.search)
        if lottery and self._is_good(lottery, least_gain) and (share := self.pool.drawn_share(lottery)) > most:
            self.reasons.append(reason("lottery", share=share, allowed=most))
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
            self.reasons.append(reason(code, requirements=loosened(high)))
            self.details = self.details.but(attainable=loosened(high))

    def _explain_small_data(self, gain: float | None) -> None:
        """Margins shrink as 1/sqrt(n): find the growth at which the widest fits in the room that a model leaves."""
        search, reference = self.search, self.search.best_effort()
        tally, needs = self.pool.expected(reference), []
        for certainty, limit in zip(search.certainties(reference), search.limits, strict=True):
            rates = np.clip(limit.rates(tally), 0, 1)
            room = limit.form.bound - limit.form.side(rates) if limit.requirement.measure == "loss" else 0.0
            room = np.maximum(room, 0.75 * limit.room(rates))
            allowance = np.zeros(len(room)) if limit.allowance is None else limit.allowance
            growth = growth_needed(limit.margin(rates, certainty, search.least_z + 0.3) - allowance, allowance, room)
            row = int(growth.argmax())
            rise, drop = limit.form.reaches(rates, certainty, search.least_z)
            scarce = (limit.form.up if rise[row] >= drop[row] else limit.form.down)[row] % len(limit.groups)
            needs.append((max(float(growth[row]), 1.5), limit.requirement, int(limit.groups[scarce])))
        if not needs:
            return
        most, requirement, code = max(needs, key=lambda need: need[0])
        need = search.margin.rows_needed(self.development.groupings[requirement.by], code, most)
        data = {"requirement": requirement, "group": need.group, "rows": need.group_rows, "now": need.group_rows_now}
        self.reasons.append(
            reason("too_few_rows", **data) if gain is None else reason("costly_margin", gain=max(gain, 0), **data)
        )
        self.details = self.details.but(rows_needed=need)


def _loosen(requirement: Requirement, share: float) -> Requirement:
    if requirement.measure == "ratio":
        return requirement.with_limit(max(float(np.floor(requirement.limit * (1 - share) * 1000)) / 1000, 0.001))
    return requirement.with_limit(float(np.ceil((requirement.limit + share * (1 - requirement.limit)) * 1000)) / 1000)
