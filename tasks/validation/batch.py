"""Check a batch against the suite that the champion's training data met."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from fairness.config.schema import Config
from fairness.data.reading import Table
from fairness.data.values import factorize
from fairness.lifecycle.monitoring import batch_groupings
from fairness.model.served import Model
from fairness.results.audit import Result
from tasks.validation.expectations import Check, group_names, label_keys
from tasks.validation.suites import run_checks, summarise

SLACK = 0.1  # how much of the rows may leave the training data's profile, beyond chance
_NEEDS_BOTH_OUTCOMES = (
    "expect_column_distinct_values_to_contain_set",
    "expect_column_unique_value_count_to_be_between",
)


def validate_batch(table: Table, config: Config, model: Model, audit: Result) -> dict[str, Any]:
    frame, data = table.frame, config.data
    labelled = data.label in frame and frame[data.label].notna().any()
    optional = {data.id} - set(frame.columns) | (set() if labelled else {data.label})
    stored = [check for check in audit["validation"]["checks"] if check["column"] not in optional]
    derived = [
        _again(check)
        for check in stored
        # Group sizes and a label that varies are asked of data to train on, not of a batch.
        if check["suite"] == "derived"
        and check["arguments"].get("column") == check["column"]
        and not (check["column"] == data.label and check["expectation"] in _NEEDS_BOTH_OUTCOMES)
    ]
    results = run_checks(_as_in_training(frame, config, audit), derived, "derived")
    if own := [_again(check) for check in stored if check["suite"] == "user"]:
        written = {raw: frame[name] for name, raw in table.written_names.items() if name in frame}
        results += run_checks(frame.assign(**written), own, "user")
    if profile := [check for entry in audit.get("feature_profile", ()) for check in _like(entry, model, len(frame))]:
        encoded = {feature.name: feature.encode(feature.values_in(frame)) for feature in model.interface.features}
        results += run_checks(pd.DataFrame(encoded), profile, "profile")
    return summarise(results)


def _as_in_training(frame: pd.DataFrame, config: Config, audit: Result) -> pd.DataFrame:
    """The derived suite ran on groups and class labels free of spelling variants."""
    frame, label = frame.copy(deep=False), config.data.label
    groupings = batch_groupings(frame, config, audit["data"]["groups"])
    for name in config.data.sensitive:
        frame[name] = group_names(groupings[(name,)])
    if label in frame and not config.is_regression:
        frame[label] = label_keys(factorize(frame[label]))
    return frame


def _expectation(kind: str, arguments: Mapping[str, Any]) -> Any:
    return ExpectationConfiguration(type=kind, kwargs=dict(arguments)).to_domain_obj()


def _again(check: Mapping[str, Any]) -> Check:
    subject = f"Column {check['column']!r}" if check["column"] else "The batch"
    message = f"{subject} fails {check['expectation']} of the training-time suite"
    if check["suite"] == "user":
        message = message.replace("{", "{{").replace("}", "}}") + ": {cause}"
    return Check(_expectation(check["expectation"], check["arguments"]), check["column"], f"{message}.", check["stops"])


def _like(entry: Mapping[str, Any], model: Model, rows: int) -> list[Check]:
    """Warnings that a feature is no longer as it was."""
    name = entry["column"]

    def at_least(share: float, among: float) -> float:
        return round(max(share - SLACK - 3 * (share * (1 - share) / max(among, 1)) ** 0.5, 0.0), 3)

    filled = {"column": name, "mostly": at_least(entry["filled"], rows)}
    message = f"Column {name!r} is missing far more often than in training ({1 - entry['filled']:.0%})."
    checks = [Check(_expectation("expect_column_values_to_not_be_null", filled), name, message, stops=False)]
    if "within" in entry:
        mostly = at_least(entry["within"], rows * entry["filled"])
        within = {"column": name, "min_value": entry["low"], "max_value": entry["high"], "mostly": mostly}
        is_category = next(each for each in model.interface.features if each.name == name).categories
        what = "that the model does not know" if is_category else f"outside {entry['low']:g} to {entry['high']:g}"
        message = f"Column {name!r} has far more values {what} than in training."
        checks.append(Check(_expectation("expect_column_values_to_be_between", within), name, message, stops=False))
    return checks
