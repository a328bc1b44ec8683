"""The monitor stage: open the champion, assess a batch, raise the alarm, and record the batch."""

import tempfile
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from fairness.config.loading import load_config
from fairness.config.schema import Config, ModelConfig, OperationsConfig
from fairness.data.features import UnknownValuesWarning
from fairness.data.reading import Table
from fairness.data.reading.sources import is_url
from fairness.errors import InputError
from fairness.monitoring import monitor as monitoring
from fairness.monitoring.monitor import BatchFindings, Watched
from fairness.monitoring.reading import needs_model
from fairness.monitoring.sequential_test import Ledger
from fairness.results.metric_keys import MOST_GROUPS_LOGGED, assessment_metrics, key_part
from fairness.results.monitor import MonitorResult
from fairness.results.monitor_wording import describe_drop
from fairness.results.suppression import suppressed
from fairness.results.validation import Validation
from tasks.orchestration.events import ACCURACY_DROPPED, AUDIT_REQUESTED, BREACHED, announce, audit_deployment, emit
from tasks.orchestration.flow_runs import publish_verdict
from tasks.stage import stage
from tasks.system.outputs import write_outputs
from tasks.system.progress import collected_warnings, progress
from tasks.tracking.audits import load_provenance
from tasks.tracking.client import connect, log_series, set_tags
from tasks.tracking.models import open_model, trusted_types
from tasks.tracking.monitor_state import load_ledger, save_ledger, series_run
from tasks.tracking.registry import Registry, truncate_reasons
from tasks.tracking.runs import OpenRun, exclusive_run
from tasks.tracking.status import JUDGED_TAG

REQUESTED_TAG = "evenhand.audit_requested_at"


def batch_config(
    path: str, data: str | None = None, labels: str | None = None, decision: str | None = None, join: str | None = None
) -> Config:
    """Load the config at `path` with a batch in place of its training data.

    `data`, `labels`, `decision` and `join` replace the keys in `operations` that have those names after `monitor_`.
    """
    config = load_config(path, data)
    operations = config.operations

    def beside_config(source: str) -> str:
        return source if is_url(source) else str(Path(path).parent / Path(source).expanduser())

    if not data and operations.monitor_query:
        source = config.data.model_copy(update={"path": "", "query": operations.monitor_query})
        config = config.model_copy(update={"data": source})
    elif not data and operations.monitor_data:
        config = load_config(path, beside_config(operations.monitor_data))
    elif not data:
        raise InputError(f"{path} names no batch to monitor. Set operations.monitor_data or monitor_query.")
    if not labels and operations.monitor_labels:
        labels = beside_config(operations.monitor_labels)
    if not join and operations.monitor_join:
        join = beside_config(operations.monitor_join)
    columns = {
        "monitor_labels": labels,
        "monitor_join": join,
        "monitor_decision": decision or operations.monitor_decision,
    }
    return config.model_copy(update={"operations": operations.model_copy(update=columns)})


def monitor_run(name: str) -> AbstractContextManager[OpenRun]:
    """Wait for any other monitor of `name` to end, and open the MLflow run of one batch."""
    return exclusive_run(name, "monitor")


@stage("Opening the champion")
def open_champion(
    name: str, model: ModelConfig | None = None, decision: str | None = None, columns: Sequence[str] = ()
) -> Watched:
    """Load the champion of `name` and its audit. `model` is a config's section, for the types that it trusts.

    For a batch with a `decision` column, the model is loaded only if its `columns`, from `read_columns`, have features.
    """
    registry = Registry(connect(create=False), name)
    if (version := registry.champion()) is None:
        raise InputError(f"{name!r} has no champion to monitor. Run `evenhand audit CONFIG --promote` first.")
    # By its number, so that a promotion meanwhile cannot mix two versions.
    uri, audit = registry.uri(version), registry.audit_of(version)
    entries = [each.id for each in registry.history(version.version) if each.decision in ("promoted", "restored")]
    is_needed = not decision or needs_model(columns, decision, audit.result)
    loaded = open_model(uri, trusted_types(model)) if is_needed else None
    provenance = load_provenance(registry.client, audit)
    return Watched(str(version.version), uri, loaded, audit.result, "".join(entries[-1:]), provenance)


@stage("Assessing the champion")
def assess_batch(table: Table, config: Config, champion: Watched, labels: Table | None = None) -> BatchFindings:
    """Judge the decisions on a batch by the limits of `config`, and look for shifts in group shares.

    `labels` are outcomes that came later, from `read_labels`.
    """
    with collected_warnings(UnknownValuesWarning) as warnings:
        findings = monitoring.assess_batch(table, config, champion.model, champion.audit, labels)
    progress(f"Assessed version {champion.version} on the batch")
    return replace(findings, notes=findings.notes + warnings)


