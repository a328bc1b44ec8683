"""The audit: read, validate, split, train, mitigate, decide, compare with the champion, record."""

from typing import Any

from prefect import flow

from fairness.config.loading import config_from_mapping, load_config
from fairness.data.reading.sources import last_modified
from tasks.decide import choose_winner, compare_with_champion
from tasks.orchestration.cache import TrainingCache, training_key
from tasks.orchestration.events import AUDIT_FLOW, data_named_by, is_unattended
from tasks.orchestration.flow_runs import from_parameter
from tasks.read import read_data
from tasks.record import announce_audit, audit_run, record_audit, save_result
from tasks.repeat import announce_unchanged, find_unchanged, record_provenance, record_twins
from tasks.system.outputs import output_folder
from tasks.train import check_storage, split_data, train_candidates
from tasks.validate import validate_data, validation_log


@flow(name=AUDIT_FLOW, persist_result=False)
def audit(
    config: str | dict[str, Any],
    data: str | None = None,
    out: str | None = None,
    event: str | None = None,
    retrain: bool | None = None,
) -> dict[str, Any]:
    """Train, mitigate and judge the model that a config describes, and record it in MLflow.

    Parameters
    ----------
    config
        The path of a config file, or its keys as a mapping, whose relative paths start at the working folder.
        Prefect stores and shows a flow's parameters, so put no credential in a mapping.
    data
        A file, folder, glob or URL to read in place of the config's. Never a table: `fairness.audit` takes those.
    out
        A folder for result.json and report.html.
    event
        The payload of a data-arrived event, as JSON text. It is checked here, not by the trigger, so that a
        malformed one shows as a failed run.
    retrain
        Whether to train although an earlier audit had the same data, config and code. If not, that audit's result is
        returned. By default only an audit on a schedule, or one that a breach asked for, does not.

    Returns
    -------
    dict
        What result.json holds: the fields of `fairness.results.audit.AuditResult`.

    Examples
    --------
    >>> audit("config.yaml")["verdict"]
    'pass'
    """
    source = from_parameter(data) if event is None else data_named_by(event)
    settings = load_config(config, source) if isinstance(config, str) else config_from_mapping(config, data_path=source)
    folder = output_folder(out) if out else None
    if retrain is None:
        retrain = not is_unattended() or source is not None

    with audit_run(settings) as run:
        modified = last_modified(settings.data.path)
        with validation_log(run) as log:
            table = read_data(settings.data)
            validation = validate_data(table, settings)
            log(validation)
            splits = split_data(table, settings, wait_for=[validation])

        cache = TrainingCache(settings.name, training_key(settings, splits))
        if not retrain and (earlier := find_unchanged(run, cache.key)):
            announce_unchanged(run, earlier)
            if folder:
                save_result(earlier, folder)
            return earlier.to_dict()
        record_provenance(run, table, splits, settings, modified)
        del table  # training needs the memory

        check_storage(splits.development, settings.model)
        methods, dask = settings.mitigation.methods, settings.operations.dask
        baseline, outcomes = train_candidates(splits.development, methods, cache, dask)

        result = choose_winner(settings, validation, splits, baseline, outcomes)
        result = compare_with_champion(result, splits, settings.model)
        record_twins(run, result, splits, settings.model)

        result = record_audit(run, result, settings.model, cache.key)
        if folder:
            save_result(result, folder)
    cache.clear()
    announce_audit(run, result)
    return result.to_dict()
