"""Against ExponentiatedGradient, at the gap that it has on new rows: the ordinary model, and a rule that infers groups.

Demographic parity at a limit of 0.05. The times are for one fit at that limit, cross-fitting included.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from benchmarks import contestants
from benchmarks.data import Rows, acs_income, adult, compas
from benchmarks.measuring import gap, mean_and_error, print_table, timed
from fairness.mitigation.frontier.classifier import make_pool, refit_path, trace_curves
from fairness.mitigation.frontier.margins import Margin
from fairness.mitigation.frontier.planning import Planner
from fairness.model.rules import Rule
from fairness.training.development import train_baseline

CONSTRAINT, LIMIT, STRENGTHS = "demographic_parity", 0.05, 8


def _accuracy_at(wanted: float, rules: Sequence[Rule], new: Rows) -> float:
    asked = contestants.inputs(new)
    decided = [rule.predict(asked) for rule in rules]
    gaps, scores = np.array(sorted((gap(CONSTRAINT, new, each), (each == new.y).mean()) for each in decided)).T
    return float(100 * np.interp(wanted, gaps, scores))


def _split(fit: Rows, new: Rows) -> list[float]:
    """Their gap and accuracy, our two accuracies at that gap, and the seconds of their fit and of the ordinary one."""
    reduction, their_seconds = timed(partial(contestants.fit_exponentiated_gradient, fit, CONSTRAINT, LIMIT))
    theirs = reduction.predict(new.X, random_state=0)
    their_gap = gap(CONSTRAINT, new, theirs)
    _, seconds = timed(partial(contestants.fit_evenhand, contestants.learner(), "training", fit, CONSTRAINT, LIMIT))

    development = contestants.development_of(contestants.learner(), fit)
    baseline = train_baseline(development)
    pool = make_pool(development, baseline)
    line = refit_path(
        Planner(pool, development.skill_score(baseline.outputs), Margin.for_new_rows(development)).search, baseline
    )
    ordinary = [line.candidate(at).fitted(development) for at in np.linspace(0, line.reach(), STRENGTHS)]
    inferred = [point.rule for point in trace_curves(pool)[0].points]
    ours = [_accuracy_at(their_gap, rules, new) for rules in (ordinary, inferred)]
    return [their_gap, 100 * (theirs == new.y).mean(), *ours, their_seconds, seconds]


def main() -> None:
    rows = []
    for name, load, splits, sizes in (
        ("Adult, sex", adult, 2, ()),
        ("ACS, race", partial(acs_income, "race"), 2, (30_000, 50_000)),
        ("COMPAS, race", compas, 5, ()),
    ):
        data = load()
        results = np.array([_split(*data.split(seed, *sizes)) for seed in range(splits)]).T
        their_gap, theirs, ordinary, inferred, their_seconds, seconds = results
        differences = [mean_and_error(list(ours - theirs)) for ours in (ordinary, inferred)]
        faster = f"{their_seconds.sum() / seconds.sum():.1f}"
        rows.append([name, splits, f"{their_gap.mean():.3f}", f"{theirs.mean():.2f}", *differences, faster])
    print_table(["data", "splits", "gap", "their accuracy", "ordinary", "inferred", "ordinary, times faster"], rows)
