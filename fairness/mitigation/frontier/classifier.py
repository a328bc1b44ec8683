"""The frontier method for classifiers: thresholds on the baseline's scores, or refits of the learner."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from fairness.constraints import PARITIES, Requirement
from fairness.data.arrays import Array
from fairness.mitigation.frontier.columns import MOST_PRICED_GROUPS
from fairness.mitigation.frontier.cut_off import common_cut_offs
from fairness.mitigation.frontier.guards import capacity_rows
from fairness.mitigation.frontier.margins import Margin, allowing_for_undeclared, constraints_of
from fairness.mitigation.frontier.planning import Planner
from fairness.mitigation.frontier.pool import PLAIN, Pool
from fairness.mitigation.frontier.scores import fit_scores
from fairness.mitigation.frontier.search import SAFEST_Z, RuleSearch
from fairness.mitigation.frontier.solver import solve
from fairness.mitigation.reweighting import LagrangianCosts, RefitPath
from fairness.results.reasons import MethodNotApplicableError, reason
from fairness.training.development import Baseline, Candidate, Curve, CurvePoint, Development, Proposal
from fairness.training.guards import guards_in_the_way
from fairness.training.learners import is_monotonic
from fairness.training.objectives import measurably_lower
from fairness.training.selection import Evaluation, evaluate

logger = logging.getLogger(__name__)

CURVE_POINTS = 11
PASS_CHANCE = 0.86  # with which a rule counts as likely to pass on held-out rows
MOST_TRIES = 3
STEPS = 25
SPARE_Z = 0.3  # standard errors by which each try searches further within the limits
# The share of the baseline's gain that a strength must add to one that is cross-fitted already.
WORTH_A_CROSS_FIT = 0.01
# The share of the other rules' best chance of passing that refitted models must reach to replace them.
LEAST_CHANCE_KEPT = 0.95


def make_pool(development: Development, baseline: Baseline) -> Pool:
    """Fit the scores, and return a pool of the first rules on them."""
    return Pool(
        development, fit_scores(development, baseline, development.sensitive_use == "prediction"), baseline.outputs
    )


def propose_classifiers(development: Development, baseline: Baseline) -> Proposal:
    """Return a line of rules to test on held-out rows, from a wide margin down to none.

    At level "training" they are refits of the learner. Above it they are thresholds on the baseline's scores, with
    their trade-off curves, unless refits do as well. A given score also gets other cut-offs for everyone, which are
    its only repair at level "training".
    """
    cut_offs = common_cut_offs(development, baseline) if development.learner.cut_off else []
    if cut_offs and development.sensitive_use == "training":
        return Proposal(cut_offs)
    proposal = _fit(development, baseline, Margin.for_held_out_rows(development, PASS_CHANCE), _line)
    return replace(proposal, candidates=[*proposal.candidates, *cut_offs])


def best_classifier(development: Development, baseline: Baseline) -> Proposal:
    """Return the most accurate rule whose limits should hold on new rows, or else the likeliest."""
    return _fit(development, baseline, Margin.for_new_rows(development), _single)


def _fit(
    development: Development, baseline: Baseline, margin: Margin, offer: Callable[[Planner, Baseline], Proposal]
) -> Proposal:
    groups = [len(grouping.groups) for grouping in development.required_groupings]
    if development.sensitive_use == "prediction" and (unseen := development.unseen_groups()):
        if sum(groups) > MOST_PRICED_GROUPS:
            raise MethodNotApplicableError(reason("unseen_groups", groups=unseen))
        development = replace(development, sensitive_use="inferred")
    if sum(groups) > MOST_PRICED_GROUPS and (len(groups) > 1 or development.sensitive_use != "prediction"):
        raise MethodNotApplicableError(reason("too_many_to_price", groups=sum(groups), allowed=MOST_PRICED_GROUPS))
    if development.sensitive_use == "training":
        development.learner.weight_name()
    scores = fit_scores(development, baseline, development.sensitive_use == "prediction")

    def propose(rows: Development) -> Proposal:
        return offer(
            Planner(Pool(rows, scores, baseline.outputs), rows.skill_score(baseline.outputs), margin), baseline
        )

    proposal = allowing_for_undeclared(propose, development, margin)
    if is_monotonic(development.learner) and any(each.sensitive_use == "inferred" for each in proposal.candidates):
        return replace(proposal, reasons=(*proposal.reasons, reason("not_monotonic")))
    return proposal


def _line(planner: Planner, baseline: Baseline) -> Proposal:
    development = planner.development
    if development.sensitive_use == "training":
        refits = refit_path(planner.search, baseline).candidates()
        best = max((evaluate(each, development, baseline) for each in refits), key=lambda each: each.forecast.chance)
        return planner.propose(refits, best.costs, assured=best.forecast.chance >= planner.search.level)
    proposal = replace(planner.line(), paths=planner.paths(), curves=trace_curves(planner.pool))
    if development.learner.can_retrain and len(proposal.candidates) > 1:
        refits = _refit_candidates(planner, baseline)
        if is_as_good(refits, proposal.candidates, development, baseline):
            return replace(proposal, candidates=refits)
    return proposal


def _single(planner: Planner, baseline: Baseline) -> Proposal:
    """The baseline if its limits should hold, or if no repair keeps the guards."""
    development, search = planner.development, planner.search
    served = baseline.candidate.fitted(development).predict(development.inputs)
    assured = min(search.chance_of(baseline.outputs, served), search.chance_as_served(served)) >= search.level
    if assured:
        return planner.propose([baseline.candidate], development.costs(baseline.outputs), assured=True)
    if development.sensitive_use == "training":
        refit, assured = assured_refit(refit_path(search, baseline), search, baseline, served)
        proposal = planner.propose([refit], development.costs(refit.out_of_sample), assured=assured)
    else:
        proposal = planner.single()
    if broken := development.broken_guards(baseline.outputs, proposal.candidates[0].out_of_sample):
        cause = guards_in_the_way(broken)
        reasons = [each for each in proposal.reasons if each.code != cause.code]
        return Proposal([baseline.candidate], (cause, *reasons), details=proposal.details.but(assured=False))
    return proposal


def _refit_candidates(planner: Planner, baseline: Baseline) -> list[Candidate]:
    """None if the learner breaks on weights, since the thresholds need no refit and still stand."""
    try:
        return list(refit_path(planner.search, baseline).candidates())
    except Exception:
        logger.exception("The learner could not be fitted with weights")
        return []


def trace_curves(pool: Pool) -> tuple[Curve, ...]:
    """Each parity on each required grouping, from the plain model's gap down to none, with no margins."""
    curves = []
    for by in pool.development.criteria.required_by:
        for constraint in PARITIES:
            requirement = Requirement(constraint=constraint, by=by, max_gap=0.5)
            limits = constraints_of(requirement, pool, Margin.for_new_rows(pool.development))
            if not limits:
                continue
            widest = max(float(np.ptp(limit.rates(pool.tallies[PLAIN]))) for limit in limits)
            points = []
            for gap in np.linspace(max(widest, 0.01), 0.0, CURVE_POINTS):
                mixture = solve(pool, [*(limit.at_most(gap) for limit in limits), *capacity_rows(pool)]).mixture
                points.append(CurvePoint(float(gap), pool.rule(mixture), pool.decisions(mixture)))
            curves.append(Curve(constraint, by, tuple(points)))
    return tuple(curves)


