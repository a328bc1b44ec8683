"""Score the champion on a challenger's test rows: during its audit, or later from the same data."""

from collections.abc import Mapping, Sequence
from typing import Any

from mlflow.entities.model_registry import ModelVersion
from prefect import task
from prefect.cache_policies import NO_CACHE

from fairness.auditing.decision import Decision
from fairness.auditing.preparation import Splits, prepare
from fairness.config.schema import Config, ModelConfig
from fairness.data.reading import describe_source
from fairness.errors import InputError
from fairness.lifecycle.champion import compare_models, config_of
from fairness.model.served import Model
from fairness.results.audit import Result
from tasks.read import read_source
from tasks.system.faults import ServiceError, without_secrets
from tasks.system.progress import progress
from tasks.tracking.audits import Audit, load_audit
from tasks.tracking.models import open_model, trusted_types
from tasks.tracking.registry import AUDIT_TAG, Registry


def audit_of(registry: Registry, version: ModelVersion) -> Audit:
    if AUDIT_TAG not in version.tags:
        raise InputError(f"Version {version.version} of {registry.name!r} does not come from an Evenhand audit.")
    return load_audit(registry.client, version.tags[AUDIT_TAG])


@task(cache_policy=NO_CACHE, persist_result=False)
def compare_with_champion(
    registry: Registry, config: Config, splits: Splits, decision: Decision
) -> dict[str, Any] | None:
    """Now, while the rows are at hand; none are kept for the promotion."""
    if not decision.result["promotable"] or (champion := registry.champion()) is None:
        return None
    challenger = decision.models[decision.result["selected"]]
    return _compare(registry, champion, trusted_types(config.model), splits, config, challenger, decision.result)


def comparison_for(
    registry: Registry,
    champion: ModelVersion,
    audit: Audit,
    challenger: Model,
    trusted: Sequence[str],
    data: str | None,
) -> dict[str, Any]:
    """The audit's own comparison if it was with this champion; else a new one, if its rows can be had again."""
    recorded: dict[str, Any] = audit.result.get("champion") or {}
    if _identity(champion).items() <= recorded.items() and not recorded["problem"]:
        return recorded
    config = _config_to_read(audit.result, data)
    source = describe_source(config.data.path, config.data)
    progress(f"The audit made no comparison with version {champion.version}; reading {source} again")
    try:
        splits = prepare(read_source(config), config)
    except InputError:
        problem = f"the audit's data can no longer be read from {source} (name a copy with --data, or audit again)"
        return _identity(champion) | {"problem": problem}
    if splits.record["digest"] != audit.result["data"]["digest"]:
        problem = f"{source} is not the data that was audited (name a copy with --data, or audit again)"
        return _identity(champion) | {"problem": problem}
    return _compare(registry, champion, trusted, splits, config, challenger, audit.result)


def _config_to_read(audit: Result, data: str | None) -> Config:
    """With the default estimator: nothing is trained, and an import path from the store must not be run."""
    config = config_of(audit)
    source = config.data.model_copy(update={"path": data, "query": None}) if data else config.data
    return config.model_copy(update={"data": source, "model": ModelConfig()})


def _identity(champion: ModelVersion) -> dict[str, Any]:
    return {"version": str(champion.version), "model_uri": champion.source}


def _compare(
    registry: Registry,
    champion: ModelVersion,
    trusted: Sequence[str],
    splits: Splits,
    config: Config,
    challenger: Model,
    audit: Mapping[str, Any],
) -> dict[str, Any]:
    try:
        champion_audit, model = audit_of(registry, champion), open_model(registry.uri(champion), trusted)
    except ServiceError:
        raise
    except Exception as error:  # a damaged champion must not stop the audits that could replace it
        said = without_secrets(str(error).partition("\n")[0])[:400].rstrip(".")
        return _identity(champion) | {"problem": f"it cannot be opened ({said})"}
    progress(f"Scoring the champion, version {champion.version}, on the same test rows")
    return _identity(champion) | compare_models(splits, config, challenger, audit, model, champion_audit.result)
