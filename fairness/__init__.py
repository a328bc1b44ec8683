"""Evenhand's library. The names in `__all__` are public; the submodules are not.

- `assess` judges decisions that any system made.
- `audit` trains or takes a model, mitigates it, and judges the best candidate on held-out rows.
- `FairClassifier` and `FairRegressor` are scikit-learn estimators whose limits hold on new rows.
- `InputError` is raised for bad input, and `LimitWarning` for limits that are out of reach or costly.

docs/architecture.md lists the packages, and what is public.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fairness.assessment.api import assess
    from fairness.auditing.pipeline import audit
    from fairness.errors import InputError, LimitWarning
    from fairness.estimators import FairClassifier, FairRegressor

__version__ = "0.2.0"
__all__ = ["FairClassifier", "FairRegressor", "InputError", "LimitWarning", "assess", "audit"]

_HOMES = {
    "FairClassifier": "fairness.estimators",
    "FairRegressor": "fairness.estimators",
    "InputError": "fairness.errors",
    "LimitWarning": "fairness.errors",
    "assess": "fairness.assessment.api",
    "audit": "fairness.auditing.pipeline",
}


def __getattr__(name: str) -> Any:
    # Late, so that the command line starts without pandas or scikit-learn.
    if name not in _HOMES:
        raise AttributeError(f"module 'fairness' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
