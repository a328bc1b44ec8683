"""Record an audit in MLflow: a parent run, and a child run per candidate with the same metric keys."""

import json
import platform
import re
import tempfile
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Param, Run, ViewType
from prefect import task
from prefect.cache_policies import NO_CACHE

import fairness
from fairness.auditing.decision import Decision
from fairness.config.schema import Config
from fairness.data.hashing import hash_text
from fairness.data.reading import describe_source
from fairness.model.served import Model
from fairness.model.store import stores_rows
from fairness.report.plots import save_plots
from fairness.results.metric_keys import candidate_metrics, curve_series
from tasks.orchestration.artifacts import publish_verdict, run_url
from tasks.orchestration.events import AUDIT_ENDED, emit
from tasks.system.faults import retrying
from tasks.system.outputs import write_outputs
from tasks.system.progress import progress
from tasks.tracking.client import KIND_TAG, all_pages, log_series, set_tags, tracked_run
from tasks.tracking.models import log_model

_LIBRARIES = (
    "scikit-learn",
    "fairlearn",
    "pandas",
    "numpy",
    "scipy",
    "skops",
    "mlflow",
    "prefect",
    "great-expectations",
)
SPLIT_TAG = "evenhand.split"
_SECRET_KEY = re.compile(r"(api|access|private)_?key|secret|passw|credential|token$", re.IGNORECASE)


def public_config(config: Config) -> dict[str, Any]:
    """The config with its defaults filled in, and no credential."""
    settings = config.model_dump(mode="json", exclude_none=True)
    settings["require"] = [item.model_dump(mode="json", exclude_defaults=True) for item in config.require]
    settings["model"]["params"] = _masked(settings["model"]["params"])
    if settings["data"].get("path"):
        settings["data"]["path"] = describe_source(config.data.path, config.data)
    if config.operations.monitor_data:
        settings["operations"]["monitor_data"] = describe_source(config.operations.monitor_data)
    return settings


def _masked(params: Any) -> Any:
    if not isinstance(params, dict):
        return params
    return {key: "***" if _SECRET_KEY.search(str(key)) else _masked(value) for key, value in params.items()}


def versions() -> dict[str, str]:
    return {"evenhand": fairness.__version__, "python": platform.python_version()} | {
        name: version(name) for name in _LIBRARIES
    }


def record_start(client: MlflowClient, run: Run, config: Config) -> None:
    settings = public_config(config)
    flat = {f"version.{name}": number for name, number in versions().items()}
    for section, value in settings.items():
        parts = (
            {f"{section}.{key}": item for key, item in value.items()} if isinstance(value, dict) else {section: value}
        )
        flat |= {
            key: item if isinstance(item, str) else json.dumps(item, ensure_ascii=False) for key, item in parts.items()
        }
    client.log_batch(run.info.run_id, params=[Param(key, value[:6000]) for key, value in flat.items()])
    client.log_dict(run.info.run_id, settings, "config.yaml")


@task(cache_policy=NO_CACHE, persist_result=False)
def record(
    client: MlflowClient, run: Run, config: Config, decision: Decision, additions: Mapping[str, Any]
) -> dict[str, Any]:
    """Log everything, and return the whole result, which takes in `additions`."""
    run_id, found, validation = run.info.run_id, decision.result, additions["validation"]
    candidates = [
        _record_candidate(client, run, config, entry, decision.models[entry["name"]], found["selected"])
        for entry in found["candidates"]
    ]
    winner = next(entry for entry in candidates if entry["name"] == found["selected"])
    split_key = _split_key(found["data"]["split"])
    audits = 1 + _earlier_audits(client, run, split_key)
    notes = [*validation["warnings"], *found["notes"]]
    if winner["model_uri"] is None:
        notes.append(winner["notes"][-1])
    if audits > 1:
        notes.append(
            f"This is audit {audits} of {config.name!r} with this split, under which a row stays a test row. "
            "The confidence holds per audit: the more audits, the likelier that one passes by luck."
        )
    result = {
        "format": found["format"],
        "name": config.name,
        "task": config.task,
        "run_id": run_id,
        "model_uri": winner["model_uri"],
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        **found,
        "promotable": found["promotable"] and winner["model_uri"] is not None,
        "audits_of_test_rows": audits,
        "notes": notes,
        "candidates": candidates,
        "data": {"source": describe_source(config.data.path, config.data), **found["data"]},
        **additions,
        "config": public_config(config),
        "versions": versions(),
    }
    _record_parent(client, result, winner, split_key)
    progress(f"Logged {sum(entry['model_uri'] is not None for entry in candidates)} models to MLflow")
    return result


