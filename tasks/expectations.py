"""Run Great Expectations on training data and on a champion's batches. The results hold no cell of the data."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Literal

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from fairness.auditing.expectations import DataCheck, Expectation, derive_checks, group_names, label_keys
from fairness.config.schema import Config, DataConfig
from fairness.data.reading import Table, read_table
from fairness.data.values import factorize
from fairness.errors import InputError
from fairness.model.served import Model
from fairness.monitoring.batch import absent_inputs, batch_groups
from fairness.monitoring.reading import TIME, BatchTable
from fairness.results.audit import AuditResult
from fairness.results.data import FeatureProfile
from fairness.results.validation import ExpectationResult, Validation

_ON_TEXT = re.compile("strftime|dateutil|regex|like_pattern|lengths")
_COUNTS = ("element_count", "unexpected_count", "unexpected_percent")
SLACK = 0.1  # how much of the rows may leave the training data's profile, beyond chance
_NEEDS_BOTH_OUTCOMES = (
    "expect_column_distinct_values_to_contain_set",
    "expect_column_unique_value_count_to_be_between",
)


@dataclass(frozen=True)
class SuiteCheck:
    """An expectation of the user's own suite, as Great Expectations loaded it, and what it means if it fails."""

    expectation: gx.expectations.Expectation
    column: str
    message: str
    stops: bool


def validate_table(table: Table, config: Config) -> Validation:
    """Run the expectations that follow from `config`, and those of its own suite, on training data."""
    frame, checks = derive_checks(table, config)
    results = run_checks(frame, checks, "derived")
    if config.validation.suite:
        results += run_own_checks(table, config.data, load_suite(Path(config.validation.suite)))
    return Validation.of(results)


def run_own_checks(table: Table, data: DataConfig, checks: Sequence[DataCheck | SuiteCheck]) -> list[ExpectationResult]:
    """Run the user's own checks on the table that `data` names, with dates in the form that each check needs."""
    names = {raw: name for name, raw in table.written_names.items() if name in table.frame}
    dates = [name for name, column in table.formats.items() if column.kind == "date" and name in table.frame]
    forms = [_date_form(check) if names.get(check.column, check.column) in dates else "typed" for check in checks]
    results: dict[int, ExpectationResult] = {}
    for form in dict.fromkeys(forms):
        frame, places = table.frame, [at for at in range(len(checks)) if forms[at] == form]
        if form == "text":
            frame = read_table(data.path, data, needed=dates, only_needed=True, as_text=dates).frame
        elif form == "days":
            frame = frame.assign(**{name: frame[name].dt.date for name in dates})
        written = {raw: frame[name] for raw, name in names.items() if name in frame}  # as the file spells them
        found = run_checks(frame.assign(**written), [checks[at] for at in places], "user")
        results |= dict(zip(places, found, strict=True))
    return [results[at] for at in range(len(checks))]


def _date_form(check: DataCheck | SuiteCheck) -> Literal["text", "days", "typed"]:
    """Great Expectations checks a format on text alone, and compares a bound with no time of day with days alone."""
    expectation = _runnable(check)
    if _ON_TEXT.search(expectation.expectation_type):
        return "text"
    bounds = [getattr(expectation, name, None) for name in ("min_value", "max_value")]
    return "days" if any(type(bound) is date for bound in bounds) else "typed"


def run_checks(
    frame: pd.DataFrame, checks: Sequence[DataCheck | SuiteCheck], suite_name: str
) -> list[ExpectationResult]:
    """Run checks on a frame, and return their results in the same order."""
    # A context per call: threads that share a batch definition get each other's verdicts, silently.
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("data").add_dataframe_asset("table")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
    expectations = [_runnable(check).copy(update={"meta": {"at": at}, "id": None}) for at, check in enumerate(checks)]
    suite = gx.ExpectationSuite(name=suite_name, expectations=expectations)
    outcomes = batch.validate(suite, result_format="BASIC").results
    by_position = {outcome.expectation_config.meta["at"]: outcome for outcome in outcomes if outcome.expectation_config}
    # A suite merges expectations that differ only in severity, and a check that did not run must not count as passed.
    for at in set(range(len(checks))) - set(by_position):
        by_position[at] = batch.validate(expectations[at], result_format="BASIC")
    return [_result(check, by_position[at], suite_name) for at, check in enumerate(checks)]


def _runnable(check: DataCheck | SuiteCheck) -> gx.expectations.Expectation:
    wanted = check.expectation
    if isinstance(wanted, Expectation):
        return ExpectationConfiguration(type=wanted.kind, kwargs=dict(wanted.arguments)).to_domain_obj()
    return wanted


