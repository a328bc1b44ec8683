"""The table of mitigation methods, and the one way to run any of them."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from fairness.constraints import SENSITIVE_USES, SensitiveUse, TaskName
from fairness.errors import without_cells
from fairness.mitigation import fairlearn_adapters, feature_search, frontier, reweighting
from fairness.results.audit import Skipped
from fairness.results.reasons import MethodNotApplicableError, describe_note, reason
from fairness.training.development import Baseline, Development, Proposal

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Method:
    """A mitigation method in the form that it takes for one kind of task."""

    fit: Callable[[Development, Baseline], Proposal]
    sensitive_use: SensitiveUse  # the least use of the sensitive columns that it needs
    takes_weights: bool = False


def _for_both_tasks(method: Method) -> dict[TaskName, Method]:
    return {"classification": method, "regression": method}


METHODS: dict[str, dict[TaskName, Method]] = {
    "frontier": {
        "classification": Method(frontier.propose_classifiers, "training", takes_weights=True),
        "regression": Method(frontier.propose_regressors, "training", takes_weights=True),
    },
    "reweighing": {"classification": Method(reweighting.fit_reweighing, "training", takes_weights=True)},
    "exponentiated_gradient": _for_both_tasks(Method(fairlearn_adapters.fit_exponentiated_gradient, "training")),
    "grid_search": _for_both_tasks(Method(fairlearn_adapters.fit_grid_search, "training")),
    "threshold_optimizer": {"classification": Method(fairlearn_adapters.fit_threshold_optimizer, "prediction")},
    "correlation_remover": _for_both_tasks(Method(fairlearn_adapters.fit_correlation_remover, "prediction")),
    "feature_search": _for_both_tasks(Method(feature_search.fit, "training", takes_weights=True)),
}


def run_method(name: str, development: Development, baseline: Baseline) -> Proposal | Skipped:
    """Return a method's candidates, or why it has none. One method's fault never sinks an audit."""
    try:
        return _applicable(name, development).fit(development, baseline)
    except MethodNotApplicableError as error:
        return Skipped(method=name, status="skipped", reason=str(error), cause=error.cause)
    except Exception as error:
        logger.exception("The method %s failed", name)
        # Further lines of a library's message can quote the data.
        cause = reason("crashed", error=type(error).__name__, message=without_cells(error)[:200])
        return Skipped(method=name, status="failed", reason=describe_note(cause), cause=cause)


def _applicable(name: str, development: Development) -> Method:
    method = METHODS[name].get(development.criteria.task.name)
    if method is None:
        raise MethodNotApplicableError(reason("wrong_task", tasks=list(METHODS[name])))
    if development.learner.fixed and development.learner.group_estimator is None:
        raise MethodNotApplicableError(development.learner.fixed)
    if development.weights is not None and not method.takes_weights:
        raise MethodNotApplicableError(reason("row_weights"))
    use = method.sensitive_use
    if SENSITIVE_USES.index(use) > SENSITIVE_USES.index(development.sensitive_use):
        raise MethodNotApplicableError(reason("sensitive_use", needed=use, allowed=development.sensitive_use))
    if use == "prediction" and (unseen := development.unseen_groups()):
        raise MethodNotApplicableError(reason("unseen_groups", groups=unseen))
    return method
