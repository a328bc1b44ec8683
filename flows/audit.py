"""The audit: read, validate, split, train, mitigate, compare, record."""

from typing import Any

import tasks  # noqa: F401  (turns telemetry off before Prefect loads)

# isort: split
from prefect import flow
from prefect.runtime import flow_run

from fairness.config.loading import load_config
from fairness.errors import InputError
from tasks import steps
from tasks.outputs import output_folder, write_outputs
from tasks.recording import record, record_start
from tasks.steps import as_is
from tasks.tracking import KIND_TAG, connect, experiment_id, tracked_run
from tasks.validation import refusal


@flow(name="evenhand-audit")
def audit(config: str, data: str | None = None, out: str | None = None) -> dict[str, Any]:
    """Audit the model that the config at `config` describes. Parameters are paths, never tables."""
    settings = load_config(config, data)
    folder = output_folder(out) if out else None
    client = connect()
    tags = {KIND_TAG: "audit", "prefect.flow_run_id": str(flow_run.id)}
    with tracked_run(client, experiment_id(client, settings.name), None, tags) as run:
        record_start(client, run, settings)
        validation = None
        try:
            table = steps.read(settings)
            validation = steps.validate(as_is(table), settings)
            if not validation["success"]:
                raise InputError("The data failed validation. " + " ".join(validation["errors"][:5]))
            splits = steps.split(as_is(table), settings)
        except InputError as error:
            validation = refusal(error) | {"checks": validation["checks"] if validation else []}
            raise
        finally:
            if validation:
                client.log_dict(run.info.run_id, validation, "validation.json")
        del table
        development = as_is(splits.development)
        baseline = as_is(steps.train(development))
        futures = [
            steps.mitigate.submit(name, development, baseline) for name in dict.fromkeys(settings.mitigation.methods)
        ]
        decision = steps.compare(as_is(splits), baseline, as_is([future.result() for future in futures]))
        result = record(as_is(client), as_is(run), settings, as_is(decision), as_is(validation))
    if folder:
        write_outputs(result, folder)
    return result