def _result(check: DataCheck | SuiteCheck, outcome: Any, suite_name: str) -> ExpectationResult:
    counts = {name: outcome.result[name] for name in _COUNTS if outcome.result.get(name) is not None}
    message = check.message
    if suite_name == "user":
        broken = counts.get("unexpected_count")
        cause = f"{broken:,} rows break it" if broken else "it does not hold, or cannot be checked on this column"
        message = message.format(cause=cause)
    given = outcome.expectation_config.kwargs
    arguments = {name: value for name, value in given.items() if name not in ("batch_id", "result_format")}
    return ExpectationResult(
        suite=suite_name,
        expectation=outcome.expectation_config.type,
        column=check.column,
        arguments=json.loads(json.dumps(arguments, default=str)),
        success=bool(outcome.success),
        stops=check.stops,
        message=None if outcome.success else message,
        **json.loads(json.dumps(counts, default=int)),
    )


def load_suite(path: Path) -> list[SuiteCheck]:
    """Read a Great Expectations 1.x suite from a JSON file."""
    try:
        stored = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"validation.suite: cannot read {path} as JSON: {error}. Check the file.") from None
    if not isinstance(stored, dict) or not stored.get("expectations"):
        raise InputError(f"validation.suite: {path} holds no expectations, so it would pass anything. Add some.")
    if "expectation_suite_name" in stored or any("expectation_type" in str(item) for item in stored["expectations"]):
        raise InputError(f"validation.suite: {path} is a Great Expectations 0.x suite. Save it with version 1.x.")
    checks = []
    for number, item in enumerate(stored["expectations"], 1):
        try:  # one at a time, since a suite skips those that it cannot read
            configuration = ExpectationConfiguration(**item)
            # Filled in now, so that the record holds the values, and the monitor can run the expectation again.
            configuration.process_suite_parameters(stored.get("suite_parameters") or {})
            expectation = configuration.to_domain_obj()
        except Exception as error:  # its errors for a malformed expectation share no base class
            raise InputError(
                f"validation.suite: {path} is not a valid suite. Correct its expectation {number}: {error}"
            ) from None
        kind, arguments = expectation.configuration.type, expectation.configuration.kwargs
        column = str(arguments.get("column") or arguments.get("column_A") or arguments.get("column_list") or "")
        subject = (f"Column {column!r}" if column else "The table").replace("{", "{{").replace("}", "}}")
        message = f"{subject} fails {kind} of your suite: {{cause}}. Correct the data or the suite."
        checks.append(SuiteCheck(expectation, column, message, stops=expectation.severity == "critical"))
    return checks


def check_batch(table: Table, config: Config, model: Model | None, audit: AuditResult) -> Validation:
    """Run on a batch the expectations that the training data of `model` met, as its `audit` records them."""
    frame, data, is_log = table.frame, config.data, BatchTable.of(table).is_log
    if frame.empty:
        return Validation.of([])
    labelled = data.label in frame and frame[data.label].notna().any()
    optional = {data.id, data.time} - set(frame.columns) | (set() if labelled else {data.label})
    recorded = audit.validation.checks if audit.validation else []
    stored = [check for check in recorded if check.column not in optional]
    if model is None or absent_inputs(frame, model):  # decisions alone; a log's time and score are not training's
        held = set(frame.columns) - ({TIME, "score"} if is_log else set())
        model, stored = None, [check for check in stored if check.column in held]
    derived = [
        _again(check)
        for check in stored
        # Group sizes and a label that varies are asked of data to train on, not of a batch.
        if check.suite == "derived"
        and check.column in frame  # what the model reads is there; the columns beside a score need not be
        and check.arguments.get("column") == check.column
        and not (check.column == data.label and check.expectation in _NEEDS_BOTH_OUTCOMES)
        and not _is_as_blank_as_in_training(check, audit, len(frame))
    ]
    results = run_checks(_as_in_training(frame, config, audit), derived, "derived")
    if own := [_again(check) for check in stored if check.suite == "user"]:
        results += run_own_checks(table, data, own)
    if model is None:
        return Validation.of(results)
    features = {feature.name for feature in model.interface.features}
    entries = [entry for entry in audit.feature_profile if entry.column in features]
    if profile := [check for entry in entries for check in _like(entry, model, len(frame))]:
        encoded = {feature.name: feature.encode(feature.values_in(frame)) for feature in model.interface.features}
        results += run_checks(pd.DataFrame(encoded), profile, "profile")
    return Validation.of(results)


def _is_as_blank_as_in_training(check: ExpectationResult, audit: AuditResult, rows: int) -> bool:
    """Whether a batch like the training data could fail this check on blanks. `_like` still watches the column."""
    if check.expectation != "expect_column_values_to_not_be_null":
        return False
    filled = next((each.filled for each in audit.feature_profile if each.column == check.column), 1.0)
    return not check.success or bool(filled - 3 * (filled * (1 - filled) / rows) ** 0.5 < check.arguments["mostly"])


def _as_in_training(frame: pd.DataFrame, config: Config, audit: AuditResult) -> pd.DataFrame:
    """The derived suite ran on groups and class labels free of spelling variants."""
    frame, label = frame.copy(deep=False), config.data.label
    for grouping in batch_groups(frame, config.data, audit.data.groups):
        frame[grouping.by[0]] = group_names(grouping)
    if label in frame and config.task != "regression":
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