def announce_audit(experiment: str, result: Mapping[str, Any]) -> None:
    """Only once the MLflow run is closed: the event may start a promotion at once."""
    name, selected = result["name"], result["selected"]
    assessments = {
        entry["name"] + " (selected)" * (entry["name"] == selected): entry["assessment"]
        for entry in result["candidates"]
    }
    publish_verdict("audit", name, result["summary"], assessments, run_url(experiment, result["run_id"]))
    payload = {key: result[key] for key in ("name", "run_id", "verdict", "selected", "promotable", "model_uri")}
    emit(AUDIT_ENDED[result["verdict"]], name, payload)


def _record_candidate(
    client: MlflowClient, parent: Run, config: Config, entry: Mapping[str, Any], model: Model, selected: str
) -> dict[str, Any]:
    tags = {
        "mlflow.parentRunId": parent.info.run_id,
        KIND_TAG: "candidate",
        "verdict": entry["assessment"]["verdict"],
        "selected": str(entry["name"] == selected).lower(),
        "pareto": str(entry["pareto"]).lower(),
    }
    with tracked_run(client, parent.info.experiment_id, entry["name"], tags) as run:
        run_id, uri, notes = run.info.run_id, None, list(entry["notes"])
        if config.model.allow_stored_rows or not stores_rows(model.rule):
            uri = retrying(lambda: log_model(model, entry["name"], run_id, config.model))
        else:
            notes.append(
                "The model was not logged, because its estimator stores training rows. "
                "Choose another, or set model.allow_stored_rows: true."
            )
        client.log_batch(run_id, params=[Param(key, entry[key]) for key in ("method", "sensitive_use")])
        log_series(client, run_id, {key: [value] for key, value in candidate_metrics(entry).items()})
    return {"name": entry["name"], "run_id": run_id, "model_uri": uri, **entry, "notes": notes}


def _record_parent(client: MlflowClient, result: Mapping[str, Any], winner: Mapping[str, Any], split_key: str) -> None:
    run_id, data = result["run_id"], result["data"]
    series: dict[str, Any] = {key: [value] for key, value in candidate_metrics(winner).items()}
    for curve in result["curves"]:
        series |= curve_series(curve)
    log_series(client, run_id, series)
    dataset = Dataset(
        result["name"], data["digest"], "local", json.dumps({"uri": data["source"]}),
        profile=json.dumps({"num_rows": data["rows"]}),
    )  # fmt: skip
    client.log_inputs(run_id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "audit")])])
    with tempfile.TemporaryDirectory() as scratch:
        write_outputs(result, Path(scratch))
        save_plots(result, Path(scratch) / "plots")
        client.log_artifacts(run_id, scratch)
    tags = {name: result[name] for name in ("verdict", "selected")} | {
        "data.digest": data["digest"],
        SPLIT_TAG: split_key,
        "mlflow.note.content": result["summary"][0],
    }
    set_tags(client, run_id, tags)


def _split_key(recipe: Mapping[str, Any]) -> str:
    """The test share is left out: a smaller test set is part of a larger one."""
    return f"{hash_text(json.dumps([recipe.get(key) for key in ('split_seed', 'id', 'columns')])):016x}"


def _earlier_audits(client: MlflowClient, run: Run, split_key: str) -> int:
    """Deleted runs count too: they have seen the rows."""
    wanted = f"tags.`{SPLIT_TAG}` = '{split_key}'"
    return len(all_pages(partial(client.search_runs, [run.info.experiment_id], wanted, ViewType.ALL)))
