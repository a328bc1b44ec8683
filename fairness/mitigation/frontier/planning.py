"""Decide which rules to offer: a line of them to an audit's gate, or one to an estimator, which has no test rows."""

from dataclasses import dataclass, replace

from fairness.data.arrays import Floats
from fairness.mitigation.frontier.aiming import Aim
from fairness.mitigation.frontier.diagnosis import Diagnosis
from fairness.mitigation.frontier.limits import Margin
from fairness.mitigation.frontier.pool import Blend, Pool
from fairness.mitigation.frontier.softening import soften
from fairness.results.audit import ConfidenceCost
from fairness.training.candidates import Candidate, Proposal
from fairness.training.objectives import SkillScore
from fairness.training.selection import AS_LIKELY

CONFIDENCE_LEVELS = (0.5, 0.8, 0.9, 0.95, 0.99)
# Shares of the baseline's gain over a constant.
WORTH_SOFTENING = 0.02
COSTLY_MARGIN = 0.25
# A rule that is only easier to show fair must keep this share of the gain of the safest rule at the usual volume.
LEAST_KEPT = 0.5
# Nor is one sought where blanks and repeats take this share of the room, since it would only be hiding from them.
MOST_ALLOWANCE = 0.5
SHIFT, MOST_SHIFTS = 0.25, 8  # steps in the log odds of the share selected
SOFT_FROM = 0.05  # a soft rule that draws no more than this share is no better than a sharp one


@dataclass(frozen=True)
class _Option:
    blend: Blend
    chance: float
    gain: float
    useful: bool


class Planner:
    """Chooses among the pool's rules. `skill` tells a useful rule from a near-constant one."""

    def __init__(self, pool: Pool, skill: SkillScore, margin: Margin) -> None:
        self.pool, self.skill, self.development = pool, skill, pool.development
        self.requirements = list(dict.fromkeys(self.development.criteria.requirements))
        self.aim = Aim(pool, self.requirements, margin)
        self._options: dict[bytes, _Option] = {}

    def line(self) -> Proposal:
        """Offer rules at limits from near zero to the user's own, for the gate to test in turn."""
        for blend in self.aim.ladder():
            self._consider(blend)
        if not self._best_at(self.aim.level) and self.aim.allowance_share() < MOST_ALLOWANCE:
            self._seek_safer()
        likely = self._best_at(self.aim.level)
        candidates = [self._candidate(option.blend) for option in self._options.values()]
        return self.propose(candidates, self.pool.row_costs((likely or self._likeliest()).blend), assured=bool(likely))

    def single(self) -> Proposal:
        """Offer the most accurate rule that holds at the stated confidence; failing that, the likeliest of any use."""
        for blend in (*self.aim.ladder(), self.aim.assured()):
            self._consider(blend)
        level, ideal = self.aim.level, self.skill.gain_kept(self.pool.row_costs(self.aim.attempt()))
        chosen, softened = self._best_at(level), False
        # A soft rule decides many rows by a draw, so it has to be clearly better.
        least_gain = chosen.gain + WORTH_SOFTENING if chosen else -float("inf")
        if ideal > least_gain and self.development.guards.max_drawn_share > SOFT_FROM:
            soft = soften(self.aim)
            if soft and self.pool.may_serve(soft) and (option := self._option(soft, level)).gain > least_gain:
                chosen, softened = option, True
                self._options[soft.key] = option
        offered = chosen or self._likeliest()
        costly = softened or ideal - offered.gain > COSTLY_MARGIN
        costs = self.pool.row_costs(offered.blend)
        proposal = self.propose([self._candidate(offered.blend)], costs, assured=bool(chosen), costly=costly)
        return replace(proposal, details=proposal.details.but(confidence_costs=self._confidence_costs()))

    def _candidate(self, blend: Blend) -> Candidate:
        return Candidate("frontier", self.development.sensitive_use, self.pool.rule(blend), self.pool.decisions(blend))

    def _seek_safer(self) -> None:
        """Add rules that select more or fewer rows, and are likelier to pass.

        They come in small steps, so that the gate can work its way back from the safest to the usual volume.
        """
        safest = max(self._of_use(), key=lambda option: option.chance)
        least_gain = LEAST_KEPT * safest.gain
        if (blend := self.aim.assured()) and self.skill.gain_kept(self.pool.row_costs(blend)) >= least_gain:
            self._consider(blend)
        if self.development.select_share or not self.aim.limits:
            return
        for step in (-SHIFT, SHIFT):
            last = safest
            for _ in range(MOST_SHIFTS):
                if last.chance >= self.aim.level:
                    return
                blend = self.aim.shifted(last.blend, step)
                option = self._option(blend, self.aim.chance(blend))
                if option.gain < least_gain or option.chance <= last.chance - AS_LIKELY:
                    break
                self._options[blend.key] = last = option

    def _option(self, blend: Blend, chance: float) -> _Option:
        costs = self.pool.row_costs(blend)
        return _Option(blend, chance, self.skill.gain_kept(costs), self.skill.is_useful(costs))

    def _consider(self, blend: Blend | None) -> None:
        if blend is not None and blend.key not in self._options:
            self._options[blend.key] = self._option(blend, self.aim.chance(blend))

    def _best_at(self, level: float) -> _Option | None:
        """Near-constant rules count only where no rule at all is of use."""
        holding = [option for option in self._of_use() if option.chance >= level]
        return max(holding, key=lambda option: option.gain, default=None)

    def _of_use(self) -> list[_Option]:
        return [option for option in self._options.values() if option.useful] or list(self._options.values())

    def _likeliest(self) -> _Option:
        """No chance is assured here, so a point of it is worth no more than a point of the gain."""
        return max(self._of_use(), key=lambda option: option.chance + option.gain)

    def _confidence_costs(self) -> list[ConfidenceCost]:
        development, costs = self.development, []
        for level in sorted({*CONFIDENCE_LEVELS, self.aim.level}):
            if option := self._best_at(level):
                scores = development.objective.scores(development.labels, self.pool.decisions(option.blend))
                costs.append(
                    ConfidenceCost.of(scores, confidence=level, drawn_share=self.pool.drawn_share(option.blend))
                )
        return costs

    def propose(self, candidates: list[Candidate], costs: Floats, *, assured: bool, costly: bool = False) -> Proposal:
        """Return the candidates with what there is to say about the limits, given the main one's cost on each row."""
        diagnosis = Diagnosis(self.aim, self.skill, self.requirements)
        diagnosis.explain(
            assured=assured and self.skill.is_useful(costs), costly=costly, gain=self.skill.gain_kept(costs)
        )
        details = diagnosis.details.but(assured=assured and not diagnosis.unmeasured)
        return Proposal(candidates, tuple(diagnosis.reasons), details=details)
