"""Read a name's audits back from MLflow. Imports no Prefect, so that `evenhand compare` needs no server."""

import json
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from fairness.errors import InputError, did_you_mean, listing
from fairness.lifecycle.history import History, StoredRun
from fairness.results.audit import AuditResult
from fairness.results.base import FORMAT
from fairness.results.comparison import ChampionVersion
from tasks.tracking.client import KIND_TAG, all_pages, connect
from tasks.tracking.registry import ALIAS, AUDIT_TAG


def read_history(name: str, last: int, between: Sequence[str] = ()) -> History:
    """Read the `last` audits of `name`, with the champion's and those named in `between` however old they are."""
    if last < 1:
        raise InputError(f"--last is {last}. Give 1 or more.")
    if len(between) not in (0, 2):
        raise InputError("Name two runs to see what changed between them.")
    client = connect(create=False)
    runs = _audits(client, name)
    champion = _champion(client, name)
    ids = [run.info.run_id for run in runs]
    named = [_find(given, ids, champion) for given in between]
    if len(set(named)) < len(named):
        raise InputError("--between names the same run twice. Name two different runs.")
    # The newest two results are read even if failed runs have come since.
    finished = [run.info.run_id for run in runs if run.info.status == "FINISHED"]
    wanted = {*ids[-last:], *named, *finished[-min(last, 2) :], champion.run_id if champion else None}
    stored = [_stored(client, run) for run in runs if run.info.run_id in wanted]
    for run in stored:
        if run.run_id in named and run.result is None:
            raise InputError(f"Run {run.run_id[:8]} has no result, since it is {run.status}. Name another.")
    return History(name, stored, (named[0], named[1]) if named else None, champion, len(runs) - len(stored))


def _audits(client: MlflowClient, name: str) -> list[Run]:
    """Oldest first. The user's text is never part of a search filter."""
    experiment = client.get_experiment_by_name(name) if name.isprintable() and name.strip() else None
    if experiment is None or experiment.lifecycle_stage != "active":
        known = [each.name for each in client.search_experiments() if each.name != "Default"]
        hint = did_you_mean(name, known) or (f" There are {listing(known)}." if known else " Run an audit first.")
        raise InputError(f"MLflow has no experiment {listing([name])}.{hint}")
    runs: list[Run] = all_pages(partial(client.search_runs, [experiment.experiment_id], f"tags.`{KIND_TAG}` = 'audit'"))
    if not runs:
        raise InputError(f"The experiment {name!r} holds no audits. Run one first.")
    return sorted(runs, key=lambda run: (run.info.start_time, run.info.run_id))


def _champion(client: MlflowClient, name: str) -> ChampionVersion | None:
    try:
        version = client.get_registered_model(name).aliases.get(ALIAS)
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise
        return None
    if version is None:
        return None
    tags = client.get_model_version(name, str(version)).tags
    return ChampionVersion(version=int(version), run_id=tags.get(AUDIT_TAG))


def _find(given: str, ids: list[str], champion: ChampionVersion | None) -> str:
    if given == "champion":
        if not champion or champion.run_id not in ids:
            raise InputError("No audit of this name is the champion. Promote one, or name a run by its id.")
        return str(champion.run_id)
    matches = [run_id for run_id in ids if given and run_id.startswith(given)]
    if len(matches) != 1:
        problem = "More than one audit" if matches else "No audit"
        raise InputError(f"{problem} of this name has an id that starts with {listing([given])}. Check the id.")
    return matches[0]


def _stored(client: MlflowClient, run: Run) -> StoredRun:
    run_id, status = run.info.run_id, run.info.status.lower()
    created = datetime.fromtimestamp(run.info.start_time / 1000, UTC).isoformat(timespec="seconds")
    if status != "finished":
        return StoredRun(run_id, created, status, None)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            file = client.download_artifacts(run_id, "result.json", scratch)
            result = AuditResult.model_validate(json.loads(Path(file).read_bytes()))
    except (MlflowException, OSError, ValueError):
        result = None
    if result is None or result.format != FORMAT:
        return StoredRun(run_id, created, "unreadable", None)
    return StoredRun(run_id, created, status, result)
