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
from fairness.model.store import load_interface
from fairness.promotion.champion import Champion, compare_models
from fairness.promotion.columns import new_columns, surely_needed
from fairness.results.audit import AuditResult, ChampionComparison, Skipped
from fairness.results.reasons import describe, reason
from fairness.results.shipping_wording import audit_summary
from fairness.results.validation import Validation
from fairness.training.development import Baseline, Proposal
from tasks.read import read_data
from tasks.stage import stage
from tasks.system.faults import ServiceError, without_secrets
from tasks.system.progress import progress, warn
from tasks.tracking.client import connect
from tasks.tracking.models import model_folder, open_model, trusted_types
from tasks.tracking.registry import Registry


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
    comparison = _compare(registry, version, trusted_types(model), splits, result, result.model)
    if added := columns_added(registry, version, result.model):
        warn(describe(reason("new_columns", columns=added, version=comparison.version)))
    result = result.but(champion=comparison.but(new_columns=added))
    return result.but(summary=audit_summary(result))


def columns_added(registry: Registry, champion: ModelVersion, model: Model) -> list[str]:
    """Return the columns that `model` needs and the champion is not known to, without loading the champion.

    A champion whose files are lost may still be served from memory, so its audit then has to tell.
    """
    sent: list[str] = []
    try:
        with model_folder(registry.uri(champion)) as folder:
            sent = load_interface(folder / "artifacts" / "model").names
    except (ValueError, LookupError, TypeError):  # absent, damaged, or not Evenhand's; an outage is none of these
        with suppress(InputError):
            sent = surely_needed(registry.audit_of(champion).result)
    return new_columns(model.interface.names, sent)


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
        splits = read_splits(audit, data)
    except InputError as error:
        return _uncompared(champion, f"{error} (name a copy with --data, or audit again)")
    return _compare(registry, champion, trusted, splits, audit, challenger)


def read_splits(audit: AuditResult, data: str | None) -> Splits:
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


def open_version(registry: Registry, version: ModelVersion, trusted: Sequence[str]) -> Champion:
    """Return a registered version with its model, which may hold the `trusted` types, and its audit."""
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
        champion = open_version(registry, version, trusted)
        if champion.model.original:
            champion.model.original.load()
    except ServiceError:
        raise
    except Exception as error:  # a damaged champion must not stop the audits that could replace it
        said = without_secrets(str(error).partition("\n")[0])[:400].rstrip(".")
        return _uncompared(version, f"it cannot be opened ({said})")
    progress(f"Scoring the champion, version {version.version}, on the same test rows")
    return compare_models(splits, challenger, audit, champion)
