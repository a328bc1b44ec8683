"""The read stage: fetch a table, with retries for a source that may come back."""

from collections.abc import Callable
from functools import partial

from tenacity import retry_if_exception_type

from fairness.auditing import roles
from fairness.config.schema import DataConfig
from fairness.data.reading import SourceUnavailableError, Table
from fairness.data.reading.formats import ColumnFormat
from fairness.model.served import Model
from fairness.monitoring import batch
from tasks.stage import stage
from tasks.system.faults import ServiceError, retry_delays, retry_policy
from tasks.system.progress import progress


@stage("Reading the data")
def read_data(data: DataConfig) -> Table:
    """Read the table that a config's `data` section names.

    Raises `InputError` for bad data at once, and `ServiceError` if the source is still unavailable after
    EVENHAND_RETRY_SECONDS.
    """
    return _fetch(partial(roles.read_data, data))


@stage("Reading the batch")
def read_batch(
    data: DataConfig, model: Model, decision: str | None = None, time_format: ColumnFormat | None = None
) -> Table:
    """Read the batch that `data` names, with each column as `model` read it in training, and with retries.

    `decision` names a further column that it must have. `time_format` is how training read `data.time`.
    """
    return _fetch(partial(batch.read_batch, data, model, decision, time_format))


@stage("Reading the labels")
def read_labels(source: str, data: DataConfig) -> Table:
    """Read outcomes that came later: the id and the label that `data` names, from a file, folder, glob or URL."""
    return _fetch(partial(batch.read_outcomes, source, data))


def _fetch(read: Callable[[], Table]) -> Table:
    policy = retry_policy(retry_delays()).copy(
        retry=retry_if_exception_type(SourceUnavailableError),
        after=lambda _: progress("The data source does not answer"),
    )
    try:
        table = policy(read)
    except SourceUnavailableError as error:
        raise ServiceError(str(error)) from None
    progress(f"Read {len(table.frame):,} rows and {table.frame.shape[1]} columns")
    return table
