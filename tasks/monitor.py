"""The monitor stage: open the champion, assess a batch, raise the alarm, and record the batch."""

import tempfile
import time
from contextlib import AbstractContextManager
from pathlib import Path

from mlflow.entities import Run

from fairness.config.loading import load_config
from fairness.config.operations import OperationsConfig
from fairness.config.schema import Config, ModelConfig
from fairness.data.reading import Table
from fairness.data.reading.sources import is_url
from fairness.errors import InputError
from fairness.lifecycle import monitoring
from fairness.lifecycle.champion import Champion
from fairness.lifecycle.monitoring import BatchFindings
from fairness.results.metric_keys import MOST_GROUPS_LOGGED, assessment_metrics, key_part
from fairness.results.monitor import MonitorResult
from fairness.results.validation import Validation
from tasks.orchestration.artifacts import publish_verdict
from tasks.orchestration.events import AUDIT_REQUESTED, BREACHED, announce, audit_deployment, emit
from tasks.stage import stage
from tasks.system.outputs import write_outputs
from tasks.system.progress import progress
from tasks.tracking.client import KIND_TAG, connect, find_runs, log_series, set_tags
from tasks.tracking.models import open_model, trusted_types
from tasks.tracking.registry import Registry, fitted
from tasks.tracking.runs import OpenRun, exclusive_run

SERIES_KIND = "monitor-series"
REQUESTED_TAG = "evenhand.audit_requested_at"


def batch_config(path: str, data: str | None = None) -> Config:
    """Load the config at `path` with a batch in place of its training data: `data`, or the one in `operations`."""
    config = load_config(path, data)
    operations = config.operations
    if data:
        return config
    if query := operations.monitor_query:
        return config.model_copy(update={"data": config.data.model_copy(update={"path": "", "query": query})})
    if not (batch := operations.monitor_data):
        raise InputError(f"{path} names no batch to monitor. Set operations.monitor_data or monitor_query.")
    return load_config(path, batch if is_url(batch) else str(Path(path).parent / Path(batch).expanduser()))


def monitor_run(name: str) -> AbstractContextManager[OpenRun]:
    """Wait for any other monitor of `name` to end, and open the MLflow run of one batch."""
    return exclusive_run(name, "monitor")


@stage("Opening the champion")
def open_champion(name: str, model: ModelConfig | None = None) -> Champion:
    """Load the champion of `name` and its audit. `model` is a config's section, for the types that it trusts."""
    registry = Registry(connect(create=False), name)
    if (version := registry.champion()) is None:
        raise InputError(f"{name!r} has no champion to monitor. Run `evenhand audit CONFIG --promote` first.")
    # By its number, so that a promotion meanwhile cannot mix two versions.
    uri, audit = registry.uri(version), registry.audit_of(version)
    return Champion(str(version.version), uri, open_model(uri, trusted_types(model)), audit.result)


@stage("Assessing the champion")
def assess_batch(table: Table, config: Config, champion: Champion) -> BatchFindings:
    """Judge the champion's decisions on a batch by the limits of `config`, and look for shifts in group shares."""
    findings = monitoring.assess_batch(table, config, champion.model, champion.audit)
    progress(f"Assessed version {champion.version} on the batch")
    return findings


@stage("Summarising the batch")
def summarise_batch(
    run: OpenRun, config: Config, champion: Champion, findings: BatchFindings, validation: Validation
) -> MonitorResult:
    """Put a batch's findings and validation together as the result of `run`."""
    return monitoring.monitor_result(findings, validation, champion, config, run.run_id)


@stage("Raising the alarm")
def raise_alarm(run: OpenRun, result: MonitorResult, operations: OperationsConfig) -> None:
    """Announce a breach, and ask a deployment for a new audit unless one was asked for within the cool-down."""
    series = _series_run(run)
    hours_since = (time.time() - float(series.data.tags.get(REQUESTED_TAG, 0))) / 3600
    hours_left = operations.cooldown_hours - hours_since
    requested = hours_left <= 0 and audit_deployment(result.name) is not None
    payload = {
        "name": result.name,
        "version": result.model_version,
        "model_uri": result.model_uri,
        "run_id": result.run_id,
        "data": result.data.source,
        "reasons": fitted(result.summary),
        "audit_requested": requested,
    }
    announce(BREACHED, result.name, payload, operations.webhook_env)
    if requested:
        emit(AUDIT_REQUESTED, result.name, {"name": result.name, "run_id": result.run_id})
        set_tags(run.client, series.info.run_id, {REQUESTED_TAG: str(time.time())})
        progress("Breach: asked for a new audit")
    elif hours_left > 0:
        progress(f"Breach: no new audit is asked for, since the cool-down has {hours_left:.1f} hours left")


@stage("Recording the batch")
def record_batch(run: OpenRun, result: MonitorResult) -> None:
    """Log a batch's result to its own MLflow run, and as the next step of the model's series."""
    series = _series_run(run)
    step = int(series.data.metrics.get("batch", -1)) + 1
    with tempfile.TemporaryDirectory() as scratch:
        write_outputs(result, Path(scratch))
        run.client.log_artifacts(run.run_id, scratch)
    metrics = {"batch": step, **_batch_metrics(result)}
    for target in (run.run_id, series.info.run_id):
        log_series(run.client, target, {key: [value] for key, value in metrics.items()}, step)
    tags = {
        "mlflow.parentRunId": series.info.run_id,
        "mlflow.runName": f"batch-{step}",
        "verdict": result.verdict,
        "model_version": result.model_version,
    }
    set_tags(run.client, run.run_id, tags)


@stage("Publishing the verdict")
def publish_batch(run: OpenRun, result: MonitorResult) -> None:
    """Show a batch's verdict and findings in Prefect's UI."""
    assessments = {f"version {result.model_version}": result.assessment}
    publish_verdict("monitor", result.name, result.summary, assessments, run.url)


def _batch_metrics(result: MonitorResult) -> dict[str, float]:
    largest = sorted(result.shifts, key=lambda shift: -shift.training_share)[:MOST_GROUPS_LOGGED]
    return {
        "rows": result.data.rows,
        "breach": int(result.breach),
        "model_version": int(result.model_version),
        "shifted_groups": sum(shift.shifted for shift in result.shifts),
        "failed_expectations": sum(not check.success for check in result.validation.checks),
        **result.scores.to_dict(),
        **assessment_metrics(result.assessment),
        **{f"group/{key_part(shift.by)}/{key_part(shift.group)}/share": shift.share for shift in largest},
    }


def _series_run(run: OpenRun) -> Run:
    """The one run of a model whose metrics get a step for each batch. The monitor's lock keeps it single."""
    client, experiment = run.client, run.experiment
    found = find_runs(client, experiment, SERIES_KIND, "FINISHED")
    found = found or find_runs(client, experiment, SERIES_KIND, "RUNNING")
    series = found[0] if found else client.create_run(experiment, tags={KIND_TAG: SERIES_KIND}, run_name="monitoring")
    client.set_terminated(series.info.run_id)
    return series
