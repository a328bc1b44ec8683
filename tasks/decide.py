"""The decide stage: choose the winner, judge it on the test rows, and compare it with registered versions."""

from collections.abc import Sequence
from contextlib import suppress

from mlflow.entities.model_registry import ModelVersion

from fairness.auditing.decision import decide
from fairness.auditing.preparation import Splits, splits_of
from fairness.auditing.result import audit_result
from fairness.config.schema import Config, ModelConfig
from fairness.data.reading import describe_source
from fairness.errors import InputError
from fairness.model.served import Model
from fairness.promotion.champion import Champion, compare_models, decides_alike
from fairness.results.audit import AuditResult, ChampionComparison, Skipped
from fairness.results.data import Validation
from fairness.training.candidates import Baseline, Proposal
from tasks.read import read_data
from tasks.stage import stage
from tasks.system.faults import ServiceError, without_secrets
from tasks.system.progress import progress
from tasks.tracking.audits import Audit, load_equivalence, log_equivalence
from tasks.tracking.client import connect
from tasks.tracking.models import open_model, trusted_types
from tasks.tracking.registry import ROLLED_BACK_TAG, Registry
from tasks.tracking.runs import OpenRun

MAX_COMPARED = 20  # rolled-back versions, the latest first


@stage("Choosing and judging the winner")
def choose_winner(
    config: Config, validation: Validation, splits: Splits, baseline: Baseline, outcomes: Sequence[Proposal | Skipped]
) -> AuditResult:
    """Choose the winner on the development rows, and measure every candidate on the test rows.

    The result is that of `fairness.audit`: it holds the models, and nothing is recorded yet.
    """
    result = audit_result(config, validation, splits, decide(splits, baseline, outcomes))
    progress(f"Chose {result.selected} and assessed it on the test rows")
    return result


@stage("Comparing with the champion")
def compare_with_champion(result: AuditResult, splits: Splits, model: ModelConfig | None = None) -> AuditResult:
    """Return `result` with the champion's figures on the same test rows, if it is promotable and there is a champion.

    This is done while the rows are at hand, since none are kept for the promotion. `model` is the config's section,
    for the types that it trusts.
    """
    if not result.promotable:
        return result
    registry = Registry(connect(), result.name)
    if (version := registry.champion()) is None:
        return result
    return result.but(champion=_compare(registry, version, trusted_types(model), splits, result, result.model))


def comparison_for(
    registry: Registry,
    champion: ModelVersion,
    audit: AuditResult,
    challenger: Model,
    trusted: Sequence[str],
    data: str | None,
) -> ChampionComparison:
    """Return the audit's own comparison if it was with this champion, or else make one from its rows, read again.

    `data` names a copy of the audited data, if that has moved.
    """
    recorded, identity = audit.champion, (str(champion.version), champion.source)
    if recorded and not recorded.problem and (recorded.version, recorded.model_uri) == identity:
        return recorded
    progress(f"The audit made no comparison with version {champion.version}")
    try:
        splits = _read_splits(audit, data)
    except InputError as error:
        return _uncompared(champion, f"{error} (name a copy with --data, or audit again)")
    return _compare(registry, champion, trusted, splits, audit, challenger)


def _read_splits(audit: AuditResult, data: str | None) -> Splits:
    """Read an audit's test rows again, from its data or the copy that `data` names, or else raise `InputError`."""
    settings = audit.settings.data
    if data:
        settings = settings.model_copy(update={"path": data, "query": None})
    source = describe_source(settings.path, settings)
    progress(f"Reading {source} again")
    try:
        table = read_data.fn(settings)
    except InputError:  # its message may quote a cell
        raise InputError(f"the audit's data can no longer be read from {source}") from None
    try:
        return splits_of(audit, table)
    except InputError as error:
        raise InputError(f"{source} was read again, but {error}") from None


def _open_version(registry: Registry, version: ModelVersion, trusted: Sequence[str]) -> Champion:
    audit, model = registry.audit_of(version), open_model(registry.uri(version), trusted)
    return Champion(str(version.version), str(version.source), model, audit.result)


def _uncompared(champion: ModelVersion, problem: str) -> ChampionComparison:
    return ChampionComparison(version=str(champion.version), model_uri=champion.source, problem=problem)


def _compare(
    registry: Registry,
    version: ModelVersion,
    trusted: Sequence[str],
    splits: Splits,
    audit: AuditResult,
    challenger: Model,
) -> ChampionComparison:
    try:
        champion = _open_version(registry, version, trusted)
        if champion.model.original:
            champion.model.original.load()
    except ServiceError:
        raise
    except Exception as error:  # a damaged champion must not stop the audits that could replace it
        said = without_secrets(str(error).partition("\n")[0])[:400].rstrip(".")
        return _uncompared(version, f"it cannot be opened ({said})")
    progress(f"Scoring the champion, version {version.version}, on the same test rows")
    return compare_models(splits, challenger, audit, champion)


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
            alike |= _equivalence(registry, unknown, trusted, _read_splits(audit.result, data), audit.result, winner)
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
            earlier = _open_version(registry, version, trusted)
        except ServiceError:
            raise
        except Exception:  # a damaged version must not stop an audit
            continue
        alike[earlier.version] = decides_alike(splits, winner, audit, earlier)
    return alike