def refit_path(search: RuleSearch, baseline: Baseline) -> RefitPath:
    """Return the refits of the learner on the multipliers of a rule that is well within the limits."""
    pool = search.pool
    mixture = search.best_effort(0.8, SAFEST_Z).informative()
    plain, priced = pool.costs[PLAIN], mixture.weights @ pool.costs[mixture.members]
    prices = LagrangianCosts(-pool.true_costs(plain), pool.true_costs(plain - priced))
    return RefitPath("frontier", prices, pool.development, baseline)


def assured_refit(path: RefitPath, search: RuleSearch, baseline: Baseline, served: Array) -> tuple[Candidate, bool]:
    """Return the weakest model whose limits should hold on new rows, or else the likeliest; and whether they should.

    Its strength is picked from interpolated scores, then cross-fitted and fitted, and checked on those. A strength that
    is cross-fitted already is preferred if it is nearly as accurate. `served` are the baseline's decisions as served.
    """
    development, level = search.pool.development, search.level
    differs, tried = served != baseline.outputs, dict[float, tuple[float, Candidate]]()
    skill = development.skill_score(baseline.outputs)

    def gain(strength: float) -> float:
        return skill.gain_kept(development.costs(path.candidate(strength).out_of_sample))

    def chance(strength: float) -> float:
        outputs = path.candidate(strength).out_of_sample
        return (
            0.0
            if development.broken_guards(baseline.outputs, outputs)
            else search.chance_of(outputs, outputs ^ differs)
        )

    for attempt in range(MOST_TRIES):
        # A little to spare, and more with each miss, since the real scores will differ from the interpolated ones.
        enough = 1 - (1 - level) * 0.6 ** (attempt + 1)
        path.reach(-(ndtri(enough) + SPARE_Z * (attempt + 1)))
        steps = np.linspace(0, path.cross_fitted[-1], STEPS).tolist()
        if not (grid := [at for at in steps if at > max(tried, default=0)]):
            break
        chances = np.minimum([chance(at) for at in grid], enough)
        if tried and chances.max() < level:
            break
        strength = grid[int(chances.argmax())]
        least_chance, least_gain = min(chances.max(), level), gain(strength) - WORTH_A_CROSS_FIT
        at_hand = [at for at in path.cross_fitted if at not in tried and chance(at) >= least_chance]
        strength = next((at for at in at_hand if gain(at) >= least_gain), strength)
        path.cross_fit(strength)
        candidate = path.candidate(strength)
        candidate = replace(candidate, rule=candidate.fitted(development))
        served = candidate.fitted(development).predict(development.inputs)
        differs = served != candidate.out_of_sample
        tried[strength] = search.chance_of(candidate.out_of_sample, served), candidate
        if tried[strength][0] >= level:
            return candidate, True
    return max(tried.values(), key=lambda each: each[0])[1], False


def is_as_good(
    refits: Sequence[Candidate], others: Sequence[Candidate], development: Development, baseline: Baseline
) -> bool:
    """Return whether the refitted models are as likely to pass, and at an even chance not measurably worse."""
    own, theirs = (_sensible(family, development, baseline) for family in (refits, others))
    if not own or not theirs:
        return bool(own)
    best_chance = max(each.forecast.chance for each in theirs)
    if max(each.forecast.chance for each in own) < LEAST_CHANCE_KEPT * best_chance or not best_chance:
        return False
    mine, other = (
        min((each for each in family if each.forecast.chance >= best_chance / 2), key=lambda each: each.cost)
        for family in (own, theirs)
    )
    return not measurably_lower(other.costs, mine.costs, development.people, development.criteria.confidence)


def _sensible(candidates: Sequence[Candidate], development: Development, baseline: Baseline) -> list[Evaluation]:
    evaluations = (evaluate(candidate, development, baseline) for candidate in candidates)
    return [each for each in evaluations if each.is_sensible]
