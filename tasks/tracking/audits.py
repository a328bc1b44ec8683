"""Find finished audits in MLflow."""

import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from fairness.config.schema import NAME_PATTERN
from fairness.errors import InputError
from fairness.results.audit import AuditResult
from fairness.results.base import FORMAT
from tasks.tracking.client import KIND_TAG, find_runs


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
    runs = find_runs(client, experiment, "audit", "FINISHED", most=1)
    if not runs:
        raise InputError("No audit of this model has finished. Run `evenhand audit` first.")
    return load_audit(client, runs[0].info.run_id)


def chosen_audit(client: MlflowClient, experiment: str, run_id: str) -> Audit:
    """Load the finished audit that a user named by its id, or by the id's first eight characters or more."""
    if re.fullmatch("[0-9a-f]{8,31}", run_id):  # as `compare` prints it
        finished = (run.info.run_id for run in find_runs(client, experiment, "audit", "FINISHED"))
        if len(found := [each for each in finished if each.startswith(run_id)]) == 1:
            run_id = found[0]
    try:
        run = client.get_run(run_id) if re.fullmatch("[0-9a-f]{32}", run_id) else None
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        run = None
    if run is None or run.info.lifecycle_stage != "active":
        problem = "does not exist"
    elif run.info.experiment_id != experiment:
        problem = "belongs to another model"
    elif run.data.tags.get(KIND_TAG) != "audit":
        problem = "is not an audit (only an audit's winner can be promoted)"
    elif run.info.status != "FINISHED":
        problem = f"has not finished (it is {run.info.status})"
    else:
        return load_audit(client, run_id)
    raise InputError(f"The run {run_id[:40]!r} {problem}. Give the run_id from a finished audit's result.json.")


def load_audit(client: MlflowClient, run_id: str) -> Audit:
    """Load an audit's result.json from its run."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            run = client.get_run(run_id)
            result = json.loads(Path(client.download_artifacts(run_id, "result.json", scratch)).read_bytes())
        except (MlflowException, FileNotFoundError, ValueError):
            raise InputError(
                f"The result.json of the audit {run_id} cannot be read from MLflow. Restore the run and its "
                "artifacts, or run a new audit."
            ) from None
    if result["format"] > FORMAT:
        raise InputError(f"The audit {run_id} was made by a later release. Upgrade Evenhand.")
    return Audit(run_id, run.info.experiment_id, run.info.start_time, AuditResult.model_validate(result))
