"""Run Great Expectations, and keep from its results only what holds no cell of the data."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from fairness.config.schema import Config
from fairness.data.reading import Table
from fairness.errors import InputError
from tasks.validation.expectations import Check, derive_checks

_COUNTS = ("element_count", "unexpected_count", "unexpected_percent")


def validate_table(table: Table, config: Config) -> dict[str, Any]:
    frame, checks = derive_checks(table, config)
    results = run_checks(frame, checks, "derived")
    if config.validation.suite:
        # The user's suite may spell a column as the file does.
        written = {raw: table.frame[name] for name, raw in table.written_names.items()}
        results += run_checks(table.frame.assign(**written), load_suite(Path(config.validation.suite)), "user")
    return summarise(results)


def summarise(results: Sequence[dict[str, Any]]) -> dict[str, Any]:
    failed = [result for result in results if not result["success"]]
    errors = [result["message"] for result in failed if result["stops"]]
    warnings = [result["message"] for result in failed if not result["stops"]]
    return {"success": not errors, "errors": errors, "warnings": warnings, "checks": list(results)}


def run_checks(frame: pd.DataFrame, checks: Sequence[Check], suite_name: str) -> list[dict[str, Any]]:
    # A context per call: threads that share a batch definition get each other's verdicts, silently.
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("data").add_dataframe_asset("table")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
    expectations = [check.expectation.copy(update={"meta": {"at": at}, "id": None}) for at, check in enumerate(checks)]
    suite = gx.ExpectationSuite(name=suite_name, expectations=expectations)
    outcomes = batch.validate(suite, result_format="BASIC").results
    by_position = {outcome.expectation_config.meta["at"]: outcome for outcome in outcomes if outcome.expectation_config}
    # A suite merges expectations that differ only in severity, and a check that did not run must not count as passed.
    for at in set(range(len(checks))) - set(by_position):
        by_position[at] = batch.validate(expectations[at], result_format="BASIC")
    return [_result(check, by_position[at], suite_name) for at, check in enumerate(checks)]


def _result(check: Check, outcome: Any, suite_name: str) -> dict[str, Any]:
    counts = {name: outcome.result[name] for name in _COUNTS if outcome.result.get(name) is not None}
    message = check.message
    if suite_name == "user":
        broken = counts.get("unexpected_count")
        cause = f"{broken:,} rows break it" if broken else "it does not hold, or cannot be checked on this column"
        message = message.format(cause=cause)
    return {
        "suite": suite_name,
        "expectation": outcome.expectation_config.type,
        "column": check.column,
        "arguments": json.loads(json.dumps(_arguments(outcome.expectation_config.kwargs), default=str)),
        "success": bool(outcome.success),
        "stops": check.stops,
        "message": None if outcome.success else message,
        **json.loads(json.dumps(counts, default=int)),
    }


def _arguments(kwargs: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in kwargs.items() if name not in ("batch_id", "result_format")}


def load_suite(path: Path) -> list[Check]:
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
            expectation = ExpectationConfiguration(**item).to_domain_obj()
        except Exception as error:  # its errors for a malformed expectation share no base class
            raise InputError(
                f"validation.suite: {path} is not a valid suite. Correct its expectation {number}: {error}"
            ) from None
        kind, arguments = expectation.configuration.type, expectation.configuration.kwargs
        column = str(arguments.get("column") or arguments.get("column_A") or arguments.get("column_list") or "")
        subject = (f"Column {column!r}" if column else "The table").replace("{", "{{").replace("}", "}}")
        message = f"{subject} fails {kind} of your suite: {{cause}}. Correct the data or the suite."
        checks.append(Check(expectation, column, message, stops=expectation.severity == "critical"))
    return checks
