"""The audit's computing steps as Prefect tasks.

None is cached by Prefect's default key, which hashes whole tables and misses changes in called functions.
"""

from collections.abc import Sequence
from typing import Any, TypeVar, cast

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.utilities.annotations import quote
from threadpoolctl import threadpool_limits

from fairness.config.schema import Config
from fairness.data.reading import Table
from fairness.data.roles import read_data
from fairness.decision import Decision, decide
from fairness.errors import InputError
from fairness.mitigation.methods import Skipped, run_method
from fairness.preparation import Splits, prepare
from fairness.training import Baseline, Candidate, Development, train_baseline
from tasks.progress import progress
from tasks.validation import validate_table

T = TypeVar("T")


def as_is(argument: T) -> T:
    """Stops Prefect from walking through a task's argument, table by table, in search of futures."""
    return cast(T, quote(argument))


@task(cache_policy=NO_CACHE)
def read(config: Config) -> Table:
    table = read_data(config.data)
    progress(f"Read {len(table.frame):,} rows and {table.frame.shape[1]} columns")
    return table


@task(cache_policy=NO_CACHE)
def validate(table: Table, config: Config) -> dict[str, Any]:
    validation = validate_table(table, config)
    passed = sum(check["success"] for check in validation["checks"])
    progress(f"Validated: {passed} of {len(validation['checks'])} expectations hold")
    return validation


@task(cache_policy=NO_CACHE)
def split(table: Table, config: Config) -> Splits:
    splits = prepare(table, config)
    progress(f"Split into {len(splits.development.labels):,} development and {len(splits.test.labels):,} test rows")
    return splits


@task(cache_policy=NO_CACHE)
def train(development: Development) -> Baseline:
    _one_blas_thread()
    try:
        baseline = train_baseline(development)
    except (ValueError, TypeError) as error:
        cause = str(error).partition("\n")[0][:300]
        raise InputError(f"The model cannot be trained: {cause} Check model.kind and model.params.") from error
    progress("Trained the baseline")
    return baseline


@task(cache_policy=NO_CACHE, task_run_name="mitigate-{method}")
def mitigate(method: str, development: Development, baseline: Baseline) -> Candidate | Skipped:
    _one_blas_thread()
    outcome = run_method(method, development, baseline)
    progress(f"{outcome.status.capitalize()}: {method}" if isinstance(outcome, Skipped) else f"Mitigated with {method}")
    return outcome


@task(cache_policy=NO_CACHE)
def compare(splits: Splits, baseline: Baseline, outcomes: Sequence[Candidate | Skipped]) -> Decision:
    decision = decide(splits, baseline, outcomes)
    progress(f"Chose {decision.result['selected']} and assessed it on the test rows")
    return decision


def _one_blas_thread() -> None:
    """For the whole process and for good, since tasks overlap: sums then add up alike on any machine."""
    threadpool_limits(1, user_api="blas")
