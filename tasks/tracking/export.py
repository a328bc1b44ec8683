"""One zip on an audit, for a reviewer with no access to the servers. Imports no Prefect.

Only the files named here go in. Models, logs and fingerprints of rows stay behind.
"""

import json
import os
import tempfile
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path

import yaml
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from fairness.errors import InputError
from fairness.report.card import card_markdown
from fairness.results.base import Record
from fairness.results.promotion import Promotion
from tasks.system.outputs import output_folder
from tasks.tracking.audits import Audit, chosen_audit, known_experiment, latest_audit
from tasks.tracking.client import KIND_TAG, all_pages, connect
from tasks.tracking.registry import AUDIT_TAG, Registry

_README = """\
The audit {run_id} of {name}, exported by Evenhand. It holds no person's row.

report.html               The audit's report, as it was written. Start here.
model-card.md             Purpose, owner, data, limits, results, alternatives and sign-off.
result.json               Every figure of the audit.
config.yaml               Its config, without credentials.
validation.json           The checks on its data.
versions.json             The software that made it.
decisions.json            Each promotion, refusal and rollback of its model, oldest first.
monitoring/batches.json   Each batch that its model was monitored on, oldest first.
monitoring/latest.*       The latest batch's report and result, with the evidence so far; if there is one.
SHA256SUMS                Check the files with: sha256sum -c SHA256SUMS
"""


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
    version = next((each for each in registry.versions() if registry.comes_from(each, audit)), None)
    decisions = registry.history(version.version) if version else []
    files = _audit_files(registry, audit, decisions) | _monitoring_files(client, experiment, version)
    files["README.txt"] = _README.format(run_id=audit.run_id, name=name).encode()
    files["SHA256SUMS"] = "".join(f"{sha256(data).hexdigest()}  {path}\n" for path, data in files.items()).encode()
    _write_zip(out, files)
    return audit.run_id


def _audit_files(registry: Registry, audit: Audit, decisions: list[Promotion]) -> dict[str, bytes]:
    client, result = registry.client, audit.result
    files = _artifacts(client, audit.run_id, {"report.html": "report.html", "result.json": "result.json"})
    if "report.html" not in files:
        from fairness.report.pages import report_page

        files["report.html"] = report_page(result).encode(errors="backslashreplace")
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
    return files


def _artifacts(client: MlflowClient, run_id: str, paths: Mapping[str, str]) -> dict[str, bytes]:
    """Those of a run's artifacts that are there, under their paths in the zip."""
    files = {}
    with tempfile.TemporaryDirectory() as scratch:
        for artifact, path in paths.items():
            with suppress(MlflowException, FileNotFoundError):
                files[path] = Path(client.download_artifacts(run_id, artifact, scratch)).read_bytes()
    return files


def _json(value: object) -> bytes:
    return json.dumps(value, indent=1, ensure_ascii=False).encode(errors="backslashreplace")


def _write_zip(out: Path, files: Mapping[str, bytes]) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    draft = out.with_name(f".{out.name}.{os.getpid()}.part")
    try:
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            for path, data in files.items():
                archive.writestr(path, data)
        draft.replace(out)
    finally:
        draft.unlink(missing_ok=True)
