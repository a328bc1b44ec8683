"""The frontier method for classifiers."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fairness.constraints import PARITIES, Requirement
from fairness.mitigation.frontier.limits import Margin, allowing_for_undeclared, limits_of
from fairness.mitigation.frontier.ordinary import assured_model, is_as_good, ordinary_line
from fairness.mitigation.frontier.planning import Planner
from fairness.mitigation.frontier.pool import PLAIN, Pool
from fairness.mitigation.frontier.scores import fit_scores
from fairness.mitigation.frontier.solver import solve
from fairness.results.method_notes import note
from fairness.training.candidates import Baseline, Candidate, Curve, CurvePoint, Proposal
from fairness.training.development import Development
from fairness.training.orientation import is_monotonic
from fairness.training.selection import evaluate

logger = logging.getLogger(__name__)

CURVE_POINTS = 11
PASS_CHANCE = 0.86  # with which a rule counts as likely to pass on held-out rows


def make_pool(development: Development, baseline: Baseline) -> Pool:
    """Fit the scores, and return a pool of the first rules on them."""
    return Pool(development, fit_scores(development, baseline, development.sensitive_use == "prediction"))


def propose_classifiers(development: Development, baseline: Baseline) -> Proposal:
    """Return a line of rules to test on held-out rows, from a wide margin down to none.

    At level "training" they are refits of the learner. Above it they are thresholds on the baseline's scores, with
    their trade-off curves, unless refits do as well.
    """
    return _fit(development, baseline, Margin.for_held_out_rows(development, PASS_CHANCE), _line)


def best_classifier(development: Development, baseline: Baseline) -> Proposal:
    """Return the most accurate rule whose limits should hold on new rows, or else the likeliest."""
    return _fit(development, baseline, Margin.for_new_rows(development), _single)


def _fit(
    development: Development, baseline: Baseline, margin: Margin, offer: Callable[[Planner, Baseline], Proposal]
) -> Proposal:
    if development.sensitive_use == "prediction" and development.unseen_groups():
        development = replace(development, sensitive_use="inferred")
    if development.sensitive_use == "training":
        development.learner.weight_name()
    scores = fit_scores(development, baseline, development.sensitive_use == "prediction")

    def propose(rows: Development) -> Proposal:
        return offer(Planner(Pool(rows, scores), rows.skill_score(baseline.outputs), margin), baseline)

    proposal = allowing_for_undeclared(propose, development, margin)
    if is_monotonic(development.learner) and any(each.sensitive_use == "inferred" for each in proposal.candidates):
        return replace(proposal, reasons=(*proposal.reasons, note("not_monotonic")))
    return proposal


def _line(planner: Planner, baseline: Baseline) -> Proposal:
    development = planner.development
    if development.sensitive_use == "training":
        refits = ordinary_line(planner.aim, baseline).candidates()
        best = max((evaluate(each, development, baseline) for each in refits), key=lambda each: each.forecast.chance)
        return planner.propose(refits, best.costs, assured=best.forecast.chance >= planner.aim.level)
    proposal = replace(planner.line(), curves=trace_curves(planner.pool))
    if development.learner.can_retrain and len(proposal.candidates) > 1:
        refits = _ordinary_candidates(planner, baseline)
        if is_as_good(refits, proposal.candidates, development, baseline):
            return replace(proposal, candidates=refits)
    return proposal


def _single(planner: Planner, baseline: Baseline) -> Proposal:
    development = planner.development
    if development.sensitive_use != "training":
        return planner.single()
    refit, assured = assured_model(ordinary_line(planner.aim, baseline), planner.aim, baseline)
    return planner.propose(
        [refit], development.objective.costs(development.labels, refit.out_of_sample), assured=assured
    )


def _ordinary_candidates(planner: Planner, baseline: Baseline) -> list[Candidate]:
    """None if the learner breaks on weights, since the thresholds need no refit and still stand."""
    try:
        return list(ordinary_line(planner.aim, baseline).candidates())
    except Exception:
        logger.exception("The learner could not be fitted with weights")
        return []


def trace_curves(pool: Pool) -> tuple[Curve, ...]:
    """Each parity on each required grouping, from the plain model's gap down to none, with no margins."""
    curves = []
    for by in pool.development.criteria.required_by:
        for constraint in PARITIES:
            requirement = Requirement(constraint=constraint, by=by, max_gap=0.5)
            limits = limits_of(requirement, pool, Margin.for_new_rows(pool.development))
            if not limits:
                continue
            widest = max(float(np.ptp(limit.rates(pool.tallies[PLAIN]))) for limit in limits)
            points = []
            for gap in np.linspace(max(widest, 0.01), 0.0, CURVE_POINTS):
                blend = solve(pool, [limit.at_most(gap) for limit in limits]).blend
                points.append(CurvePoint(float(gap), pool.rule(blend), pool.decisions(blend)))
            curves.append(Curve(constraint, by, tuple(points)))
    return tuple(curves)
