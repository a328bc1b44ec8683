"""Read a flow's data, with retries for a source that may come back."""

from collections.abc import Callable
from functools import partial
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from fairness.config.schema import Config
from fairness.data.reading import SourceUnavailableError, Table, describe_source
from fairness.data.roles import read_data
from tasks.system.faults import ServiceError, retry_delays
from tasks.system.progress import progress

_withheld: dict[str, str] = {}


def as_parameter(source: str | None) -> str | None:
    """Prefect stores and shows a flow's parameters, so a URL's credentials stay behind in this process."""
    if source is None:
        return None
    shown = describe_source(source)
    _withheld[shown] = source
    return shown


def from_parameter(source: str | None) -> str | None:
    return source and _withheld.pop(source, source)


def read_source(config: Config, reader: Callable[[], Table] | None = None) -> Table:
    delays = retry_delays()
    patient = read.with_options(retries=len(delays), retry_delay_seconds=delays or 0)
    try:
        return patient(reader or partial(read_data, config.data))
    except SourceUnavailableError as error:
        raise ServiceError(str(error)) from None


def _may_pass(_task: Any, _run: Any, state: Any) -> bool:
    if passing := isinstance(state.data, SourceUnavailableError):
        progress("The data source does not answer")
    return passing


@task(cache_policy=NO_CACHE, persist_result=False, retry_condition_fn=_may_pass)
def read(reader: Callable[[], Table]) -> Table:
    table = reader()
    progress(f"Read {len(table.frame):,} rows and {table.frame.shape[1]} columns")
    return table
