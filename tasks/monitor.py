"""The monitor's steps: open the champion, assess a batch, record it, and raise the alarm."""

import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Run
from prefect import task
from prefect.cache_policies import NO_CACHE

from fairness.config.loading import load_config
from fairness.config.schema import Config
from fairness.data.reading import Table, describe_source
from fairness.data.reading.sources import is_url
from fairness.errors import InputError
from fairness.lifecycle.monitoring import assess_batch
from fairness.model.served import Model
from fairness.results.audit import FORMAT, Result
from fairness.results.metric_keys import MOST_GROUPS_LOGGED, assessment_metrics, key_part
from tasks.orchestration.events import AUDIT_REQUESTED, BREACHED, announce, audit_deployment, emit
from tasks.system.outputs import write_outputs
from tasks.system.progress import progress
from tasks.tracking.champion import audit_of
from tasks.tracking.client import KIND_TAG, find_runs, log_series, set_tags
from tasks.tracking.models import open_model, trusted_types
from tasks.tracking.recording import public_config, versions
from tasks.tracking.registry import Registry, fitted

SERIES_KIND = "monitor-series"
REQUESTED_TAG = "evenhand.audit_requested_at"


@dataclass(frozen=True)
class Champion:
    version: str
    uri: str
    model: Model
    audit: Result


def batch_config(path: str, data: str | None) -> Config:
    """The config, with the batch in place of the training data."""
    config = load_config(path, data)
    operations = config.operations
    if data:
        return config
    if query := operations.monitor_query:
        return config.model_copy(update={"data": config.data.model_copy(update={"path": "", "query": query})})
    if not (batch := operations.monitor_data):
        raise InputError(f"{path} names no batch to monitor. Set operations.monitor_data or monitor_query.")
    return load_config(path, batch if is_url(batch) else str(Path(path).parent / Path(batch).expanduser()))


def open_champion(client: MlflowClient, config: Config) -> Champion:
    """By its number, so that a promotion meanwhile cannot mix two versions."""
    registry = Registry(client, config.name)
    if (version := registry.champion()) is None:
        raise InputError(f"{config.name!r} has no champion to monitor. Run `evenhand audit CONFIG --promote` first.")
    uri, audit = registry.uri(version), audit_of(registry, version)
    return Champion(str(version.version), uri, open_model(uri, trusted_types(config.model)), audit.result)


@task(cache_policy=NO_CACHE, persist_result=False)
def assess(table: Table, config: Config, champion: Champion, run_id: str) -> dict[str, Any]:
    found = assess_batch(table.frame, config, champion.model, champion.audit)
    from tasks.validation.batch import validate_batch  # late: Great Expectations takes seconds to load

    validation = validate_batch(table, config, champion.model, champion.audit)
    progress(f"Assessed version {champion.version} on the batch")
    source = describe_source(config.data.path, config.data)
    return {
        "format": FORMAT,
        "kind": "monitor",
        "name": config.name,
        "task": config.task,
        "run_id": run_id,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "model_uri": champion.uri,
        "model_version": champion.version,
        "audit_run_id": champion.audit["run_id"],
        **found,
        "summary": found["summary"] + validation["errors"][:5],
        "notes": found["notes"] + validation["warnings"],
        "validation": validation,
        "data": {"source": source, "rows": len(table.frame), "repairs": list(table.repairs)},
        "config": public_config(config),
        "versions": versions(),
    }


def series_run(client: MlflowClient, experiment: str) -> Run:
    """The one run of a model whose metrics get a step for each batch. Call it under the monitor's lock."""
    if found := find_runs(client, experiment, SERIES_KIND, "FINISHED") or find_runs(
        client, experiment, SERIES_KIND, "RUNNING"
    ):
        run = found[0]
    else:
        run = client.create_run(experiment, tags={KIND_TAG: SERIES_KIND}, run_name="monitoring")
    client.set_terminated(run.info.run_id)
    return run


@task(cache_policy=NO_CACHE, persist_result=False)
def record_batch(client: MlflowClient, series: Run, result: Mapping[str, Any]) -> None:
    run_id, step = result["run_id"], int(series.data.metrics.get("batch", -1)) + 1
    shifts = sorted(result["shifts"], key=lambda shift: -shift["training_share"])[:MOST_GROUPS_LOGGED]
    metrics = {
        "batch": step,
        "rows": result["data"]["rows"],
        "breach": int(result["breach"]),
        "model_version": int(result["model_version"]),
        "shifted_groups": sum(shift["shifted"] for shift in result["shifts"]),
        "failed_expectations": sum(not check["success"] for check in result["validation"]["checks"]),
        **result["scores"],
        **assessment_metrics(result["assessment"]),
        **{f"group/{key_part(each['by'])}/{key_part(each['group'])}/share": each["share"] for each in shifts},
    }
    with tempfile.TemporaryDirectory() as scratch:
        write_outputs(result, Path(scratch))
        client.log_artifacts(run_id, scratch)
    for target in (run_id, series.info.run_id):
        log_series(client, target, {key: [value] for key, value in metrics.items()}, step)
    tags = {
        "mlflow.parentRunId": series.info.run_id,
        "mlflow.runName": f"batch-{step}",
        "verdict": result["verdict"],
        "model_version": result["model_version"],
    }
    set_tags(client, run_id, tags)


def raise_alarm(client: MlflowClient, series: Run, config: Config, result: Mapping[str, Any]) -> None:
    """Every breach is announced. It asks for an audit only once per cool-down, which is kept in MLflow."""
    payload = {
        "name": config.name,
        "version": result["model_version"],
        "model_uri": result["model_uri"],
        "run_id": result["run_id"],
        "data": result["data"]["source"],
        "reasons": fitted(tuple(result["summary"])),
    }
    hours = config.operations.cooldown_hours - (time.time() - float(series.data.tags.get(REQUESTED_TAG, 0))) / 3600
    requested = hours <= 0 and audit_deployment(config.name) is not None
    announce(BREACHED, config.name, payload | {"audit_requested": requested}, config.operations.webhook_env)
    if requested:
        emit(AUDIT_REQUESTED, config.name, {"name": config.name, "run_id": result["run_id"]})
        set_tags(client, series.info.run_id, {REQUESTED_TAG: str(time.time())})
        progress("Breach: asked for a new audit")
    elif hours > 0:
        progress(f"Breach: no new audit is asked for, since the cool-down has {hours:.1f} hours left")
