"""The table of mitigation methods, and the one way to run any of them."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from fairness.config.schema import SENSITIVE_USES, SensitiveUse
from fairness.errors import NotApplicableError, listing
from fairness.mitigation import (
    correlation_remover,
    exponentiated_gradient,
    frontier,
    grid_search,
    reweighing,
    threshold_optimizer,
)
from fairness.training.development import Baseline, Candidate, Development
from fairness.training.selection import best, stand

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Method:
    fit: Callable[[Development, Baseline], list[Candidate]]
    classifier_use: SensitiveUse  # the least use of sensitive columns that it needs
    regressor_use: SensitiveUse | None  # None if it has no form for regression


METHODS = {
    "frontier": Method(frontier.fit, "inferred", "training"),
    "reweighing": Method(reweighing.fit, "training", None),
    "exponentiated_gradient": Method(exponentiated_gradient.fit, "training", "training"),
    "grid_search": Method(grid_search.fit, "training", "training"),
    "threshold_optimizer": Method(threshold_optimizer.fit, "prediction", None),
    "correlation_remover": Method(correlation_remover.fit, "prediction", "prediction"),
}


@dataclass(frozen=True)
class Skipped:
    method: str
    status: Literal["skipped", "failed"]
    reason: str


def run_method(name: str, development: Development, baseline: Baseline) -> Candidate | Skipped:
    """The method's best candidate, or why there is none. One method's fault never sinks an audit."""
    method = METHODS[name]
    try:
        _check_applies(method, development)
        candidates = method.fit(development, baseline)
        return best([stand(candidate, development, baseline) for candidate in candidates]).candidate
    except NotApplicableError as error:
        return Skipped(name, "skipped", str(error))
    except Exception as error:
        logger.exception("The method %s failed", name)
        # Further lines of a library's message can quote the data.
        return Skipped(name, "failed", f"{type(error).__name__}: {str(error).partition(chr(10))[0][:200]}")


def _check_applies(method: Method, development: Development) -> None:
    use = method.regressor_use if development.learner.regression else method.classifier_use
    if use is None:
        raise NotApplicableError("it is for classification only")
    if SENSITIVE_USES.index(use) > SENSITIVE_USES.index(development.sensitive_use):
        raise NotApplicableError(f"it needs sensitive_use: {use}, and the config allows {development.sensitive_use}")
    if use == "prediction" and (unseen := development.unseen_groups()):
        raise NotApplicableError(f"it needs the group to predict, and {listing(unseen)} has no development rows")
