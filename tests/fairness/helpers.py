"""An audit's steps without Prefect or MLflow."""

from types import SimpleNamespace

import fairness
from fairness.auditing.preparation import prepare
from fairness.auditing.roles import frame_as_data
from fairness.config.schema import Config


def split(frame, settings):
    config = Config.model_validate(settings)
    return prepare(frame_as_data(frame, config.data), config)


def audit(frame, settings):
    """The result as JSON, less its time, beside the models."""
    result = fairness.audit(frame, settings)
    return SimpleNamespace(result=result.to_dict() | {"created": None}, models=result.models)


def candidate(decision, name):
    found = [entry for entry in decision.result["candidates"] if entry["name"] == name]
    assert found, decision.result["skipped"]
    return found[0]


def required(entry):
    return [finding for finding in entry["assessment"]["constraints"] if finding["required"]]


def skipped(decision):
    return {item["method"]: item["cause"]["code"] for item in decision.result["skipped"]}


def advice(result):
    """The data of an audit's advice, by its code."""
    return {each.code: each.data for each in result.advice}
