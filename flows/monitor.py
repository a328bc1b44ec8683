"""The monitor: assess the champion on a new batch, record it, and raise the alarm on a breach."""

from functools import partial
from typing import Any

from prefect import flow

from fairness.lifecycle.monitoring import read_batch
from tasks import monitor as monitoring
from tasks.orchestration.artifacts import publish_verdict, run_url
from tasks.read import from_parameter, read_source
from tasks.steps import as_is
from tasks.system.faults import plain_faults
from tasks.system.outputs import output_folder, write_outputs
from tasks.tracking.client import connect
from tasks.tracking.runs import exclusive_run


@flow(name="evenhand-monitor", persist_result=False)
def monitor(config: str, data: str | None = None, out: str | None = None) -> dict[str, Any]:
    """Assess the champion on `data`, or else on the batch that the config's `operations` section names."""
    settings = monitoring.batch_config(config, from_parameter(data))
    folder = output_folder(out) if out else None
    with plain_faults():
        client = connect(create=False)
        champion = monitoring.open_champion(client, settings)
        with exclusive_run(client, settings.name, "monitor") as run:
            experiment, run_id = run.info.experiment_id, run.info.run_id
            table = read_source(settings, partial(read_batch, settings, champion.model))
            result = monitoring.assess(as_is(table), settings, as_is(champion), run_id)
            series = monitoring.series_run(client, experiment)
            if result["breach"]:  # first, so that no fault of recording can swallow it
                monitoring.raise_alarm(client, series, settings, result)
            monitoring.record_batch(as_is(client), as_is(series), as_is(result))
        assessments = {f"version {champion.version}": result["assessment"]}
        publish_verdict("monitor", settings.name, result["summary"], assessments, run_url(experiment, run_id))
        if folder:
            write_outputs(result, folder)
    return result
