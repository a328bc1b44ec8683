"""The table of mitigation methods, and the one way to run any of them."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from fairness.assessment.task import REGRESSION
from fairness.constraints import SENSITIVE_USES, SensitiveUse
from fairness.errors import without_cells
from fairness.mitigation import fairlearn_adapters, feature_search, frontier, pricing, reweighting
from fairness.mitigation.answers import in_answers
from fairness.results.audit import Skipped
from fairness.results.reasons import MethodNotApplicableError, describe_note, reason
from fairness.training.development import Baseline, Development, Proposal

logger = logging.getLogger(__name__)

# "graded" is several classes, bands, or amounts that are held to more than a limit on their loss.
Problem = Literal["decisions", "losses", "graded"]
_TITLES = {"decisions": "yes-or-no decisions", "losses": "limits on a regressor's loss"}


@dataclass(frozen=True)
class Method:
    """A mitigation method in the form that it takes for one kind of problem."""

    fit: Callable[[Development, Baseline], Proposal]
    sensitive_use: SensitiveUse  # the least use of the sensitive columns that it needs
    takes_weights: bool = False
    takes_probabilities: bool = False


def _for_both(method: Method) -> dict[Problem, Method]:
    return {"decisions": method, "losses": method}


def _general(fit: Callable[[Development, Baseline], Proposal]) -> Method:
    return Method(fit, "training", takes_weights=True, takes_probabilities=True)


METHODS: dict[str, dict[Problem, Method]] = {
    "frontier": {
        "decisions": _general(frontier.propose_classifiers),
        "losses": _general(frontier.propose_regressors),
        "graded": _general(pricing.propose_rules),
    },
    "reweighing": {"decisions": Method(reweighting.fit_reweighing, "training", takes_weights=True)},
    "exponentiated_gradient": _for_both(Method(fairlearn_adapters.fit_exponentiated_gradient, "training")),
    "grid_search": _for_both(Method(fairlearn_adapters.fit_grid_search, "training")),
    "threshold_optimizer": {"decisions": Method(fairlearn_adapters.fit_threshold_optimizer, "prediction")},
    "correlation_remover": _for_both(Method(fairlearn_adapters.fit_correlation_remover, "prediction")),
    "feature_search": _for_both(_general(feature_search.fit)),
}
_FOR_ESTIMATORS: dict[Problem, Callable[[Development, Baseline], Proposal]] = {
    "decisions": frontier.best_classifier,
    "losses": frontier.best_regressor,
    "graded": pricing.best_rule,
}


def problem_of(development: Development) -> Problem:
    """Return what there is to repair."""
    criteria = development.criteria
    if criteria.task is REGRESSION:
        return "losses" if criteria.bounds_losses_only else "graded"
    return "graded" if development.cohort.classes or development.cohort.cut_offs else "decisions"


def best_for_new_rows(development: Development, baseline: Baseline) -> Proposal:
    """Return the frontier's most accurate rule whose limits should hold on new rows, or else its likeliest."""
    return in_answers(_FOR_ESTIMATORS[problem_of(development)](development, baseline), development, baseline)


def run_method(name: str, development: Development, baseline: Baseline) -> Proposal | Skipped:
    """Return a method's candidates, or why it has none. One method's fault never sinks an audit."""
    if development.criteria.needs_scores:
        development = replace(development, criteria=development.criteria.of_outputs)
        baseline = replace(baseline, criteria=baseline.criteria.of_outputs)
    try:
        return in_answers(_applicable(name, development).fit(development, baseline), development, baseline)
    except MethodNotApplicableError as error:
        return Skipped(method=name, status="skipped", reason=str(error), cause=error.cause)
    except Exception as error:
        logger.exception("The method %s failed", name)
        # Further lines of a library's message can quote the data.
        cause = reason("crashed", error=type(error).__name__, message=without_cells(error)[:200])
        return Skipped(method=name, status="failed", reason=describe_note(cause), cause=cause)


def _applicable(name: str, development: Development) -> Method:
    method = METHODS[name].get(problem_of(development))
    if method is None:
        raise MethodNotApplicableError(reason("wrong_task", tasks=[_TITLES[each] for each in METHODS[name]]))
    if not development.criteria.requirements:
        raise MethodNotApplicableError(reason("only_scores"))
    if development.learner.fixed and development.learner.group_estimator is None:
        raise MethodNotApplicableError(development.learner.fixed)
    if development.weights is not None and not method.takes_weights:
        raise MethodNotApplicableError(reason("row_weights"))
    if development.memberships and not method.takes_probabilities:
        raise MethodNotApplicableError(reason("needs_true_groups", by=next(iter(development.memberships))))
    use = method.sensitive_use
    if SENSITIVE_USES.index(use) > SENSITIVE_USES.index(development.sensitive_use):
        raise MethodNotApplicableError(reason("sensitive_use", needed=use, allowed=development.sensitive_use))
    if use == "prediction" and (unseen := development.unseen_groups(left_out=True)):
        raise MethodNotApplicableError(reason("unseen_groups", groups=unseen))
    return method