@stage("Adding up the evidence")
def weigh_batch(run: OpenRun, config: Config, champion: Watched, findings: BatchFindings) -> Ledger:
    """Add a batch's new rows to the evidence of the earlier ones. Nothing is stored until `record_batch`."""
    return monitoring.weigh_batch(load_ledger(run, config.operations.monitor_decision), findings, config, champion)


@stage("Summarising the batch")
def summarise_batch(
    run: OpenRun, config: Config, champion: Watched, findings: BatchFindings, ledger: Ledger, validation: Validation
) -> MonitorResult:
    """Put a batch's findings, the evidence and the validation together as the result of `run`."""
    return monitoring.monitor_result(findings, ledger, validation, champion, config, run.run_id)


@stage("Raising the alarm")
def raise_alarm(run: OpenRun, result: MonitorResult, operations: OperationsConfig) -> None:
    """Announce a breach or a drop in accuracy, if there is one and the batch had anything new.

    A breach asks a deployment for a new audit, unless one was asked for within the cool-down.
    """
    result = suppressed(result)
    evidence = result.evidence
    about = {"name": result.name, "version": result.model_version, "model_uri": result.model_uri}
    about |= {"run_id": result.run_id, "data": result.data.source}
    if evidence and evidence.new_labels and evidence.accuracy and evidence.accuracy.dropped:
        payload = {**about, "reasons": [describe_drop(evidence.accuracy)]}
        announce(ACCURACY_DROPPED, result.name, payload, operations.webhook_for(ACCURACY_DROPPED))
    if not result.breach:
        return
    if evidence and evidence.horizon > 1 and not evidence.has_news:
        progress("The breach stands, and is not announced again: the batch has nothing new")
        return
    series = series_run(run)
    hours_since = (time.time() - float(series.data.tags.get(REQUESTED_TAG, 0))) / 3600
    hours_left = operations.cooldown_hours - hours_since
    requested = hours_left <= 0 and audit_deployment(result.name) is not None
    breach = {**about, "reasons": truncate_reasons(result.summary), "audit_requested": requested}
    announce(BREACHED, result.name, breach, operations.webhook_env)
    if requested:
        emit(AUDIT_REQUESTED, result.name, {"name": result.name, "run_id": result.run_id})
        set_tags(run.client, series.info.run_id, {REQUESTED_TAG: str(time.time())})
        progress("Breach: asked for a new audit")
    elif hours_left > 0:
        progress(f"Breach: no new audit is asked for, since the cool-down has {hours_left:.1f} hours left")


@stage("Recording the batch")
def record_batch(run: OpenRun, result: MonitorResult, ledger: Ledger) -> None:
    """Log a batch's result to its own MLflow run and as the next step of the model's series, and store the evidence.

    The evidence comes last, so the rows of a run that was killed are still new to the next.
    """
    series, result = series_run(run), suppressed(result)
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
        **({JUDGED_TAG: result.decision_column} if result.decision_column else {}),
    }
    set_tags(run.client, run.run_id, tags)
    save_ledger(run, result.decision_column, ledger.but(evidence=result.evidence))


@stage("Publishing the verdict")
def publish_batch(run: OpenRun, result: MonitorResult) -> None:
    """Show a batch's verdict and findings in Prefect's UI."""
    result = suppressed(result)
    assessments = {f"version {result.model_version}": result.assessment}
    publish_verdict("monitor", result.name, result.summary, assessments, run.url)


def _batch_metrics(result: MonitorResult) -> dict[str, float]:
    largest = sorted(result.shifts, key=lambda shift: -shift.training_share)[:MOST_GROUPS_LOGGED]
    evidence = result.evidence
    added_up = evidence.model_dump(include={"alarm_line", "new_rows", "new_labels"}) if evidence else {}
    return {
        **added_up,
        "evidence": evidence.value if evidence else 0.0,
        "accuracy_dropped": int(result.accuracy_dropped),
        "rows": result.data.rows,
        "other_versions": result.data.other_versions,
        **({"unmatched_rows": result.join.unmatched} if result.join else {}),
        "breach": int(result.breach),
        "model_version": int(result.model_version),
        "shifted_groups": sum(shift.shifted for shift in result.shifts),
        "failed_expectations": sum(not check.success for check in result.validation.checks),
        **result.scores.to_dict(),
        **assessment_metrics(result.assessment),
        **{f"group/{key_part(shift.by)}/{key_part(shift.group)}/share": shift.share for shift in largest},
    }
