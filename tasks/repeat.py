"""What keeps an unattended loop from repeating itself: unchanged audits, older data, and rolled-back models."""

from collections.abc import Sequence
from contextlib import suppress

from mlflow.entities.model_registry import ModelVersion

from fairness.auditing.preparation import Splits
from fairness.config.schema import Config, ModelConfig
from fairness.data.reading import Table
from fairness.errors import InputError
from fairness.model.served import Model
from fairness.promotion.champion import decides_alike
from fairness.promotion.provenance import provenance_of
from fairness.results.audit import AuditResult
from tasks.decide import open_version, read_splits
from tasks.orchestration.events import AUDIT_ENDED, AUDIT_UNCHANGED, emit
from tasks.record import verdict_payload
from tasks.stage import stage
from tasks.system.faults import ServiceError
from tasks.system.progress import progress
from tasks.tracking.audits import Audit, load_audit, load_equivalence, log_equivalence, log_provenance
from tasks.tracking.client import KIND_TAG, set_tags
from tasks.tracking.models import trusted_types
from tasks.tracking.registry import AUDIT_TAG, ROLLED_BACK_TAG, TRAINING_TAG, Registry
from tasks.tracking.runs import OpenRun

MAX_COMPARED = 20  # rolled-back versions, the latest first
UNCHANGED_KIND = "unchanged-audit"


@stage("Noting the data's age")
def record_provenance(run: OpenRun, table: Table, splits: Splits, config: Config, modified: float | None) -> None:
    """Keep fingerprints of an audit's rows, and the time at which its files were last `modified`."""
    provenance = provenance_of(table.frame, splits.summary.features, config.data, modified)
    time_format = table.formats[config.data.time] if config.data.time else None
    log_provenance(run.client, run.run_id, provenance.but(time_format=time_format))


@stage("Looking for the same audit")
def find_unchanged(run: OpenRun, training_key: str) -> AuditResult | None:
    """Return the result of a finished audit of the same data, config and code, if there is one.

    `run` then stops being an audit: it only notes which one stands.
    """
    wanted = f"tags.`{TRAINING_TAG}` = '{training_key}' and attributes.status = 'FINISHED'"
    for earlier in run.client.search_runs([run.experiment], wanted, max_results=1):
        with suppress(InputError):  # its result is lost, so it is made again
            result = load_audit(run.client, earlier.info.run_id).result
            note = f"The data, config and code are unchanged since the audit {result.run_id}, so nothing was trained."
            set_tags(run.client, run.run_id, {KIND_TAG: UNCHANGED_KIND, "mlflow.note.content": note})
            progress(note)
            return result.but(notes=[note, *result.notes])
    return None


@stage("Announcing the unchanged audit")
def announce_unchanged(run: OpenRun, earlier: AuditResult) -> None:
    """Say that an earlier audit stands. If it passed and was never ruled on, as after a trial by hand, that is due."""
    emit(AUDIT_UNCHANGED, earlier.name, verdict_payload(earlier))
    ruled_on = [version.tags.get(AUDIT_TAG) for version in Registry(run.client, earlier.name).versions()]
    if earlier.verdict == "pass" and earlier.run_id not in ruled_on:
        emit(AUDIT_ENDED["pass"], earlier.name, verdict_payload(earlier))


@stage("Comparing with rolled-back models")
def record_twins(run: OpenRun, result: AuditResult, splits: Splits, model: ModelConfig | None = None) -> None:
    """Note which rolled-back versions a promotable winner decides like, while the rows are at hand.

    The champion is compared too, since it may be rolled back before this winner is ruled on.
    """
    if not result.promotable:
        return
    registry = Registry(run.client, result.name)
    versions = [*_rolled_back(registry), *filter(None, [registry.champion()])]
    if versions:
        log_equivalence(
            run.client, run.run_id, _equivalence(registry, versions, trusted_types(model), splits, result, result.model)
        )


def rolled_back_equivalent(
    registry: Registry, audit: Audit, winner: Model, trusted: Sequence[str], data: str | None
) -> str | None:
    """Return the number of a rolled-back version that decides like an audit's `winner`, if there is one.

    Versions that the audit did not compare it with are compared now, if its rows can be read again.
    """
    versions, alike = _rolled_back(registry), load_equivalence(registry.client, audit.run_id)
    if unknown := [version for version in versions if str(version.version) not in alike]:
        with suppress(InputError):
            alike |= _equivalence(registry, unknown, trusted, read_splits(audit.result, data), audit.result, winner)
    return next((str(version.version) for version in versions if alike.get(str(version.version))), None)


def _rolled_back(registry: Registry) -> list[ModelVersion]:
    return [version for version in reversed(registry.versions()) if version.tags.get(ROLLED_BACK_TAG)][:MAX_COMPARED]


def _equivalence(
    registry: Registry,
    versions: Sequence[ModelVersion],
    trusted: Sequence[str],
    splits: Splits,
    audit: AuditResult,
    winner: Model,
) -> dict[str, bool]:
    alike = {}
    for version in versions:
        try:
            earlier = open_version(registry, version, trusted)
        except ServiceError:
            raise
        except Exception:  # a damaged version must not stop an audit
            continue
        alike[earlier.version] = decides_alike(splits, winner, audit, earlier)
    return alike
