"""Check a batch against the suite that the champion's training data met."""

import pandas as pd

from fairness.auditing.expectations import DataCheck, Expectation, group_names, label_keys
from fairness.config.schema import Config
from fairness.data.reading import Table
from fairness.data.values import factorize
from fairness.lifecycle.batches import batch_groupings
from fairness.model.served import Model
from fairness.results.audit import AuditResult
from fairness.results.data import FeatureProfile
from fairness.results.validation import ExpectationResult, Validation
from tasks.validation.suites import run_checks, run_own_checks

SLACK = 0.1  # how much of the rows may leave the training data's profile, beyond chance
_NEEDS_BOTH_OUTCOMES = (
    "expect_column_distinct_values_to_contain_set",
    "expect_column_unique_value_count_to_be_between",
)


def check_batch(table: Table, config: Config, model: Model, audit: AuditResult) -> Validation:
    """Run on a batch the expectations that the training data of `model` met, as its `audit` records them."""
    frame, data = table.frame, config.data
    labelled = data.label in frame and frame[data.label].notna().any()
    optional = {data.id, data.time} - set(frame.columns) | (set() if labelled else {data.label})
    recorded = audit.validation.checks if audit.validation else []
    stored = [check for check in recorded if check.column not in optional]
    derived = [
        _again(check)
        for check in stored
        # Group sizes and a label that varies are asked of data to train on, not of a batch.
        if check.suite == "derived"
        and check.column in frame  # what the model reads is there; the columns beside a score need not be
        and check.arguments.get("column") == check.column
        and not (check.column == data.label and check.expectation in _NEEDS_BOTH_OUTCOMES)
    ]
    results = run_checks(_as_in_training(frame, config, audit), derived, "derived")
    if own := [_again(check) for check in stored if check.suite == "user"]:
        results += run_own_checks(table, data, own)
    features = {feature.name for feature in model.interface.features}
    entries = [entry for entry in audit.feature_profile if entry.column in features]
    if profile := [check for entry in entries for check in _like(entry, model, len(frame))]:
        encoded = {feature.name: feature.encode(feature.values_in(frame)) for feature in model.interface.features}
        results += run_checks(pd.DataFrame(encoded), profile, "profile")
    return Validation.of(results)


def _as_in_training(frame: pd.DataFrame, config: Config, audit: AuditResult) -> pd.DataFrame:
    """The derived suite ran on groups and class labels free of spelling variants."""
    frame, label = frame.copy(deep=False), config.data.label
    groupings = batch_groupings(frame, config, audit.data.groups)
    for name in config.data.sensitive:
        frame[name] = group_names(groupings[(name,)])
    if label in frame and config.task == "classification":
        frame[label] = label_keys(factorize(frame[label]))
    return frame


def _again(check: ExpectationResult) -> DataCheck:
    subject = f"Column {check.column!r}" if check.column else "The batch"
    message = f"{subject} fails {check.expectation} of the training-time suite"
    if check.suite == "user":
        message = message.replace("{", "{{").replace("}", "}}") + ": {cause}"
    return DataCheck(Expectation(check.expectation, check.arguments), check.column, f"{message}.", check.stops)


def _like(entry: FeatureProfile, model: Model, rows: int) -> list[DataCheck]:
    """Warnings that a feature is no longer as it was."""
    name = entry.column

    def at_least(share: float, among: float) -> float:
        return round(max(share - SLACK - 3 * (share * (1 - share) / max(among, 1)) ** 0.5, 0.0), 3)

    filled = {"column": name, "mostly": at_least(entry.filled, rows)}
    message = f"Column {name!r} is missing far more often than in training ({1 - entry.filled:.0%})."
    checks = [DataCheck(Expectation("expect_column_values_to_not_be_null", filled), name, message, stops=False)]
    if entry.within is not None:
        mostly = at_least(entry.within, rows * entry.filled)
        within = {"column": name, "min_value": entry.low, "max_value": entry.high, "mostly": mostly}
        is_category = next(each for each in model.interface.features if each.name == name).categories
        what = "that the model does not know" if is_category else f"outside {entry.low:g} to {entry.high:g}"
        message = f"Column {name!r} has far more values {what} than in training."
        checks.append(DataCheck(Expectation("expect_column_values_to_be_between", within), name, message, stops=False))
    return checks
