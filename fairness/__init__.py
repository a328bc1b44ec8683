"""Evenhand's library. The names in `__all__` are public; the submodules are not."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fairness.assessment.api import assess
    from fairness.errors import InputError, LimitWarning
    from fairness.estimators import FairClassifier, FairRegressor

__version__ = "0.1.0"
__all__ = ["FairClassifier", "FairRegressor", "InputError", "LimitWarning", "assess"]

_HOMES = {
    "FairClassifier": "fairness.estimators",
    "FairRegressor": "fairness.estimators",
    "InputError": "fairness.errors",
    "LimitWarning": "fairness.errors",
    "assess": "fairness.assessment.api",
}


def __getattr__(name: str) -> Any:
    # Late, so that the command line starts without pandas or scikit-learn.
    if name not in _HOMES:
        raise AttributeError(f"module 'fairness' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
