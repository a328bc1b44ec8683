"""What an audit's run says of where its winner stands among the others: the age of its data, and its twins."""

import json
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from fairness.data.reading.sources import last_modified
from fairness.lifecycle.provenance import DataAge, Provenance
from tasks.tracking.audits import Audit
from tasks.tracking.client import all_pages, set_tags

PROVENANCE_FILE = "provenance.json"
TWINS_TAG = "evenhand.decides_like"


def log_provenance(client: MlflowClient, run_id: str, provenance: Provenance) -> None:
    """Keep the provenance of an audit's data with its run."""
    client.log_text(run_id, provenance.model_dump_json(), PROVENANCE_FILE)


def load_provenance(client: MlflowClient, audit: Audit) -> Provenance:
    """Return the provenance of an audit's data. Where none was kept, its files tell their age if they are unchanged."""
    with tempfile.TemporaryDirectory() as scratch, suppress(MlflowException, FileNotFoundError, ValueError):
        if any(file.path == PROVENANCE_FILE for file in client.list_artifacts(audit.run_id)):
            file = Path(client.download_artifacts(audit.run_id, PROVENANCE_FILE, scratch))
            return Provenance.model_validate_json(file.read_bytes())
    source = audit.result.data.source
    modified = last_modified(source) if Path(source).is_absolute() else None
    return Provenance(modified=modified if modified and modified * 1000 <= audit.started else None)


def data_age(client: MlflowClient, audit: Audit) -> DataAge:
    """Return all that is known of how old an audit's data is."""
    data = audit.result.data
    same = all_pages(partial(client.search_runs, [audit.experiment], f"tags.`data.digest` = '{data.digest}'"))
    first = min([audit.started, *(run.info.start_time for run in same)])
    return DataAge(data.digest, data.source, first, load_provenance(client, audit))


def log_twins(client: MlflowClient, run_id: str, twins: dict[str, bool]) -> None:
    """Note, for each version that an audit's winner was compared with, whether the two decide alike."""
    set_tags(client, run_id, {TWINS_TAG: json.dumps(twins)})


def load_twins(client: MlflowClient, run_id: str) -> dict[str, bool]:
    """Return what `log_twins` noted."""
    return dict(json.loads(client.get_run(run_id).data.tags.get(TWINS_TAG, "{}")))
