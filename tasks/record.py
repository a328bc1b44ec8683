"""The record stage: log an audit to MLflow, announce it, write its files, and read recorded audits back.

An audit is a parent run, with a child run per candidate that has the same metric keys.
"""

import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from mlflow.entities import Dataset, DatasetInput, InputTag, Param, ViewType
from prefect.runtime import flow_run

from fairness.auditing.settings import public_config, versions
from fairness.config.schema import Config, ModelConfig
from fairness.errors import InputError
from fairness.promotion.history import History, compare_runs
from fairness.results.audit import AuditResult, CandidateResult
from fairness.results.comparison import Comparison
from fairness.results.metric_keys import candidate_metrics, curve_series
from fairness.results.monitor import MonitorResult
from fairness.results.notes import with_warnings
from fairness.results.suppression import suppressed
from tasks.orchestration.events import AUDIT_BROKE, AUDIT_ENDED, announce
from tasks.orchestration.flow_runs import publish_verdict
from tasks.stage import stage
from tasks.system.faults import best_effort, retrying
from tasks.system.outputs import write_comparison, write_outputs
from tasks.system.progress import progress
from tasks.tracking.client import KIND_TAG, all_pages, log_series, set_tags, tracked_run
from tasks.tracking.history import read_history
from tasks.tracking.model_logging import log_model, refuse_stored_rows, storage_warning
from tasks.tracking.registry import TRAINING_TAG
from tasks.tracking.runs import OpenRun, exclusive_run

_MAX_PARAM_CHARACTERS = 6000


@contextmanager
def audit_run(config: Config) -> Iterator[OpenRun]:
    """Wait for any other audit of this model to end, then keep an MLflow run open for the block.

    The run starts with the config logged, and can be promoted only if the block ends well after `record_audit`.
    If the block raises, that is announced.
    """
    try:
        with exclusive_run(config.name, "audit") as run:
            _log_config(run, config)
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
    recorded = _log_audit(run, result.but(training_key=training_key), model)
    progress(f"Logged {sum(each.model_uri is not None for each in recorded.candidates)} models to MLflow")
    return recorded


@stage("Announcing the verdict")
def announce_audit(run: OpenRun, result: AuditResult) -> None:
    """Show the verdict in Prefect's UI and send its event.

    Call it after the block of `audit_run`: the event may start a promotion at once.
    """
    assessments, result = {}, suppressed(result)
    for candidate in result.candidates:
        title = f"{candidate.name} (selected)" if candidate.name == result.selected else candidate.name
        assessments[title] = candidate.assessment
    publish_verdict("audit", result.name, result.summary, assessments, run.url)
    event = AUDIT_ENDED[result.verdict]
    announce(event, result.name, verdict_payload(result), result.settings.operations.webhook_for(event))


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


def _log_config(run: OpenRun, config: Config) -> None:
    """Log the config, without credentials, and the libraries' versions as parameters and as config.yaml."""
    settings = public_config(config)
    flat: dict[str, object] = {f"version.{name}": number for name, number in versions().items()}
    for section, value in settings.items():
        if isinstance(value, dict):
            flat |= {f"{section}.{key}": item for key, item in value.items()}
        else:
            flat[section] = value
    texts = {key: item if isinstance(item, str) else json.dumps(item, ensure_ascii=False) for key, item in flat.items()}
    run.client.log_batch(run.run_id, params=[Param(key, text[:_MAX_PARAM_CHARACTERS]) for key, text in texts.items()])
    run.client.log_dict(run.run_id, settings, "config.yaml")


def _log_audit(run: OpenRun, result: AuditResult, config: ModelConfig) -> AuditResult:
    """Log a result that holds its models, and return it with the fields that come from MLflow filled in."""
    result = result.but(candidates=[_log_candidate(run, result, each, config) for each in result.candidates])
    model_uri, warnings = result.winner.model_uri, []
    audits = 1 + _earlier_audits(run)
    if model_uri is None:
        warnings.append(result.winner.notes[-1])
    elif problem := storage_warning(result.model.rule, config):
        warnings.append(problem)
    if audits > result.planned_audits:
        covered = "one audit" if result.planned_audits == 1 else f"any {result.planned_audits} audits in a row"
        warnings.append(
            f"This is audit {audits} of {result.name!r}, and the confidence covers {covered}: the more audits, the "
            "likelier that one passes by luck. Set planned_audits to the number that it should cover."
        )
    result = with_warnings(result, *warnings).but(
        run_id=run.run_id,
        model_uri=model_uri,
        promotable=result.promotable and model_uri is not None,
        audits_of_test_rows=audits,
    )
    _log_parent(run, suppressed(result))
    return result


def _log_candidate(
    parent: OpenRun, result: AuditResult, candidate: CandidateResult, config: ModelConfig
) -> CandidateResult:
    client, model = parent.client, result.models[candidate.name]
    tags = {
        "mlflow.parentRunId": parent.run_id,
        KIND_TAG: "candidate",
        "verdict": candidate.assessment.verdict,
        "selected": str(candidate.name == result.selected).lower(),
        "pareto": str(candidate.pareto).lower(),
    }
    with tracked_run(client, parent.experiment, candidate.name, tags) as run:
        run_id = run.info.run_id
        try:
            refuse_stored_rows(model.rule, config)
            candidate = candidate.but(model_uri=retrying(partial(log_model, model, candidate.name, run)))
        except InputError as error:
            candidate = candidate.but(notes=[*candidate.notes, f"The model was not logged. {error}"])
        written = suppressed(result).candidate(candidate.name)
        params = [Param("method", candidate.method), Param("sensitive_use", candidate.sensitive_use)]
        client.log_batch(run_id, params=params)
        log_series(client, run_id, {key: [value] for key, value in candidate_metrics(written).items()})
    return candidate.but(run_id=run_id)


def _log_parent(run: OpenRun, result: AuditResult) -> None:
    from fairness.report.figures import save_plots  # late, since only an audit that is logged needs matplotlib

    client, data = run.client, result.data
    series: dict[str, list[float | None]] = {key: [value] for key, value in candidate_metrics(result.winner).items()}
    for curve in result.curves:
        series |= curve_series(curve)
    log_series(client, run.run_id, series)
    source, profile = json.dumps({"uri": data.source}), json.dumps({"num_rows": data.rows})
    dataset = Dataset(result.name, data.digest, "local", source, profile=profile)
    client.log_inputs(run.run_id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "audit")])])
    with tempfile.TemporaryDirectory() as scratch:
        write_outputs(result, Path(scratch))
        save_plots(result, Path(scratch) / "plots")
        client.log_artifacts(run.run_id, scratch)
    if result.validation:
        client.log_dict(run.run_id, result.validation.to_dict(), "validation.json")
    tags = {
        "verdict": result.verdict,
        "selected": result.selected,
        "data.digest": data.digest,
        TRAINING_TAG: result.training_key or run.run_id,
        "mlflow.note.content": result.summary[0],
    }
    set_tags(client, run.run_id, tags)


def _earlier_audits(run: OpenRun) -> int:
    """Those that reached a verdict, under any split or seed. Deleted runs count too: each was a chance to pass."""
    wanted = f"tags.`{KIND_TAG}` = 'audit' and tags.verdict != ''"
    return len(all_pages(partial(run.client.search_runs, [run.experiment], wanted, ViewType.ALL)))
