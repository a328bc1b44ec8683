"""An audit's steps without Prefect or MLflow."""

from fairness.auditing.decision import decide
from fairness.auditing.preparation import prepare
from fairness.config.schema import Config
from fairness.data.reading import Table, format_of
from fairness.mitigation.methods import run_method
from fairness.training.development import train_baseline


def split(frame, settings):
    table = Table(frame, {name: format_of(frame[name]) for name in frame}, (), {})
    return prepare(table, Config.model_validate(settings))


def audit(frame, settings):
    splits = split(frame, settings)
    baseline = train_baseline(splits.development)
    methods = settings["mitigation"]["methods"]
    return decide(splits, baseline, [run_method(name, splits.development, baseline) for name in methods])


def candidate(decision, name):
    found = [entry for entry in decision.result["candidates"] if entry["name"] == name]
    assert found, decision.result["skipped"]
    return found[0]


def required(entry):
    return [finding for finding in entry["assessment"]["constraints"] if finding["required"]]


def skipped(decision):
    return {item["method"]: item["reason"] for item in decision.result["skipped"]}
