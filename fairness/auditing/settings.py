"""A config as the values that the steps of an audit take, and as it is recorded."""

import platform
import re
from functools import cache
from importlib.metadata import version
from typing import Any

import fairness
from fairness.assessment.criteria import Criteria, is_adverse
from fairness.assessment.holdout import SHARES, automatic_share
from fairness.config.schema import Config, MitigationConfig
from fairness.constraints import LossName
from fairness.data.cohort import Cohort
from fairness.data.labels import MAX_CLASSES
from fairness.data.reading import describe_source
from fairness.results.audit import ErrorCosts
from fairness.results.plan import RowUse
from fairness.results.terms import OutcomeWords
from fairness.training.guards import Guards
from fairness.training.objectives import ClassError, ErrorCost, MeanLoss, Objective

_LIBRARIES = (
    "scikit-learn", "fairlearn", "pandas", "numpy", "scipy", "skops", "mlflow", "prefect", "great-expectations",
)  # fmt: skip
_SECRET_KEY = re.compile(r"(api|access|private)_?key|secret|passw|credential|token$", re.IGNORECASE)


def criteria_of(config: Config) -> Criteria:
    """Return the limits that the config holds a model to."""
    data = config.data
    adverse = is_adverse(data.positive_is)
    words = OutcomeWords.model_validate(data.outcomes, from_attributes=True) if data.outcomes else None
    return Criteria(
        config.task_kind, config.requirements, config.confidence, adverse, data.max_unknown,
        planned_audits=config.planned_audits, outcomes=words, min_cell=data.min_cell, excluded=data.exclude,
    )  # fmt: skip


def holdout_share(config: Config, everyone: Cohort) -> float:
    """Return `data.test_share`, or the share that auto gives on these rows."""
    if config.data.test_share != "auto":
        return config.data.test_share
    if config.data.time:  # more rows would be older rows, which could hide how the model does now
        return SHARES[0]
    use: RowUse = "training"
    if config.model.is_given:
        use = "inferring_groups" if config.mitigation.sensitive_use == "inferred" else "thresholds"
    return automatic_share(criteria_of(config), everyone, use)


def guards_of(config: MitigationConfig) -> Guards:
    """Return the limits on how a model may reach parity."""
    return Guards(config.max_drawn_share, config.max_drop, config.max_volume_change, config.levelling_down)


def loss_of(config: Config) -> LossName:
    """Return the loss of the first requirement that bounds one, or else the task's own."""
    bounds = (item.loss for item in config.require if item.definition.is_loss)
    return next(bounds, None) or config.task_kind.default_loss


def objective_of(config: Config, classes: int = MAX_CLASSES) -> Objective:
    """Return what a model should be best at, as far as the config says. The label has at most so many `classes`."""
    if config.task == "regression":
        return MeanLoss(loss_of(config))
    named = config.mitigation.objective
    if config.task == "multiclass":
        return ClassError("balanced_accuracy" if named == "balanced_accuracy" else "accuracy", classes)
    return ErrorCost.of("accuracy" if named == "auto" else named, config.mitigation.select_share)


def error_costs_of(objective: Objective) -> ErrorCosts | None:
    """Return the costs of a classifier's errors as they are recorded, if they are not those of an accuracy."""
    if not isinstance(objective, ErrorCost) or objective.metric != "cost":
        return None
    return ErrorCosts(
        false_positive=objective.false_positive, false_negative=objective.false_negative, source=objective.source
    )


def public_config(config: Config) -> dict[str, Any]:
    """Return the config as JSON types, with its defaults filled in and no credential."""
    settings = config.model_dump(mode="json", exclude_none=True)
    settings["require"] = [item.model_dump(mode="json", exclude_defaults=True) for item in config.require]
    settings["model"]["params"] = _masked(settings["model"]["params"])
    if settings["data"].get("path"):
        settings["data"]["path"] = describe_source(config.data.path, config.data)
    if config.data.test_path:
        settings["data"]["test_path"] = describe_source(config.data.test_path)
    if config.model.is_given:
        del settings["model"]["kind"]
    if config.model.uri:
        settings["model"]["uri"] = describe_source(config.model.uri)
    for key in settings["operations"].keys() & {"monitor_data", "monitor_labels", "monitor_join"}:
        settings["operations"][key] = describe_source(settings["operations"][key])
    return settings


def _masked(params: Any) -> Any:
    if not isinstance(params, dict):
        return params
    return {key: "***" if _SECRET_KEY.search(str(key)) else _masked(value) for key, value in params.items()}


@cache
def _version(library: str) -> str:
    """Each look-up parses the library's metadata."""
    return version(library)


def versions() -> dict[str, str]:
    """Return the versions of Evenhand, Python and the libraries that shape a result."""
    own = {"evenhand": fairness.__version__, "python": platform.python_version()}
    return own | {name: _version(name) for name in _LIBRARIES}
