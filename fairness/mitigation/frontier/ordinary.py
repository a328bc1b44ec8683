"""One ordinary model: the user's own learner, fitted on costs from the frontier's multipliers.

It infers no group, draws nothing, and keeps the learner's own constraints.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from fairness.mitigation.frontier.aiming import SAFEST_Z, Aim
from fairness.mitigation.frontier.pool import PLAIN
from fairness.mitigation.reweighted import ModelLine, Prices
from fairness.training.candidates import Baseline, Candidate
from fairness.training.development import Development
from fairness.training.objectives import measurably_lower
from fairness.training.selection import AS_GOOD, Evaluation, evaluate

MOST_TRIES = 3
STEPS = 25
SPARE_Z = 0.3  # standard errors by which each try searches further within the limits
# The share of the baseline's gain that a strength must add to one that is cross-fitted already.
WORTH_A_CROSS_FIT = 0.01
# The share of the other rules' best chance of passing that ordinary models must reach to replace them.
AS_LIKELY = 0.95


def ordinary_line(aim: Aim, baseline: Baseline) -> ModelLine:
    """Return the models that are fitted on the multipliers of a rule that is well within the limits."""
    pool = aim.pool
    blend = aim.attempt(0.8, SAFEST_Z).informative()
    plain, priced = pool.costs[PLAIN], blend.weights @ pool.costs[blend.members]
    prices = Prices(-pool.true_costs(plain), pool.true_costs(plain - priced))
    return ModelLine("frontier", prices, pool.development, baseline)


def assured_model(line: ModelLine, aim: Aim, baseline: Baseline) -> tuple[Candidate, bool]:
    """Return the weakest model whose limits should hold on new rows, or else the likeliest; and whether they should.

    Its strength is picked from interpolated scores, then cross-fitted and fitted, and checked on those. A strength that
    is cross-fitted already is preferred if it is nearly as accurate.
    """
    development, level = aim.pool.development, aim.level
    served = baseline.candidate.fitted(development).predict(development.inputs)
    if aim.chance_of(baseline.outputs, served) >= level:
        return replace(baseline.candidate, method="frontier"), True
    differs, tried = served != baseline.outputs, dict[float, tuple[float, Candidate]]()
    skill = development.skill_score(baseline.outputs)

    def gain(strength: float) -> float:
        return skill.gain_kept(development.objective.costs(development.labels, line.candidate(strength).out_of_sample))

    def chance(strength: float) -> float:
        outputs = line.candidate(strength).out_of_sample
        return aim.chance_of(outputs, outputs ^ differs)

    for attempt in range(MOST_TRIES):
        # A little to spare, and more with each miss, since the real scores will differ from the interpolated ones.
        enough = 1 - (1 - level) * 0.6 ** (attempt + 1)
        line.reach(-(ndtri(enough) + SPARE_Z * (attempt + 1)))
        steps = np.linspace(0, line.cross_fitted[-1], STEPS).tolist()
        if not (grid := [at for at in steps if at > max(tried, default=0)]):
            break
        chances = np.minimum([chance(at) for at in grid], enough)
        if tried and chances.max() < level:
            break
        strength = grid[int(chances.argmax())]
        least_chance, least_gain = min(chances.max(), level), gain(strength) - WORTH_A_CROSS_FIT
        at_hand = [at for at in line.cross_fitted if at not in tried and chance(at) >= least_chance]
        strength = next((at for at in at_hand if gain(at) >= least_gain), strength)
        line.cross_fit(strength)
        candidate = line.candidate(strength)
        candidate = replace(candidate, rule=candidate.fitted(development))
        served = candidate.fitted(development).predict(development.inputs)
        differs = served != candidate.out_of_sample
        tried[strength] = aim.chance_of(candidate.out_of_sample, served), candidate
        if tried[strength][0] >= level:
            return candidate, True
    return max(tried.values(), key=lambda each: each[0])[1], False


def is_as_good(
    ordinary: Sequence[Candidate], others: Sequence[Candidate], development: Development, baseline: Baseline
) -> bool:
    """Return whether the ordinary models are as likely to pass as the others, and at an even chance as accurate."""
    own, theirs = (_sensible(family, development, baseline) for family in (ordinary, others))
    if not own or not theirs:
        return bool(own)
    best_chance = max(each.forecast.chance for each in theirs)
    if max(each.forecast.chance for each in own) < AS_LIKELY * best_chance or not best_chance:
        return False
    mine, other = (
        min((each for each in family if each.forecast.chance >= best_chance / 2), key=lambda each: each.cost)
        for family in (own, theirs)
    )
    return not measurably_lower(other.costs, mine.costs, development.people, AS_GOOD)


def _sensible(candidates: Sequence[Candidate], development: Development, baseline: Baseline) -> list[Evaluation]:
    evaluations = (evaluate(candidate, development, baseline) for candidate in candidates)
    return [each for each in evaluations if each.useful and not each.broken_guards]
