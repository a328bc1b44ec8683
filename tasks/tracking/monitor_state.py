"""The monitor's state in MLflow: one run for a model's whole series of batches, which also holds the evidence."""

from contextlib import suppress

from mlflow.entities import Run
from pydantic import ValidationError

from fairness.data.hashing import hash_text
from fairness.monitoring.sequential_test import Ledger
from tasks.system.progress import warn
from tasks.tracking.client import KIND_TAG, find_runs, read_artifact, set_tags
from tasks.tracking.runs import OpenRun

SERIES_KIND = "monitor-series"
_TAG = "evenhand.ledger."


def series_run(run: OpenRun) -> Run:
    """Return the one run of a model whose metrics get a step for each batch. The monitor's lock keeps it single."""
    client, experiment = run.client, run.experiment
    found = find_runs(client, experiment, SERIES_KIND, "FINISHED")
    found = found or find_runs(client, experiment, SERIES_KIND, "RUNNING")
    series = found[0] if found else client.create_run(experiment, tags={KIND_TAG: SERIES_KIND}, run_name="monitoring")
    client.set_terminated(series.info.run_id)
    return series


def load_ledger(run: OpenRun, decision: str | None) -> Ledger | None:
    """Return the evidence so far on the column `decision`, or on the champion's own decisions, if there is any."""
    series = series_run(run)
    if not (path := series.data.tags.get(_TAG + _track(decision))):
        return None
    with suppress(ValidationError):
        if content := read_artifact(run.client, series.info.run_id, path):
            return Ledger.model_validate_json(content)
    warn(f"The evidence of earlier batches, {path} of the run {series.info.run_id}, is lost; it starts anew.")
    return None


def save_ledger(run: OpenRun, decision: str | None, ledger: Ledger) -> None:
    """Store the evidence. Two files take turns and a tag names the whole one, so a kill leaves the old or the new."""
    series, track = series_run(run), _track(decision)
    first, second = (f"evidence/{track}-{slot}.json" for slot in "ab")
    path = second if series.data.tags.get(_TAG + track) == first else first
    run.client.log_text(series.info.run_id, ledger.model_dump_json(), path)
    set_tags(run.client, series.info.run_id, {_TAG + track: path})


def _track(decision: str | None) -> str:
    return f"decisions-{hash_text(decision):016x}" if decision else "champion"
