"""Load finished audits from MLflow, with the age of their data and the versions that their winners decide like."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from fairness.auditing.artifacts import read_file
from fairness.config.schema import NAME_PATTERN
from fairness.data.reading.sources import last_modified
from fairness.errors import InputError
from fairness.promotion.provenance import DataAge, Provenance
from fairness.results.audit import AuditResult
from fairness.results.base import FORMAT
from tasks.system.faults import retrying
from tasks.tracking.client import KIND_TAG, all_pages, find_runs, read_artifact, set_tags

PROVENANCE_FILE = "provenance.json"
EQUIVALENCE_TAG = "evenhand.decides_like"


@dataclass(frozen=True)
class Audit:
    """A finished audit, as MLflow holds it."""

    run_id: str
    experiment: str
    started: int  # milliseconds; audits of a model never overlap, so this orders them
    result: AuditResult


def known_experiment(client: MlflowClient, name: str) -> str:
    """Return the id of the experiment of `name`, which must exist."""
    # The pattern also keeps quotes out of the filters that the name goes into.
    experiment = client.get_experiment_by_name(name) if re.fullmatch(NAME_PATTERN, name) else None
    if experiment is None or experiment.lifecycle_stage != "active":
        raise InputError(f"There is no audit of {name!r}. Check the name, and EVENHAND_HOME or MLFLOW_TRACKING_URI.")
    return str(experiment.experiment_id)


def latest_audit(client: MlflowClient, experiment: str) -> Audit:
    """Load the latest finished audit, whatever its verdict: an earlier pass says less about today."""
    runs = find_runs(client, experiment, "audit", "FINISHED", limit=1)
    if not runs:
        raise InputError("No audit of this model has finished. Run `evenhand audit` first.")
    return _audit_of(runs[0].info.run_id, runs[0])


def chosen_audit(client: MlflowClient, experiment: str, run_id: str) -> Audit:
    """Load the finished audit that a user named by its id, or by the id's first eight characters or more."""
    if re.fullmatch("[0-9a-f]{8,31}", run_id):  # as `compare` prints it
        finished = (run.info.run_id for run in find_runs(client, experiment, "audit", "FINISHED"))
        if len(found := [each for each in finished if each.startswith(run_id)]) == 1:
            run_id = found[0]
    run = _run_if_any(client, run_id) if re.fullmatch("[0-9a-f]{32}", run_id) else None
    if run is None or run.info.lifecycle_stage != "active":
        problem = "does not exist"
    elif run.info.experiment_id != experiment:
        problem = "belongs to another model"
    elif run.data.tags.get(KIND_TAG) != "audit":
        problem = "is not an audit (only an audit's winner can be promoted)"
    elif run.info.status != "FINISHED":
        problem = f"has not finished (it is {run.info.status})"
    else:
        return _audit_of(run_id, run)
    raise InputError(f"The run {run_id[:40]!r} {problem}. Give the run_id from a finished audit's result.json.")


def load_audit(client: MlflowClient, run_id: str) -> Audit:
    """Load an audit's result.json from its run. `InputError` means that it is lost, and never that MLflow is down."""
    return _audit_of(run_id, _run_if_any(client, run_id))


def _audit_of(run_id: str, run: Run | None) -> Audit:
    content, result = read_file(run.info.artifact_uri, "result.json", retrying) if run else None, None
    with suppress(ValueError):
        result = json.loads(content or b"")
    if run is None or result is None:
        raise InputError(
            f"The result.json of the audit {run_id} cannot be read from MLflow. Restore the run and its "
            "artifacts, or run a new audit."
        )
    if isinstance(result, dict) and result.get("format", FORMAT) > FORMAT:
        raise InputError(f"The audit {run_id} was made by a later release. Upgrade Evenhand.")
    return Audit(run_id, run.info.experiment_id, run.info.start_time, AuditResult.model_validate(result))


def _run_if_any(client: MlflowClient, run_id: str) -> Run | None:
    try:
        return client.get_run(run_id)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None


def log_provenance(client: MlflowClient, run_id: str, provenance: Provenance) -> None:
    """Keep the provenance of an audit's data with its run."""
    client.log_text(run_id, provenance.model_dump_json(), PROVENANCE_FILE)


def load_provenance(client: MlflowClient, audit: Audit) -> Provenance:
    """Return the provenance of an audit's data. Where none was kept, its files tell their age if they are unchanged."""
    with suppress(ValueError):
        if content := read_artifact(client, audit.run_id, PROVENANCE_FILE):
            return Provenance.model_validate_json(content)
    source = audit.result.data.source
    modified = last_modified(source) if Path(source).is_absolute() else None
    return Provenance(modified=modified if modified and modified * 1000 <= audit.started else None)


def data_age(client: MlflowClient, audit: Audit) -> DataAge:
    """Return all that is known of how old an audit's data is."""
    data = audit.result.data
    same = all_pages(partial(client.search_runs, [audit.experiment], f"tags.`data.digest` = '{data.digest}'"))
    first = min([audit.started, *(run.info.start_time for run in same)])
    return DataAge(data.digest, data.source, first, load_provenance(client, audit))


def log_equivalence(client: MlflowClient, run_id: str, alike: dict[str, bool]) -> None:
    """Note, for each version that an audit's winner was compared with, whether the two decide alike."""
    set_tags(client, run_id, {EQUIVALENCE_TAG: json.dumps(alike)})


def load_equivalence(client: MlflowClient, run_id: str) -> dict[str, bool]:
    """Return what `log_equivalence` noted."""
    return dict(json.loads(client.get_run(run_id).data.tags.get(EQUIVALENCE_TAG, "{}")))
