"""Send the data-arrived event, once it is sure that something will act on it."""

import json
import re
from pathlib import Path

from prefect import get_client

from fairness.config.schema import NAME_PATTERN
from fairness.data.reading.sources import describe_source, expand_source, is_url
from fairness.errors import InputError
from tasks.orchestration.events import DATA_ARRIVED, audit_deployment, data_named_by, emit
from tasks.system.faults import ServiceError


def announce_data(name: str, data: str) -> str:
    """Tell the deployment of `name` that `data` has arrived, and return the source as it was sent."""
    if describe_source(data) != data:
        raise InputError(
            "Prefect stores and shows events, so this URL may hold no login or query string. Give the credentials "
            "to the machine that audits, in its environment."
        )
    if not is_url(data):
        expand_source(data)  # a mistyped path is better refused here than in a run that nobody watches
        data = str(Path(data).expanduser().absolute())
    payload = {"data": data}
    data_named_by(json.dumps(payload))
    deployment = audit_deployment(name) if re.fullmatch(NAME_PATTERN, name) else None
    if deployment is None:
        raise ServiceError(f"Nothing is listening for {name!r}. Check the name, and serve or deploy its config.")
    if deployment.status != "READY" and not _has_worker(deployment.work_pool_name):
        raise ServiceError(f"Nothing is listening for {name!r}: it is deployed, but no worker is running. Start one.")
    emit(DATA_ARRIVED, name, payload)
    return data


def _has_worker(pool: str | None) -> bool:
    """A new deployment is not ready until a worker's next poll."""
    if pool is None:
        return False
    with get_client(sync_client=True) as client:
        return any(worker.status == "ONLINE" for worker in client.read_workers_for_work_pool(pool))
