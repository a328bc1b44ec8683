"""The audit: read, validate, split, train, mitigate, compare, record."""

from typing import Any

from prefect import flow

from fairness.config.loading import load_config
from fairness.lifecycle.drift import feature_profile
from tasks import steps
from tasks.orchestration.cache import TrainingCache, training_key
from tasks.orchestration.events import AUDIT_FLOW, data_named_by
from tasks.read import from_parameter
from tasks.steps import as_is
from tasks.system.faults import plain_faults
from tasks.system.outputs import output_folder, write_outputs
from tasks.tracking.champion import compare_with_champion
from tasks.tracking.client import connect
from tasks.tracking.recording import announce_audit, record, record_start
from tasks.tracking.registry import Registry
from tasks.tracking.runs import exclusive_run
from tasks.train import train_candidates


@flow(name=AUDIT_FLOW, persist_result=False)
def audit(config: str, data: str | None = None, out: str | None = None, event: str | None = None) -> dict[str, Any]:
    """Audit the model that the config at `config` describes. Parameters are paths, never tables.

    `event` is the payload of a data-arrived event, as JSON text. It is checked here, not by the trigger, so that a
    malformed one shows as a failed run.
    """
    settings = load_config(config, from_parameter(data) if event is None else data_named_by(event))
    folder = output_folder(out) if out else None
    with plain_faults():
        client = connect()
        with exclusive_run(client, settings.name, "audit") as run:
            record_start(client, run, settings)
            splits, validation = steps.checked_splits(client, run.info.run_id, settings)
            cache = TrainingCache(settings.name, training_key(settings, splits))
            baseline, outcomes = train_candidates(settings, splits.development, cache)
            decision = steps.compare(as_is(splits), as_is(baseline), as_is(outcomes))
            champion = compare_with_champion(Registry(client, settings.name), settings, as_is(splits), as_is(decision))
            additions = {
                "validation": validation,
                "champion": champion,
                "training_key": cache.key,
                "feature_profile": feature_profile(splits.development.inputs.matrix, splits.interface.features),
            }
            result = record(as_is(client), as_is(run), settings, as_is(decision), as_is(additions))
            if folder:
                write_outputs(result, folder)
        cache.clear()
        announce_audit(run.info.experiment_id, result)
    return result
