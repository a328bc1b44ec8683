"""Record an audit in MLflow: a parent run, and a child run per candidate with the same metric keys."""

import json
import tempfile
from functools import partial
from pathlib import Path

from mlflow.entities import Dataset, DatasetInput, InputTag, Param, ViewType

from fairness.auditing.settings import public_config, versions
from fairness.config.schema import Config, ModelConfig
from fairness.data.hashing import hash_text
from fairness.errors import InputError
from fairness.report.figures import save_plots
from fairness.results.audit import AuditResult, CandidateResult
from fairness.results.data import SplitRecipe
from fairness.results.metric_keys import candidate_metrics, curve_series
from tasks.system.faults import retrying
from tasks.system.outputs import write_outputs
from tasks.tracking.client import KIND_TAG, all_pages, log_series, set_tags, tracked_run
from tasks.tracking.models import log_model, refuse_stored_rows, storage_warning
from tasks.tracking.registry import TRAINING_TAG
from tasks.tracking.runs import OpenRun

SPLIT_TAG = "evenhand.split"
_MOST_PARAM_CHARACTERS = 6000


def log_config(run: OpenRun, config: Config) -> None:
    """Log the config, without credentials, and the libraries' versions as parameters and as config.yaml."""
    settings = public_config(config)
    flat: dict[str, object] = {f"version.{name}": number for name, number in versions().items()}
    for section, value in settings.items():
        if isinstance(value, dict):
            flat |= {f"{section}.{key}": item for key, item in value.items()}
        else:
            flat[section] = value
    texts = {key: item if isinstance(item, str) else json.dumps(item, ensure_ascii=False) for key, item in flat.items()}
    run.client.log_batch(run.run_id, params=[Param(key, text[:_MOST_PARAM_CHARACTERS]) for key, text in texts.items()])
    run.client.log_dict(run.run_id, settings, "config.yaml")


def log_audit(run: OpenRun, result: AuditResult, config: ModelConfig) -> AuditResult:
    """Log a result that holds its models, and return it with the fields that come from MLflow filled in."""
    result = result.but(candidates=[_log_candidate(run, result, each, config) for each in result.candidates])
    model_uri, notes = result.winner.model_uri, list(result.notes)
    audits = 1 + _earlier_audits(run)
    if model_uri is None:
        notes.append(result.winner.notes[-1])
    elif problem := storage_warning(result.model.rule, config):
        notes.append(problem)
    if audits > result.planned_audits:
        covered = "one audit" if result.planned_audits == 1 else f"any {result.planned_audits} audits in a row"
        notes.append(
            f"This is audit {audits} of {result.name!r}, and the confidence covers {covered}: the more audits, the "
            "likelier that one passes by luck. Set planned_audits to the number that it should cover."
        )
    result = result.but(
        run_id=run.run_id,
        model_uri=model_uri,
        promotable=result.promotable and model_uri is not None,
        audits_of_test_rows=audits,
        notes=notes,
    )
    _log_parent(run, result)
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
        params = [Param("method", candidate.method), Param("sensitive_use", candidate.sensitive_use)]
        client.log_batch(run_id, params=params)
        log_series(client, run_id, {key: [value] for key, value in candidate_metrics(candidate).items()})
    return candidate.but(run_id=run_id)


def _log_parent(run: OpenRun, result: AuditResult) -> None:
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
        SPLIT_TAG: _split_key(data.split),
        TRAINING_TAG: result.training_key or run.run_id,
        "mlflow.note.content": result.summary[0],
    }
    set_tags(client, run.run_id, tags)


def _split_key(recipe: SplitRecipe) -> str:
    """The test share is left out: a smaller test set is part of a larger one."""
    return f"{hash_text(json.dumps([recipe.split_seed, recipe.id, recipe.columns])):016x}"


def _earlier_audits(run: OpenRun) -> int:
    """Those that reached a verdict, under any split or seed. Deleted runs count too: each was a chance to pass."""
    wanted = f"tags.`{KIND_TAG}` = 'audit' and tags.verdict != ''"
    return len(all_pages(partial(run.client.search_runs, [run.experiment], wanted, ViewType.ALL)))
