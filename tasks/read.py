"""The read stage: fetch a table, with retries for a source that may come back."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from tenacity import retry_if_exception_type

from fairness.auditing import roles
from fairness.config.schema import Config, DataConfig
from fairness.data.reading import SourceUnavailableError, Table
from fairness.data.reading.formats import ColumnFormat
from fairness.model.served import Model
from fairness.monitoring import reading
from tasks.stage import stage
from tasks.system.faults import ServiceError, retry_delays, retry_policy
from tasks.system.progress import progress

T = TypeVar("T")


@stage("Reading the data")
def read_data(data: DataConfig) -> Table:
    """Read the table that a config's `data` section names.

    Raises `InputError` for bad data at once, and `ServiceError` if the source is still unavailable after
    EVENHAND_RETRY_SECONDS.
    """
    return _fetch(partial(roles.read_data, data))


@stage("Looking at the batch")
def read_columns(data: DataConfig, decision: str) -> list[str]:
    """Return the columns of a batch that has decisions in the column `decision`, for `open_champion`."""
    return _retried(partial(reading.batch_columns, data, decision))


@stage("Reading the batch")
def read_batch(
    data: DataConfig,
    model: Model | None,
    decision: str | None = None,
    time_format: ColumnFormat | None = None,
    version: str | None = None,
    people: Table | None = None,
) -> Table:
    """Read the batch that `data` names, with each column as `model` read it in training, and with retries.

    `decision` names a column of decisions, of which those with another `model_version` than `version` are left out.
    `time_format` is how training read `data.time`. `people`, from `read_people`, is joined by id.
    """
    return _fetch(partial(reading.read_batch, data, model, decision, time_format, version, people))


@stage("Reading the groups")
def read_people(source: str, config: Config, model: Model | None = None) -> Table:
    """Read the id, and any sensitive columns, strata and weight of `config`, from a file, folder, glob or URL."""
    return _fetch(partial(reading.read_people, source, config, model))


@stage("Reading the labels")
def read_labels(source: str, data: DataConfig) -> Table:
    """Read outcomes that came later: the id and the label that `data` names, from a file, folder, glob or URL."""
    return _fetch(partial(reading.read_outcomes, source, data))


def _fetch(read: Callable[[], Table]) -> Table:
    table = _retried(read)
    progress(f"Read {len(table.frame):,} rows and {table.frame.shape[1]} columns")
    return table


def _retried(read: Callable[[], T]) -> T:
    policy = retry_policy(retry_delays()).copy(
        retry=retry_if_exception_type(SourceUnavailableError),
        after=lambda _: progress("The data source does not answer"),
    )
    try:
        return policy(read)
    except SourceUnavailableError as error:
        raise ServiceError(str(error)) from None
