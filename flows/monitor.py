"""The monitor: assess the champion on a new batch, record it, and raise the alarm on a breach."""

from typing import Any

from prefect import flow

from tasks.monitor import (
    assess_batch,
    batch_config,
    monitor_run,
    open_champion,
    publish_batch,
    raise_alarm,
    record_batch,
    summarise_batch,
)
from tasks.orchestration.parameters import from_parameter
from tasks.read import read_batch
from tasks.record import save_result
from tasks.system.outputs import output_folder
from tasks.validate import validate_batch


@flow(name="evenhand-monitor", persist_result=False)
def monitor(config: str, data: str | None = None, out: str | None = None) -> dict[str, Any]:
    """Assess the champion on a new batch, with or without labels.

    Parameters
    ----------
    config
        The path of the config whose limits are in force.
    data
        The batch: a file, folder, glob or URL. By default the one that the config's `operations` section names.
    out
        A folder for result.json and report.html.

    Returns
    -------
    dict
        The fields of `fairness.results.monitor.MonitorResult`.

    Examples
    --------
    >>> monitor("config.yaml", "batch.csv")["breach"]
    False
    """
    settings = batch_config(config, from_parameter(data))
    folder = output_folder(out) if out else None
    champion = open_champion(settings.name, settings.model)
    with monitor_run(settings.name) as run:
        table = read_batch(settings.data, champion.model)
        findings = assess_batch(table, settings, champion)
        validation = validate_batch(table, settings, champion)
        result = summarise_batch(run, settings, champion, findings, validation)
        if result.breach:  # first, so that no fault of recording can swallow it
            raise_alarm(run, result, settings.operations)
        record_batch(run, result)
    publish_batch(run, result)
    if folder:
        save_result(result, folder)
    return result.to_dict()
