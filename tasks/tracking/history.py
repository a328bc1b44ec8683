"""A model's recorded audits for people to read: side by side, or one as a zip for a reviewer with no server access.

It imports no Prefect, so that `evenhand compare` and `evenhand export` need no server. Only the files named here go
into the zip: models, logs and fingerprints of rows stay behind.
"""

import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256
from pathlib import Path

import yaml
from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.entities.model_registry import ModelVersion

from fairness.errors import InputError, did_you_mean, listing
from fairness.promotion.history import History, StoredRun
from fairness.report.card import card_markdown
from fairness.report.examiner import CSV_NAME, examiner_csv
from fairness.report.rule import rule_text
from fairness.results.audit import AuditResult
from fairness.results.base import Record
from fairness.results.comparison import ChampionVersion
from fairness.results.monitor import MonitorResult
from fairness.results.promotion import Promotion
from fairness.results.suppression import suppressed
from tasks.system.outputs import atomic_path, output_folder
from tasks.tracking.audits import Audit, chosen_audit, known_experiment, latest_audit, load_audit
from tasks.tracking.client import KIND_TAG, all_pages, connect, read_artifact
from tasks.tracking.registry import AUDIT_TAG, Registry

_README = """\
The audit {run_id} of {name}, exported by Evenhand. It holds no person's row.

report.html               The audit's report, as it was written. Start here.
model-card.md             Purpose, owner, data, limits, results, alternatives and sign-off.
rule.txt                  How the winner decides, and how to redo a decision by hand; if the audit describes it.
comparisons.csv           Each group against its reference on the test rows; if the winner decides yes or no.
result.json               Every figure of the audit.
config.yaml               Its config, without credentials.
validation.json           The checks on its data.
versions.json             The software that made it.
decisions.json            Each promotion, refusal and rollback of its model, oldest first.
monitoring/batches.json   Each batch that its model was monitored on, oldest first.
monitoring/latest.*       The latest batch's report and result, with the evidence so far; if there is one.
SHA256SUMS                Check the files with: sha256sum -c SHA256SUMS
"""


def read_history(name: str, last: int, between: Sequence[str] = ()) -> History:
    """Read the `last` audits of `name`, with the champion's and those named in `between` however old they are."""
    if last < 1:
        raise InputError(f"--last is {last}. Give 1 or more.")
    if len(between) not in (0, 2):
        raise InputError("Name two runs to see what changed between them.")
    client = connect(create=False)
    runs = _audits(client, name)
    version = Registry(client, name).champion()
    champion = ChampionVersion(version=int(version.version), run_id=version.tags.get(AUDIT_TAG)) if version else None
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
        return StoredRun(run_id, created, status, load_audit(client, run_id).result)
    except (InputError, ValueError):
        return StoredRun(run_id, created, "unreadable", None)


class MonitoredBatch(Record):
    """One monitor run, from its MLflow tags and metrics."""

    run_id: str
    started: int  # milliseconds since 1970
    verdict: str | None
    breach: bool
    metrics: dict[str, float]


def export_audit(name: str, run_id: str | None, out: Path) -> str:
    """Write the zip for an audit of `name`, by default the champion's or else the latest, and return the audit's id."""
    output_folder(out.parent)
    if out.is_dir():
        raise InputError(f"Cannot write to {out}: it is a folder. Name a file, such as review.zip.")
    client = connect(create=False)
    experiment, registry = known_experiment(client, name), Registry(client, name)
    champion = registry.champion()
    if chosen := run_id or (champion.tags.get(AUDIT_TAG) if champion else None):
        audit = chosen_audit(client, experiment, chosen)
    else:
        audit = latest_audit(client, experiment)
    version = registry.version_from(audit)
    decisions = registry.history(version.version) if version else []
    files = _audit_files(registry, audit, decisions) | _monitoring_files(client, experiment, version)
    files["README.txt"] = _README.format(run_id=audit.run_id, name=name).encode()
    files["SHA256SUMS"] = "".join(f"{sha256(data).hexdigest()}  {path}\n" for path, data in files.items()).encode()
    with atomic_path(out) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, data in files.items():
            archive.writestr(path, data)
    return audit.run_id


def _audit_files(registry: Registry, audit: Audit, decisions: list[Promotion]) -> dict[str, bytes]:
    client, result = registry.client, suppressed(audit.result)
    files = _artifacts(client, audit.run_id, {"report.html": "report.html", "result.json": "result.json"})
    if result is not audit.result or "report.html" not in files:  # an earlier release stored small groups' figures
        files["report.html"] = _page(result)
    if result is not audit.result:
        files["result.json"], audit = _json(result.to_dict()), replace(audit, result=result)
    if comparisons := result.winner.assessment.comparisons:
        files[CSV_NAME] = examiner_csv(comparisons).encode(errors="backslashreplace")
    if result.rule:
        files["rule.txt"] = rule_text(result.rule, result.model_uri).encode(errors="backslashreplace")
    card = card_markdown(registry.card(audit, decisions))
    return files | {
        "model-card.md": card.encode(errors="backslashreplace"),
        "config.yaml": yaml.safe_dump(result.config, sort_keys=False, allow_unicode=True).encode(),
        "validation.json": _json(result.validation.to_dict() if result.validation else None),
        "versions.json": _json(result.versions),
        "decisions.json": _json([decision.to_dict() for decision in decisions]),
    }


def _monitoring_files(client: MlflowClient, experiment: str, version: ModelVersion | None) -> dict[str, bytes]:
    runs = []
    if version:
        wanted = f"tags.`{KIND_TAG}` = 'monitor' and tags.model_version = '{version.version}'"
        runs = sorted(all_pages(partial(client.search_runs, [experiment], wanted)), key=lambda run: run.info.start_time)
    batches = [
        MonitoredBatch(
            run_id=run.info.run_id,
            started=run.info.start_time,
            verdict=run.data.tags.get("verdict"),
            breach=bool(run.data.metrics.get("breach")),
            metrics=run.data.metrics,
        )
        for run in runs
    ]
    files = {"monitoring/batches.json": _json([batch.to_dict() for batch in batches])}
    if runs:
        latest = {"report.html": "monitoring/latest.html", "result.json": "monitoring/latest.json"}
        files |= _artifacts(client, runs[-1].info.run_id, latest)
    if content := files.get("monitoring/latest.json"):
        stored = MonitorResult.model_validate_json(content)
        if (result := suppressed(stored)) is not stored:
            files |= {"monitoring/latest.json": _json(result.to_dict()), "monitoring/latest.html": _page(result)}
    return files


def _page(result: AuditResult | MonitorResult) -> bytes:
    from fairness.report.pages import report_page

    return report_page(result).encode(errors="backslashreplace")


def _artifacts(client: MlflowClient, run_id: str, paths: Mapping[str, str]) -> dict[str, bytes]:
    """Those of a run's artifacts that are there, under their paths in the zip."""
    contents = {path: read_artifact(client, run_id, artifact) for artifact, path in paths.items()}
    return {path: content for path, content in contents.items() if content is not None}


def _json(value: object) -> bytes:
    return json.dumps(value, indent=1, ensure_ascii=False).encode(errors="backslashreplace")
