"""The record stage: log an audit to MLflow, announce it, write its files, and read recorded audits back."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from prefect.runtime import flow_run

from fairness.config.operations import OperationsConfig
from fairness.config.schema import Config, ModelConfig
from fairness.errors import InputError
from fairness.lifecycle.history import History, compare_runs
from fairness.results.audit import AuditResult
from fairness.results.comparison import Comparison
from fairness.results.monitor import MonitorResult
from tasks.orchestration.artifacts import publish_verdict
from tasks.orchestration.events import AUDIT_BROKE, AUDIT_ENDED, announce
from tasks.stage import stage
from tasks.system.faults import best_effort
from tasks.system.outputs import write_comparison, write_outputs
from tasks.system.progress import progress
from tasks.tracking.history import read_history
from tasks.tracking.recording import log_audit, log_config
from tasks.tracking.runs import OpenRun, exclusive_run


@contextmanager
def audit_run(config: Config) -> Iterator[OpenRun]:
    """Wait for any other audit of this model to end, then keep an MLflow run open for the block.

    The run starts with the config logged, and can be promoted only if the block ends well after `record_audit`.
    If the block raises, that is announced.
    """
    try:
        with exclusive_run(config.name, "audit") as run:
            log_config(run, config)
            yield run
    except Exception as error:
        # Not the message, which may quote a cell of the data.
        problem = "bad input" if isinstance(error, InputError) else type(error).__name__
        payload = {"name": config.name, "problem": problem, "flow_run_id": flow_run.id}
        with best_effort():
            announce(AUDIT_BROKE, config.name, payload, config.operations.webhook_for(AUDIT_BROKE))
        raise


@stage("Logging to MLflow")
def record_audit(run: OpenRun, result: AuditResult, model: ModelConfig, training_key: str | None = None) -> AuditResult:
    """Log an audit's models, figures and report, and return its result with the run ids and model URIs filled in.

    Parameters
    ----------
    run
        From `audit_run`.
    result
        From `choose_winner` or `compare_with_champion`.
    model
        The config's `model` section.
    training_key
        From `tasks.orchestration.cache.training_key`. With it, a later audit of the same data, config and code is
        known as unchanged.
    """
    recorded = log_audit(run, result.but(training_key=training_key), model)
    progress(f"Logged {sum(each.model_uri is not None for each in recorded.candidates)} models to MLflow")
    return recorded


@stage("Announcing the verdict")
def announce_audit(run: OpenRun, result: AuditResult) -> None:
    """Show the verdict in Prefect's UI and send its event.

    Call it after the block of `audit_run`: the event may start a promotion at once.
    """
    assessments = {}
    for candidate in result.candidates:
        title = f"{candidate.name} (selected)" if candidate.name == result.selected else candidate.name
        assessments[title] = candidate.assessment
    publish_verdict("audit", result.name, result.summary, assessments, run.url)
    event = AUDIT_ENDED[result.verdict]
    operations = OperationsConfig.model_validate(result.config.get("operations", {}))
    announce(event, result.name, verdict_payload(result), operations.webhook_for(event))


def verdict_payload(result: AuditResult) -> Mapping[str, object]:
    """Return what the events about an audit say of it."""
    return result.model_dump(include={"name", "run_id", "verdict", "selected", "promotable", "model_uri"})


@stage("Writing the report")
def save_result(result: AuditResult | MonitorResult | Comparison, folder: str | Path) -> None:
    """Write result.json and report.html to a folder, or for a comparison comparison.json and comparison.html."""
    if isinstance(result, Comparison):
        write_comparison(result, Path(folder))
    else:
        write_outputs(result, Path(folder))


@stage("Reading the recorded audits")
def read_audits(name: str, last: int = 20, between: Sequence[str] = ()) -> History:
    """Read the `last` audits of `name` from MLflow, with the champion's and the two named in `between`."""
    return read_history(name, last, between)


@stage("Comparing the audits")
def compare_audits(history: History) -> Comparison:
    """Set audits side by side, and warn where their figures cannot be compared."""
    comparison = compare_runs(history)
    for warning in comparison.warnings:
        progress(warning)
    return comparison
