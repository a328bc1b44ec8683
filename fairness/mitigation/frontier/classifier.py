"""The frontier method for classifiers."""

import logging
from dataclasses import replace

import numpy as np

from fairness.constraints import PARITIES, Requirement
from fairness.mitigation.frontier.limits import limits_of
from fairness.mitigation.frontier.ordinary import assured_model, is_as_good, ordinary_line
from fairness.mitigation.frontier.planning import LIKELY, Planner
from fairness.mitigation.frontier.pool import PLAIN, Pool
from fairness.mitigation.frontier.scores import fit_scores
from fairness.mitigation.frontier.solver import solve
from fairness.training.candidates import Baseline, Candidate, Curve, CurvePoint, Proposal
from fairness.training.development import Development
from fairness.training.orientation import is_monotonic
from fairness.training.selection import evaluate

logger = logging.getLogger(__name__)

CURVE_POINTS = 11
NOT_MONOTONIC = (
    "The learner's monotonic constraints do not hold for a rule that infers groups: raising a feature can turn a "
    "decision either way. They hold at sensitive_use: training, and within each group at prediction."
)


def make_pool(development: Development, baseline: Baseline) -> Pool:
    """Fit the scores, and return a pool of the first rules on them."""
    return Pool(development, fit_scores(development, baseline, development.sensitive_use == "prediction"))


def fit_classifier(development: Development, baseline: Baseline) -> Proposal:
    """Return rules that meet the requirements: a line of them where a gate follows, else the best one.

    At level "training" they are ordinary models. Above it they are thresholds on the baseline's scores, unless an
    audit finds that ordinary models do as well.
    """
    if development.sensitive_use == "prediction" and development.unseen_groups():
        development = replace(development, sensitive_use="inferred")
    if development.sensitive_use == "training":
        development.learner.weight_name()
    pool = make_pool(development, baseline)
    planner = Planner(pool, development.skill_score(baseline.outputs))
    if development.sensitive_use == "training":
        return _ordinary(planner, baseline)
    plan, use = planner.line() if development.gate else planner.single(), development.sensitive_use
    candidates = [Candidate("frontier", use, pool.rule(blend), pool.decisions(blend)) for blend in plan.blends]
    curves = trace_curves(pool) if development.gate else ()
    if development.gate and development.learner.can_retrain and len(candidates) > 1:
        ordinary = _ordinary_candidates(planner, baseline)
        if is_as_good(ordinary, candidates, development, baseline):
            return Proposal(ordinary, plan.notes, curves, plan.details)
    warnings = (NOT_MONOTONIC,) if use == "inferred" and is_monotonic(development.learner) else ()
    return Proposal(candidates, plan.notes + warnings, curves, plan.details)


def _ordinary_candidates(planner: Planner, baseline: Baseline) -> list[Candidate]:
    """None if the learner breaks on weights, since the thresholds need no refit and still stand."""
    try:
        return list(ordinary_line(planner.aim, baseline).candidates())
    except Exception:
        logger.exception("The learner could not be fitted with weights")
        return []


def _ordinary(planner: Planner, baseline: Baseline) -> Proposal:
    development, line = planner.development, ordinary_line(planner.aim, baseline)
    if development.gate:
        candidates = line.candidates()
        likeliest = max(
            (evaluate(each, development, baseline) for each in candidates), key=lambda each: each.forecast.chance
        )
        assured, costs = likeliest.forecast.chance >= LIKELY, likeliest.costs
    else:
        chosen, assured = assured_model(line, planner.aim, baseline)
        candidates, costs = [chosen], development.objective.costs(development.labels, chosen.out_of_sample)
    notes, details = planner.diagnose(costs, assured=assured, costly=False)
    return Proposal(candidates, notes, details=details)


def trace_curves(pool: Pool) -> tuple[Curve, ...]:
    """Each parity on each required grouping, from the plain model's gap down to none, with no margins."""
    curves = []
    for by in pool.development.criteria.required_by:
        for constraint in PARITIES:
            requirement = Requirement(constraint=constraint, by=by, max_gap=0.5)
            limits = limits_of(requirement, pool)
            if not limits:
                continue
            widest = max(float(np.ptp(limit.rates(pool.tallies[PLAIN]))) for limit in limits)
            points = []
            for gap in np.linspace(max(widest, 0.01), 0.0, CURVE_POINTS):
                blend = solve(pool, [limit.at_most(gap) for limit in limits]).blend
                points.append(CurvePoint(float(gap), pool.rule(blend), pool.decisions(blend)))
            curves.append(Curve(constraint, by, tuple(points)))
    return tuple(curves)
