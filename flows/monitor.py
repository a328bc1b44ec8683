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
    weigh_batch,
)
from tasks.orchestration.flow_runs import from_parameter
from tasks.read import read_batch, read_columns, read_labels, read_people
from tasks.record import save_result
from tasks.system.outputs import output_folder
from tasks.validate import validate_batch


@flow(name="evenhand-monitor", persist_result=False)
def monitor(
    config: str,
    data: str | None = None,
    out: str | None = None,
    labels: str | None = None,
    decision: str | None = None,
    join: str | None = None,
) -> dict[str, Any]:
    """Assess the champion on a new batch, with or without labels, and add it to the evidence so far.

    Parameters
    ----------
    config
        The path of the config whose limits are in force.
    data
        The batch: a file, folder, glob or URL. By default the one that the config's `operations` section names.
    out
        A folder for result.json and report.html.
    labels
        A file of outcomes that came later, joined to the batch by id.
    decision
        The batch's column with the decisions that were really made, to judge in place of the champion's.
    join
        A file with the sensitive columns, joined to the batch by id.

    Returns
    -------
    dict
        The fields of `fairness.results.monitor.MonitorResult`.

    Examples
    --------
    >>> monitor("config.yaml", "batch.csv")["breach"]
    False
    """
    settings = batch_config(config, from_parameter(data), from_parameter(labels), decision, from_parameter(join))
    folder, operations = output_folder(out) if out else None, settings.operations
    decision, join = operations.monitor_decision, operations.monitor_join
    columns = read_columns(settings.data, decision) if decision else []
    champion = open_champion(settings.name, settings.model, decision, columns)
    with monitor_run(settings.name) as run:
        model, time_format = champion.model, champion.provenance.time_format
        people = read_people(join, settings, model) if join else None
        table = read_batch(settings.data, model, decision, time_format, champion.version, people)
        outcomes = read_labels(operations.monitor_labels, settings.data) if operations.monitor_labels else None
        findings = assess_batch(table, settings, champion, outcomes)
        validation = validate_batch(table, settings, champion)
        ledger = weigh_batch(run, settings, champion, findings)
        result = summarise_batch(run, settings, champion, findings, ledger, validation)
        raise_alarm(run, result, operations)  # first, so that no fault of recording can swallow it
        record_batch(run, result, ledger)
    publish_batch(run, result)
    if folder:
        save_result(result, folder)
    return result.to_dict()
