"""The audit's steps before and after training, as Prefect tasks.

None is cached by Prefect's default key, which hashes whole tables and misses changes in called functions, and no
result is persisted, whatever Prefect's settings say, since results hold rows.
"""

import re
from collections.abc import Sequence
from typing import Any, TypeVar, cast

from mlflow import MlflowClient
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.utilities.annotations import quote

from fairness.auditing.decision import Decision, decide
from fairness.auditing.preparation import Splits, prepare
from fairness.config.schema import Config
from fairness.data.reading import Table
from fairness.errors import InputError
from fairness.mitigation.methods import Skipped
from fairness.training.development import Baseline, Candidate
from tasks.read import read_source
from tasks.system.progress import progress

T = TypeVar("T")
# The reader's messages quote cells, which help on the terminal but must not be stored. Column names stay.
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_QUOTED_CELL = re.compile(rf"((?:[Cc]olumn|mean) {_QUOTED})|{_QUOTED}")


def as_is(argument: T) -> T:
    """Stops Prefect from walking through a task's argument, table by table, in search of futures."""
    return cast(T, quote(argument))


def checked_splits(client: MlflowClient, run_id: str, config: Config) -> tuple[Splits, dict[str, Any]]:
    """Read, validate and split. The validation result is logged also when the data is refused."""
    table = validation = None
    try:
        table = read_source(config)
        validation = validate(as_is(table), config)
        if not validation["success"]:
            raise InputError("The data failed validation. " + " ".join(validation["errors"][:5]))
        return split(as_is(table), config), validation
    except InputError as error:
        checks = validation["checks"] if validation else []
        message = _QUOTED_CELL.sub(lambda found: found[1] or "'…'", str(error)) if table is None else str(error)
        validation = {"success": False, "errors": [message], "warnings": [], "checks": checks}
        raise
    finally:
        if validation:
            client.log_dict(run_id, validation, "validation.json")


@task(cache_policy=NO_CACHE, persist_result=False)
def validate(table: Table, config: Config) -> dict[str, Any]:
    from tasks.validation.suites import validate_table  # late: Great Expectations takes seconds to load

    validation = validate_table(table, config)
    passed = sum(check["success"] for check in validation["checks"])
    progress(f"Validated: {passed} of {len(validation['checks'])} expectations hold")
    return validation


@task(cache_policy=NO_CACHE, persist_result=False)
def split(table: Table, config: Config) -> Splits:
    splits = prepare(table, config)
    progress(f"Split into {len(splits.development.labels):,} development and {len(splits.test.labels):,} test rows")
    return splits


@task(cache_policy=NO_CACHE, persist_result=False)
def compare(splits: Splits, baseline: Baseline, outcomes: Sequence[Candidate | Skipped]) -> Decision:
    decision = decide(splits, baseline, outcomes)
    progress(f"Chose {decision.result['selected']} and assessed it on the test rows")
    return decision
