"""The frontier method for classifiers."""

from dataclasses import replace

import numpy as np

from fairness.constraints import PARITIES, Requirement
from fairness.mitigation.frontier.limits import limits_of
from fairness.mitigation.frontier.planning import Planner
from fairness.mitigation.frontier.pool import PLAIN, Pool
from fairness.mitigation.frontier.scores import fit_scores
from fairness.mitigation.frontier.solver import solve
from fairness.results.audit import MethodDetails
from fairness.training.candidates import Baseline, Candidate, Curve, CurvePoint
from fairness.training.development import Development

CURVE_POINTS = 11


def make_pool(development: Development, baseline: Baseline) -> Pool:
    return Pool(development, fit_scores(development, baseline, development.sensitive_use == "prediction"))


def fit_classifier(development: Development, baseline: Baseline, with_curves: bool = True) -> list[Candidate]:
    """Return the most accurate rule on the baseline's scores whose limits should hold on new rows."""
    if development.sensitive_use == "prediction" and development.unseen_groups():
        development = replace(development, sensitive_use="inferred")
    pool = make_pool(development, baseline)
    plan = Planner(pool, development.skill_score(baseline.outputs)).plan()
    rule, decisions = pool.rule(plan.blend), pool.decisions(plan.blend)
    curves = trace_curves(pool) if with_curves else ()
    details = MethodDetails.model_validate({"assured": plan.assured, **plan.details})
    return [Candidate("frontier", development.sensitive_use, rule, decisions, tuple(plan.notes), curves, details)]


def trace_curves(pool: Pool) -> tuple[Curve, ...]:
    """Each parity on each required grouping, from the plain model's gap down to none, with no margins."""
    curves = []
    for by in pool.starts:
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
