"""Read what `evenhand status` shows from MLflow. It imports no Prefect, and opens no model."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from mlflow import MlflowClient
from mlflow.entities import Run

from fairness.errors import InputError
from fairness.promotion.status import StoredModel, champion_status, status_of
from fairness.results.monitor import MonitorResult
from fairness.results.status import AuditStatus, ChampionStatus, Status
from tasks.tracking.audits import load_audit
from tasks.tracking.client import KIND_TAG, all_pages, connect, read_artifact
from tasks.tracking.registry import AUDIT_TAG, DECISION_TAG, Registry

JUDGED_TAG = "evenhand.judged"  # of a monitor run: the column of decisions, if it did not judge the champion's own


def read_status() -> Status:
    """Return the status of every model that has been audited in the current store."""
    client, now = connect(create=False), datetime.now(UTC)
    found = (_stored(client, each.name, each.experiment_id, now) for each in all_pages(client.search_experiments))
    return status_of(filter(None, found), now)


def _stored(client: MlflowClient, name: str, experiment: str, now: datetime) -> StoredModel | None:
    def latest(kind: str, state: str = "!= 'RUNNING'") -> Run | None:
        wanted = f"tags.`{KIND_TAG}` = '{kind}' and attributes.status {state}"
        runs = client.search_runs([experiment], wanted, max_results=1, order_by=["attributes.start_time DESC"])
        return next(iter(runs), None)

    if (ended := latest("audit")) is None:
        return None
    checked = max(_started(run) for run in (ended, latest("unchanged-audit")) if run)
    last = AuditStatus(run_id=ended.info.run_id, created=_started(ended).isoformat(timespec="seconds"), verdict=None)
    registry, stored, problems = Registry(client, name), StoredModel(name, last_audit=last, last_checked=checked), []
    version = registry.champion()
    try:
        if finished := latest("audit", "= 'FINISHED'"):
            audit = load_audit(client, finished.info.run_id)
            stored = replace(stored, last_result=audit.result)
            if audit.run_id == last.run_id:
                last = last.but(verdict=audit.result.verdict, promotable=audit.result.promotable)
                if ruled := registry.version_from(audit):
                    causes = [each.cause for each in registry.history(ruled.version)]
                    last = last.but(decision=ruled.tags.get(DECISION_TAG), cause=causes[-1] if causes else None)
    except (InputError, ValueError):
        problems.append("The result of the last audit cannot be read. Restore its artifacts, or audit again.")
    if version is None:
        return replace(stored, last_audit=last, problems=problems)

    created, run_id = datetime.fromtimestamp(version.creation_timestamp / 1000, UTC), version.tags.get(AUDIT_TAG)
    champion = champion_status(str(version.version), run_id, created, registry.history(version.version), now)
    try:
        stored = replace(stored, champion_audit=registry.audit_of(version).result)
    except (InputError, ValueError):
        problems.append("The champion has no audit that can be read, so nothing shows that it is fair. Audit again.")
    batches = [_batch(client, run) for run in _last_batches(client, experiment, champion)]
    if None in batches:
        problems.append("The result of the last batch cannot be read. Run the monitor again.")
    monitored = latest("monitor")
    return replace(
        stored,
        champion=champion,
        last_audit=last.but(is_champion=last.run_id == run_id),
        batches=[each for each in batches if each],
        monitor_broke=bool(monitored and monitored.info.status != "FINISHED" and _is_under(monitored, champion)),
        problems=problems,
    )


def _started(run: Run) -> datetime:
    return datetime.fromtimestamp(run.info.start_time / 1000, UTC)


def _is_under(run: Run, champion: ChampionStatus) -> bool:
    """The evidence starts anew when a version comes back into service."""
    return _started(run) >= datetime.fromisoformat(champion.since)


def _last_batches(client: MlflowClient, experiment: str, champion: ChampionStatus) -> list[Run]:
    """Each column of decisions has evidence of its own, so a breach in one must not hide behind another's batch."""
    wanted = (
        f"tags.`{KIND_TAG}` = 'monitor' and attributes.status = 'FINISHED' and "
        f"tags.model_version = '{champion.version}'"
    )
    latest: dict[str, Run] = {}
    for run in all_pages(partial(client.search_runs, [experiment], wanted, order_by=["attributes.start_time DESC"])):
        if _is_under(run, champion):
            latest.setdefault(run.data.tags.get(JUDGED_TAG, ""), run)
    return list(latest.values())


def _batch(client: MlflowClient, run: Run) -> MonitorResult | None:
    with suppress(ValueError):
        return MonitorResult.model_validate_json(read_artifact(client, run.info.run_id, "result.json") or b"")
    return None
