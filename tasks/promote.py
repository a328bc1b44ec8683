"""The promote stage: rule on a challenger, move the champion alias, and move it back.

Call these tasks inside `promotion_lock`, since MLflow's registry has no compare-and-swap.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from mlflow.entities.model_registry import ModelVersion

from fairness.config.schema import Config
from fairness.data.reading import describe_source
from fairness.errors import InputError
from fairness.lifecycle.promotion import Ruling, check_limits, check_order, check_verdict, weigh, with_caveats
from fairness.lifecycle.provenance import why_older
from fairness.results.promotion import Promotion
from tasks.decide import comparison_for
from tasks.orchestration.artifacts import publish_link, publish_verdict, run_url
from tasks.orchestration.events import is_unattended
from tasks.repeat import rolled_back_twin
from tasks.stage import stage
from tasks.system.faults import plain_faults
from tasks.tracking.audits import Audit, chosen_audit, known_experiment, latest_audit, load_audit
from tasks.tracking.client import connect
from tasks.tracking.lineage import data_age
from tasks.tracking.locks import model_lock
from tasks.tracking.models import open_model, trusted_types
from tasks.tracking.promoter import Promoter, SignOff, recorded_webhook
from tasks.tracking.registry import Registry


@dataclass(frozen=True)
class PromotionOptions:
    """What a caller may ask of a promotion. None of it overrides a verdict.

    Parameters
    ----------
    data
        A copy of the audited data, if it is needed for a comparison and has moved.
    force
        Promote a model that is older than the champion, was trained on older data, or was rolled back.
    uncompared
        Promote a model that cannot be compared soundly with the champion.
    trust
        Further types that the models may hold.
    """

    data: str | None = None
    force: bool = False
    uncompared: bool = False
    trust: Sequence[str] = ()


@contextmanager
def promotion_lock(name: str, config: Config | None = None, sign_off: SignOff | None = None) -> Iterator[Promoter]:
    """Wait until nobody else is moving the champion of `name`, and yield the `Promoter` that the tasks here take.

    The webhook is that of `config`, or else the one recorded with the model's audits. `sign_off` says who
    decides and why.
    """
    with plain_faults():
        client = connect(create=False)
        experiment = known_experiment(client, name)
        with model_lock(client, experiment, name, "promotion") as confirm_lock:
            registry = Registry(client, name)
            webhook_env = config.operations.webhook_env if config else recorded_webhook(registry, experiment)
            sign_off = sign_off or SignOff(automatic=is_unattended())
            yield Promoter(registry, experiment, confirm_lock, webhook_env, sign_off, config.card if config else None)


@stage("Finding the audit")
def find_audit(promoter: Promoter, run_id: str | None = None) -> Audit:
    """Load the finished audit with this id or its first characters, or else the latest, whatever its verdict."""
    client, experiment = promoter.registry.client, promoter.experiment
    audit = latest_audit(client, experiment) if run_id is None else chosen_audit(client, experiment, run_id)
    publish_link(experiment, audit.run_id)
    return audit


@stage("Judging the challenger")
def judge_challenger(
    promoter: Promoter, audit: Audit, config: Config | None = None, options: PromotionOptions | None = None
) -> Ruling:
    """Apply the rules of promotion to an audit's winner, once any interrupted decision has been completed.

    The limits in force are those of `config`, or else of the model's latest audit.
    """
    promoter.finish()
    registry, result, options = promoter.registry, audit.result, options or PromotionOptions()
    champion = registry.champion()
    if champion and registry.comes_from(champion, audit):
        return Ruling(("It is the champion already.",))
    in_force = config or latest_audit(registry.client, promoter.experiment).result.settings
    if refusal := check_verdict(result) or check_limits(result, in_force):
        return refusal
    champion_audit = _audit_if_known(registry, champion)
    older_than, older_data = _newer_version(audit, champion, champion_audit), None
    if champion_audit:
        older_data = why_older(data_age(registry.client, audit), data_age(registry.client, champion_audit))
    out_of_order = check_order(older_than, registry.rolled_back_as(audit), older_data)
    if out_of_order and not options.force:
        return out_of_order
    trusted = trusted_types(config.model if config else None, options.trust)
    model = open_model(str(result.model_uri), trusted)  # a model that does not load is never promoted
    source = options.data
    if not source and config and describe_source(config.data.path) == result.data.source:
        source = config.data.path  # with the credentials that the record lacks
    out_of_order = out_of_order or check_order(None, rolled_back_twin(registry, audit, model, trusted, source))
    if out_of_order and not options.force:
        return out_of_order
    comparison = comparison_for(registry, champion, result, model, trusted, source) if champion else None
    ruling = weigh(result, comparison, options.uncompared)
    return with_caveats(ruling, result, champion_audit.result if champion_audit else None, out_of_order)


@stage("Recording the decision")
def apply_ruling(promoter: Promoter, audit: Audit, ruling: Ruling) -> Promotion:
    """Register the audit's winner, make it the champion unless `ruling` refuses it, and announce the decision."""
    return promoter.apply(audit, ruling)


@stage("Restoring the previous champion")
def restore_previous(promoter: Promoter, trust: Sequence[str] = ()) -> Promotion:
    """Move the alias back to the champion before the present one.

    A rollback that was cut short is completed instead: running it again must not go back a second step.
    """
    pending = promoter.finish()
    if pending and pending.decision == "restored":
        return pending
    return promoter.roll_back(trusted_types(named=trust))


@stage("Publishing the decision")
def publish_decision(promoter: Promoter, decision: Promotion, audit: Audit | None = None) -> None:
    """Show a decision and its model's findings in Prefect's UI. Without `audit`, it is loaded from MLflow."""
    audit = audit or load_audit(promoter.registry.client, str(decision.run_id))
    kind = "rollback" if decision.decision == "restored" else "promotion"
    sentences = [f"{decision.decision.upper()}: version {decision.version or 'none'}.", *decision.reasons]
    winner, url = audit.result.winner, run_url(audit.experiment, audit.run_id)
    publish_verdict(kind, decision.name, sentences, {winner.name: winner.assessment}, url)


def _audit_if_known(registry: Registry, version: ModelVersion | None) -> Audit | None:
    try:
        return registry.audit_of(version) if version else None
    except InputError:
        return None


def _newer_version(audit: Audit, champion: ModelVersion | None, champion_audit: Audit | None) -> str | None:
    """The champion's number, if it is newer than `audit`."""
    if champion is None:
        return None
    # A version that came from no audit is as old as its registration.
    started = champion_audit.started if champion_audit else champion.creation_timestamp
    return str(champion.version) if audit.started < started else None
